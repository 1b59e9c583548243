#include "lua/vm/live/calls.h"

#include "base/platform.h"
#include "lua/vm/global_state.h"
#include "lua/vm/internals.h"

#include <string.h>

/* Lua pads a longer distance between two <close> variables with slots that would have to be placed again. */
enum { LONGEST_CLOSE_LINK = 65535 };

const char UNSET_REGISTER = 0;

/* These hold for the whole process. */
static struct global_state global_state;
static size_t threads_with_upvalues; /* The offset of that list in Lua's global state. */

/* The index in raw_thread.links of the next thread in that list. A thread outside it points to itself. */
enum { NEXT_WITH_UPVALUES = 1 };

static struct raw_whole_call *whole(const struct raw_call *call) {
    return (struct raw_whole_call *)call;
}

static void **field_of_global_state(lua_State *L, size_t offset) {
    return (void **)(void *)((char *)raw_thread_of(L)->shared + offset);
}

void *raw_first_object(lua_State *L, bool finalizable) {
    return *field_of_global_state(
        L, global_state.lists[finalizable ? OBJECTS_FINALIZABLE : OBJECTS_WITHOUT_FINALIZER]);
}

struct call_site call_site_at(const struct raw_prototype *code, int pc) {
    struct instruction_fields instruction = instruction_at(code, pc);
    switch (instruction.op) {
    case OP_CALL: return (struct call_site){instruction.a, instruction.c - 1};
    case OP_TAILCALL: return (struct call_site){instruction.a, LUA_MULTRET};
    case OP_TFORCALL: return (struct call_site){instruction.a + VM_ITERATOR_CALLEE, instruction.c};
    default: return (struct call_site){-1, 0};
    }
}

/* ---- Whether a call can move ---- */

struct register_set call_unset_registers(lua_State *thread, const struct raw_call *call) {
    struct register_set unset = {0};
    const struct raw_value *base = call->function + 1;
    const struct raw_value *end = call->top;
    if (call != raw_thread_of(thread)->call && call->next->function < end) end = call->next->function;
    for (int i = 0; base + i < end; i++)
        if (base[i].tag == LUA_TLIGHTUSERDATA && base[i].as.pointer == &UNSET_REGISTER)
            unset.bits[i / 32] |= 1U << i % 32;
    return unset;
}

/* Returns the new register that takes over an old one, or -1. */
static int heir_of(const struct call_plan *plan, int count, ptrdiff_t old) {
    for (int i = 0; i < count; i++)
        if (plan->registers[i].from == old) return i;
    return -1;
}

bool call_can_move(lua_State *thread, const struct raw_call *call, const struct call_plan *plan) {
    const struct raw_thread *raw = raw_thread_of(thread);
    if (plan->is_same_code) return true;
    if (call == raw->call) return false; /* A hook has yielded, before the instruction has begun. */
    /* A plan for a call that was loaded from a save rests on what the save says. */
    if (plan->old_count < 0 || plan->old_count >= MOST_REGISTERS ||
        call->function + plan->old_count >= call->next->function)
        return false;
    for (int i = 0; i < plan->count; i++)
        if (plan->registers[i].from >= plan->old_count ||
            (plan->registers[i].items && plan->registers[i].from < 0))
            return false;
    /* Lua takes it on trust that the register of a constructor holds a table. */
    for (int i = 0; i < plan->count; i++)
        if (plan->registers[i].items && call->function[1 + plan->registers[i].from].tag != RAW_TABLE)
            return false;
    if (raw->to_close != raw->stack && raw->top - raw->stack > LONGEST_CLOSE_LINK / 2) return false;
    /* Each <close> variable needs a counterpart, and they must keep their order. */
    int above = plan->count;
    for (struct raw_value *slot = raw->to_close; slot > call->function; slot -= *raw_distance_at(slot)) {
        if (slot - (call->function + 1) >= plan->old_count) continue;
        int heir = heir_of(plan, above, slot - (call->function + 1));
        if (heir < 0 || !plan->registers[heir].closable) return false;
        above = heir;
    }
    return true;
}

bool calls_reserve(lua_State *thread, ptrdiff_t reach, ptrdiff_t growth) {
    struct raw_thread *raw = raw_thread_of(thread);
    ptrdiff_t limit = raw->call->top - raw->stack;
    for (const struct raw_call *call = raw->call; call; call = call->previous)
        if (call->top - raw->stack > reach) reach = call->top - raw->stack;
    if (raw->to_close != raw->stack && reach + growth > LONGEST_CLOSE_LINK) return false;
    if (reach + growth < raw->stack_end - raw->stack) return true;
    /* lua_checkstack also raises the limit of the innermost call, which is to slide up from where it is. */
    bool has_room = lua_checkstack(thread, (int)(reach + growth + 1 - (raw->top - raw->stack)));
    raw->call->top = raw->stack + limit;
    return has_room;
}

