#!/usr/bin/env bash
# Holds the promise that a program which follows the released manual keeps working. That release's examples, hosts and
# manual are taken from git, built against today's headers and library, and run with that release's own checks.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
source "$here/../../scripts/lib/common.sh"

release=f6d02ba
folder=$builds/compat
tree=$folder/tree

# Files keep their times, so that a second run compiles only what has changed.
make_tree() {
  git -C "$root" cat-file -e "$release^{commit}" || die "this needs commit $release: run git fetch --unshallow"
  rm -rf "$tree" "$folder/released"
  mkdir -p "$tree/tests" "$folder/released"
  cp -Rp "$root"/{CMakeLists.txt,include,scripts,src} "$tree"
  git -C "$root" archive "$release" README.md docs examples tests/{CMakeLists.txt,examples,hosts,manual} | tar -x -C "$tree"
  git -C "$root" archive "$release" include | tar -x -C "$folder/released"
}

# The manual's C and C++ are fragments that leave the game's own names undeclared. So each may draw only the
# diagnostics that it drew with the released headers.
check_fragments() {
  local fragment headers lua
  lua=$(sed -n 's/^CORORT_LUA_INCLUDE_DIR:PATH=//p' "$folder/build/CMakeCache.txt")
  rm -rf "$folder/fragments"
  mkdir "$folder/fragments"
  lua5.4 "$here/fragments.lua" "$folder/fragments" "$tree"/README.md "$tree"/docs/*.md
  for fragment in "$folder"/fragments/*.c*; do
    local compiler=(cc -std=c11)
    [[ $fragment == *.c ]] || compiler=(c++ -std=c++20)
    for headers in released tree; do
      LC_ALL=C "${compiler[@]}" -fsyntax-only -I"$folder/$headers/include" -I"$lua" "$fragment" 2>&1 |
        sed -nE 's/; did you mean.*//; s/^[^ ]*: (error|warning): //p' >"$fragment.$headers" || true
    done
    diff "$fragment".{released,tree} || die "${fragment##*/}, of the released manual, no longer compiles as it did"
  done
}

# Prints the exceptions' tests, having checked that each names an entry of the changelog.
list_exceptions() {
  local test entry
  while read -r test entry; do
    [[ $test != "#"* ]] || continue
    grep -qF "| **$entry" "$root/CHANGELOG.md" || die "the changelog has no entry '$entry', which $test names"
    echo "$test"
  done <"$here/exceptions.txt"
}

check_tests() {
  # These two are about the release's own pages, and the SDL host is only built.
  local test exceptions left_out='manual/links|manual/api_is_documented|hosts/sdl'
  exceptions=$(list_exceptions)
  for test in $exceptions; do
    ! run_tests compat/build -R "^$test\$" &>/dev/null || die "$test passes, and needs no exception"
    left_out+="|$test"
  done
  run_tests compat/build -E "^($left_out)\$"
}

need "${test_tools[@]}" ninja
make_tree
quietly cmake -S "$tree" -B "$folder/build" -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-O1 -DCORORT_INSTALL=OFF
quietly cmake --build "$folder/build" -j "$jobs"
check_fragments
check_tests
