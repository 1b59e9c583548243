-- A durable task. Its arguments and its journal hold vectors and bodies, which their types pack for the save.
local rt = require "corort"
local durable = require "corort.durable"
local world = require "world"

local quest = { kind = "deliveries" }

local function order(target)
  print(("quest: deliver to %.0f m"):format(target.x))
  world.ordered:fire(target)
  return rt.wait(world.landed)
end

local function record(body, place)
  table.insert(world.deliveries, { body = body, place = place })
  print(("quest: the %s arrived at %.0f m"):format(body.name, place.x))
  world.delivered:fire()
end

durable.define(quest.kind, function(run, targets)
  for i, target in ipairs(targets) do
    if i > 1 then run:wait("rest", 2) end
    local body, place = run:step("order", order, target)
    run:step("record", record, body, place)
  end
end)

function quest.begin(targets)
  durable.start(quest.kind, targets)
end

return quest
