local rt, same = ...
local durable = require "corort.durable"

local bell = rt.signal()
local function errand(run, gift)
  local coins = run:step("count", function() return gift.coins end)
  local _, news = run:timeout("away", 9, bell)
  return coins + news
end
durable.define("errand", errand)
durable.start("errand", { coins = 1 })
durable.define("errand", errand)
bell:fire(2)
-- The buffer is kept, because Lua drops a finalizer if there is no memory to call it.
local buffer = rt.buffer "a"
local world = durable.load(durable.save { [{}] = buffer, name = "b\n" })
same(world.name, "b\n")
same(rt.wait(durable.tasks()[1]), 3)

local function fails_with(expected, ...)
  local _, problem = pcall(...)
  if problem ~= expected then error(problem, 0) end
end

local broken, gate = true, rt.signal()
local function story(run)
  local got = run:wait("both", function()
    return rt.all { gate = gate, errand = durable.start("errand", { coins = 4 }) }
  end)
  run:step("pay", function() if broken then error("typo", 0) end end)
  return got.gate.name, got.errand
end
durable.define("story", story)
durable.start({ group = "level" }, "story")
gate:fire { name = "ogre", scope = rt.scope() }
rt.wait()
local text
rt.group "level":spawn(rt.wait, 9):on_end(function() text = durable.save {} end)
rt.group "level":clear()
fails_with("bad", durable.load, text, function() error("bad", 0) end)
durable.load(text)
bell:fire(1)
fails_with("typo", rt.wait, durable.tasks "story"[1])
broken = false
durable.define("story", story)
same(#durable.failed(), 0)

local Box = {}
local function box(data) return setmetatable({ data = data }, Box) end
rt.portable("Box", Box, { pack = function(self) return self.data end, unpack = box })
local inner = box "inner"
local boxes = durable.load(durable.save { box { inner }, [inner] = 1 })
same(boxes[boxes[1].data[1]], 1)
