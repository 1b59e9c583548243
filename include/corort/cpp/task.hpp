/* task<T>, and how coroutines become a native task.
 *
 * A spawned coroutine and the coroutines that it awaits are together one native task, called a strand. The
 * spawned coroutine is the strand's root:
 *
 *     root frame  <--caller--  frame  <--caller--  frame  <--innermost--  strand
 *
 * One coroutine never resumes the next directly. It sets `innermost` and returns to the loop in run_strand,
 * so no chain of awaits grows the stack. */
#ifndef CORORT_CPP_TASK_HPP
#define CORORT_CPP_TASK_HPP

#include "common.hpp"
#include "frame_pool.hpp"

#include <coroutine>
#include <optional>

namespace corortxx {

template <class T = void> class task;

namespace detail {

struct frame;

struct strand {
    frame *innermost = nullptr;
    corort_wait wait{}; /* Its kind is 0 while control only passes between frames. */
    location where;     /* The location of the last co_await. */
    corort *rt = nullptr;
    void *subject = nullptr; /* The object that the wait's `ready` function works on. */
    link runtime;

    /* Each entry of a combinator is a strand of its own. Its `host` is the strand that awaits the combinator,
     * and `guests` counts a host's entries. An entry may refer to its host's frames, and if it kills its
     * host, it runs on to its next wait. So a host's frames are destroyed only after all its guests. */
    strand *host = nullptr;
    size_t guests = 0;
    bool released = false;

    corort_task id() const noexcept {
        return corort_current(rt);
    }

    /* Returns the wait to use after a start has failed, or throws. CORORT_ERROR_STALE means that this task
     * has been killed and can own nothing. It then ends at its next wait, whatever that wait is. */
    corort_wait refuse(corort_status status) const {
        if (status == CORORT_ERROR_STALE) return corort_wait_next_frame();
        check(rt, status);
        return corort_wait_fail(rt, corort_last_error(rt));
    }

    /* Marks a wait as caught if exceptions are on, so that its error can be thrown from the co_await. */
    static corort_wait catching(corort_wait wait) noexcept {
        return CORORT_EXCEPTIONS ? corort_wait_caught(wait) : wait;
    }

    /* Returns the error that the last wait caught, or NULL. */
    const char *caught() const {
        const char *message = nullptr;
        check(rt, corort_get_caught(rt, &message));
        return message;
    }

    void throw_if_caught() const {
#if CORORT_EXCEPTIONS
        if (const char *message = caught()) throw error(message);
#endif
    }

    corort_value first_received() const noexcept {
        corort_value first = corort_nil();
        corort_get_received(rt, &first, 1, nullptr);
        return first;
    }

    values received(size_t skipped = 0) const {
        return read_values([this](auto... rest) { corort_get_received(rt, rest...); }, skipped);
    }
};

/* Where a coroutine leaves its result. The sink and the coroutine's frame point to each other. Moving the
 * sink updates the link, and destroying either of them clears it. */
struct sink {
    frame *source = nullptr;
    std::exception_ptr exception;

    sink() = default;
    sink(sink &&other) noexcept {
        *this = std::move(other);
    }
    sink &operator=(sink &&other) noexcept;
    ~sink() {
        attach(nullptr);
    }

    void attach(frame *to) noexcept;

    void rethrow() const {
#if CORORT_EXCEPTIONS
        if (exception) std::rethrow_exception(exception);
#endif
    }
};

template <class T> struct result : sink {
    std::optional<T> held;

    T take() {
        rethrow();
        return std::move(*held);
    }
};

template <> struct result<void> : sink {
    void take() const {
        rethrow();
    }
};

/* Something other than a task that can be awaited. `begin` starts the wait for a strand, and `end` returns
 * its result. */
template <class W>
concept waitable = requires(W &wait, strand &own) {
    { wait.begin(own) } -> std::same_as<corort_wait>;
    wait.end(own);
};

template <class W> struct wait_awaiter {
    W &wait;
    strand &own;

    bool await_ready() const noexcept {
        return false;
    }
    void await_suspend(std::coroutine_handle<>) const {
        own.wait = wait.begin(own);
    }
    decltype(auto) await_resume() const {
        return wait.end(own);
    }
};

/* An awaiter that gives a value without suspending. */
template <class T> struct at_once {
    T given;

    bool await_ready() const noexcept {
        return true;
    }
    void await_suspend(std::coroutine_handle<>) const noexcept {}
    T await_resume() noexcept {
        return std::forward<T>(given);
    }
};

template <class W>
concept immediate = requires(const W &question, frame &asker) {
    question.answer(asker);
};

template <class T> struct task_awaiter;

/* The base of every task's promise type. */
struct frame {
    std::coroutine_handle<> self;
    strand *own = nullptr;
    frame *caller = nullptr;
    sink *destination = nullptr;
    bool is_library = false; /* The coroutine is the library's own, so listings do not show its lines. */
    strand as_root;

