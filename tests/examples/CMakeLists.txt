# Each examples/NAME.lua runs on virtual time and must print exactly expected/NAME.txt.
set(examples_dir "${PROJECT_SOURCE_DIR}/examples")

# PROGRAM is used in place of corort. THROUGH is a script here that is given the example's path, and runs it.
function(corort_add_example_test test_name example fps)
  cmake_parse_arguments(PARSE_ARGV 3 with "" "PROGRAM;THROUGH" "")
  if(with_PROGRAM)
    set(corort_program "${with_PROGRAM}")
  endif()
  list(TRANSFORM with_THROUGH PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  set(script "${examples_dir}/${example}.lua")
  if(IS_DIRECTORY "${examples_dir}/${example}")
    set(script "${examples_dir}/${example}/main.lua")
  endif()
  add_test(NAME "examples/${test_name}"
    COMMAND "${CMAKE_COMMAND}"
      "-DCORORT=${corort_program}"
      "-DTHROUGH=${with_THROUGH}"
      "-DSCRIPT=${script}"
      "-DFPS=${fps}"
      "-DEXPECTED=${CMAKE_CURRENT_SOURCE_DIR}/expected/${example}.txt"
      -P "${CMAKE_CURRENT_SOURCE_DIR}/check_output.cmake")
  set_tests_properties("examples/${test_name}" PROPERTIES TIMEOUT 120)
endfunction()

function(corort_add_resumed_test example script)
  add_test(NAME examples/${example}_saved_and_loaded
    COMMAND "${LUA54_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/resumed.lua" "${script}"
            "${CMAKE_CURRENT_SOURCE_DIR}/expected/${example}.txt" ${example}.save "${corort_program}")
  set_tests_properties(examples/${example}_saved_and_loaded PROPERTIES TIMEOUT 120)
endfunction()

add_executable(twice twice.c)
target_link_libraries(twice PRIVATE corort)
corort_command(twice twice)

# A glob, so that a new example fails until it has its expected output.
file(GLOB example_files CONFIGURE_DEPENDS "${examples_dir}/*.lua")
foreach(example_file IN LISTS example_files)
  get_filename_component(example "${example_file}" NAME_WE)
  corort_add_example_test("${example}" "${example}" 60)
  corort_add_example_test("${example}_rolled_back" "${example}" 60 PROGRAM "${twice}")
  if(NOT example STREQUAL "kept_instructions") # It prints a count of all allocations.
    corort_add_example_test("${example}_reloaded" "${example}" 60 THROUGH reloaded.lua)
  endif()
  if(NOT example MATCHES "kept_instructions|ping_pong") # The second has a threaded coroutine in every frame.
    corort_add_resumed_test("${example}" "${example_file}")
  endif()
endforeach()

foreach(fps 30 144)
  corort_add_example_test("bullet_pattern_${fps}_fps" bullet_pattern ${fps})
endforeach()

add_test(NAME examples/cutscene_skipped_at_every_frame
  COMMAND corort_cli --fast "${CMAKE_CURRENT_SOURCE_DIR}/cutscene_test.lua" "${examples_dir}")
set_tests_properties(examples/cutscene_skipped_at_every_frame PROPERTIES TIMEOUT 120)

corort_add_example_test(lighthouse lighthouse 60)
corort_add_example_test(lighthouse_rolled_back lighthouse 60 PROGRAM "${twice}")
corort_add_example_test(lighthouse_reloaded lighthouse 60 THROUGH reloaded.lua)
corort_add_resumed_test(lighthouse "${examples_dir}/lighthouse/main.lua")
foreach(fps 30 144)
  add_test(NAME examples/lighthouse_played_at_${fps}_fps
    COMMAND corort_cli --fast --fps ${fps} "${CMAKE_CURRENT_SOURCE_DIR}/lighthouse_test.lua" "${examples_dir}")
  set_tests_properties(examples/lighthouse_played_at_${fps}_fps PROPERTIES TIMEOUT 120)
endforeach()

# The game's own busted suite, on the module.
find_program(BUSTED_EXECUTABLE busted)
if(TARGET corort_module AND NOT CMAKE_CROSSCOMPILING)
  execute_process(COMMAND "${LUA54_EXECUTABLE}" -l busted.runner -e "" RESULT_VARIABLE busted_is_missing ERROR_QUIET)
  add_test(NAME examples/lighthouse_spec WORKING_DIRECTORY "${examples_dir}/lighthouse"
    COMMAND "${LUA54_EXECUTABLE}" "${BUSTED_EXECUTABLE}" "--cpath=$<TARGET_FILE_DIR:corort_module>/?${CMAKE_SHARED_MODULE_SUFFIX}")
  set_tests_properties(examples/lighthouse_spec PROPERTIES TIMEOUT 120)
  if(busted_is_missing OR NOT BUSTED_EXECUTABLE)
    message(STATUS "busted was not found for this Lua, so the test examples/lighthouse_spec is disabled")
    set_tests_properties(examples/lighthouse_spec PROPERTIES DISABLED TRUE)
  endif()
endif()

# Each part is a process of its own, and the first writes the slot. Emscripten cannot lock the folder's key.
foreach(moment cutscene wave)
  set(name examples/lighthouse_saved_in_${moment})
  foreach(part save continue patch)
    add_test(NAME ${name}_${part}
      COMMAND corort_cli --fast "${CMAKE_CURRENT_SOURCE_DIR}/lighthouse_saves_test.lua" "${examples_dir}"
              lighthouse_in_${moment}.save ${moment} ${part})
    set_tests_properties(${name}_${part} PROPERTIES TIMEOUT 120)
  endforeach()
  set_tests_properties(${name}_save PROPERTIES FIXTURES_SETUP ${moment} RESOURCE_LOCK save_key)
  set_tests_properties(${name}_continue ${name}_patch PROPERTIES FIXTURES_REQUIRED ${moment})
endforeach()
