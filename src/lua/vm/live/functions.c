#include "lua/vm/live/functions.h"

#include "base/hash.h"
#include "lua/vm/errors.h"
#include "lua/vm/live/calls.h"
#include "lua/vm/live/migration.h"

const void *function_code(lua_State *L, int index) {
    return raw_prototype_at(L, index);
}

void code_push_holder(lua_State *L, int index) {
    const void *code = raw_prototype_at(L, index);
    lua_newuserdatauv(L, 0, 1);
    raw_push_object(L, code);
    lua_setiuservalue(L, -2, 1);
}

int code_first_line(const void *code) {
    return ((const struct raw_prototype *)code)->first_line;
}

struct code_dump {
    char *bytes; /* NULL while the dump is only being measured. */
    size_t size;
};

static int add_to_dump(lua_State *L, const void *bytes, size_t size, void *context) {
    struct code_dump *dump = context;
    (void)L;
    if (dump->bytes && size) memcpy(dump->bytes + dump->size, bytes, size);
    dump->size += size;
    return 0;
}

void code_push_copy(lua_State *L, const void *code) {
    struct code_dump dump = {0};
    migration_push_closure(L, code);
    lua_dump(L, add_to_dump, &dump, false);
    dump = (struct code_dump){lua_newuserdatauv(L, dump.size, 0), 0};
    lua_insert(L, -2);
    lua_dump(L, add_to_dump, &dump, false);
    if (luaL_loadbufferx(L, dump.bytes, dump.size, "=?", "b") != LUA_OK) vm_raise_top(L);
    lua_replace(L, -3);
    lua_pop(L, 1);
}

static void push_name(lua_State *L, const struct raw_string *name) {
    if (name)
        raw_push_object(L, name);
    else
        lua_pushliteral(L, "?");
}

/* ---- The tree of a chunk ---- */

/* Pops a constant or a name, and adds it to the hash. */
static uint64_t hash_top(lua_State *L, uint64_t hash) {
    size_t size;
    hash = hash_word(hash, (uint64_t)lua_type(L, -1) * 2 + (uint64_t)lua_isinteger(L, -1));
    if (lua_type(L, -1) == LUA_TSTRING) {
        const char *text = lua_tolstring(L, -1, &size);
        hash = hash_bytes(hash_word(hash, size), text, size);
    } else if (lua_isinteger(L, -1)) {
        hash = hash_word(hash, (uint64_t)lua_tointeger(L, -1));
    } else {
        double number = lua_isboolean(L, -1) ? lua_toboolean(L, -1) : (double)lua_tonumber(L, -1);
        hash = hash_bytes(hash, &number, sizeof number);
    }
    lua_pop(L, 1);
    return hash;
}

static void push_hash(lua_State *L, const struct raw_prototype *code) {
    uint64_t hash = hash_word(hash_word(code->parameters, code->vararg_flags), code->registers);
    for (int i = 0; i < code->instruction_count; i++) hash = hash_word(hash, code->instructions[i]);
    for (int i = 0; i < code->constant_count; i++) {
        raw_push_value(L, &code->constants[i]);
        hash = hash_top(L, hash);
    }
    for (int i = 0; i < code->upvalue_count + code->local_count; i++) {
        push_name(L, i < code->upvalue_count ? code->upvalues[i].name
                                             : code->locals[i - code->upvalue_count].name);
        hash = hash_top(L, hash);
    }
    lua_pushlstring(L, (const char *)&hash, sizeof hash);
}

/* The three lists are on top. The recursion is no deeper than that of the compiler which made the functions.
 */
static void add_to_tree(lua_State *L, const struct raw_prototype *code, lua_Integer parent) {
    lua_Integer position = (lua_Integer)lua_rawlen(L, -1) + 1;
    lua_pushlightuserdata(L, (void *)code);
    lua_rawseti(L, -4, position);
    lua_pushinteger(L, parent);
    lua_rawseti(L, -3, position);
    push_hash(L, code);
    lua_rawseti(L, -2, position);
    for (int i = 0; i < code->child_count; i++) add_to_tree(L, code->children[i], position);
}

void code_push_tree(lua_State *L, const void *code) {
    for (int i = 0; i < 3; i++) lua_newtable(L);
    add_to_tree(L, code, 0);
}

static void map_tree(lua_State *L, const struct raw_prototype *code, int table) {
    raw_push_object(L, code);
    lua_pushvalue(L, -2);
    lua_rawset(L, table);
    for (int i = 0; i < code->child_count; i++) map_tree(L, code->children[i], table);
}

void code_map_all(lua_State *L, int index, int table) {
    map_tree(L, raw_prototype_at(L, index), table);
    lua_pop(L, 1);
}

