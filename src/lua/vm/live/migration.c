#include "lua/vm/live/migration.h"

#include "base/address_table.h"
#include "lua/vm/live/calls.h"

/* The stack of a migration. */
enum {
    PLANNER = 1,
    FOUND, /* A list of the closures, threads and tables that it concerns. */
    KEEP,  /* A list that keeps alive the plans, and the objects that it makes. */
};

struct upvalue_plan {
    int from;                 /* The old upvalue that it takes over, or -1. */
    struct raw_upvalue *cell; /* Otherwise the upvalue of the closure's twin, or else this. */
    bool is_copied;           /* Each closure gets an upvalue of its own, with the value of `cell`. */
};

/* The planner's answer for the calls that wait at one position, and that have the same registers unset. */
struct answer {
    struct answer *next;
    struct register_set unset;
    struct call_plan *plan; /* NULL if such a call stays. */
    const void *supplied;   /* A table of the inner functions that it can give new upvalues to, or NULL. */
};

/* All that is known of one old prototype. */
struct code_plan {
    struct raw_prototype *code; /* NULL until it is planned, and if it has no new version. */
    bool has_sample, is_planned, needs_twin, needs_copies;
    struct upvalue_plan *upvalues;
    struct answer **answers; /* A list for each position; NULL until one is asked for. */
};

struct maker {
    lua_State *thread;
    const struct raw_call *call;
    const void *supplied; /* That of its answer. */
};

/* A closure is to share a variable with its maker, in place of the upvalue `spare`. */
struct capture {
    const struct maker *maker;
    struct raw_capture variable;
    struct raw_upvalue *spare;
};

struct move {
    lua_State *thread;
    struct raw_call *call;
    const struct call_plan *plan;
    size_t first_function; /* An index in `functions`. */
};

/* A table has the key `from`, which is to become `to`. */
struct key_change {
    struct raw_table *table;
    void *from, *to;
    bool was_added;
};

struct map {
    struct address_table table;
    size_t count;
};

struct migration {
    struct vm *vm;
    struct map codes;      /* From an old prototype to its struct code_plan. */
    struct map twins;      /* From an old closure to the one that a new top level made in its place. */
    struct map successors; /* From an object or an upvalue to the one that replaces it. */
    struct map needed;     /* The closures that calls which stay are running. */
    struct map makers;     /* From a closure, or an open upvalue, to its struct maker. */
    struct byte_array moves, functions, swaps, captures, key_changes;
    lua_Integer found, kept;
};

#define ELEMENTS(array, type) ((type *)(void *)(array).bytes)
#define COUNT(array, type) ((array).size / sizeof(type))

/* ---- Small tools ---- */

static void *map_get(const struct map *map, const void *key) {
    return address_table_get(&map->table, (uintptr_t)key);
}

/* Makes room for one more map_set. */
static void map_reserve(struct migration *migration, lua_State *L, struct map *map) {
    if (!address_table_reserve(&map->table, migration->vm->heap, ++map->count)) vm_raise_memory(L);
}

static void map_set(struct map *map, const void *key, const void *value) {
    *address_table_find(&map->table, (uintptr_t)key) = (struct address_entry){(uintptr_t)key, (void *)value};
}

static void map_add(struct migration *migration, lua_State *L, struct map *map, const void *key,
                    const void *value) {
    map_reserve(migration, L, map);
    map_set(map, key, value);
}

static void append(struct migration *migration, lua_State *L, struct byte_array *array, const void *element,
                   size_t size) {
    if (!byte_array_reserve(array, migration->vm->heap, size)) vm_raise_memory(L);
    memcpy(array->bytes + array->size, element, size);
    array->size += size;
}

/* Pops a value, and keeps it alive until the migration ends. */
static void keep(struct migration *migration, lua_State *L) {
    lua_rawseti(L, KEEP, ++migration->kept);
}

static void *kept_memory(struct migration *migration, lua_State *L, size_t size) {
    void *block = memset(lua_newuserdatauv(L, size, 0), 0, size);
    keep(migration, L);
    return block;
}

static struct raw_value *top_value(lua_State *L) {
    return raw_thread_of(L)->top - 1;
}

static int tag_of(const void *object) {
    return ((const struct raw_string *)object)->type | RAW_COLLECTED;
}

static void *next_object(const void *object) {
    return ((const struct raw_string *)object)->next;
}

/* The new closure of an old one may itself be what another object turns into, so this follows a chain. */
static void *final_form(const struct migration *migration, void *object) {
    for (void *next; (next = map_get(&migration->successors, object));) object = next;
    return object;
}

static struct code_plan *code_plan_of(const struct migration *migration, const struct raw_closure *closure) {
    return closure ? map_get(&migration->codes, closure->code) : NULL;
}

/* Calls the planner's function of that name with the `arguments` on top. */
static void ask(lua_State *L, const char *name, int arguments, int results) {
    lua_getfield(L, PLANNER, name);
    lua_insert(L, -arguments - 1);
    lua_call(L, arguments, results);
}

