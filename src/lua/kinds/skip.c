/* scope:skip, which plays a scope's future now. The scope moves to a timeline of its own
 * (scheduler/skip.h), and this file runs frames on it until the scope's work is done, nothing can move, or
 * the time limit is reached. */
#include "scheduler/skip.h"
#include "base/defaults.h"
#include "lua/kinds/combinator.h"
#include "lua/kinds/kinds.h"
#include "lua/runtime/passes.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/waiting.h"
#include "lua/runtime/words.h"
#include "lua/vm/errors.h"
#include "scheduler/motion.h"
#include "scheduler/pass.h"

#include <math.h>
#include <string.h>

/* ---- Freezing races ----
 *
 * No job ends during a skip, so skipped time must not decide a race against a job. A race is frozen while
 * one of its entries leads to an unfinished job and another leads to something that time would end.
 * Everything that the race waits for inside the scope then keeps the time that it has left. Events can
 * still decide the race. Nothing in this section raises. */

struct id_list {
    uint64_t *ids;
    size_t count, capacity;
};

/* All fields but `rt` and `skip` start as zero. */
struct freeze {
    struct corort *rt;
    const struct skip *skip;
    struct id_list reached; /* The nodes that follow_waits has visited. They have NODE_MARKED. */
    struct id_list frozen;  /* The nodes whose clocks are paused by the freeze. */
    uint64_t race;          /* The id of the oldest race that the last freeze_races froze, or 0. */
    bool out_of_memory;
};

/* What a chain of waits leads to. */
struct findings {
    bool job;  /* An unfinished job. */
    bool time; /* A node that skipped time would move. */
};

static bool add_id(struct freeze *freeze, struct id_list *list, const struct node *node) {
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 16;
        uint64_t *ids =
            heap_resize(freeze->rt->vm.heap, list->ids, list->capacity * sizeof *ids, capacity * sizeof *ids);
        freeze->out_of_memory |= !ids;
        if (!ids) return false;
        *list = (struct id_list){ids, list->count, capacity};
    }
    list->ids[list->count++] = node_id(node);
    return true;
}

static struct node *node_at(const struct freeze *freeze, const struct id_list *list, size_t index) {
    return node_find(&freeze->rt->scheduler, list->ids[index]);
}

/* Returns whether the object's clock runs, and the object is a timer or a tween or waits for time, frames
 * or a condition. */
static bool object_is_moved_by_time(const struct object *object) {
    const struct node *node = &object->node;
    if (clock_is_paused(node->clock) ||
        (node->location != LOCATION_ASLEEP && node->location != LOCATION_QUEUE))
        return false;
    if (node->location == LOCATION_QUEUE && !kind_is(node->kind, IS_MOVING))
        return (!object->subject && object->wait != WAIT_READY && !wait_is_in_call(object)) ||
               waits_for_condition(object);
    return clock_rate(node->clock) > 0 || !measure_is_scaled(node->measure);
}

static void reach(struct freeze *freeze, struct node *node) {
    if (node_is_active(node) && !(node->flags & NODE_MARKED) && add_id(freeze, &freeze->reached, node))
        node->flags |= NODE_MARKED;
}

/* A scope's end depends on all that it owns. So may the end of a task that polls or waits for an event. */
static bool depends_on_what_it_owns(const struct object *object) {
    return object->node.kind == NODE_SCOPE || object->wait != WAIT_TIME ||
           object->node.location == LOCATION_QUEUE;
}

static void reach_what_it_waits_for(struct freeze *freeze, struct object *object) {
    const struct kind *kind = kind_of(freeze->rt, object);
    struct object *target = wait_target(freeze->rt, object);
    struct node *top = &object->node;
    if (kind->next_entry) {
        for (struct node *entry = NULL; (entry = kind->next_entry(object, entry));) reach(freeze, entry);
    } else if (target) {
        reach(freeze, &target->node);
    } else if (depends_on_what_it_owns(object)) {
        for (struct node *node = top; (node = node_walk(top, node, true));)
            if (node_is_work(node) || node->kind == NODE_DEADLINE) reach(freeze, node);
    }
}

/* Visits everything that `start` waits for, directly or not. With `freezing`, adds the visited nodes that
 * time would move to the frozen list. */
static struct findings follow_waits(struct freeze *freeze, struct node *start, bool freezing) {
    struct findings found = {0};
    reach(freeze, start);
    for (size_t i = 0; i < freeze->reached.count; i++) {
        struct node *node = node_at(freeze, &freeze->reached, i);
        bool moves =
            node->clock->timeline == &freeze->skip->timeline && object_is_moved_by_time(object_of(node));
        found.job |= node->kind == NODE_JOB;
        found.time |= moves;
        if (moves && freezing) add_id(freeze, &freeze->frozen, node);
        reach_what_it_waits_for(freeze, object_of(node));
    }
    while (freeze->reached.count)
        node_at(freeze, &freeze->reached, --freeze->reached.count)->flags &= (uint8_t)~NODE_MARKED;
    return found;
}

