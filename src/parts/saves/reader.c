/* Decodes one line of a save into values; see docs/save-format.md. The text is not trusted. */
#include "parts/saves/saves.h"

#include "lua/driver/driver.h"
#include "lua/share/buffer.h"
#include "lua/share/modules.h"
#include "lua/vm/errors.h"

#include <string.h>

/* The stack of saves_decode: the text, the lists of the tables and buffers read so far, and the function that
 * unpacks each packed value. Each table is made when it is first needed. */
enum { READ_TEXT = 1, READ_TABLES, READ_UNPACKERS, READ_BUFFERS };

/* The text ends in a zero byte, as every Lua string does, and the reader never reads past a zero byte. */
struct reader {
    struct vm *vm;
    lua_State *L;
    const char *at;
    lua_Integer tables; /* How many tables have been referred to. */
    lua_Integer filled; /* How many of those tables have had their contents. */
    lua_Integer buffers;
};

/* Raises the problem without a source position, because the caller adds the line number in the save. */
static _Noreturn void reject(const struct reader *reader, const char *problem) {
    lua_pushstring(reader->L, problem);
    vm_raise_top(reader->L);
}

/* If the text continues with `word`, skips the word and returns true. */
static bool take(struct reader *reader, const char *word) {
    const char *at = reader->at;
    for (; *word; word++, at++)
        if (*at != *word) return false;
    reader->at = at;
    return true;
}