/* ---- New closures ---- */

/* No function may have more than 200 locals, so half of them are those of an inner function. */
void closure_push_factory(lua_State *L, int count, const char *body, const char *source) {
    luaL_Buffer text;
    luaL_buffinit(L, &text);
    for (int i = 0; i < 2 * count; i++) {
        if (i == count / 2 && i) luaL_addstring(&text, "return (function() ");
        if (i == count) luaL_addstring(&text, "return function() local _ ");
        if (i == count) luaL_addstring(&text, body);
        lua_pushfstring(L, i < count ? "local v%d " : "_ = v%d ", i % count);
        luaL_addvalue(&text);
    }
    if (!count) luaL_addstring(&text, "return function() local _ ");
    if (!count) luaL_addstring(&text, body);
    luaL_addstring(&text, count > 1 ? "end end)()" : "end");
    luaL_pushresult(&text);
    if (luaL_loadbufferx(L, lua_tostring(L, -1), (size_t)lua_rawlen(L, -1), source, "t") != LUA_OK)
        vm_raise_top(L);
    lua_remove(L, -2);
}

void migration_push_closure(lua_State *L, const void *code) {
    int count = ((const struct raw_prototype *)code)->upvalue_count;
    vm_push_kept(vm_find(L), L, KEPT_BUILTINS);
    if (lua_rawgeti(L, -1, count) == LUA_TNIL) {
        lua_pop(L, 1);
        closure_push_factory(L, count, "", BUILTIN_CHUNK "closure");
        lua_pushvalue(L, -1);
        lua_rawseti(L, -3, count);
    }
    lua_remove(L, -2);
    lua_call(L, 0, 1);
    ((struct raw_closure *)top_value(L)->as.pointer)->code = (void *)code;
}

static struct raw_closure *make_closure(struct migration *migration, lua_State *L,
                                        const struct raw_prototype *code) {
    migration_push_closure(L, code);
    struct raw_closure *closure = top_value(L)->as.pointer;
    keep(migration, L);
    return closure;
}

/* ---- Reading the planner's lists ---- */

/* A planner may be working from a save that has been altered, so whatever memory depends on is checked. */
static void expect(lua_State *L, bool holds) {
    if (!holds) vm_raise_damaged(L);
}

static void add_successor(struct migration *migration, lua_State *L, const void *object, void *successor) {
    for (const void *later = successor; later; later = map_get(&migration->successors, later))
        if (later == object) return;
    map_add(migration, L, &migration->successors, object, successor);
}

static void *upvalue_of_cell(lua_State *L, const struct raw_value *cell) {
    expect(L, cell->tag == RAW_LUA_FUNCTION && ((const struct raw_closure *)cell->as.pointer)->upvalue_count);
    return ((const struct raw_closure *)cell->as.pointer)->upvalues[0];
}

enum pairs { PAIRS_OF_OBJECTS, PAIRS_OF_CELLS, PAIRS_OF_TWINS };

/* The list alternates between a key and its value. */
static void read_pairs(struct migration *migration, lua_State *L, const char *name, enum pairs sort) {
    lua_getfield(L, PLANNER, name);
    for (lua_Integer i = 1; lua_rawgeti(L, -1, i) != LUA_TNIL; i += 2, lua_pop(L, 2)) {
        lua_rawgeti(L, -2, i + 1);
        const struct raw_value *key = top_value(L) - 1, *value = top_value(L);
        expect(L, key->tag & value->tag & RAW_COLLECTED);
        if (sort == PAIRS_OF_TWINS) {
            expect(L, value->tag == RAW_LUA_FUNCTION);
            map_add(migration, L, &migration->twins, key->as.pointer, value->as.pointer);
            continue;
        }
        add_successor(migration, L, key->as.pointer, value->as.pointer);
        if (sort == PAIRS_OF_CELLS)
            add_successor(migration, L, upvalue_of_cell(L, key), upvalue_of_cell(L, value));
    }
    lua_pop(L, 2);
}

static void read_planner(struct migration *migration, lua_State *L) {
    lua_getfield(L, PLANNER, "codes");
    size_t count = (size_t)lua_rawlen(L, -1);
    struct code_plan *plans = kept_memory(migration, L, count * sizeof *plans);
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        map_add(migration, L, &migration->codes, lua_touserdata(L, -1), &plans[i]);
    }
    lua_pop(L, 1);
    read_pairs(migration, L, "objects", PAIRS_OF_OBJECTS);
    read_pairs(migration, L, "cells", PAIRS_OF_CELLS);
    read_pairs(migration, L, "twins", PAIRS_OF_TWINS);
}

/* ---- Finding ---- */

static size_t field_count(const struct raw_table *table) {
    return (size_t)1 << table->field_bits;
}

static bool has_object_key(const struct raw_field *field) {
    return field->key_tag & RAW_COLLECTED && (field->key_tag & RAW_TYPE) != LUA_TSTRING &&
           field->tag & RAW_TYPE;
}