    frame() = default;
    frame(const frame &) = delete;
    frame &operator=(const frame &) = delete;
    ~frame() {
        if (destination) destination->source = nullptr;
    }

    static void *operator new(size_t size) {
        return frame_pool::take(size);
    }
    static void operator delete(void *memory, size_t size) noexcept {
        frame_pool::give(memory, size);
    }

    /* A finished coroutine destroys its own frame, unless it is the root. The root's frame contains the
     * strand, so it stays until release_strand. */
    struct last_awaiter {
        bool has_caller;

        bool await_ready() const noexcept {
            return has_caller;
        }
        void await_suspend(std::coroutine_handle<>) const noexcept {}
        void await_resume() const noexcept {}
    };

    std::suspend_always initial_suspend() const noexcept {
        return {};
    }

    last_awaiter final_suspend() const noexcept {
        if (caller)
            own->innermost = caller;
        else
            own->wait = corort_wait_done();
        return {caller != nullptr};
    }

    void unhandled_exception() const noexcept {
#if CORORT_EXCEPTIONS
        if (destination) destination->exception = std::current_exception();
        if (!caller) with_message([this](const char *message) { corort_fail(own->rt, message); });
#else
        std::terminate();
#endif
    }

    template <waitable W>
    wait_awaiter<std::remove_reference_t<W>> await_transform(W &&wait, location where = location::current()) {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): Clang 14 does not see a promise being made */
        if (!is_library) own->where = where;
        return {wait, *own};
    }

    template <class T>
    task_awaiter<T> await_transform(task<T> &callee, location where = location::current()) {
        if (!is_library) own->where = where;
        return task_awaiter<T>(callee, *this);
    }

    template <class T>
    task_awaiter<T> await_transform(task<T> &&callee, location where = location::current()) {
        return await_transform(callee, where);
    }

    template <immediate W> auto await_transform(const W &question) {
        return at_once<decltype(question.answer(*this))>{question.answer(*this)};
    }
};

inline void sink::attach(frame *to) noexcept {
    if (source) source->destination = nullptr;
    source = to;
    if (source) source->destination = this;
}

inline sink &sink::operator=(sink &&other) noexcept {
    attach(std::exchange(other.source, nullptr));
    exception = std::move(other.exception);
    return *this;
}

template <class T> struct promise : frame {
    task<T> get_return_object() noexcept;

    template <class U = T>
    requires std::convertible_to<U, T>
    void return_value(U &&returned) {
        std::optional<T> unwanted;
        std::optional<T> &held = destination ? static_cast<result<T> *>(destination)->held : unwanted;
        held.emplace(std::forward<U>(returned));
        if constexpr (plain_value<T>) {
            if (caller || own->host) return;
            corort_value for_scripts = to_c(*held);
            check(own->rt, corort_set_results(own->rt, &for_scripts, 1));
        }
    }
};

template <> struct promise<void> : frame {
    task<void> get_return_object() noexcept;
    void return_void() const noexcept {}
};

/* Awaiting this marks a coroutine as the library's own, and gives it its strand. */
struct enter_library {
    static strand &answer(frame &asker) noexcept {
        asker.is_library = true;
        return *asker.own;
    }
};

inline corort_wait run_strand(void *user, corort *) noexcept {
    constexpr int RESUMES_PER_WATCHDOG_CHECK = 1024;
    strand &own = *static_cast<strand *>(user);
    for (int hops = 0; hops < RESUMES_PER_WATCHDOG_CHECK; hops++) {
        own.wait.kind = corort_wait_kind{};
        own.innermost->self.resume();
        if (own.wait.kind) return own.wait;
    }
    return corort_wait_frames(0); /* This wait ends at once, but lets the watchdog check the task. */
}

inline void release_strand(void *user) noexcept {
    strand *own = static_cast<strand *>(user);
    own->released = true;
    while (own && own->released && !own->guests) {
        strand *host = own->host;
        for (frame *next = own->innermost; next;) std::exchange(next, next->caller)->self.destroy();
        if ((own = host)) own->guests--;
    }
}

inline void locate_strand(void *user, const char **file, int *line) noexcept {
    const location &where = static_cast<strand *>(user)->where;
    *file = where.line() ? where.file_name() : nullptr;
    *line = static_cast<int>(where.line());
}

/* Starts a strand with `root` as its root. It takes ownership of the frame, even on failure. */
inline corort_status start_strand(const link &runtime, frame *root, corort_spawn_options options,
                                  strand *host, corort_task *id) {
    if (!root) return corort_spawn_native(follow(runtime), nullptr, &options, id);
    strand &own = *(root->own = &root->as_root);
    own.innermost = root;
    own.rt = follow(runtime);
    own.runtime = runtime;
    if ((own.host = host)) host->guests++;
    options.user = &own;
    options.release = release_strand;
    options.locate = locate_strand;
    return corort_spawn_native(own.rt, run_strand, &options, id);
}

template <class T> struct task_awaiter {
    task<T> &callee;
    frame &caller;
    result<T> outcome;

    task_awaiter(task<T> &awaited, frame &awaiting) noexcept : callee(awaited), caller(awaiting) {}

    bool await_ready() const noexcept {
        return false;
    }

    void await_suspend(std::coroutine_handle<>) noexcept {
        strand &own = *caller.own;
        frame *next = callee.release();
        if (!next) {
            own.wait = corort_wait_fail(own.rt, "the task was moved from, or has been awaited already");
            return;
        }
        next->own = &own;
        next->caller = &caller;
        outcome.attach(next);
        own.innermost = next;
    }

    T await_resume() {
        return outcome.take();
    }
};

} // namespace detail

