/* Saves of the whole game, as a host makes and loads them. */
#include "fixture.h"

static struct keeping {
    corort_id task, value;
    int score;
} kept;
static int loads;

static size_t save_kept(void *user, void *bytes, size_t capacity) {
    (void)user;
    if (capacity >= sizeof kept) memcpy(bytes, &kept, sizeof kept);
    return sizeof kept;
}

static void restore_kept(void *user, const void *bytes, size_t size) {
    (void)user;
    cr_assert_eq(size, sizeof kept);
    kept = *(const struct keeping *)bytes;
    kept.task = corort_loaded_id(rt, kept.task);
    kept.value = corort_loaded_id(rt, kept.value);
    loads += corort_is_loading(rt);
}

static void open_saveable(void) {
    corort_config config = counted_config();
    config.save_state = save_kept;
    config.restore_state = restore_kept;
    open_runtime(config);
    OK(corort_enable_saves(rt));
}

static corort_buffer *saved;

static corort_status load_saved(const corort_save_options *options) {
    return corort_load(rt, options, corort_buffer_read(saved), corort_buffer_size(saved));
}

/* The bytes outlive their runtime, and the ledger is only for one. */
static void move_to_new_runtime(const char *first_script) {
    OK(corort_save(rt, NULL, &saved));
    size_t size = corort_buffer_size(saved);
    void *bytes = memcpy(malloc(size), corort_buffer_read(saved), size);
    corort_buffer_release(saved);
    OK(corort_abandon(rt));
    close_runtime();
    kept = (struct keeping){0};
    open_saveable();
    if (first_script) spawn(first_script);
    OK(corort_load(rt, NULL, bytes, size));
    free(bytes);
}

BARE_TEST(save, a_game_goes_on_in_a_new_runtime_with_the_hosts_state_and_ids) {
    open_saveable();
    kept.task = spawn("for i = 1, 3 do note(tostring(i)) rt.wait(rt.frames(2)) end");
    lua_pushliteral(L, "treasure");
    OK(corort_retain_value(rt, L, -1, &kept.value));
    lua_pop(L, 1);
    kept.score = 7;
    step(3);
    NOTED("1 2");
    move_to_new_runtime(NULL);
    cr_assert(loads == 1 && kept.score == 7 && !corort_is_loading(rt) && stats().frames == 3);
    cr_assert_eq(state_of(kept.task), CORORT_RUNNING);
    OK(corort_push_handle(rt, L, kept.value));
    cr_assert_str_eq(lua_tostring(L, -1), "treasure");
    lua_pop(L, 1);
    OK(corort_release(rt, kept.value));
    cr_assert_eq(corort_loaded_id(rt, 12345), 0);
    step(1);
    NOTED("3");
}

BARE_TEST(save, a_load_runs_the_cleanups_unless_told_not_to) {
    open_saveable();
    spawn("rt.finally(note) rt.wait(9)");
    OK(corort_save(rt, NULL, &saved));
    OK(load_saved(&(corort_save_options){.no_cleanups = true}));
    NOTED("");
    OK(load_saved(NULL));
    NOTED("cancelled");
    corort_buffer_release(saved);
    OK(corort_abandon(rt));
}

BARE_TEST(save, a_key_signs_it) {
    open_saveable();
    OK(corort_save(rt, &(corort_save_options){.key = "secret"}, &saved));
    REFUSED(FILE, load_saved(NULL));
    CONTAINS(corort_last_error(rt), "another key");
    cr_assert_eq(loads, 0);
    OK(load_saved(&(corort_save_options){.key = "secret"}));
    OK(load_saved(&(corort_save_options){.trust = true}));
    corort_buffer_release(saved);
}

BARE_TEST(save, strings_that_share_a_name_are_not_patches_of_one_another) {
    open_saveable();
    spawn("rt.root:after(0.01, function() note 'timer' end)");
    OK(corort_save(rt, NULL, &saved));
    spawn("note 'once'");
    OK(load_saved(NULL));
    corort_buffer_release(saved);
    step(1);
    NOTED("once timer");

    spawn("rt.wait(0.01) note 'first'");
    move_to_new_runtime("rt.wait(0.01) note 'second'");
    step(1);
    NOTED("first");
}

static void spawn_main(const char *source, const char *name) {
    OK(corort_load_string(rt, L, source, name));
    OK(corort_spawn(rt, L, 0, &(corort_spawn_options){.size = sizeof(corort_spawn_options), .main = true},
                    NULL));
}

