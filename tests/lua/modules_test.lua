-- Which code a job runs: reloads, patches, portable tables and seeds.
local rt = require "corort"
local t = require "harness"

local prefix

-- Writes the file of a module, which goes when the case ends.
local function write(name, source)
  if not prefix then
    prefix = os.tmpname()
    os.remove(prefix)
    package.path = prefix .. "-?.lua;" .. package.path
  end
  local path = prefix .. "-" .. name .. ".lua"
  local file <close> = assert(io.open(path, "w"))
  file:write(source)
  rt.finally(function() os.remove(path) end)
end

local function load_module(name, source)
  write(name, source)
  package.loaded[name] = nil
  return (require(name))
end

local function damage(amount)
  return "return { damage = function() return " .. amount .. " end }"
end

local function on_worker(fn, ...)
  return rt.wait(rt.work(fn, ...))
end

-- What workers answer, both used ones and new ones; they must agree. A threaded coroutine keeps its worker.
local function on_every_worker(fn, ...)
  local halves, first = {}, nil
  for i = 1, 10 do
    halves[i] = rt.threaded(function(f, ...) coroutine.yield(f(...)) end)
    local answer = halves[i]:switch(fn, ...)
    if i == 1 then first = answer end
    t.equal(answer, first)
  end
  for _, half in ipairs(halves) do half:switch() end
  return first
end

local function required_damage() return require("rules").damage() end

t.case("a reload reaches every worker, however it is done", function()
  load_module("rules", damage(0))
  for version, reload in ipairs {
    function() package.loaded.rules = nil; require "rules" end,
    function() package.loaded.rules = false; require "rules" end,
    function() package.loaded.rules = dofile(package.searchpath("rules", package.path)) end,
    function() package.loaded.rules = nil; collectgarbage(); collectgarbage(); require "rules" end,
    function()
      local old = package.loaded.rules
      package.loaded.rules = nil
      old.damage = require("rules").damage
      package.loaded.rules = old
    end,
  } do
    t.equal(on_every_worker(required_damage), version - 1)
    write("rules", damage(version))
    reload()
    t.equal(on_every_worker(required_damage), version)
    t.equal(on_every_worker(package.loaded.rules.damage), version)
    assert(on_worker(function(rules) return rules == require "rules" end, package.loaded.rules))
  end
end)

t.case("a reload that fails changes nothing", function()
  local rules = load_module("rules", damage(1))
  t.equal(on_every_worker(required_damage), 1)
  t.raises("broken", load_module, "rules", "error 'broken'")
  package.loaded.rules = rules
  t.equal(on_every_worker(required_damage), 1)
  assert(rawequal(on_worker(function() return rules end), rules))
end)

t.case("a file that changes without a reload changes no job", function()
  local rules = load_module("rules", damage(1))
  write("rules", damage(2))
  t.equal({ on_every_worker(required_damage), on_every_worker(rules.damage) }, { 1, 1 })
end)

t.case("a module that only workers load keeps its code until any reload", function()
  local source = "return { damage = function() return require('tables').damage() end }"
  write("tables", damage(1))
  load_module("rules", source)
  t.equal(on_worker(required_damage), 1)
  write("tables", damage(2))
  t.equal(on_every_worker(required_damage), 1)
  load_module("rules", source)
  t.equal(on_every_worker(required_damage), 2)
  load_module("tables", damage(3))
  t.equal(on_every_worker(required_damage), 3)
end)

t.case("a function from before a reload runs its own code", function()
  local old = load_module("rules", damage(1))
  local facade = load_module("facade", "return { damage = require('rules').damage }")
  t.equal(on_worker(old.damage), 1)
  local new = load_module("rules", damage(2))
  t.equal({ on_every_worker(old.damage), on_worker(facade.damage), on_worker(new.damage) }, { 1, 1, 2 })
end)

t.case("a job that outlasts a reload keeps its code, but runs what it is handed", function()
  load_module("rules", damage(1))
  local half = rt.threaded(function()
    local rules = require "rules"
    local fn = coroutine.yield()
    return rules.damage(), fn()
  end)
  half:switch()
  t.equal({ half:switch(load_module("rules", damage(2)).damage) }, { 1, 2 })
end)

