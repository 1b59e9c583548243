# shellcheck shell=bash disable=SC2034,SC2154 # .ci/run and the other files here share these variables
# What several stages use.

strict=-DCORORT_WERROR=ON
# Assertions on, and quick to compile.
checked=("$strict" -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1)
# The same, for a stage whose compiling would take longer than its tests.
unoptimized=("$strict" -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-O0)

# Acceptance material, which a clone may not have.
shared=$root/../shared
# The files of $shared/cases/next that must pass too, each without its _cases.lua.
next_cases=(defaults fault gameplay debug save engine reload tween)

# have_shared PATH: true if $shared has it. Otherwise says that what needs it is skipped.
have_shared() {
  [[ -e $shared/$1 ]] && return
  say "skipped: there is no ../shared/$1 beside this clone"
  return 1
}

# run_cases PROGRAM
run_cases() {
  have_shared cases || return 0
  local files=("$shared"/cases/*_cases.lua) name
  for name in "${next_cases[@]}"; do
    files+=("$shared/cases/next/${name}_cases.lua")
    [[ -f ${files[-1]} ]] || die "there is no ${files[-1]}"
  done
  "$shared/cases/run" "$1" "${files[@]}"
}

# check_size FILE MOST: fails if the code and constants of a library take more bytes than that.
check_size() {
  local bytes
  bytes=$(size "$1" | awk 'NR == 2 { print $1 }')
  say "$1 has $bytes bytes of code, and may have $2"
  ((bytes <= $2)) || die "the library is too large"
}