static bool is_concerned(const struct migration *migration, const void *object) {
    switch (tag_of(object)) {
    case RAW_LUA_FUNCTION: return code_plan_of(migration, object);
    case RAW_THREAD:
        for (const struct raw_call *call = ((const struct raw_thread *)object)->call; call;
             call = call->previous)
            if (code_plan_of(migration, raw_closure_of(call))) return true;
        return false;
    case RAW_TABLE: {
        const struct raw_table *table = object;
        for (size_t i = 0; i < field_count(table); i++)
            if (has_object_key(&table->fields[i])) return true;
        return false;
    }
    default: return false;
    }
}

/* The walk must not allocate, since that could free the next object. So the list is made first, at a size
 * that nearly always does. */
static void find_all(struct migration *migration, lua_State *L) {
    enum { FOUND_IN_A_KILOBYTE = 3 };
    for (lua_Integer room = (lua_Integer)lua_gc(L, LUA_GCCOUNT) * FOUND_IN_A_KILOBYTE;;
         room = migration->found) {
        lua_createtable(L, (int)room, 0);
        lua_replace(L, FOUND);
        migration->found = 0;
        for (int finalizable = 0; finalizable <= 1; finalizable++) {
            for (void *object = raw_first_object(L, finalizable); object; object = next_object(object)) {
                if (!is_concerned(migration, object) || ++migration->found > room) continue;
                raw_push_object(L, object);
                lua_rawseti(L, FOUND, migration->found);
            }
        }
        if (migration->found <= room) return;
    }
}

/* Calls `visit` for each found object that has the tag. */
static void for_each_found(struct migration *migration, lua_State *L, int tag,
                           void (*visit)(struct migration *migration, lua_State *L, void *object)) {
    const struct raw_table *found = lua_topointer(L, FOUND);
    for (size_t i = 0; i < (size_t)migration->found; i++)
        if (*raw_item_tag(found, i) == tag) visit(migration, L, raw_item(found, i)->pointer);
}

/* ---- Planning closures ---- */

static void show_sample(struct migration *migration, lua_State *L, void *closure) {
    struct code_plan *plan = code_plan_of(migration, closure);
    if (plan->has_sample) return;
    plan->has_sample = true;
    raw_push_object(L, closure);
    ask(L, "found_closure", 1, 0);
}

/* Pushes the set of their numbers. */
static void push_unset(lua_State *L, struct register_set unset) {
    lua_newtable(L);
    for (int i = 0; i < MOST_REGISTERS; i++) {
        if (!register_set_has(&unset, i)) continue;
        lua_pushboolean(L, true);
        lua_rawseti(L, -2, i);
    }
}

static void show_scripts(struct migration *migration, lua_State *L, void *thread) {
    int level = 0;
    for (const struct raw_call *call = ((struct raw_thread *)thread)->call; call;
         call = call->previous, level++) {
        const struct raw_closure *closure = raw_closure_of(call);
        if (!code_plan_of(migration, closure) || ((const struct raw_prototype *)closure->code)->first_line)
            continue;
        lua_pushlightuserdata(L, closure->code);
        raw_push_object(L, thread);
        lua_pushinteger(L, level);
        lua_pushinteger(L, raw_position_of(call));
        push_unset(L, call_unset_registers(thread, call));
        ask(L, "found_script", 5, 0);
    }
}

static void plan_code(struct migration *migration, lua_State *L, struct code_plan *plan, void *old) {
    plan->is_planned = true;
    lua_pushlightuserdata(L, old);
    ask(L, "plan_code", 1, 2);
    plan->code = lua_touserdata(L, -2);
    int count = plan->code ? plan->code->upvalue_count : 0;
    plan->upvalues = kept_memory(migration, L, (size_t)count * sizeof *plan->upvalues);
    for (int i = 0; i < count; i++, lua_pop(L, 1)) {
        bool is_copied = lua_rawgeti(L, -1, i + 1) == LUA_TTABLE;
        if (is_copied) {
            lua_rawgeti(L, -1, 1);
            lua_remove(L, -2);
        }
        bool has_cell = lua_isfunction(L, -1);
        plan->upvalues[i] = (struct upvalue_plan){
            (int)lua_tointeger(L, -1) - 1, has_cell ? upvalue_of_cell(L, top_value(L)) : NULL, is_copied};
        expect(L, plan->upvalues[i].from < ((const struct raw_prototype *)old)->upvalue_count);
        plan->needs_twin |= plan->upvalues[i].from < 0 && !has_cell;
        plan->needs_copies |= is_copied;
    }
    keep(migration, L);
    lua_pop(L, 1);
}

static const struct raw_closure *twin_of(const struct migration *migration, const struct raw_closure *closure,
                                         const struct code_plan *plan) {
    const struct raw_closure *twin = map_get(&migration->twins, closure);
    return twin && twin->code == plan->code ? twin : NULL;
}

