# A whole day, in frames of a second so that it is quick. Instrumented builds get a part of it.
set(hours 24)
if(CORORT_INSTRUMENTED OR CMAKE_BUILD_TYPE STREQUAL "Debug")
  set(hours 4)
endif()
add_test(NAME soak/day COMMAND corort_cli --fast --fps 1 --seed 1 "${CMAKE_CURRENT_SOURCE_DIR}/day.lua" ${hours})
