/* The playground's host: one rewindable runtime, in a worker of the page. It is plain C; imports.js supplies
 * the page_ functions, and worker.js calls the host_ ones, never from inside a script. */
#ifndef PLAYGROUND_HOST_H
#define PLAYGROUND_HOST_H

#include <corort/corort.h>

/* A message to the page is some values, the first of which names it, and then page_send. */
void page_number(double number);
void page_string(const char *bytes, size_t length);
void page_send(void);

/* Adds to the picture: `numbers` are a shape's x, y, two sizes and alpha. `text` may be NULL. */
void page_shape(int kind, const float *numbers, const char *color, const char *text);

/* paint(shapes), for canvas.lua: gives the page each shape, and drops those that are gone from the list. */
int paint(struct lua_State *L);

bool host_start(void);

/* Calls a function of driver.lua: push its name, and then its arguments. */
void host_push_number(double number);
void host_push_string(const char *bytes, size_t length);
void host_call(void);

/* Runs a frame, and sends the names of what ran in it. */
void host_step(double dt);

/* Sends the number of tasks, that of all other work, and whether the game has quit. */
void host_count(void);

/* NULL or false if it is refused, and then the reason has been sent. `spare` is reused or freed. */
corort_snapshot *host_take(corort_snapshot *spare);
bool host_restore(const corort_snapshot *snapshot);

#endif
