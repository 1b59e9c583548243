/* Encodes Lua values as a message; copier.h describes the format.
 *
 * A table or function is "open" while its children are being written. The children of a table are its
 * elements, keys, values and metatable, and those of a function are its upvalues. Each open value stays on
 * the Lua stack and has a frame in `encoder.open`. The frames also give the path for an error message. */
#include "lua/share/copier.h"

#include "lua/share/buffer.h"
#include "lua/share/modules.h"
#include "lua/share/paths.h"
#include "lua/share/sandbox.h"

#include <string.h>

_Static_assert(sizeof(double) == WORD_SIZE && sizeof(int64_t) == WORD_SIZE, "a number is copied as one word");

/* A step says which child of an open value is being written: an element, the value under a key, the key
 * itself, the metatable, an upvalue, or one of the children of TAG_PACKED or TAG_SANDBOX. Those children lie
 * on the stack above the value. */
enum step { STEP_INDEX, STEP_KEY, STEP_INSIDE_KEY, STEP_METATABLE, STEP_UPVALUE, STEP_PACKED, STEP_SANDBOX };

/* The frame of an open table or function. */
struct open_value {
    enum step step;
    int index;           /* The value's stack index. A table's current key is in the slot above. */
    int64_t number;      /* The index of the current element or upvalue. */
    int64_t pairs;       /* A table's count of pairs so far, or any other value's number in the message. */
    size_t header;       /* The offset in the message of a table's two counts. */
    const char *upvalue; /* The name of the current upvalue. */
};

struct encoder {
    struct vm *vm;
    lua_State *L;
    /* These fields are stack indexes, whose slots hold nil until they are needed. */
    int seen;      /* A table of the objects and upvalues that have been written. */
    int keeper;    /* See copier_grow_frames. */
    int movers;    /* See struct crossing. */
    int stand_ins; /* Maps each sandbox and declaration to the table that is written for it. */
    bool has_sandboxes;
    /* If keys are sorted, this is the stack index of a table that has the keys of each open table, by depth.
     * The content hash's memo tables follow it. Otherwise it is 0. */
    int sorted_keys;
    lua_Integer numbered; /* How many objects have a number. */
    const char *label;
    int label_number;
    struct open_value *open;
    int depth, capacity;
    /* Most copies have at most one object and one upvalue. The first of each is remembered here, so that such
     * copies need no `seen` table. */
    const void *first_object, *first_upvalue;
    lua_Integer first_upvalue_ref;
};

/* ---- Writing bytes ---- */

static NOINLINE void grow_scratch(struct encoder *encoder, struct byte_array *scratch, size_t size) {
    if (byte_array_grow(scratch, encoder->vm->heap, size)) return;
    reclaim_memory(encoder->vm, encoder->L);
    if (byte_array_grow(scratch, encoder->vm->heap, size)) return;
    copier_trim(encoder->vm, scratch);
    vm_raise_memory(encoder->L);
}

/* Adds `size` bytes to a scratch array, and returns them for the caller to fill. */
static void *extend(struct encoder *encoder, struct byte_array *scratch, size_t size) {
    if (UNLIKELY(size > scratch->capacity - scratch->size)) grow_scratch(encoder, scratch, size);
    scratch->size += size;
    return scratch->bytes + scratch->size - size;
}

static void put_tag(struct encoder *encoder, enum tag tag) {
    *(char *)extend(encoder, &encoder->vm->copier->bytes, 1) = (char)tag;
}

static void put_word(struct encoder *encoder, enum tag tag, const void *word) {
    char *bytes = extend(encoder, &encoder->vm->copier->bytes, 1 + WORD_SIZE);
    bytes[0] = (char)tag;
    memcpy(bytes + 1, word, WORD_SIZE);
}

static void put_number(struct encoder *encoder, enum tag tag, int64_t number) {
    put_word(encoder, tag, &number);
}

static void put_bytes(struct encoder *encoder, enum tag tag, const void *bytes, size_t size) {
    put_number(encoder, tag, (int64_t)size);
    memcpy(extend(encoder, &encoder->vm->copier->bytes, size), bytes, size);
}

