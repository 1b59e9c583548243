-- The workloads, and the command that runs one on each contender.
local shell = require "shell"

local commands = {}

commands.WORKLOADS = {
  { name = "frame", script = "workloads", size = 100000 },
  { name = "scattered", script = "workloads", size = 100000 },
  { name = "timers", script = "workloads", size = 100000 },
  { name = "spawn", script = "workloads", size = 1000 },
  { name = "tweens", script = "workloads", size = 100000 },
  { name = "signals", script = "gameplay", size = 5000 },
  { name = "timeouts", script = "gameplay", size = 5000 },
  { name = "races", script = "gameplay", size = 5000 },
  { name = "moves", script = "gameplay", size = 5000 },
  { name = "entities", script = "gameplay", size = 5000 },
  { name = "delays", script = "gameplay", size = 5000 },
}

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
  floor = { fast, "floor" },
  lua = { "lua5.4", "baseline" },
  luajit = { "luajit", "baseline" },
}

-- Goes before any command, so that `floor` is found.
commands.environment = "LUA_CPATH_5_4=" .. shell.quote(programs .. "?.so;;") .. " "

function commands.program(name, ...) return shell.words { programs .. "bench_" .. name, ... } end

function commands.script(contender, name, ...)
  return CONTENDERS[contender][1] .. " " .. shell.words { commands.folder .. "/" .. name .. ".lua", ... }
end

-- For a script whose first argument is the scheduler.
function commands.contest(contender, name, ...)
  return commands.script(contender, name, CONTENDERS[contender][2], ...)
end

function commands.workload(contender, workload, size)
  return commands.contest(contender, workload.script, workload.name, size or workload.size)
end

return commands
