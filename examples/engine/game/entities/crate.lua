-- The crate throws itself under the open gate, to wherever it is ordered.
local rt = require "corort"
local world = require "world"

HOME = self.position
DIRECTION = vec2(0.8, 0.6)

-- A job takes along only the names that this uses. So `self`, which no worker could use, stays behind.
local function aim(target)
  return require("ballistics").aim(HOME, DIRECTION, target)
end

while true do
  local target = rt.wait(world.ordered)
  self.position = HOME
  local velocity = rt.wait(rt.work(aim, target))
  print(("crate: a job aimed at %.1f, %.1f m/s"):format(velocity.x, velocity.y))
  world.gate_wanted:fire()
  rt.wait(world.gate_open)
  self.velocity = velocity
  rt.wait(rt.when(function() return math.abs(self.velocity.x) < 0.01 end))
  world.landed:fire(self, self.position)
end
