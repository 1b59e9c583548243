/* Encodes values as one line of a save; see docs/save-format.md. This file also has the tools that sum, write
 * and read a save's bytes.
 *
 * Here, an "object" is any value other than nil, a boolean, a number or a string. A table gets a number when
 * it is first seen, and its contents are written later, in the order of those numbers. So the writer needs no
 * recursion. */
#include "lua/share/buffer.h"
#include "lua/share/copier.h"
#include "lua/share/modules.h"
#include "parts/saves/files.h"
#include "parts/saves/saves.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keys are sorted by these types first, in this order. */
enum sort { SORT_FALSE, SORT_TRUE, SORT_INTEGER, SORT_FLOAT, SORT_STRING, SORT_OBJECT };

/* A Lua value that is not on the stack. A string is kept alive by its table, and an object by the writer's
 * `pair_objects`. */
struct atom {
    enum sort sort;
    union {
        int64_t integer; /* For an object, its index in `pair_objects`. */
        double number;
        const char *bytes;
    };
    size_t size;
};

struct pair {
    struct atom key, value;
    uint64_t content_hash; /* Set only if the key is an object. */
};

struct writer {
    struct vm *vm;
    lua_State *L;
    struct written written;
    /* `numbers`, `pair_objects`, `keyed`, `paths` and `inside` are the stack indices of tables. */
    int numbers;      /* Maps a table to its number or portable name, and a buffer to its negated number. */
    int pair_objects; /* Lists the objects that `pairs` refers to. */
    int keyed;        /* Lists the numbers of the tables that have objects as keys. */
    lua_Integer tables, buffers, pair_object_count, keyed_count;
    lua_Integer holder; /* The number of the table that is being written, or 0 before the first. */
    /* If `lenient` is set, a value that is not plain becomes a placeholder. Only that needs `paths`,
     * `inside`, `in_instance` and `key`. An "instance" is a table whose metatable is not portable. */
    bool lenient;
    int paths;        /* Maps the number of each table to its path. */
    int inside;       /* Maps a table's number to true if it was found through an instance. */
    bool in_instance; /* The holder is an instance, or was found through an instance. */
    struct atom key;  /* The key of the current value, or an object if that value is itself a key. */
    struct byte_array text;
    struct byte_array pairs; /* A struct pair for each field of the holder that must be sorted. */
    bool refused;            /* The heap refused memory for `text` or `pairs`. */
};

/* ---- Text ---- */

static char *reserve(struct writer *writer, struct byte_array *array, size_t size) {
    if (UNLIKELY(!byte_array_reserve(array, writer->vm->heap, size))) {
        writer->refused = true;
        vm_raise_memory(writer->L);
    }
    return array->bytes + array->size;
}

/* Returns where at most `size` more bytes of text can be written. The caller then passes the end of those
 * bytes to stop_at. */
static char *room_for(struct writer *writer, uint64_t size) {
    if (UNLIKELY(size > writer->text.capacity - writer->text.size) &&
        (writer->text.size > LARGEST_SAVE || size > LARGEST_SAVE))
        vm_raise(writer->L, "%s is too large to be saved: the limit is 1 GiB", writer->written.label);
    return reserve(writer, &writer->text, (size_t)size);
}

static void stop_at(struct writer *writer, const char *end) {
    writer->text.size = (size_t)(end - writer->text.bytes);
}

static void write_word(struct writer *writer, const char *word) {
    size_t size = strlen(word);
    memcpy(room_for(writer, size), word, size);
    writer->text.size += size;
}

static void write_numbered(struct writer *writer, const char *mark, lua_Integer number) {
    write_word(writer, mark);
    stop_at(writer, spell_digits(room_for(writer, LONGEST_NUMBER), (uint64_t)number));
}

/* A string is written in pieces, because space must be reserved for the worst case. Each later piece
 * overwrites the previous closing quote. Its own space and opening quote land on two bytes of the previous
 * piece, which are then put back. */
