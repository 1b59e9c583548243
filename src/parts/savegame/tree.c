/* Saves and loads the scheduler's side of a game, as a list of records (lua/runtime/archive.h):
 *
 *     1       the time, the settings, and what the library and the host have been given to keep
 *     2       the holds, and the clocks
 *     3       where each node waits: the queues, the deadlines and the lists, each in its order
 *     4 ...   the nodes, each after its owner and its older siblings; the first is the root
 *
 * The records speak only of what a game can notice, and not of how the scheduler stores it. So tickets and
 * alarms are not saved: a load makes the nodes wait again, in the same order. */
#include "parts/savegame/savegame.h"

#include "lua/driver/driver.h"
#include "lua/jobs/jobs.h"
#include "lua/kinds/kinds.h"
#include "lua/kinds/native/native.h"
#include "lua/kinds/task/task.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/release.h"
#include "parts/input/input.h"
#include "parts/saves/saves.h"
#include "scheduler/tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { RECORD_OF_GAME = 1, RECORD_OF_CLOCKS, RECORD_OF_PLACES, FIRST_NODE_RECORD };

/* These describe a node, as bits of one number. */
enum {
    SAVED_DONE = 1 << 0, /* It has returned, and remains for what it owns. */
    SAVED_PERMANENT = 1 << 1,
    SAVED_ENDLESS = 1 << 2,
    SAVED_MANAGED = 1 << 3,
    SAVED_TICKS = 1 << 4,
    SAVED_MAIN = 1 << 5,
    SAVED_KEYED = 1 << 6,
    SAVED_REMEMBERED = 1 << 7,
    SAVED_CLOCK = 1 << 8, /* It has a clock of its own. */
};

static const struct {
    unsigned saved, flag, trait;
} BITS[] = {
    {SAVED_PERMANENT, NODE_PERMANENT, 0},
    {SAVED_ENDLESS, NODE_ENDLESS, 0},
    {SAVED_MANAGED, NODE_MANAGED, 0},
    {SAVED_TICKS, 0, TRAIT_TICKS},
    {SAVED_MAIN, 0, TRAIT_MAIN},
    {SAVED_KEYED, 0, TRAIT_KEYED},
    {SAVED_REMEMBERED, 0, TRAIT_REMEMBERED},
};

struct id_pair {
    corort_id saved, loaded;
};

struct activation {
    uint64_t order, id;
};

struct tree {
    struct archive archive;
    struct corort *rt;
    int records; /* A stack index. */
    uint32_t count;
    struct object **objects; /* By number, from 1. */
    uint32_t *numbers;       /* While saving: the number of the node in each slot, or 0 if it is left out. */
    const char *kinds[NODE_KIND_COUNT + 1];
};

/* ---- The two games ---- */

/* These slots of the store belong to a game, and are saved as they are. A slot of 0 is that of a missing
 * part. */
enum { KEPT_VALUES = 4 };

static int kept_slot(const struct corort *rt, int i) {
#if CORORT_WITH_INPUT
    int real_input = input_slot(rt);
#else
    int real_input = 0;
#endif
    const int slots[] = {KEPT_RESETS, KEPT_ON_ERROR, saves_of(rt)->slots.kill_watcher,
                         real_input,  KEPT_GROUPS,   KEPT_SERVICES};
    return slots[i];
}

/* The user values of a stage. Before these come one for each kept_slot. */
enum {
    STAGE_GROUPS = KEPT_VALUES + 1,
    STAGE_SERVICES,
    STAGE_RETAINED,
    STAGE_RETAINS,
    STAGE_IDS,
    STAGE_ACTIVATIONS /* Room to sort in, since tree_activate must not fail. */
};

struct stage {
    struct node *root; /* NULL once that game has been discarded. */
    struct timeline time;
    struct settings settings;
    bool reports_born_cancelled;
    uint64_t next_seed;
};

static struct stage *check_stage(lua_State *L) {
    luaL_checktype(L, 1, LUA_TUSERDATA);
    vm_need_stack(L, 3 * LUA_MINSTACK);
    return lua_touserdata(L, 1);
}

/* Returns whether a child of the top is the root or a service of a game. The table of that game's services is
 * at the absolute index `services`. */
static bool is_of_game(const struct corort *rt, lua_State *L, struct node *node, const struct node *root,
                       int services) {
    if (node == root || !object_of(node)->name) return node == root;
    anchor_push(&rt->anchors, L, object_of(node)->name);
    bool found = lua_rawget(L, services) != LUA_TNIL && object_at(rt, L, -1) == object_of(node);
    lua_pop(L, 1);
    return found;
}

/* Makes a node with nothing of its kind's. The handle, unless it is hidden, is on top. */
static struct object *make_object(struct corort *rt, lua_State *L, struct node *owner, enum node_kind kind,
                                  enum segment segment) {
    handle_table_reserve(rt, L);
    struct object *object = object_create_hidden(rt, object_of(owner), kind);
    if (!object) vm_raise_memory(L);
    memset(object->own, 0, sizeof object->own);
    object->node.segment = object->node.queued_for = (uint8_t)segment;
    if (kind_is(kind, IS_HIDDEN)) return object;
    struct handle *handle = lua_touserdata(L, -1);
    handle->index = object->node.index;
    handle->generation = object->node.generation;
    handle_table_add(rt, L, object);
    return object;
}

