/* The API for groups and services, and for killing, pausing and counting by group and segment. */
#include "api/api.h"
#include "lua/kinds/kinds.h"
#include "scheduler/tree.h"

/* ---- Finding ---- */

struct group_search {
    corort *rt;
    const char *name;
    bool create;
    struct object *found;
};

static int find_group(lua_State *L) {
    struct group_search *search = vm_take_context(L);
    search->found = scope_find_group(search->rt, L, search->name, search->create);
    return 0;
}

corort_status api_find_group(corort *rt, const char *name, bool create, struct object **group) {
    struct group_search search = {rt, name, create, runtime_root(rt)};
    if (name && !vm_pcall(api_thread(rt), find_group, &search, 0, 0))
        return api_fail_with_top(rt, api_thread(rt), CORORT_ERROR_LIMIT);
    *group = search.found;
    return CORORT_OK;
}

static corort_status give_scope(corort *rt, const struct object *found, corort_id *scope) {
    if (!found) return api_fail(rt, CORORT_ERROR_STATE, "the runtime is shutting down");
    *scope = node_id(&found->node);
    return CORORT_OK;
}

corort_status corort_get_group(corort *rt, const char *name, corort_id *scope) {
    struct object *group = NULL;
    if (scope) *scope = 0;
    TRY(api_enter(rt));
    TRY(api_require(rt, scope, "`scope` is NULL"));
    TRY(api_find_group(rt, name, true, &group));
    return give_scope(rt, group, scope);
}

struct service_search {
    const char *name;
    const struct object *found;
};

static int find_service(lua_State *L) {
    struct service_search *search = vm_take_context(L);
    search->found = scope_find_service(vm_find(L)->runtime, L, search->name);
    return 0;
}

corort_status corort_get_service(corort *rt, const char *name, corort_id *scope) {
    if (scope) *scope = 0;
    TRY(api_enter(rt));
    TRY(api_require(rt, scope && name, "`name` or `scope` is NULL"));
    lua_State *L = api_thread(rt);
    struct service_search search = {name, NULL};
    if (!vm_pcall(L, find_service, &search, 0, 0)) return api_fail_with_top(rt, L, CORORT_ERROR_LIMIT);
    return give_scope(rt, search.found, scope);
}

/* ---- Killing, pausing and counting by group and segment ---- */

struct selection {
    struct object *group; /* NULL if the group does not exist. */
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
    if (selection.segment == SEGMENT_ANY) return api_set_paused(rt, top, paused);
    for (struct node *node = top; (node = node_walk(top, node, true));)
        if (node_is_work(node) && node->segment == selection.segment && (node_is_active(node) || !paused))
            TRY(api_set_paused(rt, node, paused));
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