static void write_string(struct writer *writer, const char *bytes, size_t size) {
    enum { PIECE = 1 << 12 };
    size_t piece = size < PIECE ? size : PIECE;
    stop_at(writer, spell_string(room_for(writer, 3 * piece + 3), bytes, piece));
    while ((size -= piece)) {
        bytes += piece;
        piece = size < PIECE ? size : PIECE;
        char *start = room_for(writer, 3 * piece + 3) - 3, kept[2] = {start[0], start[1]};
        stop_at(writer, spell_string(start, bytes, piece));
        memcpy(start, kept, sizeof kept);
    }
}

/* Writes `mark` and the string on top, and pops the string. */
static void write_name(struct writer *writer, const char *mark) {
    write_word(writer, mark);
    write_string(writer, lua_tostring(writer->L, -1), (size_t)lua_rawlen(writer->L, -1));
    lua_pop(writer->L, 1);
}

/* ---- Values ---- */

/* If the table on top was given to rt.portable, pushes its name and returns true. */
static bool push_given_name(const struct writer *writer) {
    lua_State *L = writer->L;
    int table = lua_gettop(L);
    lua_pushvalue(L, table);
    if (LIKELY(record_find(writer->vm, L) == LUA_TNIL)) {
        lua_pop(L, 1);
        return false;
    }
    bool found = ((const struct record *)lua_touserdata(L, -1))->kind == RECORD_OF_PORTABLE;
    /* The table's record is that of a module, but the table may be portable too. */
    if (!found) {
        vm_push_kept(writer->vm, L, KEPT_PORTABLES);
        for (lua_pushnil(L); !found && lua_next(L, table + 2); lua_pop(L, found ? 1 : 2))
            found = lua_getiuservalue(L, -1, RECORD_VALUE) == LUA_TTABLE && lua_rawequal(L, -1, table);
    }
    if (found) {
        lua_getiuservalue(L, -1, RECORD_NAME);
        lua_replace(L, table + 1);
    }
    lua_settop(L, table + found);
    return found;
}

/* Pushes the number or the portable name of the object on top, or nil if it has neither. Returns the type of
 * the pushed value. */
static int push_identity(const struct writer *writer) {
    lua_State *L = writer->L;
    lua_pushvalue(L, -1);
    int type = lua_rawget(L, writer->numbers);
    if (type != LUA_TNIL) return type;
    lua_pop(L, 1);
    if (!lua_istable(L, -1) || !push_given_name(writer)) {
        lua_pushnil(L);
        return LUA_TNIL;
    }
    lua_pushvalue(L, -2);
    lua_pushvalue(L, -2);
    lua_rawset(L, writer->numbers);
    return LUA_TSTRING;
}

static const char HAS_METATABLE[] =
    "has a metatable that was not given to rt.portable, so it cannot be saved";

/* Pushes and returns the reason why the value on top cannot be saved. */
static const char *push_problem(lua_State *L) {
    return lua_istable(L, -1) ? lua_pushstring(L, HAS_METATABLE)
                              : lua_pushfstring(L, "is a %s, which cannot be saved", luaL_typename(L, -1));
}

/* Raises an error with the path of the value on top, which is in one of the first `holders` tables. */
static _Noreturn void refuse_value(const struct writer *writer, lua_Integer holders) {
    const char *problem = push_problem(writer->L);
    lua_insert(writer->L, -2);
    vm_raise(writer->L, "%s %s", push_path_to_value(writer->L, &writer->written, holders), problem);
}

static void push_step_to_value(const struct writer *writer) {
    lua_State *L = writer->L;
    const struct atom *key = &writer->key;
    switch (key->sort) {
    case SORT_OBJECT: lua_pushliteral(L, STEP_TO_KEY); return;
    case SORT_STRING: lua_pushlstring(L, key->bytes, key->size); break;
    case SORT_INTEGER: lua_pushinteger(L, (lua_Integer)key->integer); break;
    case SORT_FLOAT: lua_pushnumber(L, (lua_Number)key->number); break;
    default: lua_pushboolean(L, key->sort == SORT_TRUE);
    }
    path_push_step(L, lua_gettop(L));
    lua_remove(L, -2);
}

