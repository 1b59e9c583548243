-- 1,000 enemies appear a few per frame, so no frame pays for them all. Each has a task, owned by the level.
local rt = require "corort"

local TOTAL, PER_FRAME = 1000, 8

local level = rt.scope { name = "level" }
local arrived = 0

local function march(enemy)
  while enemy.distance > 0 do
    enemy.distance = enemy.distance - enemy.speed * rt.wait()
  end
  arrived = arrived + 1
end

for number = 1, TOTAL do
  level:spawn(march, { distance = 10, speed = 7 + number % 3 * 2 })
  if number % 200 == 0 then
    print(("frame %3d: %4d spawned, %3d marching"):format(rt.frame_count(), number, level:count()))
  end
  if number % PER_FRAME == 0 then rt.wait() end
end

rt.wait(level) -- until nothing is left in it
print(("frame %3d: all %d have arrived"):format(rt.frame_count(), arrived))
