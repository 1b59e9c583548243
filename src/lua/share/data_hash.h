/* rt.hash, which any thread has. */
#ifndef CORORT_LUA_SHARE_DATA_HASH_H
#define CORORT_LUA_SHARE_DATA_HASH_H

#include "lua/vm/vm.h"

extern const struct bindings HASH_LIBRARY;

#endif