/* Stores the path of the newest table. A path stops growing at some length, or a long chain of tables would
 * take quadratic memory. */
static NOINLINE void note_path(struct writer *writer) {
    enum { LONGEST_PATH_KEPT = 200 };
    lua_State *L = writer->L;
    if (!writer->holder) {
        push_start_of_path(L, &writer->written, (int)writer->key.integer);
    } else if (lua_rawgeti(L, writer->paths, writer->holder), lua_rawlen(L, -1) < LONGEST_PATH_KEPT) {
        push_step_to_value(writer);
        lua_concat(L, 2);
    }
    lua_rawseti(L, writer->paths, writer->tables);
    lua_pushboolean(L, writer->in_instance);
    lua_rawseti(L, writer->inside, writer->tables);
}

static bool packs(const struct writer *writer) {
    bool found = type_push_packer(writer->vm, writer->L, -1);
    lua_pop(writer->L, found);
    return found;
}

/* Numbers the object on top, writes it and pops it. A placeholder or a packed value is numbered as a table.
 */
static void write_new_object(struct writer *writer) {
    lua_State *L = writer->L;
    lua_Integer number;
    const struct corort_buffer *buffer = lua_istable(L, -1) ? NULL : buffer_at(writer->vm, L, -1);
    if (!buffer) {
        if (!lua_istable(L, -1) && !writer->lenient && !packs(writer)) refuse_value(writer, writer->holder);
        number = ++writer->tables;
        lua_pushvalue(L, -1);
        lua_rawseti(L, writer->written.tables, number);
        write_numbered(writer, " @", number);
        if (writer->lenient) note_path(writer);
    } else {
        number = -++writer->buffers;
        write_word(writer, atomic_load(&buffer->frozen) ? " frozen:" : " buffer:");
        stop_at(writer, spell_hex(room_for(writer, (uint64_t)buffer->size * 2), buffer->bytes, buffer->size));
    }
    lua_pushinteger(L, number);
    lua_rawset(L, writer->numbers);
}

/* Writes the object on top, and pops it. */
static void write_object(struct writer *writer) {
    lua_State *L = writer->L;
    int type = push_identity(writer);
    if (type == LUA_TNIL) {
        lua_pop(L, 1);
        write_new_object(writer);
    } else if (type == LUA_TSTRING) {
        write_name(writer, " portable");
        lua_pop(L, 1);
    } else {
        lua_Integer number = lua_tointeger(L, -1);
        write_numbered(writer, number > 0 ? " @" : " &", number > 0 ? number : -number);
        lua_pop(L, 2);
    }
}

static ALWAYS_INLINE struct atom atom_at(lua_State *L, int index) {
    struct atom atom = {.sort = SORT_OBJECT};
    int type = lua_type(L, index);
    if (type == LUA_TSTRING) {
        atom.sort = SORT_STRING;
        atom.bytes = lua_tolstring(L, index, &atom.size);
    } else if (type == LUA_TNUMBER) {
        atom = lua_isinteger(L, index) ? (struct atom){SORT_INTEGER, .integer = lua_tointeger(L, index)}
                                       : (struct atom){SORT_FLOAT, .number = lua_tonumber(L, index)};
    } else if (type == LUA_TBOOLEAN) {
        atom.sort = lua_toboolean(L, index) ? SORT_TRUE : SORT_FALSE;
    }
    return atom;
}

static void write_atom(struct writer *writer, const struct atom *atom) {
    switch (atom->sort) {
    case SORT_FALSE: write_word(writer, " false"); break;
    case SORT_TRUE: write_word(writer, " true"); break;
    case SORT_INTEGER: stop_at(writer, spell_integer(room_for(writer, LONGEST_NUMBER), atom->integer)); break;
    case SORT_FLOAT: stop_at(writer, spell_float(room_for(writer, LONGEST_NUMBER), atom->number)); break;
    case SORT_STRING: write_string(writer, atom->bytes, atom->size); break;
    case SORT_OBJECT:
        lua_rawgeti(writer->L, writer->pair_objects, (lua_Integer)atom->integer);
        write_object(writer);
    }
}

