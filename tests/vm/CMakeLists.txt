# src/lua/vm, from inside.
if(CORORT_SANITIZE MATCHES "thread" OR CORORT_AMALGAMATION)
  return() # Criterion does not run under ThreadSanitizer, and an amalgamation hides what these call
endif()

add_executable(vm_test shortcuts_test.c)
target_link_libraries(vm_test PRIVATE corort_internal corort_criterion)
add_test(NAME vm COMMAND vm_test --jobs 1 --timeout 120)
set_tests_properties(vm PROPERTIES TIMEOUT 300 ENVIRONMENT ASAN_OPTIONS=abort_on_error=1)
