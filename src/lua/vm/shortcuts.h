/* Shortcuts: inline versions of the most frequent functions of Lua's API. Each of those functions is a few
 * instructions behind a call that costs several times as much. Together such calls would be a third of the
 * cost of a wait or a start.
 *
 * The macros at the end redirect lua_x to fast_x in every file that includes this header, and each fast_x
 * means the same as Lua's function. It takes the fast path only if the layout holds (layout.h), and only in
 * the usual case. Everything else goes to Lua, including any store that needs a write barrier.
 *
 * There is one difference: lua_pop, and so lua_settop with a negative index, closes nothing. Do not use it on
 * a slot that lua_toclose has marked. */
#ifndef CORORT_LUA_VM_SHORTCUTS_H
#define CORORT_LUA_VM_SHORTCUTS_H

#include "base/compiler.h"
#include "lua/vm/layout.h"

static ALWAYS_INLINE struct raw_thread *raw_thread_of(lua_State *L) {
    return (void *)L;
}

/* Returns the stack slot at `index`. Returns NULL for a pseudo-index, for an index above the top, and if
 * there are no shortcuts. */
static ALWAYS_INLINE struct raw_value *raw_slot(lua_State *L, int index) {
    if (!HAS_SHORTCUTS || UNLIKELY(index <= LUA_REGISTRYINDEX)) return NULL;
    struct raw_thread *thread = raw_thread_of(L);
    struct raw_value *slot = (index < 0 ? thread->top : thread->call->function) + index;
    ASSUME(slot);
    return index < 0 || LIKELY(slot < thread->top) ? slot : NULL;
}

/* Returns the object in the slot at `index` if the slot has `tag`. Returns NULL otherwise, and wherever
 * raw_slot does. */
static ALWAYS_INLINE void *raw_object(lua_State *L, int index, int tag) {
    const struct raw_value *slot = raw_slot(L, index);
    if (!slot || UNLIKELY(slot->tag != tag)) return NULL;
    ASSUME(slot->as.pointer);
    return slot->as.pointer;
}

static ALWAYS_INLINE void raw_set(struct raw_value *slot, union any_value value, int tag) {
    slot->as = value;
    slot->tag = (unsigned char)tag;
}

/* Pushes a value, and returns its Lua type. */
static ALWAYS_INLINE int raw_push(lua_State *L, union any_value value, int tag) {
    INVARIANT(raw_thread_of(L)->top < raw_thread_of(L)->stack_end + SPARE_SLOTS);
    raw_set(raw_thread_of(L)->top++, value, tag);
    return tag & RAW_TYPE;
}

static inline int raw_push_value(lua_State *L, const struct raw_value *value) {
    return raw_push(L, value->as, value->tag);
}

/* Returns whether the value on top can be stored, without a write barrier, in an object that has `marks`. */
static ALWAYS_INLINE bool raw_can_store(lua_State *L, unsigned marks) {
    return LIKELY(!(marks & MARK_BLACK)) || !(raw_thread_of(L)->top[-1].tag & RAW_COLLECTED);
}

static ALWAYS_INLINE void raw_pop_into(lua_State *L, union any_value *value, unsigned char *tag) {
    const struct raw_value *top = --raw_thread_of(L)->top;
    *value = top->as;
    *tag = top->tag;
}

/* Sets the metatable of the userdata on top. Returns false if Lua must do it, because the metatable may have
 * a __gc or a write barrier is needed. */
static ALWAYS_INLINE bool raw_try_set_metatable(lua_State *L, struct raw_table *metatable) {
    if (!(metatable->lacks & LACKS_FINALIZER)) return false;
    struct raw_userdata *userdata = raw_thread_of(L)->top[-1].as.pointer;
    if (userdata->marks & MARK_BLACK) return false;
    userdata->metatable = metatable;
    return true;
}

#if SHORTCUTS_ARE_BUILT

/* ---- The stack ---- */

static ALWAYS_INLINE int fast_gettop(lua_State *L) {
    if (!HAS_SHORTCUTS) return lua_gettop(L);
    return (int)(raw_thread_of(L)->top - raw_thread_of(L)->call->function) - 1;
}

static ALWAYS_INLINE void fast_settop(lua_State *L, int index) {
    struct raw_thread *thread = raw_thread_of(L);
    if (HAS_SHORTCUTS && index < 0)
        thread->top += index + 1;
    else if (HAS_SHORTCUTS && LIKELY(thread->call->function + index < thread->top) &&
             LIKELY(thread->to_close <= thread->call->function))
        thread->top = thread->call->function + index + 1;
    else
        lua_settop(L, index);
}

