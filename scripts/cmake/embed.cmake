# cmake -DINPUT=file -DOUTPUT=file -P embed.cmake: writes a file's bytes as the inside of a C array initialiser.
file(READ "${INPUT}" hex HEX)
string(REPEAT "[0-9a-f]" 32 sixteen_bytes)
string(REGEX REPLACE "(${sixteen_bytes})" "\\1\n" hex "${hex}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
string(REGEX REPLACE ",\n?$" "" bytes "${bytes}")
file(WRITE "${OUTPUT}" "${bytes}\n")
