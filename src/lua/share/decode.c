/* Makes Lua values from a message; copier.h describes the format. As in encode.c, a table or function is
 * "open" while its children are being read. It then stays on the Lua stack, and has a frame in
 * `decoder.open`. */
#include "lua/share/copier.h"

#include "lua/share/buffer.h"
#include "lua/share/modules.h"
#include "lua/share/unpacking.h"

#include <string.h>

/* These are in the `length` of a frame that is not a table's. */
enum { OPEN_FUNCTION = -1, OPEN_PACKED = -2, OPEN_SANDBOX = -3 };

/* The frame of an open value. */
struct unfinished {
    int64_t taken;    /* How many children have been started. */
    int64_t length;   /* A table's count of elements, or one of the constants above. */
    int64_t children; /* A table's count of elements, keys and values together. */
    /* The table is a copy of a lent table that this state already has. Or the packed value's type came only
     * to load its module. */
    bool is_discarded;
};

struct decoder {
    struct vm *vm;
    lua_State *L;
    const struct message *message;
    const unsigned char *at; /* The next byte to read. */
    /* This is the stack index of a list of the numbered objects. While there is only one object, the slot
     * holds the object itself, which saves most copies a table. */
    int seen;
    lua_Integer numbered; /* How many objects have a number. */
    bool reuse_function;  /* The next function is a job's, and may come from KEPT_LOADED_CODE. */
    struct unfinished *open;
    int keeper; /* See copier_grow_frames. */
    int packed; /* The stack index of nil, or of the list of packed values; see unpacking.h. */
    int depth, capacity;
};

static int64_t take_number(struct decoder *decoder) {
    int64_t number;
    memcpy(&number, decoder->at, WORD_SIZE);
    decoder->at += WORD_SIZE;
    return number;
}

static const char *take_bytes(struct decoder *decoder, size_t *size) {
    *size = (size_t)take_number(decoder);
    decoder->at += *size;
    return (const char *)decoder->at - *size;
}

/* Gives the object on top the next number. */
static void number_top(struct decoder *decoder) {
    lua_State *L = decoder->L;
    if (++decoder->numbered == 1) {
        lua_copy(L, -1, decoder->seen);
        return;
    }
    if (decoder->numbered == 2) {
        lua_createtable(L, 4, 0);
        lua_pushvalue(L, decoder->seen);
        lua_rawseti(L, -2, 1);
        lua_replace(L, decoder->seen);
    }
    lua_pushvalue(L, -1);
    lua_rawseti(L, decoder->seen, decoder->numbered);
}

static void push_numbered(const struct decoder *decoder, lua_Integer number) {
    if (decoder->numbered == 1)
        lua_pushvalue(decoder->L, decoder->seen);
    else
        lua_rawgeti(decoder->L, decoder->seen, number);
}

static struct unfinished *open_unfinished(struct decoder *decoder, int64_t length, int64_t children) {
    if (UNLIKELY(decoder->depth == decoder->capacity))
        decoder->open = copier_grow_frames(decoder->L, decoder->keeper, decoder->open, sizeof *decoder->open,
                                           &decoder->capacity);
    decoder->open[decoder->depth] = (struct unfinished){.length = length, .children = children};
    return &decoder->open[decoder->depth++];
}

/* ---- Tables ---- */

static void push_table(struct decoder *decoder) {
    int64_t length = take_number(decoder), pairs = take_number(decoder);
    vm_need_stack(decoder->L, LUA_MINSTACK);
    lua_createtable(decoder->L, (int)length, (int)pairs);
    number_top(decoder);
    open_unfinished(decoder, length, length + 2 * pairs);
}

static void push_string(struct decoder *decoder) {
    size_t size;
    const char *bytes = take_bytes(decoder, &size);
    lua_pushlstring(decoder->L, bytes, size);
}

/* If this state already has a portable table of that name, the existing table is the result. The contents in
 * the message must still be read, so they go into a table that is then discarded. */
static NOINLINE void push_lent_table(struct decoder *decoder) {
    vm_need_stack(decoder->L, LUA_MINSTACK);
    push_string(decoder);
    bool known = names_borrow(decoder->vm, decoder->L);
    number_top(decoder);
    if (known) lua_newtable(decoder->L);
    decoder->at++; /* Skips TAG_TABLE. */
    int64_t length = take_number(decoder), pairs = take_number(decoder);
    open_unfinished(decoder, length, length + 2 * pairs)->is_discarded = known;
}

/* Stores the child that has just been read, if any; a key waits on the stack for its value. Returns whether
 * another child follows. */
static bool continue_table(lua_State *L, struct unfinished *table) {
    int64_t taken = table->taken++;
    if (taken <= table->length) {
        if (taken) lua_rawseti(L, -2, (lua_Integer)taken);
    } else if (taken > table->children) {
        if (!lua_isnil(L, -1) && !lua_istable(L, -1))
            vm_raise(L, "a module that serves as a metatable is no table here");
        if (table->is_discarded)
            lua_pop(L, 2);
        else
            lua_setmetatable(L, -2);
        return false;
    } else if ((taken - table->length) % 2 == 0) {
        lua_rawset(L, -3);
    }
    return true;
}

