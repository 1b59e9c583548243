# Each folder registers its own tests. scripts/cmake/library.cmake and dependencies.cmake list the targets to link.

# corort_command(VARIABLE TARGET): a path that starts the program, through the emulator if it is for another platform.
function(corort_command variable target)
  set(command "$<TARGET_FILE:${target}>")
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
    set(launcher "${PROJECT_BINARY_DIR}/emulated/$<TARGET_FILE_BASE_NAME:${target}>")
    file(GENERATE OUTPUT "${launcher}" CONTENT "#!/bin/sh\nexec '${emulator}' '${command}' \"$@\"\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(command "${launcher}")
  endif()
  set(${variable} "${command}" PARENT_SCOPE)
endfunction()
corort_command(corort_program corort_cli)

# Criterion, and the tools that the other folders drive, exist only for this machine.
if(CMAKE_CROSSCOMPILING)
  if(CMAKE_CROSSCOMPILING_EMULATOR AND LUA54_EXECUTABLE)
    foreach(folder lua examples input hosts parts vm windows)
      add_subdirectory(${folder})
    endforeach()
  endif()
  return()
endif()

if(PKG_CONFIG_FOUND)
  pkg_check_modules(CRITERION QUIET IMPORTED_TARGET criterion)
endif()
if(NOT CRITERION_FOUND OR NOT LUA54_EXECUTABLE)
  message(FATAL_ERROR "The tests need pkg-config, Criterion and the Lua 5.4 interpreter (Debian: pkg-config, "
                      "libcriterion-dev, lua5.4). Install them, or configure with -DBUILD_TESTING=OFF.")
endif()
add_library(corort_criterion INTERFACE)
target_link_libraries(corort_criterion INTERFACE PkgConfig::CRITERION)

# Stock Lua can load a module built with gcc's AddressSanitizer only if that runtime is there first. Unlike
# LD_PRELOAD, the loader's own option does not reach the programs that a test starts.
if(CORORT_SANITIZE MATCHES "address" AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  find_program(CORORT_LOADER ld.so)
  if(CORORT_LOADER)
    execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=libasan.so
                    OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
    set(launcher "${CMAKE_CURRENT_BINARY_DIR}/lua5.4")
    # Started in this way, the loader leaks a name of its own.
    file(WRITE "${launcher}.leaks" "leak:add_name_to_object\n")
    file(WRITE "${launcher}" "#!/bin/sh\nexport LSAN_OPTIONS='print_suppressions=0:suppressions=${launcher}.leaks'\n"
                             "exec '${CORORT_LOADER}' --preload '${asan}' '${LUA54_EXECUTABLE}' \"$@\"\n")
    file(CHMOD "${launcher}" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(LUA54_EXECUTABLE "${launcher}")
  endif()
endif()

corort_add_subdirectories()
