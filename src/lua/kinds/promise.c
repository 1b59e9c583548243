/* Promises: rt.promise, and the promises that a host settles from any thread. A promise is an outcome
 * without a node, so it has no owner. kinds.h describes how the host's answer reaches it. */
#include "lua/kinds/kinds.h"

#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "lua/share/copier.h"

/* This is the userdata of every promise, whether a script or the host made it. */
struct hosted_promise {
    struct promise promise;
    struct corort_promise *host; /* NULL if a script made the promise, or once it is settled. */
};

/* `name` is a stack index, or 0. */
static void push_promise(struct corort *rt, lua_State *L, int name) {
    struct promise *promise =
        vm_new(&rt->vm, L, TYPE_PROMISE, sizeof(struct hosted_promise), PROMISE_NAME - !name);
    list_init(&promise->waiters);
    name_keep(L, name, PROMISE_NAME);
}

static void promise_free(struct corort_promise *promise) {
    struct hub *hub = promise->hub;
    message_free(hub, promise->values);
    memory_free(&hub->memory, promise, sizeof *promise);
    hub_release(hub);
}

void promise_detach(struct corort_promise *promise) {
    promise->anchor = 0;
    if (promise->hold.has_arrived) list_remove(&promise->post.link);
}

bool promise_attach(struct corort_promise *promise, anchor scripts_end) {
    promise->anchor = scripts_end;
    list_remove(&promise->link);
    list_append(&promise->hub->host_promises, &promise->link);
    return promise->hold.has_arrived;
}

void promise_drop_if_unwanted(struct corort_promise *promise) {
    if (promise->anchor || promise->hold.count) return;
    if (promise->hold.has_arrived)
        promise_free(promise);
    else
        atomic_store(&promise->unwanted, true);
}

static void part_from_host(struct corort *rt, struct promise *promise) {
    struct hosted_promise *hosted = CONTAINER_OF(promise, struct hosted_promise, promise);
    struct corort_promise *host = hosted->host;
    if (!host) return;
    hosted->host = NULL;
    anchor_drop(&rt->anchors, &host->anchor);
    list_remove(&host->link);
    promise_detach(host);
    promise_drop_if_unwanted(host);
}

static void set_status(struct corort *rt, struct promise *promise, enum status status) {
    promise->handle.status = status;
    part_from_host(rt, promise);
}

void promise_withdraw(struct corort *rt, lua_State *L) {
    struct promise *promise = lua_touserdata(L, -1);
    if (promise->handle.status == STATUS_RUNNING) set_status(rt, promise, STATUS_CANCELLED);
    lua_pop(L, 1);
}

bool promise_is_unwanted(const struct corort_promise *promise) {
    if (atomic_load(&promise->unwanted)) return true;
    mutex_lock(&promise->hub->lock);
    bool closed = promise->hub->closed;
    mutex_unlock(&promise->hub->lock);
    return closed;
}

static int rt_promise(lua_State *L) {
    struct corort *rt = runtime_check(L);
    push_promise(rt, L, read_name_option(L, 1));
    return 1;
}

/* Settles the promise at index 1 with all the values above it. Returns false if it was settled already. */
static bool settle(struct corort *rt, lua_State *L, enum status status) {
    struct promise *promise = lua_touserdata(L, 1);
    if (promise->handle.status != STATUS_RUNNING) return false;
    if (status == STATUS_DONE) {
        promise->handle.pack = vm_pack(L, lua_gettop(L) - 1);
    } else if (status == STATUS_FAILED) {
        lua_settop(L, 2);
        failure_wrap(rt, L, NULL, L);
        const char *name = name_at(&rt->vm, L, 1);
        if (name) failure_set_name(rt, L, "promise", name);
    } else {
        lua_settop(L, 1);
        lua_pushnil(L);
    }
    lua_pushvalue(L, 2);
    lua_setiuservalue(L, 1, 1);
    set_status(rt, promise, status);
    lua_pushvalue(L, 1);
    wake_for_outcome(rt, L, &promise->handle, &promise->waiters);
    if (status == STATUS_FAILED) {
        lua_pushvalue(L, 2);
        failure_track(rt, L);
        lua_pop(L, 1);
    }
    call_promise_watchers(rt, L);
    return true;
}

static int settle_by_method(lua_State *L, enum status status) {
    struct corort *rt = runtime_check(L);
    vm_check_type(&rt->vm, L, 1, TYPE_PROMISE);
    lua_pushboolean(L, settle(rt, L, status));
    return 1;
}

static int method_resolve(lua_State *L) {
    return settle_by_method(L, STATUS_DONE);
}

static int method_reject(lua_State *L) {
    return settle_by_method(L, STATUS_FAILED);
}

static int method_cancel(lua_State *L) {
    return settle_by_method(L, STATUS_CANCELLED);
}

