-- A reload rightly costs in step with all that is alive, since it looks at every object.
local rt = require "corort"
local hot = require "corort.hot"
local g = require "growth"

local BASE = [[
  local rt = require "corort"
  local M, STEP = { hit = rt.signal(), list = { { id = "a", v = %d } }, n = 0 }, %d
  function M.walk() while true do rt.wait() M.n = M.n %% 7 + STEP + %d end end
  function M.%s() end
  M.timer = rt.every(1000 + %d, M.walk)
  M.hit:connect(function() return math.random(STEP) end)
  assert(%s)
  return M]]
local WRAPPER = [[
  local M = require "growth_base"
  local walk = M.walk
  function M.walk() return walk() end
  table.insert(M.list, { id = "b" })]]

local texts = { growth_wrapper = WRAPPER }

local function edit(i, is_good)
  texts.growth_base = BASE:format(i, i % 5 + 1, i, "f" .. i, i % 3, is_good)
end

table.insert(package.searchers, function(name) return texts[name] and load(texts[name], "@" .. name .. ".lua") end)

g.act("a reload, good or bad, under a waiting task", { only = "memory", threads = true }, function(world, i)
  edit(i, true)
  hot.require "growth_wrapper"
  if not world.walker or not world.walker:is_active() then
    world.walker = world.home:spawn(require("growth_base").walk)
  end
  edit(i + 1, i % 3 ~= 0)
  assert((hot.reload "growth_base") == (i % 3 ~= 0 or nil))
  rt.wait()
end)

g.act("a file that is loaded and run again and again", { only = "memory", threads = true }, function(_, i)
  local text = "local M = { %d } growth_last = M function M.get() return M end require('corort').spawn(M.get) return M"
  assert(load(text:format(i), "@level.lua"))()
end)