/* Ends a node and all that it owns, and runs none of their scripts. */
static void discard(struct corort *rt, lua_State *L, struct node *top) {
    for (struct node *node = top; node; node = node_walk(top, node, true)) {
        struct object *object = object_of(node);
        node->flags &= (uint8_t)~NODE_PERMANENT;
        anchor_drop(&rt->anchors, &object->watchers);
        if (node->kind != NODE_TASK) continue;
        wait_cancel(node);
        wait_forget(rt, object);
        coroutine_of(object)->thread = NULL;
    }
    struct list doomed;
    list_init(&doomed);
    node_doom(&rt->scheduler, top, &doomed);
    settle_doomed(rt, L, &doomed);
}

int tree_new_stage(lua_State *L) {
    struct corort *rt = runtime_check(L);
    ids_vacate_spares(rt, L); /* The retains of the running game must leave with its tables. */
    struct stage *stage = lua_newuserdatauv(L, sizeof *stage, STAGE_ACTIVATIONS);
    *stage = (struct stage){.settings = driver_of(rt)->first_settings, .time.scale = 1};
    for (int value = 1; value <= STAGE_RETAINS; value++) {
        if (value > 1 && value < STAGE_GROUPS) continue;
        lua_newtable(L);
        lua_setiuservalue(L, -2, value);
    }
    if (runtime_root(rt)->traits & TRAIT_WEAK_HANDLE) handle_table_tighten(rt, runtime_root(rt));
    HANDLE_SAVED_TYPE.make(rt, L, TYPE_SCOPE);
    struct node *root = &make_object(rt, L, rt->scheduler.top, NODE_SCOPE, SEGMENT_ANY)->node;
    if (!clock_own(&rt->scheduler, root)) {
        discard(rt, L, root);
        vm_raise_memory(L);
    }
    root->flags |= NODE_PERMANENT;
    stage->root = root;
    lua_pop(L, 1);
    return 1;
}

/* rt.root stays the same userdata, and so goes from one root to the other. */
static void exchange_roots(struct corort *rt, lua_State *L, struct stage *stage) {
    struct object *leaving = runtime_root(rt), *coming = object_of(stage->root);
    struct handle *own = object_push_handle(rt, L, leaving), *other = object_push_handle(rt, L, coming);
    struct handle was = *own;
    *own = *other;
    *other = was;
    vm_set_item(&rt->vm, L, KEPT_HANDLES, handle_slot(leaving));
    vm_set_item(&rt->vm, L, KEPT_HANDLES, handle_slot(coming));
    for (struct context *context = &rt->context; context; context = (struct context *)context->outer)
        if (context->self == leaving) context->self = coming;
    rt->scheduler.root = &coming->node;
    stage->root = &leaving->node;
}

int tree_exchange(lua_State *L) {
    struct corort *rt = vm_of(L)->runtime;
    struct stage *stage = lua_touserdata(L, 1);
    exchange_roots(rt, L, stage);
    for (int value = 1; value <= STAGE_RETAINS; value++) {
        int slot =
            value < STAGE_RETAINED ? kept_slot(rt, value - 1) : HOST_STACK_RETAINED + value - STAGE_RETAINED;
        if (!slot) continue;
        lua_getiuservalue(L, 1, value);
        if (value < STAGE_RETAINED)
            vm_push_kept(&rt->vm, L, slot);
        else
            host_stack_push(rt, L, slot);
        lua_setiuservalue(L, 1, value);
        if (value < STAGE_RETAINED)
            vm_keep(&rt->vm, L, slot);
        else
            host_stack_keep(rt, L, slot);
    }
    struct stage leaving = {stage->root, rt->scheduler.main, rt->scheduler.settings,
                            rt->reports->of_born_cancelled, jobs_next_seed(rt)};
    clocks_jump(&rt->scheduler, &stage->time, scope_is_unsaved);
    rt->scheduler.settings = stage->settings;
    rt->reports->of_born_cancelled = stage->reports_born_cancelled;
    jobs_set_next_seed(rt, stage->next_seed);
    *stage = leaving;
    return 0;
}

/* A cleanup may start more, and may use a service. So this takes rounds, and the services come last in each.
 */
int tree_end_game(lua_State *L) {
    enum { MOST_ROUNDS = 8 };
    struct corort *rt = runtime_check(L);
    lua_settop(L, 0);
    vm_need_stack(L, 3 * LUA_MINSTACK);
    vm_push_kept(&rt->vm, L, KEPT_SERVICES);
    bool has_work = true, was_asked = rt->quit.asked, was_due = rt->quit.due;
    int code = rt->quit.code;
    for (int round = 0; round < MOST_ROUNDS && has_work; round++) {
        object_kill(rt, L, runtime_root(rt));
        for (struct node *node = rt->scheduler.top->newest_child; node; node = node->older)
            if (is_of_game(rt, L, node, NULL, 1)) object_kill(rt, L, object_of(node));
        failures_flush(rt, L);
        has_work = false;
        for (struct node *node = rt->scheduler.top->newest_child; node; node = node->older)
            has_work |= is_of_game(rt, L, node, rt->scheduler.root, 1) && scope_is_busy(node);
    }
    /* A cleanup that quits means the game that has ended. */
    rt->quit.asked = was_asked;
    rt->quit.due = was_due;
    rt->quit.code = code;
    return 0;
}

