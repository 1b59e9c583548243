# src/base, src/scheduler, the arena and its images alone: these link neither Lua nor libuv.
if(CORORT_SANITIZE MATCHES "thread")
  return() # Criterion does not run under ThreadSanitizer
endif()

set(rewind "${PROJECT_SOURCE_DIR}/src/parts/rewind")
set(arena_sources "${rewind}/arena.c" "${rewind}/images.c" "${rewind}/platform/address_space.c")
add_executable(scheduler_test fixture.c address_table_test.c arena_test.c ${arena_sources}
                         clock_test.c easing_test.c images_test.c inflate_test.c memory_test.c timeline_test.c deadline_queue_test.c
                         playback_test.c tree_test.c)
target_link_libraries(scheduler_test PRIVATE corort_scheduler corort_criterion)
add_test(NAME scheduler COMMAND scheduler_test --jobs 1 --timeout 120)
set_tests_properties(scheduler PROPERTIES TIMEOUT 300 ENVIRONMENT ASAN_OPTIONS=abort_on_error=1)
