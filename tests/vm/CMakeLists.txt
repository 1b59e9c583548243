# src/lua/vm, from inside.
if(CORORT_AMALGAMATION)
  return() # which hides what these call
endif()

# Plain C, so that it runs on every platform.
add_executable(vm_layout_test layout_test.c)
target_link_libraries(vm_layout_test PRIVATE corort_internal)
corort_command(program vm_layout_test)
add_test(NAME vm/layout COMMAND "${program}")

if(CMAKE_CROSSCOMPILING OR CORORT_SANITIZE MATCHES "thread")
  return() # no Criterion
endif()
add_executable(vm_shortcuts_test shortcuts_test.c)
target_link_libraries(vm_shortcuts_test PRIVATE corort_internal corort_criterion)
add_test(NAME vm/shortcuts COMMAND vm_shortcuts_test --jobs 1 --timeout 120)
set_tests_properties(vm/shortcuts PROPERTIES TIMEOUT 300 ENVIRONMENT ASAN_OPTIONS=abort_on_error=1)
