# Runs the examples that have C in them.
if(NOT CORORT_BUILD_EXAMPLES)
  return()
endif()
set(examples "${PROJECT_SOURCE_DIR}/examples")

foreach(host minimal entities borrowed server job_system)
  if(NOT TARGET host_${host})
    continue()
  endif()
  corort_command(program host_${host})
  add_test(NAME hosts/${host}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/host_test.sh" "${program}" "${examples}/hosts/${host}.lua"
      "${CMAKE_CURRENT_SOURCE_DIR}/expected/${host}.txt")
  set_tests_properties(hosts/${host} PROPERTIES TIMEOUT 120)
endforeach()

if(TARGET host_fade_loop)
  corort_command(program host_fade_loop)
  add_test(NAME hosts/fade_loop
    COMMAND bash -o pipefail -c [["$0" | diff --strip-trailing-cr "$1" -]] "${program}"
      "${CMAKE_CURRENT_SOURCE_DIR}/expected/fade_loop.txt")
endif()

if(TARGET puzzle_image)
  add_test(NAME hosts/puzzle
    COMMAND corort_cli --fast "${CMAKE_CURRENT_SOURCE_DIR}/puzzle_test.lua" $<TARGET_FILE:corort_cli>
      "${examples}/puzzle" "${CMAKE_CURRENT_BINARY_DIR}/puzzle scratch")
  add_test(NAME hosts/puzzle_pictures
    COMMAND corort_cli --fast "${CMAKE_CURRENT_SOURCE_DIR}/puzzle_pictures_test.lua" "${examples}/puzzle"
      "${CMAKE_CURRENT_BINARY_DIR}/puzzle picture")
  set_tests_properties(hosts/puzzle hosts/puzzle_pictures PROPERTIES
    TIMEOUT 300 ENVIRONMENT "LUA_CPATH=$<TARGET_FILE_DIR:puzzle_image>/?.so")
endif()

find_program(XVFB_RUN xvfb-run)
find_program(XDOTOOL xdotool)
if(TARGET host_sdl AND XVFB_RUN AND XDOTOOL)
  add_test(NAME hosts/sdl
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/sdl_test.sh" $<TARGET_FILE:corort_cli> $<TARGET_FILE:host_sdl>
      "${examples}/puzzle")
  set_tests_properties(hosts/sdl PROPERTIES TIMEOUT 300)
else()
  message(STATUS "Leaving out the test hosts/sdl: it needs the SDL example, xvfb-run and xdotool")
endif()

corort_command(program host_rollback)
add_test(NAME hosts/rollback
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/host_test.sh" "${program}" "${examples}/rollback/duel.lua"
    "${CMAKE_CURRENT_SOURCE_DIR}/expected/rollback.txt")
add_test(NAME hosts/rollback_desync COMMAND ${program} "${examples}/rollback/duel.lua" 123)
set_tests_properties(hosts/rollback_desync PROPERTIES PASS_REGULAR_EXPRESSION "^the worlds differ from frame 123 on")
# The job is needed sooner than input is confirmed, so rollbacks kill it and the peers must stall.
file(READ "${examples}/rollback/duel.lua" duel)
string(REPLACE "rt.frames(140)" "rt.frames(6)" duel "${duel}")
string(REPLACE "local job" "rt.wait(1) local job" duel "${duel}")
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/hurried_duel.lua" "${duel}")
add_test(NAME hosts/rollback_late_job COMMAND ${program} "${CMAKE_CURRENT_BINARY_DIR}/hurried_duel.lua")
set_tests_properties(hosts/rollback_late_job PROPERTIES PASS_REGULAR_EXPRESSION "the hashes agree" TIMEOUT 120)

if(TARGET host_engine)
  corort_command(program host_engine)
  add_test(NAME hosts/engine
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/engine_test.sh" "${program}" "${PROJECT_BINARY_DIR}/examples/engine/game.zip"
      "${CMAKE_CURRENT_SOURCE_DIR}/expected/engine.txt" "${PROJECT_SOURCE_DIR}/examples/engine/game")
  set_tests_properties(hosts/engine PROPERTIES TIMEOUT 120)
endif()
