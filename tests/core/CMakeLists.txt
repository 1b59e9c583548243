# src/base and src/core alone: these link neither Lua nor libuv.
if(CORORT_SANITIZE MATCHES "thread")
  return() # Criterion does not run under ThreadSanitizer
endif()

add_executable(core_test fixture.c address_table_test.c arena_test.c
                         clock_test.c easing_test.c memory_test.c timeline_test.c deadline_queue_test.c
                         playback_test.c tree_test.c)
target_link_libraries(core_test PRIVATE corort_core corort_criterion)
add_test(NAME core COMMAND core_test --jobs 1 --timeout 120)
set_tests_properties(core PROPERTIES TIMEOUT 300 ENVIRONMENT ASAN_OPTIONS=abort_on_error=1)