static void put_string(struct encoder *encoder, enum tag tag, int index) {
    size_t size;
    const char *text = lua_tolstring(encoder->L, index, &size);
    put_bytes(encoder, tag, text, size);
}

/* ---- Errors ---- */

static void push_step(lua_State *L, const struct open_value *open) {
    switch (open->step) {
    case STEP_KEY: path_push_step(L, open->index + 1); break;
    case STEP_INDEX: lua_pushfstring(L, "[%I]", (lua_Integer)open->number); break;
    case STEP_INSIDE_KEY: lua_pushliteral(L, STEP_TO_KEY); break;
    case STEP_METATABLE: lua_pushliteral(L, ".<metatable>"); break;
    case STEP_UPVALUE: lua_pushfstring(L, ".<upvalue %s>", open->upvalue); break;
    case STEP_PACKED: lua_pushstring(L, open->number == PACKED_DATA ? ".<packed>" : ".<type>"); break;
    case STEP_SANDBOX: lua_pushliteral(L, ""); break;
    }
}

/* Raises an error that consists of the path to the current value and `problem`. */
static NOINLINE _Noreturn void refuse_copy(const struct encoder *encoder, const char *problem) {
    lua_State *L = encoder->L;
    copier_trim(encoder->vm, &encoder->vm->copier->bytes);
    path_push_start(L, encoder->label, encoder->label_number);
    lua_newtable(L);
    for (int depth = 1; depth <= encoder->depth; depth++) {
        push_step(L, &encoder->open[depth - 1]);
        lua_rawseti(L, -2, depth);
    }
    vm_raise(L, "%s %s", path_join(L, 1, encoder->depth), problem);
}

/* A packed value is made only when its data is complete, so the data cannot refer to the value. */
static void refuse_if_being_packed(const struct encoder *encoder, lua_Integer number) {
    for (int depth = 0; depth < encoder->depth; depth++)
        if (encoder->open[depth].step == STEP_PACKED && encoder->open[depth].pairs == number &&
            encoder->open[depth].number == PACKED_DATA)
            refuse_copy(encoder, "is the value that is being packed; leave it out of the data");
}

/* ---- References and names ---- */

/* Pops a key. If `seen` has a number for the key, returns that number. Otherwise stores `number` and returns
 * 0. */
static NOINLINE lua_Integer remember(struct encoder *encoder, lua_Integer number) {
    lua_State *L = encoder->L;
    if (lua_isnil(L, encoder->seen)) {
        lua_createtable(L, 0, 4);
        lua_replace(L, encoder->seen);
    }
    lua_pushvalue(L, -1);
    lua_Integer before = lua_rawget(L, encoder->seen) == LUA_TNIL ? 0 : lua_tointeger(L, -1);
    lua_pop(L, before ? 2 : 1);
    if (before) return before;
    lua_pushinteger(L, number);
    lua_rawset(L, encoder->seen);
    return 0;
}

/* If the value has appeared before, writes a reference and returns true. Otherwise gives it the next
 * number. */
static bool put_if_seen(struct encoder *encoder, int index) {
    const void *address = lua_topointer(encoder->L, index);
    lua_Integer before = address == encoder->first_object;
    if (!encoder->numbered) {
        encoder->first_object = address;
    } else if (!before) {
        lua_pushvalue(encoder->L, index);
        before = remember(encoder, encoder->numbered + 1);
    }
    if (before && UNLIKELY(encoder->vm->copier->has_packed_types)) refuse_if_being_packed(encoder, before);
    if (before)
        put_number(encoder, TAG_AGAIN, before);
    else
        encoder->numbered++;
    return before;
}

/* Returns the TAG_JOIN operand for an upvalue that has appeared before. Otherwise stores `ref` as that
 * operand and returns 0. */
static lua_Integer remember_upvalue(struct encoder *encoder, void *identity, lua_Integer ref) {
    if (identity == encoder->first_upvalue) return encoder->first_upvalue_ref;
    if (encoder->first_upvalue) {
        lua_pushlightuserdata(encoder->L, identity);
        return remember(encoder, ref);
    }
    encoder->first_upvalue = identity;
    encoder->first_upvalue_ref = ref;
    return 0;
}

