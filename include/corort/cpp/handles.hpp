/* Handles. Each handle retains an id for as long as it lives. As in Lua, dropping a handle kills nothing; use
 * a guard for that. */
#ifndef CORORT_CPP_HANDLES_HPP
#define CORORT_CPP_HANDLES_HPP

#include "task.hpp"

namespace corortxx {

/* An id that is retained. */
class reference {
  public:
    reference() = default;
    /* Takes over an id that the caller has retained. */
    reference(detail::link runtime, corort_id id) noexcept : runtime_(std::move(runtime)), id_(id) {}
    reference(reference &&other) noexcept
        : runtime_(std::move(other.runtime_)), id_(std::exchange(other.id_, 0)) {}
    reference &operator=(reference &&other) noexcept {
        reference earlier(std::move(other));
        std::swap(runtime_, earlier.runtime_);
        std::swap(id_, earlier.id_);
        return *this;
    }
    ~reference() {
        if (id_) corort_release(get_runtime(), id_);
    }

    /* Returns false if the handle was moved from, or its start failed. */
    explicit operator bool() const noexcept {
        return id_ != 0;
    }

    /* Returns the id that the C API takes. */
    corort_id id() const noexcept {
        return id_;
    }
    /* Returns NULL once the runtime is destroyed. */
    corort *get_runtime() const noexcept {
        return detail::follow(runtime_);
    }
    const detail::link &link() const noexcept {
        return runtime_;
    }

    /* Pushes the Lua value that scripts see for this id. */
    bool push(lua_State *L) const {
        return detail::check(get_runtime(), corort_push_handle(get_runtime(), L, id_));
    }

  protected:
    /* Calls a function of the C API that takes the runtime and the id. Returns false if the id is stale. */
    template <class Function, class... Arguments> bool call(Function function, Arguments... arguments) const {
        return detail::check_if_there(get_runtime(), function(get_runtime(), id_, arguments...));
    }

    /* Returns `wait`, or fails the strand if that belongs to another runtime, where the id means nothing. */
    corort_wait wait_in(const detail::strand &own, corort_wait wait) const noexcept {
        if (!id_ || get_runtime() == own.rt) return wait;
        return corort_wait_fail(own.rt, "what this waits for belongs to another runtime");
    }

  private:
    detail::link runtime_;
    corort_id id_ = 0;
};

/* What handles and scopes share. */
class node : public reference {
  public:
    using reference::reference;

    /* An empty handle counts as cancelled. */
    corort_state state() const noexcept {
        corort_state now = CORORT_CANCELLED;
        if (id()) corort_task_state(get_runtime(), id(), &now);
        return now;
    }
    bool is_active() const noexcept {
        return state() <= CORORT_PAUSED;
    }

    /* kill, pause, resume and set_time_scale also act on all that the node owns. */
    void kill() const noexcept {
        if (id()) corort_kill(get_runtime(), id());
    }
    bool pause() const {
        return call(corort_pause);
    }
    bool resume() const {
        return call(corort_resume);
    }
    bool set_time_scale(double scale) const {
        return call(corort_set_time_scale, scale);
    }

    double time_scale() const {
        double scale = 1;
        call(corort_get_time_scale, &scale);
        return scale;
    }
};

struct progress {
    double done = 0, total = 0;
};

/* The handle of a Lua task, a timer, or anything else whose results are Lua values. co_await gives those
 * values. */
class basic_handle : public node {
  public:
    using node::node;

    double remaining() const {
        double seconds = 0;
        call(corort_get_remaining, &seconds);
        return seconds;
    }

    /* Returns an empty string unless the task has failed. */
    std::string error_message() const {
        const char *message = nullptr;
        if (state() == CORORT_FAILED) call(corort_get_error, &message);
        return message ? message : "";
    }

    /* Returns no values unless the task is done. */
    values results() const {
        if (state() != CORORT_DONE) return {};
        return detail::read_values([this](auto... rest) { call(corort_get_results, rest...); });
    }

