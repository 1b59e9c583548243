#include "scheduler/easing.h"

#include "base/compiler.h"

#include <math.h>

enum curve { LINEAR, QUAD, CUBIC, QUART, QUINT, SINE, EXPO, CIRC, BACK, ELASTIC, BOUNCE };
enum side { IN, OUT, IN_OUT };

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

/* The C library's cos and exp2 differ in their last bits from one processor to another. These two use only
 * the operations that IEEE 754 defines exactly. Each sums a Taylor series, whose last term is under 1e-17. */

/* Returns the cosine of that many whole turns. */
static double cosine_of_turns(double turns) {
    static const double terms[] = {
        -1 / 355687428096000.0, 1 / 1307674368000.0, -1 / 6227020800.0, 1 / 39916800.0,
        -1 / 362880.0,          1 / 5040.0,          -1 / 120.0,        1 / 6.0};
    /* This is the sine of an angle between -pi/2 and pi/2, which follows from the sine of a third of it. */
    double third = (0.25 - fabs(turns - floor(turns + 0.5))) * (6.283185307179586477 / 3), sum = 0;
    for (size_t i = 0; i < COUNT_OF(terms); i++) sum = sum * (third * third) + terms[i];
    double sine = third - third * (third * third) * sum;
    return sine * (3 - 4 * sine * sine);
}

/* The exponent is from -10 to 0. */
static double power_of_two(double exponent) {
    static const double terms[] = {1 / 6227020800.0,
                                   1 / 479001600.0,
                                   1 / 39916800.0,
                                   1 / 3628800.0,
                                   1 / 362880.0,
                                   1 / 40320.0,
                                   1 / 5040.0,
                                   1 / 720.0,
                                   1 / 120.0,
                                   1 / 24.0,
                                   1 / 6.0,
                                   1 / 2.0,
                                   1,
                                   1};
    int halvings = (int)(0.5 - exponent);
    double x = (exponent + halvings) * 0.693147180559945309417, sum = 0;
    for (size_t i = 0; i < COUNT_OF(terms); i++) sum = sum * x + terms[i];
    return sum / (1 << halvings);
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
    case SINE: return 1 - cosine_of_turns(t / 4);
    case EXPO: return power_of_two(10 * (t - 1));
    case CIRC: return 1 - sqrt(1 - t * t);
    case BACK: return t * t * ((overshoot + 1) * t - overshoot);
    case ELASTIC: return power_of_two(10 * (t - 1)) * cosine_of_turns((t - 1) / period);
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
