/* Finalizes each userdata exactly once, whatever snapshots are taken and restored. rewind.h explains the
 * guardians, and the states that a userdata goes through. */
#include "parts/rewind/rewind.h"

#include "lua/runtime/words.h"
#include "lua/share/modules.h"

#include <stdio.h>
#include <string.h>

enum { TYPE_NAME_SIZE = 64 };

/* The record of one userdata. Its addresses and its anchor are the same in every snapshot that has the
 * userdata. */
struct tracked {
    /* The record is in rewind.tracked, oldest first, while the present has the userdata. */
    struct list link;
    void *guardian; /* The guardian's address, for push_userdata. */
    unsigned char *bytes;
    size_t size;
    anchor anchor;        /* The guardian while the userdata is postponed, and otherwise false. */
    uint32_t snapshots;   /* How many snapshots have the userdata, postponed or not. */
    uint32_t holders;     /* How many of those snapshots have it alive. */
    bool finalized;       /* The finalizer has run, even if a restore came later. */
    bool is_stripped;     /* It has lost its metatable, which is how some bindings mark a closed object. */
    bool marked;          /* A temporary mark, which is false between calls. */
    corort_rewind rewind; /* What the userdata's type has declared with rt.portable. */
    char type_name[TYPE_NAME_SIZE];
    unsigned char latest[]; /* The userdata's bytes just before the last restore. */
};

/* A guardian's user value, GUARDED, is the userdata that it guards. */
struct guardian {
    struct tracked *tracked; /* NULL once the guardian has been dismissed. */
    bool intercepting;       /* Lua's coming call of the userdata's __gc must do nothing. */
};
enum { GUARDED = 1 };

/* An interceptor is a closure that replaces the __gc of a metatable, for as long as there are calls to
 * suppress. These are its upvalues, after the vm: the original __gc, and the number of those calls. The table
 * of guardians has the interceptor under the metatable. */
enum { INTERCEPTED_GC = 2, INTERCEPTED_CALLS };

/* The entries are followed by a copy of the bytes of each userdata whose entry has `compared` set. */
struct userdata_list {
    size_t count;
    struct listed {
        struct tracked *tracked;
        bool held;     /* The snapshot has the userdata alive, and has not let go of it. */
        bool compared; /* A restore checks that the userdata's bytes have not changed. */
        bool was_stripped;
    } entries[];
};

static struct tracked *tracked_of(struct list *link) {
    return CONTAINER_OF(link, struct tracked, link);
}

static bool is_present(const struct tracked *tracked) {
    return !list_empty(&tracked->link);
}

static bool is_postponed(const struct corort *rt, const struct tracked *tracked) {
    lua_State *store = rt->vm.store;
    bool postponed = lua_rawgeti(store, KEPT_ANCHORS, tracked->anchor) == LUA_TUSERDATA;
    lua_pop(store, 1);
    return postponed;
}

static void free_if_unused(struct hub *hub, struct tracked *tracked) {
    if (!tracked->snapshots && !is_present(tracked))
        memory_free(&hub->memory, tracked, sizeof *tracked + tracked->size);
}

/* Stops tracking a userdata whose finalizer has run, or is about to run. */
static void retire(struct corort *rt, struct tracked *tracked) {
    tracked->finalized = true;
    list_remove(&tracked->link);
    anchor_drop(&rt->anchors, &(anchor){tracked->anchor});
    free_if_unused(rt->vm.hub, tracked);
}

/* ---- Guardians ---- */

static int intercept_gc(lua_State *L);

/* Replaces the metatable on top of the stack with its interceptor. Only the first call for a metatable
 * allocates. */
static void push_interceptor(const struct vm *vm, lua_State *L) {
    lua_pushvalue(L, -1);
    if (kept_get(vm, L, rewind_of(vm->runtime)->slots.guardians) == LUA_TNIL) {
        lua_pop(L, 1);
        vm_push(L);
        lua_pushnil(L);
        lua_pushinteger(L, 0);
        lua_pushcclosure(L, intercept_gc, INTERCEPTED_CALLS);
        lua_pushvalue(L, -2);
        lua_pushvalue(L, -2);
        kept_set(vm, L, rewind_of(vm->runtime)->slots.guardians);
    }
    lua_remove(L, -2);
}

