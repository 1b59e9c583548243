/* What the tests of calls by id share. */
#ifndef CORORT_TESTS_API_BY_ID_H
#define CORORT_TESTS_API_BY_ID_H

#include "fixture.h"

#define OPTIONS(...) (&(corort_spawn_options){.size = sizeof(corort_spawn_options), __VA_ARGS__})

static inline void set_global(const char *name, corort_task id) {
    OK(corort_push_handle(rt, L, id));
    lua_setglobal(L, name);
}

static inline void note_user(void *user, corort *runtime) {
    (void)runtime;
    note(user);
}

static inline void note_release(void *user) {
    (void)user;
    note("release");
}

#endif
