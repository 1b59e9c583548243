add_executable(fail_allocations main.c ../api/ledger.c ../api/natives.c)
target_link_libraries(fail_allocations PRIVATE corort)

add_test(NAME faults/create COMMAND fail_allocations)
set_tests_properties(faults/create PROPERTIES LABELS faults)
file(GLOB scenes CONFIGURE_DEPENDS scenes/*.lua)
foreach(scene IN LISTS scenes)
  cmake_path(GET scene STEM name)
  add_test(NAME faults/${name} COMMAND fail_allocations "${scene}")
  set_tests_properties(faults/${name} PROPERTIES LABELS faults)
endforeach()

add_test(NAME faults/job_system COMMAND fail_allocations "${CMAKE_CURRENT_SOURCE_DIR}/scenes/host.lua")
set_tests_properties(faults/job_system PROPERTIES LABELS faults ENVIRONMENT CORORT_TEST_JOB_SYSTEM=1)

add_executable(fail_reloads reload.c ../api/ledger.c)
target_link_libraries(fail_reloads PRIVATE corort)
add_test(NAME faults/reload COMMAND fail_reloads "${CMAKE_CURRENT_SOURCE_DIR}/reload.lua")
set_tests_properties(faults/reload PROPERTIES LABELS faults)