BARE_TEST(save, a_main_script_is_not_a_patch_of_the_one_before_it) {
    open_saveable();
    spawn_main("rt.wait(0.01) note 'menu'", "menu.lua");
    OK(corort_save(rt, NULL, &saved));
    spawn_main("rt.wait(0.01) note 'level'", "level.lua");
    OK(load_saved(NULL));
    corort_buffer_release(saved);
    step(1);
    NOTED("menu");
}

static bool drops;

static bool note_lost(void *user, const corort_lost *about) {
    cr_assert_eq(user, &drops);
    cr_assert(about->reason[0] && about->line == 2);
    note(about->kind);
    note(about->name);
    return drops;
}

static void set_module(const char *text) {
    lua_pushstring(L, text);
    lua_setglobal(L, "text");
    spawn("path = path or os.tmpname()\n"
          "io.open(path, 'w'):write(text):close()\n"
          "package.loaded.quest, package.path = nil, path\n"
          "require 'quest'\n"
          "os.remove(path)");
}

BARE_TEST(save, the_host_may_drop_what_cannot_go_on_and_force_a_module) {
    open_saveable();
    set_module("return { run = function()\n rt.wait(9) end }");
    cr_assert_not(luaL_dostring(L, "rt.spawn({ name = 'errand' }, package.loaded.quest.run)"));
    OK(corort_save(rt, NULL, &saved));
    OK(corort_kill_all(rt, NULL, CORORT_SEGMENT_DEFAULT));
    set_module("note 'top' return {}");
    NOTED("top");
    corort_save_options options = {.lost = note_lost, .user = &drops};
    REFUSED(FILE, load_saved(&options));
    NOTED("top task errand");
    drops = true;
    OK(load_saved(&options));
    NOTED("top task errand");
    cr_assert_eq(stats().tasks, 0);
    corort_buffer_release(saved);

    OK(corort_save(rt, NULL, &saved));
    options.force = (const char *const[]){"absent", NULL};
    REFUSED(FILE, load_saved(&options));
    CONTAINS(corort_last_error(rt), "force has 'absent'");
    options.force = (const char *const[]){"quest", NULL};
    OK(load_saved(&options));
    NOTED("top");
    corort_buffer_release(saved);
}

static corort_wait idle(void *user, corort *runtime) {
    (void)user, (void)runtime;
    return corort_wait_next_frame();
}

BARE_TEST(save, a_native_task_is_refused_and_a_hosts_promise_is_busy) {
    open_saveable();
    corort_task task;
    OK(corort_spawn_native(rt, idle, &(corort_spawn_options){.name = "blinker"}, &task));
    REFUSED(STATE, corort_save(rt, NULL, &saved));
    CONTAINS(corort_last_error(rt), "blinker");
    cr_assert_null(saved);
    OK(corort_kill(rt, task));

    corort_promise *promise = corort_push_promise(L);
    lua_setglobal(L, "loading");
    REFUSED(BUSY, corort_save(rt, NULL, &saved));
    CONTAINS(corort_last_error(rt), "'loading'");
    corort_promise_resolve(promise, NULL, 0);
    step(1);
    OK(corort_save(rt, NULL, &saved));
    corort_buffer_release(saved);
}

static int save_from_script(lua_State *state) {
    (void)state;
    REFUSED(STATE, corort_save(rt, NULL, &saved));
    note("refused");
    return 0;
}

BARE_TEST(save, wrong_calls_are_refused) {
    open_saveable();
    REFUSED(ARGUMENT, corort_save(rt, NULL, NULL));
    REFUSED(ARGUMENT, corort_save(rt, &(corort_save_options){.size = 3}, &saved));
    REFUSED(ARGUMENT, corort_save(rt, &(corort_save_options){.key = ""}, &saved));
    REFUSED(ARGUMENT, corort_load(rt, NULL, NULL, 0));
    REFUSED(FILE, corort_load(rt, NULL, "", 0));
    REFUSED(FILE, corort_load(rt, &(corort_save_options){.path = "no/such/file"}, NULL, 0));
    REFUSED(FILE, corort_save(rt, &(corort_save_options){.path = "no/such/file"}, NULL));
    RETURNS(ARGUMENT, corort_save(NULL, NULL, &saved));
    lua_register(L, "save_now", save_from_script);
    spawn("save_now()");
    NOTED("refused");
}
