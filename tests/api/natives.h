/* `require "natives"`: the C API's own kinds, driven by Lua functions, for the tests that generate their
 * programs in Lua. Each returns a handle, or nil if its owner has been killed; any other refusal is raised.
 *
 *   natives.spawn(options, step)             step(ok, ...) follows each wait, and returns true and the next
 *                                            thing to wait for, or false and the task's result
 *   natives.after(options, seconds, fn), natives.every(options, seconds, fn)
 *   natives.tween(options, seconds, [fn])    also with the options `value` (from 1), delay, loops and yoyo
 *   natives.connect(options, signal, fn)
 *   natives.timeout(options, seconds, x)
 *   natives.promise(options, settled)        one that is not settled is cancelled when it is killed
 *   natives.scope(options)
 *   natives.results(handle)                  by way of its id
 *   natives.box()                            a userdata that counts as alive until its __gc has run
 *
 * The options are owner (a scope or a handle; the running task), name, key and segment. */
#ifndef CORORT_TESTS_NATIVES_H
#define CORORT_TESTS_NATIVES_H

#include <lua.h>
#include <stddef.h>

void natives_open(lua_State *L);

/* How many have yet to be released. */
size_t natives_alive(void);

#endif
