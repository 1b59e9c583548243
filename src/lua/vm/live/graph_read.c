/* Reading a graph; see graph.h. The bytes may be anything at all. Each count is held against the bytes that
 * are left, so the time and the memory that a read takes are in proportion to its size.
 *
 * Every object that this makes is new, and so white. That is why it can be filled without write barriers. */
#include "lua/vm/live/graph.h"

#include "lua/vm/coroutines.h"
#include "lua/vm/errors.h"
#include "lua/vm/live/migration.h"

#include <string.h>

/* The stack of a reader. The lists from OBJECTS to SHARED are also fields of the codec. */
enum {
    CODEC = 1,
    OBJECTS,
    FINALIZED,
    COROUTINES,
    RECORDS,
    PACKED,
    SHARED,
    STRINGS,
    CODES,
    SECRET,
    FINALIZING, /* A metatable that has a __gc. */
    SHELLS,     /* A userdata with the shell of each object. */
    UPVALUES,   /* A userdata with the upvalues by number. */
    FRAMES,     /* A userdata for one coroutine's frames, or its slots. */
};

/* This is added to an object's shell once some contents have referred to it. */
enum { SEEN = 128 };

struct stream {
    const unsigned char *at, *end;
};

struct reader {
    struct vm *vm;
    lua_State *L;
    const struct graph_types *types;
    struct stream shells, contents;
    const struct raw_table *objects, *strings;
    unsigned char *sorts;
    size_t object_count, string_count, upvalue_count, highest;
    uint64_t promised; /* How many values the shells have said that the contents have. */
    bool is_in_frame;
    struct known_sites sites;
};

/* ---- Bytes ---- */

static ALWAYS_INLINE void expect(const struct reader *reader, bool holds) {
    if (UNLIKELY(!holds)) vm_raise_damaged(reader->L);
}

static size_t left_in(const struct stream *stream) {
    return (size_t)(stream->end - stream->at);
}

static uint64_t take_number(const struct reader *reader, struct stream *stream) {
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
        expect(reader, stream->at < stream->end && shift < 64);
        unsigned byte = *stream->at++;
        number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return number;
    }
}

static int take_count(struct reader *reader, size_t most) {
    uint64_t count = take_number(reader, &reader->contents);
    expect(reader, count <= most && count <= INT32_MAX);
    return (int)count;
}

/* Pushes one part of a text, and returns whether another follows. */
static bool push_part(const struct reader *reader, struct stream *stream) {
    uint64_t size = take_number(reader, stream);
    expect(reader, size >> 1 <= left_in(stream));
    lua_pushlstring(reader->L, (const char *)stream->at, (size_t)(size >> 1));
    stream->at += size >> 1;
    return size & 1;
}

static void push_text(const struct reader *reader, struct stream *stream) {
    lua_State *L = reader->L;
    if (LIKELY(!push_part(reader, stream))) return;
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    lua_pushvalue(L, -2);
    luaL_addvalue(&text);
    for (bool more = true; more; luaL_addvalue(&text)) {
        luaL_addlstring(&text, lua_tostring(L, SECRET), (size_t)lua_rawlen(L, SECRET));
        more = push_part(reader, stream);
    }
    luaL_pushresult(&text);
    lua_remove(L, -2);
}

/* Returns room for `count` things, in the userdata at `index`. Its contents stay. */
static void *reserve(lua_State *L, int index, size_t count, size_t size) {
    size_t had = (size_t)lua_rawlen(L, index);
    if (count <= had / size) return lua_touserdata(L, index);
    if (count > SIZE_MAX / 4 / size) vm_raise_memory(L);
    void *larger = lua_newuserdatauv(L, 2 * count * size, 0);
    if (had) memcpy(larger, lua_touserdata(L, index), had);
    lua_replace(L, index);
    return larger;
}

/* Pops a value to the end of a list. */
static void add_to(lua_State *L, int list) {
    lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
}

/* ---- Values ---- */

