# shellcheck shell=bash disable=SC2154 # common.sh sets the variables
# Part of common.sh: what the scripts need from the system, and installing it.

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
cjson        | lua5.4 -l cjson -e "" &>/dev/null         | lua-cjson          |              | lua-cjson         |
criterion    | have_library criterion                    | libcriterion-dev   | criterion    | criterion-devel   | criterion
git          | have git                                  | git                | git          | git               | git
jq           | have jq                                   | jq                 | jq           | jq                | jq
libedit      | have_library libedit                      | libedit-dev        |              | libedit-devel     | libedit
stb          | have_library stb                          | libstb-dev         |              | stb-devel         | stb
busted       | lua5.4 -l busted.runner -e "" &>/dev/null | lua-busted         |              |                   | lua-busted
luarocks     | have luarocks                             | luarocks           | luarocks     | luarocks          | luarocks
dpkg-dev     | have dpkg-shlibdeps && have file          | dpkg-dev file      |              |                   |
sdl2         | have_library sdl2                         | libsdl2-dev        | sdl2         | SDL2-devel        | sdl2
physfs       | have_library physfs                       | libphysfs-dev      | physfs       | physfs-devel      | physfs
box2d        | have_library box2d=2.4                    | libbox2d-dev       |              | Box2D-devel       |
xvfb         | have xvfb-run && have xauth               | xvfb xauth         |              | xorg-x11-server-Xvfb | xorg-server-xvfb
xdotool      | have xdotool                              | xdotool            |              | xdotool           | xdotool
npm          | have npm                                  | npm                | node         | npm               | npm
chromium     | have chromium                             | chromium           |              | chromium          | chromium
firefox      | have firefox-esr || have firefox          | firefox-esr        |              | firefox           | firefox
ninja        | have ninja                                | ninja-build        | ninja        | ninja-build       | ninja
meson        | have meson                                | meson              | meson        | meson             | meson
clang        | have clang                                | clang              | llvm         | clang             | clang
libfuzzer    | have_libfuzzer                            | libclang-rt-dev    | llvm         | compiler-rt       | compiler-rt
clang-format | have clang-format                         | clang-format       | clang-format | clang-tools-extra | clang
clang-tidy   | have clang-tidy                           | clang-tidy         | llvm         | clang-tools-extra | clang
luacheck     | have luacheck                             | lua-check          | luacheck     | luacheck          | luacheck
shellcheck   | have shellcheck                           | shellcheck         | shellcheck   | ShellCheck        | shellcheck
valgrind     | have valgrind                             | valgrind           |              | valgrind          | valgrind
gcovr        | have gcovr                                | gcovr              | gcovr        | gcovr             | gcovr
gcc-arm64    | have_compiler aarch64-linux-gnu-gcc       | gcc-aarch64-linux-gnu libc6-dev-arm64-cross |  |  |
gcc-x86      | have_compiler i686-linux-gnu-gcc          | gcc-i686-linux-gnu libc6-dev-i386-cross     |  |  |
mingw        | have x86_64-w64-mingw32-g++-posix         | g++-mingw-w64-x86-64-posix                  |  |  |
musl         | have musl-gcc                             | musl-tools         |              | musl-gcc          | musl
qemu         | have qemu-aarch64                         | qemu-user          |              | qemu-user         | qemu-user
wine         | have wine && have wineboot                | wine wine64        |              | wine              | wine
'

have() { command -v "$1" >/dev/null; }

# $1 may hold several words, as in CC="ccache gcc".
have_compiler() { $1 -E - <<<'#include <stdio.h>' &>/dev/null; }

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
    [[ $probe ]] || die "scripts/lib/packages.sh lists no package called $name"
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

# consent QUESTION: asks if there is a terminal to ask on, and is false unless the answer is yes.
consent() {
  local answer from=0 to=2
  [[ -z ${CORORT_ASSUME_YES:-} && (-t 0 || -t 2) ]] || return 0
  [[ -t 0 ]] || from=2
  [[ -t 2 ]] || to=0
  printf 'corort: %s [y/N] ' "$1" >&"$to"
  read -r answer <&"$from" && [[ $answer == [yY] || $answer == [yY][eE][sS] ]]
}