static void put_shared(struct encoder *encoder, struct shared *shared) {
    struct byte_array *list = &encoder->vm->copier->shared;
    put_number(encoder, TAG_SHARED, (int64_t)(list->size / sizeof(void *)));
    memcpy(extend(encoder, list, sizeof(void *)), &shared, sizeof(void *));
}

/* Writes a name, and pops its two strings. */
static NOINLINE void put_name(struct encoder *encoder, struct name name) {
    put_bytes(encoder, TAG_NAMED, &name, sizeof name);
    put_string(encoder, TAG_STRING, -2);
    put_string(encoder, TAG_STRING, -1);
    if (name.reload) put_shared(encoder, &encoder->vm->copier->modules.code_version->shared);
    lua_pop(encoder->L, 2);
}

/* Writes a name or a reference for the value, if it has either, and returns true. If it returns false, the
 * caller must write the contents. For a lent table, the portable name has then been written already, and
 * *is_lent is set. */
static bool put_if_known(struct encoder *encoder, int index, bool *is_lent) {
    lua_State *L = encoder->L;
    struct name name;
    if (lua_topointer(L, index) == encoder->vm->copier->globals) {
        put_tag(encoder, TAG_GLOBALS);
        return true;
    }
    if (!names_find(encoder->vm, L, index, &name)) return put_if_seen(encoder, index);
    if (name.kind != NAME_OF_LENT) {
        put_name(encoder, name);
        return true;
    }
    bool seen = put_if_seen(encoder, index);
    if (!seen) put_string(encoder, TAG_LENT, -1);
    *is_lent = true;
    lua_pop(L, 2);
    return seen;
}

/* ---- Tables and functions ---- */

static struct open_value *push_frame(struct encoder *encoder, enum step step, int index) {
    if (UNLIKELY(encoder->depth == encoder->capacity))
        encoder->open = copier_grow_frames(encoder->L, encoder->keeper, encoder->open, sizeof *encoder->open,
                                           &encoder->capacity);
    struct open_value *open = &encoder->open[encoder->depth++];
    *open = (struct open_value){.step = step, .index = index};
    return open;
}

/* The two counts are not known yet, so this reserves room for them, which push_next_key fills. */
static void open_table(struct encoder *encoder, int index) {
    struct byte_array *bytes = &encoder->vm->copier->bytes;
    put_tag(encoder, TAG_TABLE);
    push_frame(encoder, STEP_INDEX, index)->header = bytes->size;
    extend(encoder, bytes, (size_t)2 * WORD_SIZE);
}

/* Works like lua_next, but in an order that does not depend on addresses. */
static NOINLINE bool next_sorted_pair(const struct encoder *encoder, const struct open_value *table) {
    lua_State *L = encoder->L;
    lua_pop(L, 1);
    if (!table->pairs) {
        struct content_hash content_hash = {encoder->vm, encoder->seen, encoder->sorted_keys + 1};
        push_sorted_keys(&content_hash, L, table->index, (lua_Integer)table->number - 1);
        lua_rawseti(L, encoder->sorted_keys, encoder->depth);
    }
    lua_rawgeti(L, encoder->sorted_keys, encoder->depth);
    bool found = lua_rawgeti(L, -1, (lua_Integer)table->pairs + 1) != LUA_TNIL;
    lua_copy(L, -1, -2);
    if (found)
        lua_rawget(L, table->index);
    else
        lua_pop(L, 2);
    return found;
}

/* Advances to the next pair that is not an element, and leaves its key, its value and a copy of the key on
 * the stack. After the last pair, fills in the counts and pushes the metatable or nil. */