    corort_wait begin(detail::strand &own) const {
        if (id()) return wait_in(own, detail::strand::catching(corort_wait_for(id())));
#if CORORT_EXCEPTIONS
        throw cancelled(NEVER_STARTED);
#else
        return corort_wait_fail(own.rt, NEVER_STARTED);
#endif
    }

    values end(detail::strand &own) const {
        throw_unless_done(own);
        return own.received();
    }

  protected:
    void throw_unless_done([[maybe_unused]] const detail::strand &own) const {
#if CORORT_EXCEPTIONS
        const char *message = own.caught();
        if (message && state() == CORORT_CANCELLED) throw cancelled(message);
        if (message) throw error(message);
#endif
    }

  private:
    static constexpr const char *NEVER_STARTED = "the handle is empty: it was born cancelled, or moved from";
};

/* The handle of a C++ task. co_await moves its result out, or throws its exception. */
template <class T = void> class handle : public basic_handle {
  public:
    handle() = default;

    /* Starts `body` as a native task. For an entry of a combinator, `host` is the strand that awaits the
     * combinator. */
    static handle start(const detail::link &runtime, task<T> body, corort_spawn_options options,
                        detail::strand *host = nullptr) {
        handle started;
        corort_task id = 0;
        detail::frame *root = body.release();
        started.outcome_.attach(root);
        options.retain = true;
        corort_status status = detail::start_strand(runtime, root, options, host, &id);
        static_cast<basic_handle &>(started) = basic_handle(runtime, id);
        detail::check_if_there(detail::follow(runtime), status);
        return started;
    }

    /* Returns the task's result, or NULL if there is none. */
    T *result() noexcept requires(!std::is_void_v<T>) {
        return outcome_.held ? &*outcome_.held : nullptr;
    }

    /* Throws the task's exception, if it has one. */
    void rethrow() const {
        outcome_.rethrow();
    }
    /* Moves the result out. The task must be done. */
    T take() {
        return outcome_.take();
    }

    T end(detail::strand &own) {
        rethrow();
        throw_unless_done(own);
        return take();
    }

  private:
    detail::result<T> outcome_;
};

namespace detail {

class timed_handle : public basic_handle {
  public:
    using basic_handle::basic_handle;

    corortxx::progress progress() const {
        corortxx::progress now;
        call(corort_get_progress, &now.done, &now.total);
        return now;
    }
    bool finish() const {
        return call(corort_finish);
    }
};

} // namespace detail

class timer_handle : public detail::timed_handle {
  public:
    using timed_handle::timed_handle;

    bool restart() const {
        return call(corort_restart);
    }
    bool restart(double seconds) const {
        return call(corort_restart_with, seconds);
    }
};

/* co_await gives whether the tween arrived. */
class tween_handle : public detail::timed_handle {
  public:
    using timed_handle::timed_handle;

    bool seek(double seconds) const {
        return call(corort_seek, seconds);
    }
    bool reverse() const {
        return call(corort_reverse);
    }
    /* Gives a spring a new goal. Returns false if it has ended. */
    bool to(double goal) const {
        return call(corort_spring_to, goal);
    }

    corort_wait begin(detail::strand &own) const {
        return id() ? basic_handle::begin(own) : corort_wait_frames(0);
    }

    bool end(detail::strand &own) const {
        own.throw_if_caught();
        return state() == CORORT_DONE;
    }
};

/* A handle whose destructor kills what it names, as a <close> variable does in Lua. */
template <class Handle = basic_handle> class [[nodiscard]] guard : public Handle {
  public:
    guard() = default;
    guard(Handle &&handle) noexcept : Handle(std::move(handle)) {}
    guard(guard &&) = default;
    guard &operator=(guard &&other) noexcept {
        if (this == &other) return *this;
        guard earlier(std::move(*this));
        Handle::operator=(std::move(other));
        return *this;
    }
    ~guard() {
        this->kill();
    }
};

} // namespace corortxx

#endif
