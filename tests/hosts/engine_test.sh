#!/usr/bin/env bash
# engine_test.sh HOST PAK EXPECTED GAME_FOLDER: runs that save, load, are suspended, rolled back and patched print what is
# expected.
set -euo pipefail
host=$1 pak=$2 expected=$3 game=$4

saves=$(mktemp -d)
trap 'rm -rf "$saves"' EXIT
cd "$saves"
# Neither the game nor its jobs may prefer a loose file to the pak.
for module in quest ballistics; do echo 'error "a loose file was loaded"' >"$module.lua"; done

{ "$host" "$pak" "$saves" && "$host" "$pak" "$saves"; } 2>&1 | diff --strip-trailing-cr "$expected" -

# The first of those is suspended in mid-throw, and resumed.
rm slot.save
{ "$host" --suspend "$pak" "$saves" && echo suspended && "$host" "$pak" "$saves"; } 2>&1 |
  diff --strip-trailing-cr <(sed '/^gate/a suspended' "$expected" | sed '/^saved/q') -

# It is rolled back from mid-throw to when its job was under way.
rm slot.save
"$host" --rollback "$pak" "$saves" 2>&1 |
  diff --strip-trailing-cr <(sed '/^gate/q' "$expected" && echo rolled back && sed '1d; /^saved/q' "$expected") -

# An entity's script and a durable task's module are edited while they wait.
rm slot.save
mkdir -p patch/entities
sed 's/raised by/lifted by/' "$game/entities/gate.lua" >patch/entities/gate.lua
sed 's/arrived at/landed at/' "$game/quest.lua" >patch/quest.lua
"$host" "$pak" "$saves" "$saves/patch" 2>&1 |
  diff --strip-trailing-cr <(sed 's/raised by/lifted by/; s/arrived at/landed at/; /^saved/q' "$expected") -

# expect_refusal WORD PAK
expect_refusal() {
  local status=0 complaint
  complaint=$("$host" "$2" "$saves" 2>&1) || status=$?
  if [[ $status != 1 || $complaint != *"$1"* ]]; then
    echo "expected status 1 and '$1', but got status $status and: $complaint"
    exit 1
  fi
}

expect_refusal missing.zip missing.zip
echo "not a save" >slot.save
expect_refusal save "$pak"