static ALWAYS_INLINE int fast_checkstack(lua_State *L, int count) {
    struct raw_thread *thread = raw_thread_of(L);
    if (!HAS_SHORTCUTS || UNLIKELY(thread->stack_end - thread->top <= count)) return lua_checkstack(L, count);
    if (thread->call->top < thread->top + count) thread->call->top = thread->top + count;
    return 1;
}

static ALWAYS_INLINE void fast_pushvalue(lua_State *L, int index) {
    const struct raw_value *slot = raw_slot(L, index);
    if (slot)
        raw_push(L, slot->as, slot->tag);
    else
        lua_pushvalue(L, index);
}

static ALWAYS_INLINE void fast_copy(lua_State *L, int from, int to) {
    struct raw_value *source = raw_slot(L, from), *target = raw_slot(L, to);
    if (source && target)
        raw_set(target, source->as, source->tag);
    else
        lua_copy(L, from, to);
}

/* The fast path is for a rotation by one, which is what lua_insert and lua_remove use. */
static inline void fast_rotate(lua_State *L, int index, int count) {
    struct raw_value *first = count == 1 || count == -1 ? raw_slot(L, index) : NULL;
    if (!first) {
        lua_rotate(L, index, count);
        return;
    }
    struct raw_value *last = raw_thread_of(L)->top - 1, *at = count > 0 ? last : first, moved = *at;
    for (struct raw_value *end = count > 0 ? first : last; at != end; at -= count)
        raw_set(at, at[-count].as, at[-count].tag);
    raw_set(at, moved.as, moved.tag);
}

static ALWAYS_INLINE void fast_xmove(lua_State *from, lua_State *to, int count) {
    if (HAS_SHORTCUTS && LIKELY(count == 1)) {
        const struct raw_value *top = --raw_thread_of(from)->top;
        raw_push(to, top->as, top->tag);
    } else {
        lua_xmove(from, to, count);
    }
}

static ALWAYS_INLINE int fast_status(lua_State *L) {
    return HAS_SHORTCUTS ? raw_thread_of(L)->flags[VM_STATUS_BYTE] : lua_status(L);
}

/* ---- Plain values ---- */

#define DEFINE_PUSH(name, type, field, tag)                                                                  \
    static ALWAYS_INLINE void fast_##name(lua_State *L, type value) {                                        \
        if (HAS_SHORTCUTS)                                                                                   \
            raw_push(L, (union any_value){.field = value}, tag);                                             \
        else                                                                                                 \
            lua_##name(L, value);                                                                            \
    }
DEFINE_PUSH(pushboolean, int, integer, value ? RAW_TRUE : RAW_FALSE)
DEFINE_PUSH(pushinteger, lua_Integer, integer, RAW_INTEGER)
DEFINE_PUSH(pushnumber, lua_Number, number, RAW_FLOAT)
DEFINE_PUSH(pushlightuserdata, void *, pointer, LUA_TLIGHTUSERDATA)
#undef DEFINE_PUSH

static ALWAYS_INLINE void fast_pushcclosure(lua_State *L, lua_CFunction function, int upvalues) {
    if (!upvalues && HAS_SHORTCUTS)
        raw_push(L, (union any_value){.function = function}, RAW_BARE_FUNCTION);
    else
        lua_pushcclosure(L, function, upvalues);
}

static ALWAYS_INLINE void fast_pushnil(lua_State *L) {
    if (HAS_SHORTCUTS)
        raw_push(L, (union any_value){0}, LUA_TNIL);
    else
        lua_pushnil(L);
}

static ALWAYS_INLINE int fast_type(lua_State *L, int index) {
    if (!HAS_SHORTCUTS || UNLIKELY(index <= LUA_REGISTRYINDEX)) return lua_type(L, index);
    const struct raw_value *slot = raw_slot(L, index);
    return slot ? slot->tag & RAW_TYPE : LUA_TNONE;
}

static ALWAYS_INLINE int fast_isinteger(lua_State *L, int index) {
    if (!HAS_SHORTCUTS || UNLIKELY(index <= LUA_REGISTRYINDEX)) return lua_isinteger(L, index);
    const struct raw_value *slot = raw_slot(L, index);
    return slot && slot->tag == RAW_INTEGER;
}

