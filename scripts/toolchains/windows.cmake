# Windows on x86-64, with mingw-w64. It runs under wine.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)
# Debian's wine has no preloader to keep its fixed addresses free, so a random layout may stop it from starting.
execute_process(COMMAND setarch -R true RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)
if(refused EQUAL 0)
  list(PREPEND CMAKE_CROSSCOMPILING_EMULATOR setarch -R)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/search.cmake")
