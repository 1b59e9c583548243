# shellcheck shell=bash disable=SC2154 # 0-common.sh and .ci/run set the variables
# Saves that one build writes and another loads. It uses the programs of the stages test, lua55 and windows.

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
