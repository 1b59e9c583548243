/* Running a lambda on the pool. */
#ifndef CORORT_CPP_WORK_HPP
#define CORORT_CPP_WORK_HPP

#include "task.hpp"

namespace corortxx {

/* A lambda on the pool may take this parameter, to learn that it can stop and to report its progress. */
class job {
  public:
    explicit job(corort_job *running) noexcept : job_(running) {}
    bool cancelled() const noexcept {
        return corort_job_cancelled(job_);
    }
    void progress(double done, double total) const noexcept {
        corort_job_progress(job_, done, total);
    }

  private:
    corort_job *job_;
};

namespace detail {

template <class Work> auto do_work(Work &work, job running) {
    if constexpr (std::invocable<Work &, job &>)
        return work(running);
    else
        return work();
}

/* The job and the awaiting frame both own this state, because a kill destroys the frame while the job may
 * still be running. */
template <class Work> struct shared_work {
    using result_type = decltype(do_work(std::declval<Work &>(), job(nullptr)));
    using share = std::shared_ptr<shared_work>;

    Work work;
    result<result_type> outcome;
    share of_job;
    bool finished = false; /* Set by `finish`. Until then, only the worker may use `outcome`. */

    explicit shared_work(Work given) : work(std::move(given)) {}

    void keep_result(corort_job *running) {
        if constexpr (std::is_void_v<result_type>)
            do_work(work, job(running));
        else
            outcome.held.emplace(do_work(work, job(running)));
    }

    static void run(void *user, corort_job *running) noexcept {
        shared_work &self = *static_cast<shared_work *>(user);
#if CORORT_EXCEPTIONS
        try {
            self.keep_result(running);
        } catch (...) {
            self.outcome.exception = std::current_exception();
        }
#else
        self.keep_result(running);
#endif
    }

    /* If the lambda threw, the job fails too, so that the exception is reported if the waiter is killed
     * first. */
    static int finish(void *user, [[maybe_unused]] lua_State *L) {
        static_cast<shared_work *>(user)->finished = true;
#if CORORT_EXCEPTIONS
        const sink &outcome = static_cast<shared_work *>(user)->outcome;
        if (!outcome.exception) return 0;
        try {
            outcome.rethrow();
        } catch (...) {
            with_message([L](const char *message) { corort_push_message(L, message); });
        }
        return corort_raise(L);
#else
        return 0;
#endif
    }

    static void release(void *user) noexcept {
        share last = std::move(static_cast<shared_work *>(user)->of_job);
    }
};

template <class Work> class [[nodiscard]] work_wait {
    using shared = shared_work<Work>;

  public:
    work_wait(Work work, const char *name)
        : shared_(std::make_shared<shared>(std::move(work))), name_(name) {}
    work_wait(work_wait &&) = default;

    corort_wait begin(strand &own) {
        if (!shared_ || std::exchange(begun_, true))
            return corort_wait_fail(own.rt, "the work was moved from, or has been awaited already");
        corort_job_options job = CORORT_INIT(corort_job_options);
        job.name = name_;
        job.run = shared::run;
        job.finish = shared::finish;
        job.release = shared::release;
        job.user = shared_.get();
        shared_->of_job = shared_;
        corort_id id = 0;
        corort_status status = corort_start_job(own.rt, own.id(), &job, &id);
        return status == CORORT_OK ? strand::catching(corort_wait_for(id)) : own.refuse(status);
    }

    typename shared::result_type end(strand &own) {
        if (shared_->finished) shared_->outcome.rethrow();
        own.throw_if_caught();
        return shared_->outcome.take();
    }

  private:
    typename shared::share shared_;
    const char *name_;
    bool begun_ = false;
};

} // namespace detail

/* Runs `body()` or `body(job)` on another thread. co_await gives its result or throws its exception. A kill
 * destroys the awaiting frames without waiting for the job, so `body` must own what it uses: capture by
 * value. */
template <class Work> detail::work_wait<Work> work(Work body, const char *name = nullptr) {
    return detail::work_wait<Work>(std::move(body), name);
}

} // namespace corortxx

#endif
