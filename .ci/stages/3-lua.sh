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

# build_odd_lua PREFIX: a Lua that works as usual, but has spare fields in its private records.
build_odd_lua() {
  local source=$1/source
  mkdir -p "$1"
  cp -R "$(cached lua5.4-source unpack_source lua5.4)" "$source"
  sed -i 's/^#define CommonHeader/& void *spare[2];/' "$source/src/lobject.h"
  sed -i 's/^  ptrdiff_t errfunc;/void *gap; &/; s/^  stringtable strt;/void *gap; &/
          s/^  struct CallInfo \*previous, \*next;/& void *gap[8];/' "$source/src/lstate.h"
  quietly make -C "$source" -j "$jobs" linux MYCFLAGS=-fPIC
  quietly make -C "$source" install "INSTALL_TOP=$1"
}

stage odd_lua
stage_odd_lua() {
  local prefix
  prefix=$(cached odd-lua-1 build_odd_lua)
  configure odd_lua "${unoptimized[@]}" "-DCORORT_LUA_PREFIX=$prefix"
  build odd_lua
  "$builds/odd_lua/tests/vm/vm_layout_test" none
  CORORT_TEST_SCALE=0.1 CORORT_TEST_WATCHDOG=0.3 CORORT_TEST_EXCEPT=$root/tests/vm/needs_layout.txt \
    run_tests odd_lua -R '^(api/|lua\.|cli\.|examples/|input/|simulation)' \
    -E 'rewind|rollback|replay|rolled_back|reloaded|savegame|_saved_|lua\.hot|api/(finalizer|foreign_resume|save)'
}