for _, warm in ipairs { false, true } do
  t.case("patched, swapped and moved functions run as given, " .. (warm and "after" or "before") .. " a job", function()
    local source = [[
      local function make(n) return function() return n end end
      return { make = make, a = make(%d), b = make(%d) }]]
    local one, two = load_module("one", source:format(1, 2)), load_module("two", source:format(3, 4))
    if warm then t.equal({ on_worker(one.a), on_worker(two.b) }, { 1, 4 }) end
    one.a, one.b = one.b, one.a
    t.equal({ on_worker(one.a), on_worker(one.b) }, { 2, 1 })
    one.a, two.a = two.a, one.make(5)
    t.equal({ on_worker(one.a), on_worker(two.a) }, { 3, 5 })
    local original = two.b
    two.b = function() return 10 * original() end
    two.c = function() return 6 end
    t.equal({ on_worker(two.b), on_worker(two.c) }, { 40, 6 })
    t.equal(on_worker(load_module("three", "return { b = require('two').b }").b), 40)
    local floor = math.floor
    rawset(math, "floor", math.ceil)
    t.equal({ on_worker(math.floor, 1.5), on_worker(floor, 1.5) }, { 2, 1 })
    rawset(math, "floor", floor)
  end)
end

t.case("a module that registers itself early is told from its patches too", function()
  local early = load_module("early", [[
    local early = {}
    package.loaded[...] = early
    local file = io.stdout
    function early.a() return file and 1 end
    function early.b() return file and 2 end
    function early.c() return file and 3 end
  ]])
  early.a, early.b, early.c = early.b, early.a, function() return 4 end
  t.equal({ on_worker(early.a), on_worker(early.b), on_worker(early.c) }, { 2, 1, 4 })
end)

t.case("what a job patches is gone for the next", function()
  local rules = load_module("rules", [[
    return { damage = function() return 1 end, other = function() return 2 end,
      Orc = { roar = function() return 5 end } }
  ]])
  write("mod", "require('rules').damage = function() return 9 end")
  write("half", "package.loaded.half = {} error 'broken'")
  local function look()
    return { rules.damage(), required_damage(), rules.Orc.roar(), type(rules.heal), ("a"):upper(), package.path,
      (pcall(require, "made_up")), (pcall(require, "half") and 1 or 0) }
  end
  local expected = { 1, 1, 5, "nil", "A", package.path, false, 0 }
  for _, patch in ipairs {
    function() rules.damage = function() return 3 end end,
    function() rules.damage = nil end,
    function() rules.Orc.roar = rules.other end,
    function() rules.Orc = { roar = rules.other } end,
    function() rules.damage, rules.other = rules.other, rules.damage end,
    function() rules.heal = function() end end,
    function() rules.heal = rules.other end,
    function() rules.damage = print; error "failed" end,
    function() require "mod" end,
    function() pcall(require, "half") end,
    function() rawset(string, "upper", string.lower) end,
    function() package.loaded.rules = { damage = function() return 4 end } end,
    function() package.loaded.made_up = {} end,
    function() package.preload.made_up = function() end end,
    function() package.path = "" end,
  } do
    on_worker(required_damage)
    pcall(on_worker, patch)
    t.equal(on_worker(look), expected)
  end
end)

