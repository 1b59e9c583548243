# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# The build for consoles and the web.

stage nothreads
stage_nothreads() {
  configure nothreads "${unoptimized[@]}" -DCORORT_THREADS=OFF -DCORORT_SHORTCUTS=OFF
  build nothreads
  local needed threads='^(uv_|pthread_|thrd_|mtx_|cnd_|sem_|posix_spawn|fork$)'
  local signals='^(sig[a-z]+|signal|raise|kill|alarm|setitimer|timer_create)$'
  needed=$(nm -u "$builds/nothreads/libcorort.a" | awk '{ sub(/@.*/, "", $2); print $2 }')
  grep -q '^lua_resume$' <<<"$needed" || die "nm does not show what the library needs"
  ! grep -E "$threads|$signals" <<<"$needed" || die "the library needs the functions above"
  ! nm -u "$builds/nothreads/corort" | awk '{ print $2 }' | grep -E "$threads" || die "the program needs the functions above"
  sample 2
  CORORT_TEST_SCALE=0.1 CORORT_TEST_WATCHDOG=0.3 \
    run_tests nothreads -R '^(lua|cli|examples|input|manual|api|hosts|faults/threads)'
  run_cases "$builds/nothreads/corort"
}
