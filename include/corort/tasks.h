/* Starting Lua tasks, and controlling anything that has an id. */
#ifndef CORORT_TASKS_H
#define CORORT_TASKS_H

#include "base.h"

CORORT_BEGIN_C

/* Starts a script as a task under rt.root, and runs it up to its first wait. The file may have a BOM, a
 * shebang line or CRLF line ends. An error that the script raises is reported, and does not make this call
 * fail. `task` may be NULL. After a failure *task is 0. */
CORORT_API corort_status corort_spawn_file(corort *rt, const char *path, corort_task *task);
/* As corort_spawn_file, for source text. Messages call the script `name`, or "script" if that is NULL. */
CORORT_API corort_status corort_spawn_string(corort *rt, const char *source, const char *name,
                                             corort_task *task);

/* Compiles a file and pushes it as a function on L. On failure it pushes nothing. */
CORORT_API corort_status corort_load_file(corort *rt, struct lua_State *L, const char *path);
/* As corort_load_file, for source text. */
CORORT_API corort_status corort_load_string(corort *rt, struct lua_State *L, const char *source,
                                            const char *name);

/* The options for starting a task, timer, tween, combinator, hold, connection or promise. */
typedef struct corort_spawn_options {
    size_t size;
    const char *name;
    const char *group;      /* The owner, as rt.group(name). */
    corort_segment segment; /* As in rt.spawn, a segment other than the caller's defers the start. */
    bool defer;             /* Starts a task in the next pass of its segment. */
    bool main;              /* A failure goes to on_error at once, not to rt.on_error, and quits. */
    /* Called once when the task (or timer, and so on) has ended. It is not called if the start fails. */
    void (*on_end)(void *user, corort_id task, corort_state state);
    void *user; /* Passed to every callback. */

    /* The owner, a scope or a task; use this or `group`. With neither, the owner is rt.root, even inside a
     * task: pass corort_current() to start a child. An owner that has been killed gives
     * CORORT_ERROR_STALE. */
    corort_id owner;
    const char *key; /* First kills whatever has the same key in the owner, which must be a scope. */
    bool restart;    /* Makes corort_every replace the timer that has its key, instead of refreshing it. */
    /* Called exactly once, after every other callback. It is called even if the start fails, unless the
     * reason is a wrong `size`. For a native task, it runs at the point where a Lua task's cleanups would. */
    void (*release)(void *user);
    bool retain;      /* Calls corort_retain before the task can end. */
    const char *file; /* With `line`, where it was started, for listings and reports. */
    int line;
    /* Says where a native task is now, for listings. It must not call this API. */
    void (*locate)(void *user, const char **file, int *line);
} corort_spawn_options;

/* Starts a Lua function as a task. Push the function on L, then its `arguments` values. All of them are
 * popped, also on failure. */
CORORT_API corort_status corort_spawn(corort *rt, struct lua_State *L, int arguments,
                                      const corort_spawn_options *options, corort_task *task);

/* Starts a global function with these arguments. */
CORORT_API corort_status corort_spawn_global(corort *rt, const char *name, const corort_value *values,
                                             size_t count, const corort_spawn_options *options,
                                             corort_task *task);

/* Returns the id of the running task, or 0 if there is none. */
CORORT_API corort_task corort_current(const corort *rt);
/* Returns the id of the handle at a stack index, or 0 if the value is not a handle. */
CORORT_API corort_task corort_to_task(struct lua_State *L, int index);
/* As corort_to_task, but also accepts a scope. */
CORORT_API corort_id corort_to_id(struct lua_State *L, int index);

/* As handle:kill(): ends the task and all that it owns. */
CORORT_API corort_status corort_kill(corort *rt, corort_id task);
/* As handle:pause(): pauses the task and all that it owns. */
CORORT_API corort_status corort_pause(corort *rt, corort_id task);
/* As handle:resume(): undoes corort_pause. */
CORORT_API corort_status corort_resume(corort *rt, corort_id task);

/* Gets a task's state. Returns CORORT_ERROR_STALE once the task has ended and owns nothing, unless its id is
 * retained. */
CORORT_API corort_status corort_task_state(corort *rt, corort_id task, corort_state *state);

/* These functions kill, pause, resume or count the tasks, timers, tweens and jobs of one group and one
 * segment. A NULL group means rt.root, and a group that was never used is empty. CORORT_SEGMENT_DEFAULT
 * selects all segments. Pause and resume then act on the group itself, so they also affect what starts there
 * later. */
CORORT_API corort_status corort_kill_all(corort *rt, const char *group, corort_segment segment);
CORORT_API corort_status corort_pause_all(corort *rt, const char *group, corort_segment segment);
CORORT_API corort_status corort_resume_all(corort *rt, const char *group, corort_segment segment);
CORORT_API corort_status corort_count(corort *rt, const char *group, corort_segment segment, size_t *count);

CORORT_END_C
#endif