int tree_discard(lua_State *L) {
    struct corort *rt = vm_of(L)->runtime;
    struct stage *stage = check_stage(L);
    lua_settop(L, 1);
    lua_getiuservalue(L, 1, STAGE_SERVICES);
    for (struct node *node = rt->scheduler.top->newest_child, *older; node && stage->root; node = older) {
        older = node->older;
        if (is_of_game(rt, L, node, stage->root, 2)) discard(rt, L, node);
    }
    stage->root = NULL;
    return 0;
}

int tree_discard_node(lua_State *L) {
    struct corort *rt = vm_of(L)->runtime;
    struct object *object = vm_type(&rt->vm, L, 1) <= TYPE_SCOPE ? object_at(rt, L, 1) : NULL;
    vm_need_stack(L, 3 * LUA_MINSTACK);
    if (object && !(object->node.flags & NODE_KILLED)) discard(rt, L, &object->node);
    return 0;
}

/* ---- Records ---- */

/* Pushes a record, and makes it the archive's. */
static struct archive *open_record(struct tree *tree, lua_Integer position, const struct object *object) {
    enum { USUAL_LENGTH = 28 };
    struct archive *archive = &tree->archive;
    lua_State *L = archive->L;
    lua_settop(L, archive->record - 1);
    if (archive->loading) {
        archive_expect(archive, lua_rawgeti(L, tree->records, position) == LUA_TTABLE);
    } else {
        lua_createtable(L, USUAL_LENGTH, 0);
        lua_pushvalue(L, -1);
        lua_rawseti(L, tree->records, position);
    }
    archive->position = 0;
    archive->object = object;
    return archive;
}

static void save_number_of(struct tree *tree, const struct node *node) {
    if (tree->numbers[node->index]) archive_integer(&tree->archive, tree->numbers[node->index], 0, 0);
}

/* A list of nodes is their numbers, and then a 0. This returns NULL at the end. */
static struct node *load_listed(struct tree *tree) {
    int64_t number = archive_integer(&tree->archive, 0, 0, tree->count);
    return number ? &tree->objects[number]->node : NULL;
}

static void end_list(struct tree *tree) {
    archive_integer(&tree->archive, 0, 0, 0);
}

/* ---- The game as a whole ---- */

/* A setting that the game has not changed is the host's, and so stays as it is in the runtime that loads. */
#define SETTING(name, type, least)                                                                           \
    if (archive_flag(archive, settings->name != first->name))                                                \
    settings->name = (type)archive_number(archive, settings->name, least,                                    \
                                          sizeof(type) == sizeof(double) ? DBL_MAX : UINT32_MAX)

static void archive_settings(struct archive *archive) {
    struct corort *rt = archive->rt;
    struct settings *settings = &rt->scheduler.settings;
    const struct settings *first = &driver_of(rt)->first_settings;
    SETTING(fixed_step, double, DBL_MIN);
    SETTING(max_fixed_steps, uint32_t, 1);
    SETTING(lazy_batch, uint32_t, 1);
    SETTING(lazy_budget, double, 0);
    SETTING(max_tasks, uint32_t, 1);
    rt->reports->of_born_cancelled = archive_flag(archive, rt->reports->of_born_cancelled);
    jobs_set_next_seed(rt,
                       (uint64_t)archive_integer(archive, (int64_t)jobs_next_seed(rt), INT64_MIN, INT64_MAX));
}

static void archive_timeline(struct archive *archive) {
    struct timeline time = archive->rt->scheduler.main;
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        time.now[measure] = archive_integer(archive, time.now[measure], 0, FLICKS_NEVER);
    time.frame = (uint64_t)archive_integer(archive, (int64_t)time.frame, 0, FLICKS_NEVER);
    time.step = (uint64_t)archive_integer(archive, (int64_t)time.step, 0, FLICKS_NEVER);
    double *const amounts[] = {&time.real_dt, &time.game_dt, &time.fixed_step, &time.scale};
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        *amounts[i] = archive_number(archive, *amounts[i], 0, DBL_MAX);
    time.unstepped = archive_number(archive, time.unstepped, -(double)FLICKS_NEVER, DBL_MAX);
    float *const carries[] = {&time.real_carry, &time.game_carry, &time.fixed_carry};
    for (size_t i = 0; i < COUNT_OF(carries); i++)
        *carries[i] = (float)archive_number(archive, *carries[i], -FLT_MAX, FLT_MAX);
    time.coarse_time = (uint32_t)(time.now[MEASURE_REAL] / COARSE_FLICKS);
    if (archive->loading) clocks_jump(&archive->rt->scheduler, &time, scope_is_unsaved);
}

static void archive_game(struct tree *tree) {
    struct archive *archive = open_record(tree, RECORD_OF_GAME, NULL);
    lua_State *L = archive->L;
    archive_timeline(archive);
    archive_settings(archive);
    for (int i = 0; i < KEPT_VALUES; i++) {
        int slot = kept_slot(tree->rt, i);
        if (!archive->loading && slot) vm_push_kept(&tree->rt->vm, L, slot);
        if (!archive->loading && !slot) lua_pushnil(L);
        archive_value(archive);
        archive_expect(archive, slot != KEPT_RESETS || lua_istable(L, -1));
        if (archive->loading && slot) vm_keep(&tree->rt->vm, L, slot);
    }
}

/* The value is on top. */
static void save_retained(void *archive, corort_id id, lua_Integer retains) {
    archive_count(archive, retains);
    archive_integer(archive, (int64_t)id, 0, 0);
    archive_value(archive);
}

