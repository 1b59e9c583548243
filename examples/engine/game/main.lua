-- The first run saves after one delivery, and quits. The next one goes on from there.
local rt = require "corort"
local durable = require "corort.durable"
local slot = require "engine.slot"
local quest = require "quest"
local world = require "world"

assert(not io and not os and not debug, "the host opens none of these")

local saved = slot.read()
if saved then
  durable.load(saved, function(deliveries) world.deliveries = deliveries end)
  local last = world.deliveries[#world.deliveries]
  last.body.position = last.place
  print(("loaded: the %s lies at %.0f m"):format(last.body.name, last.body.position.x))
  rt.wait(durable.tasks(quest.kind)[1])
  print(("%d deliveries; tweens stopped at the gate: %d"):format(#world.deliveries, rt.kill_tweens(find_body "gate")))
else
  quest.begin { vec2(8, 0.25), vec2(12, 0.25) }
  rt.wait(world.delivered)
  rt.wait(0.5)
  slot.write(durable.save(world.deliveries))
  print "saved"
end
rt.quit()
