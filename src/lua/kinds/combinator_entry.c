/* The entries of a combinator: how an entry begins, what happens when its wait ends, and how that decides
 * the combinator. */
#include "lua/kinds/combinator.h"

#include "lua/kinds/task/task.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/failure.h"
#include "lua/runtime/handle.h"
#include "lua/runtime/release.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/words.h"
#include "scheduler/tree.h"

enum { MOST_ERRORS_LISTED = 8 };

static void entry_run(struct corort *rt, lua_State *L, struct object *entry);

static struct object *combinator_of(const struct object *entry) {
    return object_of(entry->node.parent);
}

/* Returns whether the combinator can go on after this entry has failed or been cancelled. */
static bool tolerates_failure(const struct object *entry) {
    enum combination how = tally_of(combinator_of(entry))->how;
    return how == COMBINE_ANY || how == COMBINE_SETTLED;
}

void push_entry_key(const struct corort *rt, lua_State *L, const struct object *entry) {
    if (entry->name)
        anchor_push(&rt->anchors, L, entry->name);
    else
        lua_pushinteger(L, entry_of(entry)->position);
}

/* ---- Ending entries and the combinator ---- */

/* Returns the object that the entry's end must kill, or NULL. A wait inside a managed task only watches
 * another managed task, and does not kill it. */
static struct object *running_target(const struct corort *rt, const struct object *entry) {
    struct node *target = entry_of(entry)->target ? node_find(&rt->scheduler, entry_of(entry)->target) : NULL;
    if (!target || !node_is_active(target)) return NULL;
    return UNLIKELY(target->flags & NODE_MANAGED) && managed_task_above(entry) ? NULL : object_of(target);
}

static void entry_close(struct corort *rt, lua_State *L, struct object *entry) {
    struct object *target = running_target(rt, entry);
    if (target) object_kill(rt, L, target);
}

static void end_entry(struct corort *rt, lua_State *L, struct object *entry) {
    tally_of(combinator_of(entry))->pending--;
    node_end(&rt->scheduler, &entry->node, STATUS_DONE);
    object_settle(rt, L, entry);
}

/* Frees a child at once if it is an entry whose end has no consequences, which is true of most entries.
 * Returns whether it did. */
static bool drop_if_unnoticed(struct corort *rt, struct object *child) {
    if (child->node.kind != NODE_ENTRY || child->pins || child->traits & TRAIT_CLAIM ||
        running_target(rt, child))
        return false;
    wait_forget(rt, child);
    object_end_unnoticed(rt, child);
    return true;
}

/* Pops the packed results, ends the combinator with them, and kills its active children. If an entry's
 * function has returned, whatever it started lives on. */
static void succeed_with(struct corort *rt, lua_State *L, struct object *combinator, enum head head,
                         enum pack pack) {
    object_pin(combinator);
    tally_of(combinator)->handle->head = head;
    object_set_results(rt, L, combinator, pack);
    struct list doomed;
    list_init(&doomed);
    for (struct node *child = combinator->node.newest_child, *older; child; child = older) {
        older = child->older;
        if (node_is_active(child) && !drop_if_unnoticed(rt, object_of(child)))
            node_doom(&rt->scheduler, child, &doomed);
    }
    if (!list_empty(&doomed)) settle_doomed(rt, L, &doomed);
    object_settle(rt, L, combinator);
    object_unpin(rt, combinator);
}

void combinator_succeed(struct corort *rt, lua_State *L, struct object *combinator, int results) {
    succeed_with(rt, L, combinator, HEAD_NONE, vm_pack(L, results));
}

/* ---- Recording outcomes ---- */

