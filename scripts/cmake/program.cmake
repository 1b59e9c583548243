# The corort program. It links the objects, not the archive: the optimiser then sees the whole program, and all
# of the API is there for C modules to call.

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(corort_cli ${cli_sources})
set_target_properties(corort_cli PROPERTIES OUTPUT_NAME corort ENABLE_EXPORTS ON C_VISIBILITY_PRESET hidden)
target_link_libraries(corort_cli PRIVATE corort_objects)
target_compile_options(corort_cli PRIVATE ${corort_lto})
target_link_options(corort_cli PRIVATE ${corort_lto})

set(static_lua "")
if(CORORT_STATIC_LUA AND NOT CORORT_LUA_TARGET)
  cmake_path(REPLACE_EXTENSION CORORT_LUA_LIBRARY LAST_ONLY .a OUTPUT_VARIABLE static_lua)
endif()
if(EXISTS "${static_lua}")
  target_link_libraries(corort_cli PRIVATE "${static_lua}" m ${CMAKE_DL_LIBS})
else()
  target_link_libraries(corort_cli PRIVATE corort_lua)
endif()
