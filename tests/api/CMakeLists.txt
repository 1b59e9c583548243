# The C API, through the public header and the library that hosts link.
if(CORORT_SANITIZE MATCHES "thread")
  return() # Criterion does not run under ThreadSanitizer; tests/threads does
endif()

set(areas replay rewind finalizer foreign_resume borrow buffer console create event frame inspect job misuse native reuse seed task tree tween
          process job_system engine save)
if(NOT CORORT_THREADS)
  list(REMOVE_ITEM areas job process) # these watch other threads at work
  add_compile_definitions(WITHOUT_THREADS)
endif()

add_library(api_fixture OBJECT fixture.c ledger.c)
target_link_libraries(api_fixture PUBLIC corort corort_uv corort_criterion m)

foreach(area IN LISTS areas)
  add_executable(api_${area}_test ${area}_test.c)
  target_link_libraries(api_${area}_test PRIVATE api_fixture)
  # Criterion 2.4 heeds a test's own timeout only if there is a general one.
  add_test(NAME api/${area} COMMAND api_${area}_test --jobs 1 --timeout 120)
  # Without abort_on_error, Criterion passes a test that leaks.
  set_tests_properties(api/${area} PROPERTIES TIMEOUT 300 ENVIRONMENT ASAN_OPTIONS=abort_on_error=1)
endforeach()
