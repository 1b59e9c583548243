#include "lua/driver/quitting.h"

#include "lua/jobs/mail.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/external.h"
#include "lua/runtime/report.h"

#include <math.h>

/* Cleanups may start things, whose cleanups may too. After so many rounds, those are born cancelled. */
enum { ROUNDS_WITH_BIRTHS = 8, MOST_ROUNDS = 12 };

void runtime_interrupt(struct corort *rt) {
    atomic_store(&rt->quit.interrupted, true);
    atomic_fetch_add(&driver_of(rt)->interrupts, 1);
    guard_unwind(&rt->vm.guard);
    hub_wake(rt->vm.hub);
}

static bool has_leftovers(const struct corort *rt) {
    for (int kind = 0; kind < NODE_KIND_COUNT; kind++)
        if (kind != NODE_SCOPE && !kind_is(kind, IS_PART) && rt->scheduler.alive[kind]) return true;
    return !list_empty(&rt->reports->pending);
}

/* The services go last, since cleanups may use them. */
void runtime_wind_down(struct corort *rt, lua_State *L) {
    if (has_external(rt)) rt->external->stop(rt);
    rt->quit.due = true;
    for (int round = 0; round < MOST_ROUNDS && (round == 0 || has_leftovers(rt)); round++) {
        rt->quit.refusing_births = round >= ROUNDS_WITH_BIRTHS;
        object_kill(rt, L, runtime_root(rt));
        failures_flush(rt, L);
        object_kill(rt, L, object_of(rt->scheduler.top));
        failures_flush(rt, L);
    }
    rt->quit.due = rt->quit.refusing_births = false;
}

bool runtime_abandon(struct corort *rt, lua_State *L) {
    if (rt->quit.abandoned) return !driver_of(rt)->left_worker;
    if (has_external(rt)) rt->external->stop(rt);
    rt->quit.abandoned = true;
    failures_flush(rt, L);
    rt->quit.refusing_births = rt->vm.closed = true;
    driver_of(rt)->left_worker = !mail_shut_down(rt, L);
    /* These end the pass. */
    atomic_store(&rt->quit.interrupted, true);
    RELAXED_STORE(rt->vm.guard.attention, 1);
    return !driver_of(rt)->left_worker;
}

static int rt_quit(lua_State *L) {
    struct corort *rt = runtime_check(L);
    lua_Integer code = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : luaL_optinteger(L, 1, 0);
    if (code != (int)code) vm_raise(L, "rt.quit's code %I is out of range", code);
    runtime_request_quit(rt, (int)code);
    external_read(rt, READING_QUIT, 0);
    return 0;
}

static const luaL_Reg FUNCTIONS[] = {{"quit", rt_quit}, {NULL, NULL}};

const struct library_part QUIT_LIBRARY = {.functions = FUNCTIONS};
