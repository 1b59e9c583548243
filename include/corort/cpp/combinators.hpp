/* The combinators all, race and timeout. Their entries are tasks or anything else that can be awaited.
 * Entries start in order, each as a task of its own. Only the signals and waits for time at the end of a race
 * or a timeout need no task: the combinator waits for them itself.
 *
 * When a combinator ends, it has killed the entries that were still running, also those given as handles. The
 * first exception of an entry ends the combinator, and comes out of the co_await. */
#ifndef CORORT_CPP_COMBINATORS_HPP
#define CORORT_CPP_COMBINATORS_HPP

#include "events.hpp"

#include <tuple>

namespace corortxx {

/* An entry that gives nothing has std::monostate as its result. */
template <class T> using or_monostate = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

namespace detail {

/* Its destructor kills the target, if that is still running. */
class loser {
  public:
    explicit loser(const node &target) noexcept : runtime_(target.link()), id_(target.id()) {}
    loser(loser &&other) noexcept : runtime_(std::move(other.runtime_)), id_(std::exchange(other.id_, 0)) {}
    ~loser() {
        corort_state state = CORORT_DONE;
        if (id_) corort_task_state(follow(runtime_), id_, &state);
        if (state <= CORORT_PAUSED) corort_kill(follow(runtime_), id_);
    }

  private:
    link runtime_;
    corort_id id_;
};

template <awaitable W> auto as_entry(W &&wait) {
    if constexpr (std::derived_from<std::decay_t<W>, basic_handle>) {
        loser guard(wait);
        return await_as_task<kept<W>, loser>(std::forward<W>(wait), std::move(guard));
    } else {
        return as_task(std::forward<W>(wait));
    }
}

template <class T> struct entry {
    using result_type = T;
    task<T> body;
    handle<T> started;

    explicit entry(task<T> given) noexcept : body(std::move(given)) {}
    entry(entry &&) = default;
    ~entry() {
        if (started.is_active()) started.kill();
    }

    /* Starts the entry and appends its wait to `waits`. Returns whether the next entry should start too. */
    bool start(strand &own, bool is_race, corort_wait *&waits) {
        started =
            handle<T>::start(own.runtime, std::move(body), spawn_options(own.id(), {}, own.where), &own);
        *waits++ = started ? corort_wait_for(started.id()) : corort_wait{};
        corort_state state = started.state();
        return state <= CORORT_PAUSED || (!is_race && state == CORORT_DONE);
    }

    /* After the combinator has failed, throws the entry's own exception if it has one. */
    void blame() const {
        started.rethrow();
    }

    or_monostate<T> take(const strand &) {
        if constexpr (std::is_void_v<T>)
            return {};
        else
            return started.take();
    }
};

template <class W>
concept needs_no_task = std::same_as<std::decay_t<W>, signal> || std::same_as<std::decay_t<W>, plain_wait>;

/* An entry that has no task. The combinator gives its values after its own first result. */
template <class W> struct bare_entry {
    using result_type = result_of_wait<W>;
    W wait;

    explicit bare_entry(W given) : wait(std::forward<W>(given)) {}

    bool start(strand &own, bool, corort_wait *&waits) const {
        *waits++ = wait.begin(own);
        return true;
    }

    void blame() const noexcept {}

    or_monostate<result_type> take([[maybe_unused]] const strand &own) const {
        if constexpr (std::is_void_v<result_type>)
            return {};
        else
            return own.received(1);
    }
};

/* Returns whether no entry from `place` on needs a task. The combinator begins its waits only once all the
 * tasks have started, which would be out of order for an entry that comes before a task. */
template <class... W> constexpr bool are_bare_from(size_t place) {
    size_t at = 0;
    return ((at++ < place || needs_no_task<W>)&&...);
}

template <bool is_bare, class W> auto make_entry(W &&wait) {
    if constexpr (is_bare)
        return bare_entry<kept<W>>(std::forward<W>(wait));
    else
        return entry(as_entry(std::forward<W>(wait)));
}

/* The wait for the combinator itself, once its entries have started. co_await gives its first result. */
struct combination {
    decltype(&corort_all) start; /* NULL for a timeout. */
    const corort_wait *first, *last;
    double length;

    corort_wait begin(strand &own) const {
        if (first != last && !last[-1].kind) { /* The last entry failed to start, and did not throw. */
            corort_state state = CORORT_CANCELLED;
            corort_task_state(own.rt, own.id(), &state);
            return own.refuse(state == CORORT_CANCELLED ? CORORT_ERROR_STALE : CORORT_ERROR_LIMIT);
        }
        corort_spawn_options options = spawn_options(own.id(), {}, own.where);
        corort_id id = 0;
        corort_status status = start ? start(own.rt, first, static_cast<size_t>(last - first), &options, &id)
                                     : corort_timeout(own.rt, length, *first, &options, &id);
        return status == CORORT_OK ? strand::catching(corort_wait_for(id)) : own.refuse(status);
    }