static int hex_value(char digit) {
    return digit >= '0' && digit <= '9' ? digit - '0' : digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

static unsigned char read_hex_byte(struct reader *reader) {
    int high = hex_value(reader->at[0]), low = high < 0 ? -1 : hex_value(reader->at[1]);
    if (low < 0) reject(reader, "a hexadecimal digit is missing");
    reader->at += 2;
    return (unsigned char)(high * 16 + low);
}

static uint64_t read_digits(struct reader *reader, uint64_t most) {
    const char *start = reader->at;
    uint64_t number = 0;
    for (; *reader->at >= '0' && *reader->at <= '9'; reader->at++) {
        uint64_t digit = (uint64_t)(*reader->at - '0');
        if (digit > most || number > (most - digit) / 10) reject(reader, "a number is out of range");
        number = number * 10 + digit;
    }
    if (reader->at == start) reject(reader, "a value is malformed");
    return number;
}

static void read_number(struct reader *reader) {
    bool negative = take(reader, "-");
    uint64_t size = read_digits(reader, (uint64_t)INT64_MAX + negative);
    if (take(reader, ".0"))
        lua_pushnumber(reader->L, negative ? -(lua_Number)size : (lua_Number)size);
    else if (size > (uint64_t)LUA_MAXINTEGER + negative)
        reject(reader, "an integer is too large for this build of Lua");
    else
        lua_pushinteger(reader->L, (lua_Integer)(lua_Unsigned)(negative ? 0 - size : size));
}

static void read_float_bits(struct reader *reader) {
    uint64_t bits = 0;
    for (size_t i = 0; i < sizeof bits; i++) bits = bits << 8 | read_hex_byte(reader);
    double number;
    memcpy(&number, &bits, sizeof number);
    lua_pushnumber(reader->L, (lua_Number)number);
}

/* Reads and pushes a string whose opening quote has been taken. */
static void read_string(struct reader *reader) {
    luaL_Buffer bytes;
    for (bool has_escapes = false;; has_escapes = true) {
        const char *start = reader->at;
        size_t size = strcspn(start, "\"\\\n");
        reader->at += size;
        if (!has_escapes && take(reader, "\"")) {
            lua_pushlstring(reader->L, start, size);
            return;
        }
        if (!has_escapes) luaL_buffinit(reader->L, &bytes);
        luaL_addlstring(&bytes, start, size);
        if (take(reader, "\"")) break;
        if (!take(reader, "\\")) reject(reader, "a string has no end");
        luaL_addchar(&bytes, (char)read_hex_byte(reader));
    }
    luaL_pushresult(&bytes);
}

static void read_portable(struct reader *reader) {
    lua_State *L = reader->L;
    read_string(reader);
    lua_pushvalue(L, -1);
    if (kept_get(reader->vm, L, KEPT_PORTABLES) == LUA_TNIL)
        reject(reader,
               lua_pushfstring(L, "no table has been given to rt.portable as '%s'", lua_tostring(L, -2)));
    lua_getiuservalue(L, -1, RECORD_VALUE);
    lua_replace(L, -3);
    lua_pop(L, 1);
}

/* Stores the value on top in the list at the stack index `list`, without popping the value. */
static void enlist(lua_State *L, int list, lua_Integer number) {
    if (number == 1) {
        lua_newtable(L);
        lua_replace(L, list);
    }
    lua_pushvalue(L, -1);
    lua_rawseti(L, list, number);
}

static void read_buffer(struct reader *reader, bool frozen) {
    size_t size = strspn(reader->at, "0123456789abcdef") / 2;
    struct corort_buffer *buffer = buffer_push_new(reader->vm, reader->L, NULL, size);
    for (size_t i = 0; i < size; i++) buffer->bytes[i] = read_hex_byte(reader);
    atomic_store(&buffer->frozen, frozen);
    enlist(reader->L, READ_BUFFERS, ++reader->buffers);
}

static lua_Integer read_reference(struct reader *reader, lua_Integer highest) {
    lua_Integer number = (lua_Integer)read_digits(reader, (uint64_t)highest);
    if (!number) reject(reader, "a number is out of range");
    return number;
}

static void read_table_reference(struct reader *reader) {
    lua_Integer number = read_reference(reader, reader->tables + 1);
    if (number <= reader->tables) {
        lua_rawgeti(reader->L, READ_TABLES, number);
        return;
    }
    lua_newtable(reader->L);
    enlist(reader->L, READ_TABLES, ++reader->tables);
}

static void read_value(struct reader *reader) {
    lua_State *L = reader->L;
    if (!take(reader, " ")) reject(reader, "a value is missing");
    if (take(reader, "\""))
        read_string(reader);
    else if (take(reader, "@"))
        read_table_reference(reader);
    else if (take(reader, "#"))
        read_float_bits(reader);
    else if (take(reader, "true"))
        lua_pushboolean(L, true);
    else if (take(reader, "false"))
        lua_pushboolean(L, false);
    else if (take(reader, "nil"))
        lua_pushnil(L);
    else if (take(reader, "portable \""))
        read_portable(reader);
    else if (take(reader, "buffer:"))
        read_buffer(reader, false);
    else if (take(reader, "frozen:"))
        read_buffer(reader, true);
    else if (take(reader, "&"))
        lua_rawgeti(L, READ_BUFFERS, read_reference(reader, reader->buffers));
    else
        read_number(reader);
}

/* Reads keys and values into the table on top until the word `end`, and pops the table. */
static void read_pairs(struct reader *reader, const char *end) {
    lua_State *L = reader->L;
    while (!take(reader, end)) {
        read_value(reader);
        bool is_nan = lua_type(L, -1) == LUA_TNUMBER && !lua_rawequal(L, -1, -1);
        if (lua_isnil(L, -1) || is_nan) reject(reader, "a key is nil or NaN");
        read_value(reader);
        lua_rawset(L, -3);
    }
    lua_pop(L, 1);
}

/* Returns the text that explains a placeholder, which may be either operand of the metamethod. The
 * metamethod's upvalue maps each placeholder to its text. */
static const char *push_placeholder_text(lua_State *L) {
    for (int operand = 1; operand <= 2 && operand <= lua_gettop(L); operand++) {
        lua_pushvalue(L, operand);
        if (lua_rawget(L, lua_upvalueindex(1)) == LUA_TSTRING) return lua_tostring(L, -1);
        lua_pop(L, 1);
    }
    return "a value could not be saved";
}

static int refuse_placeholder(lua_State *L) {
    vm_raise(L, "a durable wait gave only a placeholder here: %s", push_placeholder_text(L));
}

static int describe_placeholder(lua_State *L) {
    lua_pushfstring(L, "placeholder (%s)", push_placeholder_text(L));
    return 1;
}

/* Its element 1 is a weak table that maps each placeholder to its text. */
void placeholder_push_metatable(struct vm *vm, lua_State *L) {
    static const char *const uses[] = {"__index", "__newindex", "__call", "__len", "__pairs", "__concat",
                                       "__eq",    "__lt",       "__le",   "__unm", "__add",   "__sub",
                                       "__mul",   "__div",      "__idiv", "__mod", "__pow",   "__close"};
    vm_push_kept(vm, L, saves_of(vm->runtime)->slots.placeholder);
    if (lua_istable(L, -1)) return;
    lua_pop(L, 1);
    lua_newtable(L);
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    for (size_t i = 0; i <= COUNT_OF(uses); i++) {
        lua_pushvalue(L, -1);
        lua_pushcclosure(L, i < COUNT_OF(uses) ? refuse_placeholder : describe_placeholder, 1);
        lua_setfield(L, -3, i < COUNT_OF(uses) ? uses[i] : "__tostring");
    }
    lua_rawseti(L, -2, 1);
    lua_pushboolean(L, false);
    lua_setfield(L, -2, "__metatable");
    lua_pushvalue(L, -1);
    vm_keep(vm, L, saves_of(vm->runtime)->slots.placeholder);
}

/* Pops a text, and turns the table below it into a placeholder with that text. */
static void make_placeholder(const struct reader *reader) {
    lua_State *L = reader->L;
    placeholder_push_metatable(reader->vm, L);
    lua_rawgeti(L, -1, 1);
    lua_pushvalue(L, -4);
    lua_pushvalue(L, -4);
    lua_rawset(L, -3);
    lua_pop(L, 1);
    lua_setmetatable(L, -3);
    lua_pop(L, 1);
}

static int unpack(lua_State *L) {
    lua_settop(L, 1);
    type_unpack(L, lua_upvalueindex(1));
    return 1;
}

/* Makes the table on top the stand-in of a packed value, whose data is its element 1; see durable/packed.lua.
 * Data that leads back to its own value shows `unpack` the stand-in, so that is a placeholder. */
static void read_packed(struct reader *reader) {
    lua_State *L = reader->L;
    int stand_in = lua_gettop(L), name = stand_in + 1;
    read_string(reader);
    if (lua_isnil(L, READ_UNPACKERS)) {
        lua_newtable(L);
        lua_replace(L, READ_UNPACKERS);
    }
    lua_pushvalue(L, stand_in);
    if (!type_push_named(reader->vm, L, name))
        reject(reader, lua_pushfstring(L, "rt.portable has been given no unpack function for '%s'",
                                       lua_tostring(L, name)));
    lua_pushcclosure(L, unpack, 1);
    lua_rawset(L, READ_UNPACKERS);
    lua_pushfstring(L, "the data of a '%s' holds the value itself, which is not made yet",
                    lua_tostring(L, name));
    lua_replace(L, name);
    make_placeholder(reader);
}

/* Replaces the stand-ins in the tables, and among the values on the stack. */
static void unpack_all(lua_State *L) {
    int made = lua_gettop(L) + 1;
    vm_need_stack(L, LUA_MINSTACK);
    builtin_require(L, "durable.packed");
    lua_pushvalue(L, READ_TABLES);
    lua_pushvalue(L, READ_UNPACKERS);
    lua_call(L, 2, 1);
    for (int index = READ_BUFFERS + 1; index < made; index++, lua_pop(L, 1)) {
        lua_pushvalue(L, index);
        if (lua_rawget(L, made) != LUA_TNIL) lua_copy(L, -1, index);
    }
    lua_pop(L, 1);
}

static void read_table(struct reader *reader) {
    lua_State *L = reader->L;
    if (reader->filled == reader->tables) reject(reader, "there is a table that nothing refers to");
    lua_rawgeti(L, READ_TABLES, ++reader->filled);
    if (take(reader, " meta \"")) {
        read_portable(reader);
        lua_setmetatable(L, -2);
    } else if (take(reader, " lost \"")) {
        read_string(reader);
        make_placeholder(reader);
    } else if (take(reader, " packed \"")) {
        read_packed(reader);
    }
    for (lua_Integer length = 1; !take(reader, " :") && strncmp(reader->at, " }", 2) != 0; length++) {
        read_value(reader);
        lua_rawseti(L, -2, length);
    }
    read_pairs(reader, " }");
}

static int read_line(lua_State *L, bool unpacks) {
    struct reader reader = {.vm = vm_check(L), .L = L, .at = luaL_checkstring(L, READ_TEXT)};
    const char *end = reader.at + lua_rawlen(L, READ_TEXT);
    reader.at += strcspn(reader.at, " \n");
    lua_settop(L, READ_BUFFERS);
    while (reader.at[0] == ' ' && reader.at[1] != '{') {
        vm_need_stack(L, LUA_MINSTACK);
        read_value(&reader);
    }
    while (!take(&reader, "\n")) {
        if (take(&reader, " {")) {
            read_table(&reader);
        } else if (take(&reader, " [ @")) {
            lua_rawgeti(L, READ_TABLES, read_reference(&reader, reader.filled));
            read_pairs(&reader, " ]");
        } else {
            reject(&reader, "a value is malformed");
        }
    }
    if (reader.filled < reader.tables || reader.at != end) reject(&reader, "a table is missing");
    if (unpacks && !lua_isnil(L, READ_UNPACKERS)) unpack_all(L);
    return lua_gettop(L) - READ_BUFFERS;
}

int saves_decode(lua_State *L) {
    return read_line(L, true);
}

int saves_peek(lua_State *L) {
    return read_line(L, false);
}