static NOINLINE void push_next_key(struct encoder *encoder, struct open_value *table) {
    lua_State *L = encoder->L;
    int key = table->index + 1;
    for (; UNLIKELY(encoder->sorted_keys) ? next_sorted_pair(encoder, table) : lua_next(L, table->index);
         lua_pop(L, 1)) {
        if (lua_isinteger(L, key) && lua_tointeger(L, key) >= 1 && lua_tointeger(L, key) < table->number)
            continue;
        table->step = STEP_INSIDE_KEY;
        table->pairs++;
        lua_pushvalue(L, key);
        return;
    }
    int64_t sizes[2] = {table->number - 1, table->pairs};
    memcpy(encoder->vm->copier->bytes.bytes + table->header, sizes, sizeof sizes);
    table->step = STEP_METATABLE;
    if (!lua_getmetatable(L, table->index)) lua_pushnil(L);
}

static int write_dump(lua_State *L, const void *bytes, size_t size, void *context) {
    (void)L;
    struct encoder *encoder = context;
    if (size) memcpy(extend(encoder, &encoder->vm->copier->bytes, size), bytes, size);
    return 0;
}

/* Writes the dump of a function. KEPT_CODE caches the dumps, so each closure is dumped only once. */
static void put_code(struct encoder *encoder, int function) {
    lua_State *L = encoder->L;
    struct byte_array *bytes = &encoder->vm->copier->bytes;
    vm_push_kept(encoder->vm, L, KEPT_CODE);
    lua_pushvalue(L, function);
    if (lua_rawget(L, -2) == LUA_TNIL) {
        size_t start = bytes->size;
        lua_pushvalue(L, function);
        lua_dump(L, write_dump, encoder, false);
        lua_pushlstring(L, bytes->bytes + start, bytes->size - start);
        bytes->size = start;
        lua_copy(L, -1, -3);
        lua_rawset(L, -4);
    }
    put_string(encoder, TAG_FUNCTION, -1);
    lua_pop(L, 2);
}

static int index_of_stand_ins(const struct encoder *encoder) {
    if (lua_isnil(encoder->L, encoder->stand_ins)) {
        lua_newtable(encoder->L);
        lua_replace(encoder->L, encoder->stand_ins);
    }
    return encoder->stand_ins;
}

/* Returns the number of the object at `index`, or 0 if it has not been written. */
static lua_Integer number_of(const struct encoder *encoder, int index) {
    lua_State *L = encoder->L;
    if (lua_topointer(L, index) == encoder->first_object) return 1;
    if (lua_isnil(L, encoder->seen)) return 0;
    lua_pushvalue(L, index);
    lua_rawget(L, encoder->seen);
    lua_Integer number = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return number;
}

/* A sandbox that is needed whole after all must fill its stand-in, or its functions would not share it. */
static NOINLINE void put_if_stood_in_for(struct encoder *encoder, int table) {
    lua_pushvalue(encoder->L, table);
    if (lua_rawget(encoder->L, encoder->stand_ins) == LUA_TTABLE &&
        sandbox_is_stand_in(encoder->L, encoder->stand_ins))
        put_number(encoder, TAG_WHOLE_SANDBOX, number_of(encoder, -1));
    lua_pop(encoder->L, 1);
}

/* If the upvalue on top is a sandbox of which the function needs only some fields, opens it as such, leaves
 * its first child on top and returns true. */
static NOINLINE bool open_if_sandbox(struct encoder *encoder, const struct open_value *function) {
    lua_State *L = encoder->L;
    int sandbox = lua_gettop(L);
    vm_need_stack(L, LUA_MINSTACK);
    if (!lua_istable(L, sandbox) || !sandbox_is_likely(encoder->vm, L, function->upvalue)) return false;
    bool is_whole = names_find(encoder->vm, L, sandbox, &(struct name){0}) || number_of(encoder, sandbox);
    lua_settop(L, sandbox);
    if (is_whole || !sandbox_push_part(encoder->vm, L, function->index, (int)function->number,
                                       index_of_stand_ins(encoder)))
        return false;
    encoder->has_sandboxes = true;
    put_tag(encoder, TAG_SANDBOX);
    push_frame(encoder, STEP_SANDBOX, sandbox)->number = 1;
    lua_pushvalue(L, sandbox + 1);
    return true;
}