static ALWAYS_INLINE struct raw_value item_of(const struct raw_table *list, size_t index) {
    return (struct raw_value){*raw_item(list, index), *raw_item_tag(list, index)};
}

/* The strings stay in the array part of their list, so that they can be read from it directly. */
static NOINLINE struct raw_value read_new_string(struct reader *reader) {
    lua_State *L = reader->L;
    if (reader->string_count == reader->strings->array_size) {
        lua_createtable(L, 2 * (int)reader->string_count, 0);
        const struct raw_table *larger = lua_topointer(L, -1);
        for (size_t i = 0; i < reader->string_count; i++) {
            *raw_item(larger, i) = *raw_item(reader->strings, i);
            *raw_item_tag(larger, i) = *raw_item_tag(reader->strings, i);
        }
        reader->strings = larger;
        lua_replace(L, STRINGS);
    }
    push_text(reader, &reader->contents);
    raw_pop_into(L, raw_item(reader->strings, reader->string_count),
                 raw_item_tag(reader->strings, reader->string_count));
    return item_of(reader->strings, reader->string_count++);
}

static ALWAYS_INLINE struct raw_value object_numbered(struct reader *reader, uint64_t number) {
    expect(reader, number - 1 < reader->object_count);
    if (number > reader->highest) reader->highest = (size_t)number;
    struct raw_value object = item_of(reader->objects, (size_t)number - 1);
    if (LIKELY(object.tag != RAW_THREAD)) return object;
    if (reader->sorts[number - 1] & SEEN) {
        raw_push_value(reader->L, &object);
        lua_pushboolean(reader->L, true);
        lua_rawset(reader->L, SHARED);
    }
    reader->sorts[number - 1] |= SEEN;
    return object;
}

static struct raw_value read_float(struct reader *reader) {
    uint64_t bits = 0;
    double number;
    expect(reader, left_in(&reader->contents) >= sizeof bits);
    for (size_t i = 0; i < sizeof bits; i++) bits |= (uint64_t)reader->contents.at[i] << 8 * i;
    reader->contents.at += sizeof bits;
    memcpy(&number, &bits, sizeof number);
    return (struct raw_value){{.number = (lua_Number)number}, RAW_FLOAT};
}

static struct raw_value read_integer(struct reader *reader) {
    uint64_t bits = take_number(reader, &reader->contents);
    int64_t integer = (int64_t)(bits >> 1 ^ (0 - (bits & 1)));
    if ((lua_Integer)integer != integer)
        vm_raise(reader->L, "it has an integer that is too large for this build of Lua");
    return (struct raw_value){{.integer = (lua_Integer)integer}, RAW_INTEGER};
}

static struct raw_value read_value(struct reader *reader) {
    expect(reader, reader->contents.at < reader->contents.end);
    unsigned mark = *reader->contents.at++;
    if (mark >= MARK_EARLY_STRING || mark == MARK_STRING_AGAIN) {
        uint64_t index =
            mark == MARK_STRING_AGAIN ? take_number(reader, &reader->contents) - 1 : mark - MARK_EARLY_STRING;
        expect(reader, index < reader->string_count);
        return item_of(reader->strings, (size_t)index);
    }
    if (mark >= MARK_SMALL_INTEGER)
        return (struct raw_value){{.integer = (lua_Integer)mark - MARK_SMALL_INTEGER}, RAW_INTEGER};
    switch (mark) {
    case MARK_NIL: return (struct raw_value){.tag = LUA_TNIL};
    case MARK_FALSE: return (struct raw_value){.tag = RAW_FALSE};
    case MARK_TRUE: return (struct raw_value){.tag = RAW_TRUE};
    case MARK_INTEGER: return read_integer(reader);
    case MARK_FLOAT: return read_float(reader);
    case MARK_STRING: return read_new_string(reader);
    case MARK_OBJECT: return object_numbered(reader, take_number(reader, &reader->contents));
    case MARK_NEXT_OBJECT: return object_numbered(reader, reader->highest + 1);
    case MARK_UNSET:
        if (!reader->is_in_frame) return (struct raw_value){.tag = LUA_TNIL};
        return (struct raw_value){{.pointer = (void *)&UNSET_REGISTER}, LUA_TLIGHTUSERDATA};
    default: vm_raise_damaged(reader->L);
    }
}

