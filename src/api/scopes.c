/* The API for making, clearing and counting scopes. */
#include "api/api.h"
#include "lua/runtime/ending.h"
#include "scheduler/motion.h"
#include "scheduler/tree.h"

/* Unlike a script's scope, a host's is not loose, because the host's id is a reference that the collector
 * cannot see. */
static bool begin_scope(struct start *start, lua_State *L, struct options *options, struct object *scope,
                        struct handle *handle) {
    (void)L, (void)options, (void)handle;
    const corort_scope_options *given = start->details;
    if (given->segment == CORORT_SEGMENT_DEFAULT) scope->node.segment = scope->node.queued_for = SEGMENT_ANY;
    return !given->unscaled || clock_set_unscaled(&start->rt->scheduler, &scope->node);
}

corort_status corort_create_scope(corort *rt, const corort_scope_options *options, corort_id *scope) {
    corort_scope_options whole = {0};
    struct start start = {.begin = begin_scope, .details = &whole, .kind = NODE_SCOPE};
    start.refusal = api_require(rt, READ_STRUCT(&whole, options), "the options have a wrong size");
    if (start.refusal == CORORT_OK) start.refusal = api_require(rt, scope, "`scope` is NULL");
    corort_spawn_options common = {.size = sizeof common,
                                   .name = whole.name,
                                   .owner = whole.owner,
                                   .segment = whole.segment,
                                   .file = whole.file,
                                   .line = whole.line};
    return api_start(rt, &start, &common, scope);
}

corort_status corort_clear(corort *rt, corort_id scope) {
    struct object *object;
    TRY(api_enter_for(rt, scope, SORT_SCOPE, &object));
    if (object && object_is_active(object)) object_kill_owned(rt, api_thread(rt), object);
    api_leave(rt);
    return CORORT_OK;
}

corort_status corort_count_in(corort *rt, corort_id scope, size_t *count) {
    struct object *object;
    TRY(api_enter_for(rt, scope, SORT_SCOPE, &object));
    TRY(api_require(rt, count, "`count` is NULL"));
    *count = object && object_is_active(object) ? node_count_work(&object->node, SEGMENT_ANY) : 0;
    return CORORT_OK;
}
