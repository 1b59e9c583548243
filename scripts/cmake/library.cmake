# The runtime is compiled once, as corort_objects; the libraries, the program and the module all link that.
#   corort           the library (corort::corort): static, or shared under BUILD_SHARED_LIBS
#   corort_shared    the shared library beside a static one
#   corort_internal  for tests: a static library whose private functions can be called too
#   corort_scheduler      for tests: src/base and src/scheduler, with neither Lua nor libuv

file(GLOB_RECURSE corort_scheduler_sources CONFIGURE_DEPENDS src/base/*.c src/scheduler/*.c)
file(GLOB_RECURSE corort_outer_sources CONFIGURE_DEPENDS src/work/*.c src/lua/*.c src/api/*.c)
list(APPEND corort_outer_sources src/parts/parts.c)
file(GLOB_RECURSE lua_files CONFIGURE_DEPENDS src/builtin/*.lua)
set(corort_parts "")
foreach(part input reload saves rewind)
  string(TOUPPER "CORORT_WITH_${part}" option)
  if(${option})
    list(APPEND corort_parts ${part})
  else()
    add_compile_definitions(${option}=0)
  endif()
endforeach()
if(CORORT_WITH_SAVES)
  list(APPEND corort_parts savegame)
else()
  add_compile_definitions(CORORT_NO_ARCHIVES)
endif()
if(CORORT_WITH_RELOAD OR CORORT_WITH_SAVES)
  list(APPEND corort_parts live)
else()
  list(FILTER corort_outer_sources EXCLUDE REGEX "/src/lua/vm/live/")
endif()
foreach(part IN LISTS corort_parts)
  file(GLOB_RECURSE part_sources CONFIGURE_DEPENDS src/parts/${part}/*.c)
  file(GLOB_RECURSE part_lua_files CONFIGURE_DEPENDS src/parts/${part}/*.lua)
  list(APPEND corort_outer_sources ${part_sources})
  list(APPEND lua_files ${part_lua_files})
endforeach()
list(FILTER lua_files EXCLUDE REGEX "\\.d\\.lua$")

set(corort_generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${corort_generated}")
include("${CMAKE_CURRENT_LIST_DIR}/windows.cmake")

# In src/builtin and in a part's folder, NAME.lua becomes embedded_NAME.inc, and FOLDER/NAME.lua becomes
# embedded_FOLDER_NAME.inc.
set(embedded_files "")
foreach(lua_file IN LISTS lua_files)
  file(RELATIVE_PATH name "${PROJECT_SOURCE_DIR}/src" "${lua_file}")
  string(REGEX REPLACE "^(builtin|parts/[a-z]+)/(.*)\\.lua$" "\\2" name "${name}")
  string(REPLACE "/" "_" name "${name}")
  set(embedded "${corort_generated}/embedded_${name}.inc")
  add_custom_command(OUTPUT "${embedded}"
    COMMAND "${CMAKE_COMMAND}" "-DINPUT=${lua_file}" "-DOUTPUT=${embedded}" -P "${CMAKE_CURRENT_LIST_DIR}/embed.cmake"
    DEPENDS "${lua_file}" "${CMAKE_CURRENT_LIST_DIR}/embed.cmake"
    VERBATIM)
  list(APPEND embedded_files "${embedded}")
endforeach()
add_custom_target(corort_embedded DEPENDS ${embedded_files})

set(corort_sources ${corort_scheduler_sources} ${corort_outer_sources})
if(CORORT_AMALGAMATION) # CI runs the tests on a generated corort.c
  set(corort_sources "${CORORT_AMALGAMATION}")
endif()

add_library(corort_objects OBJECT ${corort_sources})
add_dependencies(corort_objects corort_embedded)
target_include_directories(corort_objects PUBLIC include src PRIVATE "${corort_generated}")
target_link_libraries(corort_objects PUBLIC corort_lua_headers corort_uv ${corort_math})
set_target_properties(corort_objects PROPERTIES
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ${native}
  INTERPROCEDURAL_OPTIMIZATION OFF) # corort_lto decides, since the step below must know
if(NOT MSVC)
  target_compile_options(corort_objects PRIVATE $<IF:$<BOOL:${corort_lto}>,${corort_lto},-fno-lto>)
endif()
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  # Calls into a shared Lua skip the PLT, and calls to corort's own API can be inlined.
  target_compile_options(corort_objects PRIVATE -fno-plt -fno-semantic-interposition)
endif()

if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  # gcc would zero a record of a hundred bytes by `rep stos`, which takes as long to start as a resume takes.
  target_compile_options(corort_objects PRIVATE -mmemset-strategy=vector_loop:1024:noalign,libcall:-1:noalign)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/size.cmake")

# `seal`: the options with which objcopy makes the private names local, where it can.
set(seal "")
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  set(seal --localize-hidden)
elseif(MINGW AND CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(seal "--keep-global-symbols=${corort_generated}/api.txt")
  # Otherwise a variable is reached through a pointer that the linker shares, by name, with the whole program.
  target_compile_options(corort_objects PRIVATE -mcmodel=small)
endif()

# Hidden visibility means nothing in an archive: a private name could still clash with one of the game's. So
# link the objects into one, and make its hidden symbols local. Link-time optimisation happens in that step
# too, so the libraries hold plain machine code that any compiler can link.
set(corort_open_code "$<TARGET_OBJECTS:corort_objects>")
set(corort_sealed_code "${corort_open_code}")
set(CORORT_SEALED OFF)
if(seal AND CMAKE_OBJCOPY AND NOT CORORT_INSTRUMENTED)
  set(CORORT_SEALED ON)
  separate_arguments(merge_flags NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
  if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES "Clang")
    list(APPEND merge_flags "--target=${CMAKE_C_COMPILER_TARGET}")
  endif()
  if(corort_lto AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
    list(APPEND merge_flags -flinker-output=nolto-rel)
  endif()
  set(corort_open_code "${corort_generated}/corort_open$<CONFIG>.o")
  set(corort_sealed_code "${corort_generated}/corort$<CONFIG>.o")
  add_custom_command(OUTPUT "${corort_open_code}" "${corort_sealed_code}"
    COMMAND "${CMAKE_C_COMPILER}" ${merge_flags} ${corort_lto} "${corort_sections}" -r -nostdlib -o "${corort_open_code}"
            "$<TARGET_OBJECTS:corort_objects>"
    COMMAND "${CMAKE_OBJCOPY}" "${seal}" "${corort_open_code}" "${corort_sealed_code}"
    # On 32-bit x86 the linker keeps one copy of each of these for the whole program.
    COMMAND "${CMAKE_OBJCOPY}" --wildcard "--globalize-symbol=__x86.get_pc_thunk.*" "${corort_sealed_code}"
    DEPENDS corort_objects "$<TARGET_OBJECTS:corort_objects>"
    COMMENT "Merging corort's objects"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(corort_merged DEPENDS "${corort_sealed_code}")
endif()

# Puts the runtime's code, corort_sealed_code or corort_open_code, into a library.
function(corort_add_code target code)
  target_sources(${target} PRIVATE "${code}")
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(${target} PRIVATE corort_uv ${corort_math})
  if(CORORT_SEALED)
    add_dependencies(${target} corort_merged)
  elseif(corort_lto)
    target_link_options(${target} PUBLIC ${corort_lto})
  endif()
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "STATIC_LIBRARY" AND CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    # Pool threads and the signal handler outlive a dlclose.
    target_link_options(${target} PRIVATE LINKER:-z,nodelete ${corort_pack_relocations})
  endif()
endfunction()

# Leaves Lua's functions for the program that loads a shared object to supply. A DLL must name Lua's own.
function(corort_borrow_lua target)
  if(APPLE)
    target_link_options(${target} PRIVATE LINKER:-undefined,dynamic_lookup)
  elseif(WIN32)
    target_link_libraries(${target} PRIVATE corort_lua)
  endif()
endfunction()

function(corort_add_library target type)
  add_library(${target} ${type})
  corort_add_code(${target} "${corort_sealed_code}")
  target_include_directories(${target} PUBLIC
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  # Before 1.0, each minor version may change the ABI.
  set_target_properties(${target} PROPERTIES OUTPUT_NAME corort VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  if(WIN32 AND type STREQUAL "SHARED")
    # Whatever the compiler, corort.dll is the Lua module, and corort.lib the static library.
    set_target_properties(${target} PROPERTIES PREFIX lib IMPORT_PREFIX lib)
    target_compile_definitions(${target} INTERFACE CORORT_SHARED)
    corort_export(${target} ${corort_api})
  endif()
  if(CORORT_LUA_TARGET OR CORORT_LUA_LIBRARY MATCHES "\\.a$")
    # Linking a static Lua into a shared library would give the process two.
    target_link_libraries(${target} INTERFACE corort_lua)
    corort_borrow_lua(${target})
    if(APPLE AND type STREQUAL "SHARED")
      # Apple's linker takes from an archive only what the program itself names. This name brings all the rest of Lua.
      target_link_options(${target} INTERFACE LINKER:-u,_luaL_openlibs)
    endif()
  else()
    target_link_libraries(${target} PUBLIC corort_lua)
  endif()
endfunction()

if(CORORT_BUILD_LIBRARY)
  if(EMSCRIPTEN)
    corort_add_library(corort STATIC)
    # Emscripten's own stack of 64 kB is too small for Lua's deepest nesting.
    target_link_options(corort INTERFACE -sSTACK_SIZE=1MB -sALLOW_MEMORY_GROWTH)
    target_link_options(corort_objects INTERFACE -sSTACK_SIZE=1MB -sALLOW_MEMORY_GROWTH)
  elseif(BUILD_SHARED_LIBS)
    corort_add_library(corort SHARED)
    add_library(corort::shared ALIAS corort)
  else()
    corort_add_library(corort STATIC)
    corort_add_library(corort_shared SHARED)
    add_library(corort::shared ALIAS corort_shared)
    if(NOT CORORT_INSTALL)
      set_target_properties(corort_shared PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
  endif()
  add_library(corort::corort ALIAS corort)
endif()

if(CORORT_BUILD_TESTS)
  add_library(corort_internal STATIC EXCLUDE_FROM_ALL)
  corort_add_code(corort_internal "${corort_open_code}")
  target_include_directories(corort_internal PUBLIC include src)
  target_link_libraries(corort_internal PUBLIC corort_lua corort_uv)

  add_library(corort_scheduler STATIC EXCLUDE_FROM_ALL ${corort_scheduler_sources})
  target_include_directories(corort_scheduler PUBLIC include src)
  target_link_libraries(corort_scheduler PUBLIC $<TARGET_NAME_IF_EXISTS:Threads::Threads> ${corort_math})
endif()