/* ---- Functions ---- */

/* Returns whether the closure on top has no upvalue other than _ENV. Any other closure may still be in use by
 * an earlier job, so its upvalues cannot be given new values. */
static bool is_reusable(lua_State *L) {
    const char *first = lua_getupvalue(L, -1, 1);
    if (!first) return true;
    lua_pop(L, 1);
    if (!lua_getupvalue(L, -1, 2)) return strcmp(first, "_ENV") == 0;
    lua_pop(L, 1);
    return false;
}

/* Pushes the dump as a string. The table of loaded code, which is on top, keeps the last dump at index 1,
 * because comparing with that string is cheaper than hashing a new one. */
static void push_dump(lua_State *L, const char *dump, size_t size) {
    size_t last_size = 0;
    const char *last = lua_rawgeti(L, -1, 1) == LUA_TSTRING ? lua_tolstring(L, -1, &last_size) : NULL;
    if (last && last_size == size && memcmp(last, dump, size) == 0) return;
    lua_pop(L, 1);
    lua_pushlstring(L, dump, size);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -3, 1);
}

/* Pushes the closure for the next dump. Its upvalues are set later. */
static void push_code(struct decoder *decoder) {
    lua_State *L = decoder->L;
    size_t size;
    const char *dump = take_bytes(decoder, &size);
    int result = lua_gettop(L) + 1;
    if (decoder->reuse_function) {
        vm_push_kept(decoder->vm, L, KEPT_LOADED_CODE);
        push_dump(L, dump, size);
        lua_pushvalue(L, -1);
    }
    if (!decoder->reuse_function || lua_rawget(L, result) == LUA_TNIL) {
        if (luaL_loadbufferx(L, dump, size, "=copy", "b") != LUA_OK) vm_raise_top(L);
        if (decoder->reuse_function && is_reusable(L)) {
            lua_pushvalue(L, result + 1);
            lua_pushvalue(L, -2);
            lua_rawset(L, result);
        }
    }
    decoder->reuse_function = false;
    lua_copy(L, -1, result);
    lua_settop(L, result);
}

static void push_function(struct decoder *decoder) {
    vm_need_stack(decoder->L, LUA_MINSTACK);
    push_code(decoder);
    number_top(decoder);
    open_unfinished(decoder, OPEN_FUNCTION, 0);
}

/* Stores the upvalue that has just been read, if any, and joins the shared upvalues that follow. Returns
 * whether there is another upvalue to read. */
static bool continue_function(struct decoder *decoder, struct unfinished *function) {
    lua_State *L = decoder->L;
    if (function->taken) lua_setupvalue(L, -2, (int)function->taken);
    while (lua_upvalueid(L, -1, (int)++function->taken)) {
        if (*decoder->at != TAG_JOIN) return true;
        decoder->at++;
        int64_t ref = take_number(decoder);
        push_numbered(decoder, (lua_Integer)(ref / 256));
        lua_upvaluejoin(L, -2, (int)function->taken, -1, (int)(ref % 256));
        lua_pop(L, 1);
    }
    return false;
}

/* ---- Packed values and sandboxes ---- */

/* A stand-in takes the place of a packed value until the whole message has been read; see unpacking.h. */
static NOINLINE void open_packed_value(struct decoder *decoder) {
    vm_need_stack(decoder->L, LUA_MINSTACK);
    unpacking_push_stand_in(decoder->L);
    number_top(decoder);
    open_unfinished(decoder, OPEN_PACKED, 0)->is_discarded = *decoder->at == TAG_NAMED;
}

/* Stores the child that has just been read, if any. Returns whether another child follows. */
static NOINLINE bool continue_packed(struct decoder *decoder, struct unfinished *packed) {
    int64_t taken = packed->taken++;
    if (taken == PACKED_TYPE && packed->is_discarded)
        lua_pop(decoder->L, 1);
    else if (taken)
        lua_rawseti(decoder->L, -2, (lua_Integer)taken);
    if (taken < PACKED_DATA) return true;
    unpacking_enlist(decoder->L, decoder->packed);
    return false;
}

static NOINLINE void open_whole_sandbox(struct decoder *decoder) {
    vm_need_stack(decoder->L, LUA_MINSTACK);
    push_numbered(decoder, (lua_Integer)take_number(decoder));
    number_top(decoder);
    decoder->at++; /* Skips TAG_TABLE. */
    int64_t length = take_number(decoder), pairs = take_number(decoder);
    open_unfinished(decoder, length, length + 2 * pairs);
}

/* Adds the fields to the stand-in once both are on top. Returns whether another child follows. */
static NOINLINE bool continue_sandbox(lua_State *L, struct unfinished *sandbox) {
    if (sandbox->taken++ < 2) return true;
    for (lua_pushnil(L); lua_next(L, -2); lua_rawset(L, -5)) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
    }
    lua_pop(L, 1);
    return false;
}

/* ---- Any value ---- */

