-- Runs in a plain Lua state. For each seed, plays one program that the model must agree with, and one wild one
-- that only has to keep the invariants.
local compare = require "compare"
local program = require "program"

local play_for_real, first_seed, count, verbose = ...

-- A run shorter than this may miss a rare operation by chance.
local SEEDS_THAT_COVER_ALL = 200

local counts, lines = {}, 0

local function tally(log)
  lines = lines + #log
  for _, line in ipairs(log) do
    local key = line:match "^%S+ (%a+ does [%a_]+)$" or line:match "^waitable .*"
    if key then counts[key] = (counts[key] or 0) + 1 end
  end
end

-- A program reports only its own errors and the few that it provokes, and those never have a place in the source.
local function find_stray_error(log)
  for _, line in ipairs(log) do
    if line:find "%.lua:%d" or line:find "^fault" then return line end
  end
end

for seed = first_seed, first_seed + count - 1 do
  for _, wild in ipairs { false, true } do
    local text, fault = play_for_real(seed, wild)
    if verbose then print(text) end
    local log = {}
    for line in text:gmatch "[^\n]+" do log[#log + 1] = line end
    fault = fault or find_stray_error(log) or not wild and compare(program.generate(seed, false), log)
    if fault then error(("%s program: %s"):format(wild and "wild" or "modelled", fault), 0) end
    tally(log)
  end
end

local missing = {}

local function count_of(key)
  if not counts[key] then missing[#missing + 1] = key end
  return counts[key] or 0
end

print(("%-16s%10s%10s%10s%10s"):format("operation", table.unpack(program.ACTORS)))
for _, kind in ipairs(program.OPERATIONS) do
  local row = {}
  for index, actor in ipairs(program.ACTORS) do
    row[index] = kind.by[actor] and count_of(actor .. " does " .. kind.name) or "-"
  end
  print(("%-16s%10s%10s%10s%10s"):format(kind.name, table.unpack(row)))
end
local shown = {}
for _, kind in ipairs(program.ENTRIES) do
  if not shown[kind] then print(("%-26s%10d"):format("wait for " .. kind, count_of("waitable " .. kind))) end
  shown[kind] = true
end
print(("%d seeds from %d, %d events"):format(count, first_seed, lines))
if missing[1] and count >= SEEDS_THAT_COVER_ALL then error("never happened: " .. table.concat(missing, ", "), 0) end