t.case("a worker is kept while modules only change their data, or extend others", function()
  local cache = load_module("cache", [[
    local cache = { calls = 0, Class = { new = function() end } }
    function string.shout(text) return text:upper() end
    function cache.call()
      cache.calls = cache.calls + 1
      for i = 1, 300 do cache[#cache + 1] = i end
      return ("n"):shout() .. cache.calls
    end
    return cache
  ]])
  for i = 1, 5 do t.equal(on_worker(cache.call), "N" .. i) end
end)

t.case("a module that is unloaded can be collected", function()
  local weak = t.weak(load_module("rules", damage(1)))
  on_worker(weak[1].damage)
  package.loaded.rules = nil
  assert(t.collected(weak))
end)

local VECTOR = [[
  local class = require("corort").portable("vec.class", { file = io.stdout })
  class.__index = class
  function class:version() return %d end
  return { new = function() return setmetatable({}, class) end, is = function(v) return getmetatable(v) == class end }
]]

t.case("a portable table keeps its identity, and the other side loads its module", function()
  write("vec", VECTOR:format(1))
  local made = on_worker(function() return require("vec").new() end)
  local vec = require "vec"
  assert(vec.is(made) and on_worker(function(v) return v:version() == 1 and require("vec").is(v) end, made))
  on_worker(function(v) getmetatable(v).version = function() return 7 end end, made)
  t.equal(on_every_worker(function(v) return v:version() end, made), 1)
  t.equal(on_every_worker(function(v) return v:version() end, load_module("vec", VECTOR:format(2)).new()), 2)
  t.raises("'vec.class' is taken by the module 'vec'", load_module, "other", VECTOR:format(3))
end)

t.case("a portable table of no module is lent to a job, and comes back as itself", function()
  local class = rt.portable("point", { size = 1 })
  class.__index = class
  for size = 1, 3 do
    class.size = size
    local point, seen = on_worker(function(p) return p, p.size end, setmetatable({}, class))
    assert(getmetatable(point) == class and class.__index == class and seen == size)
  end
  t.raises("string expected", rt.portable, {}, {})
  t.raises("table expected", rt.portable, "point")
end)

local function draw() return math.floor(math.random() * 2 ^ 20) end

t.case("a job's numbers follow from the seed and its turn, and are not the main thread's", "--seed 7", function()
  local numbers = {}
  for i = 1, 3 do numbers[i] = on_worker(draw) end
  t.equal(numbers, { 91068, 663954, 332232 })
  local first = draw()
  math.randomseed(7)
  t.equal(draw(), first)
end)

t.case("a job's numbers do not depend on which job loads a module", "--seed 7", function()
  write("noise", "return { math.random(1 << 30) }")
  t.equal(on_worker(function() return require "noise" and draw() end), 91068)
  on_worker(function() math.randomseed(1) end)
  t.equal(on_worker(draw), 332232)
  on_every_worker(function() return require("noise")[1] end)
end)

t.case("the library's own modules are found when a host has removed every searcher", function()
  package.loaded["corort.durable"], package.preload.other = nil, function() return true end
  package.searchers = {}
  t.equal(type(require("corort.durable").save), "function")
  t.equal({ (pcall(require, "other")), (pcall(require, "corort.nothing")) }, { false, false })
end)

t.case("a job lacks the standard libraries and functions that the game lacks", function()
  local function look()
    return io ~= nil, (pcall(require, "io")), os.execute ~= nil, os.time ~= nil, debug ~= nil, dofile ~= nil
  end
  t.equal({ rt.wait(rt.work(look)) }, { true, true, true, true, true, true })
  local globals = _G
  globals.io, globals.debug, globals.dofile, globals.os = nil, nil, nil, { time = os.time }
  package.loaded.io, package.loaded.os = nil, os
  t.equal({ rt.wait(rt.work(look)) }, { false, false, false, true, false, false })
end)

t.case("a job has the libraries that the game's globals inherit, and a strict mode does not get in the way", function()
  local globals, inherited = _G, setmetatable({ os = os }, { __index = error })
  globals.os, globals.io = nil, nil
  setmetatable(globals, { __index = inherited })
  t.equal({ rt.wait(rt.work(function() return os ~= nil, io ~= nil end)) }, { true, false })
end)

t.case("a reload gives a module new functions with any build of Lua", function()
  local hot = require "corort.hot"
  local text = [[
    local M, n = {}, 0
    local function step() return 1 end
    function M.add() n = n + step() return n end
    return M]]
  table.insert(package.searchers, 2, function(name) return name == "counter" and load(text, "@counter.lua") or nil end)
  local counter = require "counter"
  counter.add()
  text = text:gsub("return 1", "return 10")
  local ok, told = hot.reload "counter"
  assert(ok and (not told or told:find "finish in the old code"), told)
  t.equal({ counter.add(), rt.wait(rt.work(function() return require("counter").add() end)) }, { 11, 10 })
end)
