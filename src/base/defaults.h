/* The value that each setting has until a host or a script changes it. The manual's tables must agree with
 * this file. Steps and budgets are in seconds. */
#ifndef CORORT_BASE_DEFAULTS_H
#define CORORT_BASE_DEFAULTS_H

#define DEFAULT_FIXED_STEP 0.02
#define DEFAULT_MAX_FIXED_STEPS 16
#define DEFAULT_LAZY_BATCH 100
#define DEFAULT_MAX_TASKS 4000000
/* This default is also the maximum: Lua gives up at 200 nested C calls, and one level takes up to three. */
#define DEFAULT_MAX_DEPTH 64
#define DEFAULT_GC_BUDGET 0.004
#define DEFAULT_JOB_BUDGET 0.004
#define DEFAULT_FPS 60.0
#define DEFAULT_SKIP_SECONDS 600.0

#endif
