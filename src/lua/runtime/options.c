#include "lua/runtime/options.h"

void options_begin_in(struct options *options, struct corort *rt, struct object *scope) {
    *options = (struct options){.rt = rt, .first = 1, .owner_is_fixed = scope};
    options->origin.owner = scope ? scope : runtime_owner(rt);
    options->origin.segment =
        scope && scope->node.segment != SEGMENT_ANY ? (enum segment)scope->node.segment : runtime_home(rt);
}

void options_begin(struct options *options, lua_State *L, bool through_scope) {
    struct corort *rt = runtime_check(L);
    struct object *scope =
        through_scope ? object_of_handle(rt, vm_check_type(&rt->vm, L, 1, TYPE_SCOPE)) : NULL;
    options_begin_in(options, rt, scope);
    options->last = lua_gettop(L);
    if (!through_scope) return;
    options->origin.owner = scope;
    options->origin.through_scope = true;
    options->first = 2;
}

void options_check_function(const struct options *options, lua_State *L, int index) {
    if (LIKELY(index <= options->last && is_callable(L, index))) return;
    lua_settop(L, options->last);
    vm_raise_type(L, index, "function");
}

static int identify_option(struct corort *rt, lua_State *L, const struct option_set *set) {
    int which = choice_recall(&rt->choices, L, -2, set->names);
    if (LIKELY(which != NOT_RECALLED && !(set->left_out >> which & 1))) return which;
    which = option_index(L, set->names, ~set->left_out);
    choice_remember(&rt->choices, &rt->vm, L, -2, set->names, which);
    return which;
}

static void read_one(struct options *options, lua_State *L, const struct option_set *set, void *into) {
    int which = identify_option(options->rt, L, set);
    switch (which) {
    case OPTION_NAME:
        if (lua_type(L, -1) != LUA_TSTRING) option_refuse(L, "name", "a string");
        options->origin.name = option_keep(L);
        break;
    case OPTION_SEGMENT: options->origin.segment = check_segment(L, lua_gettop(L)); break;
    case OPTION_KEY:
        if (!options->origin.through_scope)
            vm_raise(L, "the option key needs a scope: write scope:spawn({ key = ... }, fn)");
        options->origin.key = option_keep(L);
        break;
    default: set->read(L, which, set->names[which], into); break;
    }
}

NOINLINE FLATTEN void options_read(struct options *options, lua_State *L, int index,
                                   const struct option_set *set, void *into) {
    vm_need_stack(L, LUA_MINSTACK);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) read_one(options, L, set, into);
}
