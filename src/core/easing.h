/* The named curves of tweens. */
#ifndef CORORT_CORE_EASING_H
#define CORORT_CORE_EASING_H

#include <stdbool.h>
#include <stdint.h>

#define EASING_NAMES                                                                                         \
    "linear, or in_, out_ or in_out_ followed by quad, cubic, quart, quint, sine, expo, circ, back, "        \
    "elastic or bounce"

/* All zero is linear. */
struct easing {
    uint8_t curve, side;
};

bool easing_find(const char *name, struct easing *easing);
double easing_apply(struct easing easing, double t);

#endif
