# A parent that compiles the Lua in LUA_FOLDER as C++, as many engines do, and runs the C++ tests on it.
cmake_minimum_required(VERSION 3.21)
project(game C CXX)

file(GLOB lua_sources "${LUA_FOLDER}/*.c")
list(FILTER lua_sources EXCLUDE REGEX "/luac?\\.c$")
set_source_files_properties(${lua_sources} PROPERTIES LANGUAGE CXX)
add_library(game_lua STATIC ${lua_sources})
target_include_directories(game_lua PUBLIC "${LUA_FOLDER}")
target_compile_definitions(game_lua PRIVATE LUA_USE_POSIX)

set(CORORT_LUA_TARGET game_lua)
add_subdirectory(../../.. corort)

file(GLOB tests ../../cpp/*.cpp)
add_executable(cpp_test ${tests})
target_compile_features(cpp_test PRIVATE cxx_std_20)
target_link_libraries(cpp_test PRIVATE corort::corort)
