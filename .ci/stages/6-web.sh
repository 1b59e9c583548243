# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# The playground, used in headless Chromium and Firefox. Its screenshots are left in build/screenshots.

# shellcheck source=../../examples/web/site.sh
source "$root/examples/web/site.sh"

stage web chromium firefox
stage_web() {
  use_target wasm
  # The wasm stage has built the library already, unless this one is run alone.
  [[ -f $builds/wasm/configured-with ]] || configure wasm "${target[@]}" "$strict"
  make_site wasm
  say "the playground is $(for file in "$site"/*; do gzip -9nc "$file"; done | wc -c) bytes gzipped"
  rm -rf "$builds/screenshots"
  CORORT_SITE=$site CORORT_SCREENSHOTS=$builds/screenshots node --test-reporter=spec tests/web/playground_test.mjs
}
