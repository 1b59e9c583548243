# Each folder registers its own tests. scripts/cmake/library.cmake and dependencies.cmake list the targets to link.

if(PKG_CONFIG_FOUND)
  pkg_check_modules(CRITERION QUIET IMPORTED_TARGET criterion)
endif()
if(NOT CRITERION_FOUND OR NOT LUA54_EXECUTABLE)
  message(FATAL_ERROR "The tests need pkg-config, Criterion and the Lua 5.4 interpreter (Debian: pkg-config, "
                      "libcriterion-dev, lua5.4). Install them, or configure with -DBUILD_TESTING=OFF.")
endif()
add_library(corort_criterion INTERFACE)
target_link_libraries(corort_criterion INTERFACE PkgConfig::CRITERION)

corort_add_subdirectories()
