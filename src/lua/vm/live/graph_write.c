/* Writing a graph; see graph.h. No script runs while one object is being written, so its shell and its
 * contents always agree. */
#include "lua/vm/live/graph.h"

#include "base/address_table.h"
#include "lua/vm/coroutines.h"
#include "lua/vm/errors.h"

#include <string.h>

/* The stack of a writer. */
enum {
    CODEC = 1,
    ROOT,
    OBJECTS, /* The objects by number. Those after `written` are yet to be written. */
    LIGHTS,  /* The numbers of light userdata and C functions, whose addresses may equal those of objects. */
    KEPT,    /* What must stay alive, so that its address is not used again. */
    NAMED,
    MODE,      /* The string "__mode". */
    HELD_BACK, /* By object: a list of the weak fields that are to be saved if it is. See admit_weak_field. */
    LATE,      /* The weak tables and the coroutines, which have a second part after all the contents. */
};

enum { LONGEST_NUMBER = 10, LARGEST_GRAPH = INT32_MAX };

struct writer {
    struct vm *vm;
    lua_State *L;
    const struct graph_types *types;
    struct byte_array shells, contents;
    struct byte_array parents; /* For each object, the number of the one in which it was found. */
    /* The numbers of objects, strings and upvalues, which are counted apart, and those of prototypes. */
    struct address_table pages; /* By page: where in `numbers` its struct page_numbers ends. */
    struct byte_array numbers;
    uint32_t objects, strings, upvalues, written, current, highest;
    lua_Integer kept, late, admitted; /* The last is how many of LATE have had their fields looked at. */
    bool holds_back;
    const char *secret;
    size_t secret_size;
    lua_CFunction next;
    bool is_in_annex; /* All that the value itself leads to has been written. */
    struct known_sites sites;
};

/* ---- Bytes ---- */

static ALWAYS_INLINE char *make_room(struct writer *writer, struct byte_array *stream, size_t size) {
    if (UNLIKELY(!byte_array_reserve(stream, writer->vm->heap, size))) vm_raise_memory(writer->L);
    return stream->bytes + stream->size;
}

/* A number takes seven bits in each byte, the lowest first. */
static void put_number(struct writer *writer, struct byte_array *stream, uint64_t number) {
    char *at = make_room(writer, stream, LONGEST_NUMBER);
    for (; number >= 128; number >>= 7) *at++ = (char)(number | 128);
    *at++ = (char)number;
    stream->size = (size_t)(at - stream->bytes);
}

static ALWAYS_INLINE void put_mark(struct writer *writer, unsigned mark) {
    *make_room(writer, &writer->contents, 1) = (char)mark;
    writer->contents.size++;
}

static void put_count(struct writer *writer, int64_t count) {
    put_number(writer, &writer->contents, (uint64_t)count);
}

static const char *find_secret(const struct writer *writer, const char *text, const char *end) {
    enum {
        SHORTEST_PART = 4
    }; /* A shorter secret is sure to be part of much that has nothing to do with it. */
    size_t size = writer->secret_size;
    if (!size || (size < SHORTEST_PART && (size_t)(end - text) != size)) return NULL;
    for (; (size_t)(end - text) >= size &&
           (text = memchr(text, *writer->secret, (size_t)(end - text) - size + 1));
         text++)
        if (memcmp(text, writer->secret, size) == 0) return text;
    return NULL;
}

/* A text is written in parts, between which the secret belongs. Each part's size says whether another
 * follows. */
static void put_text(struct writer *writer, struct byte_array *stream, const char *text, size_t size) {
    for (const char *end = text + size, *secret = text; secret; text += size + writer->secret_size) {
        secret = find_secret(writer, text, end);
        size = (size_t)((secret ? secret : end) - text);
        put_number(writer, stream, (uint64_t)size << 1 | (secret != NULL));
        if (size) memcpy(make_room(writer, stream, size), text, size);
        stream->size += size;
        if (!secret) return;
    }
}

/* ---- Numbering ---- */

/* Objects that were made together lie together, and are mostly found together. So their numbers are kept by
 * page, which misses the cache far less often than a hash of each address does. No object is smaller than a
 * grain. */
