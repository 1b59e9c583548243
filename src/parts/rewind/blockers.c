/* Finds and names blockers: the things that a restore could not undo. Some outside references are blockers,
 * so this file also keeps the list of those. */
#include "lua/jobs/jobs.h"
#include "lua/kinds/host.h"
#include "lua/runtime/words.h"
#include "lua/share/buffer.h"
#include "parts/rewind/rewind.h"

#include <stdio.h>
#include <string.h>

/* ---- Outside references ---- */

static const char OPEN_FILE[] = "the open file";

void references_add(struct corort *rt, lua_State *L, int index) {
    index = lua_absindex(L, index);
    vm_push_kept(&rt->vm, L, rewind_of(rt)->slots.references);
    lua_pushvalue(L, index);
    lua_pushvalue(L, -3);
    lua_rawset(L, -3);
    lua_pop(L, 2);
}

bool references_next(const struct corort *rt) {
    lua_State *store = rt->vm.store;
    for (; lua_next(store, rewind_of(rt)->slots.references); lua_pop(store, 1)) {
        bool is_file = lua_type(store, -1) == LUA_TSTRING &&
                       strncmp(lua_tostring(store, -1), OPEN_FILE, strlen(OPEN_FILE)) == 0;
        if (!is_file || lua_rawlen(store, -2) < sizeof(luaL_Stream) ||
            ((luaL_Stream *)lua_touserdata(store, -2))->closef)
            return true;
    }
    return false;
}

static int note_file(lua_State *L) {
    const char *name = vm_take_context(L);
    lua_pushfstring(L, name ? "%s \"%s\"" : "%s from io.tmpfile", OPEN_FILE, name);
    references_add(vm_find(L)->runtime, L, 1);
    return 0;
}

/* Replaces a function of the io library, and lists each file that the function returns. The third upvalue is
 * true if the function opens a file even when it is given no name. */
static int open_and_note(lua_State *L) {
    struct vm *vm = vm_of(L);
    bool named = lua_isstring(L, 1);
    if (vm->closed || (!named && !lua_toboolean(L, lua_upvalueindex(3)))) return vm_call_replaced(L);
    char name[WHERE_SIZE] = "";
    if (named) (void)snprintf(name, sizeof name, "%s", lua_tostring(L, 1));
    rewind_of(vm->runtime)->unfinished_opens++;
    int results = vm_call_replaced(L);
    vm_need_stack(L, LUA_MINSTACK / 2);
    for (int index = lua_gettop(L) - results + 1; index <= lua_gettop(L); index++) {
        luaL_Stream *file = luaL_testudata(L, index, LUA_FILEHANDLE);
        if (!file || !file->closef) continue;
        lua_pushvalue(L, index);
        if (vm_pcall(L, note_file, named ? name : NULL, 1, 0)) break;
        /* A file that could not be listed is closed now, because io.input would keep it from the
         * collector. */
        lua_CFunction close = file->closef;
        file->closef = NULL;
        lua_pushcfunction(L, close);
        lua_pushvalue(L, index);
        lua_pcall(L, 1, 0, 0);
        vm_raise_memory(L);
    }
    rewind_of(vm->runtime)->unfinished_opens--;
    return results;
}

void references_open(struct corort *rt, lua_State *L) {
    static const char *const openers[] = {"tmpfile", "open", "popen", "lines", "input", "output"};
    vm_push_weak_table(L, "k");
    rewind_of(rt)->slots.references = vm_add_slot(&rt->vm, L);
    bool has_io = lua_getglobal(L, LUA_IOLIBNAME) == LUA_TTABLE;
    for (size_t i = 0; has_io && i < COUNT_OF(openers); i++) {
        vm_push(L);
        lua_getfield(L, -2, openers[i]);
        lua_pushboolean(L, i == 0);
        lua_pushcclosure(L, open_and_note, 3);
        lua_setfield(L, -2, openers[i]);
    }
    lua_pop(L, 1);
}

