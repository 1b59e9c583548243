/* Lua's compiled functions: their private struct, and their instructions. This file and bytecode.c are all
 * that the core knows of bytecode, and version.h has what differs between 5.4 and 5.5.
 *
 * Nothing here may be used unless bytecode_is_known. */
#ifndef CORORT_LUA_VM_BYTECODE_H
#define CORORT_LUA_VM_BYTECODE_H

#include "lua/vm/shortcuts.h"

/* ---- Prototypes ---- */

/* A prototype is the code that all closures of one `function ... end` share. Lua calls it a Proto. */
struct MAY_ALIAS raw_prototype {
    void *next;
    unsigned char type, marks, parameters, vararg_flags, registers;
    int upvalue_count, constant_count, instruction_count, line_delta_count, child_count, local_count,
        absolute_line_count, first_line, last_line;
    struct raw_value *constants;
    uint32_t *instructions;
    void **children; /* These are prototypes. With their own type here, GCC 12 crashes under -flto. */
    struct MAY_ALIAS raw_capture {
        struct raw_string *name;   /* NULL if the code was stripped. */
        unsigned char is_register; /* `index` is a register of the enclosing function, and not its upvalue. */
        unsigned char index, kind;
    } * upvalues;
    signed char *line_deltas;
    struct MAY_ALIAS raw_absolute_line {
        int pc, line;
    } * absolute_lines;
    struct MAY_ALIAS raw_local {
        struct raw_string *name;
        int start, end; /* It is in scope from the first of these instructions up to the second. */
    } * locals;
    struct raw_string *source;
};

/* Returns the prototype of the Lua function at `index`. */
static inline struct raw_prototype *raw_prototype_at(lua_State *L, int index) {
    return ((const struct raw_closure *)lua_topointer(L, index))->code;
}

/* ---- Instructions ---- */

#define OPCODE_CONSTANT(name) OP_##name,
enum opcode { VM_OPCODES(OPCODE_CONSTANT) OPCODE_COUNT };

/* An instruction, taken apart. The names are those of Lua's lopcodes.h. */
struct instruction_fields {
    enum opcode op;
    int a, b, c, bx;
    bool k;
};

static inline struct instruction_fields instruction_at(const struct raw_prototype *prototype, int pc) {
    uint32_t bits = prototype->instructions[pc];
    return (struct instruction_fields){.op = (enum opcode)(bits & 127),
                                       .a = (int)(bits >> 7 & 255),
                                       .k = bits >> 15 & 1,
                                       .b = (int)(bits >> 16 & 255),
                                       .c = (int)(bits >> 24),
                                       .bx = (int)(bits >> 15)};
}

/* ---- Using them ---- */

/* Tests all of the above in a scratch state. Only layout_check calls it. */
bool bytecode_is_as_expected(void);

extern HIDDEN bool bytecode_holds;

static inline bool bytecode_is_known(void) {
    return bytecode_holds;
}

/* For the Lua function at `function`, whose upvalue number `upvalue` is _ENV: pushes a list of the globals
 * that it and its inner functions read, perhaps with repeats, and returns true. Returns false, and pushes
 * nothing, if they also use _ENV as a value, or if the bytecode is not known. May raise. */
bool bytecode_push_globals(lua_State *L, int function, int upvalue);

#endif
