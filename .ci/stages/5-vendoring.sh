# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# The ways to build corort without this system's compiler extensions, packages or CMake.

stage portable
stage_portable() {
  configure portable "$strict" -DCMAKE_BUILD_TYPE=Debug -DBUILD_TESTING=OFF -DCORORT_BUILD_EXAMPLES=OFF \
    "-DCMAKE_C_FLAGS=-DCORORT_PORTABLE -pedantic-errors -Wvla"
  build portable
  "$builds/portable/corort" --fast examples/lazy_jobs.lua | diff tests/examples/expected/lazy_jobs.txt -
}

stage fetch
stage_fetch() {
  local_sources
  local prefix=$builds/fetch/prefix game
  configure fetch "$strict" -DCMAKE_BUILD_TYPE=Debug -DBUILD_TESTING=OFF -DCORORT_FETCH=ON "${sources[@]}"
  build fetch
  rm -rf "$prefix" "$builds/fetch/game"
  quietly cmake --install "$builds/fetch" --prefix "$prefix"
  quietly cmake -S tests/package/find_package -B "$builds/fetch/game" -G Ninja "-DCMAKE_PREFIX_PATH=$prefix"
  quietly cmake --build "$builds/fetch/game"
  for game in "$prefix/bin/corort" "$builds"/fetch/game/game{,_shared,_cpp}; do
    [[ $("$game" tests/package/sources/game.lua) == "answer 42" ]] || die "$game gave the wrong answer"
    [[ $(ldd "$game") != *lib@(lua|uv)* ]] || die "$game uses a library of the system's"
  done
  [[ $("$prefix/bin/corort" - <<<"print(math.pow(2, 3))") == 8.0 ]] || die "its Lua lacks what a system's 5.4 has"
  say "the program and three hosts run on the Lua and libuv that were built with them"
}

stage amalgamation
stage_amalgamation() {
  local folder=$builds/amalgamation/vendored flags libraries
  lua5.4 scripts/packaging/amalgamate.lua "$folder"

  # As a game would: the compiler alone, with no flags of ours.
  read -ra flags <<<"-std=c11 -Wall -Wextra -Werror -I$folder $(pkg-config --cflags lua5.4 libuv)"
  read -ra libraries <<<"$(pkg-config --libs lua5.4 libuv) -pthread -lm"
  cc "${flags[@]}" -c "$folder/corort.c" -o "$folder.o"
  cc "${flags[@]}" tests/package/sources/game.c "$folder.o" "${libraries[@]}" -o "$folder-game"
  [[ $("$folder-game") == "answer 42" ]] || die "the game gave the wrong answer"
  if nm --extern-only --defined-only "$folder.o" | grep -v ' corort_'; then die "these could clash with a game's names"; fi

  configure amalgamation "${unoptimized[@]}" "-DCORORT_AMALGAMATION=$folder/corort.c"
  build amalgamation corort_cli twice tests/api/all
  sample 3
  CORORT_TEST_SCALE=0.05 CORORT_TEST_WATCHDOG=0.3 \
    run_tests amalgamation -R '^(api/|lua\.|examples/)' -E _spec # which needs the module
}

stage meson meson
stage_meson() {
  local game=$builds/meson lua
  local copy=$game/subprojects/corort
  rm -rf "$game"
  mkdir -p "$copy"
  cp tests/package/{meson/meson.build,sources/game.c} tests/parts/parts_test.c "$game"
  cp -R meson.build meson_options.txt include src scripts "$copy"

  quietly meson setup "$game/system" "$game"
  quietly ninja -C "$game/system" -j "$jobs"
  [[ $("$game/system/game") == "answer 42" ]] || die "the game gave the wrong answer"
  [[ $(ninja -C "$game/system" -n) == *"no work to do"* ]] || die "a build with no change does work"

  # generated_has TEXT: brings corort.c up to date, and looks in it.
  generated_has() {
    quietly ninja -C "$game/system" subprojects/corort/corort.c || die "corort.c was not generated"
    grep -qF "$1" "$game/system/subprojects/corort/corort.c"
  }
  echo 'int corort_added;' >"$copy/src/lua/vm/added.c"
  generated_has corort_added || die "a new file was missed"
  echo 'int corort_edited;' >"$copy/src/lua/vm/added.c"
  generated_has corort_edited || die "an edit was missed"
  rm "$copy/src/lua/vm/added.c"
  if generated_has corort_edited; then die "a file that was removed is still there"; fi
  cp "$game/system/subprojects/corort/corort.c" "$game/before.c"
  echo '-- edited' >>"$copy/src/builtin/semaphore.lua"
  generated_has corort_create
  if cmp -s "$game/before.c" "$game/system/subprojects/corort/corort.c"; then die "an edit of a Lua file was missed"; fi

  lua=$(cached lua5.4-source unpack_source lua5.4)
  cp -R "$lua/src" "$game/lua"
  quietly meson setup "$game/own" "$game" -Dcorort:{input,reload,saves,rewind,threads}=false
  quietly ninja -C "$game/own" -j "$jobs"
  "$game/own/core_test"
  [[ $(ldd "$game/own/core_test") != *lib@(lua|uv)* ]] || die "the game uses a library of the system's"
  say "a game runs on the subproject, with the system's Lua and with its own"
}

stage cpp_lua
stage_cpp_lua() {
  local folder=$builds/cpp_lua lua output
  lua=$(cached lua5.4-source unpack_source lua5.4)
  rm -rf "$folder"
  mkdir -p "$folder"
  cp -R "$lua/src" "$folder/lua"
  local command=(cmake -S tests/package/cpp_lua -B "$folder/game" -G Ninja "-DLUA_FOLDER=$folder/lua" -DCORORT_LTO=OFF)
  if output=$("${command[@]}" 2>&1); then die "a Lua with C++ linkage was accepted"; fi
  [[ $output == *'#define LUA_API extern "C"'* ]] || die "the refusal gives no remedy: $output"

  sed -i 's/^#define LUA_API\s*extern$/#ifdef __cplusplus\n#define LUA_API extern "C"\n#else\n&\n#endif/' "$folder/lua/luaconf.h"
  quietly "${command[@]}"
  quietly cmake --build "$folder/game" -j "$jobs"
  "$folder/game/cpp_test"
  say "a Lua with C++ linkage is refused, and works after the edit that the message asks for"
}
