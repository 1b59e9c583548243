# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# The build that users get.

stage test sdl2 xvfb xdotool physfs box2d
stage_test() { CORORT_TEST_REPLAYS=20 scripts/test.sh "$strict" --all; }

stage size
stage_size() {
  configure test -DBUILD_TESTING=ON "$strict"
  build test corort_shared
  check_size "$builds/test/libcorort.so" 1100000
}

stage cases
stage_cases() {
  have_shared cases || return 0
  configure test -DBUILD_TESTING=ON "$strict"
  build test corort_cli
  run_cases "$builds/test/corort"
  have_shared games || return 0
  "$shared/games/resume" "$builds/test/corort" "$shared/games/village/main.lua"
}

stage puzzle
stage_puzzle() {
  have_shared puzzle || return 0
  local stamp=$shared/puzzle/stamp.png output
  configure test -DBUILD_TESTING=ON "$strict"
  build test corort_cli puzzle_image
  output=$(LUA_CPATH_5_4="$builds/test/examples/puzzle/?.so" \
    "$builds/test/corort" --fast examples/puzzle/puzzle.lua "$stamp" "$stamp" "$builds/stamp-pieces")
  echo "$output"
  [[ $output == "59 pieces "* ]] || die "the stamp has 59 pieces"
}

stage compat
stage_compat() { tests/compat/check.sh; }
