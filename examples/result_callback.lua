-- Code that cannot wait gets a task's result through on_end, which also hears of failure and cancellation.
local rt = require "corort"

local function pick_lock(pins)
  for _ = 1, pins do rt.wait(0.25) end
  return "the lock is open", pins
end

local function show(status, ...)
  print(("%.2f s"):format(rt.time()), status, ...)
end

rt.spawn(pick_lock, 3):on_end(show)

local too_slow = rt.spawn(pick_lock, 12)
too_slow:on_end(show)
rt.after(1, function() too_slow:kill() end)