/* Returns the maker that `evidence` points to, if that can give the new code its upvalues. Unless the
 * evidence is the closure itself, the closure may be from an earlier round of a loop. */
static const struct maker *maker_from(const struct migration *migration, lua_State *L, const void *evidence,
                                      const struct raw_closure *closure) {
    const struct maker *maker = map_get(&migration->makers, evidence);
    if (!maker) return NULL;
    raw_push_object(L, maker->supplied);
    bool is_listed = lua_rawgetp(L, -1, code_plan_of(migration, closure)->code) != LUA_TNIL;
    bool fits = evidence == closure ? is_listed : lua_toboolean(L, -1);
    lua_pop(L, 2);
    return fits ? maker : NULL;
}

static const struct maker *maker_of(const struct migration *migration, lua_State *L,
                                    const struct raw_closure *closure) {
    if (!migration->makers.count || twin_of(migration, closure, code_plan_of(migration, closure)))
        return NULL;
    const struct maker *maker = maker_from(migration, L, closure, closure);
    for (int i = 0; !maker && i < closure->upvalue_count; i++)
        maker = maker_from(migration, L, closure->upvalues[i], closure);
    return maker;
}

static bool can_change(struct migration *migration, lua_State *L, const struct raw_closure *closure) {
    struct code_plan *plan = code_plan_of(migration, closure);
    if (!plan->is_planned) plan_code(migration, L, plan, closure->code);
    return plan->code &&
           (!plan->needs_twin || twin_of(migration, closure, plan) || maker_of(migration, L, closure));
}

/* `changed` may be the closure itself. */
static void give_code(const struct migration *migration, const struct raw_closure *closure,
                      struct raw_closure *changed) {
    const struct code_plan *plan = code_plan_of(migration, closure);
    const struct raw_closure *twin = twin_of(migration, closure, plan);
    struct raw_upvalue *upvalues[UINT8_MAX];
    for (int i = 0; i < plan->code->upvalue_count; i++) {
        struct upvalue_plan upvalue = plan->upvalues[i];
        if (upvalue.from >= 0) {
            upvalues[i] = closure->upvalues[upvalue.from];
        } else if (twin) {
            upvalues[i] = twin->upvalues[i];
        } else if (upvalue.is_copied) {
            upvalues[i] = changed->upvalues[i];
            raw_set(upvalues[i]->value, upvalue.cell->value->as, upvalue.cell->value->tag);
        } else {
            upvalues[i] = upvalue.cell;
        }
    }
    for (int i = 0; i < plan->code->upvalue_count; i++) changed->upvalues[i] = upvalues[i];
    changed->code = plan->code;
}

/* The maker's locals can be captured only once it has moved, so that is left to the commit. */
static void prepare_captures(struct migration *migration, lua_State *L, const struct raw_closure *closure,
                             struct raw_closure *successor, const struct maker *maker) {
    const struct code_plan *plan = code_plan_of(migration, closure);
    for (int i = 0; i < successor->upvalue_count; i++) {
        if (plan->upvalues[i].from >= 0) {
            successor->upvalues[i] = closure->upvalues[plan->upvalues[i].from];
            continue;
        }
        struct capture capture = {maker, plan->code->upvalues[i], successor->upvalues[i]};
        append(migration, L, &migration->captures, &capture, sizeof capture);
        map_reserve(migration, L, &migration->successors);
    }
}

static void prepare_closure(struct migration *migration, lua_State *L, void *object) {
    struct raw_closure *closure = object;
    const struct code_plan *plan = code_plan_of(migration, closure);
    if (!can_change(migration, L, closure)) {
        raw_push_object(L, closure);
        ask(L, "closure_stays", 1, 0);
        return;
    }
    const struct maker *maker = maker_of(migration, L, closure);
    if (closure->upvalue_count == plan->code->upvalue_count && !plan->needs_copies && !maker &&
        !map_get(&migration->needed, closure)) {
        append(migration, L, &migration->swaps, (void *)&object, sizeof object);
        return;
    }
    struct raw_closure *successor = make_closure(migration, L, plan->code);
    if (maker)
        prepare_captures(migration, L, closure, successor, maker);
    else
        give_code(migration, closure, successor);
    map_add(migration, L, &migration->successors, closure, successor);
}

/* ---- Planning calls ---- */

static bool take_field(lua_State *L, const char *name, struct raw_value *value) {
    bool found = lua_getfield(L, -1, name) != LUA_TNIL;
    *value = *top_value(L);
    lua_pop(L, 1);
    return found;
}

static int take_integer(lua_State *L, const char *name, int otherwise) {
    struct raw_value field;
    if (!take_field(L, name, &field)) return otherwise;
    expect(L, field.tag == RAW_INTEGER && field.as.integer >= 0 && field.as.integer <= INT32_MAX / 2);
    return (int)field.as.integer;
}