/* Pushes the next value on a coroutine that has room for it, and returns its type. */
static ALWAYS_INLINE int push_value(struct reader *reader, lua_State *thread) {
    struct raw_value value = read_value(reader);
    return raw_push(thread, value.as, value.tag);
}

/* ---- Shells ---- */

static void push_table(struct reader *reader) {
    uint64_t items = take_number(reader, &reader->shells), fields = take_number(reader, &reader->shells);
    size_t most = left_in(&reader->contents);
    expect(reader, items <= most && fields <= most && (reader->promised += items + 2 * fields) <= most);
    lua_createtable(reader->L, (int)items, (int)fields);
}

static void push_closure(struct reader *reader) {
    lua_State *L = reader->L;
    uint64_t code = take_number(reader, &reader->shells);
    expect(reader, code <= INT32_MAX && lua_rawgeti(L, CODES, (lua_Integer)code) == LUA_TLIGHTUSERDATA);
    const struct raw_prototype *prototype = lua_touserdata(L, -1);
    expect(reader, (reader->promised += (uint64_t)prototype->upvalue_count) <= left_in(&reader->contents));
    migration_push_closure(L, prototype);
    lua_remove(L, -2);
}

static void push_shell(struct reader *reader, uint64_t shell) {
    lua_State *L = reader->L;
    switch (shell) {
    case SHELL_TABLE: push_table(reader); break;
    case SHELL_WEAK_TABLE:
    case SHELL_PACKED: lua_newtable(L); break;
    case SHELL_FUNCTION: push_closure(reader); break;
    case SHELL_COROUTINE: lua_newthread(L); break;
    case SHELL_WRAPPER: coroutine_push_wrapper(L); break;
    case SHELL_ITERATOR: lua_pushcfunction(L, graph_next_remaining); break;
    case SHELL_LIBRARY:
        expect(reader, reader->types->make);
        reader->types->make(reader->vm, L, take_number(reader, &reader->shells));
        break;
    case SHELL_NAMED:
        lua_getfield(L, CODEC, "resolve");
        push_text(reader, &reader->shells);
        lua_call(L, 1, 1);
        break;
    default: vm_raise_damaged(L);
    }
}

static void make_objects(struct reader *reader) {
    lua_State *L = reader->L;
    for (size_t i = 0; i < reader->object_count; i++) {
        uint64_t shell = take_number(reader, &reader->shells);
        bool is_finalized = shell == SHELL_FINALIZED;
        if (is_finalized) shell = take_number(reader, &reader->shells);
        push_shell(reader, shell);
        reader->sorts[i] = (unsigned char)shell;
        if (UNLIKELY(is_finalized)) {
            /* Lua searches all objects for the one that gets a finalizer, from the newest on. */
            expect(reader, shell <= SHELL_WEAK_TABLE);
            lua_pushvalue(L, -1);
            add_to(L, FINALIZED);
            lua_pushvalue(L, FINALIZING);
            lua_setmetatable(L, -2);
        }
        raw_pop_into(L, raw_item(reader->objects, i), raw_item_tag(reader->objects, i));
    }
    expect(reader, !left_in(&reader->shells));
}

/* ---- Contents ---- */

/* The table is on top. Returns false if the key is nil. */
static ALWAYS_INLINE bool read_field(struct reader *reader) {
    if (push_value(reader, reader->L) == LUA_TNIL) return false;
    push_value(reader, reader->L);
    lua_rawset(reader->L, -3);
    return true;
}

static void read_table(struct reader *reader, struct raw_table *table, uint64_t items, uint64_t fields) {
    struct raw_value metatable = read_value(reader);
    expect(reader, metatable.tag == RAW_TABLE || metatable.tag == LUA_TNIL);
    ((struct raw_whole_table *)table)->more[VM_TABLE_METATABLE] = metatable.tag ? metatable.as.pointer : NULL;
    for (size_t i = 0; i < items; i++) {
        struct raw_value item = read_value(reader);
        if (item.tag == LUA_TNIL) continue;
        *raw_item(table, i) = item.as;
        *raw_item_tag(table, i) = item.tag;
    }
    while (fields--) expect(reader, read_field(reader));
}

