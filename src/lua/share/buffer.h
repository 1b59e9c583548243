/* Buffers (rt.buffer), and the userdata by which a Lua state refers to an object that threads share.
 *
 * A shared object lies outside every Lua state, and is reference counted. A "share" is a userdata that holds
 * one reference until it is finalized. In Lua, a buffer is simply a share with methods.
 *
 * A share that is garbage still holds its object. So code that fails to allocate shared memory calls
 * reclaim_memory and tries again, before it raises an error. */
#ifndef CORORT_LUA_SHARE_BUFFER_H
#define CORORT_LUA_SHARE_BUFFER_H

#include "lua/runtime/archive.h"
#include "lua/vm/vm.h"
#include "work/message.h"

struct share {
    struct shared *object; /* NULL after the share has been finalized. */
};

/* Collects this state's garbage, and frees the buffers and channels that only the garbage held. */
void reclaim_garbage(struct vm *vm, lua_State *L);
/* Calls reclaim_garbage. On a worker with a memory limit, it also reclaims the memory of other threads. */
void reclaim_memory(struct vm *vm, lua_State *L);

/* Pushes a new buffer with a copy of `bytes`, or with zeroes if `bytes` is NULL. May raise. */
struct corort_buffer *buffer_push_new(struct vm *vm, lua_State *L, const void *bytes, size_t size);
/* Pushes a new reference to an existing buffer. May raise. */
void buffer_push(struct vm *vm, lua_State *L, struct corort_buffer *buffer);
/* Returns the buffer at `index`, or NULL if the value is not a buffer. */
struct corort_buffer *buffer_at(const struct vm *vm, lua_State *L, int index);

extern const struct bindings BUFFER_LIBRARY;
extern const struct saved_type BUFFER_SAVED_TYPE;

#endif
