# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# The web.

stage wasm
stage_wasm() {
  sample 4
  # Linking for size is slow, so only the program, which asks for it, is.
  test_on_target wasm "$strict" -DCMAKE_BUILD_TYPE=MinSizeRel "-DCMAKE_C_FLAGS_MINSIZEREL=-Oz -DNDEBUG" \
    -DCMAKE_EXE_LINKER_FLAGS_MINSIZEREL=-O1
  local bytes glue
  bytes=$(gzip -9nc "$builds/wasm/corort.wasm" | wc -c)
  glue=$(gzip -9nc "$builds/wasm/corort.js" | wc -c)
  say "corort.wasm, with Lua, is $bytes bytes gzipped, and its JavaScript $glue"
  ((bytes + glue <= 275000)) || die "together they may have 275,000 at most"
}
