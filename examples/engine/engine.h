/* The parts of a small engine. Lua's errors skip destructors, so no binding holds an object that has one. */
#ifndef ENGINE_H
#define ENGINE_H

#include <box2d/box2d.h>
#include <corort/corort.h>
extern "C" {
#include <lauxlib.h>
}

#include <vector>

/* Scripts name a body by its index here, never by its address, so a save can hold one. */
struct level {
    struct entity {
        const char *name;
        const char *script; /* Its path in the pak, or NULL. */
        b2Body *body;
        corort_id scope; /* It owns all that the script starts. */
    };
    b2World physics{b2Vec2(0, -10)};
    std::vector<entity> entities;
    corort *rt = nullptr;
    corort_snapshot *checkpoint = nullptr;
};

inline level &level_of(lua_State *L) {
    return *static_cast<level *>(corort_user(corort_from_lua(L)));
}

/* Every function below that takes a Lua state may raise. */

/* ---- files.cpp ---- */

/* Makes the pak the only source of modules, and adds the module engine.slot. */
void files_open(lua_State *L);
/* Has the scripts reloaded when they change in the pak. Call it before any of them is loaded. */
void files_watch(lua_State *L);
const char *files_push_contents(lua_State *L, const char *path);
/* Replaces a file in the folder of saves. */
bool files_write(const char *name, const void *bytes, size_t size);
/* Compiles a script from the pak, and pushes it. */
void files_push_script(lua_State *L, const char *path);

/* ---- vec2.cpp ---- */

/* Adds the global function vec2. It also works in a worker's state. */
void vec2_open(lua_State *L);
void vec2_push(lua_State *L, b2Vec2 value);
b2Vec2 vec2_check(lua_State *L, int index);

/* ---- bodies.cpp ---- */

/* Adds the global function find_body. */
void bodies_open(lua_State *L);
/* Pushes a new proxy for the body of an entity. */
void body_push(lua_State *L, size_t entity);

/* ---- entities.cpp ---- */

void entities_create(level &level);
/* Starts the script of each entity, in a scope and an _ENV of its own. */
void entities_start(lua_State *L);

/* ---- suspend.cpp ---- */

void suspend_configure(corort_config &config);
/* Saves the whole game. Call it between frames. */
bool suspend(corort *rt);
/* Pushes the save of a game that was suspended, or returns false if there is none. */
bool suspend_push_save(lua_State *L);
/* Pops that save, and loads it. */
bool resume(corort *rt);

#endif
