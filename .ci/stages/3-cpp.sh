# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# The C++ header with each compiler, with and without exceptions, and on a Lua that was built as C++.

# test_cpp LUA COMPILER FLAG...: LUA is a name that pkg-config knows.
test_cpp() {
  local lua=$1 program=$builds/cpp/cpp_test flags
  shift
  say "$* on $lua"
  read -ra flags <<<"$(pkg-config --cflags --libs "$lua" libuv)"
  [[ $1 != clang++ ]] || flags+=(-Wshadow-all)
  # Lua's macros have casts of the old style, so its headers count as the system's.
  "$@" -std=c++20 -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast -Werror \
    "-I$root/include" "$root"/tests/cpp/*.cpp "$builds/cpp/libcorort.a" "${flags[@]/#-I/-isystem}" -o "$program"
  "$program"
}

stage cpp c++ clang libfuzzer # which brings Clang's sanitizers
stage_cpp() {
  local sanitized=(-O0 "-fsanitize=address,undefined" -fno-sanitize-recover=all)
  configure cpp "${unoptimized[@]}" -DBUILD_TESTING=OFF -DCORORT_BUILD_EXAMPLES=OFF -DCORORT_NO_POOL=ON
  build cpp libcorort.a # `corort` is also the program's file
  test_cpp lua5.4-c++ g++ "${sanitized[@]}"
  test_cpp lua5.4 g++ -O2 -fno-exceptions -fno-rtti
  # Clang 14 cannot compile a coroutine under -fsanitize=function.
  test_cpp lua5.4 clang++ "${sanitized[@]}" -fno-sanitize=function -fno-exceptions
  test_cpp lua5.4-c++ clang++ -O2
}
