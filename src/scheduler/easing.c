#include "scheduler/easing.h"

#include "base/compiler.h"

#include <math.h>

enum curve { LINEAR, QUAD, CUBIC, QUART, QUINT, SINE, EXPO, CIRC, BACK, ELASTIC, BOUNCE };
enum side { IN, OUT, IN_OUT };

static const double PI = 3.14159265358979323846;

/* Moves past `word` if the text begins with it. */
static bool skip_word(const char **text, const char *word) {
    const char *rest = *text;
    for (; *word; word++, rest++)
        if (*rest != *word) return false;
    *text = rest;
    return true;
}

bool easing_find(const char *name, struct easing *easing) {
    static const char curves[][8] = {"linear", "quad", "cubic", "quart",   "quint", "sine",
                                     "expo",   "circ", "back",  "elastic", "bounce"};
    bool in = skip_word(&name, "in_"), out = skip_word(&name, "out_");
    enum side side = !out ? IN : in ? IN_OUT : OUT;
    for (size_t curve = in || out ? QUAD : LINEAR; curve < (in || out ? COUNT_OF(curves) : QUAD); curve++) {
        const char *rest = name;
        if (!skip_word(&rest, curves[curve]) || *rest) continue;
        *easing = (struct easing){(uint8_t)curve, (uint8_t)side};
        return true;
    }
    return false;
}

/* A bounce is four arcs of one parabola, each a quarter as high as the one before. The constants are in
 * elevenths of the duration. */
static double bounce_out(double t) {
    double x = 11 * t;
    double middle = x < 4 ? 0 : x < 8 ? 6 : x < 10 ? 9 : 10.5;
    double half_width = x < 4 ? 4 : x < 8 ? 2 : x < 10 ? 1 : 0.5;
    return 1 + ((x - middle) * (x - middle) - half_width * half_width) / 16;
}

/* By convention, back and elastic swing wider when they are one `half` of an in-out curve. */
static NOINLINE double ease_in_other(enum curve curve, double t, bool half) {
    if (t <= 0 || t >= 1) return t;
    double overshoot = half ? 1.70158 * 1.525 : 1.70158, period = half ? 0.45 : 0.3;
    switch (curve) {
    case SINE: return 1 - cos(t * PI / 2);
    case EXPO: return exp2(10 * (t - 1));
    case CIRC: return 1 - sqrt(1 - t * t);
    case BACK: return t * t * ((overshoot + 1) * t - overshoot);
    case ELASTIC: return exp2(10 * (t - 1)) * cos((t - 1) * 2 * PI / period);
    default: return 1 - bounce_out(1 - t);
    }
}

static double ease_in(enum curve curve, double t, bool half) {
    if (curve > QUINT) return ease_in_other(curve, t, half);
    double power = t;
    for (int i = LINEAR; i < (int)curve; i++) power *= t;
    return power;
}

double easing_apply(struct easing easing, double t) {
    if (easing.side == IN) return ease_in(easing.curve, t, false);
    if (easing.side == OUT) return 1 - ease_in(easing.curve, 1 - t, false);
    return t < 0.5 ? ease_in(easing.curve, 2 * t, true) / 2 : 1 - ease_in(easing.curve, 2 - 2 * t, true) / 2;
}
