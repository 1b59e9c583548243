#include "lua/vm/live/stacks.h"

#include "base/platform.h"
#include "lua/vm/errors.h"
#include "lua/vm/internals.h"
#include "lua/vm/live/functions.h"
#include "lua/vm/live/migration.h"

#include <string.h>

static struct raw_whole_call *whole(const struct raw_call *call) {
    return (struct raw_whole_call *)call;
}

static bool is_stand_in(const struct raw_prototype *code) {
    return code->last_line < 0;
}

/* ---- The C functions that a call can wait in ---- */

struct caller {
    lua_KFunction continuation;
    lua_KContext context;
    vm_call_status status;
    int values; /* How many it has under the function that it calls. */
    int results;
};

int return_from_dofile(lua_State *L, int status, lua_KContext unused) {
    (void)status, (void)unused;
    return lua_gettop(L) - 1;
}

/* These hold for the whole process. Of FRAME_LUA, only the status is set. */
static struct caller callers[FRAME_SORTS];

static int yield_nothing(lua_State *L) {
    return lua_yield(L, 0);
}

/* Lua's continuations are private, so they are taken from a coroutine that waits inside each. */
static int look_at_callers(lua_State *L) {
    static const char sample[] = "local yield = ... "
                                 "pcall(xpcall, pairs, yield, setmetatable({}, { __pairs = yield }))";
    static const enum frame_sort sorts[] = {FRAME_LUA, FRAME_PCALL, FRAME_XPCALL, FRAME_PAIRS, FRAME_WAITING};
    luaopen_base(L);
    lua_State *thread = lua_newthread(L);
    if (luaL_loadstring(thread, sample) != LUA_OK) return 0;
    lua_pushcfunction(thread, yield_nothing);
    if (lua_resume(thread, L, 1, &(int){0}) != LUA_YIELD) return 0;
    const struct raw_call *call = &raw_thread_of(thread)->first_call;
    for (size_t i = 0; i < COUNT_OF(sorts); i++) {
        if (call == raw_thread_of(thread)->call) return 0;
        call = call->next;
        struct caller *caller = &callers[sorts[i]];
        caller->status = whole(call)->status;
        if (sorts[i] == FRAME_LUA || sorts[i] == FRAME_WAITING) continue;
        caller->continuation = whole(call)->as.c.continuation;
        caller->context = whole(call)->as.c.context;
        caller->values = (int)(call->next->function - call->function) - 1;
        caller->results = sorts[i] == FRAME_PAIRS ? VM_PAIRS_RESULTS : LUA_MULTRET;
    }
    callers[FRAME_DOFILE] =
        (struct caller){return_from_dofile, 0, callers[FRAME_WAITING].status, 1, LUA_MULTRET};
    lua_pushboolean(L, call == raw_thread_of(thread)->call);
    return 1;
}

static void know_callers(lua_State *L) {
    static atomic_bool known;
    if (atomic_load_explicit(&known, memory_order_acquire)) return;
    process_lock();
    if (!atomic_load(&known)) atomic_store(&known, scratch_state_test(look_at_callers));
    process_unlock();
    if (!atomic_load(&known))
        vm_raise(L, "this build of Lua has a pcall or a pairs that is not the usual one");
}

/* ---- What code takes for granted ---- */

static void add_register(struct register_set *set, int index) {
    set->bits[index / 32] |= 1U << index % 32;
}

/* Notes whether the code between two positions captures or closes the registers from `first` to `last`. */
static void note_uses(struct site_facts *facts, const struct raw_prototype *code, int from, int to, int first,
                      int last) {
    for (int pc = from > 0 ? from : 0; pc < to && pc < code->instruction_count; pc++) {
        struct instruction_fields instruction = instruction_at(code, pc);
        if (instruction.op == OP_TBC && instruction.a >= first && instruction.a <= last)
            add_register(&facts->closable, instruction.a);
        const struct raw_prototype *child =
            instruction.op == OP_CLOSURE ? code->children[instruction.bx] : NULL;
        for (int i = 0; child && i < child->upvalue_count; i++) {
            struct raw_capture capture = child->upvalues[i];
            if (capture.is_register && capture.index >= first && capture.index <= last)
                add_register(&facts->captured, capture.index);
        }
    }
}