apt_install() {
  local names sudo=()
  read -ra names <<<"$(package_names 3 "$@")"
  if ((EUID != 0)); then
    have sudo || die "packages are missing and there is no sudo. As root, run: apt-get install ${names[*]}"
    sudo=(sudo)
  fi
  say "packages are missing. About to run with root rights${sudo[*]:+, through sudo}:"
  printf '  apt-get update\n  apt-get install --no-install-recommends %s\n' "${names[*]}" >&2
  consent "Install ${names[*]} as root?" || die "nothing was installed"
  "${sudo[@]}" apt-get -qq update </dev/null >&2 || say "apt-get update failed; trying the package lists as they are"
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${names[@]}" \
    </dev/null >&2 || die "could not install ${names[*]}"
}

brew_install() {
  local names
  read -ra names <<<"$(package_names 4 "$@")"
  say "packages are missing. About to run: brew install ${names[*]}"
  consent "Install ${names[*]}?" || die "nothing was installed"
  brew install "${names[@]}" </dev/null >&2 || die "could not install ${names[*]}"
}

# Homebrew keeps lua@5.4 out of the usual search paths.
if ! can_use_apt && have brew; then
  brew_lua=$(brew --prefix)/opt/lua@5.4
  export PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$brew_lua/lib/pkgconfig PATH=$PATH:$brew_lua/bin
fi

print_install_commands() {
  printf '  macOS:  brew install %s\n  Fedora: sudo dnf install %s\n  Arch:   sudo pacman -S %s\n' \
    "$(package_names 4 "$@")" "$(package_names 5 "$@")" "$(package_names 6 "$@")" >&2
}

can_use_brew() {
  local name
  have brew || return 1
  for name; do [[ $(package_names 4 "$name") ]] || return 1; done
}

# need NAME...: installs what is missing with apt or Homebrew. Elsewhere, says what to install and exits.
need() {
  local absent
  absent=$(missing "$@") || exit
  [[ $absent ]] || return 0
  read -ra absent <<<"${absent//$'\n'/ }"
  if can_use_apt; then
    apt_install "${absent[@]}"
  elif can_use_brew "${absent[@]}"; then
    brew_install "${absent[@]}"
  else
    say "these are missing: ${absent[*]}. Install them, then run this again:"
    print_install_commands "${absent[@]}"
    exit 1
  fi
}

build_tools=(cc make cmake pkg-config liblua libuv)
# shellcheck disable=SC2120 # the extra names are optional
need_build_tools() { need "${build_tools[@]}" "$@"; }

test_tools=("${build_tools[@]}" c++ lua criterion git jq)
# Not every system has these, and the tests that use them can be left out.
if can_use_apt; then test_tools+=(valgrind stb libedit luarocks busted dpkg-dev); fi

# cached NAME COMMAND...: prints the folder $cache/NAME. The first time, COMMAND fills it, with the folder as its last
# argument. One that was interrupted starts again.
cached() {
  local folder=$cache/$1 status
  shift
  if [[ ! -e $folder/.complete ]]; then
    mkdir -p "$cache"
    (
      if have flock; then flock 9; fi
      [[ ! -e $folder/.complete ]] || exit 0
      say "preparing $folder"
      rm -rf "$folder"
      set -e
      "$@" "$folder" >&2 9>&-
      touch "$folder/.complete"
    ) 9>"$folder.lock"
    status=$?
    ((status == 0)) || die "could not prepare $folder"
  fi
  echo "$folder"
}

conda_create() {
  have micromamba || die "$1 comes from conda-forge: install micromamba, then run this again"
  micromamba create -q -y -p "$2" -c conda-forge "$1"
}

# conda_prefix NAME=VERSION: prints the folder that holds a conda-forge package, installing it the first time.
conda_prefix() { cached "${1/=/-}" conda_create "$1"; }
