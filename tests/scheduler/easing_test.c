#include "scheduler/easing.h"

#include <criterion/criterion.h>
#include <stdio.h>

static double ease(const char *side, const char *curve, double t) {
    char name[32];
    struct easing easing;
    (void)snprintf(name, sizeof name, "%s%s", side, curve);
    cr_assert(easing_find(name, &easing), "%s is unknown", name);
    return easing_apply(easing, t);
}

Test(easing, every_curve_runs_from_0_to_1_and_out_mirrors_in) {
    static const char *const curves[] = {"quad", "cubic", "quart", "quint",   "sine",
                                         "expo", "circ",  "back",  "elastic", "bounce"};
    static const char *const sides[] = {"in_", "out_", "in_out_"};
    for (size_t i = 0; i < sizeof curves / sizeof *curves; i++) {
        for (size_t side = 0; side < 3; side++) {
            cr_assert_float_eq(ease(sides[side], curves[i], 0), 0, 1e-12);
            cr_assert_float_eq(ease(sides[side], curves[i], 1), 1, 1e-12);
        }
        cr_assert_float_eq(ease("in_out_", curves[i], 0.5), 0.5, 1e-12);
        cr_assert_float_eq(ease("out_", curves[i], 0.3), 1 - ease("in_", curves[i], 0.7), 1e-12);
    }
}

Test(easing, the_curves_have_their_customary_values) {
    cr_assert_float_eq(ease("", "linear", 0.3), 0.3, 1e-12);
    cr_assert_float_eq(ease("in_", "quint", 0.5), 0.03125, 1e-12);
    cr_assert_float_eq(ease("in_out_", "cubic", 0.25), 0.0625, 1e-12);
    cr_assert_float_eq(ease("out_", "sine", 1.0 / 3), 0.5, 1e-12);
    cr_assert_float_eq(ease("in_", "expo", 0.5), 0.03125, 1e-12);
    cr_assert_float_eq(ease("in_", "circ", 0.6), 0.2, 1e-12);
    cr_assert_float_eq(ease("in_", "back", 0.5), -0.0876975, 1e-7);
    cr_assert_float_eq(ease("out_", "elastic", 0.5), 1.015625, 1e-9);
    cr_assert_float_eq(ease("out_", "bounce", 0.5), 0.765625, 1e-12);
}

Test(easing, other_names_are_unknown) {
    static const char *const names[] = {"", "quad", "in_", "in_linear", "out_in_quad", "in_quadratic"};
    struct easing easing;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) cr_assert_not(easing_find(names[i], &easing));
}
