# Keeps the library small. docs/building.md has the limits, which CI holds.

# Most of the library runs seldom: when a runtime opens, something fails or a developer looks inside. Those files are
# compiled for size, which also leaves out Lua's shortcuts. The files here run for each task, timer, tween, message or
# saved value, and are compiled for speed, though not with -O3, which adds much code and little speed. internals.c and
# vm.c must stay in the list, since they set up the shortcuts for the others.
set(corort_hot_files
  "api/(call|ids|natives|scopes|signals|start|timers|values)"
  "base/(address_table|memory|pool|slab)"
  "lua/jobs/(job|mail|patches|worker)"
  "lua/kinds/(channel|channel_queue|combinator|combinator_entry|condition|host|promise|scope|signal|timer)"
  "lua/kinds/(native/(ids|native_task|waits)|task/.*|tween/(arguments|index|lifetime|move|native|play|steps|values))"
  "lua/runtime/(birth|ending|handle|methods|outcome|passes|release|turn|wait_call|waiting)"
  "lua/share/(data_hash|decode|encode)"
  "lua/vm/(anchors|arguments|block_cache|errors|guard|internals|pack|sites|vm)"
  "lua/vm/live/graph_.*"
  "parts/savegame/hashes"
  "parts/rewind/(arena|images)"
  "parts/saves/(reader|writer)"
  "scheduler/.*"
  "work/(channel|hub|job|message)")

if(NOT MSVC)
  set(for_speed "$<CONFIG:Release,RelWithDebInfo>")
  set(cold_sources ${corort_sources})
  list(FILTER cold_sources INCLUDE REGEX "/src/")
  foreach(hot IN LISTS corort_hot_files)
    list(FILTER cold_sources EXCLUDE REGEX "/src/${hot}\\.c$")
  endforeach()
  target_compile_options(corort_objects PRIVATE "$<${for_speed}:-O2>")
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    target_compile_options(corort_objects PRIVATE
      "$<${for_speed}:-fno-reorder-blocks-and-partition;-fno-align-jumps;-fno-align-labels>")
  endif()
  set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS "$<${for_speed}:-Os>")
endif()

# Unwind tables are a quarter of a MinSizeRel library. A Lua that was compiled as C++ needs them, because its errors
# are exceptions that pass through our functions. So they go only if Lua's library is at hand, and throws nothing.
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF" AND NOT CORORT_LUA_TARGET AND EXISTS "${CORORT_LUA_LIBRARY}")
  file(STRINGS "${CORORT_LUA_LIBRARY}" lua_throws REGEX "__cxa_throw" LIMIT_COUNT 1)
  if(NOT lua_throws)
    target_compile_options(corort_objects PRIVATE "$<$<CONFIG:MinSizeRel>:-fno-asynchronous-unwind-tables;-fno-unwind-tables>")
  endif()
endif()

# Merging the objects keeps every function that is not static. A section for each lets the linker drop those that only
# a missing part would call.
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  set(corort_sections "$<$<CONFIG:MinSizeRel>:-ffunction-sections;-fdata-sections>")
  target_compile_options(corort_objects PRIVATE "${corort_sections}")
  add_link_options("$<$<CONFIG:MinSizeRel>:LINKER:--gc-sections>")
endif()
