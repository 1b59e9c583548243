/* Things to co_await: time, frames, segments, predicates and tweens. They behave like their Lua
 * counterparts. */
#ifndef CORORT_CPP_WAITS_HPP
#define CORORT_CPP_WAITS_HPP

#include "task.hpp"

#include <limits>

namespace corortxx {

namespace detail {

/* A wait that gives nothing. */
struct [[nodiscard]] plain_wait {
    static constexpr bool may_be_skipped = true;
    corort_wait wait;

    corort_wait begin(strand &) const noexcept {
        return wait;
    }
    void end(strand &) const noexcept {}
};

struct next_frame_wait {
    corort_wait begin(strand &) const noexcept {
        return corort_wait_next_frame();
    }
    double end(strand &own) const noexcept {
        return corort_dt(own.rt);
    }
};

struct segment_wait {
    corort_segment segment;

    corort_wait begin(strand &) const noexcept {
        return corort_wait_segment(segment);
    }
    void end(strand &) const noexcept {}
};

template <class Predicate> struct [[nodiscard]] condition {
    static constexpr bool may_be_skipped = true;
    Predicate predicate;
    std::exception_ptr exception;

    explicit condition(Predicate given) : predicate(std::move(given)) {}

    static bool ready(void *user, corort *) noexcept {
        condition &self = *static_cast<condition *>(static_cast<strand *>(user)->subject);
#if CORORT_EXCEPTIONS
        try {
            return static_cast<bool>(self.predicate());
        } catch (...) {
            self.exception = std::current_exception();
            return true;
        }
#else
        return static_cast<bool>(self.predicate());
#endif
    }

    corort_wait begin(strand &own) noexcept {
        own.subject = this;
        return corort_wait_until(ready);
    }

    void end(strand &) {
#if CORORT_EXCEPTIONS
        if (exception) std::rethrow_exception(std::exchange(exception, nullptr));
#endif
    }
};

template <class W> struct [[nodiscard]] skippable_wait {
    W wait;

    explicit skippable_wait(W given) : wait(std::forward<W>(given)) {}

    corort_wait begin(strand &own) {
        return corort_wait_skippable(wait.begin(own));
    }
    auto end(strand &own) {
        return wait.end(own);
    }
};

struct [[nodiscard]] c_wait {
    static constexpr bool may_be_skipped = true;
    corort_wait wait;

    corort_wait begin(strand &) const noexcept {
        return strand::catching(wait);
    }
    values end(strand &own) const {
        own.throw_if_caught();
        return own.received();
    }
};

struct [[nodiscard]] failure {
    std::string message;

    explicit failure(std::string given) : message(std::move(given)) {}