/* Pushes the next upvalue that has not appeared before, and writes a TAG_JOIN for each upvalue that it skips.
 * Returns false after the last upvalue. */
static bool push_next_upvalue(struct encoder *encoder, struct open_value *function) {
    lua_State *L = encoder->L;
    while ((function->upvalue = lua_getupvalue(L, function->index, (int)++function->number))) {
        if (UNLIKELY(function->upvalue[0] == '_' || function->upvalue[0] == '(') &&
            lua_topointer(L, -1) != encoder->vm->copier->globals && open_if_sandbox(encoder, function))
            return true;
        void *identity = lua_upvalueid(L, function->index, (int)function->number);
        lua_Integer before =
            remember_upvalue(encoder, identity, (lua_Integer)function->pairs * 256 + (int)function->number);
        if (!before) return true;
        put_number(encoder, TAG_JOIN, before);
        lua_pop(L, 1);
    }
    return false;
}

/* Leaves the next child of an open value on top. Returns false if there are no more children. */
static bool push_next_child(struct encoder *encoder, struct open_value *open) {
    switch (open->step) {
    case STEP_INDEX:
        if (lua_rawgeti(encoder->L, open->index, (lua_Integer)++open->number) == LUA_TNIL)
            push_next_key(encoder, open);
        return true;
    case STEP_INSIDE_KEY: open->step = STEP_KEY; return true;
    case STEP_KEY: push_next_key(encoder, open); return true;
    case STEP_UPVALUE: return push_next_upvalue(encoder, open);
    case STEP_PACKED:
    case STEP_SANDBOX:
        if (open->index + open->number == lua_gettop(encoder->L)) return false;
        lua_pushvalue(encoder->L, open->index + (int)++open->number);
        return true;
    default: return false;
    }
}

/* ---- Packed values ---- */

/* Pushes a table with the type's two functions, or nil if they cannot be copied. */
static void push_packing_functions(struct encoder *encoder, int declaration) {
    lua_State *L = encoder->L;
    int functions = lua_gettop(L) + 1;
    lua_pushvalue(L, declaration);
    if (lua_rawget(L, index_of_stand_ins(encoder)) != LUA_TNIL) return;
    lua_getiuservalue(L, declaration, DECLARED_PACK);
    lua_getiuservalue(L, declaration, DECLARED_UNPACK);
    if (!lua_iscfunction(L, -1) && !lua_iscfunction(L, -2)) {
        lua_createtable(L, 0, 2);
        lua_replace(L, functions);
        lua_setfield(L, functions, "unpack");
        lua_setfield(L, functions, "pack");
        lua_pushvalue(L, declaration);
        lua_pushvalue(L, functions);
        lua_rawset(L, encoder->stand_ins);
    }
    lua_settop(L, functions);
}

/* Opens the value at `index`, whose declaration is on top. */
static NOINLINE void open_packed(struct encoder *encoder, int index) {
    lua_State *L = encoder->L;
    int declaration = index + PACKED_TYPE;
    lua_getiuservalue(L, declaration, DECLARED_NAME);
    if (!type_pack(encoder->vm, L, declaration, index))
        refuse_copy(encoder,
                    lua_pushfstring(L, "cannot be copied to another thread: %s", lua_tostring(L, -1)));
    put_tag(encoder, TAG_PACKED);
    struct open_value *open = push_frame(encoder, STEP_PACKED, index);
    open->pairs = encoder->numbered;
    struct name name;
    if (names_find_portable(encoder->vm, L, index + PACKED_NAME, &name)) {
        put_name(encoder, name);
        open->number = PACKED_TYPE;
    } else {
        push_packing_functions(encoder, declaration);
        lua_replace(L, declaration);
    }
}

/* ---- Any value ---- */

