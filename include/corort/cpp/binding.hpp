/* Lua bindings that may throw. An exception must never leave a lua_CFunction: it would pass through the C
 * frames of Lua and of the runtime, and leave both unusable. */
#ifndef CORORT_CPP_BINDING_HPP
#define CORORT_CPP_BINDING_HPP

#include "common.hpp"

#if CORORT_EXCEPTIONS && __has_include(<cxxabi.h>)
#include <cxxabi.h>
#include <typeinfo>
#endif

namespace corortxx {

#if CORORT_EXCEPTIONS
namespace detail {

/* Returns whether Lua threw the current exception. It must be called inside a catch block. A Lua built as C++
 * raises and yields by throwing a pointer to a type of its own. */
inline bool is_thrown_by_lua() noexcept {
#if __has_include(<cxxabi.h>)
    const std::type_info *type = abi::__cxa_current_exception_type();
    return type && std::string_view(type->name()).ends_with("lua_longjmp");
#else
    try {
        throw;
    } catch (const char *) {
        return false;
    } catch (void *) {
        return true;
    } catch (...) {
        return false;
    }
#endif
}

} // namespace detail
#endif

/* A lua_CFunction that calls `function`, and turns an exception into a Lua error with its message:
 *
 *     lua_register(L, "load_level", rt::binding<load_level>);
 *
 * Lua's own errors and yields pass through. As in any binding, they skip destructors unless Lua was built as
 * C++. */
template <auto function> int binding(lua_State *L) {
#if CORORT_EXCEPTIONS
    try {
        return function(L);
    } catch (...) {
        if (detail::is_thrown_by_lua()) throw;
        detail::with_message([L](const char *message) { corort_push_message(L, message); });
    }
    return corort_raise(L);
#else
    return function(L);
#endif
}

} // namespace corortxx

#endif
