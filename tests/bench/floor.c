/* The module `floor`: just enough of corort's calls to run workloads.lua and gameplay.lua, doing only what
 * Lua forces. That is the calls, a userdata for each handle, a reference to what must stay alive, resumes,
 * and resetting a killed coroutine. It has no owners, checks, order or errors, and a timeout never runs out.
 * It fetches memory ahead as corort does, and for that trusts Lua's layout. It is no scheduler to use. */
#include "base/compiler.h"
#include "lua/vm/layout.h"

#include <lauxlib.h>
#include <stdbool.h>
#include <stdlib.h>

enum { SLOTS_A_FRAME = 16, SLOTS = 4096, MOST_KEYS = 2, LOOK_AHEAD = 6, ITEMS_AT_ONCE = 4096 };

/* A task, timer or tween. A task keeps its coroutine when it is reused. */
struct item {
    lua_State *thread;
    const void *stack, *function, *call, *caller; /* to fetch ahead */
    const struct raw_table *target;
    unsigned life; /* counts its ends */
    int reference; /* to its coroutine, callback or target */
    int arguments; /* on the coroutine's stack */
    struct item *next_free, *waiter;
    double age, seconds, from[MOST_KEYS], change[MOST_KEYS];
};

struct entry {
    struct item *item;
    unsigned life;
};

struct list {
    struct entry *entries;
    size_t count, capacity;
};

enum role { SIGNAL, TIMEOUT, RACE, TWEEN, OTHER };

struct handle {
    enum role role;
    struct entry of;       /* a signal's waiter, a race's loser, or what the handle is for */
    struct handle *signal; /* what a timeout or race waits for; in a signal, the one that waits for it */
};

#define METATABLE lua_upvalueindex(1)

static struct list sleepers[SLOTS], ready, batch, tweens;
static struct item *running, *free_tasks, *free_others;
static size_t now;
static const char *keys[MOST_KEYS]; /* every tween has the same ones */
static int key_count;

static void append(struct list *list, struct item *item) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 16;
        list->entries = realloc(list->entries, list->capacity * sizeof *list->entries);
        if (!list->entries) abort();
    }
    list->entries[list->count++] = (struct entry){item, item->life};
}

static void sleep_for(struct item *item, double seconds) {
    append(&sleepers[(now + 1 + (size_t)(seconds * 60 * SLOTS_A_FRAME)) % SLOTS], item);
}

/* Pops the value that the item is to refer to. */
static struct item *new_item(lua_State *L) {
    static struct item *fresh, *end;
    if (fresh == end && (fresh = calloc(ITEMS_AT_ONCE, sizeof *fresh))) end = fresh + ITEMS_AT_ONCE;
    if (!fresh) abort();
    struct item *item = fresh++;
    item->reference = luaL_ref(L, LUA_REGISTRYINDEX);
    return item;
}

static struct item *take_other(lua_State *L, int value) {
    struct item *item = free_others;
    lua_pushvalue(L, value);
    if (!item) return new_item(L);
    free_others = item->next_free;
    lua_rawseti(L, LUA_REGISTRYINDEX, item->reference);
    return item;
}

static void release(struct item *item) {
    struct item **pool = item->thread ? &free_tasks : &free_others;
    item->life++;
    item->next_free = *pool;
    *pool = item;
}

static void kill_entry(lua_State *L, struct entry entry) {
    if (entry.item->life != entry.life) return;
    if (entry.item->thread) vm_close_thread(entry.item->thread, L);
    release(entry.item);
}

static void resume(lua_State *L, struct item *task) {
    struct item *outer = running;
    int arguments = task->arguments, results;
    task->arguments = 0;
    running = task;
    int status = lua_resume(task->thread, L, arguments, &results);
    running = outer;
    if (status == LUA_OK) release(task);
    if (status > LUA_YIELD) luaL_error(L, "%s", lua_tostring(task->thread, -1));
}

