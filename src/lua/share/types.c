/* Declared types: what the third argument of rt.portable, or corort_portable, says of a class or a type of
 * userdata. modules.h describes the functions. */
#include "lua/runtime/part.h"
#include "lua/share/modules.h"

#include <string.h>

/* ---- Declaring ---- */

struct declaration *declaration_push(lua_State *L, int name, int how) {
    enum { REWIND, PACK, UNPACK, IDENTITY };
    static const char *const names[] = {"rewind", "pack", "unpack", "identity", NULL};
    static const char *const rewinds[] = {"bytes", "keep", NULL};
    struct declaration *declaration = lua_newuserdatauv(L, sizeof *declaration, DECLARED_IDENTITY);
    *declaration = (struct declaration){0};
    int self = lua_gettop(L);
    bool unpacks = false;
    for (lua_pushnil(L); lua_next(L, how); lua_settop(L, self + 1)) {
        int which = option_index(L, names, ~0U);
        if (which == REWIND) {
            declaration->rewind =
                CORORT_REWIND_BYTES + check_choice(L, lua_gettop(L), "rewind", rewinds, ~0U);
            continue;
        }
        if (!lua_isfunction(L, -1))
            vm_raise(L, "the option '%s' must be a function, not a %s", names[which], luaL_typename(L, -1));
        declaration->packs |= which == PACK;
        unpacks |= which == UNPACK;
        declaration->has_identity |= which == IDENTITY;
        lua_setiuservalue(L, self, DECLARED_PACK + which - PACK);
    }
    if (declaration->packs != unpacks) vm_raise(L, "a portable type needs both pack and unpack, or neither");
    lua_pushvalue(L, name);
    lua_setiuservalue(L, self, DECLARED_NAME);
    return declaration;
}

void declaration_add(struct vm *vm, lua_State *L, int metatable) {
    const struct declaration *declaration = lua_touserdata(L, -1);
    lua_pushvalue(L, metatable);
    lua_insert(L, -2);
    kept_set(vm, L, KEPT_DECLARATIONS);
    vm->copier->has_packed_types |= declaration->packs;
    vm->copier->has_identities |= declaration->has_identity;
    if (vm->runtime) CALL_PARTS(declare_type, vm->runtime, L, metatable);
}

const struct declaration *declaration_find(const struct vm *vm, lua_State *L) {
    lua_pushvalue(L, -1);
    kept_get(vm, L, KEPT_DECLARATIONS);
    const struct declaration *declaration = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return declaration;
}

void declarations_forget_borrowed(const struct vm *vm, lua_State *L) {
    vm_push_kept(vm, L, KEPT_DECLARATIONS);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        if (!((const struct declaration *)lua_touserdata(L, -1))->is_borrowed) continue;
        lua_pushvalue(L, -2);
        lua_pushnil(L);
        lua_rawset(L, -5);
    }
    lua_pop(L, 1);
}

/* Pushes the declaration of the type of the value at `index`, or nil, and returns it or NULL. */
static const struct declaration *push_declaration_of(const struct vm *vm, lua_State *L, int index) {
    if (lua_getmetatable(L, index))
        kept_get(vm, L, KEPT_DECLARATIONS);
    else
        lua_pushnil(L);
    return lua_touserdata(L, -1);
}

/* ---- Packing ---- */

/* Many class libraries make a base class the metatable of its subclasses, which are no instances of it. */
static bool is_class(lua_State *L, int table) {
    lua_pushliteral(L, "__index");
    bool found = lua_rawget(L, table) != LUA_TNIL;
    lua_pop(L, 1);
    return found;
}

bool type_push_packer(const struct vm *vm, lua_State *L, int index) {
    if (LIKELY(!vm->copier->has_packed_types)) return false;
    int type = lua_type(L, index = lua_absindex(L, index));
    if (type != LUA_TTABLE && type != LUA_TUSERDATA) return false;
    const struct declaration *declaration = push_declaration_of(vm, L, index);
    if (declaration && declaration->packs && (type == LUA_TUSERDATA || !is_class(L, index))) return true;
    lua_pop(L, 1);
    return false;
}

