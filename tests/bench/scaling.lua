-- CPU nanoseconds per task to spawn, to fire a signal and run its waiters, for `all`, and to kill a group.
--   corort --fast scaling.lua TASKS
local rt = require "corort"

local tasks = assert(math.tointeger(arg[1]))
local group, signal = rt.group "crowd", rt.signal()

local function time(action)
  collectgarbage()
  local start = os.clock()
  action()
  return ("%.0f"):format((os.clock() - start) * 1e9 / tasks)
end

local function wait_twice()
  rt.wait(signal)
  rt.wait(signal)
end

local function spawn_all()
  local handles = {}
  for i = 1, tasks do handles[i] = group:spawn(wait_twice) end
  return handles
end

local function round()
  local handles
  local spawning = time(function() handles = spawn_all() end)
  local firing = time(function()
    signal:fire()
    rt.wait(rt.late_update)
  end)
  local joining = time(function()
    local all = rt.all(handles)
    signal:fire()
    rt.wait(all)
  end)
  spawn_all()
  return table.concat({ spawning, firing, joining, time(function() group:kill() end) }, " ")
end

round() -- the system hands out the memory in this one
print(round())
os.exit(0)
