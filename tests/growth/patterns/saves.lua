local rt = require "corort"
local durable = require "corort.durable"
local g = require "growth"

durable.define("errand", function(run)
  run:step("step", g.nothing)
  run:timeout("wait", 1e6, math.huge)
end)

g.act("a durable task that is saved, loaded and killed", function()
  durable.start "errand"
  durable.load(durable.save { 1 })
  durable.tasks()[1]:kill()
end)

local function fragile(run)
  run:wait("errand", function() return rt.all { rt.continue, errand = durable.start "errand" } end)
end
durable.define("fragile", fragile)

g.act("a durable task that fails, tries again and is cleared", function()
  local task = durable.start({ group = "fragile" }, "fragile")
  durable.define("fragile", error)
  pcall(rt.wait, task)
  durable.define("fragile", fragile)
  rt.group "fragile":clear()
  durable.tasks()[1]:kill()
end)
