# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# Saves that one build writes and another loads. They use the programs of earlier stages.

stage saves mingw wine
stage_saves() {
  local programs=("$builds/test/corort" "$builds/lua55/corort" "$builds/windows/emulated/corort")
  local folder=$builds/saves game=$root/tests/saves/game.lua writer reader
  for writer in "${programs[@]}"; do
    [[ -x $writer ]] || die "there is no $writer: run the stages test, lua55 and windows first"
  done
  use_target windows
  keep_wine_running
  rm -rf "$folder"
  for writer in 0 1 2; do
    mkdir -p "$folder/$writer"
    (cd "$folder" && "${programs[writer]}" --fast "$game" write "$writer" 1 100)
    # The checksums of the code, and so of the save, depend on the Lua that compiled it.
    diff -r -I '^\(corort save\|files\|code\) ' "$folder/0" "$folder/$writer" >/dev/null ||
      die "${programs[writer]} writes other bytes"
    for reader in "${programs[@]}"; do (cd "$folder" && "$reader" --fast "$game" check "$writer" 1 100); done
  done
  say "Lua 5.4, Lua 5.5 and Windows write the same saves, and play each other's to the same end"
}

stage savegames mingw wine gcc-x86 qemu
stage_savegames() {
  local programs=("$builds/test/corort" "$builds"/{windows,x86,wasm}/emulated/corort) folder=$builds/savegames program
  for program in "${programs[@]}"; do
    [[ -x $program ]] || die "there is no $program: run the stages test, windows, x86 and wasm first"
  done
  use_target wasm
  use_target windows
  keep_wine_running
  rm -rf "$folder"
  mkdir -p "$folder"
  cd "$folder" || return
  "${programs[0]}" --fast --seed 1 "$root/tests/saves/whole.lua" >whole.txt
  # Each turn of the list puts other platforms side by side at each moment.
  for program in "${programs[@]}"; do
    programs=("${programs[@]:1}" "$program")
    lua5.4 "$root/tests/examples/resumed.lua" "$root/tests/saves/whole.lua" whole.txt slot "${programs[@]}"
    lua5.4 "$root/tests/examples/resumed.lua" "$root/examples/lighthouse/main.lua" \
      "$root/tests/examples/expected/lighthouse.txt" slot "${programs[@]}"
  done
  say "Linux, Windows, 32-bit x86 and WebAssembly go on from each other's saves"
}
