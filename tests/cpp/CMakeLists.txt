# The C++ header. The cpp stage of CI builds the same files with other compilers and flags.
if(NOT corort_has_cpp)
  message(STATUS "Leaving out the tests of corort.hpp: they need a C++20 compiler")
  return()
endif()
if(NOT CORORT_THREADS)
  add_compile_definitions(WITHOUT_THREADS)
endif()

add_executable(cpp_test main.cpp tasks_test.cpp exceptions_test.cpp)
target_link_libraries(cpp_test PRIVATE corort)
# Unoptimised code is what shows that nothing counts on a tail call, and it is quick to compile.
target_compile_options(cpp_test PRIVATE -O0)
# Games turn these on, and the header is compiled with a game's flags.
target_compile_options(cpp_test PRIVATE -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast)
add_test(NAME cpp/header COMMAND cpp_test)
set_tests_properties(cpp/header PROPERTIES TIMEOUT 300)