    corort_wait begin(strand &own) const noexcept {
        return corort_wait_fail(own.rt, message.c_str());
    }
    void end(strand &) const noexcept {}
};

} // namespace detail

/* co_await gives dt. */
inline constexpr detail::next_frame_wait next_frame;

inline constexpr detail::segment_wait fixed_update{CORORT_SEGMENT_FIXED}, late_update{CORORT_SEGMENT_LATE},
    end_of_frame{CORORT_SEGMENT_END_OF_FRAME};

inline detail::plain_wait seconds(double length) noexcept {
    return {corort_wait_seconds(length)};
}

inline detail::plain_wait beat(double length) noexcept {
    return {corort_wait_beat(length)};
}

inline detail::plain_wait real_seconds(double length) noexcept {
    return {corort_wait_real_seconds(length)};
}

inline detail::plain_wait budget(double length) noexcept {
    return {corort_wait_budget(length)};
}

inline detail::plain_wait frames(int64_t count) noexcept {
    return {corort_wait_frames(count)};
}

/* Waits until the predicate is true. It is called at once and then once a frame, and an exception from it
 * comes out of the co_await. */
template <std::invocable Predicate> detail::condition<Predicate> until(Predicate predicate) {
    return detail::condition<Predicate>(std::move(predicate));
}

/* Wraps a wait for time, a predicate or a signal, so that a skip ends it at once. */
template <detail::waitable W>
requires std::remove_reference_t<W>::may_be_skipped detail::skippable_wait<detail::kept<W>>
skippable(W &&wait) {
    return detail::skippable_wait<detail::kept<W>>(std::forward<W>(wait));
}

/* Wraps any wait of the C API. co_await gives its values. */
inline detail::c_wait wait(corort_wait for_what) noexcept {
    return {for_what};
}

/* Fails the whole task, with no exception: the co_await never returns. */
inline detail::failure fail(std::string message) {
    return detail::failure(std::move(message));
}

/* The fields mean the same as in corort_tween_options. */
struct tween_options {
    const char *ease = nullptr;
    double delay = 0, loops = 1, loop_delay = 0;
    bool yoyo = false, relative = false, beat = false;
    double snap = 0;
    std::optional<double> from = std::nullopt;
};

/* The fields mean the same as in corort_spring_options. */
struct spring_options {
    double frequency = 2, damping = 1, precision = 0, delay = 0;
    bool relative = false;
    double snap = 0;
    std::optional<double> from = std::nullopt;
};

template <class T>
concept tweenable = std::same_as<T, float> || std::same_as<T, double>;

namespace detail {

/* Returns the options of the C API, with the fields that tweens and springs share. */
template <class Whole, class Given> Whole shared_options(const Given &given) noexcept {
    Whole how{};
    how.delay = given.delay;
    how.relative = given.relative;
    how.snap = given.snap;
    how.has_from = given.from.has_value();
    how.from = given.from.value_or(0);
    return how;
}

template <tweenable T, class Options> struct [[nodiscard]] tween_wait {
    T *moved;
    T goal;
    double length; /* A spring has none. */
    Options given;

    corort_status start(corort *rt, const corort_spawn_options &whole, corort_id *id) const noexcept {
        if constexpr (std::same_as<Options, spring_options>) {
            auto how = shared_options<corort_spring_options>(given);
            how.frequency = given.frequency;
            /* To the C API, 0 would mean the default. */
            how.damping = given.damping == 0 ? std::numeric_limits<double>::min() : given.damping;
            how.precision = given.precision;
            if constexpr (std::same_as<T, float>)
                return corort_spring_float(rt, moved, goal, &how, &whole, id);
            else
                return corort_spring_double(rt, moved, goal, &how, &whole, id);
        } else {
            auto how = shared_options<corort_tween_options>(given);
            how.ease = given.ease;
            how.loops = given.loops;
            how.loop_delay = given.loop_delay;
            how.yoyo = given.yoyo;
            how.beat = given.beat;
            if constexpr (std::same_as<T, float>)
                return corort_tween_float(rt, moved, goal, length, &how, &whole, id);
            else
                return corort_tween_double(rt, moved, goal, length, &how, &whole, id);
        }
    }

    corort_wait begin(strand &own) const {
        corort_id id = 0;
        corort_status status = start(own.rt, spawn_options(own.id(), {}, own.where), &id);
        return status == CORORT_OK ? corort_wait_for(id) : own.refuse(status);
    }

    bool end(strand &own) const noexcept {
        corort_value arrived = own.first_received();
        return arrived.type == CORORT_BOOLEAN && arrived.as.boolean;
    }
};

} // namespace detail

/* A tween that belongs to the task which awaits it. co_await gives whether it arrived. */
template <tweenable T>
detail::tween_wait<T, tween_options> tween(T &moved, std::type_identity_t<T> goal, double length,
                                           const tween_options &how = {}) noexcept {
    return {&moved, goal, length, how};
}

/* As tween, but it moves as a spring does. */
template <tweenable T>
detail::tween_wait<T, spring_options> spring(T &moved, std::type_identity_t<T> goal,
                                             const spring_options &how = {}) noexcept {
    return {&moved, goal, 0, how};
}

} // namespace corortxx

#endif
