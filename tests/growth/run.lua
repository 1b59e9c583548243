-- Makes one pattern from a seed and judges it. Each part of the area is the subject of a few patterns, whose shape
-- and other parts are drawn from all areas.
local host, folder, areas, number, mode, area, seed, filter = ...
package.loaded.growth_host = host -- A save knows the C functions of a module by their names.
package.path = folder .. "/?.lua;" .. package.path
local rt = require "corort"
local g = require "growth"
local shapes = require "shapes"

for name in areas:gmatch "%S+" do
  g.area = name
  dofile(("%s/patterns/%s.lua"):format(folder, name))
end

local function parts_where(test)
  local found = {}
  for _, part in ipairs(g.parts) do
    if (part.only or mode) == mode and test(part) then found[#found + 1] = part end
  end
  return found
end

local function draw(list)
  return list[math.random(#list)]
end

local function draw_part(role)
  return draw(parts_where(function(part) return part.role == role and not part.threads end))
end

-- A way is always tried in a line of successors, since that is where it could pile up.
local SHAPES = {
  memory = { act = { "loop", "chain" }, thing = { "loop" }, way = { "chain", "loop" }, scene = { "scene" } },
  cost = { act = { "any" }, thing = { "any" }, way = { "line" }, scene = { "scene" } },
}
local CHOICES = { any = { "crowd", "tower" }, line = { "chain", "tower" } }

local plans = {}
for _, part in ipairs(parts_where(function(part) return part.area == area end)) do
  for _, shape in ipairs(SHAPES[mode][part.role]) do plans[#plans + 1] = { part, shape } end
end
if not plans[number] then
  host.no_more_patterns()
  assert((" " .. areas .. " "):find(" " .. area .. " ", 1, true), "there is no such area")
  return
end

local subject, shape = table.unpack(plans[number])
if not subject.name:find(filter or "", 1, true) then return end
math.randomseed(tonumber(seed or 1), number + 1000 * areas:find(area, 1, true))
shape = CHOICES[shape] and draw(CHOICES[shape]) or shape
local way = subject.role == "way" and subject or draw_part "way"
local leaves = { subject.role ~= "way" and subject or nil }
-- Counts of work are sharpest with nothing else in them.
if mode == "memory" and shape ~= "scene" then table.insert(leaves, draw_part(draw { "act", "thing" })) end

local title = { shape ~= "scene" and ("a %s through %s"):format(shape, way.name) or nil }
for _, leaf in ipairs(leaves) do title[#title + 1] = leaf.name end
title = table.concat(title, "; ")

local function use(leaf, world, i)
  if leaf.role == "act" or mode == "cost" then return leaf.run(world, i) end
  local _ <close> = rt.spawn(leaf.run, world, i)
  rt.wait()
end

-- Returns a function that runs the pattern n times more, and one that ends it.
local function begin()
  local world = { home = rt.scope(), scope = rt.scope(), signal = rt.signal(), promise = rt.promise(),
                  channel = rt.channel() }
  local state, started, left, done = {}, 0, 0, nil
  local function body()
    started = started + 1
    local i = started
    for _, leaf in ipairs(leaves) do use(leaf, world, i) end
    left = left - 1
    if left == 0 then done:resolve() end
  end
  local function start(task) way.run(task, world) end
  local function play(n)
    if shape == "scene" then
      local scene <close> = world.home:spawn(subject.run, n, world)
      return rt.wait(scene)
    end
    left, done = n, rt.promise()
    world.home:spawn(shapes[shape], n, start, body, state)
    assert(rt.wait(rt.timeout(1e5, done)), title .. ": it did not finish")
  end
  return play, function()
    world.home:kill()
    world.scope:kill()
  end
end

local function fail(format, ...)
  error(("%s: " .. format):format(title, ...), 0)
end

local function settle()
  for _ = 1, 4 do
    rt.wait()
    collectgarbage()
  end
  return rt.stats().bytes, host.charged()
end

-- Tables and pools may grow while they warm up, so one flat round out of a few is enough. Each round is as long as
-- all before it, so that a leak has none, even into an array that doubles.
local function require_flat(play, n)
  local noise = subject.threads and 32 or 3 -- bytes for each turn
  play(n)
  local bytes, charged = settle()
  for round = 0, 5 do
    local turns, bytes_before, charged_before = n << round, bytes, charged
    for _ = 1, 1 << round do
      play(n)
      bytes, charged = settle()
    end
    local more, more_charged = (bytes - bytes_before) / turns, (charged - charged_before) / turns
    if more < noise and more_charged < noise then return end
    if round == 5 or round >= 3 and more > 100 then
      fail("%.0f bytes more for each turn, and %.0f more against the limit", more, more_charged)
    end
  end
end

local function check_memory()
  local n, slack = 300, 32 << 10
  if subject.threads then n, slack = 60, 1 << 20 end
  local function whole_life()
    local play, finish = begin()
    require_flat(play, n)
    finish()
  end
  local function count_after_a_life()
    rt.wait(rt.spawn(whole_life))
    return select(2, settle())
  end
  local last = count_after_a_life()
  for _ = 1, 3 do
    local before = last
    last = count_after_a_life()
    if last <= before + slack then return print("flat: " .. title) end
  end
  fail("the limit's count does not come back")
end

local function cost_of(n)
  collectgarbage()
  host.instructions()
  local play, finish = begin()
  play(n)
  finish()
  return host.instructions()
end

-- A ratio that is in doubt is tried again at a size where a square would stand out more, and where
-- the collector has work in the smaller run too.
local function check_cost()
  local n = subject.size or subject.threads and 20 or shape == "scene" and 200 or 60
  cost_of(2)
  local small = cost_of(n)
  local ratio = cost_of(10 * n) / small
  for _, allowed in ipairs { 11.5, 17 } do
    if ratio <= allowed then break end
    n = 5 * n
    small = cost_of(n)
    ratio = cost_of(10 * n) / small
  end
  if ratio > 17 then fail("%d cost %.1f times as much as %d", 10 * n, ratio, n) end
  print(("%4.1f times, from %6.0f instructions each: %s"):format(ratio, small / n, title))
end

if mode == "memory" then check_memory() else check_cost() end
