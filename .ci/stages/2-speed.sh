# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# Speed, by instruction counts, since times vary too much to assert.

stage speed valgrind
stage_speed() {
  if [[ $(uname -sm) != "Linux x86_64" ]]; then
    say "skipped: the recorded counts are those of x86-64 Linux"
    return
  fi
  configure test -DBUILD_TESTING=ON "$strict"
  build test corort_cli bench_calls
  lua5.4 tests/bench/guard.lua "$builds/test"
}
