# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# Other versions of Lua.

# test_on_lua STAGE VERSION [CTEST OPTION...]
test_on_lua() {
  local prefix
  prefix=$(conda_prefix "lua=$2")
  configure "$1" "${checked[@]}" "-DCORORT_LUA_PREFIX=$prefix"
  build "$1"
  [[ $(ldd "$builds/$1/corort") == *"$prefix/lib/liblua"* ]] || die "the program does not use the Lua in $prefix"
  CORORT_TEST_SCALE=0.1 CORORT_TEST_WATCHDOG=0.3 run_tests "$1" -E "$slow_tests" "${@:3}"
}

stage lua548
stage_lua548() {
  sample 2
  local checked=("${unoptimized[@]}")
  test_on_lua lua548 5.4.8 -R '^(api/|vm/|lua\.|cli\.replay|examples/)'
}

stage lua55
stage_lua55() { test_on_lua lua55 5.5.0 -LE 'package|scripts'; }
