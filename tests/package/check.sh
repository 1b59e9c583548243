#!/usr/bin/env bash
# check.sh NAME: one packaging test, in a fresh folder. CMakeLists.txt sets the variables in capitals.
set -euo pipefail

here=$SOURCE/tests/package
prefix=$SCRATCH/prefix
unset LUA_PATH LUA_CPATH LUA_PATH_5_4 LUA_CPATH_5_4 CMAKE_BUILD_TYPE

fail() { echo "$*" >&2; exit 1; }
skip_without() { command -v "$1" >/dev/null || { echo "$1 is not installed"; exit 77; }; }

# Every consumer prints the same line, and nothing else.
expect_answer() {
  local output
  output=$("$@" 2>&1) || fail "$* failed: $output"
  [[ $output == "answer 42" ]] || fail "$* printed: $output"
}

# The libraries that a binary asks the loader for.
needed() { readelf -d "$1" | grep NEEDED; }

build_consumer() {
  local project=$1
  shift
  cmake -S "$here/$project" -B build --no-warn-unused-cli "-DCORORT_LUA_PREFIX=$LUA_PREFIX" "$@"
  cmake --build build
}

copy_sources() {
  mkdir "$1"
  cp -R "$SOURCE"/{CMakeLists.txt,include,src,scripts} "$1"
}

run_program_and_module() {
  expect_answer "$1/bin/corort" "$here/sources/game.lua"
  LUA_CPATH="$1/$MODULEDIR/?.so" expect_answer "$LUA" "$here/sources/game.lua" loop
}

check_install() {
  # Moved afterwards, so that every other test shows that nothing depends on where it was installed.
  cmake --install "$BUILD" --prefix "$PWD/staged"
  rm -rf "$prefix"
  mv staged "$prefix"
  if grep -rlF -e "$SOURCE/include" -e "$SOURCE/scripts" -e "$SCRATCH" "$prefix/$LIBDIR"/{cmake,pkgconfig}; then
    fail "the files above name the source or build tree"
  fi
}

check_program() {
  expect_answer "$prefix/bin/corort" "$here/sources/game.lua"
  [[ $("$prefix/bin/corort" --version) == *"$VERSION"* ]] || fail "--version does not say $VERSION"
}

check_module() {
  local module=$prefix/$MODULEDIR/corort.so
  LUA_CPATH="$prefix/$MODULEDIR/?.so" expect_answer "$LUA" "$here/sources/game.lua" loop
  [[ $(needed "$module") != *liblua* ]] || fail "the module links a Lua of its own"
  [[ $(readelf -d "$module") == *NODELETE* ]] || fail "the module can be unloaded under its threads"
}