static void load_retained(struct archive *archive, struct id_pair *pairs) {
    size_t count = 0;
    for (lua_Integer retains; (retains = archive_count(archive, 0)); lua_pop(archive->L, 1)) {
        corort_id saved = (corort_id)archive_integer(archive, 0, 0, INT64_MAX);
        archive_value(archive);
        archive_expect(archive, !lua_isnil(archive->L, -1));
        pairs[count] = (struct id_pair){saved, id_for_value(archive->rt, archive->L)};
        id_retain_times(archive->rt, archive->L, pairs[count++].loaded, retains);
    }
}

/* ---- Nodes ---- */

static bool is_console_line(const struct corort *rt, const struct node *node) {
    /* The slots are used from the first on. */
    for (int i = 0; i < MOST_CONSOLE_LINES && driver_of(rt)->console_lines[i]; i++)
        if (driver_of(rt)->console_lines[i] == node_id(node)) return true;
    return false;
}

/* A line of the console is the host's, so it is saved as if it had returned. */
static bool is_saved_as_done(const struct corort *rt, const struct node *node) {
    return !node_is_active(node) || is_console_line(rt, node);
}

static unsigned bits_of(const struct corort *rt, const struct object *object) {
    unsigned bits = (is_saved_as_done(rt, &object->node) ? SAVED_DONE : 0) |
                    (object->node.clock->owner == &object->node ? SAVED_CLOCK : 0);
    for (size_t i = 0; i < COUNT_OF(BITS); i++)
        if (object->node.flags & BITS[i].flag || object->traits & BITS[i].trait) bits |= BITS[i].saved;
    return bits;
}

static void archive_site(struct archive *archive, struct object *object) {
    struct corort *rt = archive->rt;
    lua_State *L = archive->L;
    int line = (int)archive_integer(archive, object->site.line, INT32_MIN, INT32_MAX);
    if (!archive->loading)
        lua_pushstring(L, object->site.source ? rt->sites.sources[object->site.source - 1].name : NULL);
    archive_value(archive);
    if (!archive->loading || lua_type(L, -1) != LUA_TSTRING) return;
    object->site = site_of_line(&rt->sites, rt->vm.heap, L, lua_tostring(L, -1), line);
    site_retain(&rt->sites, object->site);
}

static void archive_clock_settings(struct archive *archive, struct node *node) {
    struct scheduler *scheduler = &archive->rt->scheduler;
    struct clock *clock = clock_own(scheduler, node);
    if (!clock) vm_raise_memory(archive->L);
    clock->own_scale = archive_number(archive, clock->own_scale, 0, DBL_MAX);
    clock->absorbed_scale = archive_number(archive, clock->absorbed_scale, 0, DBL_MAX);
    clock->own_pause = archive_flag(archive, clock->own_pause);
    clock->own_unscaled = archive_flag(archive, clock->own_unscaled);
    bool is_base = archive_flag(archive, clock->is_base);
    if (!archive->loading) return;
    clock_update(scheduler, clock);
    if (is_base) clock_try_make_base(scheduler, clock);
    if (is_base != clock->is_base) vm_raise_memory(archive->L);
}

static void archive_timing(struct archive *archive, struct object *object) {
    static const char *const measures[] = {"game", "real", "frames", "fixed", "steps", NULL};
    struct node *node = &object->node;
    node->deadline = archive_time(archive, node->deadline);
    node->measure = (uint8_t)archive_name(archive, node->measure, measures);
    node->carry = (float)archive_number(archive, node->carry, -FLT_MAX, FLT_MAX);
    node->woke_at = (uint32_t)archive_integer(archive, node->woke_at, 0, UINT32_MAX);
    node->queued_for = (uint8_t)archive_integer(archive, node->queued_for, 0, SEGMENT_COUNT - 1);
    node->chain = (uint8_t)archive_integer(archive, node->chain, 0, LONGEST_CHAIN);
    object->since = (uint32_t)archive_integer(archive, object->since, 0, UINT32_MAX);
}

/* Stores what every node has, apart from what is needed to make it. */
static void archive_node(struct archive *archive, struct object *object, unsigned bits) {
    struct corort *rt = archive->rt;
    lua_State *L = archive->L;
    enum node_kind kind = object->node.kind;
    archive_anchor(archive, &object->name);
    archive_expect(archive,
                   !object->name || vm_item_type(&rt->vm, KEPT_ANCHORS, object->name) == LUA_TSTRING);
    archive_site(archive, object);
    if (bits & SAVED_CLOCK) archive_clock_settings(archive, &object->node);
    if (kind != NODE_SCOPE && kind != NODE_HOLD) archive_timing(archive, object);
    if (bits & SAVED_DONE || kind_is(kind, IS_HIDDEN)) return;
    if (!archive->loading && object->watchers) anchor_push(&rt->anchors, L, object->watchers);
    if (!archive->loading && !object->watchers) lua_pushnil(L);
    archive_watchers(archive);
    if (!archive->loading || lua_isnil(L, -1)) return;
    object_push_handle(rt, L, object);
    lua_setfield(L, -2, "handle"); /* This keeps a loose handle alive until the watchers have been called. */
    runtime_reserve(rt, L, 1);
    object->watchers = anchor_add(&rt->anchors, L);
}

