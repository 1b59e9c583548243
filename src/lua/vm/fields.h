/* Access to the fields that a table has itself, without running a script, allocating or raising. Tweens use
 * it for their fast path, which runs outside any protected call.
 *
 * Each function gives up, and returns false, where a metamethod or a new key would be needed. The caller then
 * uses Lua's ordinary functions:
 *
 *     struct field_ref x = {lua_topointer(L, table), field_cache_key(L, key), table_anchor, key_anchor};
 *     ...
 *     if (!field_set_float(vm, x, 0.5)) set_it_with_lua_settable();
 *
 * A reference holds no pointer into the table, so it stays valid when the table grows or is rehashed. With
 * shortcuts, a field with a short name costs one inline lookup. Any other field goes through Lua's API. */
#ifndef CORORT_LUA_VM_FIELDS_H
#define CORORT_LUA_VM_FIELDS_H

#include "lua/vm/anchors.h"

/* An opaque form of a key that can be looked up inline. It is valid while the key is anchored. */
struct cached_key;

/* One field of one table. */
struct field_ref {
    const void *table;            /* The address from lua_topointer. It must be a table, not a userdata. */
    const struct cached_key *key; /* NULL if the key has no cached form. */
    anchor table_anchor, key_anchor;
};

/* Returns the cached form of the key at `index`, or NULL if it has none. Without shortcuts no key has one. */
static inline const struct cached_key *field_cache_key(lua_State *L, int index) {
    return raw_object(L, index, RAW_SHORT_STRING);
}

/* Each `_by_api` function is the slow path of the function below that has the same name without the
 * suffix. */
bool field_set_float_by_api(const struct vm *vm, anchor table, anchor key, lua_Number value);
bool field_set_integer_by_api(const struct vm *vm, anchor table, anchor key, lua_Integer value);
bool field_holds_table_by_api(const struct vm *vm, anchor table, anchor key, const void *inner);

static inline bool field_set_float(const struct vm *vm, struct field_ref field, lua_Number value) {
    if (!SHORTCUTS_ARE_BUILT || UNLIKELY(!field.key))
        return field_set_float_by_api(vm, field.table_anchor, field.key_anchor, value);
    struct raw_field *slot = raw_find(field.table, (const void *)field.key);
    if (UNLIKELY(!slot)) return false;
    slot->value.number = value;
    slot->tag = RAW_FLOAT;
    return true;
}

static inline bool field_set_integer(const struct vm *vm, struct field_ref field, lua_Integer value) {
    if (!SHORTCUTS_ARE_BUILT || UNLIKELY(!field.key))
        return field_set_integer_by_api(vm, field.table_anchor, field.key_anchor, value);
    struct raw_field *slot = raw_find(field.table, (const void *)field.key);
    if (UNLIKELY(!slot)) return false;
    slot->value.integer = value;
    slot->tag = RAW_INTEGER;
    return true;
}

/* Returns whether the value of the field is a table with the address `inner`. */
static inline bool field_holds_table(const struct vm *vm, struct field_ref field, const void *inner) {
    if (!SHORTCUTS_ARE_BUILT || UNLIKELY(!field.key))
        return field_holds_table_by_api(vm, field.table_anchor, field.key_anchor, inner);
    const struct raw_field *slot = raw_find(field.table, (const void *)field.key);
    return slot && slot->tag == RAW_TABLE && slot->value.pointer == inner;
}

/* Returns whether table[key] is the same string object as `value`. All three arguments are stack indices, and
 * the key is a string. Without shortcuts it always returns false. */
static ALWAYS_INLINE bool field_is_known_to_hold(lua_State *L, int table, int key, int value) {
    const struct raw_table *raw = raw_object(L, table, RAW_TABLE);
    const struct raw_string *name = raw_object(L, key, RAW_SHORT_STRING);
    const struct raw_field *slot = raw && name ? raw_find(raw, name) : NULL;
    return slot && (slot->tag & RAW_TYPE) == LUA_TSTRING && slot->value.pointer == lua_topointer(L, value);
}

/* ---- Reading a small table of numbers ---- */

/* An opaque position in a table. It is valid only until a script runs or the table changes. */
struct field_cursor {
    const struct raw_field *at, *end;
};

struct field_number {
    double value;
    bool is_integer;
};

/* A key, with its number in the cursor's table (`own`) and its number in a second table (`other`). */
struct field_pair {
    const struct cached_key *key;
    const char *name;
    uint32_t name_length;
    struct field_number own, other;
};

/* Puts a cursor before the first field of the value at `index`. Gives up unless there are shortcuts and the
 * value is a table that has no array part, and room for at most `most` fields. */
static inline bool field_cursor_open(struct field_cursor *cursor, lua_State *L, int index, size_t most) {
    const struct raw_table *table = raw_object(L, index, RAW_TABLE);
    if (!table || table->array || (size_t)1 << table->field_bits > most) return false;
    *cursor = (struct field_cursor){table->fields, table->fields + ((size_t)1 << table->field_bits)};
    return true;
}

/* Returns whether there is a field left. If so, field_cursor_take must follow. */
static inline bool field_cursor_has_next(struct field_cursor *cursor) {
    while (cursor->at < cursor->end && !(cursor->at->tag & RAW_TYPE)) cursor->at++;
    return cursor->at < cursor->end;
}

static inline bool raw_read_number(const struct raw_field *slot, struct field_number *number) {
    if (!slot || (slot->tag & RAW_TYPE) != LUA_TNUMBER) return false;
    number->is_integer = slot->tag == RAW_INTEGER;
    number->value = number->is_integer ? (double)slot->value.integer : slot->value.number;
    return true;
}

/* Pushes the key of the next field, and describes the field. `other` is the address of a second table. Gives
 * up unless the key is a short string, and has a number in both tables. */
static inline bool field_cursor_take(struct field_cursor *cursor, lua_State *L, const void *other,
                                     struct field_pair *pair) {
    const struct raw_field *slot = cursor->at++;
    if (slot->key_tag != RAW_SHORT_STRING) return false;
    const struct raw_string *key = slot->key.pointer;
    if (!raw_read_number(slot, &pair->own) || !raw_read_number(raw_find(other, key), &pair->other))
        return false;
    raw_push(L, slot->key, RAW_SHORT_STRING);
    pair->key = (const void *)key;
    pair->name = key->text;
    pair->name_length = key->length;
    return true;
}

#endif