/* Pops a function and its arguments. */
static struct entry start(lua_State *L, int arguments) {
    struct item *task = free_tasks;
    if (task) {
        free_tasks = task->next_free;
    } else {
        lua_State *thread = lua_newthread(L);
        task = new_item(L);
        task->thread = thread;
    }
    struct entry entry = {task, task->life};
    lua_xmove(L, task->thread, 1 + arguments);
    task->arguments = arguments;
    resume(L, task);
    if (task->call || task->life != entry.life) return entry;
    const struct raw_call *call = ((const struct raw_thread *)task->thread)->call;
    task->call = call;
    task->caller = call->previous;
    task->stack = call->previous->function;
    task->function = call->previous->function->as.pointer;
    return entry;
}

static int push_handle(lua_State *L, struct handle handle) {
    *(struct handle *)lua_newuserdatauv(L, sizeof handle, 0) = handle;
    lua_pushvalue(L, METATABLE);
    lua_setmetatable(L, -2);
    return 1;
}

static int floor_spawn(lua_State *L) {
    return push_handle(L, (struct handle){.role = OTHER, .of = start(L, lua_gettop(L) - 1)});
}

/* A signal or a scope. */
static int floor_empty(lua_State *L) {
    return push_handle(L, (struct handle){.role = SIGNAL});
}

static int floor_timeout(lua_State *L) {
    return push_handle(L, (struct handle){.role = TIMEOUT, .signal = lua_touserdata(L, 2)});
}

static int floor_race(lua_State *L) {
    lua_rawgeti(L, 1, 2);
    lua_rawgeti(L, 1, 1);
    struct entry loser = start(L, 0);
    return push_handle(L, (struct handle){RACE, loser, lua_touserdata(L, 2)});
}

static int floor_after(lua_State *L) {
    struct item *timer = take_other(L, 2);
    sleep_for(timer, lua_tonumber(L, 1));
    return push_handle(L, (struct handle){.role = OTHER, .of = {timer, timer->life}});
}

static int floor_tween(lua_State *L) {
    struct item *tween = take_other(L, 1);
    tween->target = lua_topointer(L, 1);
    tween->age = 0;
    tween->seconds = lua_tonumber(L, 2);
    tween->waiter = NULL;
    lua_getfield(L, 4, "ease");
    lua_pushnil(L);
    for (key_count = 0; key_count < MOST_KEYS && lua_next(L, 3); key_count++) {
        keys[key_count] = lua_tostring(L, -2);
        lua_pushvalue(L, -2);
        lua_gettable(L, 1);
        tween->from[key_count] = lua_tonumber(L, -1);
        tween->change[key_count] = lua_tonumber(L, -2) - tween->from[key_count];
        lua_pop(L, 2);
    }
    append(&tweens, tween);
    return push_handle(L, (struct handle){.role = TWEEN, .of = {tween, tween->life}});
}

static int floor_wait(lua_State *L) {
    struct handle *handle = lua_touserdata(L, 1);
    if (!handle) {
        double seconds = lua_tonumber(L, 1);
        if (seconds > 0)
            sleep_for(running, seconds);
        else
            append(&ready, running);
    } else if (handle->role == TWEEN) {
        handle->of.item->waiter = running;
    } else {
        struct handle *signal = handle->role == SIGNAL ? handle : handle->signal;
        signal->of.item = running;
        signal->signal = handle;
    }
    return lua_yield(L, 0);
}

static int signal_fire(lua_State *L) {
    struct handle *signal = lua_touserdata(L, 1), *through = signal->signal;
    struct item *task = signal->of.item;
    if (!task) return 0;
    signal->of.item = NULL;
    if (through->role == TIMEOUT) lua_pushboolean(task->thread, true);
    if (through->role == RACE) {
        kill_entry(L, through->of);
        lua_pushinteger(task->thread, 2);
    }
    lua_xmove(L, task->thread, 1);
    task->arguments = through == signal ? 1 : 2;
    append(&ready, task);
    return 0;
}

static int scope_spawn(lua_State *L) {
    struct handle *scope = lua_touserdata(L, 1);
    scope->of = start(L, lua_gettop(L) - 2);
    return push_handle(L, *scope);
}

