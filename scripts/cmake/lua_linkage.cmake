# corort is C, so it cannot call a Lua whose functions have C++ linkage. The linker would say only that every one of
# them is undefined. These checks give the remedy instead, and pass whatever they cannot be sure of.

function(corort_refuse_lua name)
  message(FATAL_ERROR
    "The Lua in ${name} is compiled as C++ with C++ linkage, so corort, which is C, cannot link with it. "
    "It can stay C++: in its luaconf.h, replace the line `#define LUA_API extern` with\n"
    "  #ifdef __cplusplus\n  #define LUA_API extern \"C\"\n  #else\n  #define LUA_API extern\n  #endif\n"
    "and build it again. See \"Lua compiled as C++\" in corort's docs/building.md.")
endfunction()

# Looks for a mangled name, as gcc and Clang or as MSVC spell it.
function(corort_check_lua_library file)
  if(EXISTS "${file}")
    file(STRINGS "${file}" mangled REGEX "_Z10lua_gettop|\\?lua_gettop@@" LIMIT_COUNT 1)
    if(mangled)
      corort_refuse_lua("${file}")
    endif()
  endif()
endfunction()

# A target is not built yet, so this reads how its lapi.c is to be compiled.
function(corort_check_lua_target target)
  get_target_property(api ${target} SOURCES)
  list(FILTER api INCLUDE REGEX "(^|/)lapi\\.(c|cc|cpp|cxx)$")
  list(LENGTH api count)
  if(NOT count EQUAL 1)
    return()
  endif()
  get_target_property(folder ${target} SOURCE_DIR)
  cmake_path(ABSOLUTE_PATH api BASE_DIRECTORY "${folder}" NORMALIZE)
  get_source_file_property(language "${api}" TARGET_DIRECTORY ${target} LANGUAGE)
  if(NOT language STREQUAL "CXX" AND api MATCHES "\\.c$")
    return()
  endif()

  # A header or a flag of the game's own could give the linkage.
  get_target_property(options ${target} COMPILE_OPTIONS)
  get_target_property(definitions ${target} COMPILE_DEFINITIONS)
  get_directory_property(inherited DIRECTORY "${folder}" COMPILE_DEFINITIONS)
  if("${options};${definitions};${inherited};${CMAKE_CXX_FLAGS}" MATCHES "-include|[-/]FI|LUA_API|LUA_USER_H")
    return()
  endif()
  cmake_path(GET api PARENT_PATH folder)
  foreach(file "${api}" "${folder}/lprefix.h" "${folder}/lua.h" "${folder}/luaconf.h")
    if(NOT EXISTS "${file}")
      return()
    endif()
    file(STRINGS "${file}" linkage REGEX "extern[ \t]*\"C\"" LIMIT_COUNT 1)
    if(linkage)
      return()
    endif()
  endforeach()
  corort_refuse_lua("the target ${target}")
endfunction()