void code_push_mapped(lua_State *L, int index, int table) {
    raw_push_object(L, raw_prototype_at(L, index));
    lua_rawget(L, table);
}

/* ---- Descriptions ---- */

static void set_integer(lua_State *L, const char *field, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, field);
}

static void set_flag(lua_State *L, const char *field, bool value) {
    lua_pushboolean(L, value);
    lua_setfield(L, -2, field);
}

/* Returns where the instruction at `pc` may jump to, or -1. */
static int jump_target(const struct raw_prototype *code, int pc) {
    enum { JUMP_OFFSET = (1 << 24) - 1 };
    struct instruction_fields instruction = instruction_at(code, pc);
    switch (instruction.op) {
    case OP_JMP: return pc + 1 + (int)(code->instructions[pc] >> 7) - JUMP_OFFSET;
    case OP_LFALSESKIP: return pc + 2;
    case OP_FORPREP: return pc + 2 + instruction.bx;
    case OP_TFORPREP: return pc + 1 + instruction.bx;
    case OP_FORLOOP:
    case OP_TFORLOOP: return pc + 1 - instruction.bx;
    default: return -1;
    }
}

/* Pushes the constant that the instruction at `pc` loads, or nil. */
static void push_loaded(lua_State *L, const struct raw_prototype *code, int pc) {
    enum { INTEGER_OFFSET = (1 << 16) - 1 };
    struct instruction_fields instruction = instruction_at(code, pc);
    switch (instruction.op) {
    case OP_LOADI: lua_pushinteger(L, instruction.bx - INTEGER_OFFSET); break;
    case OP_LOADF: lua_pushnumber(L, (lua_Number)(instruction.bx - INTEGER_OFFSET)); break;
    case OP_LOADK: raw_push_value(L, &code->constants[instruction.bx]); break;
    case OP_LOADKX: raw_push_value(L, &code->constants[code->instructions[pc + 1] >> 7]); break;
    case OP_LOADFALSE:
    case OP_LFALSESKIP:
    case OP_LOADTRUE: lua_pushboolean(L, instruction.op == OP_LOADTRUE); break;
    default: lua_pushnil(L);
    }
}

static void push_instruction(lua_State *L, const struct raw_prototype *code, int pc) {
#define OPCODE_NAME(name) #name,
    static const char names[][sizeof "LFALSESKIP"] = {VM_OPCODES(OPCODE_NAME)};
    struct instruction_fields instruction = instruction_at(code, pc);
    lua_createtable(L, 0, 8);
    lua_pushstring(L, instruction.op < OPCODE_COUNT ? names[instruction.op] : "?");
    lua_setfield(L, -2, "op");
    set_integer(L, "a", instruction.a);
    if (instruction.op == OP_SETLIST) instruction.b &= (1 << VM_LIST_COUNT_BITS) - 1;
    set_integer(L, "b", instruction.op == OP_CLOSURE ? instruction.bx : instruction.b);
    set_integer(L, "c", instruction.c);
    /* In 5.5 the key of SELF is always a constant. */
    if (instruction.k || (instruction.op == OP_SELF && VM_SELF_KEY_IS_CONSTANT)) set_flag(L, "k", true);
    if (jump_target(code, pc) >= 0) set_integer(L, "target", jump_target(code, pc));
    struct call_site site = call_site_at(code, pc);
    if (site.callee >= 0) set_integer(L, "callee", site.callee);
    push_loaded(L, code, pc);
    lua_setfield(L, -2, "value");
}

static void push_instructions(lua_State *L, const struct raw_prototype *code) {
    enum { ABSOLUTE_LINE = -128 };
    lua_createtable(L, code->instruction_count, 1);
    for (int pc = 0, line = code->first_line, absolute = 0; pc < code->instruction_count; pc++) {
        if (pc < code->line_delta_count && code->line_deltas[pc] != ABSOLUTE_LINE)
            line += code->line_deltas[pc];
        else if (absolute < code->absolute_line_count)
            line = code->absolute_lines[absolute++].line;
        push_instruction(L, code, pc);
        set_integer(L, "line", line);
        lua_rawseti(L, -2, pc);
    }
}

