#!/usr/bin/env bash
# scripts/bench.sh [publish] [SECTION...]
#   Builds a release, runs the benchmarks in tests/bench and prints their tables. `publish` also writes them, and the
#   chart, into the manual and the README. The sections are speed, scene, garbage, jobs, rewind, savegame, saves, reloads,
#   parent, native, sleepers and scaling, and instructions, features and calls, which count under valgrind and run only
#   when named. $RUNS (5) sets how often each is run, and $BENCH_SECONDS (0.3) for how long a workload is timed.
# scripts/bench.sh web
#   Prints the playground's frame rate in headless Chromium.
# scripts/bench.sh guard | renew
#   Compares the workloads' instruction counts with tests/bench/counts.txt, or writes that file.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/common.sh"

# prepare TARGET...
prepare() {
  say "building in $builds/bench"
  configure bench -DBUILD_TESTING=ON -DCORORT_BUILD_EXAMPLES=OFF
  build bench "$@"
}

if [[ ${1:-} == web ]]; then
  source "$root/scripts/lib/targets.sh"
  # shellcheck source=../examples/web/site.sh
  source "$root/examples/web/site.sh"
  need chromium
  use_target wasm
  configure web "${target[@]}" -DBUILD_TESTING=OFF
  make_site web
  CORORT_SITE=$site CORORT_SCREENSHOTS=$builds/screenshots exec node --test-reporter=spec "$root/tests/web/frame_rate.mjs"
fi

need "${build_tools[@]}" lua c++ criterion
if [[ ${1:-} == guard || ${1:-} == renew ]]; then
  need valgrind
  prepare corort_cli bench_calls
  exec lua5.4 "$root/tests/bench/guard.lua" "$builds/bench" "$1"
fi
need luajit luv cjson
if [[ " $* " =~ \ (instructions|features|calls)\  ]]; then need valgrind; fi
prepare corort_cli bench_{floor,host,native,coroutines,calls,rewind}
exec lua5.4 "$root/tests/bench/report.lua" "$builds/bench" "$@"