static bool time_could_beat_a_job(struct freeze *freeze, const struct object *race) {
    const struct kind *kind = kind_of(freeze->rt, race);
    struct findings others = {0};
    for (struct node *entry = NULL; (entry = kind->next_entry(race, entry));) {
        struct findings found = follow_waits(freeze, entry, false);
        if ((found.job && others.time) || (found.time && others.job)) return true;
        others.job |= found.job;
        others.time |= found.time;
    }
    return false;
}

static void thaw(struct freeze *freeze) {
    for (size_t i = 0; i < freeze->frozen.count; i++) {
        struct node *node = node_at(freeze, &freeze->frozen, i);
        if (!node) continue;
        node->clock->pausing_holds--;
        clock_update(&freeze->rt->scheduler, node->clock);
    }
    freeze->frozen.count = 0;
}

/* Thaws what was frozen, and then freezes what must stand still now. Returns false if there is no memory. */
static bool freeze_races(struct freeze *freeze) {
    struct scheduler *scheduler = &freeze->rt->scheduler;
    struct node *scope = freeze->skip->scope;
    thaw(freeze);
    freeze->race = 0;
    if (!scheduler->alive[NODE_JOB]) return true;
    for (struct node *node = scope; (node = node_walk(scope, node, true));) {
        if (!node_is_active(node) || !object_is_race(object_of(node))) continue;
        if (!time_could_beat_a_job(freeze, object_of(node))) continue;
        follow_waits(freeze, node, true);
        freeze->race = node_id(node);
    }
    for (size_t i = 0; i < freeze->frozen.count; i++) {
        struct clock *clock = clock_own(scheduler, node_at(freeze, &freeze->frozen, i));
        if (!clock) {
            freeze->frozen.count = i;
            freeze->out_of_memory = true;
            break;
        }
        clock->pausing_holds++;
        clock_update(scheduler, clock);
    }
    return !freeze->out_of_memory;
}

static void freeze_close(struct freeze *freeze) {
    thaw(freeze);
    heap_free(freeze->rt->vm.heap, freeze->reached.ids, freeze->reached.capacity * sizeof(uint64_t));
    heap_free(freeze->rt->vm.heap, freeze->frozen.ids, freeze->frozen.capacity * sizeof(uint64_t));
}

/* ---- Explaining a skip that did not finish ----
 *
 * The message says what work is left, where it is, and what it waits for. */

enum { MOST_CAUSES_SHOWN = 3 };

struct stopped_skip {
    const struct corort *rt;
    struct object *scope;
    uint64_t frozen_race; /* An id, or 0. */
    bool out_of_time;
    double seconds; /* The time limit of the skip. */
};

/* Returns whether the node is unfinished work that a skip should have ended. */
static bool is_left_over(const struct node *node) {
    return kind_is(node->kind, IS_SKIPPED) && !kind_is(node->kind, IS_HIDDEN) && node_is_active(node) &&
           !(node->flags & NODE_ENDLESS);
}

/* Returns whether the waiter waits for other unfinished work in the scope. The message then names that
 * work instead. */
static bool waits_for_left_over(const struct stopped_skip *skip, const struct object *waiter) {
    const struct object *target = wait_target(skip->rt, waiter);
    return target && is_left_over(&target->node) && object_is_within(target, skip->scope);
}

static bool has_a_wait_of_its_own(const struct stopped_skip *skip, const struct object *object) {
    const struct kind *kind = kind_of(skip->rt, object);
    if (!kind->next_entry) return !waits_for_left_over(skip, object);
    for (struct node *entry = NULL; (entry = kind->next_entry(object, entry));)
        if (node_is_active(entry) && !waits_for_left_over(skip, object_of(entry))) return true;
    return false;
}

/* If the skip did not run out of time, an object that time would move must have been frozen by a race. The
 * race is then the cause, and the object is not. */
static bool is_a_cause(const struct stopped_skip *skip, const struct object *object) {
    if (clock_is_paused(object->node.clock) || node_id(&object->node) == skip->frozen_race) return true;
    return has_a_wait_of_its_own(skip, object) && (skip->out_of_time || !object_is_moved_by_time(object));
}

static const char *remark_on(const struct stopped_skip *skip, const struct object *object) {
    const struct object *target = wait_target(skip->rt, object);
    if (node_id(&object->node) == skip->frozen_race) return ", and a skip lets no time run out on a job";
    if (target && !object_is_within(target, skip->scope)) return ", which is outside the scope";
    if (clock_rate(object->node.clock) == 0) return ", at time scale 0";
    if (waits_for_condition(object)) return " (if that is about the world outside, wrap it in rt.skippable)";
    if (object->node.kind == NODE_COMBINATOR && list_empty(&object->node.waiters) && !object->watchers)
        return ", and nothing waits for it (rt.skippable does not kill what it wraps: wrap an entry instead)";
    return "";
}