/* ---- Blockers ---- */

const char FRAMES_FROM_LUA[] =
    "the frames are being run from inside a Lua function, which cannot be put back; "
    "there, only rt.run and rt.loop allow snapshots";

/* Each name_a_... function looks for one sort of blocker. If it finds one, it describes it in `thing` and
 * returns true. */
static bool name_a_job(const struct corort *rt, bool taking, char *thing) {
    const struct list *jobs = &rt->vm.hub->jobs;
    for (const struct list *link = jobs->next; link != jobs; link = link->next) {
        const struct script_job *job = CONTAINER_OF(link, struct script_job, base.link);
        if (!job->object || !(job->threaded || (taking && job_has_channel(job)))) continue;
        words_add_object(rt, thing, job->object);
        words_add(thing, job->threaded ? ", a threaded coroutine," : ", which has a channel,");
        return true;
    }
    return false;
}

/* Native code with a release callback is a blocker. A restore could bring the code back after the callback
 * has been called, or discard the code without calling it. */
static bool name_a_release(const struct corort *rt, char *thing) {
    const struct natives *natives = natives_of(rt);
    for (const struct list *link = natives->releases ? natives->callbacks.next : &natives->callbacks;
         link != &natives->callbacks; link = link->next) {
        const struct callbacks *callbacks = CONTAINER_OF(link, struct callbacks, link);
        if (!callbacks->release) continue;
        const struct object *object = object_of(node_find(&rt->scheduler, callbacks->id));
        if (object) words_add_object(rt, thing, object);
        words_add(thing, "%sa C++ coroutine or native code with a release callback%s", object ? ", " : "",
                  object ? "," : "");
        return true;
    }
    return false;
}

/* A shared channel blocks a take but not a restore. A restore can drop the channel, but could not bring back
 * the messages that it held. */
static bool name_a_reference(const struct vm *vm, bool taking, char *thing) {
    lua_State *store = vm->store;
    for (lua_pushnil(store); references_next(vm->runtime); lua_pop(store, 1)) {
        const struct share *share = lua_isboolean(store, -1) ? lua_touserdata(store, -2) : NULL;
        if (share && !(taking && share->object && share->object->kind != SHARED_BUFFER)) continue;
        (void)snprintf(thing, WHERE_SIZE, "%s",
                       share ? "a channel that has been shared with a job or rt.restore"
                             : lua_tostring(store, -1));
        lua_pop(store, 2);
        return true;
    }
    return false;
}

static bool name_a_live_reference(struct corort *rt, bool taking, char *thing) {
    if (rewind_of(rt)->unfinished_opens) reclaim_garbage(&rt->vm, driver_of(rt)->thread);
    rewind_of(rt)->unfinished_opens = 0;
    /* A reference may be garbage. The first collection runs its finalizer, and the second collection removes
     * it from the list. */
    for (int i = 0; i < 2 && name_a_reference(&rt->vm, taking, thing); i++)
        lua_gc(driver_of(rt)->thread, LUA_GCCOLLECT);
    return name_a_reference(&rt->vm, taking, thing);
}

bool find_blocker(struct corort *rt, bool taking, char reason[WHERE_SIZE]) {
    lua_Debug frame;
    char thing[WHERE_SIZE] = "";
    reason[0] = '\0';
    if (!arena_of_heap(rt->vm.heap))
        words_add(reason, "the runtime is not rewindable: use corort --rewindable, or config.rewindable");
    else if (!global_state_is_known(&rewind_of(rt)->global_state))
        words_add(reason, "this build of Lua does not let its finalizers be found");
    else if (!current_loop(rt) && (lua_getstack(rt->vm.main, 0, &frame) || rt->vm.scripts_thread))
        words_add(reason, FRAMES_FROM_LUA);
    else if (name_a_release(rt, thing) || name_a_live_reference(rt, taking, thing) ||
             name_a_job(rt, taking, thing))
        words_add(reason, "%s cannot be put back", thing);
    return reason[0];
}