/* Begins or ends the interception for the guardian at `index`. The userdata keeps its metatable, because the
 * finalizers of other objects may still use the userdata. */
static void set_intercepting(const struct vm *vm, lua_State *L, int index, bool intercepting) {
    struct guardian *guardian = lua_touserdata(L, index);
    int top = lua_gettop(L), metatable = top + 2, interceptor = top + 3, finalizer = top + 4;
    lua_getiuservalue(L, index, GUARDED);
    if (guardian->intercepting != intercepting && lua_getmetatable(L, -1)) {
        lua_pushvalue(L, metatable);
        push_interceptor(vm, L);
        vm_push_kept(vm, L, rewind_of(vm->runtime)->slots.gc_key);
        bool has_finalizer = lua_rawget(L, metatable) != LUA_TNIL,
             is_installed = lua_rawequal(L, finalizer, interceptor);
        lua_getupvalue(L, interceptor, INTERCEPTED_CALLS);
        lua_Integer calls = lua_tointeger(L, -1) + (intercepting ? 1 : -1);
        lua_pushinteger(L, calls);
        lua_setupvalue(L, interceptor, INTERCEPTED_CALLS);
        vm_push_kept(vm, L, rewind_of(vm->runtime)->slots.gc_key);
        if (intercepting && has_finalizer && !is_installed) {
            lua_pushvalue(L, finalizer);
            lua_setupvalue(L, interceptor, INTERCEPTED_GC);
            lua_pushvalue(L, interceptor);
            lua_rawset(L, metatable);
        } else if (!calls && is_installed) {
            lua_getupvalue(L, interceptor, INTERCEPTED_GC);
            lua_rawset(L, metatable);
        }
    }
    guardian->intercepting = intercepting;
    lua_settop(L, top);
}

static int intercept_gc(lua_State *L) {
    const struct vm *vm = vm_of(L);
    lua_settop(L, 1);
    lua_pushvalue(L, 1);
    if (!vm->closed && kept_get(vm, L, rewind_of(vm->runtime)->slots.guardians) == LUA_TUSERDATA &&
        ((const struct guardian *)lua_touserdata(L, 2))->intercepting) {
        set_intercepting(vm, L, 2, false);
        return 0;
    }
    lua_pushvalue(L, lua_upvalueindex(INTERCEPTED_GC));
    lua_pushvalue(L, 1);
    lua_call(L, 1, 0);
    return 0;
}

/* Undoes `adopt` for the guardian at `index`. The guardian's own finalizer then does nothing. */
static void dismiss_guardian(struct corort *rt, lua_State *L, int index) {
    struct guardian *guardian = lua_touserdata(L, index);
    set_intercepting(&rt->vm, L, index, false);
    lua_getiuservalue(L, index, GUARDED);
    lua_pushnil(L);
    kept_set(&rt->vm, L, rewind_of(rt)->slots.guardians);
    retire(rt, guardian->tracked);
    guardian->tracked = NULL;
}

/* This is the guardian's __gc. It postpones the userdata if a snapshot holds it. */
static int guardian_dies(lua_State *L) {
    struct corort *rt = vm_of(L)->runtime;
    const struct tracked *tracked = ((const struct guardian *)lua_touserdata(L, 1))->tracked;
    if (!tracked) return 0;
    if (!tracked->holders) {
        dismiss_guardian(rt, L, 1);
        return 0;
    }
    set_intercepting(&rt->vm, L, 1, true);
    lua_settop(L, 1);
    anchor_set(&rt->anchors, L, tracked->anchor);
    return 0;
}

void finalizers_open(struct corort *rt, lua_State *L) {
    static const luaL_Reg metamethods[] = {{"__gc", guardian_dies}, {NULL, NULL}};
    vm_define_type(L, TYPE_OF_PART, "corort.guardian", metamethods, NULL, NULL);
    lua_pushliteral(L, "__gc");
    rewind_of(rt)->slots.gc_key = vm_add_slot(&rt->vm, L);
    lua_pushliteral(L, "__name");
    rewind_of(rt)->slots.name_key = vm_add_slot(&rt->vm, L);
    vm_push_weak_table(L, "k");
    rewind_of(rt)->slots.guardians = vm_add_slot(&rt->vm, L);
}

