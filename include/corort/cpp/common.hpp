/* What all of the C++ API shares: errors, source locations and values. */
#ifndef CORORT_CPP_COMMON_HPP
#define CORORT_CPP_COMMON_HPP

#include "../corort.h"

#include <array>
#include <concepts>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>
#include <version>

#if defined(__cpp_lib_source_location)
#include <source_location>
#endif

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define CORORT_EXCEPTIONS 1
#else
#define CORORT_EXCEPTIONS 0
#endif

namespace corortxx {

#if defined(__cpp_lib_source_location)
using location = std::source_location;
#else
/* Replaces std::source_location on a compiler that has coroutines but lacks it, such as Clang 14. */
class location {
  public:
    static constexpr location current(const char *file = __builtin_FILE(),
                                      unsigned line = __builtin_LINE()) noexcept {
        location here;
        here.file_ = file;
        here.line_ = line;
        return here;
    }
    constexpr const char *file_name() const noexcept {
        return file_;
    }
    constexpr unsigned line() const noexcept {
        return line_;
    }

  private:
    const char *file_ = "";
    unsigned line_ = 0;
};
#endif

/* Thrown when a call cannot be done. Also thrown when something that was awaited fails; the status is then
 * CORORT_OK. */
class error : public std::runtime_error {
  public:
    explicit error(const char *message, corort_status status = CORORT_OK)
        : std::runtime_error(message), status_(status) {}
    corort_status status() const noexcept {
        return status_;
    }

  private:
    corort_status status_;
};

/* Thrown when something that was awaited has been killed. */
class cancelled : public error {
  public:
    using error::error;
};

/* A Lua value. std::monostate stands for nil, and for a value with no C form, such as a table. */
using value = std::variant<std::monostate, bool, int64_t, double, std::string>;
using values = std::vector<value>;

template <class T>
concept plain_value = std::is_arithmetic_v<T> || std::is_convertible_v<const T &, std::string_view> ||
    std::same_as<T, std::monostate> || std::same_as<T, value>;

/* The fields mean the same as in corort_spawn_options. */
struct options {
    const char *name = nullptr;
    corort_segment segment = CORORT_SEGMENT_DEFAULT;
    const char *key = nullptr;
    bool defer = false;
    bool restart = false;
};

namespace detail {

/* A shared pointer to the runtime's address. The address becomes NULL when the runtime is destroyed, so that
 * a handle can outlive it. */
using link = std::shared_ptr<corort *>;

inline corort *follow(const link &runtime) noexcept {
    return runtime ? *runtime : nullptr;
}

inline bool check(corort *rt, corort_status status) {
#if CORORT_EXCEPTIONS
    if (status != CORORT_OK) throw error(corort_last_error(rt), status);
#else
    (void)rt;
#endif
    return status == CORORT_OK;
}

/* As check, but only returns false if the id is stale or the runtime is gone. */
inline bool check_if_there(corort *rt, corort_status status) {
    return rt && status != CORORT_ERROR_STALE && check(rt, status);
}

#if CORORT_EXCEPTIONS
/* Calls `use` with the message of the current exception. It must be called inside a catch block. */
template <class Use> void with_message(Use use) {
    try {
        throw;
    } catch (const std::exception &exception) {
        use(exception.what());
    } catch (const std::string &text) {
        use(text.c_str());
    } catch (const char *text) {
        use(text);
    } catch (...) {
        use("a C++ exception that is no std::exception");
    }
}
#endif

/* Runs the body of a callback. An exception fails what the callback belongs to. */
template <class Body> void shield([[maybe_unused]] corort *rt, Body body) noexcept {
#if CORORT_EXCEPTIONS
    try {
        body();
    } catch (...) {
        with_message([rt](const char *message) { corort_fail(rt, message); });
    }
#else
    body();
#endif
}

/* Converts a value for the C API. A string is not copied. */
template <plain_value T> corort_value to_c(const T &from) {
    if constexpr (std::same_as<T, value>) {
        return std::visit([](const auto &held) { return to_c(held); }, from);
    } else if constexpr (std::same_as<T, std::monostate> || std::is_null_pointer_v<T>) {
        return corort_nil();
    } else if constexpr (std::same_as<T, bool>) {
        return corort_boolean(from);
    } else if constexpr (std::is_integral_v<T>) {
        return corort_integer(static_cast<int64_t>(from));
    } else if constexpr (std::is_floating_point_v<T>) {
        return corort_number(static_cast<double>(from));
    } else if constexpr (std::is_convertible_v<T, const char *>) {
        return corort_string(from);
    } else {
        std::string_view text = from;
        corort_value string = corort_string("");
        string.as.string.bytes = text.data();
        string.as.string.length = text.size();
        return string;
    }
}

template <plain_value... T> std::array<corort_value, sizeof...(T)> all_to_c(const T &...from) {
    return {to_c(from)...};
}

inline value from_c(const corort_value &from) {
    switch (from.type) {
    case CORORT_BOOLEAN: return value(std::in_place_type<bool>, from.as.boolean);
    case CORORT_INTEGER: return value(std::in_place_type<int64_t>, from.as.integer);
    case CORORT_NUMBER: return value(std::in_place_type<double>, from.as.number);
    case CORORT_STRING:
        return value(std::in_place_type<std::string>, from.as.string.bytes, from.as.string.length);
    default: return value();
    }
}

inline values all_from_c(const corort_value *from, size_t count) {
    values all;
    all.reserve(count);
    for (size_t i = 0; i < count; i++) all.push_back(from_c(from[i]));
    return all;
}

/* Collects the values from `read`, which takes the last three parameters of corort_get_received. It leaves
 * out the first `skipped`. */
template <class Read> values read_values(Read read, size_t skipped = 0) {
    size_t count = 0;
    read(nullptr, size_t{0}, &count);
    if (count <= skipped) return {};
    std::array<corort_value, 8> few;
    std::vector<corort_value> many(count > few.size() ? count : 0);
    corort_value *all = many.empty() ? few.data() : many.data();
    read(all, count, &count);
    return count > skipped ? all_from_c(all + skipped, count - skipped) : values();
}

inline corort_spawn_options spawn_options(corort_id owner, const options &given, location where) {
    corort_spawn_options whole = CORORT_INIT(corort_spawn_options);
    whole.owner = owner;
    whole.name = given.name;
    whole.segment = given.segment;
    whole.key = given.key;
    whole.defer = given.defer;
    whole.restart = given.restart;
    whole.file = where.line() ? where.file_name() : nullptr;
    whole.line = static_cast<int>(where.line());
    return whole;
}

} // namespace detail
} // namespace corortxx

#endif