static ALWAYS_INLINE lua_Integer fast_tointegerx(lua_State *L, int index, int *is_number) {
    const struct raw_value *slot = is_number ? NULL : raw_slot(L, index);
    return slot && LIKELY(slot->tag == RAW_INTEGER) ? slot->as.integer : lua_tointegerx(L, index, is_number);
}

static ALWAYS_INLINE lua_Number fast_tonumberx(lua_State *L, int index, int *is_number) {
    const struct raw_value *slot = is_number ? NULL : raw_slot(L, index);
    if (slot && slot->tag == RAW_FLOAT) return slot->as.number;
    return slot && slot->tag == RAW_INTEGER ? (lua_Number)slot->as.integer
                                            : lua_tonumberx(L, index, is_number);
}

static ALWAYS_INLINE const char *fast_tolstring(lua_State *L, int index, size_t *length) {
    const struct raw_string *string = raw_object(L, index, RAW_SHORT_STRING);
    if (!string) return lua_tolstring(L, index, length);
    if (length) *length = string->length;
    return string->text;
}

/* ---- Userdata ---- */

static ALWAYS_INLINE void *fast_touserdata(lua_State *L, int index) {
    struct raw_userdata *userdata = raw_object(L, index, RAW_USERDATA);
    if (userdata) return raw_data(userdata);
    const struct raw_value *slot = raw_slot(L, index);
    return slot && slot->tag == LUA_TLIGHTUSERDATA ? slot->as.pointer : lua_touserdata(L, index);
}

static ALWAYS_INLINE const void *fast_topointer(lua_State *L, int index) {
    const struct raw_value *slot = raw_slot(L, index);
    bool is_itself = slot && slot->tag & RAW_COLLECTED && slot->tag != RAW_USERDATA;
    return is_itself ? slot->as.pointer : lua_topointer(L, index);
}

static ALWAYS_INLINE int fast_getiuservalue(lua_State *L, int index, int number) {
    const struct raw_userdata *userdata = raw_object(L, index, RAW_USERDATA);
    if (!userdata || UNLIKELY((unsigned)number - 1 >= userdata->value_count))
        return lua_getiuservalue(L, index, number);
    const struct raw_value *value = &userdata->values[number - 1].value;
    return raw_push(L, value->as, value->tag);
}

static ALWAYS_INLINE int fast_setiuservalue(lua_State *L, int index, int number) {
    struct raw_userdata *userdata = raw_object(L, index, RAW_USERDATA);
    if (!userdata || UNLIKELY((unsigned)number - 1 >= userdata->value_count) ||
        !raw_can_store(L, userdata->marks))
        return lua_setiuservalue(L, index, number);
    struct raw_value *value = &userdata->values[number - 1].value;
    raw_pop_into(L, &value->as, &value->tag);
    return 1;
}

/* ---- Tables ---- */

static ALWAYS_INLINE int fast_rawgeti(lua_State *L, int index, lua_Integer key) {
    const struct raw_table *table = raw_object(L, index, RAW_TABLE);
    if (!table || UNLIKELY((lua_Unsigned)key - 1 >= table->array_size)) return lua_rawgeti(L, index, key);
    int tag = *raw_item_tag(table, (size_t)key - 1);
    /* An empty item has a special variant of nil, which must not reach the stack. */
    return raw_push(L, *raw_item(table, (size_t)key - 1), tag & RAW_TYPE ? tag : LUA_TNIL);
}

static ALWAYS_INLINE void fast_rawseti(lua_State *L, int index, lua_Integer key) {
    const struct raw_table *table = raw_object(L, index, RAW_TABLE);
    if (table && LIKELY((lua_Unsigned)key - 1 < table->array_size) && raw_can_store(L, table->marks))
        raw_pop_into(L, raw_item(table, (size_t)key - 1), raw_item_tag(table, (size_t)key - 1));
    else
        lua_rawseti(L, index, key);
}

static ALWAYS_INLINE int fast_gettable(lua_State *L, int index) {
    const struct raw_table *table = raw_object(L, index, RAW_TABLE);
    const struct raw_string *key = raw_object(L, -1, RAW_SHORT_STRING);
    const struct raw_field *field = table && key ? raw_find(table, key) : NULL;
    if (!field) return lua_gettable(L, index);
    raw_set(raw_thread_of(L)->top - 1, field->value, field->tag);
    return field->tag & RAW_TYPE;
}

