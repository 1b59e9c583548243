/* All that is not standard C11. Each extension has a standard stand-in, which CORORT_PORTABLE selects even
 * where the extension exists. */
#ifndef CORORT_BASE_COMPILER_H
#define CORORT_BASE_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && !defined(CORORT_PORTABLE)
#define GNU_EXTENSIONS 1
#else
#define GNU_EXTENSIONS 0
#endif

#if GNU_EXTENSIONS
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define NOINLINE __attribute__((noinline))
#define MAY_ALIAS __attribute__((may_alias))
#define ASSUME(x) ((x) ? (void)0 : __builtin_unreachable())
#else
#define LIKELY(x) (x)
#define UNLIKELY(x) (x)
#define NOINLINE
#define MAY_ALIAS
#define ASSUME(x) ((void)0)
#endif

#if GNU_EXTENSIONS && defined(__EMSCRIPTEN__)
#define MAY_BE_ABSENT __attribute__((weak))
#endif

#if GNU_EXTENSIONS && !defined(_WIN32)
#define HIDDEN __attribute__((visibility("hidden"))) /* so that other files need not look a variable up */
#else
#define HIDDEN
#endif

#if GNU_EXTENSIONS && !defined(__OPTIMIZE_SIZE__)
#define FOR_SPEED 1
#else
#define FOR_SPEED 0
#endif

#if FOR_SPEED && !defined(__wasm__)
/* Without the second part, gcc drops a function or a loop that does nothing else. */
#define PREFETCH(address)                                                                                    \
    __extension__({                                                                                          \
        __builtin_prefetch(address);                                                                         \
        __asm__ volatile("");                                                                                \
    })
#else
#define PREFETCH(address) ((void)(address))
#endif

/* In a build with assertions, these two would only make compiling slow. */
#if FOR_SPEED && defined(__OPTIMIZE__) && defined(NDEBUG)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define FLATTEN __attribute__((flatten)) /* inlines all that it calls, but for what is NOINLINE */
#else
#define ALWAYS_INLINE inline
#define FLATTEN
#endif

/* The index of the highest bit that is set. There must be one. */
static inline int highest_bit(uint64_t bits) {
#if GNU_EXTENSIONS
    return 63 - __builtin_clzll(bits);
#else
    int index = 0;
    for (int half = 32; half; half /= 2)
        if (bits >> (index + half)) index += half;
    return index;
#endif
}

static inline int lowest_bit(uint64_t bits) {
#if GNU_EXTENSIONS
    return __builtin_ctzll(bits);
#else
    return highest_bit(bits & (~bits + 1));
#endif
}

#if GNU_EXTENSIONS && defined(__GLIBC__)
/* With glibc any other model is a call that may allocate, even inside a signal handler. musl allocates at
 * dlopen instead, and refuses to load a library with this model. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL _Thread_local
#endif

#if defined(__has_feature)
#define HAS_FEATURE(x) __has_feature(x)
#else
#define HAS_FEATURE(x) 0
#endif
#if defined(__SANITIZE_THREAD__) || HAS_FEATURE(thread_sanitizer)
#define THREAD_SANITIZER 1
#else
#define THREAD_SANITIZER 0
#endif
#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#define ADDRESS_SANITIZER 1
#else
#define ADDRESS_SANITIZER 0
#endif

#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { CACHE_LINE = 64 };

/* It has the strictest alignment of the standard types. MSVC's C headers lack the standard name for that. */
union max_align {
    long double number;
    long long integer;
    void *pointer;
};

/* These two take any address, NULL too. */
static ALWAYS_INLINE void prefetch_near(const void *address, ptrdiff_t offset) {
    PREFETCH((const void *)((uintptr_t)address + (uintptr_t)offset)); /* NOLINT(performance-no-int-to-ptr) */
}

static ALWAYS_INLINE void prefetch_block(const void *block, size_t size) {
    for (size_t offset = 0; offset < size; offset += CACHE_LINE) prefetch_near(block, (ptrdiff_t)offset);
    prefetch_near(block, (ptrdiff_t)size - 1);
}

/* INVARIANT states what the library's own code keeps true; no input can break one. It is checked in debug,
 * sanitizer and fuzz builds. Elsewhere its condition is compiled but not evaluated. */

#if !defined(NDEBUG) || defined(CORORT_CHECK_INVARIANTS) || ADDRESS_SANITIZER || THREAD_SANITIZER
#undef NDEBUG
#include <assert.h>
#define INVARIANT(condition) assert(condition)
#else
#define INVARIANT(condition) ((void)sizeof(!(condition)))
#endif

#endif