/* Reads the corort.RegisterPlan on top. */
static struct register_plan read_register(lua_State *L) {
    struct register_plan plan = {.from = take_integer(L, "from", -1),
                                 .items = take_integer(L, "items", 0),
                                 .fields = take_integer(L, "fields", 0)};
    struct raw_value field;
    plan.has_value = take_field(L, "has_value", &field);
    take_field(L, "value", &plan.value);
    take_field(L, "was", &plan.was);
    plan.captured = take_field(L, "captured", &field);
    plan.closable = take_field(L, "closable", &field);
    if (take_field(L, "code", &field)) plan.function = field.as.pointer;
    if (take_field(L, "cell", &field)) plan.cell = upvalue_of_cell(L, &field);
    return plan;
}

static void plan_call(struct migration *migration, lua_State *L, const struct raw_call *call,
                      struct answer *answer) {
    struct raw_prototype *code = code_plan_of(migration, raw_closure_of(call))->code;
    lua_pushlightuserdata(L, raw_closure_of(call)->code);
    lua_pushinteger(L, raw_position_of(call));
    push_unset(L, answer->unset);
    ask(L, "plan_call", 3, 3);
    answer->supplied = lua_topointer(L, -1);
    keep(migration, L);
    if (!lua_isnil(L, -2)) {
        bool is_same_code = lua_isnil(L, -1);
        int count = is_same_code ? 0 : take_integer(L, "count", 0);
        struct call_plan *plan =
            kept_memory(migration, L, sizeof *plan + (size_t)count * sizeof *plan->registers);
        *plan = (struct call_plan){
            .code = code, .pc = (int)lua_tointeger(L, -2), .count = count, .is_same_code = is_same_code};
        if (!is_same_code) plan->old_count = take_integer(L, "old_count", 0);
        for (int i = 0; i < count; i++, lua_pop(L, 1)) {
            lua_rawgeti(L, -1, i);
            plan->registers[i] = read_register(L);
        }
        answer->plan = plan;
    }
    keep(migration, L);
    lua_pop(L, 1);
}

static const struct answer *answer_for(struct migration *migration, lua_State *L, lua_State *thread,
                                       const struct raw_call *call) {
    const struct raw_prototype *old = raw_closure_of(call)->code;
    struct code_plan *code = code_plan_of(migration, raw_closure_of(call));
    if (!code->answers)
        code->answers = (void *)kept_memory(migration, L, (size_t)old->instruction_count * sizeof(void *));
    struct register_set unset = call_unset_registers(thread, call);
    struct answer **link = &code->answers[raw_position_of(call)];
    while (*link && memcmp(&(*link)->unset, &unset, sizeof unset) != 0) link = &(*link)->next;
    if (!*link) {
        *link = kept_memory(migration, L, sizeof **link);
        (*link)->unset = unset;
        plan_call(migration, L, call, *link);
    }
    return *link;
}

/* Returns why a call cannot move, as the planner's call_stays takes it, or NULL if it can. */
static const char *problem_of(struct migration *migration, lua_State *L, lua_State *thread,
                              const struct raw_call *call) {
    if (lua_status(thread) != LUA_YIELD) return thread == migration->vm->main ? "main" : "running";
    if (!can_change(migration, L, raw_closure_of(call))) return "closure";
    const struct call_plan *plan = answer_for(migration, L, thread, call)->plan;
    if (!plan) return "plan";
    return call_can_move(thread, call, plan) ? NULL : "close";
}

/* ---- Makers ---- */

static void add_maker(struct migration *migration, lua_State *L, const void *evidence, struct maker maker) {
    if (map_get(&migration->makers, evidence)) return;
    struct maker *copy = kept_memory(migration, L, sizeof *copy);
    *copy = maker;
    map_add(migration, L, &migration->makers, evidence, copy);
}

static bool is_child_of(const struct raw_closure *closure, const struct raw_prototype *code) {
    for (int i = 0; i < code->child_count; i++)
        if (code->children[i] == closure->code) return true;
    return false;
}

/* A call holds its locals, and what it has passed to C functions, such as pcall, up to the next Lua call. Its
 * parameters do not count, since another call has made those. */
static void note_maker(struct migration *migration, lua_State *L, struct maker maker) {
    const struct raw_thread *thread = raw_thread_of(maker.thread);
    const struct raw_prototype *code = raw_closure_of(maker.call)->code;
    const struct raw_value *base = maker.call->function + 1;
    const struct raw_call *last = maker.call;
    while (last != thread->call && !raw_closure_of(last->next)) last = last->next;
    const struct raw_value *end = last == thread->call ? thread->top : last->next->function + 1;
    for (const struct raw_value *slot = base; slot < end; slot++) {
        const struct raw_whole_upvalue *upvalue = thread_find_upvalue(maker.thread, slot);
        if (upvalue) add_maker(migration, L, upvalue, maker);
        if (slot >= base + code->parameters && slot->tag == RAW_LUA_FUNCTION &&
            is_child_of(slot->as.pointer, code))
            add_maker(migration, L, slot->as.pointer, maker);
    }
}