static int handle_kill(lua_State *L) {
    kill_entry(L, ((struct handle *)lua_touserdata(L, 1))->of);
    return 0;
}

static void move_tweens(lua_State *L, double dt) {
    lua_settop(L, 0);
    for (int k = 0; k < key_count; k++) lua_pushstring(L, keys[k]);
    size_t kept = 0;
    for (size_t i = 0; i < tweens.count; i++) {
        if (i + 3 * (size_t)LOOK_AHEAD < tweens.count) {
            prefetch_block(tweens.entries[i + 3 * (size_t)LOOK_AHEAD].item, sizeof(struct item));
            PREFETCH(tweens.entries[i + 2 * (size_t)LOOK_AHEAD].item->target);
            prefetch_block(tweens.entries[i + LOOK_AHEAD].item->target->fields, CACHE_LINE / 2);
        }
        struct item *tween = tweens.entries[i].item;
        tween->age += dt;
        double t = tween->age / tween->seconds, share = t < 1 - 1e-6 ? t * (2 - t) : 1;
        lua_rawgeti(L, LUA_REGISTRYINDEX, tween->reference);
        for (int k = 0; k < key_count; k++) {
            lua_pushvalue(L, k + 1);
            lua_pushnumber(L, tween->from[k] + tween->change[k] * share);
            lua_settable(L, -3);
        }
        lua_pop(L, 1);
        if (share < 1) {
            tweens.entries[kept++] = tweens.entries[i];
            continue;
        }
        if (tween->waiter) append(&ready, tween->waiter);
        release(tween);
    }
    tweens.count = kept;
}

static void fetch_ahead(const struct entry *entries) {
    PREFETCH(entries[2 * (size_t)LOOK_AHEAD].item);
    const struct item *soon = entries[LOOK_AHEAD].item;
    if (!soon->thread) return;
    for (int line = 0; line < 4; line++) prefetch_near(soon->thread, (ptrdiff_t)line * CACHE_LINE);
    prefetch_block(soon->stack, CACHE_LINE);
    prefetch_block(soon->function, CACHE_LINE / 2 + 16);
    PREFETCH(soon->call);
    PREFETCH(soon->caller);
}

static void run_list(lua_State *L, struct list *list) {
    for (size_t i = 0; i < list->count; i++) {
        if (i + 2 * (size_t)LOOK_AHEAD < list->count) fetch_ahead(&list->entries[i]);
        struct item *item = list->entries[i].item;
        if (item->life != list->entries[i].life) continue;
        if (item->thread) {
            resume(L, item);
        } else {
            lua_rawgeti(L, LUA_REGISTRYINDEX, item->reference);
            release(item);
            if (lua_pcall(L, 0, 0, 0) != LUA_OK) lua_error(L);
        }
    }
    list->count = 0;
}

static int floor_step(lua_State *L) {
    move_tweens(L, lua_tonumber(L, 1));
    struct list emptied = batch;
    batch = ready;
    ready = emptied;
    for (int i = 0; i < SLOTS_A_FRAME; i++) run_list(L, &sleepers[++now % SLOTS]);
    run_list(L, &batch);
    return 0;
}

int luaopen_floor(lua_State *L);

int luaopen_floor(lua_State *L) {
    static const luaL_Reg METHODS[] = {
        {"fire", signal_fire}, {"spawn", scope_spawn}, {"kill", handle_kill}, {NULL, NULL}};
    static const luaL_Reg FUNCTIONS[] = {
        {"spawn", floor_spawn},     {"wait", floor_wait}, {"signal", floor_empty}, {"scope", floor_empty},
        {"timeout", floor_timeout}, {"race", floor_race}, {"after", floor_after},  {"tween", floor_tween},
        {"step", floor_step},       {NULL, NULL}};
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_pushvalue(L, -1);
    luaL_setfuncs(L, METHODS, 1);
    lua_newtable(L);
    lua_insert(L, -2);
    luaL_setfuncs(L, FUNCTIONS, 1);
    return 1;
}