/* Adds the value on top to the ledger, under the key below it. Both stay on the stack. */
static NOINLINE void add_to_ledger(const struct corort *rt, lua_State *L, const struct object *combinator) {
    anchor_push(&rt->anchors, L, combinator->subject);
    lua_pushvalue(L, -3);
    lua_createtable(L, 1, 0);
    lua_pushvalue(L, -4);
    lua_rawseti(L, -2, 1);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

void combinator_record(struct corort *rt, lua_State *L, const struct object *combinator) {
    if (UNLIKELY(combinator->subject)) add_to_ledger(rt, L, combinator);
    anchor_push(&rt->anchors, L, combinator->body);
    lua_insert(L, -3);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

/* Pops a value into the combinator's table, under the entry's key. */
static void record(struct corort *rt, lua_State *L, const struct object *entry) {
    push_entry_key(rt, L, entry);
    lua_insert(L, -2);
    combinator_record(rt, L, combinator_of(entry));
}

/* Records an outcome for all_settled. Pops the value of `field`, unless that is NULL. */
static void record_outcome(struct corort *rt, lua_State *L, const struct object *entry, enum status status,
                           const char *field) {
    lua_createtable(L, 0, 2);
    if (field) {
        lua_insert(L, -2);
        lua_setfield(L, -2, field);
    }
    lua_pushstring(L, STATUS_NAMES[status]);
    lua_setfield(L, -2, "status");
    record(rt, L, entry);
}

/* Ends an entry of an `all` or `all_settled`, and the combinator too if no other entry is pending. */
static void end_one_of_all(struct corort *rt, lua_State *L, struct object *entry) {
    struct object *combinator = combinator_of(entry);
    end_entry(rt, L, entry);
    if (tally_of(combinator)->pending || !object_is_active(combinator)) return;
    anchor_push(&rt->anchors, L, combinator->body);
    combinator_succeed(rt, L, combinator, 1);
}

static void entry_succeeded(struct corort *rt, lua_State *L, struct object *entry, int results) {
    struct object *combinator = combinator_of(entry);
    enum combination how = tally_of(combinator)->how;
    if (how < COMBINE_RACE) {
        lua_settop(L, lua_gettop(L) - results + 1);
        if (how == COMBINE_SETTLED)
            record_outcome(rt, L, entry, STATUS_DONE, "value");
        else if (results || UNLIKELY(combinator->subject))
            record(rt, L, entry);
        end_one_of_all(rt, L, entry);
        return;
    }
    if (how == COMBINE_TIMEOUT)
        lua_pushboolean(L, entry_of(entry)->position == TIMEOUT_SUBJECT);
    else
        push_entry_key(rt, L, entry);
    lua_insert(L, -results - 1);
    combinator_succeed(rt, L, combinator, results + 1);
}

/* Records the error on top, which stays there, for an `any`. The table has each error under its entry's
 * position, and the entry's key under the negative of that position. */
static void record_error(struct corort *rt, lua_State *L, const struct object *entry) {
    if (UNLIKELY(combinator_of(entry)->subject)) {
        push_entry_key(rt, L, entry);
        lua_pushvalue(L, -2);
        add_to_ledger(rt, L, combinator_of(entry));
        lua_pop(L, 2);
    }
    anchor_push(&rt->anchors, L, combinator_of(entry)->body);
    lua_pushvalue(L, -2);
    lua_rawseti(L, -2, entry_of(entry)->position);
    push_entry_key(rt, L, entry);
    lua_rawseti(L, -2, -(lua_Integer)entry_of(entry)->position);
    lua_pop(L, 1);
}

void entry_restore_ended(struct corort *rt, lua_State *L, struct object *entry) {
    const struct tally *tally = tally_of(combinator_of(entry));
    if (tally->how < COMBINE_RACE) {
        record(rt, L, entry);
        end_entry(rt, L, entry);
        return;
    }
    if (tally->how == COMBINE_ANY && tally->pending > 1) {
        record_error(rt, L, entry);
        end_entry(rt, L, entry);
    }
    lua_pop(L, 1);
}

/* Pushes the error of an `any` whose entries have all failed: a message that lists the first few errors.
 * The last entry's error is on top, and is left as the result instead if an error to be listed is not a
 * string. */
static void sum_up_errors(struct corort *rt, lua_State *L, const struct object *combinator) {
    int last = lua_gettop(L);
    lua_Integer size = tally_of(combinator)->size;
    char site[WHERE_SIZE];
    site_write(&rt->sites, combinator->site, site);
    anchor_push(&rt->anchors, L, combinator->body);
    lua_pushfstring(L, "%s%sall %I entries of rt.any failed", site, site[0] ? ": " : "", size);
    for (lua_Integer i = 1; i <= size && i <= MOST_ERRORS_LISTED; i++) {
        lua_rawgeti(L, last + 1, -i);
        if (lua_rawgeti(L, last + 1, i) != LUA_TSTRING) {
            lua_settop(L, last);
            return;
        }
        lua_pushfstring(L, "%s\n\t%s: %s", lua_tostring(L, -3), lua_tostring(L, -2), lua_tostring(L, -1));
        lua_replace(L, last + 2);
        lua_pop(L, 2);
    }
}

/* Records that an entry of an `any` or `all_settled` has failed or been cancelled, and ends the entry. The
 * failure, if there is one, is the only argument. Raises if all the entries of an `any` have now failed. */
static int absorb_failure(lua_State *L) {
    struct object *entry = vm_take_context(L), *combinator = combinator_of(entry);
    struct corort *rt = vm_find(L)->runtime;
    bool failed = lua_gettop(L);
    if (failed) failure_receive(rt, L);
    if (tally_of(combinator)->how == COMBINE_SETTLED) {
        record_outcome(rt, L, entry, failed ? STATUS_FAILED : STATUS_CANCELLED, failed ? "error" : NULL);
        end_one_of_all(rt, L, entry);
        return 0;
    }
    if (!failed) lua_pushliteral(L, "cancelled");
    record_error(rt, L, entry);
    end_entry(rt, L, entry);
    if (tally_of(combinator)->pending || !object_is_active(combinator)) return 0;
    sum_up_errors(rt, L, combinator);
    vm_raise_top(L);
}

/* ---- An entry's turns ---- */

/* One step of an entry: the beginning of its wait, or its turn after it was woken. */
struct step {
    struct corort *rt;
    struct object *entry;
    bool first;          /* The wait is to begin. */
    uint64_t *decisions; /* See entry_begin. Only the first step has it. */
    int ending; /* STILL_WAITING, ENDED_FAILED or ENDED_CANCELLED if the wait gave that, or else 0. */
};

/* An entry's function runs as soon as it is started, and may end the wait of an earlier entry. That entry
 * came first, so it gets its turn now, before the function's own entry can win. Only the nodes that were
 * decided since *decisions are searched. */
static void run_earlier_winner(struct corort *rt, lua_State *L, const struct object *combinator,
                               uint64_t *decisions) {
    struct list *decided = &combinator->node.clock->timeline->decided, *link = decided->prev;
    struct node *first = NULL;
    for (uint64_t count = *decisions; count < rt->scheduler.decisions && link != decided;
         count++, link = link->prev) {
        struct node *node = node_of_link(link);
        if (node->kind == NODE_ENTRY && node->parent == &combinator->node && !clock_is_paused(node->clock))
            first = node;
    }
    if (!first) {
        *decisions = rt->scheduler.decisions;
        return;
    }
    wait_cancel(first);
    entry_run(rt, L, object_of(first));
}

static void start_function(struct corort *rt, lua_State *L, const struct object *entry, uint64_t *decisions) {
    struct options options;
    options_begin_in(&options, rt, NULL);
    options.first = options.last = lua_gettop(L);
    options.origin.shares_site = true;
    if (entry->name) {
        anchor_push(&rt->anchors, L, entry->name);
        options.origin.name = lua_gettop(L);
    }
    struct object *task = task_make(L, &options);
    if (task) task_start(L, &options, task, false);
    if (*decisions != rt->scheduler.decisions && tally_of(combinator_of(entry))->how >= COMBINE_RACE)
        run_earlier_winner(rt, L, combinator_of(entry), decisions);
}

/* Makes the entry wait for the task whose handle is on top. This fast path only joins the task's waiters,
 * so it returns false if the task or the entry has ended. */
static bool await_own_task(struct corort *rt, lua_State *L, struct object *entry) {
    struct object *task = object_at(rt, L, -1);
    if (!task || !object_is_active(task) || !object_is_active(entry)) return false;
    anchor_set(&rt->anchors, L, entry->body);
    entry->subject = entry->body;
    entry->body = 0;
    wait_in_list(rt, entry, WAIT_OUTCOME, &task->node.waiters);
    return true;
}

/* This is the protected half of advance. Its Lua result is the failure, if the wait ended with one. */
static int take_step(lua_State *L) {
    struct step *step = vm_take_context(L);
    struct corort *rt = step->rt;
    struct object *entry = step->entry;
    if (step->first && !entry->body) {
        lua_pushnil(L);
    } else if (step->first) {
        anchor_push(&rt->anchors, L, entry->body);
        if (entry_is_function(rt, L, -1)) {
            start_function(rt, L, entry, step->decisions);
            if (await_own_task(rt, L, entry)) return 0;
        }
    }
    int results = step->first ? wait_begin(rt, L, entry) : wait_continue(rt, L, entry);
    if (results < 0) step->ending = results;
    if (results == ENDED_CANCELLED && !tolerates_failure(entry) && object_is_active(entry))
        tombstone_pass_on(rt, L, combinator_of(entry));
    if (results >= 0 && object_is_active(entry)) entry_succeeded(rt, L, entry, results);
    return results == ENDED_FAILED;
}

/* Takes a step in a turn of the combinator, and then deals with a failure or a cancellation. */
static NOINLINE void advance(lua_State *L, struct step step) {
    struct corort *rt = step.rt;
    struct object *entry = step.entry, *combinator = combinator_of(entry);
    object_pin(combinator);
    object_pin(entry);
    lua_pushcfunction(L, take_step);
    lua_pushlightuserdata(L, &step);
    bool raised = !turn_call_for_library(rt, L, combinator, 1, 1);
    if (!raised && step.ending != ENDED_FAILED) lua_pop(L, 1);
    bool failed = raised || step.ending == ENDED_FAILED;
    if (!object_is_active(entry)) {
        if (raised)
            failure_report(rt, L, false);
        else if (failed)
            lua_pop(L, 1);
    } else if (tolerates_failure(entry) && (failed || step.ending == ENDED_CANCELLED)) {
        if (!turn_call_c_function(rt, L, combinator, absorb_failure, entry, failed))
            object_fail(rt, L, combinator);
    } else if (failed) {
        object_fail(rt, L, combinator);
    } else if (step.ending == ENDED_CANCELLED) {
        object_kill(rt, L, combinator);
    }
    object_unpin(rt, entry);
    object_unpin(rt, combinator);
}

/* Returns the first result of a race that this entry wins, in the form that a handle stores. Returns
 * HEAD_NONE if the combinator is not a race, an any or a timeout, or if the entry's key does not fit. */
static enum head head_for(const struct object *entry) {
    enum combination how = tally_of(combinator_of(entry))->how;
    uint32_t position = entry_of(entry)->position;
    if (how == COMBINE_TIMEOUT) return position == TIMEOUT_SUBJECT ? HEAD_TRUE : HEAD_FALSE;
    bool fits = how >= COMBINE_RACE && !entry->name && position <= LAST_HEAD - HEAD_ONE + 1;
    return fits ? (enum head)(HEAD_ONE + position - 1) : HEAD_NONE;
}

/* Entries that were decided together run one after another, so this prefetches for the next ones. */
static void prefetch_decided(const struct corort *rt, const struct list *decided) {
    struct list *next = decided->next, *second = next->next;
    if (second == decided || node_of_link(next)->kind != NODE_ENTRY) return;
    const struct node *later = node_of_link(second);
    prefetch_node(node_of_link(second->next));
    prefetch_node(later->parent);
    if (later->older) prefetch_node(later->older);
    if (later->newer) prefetch_node(later->newer);
    const struct object *combinator = object_of(node_of_link(next)->parent);
    prefetch_node(combinator->node.parent);
    prefetch_userdata(tally_of(combinator)->handle);
    vm_prefetch_item(&rt->vm, KEPT_HANDLES, handle_slot(combinator));
    vm_prefetch_item(&rt->vm, KEPT_ANCHORS, object_of(node_of_link(next))->subject);
}

static void entry_run(struct corort *rt, lua_State *L, struct object *entry) {
    prefetch_decided(rt, &entry->node.clock->timeline->decided);
    enum head head = head_for(entry);
    if (UNLIKELY(rt->trace.hook)) cause_give(rt, entry->node.parent, cause_take(rt, &entry->node));
    /* Results that are already packed can be passed on unchanged. That cannot fail, so it needs no turn. */
    if (head && entry->wait >= WAIT_VALUES) {
        anchor_push(&rt->anchors, L, entry->subject);
        succeed_with(rt, L, combinator_of(entry), head, (enum pack)(entry->wait - WAIT_VALUES));
    } else if (head && entry->wait == WAIT_TIME) {
        lua_pushboolean(L, false);
        succeed_with(rt, L, combinator_of(entry), head, PACK_NONE);
    } else {
        advance(L, (struct step){.rt = rt, .entry = entry});
    }
}

NOINLINE void entry_begin(struct corort *rt, lua_State *L, struct object *entry, uint64_t *decisions) {
    advance(L, (struct step){.rt = rt, .entry = entry, .first = true, .decisions = decisions});
}

const struct kind ENTRY_KIND = {
    .name = "entry",
    .run = entry_run,
    .end = entry_close,
    .sees_cancellation = tolerates_failure,
    .persist = ARCHIVING(entry_persist),
};