/* ---- Upvalues ---- */

static struct raw_whole_upvalue **list_of_upvalues(struct raw_thread *thread) {
    return (struct raw_whole_upvalue **)&thread->upvalues;
}

static void close_upvalue(struct raw_whole_upvalue *upvalue) {
    *(struct raw_whole_upvalue **)upvalue->as.open.previous = upvalue->as.open.next;
    if (upvalue->as.open.next) upvalue->as.open.next->as.open.previous = upvalue->as.open.previous;
    raw_set(&upvalue->as.closed, upvalue->value->as, upvalue->value->tag);
    upvalue->value = &upvalue->as.closed;
}

/* Returns the link in the thread's list at which an upvalue on the slot is, or belongs. */
static struct raw_whole_upvalue **link_for(lua_State *thread, const struct raw_value *slot) {
    struct raw_whole_upvalue **link = list_of_upvalues(raw_thread_of(thread));
    while (*link && (*link)->value > slot) link = &(*link)->as.open.next;
    return link;
}

struct raw_whole_upvalue *thread_find_upvalue(lua_State *thread, const struct raw_value *slot) {
    struct raw_whole_upvalue *upvalue = *link_for(thread, slot);
    return upvalue && upvalue->value == slot ? upvalue : NULL;
}

struct raw_whole_upvalue *thread_open_upvalue(lua_State *L, struct raw_value *slot,
                                              struct raw_whole_upvalue *spare) {
    struct raw_thread *thread = raw_thread_of(L);
    struct raw_whole_upvalue **link = link_for(L, slot);
    if (*link && (*link)->value == slot) return *link;
    spare->value = slot;
    spare->as.open.next = *link;
    spare->as.open.previous = link;
    if (*link) (*link)->as.open.previous = &spare->as.open.next;
    *link = spare;
    if (thread->links[NEXT_WITH_UPVALUES] == thread) {
        thread->links[NEXT_WITH_UPVALUES] = *field_of_global_state(L, threads_with_upvalues);
        *field_of_global_state(L, threads_with_upvalues) = thread;
    }
    return spare;
}

struct raw_upvalue *call_capture(lua_State *thread, const struct raw_call *call, struct raw_capture capture,
                                 struct raw_upvalue *spare) {
    if (!capture.is_register) return raw_closure_of(call)->upvalues[capture.index];
    return (void *)thread_open_upvalue(thread, call->function + 1 + capture.index, (void *)spare);
}

/* ---- Sliding the calls above ---- */

static void slide_offset(ptrdiff_t *offset, ptrdiff_t from, ptrdiff_t distance) {
    if (*offset >= from) *offset += distance;
}

/* Slides all that lies from `first` upwards by `distance` slots, but for the list of <close> variables. */
static void slide(lua_State *L, const struct raw_call *below, struct raw_value *first, ptrdiff_t distance) {
    struct raw_thread *thread = raw_thread_of(L);
    ptrdiff_t from = (char *)first - (char *)thread->stack, bytes = distance * (ptrdiff_t)sizeof *first;
    memmove(first + distance, first, (size_t)(thread->top - first) * sizeof *first);
    thread->top += distance;
    for (struct raw_whole_upvalue *upvalue = thread->upvalues; upvalue && upvalue->value >= first;
         upvalue = upvalue->as.open.next)
        upvalue->value += distance;
    for (struct raw_call *call = thread->call; call != below; call = call->previous) {
        call->function += distance;
        call->top += distance;
        if (!vm_call_is_protected(whole(call)->status)) continue;
        whole(call)->protected_callee += (int)bytes;
        slide_offset(&whole(call)->as.c.outer_handler, from, bytes);
    }
    slide_offset((ptrdiff_t *)(void *)((char *)L + internals.handler), from, bytes);
}

/* ---- Moving ---- */

static bool is_same_value(const struct raw_value *a, const struct raw_value *b, lua_State *thread) {
    if (a->tag != b->tag) return false;
    raw_push_value(thread, a); /* A stack has spare slots beyond its end. */
    raw_push_value(thread, b);
    bool same = lua_rawequal(thread, -1, -2);
    raw_thread_of(thread)->top -= 2;
    return same;
}

/* What the old registers were. */
struct old_registers {
    struct raw_value values[MOST_REGISTERS];
    struct raw_whole_upvalue *upvalues[MOST_REGISTERS];
    bool closable[MOST_REGISTERS];
    /* These are the nearest <close> variables outside the registers. The first may be NULL. */
    struct raw_value *closable_above, *closable_below;
};

