/* Without this, a check that failed on a stock Lua would only make corort slower, and nobody would know. */
#include "lua/vm/layout.h"

#include <stdio.h>

int main(void) {
    layout_check();
    if (layout_holds == SHORTCUTS_ARE_BUILT) return 0;
    puts("the layout of " LUA_RELEASE " is not as expected here");
    return 1;
}
