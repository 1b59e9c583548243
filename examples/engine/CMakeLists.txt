find_package(PhysFS QUIET)
find_package(box2d 2.4 CONFIG QUIET)
# Box2D 3 has another API.
if(NOT corort_has_cpp OR NOT PHYSFS_FOUND OR NOT TARGET box2d::box2d OR box2d_VERSION VERSION_GREATER_EQUAL 3)
  message(STATUS "Leaving out the engine example: it needs C++20, PhysFS and Box2D 2.4 "
                 "(Debian: libphysfs-dev, libbox2d-dev)")
  return()
endif()

set(game "${CMAKE_CURRENT_SOURCE_DIR}/game")
set(pak "${CMAKE_CURRENT_BINARY_DIR}/game.zip")
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${game}" "${game}/*.lua")
list(TRANSFORM scripts PREPEND "${game}/" OUTPUT_VARIABLE script_paths)
add_custom_command(OUTPUT "${pak}"
  COMMAND "${CMAKE_COMMAND}" -E tar cf "${pak}" --format=zip ${scripts}
  WORKING_DIRECTORY "${game}" DEPENDS ${script_paths} VERBATIM)
add_custom_target(host_engine_pak DEPENDS "${pak}")

add_executable(host_engine bodies.cpp entities.cpp files.cpp main.cpp suspend.cpp vec2.cpp)
add_dependencies(host_engine host_engine_pak)
target_link_libraries(host_engine PRIVATE corort::corort box2d::box2d ${PHYSFS_LIBRARY})
target_include_directories(host_engine SYSTEM PRIVATE "${PHYSFS_INCLUDE_DIR}")