static void read_closure(struct reader *reader, struct raw_closure *closure) {
    struct raw_upvalue **upvalues =
        reserve(reader->L, UPVALUES, reader->upvalue_count + closure->upvalue_count + 1, sizeof(void *));
    for (int i = 0; i < closure->upvalue_count; i++) {
        int number = take_count(reader, reader->upvalue_count);
        if (number) {
            closure->upvalues[i] = upvalues[number - 1];
            continue;
        }
        struct raw_value value = read_value(reader);
        raw_set(closure->upvalues[i]->value, value.as, value.tag);
        upvalues[reader->upvalue_count++] = closure->upvalues[i];
    }
}

static void make_room_on(const struct reader *reader, lua_State *thread, int count) {
    expect(reader, lua_gettop(thread) + count < VM_MOST_STACK);
    if (!lua_checkstack(thread, count)) vm_raise_memory(reader->L);
}

static void push_values(struct reader *reader, lua_State *thread, int count) {
    make_room_on(reader, thread, count);
    while (count--) push_value(reader, thread);
}

static int take_size(struct reader *reader) {
    size_t left = left_in(&reader->contents);
    return take_count(reader, left < VM_MOST_STACK ? left : VM_MOST_STACK);
}

static struct frame read_frame(struct reader *reader, lua_State *thread) {
    int sort = take_count(reader, 2 * FRAME_SORTS - 1);
    struct frame frame = {.sort = (enum frame_sort)(sort >> 1), .is_tail_call = sort & 1};
    push_values(reader, thread, 1);
    struct raw_value function = raw_thread_of(thread)->top[-1];
    if (frame.sort != FRAME_WAITING) {
        frame.pending = take_count(reader, VM_MOST_STACK);
        frame.size = take_size(reader);
    }
    if (frame.sort == FRAME_LUA) {
        expect(reader, function.tag == RAW_LUA_FUNCTION);
        const struct raw_prototype *code = ((const struct raw_closure *)function.as.pointer)->code;
        frame.pc = take_count(reader, INT32_MAX);
        frame.extras = take_size(reader);
        expect(reader, !frame.extras || code_has_extras(code));
        if (code_has_extras(code)) {
            make_room_on(reader, thread, code->parameters + frame.extras + 1);
            for (int i = 0; i < code->parameters; i++) lua_pushnil(thread);
            push_values(reader, thread, frame.extras);
            raw_push_value(thread, &function);
        }
    }
    frame.function = lua_gettop(thread);
    reader->is_in_frame = true;
    push_values(reader, thread, frame.size);
    reader->is_in_frame = false;
    return frame;
}

/* Reads numbers up to a 0, in groups of `width`, and returns them with their count. */
static const int *take_slots(struct reader *reader, int width, int *count) {
    int *slots = NULL;
    for (*count = 0;; ++*count) {
        int number = take_count(reader, INT32_MAX);
        if (!number && *count % width == 0) return slots;
        slots = reserve(reader->L, FRAMES, (size_t)*count + 1, sizeof *slots);
        slots[*count] = number;
    }
}

static void read_coroutine(struct reader *reader, lua_State *thread) {
    lua_State *L = reader->L;
    int sort = take_count(reader, COROUTINE_FAILED);
    if (sort != COROUTINE_WAITING) {
        push_values(reader, thread, take_size(reader));
        if (sort == COROUTINE_FAILED) stack_build_failed(L, thread);
        return;
    }
    struct frame *frames;
    int count = 0;
    do {
        frames = reserve(L, FRAMES, (size_t)count + 1, sizeof *frames);
        frames[count] = read_frame(reader, thread);
    } while (frames[count++].sort != FRAME_WAITING);
    stack_build(L, thread, frames, count);
    for (const int *slots = take_slots(reader, 1, &count); count--;)
        expect(reader, stack_add_closable(thread, slots[count]));
    lua_pushvalue(L, -1);
    add_to(L, COROUTINES);
}

