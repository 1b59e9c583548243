/* What the C API's tests share. Each test is a process of its own, so the fixture is global.
 *
 * Scripts see the library as the global `rt`, and record what happens with `note(...)`. */
#ifndef CORORT_TESTS_FIXTURE_H
#define CORORT_TESTS_FIXTURE_H

#include "ledger.h"

#include <corort/corort.h>
#include <criterion/criterion.h>
#include <lauxlib.h>
#include <lua.h>
#include <string.h>

#define FRAME (1.0 / 60)

enum { TEXT_SIZE = 4096 };

typedef struct kept_report {
    char text[TEXT_SIZE], message[TEXT_SIZE], traceback[TEXT_SIZE], name[TEXT_SIZE], started_at[TEXT_SIZE];
} kept_report;

extern corort *rt;
extern lua_State *L;
extern ledger memory;
extern kept_report last_report;

/* A test that starts with no runtime. It fails if it leaks, or leaves a report that it did not expect.
 * The checks are part of the test because Criterion ignores a failure in a `.fini` function. */
#define BARE_TEST(suite, name)                                                                               \
    static void suite##_##name##_body(void);                                                                 \
    Test(suite, name, .timeout = 120) {                                                                      \
        suite##_##name##_body();                                                                             \
        check_teardown();                                                                                    \
    }                                                                                                        \
    static void suite##_##name##_body(void)

/* The same with a runtime already open. */
#define RUNTIME_TEST(suite, name)                                                                            \
    static void suite##_##name##_steps(void);                                                                \
    BARE_TEST(suite, name) {                                                                                 \
        open_runtime(counted_config());                                                                      \
        suite##_##name##_steps();                                                                            \
    }                                                                                                        \
    static void suite##_##name##_steps(void)

#define OK(call) check_status(call, CORORT_OK, #call, __LINE__)
/* The call returns this status. For calls that have no runtime to leave a message in. */
#define RETURNS(status, call) check_status(call, CORORT_ERROR_##status, #call, __LINE__)
/* The call returns this status, and leaves a message of its own. */
#define REFUSED(status, call) (mark_last_error(), RETURNS(status, call), check_new_message(#call, __LINE__))
#define CONTAINS(text, part) check_contains(text, part, __LINE__)
/* The notes made since the last check, joined by spaces. */
#define NOTED(expected) check_notes(expected, __LINE__)
/* Exactly one error has been reported since the last check, and its text has this part. */
#define REPORTED(part) check_reported(part, __LINE__)

/* Defaults, but for the counting allocator and an error hook that keeps reports. */
corort_config counted_config(void);
void open_runtime(corort_config config);
void close_runtime(void);

void note(const char *text);
corort_task spawn(const char *source);
corort_task spawn_with(const char *source, corort_spawn_options options);
void push_script(const char *source);
void step(int frames);
/* Steps, sleeping between frames for other threads' sake, until nothing is left. */
void run_to_end(void);
corort_stats stats(void);
corort_state state_of(corort_task task);
void nap(void);
void await_flag(const atomic_bool *flag);

void check_teardown(void);
void check_status(corort_status got, corort_status expected, const char *call, int line);
void mark_last_error(void);
void check_new_message(const char *call, int line);
void check_contains(const char *text, const char *part, int line);
void check_notes(const char *expected, int line);
void check_reported(const char *part, int line);

#endif
