#include "lua/vm/layout.h"

#include <string.h>

/* ---- Scratch states ---- */

static void *allocate_in_scratch_state(void *user, void *block, size_t old_size, size_t new_size) {
    struct scratch_state *scratch_state = user;
    size_t units = new_size / sizeof(union max_align) + 1;
    if (!new_size || units > COUNT_OF(scratch_state->memory) - SCRATCH_STATE_REACH / sizeof(union max_align) -
                                 scratch_state->used)
        return NULL;
    void *fresh = &scratch_state->memory[scratch_state->used];
    scratch_state->used += units;
    return block ? memcpy(fresh, block, old_size < new_size ? old_size : new_size) : fresh;
}

lua_State *scratch_state_open(struct scratch_state *scratch_state) {
    return vm_new_bare_state(allocate_in_scratch_state, scratch_state);
}

struct scratch_state *scratch_state_of(lua_State *L) {
    void *scratch_state;
    lua_getallocf(L, &scratch_state);
    return scratch_state;
}

bool scratch_state_has(lua_State *L, const void *address) {
    const struct scratch_state *scratch_state = scratch_state_of(L);
    return (uintptr_t)address >= (uintptr_t)scratch_state->memory &&
           (uintptr_t)address < (uintptr_t)&scratch_state->memory[scratch_state->used];
}

bool scratch_state_test(lua_CFunction test) {
    struct scratch_state scratch_state = {0};
    lua_State *L = scratch_state_open(&scratch_state);
    if (!L) return false;
    lua_gc(L, LUA_GCSTOP);
    lua_pushcfunction(L, test);
    bool holds = lua_pcall(L, 0, 1, 0) == LUA_OK && lua_toboolean(L, -1);
    lua_close(L);
    return holds;
}

/* ---- Testing the layout ---- */

/* Each test does something through Lua's API, and looks for the effect where layout.h expects it. */

/* In an amalgamation, the macros of shortcuts.h may apply to this file too. The tests still reach Lua's own
 * functions, because this is false until they have passed. */
bool layout_holds;

enum { ITEMS = 2, FIELD_BITS = 2, FIELDS = 3 };

static const struct raw_thread *as_thread(lua_State *L) {
    return (const void *)L;
}

static bool has_call_records(lua_State *L) {
    const struct raw_thread *thread = as_thread(L);
    lua_Debug frame;
    if (!scratch_state_has(L, thread->call) || !scratch_state_has(L, thread->top) ||
        !lua_getstack(L, 0, &frame))
        return false;
    const struct raw_call *call = thread->call;
    if (call != vm_call_address(&frame) || !scratch_state_has(L, call->function) ||
        call->previous != &thread->first_call || thread->first_call.previous ||
        thread->first_call.function != thread->stack || thread->top != call->function + 1 ||
        call->top != thread->top + LUA_MINSTACK)
        return false;
    return lua_checkstack(L, LUA_MINSTACK + 1) && call->top == thread->top + LUA_MINSTACK + 1 &&
           scratch_state_has(L, thread->stack_end) && thread->stack_end > call->top;
}

/* Returns the value on top of the stack, or NULL unless it is in the expected slot and has `tag`. */
static const union any_value *pushed(lua_State *L, int tag) {
    const struct raw_value *slot = as_thread(L)->call->function + lua_gettop(L);
    return slot + 1 == as_thread(L)->top && slot->tag == tag ? &slot->as : NULL;
}

static bool is_pushed_object(lua_State *L, int tag) {
    return pushed(L, tag) && scratch_state_has(L, pushed(L, tag)->pointer);
}

static int yield_at_once(lua_State *L) {
    return lua_yield(L, 0);
}