static void note_loops_and_constructors(struct site_facts *facts, const struct raw_prototype *code, int pc) {
    struct register_set made = {0};
    for (int at = pc + 1; at < code->instruction_count; at++) {
        struct instruction_fields later = instruction_at(code, at);
        if (later.op == OP_NEWTABLE) add_register(&made, later.a);
        if (later.op == OP_SETLIST && !register_set_has(&made, later.a))
            add_register(&facts->tables, later.a);
        if ((later.op != OP_FORLOOP && later.op != OP_TFORLOOP) || at + 1 - later.bx > pc) continue;
        add_register(later.op == OP_FORLOOP ? &facts->counting : &facts->iterating, later.a);
        if (later.op == OP_TFORLOOP) add_register(&facts->closable, later.a + VM_ITERATOR_CLOSING);
    }
}

static void find_facts(struct site_facts *facts, const struct raw_prototype *code, int pc) {
    *facts = (struct site_facts){.instruction = code->instructions + pc};
    if (is_stand_in(code)) {
        memset(&facts->captured, UINT8_MAX, sizeof facts->captured);
        facts->closable = facts->captured;
        return;
    }
    note_loops_and_constructors(facts, code, pc);
    if (VM_HAS_VARARG_TABLES && code->vararg_flags & 2) add_register(&facts->tables, code->parameters);
    /* Stripped code does not say when each local lives. A `local function` is made just before it does. */
    if (!code->local_count) note_uses(facts, code, 0, code->instruction_count, 0, MOST_REGISTERS);
    for (int i = 0, index = 0; i < code->local_count && code->locals[i].start <= pc; i++) {
        if (pc >= code->locals[i].end) continue;
        note_uses(facts, code, code->locals[i].start - 1, code->locals[i].end, index, index);
        index++;
    }
    /* These two go on to close whatever is left. */
    struct instruction_fields instruction = instruction_at(code, pc);
    if (instruction.op != OP_CLOSE && instruction.op != OP_RETURN) return;
    for (int i = instruction.op == OP_CLOSE ? instruction.a : 0; i < MOST_REGISTERS; i++)
        if (instruction.op == OP_CLOSE || instruction.k) add_register(&facts->closable, i);
}

const struct site_facts *site_facts_of(struct known_sites *known, const struct raw_prototype *code, int pc,
                                       bool *is_new) {
    const uint32_t *instruction = code->instructions + pc;
    struct site_facts *facts =
        &known->recent[(uintptr_t)instruction / sizeof *instruction % COUNT_OF(known->recent)];
    if ((*is_new = facts->instruction != instruction)) find_facts(facts, code, pc);
    return facts;
}

/* ---- Reading ---- */

/* Returns the lowest slot of a call. */
static const struct raw_value *start_of(const struct raw_call *call) {
    const struct raw_closure *closure = raw_closure_of(call);
    const struct raw_prototype *code = closure ? closure->code : NULL;
    if (!code || !code_has_extras(code)) return call->function;
    return call->function - whole(call)->as.lua.extra_arguments - code->parameters - 1;
}

static enum frame_sort sort_of_c_call(lua_State *L, const struct raw_call *call) {
    for (int sort = FRAME_PCALL; sort < FRAME_SORTS; sort++)
        if (whole(call)->as.c.continuation == callers[sort].continuation &&
            whole(call)->as.c.context == callers[sort].context)
            return (enum frame_sort)sort;
    vm_raise_refusal(L, "a coroutine that waits inside a C function", false);
}

struct frame frame_read(lua_State *L, lua_State *thread, const struct raw_call *call) {
    const struct raw_thread *raw = raw_thread_of(thread);
    const struct raw_closure *closure = raw_closure_of(call);
    vm_call_status status = whole(call)->status;
    struct frame frame = {.function = (int)(call->function - raw->stack),
                          .is_tail_call = vm_call_is_tail(status)};
    know_callers(L);
    if (vm_call_is_unusual(status) || (closure && call == raw->call))
        vm_raise_refusal(L, "a coroutine that has stopped in the middle of a step", true);
    if (call == raw->call) return (struct frame){.sort = FRAME_WAITING, .function = frame.function};
    frame.size = (int)(start_of(call->next) - call->function) - 1;
    if (!closure) {
        frame.sort = sort_of_c_call(L, call);
        frame.pending = vm_call_caught(status);
        return frame;
    }
    frame.pc = raw_position_of(call);
    if (code_has_extras(closure->code)) frame.extras = whole(call)->as.lua.extra_arguments;
    if (instruction_at(closure->code, frame.pc).op == OP_RETURN)
        frame.pending = whole(call)->protected_callee;
    return frame;
}

