-- lua5.4 resumed.lua SCRIPT EXPECTED SLOT CORORT...
-- Plays a script in a chain of processes, each of which loads what the last one saved. Together they must print what
-- the script prints anyway. The programs take turns.
package.path = arg[0]:gsub("[^/]*$", "../lua/?.lua;", 1) .. package.path
local shell = require "shell"

local script, expected_path, slot = ...
local programs, output, frames, load, links = { select(4, ...) }, "", 1, "--seed 1", 0

os.remove(slot)
repeat
  local program, files = shell.quote(programs[links % #programs + 1]), shell.words { slot, script }
  local command = ("%s --fast %s --frames %d --save %s 2>&1"):format(program, load, frames, files)
  local printed, status = shell.capture(command)
  assert(status == 0, ("%s\nended with status %d:\n%s"):format(command, status, printed))
  output, frames, load, links = output .. printed, frames * 3 + 1, "--load " .. shell.quote(slot .. ".last"), links + 1
until not os.rename(slot, slot .. ".last")

local expected <close> = assert(io.open(expected_path, "rb"))
assert(output == expected:read "a", "it printed:\n" .. output)
assert(links > 1, "it was never saved")
print(("%d saves"):format(links - 1))
