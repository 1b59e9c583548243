# libFuzzer targets. CI gives each a fixed seed and a short run; without -runs one goes on until it is stopped.
if(NOT CORORT_FUZZ)
  return()
endif()

function(corort_add_fuzzer name runs)
  add_executable(fuzz_${name} ${name}.c ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE corort_internal)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_compile_definitions(fuzz_${name} PRIVATE "FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}\"")
  add_test(NAME fuzz/${name} COMMAND fuzz_${name} -seed=1 -runs=${runs} -max_len=512 -len_control=0 -timeout=30
                                    -detect_leaks=0)
  set_tests_properties(fuzz/${name} PROPERTIES LABELS fuzz)
endfunction()

corort_add_fuzzer(copier 4000)
corort_add_fuzzer(api 4000 ../api/ledger.c)
corort_add_fuzzer(recording 3000)
corort_add_fuzzer(savegame 600)
