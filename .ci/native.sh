#!/usr/bin/env bash
# .ci/native.sh [CMAKE OPTION...]
# Builds with this system's own compiler and CORORT_FETCH, installs, and runs hosts, the examples and the Lua suites.
# It is for Windows and macOS, where .ci/run cannot work, so it needs only CMake and a bash as old as 3.2.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

root=$(pwd -W 2>/dev/null || pwd) # Git's bash gives a path that Windows programs understand only with -W
folder=${CORORT_BUILDS:-$root/build}/native
bin=$folder/prefix/bin
failures=0

fail() {
  printf 'FAILED: %s\n' "$*" >&2
  failures=$((failures + 1))
}

# build SOURCE FOLDER [CMAKE OPTION...]
build() {
  cmake -S "$1" -B "$2" -DCMAKE_BUILD_TYPE=Release "${@:3}"
  cmake --build "$2" --config Release --parallel "${CORORT_JOBS:-3}"
}

build . "$folder/corort" -DCORORT_FETCH=ON -DBUILD_TESTING=OFF "$@"
cmake --install "$folder/corort" --config Release --prefix "$folder/prefix"
# The hosts go beside the DLLs, where Windows looks for those.
build tests/package/find_package "$folder/hosts" "-DCMAKE_PREFIX_PATH=$folder/prefix" \
  "-DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE=$bin"

for program in corort game game_shared game_cpp; do
  output=$("$bin/$program" tests/package/sources/game.lua 2>&1 | tr -d '\r') || output+=" (status $?)"
  [[ $output == "answer 42" ]] || fail "$program: $output"
done

for script in examples/*.lua; do
  cmake "-DCORORT=$bin/corort" "-DSCRIPT=$root/$script" -DFPS=60 \
    "-DEXPECTED=$root/tests/examples/expected/$(basename "$script" .lua).txt" -P tests/examples/check_output.cmake ||
    fail "$script"
done

# This loop stands in for tests/lua/run.lua, whose commands Lua would give to cmd.exe on Windows.
export CORORT_TEST_SCALE=${CORORT_TEST_SCALE:-0.05} CORORT_TEST_WATCHDOG=${CORORT_TEST_WATCHDOG:-0.4}
child=$root/tests/lua/child.lua
for suite in "$root"/tests/lua/*_test.lua; do
  echo "${suite##*/}"
  listing=$("$bin/corort" --fast "$child" "$suite" threads) || { fail "$suite cannot be listed"; continue; }
  # Unlike a tab, this separator keeps an empty field.
  while IFS='|' read -r number options name; do
    # shellcheck disable=SC2086 # the options are several words
    output=$("$bin/corort" --fast --frames 2000000 $options "$child" "$suite" threads "$number" 2>&1 </dev/null) ||
      output+=" (status $?)"
    [[ $output == passed ]] || fail "${suite##*/}: $name: $output"
  done <<<"${listing//$'\t'/|}"
done

echo "$failures failed"
((failures == 0))