/* Copies the registers, and closes their upvalues. */
static void take_registers(struct raw_thread *thread, struct raw_value *base, int count,
                           struct old_registers *old) {
    for (int i = 0; i < count; i++) {
        old->values[i] = base[i];
        old->upvalues[i] = NULL;
        old->closable[i] = false;
    }
    for (struct raw_whole_upvalue *upvalue = thread->upvalues, *next; upvalue && upvalue->value >= base;
         upvalue = next) {
        next = upvalue->as.open.next;
        if (upvalue->value >= base + count) continue;
        old->upvalues[upvalue->value - base] = upvalue;
        close_upvalue(upvalue);
    }
    old->closable_above = NULL;
    struct raw_value *slot = thread->to_close;
    for (; slot >= base; slot -= *raw_distance_at(slot)) {
        if (slot >= base + count)
            old->closable_above = slot;
        else
            old->closable[slot - base] = true;
    }
    old->closable_below = slot;
}

static void fill_register(lua_State *thread, struct raw_value *slot, const struct register_plan *plan,
                          const struct old_registers *old) {
    static const struct raw_value unset = {.as.pointer = (void *)&UNSET_REGISTER, .tag = LUA_TLIGHTUSERDATA};
    const struct raw_value *value = plan->from >= 0 ? &old->values[plan->from] : &unset;
    bool can_open = plan->cell && plan->cell->value == &plan->cell->as.closed;
    if (plan->has_value && (plan->from < 0 || is_same_value(value, &plan->was, thread)))
        value = &plan->value;
    else if (plan->from < 0 && can_open)
        value = plan->cell->value;
    raw_set(slot, value->as, value->tag);
    struct raw_whole_upvalue *upvalue = plan->from >= 0 ? old->upvalues[plan->from] : NULL;
    if (!upvalue && can_open) upvalue = plan->cell;
    /* An upvalue that the new code does not know of would never be closed, so it stays closed now. */
    if (upvalue && plan->captured) thread_open_upvalue(thread, slot, upvalue);
}

static void replace_registers(lua_State *L, struct raw_call *call, const struct call_plan *plan) {
    struct raw_thread *thread = raw_thread_of(L);
    struct raw_value *base = call->function + 1;
    ptrdiff_t distance = plan->count - plan->old_count;
    struct old_registers old;
    take_registers(thread, base, plan->old_count, &old);
    if (distance) slide(L, call, base + plan->old_count, distance);
    struct raw_value *last = old.closable_below;
    for (int i = 0; i < plan->count; i++) {
        fill_register(L, &base[i], &plan->registers[i], &old);
        if (plan->registers[i].from < 0 || !old.closable[plan->registers[i].from]) continue;
        *raw_distance_at(&base[i]) = (unsigned short)(&base[i] - last);
        last = &base[i];
    }
    if (old.closable_above)
        *raw_distance_at(old.closable_above + distance) =
            (unsigned short)(old.closable_above + distance - last);
    thread->to_close = old.closable_above ? thread->to_close + distance : last;
}

void call_move(lua_State *thread, struct raw_call *call, const struct call_plan *plan,
               struct raw_closure *closure, struct raw_closure *const *functions) {
    call->function->as.pointer = closure;
    whole(call)->as.lua.next_instruction = plan->code->instructions + plan->pc + 1;
    if (plan->is_same_code) return;
    call->top = call->function + 1 + plan->code->registers;
    replace_registers(thread, call, plan);
    struct call_site site = call_site_at(plan->code, plan->pc);
    if (site.callee >= 0) vm_call_set_results(&whole(call->next)->status, site.results);
    for (int i = 0; i < plan->count; i++) {
        if (!plan->registers[i].function) continue;
        struct raw_closure *function = *functions++;
        const struct raw_capture *captures = plan->registers[i].function->upvalues;
        raw_set(call->function + 1 + i, (union any_value){.pointer = function}, RAW_LUA_FUNCTION);
        for (int k = 0; k < function->upvalue_count; k++)
            function->upvalues[k] = call_capture(thread, call, captures[k], function->upvalues[k]);
    }
}

/* ---- The check ---- */

static const char SAMPLE[] = "local pcall, yield, object = ... "
                             "local a, b = pcall(function(...) "
                             "local first <close> = object local second <close> = object "
                             "local function f() return second end yield() end, 1, 2, 3)";
enum { SAMPLE_EXTRAS = 3, SAMPLE_CALLEE = 3 };

static int return_nothing(lua_State *L, int status, lua_KContext context) {
    (void)L, (void)status, (void)context;
    return 0;
}

static int sample_pcall(lua_State *L) {
    lua_pushvalue(L, 1);
    lua_insert(L, 1);
    return lua_pcallk(L, lua_gettop(L) - 2, 0, 1, 0, return_nothing);
}

static int sample_yield(lua_State *L) {
    return lua_yield(L, 0);
}

static int sample_close(lua_State *L) {
    return return_nothing(L, LUA_OK, 0);
}