static bool has_plain_values(lua_State *L) {
    lua_pushnil(L);
    bool holds = pushed(L, LUA_TNIL);
    lua_pushboolean(L, false);
    holds &= pushed(L, RAW_FALSE) != NULL;
    lua_pushboolean(L, true);
    holds &= pushed(L, RAW_TRUE) != NULL;
    lua_pushinteger(L, LUA_MININTEGER + 1);
    holds &= pushed(L, RAW_INTEGER) && pushed(L, RAW_INTEGER)->integer == LUA_MININTEGER + 1;
    lua_pushnumber(L, 0.5);
    holds &= pushed(L, RAW_FLOAT) && pushed(L, RAW_FLOAT)->number == 0.5;
    lua_pushlightuserdata(L, L);
    holds &= pushed(L, LUA_TLIGHTUSERDATA) && pushed(L, LUA_TLIGHTUSERDATA)->pointer == L;
    lua_pushcfunction(L, yield_at_once);
    return holds && pushed(L, RAW_BARE_FUNCTION) && pushed(L, RAW_BARE_FUNCTION)->function == yield_at_once;
}

static bool has_status(lua_State *L) {
    lua_State *thread = lua_newthread(L);
    int results;
    lua_pushcfunction(thread, yield_at_once);
    return as_thread(thread)->flags[VM_STATUS_BYTE] == LUA_OK &&
           lua_resume(thread, L, 0, &results) == LUA_YIELD &&
           as_thread(thread)->flags[VM_STATUS_BYTE] == LUA_YIELD;
}

static int do_nothing(lua_State *L) {
    (void)L;
    return 0;
}

static bool has_slots_to_close(lua_State *L) {
    bool holds = as_thread(L)->to_close == as_thread(L)->stack;
    lua_newtable(L);
    lua_pushcfunction(L, do_nothing);
    lua_setfield(L, -2, "__close");
    lua_pushvalue(L, -1);
    lua_setmetatable(L, -2);
    lua_toclose(L, -1);
    holds &= as_thread(L)->to_close == as_thread(L)->top - 1;
    lua_closeslot(L, -1);
    lua_pop(L, 1);
    return holds;
}

static bool has_closures(lua_State *L) {
    if (luaL_loadstring(L, "") != LUA_OK || !is_pushed_object(L, RAW_LUA_FUNCTION)) return false;
    const struct raw_closure *closure = pushed(L, RAW_LUA_FUNCTION)->pointer;
    bool holds = closure->upvalue_count == 1 && closure->upvalues[0] == lua_upvalueid(L, -1, 1) &&
                 scratch_state_has(L, closure->upvalues[0]->value) &&
                 closure->upvalues[0]->value->tag == RAW_TABLE;
    lua_pop(L, 1);
    return holds;
}

static bool has_items(lua_State *L, const struct raw_table *table) {
    for (int i = 1; i <= ITEMS; i++) {
        lua_pushinteger(L, -i);
        lua_rawseti(L, -2, i);
    }
    bool holds = table->array_size == ITEMS && scratch_state_has(L, table->array);
    for (size_t index = 0; holds && index < ITEMS; index++)
        holds = scratch_state_has(L, raw_item(table, index)) && *raw_item_tag(table, index) == RAW_INTEGER &&
                raw_item(table, index)->integer == -(lua_Integer)index - 1;
    return holds;
}

/* When Lua is asked for a length, it may store that length in `array_size`. It must then set
 * LACKS_ARRAY_SIZE. */
static bool flags_inexact_array_size(lua_State *L) {
    lua_createtable(L, 4, 0);
    for (int i = 1; i <= 3; i++) {
        lua_pushinteger(L, i);
        lua_rawseti(L, -2, i);
    }
    const struct raw_table *table = lua_topointer(L, -1);
    bool holds = !(table->lacks & LACKS_ARRAY_SIZE) && lua_rawlen(L, -1) == 3 &&
                 (table->array_size == 4 || table->lacks & LACKS_ARRAY_SIZE);
    lua_pop(L, 1);
    return holds;
}

/* Checks that each collision chain ends within the table, so that raw_find is safe to call. */
static bool has_chains(lua_State *L, const struct raw_table *table) {
    if (table->field_bits != FIELD_BITS || !scratch_state_has(L, table->fields)) return false;
    for (int first = 0; first < 1 << FIELD_BITS; first++) {
        long long at = first;
        for (int steps = 0; table->fields[at].next; steps++) {
            at += table->fields[at].next;
            if (at < 0 || at >= 1 << FIELD_BITS || steps == FIELDS) return false;
        }
    }
    return true;
}

