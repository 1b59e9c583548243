# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# The web.

# check_download BUILD LIMIT
check_download() {
  local bytes
  bytes=$(($(gzip -9nc "$builds/$1/corort.wasm" | wc -c) + $(gzip -9nc "$builds/$1/corort.js" | wc -c)))
  say "$1: corort.wasm, with Lua, and its JavaScript are $bytes bytes gzipped, and may be $2"
  ((bytes <= $2)) || die "that is too large"
}

stage wasm
stage_wasm() {
  sample 4
  # Linking for size is slow, so only the program, which asks for it, is.
  local for_size=("$strict" -DCMAKE_BUILD_TYPE=MinSizeRel "-DCMAKE_C_FLAGS_MINSIZEREL=-Oz -DNDEBUG"
    -DCMAKE_EXE_LINKER_FLAGS_MINSIZEREL=-O1)
  test_on_target wasm "${for_size[@]}"
  check_download wasm 440000
  configure wasm-core "${target[@]}" "${for_size[@]}" "${no_parts[@]}" -DBUILD_TESTING=OFF
  build wasm-core corort_cli
  check_download wasm-core 250000
}