/* Works like luaL_getmetafield for the value on top, but pushes nil if there is no such field. `key` is the
 * slot of a kept string, because pushing a new string could run the collector. */
static int push_metafield(const struct corort *rt, lua_State *L, int key) {
    if (!lua_getmetatable(L, -1)) {
        lua_pushnil(L);
        return LUA_TNIL;
    }
    vm_push_kept(&rt->vm, L, key);
    int type = lua_rawget(L, -2);
    lua_remove(L, -2);
    return type;
}

/* Returns the __name of the value on top, or "" if it has none. */
static const char *type_name_of(const struct corort *rt, lua_State *L) {
    const char *name =
        push_metafield(rt, L, rewind_of(rt)->slots.name_key) == LUA_TSTRING ? lua_tostring(L, -1) : "";
    lua_pop(L, 1);
    return name;
}

static bool is_harmless_file(lua_State *L) {
    const luaL_Stream *file = lua_rawlen(L, -1) >= sizeof *file ? lua_touserdata(L, -1) : NULL;
    return file && (!file->closef || file->f == stdin || file->f == stdout || file->f == stderr);
}

/* Returns true if the userdata on top needs a record and has none yet. The library's own types and the boxes
 * of Lua's string buffers need no record, because a snapshot contains everything that they own. */
static bool needs_record(const struct corort *rt, lua_State *L) {
    if (vm_type(&rt->vm, L, -1) != TYPE_OTHER || lua_touserdata(L, -1) == rt) return false;
    bool has_finalizer = push_metafield(rt, L, rewind_of(rt)->slots.gc_key) != LUA_TNIL;
    lua_copy(L, -2, -1);
    bool has_guardian = kept_get(&rt->vm, L, rewind_of(rt)->slots.guardians) != LUA_TNIL;
    lua_pop(L, 1);
    if (!has_finalizer || has_guardian) return false;
    const char *name = type_name_of(rt, L);
    return strcmp(name, "_UBOX*") != 0 && !(strcmp(name, LUA_FILEHANDLE) == 0 && is_harmless_file(L));
}

/* Pops a userdata, and gives it a guardian and a record. The record is made last, because an error must not
 * leave a record without a guardian. */
static void adopt(struct corort *rt, lua_State *L) {
    /* The interceptor is made now, so that the guardian's __gc does not need to allocate it. */
    if (lua_getmetatable(L, -1)) {
        push_interceptor(&rt->vm, L);
        lua_pop(L, 1);
    }
    struct guardian *guardian = vm_new(&rt->vm, L, TYPE_OF_PART, sizeof *guardian, GUARDED);
    *guardian = (struct guardian){0};
    void *address = address_of_userdata(L);
    lua_pushvalue(L, -2);
    lua_setiuservalue(L, -2, GUARDED);
    runtime_reserve(rt, L, 1);
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
    kept_set(&rt->vm, L, rewind_of(rt)->slots.guardians);

    size_t size = (size_t)lua_rawlen(L, -1);
    struct tracked *tracked = memory_resize(&rt->vm.hub->memory, NULL, 0, sizeof *tracked + size);
    if (!tracked) {
        lua_pushnil(L);
        kept_set(&rt->vm, L, rewind_of(rt)->slots.guardians);
        vm_raise_memory(L);
    }
    *tracked = (struct tracked){.guardian = address, .bytes = lua_touserdata(L, -1), .size = size};
    (void)snprintf(tracked->type_name, sizeof tracked->type_name, "%s", type_name_of(rt, L));
    lua_pushboolean(L, false);
    tracked->anchor = anchor_add(&rt->anchors, L);
    list_append(&rewind_of(rt)->tracked, &tracked->link);
    guardian->tracked = tracked;
    lua_pop(L, 1);
}

/* Returns true if one of Lua's lists has a userdata that needs a record. If `or_guardian` is set, a guardian
 * counts too. */
static bool has_any(const struct corort *rt, lua_State *L, enum object_list list, bool or_guardian) {
    bool found = false;
    for (void *userdata = first_userdata(&rewind_of(rt)->global_state, L, list); userdata && !found;
         userdata = next_userdata(userdata)) {
        push_userdata(L, userdata);
        found = (or_guardian && vm_type(&rt->vm, L, -1) == TYPE_OF_PART) || needs_record(rt, L);
        lua_pop(L, 1);
    }
    return found;
}

