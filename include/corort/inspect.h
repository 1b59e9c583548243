/* Looking inside a runtime. */
#ifndef CORORT_INSPECT_H
#define CORORT_INSPECT_H

#include "base.h"

CORORT_BEGIN_C

typedef struct corort_stats {
    size_t size;
    size_t tasks, timers, tweens, jobs; /* Alive now. */
    size_t bytes;
    uint64_t resumes, allocations;
    uint64_t frames;
    uint64_t errors; /* Reports that went to on_error or stderr. */
    double time;     /* Game seconds. */
    double fixed_step, fixed_alpha;
    bool quit; /* Whether rt.quit or corort_quit was called. Its code is in `quit_code`. */
    int quit_code;
} corort_stats;

/* Fills a struct made by CORORT_INIT. */
CORORT_API corort_status corort_get_stats(corort *rt, corort_stats *stats);

/* A row of rt.tasks(). No string is NULL; an unknown string is empty. */
typedef struct corort_task_info {
    corort_id id, owner;
    const char *name, *kind, *waiting_for, *at, *started_at;
    corort_state state;
    corort_segment segment;
    double waited; /* Unscaled seconds in its present wait. */
} corort_task_info;

/* Calls `visit` for each row, owners first. `visit` must not call this API. */
CORORT_API corort_status corort_list(corort *rt, bool services,
                                     void (*visit)(void *user, const corort_task_info *info), void *user);

/* Returns the text of rt.dump(), or NULL on failure. The text lasts until the next call of corort_dump or
 * corort_explain_stuck. */
CORORT_API const char *corort_dump(corort *rt, bool services);
/* As corort_dump, but the text says what each task is stuck on, and names any cycle of waits. */
CORORT_API const char *corort_explain_stuck(corort *rt);

typedef enum corort_span_kind {
    CORORT_SPAN_FRAME,
    CORORT_SPAN_PASS,     /* Only passes that have something to do. */
    CORORT_SPAN_RESUME,   /* A task's run from one wait to the next. */
    CORORT_SPAN_CALLBACK, /* Any other run of a script; see `what`. */
    CORORT_SPAN_JOB,      /* A job's run from one wait to the next. */
    CORORT_SPAN_COLLECT   /* Garbage collection in corort_idle. */
} corort_span_kind;

typedef struct corort_span {
    corort_span_kind kind;
    const char *name;        /* The segment, or the task's name, or else the line that started the task. */
    uint64_t start, elapsed; /* Monotonic nanoseconds. */
    uint64_t thread;         /* 0 for the runtime's own thread. */
    uint64_t self;           /* `elapsed`, minus the spans inside it and the hook's calls for them. */
    /* What ran: "task", "callback" (the function of a timer, a connection or on_end), "tween" (with its
     * easing and callbacks), "condition" (of a combinator), "cleanup", "job", "results" (receiving a job's
     * results) or "runtime". This string and `cause` are valid for ever. */
    const char *what;
    /* What woke the task: "spawn", "fire", "channel", "promise", "job" or "end" (of what it waited for). It
     * is NULL if time woke the task. `caused_at` is a moment inside the span that caused the wake-up, and
     * `cause_thread` is the thread of that span. */
    const char *cause;
    uint64_t caused_at, cause_thread;
} corort_span;

typedef void (*corort_trace_hook)(void *user, const corort_span *span);

/* Sets a hook that is called on the runtime's thread after each span ends. The hook must not call this API.
 * NULL removes the hook. */
CORORT_API corort_status corort_set_trace(corort *rt, corort_trace_hook hook, void *user);
/* As corort_set_trace, but also calls `on_start` when each span begins, with its kind, name, `what` and
 * start. The calls nest, and each start has its end while the hooks stay. A job's span has ended on another
 * thread by the time that it is reported, so its two calls come together. */
CORORT_API corort_status corort_set_trace_pair(corort *rt, corort_trace_hook on_start,
                                               corort_trace_hook on_end, void *user);

/* As lua_sethook, for every task and callback, running or to come, and for the coroutines that they resume. A
 * hook that a script has set with debug.sethook goes on being called. The hook must not yield. NULL removes
 * it. */
CORORT_API corort_status corort_set_hook(corort *rt,
                                         void (*hook)(struct lua_State *L, struct lua_Debug *event), int mask,
                                         int count);

CORORT_END_C
#endif
