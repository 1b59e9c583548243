/* Saving and loading scopes and holds. */
#include "lua/kinds/kinds.h"
#include "lua/runtime/birth.h"
#include "lua/runtime/handle.h"

#include <float.h>

/* Lists the keys whose objects still exist, each followed by its handle. */
static lua_Integer push_keys(struct corort *rt, lua_State *L, const struct object *scope) {
    lua_Integer count = 0;
    lua_newtable(L);
    anchor_push(&rt->anchors, L, scope->body);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        for (int half = 0; half < 2 && object_at(rt, L, -1); half++) {
            lua_pushvalue(L, half - 2);
            lua_rawseti(L, -5, ++count);
        }
    }
    lua_pop(L, 1);
    return count / 2;
}

void scope_persist(struct archive *archive, struct object *scope) {
    lua_State *L = archive->L;
    lua_Integer count = archive_count(archive, scope->body ? push_keys(archive->rt, L, scope) : 0);
    if (archive->loading && count) scope_push_keys(archive->rt, L, scope);
    for (lua_Integer i = 1; i <= 2 * count; i++) {
        if (!archive->loading) lua_rawgeti(L, -1, i);
        archive_value(archive);
        if (!archive->loading || i % 2) continue;
        archive_expect(archive, archive_has_type(archive, ANY_HANDLE));
        lua_rawset(L, -3);
    }
}

/* A loaded hold only notes its clock. It takes effect when it gets its place among the clock's holds. */
void hold_persist(struct archive *archive, struct object *hold) {
    struct corort *rt = archive->rt;
    lua_State *L = archive->L;
    hold->node.hold_scale = archive_number(archive, hold->node.hold_scale, -1, DBL_MAX);
    if (!archive->loading && list_empty(&hold->node.link)) lua_pushnil(L);
    if (!archive->loading && !list_empty(&hold->node.link))
        object_push_any_handle(rt, L, object_of(hold->node.hold_clock->owner));
    archive_value(archive);
    if (!archive->loading) return;
    struct object *scope = archive_has_type(archive, 1U << TYPE_SCOPE) ? object_at(rt, L, -1) : NULL;
    hold->node.hold_clock = scope ? scope_own_clock(rt, L, scope) : NULL;
    object_push_handle(rt, L, hold);
    lua_insert(L, -2);
    lua_setiuservalue(L, -2, 1);
    handle_table_loosen(rt, L, hold);
}