/* ---- The host's end ---- */

struct corort_promise *promise_push_for_host(struct corort *rt, lua_State *L) {
    struct hub *hub = rt->vm.hub;
    runtime_reserve(rt, L, 1);
    push_promise(rt, L, 0);
    struct corort_promise *promise = memory_zeroed(&hub->memory, sizeof *promise);
    if (!promise) vm_raise_memory(L);
    lua_pushvalue(L, -1);
    *promise = (struct corort_promise){.post.kind = POST_PROMISE, .hub = hub};
    ((struct hosted_promise *)lua_touserdata(L, -1))->host = promise;
    promise->anchor = anchor_add(&rt->anchors, L);
    hub_retain(hub);
    promise->number = rt->promises_made++;
    list_append(&hub->host_promises, &promise->link);
    atomic_fetch_add(&hub->promises, 1);
    return promise;
}

bool promise_post(struct corort_promise *promise, enum status status, struct message *values) {
    struct hub *hub = promise->hub;
    promise->status = status;
    promise->values = values;
    hub_retain(hub);
    mutex_lock(&hub->lock);
    bool open = !hub->closed;
    if (open) hub_post_locked(hub, &promise->post, true);
    atomic_fetch_sub(&hub->promises, 1);
    mutex_unlock(&hub->lock);
    if (!open) promise_free(promise);
    hub_release(hub);
    return open;
}

static int settle_for_host(lua_State *L) {
    const struct answer *answer = vm_take_context(L);
    struct corort *rt = vm_find(L)->runtime;
    if (answer->values) copy_decode(&rt->vm, L, answer->values, false);
    if (answer->observe) answer->observe(rt, L, answer);
    settle(rt, L, answer->status);
    return 0;
}

void promise_answer(struct corort *rt, lua_State *L, struct corort_promise *promise, struct answer answer) {
    anchor_push(&rt->anchors, L, promise->anchor);
    lua_pushvalue(L, -1);
    if (!vm_pcall(L, settle_for_host, &answer, 1, 0)) {
        struct answer rejection = {answer.number, STATUS_FAILED, NULL, answer.observe};
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        if (!vm_pcall(L, settle_for_host, &rejection, 2, 0)) failure_report(rt, L, false);
    }
    part_from_host(rt, lua_touserdata(L, -1));
    lua_pop(L, 1);
}

void promise_discard(struct corort_promise *promise) {
    promise->hold.has_arrived = true;
    if (!promise->hold.count) promise_free(promise);
}

void promise_arrive(struct corort *rt, lua_State *L, struct corort_promise *promise, answer_fn observe) {
    promise->hold.has_arrived = true;
    promise->hold.count++;
    if (promise->anchor) {
        hub_note_arrival(promise->hub, &promise->hold, rt->scheduler.main.frame);
        promise_answer(rt, L, promise,
                       (struct answer){promise->number, promise->status, promise->values, observe});
    }
    promise->hold.count--;
    promise_drop_if_unwanted(promise);
}

/* ---- Saving ---- */

static void make_promise(struct corort *rt, lua_State *L, enum type type) {
    struct promise *promise = vm_new(&rt->vm, L, type, sizeof(struct hosted_promise), PROMISE_NAME);
    list_init(&promise->waiters);
}

static void persist_promise(struct archive *archive, int index) {
    lua_State *L = archive->L;
    const struct hosted_promise *promise = lua_touserdata(L, index);
    enum status status = (enum status)promise->promise.handle.status;
    if (promise->host) archive_refuse(archive, "a promise that the host has yet to settle", true);
    archive_user_name(archive, index, PROMISE_NAME);
    if (archive_flag(archive, status != STATUS_RUNNING)) {
        archive_outcome(archive, index, status);
        return;
    }
    if (!archive->loading) lua_getiuservalue(L, index, 2);
    archive_watchers(archive);
    if (archive->loading) lua_setiuservalue(L, index, 2);
}

const struct saved_type PROMISE_SAVED_TYPE = {make_promise, persist_promise};

/* ---- The library ---- */

static void promises_open(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"resolve", method_resolve}, {"reject", method_reject},       {"cancel", method_cancel},
        {"status", handle_status},   {"is_active", handle_is_active}, {"join", handle_join},
        {"on_end", handle_on_end},   {"name", method_name},           {NULL, NULL},
    };
    static const luaL_Reg metamethods[] = {{"__tostring", handle_tostring}, {NULL, NULL}};
    vm_define_type(L, TYPE_PROMISE, "corort.promise", metamethods, methods, NULL);
}

static const luaL_Reg FUNCTIONS[] = {{"promise", rt_promise}, {NULL, NULL}};

const struct bindings PROMISE_LIBRARY = {.functions = FUNCTIONS, .open = promises_open};
