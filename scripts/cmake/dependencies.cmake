# Interface targets for what corort stands on:
#   corort_lua          Lua's headers and library
#   corort_lua_headers  the headers alone, for modules, which take Lua from the program that loads them
#   corort_uv           libuv and threads; empty without CORORT_THREADS

include("${CMAKE_CURRENT_LIST_DIR}/corort-find.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/lua_linkage.cmake")

if(TARGET corort_fetched_lua)
  set(CORORT_LUA_TARGET corort_fetched_lua)
  FetchContent_GetProperties(lua)
  corort_read_lua_version(corort_lua_series "${lua_SOURCE_DIR}/src/lua.h")
  string(REGEX MATCH "^[0-9]+\\.[0-9]+" corort_lua_series "${corort_lua_series}")
endif()

add_library(corort_lua INTERFACE)
add_library(corort_lua_headers INTERFACE)
if(CORORT_LUA_TARGET)
  if(NOT TARGET "${CORORT_LUA_TARGET}")
    message(FATAL_ERROR "CORORT_LUA_TARGET is '${CORORT_LUA_TARGET}', which is no target. Define it before adding corort.")
  endif()
  corort_check_lua_target("${CORORT_LUA_TARGET}")
  target_link_libraries(corort_lua INTERFACE "$<BUILD_INTERFACE:${CORORT_LUA_TARGET}>")
  target_include_directories(corort_lua_headers SYSTEM INTERFACE
    "$<TARGET_PROPERTY:${CORORT_LUA_TARGET},INTERFACE_INCLUDE_DIRECTORIES>")
  target_compile_definitions(corort_lua_headers INTERFACE
    "$<TARGET_PROPERTY:${CORORT_LUA_TARGET},INTERFACE_COMPILE_DEFINITIONS>")
else()
  corort_find_lua(problem 5.4 5.5)
  if(problem)
    message(FATAL_ERROR "${problem}")
  endif()
  target_include_directories(corort_lua_headers SYSTEM INTERFACE "${CORORT_LUA_INCLUDE_DIR}")
  target_include_directories(corort_lua SYSTEM INTERFACE "$<BUILD_INTERFACE:${CORORT_LUA_INCLUDE_DIR}>")
  if(CORORT_LUA_LIBRARY)
    corort_check_lua_library("${CORORT_LUA_LIBRARY}")
    target_link_libraries(corort_lua INTERFACE "$<BUILD_INTERFACE:${CORORT_LUA_LIBRARY}>" m ${CMAKE_DL_LIBS})
  elseif(CORORT_BUILD_LIBRARY OR CORORT_BUILD_PROGRAM)
    message(FATAL_ERROR "Lua's headers are in ${CORORT_LUA_INCLUDE_DIR}, but its library was not found. "
                        "Set CORORT_LUA_LIBRARY.")
  endif()
endif()

add_library(corort_uv INTERFACE)
add_library(corort::uv ALIAS corort_uv)
if(NOT CORORT_THREADS)
  add_compile_definitions(CORORT_NO_THREADS)
else()
  if(CORORT_FETCH)
    FetchContent_GetProperties(libuv)
    set(CORORT_UV_INCLUDE_DIR "${libuv_SOURCE_DIR}/include")
    set(CORORT_UV_LIBRARY uv_a)
  else()
    corort_find_uv(problem)
    if(problem)
      message(FATAL_ERROR "${problem}")
    endif()
  endif()
  set(THREADS_PREFER_PTHREAD_FLAG ON)
  find_package(Threads REQUIRED)
  target_include_directories(corort_uv SYSTEM INTERFACE "$<BUILD_INTERFACE:${CORORT_UV_INCLUDE_DIR}>")
  target_link_libraries(corort_uv INTERFACE "$<BUILD_INTERFACE:${CORORT_UV_LIBRARY}>" Threads::Threads
                        ${corort_uv_system_libraries})
endif()

# The stock interpreter, for the tests and examples that load corort.so.
if(CORORT_BUILD_TESTS OR CORORT_BUILD_EXAMPLES)
  if(CORORT_LUA_PREFIX AND NOT CMAKE_CROSSCOMPILING)
    find_program(LUA54_EXECUTABLE NAMES lua5.4 lua54 lua5.5 lua55 lua PATHS "${CORORT_LUA_PREFIX}/bin" NO_DEFAULT_PATH)
  else()
    find_program(LUA54_EXECUTABLE NAMES lua${corort_lua_series} lua5.4 lua-5.4 lua54 lua)
  endif()
endif()
