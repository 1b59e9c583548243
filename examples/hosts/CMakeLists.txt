# Three hosts. Each takes the path of its script: `host_minimal minimal.lua`.
add_executable(host_minimal minimal.c)
target_link_libraries(host_minimal PRIVATE corort::corort)

add_executable(host_borrowed borrowed.c)
target_link_libraries(host_borrowed PRIVATE corort::corort corort::uv m)

add_executable(host_server server.c)
target_link_libraries(host_server PRIVATE corort::corort corort::uv)
