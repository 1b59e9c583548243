/* The API for looking inside a runtime: statistics, listings and the trace hook. */
#include "lua/inspect/inspect.h"
#include "api/api.h"
#include "lua/driver/driver.h"
#include "lua/runtime/turn.h"
#include "lua/runtime/words.h"
#include "scheduler/node.h"

#include <string.h>

corort_status corort_get_stats(corort *rt, corort_stats *stats) {
    if (!rt) return CORORT_ERROR_ARGUMENT;
    if (!stats || (stats->size && stats->size != sizeof *stats))
        return api_fail(rt, CORORT_ERROR_ARGUMENT, "`stats` is NULL or has a wrong size");
    runtime_get_stats(rt, stats);
    return CORORT_OK;
}

corort_status corort_list(corort *rt, bool services, void (*visit)(void *user, const corort_task_info *info),
                          void *user) {
    TRY(api_enter(rt));
    if (!visit) return api_fail(rt, CORORT_ERROR_ARGUMENT, "`visit` is NULL");
    struct listing listing = {.rt = rt, .services = services};
    for (const struct object *object; (object = listing_next(&listing));) {
        const struct node *node = &object->node, *owner = node_shown_owner(node);
        struct description description;
        describe(rt, object, &description);
        corort_task_info info = {
            .id = node_id(node),
            .owner = owner == rt->scheduler.root || owner == rt->scheduler.top ? 0 : node_id(owner),
            .name = object->name ? object_name(rt, object) : "",
            .kind = object_kind_name(rt, object),
            .waiting_for = description.waiting_for,
            .at = description.at,
            .started_at = description.started_at,
            .state = (corort_state)node_status(node),
            .segment = node->segment == SEGMENT_ANY ? CORORT_SEGMENT_DEFAULT
                                                    : (corort_segment)(CORORT_SEGMENT_FIXED + node->segment),
            .waited = description.waited,
        };
        visit(user, &info);
    }
    return CORORT_OK;
}

enum text { TEXT_DUMP, TEXT_DUMP_WITH_SERVICES, TEXT_STUCK };

static int push_text(lua_State *L) {
    enum text which = *(const enum text *)vm_take_context(L);
    const corort *rt = vm_find(L)->runtime;
    if (which == TEXT_STUCK)
        push_summary(rt, L, STUCK_HEADLINE, true);
    else
        push_lines((struct listing){.rt = rt, .services = which == TEXT_DUMP_WITH_SERVICES}, L, 0, SIZE_MAX);
    return 1;
}

/* Returns the text, or NULL on failure. KEPT_TEXT keeps the string alive until the next text replaces it. The
 * memory limit is relaxed meanwhile, so that a game that has reached it can still be inspected. */
static const char *keep_text(corort *rt, enum text which) {
    if (api_enter(rt) != CORORT_OK) return NULL;
    lua_State *L = api_thread(rt);
    rt->vm.heap->grace++;
    bool made = vm_pcall(L, push_text, &which, 0, 1);
    rt->vm.heap->grace--;
    if (!made) {
        api_fail_with_top(rt, L, CORORT_ERROR_LIMIT);
        return NULL;
    }
    const char *text = lua_tostring(L, -1);
    vm_keep(&rt->vm, L, KEPT_TEXT);
    return text;
}

const char *corort_dump(corort *rt, bool services) {
    return keep_text(rt, services ? TEXT_DUMP_WITH_SERVICES : TEXT_DUMP);
}

const char *corort_explain_stuck(corort *rt) {
    return keep_text(rt, TEXT_STUCK);
}

corort_status corort_set_trace_pair(corort *rt, corort_trace_hook on_start, corort_trace_hook on_end,
                                    void *user) {
    TRY(api_enter(rt));
    TRY(api_require(rt, on_end || !on_start, "a trace that is told of starts must be told of ends too"));
    rt->trace.start_hook = on_start;
    rt->trace.hook = on_end;
    rt->trace.user = user;
    rt->trace.changes++;
    turns_note_observers(rt);
    return CORORT_OK;
}

corort_status corort_set_trace(corort *rt, corort_trace_hook hook, void *user) {
    return corort_set_trace_pair(rt, NULL, hook, user);
}

corort_status corort_set_hook(corort *rt, void (*hook)(struct lua_State *L, struct lua_Debug *event),
                              int mask, int count) {
    TRY(api_enter(rt));
    int known = LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT;
    TRY(api_require(rt, !hook || !(mask & ~known), "the mask has a bit that is no LUA_MASK constant"));
    TRY(api_require(rt, !hook || !(mask & LUA_MASKCOUNT) || count > 0,
                    "LUA_MASKCOUNT needs a count above 0"));
    lua_pushnil(api_thread(rt));
    vm_keep(&rt->vm, api_thread(rt), KEPT_HOOK);
    turns_set_hook(rt, api_thread(rt), (struct script_hook){hook, mask, count});
    return CORORT_OK;
}
