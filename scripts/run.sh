#!/usr/bin/env bash
# scripts/run.sh [OPTION...] SCRIPT.lua [ARGUMENT...]
# Installs missing packages, builds the corort program if it is out of date, and runs it with these arguments.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

need_build_tools
[[ -x $builds/run/corort ]] || say "building in $builds/run"
mkdir -p "$builds"
(
  # Two runs at once must not build in the same folder.
  if have flock; then flock 9; fi
  configure run -DBUILD_TESTING=OFF -DCORORT_BUILD_EXAMPLES=OFF
  build run corort_cli
) 9>"$builds/run.lock"
exec "$builds/run/corort" "$@"