static void add_cause(const struct stopped_skip *skip, luaL_Buffer *text, const struct object *object) {
    const struct corort *rt = skip->rt;
    char where[WHERE_SIZE], wait[WHERE_SIZE] = "";
    object_where(rt, object, where);
    if (where[0])
        where[strlen(where) - strlen(": ")] = '\0';
    else
        site_write(&rt->sites, object->site, where);
    const char *name = object_name(rt, object);
    lua_pushfstring(text->L, name ? "%s \"%s\"" : "the %s", object_kind_name(rt, object), name);
    luaL_addvalue(text);
    if (where[0]) luaL_addstring(text, " at ");
    luaL_addstring(text, where);
    if (clock_is_paused(object->node.clock)) {
        luaL_addstring(text, " is paused");
        return;
    }
    if (kind_of(rt, object)->describe) kind_of(rt, object)->describe(rt, object, wait);
    lua_pushfstring(text->L, " waits for %s%s", wait[0] ? wait : "its turn", remark_on(skip, object));
    luaL_addvalue(text);
}

/* Describes the oldest few causes, and returns how many there are in all. With `any_will_do`, all
 * unfinished work counts as a cause. */
static lua_Integer add_causes(const struct stopped_skip *skip, luaL_Buffer *text, bool any_will_do) {
    struct node *scope = &skip->scope->node;
    const struct object *oldest[MOST_CAUSES_SHOWN] = {0}; /* The walk meets the oldest last. */
    lua_Integer count = 0;
    for (struct node *node = scope; (node = node_walk(scope, node, true));)
        if (is_left_over(node) && (any_will_do || is_a_cause(skip, object_of(node))))
            oldest[count++ % MOST_CAUSES_SHOWN] = object_of(node);
    for (lua_Integer shown = 0; shown < count && shown < MOST_CAUSES_SHOWN; shown++) {
        if (shown) luaL_addstring(text, "; ");
        add_cause(skip, text, oldest[(count - 1 - shown) % MOST_CAUSES_SHOWN]);
    }
    if (count > MOST_CAUSES_SHOWN) {
        lua_pushfstring(text->L, "; and %I more", count - MOST_CAUSES_SHOWN);
        luaL_addvalue(text);
    }
    return count;
}

/* Returns the message. It is called through vm_pcall, with a struct stopped_skip as its context. */
static int explain_skip(lua_State *L) {
    const struct stopped_skip *skip = vm_take_context(L);
    char opening[WHERE_SIZE] = "";
    if (clock_is_paused(skip->scope->node.clock)) {
        words_add_object(skip->rt, opening, skip->scope);
        words_add(opening, " is paused (skip { paused = true } plays it all the same): ");
    } else if (skip->out_of_time) {
        words_add(opening, "after the limit of %g second%s, ", skip->seconds, skip->seconds == 1 ? "" : "s");
    }
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    luaL_addstring(&text, opening);
    if (!add_causes(skip, &text, false) && !add_causes(skip, &text, true))
        luaL_addstring(&text, "something endless is still waited for");
    luaL_pushresult(&text);
    return 1;
}

/* ---- Running a skip ---- */

/* Raises if the scope's own code has called the skip. Turns nest, so every turn that is under way is
 * checked, and not only the innermost. */
static void check_outside(struct corort *rt, lua_State *L, const struct object *scope) {
    for (const struct context *turn = &rt->context; turn->outer; turn = turn->outer)
        if (object_is_within(turn->self, scope))
            vm_raise(L, "a scope cannot skip itself: call skip from outside it");
}

static int end_skippable_waits(lua_State *L) {
    struct node *scope = vm_take_context(L);
    struct corort *rt = vm_find(L)->runtime;
    /* The oldest waiter must go on first, but the walk meets it last, so the waiters are listed first. */
    lua_newtable(L);
    lua_Integer count = 0;
    for (struct node *node = scope; (node = node_walk(scope, node, true));) {
        const struct object *object = object_of(node);
        if (!(object->traits & TRAIT_SKIPPABLE) || !node_is_active(node) || clock_is_paused(node->clock))
            continue;
        /* A waiter that already has its results or a claim keeps them. */
        if (object->wait >= WAIT_VALUES || object->traits & TRAIT_CLAIM) continue;
        lua_pushlightuserdata(L, node);
        lua_rawseti(L, -2, ++count);
    }
    for (; count; count--) {
        lua_rawgeti(L, -1, count);
        wait_skip(rt, L, vm_take_context(L));
    }
    return 0;
}

