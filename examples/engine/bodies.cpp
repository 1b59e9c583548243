/* Box2D's bodies for scripts. As in most bindings, each push makes a new proxy. The type's identity tells the
 * runtime which proxies are one body, and a save holds a body by its name. */
#include "engine.h"

#include <cstring>

static const char TYPE[] = "body";

enum field { NAME, POSITION, VELOCITY };
static const char *const FIELDS[] = {"name", "position", "velocity", nullptr};

void body_push(lua_State *L, size_t entity) {
    *static_cast<size_t *>(lua_newuserdatauv(L, sizeof entity, 0)) = entity;
    luaL_setmetatable(L, TYPE);
}

static level::entity &check_entity(lua_State *L, int index) {
    return level_of(L).entities[*static_cast<size_t *>(luaL_checkudata(L, index, TYPE))];
}

static int find_body(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    const auto &entities = level_of(L).entities;
    for (size_t i = 0; i < entities.size(); i++) {
        if (std::strcmp(entities[i].name, name) != 0) continue;
        body_push(L, i);
        return 1;
    }
    return luaL_error(L, "the level has no body called '%s'", name);
}

static int name_of(lua_State *L) {
    lua_pushstring(L, check_entity(L, 1).name);
    return 1;
}

static int get(lua_State *L) {
    const b2Body *body = check_entity(L, 1).body;
    int field = luaL_checkoption(L, 2, nullptr, FIELDS);
    if (field == NAME) return name_of(L);
    vec2_push(L, field == POSITION ? body->GetPosition() : body->GetLinearVelocity());
    return 1;
}

static int set(lua_State *L) {
    b2Body *body = check_entity(L, 1).body;
    int field = luaL_checkoption(L, 2, nullptr, FIELDS);
    luaL_argcheck(L, field != NAME, 2, "a body keeps its name");
    b2Vec2 value = vec2_check(L, 3);
    luaL_argcheck(L, value.IsValid(), 3, "the vector must be finite");
    if (field == POSITION)
        body->SetTransform(value, body->GetAngle());
    else
        body->SetLinearVelocity(value);
    body->SetAwake(true);
    return 0;
}

void bodies_open(lua_State *L) {
    static const luaL_Reg metamethods[] = {{"__index", get}, {"__newindex", set}, {nullptr, nullptr}};
    luaL_newmetatable(L, TYPE);
    luaL_setfuncs(L, metamethods, 0);
    corort_portable_options how = CORORT_INIT(corort_portable_options);
    how.identity = name_of;
    how.pack = name_of;
    how.unpack = find_body;
    corort_portable(L, TYPE, -1, &how);
    lua_pop(L, 1);
    lua_register(L, "find_body", find_body);
}