/* A snapshot must not contain a finalizer that is about to run, or each restore would run that finalizer
 * again. */
static void run_pending_finalizers(const struct corort *rt, lua_State *L) {
    const struct global_state *state = &rewind_of(rt)->global_state;
    if (!has_any(rt, L, OBJECTS_PENDING, true)) return;
    size_t steps = count_objects(state, L, OBJECTS_PENDING);
    while (steps-- && first_userdata(state, L, OBJECTS_PENDING)) vm_step_collector(L);
    /* After an emergency collection, pending finalizers wait for the end of a whole cycle. */
    if (first_userdata(state, L, OBJECTS_PENDING)) lua_gc(L, LUA_GCCOLLECT);
    if (has_any(rt, L, OBJECTS_PENDING, true)) vm_raise_memory(L);
}

/* Making guardians lets the collector run finalizers, which may make more userdata. So this repeats until no
 * userdata needs a record. */
static int adopt_all(lua_State *L) {
    struct corort *rt = vm_take_context(L);
    for (;; lua_settop(L, 0)) {
        run_pending_finalizers(rt, L);
        if (!has_any(rt, L, OBJECTS_FINALIZABLE, false)) return 0;
        lua_newtable(L);
        lua_Integer count = 0;
        /* The walk is safe. lua_rawseti collects only in an emergency, and even then the current userdata
         * stays in its list, because it is on the stack. */
        for (void *userdata = first_userdata(&rewind_of(rt)->global_state, L, OBJECTS_FINALIZABLE); userdata;
             userdata = next_userdata(userdata)) {
            push_userdata(L, userdata);
            if (needs_record(rt, L)) lua_rawseti(L, 1, ++count);
            lua_settop(L, 1);
        }
        for (; count; count--) {
            lua_rawgeti(L, 1, count);
            adopt(rt, L);
        }
    }
}

static void mark_guarded(const struct corort *rt, lua_State *L, enum object_list list) {
    for (void *userdata = first_userdata(&rewind_of(rt)->global_state, L, list); userdata;
         userdata = next_userdata(userdata)) {
        push_userdata(L, userdata);
        const struct guardian *guardian =
            vm_type(&rt->vm, L, -1) == TYPE_OF_PART ? lua_touserdata(L, -1) : NULL;
        if (guardian && guardian->tracked) guardian->tracked->marked = true;
        lua_pop(L, 1);
    }
}

/* Copies the `rewind` option of the userdata's type into the record, if the type has been declared. Also
 * notes if the userdata has no type any more. */
static void follow_declaration(const struct corort *rt, lua_State *L, struct tracked *tracked) {
    int top = lua_gettop(L);
    push_userdata(L, tracked->guardian);
    lua_getiuservalue(L, -1, GUARDED);
    if (!lua_getmetatable(L, -1)) {
        tracked->is_stripped = true;
        lua_pushnil(L);
    }
    const struct declaration *declaration = declaration_find(&rt->vm, L);
    if (declaration) tracked->rewind = declaration->rewind;
    lua_settop(L, top);
}

/* Lua drops a finalizer if it has no memory to call it. If that happened to a guardian, the guarded userdata
 * is gone, and its record is retired here. */
void finalizers_review(struct corort *rt, lua_State *L) {
    struct list *all = &rewind_of(rt)->tracked;
    if (list_empty(all)) return;
    mark_guarded(rt, L, OBJECTS_FINALIZABLE);
    mark_guarded(rt, L, OBJECTS_PENDING);
    for (struct list *link = all->next, *next; link != all; link = next) {
        next = link->next;
        struct tracked *tracked = tracked_of(link);
        bool is_there = tracked->marked || is_postponed(rt, tracked);
        tracked->marked = false;
        if (!is_there)
            retire(rt, tracked);
        else if (!tracked->rewind)
            follow_declaration(rt, L, tracked);
    }
}

bool finalizers_adopt(struct corort *rt, lua_State *L) {
    rt->vm.heap->grace++;
    bool adopted = vm_pcall(L, adopt_all, rt, 0, 0);
    rt->vm.heap->grace--;
    if (!adopted) lua_pop(L, 1);
    finalizers_review(rt, L);
    return adopted;
}

static int finalize_nothing(lua_State *L) {
    (void)L;
    return 0;
}

