#include "lua/runtime/epitaph.h"

#include "lua/runtime/handle_table.h"
#include "lua/runtime/labels.h"
#include "lua/runtime/words.h"

/* A brief one is a kind and a site in an integer, which may have only 32 bits. */
enum { KIND_BITS = 4, SOURCE_BITS = 8, LINE_BITS = 19 };
_Static_assert(NODE_KIND_COUNT <= 1 << KIND_BITS && LASTING_SOURCES < 1 << SOURCE_BITS, "they must fit");

static void push_sentence(const struct corort *rt, lua_State *L, const char *kind, const char *name,
                          struct site site, const char *fate) {
    char place[WHERE_SIZE];
    site_write(&rt->sites, site, place);
    lua_pushfstring(L, name ? "the %s \"%s\"" : "the %s", kind, name);
    lua_pushfstring(L, place[0] ? ", started at %s," : "", place);
    lua_pushfstring(L, " was %s", fate);
    lua_concat(L, 3);
}

static int push_for_object(lua_State *L) {
    const struct object *object = vm_take_context(L);
    const struct corort *rt = vm_find(L)->runtime;
    push_sentence(rt, L, object_kind_name(rt, object), object_name(rt, object), object->site, "cancelled");
    return 1;
}

static bool has_epitaph(lua_State *L) {
    int type = lua_getiuservalue(L, -1, 1);
    lua_pop(L, 1);
    return type == LUA_TNUMBER || type == LUA_TSTRING;
}

NOINLINE void epitaph_write(struct corort *rt, lua_State *L, struct object *object) {
    struct site site = object->site;
    if (kind_of(rt, object)->next_part && has_epitaph(L)) return; /* that of the part which cancelled it */
    if (LIKELY(!object->name && site.source <= LASTING_SOURCES && !(site.line >> LINE_BITS))) {
        lua_pushinteger(L, ((lua_Integer)site.line << SOURCE_BITS | site.source) << KIND_BITS |
                               object->node.kind);
    } else if (!vm_pcall(L, push_for_object, object, 0, 1)) {
        lua_pop(L, 1);
        lua_pushinteger(L, object->node.kind);
    }
    lua_setiuservalue(L, -2, 1);
}

NOINLINE void epitaph_write_at_birth(struct corort *rt, lua_State *L, int name, enum node_kind kind) {
    push_sentence(rt, L, rt->kinds[kind]->name, name ? lua_tostring(L, name) : NULL,
                  site_of_caller(&rt->sites, rt->vm.heap, L),
                  "born cancelled, since its owner had been killed");
    lua_setiuservalue(L, -2, 1);
}

const char *epitaph_push(struct corort *rt, lua_State *L, int index) {
    bool is_promise = vm_type(&rt->vm, L, index) == TYPE_PROMISE;
    struct object *object = object_at(rt, L, index);
    int type = lua_getiuservalue(L, index, 1);
    if (type == LUA_TSTRING) return lua_tostring(L, -1);
    uint32_t brief = (uint32_t)lua_tointeger(L, -1);
    struct site site = {brief >> KIND_BITS & ((1U << SOURCE_BITS) - 1),
                        (int32_t)(brief >> (KIND_BITS + SOURCE_BITS))};
    lua_pop(L, 1);
    if (type != LUA_TNUMBER && object) /* its cleanups are still to run */
        push_sentence(rt, L, object_kind_name(rt, object), object_name(rt, object), object->site,
                      "cancelled");
    else
        push_sentence(rt, L, is_promise ? "promise" : rt->kinds[brief & ((1U << KIND_BITS) - 1)]->name,
                      name_at(&rt->vm, L, index), site, "cancelled");
    return lua_tostring(L, -1);
}

void epitaph_pass_on(struct corort *rt, lua_State *L, struct object *object) {
    epitaph_push(rt, L, lua_gettop(L));
    object_push_handle(rt, L, object);
    lua_insert(L, -2);
    lua_setiuservalue(L, -2, 1);
    lua_pop(L, 1);
}