enum { PAGE_BYTES = 4096, GRAIN = 16 };

struct page_numbers {
    uint32_t by_grain[PAGE_BYTES / GRAIN];
};

static ALWAYS_INLINE uint32_t *place_in_page(const struct writer *writer, const void *page_end,
                                             const void *address) {
    struct page_numbers *page = (struct page_numbers *)(writer->numbers.bytes + (uintptr_t)page_end) - 1;
    return &page->by_grain[(uintptr_t)address % PAGE_BYTES / GRAIN];
}

/* Returns 0 if it has none. */
static ALWAYS_INLINE uint32_t number_of(const struct writer *writer, const void *address) {
    const void *page_end = address_table_get(&writer->pages, (uintptr_t)address / PAGE_BYTES);
    return page_end ? *place_in_page(writer, page_end, address) : 0;
}

static uint32_t set_number(struct writer *writer, const void *address, uint32_t number) {
    uintptr_t page = (uintptr_t)address / PAGE_BYTES;
    const size_t size = sizeof(struct page_numbers);
    void *page_end = address_table_get(&writer->pages, page);
    if (UNLIKELY(!page_end)) {
        memset(make_room(writer, &writer->numbers, size), 0, size);
        page_end = (void *)(uintptr_t)(writer->numbers.size += size); /* NOLINT(performance-no-int-to-ptr) */
        if (!address_table_reserve(&writer->pages, writer->vm->heap, writer->numbers.size / size))
            vm_raise_memory(writer->L);
        *address_table_find(&writer->pages, page) = (struct address_entry){page, page_end};
    }
    return *place_in_page(writer, page_end, address) = number;
}

static uint32_t enqueue(struct writer *writer, union any_value value, int tag) {
    raw_push(writer->L, value, tag);
    lua_rawseti(writer->L, OBJECTS, ++writer->objects);
    memcpy(make_room(writer, &writer->parents, sizeof writer->current), &writer->current,
           sizeof writer->current);
    writer->parents.size += sizeof writer->current;
    return writer->objects;
}