/* A snapshot finds userdata through Lua's list of objects that have a finalizer. So a type with
 * CORORT_REWIND_KEEP needs a finalizer, and the existing values of the type must join that list. */
static void give_finalizer(const struct corort *rt, lua_State *L, int metatable) {
    lua_pushliteral(L, "__gc");
    bool has_one = lua_rawget(L, metatable) != LUA_TNIL;
    lua_pop(L, 1);
    if (has_one) return;
    lua_pushliteral(L, "__gc");
    lua_pushcfunction(L, finalize_nothing);
    lua_rawset(L, metatable);

    lua_gc(L, LUA_GCCOLLECT);
    int top = lua_gettop(L);
    for (void *userdata = first_userdata(&rewind_of(rt)->global_state, L, OBJECTS_WITHOUT_FINALIZER);
         userdata; lua_settop(L, top)) {
        push_userdata(L, userdata);
        userdata = next_userdata(userdata);
        if (lua_getmetatable(L, -1) && lua_rawequal(L, -1, metatable)) lua_setmetatable(L, -2);
    }
}

void finalizers_declare_type(struct corort *rt, lua_State *L, int metatable) {
    lua_pushvalue(L, metatable);
    bool is_kept = declaration_find(&rt->vm, L)->rewind == CORORT_REWIND_KEEP;
    lua_pop(L, 1);
    if (is_kept && global_state_is_known(&rewind_of(rt)->global_state)) give_finalizer(rt, L, metatable);
}

/* ---- Calling finalizers ---- */

/* Calls a userdata's __gc as Lua would: an error becomes a warning, and the library cannot be used during the
 * call. */
static void finalize(struct corort *rt, lua_State *L, struct tracked *tracked) {
    int guardian = lua_gettop(L) + 1, userdata = guardian + 1;
    push_userdata(L, tracked->guardian);
    lua_getiuservalue(L, guardian, GUARDED);
    dismiss_guardian(rt, L, guardian);
    if (luaL_getmetafield(L, userdata, "__gc") != LUA_TNIL) {
        lua_pushvalue(L, userdata);
        rt->vm.in_finalizer = true;
        if (lua_pcall(L, 1, 0, 0) != LUA_OK) {
            lua_warning(L, "error in __gc: ", true);
            lua_warning(L, lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "(no message)", false);
        }
        rt->vm.in_finalizer = false;
    }
    lua_pushnil(L); /* Without a metatable, Lua cannot call the __gc again. */
    lua_setmetatable(L, userdata);
    lua_settop(L, guardian - 1);
}

/* Finalizes the newest first, as Lua does. Meanwhile the collector may take records out of the list. */
static void finalize_all(struct corort *rt, lua_State *L, struct list *due) {
    while (!list_empty(due)) finalize(rt, L, tracked_of(due->prev));
}

static void move_to(struct list *list, struct tracked *tracked) {
    list_remove(&tracked->link);
    list_append(list, &tracked->link);
}

void finalizers_run_released(struct corort *rt, lua_State *L) {
    struct list *all = &rewind_of(rt)->tracked, due;
    list_init(&due);
    for (struct list *link = all->next, *next; link != all; link = next) {
        next = link->next;
        if (!tracked_of(link)->holders && is_postponed(rt, tracked_of(link))) move_to(&due, tracked_of(link));
    }
    finalize_all(rt, L, &due);
}

void finalizers_close(struct corort *rt, lua_State *L) {
    finalizers_run_released(rt, L);
    finalizers_review(rt, L);
    while (!list_empty(&rewind_of(rt)->tracked)) {
        push_userdata(L, tracked_of(rewind_of(rt)->tracked.next)->guardian);
        dismiss_guardian(rt, L, lua_gettop(L));
        lua_pop(L, 1);
    }
}

/* ---- Snapshots ---- */

