/* Everything that the library needs from the compiler beyond C11, and the INVARIANT macro.
 *
 * Each extension has a fallback in standard C. Defining CORORT_PORTABLE selects the fallbacks even where the
 * extensions exist. */
#ifndef CORORT_BASE_COMPILER_H
#define CORORT_BASE_COMPILER_H

#include <stddef.h>
#include <stdint.h>

/* ---- Attributes and hints ---- */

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

/* A word_pair is as many words as an ordinary vector register holds. UNROLL goes before a loop of up to eight
 * rounds. */
#if GNU_EXTENSIONS
typedef uint64_t word_pair __attribute__((vector_size(16)));
#define UNROLL _Pragma("GCC unroll 8")
#else
typedef uint64_t word_pair;
#define UNROLL
#endif

#if GNU_EXTENSIONS && defined(__EMSCRIPTEN__)
/* A function with this mark is NULL if nothing defines it. Other builds do not define the macro. */
#define MAY_BE_ABSENT __attribute__((weak))
#endif

#if GNU_EXTENSIONS && !defined(_WIN32)
/* Other files can reach a hidden variable directly, without looking its address up at run time. */
#define HIDDEN __attribute__((visibility("hidden")))
#else
#define HIDDEN
#endif

#if GNU_EXTENSIONS && !defined(__OPTIMIZE_SIZE__)
#define FOR_SPEED 1
#else
#define FOR_SPEED 0
#endif

#if FOR_SPEED && !defined(__wasm__)
/* Without the empty asm statement, gcc drops a function or a loop that only prefetches. */
#define PREFETCH(address)                                                                                    \
    __extension__({                                                                                          \
        __builtin_prefetch(address);                                                                         \
        __asm__ volatile("");                                                                                \
    })
#else
#define PREFETCH(address) ((void)(address))
#endif

/* FLATTEN inlines every call that a function makes, except calls of NOINLINE functions. In a build with
 * assertions, forced inlining would only make compiling slow. */
#if FOR_SPEED && defined(__OPTIMIZE__) && defined(NDEBUG)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define FLATTEN __attribute__((flatten))
#else
#define ALWAYS_INLINE inline
#define FLATTEN
#endif

#if GNU_EXTENSIONS && defined(__GLIBC__)
/* With glibc, any other TLS model makes a call that may allocate, even inside a signal handler. musl
 * allocates at dlopen instead, and refuses to load a library that uses this model. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL _Thread_local
#endif

/* ---- Sanitizers ---- */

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

/* ---- Bits ---- */

/* Returns the index of the highest bit that is set. `bits` must not be 0. */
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

/* Returns the index of the lowest bit that is set. `bits` must not be 0. */
static inline int lowest_bit(uint64_t bits) {
#if GNU_EXTENSIONS
    return __builtin_ctzll(bits);
#else
    return highest_bit(bits & (~bits + 1));
#endif
}

/* ---- Layout and prefetching ---- */

#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { CACHE_LINE = 64 };

/* This union has the strictest alignment of the standard types. MSVC's C headers lack max_align_t. */
union max_align {
    long double number;
    long long integer;
    void *pointer;
};

/* Prefetches the byte at `address` + `offset`. The address may be invalid or NULL. */
static ALWAYS_INLINE void prefetch_near(const void *address, ptrdiff_t offset) {
    PREFETCH((const void *)((uintptr_t)address + (uintptr_t)offset)); /* NOLINT(performance-no-int-to-ptr) */
}

/* Prefetches every cache line of a block. The address may be invalid or NULL. */
static ALWAYS_INLINE void prefetch_block(const void *block, size_t size) {
    for (size_t offset = 0; offset < size; offset += CACHE_LINE) prefetch_near(block, (ptrdiff_t)offset);
    prefetch_near(block, (ptrdiff_t)size - 1);
}

/* ---- Invariants ---- */

/* INVARIANT states a condition that the library's own code keeps true, so no input can break it. Debug,
 * sanitizer and fuzz builds check the condition. Other builds compile it, but do not evaluate it. */

#if !defined(NDEBUG) || defined(CORORT_CHECK_INVARIANTS) || ADDRESS_SANITIZER || THREAD_SANITIZER
#undef NDEBUG
#include <assert.h>
#define INVARIANT(condition) assert(condition)
#else
#define INVARIANT(condition) ((void)sizeof(!(condition)))
#endif

#endif
