/* Owners: a scope, a task or the runtime's root, and all that can be started in one. */
#ifndef CORORT_CPP_SCOPE_HPP
#define CORORT_CPP_SCOPE_HPP

#include "events.hpp"

namespace corortxx {

class scope_handle;

/* A scope whose destructor kills it, with all that it owns. */
using scope = guard<scope_handle>;

struct scope_options {
    corort_segment segment = CORORT_SEGMENT_DEFAULT;
    bool unscaled = false;
};

namespace detail {

template <class Function> void keep_callback(corort_spawn_options &options, Function function) {
    options.user = new Function(std::move(function));
    options.release = [](void *user) { delete static_cast<Function *>(user); };
}

template <class Function> Function &callback(void *user) noexcept {
    return *static_cast<Function *>(user);
}

/* The methods that start something under an owner. `Owner` must have link() and owner_id(). */
template <class Owner> class starter {
  public:
    /* Starts a task, or anything else that can be awaited, and runs it up to its first wait. */
    template <awaitable W>
    handle<result_of<W>> spawn(W &&body, const options &given = {},
                               location where = location::current()) const {
        return handle<result_of<W>>::start(self().link(), as_task(std::forward<W>(body)),
                                           options_at(given, where));
    }

    /* Starts a global Lua function as a task. */
    template <plain_value... T> basic_handle spawn_global(const char *name, const T &...arguments) const {
        auto all = all_to_c(arguments...);
        return start<basic_handle>(options_at({}, {}), corort_spawn_global, name, all.data(), all.size());
    }

    /* Starts Lua source text as a task. */
    basic_handle spawn_string(const char *source, const char *name = nullptr,
                              const options &given = {}) const {
        return spawn_loaded(corort_load_string(c_runtime(), corort_lua(c_runtime()), source, name), given);
    }

    /* Starts a Lua file as a task. */
    basic_handle spawn_file(const char *path, const options &given = {}) const {
        return spawn_loaded(corort_load_file(c_runtime(), corort_lua(c_runtime()), path), given);
    }

    template <std::invocable Function>
    timer_handle after(double length, Function function, const options &given = {},
                       location where = location::current()) const {
        corort_spawn_options whole = options_at(given, where);
        keep_callback(whole, std::move(function));
        auto call = [](void *user, corort *rt) { shield(rt, [user] { callback<Function>(user)(); }); };
        return start<timer_handle>(whole, corort_after, length, +call);
    }

    /* As rt.every. If `function` returns a bool, returning false stops the timer. */
    template <std::invocable Function>
    timer_handle every(double length, Function function, const options &given = {},
                       location where = location::current()) const {
        corort_spawn_options whole = options_at(given, where);
        keep_callback(whole, std::move(function));
        auto call = [](void *user, corort *rt) {
            bool goes_on = true;
            shield(rt, [&] {
                if constexpr (std::same_as<std::invoke_result_t<Function &>, bool>)
                    goes_on = callback<Function>(user)();
                else
                    callback<Function>(user)();
            });
            return goes_on;
        };
        return start<timer_handle>(whole, corort_every, length, +call);
    }

    template <tweenable T>
    tween_handle tween(T &moved, std::type_identity_t<T> goal, double length, const tween_options &how = {},
                       const options &given = {}, location where = location::current()) const {
        return start<tween_handle>(options_at(given, where), [&](corort *rt, auto *whole, corort_id *id) {
            return corortxx::tween(moved, goal, length, how).start(rt, *whole, id);
        });
    }

    template <tweenable T>
    tween_handle spring(T &moved, std::type_identity_t<T> goal, const spring_options &how = {},
                        const options &given = {}, location where = location::current()) const {
        return start<tween_handle>(options_at(given, where), [&](corort *rt, auto *whole, corort_id *id) {
            return corortxx::spring(moved, goal, how).start(rt, *whole, id);
        });
    }

    /* Calls function(values) or function() inside each fire, until the connection is killed. */
    template <class Function>
    basic_handle connect(const corortxx::signal &source, Function function,
                         location where = location::current()) const {
        corort_spawn_options whole = options_at({}, where);
        keep_callback(whole, std::move(function));
        auto call = [](void *user, corort *rt, const corort_value *fired, size_t count) {
            shield(rt, [&] {
                if constexpr (std::invocable<Function &, values>)
                    callback<Function>(user)(all_from_c(fired, count));
                else
                    callback<Function>(user)();
            });
        };
        return start<basic_handle>(whole, corort_connect, source.id(), +call);
    }

    corortxx::scope scope(const char *name = nullptr, const scope_options &given = {},
                          location where = location::current()) const;

  private:
    const Owner &self() const noexcept {
        return static_cast<const Owner &>(*this);
    }
    corort *c_runtime() const noexcept {
        return follow(self().link());
    }

    corort_spawn_options options_at(const options &given, location where) const {
        return spawn_options(self().owner_id(), given, where);
    }

    template <class Handle, class Start, class... Arguments>
    Handle start(corort_spawn_options whole, Start function, Arguments... arguments) const {
        corort_id id = 0;
        whole.retain = true;
        check_if_there(c_runtime(), function(c_runtime(), arguments..., &whole, &id));
        return Handle(self().link(), id);
    }

    basic_handle spawn_loaded(corort_status loaded, const options &given) const {
        if (!check_if_there(c_runtime(), loaded)) return {};
        return start<basic_handle>(options_at(given, {}), corort_spawn, corort_lua(c_runtime()), 0);
    }
};

/* The owner id of an empty handle. It names nothing, whereas 0 would mean rt.root. */
inline constexpr corort_id NO_OWNER = UINT64_MAX;

} // namespace detail

/* A scope that its handle does not kill: a group, a service, or one that a script has made. co_await waits
 * until it has no task, timer, tween or job left. */
class scope_handle : public node, public detail::starter<scope_handle> {
  public:
    using node::node;