bool type_pack(struct vm *vm, lua_State *L, int declaration, int value) {
    lua_getiuservalue(L, declaration, DECLARED_PACK);
    lua_pushvalue(L, value);
    if (!vm_pcall_restricted(vm, L, 1, 1, "a type's pack function")) {
        if (guard_is_tripped(&vm->guard)) vm_raise_top(L);
        if (lua_type(L, -1) == LUA_TSTRING && strcmp(lua_tostring(L, -1), MEMORY_ERROR) == 0) vm_raise_top(L);
        lua_pushfstring(L, "its pack function failed: %s",
                        lua_isstring(L, -1) ? lua_tostring(L, -1) : "its error is not a string");
    } else if (push_declaration_of(vm, L, -1) == lua_touserdata(L, declaration)) {
        /* Packing that in its turn would never end. */
        lua_pop(L, 1);
        lua_pushliteral(L, "its pack function gave a value of the same type");
    } else {
        lua_pop(L, 1);
        return true;
    }
    lua_remove(L, -2);
    return false;
}

bool type_push_named(const struct vm *vm, lua_State *L, int name) {
    int top = lua_gettop(L);
    lua_pushvalue(L, name);
    bool found = kept_get(vm, L, KEPT_PORTABLES) != LUA_TNIL && lua_getiuservalue(L, -1, RECORD_VALUE) &&
                 kept_get(vm, L, KEPT_DECLARATIONS) != LUA_TNIL &&
                 ((const struct declaration *)lua_touserdata(L, -1))->packs;
    if (found) lua_copy(L, -1, top + 1);
    lua_settop(L, top + found);
    return found;
}

void type_unpack(lua_State *L, int declaration) {
    lua_getiuservalue(L, declaration, DECLARED_UNPACK);
    lua_insert(L, -2);
    lua_call(L, 1, 1);
    if (lua_istable(L, -1) || lua_isuserdata(L, -1)) return;
    lua_getiuservalue(L, declaration, DECLARED_NAME);
    vm_raise(L, "the unpack function of '%s' gave a %s, and not a table or a userdata", lua_tostring(L, -1),
             luaL_typename(L, -2));
}

/* ---- Identities ---- */

/* Pushes the table that maps each identity of a type to its token, weakly. Declarations of one name share the
 * table, since a binding may have one metatable for a type and another for a pointer to it. */
static void push_tokens(const struct vm *vm, lua_State *L, int declaration) {
    lua_getiuservalue(L, declaration, DECLARED_NAME);
    if (kept_get(vm, L, KEPT_IDENTITIES) != LUA_TNIL) return;
    lua_pop(L, 1);
    vm_push_weak_table(L, "kv");
    lua_getiuservalue(L, declaration, DECLARED_NAME);
    lua_pushvalue(L, -2);
    kept_set(vm, L, KEPT_IDENTITIES);
}

/* Gives the userdata the token of its identity, if it has one. The caller resets the stack. */
static void give_token(struct vm *vm, lua_State *L, int userdata) {
    int declaration = lua_gettop(L) + 1, identity = declaration + 1, tokens = declaration + 2;
    const struct declaration *declared = push_declaration_of(vm, L, userdata);
    if (!declared || !declared->has_identity) return;
    lua_getiuservalue(L, declaration, DECLARED_IDENTITY);
    lua_pushvalue(L, userdata);
    vm_call_restricted(vm, L, 1, 1, "a type's identity function");
    if (lua_isnil(L, identity) || !lua_rawequal(L, identity, identity)) return;
    push_tokens(vm, L, declaration);
    lua_pushvalue(L, userdata);
    lua_pushvalue(L, identity);
    if (lua_rawget(L, tokens) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newuserdatauv(L, 0, 0);
        lua_pushvalue(L, identity);
        lua_pushvalue(L, -2);
        lua_rawset(L, tokens);
    }
    kept_set(vm, L, KEPT_TOKENS);
}

const void *type_known_address_of(const struct vm *vm, lua_State *L, int index) {
    const void *address = lua_topointer(L, index);
    if (LIKELY(!vm->copier->has_identities)) return address;
    lua_pushvalue(L, index);
    if (kept_get(vm, L, KEPT_TOKENS) != LUA_TNIL) address = lua_topointer(L, -1);
    lua_pop(L, 1);
    return address;
}

const void *type_address_of(struct vm *vm, lua_State *L, int index) {
    const void *own = lua_topointer(L, index);
    if (LIKELY(!vm->copier->has_identities) || lua_type(L, index) != LUA_TUSERDATA) return own;
    vm_need_stack(L, LUA_MINSTACK);
    int top = lua_gettop(L);
    if (type_known_address_of(vm, L, index) == own) give_token(vm, L, lua_absindex(L, index));
    lua_settop(L, top);
    return type_known_address_of(vm, L, index);
}