struct raw_value *closable_below(lua_State *L, struct raw_value *slot) {
    if (!*raw_distance_at(slot)) vm_raise_refusal(L, "a coroutine whose stack is too large", false);
    return slot - *raw_distance_at(slot);
}

/* ---- Building ---- */

/* Only Lua can allocate the records of calls. So the coroutine really makes that many, above its values. */
static void make_calls(lua_State *L, lua_State *thread, int count) {
    static const char descend[] = "local function descend(yield, count) "
                                  "if count > 2 then descend(yield, count - 1) else yield() end end "
                                  "return descend";
    vm_push_kept(vm_find(L), L, KEPT_BUILTINS);
    if (lua_rawgeti(L, -1, -1) == LUA_TNIL) {
        if (luaL_loadbufferx(L, descend, sizeof descend - 1, BUILTIN_CHUNK "calls", "t") != LUA_OK)
            vm_raise_top(L);
        lua_call(L, 0, 1);
        lua_copy(L, -1, -2);
        lua_rawseti(L, -3, -1);
    }
    if (!lua_checkstack(thread, 3)) vm_raise_memory(L);
    if (count > 1) lua_xmove(L, thread, 1);
    lua_pop(L, count > 1 ? 1 : 2);
    lua_pushcfunction(thread, yield_nothing);
    if (count > 1) lua_pushinteger(thread, count);
    lua_sethook(thread, NULL, 0, 0);
    if (lua_resume(thread, L, count > 1 ? 2 : 0, &(int){0}) == LUA_YIELD) return;
    lua_xmove(thread, L, 1);
    vm_raise_top(L);
}

/* Makes an instruction of a stand-in a call, unless another call already waits there with other registers. */
static bool wait_in_stand_in(const struct raw_prototype *code, const struct frame *frame) {
    uint32_t call = OP_CALL | (uint32_t)frame->size << 7 | 1U << 16 | 1U << 24;
    uint32_t *instruction = &code->instructions[frame->pc];
    if (!frame->pc || frame->pc > -code->last_line || frame->size >= MOST_REGISTERS) return false;
    if (instruction_at(code, frame->pc).op == OP_JMP) *instruction = call;
    return true;
}

static bool is_possible(const struct raw_value *function, const struct frame *frame, bool is_last) {
    if (is_last != (frame->sort == FRAME_WAITING) || (function->tag & RAW_TYPE) != LUA_TFUNCTION)
        return false;
    if ((function->tag == RAW_LUA_FUNCTION) != (frame->sort == FRAME_LUA)) return false;
    if (frame->sort == FRAME_LUA) {
        const struct raw_prototype *code = ((const struct raw_closure *)function->as.pointer)->code;
        return frame->pc < code->instruction_count && (!is_stand_in(code) || wait_in_stand_in(code, frame));
    }
    const struct caller *caller = &callers[frame->sort];
    if (!vm_call_is_protected(caller->status)) return frame->size >= caller->values && !frame->pending;
    if (!frame->pending) return frame->size == caller->values;
    return frame->size > caller->values && frame->pending >= LUA_ERRRUN && frame->pending <= LUA_ERRERR;
}

