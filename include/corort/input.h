/* Feeding corort.input, and listening to it. The manual's page on input says what each event does. */
#ifndef CORORT_INPUT_H
#define CORORT_INPUT_H

#include "base.h"

CORORT_BEGIN_C

typedef enum corort_input_type {
    CORORT_INPUT_KEY_DOWN = 1,
    CORORT_INPUT_KEY_UP,
    CORORT_INPUT_BUTTON_DOWN,
    CORORT_INPUT_BUTTON_UP,
    CORORT_INPUT_TOUCH_DOWN,
    CORORT_INPUT_TOUCH_UP,
    CORORT_INPUT_MOVE,
    CORORT_INPUT_WHEEL,
    CORORT_INPUT_TEXT,
    CORORT_INPUT_AXIS
} corort_input_type;

typedef struct corort_input_event {
    size_t size;
    corort_input_type type;
    /* The key, button, finger or axis, as a string or an integer; or the text. Nil means the event's
     * default. */
    corort_value which;
    double x, y;  /* A position, or how far the wheel turned. */
    double value; /* The value of an axis. */
    double time;  /* If `has_time`, the time of a touch in seconds. Use one clock for all touches. */
    bool has_time;
} corort_input_event;

/* As input.feed. Between frames, the event belongs to the frame that follows. */
CORORT_API corort_status corort_feed_input(corort *rt, const corort_input_event *event);

/* As input.reset: releases all that is down, as after a loss of focus. */
CORORT_API corort_status corort_reset_input(corort *rt);

/* Gets the signal that input.NAME(which) returns. `name` is "press", "release", "click", "tap", "double_tap",
 * "move", "wheel", "text", "axis" or "event". The id is retained, so the caller must release it. */
CORORT_API corort_status corort_get_input_signal(corort *rt, const char *name, corort_value which,
                                                 corort_id *signal);

CORORT_END_C
#endif