static bool wants_results(const struct raw_call *call, int results) {
    vm_call_status status = whole(call)->status;
    vm_call_set_results(&status, results);
    return memcmp(&status, &whole(call)->status, sizeof status) == 0;
}

static bool has_call_records(lua_State *thread) {
    const struct raw_thread *raw = raw_thread_of(thread);
    const struct raw_call *inner = raw->call->previous, *pcall = inner->previous;
    if (!raw_closure_of(inner) || raw_closure_of(pcall) || inner->next != raw->call) return false;
    const struct raw_prototype *code = raw_closure_of(inner)->code;
    int pc = raw_position_of(inner);
    if (pc < 0 || pc >= code->instruction_count) return false;
    /* In 5.5 a local holds the table of extra arguments, if there is one. */
    int callee = call_site_at(code, pc).callee;
    ptrdiff_t handler;
    memcpy(&handler, (const char *)thread + internals.handler, sizeof handler);
    return callee >= SAMPLE_CALLEE && raw->call->function == inner->function + 1 + callee &&
           whole(inner)->as.lua.extra_arguments == SAMPLE_EXTRAS && wants_results(raw->call, 0) &&
           wants_results(pcall, 2) && !wants_results(pcall, 1) &&
           vm_call_is_protected(whole(pcall)->status) && !vm_call_is_protected(whole(inner)->status) &&
           !vm_call_is_protected(whole(raw->call)->status) &&
           whole(pcall)->as.c.continuation == return_nothing && !whole(pcall)->as.c.outer_handler &&
           handler == (char *)(pcall->function + 1) - (char *)raw->stack &&
           whole(pcall)->protected_callee == handler + (ptrdiff_t)sizeof(struct raw_value);
}

static bool has_lists(lua_State *L, lua_State *thread) {
    struct raw_thread *raw = raw_thread_of(thread);
    struct raw_value *second = raw->call->function - 2;
    if (raw->to_close != second || *raw_distance_at(second) != 1) return false;
    const struct raw_whole_upvalue *upvalue = raw->upvalues;
    if (!scratch_state_has(L, upvalue) || upvalue->value != second ||
        upvalue->as.open.previous != list_of_upvalues(raw) || !scratch_state_has(L, upvalue->as.open.next) ||
        upvalue->as.open.next->as.open.previous != &upvalue->as.open.next)
        return false;
    /* Only the list of threads with open upvalues still begins with the thread. */
    for (size_t offset = 0; !threads_with_upvalues && offset < SCRATCH_STATE_REACH; offset += sizeof(void *))
        if (*field_of_global_state(L, offset) == thread) threads_with_upvalues = offset;
    return threads_with_upvalues && !raw->links[NEXT_WITH_UPVALUES] &&
           raw_thread_of(L)->links[NEXT_WITH_UPVALUES] == L;
}

/* The object is on top, and is its own metatable. */
static bool has_other_objects(lua_State *L) {
    const struct raw_whole_table *table = lua_topointer(L, -1);
    lua_pushinteger(L, LUA_MAXINTEGER);
    lua_pushcclosure(L, sample_close, 1);
    const struct raw_c_closure *closure = lua_topointer(L, -1);
    lua_pop(L, 1);
    return table->more[VM_TABLE_METATABLE] == table && (closure->type | RAW_COLLECTED) == RAW_C_CLOSURE &&
           closure->upvalue_count == 1 && closure->upvalues[0].as.integer == LUA_MAXINTEGER &&
           closure->function == sample_close && raw_first_object(L, false) == closure;
}

static int look_at_calls(lua_State *L) {
    lua_State *thread = lua_newthread(L);
    if (luaL_loadstring(thread, SAMPLE) != LUA_OK) return 0;
    const struct raw_whole_upvalue *globals = lua_upvalueid(thread, -1, 1);
    lua_pushcfunction(thread, sample_pcall);
    lua_pushcfunction(thread, sample_yield);
    lua_createtable(L, 0, 1);
    lua_pushcfunction(L, sample_close);
    lua_setfield(L, -2, "__close");
    lua_pushvalue(L, -1);
    lua_setmetatable(L, -2);
    bool holds = has_other_objects(L) && (globals->type | RAW_COLLECTED) == RAW_UPVALUE &&
                 globals->value == &globals->as.closed;
    lua_xmove(L, thread, 1);
    lua_pushboolean(L, holds && lua_resume(thread, L, 3, &(int){0}) == LUA_YIELD &&
                           has_call_records(thread) && has_lists(L, thread));
    return 1;
}

bool live_layout_holds(void) {
    static bool checked, holds;
    process_lock();
    if (!checked) {
        global_state = global_state_find();
        holds = bytecode_is_known() && threads_can_be_reset() && global_state_is_known(&global_state) &&
                scratch_state_test(look_at_calls);
    }
    checked = true;
    process_unlock();
    return holds;
}
