/* Checking and converting the plain values that pass between a host and Lua. */
#include "api/api.h"
#include "lua/vm/vm.h"

#include <corort/corort.h>

enum { MOST_VALUES = 100000 };

bool api_value_is_valid(const corort_value *value) {
    if (value->type != CORORT_STRING) return (unsigned)value->type < CORORT_STRING;
    return value->as.string.length < SIZE_MAX / 4 && (value->as.string.bytes || !value->as.string.length);
}

corort_status api_check_array(corort *rt, const corort_value *values, size_t capacity) {
    return capacity && !values ? api_fail(rt, CORORT_ERROR_ARGUMENT, "`values` is NULL") : CORORT_OK;
}

corort_status api_check_values(corort *rt, const corort_value *values, size_t count) {
    TRY(api_check_array(rt, values, count));
    if (count > MOST_VALUES) return api_fail(rt, CORORT_ERROR_ARGUMENT, "there are too many values");
    for (size_t i = 0; i < count; i++)
        if (!api_value_is_valid(&values[i]))
            return api_fail(rt, CORORT_ERROR_ARGUMENT, "value %d is not nil, a boolean, a number or a string",
                            (int)i + 1);
    return CORORT_OK;
}

void api_push_value(lua_State *L, const corort_value *value) {
    switch (value->type) {
    case CORORT_BOOLEAN: lua_pushboolean(L, value->as.boolean); break;
    case CORORT_INTEGER: vm_push_whole(L, value->as.integer); break;
    case CORORT_NUMBER: lua_pushnumber(L, value->as.number); break;
    case CORORT_STRING: lua_pushlstring(L, value->as.string.bytes, value->as.string.length); break;
    default: lua_pushnil(L); break;
    }
}

void api_push_values(lua_State *L, const corort_value *values, size_t count) {
    vm_need_stack(L, (int)count + LUA_MINSTACK);
    for (size_t i = 0; i < count; i++) api_push_value(L, &values[i]);
}

void api_read_values(lua_State *L, int first, int count, corort_value *values, size_t capacity) {
    for (size_t i = 0; i < capacity; i++)
        values[i] = i < (size_t)count ? vm_plain_value(L, first + (int)i) : corort_nil();
}
