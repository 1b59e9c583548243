#include "lua/vm/bytecode.h"

#include <string.h>

bool bytecode_holds;

/* ---- The globals that a function reads ---- */

enum { LARGEST_DIRECT_CONSTANT = 255 };

static void add_constant(lua_State *L, const struct raw_prototype *prototype, int constant) {
    raw_push_value(L, &prototype->constants[constant]);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}

/* These are what constant_of_far_global returns in place of a constant. */
enum { FAR_WRITE = -1, OTHER_USE = -2 };

/* A global whose name is long, or is a late constant, does not fit GETTABUP. The compiler then loads _ENV and
 * the name into two temporary registers, beginning with the GETUPVAL at `pc`. Returns that name's constant if
 * the global is read. */
static int constant_of_far_global(const struct raw_prototype *prototype, int pc) {
    int table = instruction_at(prototype, pc).a;
    struct instruction_fields load = instruction_at(prototype, pc + 1);
    if (load.op != OP_LOADK || load.a != table + 1) return OTHER_USE;
    int tag = prototype->constants[load.bx].tag;
    if ((tag & RAW_TYPE) != LUA_TSTRING || (tag == RAW_SHORT_STRING && load.bx <= LARGEST_DIRECT_CONSTANT))
        return OTHER_USE;
    struct instruction_fields use = instruction_at(prototype, pc += 2);
    if (use.op == OP_GETTABLE && use.a <= table && use.b == table && use.c == load.a) return load.bx;
    /* The value of an assignment is worked out next, and that leaves the two registers alone. */
    for (; pc < prototype->instruction_count; pc++) {
        use = instruction_at(prototype, pc);
        if (use.op == OP_SETTABLE && use.a == table && use.b == load.a) return FAR_WRITE;
        bool takes_registers = use.op == OP_CALL || use.op == OP_TAILCALL || use.op == OP_SETLIST ||
                               use.op == OP_GETUPVAL || use.op == OP_SETUPVAL;
        if ((takes_registers && use.a <= table) || (use.op == OP_MOVE && use.b == table) ||
            use.op == OP_RETURN)
            break;
    }
    return OTHER_USE;
}

/* Adds to the list on top. The recursion is no deeper than that of the compiler which made the functions. */
static bool add_globals(lua_State *L, const struct raw_prototype *prototype, int upvalue) {
    for (int pc = 0; pc < prototype->instruction_count; pc++) {
        struct instruction_fields instruction = instruction_at(prototype, pc);
        if (instruction.b != upvalue) continue;
        if (instruction.op == OP_SETUPVAL) return false;
        if (instruction.op == OP_GETTABUP) add_constant(L, prototype, instruction.c);
        if (instruction.op != OP_GETUPVAL) continue;
        int constant = constant_of_far_global(prototype, pc);
        if (constant == OTHER_USE) return false;
        if (constant != FAR_WRITE) add_constant(L, prototype, constant);
    }
    for (int i = 0; i < prototype->child_count; i++) {
        const struct raw_prototype *child = prototype->children[i];
        for (int own = 0; own < child->upvalue_count; own++)
            if (!child->upvalues[own].is_register && child->upvalues[own].index == upvalue &&
                !add_globals(L, child, own))
                return false;
    }
    return true;
}

bool bytecode_push_globals(lua_State *L, int function, int upvalue) {
    if (!bytecode_is_known()) return false;
    const struct raw_prototype *prototype = raw_prototype_at(L, function);
    lua_newtable(L);
    if (add_globals(L, prototype, upvalue - 1)) return true;
    lua_pop(L, 1);
    return false;
}

/* ---- The check at start-up ---- */

static const char SAMPLE[] = "local a = ...\nreturn function(b)\nfor k in a do b = g(k) .. 'x' end\nend";

static bool is_named(lua_State *L, const struct raw_string *string, const char *text) {
    return scratch_state_has(L, string) && strcmp(string->text, text) == 0;
}

static bool has_opcodes(lua_State *L, const struct raw_prototype *prototype, const enum opcode *opcodes,
                        int count) {
    if (!scratch_state_has(L, prototype->instructions) || prototype->instruction_count < count) return false;
    for (int pc = 0; pc < count; pc++)
        if (instruction_at(prototype, pc).op != opcodes[pc]) return false;
    return true;
}

static bool is_inner_sample(lua_State *L, const struct raw_prototype *inner) {
    static const enum opcode opcodes[] = {OP_GETUPVAL, OP_LOADNIL, OP_TFORPREP, OP_GETTABUP, OP_MOVE,
                                          OP_CALL,     OP_LOADK,   OP_CONCAT,   OP_MOVE,     OP_TFORCALL,
                                          OP_TFORLOOP, OP_CLOSE,   OP_RETURN};
    enum { GET_G = 3, CALL_G = 5, LOAD_X = 6 };
    if (!scratch_state_has(L, inner) || inner->parameters != 1 || inner->vararg_flags ||
        inner->first_line != 2 || inner->last_line != 4 || inner->upvalue_count != 2 ||
        inner->constant_count != 2 || !has_opcodes(L, inner, opcodes, COUNT_OF(opcodes)))
        return false;
    struct instruction_fields call = instruction_at(inner, CALL_G);
    return call.b == 2 && call.c == 2 && call.a + 2 <= inner->registers &&
           instruction_at(inner, GET_G).b == 1 && instruction_at(inner, LOAD_X).bx == 1 &&
           scratch_state_has(L, inner->constants) && is_named(L, inner->constants[1].as.pointer, "x") &&
           scratch_state_has(L, inner->upvalues) && is_named(L, inner->upvalues[1].name, "_ENV") &&
           inner->upvalues[0].is_register && !inner->upvalues[1].is_register && inner->local_count > 2 &&
           scratch_state_has(L, inner->locals) &&
           is_named(L, inner->locals[inner->local_count - 1].name, "k") &&
           inner->locals[inner->local_count - 1].start == GET_G && scratch_state_has(L, inner->line_deltas) &&
           inner->line_deltas[0] == 1 && is_named(L, inner->source, "=sample");
}

static int look_at_sample(lua_State *L) {
    static const enum opcode opcodes[] = {OP_VARARGPREP, OP_VARARG, OP_CLOSURE, OP_RETURN};
    if (luaL_loadbuffer(L, SAMPLE, sizeof SAMPLE - 1, "=sample") != LUA_OK) return 0;
    const struct raw_prototype *chunk = raw_prototype_at(L, -1);
    lua_pushboolean(L, scratch_state_has(L, chunk) && chunk->vararg_flags && chunk->child_count == 1 &&
                           has_opcodes(L, chunk, opcodes, COUNT_OF(opcodes)) &&
                           scratch_state_has(L, chunk->children) && is_inner_sample(L, chunk->children[0]));
    return 1;
}

bool bytecode_is_as_expected(void) {
    return scratch_state_test(look_at_sample);
}