/* Writes the value on top, which must not be nil, and pops it. */
static void write_top(struct writer *writer) {
    struct atom atom = atom_at(writer->L, -1);
    if (atom.sort == SORT_OBJECT) {
        write_object(writer);
        return;
    }
    write_atom(writer, &atom);
    lua_pop(writer->L, 1);
}

/* ---- Tables ---- */

static void keep_pair_object(struct writer *writer, struct atom *atom, int index) {
    lua_pushvalue(writer->L, index);
    lua_rawseti(writer->L, writer->pair_objects, ++writer->pair_object_count);
    atom->integer = writer->pair_object_count;
}

/* Adds the key and the value on top to `pairs`, without popping them. */
static struct pair *add_pair(struct writer *writer, struct atom key) {
    struct pair *pair = (void *)reserve(writer, &writer->pairs, sizeof *pair);
    writer->pairs.size += sizeof *pair;
    *pair = (struct pair){.key = key, .value = atom_at(writer->L, -1)};
    if (pair->key.sort == SORT_OBJECT) keep_pair_object(writer, &pair->key, -2);
    if (pair->value.sort == SORT_OBJECT) keep_pair_object(writer, &pair->value, -1);
    return pair;
}

#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_pairs(const void *first, const void *second) {
    const struct pair *one = first, *other = second;
    const struct atom *a = &one->key, *b = &other->key;
    if (a->sort != b->sort) return ORDER_OF(a->sort, b->sort);
    if (a->sort == SORT_INTEGER) return ORDER_OF(a->integer, b->integer);
    if (a->sort == SORT_FLOAT) return ORDER_OF(a->number, b->number);
    if (a->sort != SORT_STRING) return ORDER_OF(one->content_hash, other->content_hash);
    if (*a->bytes != *b->bytes) return (unsigned char)*a->bytes - (unsigned char)*b->bytes;
    int order = memcmp(a->bytes, b->bytes, a->size < b->size ? a->size : b->size);
    return order ? order : ORDER_OF(a->size, b->size);
}

static void write_pairs(struct writer *writer) {
    struct pair *pairs = (void *)writer->pairs.bytes;
    size_t count = writer->pairs.size / sizeof *pairs;
    if (count > 1) qsort(pairs, count, sizeof *pairs, compare_pairs);
    for (size_t i = 0; i < count; i++) {
        writer->key = pairs[i].key;
        write_atom(writer, &pairs[i].key);
        write_atom(writer, &pairs[i].value);
    }
    writer->pairs.size = 0;
    writer->pair_object_count = 0;
}

/* Marks the value on top as a placeholder, or raises unless the writer is lenient. Returns true if the
 * value's fields must follow. An instance keeps its fields, unless it was found through another instance.
 * Otherwise a single entity could bring the whole game into a journal. */
static NOINLINE bool write_placeholder(struct writer *writer) {
    lua_State *L = writer->L;
    if (!writer->lenient) refuse_value(writer, writer->holder - 1);
    bool keeps_fields = lua_istable(L, -1) && !writer->in_instance;
    const char *problem = push_problem(L);
    lua_rawgeti(L, writer->paths, writer->holder);
    lua_pushfstring(L, "%s %s", lua_tostring(L, -1), problem);
    write_name(writer, " lost");
    lua_pop(L, 2);
    lua_pushboolean(L, writer->in_instance = true);
    lua_rawseti(L, writer->inside, writer->holder);
    return keeps_fields;
}

/* The stack has a table, with its metatable on top. If the table is already a placeholder, writes its text,
 * pops the metatable and returns true. */
static bool write_known_placeholder(struct writer *writer) {
    lua_State *L = writer->L;
    vm_push_kept(writer->vm, L, saves_of(writer->vm->runtime)->slots.placeholder);
    bool is_placeholder = lua_rawequal(L, -1, -2);
    lua_pop(L, 1);
    if (!is_placeholder) return false;
    lua_rawgeti(L, -1, 1);
    lua_pushvalue(L, -3);
    lua_rawget(L, -2);
    write_name(writer, " lost");
    lua_pop(L, 2);
    return true;
}

