# Every build option; docs/building.md describes them. Inside another project the default is the library alone.

if(PROJECT_IS_TOP_LEVEL)
  get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(NOT multi_config AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo, Debug or MinSizeRel" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  option(BUILD_TESTING "Build the tests, which need Criterion" ON)
endif()

# The web has neither threads for libuv nor an interpreter to load a module.
set(native ON)
if(EMSCRIPTEN)
  set(native OFF)
  set(CORORT_BUILD_MODULE OFF CACHE BOOL "")
endif()

option(CORORT_BUILD_LIBRARY "Build the C library" ON)
option(CORORT_BUILD_PROGRAM "Build the corort program" ${PROJECT_IS_TOP_LEVEL})
option(CORORT_BUILD_MODULE "Build corort.so, the module for stock Lua" ${PROJECT_IS_TOP_LEVEL})
option(CORORT_BUILD_EXAMPLES "Build the examples written in C" ${PROJECT_IS_TOP_LEVEL})
option(CORORT_INSTALL "Make install rules and packages" ${PROJECT_IS_TOP_LEVEL})

option(CORORT_WITH_INPUT "Include corort.input" ON)
option(CORORT_WITH_RELOAD "Include corort.hot" ON)
option(CORORT_WITH_SAVES "Include corort.durable" ON)
option(CORORT_WITH_REWIND "Include snapshots, recordings and checksums" ON)

option(CORORT_THREADS "Run jobs on threads, with libuv; otherwise in slices between frames" ${native})
option(CORORT_FETCH "Fetch and build Lua and libuv, instead of looking for them" OFF)
option(CORORT_LTO "Optimise across files, except in Debug and instrumented builds" ${native})
option(CORORT_SHORTCUTS "Do Lua's most frequent calls inline, where a check at start-up allows" ON)
option(CORORT_STATIC_LUA "Link the program with Lua's static library if there is one, which is faster" ON)
option(CORORT_LIBEDIT "Give the console of the program line editing and history, if libedit is there" ON)
option(CORORT_WERROR "Make compiler warnings errors" OFF)
option(CORORT_NO_POOL "Send every allocation to malloc, so that valgrind sees it" OFF)
option(CORORT_COVERAGE "Record line coverage" OFF)
option(CORORT_FUZZ "Build the libFuzzer targets; needs clang" OFF)
set(CORORT_SANITIZE "" CACHE STRING "A list for -fsanitize=, such as address,undefined or thread")

set(CORORT_LUA_PREFIX "" CACHE PATH "Take Lua from this prefix and nowhere else")
set(CORORT_LUA_TARGET "" CACHE STRING "A parent project's target to use as Lua")

# A parent's BUILD_TESTING is about the parent's tests.
set(CORORT_BUILD_TESTS OFF)
if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  set(CORORT_BUILD_TESTS ON)
endif()

if(CORORT_BUILD_TESTS OR CORORT_BUILD_EXAMPLES)
  if(NOT (CORORT_BUILD_LIBRARY AND CORORT_BUILD_PROGRAM AND (CORORT_BUILD_MODULE OR NOT native)))
    message(FATAL_ERROR "The tests and examples need the library, the program and the module. "
                        "To leave one out, add -DBUILD_TESTING=OFF -DCORORT_BUILD_EXAMPLES=OFF.")
  endif()
endif()