static void note_reach(const struct decoder *decoder) {
    struct copier *copier = decoder->vm->copier;
    void (*on_reach)(struct vm *, lua_State *) = copier->on_reach;
    copier->on_reach = NULL;
    if (on_reach) on_reach(decoder->vm, decoder->L);
}

static NOINLINE void push_named(struct decoder *decoder, const char *header) {
    struct name name;
    memcpy(&name, header, sizeof name);
    for (int i = 0; i < 2; i++) {
        decoder->at++;
        push_string(decoder);
    }
    struct code_version *newer = NULL;
    if (name.reload) {
        decoder->at++;
        newer = CONTAINER_OF(decoder->message->shared[take_number(decoder)], struct code_version, shared);
    }
    note_reach(decoder);
    names_look_up(decoder->vm, decoder->L, name, newer);
}

/* Pushes a value that has no children. The cases that leave the switch are those that get a number. */
static NOINLINE void push_leaf(struct decoder *decoder, enum tag tag) {
    lua_State *L = decoder->L;
    size_t size = 0;
    const char *bytes =
        tag == TAG_STRING || tag == TAG_NAMED || tag == TAG_BUFFER ? take_bytes(decoder, &size) : "";
    switch (tag) {
    case TAG_NIL: lua_pushnil(L); return;
    case TAG_FALSE:
    case TAG_TRUE: lua_pushboolean(L, tag == TAG_TRUE); return;
    case TAG_INTEGER: vm_push_whole(L, take_number(decoder)); return;
    case TAG_FLOAT: {
        union {
            int64_t bits;
            double value;
        } number = {take_number(decoder)};
        lua_pushnumber(L, (lua_Number)number.value);
        return;
    }
    case TAG_AGAIN: push_numbered(decoder, (lua_Integer)take_number(decoder)); return;
    case TAG_GLOBALS:
        note_reach(decoder);
        lua_pushglobaltable(L);
        return;
    case TAG_NAMED: push_named(decoder, bytes); return;
    case TAG_STRING:
        lua_pushlstring(L, bytes, size);
        if (size < LONG_STRING) return;
        break;
    case TAG_BUFFER: buffer_push_new(decoder->vm, L, bytes, size); break;
    default: {
        struct shared *shared = decoder->message->shared[take_number(decoder)];
        if (shared->kind == SHARED_BUFFER)
            buffer_push(decoder->vm, L, CONTAINER_OF(shared, struct corort_buffer, shared));
        else
            decoder->vm->copier->channels.push(decoder->vm, L, shared);
    }
    }
    number_top(decoder);
}

static void push_or_open(struct decoder *decoder) {
    enum tag tag = *decoder->at++;
    if (tag == TAG_TABLE)
        push_table(decoder);
    else if (tag == TAG_FUNCTION)
        push_function(decoder);
    else if (tag == TAG_LENT)
        push_lent_table(decoder);
    else if (tag == TAG_PACKED)
        open_packed_value(decoder);
    else if (tag == TAG_SANDBOX)
        open_unfinished(decoder, OPEN_SANDBOX, 0);
    else if (tag == TAG_WHOLE_SANDBOX)
        open_whole_sandbox(decoder);
    else
        push_leaf(decoder, tag);
}

static bool continue_open(struct decoder *decoder, struct unfinished *open) {
    switch (open->length) {
    case OPEN_FUNCTION: return continue_function(decoder, open);
    case OPEN_PACKED: return continue_packed(decoder, open);
    case OPEN_SANDBOX: return continue_sandbox(decoder->L, open);
    default: return continue_table(decoder->L, open);
    }
}

static void push_value(struct decoder *decoder) {
    push_or_open(decoder);
    while (decoder->depth) {
        if (continue_open(decoder, &decoder->open[decoder->depth - 1]))
            push_or_open(decoder);
        else
            decoder->depth--;
    }
}

int copy_decode(struct vm *vm, lua_State *L, const struct message *message, bool is_job) {
    vm_need_stack(L, LUA_MINSTACK);
    int top = lua_gettop(L);
    lua_settop(L, top + 3);
    const unsigned char *bytes = message_bytes(message);
    struct unfinished open[FIRST_FRAMES];
    struct decoder decoder = {.vm = vm,
                              .L = L,
                              .message = message,
                              .at = bytes,
                              .seen = top + 1,
                              .reuse_function = is_job && *bytes == TAG_FUNCTION,
                              .open = open,
                              .keeper = top + 2,
                              .packed = top + 3,
                              .capacity = FIRST_FRAMES};
    while (decoder.at < bytes + message->size) {
        vm_need_stack(L, LUA_MINSTACK);
        push_value(&decoder);
    }
    if (UNLIKELY(!lua_isnil(L, decoder.packed)))
        unpacking_finish(vm, L, decoder.packed, decoder.numbered > 1 ? decoder.seen : 0);
    /* The values move down over the slots `seen`, `keeper` and `packed`. */
    int count = lua_gettop(L) - decoder.packed;
    for (int i = 1; i <= count; i++) lua_copy(L, decoder.packed + i, top + i);
    lua_pop(L, 3);
    return count;
}
