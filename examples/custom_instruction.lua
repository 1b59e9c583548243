-- Any object with a keep_waiting method can be waited for. This one waits until two objects are close.
local rt = require "corort"

local function distance(a, b)
  return math.sqrt((a.x - b.x) ^ 2 + (a.y - b.y) ^ 2)
end

local Within = {}
Within.__index = Within

function Within:keep_waiting()
  return distance(self.a, self.b) > self.metres
end

local function within(metres, a, b)
  return setmetatable({ metres = metres, a = a, b = b }, Within)
end

local hero, dragon = { x = 0, y = 0 }, { x = 20, y = 2 }
local walk = rt.tween(hero, 4, { x = 20 })

print(("the dragon sleeps %.1f m away"):format(distance(hero, dragon)))
rt.wait(within(5, hero, dragon))
print(("it wakes after %.2f s, %.1f m away"):format(rt.time(), distance(hero, dragon)))
walk:kill()