static void save_node(struct tree *tree, uint32_t number) {
    struct corort *rt = tree->rt;
    struct object *object = tree->objects[number];
    struct archive *archive = open_record(tree, FIRST_NODE_RECORD + number - 1, object);
    unsigned bits = bits_of(rt, object);
    enum node_kind kind =
        bits & SAVED_DONE && object->node.kind == NODE_NATIVE_TASK ? NODE_TASK : object->node.kind;
    if (!rt->kinds[kind]->persist) archive_refuse(archive, "the host's own", kind == NODE_OWNED_PROMISE);
    archive_name(archive, kind, tree->kinds);
    archive_integer(archive, tree->numbers[object->node.parent->index], 0, 0);
    if (kind_is(kind, IS_HIDDEN))
        lua_pushnil(archive->L);
    else
        object_push_any_handle(rt, archive->L, object);
    archive_value(archive);
    archive_integer(archive, (int64_t)node_id(&object->node), 0, 0);
    archive_integer(archive, object->node.segment, 0, 0);
    archive_integer(archive, bits, 0, 0);
    archive_node(archive, object, bits);
    if (!(bits & SAVED_DONE)) kind_of(rt, object)->persist(archive, object);
}

/* Checks the handle on top, and makes it blank if the node is active. */
static void check_handle(struct archive *archive, enum node_kind kind, bool is_done) {
    lua_State *L = archive->L;
    enum type own = kind == NODE_TASK ? TYPE_HANDLE : HANDLE_TYPE(kind);
    archive_expect(archive, archive_has_type(archive, 1U << own | (kind == NODE_JOB) << TYPE_THREADED));
    struct handle *handle = lua_touserdata(L, -1);
    archive_expect(archive, !handle->generation);
    if (is_done && handle->status == STATUS_DONE) return;
    *handle = (struct handle){.status = STATUS_DONE};
    lua_pushnil(L);
    lua_setiuservalue(L, -2, 1);
}

/* Makes a scope a group or a service. The stack has its handle, and then its name. */
static void register_scope(struct archive *archive, const struct node *owner) {
    struct corort *rt = archive->rt;
    lua_State *L = archive->L;
    archive_expect(archive, lua_type(L, -1) == LUA_TSTRING &&
                                (owner == rt->scheduler.top || owner == rt->scheduler.root));
    vm_push_kept(&rt->vm, L, owner == rt->scheduler.top ? KEPT_SERVICES : KEPT_GROUPS);
    lua_pushvalue(L, -2);
    archive_expect(archive, lua_rawget(L, -2) == LUA_TNIL);
    lua_pushvalue(L, -3);
    lua_pushvalue(L, -5);
    lua_rawset(L, -4);
    lua_pop(L, 2);
}

static struct object *make_loaded(struct archive *archive, struct node *owner, enum node_kind kind,
                                  enum segment segment, unsigned bits) {
    struct corort *rt = archive->rt;
    lua_State *L = archive->L;
    bool is_permanent = bits & SAVED_PERMANENT, is_done = bits & SAVED_DONE;
    archive_expect(archive, rt->kinds[kind]->persist && kind_is(owner->kind, IS_OWNER));
    archive_expect(archive, kind == NODE_SCOPE ? !is_done : segment != SEGMENT_ANY && !is_permanent);
    archive_expect(archive,
                   (!is_done || kind_is(kind, IS_OWNER)) && (is_permanent || owner != rt->scheduler.top));
    if (!kind_is(kind, IS_HIDDEN)) check_handle(archive, kind, is_done);
    if (is_permanent) {
        lua_rawgeti(L, archive->record, archive->position + 1);
        register_scope(archive, owner);
        runtime_reserve(rt, L, 1);
        lua_insert(L, -2);
    }
    struct object *object = make_object(rt, L, owner, kind, segment);
    lua_pop(L, 1);
    /* A service is found by its name if the load fails. */
    if (is_permanent) object->name = anchor_add(&rt->anchors, L);
    for (size_t i = 0; i < COUNT_OF(BITS); i++) {
        if (!(bits & BITS[i].saved)) continue;
        object->node.flags |= (uint8_t)BITS[i].flag;
        object->traits |= (uint8_t)BITS[i].trait;
    }
    if (is_done) {
        node_end(&rt->scheduler, &object->node, STATUS_DONE);
        object->node.flags |= NODE_SETTLED;
    }
    return object;
}

/* Returns where the kind's own part of the record begins. */
static lua_Integer load_node(struct tree *tree, uint32_t number, struct id_pair *ids) {
    struct corort *rt = tree->rt;
    struct archive *archive = open_record(tree, FIRST_NODE_RECORD + number - 1, NULL);
    enum node_kind kind = (enum node_kind)archive_name(archive, 0, tree->kinds);
    int64_t owner = archive_integer(archive, 0, 0, number - 1);
    archive_value(archive);
    ids->saved = (corort_id)archive_integer(archive, 0, 0, INT64_MAX);
    enum segment segment = (enum segment)archive_integer(archive, 0, 0, SEGMENT_ANY);
    unsigned bits = (unsigned)archive_integer(archive, 0, 0, 2 * SAVED_CLOCK - 1);
    archive_expect(archive, number > 1 || (kind == NODE_SCOPE && !(bits & SAVED_DONE)));
    archive_expect(archive, owner || bits & SAVED_CLOCK);
    struct object *object =
        number == 1 ? runtime_root(rt)
                    : make_loaded(archive, owner ? &tree->objects[owner]->node : rt->scheduler.top, kind,
                                  segment, bits);
    tree->objects[number] = object;
    ids->loaded = node_id(&object->node);
    archive_node(archive, object, bits);
    return archive->position;
}

