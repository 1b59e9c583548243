/* --profile: sums the spans of a run by name, keeps a histogram of frame lengths, and prints both at exit. */
#include "cli.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 1 << 16,
    MOST_NAMES = SLOTS / 2, /* Further names share one row, so that memory is bounded. */
    ROWS_SHOWN = 50,
    BUCKETS_PER_OCTAVE = 64, /* Neighbouring buckets are about 1% apart. */
    BUCKETS = 64 * BUCKETS_PER_OCTAVE + 1,
};

/* A row of the printed table. Its times are in nanoseconds. */
struct row {
    char *name;
    const char *what;
    uint64_t count, total, self, longest;
};

struct profile {
    struct row rows[SLOTS]; /* A hash table with linear probing. */
    size_t name_count;
    struct row others, frames;
    uint64_t scheduling;             /* The self time of frames and passes. */
    uint64_t frame_lengths[BUCKETS]; /* A histogram on a logarithmic scale. */
};

struct profile *profile_open(void) {
    return calloc(1, sizeof(struct profile));
}

static char *copy_text(const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

static struct row *row_for(struct profile *profile, const corort_span *span) {
    const char *what = span->kind == CORORT_SPAN_COLLECT ? "collector" : span->what;
    uint32_t hash = span->kind;
    for (const char *at = span->name; *at; at++) hash = (hash ^ (unsigned char)*at) * 16777619;
    struct row *row;
    for (; (row = &profile->rows[hash % SLOTS])->name; hash++)
        if (strcmp(row->name, span->name) == 0 && strcmp(row->what, what) == 0) return row;
    if (profile->name_count == MOST_NAMES || !(row->name = copy_text(span->name))) return &profile->others;
    profile->name_count++;
    row->what = what;
    return row;
}

void profile_add(struct profile *profile, const corort_span *span) {
    bool is_frame = span->kind == CORORT_SPAN_FRAME;
    if (is_frame || span->kind == CORORT_SPAN_PASS) profile->scheduling += span->self;
    if (span->kind == CORORT_SPAN_PASS) return;
    if (is_frame) profile->frame_lengths[(int)(log2((double)span->elapsed + 1) * BUCKETS_PER_OCTAVE)]++;
    struct row *row = is_frame ? &profile->frames : row_for(profile, span);
    row->count++;
    row->total += span->elapsed;
    row->self += span->self;
    if (span->elapsed > row->longest) row->longest = span->elapsed;
}

static int costliest_first(const void *left, const void *right) {
    const struct row *a = left, *b = right;
    return (a->self < b->self) - (a->self > b->self);
}

static double milliseconds(uint64_t nanoseconds) {
    return (double)nanoseconds / 1e6;
}

static void print_row(FILE *out, const struct row *row, const char *kind, const char *name) {
    fprintf(out, "%10" PRIu64 " %12.3f %12.3f %12.3f  %-9s %.200s\n", row->count, milliseconds(row->total),
            milliseconds(row->self), milliseconds(row->longest), kind, name);
}

/* Returns the length in milliseconds that the fraction `share` of all frames do not exceed. */
static double percentile(const struct profile *profile, double share) {
    uint64_t seen = 0;
    int bucket = 0;
    while ((double)(seen += profile->frame_lengths[bucket]) < share * (double)profile->frames.count) bucket++;
    return fmin(exp2((bucket + 0.5) / BUCKETS_PER_OCTAVE), (double)profile->frames.longest) / 1e6;
}

void profile_print_and_close(struct profile *profile, FILE *out) {
    size_t count = 0;
    for (size_t i = 0; i < SLOTS; i++)
        if (profile->rows[i].name) profile->rows[count++] = profile->rows[i];
    qsort(profile->rows, count, sizeof(struct row), costliest_first);
    fprintf(out, "%10s %12s %12s %12s  %-9s %s\n", "resumes", "total ms", "self ms", "longest ms", "kind",
            "name");
    struct row *others = &profile->others;
    for (size_t i = 0; i < count; i++) {
        const struct row *row = &profile->rows[i];
        if (i < ROWS_SHOWN) {
            print_row(out, row, row->what, row->name);
        } else {
            others->count += row->count;
            others->total += row->total;
            others->self += row->self;
            if (row->longest > others->longest) others->longest = row->longest;
        }
        free(row->name);
    }
    if (others->count) print_row(out, others, "", "(all others)");
    fprintf(out, "%.3f ms in the runtime itself, between scripts\n", milliseconds(profile->scheduling));
    fprintf(out, "%" PRIu64 " frames, in ms: p50 %.3f, p90 %.3f, p99 %.3f, max %.3f\n", profile->frames.count,
            percentile(profile, 0.5), percentile(profile, 0.9), percentile(profile, 0.99),
            milliseconds(profile->frames.longest));
    free(profile);
}
