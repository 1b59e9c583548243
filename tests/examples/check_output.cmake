# Runs SCRIPT under CORORT at FPS. It must exit with 0, print the text in EXPECTED, and leave stderr empty.
execute_process(COMMAND "${CORORT}" --fast --fps "${FPS}" ${THROUGH} "${SCRIPT}"
  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE errors)
if(NOT status STREQUAL "0" OR NOT errors STREQUAL "")
  message(FATAL_ERROR "${SCRIPT} ended with status ${status}:\n${errors}")
endif()

file(READ "${EXPECTED}" expected)
if(NOT output STREQUAL expected)
  message(NOTICE "--- expected\n${expected}--- printed\n${output}")
  message(FATAL_ERROR "${SCRIPT} did not print what ${EXPECTED} holds")
endif()
