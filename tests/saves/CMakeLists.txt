if(CORORT_AMALGAMATION OR CORORT_SANITIZE MATCHES "thread" OR NOT CORORT_WITH_SAVES)
  return() # These hide the function, cannot run Criterion, or leave it out.
endif()
add_executable(siphash_test siphash_test.c)
target_link_libraries(siphash_test PRIVATE corort_internal corort_criterion)
add_test(NAME saves/siphash COMMAND siphash_test --jobs 1 --timeout 120)