/* `handler` is the offset of the message handler that is in force, or 0. */
static void fill_call(struct raw_thread *thread, struct raw_whole_call *call, const struct frame *frame,
                      ptrdiff_t *handler) {
    const struct caller *caller = &callers[frame->sort];
    call->head.function = thread->stack + frame->function;
    call->head.top = call->head.function + 1 + frame->size + (frame->sort == FRAME_LUA ? 0 : LUA_MINSTACK);
    call->status = caller->status;
    vm_call_mark(&call->status, frame->is_tail_call, frame->sort == FRAME_LUA ? 0 : frame->pending);
    if (frame->sort == FRAME_LUA) {
        const struct raw_prototype *code = raw_closure_of(&call->head)->code;
        call->as.lua.next_instruction = code->instructions + frame->pc + 1;
        call->as.lua.trap = 0;
        call->as.lua.extra_arguments = frame->extras;
        call->protected_callee = frame->pending;
        return;
    }
    call->as.c.continuation = caller->continuation;
    call->as.c.context = caller->context;
    call->protected_callee = 0;
    if (!vm_call_is_protected(call->status)) return;
    call->protected_callee = (frame->function + 1 + caller->values) * (int)sizeof(struct raw_value);
    call->as.c.outer_handler = *handler;
    *handler = frame->sort == FRAME_XPCALL ? (frame->function + 2) * (ptrdiff_t)sizeof(struct raw_value) : 0;
}

void stack_build(lua_State *L, lua_State *thread, const struct frame *frames, int count) {
    struct raw_thread *raw = raw_thread_of(thread);
    ptrdiff_t top = raw->top - raw->stack, handler = 0;
    know_callers(L);
    for (int i = 0; i < count; i++)
        if (!is_possible(raw->stack + frames[i].function, &frames[i], i == count - 1)) vm_raise_damaged(L);
    make_calls(L, thread, count);
    struct raw_call *call = &raw->first_call;
    for (int i = 0; i < count; i++) fill_call(raw, whole(call = call->next), &frames[i], &handler);
    raw->top = raw->stack + top;
    memcpy((char *)thread + internals.handler, &handler, sizeof handler);
}

bool stack_add_closable(lua_State *thread, int offset) {
    struct raw_thread *raw = raw_thread_of(thread);
    ptrdiff_t distance = offset - (raw->to_close - raw->stack);
    if (distance <= 0 || distance > UINT16_MAX || offset >= raw->top - raw->stack) return false;
    raw->to_close = raw->stack + offset;
    *raw_distance_at(raw->to_close) = (unsigned short)distance;
    return true;
}

void stack_build_failed(lua_State *L, lua_State *thread) {
    int count = lua_gettop(thread);
    if (!count) vm_raise_damaged(L);
    if (!lua_checkstack(thread, 1)) vm_raise_memory(L);
    lua_pushcfunction(thread, lua_error);
    struct raw_value *low = raw_thread_of(thread)->stack + 1, *high = low + count;
    for (; low < high; low++, high--) {
        struct raw_value value = *low;
        *low = *high;
        *high = value;
    }
    lua_sethook(thread, NULL, 0, 0);
    lua_resume(thread, L, count, &(int){0});
    if (raw_thread_of(thread)->call == &raw_thread_of(thread)->first_call) vm_raise_memory(L);
    for (int i = 1; i < count; i++)
        if (!stack_add_closable(thread, 1 + i)) vm_raise_damaged(L);
}

bool stack_add_upvalue(lua_State *thread, int offset, struct raw_whole_upvalue *upvalue) {
    const struct raw_thread *raw = raw_thread_of(thread);
    const struct raw_whole_upvalue *highest = raw->upvalues;
    if (lua_status(thread) != LUA_YIELD || offset >= raw->top - raw->stack ||
        upvalue->value != &upvalue->as.closed || (highest && highest->value >= raw->stack + offset))
        return false;
    thread_open_upvalue(thread, raw->stack + offset, upvalue);
    return true;
}

/* ---- Checking ---- */

enum { NO_WAIT = LUA_MULTRET - 1 };

/* Returns how many results an instruction wants from the call that it has made at the register `size`, or
 * NO_WAIT if it makes no call there. */
