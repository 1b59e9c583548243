-- A save rightly costs in step with all that is alive, so its cost is counted on whole scenes.
local rt = require "corort"
local g = require "growth"

-- Only these patterns have the module, since it changes how all later files are loaded.
local function save() return require "corort.save" end

local function save_and_check()
  local _, bytes = save().write()
  assert(save().check(bytes))
end

local SHAPES = {
  ["sleeping tasks"] = function(i, home) home:spawn(rt.wait, 1e6 + i) end,
  ["waiters of one signal"] = function(_, home, shared) home:spawn(rt.wait, shared.signal) end,
  ["scaled scopes with a timer"] = function(i, home)
    local scope = home:scope()
    scope:set_time_scale(1 + i % 3)
    scope:after(1e6, g.nothing)
  end,
  ["tweens of one table"] = function(i, home, shared)
    shared[i] = 0
    home:tween(shared, 1e6, { [i] = 1 }, { delay = 1e6 })
  end,
  ["closures in a chain"] = function(_, _, shared)
    local last = shared.last
    function shared.last() return last end
  end,
  ["weak keys in a chain"] = function(_, _, shared)
    local key = {}
    shared.weak[shared.key or shared], shared.key = key, key
  end,
  ["tables with finalizers"] = function(i, _, shared) shared[i] = setmetatable({}, shared.finalized) end,
}

local names = {}
for name in pairs(SHAPES) do names[#names + 1] = name end
table.sort(names)
for _, name in ipairs(names) do
  g.scene("saving and checking " .. name, { only = "cost" }, function(n, world)
    save()
    local shared = { signal = rt.signal(), weak = setmetatable({}, { __mode = "k" }), finalized = { __gc = g.nothing } }
    for i = 1, n do SHAPES[name](i, world.home, shared) end
    shared.key = nil
    save_and_check()
  end)
end

g.scene("saving and checking a wide race", { only = "cost" }, function(n)
  save()
  local signal, entries = rt.signal(), {}
  for i = 1, n do entries[i], entries["entry " .. i] = 1e6 + i, signal end
  rt.race(entries)
  save_and_check()
end)

g.act("a save that is written and checked", { only = "memory", threads = true }, save_and_check)
