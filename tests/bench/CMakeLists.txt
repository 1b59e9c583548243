# scripts/bench.sh runs the benchmarks. They assert no times, so they are no tests.
add_executable(bench_floor floor.c)
target_link_libraries(bench_floor PRIVATE corort_lua)
