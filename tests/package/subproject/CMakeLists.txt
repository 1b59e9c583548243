# A parent that builds corort itself: from CORORT_GIT_URL, or from CORORT_FOLDER with a Lua target of its own.
cmake_minimum_required(VERSION 3.21)
project(game C)

set(BUILD_TESTING ON)

if(CORORT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(corort GIT_REPOSITORY "${CORORT_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(corort)
else()
  add_library(game_lua INTERFACE)
  target_include_directories(game_lua INTERFACE "${GAME_LUA_INCLUDE_DIR}")
  target_link_libraries(game_lua INTERFACE "${GAME_LUA_LIBRARY}" m ${CMAKE_DL_LIBS})
  set(CORORT_LUA_TARGET game_lua)
  add_subdirectory("${CORORT_FOLDER}" corort)
  if(DEFINED CORORT_LUA_INCLUDE_DIR)
    message(FATAL_ERROR "corort looked for a Lua of its own")
  endif()
endif()

if(TARGET corort_cli OR TARGET corort_criterion OR CMAKE_BUILD_TYPE)
  message(FATAL_ERROR "corort added more than its library, or changed the parent's build type")
endif()

add_executable(game ../sources/game.c)
target_link_libraries(game PRIVATE corort::corort)
