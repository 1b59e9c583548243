/* The combinators all, race and timeout. Their entries are tasks or anything else that can be awaited.
 * Entries start in order, each as a task of its own.
 *
 * When a combinator ends, it has killed the entries that were still running, also those given as handles. The
 * first exception of an entry ends the combinator, and comes out of the co_await. */
#ifndef CORORT_CPP_COMBINATORS_HPP
#define CORORT_CPP_COMBINATORS_HPP

#include "handles.hpp"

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
        *waits++ = corort_wait_for(started.id());
        return started.is_active() || (!is_race && started.state() == CORORT_DONE);
    }

    or_monostate<T> take() {
        if constexpr (std::is_void_v<T>)
            return {};
        else
            return started.take();
    }
};

/* The wait for the combinator itself, once its entries have started. co_await gives its first result. */
struct combination {
    decltype(&corort_all) start; /* NULL for a timeout. */
    const corort_wait *first, *last;
    double length;

    corort_wait begin(strand &own) const {
        if (first != last && !last[-1].as.id) { /* The last entry failed to start, and did not throw. */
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

/* After the combinator has failed, throws the entry's own exception if it has one. */
template <class T> void blame([[maybe_unused]] const strand &own, [[maybe_unused]] const entry<T> &one) {
#if CORORT_EXCEPTIONS
    if (own.caught()) one.started.rethrow();
#endif
}

template <class... T> task<std::tuple<or_monostate<T>...>> all_of(entry<T>... entries) {
    strand &own = co_await enter_library{};
    corort_wait waits[sizeof...(T) + 1], *last = waits;
    (void)(entries.start(own, false, last) && ...);
    combination all{corort_all, waits, last, 0};
    co_await all;
    (blame(own, entries), ...);
    own.throw_if_caught();
    co_return std::tuple<or_monostate<T>...>{entries.take()...};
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
    for (const entry<T> &one : entries) blame(own, one);
    own.throw_if_caught();
    std::vector<or_monostate<T>> results;
    results.reserve(entries.size());
    for (entry<T> &one : entries) results.push_back(one.take());
    co_return results;
}

template <class Variant, size_t place, class T, class... Rest>
Variant take_winner(size_t winner, entry<T> &first, entry<Rest> &...rest) {
    if constexpr (sizeof...(Rest) > 0)
        if (winner != place) return take_winner<Variant, place + 1>(winner, rest...);
    return Variant(std::in_place_index<place>, first.take());
}

template <class... T> task<std::variant<or_monostate<T>...>> race_of(entry<T>... entries) {
    strand &own = co_await enter_library{};
    corort_wait waits[sizeof...(T)], *last = waits;
    (void)(entries.start(own, true, last) && ...);
    combination race{corort_race, waits, last, 0};
    corort_value winner = co_await race;
    (blame(own, entries), ...);
    own.throw_if_caught();
    co_return take_winner<std::variant<or_monostate<T>...>, 0>(static_cast<size_t>(winner.as.integer - 1),
                                                               entries...);
}

template <class T>
using in_time = std::conditional_t<std::is_void_v<T>, bool, std::optional<or_monostate<T>>>;

template <class T> task<in_time<T>> timeout_of(double length, entry<T> only) {
    strand &own = co_await enter_library{};
    corort_wait wait, *last = &wait;
    only.start(own, true, last);
    combination timeout{nullptr, &wait, last, length};
    corort_value made_it = co_await timeout;
    blame(own, only);
    own.throw_if_caught();
    if constexpr (std::is_void_v<T>)
        co_return made_it.as.boolean;
    else
        co_return made_it.as.boolean ? in_time<T>(std::in_place, only.take()) : in_time<T>();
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
    return detail::race_of(detail::entry(detail::as_entry(std::forward<W>(entries)))...);
}

/* co_await gives a std::optional of the entry's result, or a bool if the entry gives nothing. If the entry
 * ends exactly at the deadline, it is in time. */
template <awaitable W> auto timeout(double length, W &&entry) {
    return detail::timeout_of(length, detail::entry(detail::as_entry(std::forward<W>(entry))));
}

} // namespace corortxx

#endif