check_exports() {
  local lib=$prefix/$LIBDIR
  symbols() { nm --defined-only --extern-only "$@" | awk 'NF == 3 { print $3 }' | sort; }
  sed -n 's/^CORORT_API [^(]*\(corort_[a-z_0-9]*\)(.*/\1/p' "$prefix"/include/corort/*.h | sort >api
  diff api <(symbols -D "$lib/libcorort.so")
  diff <(echo luaopen_corort | sort - api) <(symbols -D "$prefix/$MODULEDIR/corort.so")
  if [[ -e $lib/libcorort.a ]]; then diff api <(symbols "$lib/libcorort.a"); fi
  # C modules take both APIs from the program.
  diff /dev/null <(comm -23 api <(symbols -D "$prefix/bin/corort"))
  [[ $(nm -D "$prefix/bin/corort") == *lua_newuserdatauv* ]] || fail "the program hides Lua's API"
}

check_header() {
  local flags=(-Wall -Wextra -Wpedantic -Werror -fsyntax-only "-I$prefix/include") standard
  echo '#include <corort/corort.h>' >alone.c
  for standard in c99 c11; do "$CC" "-std=$standard" "${flags[@]}" alone.c; done
  for standard in c++11 c++20; do
    "${CXX:-c++}" "-std=$standard" "${flags[@]}" -isystem "$LUA_INCLUDE_DIR" "$here/sources/game.cpp"
  done
}

# The man page and docs/cli.md name every option that --help does.
check_manual() {
  local options option
  options=$("$prefix/bin/corort" --help | grep -oE -e '--[a-z]+')
  sed 's/\\-/-/g' "$prefix/share/man/man1/corort.1" >page
  for option in $options; do
    grep -qF -e "$option" page || fail "the man page lacks $option"
    grep -qF -e "$option" "$SOURCE/docs/cli.md" || fail "docs/cli.md lacks $option"
  done
}

check_find_package() {
  build_consumer find_package "-DCMAKE_PREFIX_PATH=$prefix"
  expect_answer build/game
  expect_answer build/game_shared
  expect_answer build/game_cpp
  [[ $(needed build/game_shared) == *libcorort* ]] || fail "corort::shared is not the shared library"
}

check_pkg_config() {
  local flags
  export PKG_CONFIG_PATH=$prefix/$LIBDIR/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
  [[ $(pkg-config --modversion corort) == "$VERSION" ]] || fail "corort.pc does not say $VERSION"
  pkg-config --cflags --libs corort | xargs "$CC" -o game "$here/sources/game.c"
  LD_LIBRARY_PATH=$prefix/$LIBDIR expect_answer ./game

  [[ -e $prefix/$LIBDIR/libcorort.a ]] || return 0
  flags=$(pkg-config --static --cflags --libs corort)
  xargs "$CC" -o game_static "$here/sources/game.c" <<<"${flags/-lcorort/-l:libcorort.a}"
  expect_answer ./game_static
}

check_add_subdirectory() {
  build_consumer subproject "-DCORORT_FOLDER=$SOURCE" \
    "-DGAME_LUA_INCLUDE_DIR=$LUA_INCLUDE_DIR" "-DGAME_LUA_LIBRARY=$LUA_LIBRARY"
  expect_answer build/game
}

check_fetch_content() {
  skip_without git
  # A repository of the sources as they are now, committed or not. A git hook's variables would point elsewhere.
  unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
  export GIT_CONFIG_GLOBAL=/dev/null
  copy_sources repository
  git -C repository init -q -b main
  git -C repository add .
  git -C repository -c user.name=test -c user.email=test@example.invalid commit -q -m Sources
  build_consumer subproject "-DCORORT_GIT_URL=file://$PWD/repository" -DBUILD_SHARED_LIBS=ON
  expect_answer build/game
  [[ $(needed build/game) == *libcorort* ]] || fail "BUILD_SHARED_LIBS did not give a shared library"
}

check_rockspec() {
  skip_without luarocks
  local tree=$PWD/rocks
  copy_sources checkout
  # The shortcuts, which other tests cover, would double the time that this takes.
  (cd checkout && CFLAGS=-DCORORT_NO_SHORTCUTS luarocks --lua-version 5.4 --tree "$tree" make scripts/packaging/corort-dev-1.rockspec)
  LUA_CPATH="$(echo "$tree"/lib*/lua/5.4)/?.so" expect_answer "$LUA" "$here/sources/game.lua" loop
}

check_archive() {
  cpack --config "$BUILD/CPackConfig.cmake" -G TGZ -B "$PWD"
  mkdir unpacked
  tar -xf corort-"$VERSION"-*.tar.gz -C unpacked --strip-components 1
  run_program_and_module "$PWD/unpacked"
}

check_deb() {
  skip_without dpkg-shlibdeps
  cpack --config "$BUILD/CPackConfig.cmake" -G DEB -B "$PWD"
  [[ $(dpkg-deb --field corort_"$VERSION"_*.deb Depends) == *libuv1* ]] || fail "the package does not depend on libuv"
  dpkg-deb --extract corort_"$VERSION"_*.deb unpacked
  run_program_and_module "$PWD/unpacked/usr"
}

rm -rf "${SCRATCH:?}/$1"
mkdir -p "$SCRATCH/$1"
cd "$SCRATCH/$1"
"check_$1"