/* Time also passes between fixed steps, so a race that began in one step is frozen before the next step. */
static void play_frame(struct corort *rt, lua_State *L, struct skip *skip, struct freeze *freeze) {
    timeline_begin_frame(&rt->scheduler, &skip->timeline, SKIP_DT);
    while (timeline_upcoming(&skip->timeline) == SEGMENT_FIXED) {
        run_pass(rt, L, &skip->timeline);
        if (timeline_upcoming(&skip->timeline) == SEGMENT_FIXED) freeze_races(freeze);
    }
    run_passes(rt, L, &skip->timeline, SEGMENT_COUNT);
}

/* Pushes the results of scope:skip and returns their number, or pushes an error and returns 0. */
static int play(struct corort *rt, lua_State *L, struct skip *skip, double seconds) {
    struct freeze freeze = {.rt = rt, .skip = skip};
    double frames = ceil(seconds / SKIP_DT - 1e-6);
    enum outlook outlook = OUTLOOK_BLOCKED;
    while (freeze_races(&freeze) && (outlook = skip_outlook(&rt->scheduler, skip)) == OUTLOOK_MOVING &&
           frames-- > 0 && !atomic_load(&rt->quit.interrupted) && !guard_must_stop(&rt->vm.guard))
        play_frame(rt, L, skip, &freeze);
    freeze_close(&freeze);
    if (freeze.out_of_memory) {
        vm_push_message(L, MEMORY_ERROR);
        return 0;
    }
    lua_pushboolean(L, outlook == OUTLOOK_FINISHED);
    if (outlook == OUTLOOK_FINISHED) return 1;
    struct stopped_skip stopped = {rt, object_of(skip->scope), freeze.race, frames < 0, seconds};
    return vm_pcall(L, explain_skip, &stopped, 0, 1) ? 2 : 0;
}

/* Pushes and returns what play does. */
static int skip_scope(struct corort *rt, lua_State *L, struct node *scope, struct skip_options options) {
    if (!vm_pcall(L, end_skippable_waits, scope, 0, 0)) return 0;
    struct skip skip;
    skip_begin(&rt->scheduler, &skip, scope);
    if (options.paused) clock_ignore_pause(&rt->scheduler, scope->clock);
    /* The first call left out the waits that were paused, so it is repeated now that they are not. */
    bool ready = !options.paused || vm_pcall(L, end_skippable_waits, scope, 0, 0);
    int results = ready ? play(rt, L, &skip, options.seconds) : 0;
    skip_end(&rt->scheduler, &skip);
    return results;
}

static struct skip_options read_skip_options(lua_State *L) {
    static const char *const names[] = {"seconds", "paused", NULL};
    struct skip_options options = {.seconds = DEFAULT_SKIP_SECONDS};
    if (lua_istable(L, 2)) {
        for (lua_pushnil(L); lua_next(L, 2); lua_pop(L, 1)) {
            if (option_index(L, names, ~0U))
                options.paused = option_boolean(L, "paused");
            else if (lua_type(L, -1) == LUA_TNUMBER)
                options.seconds = lua_tonumber(L, -1);
            else
                option_refuse(L, "seconds", "a number");
        }
    } else if (!lua_isnoneornil(L, 2)) {
        options.seconds = check_seconds(L, 2);
    }
    if (!(options.seconds >= 0)) vm_raise(L, "skip needs a number of seconds that is 0 or more");
    return options;
}

int skip_run(struct corort *rt, lua_State *L, struct object *scope, struct skip_options options) {
    if (!scope) {
        lua_pushboolean(L, true);
        return 1;
    }
    turn_check_depth(rt, L, "skip");
    check_outside(rt, L, scope);
    struct clock *clock = clock_own(&rt->scheduler, &scope->node);
    if (!clock) vm_raise_memory(L);
    if (clock->parent->timeline != clock->timeline) vm_raise(L, "this scope is being skipped already");
    object_pin(scope);
    int results = skip_scope(rt, L, &scope->node, options);
    object_unpin(rt, scope);
    if (guard_must_stop(&rt->vm.guard)) guard_stop(&rt->vm.guard, L);
    if (!results) vm_raise_top(L);
    return results;
}

static int scope_skip(lua_State *L) {
    struct corort *rt = runtime_check(L);
    struct object *scope = check_scope(rt, L);
    return skip_run(rt, L, scope, read_skip_options(L));
}

static int rt_skipping(lua_State *L) {
    lua_pushboolean(L, runtime_check(L)->scheduler.skips > 0);
    return 1;
}

static const luaL_Reg FUNCTIONS[] = {{"skipping", rt_skipping}, {NULL, NULL}};
static const luaL_Reg SCOPE_METHODS[] = {{"skip", scope_skip}, {NULL, NULL}};

const struct bindings SKIP_LIBRARY = {.functions = FUNCTIONS, .scope_methods = SCOPE_METHODS};