static void find_makers(struct migration *migration, lua_State *L, void *thread) {
    const struct raw_thread *raw = thread;
    for (const struct raw_call *call = &raw->first_call; call != raw->call;) {
        call = call->next;
        if (!code_plan_of(migration, raw_closure_of(call)) || problem_of(migration, L, thread, call))
            continue;
        const void *supplied = answer_for(migration, L, thread, call)->supplied;
        if (supplied) note_maker(migration, L, (struct maker){thread, call, supplied});
    }
}

/* A call can be a maker only if its own closure can change, which may need a maker in another thread. */
static void find_all_makers(struct migration *migration, lua_State *L) {
    size_t count;
    do {
        count = migration->makers.count;
        for_each_found(migration, L, RAW_THREAD, find_makers);
    } while (migration->makers.count > count);
}

/* ---- Preparing moves ---- */

/* The instruction that fills in the list of a constructor expects the room that the constructor asked for. */
static void enlarge_constructor(struct migration *migration, lua_State *L, const struct raw_value *table,
                                const struct register_plan *plan) {
    raw_push_value(L, table);
    lua_createtable(L, plan->items, plan->fields + (int)field_count(table->as.pointer));
    for (lua_pushnil(L); lua_next(L, -3); lua_rawset(L, -4)) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
    }
    map_add(migration, L, &migration->successors, table->as.pointer, lua_topointer(L, -1));
    keep(migration, L);
    lua_pop(L, 1);
}

static void prepare_register(struct migration *migration, lua_State *L, const struct move *move,
                             const struct register_plan *plan) {
    if (plan->function) {
        void *function = make_closure(migration, L, plan->function);
        append(migration, L, &migration->functions, (void *)&function, sizeof function);
    }
    if (plan->from < 0) return;
    const struct raw_value *slot = move->call->function + 1 + plan->from;
    if (plan->items) enlarge_constructor(migration, L, slot, plan);
    /* The planner sees a local's upvalue only through a closure. One that has none left is still open. */
    const struct raw_whole_upvalue *open = plan->cell ? thread_find_upvalue(move->thread, slot) : NULL;
    if (open) add_successor(migration, L, plan->cell, (void *)open);
}

static void keep_in_old_code(struct migration *migration, lua_State *L, lua_State *thread,
                             const struct raw_call *call, const char *problem) {
    map_add(migration, L, &migration->needed, raw_closure_of(call), raw_closure_of(call));
    if (lua_status(thread) > LUA_YIELD) return; /* The calls of a dead coroutine are only for a traceback. */
    lua_pushlightuserdata(L, raw_closure_of(call)->code);
    lua_pushinteger(L, raw_position_of(call));
    lua_pushstring(L, problem);
    raw_push_object(L, thread);
    ask(L, "call_stays", 4, 0);
}

static void prepare_thread(struct migration *migration, lua_State *L, void *thread) {
    const struct raw_thread *raw = thread;
    ptrdiff_t reach = 0, growth = 0;
    for (struct raw_call *call = raw->call; call; call = call->previous) {
        const struct raw_closure *closure = raw_closure_of(call);
        if (!code_plan_of(migration, closure)) continue;
        const char *problem = problem_of(migration, L, thread, call);
        if (problem) {
            keep_in_old_code(migration, L, thread, call, problem);
            continue;
        }
        const struct call_plan *plan = answer_for(migration, L, thread, call)->plan;
        struct move move = {thread, call, plan, COUNT(migration->functions, void *)};
        append(migration, L, &migration->moves, &move, sizeof move);
        if (plan->is_same_code) continue;
        for (int i = 0; i < plan->count; i++) prepare_register(migration, L, &move, &plan->registers[i]);
        ptrdiff_t end = call->function + 1 + plan->code->registers - raw->stack;
        if (end > reach) reach = end;
        if (plan->count > plan->old_count) growth += plan->count - plan->old_count;
    }
    if (reach && !calls_reserve(thread, reach, growth)) vm_raise_memory(L);
}

/* ---- Keys ---- */

static void note_key_changes(struct migration *migration, lua_State *L, void *object) {
    struct raw_table *table = object;
    for (size_t i = 0; i < field_count(table); i++) {
        if (!has_object_key(&table->fields[i])) continue;
        void *key = table->fields[i].key.pointer;
        struct key_change change = {table, key, final_form(migration, key), false};
        if (change.to != key) append(migration, L, &migration->key_changes, &change, sizeof change);
    }
}