/* Writes a buffer or a channel, and raises for any other value. */
static NOINLINE void put_other(struct encoder *encoder, int index) {
    struct vm *vm = encoder->vm;
    lua_State *L = encoder->L;
    struct corort_buffer *buffer = buffer_at(vm, L, index);
    if (buffer && atomic_load(&buffer->frozen))
        put_shared(encoder, &buffer->shared);
    else if (buffer)
        put_bytes(encoder, TAG_BUFFER, buffer->bytes, buffer->size);
    else if (vm_type(vm, L, index) == TYPE_CHANNEL)
        put_shared(encoder, vm->copier->channels.share(vm, L, index, encoder->movers));
    else
        refuse_copy(
            encoder,
            lua_pushfstring(L, "is a %s, which cannot be copied to another thread%s",
                            lua_iscfunction(L, index) ? "C function of no module" : luaL_typename(L, index),
                            lua_type(L, index) == LUA_TUSERDATA && vm_type(vm, L, index) == TYPE_OTHER
                                ? " unless rt.portable gives its type pack and unpack"
                                : ""));
}

static NOINLINE bool put_if_named(struct encoder *encoder, int index) {
    struct name name;
    if (!names_find(encoder->vm, encoder->L, index, &name) &&
        !names_search(encoder->vm, encoder->L, index, &name))
        return false;
    put_name(encoder, name);
    return true;
}

/* Writes the object on top and returns true, or opens it and returns false. */
static bool put_or_open_object(struct encoder *encoder, int type) {
    lua_State *L = encoder->L;
    int index = lua_gettop(L);
    vm_need_stack(L, LUA_MINSTACK);
    bool is_c_function = type == LUA_TFUNCTION && lua_iscfunction(L, index), is_lent = false;
    if (is_c_function && put_if_named(encoder, index)) return true;
    if (type != LUA_TLIGHTUSERDATA && put_if_known(encoder, index, &is_lent)) return true;
    if (encoder->depth >= DEEPEST_COPY)
        refuse_copy(encoder,
                    lua_pushfstring(L, "is nested too deep to be copied: the limit is %d", DEEPEST_COPY));
    if (!is_lent && type_push_packer(encoder->vm, L, index)) {
        open_packed(encoder, index);
    } else if (type == LUA_TTABLE) {
        if (UNLIKELY(encoder->has_sandboxes) && !is_lent) put_if_stood_in_for(encoder, index);
        open_table(encoder, index);
    } else if (type == LUA_TFUNCTION && !is_c_function) {
        put_code(encoder, index);
        push_frame(encoder, STEP_UPVALUE, index)->pairs = encoder->numbered;
    } else {
        put_other(encoder, index);
        return true;
    }
    return false;
}

/* Writes and pops the value on top. A value with children is opened instead, and stays on the stack. */
static void put_or_open(struct encoder *encoder) {
    lua_State *L = encoder->L;
    int type = lua_type(L, -1);
    switch (type) {
    case LUA_TNIL: put_tag(encoder, TAG_NIL); break;
    case LUA_TBOOLEAN: put_tag(encoder, lua_toboolean(L, -1) ? TAG_TRUE : TAG_FALSE); break;
    case LUA_TNUMBER:
        if (lua_isinteger(L, -1))
            put_number(encoder, TAG_INTEGER, lua_tointeger(L, -1));
        else
            put_word(encoder, TAG_FLOAT, &(double){lua_tonumber(L, -1)});
        break;
    case LUA_TSTRING:
        if (lua_rawlen(L, -1) < LONG_STRING || !put_if_seen(encoder, lua_gettop(L)))
            put_string(encoder, TAG_STRING, -1);
        break;
    default:
        if (!put_or_open_object(encoder, type)) return;
    }
    lua_pop(L, 1);
}

/* Writes the value on top with all its children, and pops it. */
static void put_value(struct encoder *encoder) {
    put_or_open(encoder);
    while (encoder->depth) {
        if (push_next_child(encoder, &encoder->open[encoder->depth - 1]))
            put_or_open(encoder);
        else
            lua_settop(encoder->L, encoder->open[--encoder->depth].index - 1);
    }
}

/* ---- Messages ---- */

/* Makes the tables that sorting needs: `sorted_keys`, the memo tables and `seen`. */
static NOINLINE void begin_sorting(struct encoder *encoder) {
    vm_need_stack(encoder->L, CONTENT_HASH_DEPTH + LUA_MINSTACK);
    encoder->sorted_keys = lua_gettop(encoder->L) + 1;
    for (int i = 0; i <= CONTENT_HASH_DEPTH + 1; i++) lua_newtable(encoder->L);
    lua_replace(encoder->L, encoder->seen);
}