static NOINLINE uint32_t number_light(struct writer *writer, union any_value value, int tag) {
    lua_State *L = writer->L;
    raw_push(L, value, tag);
    lua_rawget(L, LIGHTS);
    uint32_t number = (uint32_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    if (number) return number;
    raw_push(L, value, tag);
    lua_pushinteger(L, writer->objects + 1);
    lua_rawset(L, LIGHTS);
    return enqueue(writer, value, tag);
}

static ALWAYS_INLINE uint32_t number_object(struct writer *writer, union any_value value, int tag) {
    if (UNLIKELY(!(tag & RAW_COLLECTED))) return number_light(writer, value, tag);
    uint32_t number = number_of(writer, value.pointer);
    return number ? number : set_number(writer, value.pointer, enqueue(writer, value, tag));
}

/* ---- Values ---- */

static NOINLINE void write_new_string(struct writer *writer, union any_value value, int tag) {
    size_t size;
    raw_push(writer->L, value, tag);
    const char *text = lua_tolstring(writer->L, -1, &size);
    lua_rawseti(writer->L, KEPT, ++writer->kept);
    set_number(writer, value.pointer, ++writer->strings);
    put_mark(writer, MARK_STRING);
    put_text(writer, &writer->contents, text, size);
}

static void write_float(struct writer *writer, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    char *at = make_room(writer, &writer->contents, 1 + sizeof bits);
    at[0] = MARK_FLOAT;
    for (size_t i = 0; i < sizeof bits; i++) at[1 + i] = (char)(bits >> 8 * i);
    writer->contents.size += 1 + sizeof bits;
}

static void write_marked(struct writer *writer, enum mark mark, uint64_t number) {
    put_mark(writer, mark);
    put_number(writer, &writer->contents, number);
}

static void write_reference(struct writer *writer, uint32_t number) {
    if (number == writer->highest + 1)
        put_mark(writer, MARK_NEXT_OBJECT);
    else
        write_marked(writer, MARK_OBJECT, number);
    if (number > writer->highest) writer->highest = number;
}

static void write_raw(struct writer *writer, union any_value value, int tag) {
    if ((tag & RAW_TYPE) == LUA_TSTRING) {
        uint32_t number = number_of(writer, value.pointer);
        if (UNLIKELY(!number))
            write_new_string(writer, value, tag);
        else if (number - 1 <= UINT8_MAX - MARK_EARLY_STRING)
            put_mark(writer, MARK_EARLY_STRING + number - 1);
        else
            write_marked(writer, MARK_STRING_AGAIN, number);
    } else if (tag == RAW_INTEGER) {
        uint64_t bits = (uint64_t)(int64_t)value.integer;
        if (bits < MARK_EARLY_STRING - MARK_SMALL_INTEGER)
            put_mark(writer, MARK_SMALL_INTEGER + (unsigned)bits);
        else
            write_marked(writer, MARK_INTEGER, bits << 1 ^ (0 - (bits >> 63)));
    } else if (tag == RAW_FLOAT) {
        write_float(writer, (double)value.number);
    } else if ((tag & RAW_TYPE) <= LUA_TBOOLEAN) {
        put_mark(writer, tag == RAW_TRUE ? MARK_TRUE : tag == RAW_FALSE ? MARK_FALSE : MARK_NIL);
    } else if (tag == LUA_TLIGHTUSERDATA && value.pointer == &UNSET_REGISTER) {
        put_mark(writer, MARK_UNSET);
    } else {
        write_reference(writer, number_object(writer, value, tag));
    }
}

static void write_values(struct writer *writer, const struct raw_value *first, int count) {
    for (int i = 0; i < count; i++) write_raw(writer, first[i].as, first[i].tag);
}

/* Writes the top `count` values, and pops them. */
static void write_top(struct writer *writer, int count) {
    for (int i = count; i > 0; i--) {
        struct raw_value value = raw_thread_of(writer->L)->top[-i];
        write_raw(writer, value.as, value.tag);
    }
    lua_pop(writer->L, count);
}

/* ---- Tables ---- */

enum { WEAK_KEYS = 1, WEAK_VALUES = 2 };

static int weakness_of(const struct writer *writer, const struct raw_table *table) {
    const struct raw_table *metatable = raw_metatable_of(table);
    const struct raw_field *mode = metatable ? raw_find(metatable, lua_topointer(writer->L, MODE)) : NULL;
    if (!mode || mode->tag != RAW_SHORT_STRING) return 0;
    const char *text = ((const struct raw_string *)mode->value.pointer)->text;
    return (strchr(text, 'k') ? WEAK_KEYS : 0) | (strchr(text, 'v') ? WEAK_VALUES : 0);
}

static void postpone(struct writer *writer) {
    lua_pushinteger(writer->L, writer->current);
    lua_rawseti(writer->L, LATE, ++writer->late);
}

/* The length of a list with holes depends on the size of its array part, so that is kept unless it is mostly
 * empty. */
static size_t items_of(const struct raw_table *table) {
    size_t size = raw_array_size(table), used = size;
    while (used && !(*raw_item_tag(table, used - 1) & RAW_TYPE)) used--;
    return size <= 2 * used + 4 ? size : used;
}

static void write_table(struct writer *writer, const struct raw_table *table) {
    void *metatable = raw_metatable_of(table);
    write_raw(writer, (union any_value){.pointer = metatable}, metatable ? RAW_TABLE : LUA_TNIL);
    if (weakness_of(writer, table)) {
        put_number(writer, &writer->shells, SHELL_WEAK_TABLE);
        postpone(writer);
        return;
    }
    size_t items = items_of(table), fields = 0;
    for (size_t i = 0; i < items; i++) write_raw(writer, *raw_item(table, i), *raw_item_tag(table, i));
    for (size_t i = 0, size = (size_t)1 << table->field_bits; i < size; i++) {
        const struct raw_field *field = &table->fields[i];
        if (!(field->tag & RAW_TYPE)) continue;
        write_raw(writer, field->key, field->key_tag);
        write_raw(writer, field->value, field->tag);
        fields++;
    }
    put_number(writer, &writer->shells, SHELL_TABLE);
    put_number(writer, &writer->shells, items);
    put_number(writer, &writer->shells, fields);
}

static bool is_object(const struct raw_value *value) {
    return value->tag & RAW_COLLECTED && (value->tag & RAW_TYPE) != LUA_TSTRING;
}

static bool is_saved(const struct writer *writer, int index) {
    lua_State *L = writer->L;
    const struct raw_value *value = raw_thread_of(L)->top + index;
    if (!is_object(value) || number_of(writer, value->as.pointer)) return true;
    lua_pushvalue(L, index);
    bool is_named = lua_rawget(L, NAMED) != LUA_TNIL;
    lua_pop(L, 1);
    return is_named;
}

/* A weak table keeps a field only if its weak parts are saved for another reason. For the key and the value
 * on top, this returns the index of one that is not saved so far, or 0. */
static int find_unsaved(const struct writer *writer, int weakness) {
    if (weakness & WEAK_KEYS && !is_saved(writer, -2)) return -2;
    return weakness & WEAK_VALUES && !is_saved(writer, -1) ? -1 : 0;
}

/* Numbers the objects of the field on top, or else holds the field back until its weak part has been found.
 * So a chain of weak keys takes no more than one pass. */
static void admit_weak_field(struct writer *writer, int weakness) {
    lua_State *L = writer->L;
    int unsaved = find_unsaved(writer, weakness);
    for (int index = -2; index < 0 && !unsaved; index++) {
        struct raw_value value = raw_thread_of(L)->top[index];
        int type = value.tag & RAW_TYPE;
        if (type > LUA_TSTRING || type == LUA_TLIGHTUSERDATA) number_object(writer, value.as, value.tag);
    }
    if (!unsaved) return;
    lua_pushvalue(L, unsaved);
    lua_createtable(L, 4, 0);
    for (int i = 1; i <= 2; i++) {
        lua_pushvalue(L, -4 + i - 1);
        lua_rawseti(L, -2, i);
    }
    lua_pushinteger(L, weakness);
    lua_rawseti(L, -2, 3);
    lua_pushvalue(L, -2);
    lua_rawget(L, HELD_BACK);
    lua_rawseti(L, -2, 4);
    lua_rawset(L, HELD_BACK);
    writer->holds_back = true;
}

/* Admits the fields that were held back for the object on top. Each is a key, a value, a weakness and the
 * next. */
static NOINLINE void admit_held_back(struct writer *writer) {
    lua_State *L = writer->L;
    lua_pushvalue(L, -1);
    for (lua_rawget(L, HELD_BACK); lua_istable(L, -1); lua_replace(L, -2)) {
        lua_rawgeti(L, -1, 3);
        int weakness = (int)lua_tointeger(L, -1);
        lua_rawgeti(L, -2, 1);
        lua_rawgeti(L, -3, 2);
        admit_weak_field(writer, weakness);
        lua_pop(L, 3);
        lua_rawgeti(L, -1, 4);
    }
    lua_pop(L, 1);
}

static void admit_weak_fields(struct writer *writer) {
    int weakness = weakness_of(writer, lua_topointer(writer->L, -1));
    for (lua_pushnil(writer->L); lua_next(writer->L, -2); lua_pop(writer->L, 1))
        admit_weak_field(writer, weakness);
}

static void write_weak_fields(struct writer *writer) {
    lua_State *L = writer->L;
    int weakness = weakness_of(writer, lua_topointer(L, -1));
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        if (!find_unsaved(writer, weakness)) write_values(writer, raw_thread_of(L)->top - 2, 2);
    put_mark(writer, MARK_NIL);
}

/* ---- Functions ---- */

/* Returns the number that the codec gives to a closure's code, or 0 if it does not know that code. */
static uint32_t number_code(struct writer *writer, const struct raw_closure *closure) {
    lua_State *L = writer->L;
    uint32_t number = number_of(writer, closure->code);
    if (number) return number;
    lua_getfield(L, CODEC, "locate");
    raw_push_object(L, closure);
    lua_call(L, 1, 1);
    number = (uint32_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return number ? set_number(writer, closure->code, number) : 0;
}

/* An upvalue is its number, or else 0 and its value if it has not appeared before. */
static void write_closure(struct writer *writer, const struct raw_closure *closure, uint32_t code) {
    put_number(writer, &writer->shells, SHELL_FUNCTION);
    put_number(writer, &writer->shells, code);
    for (int i = 0; i < closure->upvalue_count; i++) {
        uint32_t number = number_of(writer, closure->upvalues[i]);
        put_count(writer, number);
        if (number) continue;
        set_number(writer, closure->upvalues[i], ++writer->upvalues);
        write_values(writer, closure->upvalues[i]->value, 1);
    }
}

/* ---- Coroutines ---- */

int graph_next_remaining(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    if (lua_rawgeti(L, 1, 1) != LUA_TTABLE) return 0;
    for (lua_Integer last = (lua_Integer)lua_rawlen(L, 1); last > 1; last--, lua_settop(L, 2)) {
        lua_rawgeti(L, 1, last);
        lua_pushnil(L);
        lua_rawseti(L, 1, last);
        lua_pushvalue(L, 3);
        if (lua_rawget(L, 2) != LUA_TNIL) return 2;
    }
    return 0;
}

/* Pushes the iterator and the state for what is left of a loop over `next`, whose registers begin at `loop`.
 */
static void push_remaining_loop(lua_State *L, const struct raw_value *loop) {
    lua_Integer count = 1;
    lua_pushcfunction(L, graph_next_remaining);
    lua_newtable(L);
    raw_push_value(L, loop + 1);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -3, 1);
    for (raw_push_value(L, loop + VM_ITERATOR_CONTROL); lua_next(L, -2);) {
        lua_copy(L, -2, -1);
        lua_rawseti(L, -4, ++count);
    }
    lua_pop(L, 1);
    for (lua_Integer low = 2, high = count; low < high; low++, high--) {
        lua_rawgeti(L, -1, low);
        lua_rawgeti(L, -2, high);
        lua_rawseti(L, -3, low);
        lua_rawseti(L, -2, high);
    }
}

/* A metamethod is called above all the registers, and some of those hold only what earlier calls have left
 * there. That must not keep a game from being saved. */
static bool is_leftover(const struct writer *writer, const struct raw_call *call, int pc, int index) {
    lua_State *L = writer->L;
    int tag = call->function[1 + index].tag;
    bool is_native =
        tag == RAW_USERDATA || tag == RAW_C_CLOSURE || tag == RAW_BARE_FUNCTION || tag == LUA_TLIGHTUSERDATA;
    if (!is_native || call_site_at(raw_closure_of(call)->code, pc).callee >= 0) return false;
    lua_getfield(L, CODEC, "is_spent");
    raw_push_value(L, call->function);
    lua_pushinteger(L, pc);
    lua_pushinteger(L, index);
    lua_call(L, 3, 1);
    bool is_spent = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return is_spent;
}

static void write_lua_frame(struct writer *writer, const struct raw_call *call, const struct frame *frame) {
    lua_State *L = writer->L;
    const struct raw_prototype *code = raw_closure_of(call)->code;
    const struct raw_value *base = call->function + 1;
    bool is_new;
    const struct site_facts *facts = site_facts_of(&writer->sites, code, frame->pc, &is_new);
    if (is_new) {
        lua_getfield(L, CODEC, "note_wait");
        raw_push_value(L, call->function);
        lua_pushinteger(L, frame->pc);
        lua_call(L, 2, 0);
    }
    put_count(writer, frame->pc);
    put_count(writer, frame->extras);
    write_values(writer, call->function - frame->extras, frame->extras);
    for (int i = 0; i < frame->size; i++) {
        bool is_loop = base[i].tag == RAW_BARE_FUNCTION && base[i].as.function == writer->next &&
                       i + VM_ITERATOR_CONTROL < frame->size && i < MOST_REGISTERS &&
                       register_set_has(&facts->iterating, i) && base[i + 1].tag == RAW_TABLE;
        if (is_loop) push_remaining_loop(L, base + i++);
        if (is_loop)
            write_top(writer, 2);
        else if (is_leftover(writer, call, frame->pc, i))
            put_mark(writer, MARK_NIL);
        else
            write_values(writer, base + i, 1);
    }
}

static void write_frames(struct writer *writer, lua_State *thread) {
    const struct raw_thread *raw = raw_thread_of(thread);
    for (const struct raw_call *call = &raw->first_call; call != raw->call;) {
        call = call->next;
        struct frame frame = frame_read(writer->L, thread, call);
        put_count(writer, frame.sort << 1 | frame.is_tail_call);
        write_values(writer, call->function, 1);
        if (frame.sort == FRAME_WAITING) break;
        put_count(writer, frame.pending);
        put_count(writer, frame.size);
        if (frame.sort == FRAME_LUA)
            write_lua_frame(writer, call, &frame);
        else
            write_values(writer, call->function + 1, frame.size);
    }
    lua_KFunction continuation = ((const struct raw_whole_call *)raw->call)->as.c.continuation;
    if (continuation && !writer->types->is_wait(writer->vm, continuation))
        vm_raise_refusal(writer->L, "a coroutine that waits inside a C function", false);
    for (struct raw_value *slot = raw->to_close; slot != raw->stack; slot = closable_below(writer->L, slot))
        put_count(writer, slot - raw->stack);
    put_count(writer, 0);
    if (raw->upvalues) postpone(writer);
}

/* Only coroutine.close can still tell anything of it: its error, and its open <close> variables. */
static void write_failed(struct writer *writer, const struct raw_thread *raw) {
    int count = 0;
    for (struct raw_value *slot = raw->to_close; slot != raw->stack; slot = closable_below(writer->L, slot))
        count++;
    put_count(writer, count + 1);
    write_values(writer, raw->top - 1, 1);
    for (struct raw_value *slot = raw->to_close; slot != raw->stack; slot = closable_below(writer->L, slot))
        write_values(writer, slot, 1);
}

/* A coroutine that has not begun has only values. One that has ended has nothing. Nor has one that is
 * running, which between frames can only be the host's or the library's own. */
static void write_coroutine(struct writer *writer, lua_State *thread) {
    const struct raw_thread *raw = raw_thread_of(thread);
    int status = lua_status(thread);
    put_number(writer, &writer->shells, SHELL_COROUTINE);
    bool has_calls = raw->call != &raw->first_call;
    if (status == LUA_YIELD) {
        put_count(writer, COROUTINE_WAITING);
        write_frames(writer, thread);
    } else if (status != LUA_OK && has_calls) {
        put_count(writer, COROUTINE_FAILED);
        write_failed(writer, raw);
    } else {
        int count = status == LUA_OK && !has_calls ? lua_gettop(thread) : 0;
        put_count(writer, COROUTINE_IDLE);
        put_count(writer, count);
        write_values(writer, raw->stack + 1, count);
    }
}

/* An open upvalue is left out if no saved closure has it. */
static void write_open_upvalues(struct writer *writer, lua_State *thread) {
    const struct raw_thread *raw = raw_thread_of(thread);
    for (const struct raw_whole_upvalue *upvalue = raw->upvalues; upvalue; upvalue = upvalue->as.open.next) {
        uint32_t number = number_of(writer, upvalue);
        if (!number) continue;
        put_count(writer, upvalue->value - raw->stack);
        put_count(writer, number);
    }
    put_count(writer, 0);
}

/* ---- Objects ---- */

/* Pops a name. */
static void write_name(struct writer *writer) {
    size_t size;
    const char *name = luaL_checklstring(writer->L, -1, &size);
    put_number(writer, &writer->shells, SHELL_NAMED);
    put_text(writer, &writer->shells, name, size);
}

/* Returns false if the value on top is not one of those that the layers above handle. */
static bool write_typed(struct writer *writer) {
    unsigned type = 0;
    enum shell shell = writer->types->describe(writer->vm, writer->L, &type);
    if (shell == SHELL_NAMED) return false;
    put_number(writer, &writer->shells, shell);
    if (shell == SHELL_LIBRARY) put_number(writer, &writer->shells, type);
    write_top(writer, shell == SHELL_LIBRARY ? 1 : 2);
    return true;
}

/* Writes the value on top, which is no table, and is not among the codec's named ones. */
static NOINLINE void write_other(struct writer *writer, struct raw_value value) {
    lua_State *L = writer->L;
    uint32_t code = value.tag == RAW_LUA_FUNCTION ? number_code(writer, value.as.pointer) : 0;
    lua_CFunction function = code ? NULL : lua_tocfunction(L, -1);
    if (code) {
        write_closure(writer, value.as.pointer, code);
    } else if (value.tag == RAW_THREAD) {
        write_coroutine(writer, value.as.pointer);
    } else if (function == graph_next_remaining) {
        put_number(writer, &writer->shells, SHELL_ITERATOR);
    } else if (coroutine_is_wrapper(function)) {
        put_number(writer, &writer->shells, SHELL_WRAPPER);
        lua_getupvalue(L, -1, WRAPPED_COROUTINE);
        write_top(writer, 1);
    } else if (value.tag != RAW_USERDATA || !write_typed(writer)) {
        lua_getfield(L, CODEC, "name");
        raw_push_value(L, &value);
        lua_pushboolean(L, writer->is_in_annex);
        lua_call(L, 2, 1);
        write_name(writer);
    }
}

/* Writes the value on top, for which the codec has `name` among its named ones. */
static NOINLINE void write_named(struct writer *writer, const struct raw_field *name) {
    lua_State *L = writer->L;
    if (name->tag == RAW_TABLE) {
        /* A weak table's fields are looked for by its number. */
        raw_push(L, name->value, name->tag);
        if (weakness_of(writer, name->value.pointer)) lua_rawseti(L, OBJECTS, writer->current);
        write_table(writer, name->value.pointer);
        return;
    }
    if (name->tag == RAW_TRUE) {
        lua_getfield(L, CODEC, "name_late");
        lua_insert(L, -2);
        lua_call(L, 1, 1);
    } else {
        raw_push(L, name->value, name->tag);
    }
    write_name(writer);
}

static void write_waiting_objects(struct writer *writer) {
    lua_State *L = writer->L;
    const struct raw_table *named = lua_topointer(L, NAMED);
    for (; writer->written < writer->objects; lua_settop(L, LATE)) {
        lua_rawgeti(L, OBJECTS, writer->current = ++writer->written);
        if (UNLIKELY(writer->holds_back)) admit_held_back(writer);
        struct raw_value value = raw_thread_of(L)->top[-1];
        const struct raw_field *name =
            value.tag & RAW_COLLECTED ? raw_find_object(named, value.as.pointer, value.tag) : NULL;
        if (UNLIKELY(name)) {
            write_named(writer, name);
        } else if (value.tag != RAW_TABLE) {
            write_other(writer, value);
        } else if (!writer->types->describes_tables || !write_typed(writer)) {
            const struct raw_table *table = value.as.pointer;
            if (table->marks & MARK_FINALIZABLE) put_number(writer, &writer->shells, SHELL_FINALIZED);
            write_table(writer, table);
        }
        if (UNLIKELY(writer->contents.size + writer->shells.size > LARGEST_GRAPH))
            vm_raise_refusal(L, "beyond the limit of 2 GB", false);
    }
}

/* Pushes an object that has a second part, and makes it the current one. Returns its type. */
static int push_late(struct writer *writer, lua_Integer position) {
    lua_rawgeti(writer->L, LATE, position);
    writer->current = (uint32_t)lua_tointeger(writer->L, -1);
    return lua_rawgeti(writer->L, OBJECTS, writer->current);
}

/* Writes objects until no weak table leads to more. */
static void write_all_found(struct writer *writer) {
    lua_State *L = writer->L;
    for (lua_settop(L, LATE); writer->written < writer->objects;) {
        write_waiting_objects(writer);
        for (; writer->admitted < writer->late; lua_settop(L, LATE))
            if (push_late(writer, ++writer->admitted) == LUA_TTABLE) admit_weak_fields(writer);
    }
}

static int write_all(lua_State *L) {
    struct writer *writer = vm_take_context(L);
    lua_settop(L, NAMED);
    vm_need_stack(L, 2 * LUA_MINSTACK);
    lua_pushliteral(L, "__mode");
    lua_newtable(L);
    lua_newtable(L);
    lua_pushvalue(L, ROOT);
    write_top(writer, 1);
    write_all_found(writer);
    writer->is_in_annex = true;
    writer->current = 0;
    lua_getfield(L, CODEC, "annex");
    struct raw_value annex = raw_thread_of(L)->top[-1];
    uint32_t annex_number = annex.tag == RAW_TABLE ? number_object(writer, annex.as, annex.tag) : 0;
    write_all_found(writer);
    put_count(writer, annex_number);
    for (lua_Integer i = 1; i <= writer->late; i++, lua_settop(L, LATE)) {
        int type = push_late(writer, i);
        put_count(writer, writer->current);
        if (type == LUA_TTABLE)
            write_weak_fields(writer);
        else
            write_open_upvalues(writer, lua_tothread(L, -1));
    }
    put_count(writer, 0);

    /* The two counts go in front, and `parents` has room to spare for them. */
    struct byte_array *head = &writer->parents;
    head->size = 0;
    put_number(writer, head, writer->objects);
    put_number(writer, head, writer->shells.size);
    luaL_Buffer bytes;
    luaL_buffinitsize(L, &bytes, head->size + writer->shells.size + writer->contents.size);
    luaL_addlstring(&bytes, head->bytes, head->size);
    luaL_addlstring(&bytes, writer->shells.bytes, writer->shells.size);
    luaL_addlstring(&bytes, writer->contents.bytes, writer->contents.size);
    luaL_pushresult(&bytes);
    return 1;
}

/* The stack has the list of objects and a refusal. */
static int add_path(lua_State *L) {
    const struct writer *writer = vm_take_context(L);
    lua_Integer length = 0;
    lua_newtable(L);
    for (uint32_t number = writer->current; number;) {
        lua_rawgeti(L, 1, number);
        lua_rawseti(L, 3, --length);
        memcpy(&number, writer->parents.bytes + (number - 1) * sizeof number, sizeof number);
    }
    lua_createtable(L, (int)-length, 0);
    for (lua_Integer i = length; i < 0; i++) {
        lua_rawgeti(L, 3, i);
        lua_rawseti(L, 4, i - length + 1);
    }
    lua_setfield(L, 2, "path");
    lua_settop(L, 2);
    return 1;
}

void graph_write(struct vm *vm, lua_State *L, const struct graph_types *types) {
    lua_settop(L, ROOT);
    lua_newtable(L);
    lua_pushvalue(L, OBJECTS);
    lua_setfield(L, CODEC, "objects");
    for (int slot = LIGHTS; slot <= KEPT; slot++) lua_newtable(L);
    if (lua_getfield(L, CODEC, "named") != LUA_TTABLE) vm_raise_type(L, CODEC, "codec");
    struct writer *writer = lua_newuserdatauv(L, sizeof *writer, 0);
    *writer = (struct writer){.vm = vm, .L = L, .types = types};
    lua_getfield(L, CODEC, "next");
    writer->next = lua_tocfunction(L, -1);
    if (lua_getfield(L, CODEC, "secret") == LUA_TSTRING)
        writer->secret = lua_tolstring(L, -1, &writer->secret_size);
    for (int slot = CODEC; slot <= NAMED; slot++) lua_pushvalue(L, slot);
    bool succeeded = vm_pcall(L, write_all, writer, NAMED, 1);
    if (!succeeded && lua_istable(L, -1)) {
        lua_pushvalue(L, OBJECTS);
        lua_insert(L, -2);
        vm_pcall(L, add_path, writer, 2, 1);
    }
    byte_array_free(&writer->shells, vm->heap);
    byte_array_free(&writer->contents, vm->heap);
    byte_array_free(&writer->parents, vm->heap);
    byte_array_free(&writer->numbers, vm->heap);
    address_table_close(&writer->pages, vm->heap);
    if (!succeeded) vm_raise_top(L);
}