void code_push_description(lua_State *L, const void *address) {
    const struct raw_prototype *code = address;
    lua_createtable(L, 0, 8);
    set_integer(L, "line", code->first_line);
    set_integer(L, "parameters", code->parameters);
    set_integer(L, "varargs", code->vararg_flags);
    push_instructions(L, code);
    lua_setfield(L, -2, "instructions");
    lua_createtable(L, code->constant_count, 1);
    for (int i = 0; i < code->constant_count; i++) {
        raw_push_value(L, &code->constants[i]);
        lua_rawseti(L, -2, i);
    }
    lua_setfield(L, -2, "constants");
    lua_createtable(L, code->upvalue_count, 0);
    for (int i = 0; i < code->upvalue_count; i++) {
        lua_createtable(L, 0, 2);
        push_name(L, code->upvalues[i].name);
        lua_setfield(L, -2, "name");
        set_integer(L, code->upvalues[i].is_register ? "register" : "upvalue",
                    code->upvalues[i].index + !code->upvalues[i].is_register);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "upvalues");
    lua_createtable(L, code->local_count, 0);
    for (int i = 0; i < code->local_count; i++) {
        lua_createtable(L, 0, 4);
        push_name(L, code->locals[i].name);
        lua_setfield(L, -2, "name");
        set_integer(L, "start", code->locals[i].start);
        set_integer(L, "stop", code->locals[i].end);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "locals");
}

/* ---- The running function ---- */

static struct raw_value *register_at(lua_State *L, int index) {
    return raw_thread_of(L)->call->function + 1 + index;
}

void register_push(lua_State *L, int index) {
    raw_push_value(L, register_at(L, index));
}

void register_pop(lua_State *L, int index) {
    struct raw_value *slot = register_at(L, index);
    raw_pop_into(L, &slot->as, &slot->tag);
}

static void push_operand(lua_State *L, const struct raw_prototype *code, int index, bool is_constant) {
    raw_push_value(L, is_constant ? &code->constants[index] : register_at(L, index));
}

struct next_instruction instruction_peek(lua_State *L) {
    const struct raw_call *call = raw_thread_of(L)->call;
    const struct raw_closure *closure = raw_closure_of(call);
    int pc = raw_position_of(call);
    struct instruction_fields fields = instruction_at(closure->code, pc);
    enum opcode op = fields.op;
    switch (op) {
    case OP_NEWTABLE: return (struct next_instruction){EFFECT_TABLE, pc, fields.a, 0};
    case OP_CLOSURE: return (struct next_instruction){EFFECT_FUNCTION, pc, fields.a, 0};
    case OP_CALL:
    case OP_TAILCALL: return (struct next_instruction){EFFECT_CALL, pc, fields.a, 0};
    case OP_LEN: return (struct next_instruction){EFFECT_LENGTH, pc, fields.b, 0};
    case OP_GETUPVAL: return (struct next_instruction){EFFECT_NONE, pc, 0, fields.b + 1};
    case OP_SETUPVAL: return (struct next_instruction){EFFECT_WRITE_UPVALUE, pc, 0, fields.b + 1};
    default: break;
    }
    bool writes = op >= OP_SETTABUP && op <= OP_SETFIELD;
    if (!writes && !(op >= OP_GETTABUP && op <= OP_GETFIELD) && op != OP_SELF)
        return (struct next_instruction){EFFECT_NONE, pc, 0, 0};
    int table = writes ? fields.a : fields.b, key = writes ? fields.b : fields.c;
    bool in_upvalue = op == OP_GETTABUP || op == OP_SETTABUP;
    raw_push_value(L, in_upvalue ? closure->upvalues[table]->value : register_at(L, table));
    if (op == OP_GETI || op == OP_SETI)
        lua_pushinteger(L, key);
    else if (op == OP_SELF)
        push_operand(L, closure->code, key, fields.k || VM_SELF_KEY_IS_CONSTANT);
    else
        push_operand(L, closure->code, key, op != OP_GETTABLE && op != OP_SETTABLE);
    return (struct next_instruction){writes ? EFFECT_WRITE : EFFECT_READ, pc, 0, in_upvalue ? table + 1 : 0};
}

const void *running_code(lua_State *L) {
    const struct raw_closure *closure = raw_closure_of(raw_thread_of(L)->call);
    return closure ? closure->code : NULL;
}

bool code_is_chunk(const void *code) {
    return ((const struct raw_prototype *)code)->first_line == 0;
}

bool code_is_builtin(const void *code) {
    const struct raw_string *source = code ? ((const struct raw_prototype *)code)->source : NULL;
    /* The names of the library's files are short strings. */
    return source && source->type == LUA_TSTRING && source->text[0] == BUILTIN_CHUNK[0] &&
           strncmp(source->text, BUILTIN_CHUNK, strlen(BUILTIN_CHUNK)) == 0;
}

const void *calling_code(lua_State *L) {
    const struct raw_call *call = raw_thread_of(L)->call->previous;
    while (call && !raw_closure_of(call)) call = call->previous;
    return call ? raw_closure_of(call)->code : NULL;
}

bool thread_has_call(lua_State *thread, const void *call) {
    const struct raw_call *at = raw_thread_of(thread)->call;
    while (at && at != call) at = at->previous;
    return at;
}
