#!/usr/bin/env bash
# scripts/lint.sh [format|layers|tidy|luacheck|annotations|shell|workflows]... [PATH...]
# Runs the named checks, or all of them, on the named files and folders, or on all code. Any finding fails it.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"
source "$root/scripts/lib/targets.sh"
cd "$root"

# Prints the files that match any of the patterns, each followed by a NUL.
files() {
  local pattern
  for pattern; do find "${paths[@]}" -type f -name "$pattern" -print0; done
}

check_format() {
  need clang-format
  files '*.c' '*.h' '*.cpp' '*.hpp' | xargs -0 -r clang-format --dry-run --Werror
}

check_layers() {
  need lua
  lua5.4 scripts/lib/layers.lua "$root"
}

check_tidy() {
  need "${test_tools[@]}" clang clang-tidy sdl2 physfs box2d
  configure lint -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug
  build lint corort_embedded
  local lua private=()
  lua=$(sed -n 's/^CORORT_LUA_INCLUDE_DIR:PATH=//p' "$builds/lint/CMakeCache.txt")
  # One file needs Lua's private headers, which come from Debian's source package.
  if can_use_apt; then private=("--extra-arg=-idirafter$(cached lua5.4-source unpack_source lua5.4)/src"); fi
  # Files outside this build (package consumers, fuzz targets) borrow a neighbour's flags, and need these too.
  # The analyzer's default of 225,000 nodes a function would take most of CI's time.
  files '*.c' '*.cpp' | xargs -0 -r -n 1 -P "$jobs" clang-tidy --quiet -p "$builds/lint" \
    --extra-arg=-fno-caret-diagnostics --extra-arg="-I$root/include" --extra-arg="-I$root/src" \
    --extra-arg="-isystem$lua" "${private[@]}" --extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=40000}
}

check_luacheck() {
  need luacheck
  files '*.lua' '*.rockspec' .luacheckrc | xargs -0 -r luacheck --quiet
}

check_annotations() {
  local server prefix
  if ! server=$(command -v lua-language-server); then
    prefix=$(conda_prefix lua-language-server=3.17.1)
    server=$prefix/bin/lua-language-server
  fi
  quietly "$server" --check "$root" --checklevel Warning --configpath "$root/.luarc.json" \
    --logpath "$builds/lua-language-server/log" --metapath "$builds/lua-language-server/meta"
}

check_shell() {
  need shellcheck
  files '*.sh' run | xargs -0 -r shellcheck --external-sources --source-path=scripts --source-path=scripts/lib --source-path=SCRIPTDIR
}

check_workflows() {
  local linter prefix
  need shellcheck # actionlint gives it the steps' scripts
  if ! linter=$(command -v actionlint); then
    prefix=$(conda_prefix actionlint=1.7.12)
    linter=$prefix/bin/actionlint
  fi
  find "${paths[@]}" -type f -path '*.github/workflows/*.yml' -print0 | xargs -0 -r "$linter"
}

checks=() paths=()
for argument; do
  if declare -F "check_$argument" >/dev/null; then
    checks+=("$argument")
  elif [[ -e $argument ]]; then
    paths+=("$argument")
  else
    die "'$argument' is neither a path in the repository nor one of: format layers tidy luacheck annotations shell workflows"
  fi
done
((${#checks[@]})) || checks=(format layers luacheck annotations shell workflows tidy)
((${#paths[@]})) || paths=(include src scripts tests examples .ci .github .luacheckrc)

run_each check_ "${checks[@]}"
