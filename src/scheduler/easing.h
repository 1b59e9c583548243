/* The named easing curves, such as "out_quad". A curve maps the fraction of a tween's time to the fraction of
 * its way. Every curve maps 0 to 0 and 1 to 1, but back and elastic go outside that range in between. */
#ifndef CORORT_SCHEDULER_EASING_H
#define CORORT_SCHEDULER_EASING_H

#include <stdbool.h>
#include <stdint.h>

#define EASING_NAMES                                                                                         \
    "linear, or in_, out_ or in_out_ followed by quad, cubic, quart, quint, sine, expo, circ, back, "        \
    "elastic or bounce"

/* A zeroed easing is linear. `side` says whether the curve eases in, out or both. */
struct easing {
    uint8_t curve, side;
};

/* Returns false, and leaves `easing` alone, if the name is unknown. */
bool easing_find(const char *name, struct easing *easing);
double easing_apply(struct easing easing, double t);

#endif