    corort_id owner_id() const noexcept {
        return id() ? id() : detail::NO_OWNER;
    }

    bool clear() const {
        return call(corort_clear);
    }

    size_t count() const {
        size_t found = 0;
        call(corort_count_in, &found);
        return found;
    }

    /* Pauses the scope for as long as the guard lives. */
    guard<> hold(location where = location::current()) const {
        return start_hold(where, corort_hold);
    }
    /* Multiplies the scope's speed for as long as the guard lives. */
    guard<> hold(double scale, location where = location::current()) const {
        return start_hold(where, corort_hold_scaled, scale);
    }

    /* Plays the scope's future now. Returns what the skip stopped on, or nullopt if it reached the end. */
    std::optional<std::string> skip(double most_seconds = 0, bool even_if_paused = false) const {
        corort_skip_options how = CORORT_INIT(corort_skip_options);
        how.seconds = most_seconds;
        how.paused = even_if_paused;
        const char *stopped_on = nullptr;
        if (!call(corort_skip, &how, &stopped_on) && is_active()) return corort_last_error(get_runtime());
        return stopped_on ? std::optional<std::string>(stopped_on) : std::nullopt;
    }

    /* Fires only for the waiters and connections under this scope. */
    template <plain_value... T> bool fire(const corortxx::signal &source, const T &...fired) const {
        auto all = detail::all_to_c(fired...);
        return call(corort_fire_in, source.id(), all.data(), all.size());
    }

    corort_wait begin(detail::strand &own) const noexcept {
        return id() ? wait_in(own, corort_wait_for(id())) : corort_wait_frames(0);
    }
    void end(detail::strand &) const noexcept {}

  private:
    template <class Start, class... Scale>
    guard<> start_hold(location where, Start function, Scale... scale) const {
        corort_spawn_options whole = detail::spawn_options(0, {}, where);
        corort_id hold = 0;
        whole.retain = true;
        call(function, scale..., &whole, &hold);
        return basic_handle(link(), hold);
    }
};

template <class Owner>
scope detail::starter<Owner>::scope(const char *name, const scope_options &given, location where) const {
    corort_scope_options whole = CORORT_INIT(corort_scope_options);
    whole.name = name;
    whole.owner = self().owner_id();
    whole.segment = given.segment;
    whole.unscaled = given.unscaled;
    whole.file = where.file_name();
    whole.line = static_cast<int>(where.line());
    corort_id id = 0;
    if (!check_if_there(c_runtime(), corort_create_scope(c_runtime(), &whole, &id))) return {};
    corort_status retained = corort_retain(c_runtime(), id);
    if (retained != CORORT_OK) corort_kill(c_runtime(), id);
    return scope_handle(self().link(), check(c_runtime(), retained) ? id : 0);
}

/* The running task, as an owner: what is started through it is killed with the task. */
class current_task : public detail::starter<current_task> {
  public:
    explicit current_task(const detail::strand &own) noexcept : runtime_(own.runtime), id_(own.id()) {}

    corort_task id() const noexcept {
        return id_;
    }
    corort_id owner_id() const noexcept {
        return id_;
    }
    corort *get_runtime() const noexcept {
        return detail::follow(runtime_);
    }
    const detail::link &link() const noexcept {
        return runtime_;
    }

    /* time() and dt() are on the task's own clock. Call them only while the task is running. */
    double time() const noexcept {
        return corort_time(get_runtime());
    }
    double dt() const noexcept {
        return corort_dt(get_runtime());
    }

  private:
    detail::link runtime_;
    corort_task id_;
};

namespace detail {
struct ask_for_current_task {
    static current_task answer(frame &asker) noexcept {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): Clang 14 does not see a promise being made */
        return current_task(*asker.own);
    }
};
} // namespace detail

/* `auto self = co_await rt::current;` gives the running task, and does not wait. */
inline constexpr detail::ask_for_current_task current;

} // namespace corortxx

#endif
