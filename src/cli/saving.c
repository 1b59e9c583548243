/* The options --save and --load. */
#include "cli.h"
#include "platform.h"

/* How long a save waits for a frame in which nothing is in its way. */
static const uint64_t PATIENCE_NS = 5000000000;

static corort_stats stats_of(corort *rt) {
    corort_stats stats = CORORT_INIT(corort_stats);
    corort_get_stats(rt, &stats);
    return stats;
}

void saving_begin(struct saving *saving, corort *rt, struct arguments *arguments) {
    *saving = (struct saving){.path = arguments->save, .is_due = arguments->no_frames};
    saving->frames_left = arguments->run.frames;
    if (arguments->run.seconds > 0) saving->last_time = stats_of(rt).time + arguments->run.seconds;
    arguments->run.frames = 0;
    arguments->run.seconds = 0;
}

void saving_count_frame(struct saving *saving, corort *rt) {
    const double tolerance = 1e-9;
    if (saving->frames_left && !--saving->frames_left) saving->is_due = true;
    if (saving->last_time > 0 && stats_of(rt).time + tolerance >= saving->last_time) saving->is_due = true;
}

enum saving_outcome saving_try(struct saving *saving, corort *rt) {
    if (!saving->is_due && !signals_stop_is_put_off()) return SAVING_LATER;
    if (!corort_has_work(rt) || stats_of(rt).quit) return SAVING_NEEDLESS;
    corort_save_options options = CORORT_INIT(corort_save_options);
    options.path = saving->path;
    corort_status status = corort_save(rt, &options, NULL);
    if (status != CORORT_ERROR_BUSY) return status == CORORT_OK ? SAVING_DONE : SAVING_FAILED;
    if (!saving->give_up_at) saving->give_up_at = corort_now() + PATIENCE_NS;
    return corort_now() < saving->give_up_at ? SAVING_LATER : SAVING_FAILED;
}

bool saving_load(corort *rt, const struct arguments *arguments) {
    corort_save_options options = CORORT_INIT(corort_save_options);
    options.path = arguments->load;
    options.trust = arguments->trust;
    options.no_cleanups = true;
    return corort_load(rt, &options, NULL, 0) == CORORT_OK;
}
