-- The gate rises when it is wanted, and closes a while later.
local rt = require "corort"
local world = require "world"

HOME = self.position -- The crate has a HOME too, in its own _ENV.
RAISED = HOME + vec2(0, 4)

while true do
  rt.wait(world.gate_wanted)
  -- This calls off a closing that is still to come.
  rt.wait(rt.tween(self, 0.5, { position = RAISED }, { ease = "out_quad", overwrite = true }))
  print(("gate: raised by %.0f m"):format(self.position.y - HOME.y))
  rt.tween(self, 1, { position = HOME }, { delay = 5 })
  world.gate_open:fire()
end