/* `shared` is the stack index of the set of coroutines that scripts hold too. */
static void load_kind(struct tree *tree, uint32_t number, lua_Integer position, int shared) {
    struct corort *rt = tree->rt;
    struct object *object = tree->objects[number];
    struct archive *archive = open_record(tree, FIRST_NODE_RECORD + number - 1, object);
    lua_State *L = archive->L;
    archive->position = position;
    if (object_is_active(object)) kind_of(rt, object)->persist(archive, object);
    if (object->node.kind != NODE_TASK || !object->body) return;
    anchor_push(&rt->anchors, L, object->body);
    lua_pushvalue(L, -1);
    bool is_shared = lua_rawget(L, shared) != LUA_TNIL;
    lua_pop(L, 1);
    if (is_shared) coroutine_expose(&rt->vm, L);
}

/* ---- Clocks ---- */

static bool can_wait(const struct node *node) {
    return node_is_active(node) && node->location == LOCATION_NOWHERE && kind_is(node->kind, IS_SKIPPED) &&
           node->kind != NODE_COMBINATOR;
}

static struct node *load_waiter(struct tree *tree) {
    struct node *node = load_listed(tree);
    archive_expect(&tree->archive, !node || can_wait(node));
    return node;
}

static bool has_place(const struct tree *tree, const struct node *node) {
    return tree->numbers[node->index] && !is_console_line(tree->rt, node);
}

static void save_waiter(struct tree *tree, const struct node *node) {
    if (has_place(tree, node)) save_number_of(tree, node);
}

static void save_list(struct tree *tree, const struct list *list) {
    for (struct list *link = list->next; link != list; link = link->next)
        save_waiter(tree, node_of_link(link));
}

/* A clock's line is saved as it is, since a new line would round differently. */
static void archive_line(struct tree *tree, struct clock *clock) {
    struct archive *archive = &tree->archive;
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        clock->origin[measure].outer =
            archive_integer(archive, clock->origin[measure].outer, 0, clock_outer_now(clock, measure));
        clock->origin[measure].inner =
            archive_integer(archive, clock->origin[measure].inner, 0, FLICKS_NEVER);
    }
    for (int span = 0; span < SPAN_COUNT; span++) {
        clock->began[span].speed = archive_number(archive, clock_starting_speed(clock, span), 0, INFINITY);
        clock->began[span].number = timeline_span_number(clock->timeline, span);
    }
    clock->crowding = (uint32_t)archive_count(archive, clock->crowding);
}

/* A scaling hold goes to the front of its clock's list, and a pausing one to the end. */
static void save_clocks(struct tree *tree) {
    struct clock *top = tree->rt->scheduler.top->clock;
    open_record(tree, RECORD_OF_CLOCKS, NULL);
    for (struct clock *clock = top; (clock = clock_walk(top, clock, true));) {
        for (struct list *link = clock->holds.prev; link != &clock->holds; link = link->prev)
            if (node_of_link(link)->hold_scale >= 0) save_number_of(tree, node_of_link(link));
        for (struct list *link = clock->holds.next; link != &clock->holds; link = link->next)
            if (node_of_link(link)->hold_scale < 0) save_number_of(tree, node_of_link(link));
    }
    end_list(tree);
    for (struct clock *clock = top; (clock = clock_walk(top, clock, true));) {
        if (!tree->numbers[clock->owner->index]) continue;
        save_number_of(tree, clock->owner);
        archive_line(tree, clock);
        save_list(tree, &clock->due_in_pause);
        end_list(tree);
    }
    end_list(tree);
}

static void load_clocks(struct tree *tree) {
    struct archive *archive = open_record(tree, RECORD_OF_CLOCKS, NULL);
    for (struct node *hold; (hold = load_listed(tree));) {
        archive_expect(archive, hold->kind == NODE_HOLD && list_empty(&hold->link));
        if (hold->hold_clock) clock_add_hold(&tree->rt->scheduler, hold->hold_clock, hold, hold->hold_scale);
    }
    for (struct node *owner; (owner = load_listed(tree));) {
        struct clock *clock = owner->clock;
        archive_expect(archive, clock->owner == owner);
        archive_line(tree, clock);
        list_remove(&clock->sibling);
        list_append(&clock->parent->children, &clock->sibling);
        for (struct node *node; (node = load_waiter(tree)); node->location = LOCATION_PAUSED)
            list_append(&clock->due_in_pause, &node->link);
    }
}

/* ---- Places ---- */

static void save_queue(struct tree *tree, const struct run_queue *queue) {
    for (uint32_t i = queue->head; i < queue->tail; i++)
        if (is_still_queued(queue->slots[i])) save_waiter(tree, queue->slots[i].node);
}

static int compare_tickets(const void *first, const void *second) {
    uint64_t a = (*(struct object *const *)first)->node.ticket,
             b = (*(struct object *const *)second)->node.ticket;
    return (a > b) - (a < b);
}