/* Writes the metatable or the placeholder text of the value on top, if it has either. Returns true if the
 * value's fields must follow. */
static bool write_metatable(struct writer *writer) {
    lua_State *L = writer->L;
    if (!lua_istable(L, -1)) return write_placeholder(writer);
    if (!lua_getmetatable(L, -1) || write_known_placeholder(writer)) return true;
    if (push_identity(writer) != LUA_TSTRING) {
        lua_pop(L, 2);
        return write_placeholder(writer);
    }
    write_name(writer, " meta");
    lua_pop(L, 1);
    return true;
}

/* Makes the table with this number the holder, and pushes it. */
static void begin_holder(struct writer *writer, lua_Integer number) {
    if (writer->lenient) {
        lua_rawgeti(writer->L, writer->inside, number);
        writer->in_instance = lua_toboolean(writer->L, -1);
        lua_pop(writer->L, 1);
    }
    lua_rawgeti(writer->L, writer->written.tables, writer->holder = number);
}

/* Writes a placeholder for the value at `index`, or raises unless the writer is lenient. The reason why it
 * could not be packed is on top. */
static void write_unpackable(struct writer *writer, int index) {
    lua_State *L = writer->L;
    const char *reason = lua_tostring(L, -1);
    lua_pushvalue(L, index);
    if (writer->lenient)
        lua_rawgeti(L, writer->paths, writer->holder);
    else
        push_path_to_value(L, &writer->written, writer->holder - 1);
    const char *problem = lua_pushfstring(L, "%s cannot be saved: %s", lua_tostring(L, -1), reason);
    if (!writer->lenient) vm_raise(L, "%s", problem);
    write_name(writer, " lost");
}

/* Writes the name of the type whose declaration is at that index, and the data on top. */
static void write_packed_data(struct writer *writer, int value, int declaration) {
    lua_State *L = writer->L;
    lua_pushvalue(L, value);
    lua_pushvalue(L, -2);
    lua_rawset(L, writer->written.packed);
    lua_getiuservalue(L, declaration, DECLARED_NAME);
    write_name(writer, " packed");
    writer->key = (struct atom){SORT_STRING, .bytes = "<packed>", .size = strlen("<packed>")};
    if (lua_isnil(L, -1))
        write_word(writer, " nil");
    else
        write_top(writer);
}

/* If the value on top has a type that packs, writes it, pops it and returns true. */
static bool write_if_packed(struct writer *writer) {
    lua_State *L = writer->L;
    int value = lua_gettop(L), declaration = value + 1;
    if (!type_push_packer(writer->vm, L, value)) return false;
    if (type_pack(writer->vm, L, declaration, value))
        write_packed_data(writer, value, declaration);
    else
        write_unpackable(writer, value);
    write_word(writer, " }");
    lua_settop(L, value - 1);
    return true;
}

static void write_table(struct writer *writer, lua_Integer number) {
    lua_State *L = writer->L;
    begin_holder(writer, number);
    write_word(writer, " {");
    if (write_if_packed(writer)) return;
    if (!write_metatable(writer)) {
        write_word(writer, " }");
        lua_pop(L, 1);
        return;
    }
    lua_Integer length = 0;
    writer->key.sort = SORT_INTEGER;
    for (; lua_rawgeti(L, -1, length + 1) != LUA_TNIL; write_top(writer)) writer->key.integer = ++length;
    bool is_keyed = false;
    for (; lua_next(L, -2); lua_pop(L, 1)) {
        struct atom key = atom_at(L, -2);
        if (key.sort == SORT_OBJECT)
            is_keyed = true;
        else if (key.sort != SORT_INTEGER || key.integer < 1 || key.integer > length)
            add_pair(writer, key);
    }
    if (writer->pairs.size) write_word(writer, " :");
    write_pairs(writer);
    write_word(writer, " }");
    lua_pop(L, 1);
    if (!is_keyed) return;
    lua_pushinteger(L, number);
    lua_rawseti(L, writer->keyed, ++writer->keyed_count);
}

