cmake_minimum_required(VERSION 3.21)
project(game C CXX)

find_package(corort 0.2 REQUIRED)

add_executable(game ../sources/game.c)
target_link_libraries(game PRIVATE corort::corort)

add_executable(game_shared ../sources/game.c)
target_link_libraries(game_shared PRIVATE corort::shared)

add_executable(game_cpp ../sources/game.cpp)
target_link_libraries(game_cpp PRIVATE corort::corort)