/* The return type of a coroutine. Await it or spawn it, once. If the running task is killed, the coroutine's
 * frame is destroyed at its current co_await, after the frames of the coroutines that it is awaiting. */
template <class T> class [[nodiscard]] task {
    static_assert(!std::is_reference_v<T>, "a task returns a value: use a pointer or std::reference_wrapper");

  public:
    using promise_type = detail::promise<T>;
    using result_type = T;

    task() = default;
    explicit task(detail::frame *frame) noexcept : frame_(frame) {}
    task(task &&other) noexcept : frame_(other.release()) {}
    task &operator=(task other) noexcept {
        std::swap(frame_, other.frame_);
        return *this;
    }
    ~task() {
        if (frame_) frame_->self.destroy();
    }

    /* Returns true if the task holds a coroutine that has not been awaited or spawned yet. */
    explicit operator bool() const noexcept {
        return frame_ != nullptr;
    }

    detail::frame *release() noexcept {
        return std::exchange(frame_, nullptr);
    }

  private:
    detail::frame *frame_ = nullptr;
};

namespace detail {

template <class T> task<T> promise<T>::get_return_object() noexcept {
    self = std::coroutine_handle<promise>::from_promise(*this);
    return task<T>(this);
}

inline task<void> promise<void>::get_return_object() noexcept {
    self = std::coroutine_handle<promise>::from_promise(*this);
    return task<void>(this);
}

template <class W> using result_of_wait = decltype(std::declval<W &>().end(std::declval<strand &>()));

/* How a wait is stored: by reference if it is an lvalue that cannot be copied, such as a signal, and
 * otherwise by value. */
template <class W>
using kept = std::conditional_t<std::is_lvalue_reference_v<W> && !std::copy_constructible<std::decay_t<W>>, W,
                                std::decay_t<W>>;

/* Wraps a wait in a task. The extra arguments live as long as the coroutine, even if it never starts. */
template <class W, class... Extra> task<result_of_wait<W>> await_as_task(W wait, Extra...) {
    co_await enter_library{};
    co_return co_await wait;
}

template <class T> task<T> as_task(task<T> &&given) noexcept {
    return std::move(given);
}

template <waitable W> auto as_task(W &&wait) {
    return await_as_task<kept<W>>(std::forward<W>(wait));
}

} // namespace detail

/* A task, or anything else that co_await takes. */
template <class W>
concept awaitable = requires(W &&wait) {
    detail::as_task(std::forward<W>(wait));
};

/* The type that co_await gives for W. */
template <awaitable W> using result_of = typename decltype(detail::as_task(std::declval<W>()))::result_type;

} // namespace corortxx

#endif