/* Writes the pairs whose keys are objects, for the table at `position` in `keyed`. These pairs come last,
 * because by then most such keys have a number by which they can be sorted. */
static void write_keyed(struct writer *writer, const struct content_hash *content_hash,
                        lua_Integer position) {
    lua_State *L = writer->L;
    lua_rawgeti(L, writer->keyed, position);
    begin_holder(writer, lua_tointeger(L, -1));
    for (lua_pushnil(L); lua_next(L, -2);) {
        struct atom key = atom_at(L, -2);
        if (key.sort != SORT_OBJECT) {
            lua_pop(L, 1);
            continue;
        }
        struct pair *pair = add_pair(writer, key);
        uint64_t value = content_hash_of(content_hash, L, CONTENT_HASH_DEPTH);
        push_identity(writer);
        lua_copy(L, -2, -1);
        pair->content_hash = content_hash_of(content_hash, L, CONTENT_HASH_DEPTH) * 3 + value;
    }
    write_numbered(writer, " [ @", writer->holder);
    write_pairs(writer);
    write_word(writer, " ]");
    lua_pop(L, 2);
}

/* Pushes `count` new tables, and returns the stack index of the first. */
static int push_tables(lua_State *L, int count) {
    vm_need_stack(L, count + LUA_MINSTACK);
    for (int i = 0; i < count; i++) lua_newtable(L);
    return lua_gettop(L) - count + 1;
}

static void write_tables(struct writer *writer) {
    struct content_hash content_hash = {writer->vm, writer->numbers, 0};
    for (lua_Integer done = 0, keyed_done = 0;;) {
        while (done < writer->tables) write_table(writer, ++done);
        if (keyed_done == writer->keyed_count) return;
        if (!content_hash.memo) content_hash.memo = push_tables(writer->L, CONTENT_HASH_DEPTH);
        write_keyed(writer, &content_hash, ++keyed_done);
    }
}

/* ---- Encoding a line ---- */

static int write_values(lua_State *L) {
    struct writer *writer = vm_take_context(L);
    int count = writer->written.count;
    bool has_objects = false;
    for (int i = 1; i <= count; i++) has_objects |= !lua_isnil(L, i) && atom_at(L, i).sort == SORT_OBJECT;
    if (has_objects) {
        writer->numbers = push_tables(L, writer->lenient ? 7 : 5);
        writer->written.tables = writer->numbers + 1;
        writer->pair_objects = writer->numbers + 2;
        writer->keyed = writer->numbers + 3;
        writer->written.packed = writer->numbers + 4;
        writer->paths = writer->numbers + 5;
        writer->inside = writer->numbers + 6;
    }
    for (int i = 1; i <= count; i++) {
        if (lua_isnil(L, i)) {
            write_word(writer, " nil");
        } else {
            writer->key.integer = i;
            lua_pushvalue(L, i);
            write_top(writer);
        }
    }
    write_tables(writer);
    write_word(writer, "\n");
    lua_pushlstring(L, writer->text.bytes, writer->text.size);
    return 1;
}

/* The label is at index 1, and the values follow. Pushes the text and returns true, or pushes the error and
 * returns false. */
static bool try_to_write(struct writer *writer, lua_State *L, bool lenient) {
    int count = lua_gettop(L) - 1;
    *writer = (struct writer){
        .vm = vm_check(L), .L = L, .written = {luaL_checkstring(L, 1), 1, count, 0, 0}, .lenient = lenient};
    vm_need_stack(L, count + LUA_MINSTACK);
    for (int index = 2; index <= count + 1; index++) lua_pushvalue(L, index);
    bool written = vm_pcall(L, write_values, writer, count, 1);
    byte_array_free(&writer->text, writer->vm->heap);
    byte_array_free(&writer->pairs, writer->vm->heap);
    return written;
}