/* Pops the object, and adds it to a list, followed by `count` values. */
static void read_for_later(struct reader *reader, int list, int count) {
    lua_State *L = reader->L;
    lua_Integer length = (lua_Integer)lua_rawlen(L, list);
    for (int i = 0; i <= count; i++) {
        if (i && push_value(reader, L) == LUA_TNIL) lua_copy(L, list, -1); /* The list stands for nil. */
        lua_rawseti(L, list, ++length);
    }
}

/* The object is on top. This goes through the shells a second time, for the sizes of the tables. */
static void read_contents(struct reader *reader, struct raw_value object) {
    lua_State *L = reader->L;
    uint64_t shell = take_number(reader, &reader->shells), size;
    if (shell == SHELL_FINALIZED) shell = take_number(reader, &reader->shells);
    bool has_number = shell == SHELL_TABLE || shell == SHELL_FUNCTION || shell == SHELL_LIBRARY;
    uint64_t number = has_number ? take_number(reader, &reader->shells) : 0;
    switch (shell) {
    case SHELL_TABLE:
        read_table(reader, object.as.pointer, number, take_number(reader, &reader->shells));
        break;
    case SHELL_WEAK_TABLE: read_table(reader, object.as.pointer, 0, 0); break;
    case SHELL_FUNCTION: read_closure(reader, object.as.pointer); break;
    case SHELL_COROUTINE: read_coroutine(reader, object.as.pointer); break;
    case SHELL_PACKED: read_for_later(reader, PACKED, 2); break;
    case SHELL_LIBRARY: read_for_later(reader, RECORDS, 1); break;
    case SHELL_WRAPPER:
        expect(reader, push_value(reader, L) == LUA_TTHREAD);
        lua_setupvalue(L, -2, WRAPPED_COROUTINE);
        break;
    case SHELL_NAMED:
        do reader->shells.at += (size = take_number(reader, &reader->shells)) >> 1;
        while (size & 1);
        break;
    default: break;
    }
}

static void read_open_upvalues(struct reader *reader, lua_State *thread) {
    int count;
    const int *slots = take_slots(reader, 2, &count);
    struct raw_whole_upvalue **upvalues = lua_touserdata(reader->L, UPVALUES);
    for (; count; count -= 2) {
        size_t index = (size_t)slots[count - 1] - 1;
        expect(reader,
               index < reader->upvalue_count && stack_add_upvalue(thread, slots[count - 2], upvalues[index]));
    }
}

static void read_second_parts(struct reader *reader) {
    lua_State *L = reader->L;
    for (int number; (number = take_count(reader, reader->object_count)); lua_settop(L, FRAMES)) {
        int shell = reader->sorts[number - 1] & ~SEEN;
        expect(reader, shell == SHELL_WEAK_TABLE || shell == SHELL_COROUTINE);
        lua_rawgeti(L, OBJECTS, number);
        if (shell == SHELL_COROUTINE) read_open_upvalues(reader, lua_tothread(L, -1));
        while (shell == SHELL_WEAK_TABLE && read_field(reader)) continue;
    }
    expect(reader, !left_in(&reader->contents));
}

/* ---- The whole graph ---- */

static void push_lists(struct reader *reader) {
    static const char *const names[] = {"objects", "finalized", "coroutines", "records", "packed", "shared"};
    enum { FIRST_STRINGS = 64 };
    lua_State *L = reader->L;
    lua_settop(L, CODEC);
    vm_need_stack(L, FRAMES + LUA_MINSTACK);
    for (int list = OBJECTS; list <= SHARED; list++) {
        lua_createtable(L, list == OBJECTS ? (int)reader->object_count : 0, 0);
        lua_pushvalue(L, -1);
        lua_setfield(L, CODEC, names[list - OBJECTS]);
    }
    lua_createtable(L, FIRST_STRINGS, 0);
    if (lua_getfield(L, CODEC, "codes") != LUA_TTABLE || lua_getfield(L, CODEC, "secret") != LUA_TSTRING)
        vm_raise_type(L, CODEC, "codec");
    lua_createtable(L, 0, 1);
    lua_pushboolean(L, true);
    lua_setfield(L, -2, "__gc");
    reader->sorts = lua_newuserdatauv(L, reader->object_count, 0);
    lua_settop(L, FRAMES);
    reader->objects = lua_topointer(L, OBJECTS);
    reader->strings = lua_topointer(L, STRINGS);
}