size_t finalizers_save(struct corort *rt, struct userdata_list *list) {
    struct list *all = &rewind_of(rt)->tracked;
    size_t count = 0, compared_bytes = 0;
    for (struct list *link = all->next; link != all; link = link->next, count++)
        compared_bytes += tracked_of(link)->rewind ? 0 : tracked_of(link)->size;
    if (!list) return sizeof *list + count * sizeof *list->entries + compared_bytes;

    unsigned char *copy = (unsigned char *)&list->entries[count];
    list->count = 0;
    for (struct list *link = all->next; link != all; link = link->next) {
        struct tracked *tracked = tracked_of(link);
        struct listed entry = {tracked, !is_postponed(rt, tracked), !tracked->rewind, tracked->is_stripped};
        list->entries[list->count++] = entry;
        tracked->snapshots++;
        tracked->holders += entry.held;
        if (entry.compared)
            copy = (unsigned char *)memcpy(copy, tracked->bytes, tracked->size) + tracked->size;
    }
    return (size_t)(copy - (unsigned char *)list);
}

bool finalizers_need_visit(const struct userdata_list *list) {
    for (const struct listed *entry = list->entries; entry < list->entries + list->count; entry++)
        if (entry->tracked->holders == entry->held && !entry->tracked->finalized &&
            !is_present(entry->tracked))
            return true;
    return false;
}

void finalizers_let_go(struct userdata_list *list) {
    for (struct listed *entry = list->entries; entry < list->entries + list->count; entry++) {
        entry->tracked->holders -= entry->held;
        entry->held = false;
    }
}

void finalizers_release(struct hub *hub, struct userdata_list *list) {
    finalizers_let_go(list);
    while (list->count) {
        struct tracked *tracked = list->entries[--list->count].tracked;
        tracked->snapshots--;
        free_if_unused(hub, tracked);
    }
}

bool finalizers_refuse(const struct userdata_list *list, char reason[WHERE_SIZE]) {
    const unsigned char *copy = (const unsigned char *)&list->entries[list->count];
    for (const struct listed *entry = list->entries; entry < list->entries + list->count; entry++) {
        const struct tracked *tracked = entry->tracked;
        bool changed =
            entry->compared && !tracked->rewind && !tracked->finalized &&
            (tracked->is_stripped != entry->was_stripped ||
             memcmp(copy, is_present(tracked) ? tracked->bytes : tracked->latest, tracked->size) != 0);
        if (entry->compared) copy += tracked->size;
        if (!entry->held || !(changed || tracked->finalized)) continue;
        reason[0] = '\0';
        words_add(reason, tracked->type_name[0] ? "a userdata of the type '%s' " : "a userdata with a __gc ",
                  tracked->type_name);
        words_add(reason, changed
                              ? "has changed since the snapshot, and may own something native: declare its "
                                "type with rt.portable and rewind = \"bytes\" or \"keep\""
                              : "was collected while memory was exhausted, and cannot be put back");
        return true;
    }
    return false;
}

void finalizers_leave(struct corort *rt, lua_State *L, const struct userdata_list *list) {
    struct list *all = &rewind_of(rt)->tracked, due;
    list_init(&due);
    for (const struct listed *entry = list->entries; entry < list->entries + list->count; entry++)
        entry->tracked->marked = is_present(entry->tracked);
    for (struct list *link = all->next, *next; link != all; link = next) {
        next = link->next;
        struct tracked *tracked = tracked_of(link);
        if (!tracked->marked && !tracked->holders) move_to(&due, tracked);
        tracked->marked = false;
    }
    /* The restore is about to discard whatever the collector would find, and puts its settings back. */
    lua_gc(L, LUA_GCSTOP);
    finalize_all(rt, L, &due);
    while (!list_empty(all)) {
        struct tracked *tracked = tracked_of(list_pop(all));
        memcpy(tracked->latest, tracked->bytes, tracked->size);
    }
}

void finalizers_enter(struct corort *rt, const struct userdata_list *list) {
    lua_State *L = driver_of(rt)->thread;
    for (const struct listed *entry = list->entries; entry < list->entries + list->count; entry++) {
        struct tracked *tracked = entry->tracked;
        list_append(&rewind_of(rt)->tracked, &tracked->link);
        if (!tracked->finalized) {
            if (tracked->rewind != CORORT_REWIND_BYTES)
                memcpy(tracked->bytes, tracked->latest, tracked->size);
            continue;
        }
        int guardian = lua_gettop(L) + 1;
        push_userdata(L, tracked->guardian);
        dismiss_guardian(rt, L, guardian);
        lua_getiuservalue(L, guardian, GUARDED);
        lua_pushnil(L);
        lua_setmetatable(L, -2);
        lua_settop(L, guardian - 1);
    }
}
