-- An instruction is an immutable value. Making one allocates; waiting on one that was kept does not.
local rt = require "corort"

local WAITS = 100

local function count_allocations(action)
  local before = rt.stats().allocations
  action()
  return rt.stats().allocations - before
end

local function report(label, wait_once)
  local function wait_often()
    for _ = 1, WAITS do wait_once() end
  end
  count_allocations(wait_often) -- the first round grows the scheduler's arrays and this task's stack
  print(("%-5s %d waits, %d allocations"):format(label, WAITS, count_allocations(wait_often)))
end

collectgarbage "stop" -- a collection may shrink the stack, which would count when it grows again

local blink = rt.seconds(0.01)
report("kept", function() rt.wait(blink) end)
report("fresh", function() rt.wait(rt.seconds(0.01)) end)