/* Leaves a table on top of the stack, for has_userdata. */
static bool has_tables(lua_State *L) {
    lua_createtable(L, ITEMS, 1 << FIELD_BITS);
    const struct raw_table *table = lua_topointer(L, -1);
    if (!is_pushed_object(L, RAW_TABLE) || pushed(L, RAW_TABLE)->pointer != table || !has_items(L, table))
        return false;
    for (int i = 0; i < FIELDS; i++) {
        const char *text = lua_pushfstring(L, "%d", i);
        if (!is_pushed_object(L, RAW_SHORT_STRING)) return false;
        const struct raw_string *key = pushed(L, RAW_SHORT_STRING)->pointer;
        if (key->text != text || key->length != 1) return false;
        lua_pushinteger(L, i);
        lua_rawset(L, -3);
        const struct raw_field *field = has_chains(L, table) ? raw_find(table, key) : NULL;
        if (!field || field->tag != RAW_INTEGER || field->value.integer != i) return false;
    }
    return true;
}

static bool has_object_keys(lua_State *L) {
    enum { TABLES = 8 };
    bool holds = true;
    for (int i = 0; holds && i < TABLES * FIELDS; i++) {
        if (i % FIELDS == 0) lua_createtable(L, 0, 1 << FIELD_BITS);
        const struct raw_table *table = lua_topointer(L, -1);
        lua_newtable(L);
        const void *key = lua_topointer(L, -1);
        lua_pushboolean(L, true);
        lua_rawset(L, -3);
        holds = has_chains(L, table) && raw_find_object(table, key, RAW_TABLE);
        if (i % FIELDS == FIELDS - 1) lua_pop(L, 1);
    }
    return holds;
}

/* Needs a table on top of the stack. Leaves a userdata that has user values on top, for has_marks. */
static bool has_userdata(lua_State *L) {
    int metatable = lua_gettop(L);
    const struct raw_table *table = lua_topointer(L, metatable);
    bool holds = !(table->lacks & LACKS_FINALIZER);
    for (int count = 0; holds && count <= 2; count++) {
        void *data = lua_newuserdatauv(L, 1, count);
        if (!is_pushed_object(L, RAW_USERDATA)) return false;
        struct raw_userdata *userdata = pushed(L, RAW_USERDATA)->pointer;
        if (userdata->value_count != count || raw_data(userdata) != data || userdata->metatable) return false;
        lua_pushvalue(L, metatable);
        lua_setmetatable(L, -2);
        lua_pushinteger(L, count);
        lua_setiuservalue(L, -2, count);
        const struct raw_value *last = count ? &userdata->values[count - 1].value : NULL;
        holds = userdata->metatable == table && table->lacks & LACKS_FINALIZER &&
                (!last || (last->tag == RAW_INTEGER && last->as.integer == count));
    }
    return holds;
}

/* An object that survives a change to generational mode is black, until a new object is stored in it. */
static bool has_marks(lua_State *L) {
    const struct raw_userdata *userdata = pushed(L, RAW_USERDATA)->pointer;
    lua_createtable(L, 1, 0);
    const struct raw_table *table = lua_topointer(L, -1);
    bool holds = table->marks & MARK_WHITE && !(table->marks & MARK_BLACK);
    lua_gc(L, LUA_GCGEN, 0, 0);
    holds &= table->marks & MARK_BLACK && userdata->marks & MARK_BLACK;
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -3, 1);
    lua_setiuservalue(L, -3, 1);
    return holds && !(table->marks & MARK_BLACK) && !(userdata->marks & MARK_BLACK);
}

static int look_at_layout(lua_State *L) {
    lua_pushboolean(L, has_call_records(L) && has_plain_values(L) && has_status(L) && has_slots_to_close(L) &&
                           has_closures(L) && has_tables(L) && has_object_keys(L) &&
                           flags_inexact_array_size(L) && has_userdata(L) && has_marks(L));
    return 1;
}

bool layout_is_as_expected(void) {
    return scratch_state_test(look_at_layout);
}
