-- Fails if a workload's instructions have moved by more than the margin from those in counts.txt. A gain fails too,
-- so that it is recorded and then guarded.
--   lua5.4 guard.lua BUILD_FOLDER [renew]
local folder = arg[0]:match("^(.*)/") or "."
package.path = ("%s/?.lua;%s/../lua/?.lua;%s"):format(folder, folder, package.path)
local commands = require "commands"
local count = require "instructions"

local MARGIN, AHEAD = 0.10, 3
local path, renew = folder .. "/counts.txt", arg[2] == "renew"

local recorded = {}
if not renew then
  for line in io.lines(path) do
    local name, number = line:match "^([%w_/]+) +(%d+)$"
    if name then recorded[name] = tonumber(number) end
  end
end

local names, starters, pending = {}, {}, {}
for _, list in ipairs { commands.WORKLOADS, commands.FEATURES } do
  for _, workload in ipairs(list) do
    for _, contender in ipairs { "corort", workload.native and "native" } do
      table.insert(names, workload.name .. (contender == "native" and "/native" or ""))
      table.insert(starters, function() return count(contender, workload) end)
    end
  end
end

local lines, moved = { "# Instructions for a unit of each workload. Written by `scripts/bench.sh renew`." }, {}
for i, name in ipairs(names) do
  for ahead = #pending + 1, math.min(i + AHEAD, #names) do pending[ahead] = starters[ahead]() end
  local now = pending[i]()
  lines[i + 1] = ("%-20s %6.0f"):format(name, now)
  local change = renew and 0 or now / assert(recorded[name], "no count is recorded for " .. name) - 1
  print(lines[i + 1] .. (renew and "" or (" %+6.1f%%"):format(change * 100)))
  if math.abs(change) > MARGIN then table.insert(moved, name) end
end

if renew then
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(table.concat(lines, "\n"), "\n"))
elseif #moved > 0 then
  io.stderr:write(("more than %.0f%% from %s: %s\nIf that is meant, run scripts/bench.sh renew\n")
    :format(MARGIN * 100, path, table.concat(moved, ", ")))
  os.exit(1)
end
