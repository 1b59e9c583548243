#ifndef CORORT_TESTS_ORDERS_H
#define CORORT_TESTS_ORDERS_H

#include <corort/corort.h>
#include <stdatomic.h>

/* What all rounds have done, to show at the end that nothing was lost and every path was taken. */
typedef struct totals {
    atomic_long jobs_started, jobs_finished, jobs_released;
    atomic_long promises_made, promises_settled, promises_stale;
    atomic_long work_finished, work_refused; /* by the crew */
    atomic_long scenes_done, scenes_cancelled, restores, boxes_made, boxes_finalized;
} totals;

extern totals total;

/* Relaxed, because ordered counters would synchronise the threads and so hide races in the runtime. */
#define COUNT(counter) atomic_fetch_add_explicit(&total.counter, 1, memory_order_relaxed)

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))

/* Prints the seed that this thread is playing, and aborts. */
_Noreturn void fail(const char *what, const char *file, int line);
void nap(long microseconds);

/* Makes a runtime, does random things to it, and destroys it. The seed fixes all but the threads' timing. */
void play_round(uint64_t seed);

/* Gives a state the C functions that scenes.lua calls. */
void bind_natives(struct lua_State *L);

/* The thread that settles promises. It outlives the runtimes, so it also races with their shutdown. */
void start_settler(void);
void stop_settler(void);

/* A job system for corort_config, with threads of its own. */
void start_crew(void);
void stop_crew(void);
bool crew_enqueue(void *user, void (*run)(void *work), void *work, void **ticket);
void crew_finish(void *user, void *ticket);

#endif
