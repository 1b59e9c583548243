# cmake -DINPUT=file -DOUTPUT=file -P embed.cmake: writes a Lua file, gzipped, as the inside of a C array initialiser.
# Its lines keep their numbers, but not their indentation, nor comments and annotations that nothing else shares a
# line with. So it must have no long string or long comment of several lines.
file(READ "${INPUT}" text)
if(text MATCHES "\\[=*\\[[^]\n]*\n")
  message(FATAL_ERROR "${INPUT} has a long string or comment that spans lines")
endif()
string(REGEX REPLACE "\n *(--[^\n]*)?" "\n" text "\n${text}")
string(REGEX REPLACE " ---@[^\n]*" "" text "${text}")
string(SUBSTRING "${text}" 1 -1 text)
file(WRITE "${OUTPUT}.lua" "${text}")
file(ARCHIVE_CREATE OUTPUT "${OUTPUT}.gz" PATHS "${OUTPUT}.lua" FORMAT raw COMPRESSION GZip COMPRESSION_LEVEL 9)
file(READ "${OUTPUT}.gz" hex HEX)
file(REMOVE "${OUTPUT}.lua" "${OUTPUT}.gz")
if(NOT hex MATCHES "^1f8b0800............(.*)$")
  message(FATAL_ERROR "this CMake writes a gzip header with optional fields, which src/base/inflate.c cannot skip")
endif()
set(hex "1f8b08000000000000ff${CMAKE_MATCH_1}") # This header has no time in it, so every build makes the same bytes.
string(REPEAT "[0-9a-f]" 32 sixteen_bytes)
string(REGEX REPLACE "(${sixteen_bytes})" "\\1\n" hex "${hex}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
string(REGEX REPLACE ",\n?$" "" bytes "${bytes}")
file(WRITE "${OUTPUT}" "${bytes}\n")
