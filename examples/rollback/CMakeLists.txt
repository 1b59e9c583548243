add_executable(host_rollback main.c assets.c peer.c)
target_link_libraries(host_rollback PRIVATE corort::corort)
