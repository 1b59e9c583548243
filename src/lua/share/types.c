/* Declared types: what the third argument of rt.portable, or corort_portable, says of a class or a type of
 * userdata. modules.h describes the functions. */
#include "lua/runtime/part.h"
#include "lua/share/modules.h"

/* ---- Declaring ---- */

void declaration_push(lua_State *L, int name, int how) {
    enum { REWIND, PACK, UNPACK, IDENTITY };
    static const char *const names[] = {"rewind", "pack", "unpack", "identity", NULL};
    static const char *const rewinds[] = {"bytes", "keep", NULL};
    struct declaration *declaration = lua_newuserdatauv(L, sizeof *declaration, DECLARED_TOKENS);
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

/* Pushes the declaration of the type of the value at `index`, or nil, and returns it or NULL. */
static const struct declaration *push_declaration_of(const struct vm *vm, lua_State *L, int index) {
    if (lua_getmetatable(L, index))
        kept_get(vm, L, KEPT_DECLARATIONS);
    else
        lua_pushnil(L);
    return lua_touserdata(L, -1);
}

/* ---- Packing ---- */

bool type_push_packer(const struct vm *vm, lua_State *L, int index) {
    if (LIKELY(!vm->copier->has_packed_types)) return false;
    const struct declaration *declaration = push_declaration_of(vm, L, index);
    if (declaration && declaration->packs) return true;
    lua_pop(L, 1);
    return false;
}

void type_pack(struct vm *vm, lua_State *L, int declaration, int value) {
    lua_getiuservalue(L, declaration, DECLARED_PACK);
    lua_pushvalue(L, value);
    vm_call_restricted(vm, L, 1, 1, "a type's pack function");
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

/* Pushes the declaration's table of tokens. It maps an identity to its token weakly, and its metatable's
 * element 1 maps each userdata to its token, which keeps the token alive. Declarations of one name share the
 * table, since a binding may have one metatable for a type and another for a pointer to it. */
static void push_tokens(const struct vm *vm, lua_State *L, int declaration) {
    if (lua_getiuservalue(L, declaration, DECLARED_TOKENS) != LUA_TNIL) return;
    lua_pop(L, 1);
    lua_getiuservalue(L, declaration, DECLARED_NAME);
    if (kept_get(vm, L, KEPT_IDENTITIES) == LUA_TNIL) {
        lua_pop(L, 1);
        vm_push_weak_table(L, "v");
        lua_getmetatable(L, -1);
        vm_push_weak_table(L, "k");
        lua_rawseti(L, -2, 1);
        lua_pop(L, 1);
        lua_getiuservalue(L, declaration, DECLARED_NAME);
        lua_pushvalue(L, -2);
        kept_set(vm, L, KEPT_IDENTITIES);
    }
    lua_pushvalue(L, -1);
    lua_setiuservalue(L, declaration, DECLARED_TOKENS);
}

/* Leaves the token of the userdata's identity on top, or returns false if it has no identity. */
static bool push_token(struct vm *vm, lua_State *L, int userdata) {
    int declaration = lua_gettop(L) + 1, identity = declaration + 1, tokens = declaration + 2;
    const struct declaration *declared = push_declaration_of(vm, L, userdata);
    if (!declared || !declared->has_identity) return false;
    lua_getiuservalue(L, declaration, DECLARED_IDENTITY);
    lua_pushvalue(L, userdata);
    vm_call_restricted(vm, L, 1, 1, "a type's identity function");
    if (lua_isnil(L, identity) || !lua_rawequal(L, identity, identity)) return false;
    push_tokens(vm, L, declaration);
    lua_getmetatable(L, tokens);
    lua_rawgeti(L, -1, 1);
    lua_pushvalue(L, userdata);
    lua_pushvalue(L, identity);
    if (lua_rawget(L, tokens) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newuserdatauv(L, 0, 0);
        lua_pushvalue(L, identity);
        lua_pushvalue(L, -2);
        lua_rawset(L, tokens);
    }
    lua_copy(L, -1, identity);
    lua_rawset(L, -3);
    lua_settop(L, identity);
    return true;
}

const void *type_address_of(struct vm *vm, lua_State *L, int index) {
    if (LIKELY(!vm->copier->has_identities) || lua_type(L, index) != LUA_TUSERDATA)
        return lua_topointer(L, index);
    vm_need_stack(L, LUA_MINSTACK);
    int top = lua_gettop(L);
    index = lua_absindex(L, index);
    const void *address = lua_topointer(L, push_token(vm, L, index) ? -1 : index);
    lua_settop(L, top);
    return address;
}
