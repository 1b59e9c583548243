/* The level: each entity has a body, and may have a script that runs in a scope and a sandbox of its own. */
#include "engine.h"

struct blueprint {
    const char *name, *script;
    b2BodyType type;
    float x, y, half_width, half_height;
};

static const blueprint BLUEPRINTS[] = {
    {"ground", nullptr, b2_staticBody, 0, -1, 50, 1},
    {"gate", "entities/gate.lua", b2_kinematicBody, 2, 2, 0.25F, 2},
    {"crate", "entities/crate.lua", b2_dynamicBody, 0, 0.25F, 0.25F, 0.25F},
};

void entities_create(level &level) {
    for (const blueprint &blueprint : BLUEPRINTS) {
        b2BodyDef definition;
        definition.type = blueprint.type;
        definition.position.Set(blueprint.x, blueprint.y);
        definition.fixedRotation = true;
        b2Body *body = level.physics.CreateBody(&definition);
        b2PolygonShape box;
        box.SetAsBox(blueprint.half_width, blueprint.half_height);
        body->CreateFixture(&box, 1)->SetFriction(2);
        level.entities.push_back({blueprint.name, blueprint.script, body, 0});
    }
}

/* The script reads the globals through its sandbox, and its own globals stay there. */
static void push_sandbox(lua_State *L, size_t entity) {
    lua_newtable(L);
    body_push(L, entity);
    lua_setfield(L, -2, "self");
    lua_createtable(L, 0, 1);
    lua_pushglobaltable(L);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
}

static void start(lua_State *L, size_t index) {
    corort *rt = corort_from_lua(L);
    level::entity &entity = level_of(L).entities[index];
    files_push_script(L, entity.script);
    push_sandbox(L, index);
    lua_setupvalue(L, -2, 1);

    corort_scope_options scope = CORORT_INIT(corort_scope_options);
    scope.name = entity.name;
    corort_status status = corort_create_scope(rt, &scope, &entity.scope);
    corort_spawn_options task = CORORT_INIT(corort_spawn_options);
    task.name = entity.script;
    task.owner = entity.scope;
    if (status != CORORT_OK || corort_spawn(rt, L, 0, &task, nullptr) != CORORT_OK)
        luaL_error(L, "%s", corort_last_error(rt));
}

void entities_start(lua_State *L) {
    const auto &entities = level_of(L).entities;
    for (size_t i = 0; i < entities.size(); i++)
        if (entities[i].script) start(L, i);
}