/* This leaves the objects in another order. */
static void save_places(struct tree *tree) {
    struct archive *archive = open_record(tree, RECORD_OF_PLACES, NULL);
    const struct timeline *timeline = &tree->rt->scheduler.main;
    for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
        const struct segment_queues *queues = &timeline->queues[segment];
        save_queue(tree, &queues->ready);
        end_list(tree);
        save_queue(tree, &queues->next);
        end_list(tree);
        save_queue(tree, &queues->moving);
        save_queue(tree, &queues->next_moving);
        end_list(tree);
    }
    save_list(tree, &timeline->decided);
    end_list(tree);
    size_t sleepers = 0;
    for (uint32_t number = 1; number <= tree->count; number++) {
        struct object *object = tree->objects[number];
        if (object->node.location == LOCATION_ASLEEP) tree->objects[sleepers++] = object;
        if (object->node.location != LOCATION_LIST || object->node.chain) continue;
        /* The first saved waiter of a list saves all of it. */
        const struct list *list = wait_list_of(tree->rt, archive->L, object),
                          *first = list ? list->next : NULL;
        while (first && first != list && !has_place(tree, node_of_link((struct list *)first)))
            first = first->next;
        if (first == &object->node.link) save_list(tree, list);
    }
    end_list(tree);
    qsort((void *)tree->objects, sleepers, sizeof(struct object *), compare_tickets);
    for (size_t i = 0; i < sleepers; i++) save_waiter(tree, &tree->objects[i]->node);
    end_list(tree);
}

static void load_queue(struct tree *tree, struct run_queue *queue, bool moves) {
    for (struct node *node; (node = load_waiter(tree));) {
        archive_expect(&tree->archive, kind_is(node->kind, IS_MOVING) == moves);
        wait_in_queue(&tree->rt->scheduler, node, queue);
    }
}

static void load_places(struct tree *tree) {
    struct archive *archive = open_record(tree, RECORD_OF_PLACES, NULL);
    struct scheduler *scheduler = &tree->rt->scheduler;
    for (int segment = 0; segment < SEGMENT_COUNT; segment++) {
        load_queue(tree, &scheduler->main.queues[segment].ready, false);
        load_queue(tree, &scheduler->main.queues[segment].next, false);
        load_queue(tree, &scheduler->main.queues[segment].next_moving, true);
    }
    for (struct node *node; (node = load_waiter(tree)); node->chain = 1) {
        archive_expect(archive, !kind_is(node->kind, IS_MOVING));
        wait_in(node, &scheduler->main.decided, false);
    }
    for (struct node *node; (node = load_waiter(tree));) {
        /* What it waited for may be in a service that was not saved. */
        struct list *list = wait_list_of(tree->rt, archive->L, object_of(node));
        archive_expect(archive, object_of(node)->subject);
        object_of(node)->listening_since = ++tree->rt->signal_epoch;
        if (list)
            wait_in(node, list, false);
        else
            wake(scheduler, node);
    }
    for (struct node *node; (node = load_waiter(tree));) {
        archive_expect(archive, node->deadline >= 0);
        wait_until(scheduler, node, node->measure, node->deadline);
    }
    if (!list_empty(&scheduler->unqueued)) vm_raise_memory(archive->L);
}

/* ---- Saving ---- */

static void open_tree(struct tree *tree, lua_State *L, int records, bool loading) {
    tree->rt = runtime_check(L);
    tree->records = records;
    for (int kind = 0; kind < NODE_KIND_COUNT; kind++) tree->kinds[kind] = tree->rt->kinds[kind]->name;
    vm_need_stack(L, 3 * LUA_MINSTACK);
    tree->archive = (struct archive){.rt = tree->rt, .L = L, .record = lua_gettop(L) + 1, .loading = loading};
}

static void *push_array(lua_State *L, size_t count, size_t size) {
    return memset(lua_newuserdatauv(L, count * size, 0), 0, count * size);
}

static struct node *oldest_child(const struct node *node) {
    struct node *child = node->newest_child;
    while (child && child->older) child = child->older;
    return child;
}

static bool is_left_out(const struct corort *rt, const struct node *node) {
    if (node->flags & NODE_KILLED) return true;
    if (kind_is(node->kind, IS_HIDDEN)) return is_saved_as_done(rt, node->parent);
    return node->kind == NODE_CONNECTION && !object_has_handle(rt, object_of((struct node *)node));
}

static void number_nodes(struct tree *tree, lua_State *L, struct node *top) {
    struct corort *rt = tree->rt;
    for (struct node *node = top, *next;; node = next) {
        next = NULL;
        if (!is_left_out(rt, node)) {
            tree->objects[tree->numbers[node->index] = ++tree->count] = object_of(node);
            /* A load would give these a clock, which must then have a line to take. */
            bool needs_clock = node == top || (node->kind == NODE_SCOPE &&
                                               scope_work_count(node) + 1 >= BUSY_ENOUGH_FOR_A_CLOCK);
            if (needs_clock && !clock_own(&rt->scheduler, node)) vm_raise_memory(L);
            next = oldest_child(node);
        }
        for (; !next; node = node->parent) {
            if (node == top) return;
            next = node->newer;
        }
    }
}

