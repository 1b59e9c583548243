# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# Builds that look for faults of memory and threads.

stage asan sdl2 xvfb xdotool
stage_asan() {
  configure asan "${checked[@]}" -DCORORT_SANITIZE=address,undefined
  build asan
  local left_out="$slow_tests|^growth|^cli.(runaways|saves)"
  [[ -z ${CORORT_CI_WHOLE:-} ]] || left_out=^growth
  sample 2
  CORORT_TEST_SCALE=0.1 CORORT_TEST_WATCHDOG=0.5 run_tests asan -E "$left_out"
}

stage tsan
stage_tsan() {
  configure tsan "${checked[@]}" -DCORORT_SANITIZE=thread -DCORORT_SHORTCUTS=OFF
  build tsan tests/threads/all
  run_tests tsan -L '^threads$'
}

stage valgrind valgrind
stage_valgrind() {
  configure valgrind "${checked[@]}" -DCORORT_NO_POOL=ON
  build valgrind corort_cli simulation thread_orders
  local valgrind=(valgrind -q --error-exitcode=99 --leak-check=full --fair-sched=yes --read-inline-info=no
    "--suppressions=$root/scripts/valgrind.supp")
  "${valgrind[@]}" "$builds/valgrind/tests/simulation/simulation" 1 8 | tail -n 1
  "${valgrind[@]}" "$builds/valgrind/tests/threads/thread_orders" 1 10 2
  # Each case is a process, which valgrind is slow to start.
  CORORT_TEST_SCALE=0.02 CORORT_TEST_WRAPPER=${valgrind[*]} \
    run_tests valgrind -L '^lua$' -R "${CORORT_VALGRIND_TESTS:-reentrancy}"
}

stage fuzz clang libfuzzer
stage_fuzz() {
  configure fuzz "${checked[@]}" -DCMAKE_C_COMPILER=clang -DCORORT_FUZZ=ON
  build fuzz tests/fuzz/all
  run_tests fuzz -L '^fuzz$'
}
