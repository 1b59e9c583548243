# Plain C, so that it runs on every platform, and with any choice of parts.
add_executable(parts_test parts_test.c)
target_link_libraries(parts_test PRIVATE corort)
corort_command(program parts_test)
add_test(NAME parts COMMAND "${program}")