/* Lua collects garbage before it fails an allocation of its own, but the writer's allocations bypass Lua. So
 * if one of those is refused, this collects garbage and tries again. */
static int encode_arguments(lua_State *L, bool lenient) {
    struct writer writer;
    if (try_to_write(&writer, L, lenient)) return 1;
    if (!writer.refused) vm_raise_top(L);
    lua_pop(L, 1);
    lua_gc(L, LUA_GCCOLLECT);
    if (!try_to_write(&writer, L, lenient)) vm_raise_top(L);
    return 1;
}

int saves_encode(lua_State *L) {
    return encode_arguments(L, false);
}

int saves_encode_leniently(lua_State *L) {
    return encode_arguments(L, true);
}

/* ---- Checksums and files ---- */

static uint32_t crc_of_low_byte(uint32_t sum) {
    for (int bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (sum & 1 ? 0xedb88320U : 0);
    return sum;
}

/* Adds a number of bytes that is a multiple of eight to a checksum. */
static uint32_t crc_of_words(uint32_t sum, const unsigned char *at, size_t size) {
    uint32_t table[8][256];
    for (uint32_t byte = 0; byte < 256; byte++) table[0][byte] = crc_of_low_byte(byte);
    for (int row = 1; row < 8; row++)
        for (int byte = 0; byte < 256; byte++)
            table[row][byte] = table[row - 1][byte] >> 8 ^ table[0][table[row - 1][byte] & 255];
    for (; size; size -= 8, at += 8)
        sum = table[7][(sum ^ at[0]) & 255] ^ table[6][(sum >> 8 ^ at[1]) & 255] ^
              table[5][(sum >> 16 ^ at[2]) & 255] ^ table[4][sum >> 24 ^ at[3]] ^ table[3][at[4]] ^
              table[2][at[5]] ^ table[1][at[6]] ^ table[0][at[7]];
    return sum;
}

/* This is the CRC-32 of zip and PNG. A short text is not worth the making of tables. */
int saves_checksum(lua_State *L) {
    size_t size;
    const unsigned char *bytes = (const unsigned char *)luaL_checklstring(L, 1, &size);
    size_t done = size < 512 ? 0 : size / 8 * 8;
    uint32_t sum = done ? crc_of_words(UINT32_MAX, bytes, done) : UINT32_MAX;
    for (; done < size; done++) sum = crc_of_low_byte(sum ^ bytes[done]);
    char digits[9];
    (void)snprintf(digits, sizeof digits, "%08lx", (unsigned long)~sum & 0xffffffffUL);
    lua_pushstring(L, digits);
    return 1;
}

int saves_replace_file(lua_State *L) {
    size_t size;
    const char *path = luaL_checkstring(L, 1), *bytes = luaL_checklstring(L, 2, &size);
    char problem[FILE_PROBLEM_SIZE];
    lua_pushstring(L, file_replace(path, bytes, size, false, problem) ? NULL : problem);
    return 1;
}

static int read_open_file(lua_State *L) {
    FILE *file = vm_take_context(L);
    luaL_Buffer bytes;
    luaL_buffinit(L, &bytes);
    for (size_t count = 1; count && luaL_bufflen(&bytes) <= (size_t)LARGEST_SAVE / 2 * 3;) {
        count = fread(luaL_prepbuffsize(&bytes, BUFSIZ), 1, BUFSIZ, file);
        luaL_addsize(&bytes, count);
    }
    const char *problem = ferror(file) ? strerror(errno) : NULL;
    luaL_pushresult(&bytes);
    if (problem) lua_pushnil(L);
    lua_pushstring(L, problem);
    return 2;
}

/* The file is read in C, because a host may have left out the io library. */
int saves_read_file(lua_State *L) {
    FILE *file = fopen(luaL_checkstring(L, 1), "rb");
    if (!file) {
        const char *problem = strerror(errno);
        lua_pushnil(L);
        lua_pushstring(L, problem);
        return 2;
    }
    bool read = vm_pcall(L, read_open_file, file, 0, 2);
    (void)fclose(file);
    if (!read) vm_raise_top(L);
    return 2;
}
