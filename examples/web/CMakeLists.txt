# The playground's host. site.sh puts the page round it.
add_library(playground_objects OBJECT EXCLUDE_FROM_ALL host/host.c host/paint.c)
target_link_libraries(playground_objects PUBLIC corort::corort)
if(NOT EMSCRIPTEN)
  return()
endif()

set(host "${CMAKE_CURRENT_SOURCE_DIR}/host")
set(scripts canvas.lua driver.lua storage.lua tree.lua)
set(exports start push_number push_string call step count take restore)
list(TRANSFORM exports PREPEND _host_)
list(APPEND exports _corort_snapshot_size _corort_snapshot_free _malloc _free)
list(JOIN exports "," exports)

set(CMAKE_EXE_LINKER_FLAGS -Wno-version-check) # in place of the toolchain's, which are for node
add_executable(playground EXCLUDE_FROM_ALL)
set_target_properties(playground PROPERTIES OUTPUT_NAME host SUFFIX .mjs LINK_DEPENDS "${host}/imports.js")
target_link_libraries(playground PRIVATE playground_objects)
target_link_options(playground PRIVATE --no-entry -sENVIRONMENT=worker -sDYNAMIC_EXECUTION=0
  "-sEXPORTED_FUNCTIONS=${exports}" -sEXPORTED_RUNTIME_METHODS=stringToNewUTF8,lengthBytesUTF8
  "--js-library=${host}/imports.js")
foreach(script IN LISTS scripts)
  target_link_options(playground PRIVATE "--embed-file=${host}/${script}@/${script}")
  set_property(TARGET playground APPEND PROPERTY LINK_DEPENDS "${host}/${script}")
endforeach()
