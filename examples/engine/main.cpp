/* host_engine [--suspend | --rollback] PAK SAVE_FOLDER [PATCH] plays the game in the pak, with no window and
 * as fast as it can. A patch is mounted in front of the pak once the game is under way, and its scripts are
 * reloaded. With
 * --suspend, the run ends while the crate is in the air, and the next one goes on from that frame. With
 * --rollback, the game goes back once from there to its start, when the job that aims the crate was under
 * way. */
#include "engine.h"

#include <physfs.h>

#include <cstdio>
#include <cstring>

static constexpr double STEP = 1.0 / 60;
static constexpr uint64_t PATCH_FRAME = 6;

enum class mode { plain, suspend, rollback };

static bool complain(const char *subject) {
    std::fprintf(stderr, "%s: %s\n", subject, PHYSFS_getErrorByCode(PHYSFS_getLastErrorCode()));
    return false;
}

static bool mount(const char *program, const char *pak, const char *saves) {
    if (!PHYSFS_init(program)) return complain("PhysFS");
    if (!PHYSFS_mount(pak, "/", true)) return complain(pak);
    if (!PHYSFS_setWriteDir(saves) || !PHYSFS_mount(saves, "saves", true)) return complain(saves);
    return true;
}

/* A worker gets vectors, but no bodies: those belong to the main thread. */
static void open_worker(void *, lua_State *L) {
    vec2_open(L);
}

/* Returns the save of a suspended game, if there is one. */
static int start_game(lua_State *L) {
    corort *rt = corort_from_lua(L);
    bool expects_patch = lua_toboolean(L, 1);
    files_open(L);
    vec2_open(L);
    bodies_open(L);
    if (corort_enable_saves(rt) != CORORT_OK) luaL_error(L, "%s", corort_last_error(rt));
    if (expects_patch) files_watch(L);
    if (suspend_push_save(L)) return 1;
    entities_start(L);

    corort_spawn_options options = CORORT_INIT(corort_spawn_options);
    options.name = "main";
    options.main = true;
    files_push_script(L, "main.lua");
    if (corort_spawn(rt, L, 0, &options, nullptr) != CORORT_OK) luaL_error(L, "%s", corort_last_error(rt));
    return 0;
}

static void run_frame(corort *rt, level &level) {
    int steps = 0;
    corort_begin_frame(rt, STEP, &steps);
    while (steps--) {
        corort_run_segment(rt, CORORT_SEGMENT_FIXED);
        level.physics.Step(static_cast<float>(STEP), 8, 3);
    }
    corort_end_frame(rt);
}

static int fail(corort *rt) {
    std::fprintf(stderr, "%s\n", corort_last_error(rt));
    return 1;
}

/* Returns the exit status. */
static int play(corort *rt, level &level, const char *patch, mode mode) {
    lua_State *L = corort_lua(rt);
    lua_pushcfunction(L, start_game);
    lua_pushboolean(L, patch != nullptr);
    if (lua_pcall(L, 1, 1, 0) != LUA_OK) {
        std::fprintf(stderr, "%s\n", lua_tostring(L, -1));
        return 1;
    }
    if (lua_isstring(L, -1) && !resume(rt)) return 1;
    if (mode == mode::rollback && corort_snapshot_take(rt, &level.checkpoint) != CORORT_OK) return fail(rt);
    /* Nobody is watching, so any script's error ends the run. */
    corort_stats stats = CORORT_INIT(corort_stats);
    while (corort_get_stats(rt, &stats) == CORORT_OK && !stats.errors && corort_has_work(rt)) {
        if (patch && stats.frames == PATCH_FRAME && !PHYSFS_mount(patch, "/", false)) return !complain(patch);
        run_frame(rt, level);
        bool is_in_the_air = level.entities.back().body->GetPosition().y > 1;
        if (is_in_the_air && mode == mode::rollback) {
            if (corort_snapshot_restore(rt, level.checkpoint) != CORORT_OK) return fail(rt);
            std::puts("rolled back");
            mode = mode::plain;
        } else if (is_in_the_air && mode == mode::suspend) {
            bool is_saved = suspend(rt);
            corort_abandon(rt); /* Nothing has ended, so no cleanup is to run. */
            return !is_saved;
        }
    }
    return stats.errors ? 1 : stats.quit_code;
}

int main(int count, char **words) {
    const char *program = words[0];
    mode mode = mode::plain;
    if (count > 1 && std::strcmp(words[1], "--suspend") == 0) mode = mode::suspend;
    if (count > 1 && std::strcmp(words[1], "--rollback") == 0) mode = mode::rollback;
    if (mode != mode::plain) count--, words++;
    if (count != 3 && count != 4) {
        std::fputs("usage: host_engine [--suspend | --rollback] PAK SAVE_FOLDER [PATCH]\n", stderr);
        return 2;
    }
    if (!mount(program, words[1], words[2])) return 1;
    level level;
    entities_create(level);

    corort_config config = CORORT_INIT(corort_config);
    config.user = &level;
    config.libraries = CORORT_LIBS_GAME;
    config.open_worker = open_worker;
    config.fixed_step = STEP;
    config.rewindable = mode == mode::rollback;
    suspend_configure(config);
    int status = 1;
    if (corort_create(&config, &level.rt) == CORORT_OK) {
        status = play(level.rt, level, words[3], mode);
        corort_snapshot_free(level.checkpoint);
        corort_destroy(level.rt); /* Cleanups may still use bodies and files. */
    } else {
        std::fprintf(stderr, "%s\n", corort_last_error(nullptr));
    }
    PHYSFS_deinit();
    return status;
}