static inline int fast_rawget(lua_State *L, int index) {
    const struct raw_table *table = raw_object(L, index, RAW_TABLE);
    struct raw_value *key = raw_slot(L, -1);
    if (!table || !key || !(key->tag & RAW_COLLECTED) || key->tag == (RAW_SHORT_STRING | RAW_VARIANT))
        return lua_rawget(L, index);
    const struct raw_field *field = key->tag == RAW_SHORT_STRING
                                        ? raw_find(table, key->as.pointer)
                                        : raw_find_object(table, key->as.pointer, key->tag);
    raw_set(key, field ? field->value : key->as, field ? field->tag : LUA_TNIL);
    return key->tag & RAW_TYPE;
}

static ALWAYS_INLINE void fast_settable(lua_State *L, int index) {
    const struct raw_table *table = raw_object(L, index, RAW_TABLE);
    const struct raw_string *key = raw_object(L, -2, RAW_SHORT_STRING);
    struct raw_field *field = table && key && raw_can_store(L, table->marks) ? raw_find(table, key) : NULL;
    if (!field) {
        lua_settable(L, index);
        return;
    }
    raw_pop_into(L, &field->value, &field->tag);
    raw_thread_of(L)->top--;
}

/* Does the work of lua_next. The search for the next entry starts at `position` in the array part, and goes
 * on at `field` in the hash part. */
static inline int raw_next_from(lua_State *L, const struct raw_table *table, size_t position,
                                const struct raw_field *field) {
    struct raw_value *key = raw_thread_of(L)->top - 1;
    for (; position < table->array_size; position++) {
        if (!(*raw_item_tag(table, position) & RAW_TYPE)) continue;
        raw_set(key, (union any_value){.integer = (lua_Integer)position + 1}, RAW_INTEGER);
        raw_push(L, *raw_item(table, position), *raw_item_tag(table, position));
        return 1;
    }
    for (; field < table->fields + ((size_t)1 << table->field_bits); field++) {
        if (!(field->tag & RAW_TYPE)) continue;
        raw_set(key, field->key, field->key_tag);
        raw_push(L, field->value, field->tag);
        return 1;
    }
    raw_thread_of(L)->top--;
    return 0;
}

static inline int fast_next(lua_State *L, int index) {
    const struct raw_table *table = raw_object(L, index, RAW_TABLE);
    if (!table || UNLIKELY(table->lacks & LACKS_ARRAY_SIZE)) return lua_next(L, index);
    const struct raw_value *key = raw_thread_of(L)->top - 1;
    if (key->tag == LUA_TNIL) return raw_next_from(L, table, 0, table->fields);
    if (key->tag == RAW_INTEGER && (lua_Unsigned)key->as.integer - 1 < table->array_size)
        return raw_next_from(L, table, (size_t)key->as.integer, table->fields);
    const struct raw_field *field = key->tag == RAW_SHORT_STRING ? raw_find(table, key->as.pointer) : NULL;
    return field ? raw_next_from(L, table, SIZE_MAX, field + 1) : lua_next(L, index);
}

/* ---- Redirections ---- */

#define lua_checkstack fast_checkstack
#define lua_copy fast_copy
#define lua_getiuservalue fast_getiuservalue
#define lua_gettable fast_gettable
#define lua_gettop fast_gettop
#define lua_isinteger fast_isinteger
#define lua_next fast_next
#define lua_pushboolean fast_pushboolean
#define lua_pushcclosure fast_pushcclosure
#define lua_pushinteger fast_pushinteger
#define lua_pushlightuserdata fast_pushlightuserdata
#define lua_pushnil fast_pushnil
#define lua_pushnumber fast_pushnumber
#define lua_pushvalue fast_pushvalue
#define lua_rawget fast_rawget
#define lua_rawgeti fast_rawgeti
#define lua_rawseti fast_rawseti
#define lua_rotate fast_rotate
#define lua_setiuservalue fast_setiuservalue
#define lua_settable fast_settable
#define lua_settop fast_settop
#define lua_status fast_status
#define lua_tointegerx fast_tointegerx
#define lua_tolstring fast_tolstring
#define lua_tonumberx fast_tonumberx
#define lua_topointer fast_topointer
#define lua_touserdata fast_touserdata
#define lua_type fast_type
#define lua_xmove fast_xmove

#endif

#endif
