add_test(NAME manual/api_is_documented
  COMMAND corort_cli --fast "${CMAKE_CURRENT_SOURCE_DIR}/api_test.lua" "${PROJECT_SOURCE_DIR}")
set_tests_properties(manual/api_is_documented PROPERTIES TIMEOUT 60)

file(GLOB pages "${PROJECT_SOURCE_DIR}/*.md" "${PROJECT_SOURCE_DIR}/docs/*.md" "${PROJECT_SOURCE_DIR}/examples/*.md"
                "${PROJECT_SOURCE_DIR}/examples/*/README.md")
add_test(NAME manual/links COMMAND "${LUA54_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/links_test.lua" ${pages})
set_tests_properties(manual/links PROPERTIES TIMEOUT 60)

if(TARGET corort_module AND NOT CORORT_INSTRUMENTED)
  set(loadable_module "$<TARGET_FILE:corort_module>")
endif()

foreach(page README.md docs/tutorial.md docs/lua.md docs/input.md docs/tweens.md docs/rewind.md docs/coming-from.md
             docs/debugging.md docs/events.md docs/threads.md docs/saving.md docs/durable.md docs/hot-reload.md
             docs/engine.md)
  get_filename_component(name "${page}" NAME_WE)
  add_test(NAME "manual/${name}"
    COMMAND "${LUA54_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/run_blocks.lua"
      "$<TARGET_FILE:corort_cli>" "${PROJECT_SOURCE_DIR}/${page}" "${CMAKE_CURRENT_BINARY_DIR}/${name}.lua"
      ${loadable_module})
  set_tests_properties("manual/${name}" PROPERTIES TIMEOUT 120)
endforeach()