int tree_records(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct scheduler *scheduler = &rt->scheduler;
    struct tree tree = {0};
    lua_settop(L, 0);
    lua_createtable(L, (int)scheduler->node_count + FIRST_NODE_RECORD, 0);
    vm_push_kept(&rt->vm, L, KEPT_SERVICES);
    tree.objects = (void *)push_array(L, scheduler->node_count + 1, sizeof(struct object *));
    tree.numbers = push_array(L, scheduler->nodes.count, sizeof *tree.numbers);
    open_tree(&tree, L, 1, false);
    if (jobs_have_killed_writer(rt))
        archive_refuse(&tree.archive, "a killed job that may still use a channel", true);
    number_nodes(&tree, L, scheduler->root);
    for (struct node *node = oldest_child(scheduler->top); node; node = node->newer)
        if (is_of_game(rt, L, node, NULL, 2)) number_nodes(&tree, L, node);
    for (uint32_t number = 1; number <= tree.count; number++) save_node(&tree, number);
    archive_game(&tree);
    ids_visit_retained(rt, L, save_retained, &tree.archive);
    end_list(&tree);
    save_clocks(&tree);
    save_places(&tree);
    lua_settop(L, 1);
    return 1;
}

/* ---- Loading ---- */

int tree_build(lua_State *L) {
    enum { STAGE = 1, RECORDS, SHARED };
    struct tree tree = {0};
    check_stage(L);
    lua_settop(L, SHARED);
    size_t length = lua_istable(L, RECORDS) ? (size_t)lua_rawlen(L, RECORDS) : 0;
    if (length < FIRST_NODE_RECORD || length >> NODE_INDEX_BITS) vm_raise_damaged(L);
    tree.count = (uint32_t)(length - FIRST_NODE_RECORD + 1);
    /* A table with holes may claim any length. */
    for (lua_Integer i = 1; i <= (lua_Integer)length; i++, lua_pop(L, 1))
        if (lua_rawgeti(L, RECORDS, i) != LUA_TTABLE) vm_raise_damaged(L);
    size_t retained = 0;
    for (lua_rawgeti(L, RECORDS, RECORD_OF_GAME); lua_rawgeti(L, SHARED + 1, (lua_Integer)retained + 1);
         lua_pop(L, 1))
        retained++;
    lua_settop(L, SHARED);
    struct id_pair *ids = push_array(L, 1 + tree.count + retained, sizeof *ids);
    lua_setiuservalue(L, STAGE, STAGE_IDS);
    push_array(L, tree.count, sizeof(struct activation));
    lua_setiuservalue(L, STAGE, STAGE_ACTIVATIONS);
    tree.objects = (void *)push_array(L, tree.count + 1, sizeof(struct object *));
    lua_Integer *positions = push_array(L, tree.count + 1, sizeof *positions);
    open_tree(&tree, L, RECORDS, true);

    archive_game(&tree);
    positions[0] = tree.archive.position;
    /* Which clocks are bases is in the save, so no other must become one meanwhile. */
    struct settings *settings = &tree.rt->scheduler.settings;
    settings->clocks_for_a_base = INT32_MAX;
    for (uint32_t number = 1; number <= tree.count; number++)
        positions[number] = load_node(&tree, number, &ids[number]);
    for (uint32_t number = 1; number <= tree.count; number++)
        load_kind(&tree, number, positions[number], SHARED);
    settings->clocks_for_a_base = driver_of(tree.rt)->first_settings.clocks_for_a_base;
    load_clocks(&tree);
    load_places(&tree);
    open_record(&tree, RECORD_OF_GAME, NULL)->position = positions[0];
    load_retained(&tree.archive, ids + 1 + tree.count);
    return 0;
}

static int compare_first_words(const void *first, const void *second) {
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

int tree_activate(lua_State *L) {
    struct corort *rt = vm_of(L)->runtime;
    check_stage(L);
    lua_getiuservalue(L, 1, STAGE_ACTIVATIONS);
    struct activation *list = lua_touserdata(L, -1);
    size_t count = (size_t)lua_rawlen(L, -1) / sizeof *list, activations = 0;
    lua_getiuservalue(L, 1, STAGE_IDS);
    vm_keep(&rt->vm, L, savegame_of(rt)->ids);
    sleepers_forget_time(&rt->scheduler, rt->scheduler.top->clock);
    for (struct node *node = rt->scheduler.top;
         (node = node_walk(rt->scheduler.top, node, !scope_is_unsaved(node)));) {
        struct object *object = object_of(node);
        if (kind_of(rt, object)->activate && object_is_active(object) && activations < count)
            list[activations++] = (struct activation){object->serial, node_id(node)};
        bool is_loose =
            node->flags & NODE_SETTLED || node->kind == NODE_SCOPE || node->kind == NODE_CONNECTION;
        if (is_loose && !(node->flags & (NODE_PERMANENT | NODE_KILLED))) object_loosen(rt, object);
    }
    qsort(list, activations, sizeof *list, compare_first_words);
    for (size_t i = 0; i < activations; i++) {
        struct object *object = object_of(node_find(&rt->scheduler, list[i].id));
        if (object && object_is_active(object)) kind_of(rt, object)->activate(rt, L, object);
    }
    return 0;
}

/* The first pair is not one: its second half says whether the rest are sorted yet. */
corort_id tree_find_id(const struct corort *rt, corort_id saved) {
    int slot = savegame_of(rt)->ids;
    struct id_pair *ids = slot ? lua_touserdata(rt->vm.store, slot) : NULL;
    if (!ids) return 0;
    size_t count = (size_t)lua_rawlen(rt->vm.store, slot) / sizeof *ids - 1;
    if (!ids->loaded) qsort(ids + 1, count, sizeof *ids, compare_first_words);
    ids->loaded = true;
    const struct id_pair *found = bsearch(&saved, ids + 1, count, sizeof *ids, compare_first_words);
    return found ? found->loaded : 0;
}
