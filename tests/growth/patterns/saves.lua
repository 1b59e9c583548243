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

-- A load and a definition act on many tasks in one call, so their cost is counted on whole scenes.

local function kill_tasks()
  for _, task in ipairs(durable.tasks()) do task:kill() end
end

local bell = rt.signal()
local WAITS = { { "a time", 1e6 }, { "a signal", bell }, { "a condition", rt.when(g.nothing) } }

for _, wait in ipairs(WAITS) do
  local function quest(run) run:wait("wait", wait[2]) end
  g.scene("many kinds that wait for " .. wait[1] .. " are defined again", { only = "cost", size = 20 }, function(n)
    for kind = 1, n do
      durable.define("quest " .. kind, quest)
      durable.start("quest " .. kind)
    end
    for kind = 1, n do durable.define("quest " .. kind, quest) end
    kill_tasks()
  end)
end

local function load_wide_wait(make)
  durable.define("wide", function(run) run:wait("wide", make) end)
  durable.start "wide"
  rt.wait()
  durable.load(durable.save())
  kill_tasks()
end

g.scene("a wide race of durable tasks is loaded", { only = "cost" }, function(n)
  load_wide_wait(function()
    local entries = {}
    for i = 1, n do entries[i] = durable.start("errand", i) end
    return rt.race(entries)
  end)
end)

g.scene("a wide all that lists only its unfinished entries is loaded", { only = "cost" }, function(n)
  local entries = { last = bell }
  for i = 1, n do entries["entry " .. i] = rt.continue end
  load_wide_wait(function()
    local all = rt.all(entries)
    entries = { last = bell }
    return all
  end)
end)
