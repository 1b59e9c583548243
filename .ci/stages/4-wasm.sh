# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# The web.

stage wasm
stage_wasm() {
  sample 4
  test_on_target wasm "$strict" -DCMAKE_BUILD_TYPE=MinSizeRel "-DCMAKE_C_FLAGS_MINSIZEREL=-Oz -DNDEBUG"
  local bytes glue
  bytes=$(gzip -9nc "$builds/wasm/corort.wasm" | wc -c)
  glue=$(gzip -9nc "$builds/wasm/corort.js" | wc -c)
  say "corort.wasm, with Lua, is $bytes bytes gzipped, and its JavaScript $glue"
  ((bytes + glue <= 250000)) || die "together they may have 250,000 at most"
}
