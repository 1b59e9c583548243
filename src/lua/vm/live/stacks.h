/* Reads the calls of a waiting coroutine, and builds a coroutine that waits in such calls.
 *
 * A frame is one call, in terms that do not depend on the process. Its values lie on the stack like this:
 *
 *     a Lua function             function | registers ...
 *     one that has `...`         function | nil for each parameter | extras ... | function | registers ...
 *     a C function               function | values ...
 *
 * Lua trusts its own bytecode, and so trusts some registers: a loop's state is numbers, and a constructor has
 * a table. A built stack may hold anything, so it is checked against what the code takes for granted. */
#ifndef CORORT_LUA_VM_LIVE_STACKS_H
#define CORORT_LUA_VM_LIVE_STACKS_H

#include "lua/vm/live/calls.h"

/* Saves have these numbers. */
enum frame_sort {
    FRAME_LUA,
    FRAME_WAITING, /* The C function that has yielded, which is the last frame. It keeps no values. */
    FRAME_PCALL,
    FRAME_XPCALL,
    FRAME_PAIRS,
    FRAME_DOFILE,
    FRAME_SORTS
};

struct frame {
    enum frame_sort sort;
    bool is_tail_call;
    int function; /* Its offset from the bottom of the stack. */
    int size;     /* How many registers or values follow the function. */
    int pc, extras;
    /* This is for a call that is closing variables: how many values a Lua function is about to return, or the
     * status of the error that a pcall has caught. */
    int pending;
};

/* What the code of a waiting call takes for granted. Each set has a bit for each register. */
struct site_facts {
    const uint32_t *instruction; /* The one that it waits at, or NULL. */
    struct register_set tables, captured, closable;
    struct register_set counting,
        iterating; /* These have the first register of each `for` around the wait. */
};

/* This is a cache. It starts zeroed, and is valid for as long as no code is freed. */
struct known_sites {
    struct site_facts recent[61];
};

/* Sets *is_new unless the facts were in the cache. */
const struct site_facts *site_facts_of(struct known_sites *known, const struct raw_prototype *code, int pc,
                                       bool *is_new);

/* Returns whether the function's extra arguments lie under its call. */
static inline bool code_has_extras(const struct raw_prototype *code) {
    return code->vararg_flags & 1;
}

/* This is the continuation of the library's dofile, which has the file's path under its results. */
int return_from_dofile(lua_State *L, int status, lua_KContext unused);

/* Describes a call of a suspended coroutine, or raises a refusal (errors.h). It does not look at the
 * continuation of the last call. */
struct frame frame_read(lua_State *L, lua_State *thread, const struct raw_call *call);

/* Returns the <close> variable below `slot`, which is one itself, or the bottom of the stack. */
struct raw_value *closable_below(lua_State *L, struct raw_value *slot);

/* Makes a new coroutine wait in the frames, whose values it has on its stack. It must then be checked. May
 * raise. */
void stack_build(lua_State *L, lua_State *thread, const struct frame *frames, int count);

/* Makes a new coroutine one that has died of the first of its values. The others are the <close> variables
 * that it has left open, in the order in which they are to be closed. May raise. */
void stack_build_failed(lua_State *L, lua_State *thread);

/* These make a slot of a built stack a <close> variable, or the place of an upvalue. The slots must come from
 * the bottom up. They return false if that cannot be. */
bool stack_add_closable(lua_State *thread, int offset);
bool stack_add_upvalue(lua_State *thread, int offset, struct raw_whole_upvalue *upvalue);

/* Raises unless it is safe to resume a coroutine that was built, and may since have moved to other code. It
 * also gives the calls what follows from their code. */
void stack_check(lua_State *L, lua_State *thread, struct known_sites *known);

/* One local of a function: its register, and the positions between which it is in scope. */
struct local_place {
    int index, start, stop;
};

/* Looks for a call of `function` in a waiting coroutine, that has such a local, and whose code captures it.
 * Makes that the first upvalue of `closure`, or else returns false. No object may be black. */
bool stack_capture_local(lua_State *thread, const void *function, struct local_place local,
                         struct raw_closure *closure);

/* ---- Stand-ins ----
 *
 * A save has no code. So a function whose code has changed since is loaded as a stand-in: a prototype with
 * its upvalues and parameters, in which calls can wait, but which raises an error if it runs. A migration
 * then gives it its new code. */

/* Pushes a closure of a stand-in for the corort.StandIn at `index`; see parts/savegame/tools.d.lua. May
 * raise.
 */
void stand_in_push(lua_State *L, int index);

#endif
