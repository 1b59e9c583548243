# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# The library without its optional parts.

no_parts=(-DCORORT_WITH_{INPUT,RELOAD,SAVES,REWIND}"=OFF")

stage core
stage_core() {
  configure core "$strict" -DCMAKE_BUILD_TYPE=MinSizeRel -DCORORT_THREADS=OFF "${no_parts[@]}"
  build core corort_cli corort_shared corort_module parts_test twice terminal tests/api/all
  check_size "$builds/core/libcorort.so" 360000
  sample 2
  CORORT_TEST_SCALE=0.1 CORORT_TEST_WATCHDOG=0.3 CORORT_TEST_EXCEPT=$root/tests/parts/needs_parts.txt \
    run_tests core -R '^(parts|lua\.|cli\.|api/)' -E 'durable|save|hot|rewind|rollback|replay|finalizer|api/tree'

  configure core-threads "$strict" -DCMAKE_BUILD_TYPE=MinSizeRel -DBUILD_TESTING=OFF "${no_parts[@]}"
  build core-threads corort_shared
  check_size "$builds/core-threads/libcorort.so" 360000
}

# What ISO C's library, as glibc spells it, may be asked for.
iso_c='_Exit|__(ctype_b_loc|errno_location|assert_fail|stack_chk_fail)|_GLOBAL_OFFSET_TABLE_|__tls_get_addr|abort|qsort'
iso_c+='|(c|m|re)alloc|free|ceil|cos|sin|exp2?|fabs|floor|fmax|fmin|fmod|frexp|ldexp|log2?|pow|round|sqrt|trunc'
iso_c+='|f(close|error|flush|open|printf|puts|read|write)|getc|std(err|out)|v?snprintf|mem(chr|cmp|cpy|move|set)'
iso_c+='|str(chr|cmp|error|len|ncmp|spn|str)'

# As a game would build it: from the one file, with macros. Each part is left out alone, and then all are.
stage parts
stage_parts() {
  local folder=$builds/parts flags lua without macros
  lua5.4 scripts/packaging/amalgamate.lua "$folder"
  read -ra flags <<<"-std=c11 -pedantic -Wall -Wextra -Werror -I$folder $(pkg-config --cflags lua5.4)"
  read -ra lua <<<"$(pkg-config --libs lua5.4) -lm"
  for without in INPUT RELOAD SAVES REWIND "INPUT RELOAD SAVES REWIND"; do
    # shellcheck disable=SC2086 # one macro for each word
    read -ra macros <<<"-DCORORT_NO_THREADS -DCORORT_NOW=port_now -DCORORT_SLEEP=port_sleep $(printf -- '-DCORORT_WITH_%s=0 ' $without)"
    cc "${flags[@]}" "${macros[@]}" -c "$folder/corort.c" -o "$folder/corort.o"
    cc "${flags[@]}" "${macros[@]}" tests/parts/parts_test.c "$folder/corort.o" "${lua[@]}" -o "$folder/parts_test"
    "$folder/parts_test" || die "the build without $without fails"
  done
  nm -u "$folder/corort.o" | awk '{ print $2 }' >"$folder/needed"
  grep -q '^lua_resume$' "$folder/needed" || die "nm does not show what the library needs"
  ! grep -Ev "^(lua.*|port_now|port_sleep|$iso_c)\$" "$folder/needed" || die "the core needs the functions above"
}