static int results_wanted(const struct raw_prototype *code, int pc, int size, int pending) {
    struct instruction_fields instruction = instruction_at(code, pc);
    struct call_site site = call_site_at(code, pc);
    if (site.callee >= 0) return site.callee == size || is_stand_in(code) ? site.results : NO_WAIT;
    enum opcode op = instruction.op;
    if (op == OP_RETURN) return pending >= 0 && instruction.a + pending <= size ? 0 : NO_WAIT;
    if (op == OP_CLOSE) return size >= instruction.a ? 0 : NO_WAIT;
    if (op == OP_CONCAT)
        return size >= instruction.a + 2 && size <= instruction.a + instruction.b ? 1 : NO_WAIT;
    /* Any other metamethod is called above all the registers. */
    bool gets = (op >= OP_GETTABUP && op <= OP_GETFIELD) || op == OP_SELF || op == OP_UNM || op == OP_BNOT ||
                op == OP_LEN || (op >= OP_MMBIN && op <= OP_MMBINK) || (op >= OP_EQ && op <= OP_LE) ||
                (op >= OP_LTI && op <= OP_GEI);
    bool sets = op >= OP_SETTABUP && op <= OP_SETFIELD;
    return (gets || sets) && size >= instruction.a ? gets : NO_WAIT;
}

static bool has_trusted_registers(const struct site_facts *facts, const struct raw_value *base, int size,
                                  bool is_returning) {
    for (int word = 0; word < MOST_REGISTERS / 32 && !is_returning; word++) {
        uint32_t tables = facts->tables.bits[word], counting = facts->counting.bits[word];
        for (int i = 32 * word; tables | counting; i++, tables >>= 1, counting >>= 1) {
            if (tables & 1 && (i >= size || base[i].tag != RAW_TABLE)) return false;
            if (counting & 1 && (i + 2 >= size || (base[i].tag & RAW_TYPE) != LUA_TNUMBER ||
                                 base[i + 1].tag != base[i].tag || base[i + 2].tag != base[i].tag))
                return false;
        }
    }
    return true;
}

/* The lists of a stack, which a check goes through from the top down. */
struct check {
    struct known_sites *known;
    struct raw_value *closable;
    const struct raw_whole_upvalue *upvalue;
};

/* Returns what results_wanted does, or NO_WAIT if the call is not safe to resume. */
static int check_lua_call(struct check *check, struct raw_call *call, int size) {
    const struct raw_prototype *code = raw_closure_of(call)->code;
    struct raw_value *base = call->function + 1;
    int pc = raw_position_of(call);
    if (pc < 0 || pc >= code->instruction_count) return NO_WAIT;
    const struct site_facts *facts = site_facts_of(check->known, code, pc, &(bool){0});
    int registers = size < code->registers ? size : code->registers;
    for (; check->closable >= base; check->closable -= *raw_distance_at(check->closable))
        if (check->closable >= base + registers ||
            !register_set_has(&facts->closable, (int)(check->closable - base)))
            return NO_WAIT;
    for (; check->upvalue && check->upvalue->value >= base; check->upvalue = check->upvalue->as.open.next)
        if (check->upvalue->value >= base + registers ||
            !register_set_has(&facts->captured, (int)(check->upvalue->value - base)))
            return NO_WAIT;
    enum opcode op = instruction_at(code, pc).op;
    if (!has_trusted_registers(facts, base, size, op == OP_RETURN || op == OP_TAILCALL)) return NO_WAIT;
    call->top = base + code->registers;
    return results_wanted(code, pc, size, whole(call)->protected_callee);
}

static int check_c_call(struct check *check, struct raw_call *call, const struct raw_value *end) {
    if (!vm_call_caught(whole(call)->status))
        return whole(call)->as.c.continuation == callers[FRAME_PAIRS].continuation ? VM_PAIRS_RESULTS
                                                                                   : LUA_MULTRET;
    /* A pcall that has caught an error goes on to close all that its callee has left. */
    const struct raw_value *callee = call->function + 1 + (whole(call)->as.c.context ? 3 : 1);
    while (check->closable >= callee && check->closable < end)
        check->closable -= *raw_distance_at(check->closable);
    return 0;
}

