/* Killing, pausing and querying tasks by id, group and segment. */
#include "api/by_id.h"
#include "core/motion.h"
#include "core/tree.h"
#include "lua/kinds/native/ids.h"
#include "lua/kinds/scope.h"
#include "lua/runtime/ending.h"
#include "lua/runtime/outcome.h"
#include "lua/runtime/part.h"

corort_task corort_current(const corort *rt) {
    return rt && rt->context.task ? node_id(&rt->context.task->node) : 0;
}

static enum type type_at(lua_State *L, int index) {
    const corort *rt = corort_from_lua(L);
    return rt ? vm_type(&rt->vm, L, index) : TYPE_OTHER;
}

corort_task corort_to_task(struct lua_State *L, int index) {
    return type_is_handle(type_at(L, index)) ? handle_id(lua_touserdata(L, index)) : 0;
}

corort_task corort_to_id(struct lua_State *L, int index) {
    return type_at(L, index) == TYPE_SCOPE ? handle_id(lua_touserdata(L, index)) : corort_to_task(L, index);
}

static int kill_ended(lua_State *L) {
    const corort_task *task = vm_take_context(L);
    corort *rt = vm_find(L)->runtime;
    if (id_push(rt, L, *task)) CALL_PARTS(kill_ended, rt, L);
    return 0;
}

corort_status corort_kill(corort *rt, corort_task task) {
    struct object *object;
    TRY(api_enter_for(rt, task, SORT_NODE, &object));
    lua_State *L = api_thread(rt);
    if (object && !object_is_killed(object))
        object_kill(rt, L, object);
    else if (!vm_pcall(L, kill_ended, &task, 0, 0))
        lua_pop(L, 1);
    api_leave(rt);
    return CORORT_OK;
}

static corort_status set_paused(corort *rt, struct node *node, bool paused) {
    if (node->flags & NODE_KILLED || clock_set_paused(&rt->scheduler, node, paused)) return CORORT_OK;
    return api_fail(rt, CORORT_ERROR_MEMORY, MEMORY_ERROR);
}

static corort_status set_paused_by_id(corort *rt, corort_task task, bool paused) {
    struct object *object;
    TRY(api_enter_for(rt, task, SORT_NODE, &object));
    return object ? set_paused(rt, &object->node, paused) : CORORT_OK;
}

corort_status corort_pause(corort *rt, corort_task task) {
    return set_paused_by_id(rt, task, true);
}

corort_status corort_resume(corort *rt, corort_task task) {
    return set_paused_by_id(rt, task, false);
}

corort_status corort_task_state(corort *rt, corort_task task, corort_state *state) {
    struct object *object;
    TRY(api_enter_for(rt, task, SORT_OUTCOME, &object));
    if (!state) return api_fail(rt, CORORT_ERROR_ARGUMENT, "`state` is NULL");
    if (object) {
        *state = (corort_state)node_status(&object->node);
        return CORORT_OK;
    }
    id_push(rt, api_thread(rt), task); /* one that is only retained takes no memory */
    *state = (corort_state)status_at(rt, api_thread(rt), -1);
    lua_pop(api_thread(rt), 1);
    return CORORT_OK;
}

struct selection {
    struct object *group; /* NULL: it was never used */
    enum segment segment;
};

static corort_status select_work(corort *rt, const char *group, corort_segment segment, bool create,
                                 struct selection *selection) {
    *selection = (struct selection){NULL, SEGMENT_ANY};
    TRY(api_enter(rt));
    TRY(api_read_segment(rt, segment, &selection->segment));
    return api_find_group(rt, group, create, &selection->group);
}

corort_status corort_kill_all(corort *rt, const char *group, corort_segment segment) {
    struct selection selection;
    TRY(select_work(rt, group, segment, false, &selection));
    if (selection.group) scope_kill_work(rt, api_thread(rt), selection.group, selection.segment);
    api_leave(rt);
    return CORORT_OK;
}

static corort_status set_all_paused(corort *rt, const char *group, corort_segment segment, bool paused) {
    struct selection selection;
    TRY(select_work(rt, group, segment, paused && segment == CORORT_SEGMENT_DEFAULT, &selection));
    if (!selection.group) return CORORT_OK;
    struct node *top = &selection.group->node;
    if (selection.segment == SEGMENT_ANY) return set_paused(rt, top, paused);
    for (struct node *node = top; (node = node_walk(top, node, true));)
        if (node_is_work(node) && node->segment == selection.segment && (node_is_active(node) || !paused))
            TRY(set_paused(rt, node, paused));
    return CORORT_OK;
}

corort_status corort_pause_all(corort *rt, const char *group, corort_segment segment) {
    return set_all_paused(rt, group, segment, true);
}

corort_status corort_resume_all(corort *rt, const char *group, corort_segment segment) {
    return set_all_paused(rt, group, segment, false);
}

corort_status corort_count(corort *rt, const char *group, corort_segment segment, size_t *count) {
    struct selection selection;
    TRY(select_work(rt, group, segment, false, &selection));
    if (!count) return api_fail(rt, CORORT_ERROR_ARGUMENT, "`count` is NULL");
    *count = selection.group ? node_count_work(&selection.group->node, selection.segment) : 0;
    return CORORT_OK;
}
