/* Bytes that scripts, workers and the host share. */
#ifndef CORORT_BUFFERS_H
#define CORORT_BUFFERS_H

#include "base.h"

CORORT_BEGIN_C

/* The bytes behind an rt.buffer. All functions of this header also work in worker states. */
typedef struct corort_buffer corort_buffer;

/* Pushes a new zeroed buffer. */
CORORT_API corort_buffer *corort_push_buffer(struct lua_State *L, size_t size);

/* Returns the buffer at a stack index, or NULL if the value is not a buffer. The pointer is valid for as long
 * as the Lua value lives. */
CORORT_API corort_buffer *corort_to_buffer(struct lua_State *L, int index);

/* Any thread. Keeps a buffer valid after its Lua value, or even the runtime, is gone. */
CORORT_API void corort_buffer_retain(corort_buffer *buffer);
/* Any thread. Undoes one corort_buffer_retain. */
CORORT_API void corort_buffer_release(corort_buffer *buffer);
/* Any thread. Returns the size in bytes. */
CORORT_API size_t corort_buffer_size(const corort_buffer *buffer);
/* Any thread. Returns the bytes, for reading. */
CORORT_API const void *corort_buffer_read(const corort_buffer *buffer);
/* Any thread. Returns the bytes, for writing, or NULL if the buffer is frozen. Threads that share an unfrozen
 * buffer must not use it at the same time. */
CORORT_API void *corort_buffer_write(corort_buffer *buffer);

/* Any thread. As buffer:freeze(): makes the buffer read-only, so that it crosses threads without a copy. */
CORORT_API void corort_buffer_freeze(corort_buffer *buffer);

CORORT_END_C
#endif