/* Gives the key `to` the value of the key `from`, or nil if `from` is NULL. */
static void copy_field(lua_State *L, struct raw_table *table, const void *to, const void *from) {
    raw_push_object(L, table);
    raw_push_object(L, to);
    if (from) {
        raw_push_object(L, from);
        lua_rawget(L, -3);
    } else {
        lua_pushnil(L);
    }
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

/* Adding a key may need memory, so that is done before the commit. */
static void add_keys(struct migration *migration, lua_State *L) {
    struct key_change *changes = ELEMENTS(migration->key_changes, struct key_change);
    for (size_t i = 0; i < COUNT(migration->key_changes, struct key_change); i++) {
        raw_push_object(L, changes[i].from); /* It may be a weak key. */
        keep(migration, L);
    }
    for (size_t i = 0; i < COUNT(migration->key_changes, struct key_change); i++) {
        if (raw_find_object(changes[i].table, changes[i].to, tag_of(changes[i].to))) continue;
        changes[i].was_added = true;
        copy_field(L, changes[i].table, changes[i].to, changes[i].from);
    }
}

static void finish_keys(struct migration *migration, lua_State *L, bool commit) {
    const struct key_change *changes = ELEMENTS(migration->key_changes, struct key_change);
    for (size_t i = 0; i < COUNT(migration->key_changes, struct key_change); i++) {
        struct key_change change = changes[i];
        if (commit && !change.was_added) copy_field(L, change.table, change.to, change.from);
        if (commit || change.was_added) copy_field(L, change.table, commit ? change.from : change.to, NULL);
    }
}

/* ---- Replacing references ---- */

static void replace(const struct migration *migration, union any_value *value, unsigned char *tag) {
    if (!(*tag & RAW_COLLECTED) || (*tag & RAW_TYPE) == LUA_TSTRING) return;
    void *successor = final_form(migration, value->pointer);
    if (successor == value->pointer) return;
    value->pointer = successor;
    *tag = (unsigned char)tag_of(successor);
}

static void replace_value(const struct migration *migration, struct raw_value *value) {
    replace(migration, &value->as, &value->tag);
}

static void *final_metatable(const struct migration *migration, void *metatable) {
    void *successor = metatable ? final_form(migration, metatable) : NULL;
    return successor && tag_of(successor) == RAW_TABLE ? successor : metatable;
}

static void replace_in_table(const struct migration *migration, struct raw_whole_table *whole) {
    struct raw_table *table = &whole->head;
    void **metatable = &whole->more[VM_TABLE_METATABLE];
    *metatable = final_metatable(migration, *metatable);
    for (size_t i = 0, size = raw_array_size(table); i < size; i++)
        replace(migration, raw_item(table, i), raw_item_tag(table, i));
    for (size_t i = 0; i < field_count(table); i++)
        replace(migration, &table->fields[i].value, &table->fields[i].tag);
}

/* The closure of a Lua call is left alone: a call that has moved has the new one already. */
static void replace_in_thread(const struct migration *migration, const struct raw_thread *thread) {
    struct raw_value *slot = thread->top;
    for (const struct raw_call *call = thread->call; call; call = call->previous) {
        while (--slot > call->function) replace_value(migration, slot);
        slot = call->function;
    }
}

static void replace_in(const struct migration *migration, void *object) {
    struct raw_closure *closure = object;
    struct raw_c_closure *c_closure = object;
    struct raw_userdata *userdata = object;
    struct raw_whole_upvalue *upvalue = object;
    switch (tag_of(object)) {
    case RAW_TABLE: replace_in_table(migration, object); break;
    case RAW_THREAD: replace_in_thread(migration, object); break;
    case RAW_UPVALUE: replace_value(migration, upvalue->value); break;
    case RAW_LUA_FUNCTION:
        for (int i = 0; i < closure->upvalue_count; i++)
            closure->upvalues[i] = final_form(migration, closure->upvalues[i]);
        break;
    case RAW_C_CLOSURE:
        for (int i = 0; i < c_closure->upvalue_count; i++) replace_value(migration, &c_closure->upvalues[i]);
        break;
    case RAW_USERDATA:
        userdata->metatable = final_metatable(migration, userdata->metatable);
        for (int i = 0; i < userdata->value_count; i++) replace_value(migration, &userdata->values[i].value);
        break;
    default: break;
    }
}

/* ---- The whole migration ---- */

static int prepare(lua_State *L) {
    struct migration *migration = vm_take_context(L);
    lua_settop(L, KEEP);
    read_planner(migration, L);
    find_all(migration, L);
    for_each_found(migration, L, RAW_LUA_FUNCTION, show_sample);
    for_each_found(migration, L, RAW_THREAD, show_scripts);
    find_all_makers(migration, L);
    for_each_found(migration, L, RAW_THREAD, prepare_thread);
    for_each_found(migration, L, RAW_LUA_FUNCTION, prepare_closure);
    ask(L, "planned", 0, 0);
    if (migration->successors.count) for_each_found(migration, L, RAW_TABLE, note_key_changes);
    add_keys(migration, L);
    lua_pushvalue(L, FOUND);
    return 1;
}

static void commit(struct migration *migration, lua_State *L) {
    for (size_t i = 0; i < COUNT(migration->swaps, void *); i++)
        give_code(migration, ELEMENTS(migration->swaps, void *)[i], ELEMENTS(migration->swaps, void *)[i]);
    for (size_t i = 0; i < COUNT(migration->moves, struct move); i++) {
        struct move move = ELEMENTS(migration->moves, struct move)[i];
        struct raw_closure **functions = ELEMENTS(migration->functions, struct raw_closure *);
        call_move(move.thread, move.call, move.plan, final_form(migration, raw_closure_of(move.call)),
                  functions ? functions + move.first_function : NULL);
    }
    for (size_t i = 0; i < COUNT(migration->captures, struct capture); i++) {
        struct capture capture = ELEMENTS(migration->captures, struct capture)[i];
        const struct raw_upvalue *upvalue =
            call_capture(capture.maker->thread, capture.maker->call, capture.variable, capture.spare);
        if (upvalue != capture.spare) map_set(&migration->successors, capture.spare, upvalue);
    }
    finish_keys(migration, L, true);
    for (int finalizable = 0; finalizable <= 1 && migration->successors.count; finalizable++)
        for (void *object = raw_first_object(L, finalizable); object; object = next_object(object))
            replace_in(migration, object);
}

/* These caches of the library's go by a closure, and assume that its code never changes. */
static void empty_cache(const struct vm *vm, lua_State *L, enum kept cache) {
    vm_push_kept(vm, L, (int)cache);
    for (lua_pushnil(L); lua_next(L, -2); lua_rawset(L, -4)) {
        lua_copy(L, -2, -1);
        lua_pushnil(L);
    }
    lua_pop(L, 1);
}

void migration_run(struct vm *vm, lua_State *L) {
    struct migration migration = {.vm = vm};
    lua_settop(L, FOUND);
    lua_newtable(L);
    bool was_running = lua_gc(L, LUA_GCISRUNNING) == 1;
    bool was_generational = lua_gc(L, LUA_GCINC, 0, 0, 0) == LUA_GCGEN;
    lua_gc(L, LUA_GCSTOP);
    lua_gc(L, LUA_GCCOLLECT);
    for (int i = PLANNER; i <= KEEP; i++) lua_pushvalue(L, i);
    bool prepared = vm_pcall(L, prepare, &migration, KEEP, 1);
    if (prepared) {
        commit(&migration, L);
        empty_cache(vm, L, KEPT_CODE);
        empty_cache(vm, L, KEPT_CALLERS);
        empty_cache(vm, L, KEPT_LOADED_CODE);
    } else {
        finish_keys(&migration, L, false);
    }
    struct map *maps[] = {&migration.codes, &migration.twins, &migration.successors, &migration.needed,
                          &migration.makers};
    struct byte_array *arrays[] = {&migration.moves, &migration.functions, &migration.swaps,
                                   &migration.captures, &migration.key_changes};
    for (size_t i = 0; i < COUNT_OF(maps); i++) address_table_close(&maps[i]->table, vm->heap);
    for (size_t i = 0; i < COUNT_OF(arrays); i++) byte_array_free(arrays[i], vm->heap);
    if (was_generational) lua_gc(L, LUA_GCGEN, 0, 0);
    if (was_running) lua_gc(L, LUA_GCRESTART);
    if (!prepared) vm_raise_top(L);
}

/* ---- New objects ---- */

static bool can_be_data(const void *object) {
    int tag = tag_of(object);
    return (tag & RAW_TYPE) != LUA_TSTRING && (tag & RAW_TYPE) <= (RAW_UPVALUE & RAW_TYPE);
}

/* The list may have dead objects, so this only takes their addresses. */
void objects_push_newer(lua_State *L, int index) {
    const void *marker = lua_topointer(L, index);
    size_t room = 0, count = 0;
    for (void *object = raw_first_object(L, false); object && object != marker; object = next_object(object))
        room++;
    void **addresses = lua_newuserdatauv(L, (room + 1) * sizeof *addresses, 0);
    for (void *object = raw_first_object(L, false); object && object != marker && count <= room;
         object = next_object(object))
        if (can_be_data(object))
            addresses[count++] = tag_of(object) == RAW_USERDATA ? raw_data(object) : object;
    lua_createtable(L, 0, (int)count);
    for (size_t i = 0; i < count; i++) {
        lua_pushboolean(L, true);
        lua_rawsetp(L, -2, addresses[i]);
    }
    lua_remove(L, -2);
}

void closures_push_by_age(lua_State *L, int index) {
    const void *marker = lua_topointer(L, index), *last_code = NULL;
    bool is_older = false;
    lua_Integer count = 0;
    lua_gc(L, LUA_GCCOLLECT);
    lua_newtable(L);
    lua_newtable(L);
    for (void *object = raw_first_object(L, false); object; object = next_object(object)) {
        is_older |= object == marker;
        if (tag_of(object) != RAW_LUA_FUNCTION) continue;
        const struct raw_closure *closure = object;
        if (!is_older && closure->code == last_code) continue;
        raw_push_object(L, closure);
        if (is_older)
            lua_rawseti(L, -3, ++count);
        else
            lua_rawsetp(L, -2, last_code = closure->code);
    }
}
