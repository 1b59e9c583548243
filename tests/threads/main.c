/* thread_orders FIRST_SEED ROUNDS THREADS
 *
 * Starts, kills, streams and shuts down in many orders, for ThreadSanitizer to watch. A failure prints its
 * seed; `thread_orders SEED 1 1` plays that round alone. */
#include "orders.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_THREADS = 64, ROUNDS_THAT_TAKE_EVERY_PATH = 50 };

totals total;

static _Thread_local uint64_t playing;
static uint64_t first_seed, rounds, thread_count;

_Noreturn void fail(const char *what, const char *file, int line) {
    fprintf(stderr, "%s:%d: seed %" PRIu64 ": %s\n", file, line, playing, what);
    abort();
}

void nap(long microseconds) {
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
}

static void *play_share(void *offset) {
    for (uint64_t round = *(uint64_t *)offset; round < rounds; round += thread_count) {
        playing = first_seed + round;
        play_round(playing);
    }
    return NULL;
}

static void check_totals(void) {
    printf("%" PRIu64 " rounds; scenes: %ld done, %ld cancelled; native jobs: %ld started, %ld finished; "
           "promises: %ld settled, %ld after shutdown\n",
           rounds, (long)total.scenes_done, (long)total.scenes_cancelled, (long)total.jobs_started,
           (long)total.jobs_finished, (long)total.promises_settled, (long)total.promises_stale);
    CHECK(total.jobs_released == total.jobs_started);
    CHECK(total.promises_settled + total.promises_stale == total.promises_made);
    CHECK(total.boxes_finalized == total.boxes_made);
    if (rounds < ROUNDS_THAT_TAKE_EVERY_PATH) return;
    CHECK(total.scenes_done > 0 && total.scenes_cancelled > 0);
    CHECK(total.jobs_finished > 0 && total.jobs_finished < total.jobs_started);
    CHECK(total.promises_settled > 0 && total.restores > 0);
    CHECK(total.work_finished > 0 && total.work_refused > 0);
}

int main(int argc, char **argv) {
    if (argc == 4) {
        first_seed = strtoull(argv[1], NULL, 10);
        rounds = strtoull(argv[2], NULL, 10);
        thread_count = strtoull(argv[3], NULL, 10);
    }
    if (rounds == 0 || thread_count == 0 || thread_count > MAX_THREADS) {
        fprintf(stderr, "usage: thread_orders FIRST_SEED ROUNDS THREADS (1 to %d)\n", MAX_THREADS);
        return 2;
    }

    pthread_t threads[MAX_THREADS];
    uint64_t offsets[MAX_THREADS];
    const uint64_t count = thread_count;
    start_settler();
    start_crew();
    for (uint64_t i = 0; i < count; i++) {
        offsets[i] = i;
        CHECK(pthread_create(&threads[i], NULL, play_share, &offsets[i]) == 0);
    }
    for (uint64_t i = 0; i < count; i++) pthread_join(threads[i], NULL);
    stop_settler();
    stop_crew();

    /* On a starved machine a destroy may have left a job behind, to be released a little later. */
    for (int i = 0; i < 30000 && total.jobs_released < total.jobs_started; i++) nap(1000);
    check_totals();
    return 0;
}
