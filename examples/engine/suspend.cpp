/* Suspending, as a console does: the whole game is saved in whatever frame it is in, and the next run goes on
 * from there. The scripts have no part in it. The engine adds what only it knows, which is where its bodies
 * are. The same two functions serve snapshots. */
#include "engine.h"

#include <physfs.h>

#include <cstdio>

static const char NAME[] = "suspended.save", PATH[] = "saves/suspended.save";

/* A real engine would keep a key for each player, where the platform keeps secrets. */
static const char KEY[] = "the example's key";

struct saved_entity {
    b2Vec2 position, velocity;
    corort_id scope;
};

static size_t save_level(void *user, void *bytes, size_t capacity) {
    const auto &entities = static_cast<level *>(user)->entities;
    size_t size = entities.size() * sizeof(saved_entity);
    for (size_t i = 0; i < entities.size() && size <= capacity; i++) {
        const b2Body *body = entities[i].body;
        static_cast<saved_entity *>(bytes)[i] = {body->GetPosition(), body->GetLinearVelocity(),
                                                 entities[i].scope};
    }
    return size;
}

static void restore_level(void *user, const void *bytes, size_t size) {
    level &self = *static_cast<level *>(user);
    for (size_t i = 0; i < self.entities.size() && i < size / sizeof(saved_entity); i++) {
        const saved_entity &saved = static_cast<const saved_entity *>(bytes)[i];
        self.entities[i].body->SetTransform(saved.position, 0);
        self.entities[i].body->SetLinearVelocity(saved.velocity);
        self.entities[i].scope =
            corort_is_loading(self.rt) ? corort_loaded_id(self.rt, saved.scope) : saved.scope;
    }
}

void suspend_configure(corort_config &config) {
    config.save_state = save_level;
    config.restore_state = restore_level;
}

static corort_save_options signed_options() {
    corort_save_options options = CORORT_INIT(corort_save_options);
    options.key = KEY;
    return options;
}

bool suspend(corort *rt) {
    corort_save_options options = signed_options();
    corort_buffer *save;
    if (corort_save(rt, &options, &save) != CORORT_OK) {
        std::fprintf(stderr, "%s\n", corort_last_error(rt));
        return false;
    }
    bool is_written = files_write(NAME, corort_buffer_read(save), corort_buffer_size(save));
    corort_buffer_release(save);
    return is_written;
}

bool suspend_push_save(lua_State *L) {
    if (!PHYSFS_exists(PATH)) return false;
    /* The runtime must have seen the present scripts, so that a patch to them takes effect. */
    files_push_script(L, "main.lua");
    for (const level::entity &entity : level_of(L).entities)
        if (entity.script) files_push_script(L, entity.script);
    files_push_contents(L, PATH);
    return true;
}

bool resume(corort *rt) {
    corort_save_options options = signed_options();
    lua_State *L = corort_lua(rt);
    bool has_loaded = corort_load(rt, &options, lua_tostring(L, -1), lua_rawlen(L, -1)) == CORORT_OK;
    lua_pop(L, 1);
    if (!has_loaded) std::fprintf(stderr, "%s\n", corort_last_error(rt));
    return has_loaded && PHYSFS_delete(NAME);
}
