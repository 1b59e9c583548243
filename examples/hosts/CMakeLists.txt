# Each host takes the path of its script: `host_minimal minimal.lua`.
foreach(host minimal entities)
  add_executable(host_${host} ${host}.c)
  target_link_libraries(host_${host} PRIVATE corort::corort)
endforeach()

# This one has no script.
if(corort_has_cpp)
  add_executable(host_fade_loop fade_loop.cpp)
  target_link_libraries(host_fade_loop PRIVATE corort::corort)
endif()

# These use libuv themselves.
if(CORORT_THREADS)
  foreach(host borrowed server job_system)
    add_executable(host_${host} ${host}.c)
    target_link_libraries(host_${host} PRIVATE corort::corort corort::uv ${corort_math})
  endforeach()
endif()
