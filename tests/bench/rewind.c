/* bench_rewind ENTITIES
 * Plays the worst case of rollback, in which eight frames are played again in every frame. Prints a
 * snapshot's bytes, the bytes that each further one of a history takes, and the nanoseconds in a frame of
 * playing, of the snapshots if only the last confirmed one is kept, and of the snapshots if they are kept in
 * a ring. */
#include <corort/corort.h>
#include <stdio.h>
#include <stdlib.h>

enum { AHEAD = 8, RING = AHEAD + 1, WARM_UP_FRAMES = 120, FRAMES = 60, HISTORY = 120 };

static const char SCENE[] =
    "local rt = require 'corort'\n"
    "local function think(self) while true do rt.wait(math.random()) self.plan = { self.x } end end\n"
    "local function animate(self) while true do self.age = self.age + rt.wait() end end\n"
    "for _ = 1, %d do\n"
    "  local self, scope = { x = 0, age = 0 }, rt.scope()\n"
    "  scope:spawn(think, self)\n"
    "  scope:spawn(animate, self)\n"
    "  scope:tween(self, 2, { x = 100 }, { loops = math.huge })\n"
    "end";

static corort *rt;
static size_t allocated;
static uint64_t playing;

static void *allocate(void *user, void *block, size_t old_size, size_t size) {
    (void)user;
    allocated += size - (block ? old_size : 0);
    if (size) return realloc(block, size);
    free(block);
    return NULL;
}

static void require(corort_status status) {
    if (status == CORORT_OK) return;
    (void)fprintf(stderr, "%s\n", corort_last_error(rt));
    exit(EXIT_FAILURE);
}

static void play(int frames) {
    uint64_t start = corort_now();
    while (frames--) require(corort_step(rt, 1.0 / 60));
    playing += corort_now() - start;
}

static void free_all(corort_snapshot **snapshots, int count) {
    while (count--) corort_snapshot_free(snapshots[count]);
}

static double time_last_confirmed(void) {
    corort_snapshot *confirmed = NULL;
    require(corort_snapshot_take(rt, &confirmed));
    uint64_t start = corort_now();
    playing = 0;
    for (int frame = 0; frame < FRAMES; frame++) {
        require(corort_snapshot_restore(rt, confirmed));
        play(1);
        require(corort_snapshot_take(rt, &confirmed));
        play(AHEAD);
    }
    double snapshots = (double)(corort_now() - start - playing) / FRAMES;
    corort_snapshot_free(confirmed);
    return snapshots;
}

static double time_ring(void) {
    corort_snapshot *ring[RING] = {0};
    for (int frame = 0; frame < 2 * RING; frame++, play(1))
        require(corort_snapshot_take(rt, &ring[frame % RING]));
    uint64_t start = corort_now();
    playing = 0;
    for (int oldest = 1; oldest <= FRAMES; oldest++) {
        require(corort_snapshot_restore(rt, ring[oldest % RING]));
        for (int frame = oldest; frame <= oldest + AHEAD; frame++, play(1))
            if (frame > oldest) require(corort_snapshot_take(rt, &ring[frame % RING]));
    }
    double snapshots = (double)(corort_now() - start - playing) / FRAMES;
    free_all(ring, RING);
    return snapshots;
}

int main(int count, char **words) {
    char source[sizeof SCENE + 16];
    (void)snprintf(source, sizeof source, SCENE, count > 1 ? (int)strtol(words[1], NULL, 10) : 1000);
    require(corort_create(
        &(corort_config){.size = sizeof(corort_config), .rewindable = true, .allocate = allocate}, &rt));
    require(corort_spawn_string(rt, source, "scene", NULL));
    play(WARM_UP_FRAMES);

    corort_snapshot *history[1 + HISTORY] = {0};
    require(corort_snapshot_take(rt, &history[0]));
    size_t size = corort_snapshot_size(history[0]), before = allocated;
    for (int i = 1; i <= HISTORY; i++) {
        play(1);
        require(corort_snapshot_take(rt, &history[i]));
    }
    size_t each = (allocated - before) / HISTORY;
    free_all(history, 1 + HISTORY);

    double ring = time_ring(), last_confirmed = time_last_confirmed();
    printf("%zu %zu %.0f %.0f %.0f\n", size, each, (double)playing / FRAMES, last_confirmed, ring);
    return corort_destroy(rt) == CORORT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
