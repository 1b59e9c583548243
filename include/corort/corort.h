/* corort: a coroutine runtime for games. Scripts are Lua 5.4 coroutines; this library schedules them.
 *
 *     corort *rt;
 *     if (corort_create(NULL, &rt) != CORORT_OK) return 1;
 *     lua_State *L = corort_lua(rt);                    // bind the game here
 *     if (corort_spawn_file(rt, "game.lua", NULL) != CORORT_OK) fputs(corort_last_error(rt), stderr);
 *     corort_run(rt, NULL);                             // or corort_step in each frame of your own loop
 *     corort_destroy(rt);
 *
 * This header includes all the others. These rules hold for all of them:
 * - A runtime is used by one thread at a time, except where a function says "any thread". Runtimes are
 *   independent, so several can run on different threads at once.
 * - A function that returns corort_status checks its arguments in every build and never raises a Lua error.
 *   After a failure, corort_last_error() has the message.
 * - A corort_push_ function that returns no status is for use inside a lua_CFunction, and raises errors as
 *   Lua's own API does.
 * - In an options struct, a field that is zero takes its default. A NULL pointer gives all the defaults.
 * - The `size` of an options struct may be 0, but it is safer to set it, with `corort_config config =
 *   CORORT_INIT(corort_config);`. A library of another version then refuses the struct instead of misreading
 *   it.
 * - Strings that you pass in are copied. Strings that a callback receives last until it returns. */
#ifndef CORORT_CORORT_H
#define CORORT_CORORT_H

#define CORORT_VERSION "0.2.0"

#include "buffers.h"
#include "console.h"
#include "events.h"
#include "frames.h"
#include "handles.h"
#include "input.h"
#include "inspect.h"
#include "jobs.h"
#include "native.h"
#include "portable.h"
#include "rewind.h"
#include "runtime.h"
#include "saves.h"
#include "scopes.h"
#include "signals.h"
#include "tasks.h"
#include "timers.h"
#include "values.h"

#endif