static struct message *create_message(const struct vm *vm, struct inline_message *inline_message) {
    const struct byte_array *bytes = &vm->copier->bytes, *shared = &vm->copier->shared;
    return message_create(vm->hub, inline_message, bytes->bytes, bytes->size, (void *)shared->bytes,
                          shared->size / sizeof(void *));
}

NOINLINE struct message *copy_encode_nested(struct vm *vm, lua_State *L, const struct values *values,
                                            int movers) {
    vm_need_stack(L, LUA_MINSTACK);
    modules_catch_up(vm, L);
    struct copier *copier = vm->copier;
    copier->bytes.size = copier->shared.size = 0; /* An error may have left bytes behind. */
    int top = lua_gettop(L);
    struct open_value open[FIRST_FRAMES];
    struct encoder encoder = {.vm = vm,
                              .L = L,
                              .seen = top + 1,
                              .keeper = top + 2,
                              .stand_ins = top + 3,
                              .movers = movers,
                              .label = values->label,
                              .label_number = values->number,
                              .open = open,
                              .capacity = FIRST_FRAMES};
    lua_settop(L, encoder.stand_ins);
    if (UNLIKELY(copier->sorts_keys)) begin_sorting(&encoder);
    for (int i = 0; i < values->count; i++, encoder.label_number += encoder.label_number != 0) {
        lua_pushvalue(L, values->first + i);
        put_value(&encoder);
    }
    struct message *message = create_message(vm, values->inline_message);
    if (!message) {
        reclaim_memory(vm, L);
        message = create_message(vm, values->inline_message);
    }
    copier_trim(vm, &copier->bytes);
    copier_trim(vm, &copier->shared);
    lua_settop(L, top);
    if (!message) vm_raise_memory(L);
    return message;
}

static int move_channels(lua_State *L) {
    struct vm *vm = vm_take_context(L);
    vm->copier->channels.move(vm, L, 1);
    return 0;
}

struct message *copy_encode_values(struct vm *vm, lua_State *L, const struct values *values) {
    vm_need_stack(L, LUA_MINSTACK);
    lua_pushnil(L);
    struct message *message = copy_encode_nested(vm, L, values, lua_gettop(L));
    if (lua_isnil(L, -1)) {
        lua_pop(L, 1);
    } else if (!vm_pcall(L, move_channels, vm, 1, 0)) {
        message_free(vm->hub, message);
        vm_raise_top(L);
    }
    return message;
}

/* Writes a plain value and returns its size. If `bytes` is NULL, it only measures. */
static size_t write_plain(unsigned char *bytes, const corort_value *value) {
    bool is_string = value->type == CORORT_STRING;
    size_t length = is_string ? value->as.string.length : 0;
    if (value->type <= CORORT_BOOLEAN) {
        if (bytes) bytes[0] = value->type == CORORT_NIL ? TAG_NIL : value->as.boolean ? TAG_TRUE : TAG_FALSE;
        return 1;
    }
    if (bytes) {
        bytes[0] = is_string ? TAG_STRING : value->type == CORORT_INTEGER ? TAG_INTEGER : TAG_FLOAT;
        memcpy(bytes + 1, is_string ? &(int64_t){(int64_t)length} : &value->as.integer, WORD_SIZE);
        if (length) memcpy(bytes + 1 + WORD_SIZE, value->as.string.bytes, length);
    }
    return 1 + WORD_SIZE + length;
}

struct message *copy_encode_plain(struct hub *hub, const corort_value *values, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += write_plain(NULL, &values[i]);
    struct message *message = message_create(hub, NULL, NULL, size, NULL, 0);
    unsigned char *bytes = message ? (unsigned char *)message_bytes(message) : NULL;
    for (size_t i = 0; bytes && i < count; i++) bytes += write_plain(bytes, &values[i]);
    return message;
}