    corort_value end(strand &own) const noexcept {
        return own.first_received();
    }
};

template <class... T> task<std::tuple<or_monostate<T>...>> all_of(entry<T>... entries) {
    strand &own = co_await enter_library{};
    corort_wait waits[sizeof...(T) + 1], *last = waits;
    (void)(entries.start(own, false, last) && ...);
    combination all{corort_all, waits, last, 0};
    co_await all;
    if (own.caught()) (entries.blame(), ...);
    own.throw_if_caught();
    co_return std::tuple<or_monostate<T>...>{entries.take(own)...};
}

template <class T> task<std::vector<or_monostate<T>>> all_in(std::vector<task<T>> tasks) {
    strand &own = co_await enter_library{};
    std::vector<entry<T>> entries;
    std::vector<corort_wait> waits(tasks.size());
    corort_wait *last = waits.data();
    entries.reserve(tasks.size());
    for (task<T> &body : tasks)
        if (!entries.emplace_back(std::move(body)).start(own, false, last)) break;
    combination all{corort_all, waits.data(), last, 0};
    co_await all;
    if (own.caught())
        for (const entry<T> &one : entries) one.blame();
    own.throw_if_caught();
    std::vector<or_monostate<T>> results;
    results.reserve(entries.size());
    for (entry<T> &one : entries) results.push_back(one.take(own));
    co_return results;
}

template <class Variant, size_t place, class Entry, class... Rest>
Variant take_winner(const strand &own, size_t winner, Entry &first, Rest &...rest) {
    if constexpr (sizeof...(Rest) > 0)
        if (winner != place) return take_winner<Variant, place + 1>(own, winner, rest...);
    return Variant(std::in_place_index<place>, first.take(own));
}

template <class... Entry> using winner_of = std::variant<or_monostate<typename Entry::result_type>...>;

template <class... Entry> task<winner_of<Entry...>> race_of(Entry... entries) {
    strand &own = co_await enter_library{};
    corort_wait waits[sizeof...(Entry)], *last = waits;
    (void)(entries.start(own, true, last) && ...);
    combination race{corort_race, waits, last, 0};
    corort_value winner = co_await race;
    if (own.caught()) (entries.blame(), ...);
    own.throw_if_caught();
    co_return take_winner<winner_of<Entry...>, 0>(own, static_cast<size_t>(winner.as.integer - 1),
                                                  entries...);
}

template <size_t... place, class... W> auto race_in_order(std::index_sequence<place...>, W &&...entries) {
    return race_of(make_entry<are_bare_from<W...>(place)>(std::forward<W>(entries))...);
}

template <class T>
using in_time = std::conditional_t<std::is_void_v<T>, bool, std::optional<or_monostate<T>>>;

template <class Entry, class T = typename Entry::result_type>
task<in_time<T>> timeout_of(double length, Entry only) {
    strand &own = co_await enter_library{};
    corort_wait wait, *last = &wait;
    only.start(own, true, last);
    combination timeout{nullptr, &wait, last, length};
    corort_value made_it = co_await timeout;
    if (own.caught()) only.blame();
    own.throw_if_caught();
    if constexpr (std::is_void_v<T>)
        co_return made_it.as.boolean;
    else
        co_return made_it.as.boolean ? in_time<T>(std::in_place, only.take(own)) : in_time<T>();
}

} // namespace detail

/* co_await gives a std::tuple of all the results. */
template <awaitable... W> auto all(W &&...entries) {
    return detail::all_of(detail::entry(detail::as_entry(std::forward<W>(entries)))...);
}

/* co_await gives a std::vector of all the results. */
template <class T> auto all(std::vector<task<T>> entries) {
    return detail::all_in(std::move(entries));
}

/* co_await gives a std::variant whose index() is that of the first entry to end, from 0. */
template <awaitable... W>
requires(sizeof...(W) > 0) auto race(W &&...entries) {
    return detail::race_in_order(std::index_sequence_for<W...>(), std::forward<W>(entries)...);
}

/* co_await gives a std::optional of the entry's result, or a bool if the entry gives nothing. If the entry
 * ends exactly at the deadline, it is in time. */
template <awaitable W> auto timeout(double length, W &&entry) {
    return detail::timeout_of(length, detail::make_entry<detail::needs_no_task<W>>(std::forward<W>(entry)));
}

} // namespace corortxx

#endif
