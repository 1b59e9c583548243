/* Starting Lua tasks, and controlling anything that has an id. */
#ifndef CORORT_TASKS_H
#define CORORT_TASKS_H

#include "base.h"

CORORT_BEGIN_C

/* Each starts a task under rt.root, at once and up to its first wait. `task` may be NULL. A file may have a
 * BOM, a shebang or CRLF. `name` is what messages call the source; NULL: "script". An error that the script
 * raises is reported, and is no failure here. After a failure *task is 0. */
CORORT_API corort_status corort_spawn_file(corort *rt, const char *path, corort_task *task);
CORORT_API corort_status corort_spawn_string(corort *rt, const char *source, const char *name,
                                             corort_task *task);

/* Each compiles a script and pushes it as a function on L, or pushes nothing and fails. */
CORORT_API corort_status corort_load_file(corort *rt, struct lua_State *L, const char *path);
CORORT_API corort_status corort_load_string(corort *rt, struct lua_State *L, const char *source,
                                            const char *name);

/* For all that can be started: tasks, timers, tweens, combinators, holds, connections and promises. */
typedef struct corort_spawn_options {
    size_t size;
    const char *name;
    const char *group;      /* the owner, as rt.group(name) */
    corort_segment segment; /* as in rt.spawn, a segment other than the caller's defers the start */
    bool defer;             /* start a task in the next pass of the segment */
    bool main;              /* its failure goes to on_error at once, past rt.on_error, and quits */
    /* Called once when it has ended, unless the start fails. */
    void (*on_end)(void *user, corort_task task, corort_state state);
    void *user; /* for every callback */

    /* A scope or a task, in place of `group`. With neither it is rt.root, even inside a task: there, give
     * corort_current. One that has been killed is CORORT_ERROR_STALE. */
    corort_task owner;
    const char *key; /* first kills what was started in the owner, a scope, with the same key */
    bool restart; /* for corort_every with a key: starts afresh instead of refreshing the timer that has it */
    /* Called exactly once, after every other callback, whatever happens: also if the start fails, unless
     * for a wrong `size`. A native task's runs where a Lua task's cleanups would. */
    void (*release)(void *user);
    bool retain;      /* as corort_retain, before it can end */
    const char *file; /* where it was started, for listings and reports */
    int line;
    /* Says where a native task is now, for listings. It must not call this API. */
    void (*locate)(void *user, const char **file, int *line);
} corort_spawn_options;

/* Starts the function that lies under `arguments` values on L's stack. Pops them all, also on failure. */
CORORT_API corort_status corort_spawn(corort *rt, struct lua_State *L, int arguments,
                                      const corort_spawn_options *options, corort_task *task);

/* Starts a global function with these arguments. */
CORORT_API corort_status corort_spawn_global(corort *rt, const char *name, const corort_value *values,
                                             size_t count, const corort_spawn_options *options,
                                             corort_task *task);

/* The task that is running, and the id of the handle at a stack index. Else 0. */
CORORT_API corort_task corort_current(const corort *rt);
CORORT_API corort_task corort_to_task(struct lua_State *L, int index);
/* The same, for a handle or a scope. */
CORORT_API corort_task corort_to_id(struct lua_State *L, int index);

/* As the methods of a handle: each reaches all that the task owns. */
CORORT_API corort_status corort_kill(corort *rt, corort_task task);
CORORT_API corort_status corort_pause(corort *rt, corort_task task);
CORORT_API corort_status corort_resume(corort *rt, corort_task task);

/* CORORT_ERROR_STALE once the task has ended and owns nothing, unless it is retained. */
CORORT_API corort_status corort_task_state(corort *rt, corort_task task, corort_state *state);

/* The same for every task, timer, tween and job of one group (NULL: rt.root) and one segment. With
 * CORORT_SEGMENT_DEFAULT, pause and resume act on the group itself, so they cover what starts there later.
 * A group that was never used is empty. */
CORORT_API corort_status corort_kill_all(corort *rt, const char *group, corort_segment segment);
CORORT_API corort_status corort_pause_all(corort *rt, const char *group, corort_segment segment);
CORORT_API corort_status corort_resume_all(corort *rt, const char *group, corort_segment segment);
CORORT_API corort_status corort_count(corort *rt, const char *group, corort_segment segment, size_t *count);

CORORT_END_C
#endif