void stack_check(lua_State *L, lua_State *thread, struct known_sites *known) {
    struct raw_thread *raw = raw_thread_of(thread);
    ptrdiff_t reach = 0;
    if (lua_status(thread) != LUA_YIELD) return;
    for (const struct raw_call *call = raw->call; call; call = call->previous) {
        const struct raw_closure *closure = raw_closure_of(call);
        ptrdiff_t end = closure ? call->function + 1 +
                                      ((const struct raw_prototype *)closure->code)->registers - raw->stack
                                : 0;
        if (end > reach) reach = end;
    }
    if (!calls_reserve(thread, reach, 0)) vm_raise_memory(L);
    struct check check = {known, raw->to_close, raw->upvalues};
    for (struct raw_call *callee = raw->call, *call; (call = callee->previous); callee = call) {
        const struct raw_value *end = start_of(callee);
        int size = (int)(end - call->function) - 1, results = size ? NO_WAIT : LUA_MULTRET;
        if (size < 0 || check.closable >= end || (check.upvalue && check.upvalue->value >= end))
            vm_raise_damaged(L);
        if (call->previous)
            results =
                raw_closure_of(call) ? check_lua_call(&check, call, size) : check_c_call(&check, call, end);
        if (results == NO_WAIT) vm_raise_damaged(L);
        vm_call_set_results(&whole(callee)->status, results);
    }
    if (check.upvalue) vm_raise_damaged(L);
}

bool stack_capture_local(lua_State *thread, const void *function, struct local_place local,
                         struct raw_closure *closure) {
    for (const struct raw_call *callee = raw_thread_of(thread)->call, *call; (call = callee->previous);
         callee = call) {
        if (lua_status(thread) != LUA_YIELD || !call->previous || raw_closure_of(call) != function) continue;
        struct raw_value *slot = call->function + 1 + local.index;
        int pc = raw_position_of(call);
        struct site_facts facts;
        find_facts(&facts, raw_closure_of(call)->code, pc);
        if (pc < local.start || pc >= local.stop || slot >= start_of(callee) ||
            !register_set_has(&facts.captured, local.index) ||
            (slot->tag == LUA_TLIGHTUSERDATA && slot->as.pointer == &UNSET_REGISTER))
            return false;
        closure->upvalues[0] = (void *)thread_open_upvalue(thread, slot, (void *)closure->upvalues[0]);
        return true;
    }
    return false;
}

/* ---- Stand-ins ---- */

static int take_bounded(lua_State *L, int table, const char *name, int most) {
    lua_getfield(L, table, name);
    lua_Integer value = lua_isinteger(L, -1) ? lua_tointeger(L, -1) : -1;
    if (value < 0 || value > most) vm_raise_damaged(L);
    lua_pop(L, 1);
    return (int)value;
}

/* A stand-in begins with a jump to its error for each position at which a call may wait, and keeps the count
 * of those as a negative `last_line`. */
void stand_in_push(lua_State *L, int index) {
    enum { LONGEST_FUNCTION = 1 << 22, JUMP_OFFSET = (1 << 24) - 1 };
    int jumps = take_bounded(L, index, "last_wait", LONGEST_FUNCTION) + 2;
    int names = lua_gettop(L) + 1;
    if (lua_getfield(L, index, "upvalues") != LUA_TTABLE || lua_rawlen(L, names) > UINT8_MAX)
        vm_raise_damaged(L);
    int count = (int)lua_rawlen(L, names);
    luaL_Buffer body;
    luaL_buffinit(L, &body);
    for (int i = 0; i < jumps; i++) luaL_addstring(&body, "_ = 1 ");
    luaL_addstring(&body, "local code_that_is_gone code_that_is_gone() ");
    luaL_pushresult(&body);
    lua_getfield(L, index, "source");
    closure_push_factory(L, count, lua_tostring(L, -2), luaL_checkstring(L, -1));
    lua_call(L, 0, 1);
    struct raw_prototype *code = raw_prototype_at(L, -1);
    for (int pc = 0; pc < jumps; pc++)
        code->instructions[pc] = OP_JMP | (uint32_t)(jumps - pc + JUMP_OFFSET) << 7;
    for (int i = 0; i < count; i++, lua_pop(L, 1)) {
        if (lua_rawgeti(L, names, i + 1) != LUA_TSTRING) vm_raise_damaged(L);
        code->upvalues[i].name = (void *)lua_topointer(L, -1);
    }
    code->first_line = take_bounded(L, index, "line", INT32_MAX / 2);
    code->last_line = 2 - jumps - !(jumps - 2);
    code->parameters = (unsigned char)take_bounded(L, index, "parameters", UINT8_MAX - 1);
    code->vararg_flags = (unsigned char)take_bounded(L, index, "varargs", 1 + VM_HAS_VARARG_TABLES);
    code->registers = UINT8_MAX;
}
