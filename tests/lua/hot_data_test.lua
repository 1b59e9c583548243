-- Hot reload: how what a top level makes is merged with the running game.
local rt = require "corort"
local hot = require "corort.hot"
local t = require "harness"
local e = require "editing"

t.case("a forced reload of the same text changes nothing", function()
  local M = e.module("m", [[
    local M, count = { OPEN = {}, SHUT = {}, list = { {}, {}, 3 }, signal = rt.signal(), gate = rt.semaphore(2) }, 0
    M.set = { [M.OPEN] = "open", [M.SHUT] = "shut" }
    M.next = coroutine.wrap(function() for i = 1, 9 do coroutine.yield(i) end end)
    M.promise, M.buffer, M.channel, M.scope = rt.promise(), rt.buffer(8), rt.channel(), rt.scope()
    M.filter = load "return 1"
    function M.count() count = count + 1 return count end
    return M]])
  local before = {}
  for key, value in pairs(M) do before[key] = value end
  t.equal({ M.count(), M.next() }, { 1, 1 })
  for _ = 1, 3 do t.equal({ hot.reload("m", { force = true }) }, { true }) end
  for key, value in pairs(M) do assert(rawequal(before[key], value), key) end
  t.equal({ M.count(), M.next(), M.set[M.OPEN], M.set[M.SHUT], #M.list }, { 2, 2, "open", "shut", 3 })
end)

t.case("the edit wins where the game has not written", function()
  local M = e.module("m", [[
    local speed, lives = 1, 3
    local M = { stats = { hp = 10, armour = 2, luck = 1, curse = true, gift = 1 } }
    function M.die() lives = lives - 1 end
    function M.tell() return speed, lives end
    return M]])
  local stats = M.stats
  M.die()
  stats.hp, stats.curse, stats.gift, stats.wit = 7, nil, 2, 0
  e.edit("m", "1, 3", "4, 5", "hp = 10, armour = 2, luck = 1, curse = true, gift = 1",
    "hp = 20, armour = 6, curse = 1, wit = 9, charm = 3")
  t.equal({ M.tell() }, { 4, 2 })
  t.equal(stats, { hp = 7, armour = 6, gift = 2, wit = 0, charm = 3 })
  assert(M.stats == stats)
end)

t.case("a file may return anything, or set globals", function()
  local fn = e.module("fn", "return function() return 1 end")
  e.module("number", "return 1")
  e.module("globals", "SPEED, GONE = 1, true function speed() return SPEED end")
  local speed = _G.speed
  e.edit("fn", "1", "2")
  e.edit("number", "1", "2")
  e.edit("globals", "SPEED, GONE = 1, true", "SPEED, NEW = 2, true")
  t.equal({ fn(), require "fn" == fn, (require "number"), speed(), _G.GONE == nil, _G.NEW },
    { 2, true, 2, 2, true, true })
end)

t.case("an edit that points a field at another object changes neither object", function()
  local M = e.module("m", [[
    local M = { states = { idle = { name = "idle" }, run = { name = "run" } } }
    M.first = M.states.idle
    return M]])
  local idle, run = M.states.idle, M.states.run
  e.edit("m", "first = M.states.idle", "first = M.states.run")
  assert(M.first == run and M.states.idle == idle and idle.name == "idle" and run.name == "run")
end)

t.case("a renamed local and a moved class are still the same", function()
  local M = e.module("m", [[
    local made, Hidden = {}, {}
    Hidden.__index = Hidden
    function Hidden:version() return 1 end
    return { new = function() made[#made + 1] = 1 return setmetatable({}, Hidden), #made end }]])
  local object = M.new()
  e.edit("m", "local made, Hidden = {}, {}", "local Hidden = {} local made = {}", "return 1", "return 2")
  local other, count = M.new()
  t.equal({ object:version(), getmetatable(other) == getmetatable(object), count }, { 2, true, 2 })
end)

t.case("the elements of a list are paired by likeness", function()
  local items = e.module("items",
    [[return { { name = "sword", cost = 9 }, { name = "shield", cost = 5 }, { name = "cap" } }]])
  local sword, shield = items[1], items[2]
  shield.worn = true
  e.edit("items", [[{ name = "sword", cost = 9 }, { name = "shield", cost = 5 }, { name = "cap" }]],
    [[{ name = "shield", cost = 6 }, { name = "bow", cost = 9 }, { name = "sword", cost = 12 }]])
  assert(items[1] == shield and items[3] == sword)
  t.equal(items,
    { { name = "shield", cost = 6, worn = true }, { name = "bow", cost = 9 }, { name = "sword", cost = 12 } })
end)

t.case("a list whose length or order the game has changed is the game's", function()
  local M = e.module("m",
    "return { short = { 1, 2, 3 }, turned = { 1, 2, 3 }, set = { 1, 2, 3 }, foes = { { hp = 1 }, { hp = 2 } } }")
  table.remove(M.short, 1)
  table.remove(M.foes, 1)
  M.turned[1], M.turned[3], M.set[2] = 3, 1, 20
  e.edit("m", "t = { 1, 2, 3 }", "t = { 1, 2, 3, 4 }", "d = { 1, 2, 3 }", "d = { 1, 2, 5 }",
    "t = { 1, 2, 3 }", "t = { 7, 8, 3 }", "hp = 2", "hp = 5")
  t.equal(M, { short = { 2, 3 }, turned = { 3, 2, 1 }, set = { 7, 20, 3 }, foes = { { hp = 5 } } })
end)

t.case("what chance made is the game's, but for edited literals", function()
  local M = e.module("m", [[
    local SIZE = 3
    local M = { speed = 1, seed = math.random(1000000), born = rt.time(), map = {} }
    for i = 1, 20 do M.map[i] = { height = math.random(100) } end
    function M.size() return SIZE end
    return M]])
  local copy = e.module("copy", "return { seed = require('m').seed, speed = require('m').speed }")
  local seed, heights = M.seed, {}
  for i, cell in ipairs(M.map) do heights[i] = { height = cell.height } end
  rt.wait(1)
  math.randomseed(7)
  local expected = math.random(1000000)
  math.randomseed(7)
  e.edit("m", "SIZE = 3", "SIZE = 4", "speed = 1", "speed = 2, title = 'new'")
  t.equal({ M.size(), M.speed, M.title, M.seed, M.born, math.random(1000000) }, { 4, 2, "new", seed, 0, expected })
  t.equal(M.map, heights)
  t.equal(copy, { seed = seed, speed = 2 })
end)

t.case("what a task or callback does is the game's, even before its first wait", function()
  local M = e.module("m", [[
    local M, calls = { state = "new", x = 0, v = 1 }, 0
    rt.spawn(function() M.state, calls, Started = "started", calls + 1, true rt.wait(9) end)
    rt.tween(M, 1, { x = 60 })
    function M.calls() return calls end
    return M]])
  rt.wait(0.5)
  e.edit("m", "v = 1", "v = 2", '"new"', '"fresh"')
  t.equal({ M.state, M.calls(), _G.Started, M.v }, { "started", 1, true, 2 })
  t.near(M.x, 30)
end)

t.case("wrappers wrap once, and keep their order", function()
  e.module("shop", "Shop = {} function Shop.price() return 10 end")
  e.module("tax", "local inner = Shop.price function Shop.price() return inner() + 1 end")
  e.module("sale", "local inner = Shop.price function Shop.price() return inner() * 2 end")
  local price = _G.Shop.price
  for _, step in ipairs {
    { "tax", "+ 1", "+ 2", 24 }, { "sale", "* 2", "* 3", 36 }, { "shop", "10", "20", 66 }, { "tax", "+ 2", "+ 3", 69 },
  } do
    e.edit(step[1], step[2], step[3])
    t.equal({ _G.Shop.price(), _G.Shop.price == price }, { step[4], true })
  end
  e.edit("tax", "local inner", "do return end local inner")
  t.equal(_G.Shop.price(), 60)
  e.edit("tax", "do return end", "")
  t.equal(_G.Shop.price(), 69)
end)

t.case("registries get each entry once, in its place", function()
  local registry = e.module("registry", [[
    local list, by_name, count = {}, {}, 0
    return { list = list, by_name = by_name, count = function() return count end,
      add = function(item)
        count = count + 1 item.number = count table.insert(list, item) by_name[item.name] = item
      end }]])
  e.module("a", "local r = require 'registry' r.add { name = 'a1', v = 1 } r.add { name = 'a2' }")
  e.module("b", "require('registry').add { name = 'b' }")
  registry.add { name = "game" }
  local a1 = registry.by_name.a1
  local function names()
    local found = {}
    for i, item in ipairs(registry.list) do found[i] = item.name end
    return table.concat(found, " ")
  end
  e.edit("a", "v = 1", "v = 2")
  t.equal({ names(), a1.v, a1.number, registry.list[1] == a1, registry.count() }, { "a1 a2 b game", 2, 1, true, 4 })
  e.edit("a", "'a2' }", "'a3' }")
  t.equal({ names(), registry.by_name.a2 == nil }, { "a1 a3 b game", true })
  e.edit("registry", "count = count + 1", "count = 1 + count")
  t.equal({ names(), registry.list[1] == a1, registry.count() }, { "a1 a3 b game", true, 4 })
end)

t.case("a top level sees what it found the first time, unless it is forced", function()
  _G.World = { level = 1, foes = { "rat" } }
  local M = e.module("m", "return { level = World.level, foes = #World.foes, late = Late, v = 1 }")
  _G.World.level, _G.World.foes[2], _G.Late = 5, "bat", true
  e.edit("m", "v = 1", "v = 2")
  t.equal({ M, _G.World }, { { level = 1, foes = 1, v = 2 }, { level = 5, foes = { "rat", "bat" } } })
  assert(hot.reload("m", { force = true }))
  t.equal(M, { level = 5, foes = 2, late = true, v = 2 })
end)

t.case("a file runs again with one that it required, and no other does", function()
  e.files {
    base = "log 'base' return { speed = 1 }",
    user = "log 'user' local speed = require('base').speed * 2 return function() return speed end",
    other = "log 'other'",
  }
  local speed = require "user"
  require "other"
  t.logged "user base other"
  e.edit("base", "speed = 1", "speed = 1 -- slow\n")
  t.logged ""
  e.edit("base", "speed = 1", "speed = 4")
  t.logged "user base"
  t.equal(speed(), 8)
  e.edit("user", "* 2", "* 3")
  t.logged "user"
  t.equal(speed(), 12)
end)

t.case("a file that fills a global table of the file that required it", function()
  e.files {
    game = "Game = { parts = {}, v = 1 } require 'part' Game.total = Game.parts.engine.power + #Game.parts",
    part = "log 'part' Game.parts.engine = { power = 5 } table.insert(Game.parts, 'engine')",
  }
  require "game"
  local engine = _G.Game.parts.engine
  e.edit("game", "v = 1", "v = 2")
  t.logged "part"
  e.edit("part", "5", "7")
  t.equal(_G.Game, { parts = { "engine", engine = { power = 7 } }, v = 2, total = 8 })
  assert(_G.Game.parts.engine == engine)
end)

t.case("a new method reaches subclasses that copied their members", function()
  e.files {
    class = [[function class(base)
      local c = {} for k, v in pairs(base or {}) do c[k] = v end c.__index = c return c
    end]],
    animal = "Animal = class() function Animal:eat() return 'eats' end function Animal:run() return 'runs' end",
    dog = "Dog = class(Animal) function Dog:eat() return 'gobbles' end",
  }
  for _, name in ipairs { "class", "animal", "dog" } do require(name) end
  local dog = setmetatable({}, _G.Dog)
  e.edit("animal", "function Animal:run() return 'runs' end", "function Animal:sleep() return 'sleeps' end")
  t.equal({ dog:sleep(), dog:eat(), dog.run == nil }, { "sleeps", "gobbles", true })
end)

t.case("a module that the edit requires is loaded, and is reloadable", function()
  e.files { extra = "local M = { n = 0 } rt.every(1, function() M.n = M.n + 1 end) Extra = 1 return M" }
  local M = e.module("m", "return { v = 1 }")
  t.equal(e.try("m", "v = 1", "v = require 'extra', error 'no'"), nil)
  assert(not package.loaded.extra and not _G.Extra)
  e.edit("m", ", error 'no'", "")
  rt.wait(1.5)
  e.edit("extra", "n + 1", "n + 10")
  rt.wait(1)
  t.equal({ M.v == require "extra", M.v.n, _G.Extra }, { true, 11, 1 })
end)

t.case("the main script's own data takes objects once, and other writes each time", function()
  local handlers, runs = {}, 0
  function _G.register(fn) handlers[#handlers + 1] = fn end
  function _G.count() runs = runs + 1 end
  e.module("m", "count() register(function() return 1 end)")
  e.edit("m", "1", "2")
  t.equal({ #handlers, handlers[1](), runs }, { 1, 2, 2 })
end)

t.case("what both versions start is not started again", function()
  local M = e.module("m", [[
    local M = { hit = rt.signal(), v = 1, scope = rt.scope() }
    M.once = rt.spawn(log, "once")
    M.tick = M.scope:every(1, function() log("tick" .. 1) end)
    M.tick:pause()
    M.hit:connect(function() log "hit" end)
    pcall(rt.after, 2, log, "after")
    return M]])
  local once, tick = M.once, M.tick
  tick:resume()
  rt.wait(0.5)
  e.edit("m", "v = 1", "v = 2", '.. 1', '.. 2')
  M.hit:fire()
  rt.wait(1.75)
  t.logged "once hit tick2 after tick2"
  assert(M.once == once and M.tick == tick)
end)

t.case("an edit to the fields of a tween's target is not told of, but another goal or target is", function()
  local M = e.module("m", [[
    local drawn, scope = {}, rt.scope()
    local function show(shape) drawn[#drawn + 1] = function() return shape end return shape end
    local ball, bat = show { x = 0, color = "pink" }, { x = 0, size = 1 }
    local other = { x = 0, size = 7 }
    rt.tween(ball, 2, { x = 10 })
    scope:tween(bat, 2, { x = 20 })
    return { scope = scope }]])
  rt.wait(1)
  e.edit("m", "pink", "red", "size = 1", "size = 2")
  t.equal({ rt.stats().tweens, M.scope:count() }, { 2, 1 })
  local stays = ": the arguments of 'tween' have changed, but what it started stays as it is"
  t.equal(e.told("m", "x = 10", "x = 11"), "m.lua:5" .. stays)
  t.equal(e.told("m", "tween(bat", "tween(other"), "m.lua:6" .. stays)
end)

t.case("changed starts are replaced or told of, dropped ones killed, and new ones begun", function()
  local M = e.module("m", [[
    local M = { a = rt.signal(), b = rt.signal() }
    M.tick = rt.every(1, log, "tick")
    M.link = M.a:connect(log)
    M.later = rt.after(3, log, "later")
    M.gone = rt.spawn(function() rt.finally(function() log "killed" end) rt.wait(99) end)
    return M]])
  local tick, later = M.tick, M.later
  local text = e.told("m", "every(1", "every(2", "M.a:connect", "M.b:connect", "after(3", "after(1", "M.gone =", "--",
    "return M", [[local scope = rt.scope { segment = "late" }
    M.new = scope:spawn(function() log(rt.segment(), M.a ~= nil) rt.wait(9) end)
    M.new:on_end(function() log "ended" end)
    return M]])
  t.equal(text, "m.lua:4: the arguments of 'after' have changed, but what it started stays as it is")
  M.a:fire "a"
  M.b:fire "b"
  rt.wait(3.5)
  t.logged "killed b late:true tick later"
  t.equal({ tick:status(), M.tick:status(), M.later == later, type(M.new), t.row(M.new).started_at },
    { "cancelled", "running", true, "userdata", "m.lua:7" })
  local new = M.new
  assert(hot.reload("m", { force = true }))
  new:kill()
  t.logged "ended"
  assert(M.new == new)
end)

t.case("starts in a loop follow their arguments", function()
  local M = e.module("m", [[
    local M = { foes = { { id = "rat" }, { id = "bat" } } }
    for _, foe in ipairs(M.foes) do foe.brain = rt.spawn(function(self) log(self.id) rt.wait(99) end, foe) end
    return M]])
  local rat, bat = M.foes[1].brain, M.foes[2].brain
  e.edit("m", '{ id = "rat" }, { id = "bat" }', '{ id = "cat" }, { id = "bat" }, { id = "rat" }')
  t.logged "rat bat cat"
  assert(M.foes[3].brain == rat and M.foes[2].brain == bat and M.foes[1].brain:is_active() and rat:is_active())
end)

t.case("after any error the game is as it was", function()
  _G.Hooks = { "first", hit = "none" }
  local M = e.module("m", [[
    local M = { n = 1, timer = rt.every(1, log, "tick") }
    Hooks.hit = "old"
    table.insert(Hooks, "old")
    function M.get() return 1 end
    do end
    return M]])
  e.try("m", "n = 1", "n = 2", "old", "new", "old", "new", "return 1", "return 2", "do end",
    "New = rt.spawn(log, 'new') do error() end")
  local last = "error()"
  for _, mistake in ipairs {
    { "+ +", "m.lua:5:" }, { "error 'broken'", "m.lua:5: broken" }, { "rt.wait(1)", "wait" },
    { "rt.every('soon', log)", "m.lua:5:" }, { "require 'nothing'", "not found" },
    { "assert(require('corort.hot').reload 'm')", "another reload" },
    { "error(setmetatable({}, { __tostring = function() return 'odd' end }))", "odd" },
  } do
    local ok, problem = e.try("m", last, mistake[1])
    t.equal(ok, nil)
    t.contains(problem, mistake[2])
    t.equal({ M.n, M.get(), _G.Hooks, _G.New == nil, require "m" == M },
      { 1, 1, { "first", "old", hit = "old" }, true, true })
    last = mistake[1]
  end
  rt.wait(1.5)
  t.logged "tick"
end)

t.case("what the game has dropped is collected, and a long chain is no burden", function()
  local M = e.module("m", [[
    local M = { boss = { hp = 1 } }
    for i = 1, 20000 do M.chain = { next = M.chain, i = i } end
    return M]])
  local boss, chain = t.weak(M.boss), M.chain
  M.boss = nil
  assert(t.collected(boss))
  e.edit("m", "hp = 1", "hp = 2")
  assert(M.boss == nil and M.chain == chain)
end)

t.case("closures of one function are paired by the values that they were made with", function()
  local M = e.module("m", [[
    local function counter(name, step)
      local n = 0
      return function() n = n + step return name .. n end
    end
    local function generator(name)
      return coroutine.wrap(function() for i = 1, 9 do coroutine.yield(name .. i) end end)
    end
    local M = { counters = {}, objects = {}, generators = {}, signals = {} }
    for i, name in ipairs { "a", "b" } do
      M.counters[i], M.objects[i] = counter(name, 1), { count = counter(name, 1) }
      M.generators[i], M.signals[i] = generator(name), rt.signal { name = name }
      M[name] = function() return name end
    end
    return M]])
  local a, signal = M.a, M.signals[1]
  t.equal({ M.counters[1](), M.objects[1].count(), M.generators[1]() }, { "a1", "a1", "a1" })
  e.edit("m", '{ "a"', '{ "z", "a"', "counter(name, 1),", "counter(name, 10),")
  t.equal({ M.counters[1](), M.objects[1].count(), M.generators[1]() }, { "z10", "z1", "z1" })
  t.equal({ M.counters[2](), M.objects[2].count(), M.generators[2]() }, { "a11", "a2", "a2" })
  t.equal({ a(), M.z(), M.signals[2] == signal }, { "a", "z", true })
end)

t.case("a task that a loop starts stays with its element when another is put before it", function()
  local M = e.module("m", [[
    local M = {}
    for _, name in ipairs { "a", "b" } do
      rt.spawn(function()
        for lap = 1, 99 do M[name] = lap rt.wait() end
      end)
    end
    return M]])
  rt.wait(rt.frames(5))
  local laps = M.a
  e.edit("m", '{ "a"', '{ "z", "a"')
  t.equal(M, { z = 1, a = laps, b = laps })
end)

t.case("what a file adds to another's list takes the edit's order, unless the game has changed that", function()
  local list = e.module("list", 'return { "first" }')
  e.module("m", 'for _, name in ipairs { "a", "b", "c" } do table.insert(require "list", name) end')
  table.insert(list, "game")
  e.edit("m", '"a", "b", "c"', '"c", "new", "a", "b"')
  t.equal(list, { "first", "c", "new", "a", "b", "game" })
  table.sort(list)
  e.edit("m", '"a", "b"', '"b", "a"')
  t.equal(list, { "a", "b", "c", "first", "game", "new" })
  local numbers = e.module("numbers", "return {}")
  e.module("n", 'for _, n in ipairs { 1, 2, 3 } do table.insert(require "numbers", n) end')
  table.insert(numbers, 9)
  e.edit("n", "1, 2, 3", "2, 3, 1")
  t.equal(numbers, { 2, 3, 1, 9 })
end)

t.case("a new assignment to a global or another file's field leaves what the game has put there", function()
  local state = e.module("state", "return { lives = 3, speed = 1, count = 0 }")
  e.module("early", 'TITLE = "old" require("state").size = 1')
  e.module("m", 'local state = require "state" -- more')
  _G.SCORE, state.lives, state.bag, state.count = 7, 2, { "key" }, 5
  e.edit("m", "-- more", [[
    SCORE, TITLE = 0, "new"
    state.lives, state.speed, state.size, state.bag, state.count = 9, 4, 2, {}, state.count + 1]])
  t.equal({ _G.SCORE, _G.TITLE }, { 7, "new" })
  t.equal(state, { lives = 2, speed = 4, size = 2, bag = { "key" }, count = 6 })
  e.edit("m", "9, 4", "8, 5")
  t.equal({ _G.SCORE, state.lives, state.speed, state.bag }, { 7, 2, 5, { "key" } })
end)

t.case("an element of a sorted list keeps its state when an edit moves it", function()
  local list = e.module("m", [[
    local list = { { order = 1, title = "physics" }, { order = 5, title = "drawing" } }
    table.sort(list, function(a, b) return a.order < b.order end)
    return list]])
  list[1].runs = 3
  e.edit("m", "order = 1", "order = 9")
  t.equal(list, { { order = 5, title = "drawing" }, { order = 9, title = "physics", runs = 3 } })
end)

t.case("a reload tells of ids that both the edit and the game have given out", function()
  local world = e.module("world", [[
    local world, last = { all = {} }, 0
    function world.add(name) last = last + 1 world.all[last] = name return last end
    return world]])
  e.module("level", 'local world = require "world"\nworld.add "hero"\n-- more')
  e.edit("level", "-- more", 'world.add "tree"\n-- more')
  t.equal(world.add "bat", 3)
  assert(e.told("level", "-- more", 'world.add "rock"'):find "^level.lua:4: it numbers more things")
end)
