/* The allocator of coroutine frames. A frame is made before its task has a runtime, so the pool belongs to
 * the thread. Each thread keeps its freed frames, so a game in steady state allocates no new ones.
 *
 * Sizes are rounded up to a size class, called a shelf here. Each shelf has a list of free frames. */
#ifndef CORORT_CPP_FRAME_POOL_HPP
#define CORORT_CPP_FRAME_POOL_HPP

#include <cstddef>
#include <new>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define CORORT_POISONS_FRAMES
#endif
#elif defined(__SANITIZE_ADDRESS__)
#define CORORT_POISONS_FRAMES
#endif
#ifdef CORORT_POISONS_FRAMES
#include <sanitizer/asan_interface.h>
#endif

namespace corortxx::detail {

class frame_pool {
  public:
    static void *take(std::size_t size) {
        std::size_t shelf = shelf_for(size);
        if (shelf >= SHELVES) return ::operator new(size);
        spare *&first = of_thread().spares[shelf];
        if (!first) return ::operator new(size_of(shelf));
        spare *frame = first;
        first = frame->next;
        poison(frame, shelf, false);
        return frame;
    }

    static void give(void *frame, std::size_t size) noexcept {
        std::size_t shelf = shelf_for(size);
        shelves &own = of_thread();
        if (shelf >= SHELVES || own.closed) return ::operator delete(frame);
        if (!own.will_close) close_with_thread();
        own.spares[shelf] = new (frame) spare{own.spares[shelf]};
        poison(own.spares[shelf], shelf, true);
    }

    /* Frees this thread's spare frames. */
    static void trim() noexcept {
        for (spare *&first : of_thread().spares) {
            while (spare *frame = first) {
                first = frame->next;
                ::operator delete(frame);
            }
        }
    }

  private:
    /* Size classes grow by STEP bytes up to 4 kB, and double from there. */
    static constexpr std::size_t STEP = 32, STEPS = 128, SHELVES = STEPS + 9;

    struct spare {
        spare *next;
    };

    /* This struct has no destructor, so that a static runtime can still free frames after the thread's
     * thread_local objects have been destroyed. */
    struct shelves {
        spare *spares[SHELVES];
        bool will_close, closed;
    };

    static constexpr std::size_t size_of(std::size_t shelf) noexcept {
        return shelf <= STEPS ? shelf * STEP : STEPS * STEP << (shelf - STEPS);
    }

    static constexpr std::size_t shelf_for(std::size_t size) noexcept {
        if (size <= STEPS * STEP) return (size + STEP - 1) / STEP;
        std::size_t shelf = STEPS;
        while (shelf < SHELVES && size_of(shelf) < size) shelf++;
        return shelf;
    }

    static shelves &of_thread() noexcept {
        static thread_local shelves own{};
        return own;
    }

    static void close_with_thread() noexcept {
        static thread_local struct closer {
            ~closer() {
                trim();
                of_thread().closed = true;
            }
        } at_exit;
        of_thread().will_close = true;
    }

    /* Spare frames are poisoned, so that AddressSanitizer still detects the use of a destroyed frame. */
    static void poison([[maybe_unused]] spare *frame, [[maybe_unused]] std::size_t shelf,
                       [[maybe_unused]] bool poisoned) noexcept {
#ifdef CORORT_POISONS_FRAMES
        (poisoned ? __asan_poison_memory_region
                  : __asan_unpoison_memory_region)(frame + 1, size_of(shelf) - sizeof *frame);
#endif
    }
};

} // namespace corortxx::detail

#undef CORORT_POISONS_FRAMES
#endif
