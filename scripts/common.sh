# shellcheck shell=bash
# Sourced by the other scripts: installing packages and keeping build folders up to date.
# Everything here writes to stderr, so a script's own output stays clean.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
builds=${CORORT_BUILDS:-$root/build}
jobs=${CORORT_JOBS:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}

say() { printf 'corort: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

# name | how to tell that it is there | apt | brew | dnf | pacman
# shellcheck disable=SC2016 # the probes are evaluated later
packages='
cc           | have_compiler "${CC:-cc}"                 | gcc libc6-dev      | gcc          | gcc               | gcc
c++          | have_compiler "${CXX:-c++}"               | g++                | gcc          | gcc-c++           | gcc
make         | have make || have ninja                   | make               | make         | make              | make
cmake        | have cmake                                | cmake              | cmake        | cmake             | cmake
pkg-config   | have pkg-config                           | pkg-config         | pkgconf      | pkgconf           | pkgconf
liblua       | have_library lua5.4 lua-5.4 lua54 lua=5.4 | liblua5.4-dev      | lua@5.4      | lua-devel         | lua54
libuv        | have_library libuv                        | libuv1-dev         | libuv        | libuv-devel       | libuv
lua          | have_lua                                  | lua5.4             | lua@5.4      | lua               | lua54
luajit       | have luajit                               | luajit             | luajit       | luajit            | luajit
luv          | have_luv                                  | lua-luv            | luv          | lua-luv           | lua-luv
criterion    | have_library criterion                    | libcriterion-dev   | criterion    | criterion-devel   | criterion
git          | have git                                  | git                | git          | git               | git
jq           | have jq                                   | jq                 | jq           | jq                | jq
stb          | have_library stb                          | libstb-dev         |              | stb-devel         | stb
luarocks     | have luarocks                             | luarocks           | luarocks     | luarocks          | luarocks
dpkg-dev     | have dpkg-shlibdeps && have file          | dpkg-dev file      |              |                   |
sdl2         | have_library sdl2                         | libsdl2-dev        | sdl2         | SDL2-devel        | sdl2
xvfb         | have xvfb-run && have xauth               | xvfb xauth         |              | xorg-x11-server-Xvfb | xorg-server-xvfb
xdotool      | have xdotool                              | xdotool            |              | xdotool           | xdotool
ninja        | have ninja                                | ninja-build        | ninja        | ninja-build       | ninja
clang        | have clang                                | clang              | llvm         | clang             | clang
libfuzzer    | have_libfuzzer                            | libclang-rt-dev    | llvm         | compiler-rt       | compiler-rt
clang-format | have clang-format                         | clang-format       | clang-format | clang-tools-extra | clang
clang-tidy   | have clang-tidy                           | clang-tidy         | llvm         | clang-tools-extra | clang
luacheck     | have luacheck                             | lua-check          | luacheck     | luacheck          | luacheck
shellcheck   | have shellcheck                           | shellcheck         | shellcheck   | ShellCheck        | shellcheck
valgrind     | have valgrind                             | valgrind           |              | valgrind          | valgrind
gcovr        | have gcovr                                | gcovr              | gcovr        | gcovr             | gcovr
'

have() { command -v "$1" >/dev/null; }

# $1 may hold several words, as in CC="ccache gcc".
have_compiler() { echo '#include <stdio.h>' | $1 -E - &>/dev/null; }

have_lua() { have lua5.4 || have lua-5.4 || have lua54 || [[ $(lua -v 2>&1) == "Lua 5.4"* ]]; }

have_luv() { lua5.4 -l luv -e "" &>/dev/null; }

have_libfuzzer() { compgen -G "$(clang --print-runtime-dir 2>/dev/null)/libclang_rt.fuzzer*" >/dev/null; }

# True if pkg-config knows any of the names. NAME=VERSION also asks for the start of the version.
have_library() {
  local name version
  for name; do
    version=$(pkg-config --modversion "${name%=*}" 2>/dev/null) || continue
    [[ $name != *=* || $version == "${name#*=}"* ]] && return 0
  done
  return 1
}

package_field() { awk -F' +[|]( |$)' -v name="$1" -v field="$2" '$1 == name { print $field }' <<<"$packages"; }

# Prints those of the names that are not installed.
missing() {
  local name probe
  for name; do
    probe=$(package_field "$name" 2)
    [[ $probe ]] || die "scripts/common.sh lists no package called $name"
    eval "$probe" || echo "$name"
  done
}

# package_names FIELD NAME...: what one package manager calls them, on one line.
package_names() {
  local field=$1 name
  shift
  for name; do package_field "$name" "$field"; done | sort -u | xargs
}

can_use_apt() { have apt-get && have dpkg; }

apt_install() {
  local names sudo=()
  read -ra names <<<"$(package_names 3 "$@")"
  if ((EUID != 0)); then
    have sudo || die "packages are missing and there is no sudo. As root, run: apt-get install ${names[*]}"
    sudo=(sudo)
  fi
  say "installing ${names[*]} with ${sudo[*]:+sudo }apt-get"
  "${sudo[@]}" apt-get -qq update </dev/null >&2 || say "apt-get update failed; trying the package lists as they are"
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${names[@]}" \
    </dev/null >&2 || die "could not install ${names[*]}"
}

print_install_commands() {
  printf '  macOS:  brew install %s\n  Fedora: sudo dnf install %s\n  Arch:   sudo pacman -S %s\n' \
    "$(package_names 4 "$@")" "$(package_names 5 "$@")" "$(package_names 6 "$@")" >&2
}

# need NAME...: installs what is missing on Debian or Ubuntu. Elsewhere, says what to install and exits.
need() {
  local absent
  absent=$(missing "$@") || exit
  [[ $absent ]] || return 0
  read -ra absent <<<"${absent//$'\n'/ }"
  if ! can_use_apt; then
    say "some packages are missing. Install them, then run this again:"
    print_install_commands "${absent[@]}"
    exit 1
  fi
  apt_install "${absent[@]}"
}

build_tools=(cc make cmake pkg-config liblua libuv)
# shellcheck disable=SC2120 # the extra names are optional
need_build_tools() { need "${build_tools[@]}" "$@"; }

test_tools=("${build_tools[@]}" c++ lua criterion git jq)
# Not every system has these, and the tests that use them can be left out.
if can_use_apt; then test_tools+=(stb luarocks dpkg-dev); fi

# conda_prefix NAME SPEC: prints the folder that holds a conda-forge package, installing it the first time.
conda_prefix() {
  local prefix=$builds/tools/$1
  if [[ ! -x $prefix/bin/$1 ]]; then
    have micromamba || die "$2 comes from conda-forge: install micromamba, then run this again"
    say "installing $2 from conda-forge in $prefix"
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" -c conda-forge "$2" >&2 || die "could not install $2"
  fi
  echo "$prefix"
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  printf '%s\n' "$output" >&2
  return 1
}

# configure NAME [CMAKE OPTION...]: sets up $builds/NAME, afresh if the options or the source folder changed.
configure() {
  local folder=$builds/$1 generator=()
  shift
  [[ -f $folder/configured-with && $(<"$folder/configured-with") == "$root $folder $*" ]] && return
  if have ninja; then generator=(-G Ninja); fi
  rm -rf "$folder/CMakeCache.txt" "$folder/configured-with"
  quietly cmake -S "$root" -B "$folder" ${generator[@]+"${generator[@]}"} "$@" || die "CMake could not configure $folder"
  echo "$root $folder $*" >"$folder/configured-with"
}

# build NAME [TARGET...]
build() {
  local folder=$builds/$1
  shift
  quietly cmake --build "$folder" -j "$jobs" --target "${@:-all}" || die "the build in $folder failed"
}

# run_tests NAME [CTEST OPTION...]. Selecting no test is a failure.
run_tests() {
  local folder=$builds/$1
  shift
  # Under Criterion a leak fails a test only if it aborts.
  ASAN_OPTIONS=abort_on_error=1:${ASAN_OPTIONS:-} UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1:${UBSAN_OPTIONS:-} \
    ctest --test-dir "$folder" -j "$jobs" --output-on-failure --no-tests=error --timeout 300 "$@"
}

# run_each PREFIX NAME...: calls the function PREFIXNAME for each name, going on past failures and then naming them.
run_each() {
  local prefix=$1 name started status failed=""
  shift
  for name; do
    say "== $name"
    started=$SECONDS
    # Not `( ... ) || ...`: bash would ignore set -e inside.
    set +e
    (set -e; "$prefix$name")
    status=$?
    set -e
    ((status == 0)) || failed+=" $name"
    say "== $name: exit status $status after $((SECONDS - started)) s"
  done
  [[ -z $failed ]] || die "failed:$failed"
}
