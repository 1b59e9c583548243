-- The workloads, and the command that runs one on each contender.
local shell = require "shell"

local commands = {}

commands.WORKLOADS = {
  { name = "frame", script = "workloads", size = 100000 },
  { name = "scattered", script = "workloads", size = 100000 },
  { name = "timers", script = "workloads", size = 100000 },
  { name = "spawn", script = "workloads", size = 1000, native = "C++" },
  { name = "tweens", script = "workloads", size = 100000 },
  { name = "signals", script = "gameplay", size = 5000, native = "C++" },
  { name = "timeouts", script = "gameplay", size = 5000 },
  { name = "races", script = "gameplay", size = 5000, native = "C++" },
  { name = "moves", script = "gameplay", size = 5000 },
  { name = "entities", script = "gameplay", size = 5000 },
  { name = "delays", script = "gameplay", size = 5000 },
}

-- These are only counted. `by_hand` says that features_by_hand.lua has it too, and `native` that calls.cpp has.
commands.FEATURES = {
  { name = "connections", unit = "A connection is called", by_hand = true, native = "C" },
  { name = "scoped_fire", unit = "`scope:fire`, for one of many scopes", by_hand = true },
  { name = "channel", unit = "A value goes through a channel", by_hand = true, native = "C" },
  { name = "promises", unit = "A promise is made, resolved and read" },
  { name = "permits", unit = "A free permit is taken and given back", by_hand = true },
  { name = "input", unit = "A key's event is fed", by_hand = true },
  { name = "keys", unit = "`input.is_down`", by_hand = true },
  { name = "ticks", unit = "A call by `rt.every(0)`", by_hand = true },
  { name = "predicates", unit = "A test by `rt.wait_until`", by_hand = true },
  { name = "errors", unit = "A task fails, and its waiter catches that", by_hand = true },
  { name = "after", unit = "A timer is started, and calls", native = "C" },
  { name = "scopes", unit = "A scope is made and killed", native = "C" },
  { name = "holds", unit = "A hold is taken and killed" },
  { name = "pauses", unit = "A task is paused and resumed" },
  { name = "short_tweens", unit = "A tween of one frame", native = "C" },
  { name = "overwrite", unit = "A tween overwrites one of many on its table" },
  { name = "sequences", unit = "A frame of a sequence that moves two fields" },
  { name = "nested_sequences", unit = "The same, in a nested sequence" },
  { name = "springs", unit = "A frame of a spring that moves two fields" },
  { name = "followers", unit = "The same, with new goals in each frame" },
  { name = "buffers", unit = "A number in a buffer is read and written", by_hand = true },
  { name = "hashes", unit = "`rt.hash`, for an entity of two tables" },
  { name = "steps", unit = "A step of a durable task" },
  { name = "redefine", unit = "A durable task moves to new code" },
}
for _, feature in ipairs(commands.FEATURES) do feature.script = "features" end

commands.folder = arg[0]:match("^(.*)/") or "."
commands.build = assert(arg[1], "no build folder was given")

local programs = commands.build .. "/tests/bench/"
local fast = shell.words { commands.build .. "/corort", "--fast", "--seed", 1 }

-- The words before the script, and the scheduler that it is to use.
local CONTENDERS = {
  corort = { fast, "corort" },
  paced = { shell.quote(commands.build .. "/corort"), "corort" },
  rewindable = { fast .. " --rewindable", "corort" },
  host = { shell.quote(programs .. "bench_host"), "corort" },
  module = { "lua5.4 " .. shell.quote(commands.folder .. "/module.lua"), "corort" },
  floor = { fast, "floor" },
  lua = { "lua5.4", "baseline" },
  luajit = { "luajit", "baseline" },
}

-- Goes before any command, so that `floor` and the Lua module are found.
commands.environment = "LUA_CPATH_5_4=" .. shell.quote(programs .. "?.so;" .. commands.build .. "/?.so;;") .. " "

function commands.program(name, ...) return shell.words { programs .. "bench_" .. name, ... } end

function commands.script(contender, name, ...)
  return CONTENDERS[contender][1] .. " " .. shell.words { commands.folder .. "/" .. name .. ".lua", ... }
end

-- For a script whose first argument is the scheduler.
function commands.contest(contender, name, ...)
  return commands.script(contender, name, CONTENDERS[contender][2], ...)
end

function commands.workload(contender, workload, size)
  if contender == "native" then return commands.program("calls", workload.name, size) end
  return commands.contest(contender, workload.script, workload.name, size or workload.size)
end

return commands