void graph_read(struct vm *vm, lua_State *L, const struct graph_types *types, const char *bytes,
                size_t size) {
    struct reader reader = {.vm = vm, .L = L, .types = types};
    struct stream all = {(const unsigned char *)bytes, (const unsigned char *)bytes + size};
    uint64_t objects = take_number(&reader, &all), shell_bytes = take_number(&reader, &all);
    expect(&reader, size <= INT32_MAX && shell_bytes <= left_in(&all) && objects <= shell_bytes);
    reader.object_count = (size_t)objects;
    reader.shells = (struct stream){all.at, all.at + shell_bytes};
    reader.contents = (struct stream){reader.shells.end, all.end};
    push_lists(&reader);
    make_objects(&reader);
    reader.shells.at = all.at;
    struct raw_value root = read_value(&reader);
    for (size_t i = 0; i < reader.object_count; i++, lua_settop(L, FRAMES)) {
        struct raw_value object = item_of(reader.objects, i);
        raw_push_value(L, &object);
        read_contents(&reader, object);
    }
    lua_rawgeti(L, OBJECTS, take_count(&reader, reader.object_count));
    lua_setfield(L, CODEC, "annex");
    read_second_parts(&reader);
    for (lua_Integer i = 1; lua_rawgeti(L, COROUTINES, i) != LUA_TNIL; i++, lua_pop(L, 1)) {
        stack_check(L, lua_tothread(L, -1), &reader.sites);
        guard_adopt(&vm->guard, lua_tothread(L, -1));
    }
    raw_push_value(L, &root);
}

/* ---- Tables in place ---- */

#define EXCHANGE(type, a, b)                                                                                 \
    do {                                                                                                     \
        type was = (a);                                                                                      \
        (a) = (b);                                                                                           \
        (b) = was;                                                                                           \
    } while (0)

static struct raw_whole_table *table_in_list(lua_State *L, lua_Integer position) {
    const void *table = lua_rawgeti(L, -1, position) == LUA_TTABLE ? lua_topointer(L, -1) : NULL;
    lua_pop(L, 1);
    return (void *)table;
}

void tables_exchange(lua_State *L) {
    struct raw_whole_table *a, *b;
    /* The collector would not see what moves into a table that it has already gone through, which is gray if
     * it is weak. */
    for (lua_Integer i = 1; (a = table_in_list(L, i)); i++)
        if (!(a->head.marks & MARK_WHITE)) lua_gc(L, LUA_GCCOLLECT);
    for (lua_Integer i = 1; (a = table_in_list(L, i)) && (b = table_in_list(L, i + 1)); i += 2) {
        EXCHANGE(unsigned char, a->head.lacks, b->head.lacks);
        EXCHANGE(unsigned char, a->head.field_bits, b->head.field_bits);
        EXCHANGE(unsigned, a->head.array_size, b->head.array_size);
        EXCHANGE(void *, a->head.array, b->head.array);
        EXCHANGE(struct raw_field *, a->head.fields, b->head.fields);
        for (size_t k = 0; k < COUNT_OF(a->more); k++) EXCHANGE(void *, a->more[k], b->more[k]);
    }
}

void table_set_metatable_quietly(lua_State *L) {
    struct raw_whole_table *table = (void *)lua_topointer(L, -2);
    table->more[VM_TABLE_METATABLE] = (void *)lua_topointer(L, -1);
    lua_pop(L, 1);
}
