# scripts/bench.sh runs the benchmarks. They assert no times, so they are no tests.

# The program loads it, so that it has the same Lua and allocator as what it is compared with.
if(native)
  add_library(bench_floor MODULE EXCLUDE_FROM_ALL floor.c)
  set_target_properties(bench_floor PROPERTIES PREFIX "" OUTPUT_NAME floor)
  target_include_directories(bench_floor PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(bench_floor PRIVATE corort_lua_headers)
  target_compile_options(bench_floor PRIVATE -fno-plt)
  corort_borrow_lua(bench_floor)
endif()

add_executable(bench_host host.c)
target_link_libraries(bench_host PRIVATE corort)

add_executable(bench_rewind rewind.c)
target_link_libraries(bench_rewind PRIVATE corort)
add_executable(bench_native native.c)
target_link_libraries(bench_native PRIVATE corort)
if(corort_has_cpp)
  add_executable(bench_coroutines EXCLUDE_FROM_ALL coroutines.cpp)
  target_link_libraries(bench_coroutines PRIVATE corort)
  add_executable(bench_calls EXCLUDE_FROM_ALL calls.cpp)
  target_link_libraries(bench_calls PRIVATE corort)
endif()
