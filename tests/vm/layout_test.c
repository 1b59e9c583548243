/* On a stock Lua, every start-up check of Lua's private layout must hold. Otherwise corort would only be
 * slower, and nobody would know. With the argument "none", every check must fail: that is for a Lua whose
 * layout was changed. */
#include "lua/vm/bytecode.h"
#include "lua/vm/global_state.h"
#include "lua/vm/internals.h"

#include <stdio.h>
#include <stdlib.h>

static void *allocate(void *user, void *block, size_t old_size, size_t new_size) {
    (void)user, (void)old_size;
    if (new_size) return realloc(block, new_size);
    free(block);
    return NULL;
}

int main(int count, char **arguments) {
    bool expected = count < 2 || strcmp(arguments[1], "none") != 0, fixed_seed = false;
    layout_check();
    struct global_state global_state = global_state_find();
    lua_close(vm_new_fixed_state(allocate, NULL, &fixed_seed));
    const struct {
        const char *name;
        bool holds, is_built;
    } checks[] = {
        {"the stack and the heads of objects", layout_holds, true},
        {"the bytecode", bytecode_is_known(), true},
        {"the next instruction of a call", internals.instruction, SHORTCUTS_ARE_BUILT},
        {"the fields of a coroutine", internals.handler, true},
        {"the continuation of a call", internals.continuation, true},
        {"the global state", global_state_is_known(&global_state), true},
        {"the seed for strings", fixed_seed, true},
    };
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        if (checks[i].holds == (expected && checks[i].is_built)) continue;
        printf("on this " LUA_RELEASE ", the check of %s %s\n", checks[i].name,
               checks[i].holds ? "holds" : "fails");
        failures++;
    }
    return failures > 0;
}
