-- A task manager in the old style, whose tasks yield how many ticks to skip: 0 is the next tick.
local rt = require "corort"

local manager = rt.scope { name = "manager" }

-- The key makes a second task of the same name replace the first.
local function add(name, fn, ...)
  return manager:spawn({ name = name, key = name, unit = "ticks" }, fn, name, ...)
end

local function chore(name, times, ticks_to_skip)
  for _ = 1, times do
    print(("tick %2d: %s"):format(rt.frame_count(), name))
    coroutine.yield(ticks_to_skip)
  end
end

add("steer", chore, 3, 0)
add("look around", chore, 3, 3)
add("autosave", chore, 100, 4)

rt.wait(rt.frames(6))
add("autosave", chore, 1, 0)

rt.wait(manager)
print(("tick %2d: no task is left"):format(rt.frame_count()))
