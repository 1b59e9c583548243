/* A Lua state's reference to something that threads share, and buffers, which are just that. */
#ifndef CORORT_LUA_SHARE_BUFFER_H
#define CORORT_LUA_SHARE_BUFFER_H

#include "lua/vm/vm.h"
#include "work/message.h"

/* Memory that threads share is refused only when no garbage stands in its way. */

/* Frees this state's garbage, with the buffers and channels that only that holds. */
void reclaim_garbage(struct vm *vm, lua_State *L);

/* Before another try, after a refusal: that, and on a worker other threads' too. */
void reclaim_memory(struct vm *vm, lua_State *L);

struct share {
    struct shared *object; /* NULL once it has been finalized */
};

/* Pushes a copy of `bytes`, or zeroes if that is NULL. */
struct corort_buffer *buffer_push_new(struct vm *vm, lua_State *L, const void *bytes, size_t size);
void buffer_push(struct vm *vm, lua_State *L, struct corort_buffer *buffer);
/* NULL if the value is no buffer. */
struct corort_buffer *buffer_at(const struct vm *vm, lua_State *L, int index);

extern const struct bindings BUFFER_LIBRARY;

#endif
