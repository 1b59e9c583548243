#include "parts/saves/places.h"

#include "lua/kinds/channel_end.h"
#include "lua/runtime/handle_table.h"
#include "lua/runtime/outcome.h"
#include "lua/runtime/waiting.h"

enum { DEEPEST_COMBINATOR = 16 };

bool unwrap_handle(const struct corort *rt, lua_State *L, struct object **object) {
    while (vm_type(&rt->vm, L, -1) == TYPE_INSTRUCTION &&
           ((const struct instruction *)lua_touserdata(L, -1))->operation >= DO_SHIELD) {
        lua_getiuservalue(L, -1, 1);
        lua_replace(L, -2);
    }
    bool is_handle = type_is_handle(vm_type(&rt->vm, L, -1));
    *object = is_handle ? object_at(rt, L, -1) : NULL;
    lua_pop(L, 1);
    return is_handle;
}

/* What it waits for, or for an entry that has not begun, what it will. */
static struct object *awaited_object(const struct corort *rt, const struct object *waiter) {
    if (waiter->wait == WAIT_OUTCOME) return wait_target(rt, waiter);
    struct object *object = NULL;
    if (!waiter->wait && waiter->node.kind == NODE_ENTRY && waiter->body) {
        lua_rawgeti(rt->vm.store, KEPT_ANCHORS, waiter->body);
        unwrap_handle(rt, rt->vm.store, &object);
    }
    return object;
}

struct node_list {
    const struct corort *rt;
    const struct object *task;
    struct wait_node *nodes;
    size_t count;
};

static void add_nodes(struct node_list *list, struct wait_node node, int depth) {
    const struct object *combinator = node.combinator;
    if (combinator && (combinator->node.kind != NODE_COMBINATOR || !object_is_active(combinator) ||
                       combinator->node.parent != &list->task->node || depth == DEEPEST_COMBINATOR))
        combinator = node.combinator = NULL;
    if (list->nodes) list->nodes[list->count] = node;
    uint32_t position = (uint32_t)++list->count;
    if (!combinator) return;
    for (struct node *part = NULL; (part = kind_of(list->rt, combinator)->next_part(combinator, part));) {
        struct object *entry = object_of(part);
        if (object_is_active(entry))
            add_nodes(list, (struct wait_node){entry, awaited_object(list->rt, entry), position}, depth + 1);
    }
}

size_t list_wait_nodes(const struct corort *rt, struct object *task, struct object *combinator,
                       struct wait_node *nodes) {
    struct node_list list = {rt, task, nodes, 0};
    add_nodes(&list, (struct wait_node){task, combinator ? combinator : awaited_object(rt, task), 0}, 0);
    return list.count;
}

enum family family_of(const struct object *waiter) {
    switch (waiter->wait) {
    case WAIT_TIME:
    case WAIT_FRAME: return FAMILY_TIME;
    case WAIT_WHEN:
    case WAIT_WHEN_NOT:
    case WAIT_KEEP_WAITING: return FAMILY_CONDITION;
    case WAIT_POLL: return FAMILY_POLL;
    default: return FAMILY_EVENT;
    }
}

enum measure measure_of(const struct node *node, enum unit unit) {
    return unit == UNIT_REAL_SECONDS ? MEASURE_REAL
           : unit == UNIT_FRAMES     ? count_measure(node->segment)
                                     : time_measure(node->segment);
}

bool pass_is_still_open(const struct timeline *timeline, enum segment segment) {
    return segment >= timeline->upcoming || (timeline->in_pass && segment == timeline->segment);
}

void answer_with(struct corort *rt, lua_State *L, struct object *waiter, int count) {
    runtime_reserve(rt, L, 1);
    enum pack pack = vm_pack(L, count);
    wait_forget(rt, waiter);
    waiter->subject = anchor_add(&rt->anchors, L);
    waiter->wait = (uint8_t)(WAIT_VALUES + pack);
}

struct list *waiter_list_of(const struct corort *rt, const struct object *waiter) {
    if (waiter->node.place != PLACE_LIST || !waiter->subject || waiter->wait >= WAIT_VALUES) return NULL;
    lua_State *store = rt->vm.store;
    lua_rawgeti(store, KEPT_ANCHORS, waiter->subject);
    void *subject = lua_touserdata(store, -1);
    enum type type = vm_type(&rt->vm, store, -1);
    lua_pop(store, 1);
    if (waiter->wait == WAIT_RECEIVE)
        return waiter->traits & TRAIT_CLAIM ? NULL : &((struct channel_end *)subject)->receivers;
    if (type != TYPE_PROMISE) return wait_find_list(rt, waiter->wait, subject, type);
    struct promise *promise = subject;
    return promise->handle.status == STATUS_RUNNING ? &promise->waiters : NULL;
}
