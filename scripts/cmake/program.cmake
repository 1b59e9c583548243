# The corort program. It links the library's code, not the archive, so that all of the API is there for C modules
# to call.

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(corort_cli ${cli_sources})
set_target_properties(corort_cli PROPERTIES OUTPUT_NAME corort ENABLE_EXPORTS ON C_VISIBILITY_PRESET hidden)
if(CORORT_SEALED)
  # The same machine code as a host gets. Optimising it again would double the build's time, and mingw's linker would
  # give the exports wrong addresses.
  corort_add_code(corort_cli "${corort_open_code}")
  target_include_directories(corort_cli PRIVATE include)
  target_link_libraries(corort_cli PRIVATE corort_lua_headers)
else()
  target_link_libraries(corort_cli PRIVATE corort_objects)
  target_compile_options(corort_cli PRIVATE ${corort_lto})
  target_link_options(corort_cli PRIVATE ${corort_lto})
endif()
set_target_properties(corort_cli PROPERTIES ARCHIVE_OUTPUT_NAME corort_program) # what such a module links on Windows
corort_export(corort_cli ${corort_api})
corort_prepare_program(corort_cli)

if(EMSCRIPTEN)
  set(smallest -Oz --closure=1 -sMALLOC=emmalloc -sDYNAMIC_EXECUTION=0 -sINCOMING_MODULE_JS_API=preRun -sTEXTDECODER=2
               -sPOLYFILL=0 -sBINARYEN_EXTRA_PASSES=--gufa,--skip-pass=merge-similar-functions,-Os,--coalesce-locals-learning)
  target_link_options(corort_cli PRIVATE "$<$<CONFIG:MinSizeRel>:${smallest}>")
endif()

# Only the program links it. Trying it out passes over one that is for another machine or another C library.
if(CORORT_LIBEDIT AND NOT WIN32 AND NOT CMAKE_CROSSCOMPILING AND NOT CORORT_FETCH)
  include(CheckSymbolExists)
  set(CMAKE_REQUIRED_LIBRARIES edit)
  check_symbol_exists(el_init histedit.h CORORT_HAS_LIBEDIT)
  unset(CMAKE_REQUIRED_LIBRARIES)
  if(CORORT_HAS_LIBEDIT)
    target_compile_definitions(corort_cli PRIVATE CORORT_HAS_LIBEDIT)
    target_link_libraries(corort_cli PRIVATE edit)
  endif()
endif()

set(static_lua "")
if(CORORT_STATIC_LUA AND NOT CORORT_LUA_TARGET AND NOT WIN32)
  cmake_path(REPLACE_EXTENSION CORORT_LUA_LIBRARY LAST_ONLY .a OUTPUT_VARIABLE static_lua)
endif()
if(EXISTS "${static_lua}")
  target_link_libraries(corort_cli PRIVATE "${static_lua}" m ${CMAKE_DL_LIBS})
else()
  target_link_libraries(corort_cli PRIVATE corort_lua)
endif()
