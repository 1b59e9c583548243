/* The types that the whole C API uses. corort.h states the rules that all functions follow. */
#ifndef CORORT_BASE_H
#define CORORT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* On Windows, CORORT_SHARED says that the library is a DLL, which saves a jump in each call. To build it into
 * a DLL of your own and export it from there, define CORORT_API yourself. */
#ifndef CORORT_API
#if defined(_WIN32) && defined(CORORT_SHARED)
#define CORORT_API __declspec(dllimport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define CORORT_API __attribute__((visibility("default")))
#else
#define CORORT_API
#endif
#endif

/* Marks a function that has no side effects, so that the compiler can drop a call whose result is unused. */
#if defined(__GNUC__)
#define CORORT_ONLY_READS __attribute__((pure))
#else
#define CORORT_ONLY_READS
#endif

#ifdef __cplusplus
#define CORORT_INIT(type)                                                                                    \
    [] {                                                                                                     \
        type corort_options_{};                                                                              \
        corort_options_.size = sizeof(type);                                                                 \
        return corort_options_;                                                                              \
    }()
#define CORORT_BEGIN_C extern "C" {
#define CORORT_END_C }
#else
#define CORORT_BEGIN_C
#define CORORT_END_C
#define CORORT_INIT(type) ((type){.size = sizeof(type)})
#endif

CORORT_BEGIN_C

struct lua_Debug;
struct lua_State;
struct uv_loop_s;

typedef struct corort corort;

/* The id of a task, a scope, a signal or anything else. An id is never reused, and 0 is never a valid id. */
typedef uint64_t corort_id;
/* The id of a task. */
typedef corort_id corort_task;

typedef enum corort_status {
    CORORT_OK,
    CORORT_ERROR_ARGUMENT, /* An argument is NULL, out of range or NaN. */
    CORORT_ERROR_STATE,    /* Not allowed now: a step in a step, passes out of order, a call from __gc. */
    CORORT_ERROR_STALE,    /* The task has ended and owns nothing, or the runtime is gone. */
    CORORT_ERROR_MEMORY,
    CORORT_ERROR_FILE,   /* The file is unreadable, or is not UTF-8 source text. */
    CORORT_ERROR_SYNTAX, /* The script does not compile. */
    CORORT_ERROR_LIMIT,  /* max_tasks or max_depth was reached. */
    CORORT_ERROR_SYSTEM, /* The system refused a thread or an event loop. */
    CORORT_ERROR_BUSY    /* corort_destroy left a worker behind, stuck in a C call. */
} corort_status;

/* The segments of a frame, in the order of their passes. */
typedef enum corort_segment {
    CORORT_SEGMENT_DEFAULT, /* To start: the owner's segment, or else update. To select: all segments. */
    CORORT_SEGMENT_FIXED,
    CORORT_SEGMENT_UPDATE,
    CORORT_SEGMENT_LAZY,
    CORORT_SEGMENT_LATE,
    CORORT_SEGMENT_END_OF_FRAME
} corort_segment;

typedef enum corort_state {
    CORORT_RUNNING,
    CORORT_PAUSED,
    CORORT_DONE,
    CORORT_FAILED,
    CORORT_CANCELLED
} corort_state;

/* Returns the version of the linked library, to compare with CORORT_VERSION. */
CORORT_API const char *corort_version(void);

/* Returns the version of libuv that is in use, or "none" in a build without threads. */
CORORT_API const char *corort_libuv_version(void);

/* Any thread. Returns monotonic nanoseconds, on the clock that rt.clock() and spans use. */
CORORT_API uint64_t corort_now(void);

/* Returns a constant description of a status. */
CORORT_API const char *corort_status_text(corort_status status);

typedef enum corort_value_type {
    CORORT_NIL,
    CORORT_BOOLEAN,
    CORORT_INTEGER,
    CORORT_NUMBER,
    CORORT_STRING,
    CORORT_OTHER /* Only in values that are read: a table or other value that has no C form. */
} corort_value_type;

/* A Lua value that can be made on any thread. */
typedef struct corort_value {
    corort_value_type type;
    union {
        bool boolean;
        int64_t integer;
        double number;
        struct {
            const char *bytes;
            size_t length;
        } string;
    } as;
} corort_value;

CORORT_END_C
#endif
