# cmake -DINPUT=file -DOUTPUT=file -P embed.cmake: writes a Lua file as the inside of a C array initialiser.
# Its lines keep their numbers, but not their indentation, nor comments and annotations that nothing else shares a
# line with. So it must have no long string or long comment of several lines.
file(READ "${INPUT}" text)
if(text MATCHES "\\[=*\\[[^]\n]*\n")
  message(FATAL_ERROR "${INPUT} has a long string or comment that spans lines")
endif()
string(REGEX REPLACE "\n *(--[^\n]*)?" "\n" text "\n${text}")
string(REGEX REPLACE " ---@[^\n]*" "" text "${text}")
string(SUBSTRING "${text}" 1 -1 text)
string(HEX "${text}" hex)
string(REPEAT "[0-9a-f]" 32 sixteen_bytes)
string(REGEX REPLACE "(${sixteen_bytes})" "\\1\n" hex "${hex}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
string(REGEX REPLACE ",\n?$" "" bytes "${bytes}")
file(WRITE "${OUTPUT}" "${bytes}\n")
