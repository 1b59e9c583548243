/* The bytes behind rt.buffer. */
#include "fixture.h"

#include <pthread.h>

static int make_ramp(lua_State *caller) {
    size_t size = (size_t)luaL_checkinteger(caller, 1);
    unsigned char *bytes = corort_buffer_write(corort_push_buffer(caller, size));
    for (size_t i = 0; i < size; i++) bytes[i] += (unsigned char)i;
    return 1;
}

static int address_of(lua_State *caller) {
    lua_pushinteger(caller, (lua_Integer)(uintptr_t)corort_buffer_read(corort_to_buffer(caller, 1)));
    return 1;
}

static void bind(void *user, lua_State *state) {
    (void)user;
    lua_register(state, "ramp", make_ramp);
    lua_register(state, "address_of", address_of);
}

static corort_buffer *global_buffer(const char *name) {
    lua_getglobal(L, name);
    corort_buffer *buffer = corort_to_buffer(L, -1);
    lua_pop(L, 1);
    return buffer;
}

RUNTIME_TEST(buffer, made_in_c_starts_zeroed_and_is_an_rt_buffer) {
    bind(NULL, L);
    spawn("local bytes = ramp(4) note(#bytes, bytes:tostring() == '\\0\\1\\2\\3', #ramp(0))");
    NOTED("4 true 0");
}

RUNTIME_TEST(buffer, made_in_lua_is_read_and_written_in_place_until_frozen) {
    spawn("word = rt.buffer('cat')");
    corort_buffer *word = global_buffer("word");
    cr_assert_eq(corort_buffer_size(word), 3);
    *(char *)corort_buffer_write(word) = 'b';
    spawn("note(word:tostring()) word:freeze()");
    NOTED("bat");
    cr_assert_null(corort_buffer_write(word));
    cr_assert_eq(memcmp(corort_buffer_read(word), "bat", 3), 0);
}

RUNTIME_TEST(buffer, other_values_are_not_buffers) {
    spawn("text, signal, file = 'bytes', rt.signal(), io.stdout");
    cr_assert_null(global_buffer("text"));
    cr_assert_null(global_buffer("signal"));
    cr_assert_null(global_buffer("file"));
    cr_assert_null(corort_to_buffer(L, 1));
}

RUNTIME_TEST(buffer, an_impossible_size_raises) {
    bind(NULL, L);
    spawn("note((pcall(ramp, -1)))");
    NOTED("false");
}

static void *release(void *buffer) {
    corort_buffer_release(buffer);
    return NULL;
}

RUNTIME_TEST(buffer, retained_outlives_the_runtime_and_is_released_on_any_thread) {
    spawn("word = rt.buffer('kept')");
    corort_buffer *word = global_buffer("word");
    corort_buffer_retain(word);
    close_runtime();
    cr_assert_eq(memcmp(corort_buffer_read(word), "kept", 4), 0);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, release, word), 0);
    pthread_join(thread, NULL);
}

BARE_TEST(buffer, works_on_workers_and_crosses_without_a_copy_once_frozen) {
    corort_config config = counted_config();
    config.open_worker = bind;
    open_runtime(config);
    bind(NULL, L);
    spawn("local bytes = rt.wait(rt.work(function() return ramp(200) end))\n"
          "local function is_shared()\n"
          "  return rt.wait(rt.work(function(b) return address_of(b) end, bytes)) == address_of(bytes)\n"
          "end\n"
          "note(bytes:get('u8', 199), is_shared()) bytes:freeze() note(is_shared())");
    run_to_end();
    NOTED("199 false true");
}
