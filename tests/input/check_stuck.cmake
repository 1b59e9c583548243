# SCRIPT must get its scripted input, and then be reported as stuck at its last wait.
execute_process(COMMAND "${CORORT}" --fast "${SCRIPT}" RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE errors)
if(NOT status STREQUAL "3" OR NOT output STREQUAL "double tap\n" OR NOT errors MATCHES "stuck\\.lua:8")
  message(FATAL_ERROR "expected status 3 and a report of line 8, got status ${status}:\n${output}${errors}")
endif()
