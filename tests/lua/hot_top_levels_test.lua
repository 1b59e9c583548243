-- Hot reload: top levels as games and libraries write them.
local rt = require "corort"
local hot = require "corort.hot"
local t = require "harness"
local e = require "editing"

local function force(name) t.equal({ hot.reload(name, { force = true }) }, { true }) end

-- Modules

t.case("a global that is kept with `or` takes the edit", function()
  e.module("m", "Config = Config or { speed = 1, volume = 5 } Config.loads = (Config.loads or 0) + 1")
  local config = _G.Config
  config.volume = 9
  e.edit("m", "speed = 1, volume = 5", "speed = 2, volume = 6")
  t.equal({ _G.Config == config, config }, { true, { speed = 2, volume = 9, loads = 1 } })
end)

t.case("two files share a global that either may make", function()
  e.module("a", "Game = Game or {} Game.a = 1")
  e.module("b", "Game = Game or {} Game.b = 1")
  local game = _G.Game
  e.edit("a", "a = 1", "a = 2")
  e.edit("b", "b = 1", "c = 3")
  force "a"
  t.equal({ _G.Game == game, game }, { true, { a = 2, c = 3 } })
end)

t.case("modules may require one another through package.loaded", function()
  e.files {
    a = "local A = { v = 1 } package.loaded[...] = A local B = require 'b' function A.sum() return A.v + B.v end",
    b = "local B = { v = 10 } package.loaded[...] = B B.a = require 'a' function B.sum() return B.a.v + B.v end",
  }
  local A, B = require "a", require "b"
  e.edit("a", "v = 1", "v = 2")
  t.equal({ A.sum(), B.sum() }, { 12, 12 })
  e.edit("b", "v = 10", "v = 20")
  t.equal({ A.sum(), B.sum(), require "a" == A, require "b" == B, B.a == A }, { 22, 22, true, true, true })
end)

t.case("globals may be strict", function()
  e.module("strict", [[
    local declared = {}
    function declare(name, value) declared[name] = true rawset(_G, name, value) end
    setmetatable(_G, {
      __index = function(_, name) if not declared[name] then error("undeclared " .. name, 2) end end,
      __newindex = function(g, name, value) assert(declared[name], name) rawset(g, name, value) end,
    })]])
  e.module("m", "declare('Speed', 1) declare 'Late' Late = 1")
  e.edit("m", "'Speed', 1", "'Speed', 2", "Late = 1", "Late = 2 declare('More', 3)")
  e.edit("strict", "undeclared ", "unknown ")
  t.equal({ _G.Speed, _G.Late, _G.More }, { 2, 2, 3 })
  t.contains(select(2, e.try("m", "Late = 2", "Late = Typo")), "unknown Typo")
  setmetatable(_G, nil)
end)

t.case("a read-only proxy and a counting one take the edit", function()
  local M = e.module("m", [[
    local function frozen(values)
      return setmetatable({}, { __index = values, __newindex = error, __metatable = false })
    end
    local store = {}
    local watched = setmetatable({}, { __index = store, __newindex = function(_, k, v) store[k] = v end })
    watched.hp, watched.mp = 1, 1
    return { limits = frozen { speed = 1 }, watched = watched }]])
  local limits = M.limits
  M.watched.hp = 0
  e.edit("m", "speed = 1", "speed = 2", "1, 1", "5, 5")
  t.equal({ limits.speed, M.limits == limits, M.watched.hp, M.watched.mp }, { 2, true, 0, 5 })
end)

t.case("enums keep their members when one is added", function()
  local M = e.module("m", [[
    local function enum(names)
      local members = {}
      for i, name in ipairs(names) do members[name] = { name = name, order = i } members[i] = members[name] end
      return members
    end
    return { State = enum { "IDLE", "RUN", "DEAD" } }]])
  local State = M.State
  local run, dead = State.RUN, State.DEAD
  e.edit("m", '"RUN"', '"WALK", "RUN"')
  t.equal({ State.RUN == run, State[3] == run, State[4] == dead, run.order, State[2].name },
    { true, true, true, 3, "WALK" })
end)

t.case("lists of strings, and lists in lists", function()
  local M = e.module("m", [[return { names = { "a", "b", "c" }, grid = { { 0, 0, 1 }, { 0, 1, 0 }, { 1, 1, 1 } } }]])
  local middle = M.grid[2]
  middle[1] = 7
  e.edit("m", '"a", "b"', '"z", "a"', "{ 0, 0, 1 }", "{ 2, 2, 2 }, { 0, 0, 1 }", "{ 0, 1, 0 }", "{ 0, 1, 5 }")
  t.equal(M, { names = { "z", "a", "c" }, grid = { { 2, 2, 2 }, { 0, 0, 1 }, { 7, 1, 5 }, { 1, 1, 1 } } })
  assert(M.grid[3] == middle)
end)

t.case("an edit to a tile map leaves the game's own tiles where they are", function()
  local M = e.module("m", "return { row = { 0, 0, 0, 0, 1, 0 }, at = { 1, 2 } }")
  M.row[3], M.at[1] = 9, 50
  e.edit("m", "0, 0, 0, 0, 1, 0", "0, 1, 0, 0, 0, 0", "1, 2", "2, 3")
  t.equal(M, { row = { 0, 1, 9, 0, 0, 0 }, at = { 50, 3 } })
end)

t.case("tables with numbers for keys", function()
  local M = e.module("m", "return { [1] = 'a', [2] = 'b', [4] = 'd', [10] = { v = 1 }, [0] = 'zero' }")
  M[4] = "mine"
  e.edit("m", "[4] = 'd'", "[3] = 'c', [4] = 'e'", "v = 1", "v = 2")
  t.equal(M, { "a", "b", "c", "mine", [10] = { v = 2 }, [0] = "zero" })
  local ten = M[10]
  e.edit("m", "[2] = 'b', ", "")
  t.equal(M, { "a", nil, "c", "mine", [10] = { v = 2 }, [0] = "zero" })
  assert(M[10] == ten)
end)

t.case("weak tables stay weak, and keep what the game put in", function()
  local M = e.module("m", "return { seen = setmetatable({}, { __mode = 'k' }), v = 1 }")
  local kept = {}
  M.seen[kept], M.seen[{}] = 1, 2
  e.edit("m", "v = 1", "v = 2")
  collectgarbage()
  t.equal({ next(M.seen) == kept, next(M.seen, kept) == nil }, { true, true })
end)

t.case("a table with a finalizer is finalized once, when the game drops it", function()
  local M = e.module("m", [[
    local function open(name) return setmetatable({ name = name }, { __gc = function(self) log(self.name) end }) end
    return { sound = open "beep", v = 1 }]])
  e.edit("m", "v = 1", "v = 2")
  collectgarbage()
  t.logged ""
  M.sound = nil
  collectgarbage()
  collectgarbage()
  t.logged "beep"
end)

t.case("two modules extend one class", function()
  local Hero = e.module("hero", "local Hero = {} Hero.__index = Hero function Hero:update() return 'h' end return Hero")
  local text = "local Hero = require 'hero' local old = Hero.update function Hero:update() return old(self) .. '%s' end"
  e.module("swim", text:format "s" .. " function Hero:swim() return 1 end")
  e.module("fly", text:format "f" .. " function Hero:fly() return 1 end")
  local hero = setmetatable({}, Hero)
  e.edit("swim", "'s'", "'S'", "Hero:swim", "Hero:dive")
  e.edit("fly", "'f'", "'F'")
  e.edit("hero", "'h'", "'H'")
  force "swim"
  t.equal({ hero:update(), hero:dive(), hero:fly(), hero.swim == nil }, { "HSF", 1, 1, true })
end)

t.case("a wrapper that the game put on top stays there", function()
  local M = e.module("m", "local M = {} function M.f() return 1 end return M")
  e.module("w", "local M = require 'm' local f = M.f function M.f() return f() + 10 end")
  local f = M.f
  function M.f() return f() + 100 end
  e.edit("w", "10", "20")
  e.edit("m", "1", "2")
  t.equal(M.f(), 122)
end)

t.case("an edit may add a wrapper beneath another", function()
  local M = e.module("m", "return { f = function() return 'm' end }")
  e.module("a", "local M = require 'm' do end")
  e.module("b", "local M = require 'm' local f = M.f function M.f() return f() .. 'b' end")
  e.edit("a", "do end", "local f = M.f function M.f() return f() .. 'a' end")
  t.equal(M.f(), "mab")
end)

t.case("a top level may catch its own errors, and a failed require", function()
  e.files { broken = "Half = true error 'broken'" }
  local M = e.module("m", [[
    local M = { v = 1, has_json = pcall(require, "nothing"), has_broken = pcall(require, "broken") }
    M.ok = pcall(function() M.tried = 1 error "no" end)
    return M]])
  e.edit("m", "v = 1", "v = 2", "tried = 1", "tried = 2")
  t.equal(M, { v = 2, has_json = false, has_broken = false, ok = false, tried = 2 })
end)

t.case("an error in a file that required the edited one changes nothing", function()
  local base = e.module("base", "Level = 1 return { size = 1 }")
  local user = e.module("user", "Seen = require('base').size assert(Seen < 5, 'too big') return { size = Seen }")
  t.contains(select(2, e.try("base", "size = 1", "size = 9", "Level = 1", "Level = 2")), "too big")
  t.equal({ base.size, user.size, _G.Seen, _G.Level, require "base" == base }, { 1, 1, 1, 1, true })
  e.edit("base", "9", "3")
  t.equal({ base.size, user.size, _G.Seen, _G.Level }, { 3, 3, 3, 2 })
end)

t.case("a start with a wrong argument fails the reload, under its own name and line", function()
  e.module("m", "local rt = require 'corort'\nrt.after(9, print)")
  local problem = select(2, e.try("m", "print", "nil"))
  t.contains(problem, "m.lua:2: bad argument #2 to 'after'")
  t.lacks(problem, "corort.live")
end)

t.case("a start whose arguments are deep, or refer to themselves, is known as the same", function()
  e.module("m", [[
    local rt, lamp, ring = require "corort", { glow = 1 }, {}
    rt.sequence { 5, { steps = { { steps = { { lamp, 1, { glow = 9 }, { from = { glow = 4 } } } } } } } }
    ring.next = { next = ring }
    rt.after(9, print, ring)
    return { speed = 1 }]])
  e.edit("m", "speed = 1", "speed = 2")
end)

t.case("a game may replace and extend the standard library", function()
  e.module("patch", [[
    local insert, old_pairs = table.insert, pairs
    function table.insert(...) return insert(...) end
    function pairs(t) assert(not Closed, "pairs") return old_pairs(t) end
    function string.shout(s) return s:upper() .. "!" end]])
  local M = e.module("m", "local M = { list = {} } table.insert(M.list, ('a'):shout()) return M")
  e.edit("patch", '"!"', '"?"')
  e.edit("m", "'a'", "'b'")
  t.equal(M.list, { "B?" })
end)

t.case("the engine does not call the game's replacements of standard functions", function()
  local insert, calls = table.insert, 0
  rawset(table, "insert", function(...)
    calls = calls + 1
    return insert(...)
  end)
  e.module("m", "Names = { list = {} } table.insert(Names.list, 'a')")
  t.equal(calls, 1)
end)

t.case("a class that the game has extended keeps the game's members", function()
  local Base = e.module("base", [[
    local B = {} B.__index = B function B:a() return 1 end function B:b() return 1 end return B]])
  local object = setmetatable({}, Base)
  function Base.b() return "mine" end
  function Base.c() return "added" end
  e.edit("base", "a() return 1", "a() return 2", "b() return 1 end", "b() return 2 end function B:c() end")
  t.equal({ object:a(), object:b(), object:c() }, { 2, "mine", "added" })
end)

t.case("a list that the file sorts, and one that it removes from", function()
  local M = e.module("m", [[
    local M = { { name = "a", rank = 1 }, { name = "b", rank = 2 }, { name = "c", rank = 3 } }
    table.sort(M, function(x, y) return x.rank < y.rank end)
    return M]])
  e.module("mod", "table.remove(require 'm', 2)")
  local a, c = M[1], M[2]
  e.edit("mod", "2", "1")
  t.equal({ #M, M[1].name, M[2] == c }, { 2, "b", true })
  e.edit("mod", "table.remove(require 'm', 1)", "require 'm'")
  t.equal({ #M, M[1] == a, M[3] == c }, { 3, true, true })
  e.edit("m", "rank = 1", "rank = 4")
  t.equal({ #M, M[3] == a, M[2] == c }, { 3, true, true })
end)

t.case("an edit that takes out a write gives the other file's value back", function()
  local rules = e.module("rules", "return { gravity = 10, lives = 3, extra = {} }")
  local extra = rules.extra
  e.module("mod", "local r = require 'rules' r.gravity, r.lives, r.extra = 1, 9, nil")
  e.edit("rules", "10", "20")
  t.equal(rules, { gravity = 1, lives = 9 })
  rules.lives = 8
  e.edit("mod", "r.gravity, r.lives, r.extra = 1, 9, nil", "")
  t.equal({ rules.gravity, rules.lives, rules.extra == extra }, { 20, 8, true })
end)

t.case("a local that no function used before takes its value", function()
  local M = e.module("m", [[
    local cache, LIMIT = {}, 3
    local M = { cache = cache }
    function M.f() return 0 end
    return M]])
  M.cache.x = 4
  e.edit("m", "return 0", "return cache.x + LIMIT")
  t.equal(M.f(), 7)
end)

t.case("a field may change its type, and a table its metatable", function()
  local M = e.module("m", [[
    local A, B = { __index = { kind = "a" } }, { __index = { kind = "b" } }
    return { x = 1, y = { 1 }, z = print, object = setmetatable({}, A), other = setmetatable({}, B) }]])
  local object = M.object
  e.edit("m", "x = 1, y = { 1 }, z = print", "x = { 2 }, y = 2, z = function() return 2 end", "({}, A)", "({}, B)")
  t.equal({ M.x, M.y, M.z(), object.kind, M.other.kind, M.object == object }, { { 2 }, 2, 2, "b", "b", true })
end)

t.case("a base is what the last reload made", function()
  local M = e.module("m", "return { a = 1, b = 1 }")
  M.b = 2
  e.edit("m", "a = 1", "a = 2", "b = 1", "b = 3")
  e.edit("m", "a = 2", "a = 3", "b = 3", "b = 4")
  t.equal(M, { a = 3, b = 2 })
end)

t.case("a forced reload reads a data file again", function()
  local data = "1 2"
  function _G.read_data() return data end
  local M = e.module("m", "local M = {} for n in read_data():gmatch '%d' do M[#M + 1] = { id = n } end return M")
  local two = M[2]
  data = "2 3 4"
  force "m"
  t.equal({ M, M[1] == two }, { { { id = "2" }, { id = "3" }, { id = "4" } }, true })
end)

t.case("a file that fills another's table with ids from a counter", function()
  local ids = e.module("ids", "local n = 0 return { next = function() n = n + 1 return n end }")
  local M = e.module("m", "local ids = require 'ids' return { a = ids.next(), b = ids.next(), v = 1 }")
  t.equal(ids.next(), 3)
  e.edit("m", "v = 1", "v = 2")
  t.equal({ M, ids.next() }, { { a = 1, b = 2, v = 2 }, 4 })
end)

t.case("an edit to a later file does not change what an earlier one found", function()
  local ids = e.module("ids", "local n = 0 return { v = 1, next = function() n = n + 1 return n end }")
  e.module("a", "require('ids').next()")
  e.module("b", "local ids = require 'ids' do end")
  e.edit("b", "do end", "ids.next()")
  e.edit("ids", "v = 1", "v = 2")
  t.equal(ids.next(), 3)
end)

t.case("a top level finds another's list as long as it was", function()
  local all = e.module("all", "return { 'a', 'b' }")
  e.module("m", "local all = require 'all' local M = { id = #all + 1, v = 1 } all[M.id] = M return M")
  table.remove(all, 1)
  e.edit("m", "v = 1", "v = 2")
  t.equal(all, { "b", { id = 3, v = 2 } })
end)

t.case("the game's long lists come through a reload whole, also one that fails", function()
  local world = e.module("world",
    "return { plain = {}, guarded = setmetatable({}, { __newindex = rawset }), read = {} }")
  local M = e.module("m", [[
    local w, M = require "world", { v = 1 }
    w.plain[#w.plain + 1], w.guarded[#w.guarded + 1] = "m", "m"
    M.sizes = { #w.plain, #w.guarded, #w.read }
    return M]])
  local expected = { plain = { "m" }, guarded = { "m" }, read = {} }
  for name, list in pairs(world) do
    for i = 1, 1000 do list[#list + 1], expected[name][#list + 1] = i, i end
  end
  t.equal({ e.try("m", "return M", "error() return M") == nil, world }, { true, expected })
  e.edit("m", "error()", "", "v = 1", "v = 2")
  t.equal({ M, world }, { { v = 2, sizes = { 1, 1, 0 } }, expected })
end)

t.case("a module that a task requires late is reloaded like any other", function()
  local world = e.module("world", "return { things = {}, count = 0 }")
  table.insert(world.things, "game")
  world.count = 5
  e.module("late", "local w = require 'world' table.insert(w.things, 'late') w.count = w.count + 1")
  table.insert(world.things, "after")
  e.edit("late", "'late'", "'later'")
  t.equal(world, { things = { "game", "later", "after" }, count = 6 })
  e.edit("world", "count = 0", "count = 0, v = 1")
  t.equal(world, { things = { "game", "later", "after" }, count = 6, v = 1 })
end)

t.case("an edit to one of two fields that share a function leaves the other alone", function()
  local M = e.module("m", [[
    local function idle() return "idle" end
    local M = { boss = { act = idle }, minion = { act = idle } }
    return M]])
  e.edit("m", "boss = { act = idle }", "boss = { act = function() return 'attack' end }")
  t.equal({ M.boss.act(), M.minion.act() }, { "attack", "idle" })
end)

t.case("an edit may part a shared table, or share one", function()
  local M = e.module("m", "local stats = { hp = 1 } return { boss = { stats = stats }, minion = { stats = stats } }")
  local stats = M.minion.stats
  e.edit("m", "boss = { stats = stats }", "boss = { stats = { hp = 9 } }")
  t.equal({ M.boss.stats.hp, M.minion.stats == stats, stats.hp }, { 9, true, 1 })
  e.edit("m", "{ hp = 9 }", "stats")
  t.equal({ M.boss.stats == stats, M.minion.stats == stats, stats.hp }, { true, true, 1 })
end)

t.case("elements that differ only deep inside are paired by that", function()
  local waves = e.module("m", "return { { foes = { 'rat' } }, { foes = { 'bat' } } }")
  local rats, bats = waves[1], waves[2]
  e.edit("m", "{ { foes", "{ { foes = { 'cat' } }, { foes")
  t.equal({ waves[2] == rats, waves[3] == bats, rats.foes }, { true, true, { "rat" } })
end)

t.case("a failed reload leaves a module's other name alone", function()
  local M = e.module("m", "local M = {} package.loaded.alias = M do end return M")
  t.equal({ e.try("m", "do end", "error()") == nil, package.loaded.alias == M }, { true, true })
end)

-- Objects of the runtime and the host

t.case("an object that another call would make is made anew", function()
  local M = e.module("m", [[
    local function count(n) while true do n = n + coroutine.yield(n) end end
    return { gate = rt.semaphore(1), bytes = rt.buffer(8), same = rt.buffer(4), co = coroutine.create(count),
      file = io.tmpfile(), promise = rt.promise(), channel = rt.channel(1), scope = rt.scope { name = "a" } }]])
  local before = {}
  for key, value in pairs(M) do before[key] = value end
  e.edit("m", "semaphore(1)", "semaphore(2)", "buffer(8)", "buffer(16)", "n + co", "n - co", "channel(1)", "channel(2)")
  for key, value in pairs(M) do t.equal({ key, before[key] == value }, { key, key ~= "gate" and key ~= "bytes" }) end
  t.equal(io.type(M.file), "file")
end)

t.case("a scope keeps its identity and its tasks when its options change", function()
  local M = e.module("m", "return { scope = rt.scope { name = 'a' } }")
  local scope = M.scope
  local task = scope:spawn(t.forever)
  e.told("m", "'a'", "'b'")
  assert(M.scope == scope and task:is_active())
end)

t.case("a promise that a top level settles, and a channel that it fills", function()
  local M = e.module("m", [[
    local M = { ready = rt.promise(), jobs = rt.channel(), v = 1 }
    M.ready:resolve(1)
    M.jobs:send "first"
    return M]])
  e.edit("m", "v = 1", "v = 2")
  t.equal({ rt.wait(M.ready), #M.jobs }, { 1, 1 })
end)

t.case("a signal's listeners hear only what the top level fires", function()
  e.module("events", "return { hit = rt.signal(), v = 1 }")
  e.module("user", "require('events').hit:connect(function(x) log('user', x) end)")
  local hit = require("events").hit
  hit:connect(t.logger "game")
  e.edit("events", "v = 1", "v = 2")
  e.edit("user", "'user'", "'USER'")
  hit:fire(1)
  t.logged "USER:1 game"
end)

t.case("a tween with `from` is not shown again", function()
  local M = e.module("m", [[
    local M = { panel = { alpha = 1 }, v = 1 }
    rt.tween(M.panel, 1, { alpha = 1 }, { from = { alpha = 0 } })
    Hud = Hud or { x = 0 }
    rt.tween(Hud, 1, { x = 10 }, { from = { x = 4 } })
    return M]])
  local alpha, x = M.panel.alpha, _G.Hud.x
  force "m"
  t.equal({ M.panel.alpha, _G.Hud.x }, { alpha, x })
  rt.wait(0.5)
  e.edit("m", "v = 1", "v = 2")
  t.near(M.panel.alpha, 0.5)
  t.near(_G.Hud.x, 7)
  rt.wait(1)
  e.edit("m", "v = 2", "v = 3")
  t.equal({ M.panel.alpha == 1, _G.Hud.x == 10 }, { true, true })
end)

t.case("a reload keeps what the `from` of a spring or a nested step has shown", function()
  local M = e.module("m", [[
    local M = { panel = { x = 1, y = 1 }, v = 1 }
    rt.spring(M.panel, { x = 9 }, { from = { x = 4 }, delay = 5 })
    rt.sequence { 5, { steps = { { M.panel, 1, { y = 9 }, { from = { y = 4 } } } } } }
    return M]])
  e.edit("m", "v = 1", "v = 2")
  t.equal(M.panel, { x = 4, y = 4 })
end)

t.case("a top level that runs again sees what the `from` of a step had shown", function()
  local M = e.module("m", [[
    local M = { panel = { x = 1 }, v = 1 }
    rt.sequence { 5, { M.panel, 1, { x = 9 }, { from = { x = 4 } } } }
    M.shadow = M.panel.x + 1
    return M]])
  e.edit("m", "v = 1", "v = 2")
  t.equal(M.shadow, 5)
end)

t.case("a top level's new goals for a spring are given again only if they have changed", function()
  local M = e.module("m", [[
    local M = { camera = { x = 0 }, lamp = { glow = 0 }, v = 1 }
    M.follow = rt.spring(M.camera, { x = 1 })
    M.follow:to { x = 2 }
    return M]])
  M.follow:to { x = 3 }
  e.edit("m", "v = 1", "v = 2")
  rt.wait(0.5)
  t.near(M.camera.x, 3, 0.1)
  e.edit("m", "x = 2", "x = 4", "return M", "rt.spring(M.lamp, { glow = 1 }):to { glow = 5 } return M")
  rt.wait(2)
  t.equal({ M.camera.x, M.lamp.glow }, { 4, 5 })
end)

t.case("keyed timers, groups and services go on", function()
  local M = e.module("m", [[
    local M = { v = 1 }
    rt.root:after({ key = "bomb" }, 2, log, "boom")
    rt.group("clocks"):every({ key = "tick" }, 1.5, log, "tick")
    rt.service("music"):spawn({ key = "play" }, function() log "play" rt.wait(99) end)
    rt.group("clocks"):set_time_scale(1)
    return M]])
  rt.wait(1)
  e.edit("m", "v = 1", "v = 2")
  rt.wait(1.25)
  t.logged "play tick boom"
  t.equal(M.v, 2)
  rt.service("music"):kill()
end)

t.case("input and durable tasks at a top level", function()
  e.module("m", [[
    local input, durable = require "corort.input", require "corort.durable"
    local v = 1
    rt.spawn(function() rt.wait(input.press "a") log "key" end)
    durable.define("quest", function(run) run:step("begin", log, "begin") run:wait("rest", 2) log "end" end)
    durable.start "quest"]])
  rt.wait(1)
  e.edit("m", "v = 1", "v = 2")
  e.edit("m", '"end"', '"END"', '"key"', '"KEY"')
  require("corort.input").feed { type = "key_down", key = "a" }
  rt.wait(1.25)
  t.logged "begin KEY END"
end)

t.case("a start in a tail call counts", function()
  e.module("m", [[
    local durable, v = require "corort.durable", 1
    local function begin(kind) return durable.start(kind) end
    local function later(fn) return rt.after(1, fn, "later") end
    durable.define("quest", function(run) run:step("begin", log, "begin") end)
    begin "quest"
    later(log)]])
  e.edit("m", '", 1', '", 2')
  rt.wait(1.5)
  t.logged "begin later"
end)

t.case("what a coroutine makes for the top level is the file's", function()
  local M = e.module("m", [[
    local M = { rooms = {} }
    M.next = coroutine.wrap(function() for i = 1, 9 do M.rooms[i] = { size = 1 } coroutine.yield(i) end end)
    M.first = M.next()
    return M]])
  local room = M.rooms[1]
  M.next()
  e.edit("m", "size = 1", "size = 2")
  t.equal({ M.next(), M.first, M.rooms[1] == room }, { 3, 1, true })
  t.equal(M.rooms, { { size = 2 }, { size = 1 }, { size = 2 } })
end)

t.case("combinators and jobs at a top level are made once", function()
  local M = e.module("m", [[
    local M = { v = 1, go = rt.signal(), gate = rt.semaphore(1) }
    M.both = rt.all { M.go, function() log "entry" rt.wait(1) end }
    M.job = rt.work(function(n) return n * 2 end, 4)
    rt.spawn(function() local _ <close> = M.gate:acquire() rt.wait(M.both) log "done" end)
    return M]])
  local both, job, gate = M.both, M.job, M.gate
  e.edit("m", "v = 1", "v = 2")
  M.go:fire()
  t.equal({ rt.wait(M.job), M.both == both, M.job == job, M.gate == gate }, { 8, true, true, true })
  rt.wait(1.5)
  t.logged "entry done"
end)

t.case("a changed constant of another file replaces a timer", function()
  e.module("config", "return { pace = 1 }")
  e.module("m", "rt.every(require('config').pace, log, 'tick')")
  e.edit("config", "1", "2")
  rt.wait(2.5)
  t.logged "tick"
end)

t.case("starts that are alike keep their handles when one is put before them", function()
  local M = e.module("m", [[
    local M = {}
    M.a = rt.spawn(function() log "a" rt.wait(9) end)
    M.b = rt.spawn(function() log "b" rt.wait(9) end)
    rt.spawn(function() log "c" rt.wait(2) log "c2" end)
    rt.spawn(function() log "d" rt.wait(2) log "d2" end)
    return M]])
  local a, b = M.a, M.b
  e.edit("m", "M.a =", "rt.spawn(function() log 'new' rt.wait(1) end) M.a =", "d2", "D2",
    'rt.spawn(function() log "c"', 'rt.spawn(function() log "other" end) rt.spawn(function() log "c"')
  rt.wait(2.5)
  t.logged "a b c d new other c2 D2"
  assert(M.a == a and M.b == b and a:is_active())
end)

t.case("a top level that never ends is stopped, and changes nothing", "--watchdog 0.2", function()
  local M = e.module("m", "Level = 1 do end return { v = 1 }")
  t.equal({ e.try("m", "1 do end", "2 while true do end") == nil, _G.Level, require "m" == M }, { true, 1, true })
  e.edit("m", "while true do end", "")
  t.equal(_G.Level, 2)
end)

t.case("a function that starts things for the top level starts them once", function()
  e.module("lib", [[
    local lib = { all = {} }
    function lib.enemy(name)
      local self = { name = name, hp = 3 }
      self.task = rt.spawn(function() log("born", name) while true do rt.wait(1) self.hp = self.hp + 1 end end)
      lib.all[#lib.all + 1] = self
      return self
    end
    return lib]])
  local M = e.module("m", "local lib = require 'lib' return { rat = lib.enemy 'rat', bat = lib.enemy 'bat' }")
  local all, rat, bat = require("lib").all, M.rat, M.bat
  rt.wait(1.5)
  e.edit("m", "rat = lib", "cat = lib.enemy 'cat', rat = lib")
  e.edit("lib", "hp + 1", "hp + 10")
  rt.wait(0.75)
  t.logged "born:rat born:bat born:cat"
  t.equal({ #all, all[2] == rat, rat.hp, bat.hp, M.cat.hp }, { 3, true, 14, 14, 3 })
  e.edit("m", "rat = lib.enemy 'rat',", "")
  t.equal({ #all, rat.task:status(), bat.task:status() }, { 2, "cancelled", "running" })
end)

t.case("a timer whose function is written anew goes on, and one with another function is replaced", function()
  local M = e.module("m", [[
    local function a() log "a" end
    local function b() log "b" end
    return { timer = rt.every(1, a), b = b, a = a }]])
  local timer = M.timer
  e.edit("m", '"a"', '"A"')
  assert(M.timer == timer)
  e.edit("m", "(1, a)", "(1, b)")
  rt.wait(1.5)
  t.logged "b"
  t.equal(timer:status(), "cancelled")
end)

t.case("a start that has ended is not made again, and gives its old handle", function()
  local M = e.module("m", [[
    local M = { v = 1, intro = rt.spawn(function() return 7 end), timer = rt.every(1, log, "tick") }
    M.link = rt.signal():connect(log)
    return M]])
  local intro, timer = M.intro, M.timer
  timer:kill()
  e.edit("m", "v = 1", "v = 2, again = 1", "return M", "M.copy = M.intro return M")
  rt.wait(1.5)
  t.logged ""
  assert(M.intro == intro and M.copy == intro and M.timer == timer)
end)

t.case("a module that the game has unloaded stays so, and does not start twice for a file that required it", function()
  e.files { wave = "local M = { v = 1 } rt.every(1, function() log(M.v) end) return M" }
  local user = e.module("user", "return { wave = require 'wave', w = 1 }")
  local wave = user.wave
  package.loaded.wave = nil
  e.edit("wave", "v = 1", "v = 2")
  e.edit("user", "w = 1", "w = 2")
  rt.wait(1.5)
  t.logged "2"
  assert(user.wave == wave and package.loaded.wave == nil)
end)

t.case("a top level that unloads a module and requires it keeps the one that it had", function()
  e.files { wave = "rt.every(1, log, 'tick') return {}" }
  local user = e.module("user", "package.loaded.wave = nil return { wave = require 'wave', w = 1 }")
  local wave = user.wave
  e.edit("user", "w = 1", "w = 2")
  rt.wait(1.5)
  t.logged "tick"
  assert(user.wave == wave and package.loaded.wave == wave)
end)

t.case("new arguments do not bring back what the game has killed, nor resume what it has paused", function()
  local M = e.module("m", "return { hint = rt.every(1, log, 'hint'), drip = rt.every(1, log, 'drip') }")
  M.hint:kill()
  M.drip:pause()
  e.edit("m", "'hint'", "'HINT'", "'drip'", "'DRIP'")
  rt.wait(1.5)
  t.logged ""
  M.drip:resume()
  rt.wait(1.5)
  t.logged "DRIP"
end)

t.case("what an edit starts for an entity ends with it, and does not begin if it has ended", function()
  local text, foes = "rt.every(1, log, name) rt.signal():listen() rt.scope()", {}
  hot.read_with(function() return text end)
  for _, name in ipairs { "dead", "alive" } do
    local foe = { rt = rt, log = t.log, name = name, scope = rt.scope() }
    foe.scope:spawn(assert(load(text .. " function hit() end", "@foe.lua", "t", foe)))
    foes[name] = foe
  end
  foes.dead.scope:kill()
  collectgarbage()
  text = text .. " function hit() end rt.every(1, function() log(name:upper()) end)"
  t.contains(select(2, hot.reload "foe.lua"), "foe.lua:1: all that this file had started has ended")
  rt.wait(1.5)
  t.logged "alive ALIVE"
  foes.alive.scope:kill()
  rt.wait(1.5)
  t.logged ""
end)

t.case("an edit starts nothing for a level whose task has been killed", function()
  local text = "Level = 1"
  hot.read_with(function() return text end)
  local level <close> = rt.spawn(function()
    assert(load(text, "@level.lua"))()
    rt.wait(9)
  end)
  level:kill()
  text = text .. " rt.every(1, log, 'wind')"
  t.equal({ hot.reload "level.lua" }, { true })
  rt.wait(1.5)
  t.logged ""
end)

t.case("commands that share a name do not run again with a module that they required", function()
  local M = e.module("m", "return { v = 1, bag = {} }")
  for _, item in ipairs { "gem", "key" } do
    assert(load(("table.insert(require('m').bag, %q) log 'bought'"):format(item), "@command"))()
  end
  t.logged "bought bought"
  e.edit("m", "v = 1", "v = 2")
  t.logged ""
  t.equal(M, { v = 2, bag = { "gem", "key" } })
end)

t.case("what an edit starts for a module, or for a file that it runs, outlives the task that required it", function()
  local loader <close> = rt.spawn(function()
    e.module("m", "load('', '@part.lua')()")
    rt.wait(9)
  end)
  loader:kill()
  e.edit("m", "''", "'rt.after(1, log, 1)'", ")()", ")() rt.after(1, log, 2)")
  rt.wait(1.5)
  t.logged "1 2"
end)

t.case("a new start sees the merged game, and does not run if the reload fails", function()
  local M = e.module("m", "local M, n = { hp = 10 }, 0 function M.add() n = n + 1 end return M")
  M.hp = 3
  M.add()
  t.equal(e.try("m", "return M", "rt.spawn(function() log(M.hp, n) M.hp = 4 end) error() return M"), nil)
  t.logged ""
  e.edit("m", "error()", "")
  t.logged "3:1"
  t.equal(M.hp, 4)
end)

t.case("a top level may use what a task has made before its first wait", function()
  local M = e.module("m", [[
    local M, level = { v = 1 }, nil
    rt.spawn(function() M.hero, level, Boss = { at = {} }, 3, {} rt.wait(9) end)
    M.hero.hp, M.hero.at.x, Boss.hp, M.level = 10, 0, 50, level
    return M]])
  local hero = M.hero
  hero.hp, hero.at.x, _G.Boss.hp = 4, 7, 1
  e.edit("m", "v = 1", "v = 2")
  e.edit("m", "v = 2", "v = 3")
  t.equal({ M, M.hero == hero, _G.Boss }, { { v = 3, level = 3, hero = { hp = 4, at = { x = 7 } } }, true, { hp = 1 } })
end)

t.case("a new handle takes the place of its placeholder in a kept table", function()
  local M = e.module("m",
    "local state = require('corort.hot').keep('state', {}) do end return { get = function() return state end }")
  e.edit("m", "do end", "state.timer = rt.every(1, log)")
  t.equal(type(M.get().timer), "userdata")
end)

t.case("a start that could not begin is told of, and the next reload tries it again", function()
  local M = e.module("m", "local M = { v = 1, box = { x = 0 } } do end return M")
  M.box.x = "far"
  t.contains(e.told("m", "do end", "M.tween = rt.tween(M.box, 1, { x = 5 })"), "m.lua:1")
  M.box.x = 0
  e.edit("m", "v = 1", "v = 2")
  rt.wait(M.tween)
  t.near(M.box.x, 5)
end)

t.case("what a top level starts outlives the task that reloads it", function()
  e.module("m", "local v = 1")
  rt.spawn({ segment = "late" }, function()
    rt.wait()
    e.edit("m", "local v = 1", "rt.spawn(function() rt.wait(1) log(rt.segment()) end)")
  end)
  rt.wait(2)
  t.logged "update"
end)

-- Chance

t.case("a top level that seeds the generator leaves it alone the second time", function()
  local M = e.module("m", [[
    math.randomseed(os.time())
    local BONUS, deck = 1, {}
    for i = 1, 30 do table.insert(deck, math.random(i), i) end
    local M = { deck = deck, rules = { hand = 5, jokers = false, "a" }, luck = math.random() }
    function M.bonus() return BONUS end
    return M]])
  local deck, luck = table.concat(M.deck, " "), M.luck
  math.randomseed(1)
  local expected = math.random(1 << 40)
  math.randomseed(1)
  e.edit("m", "BONUS, deck = 1", "BONUS, deck = 2", "hand = 5, jokers = false", "hand = 6, jokers = true, name = 'x'",
    '"a"', '"b", "c"')
  t.equal({ table.concat(M.deck, " "), M.luck, M.bonus(), math.random(1 << 40) }, { deck, luck, 2, expected })
  t.equal(M.rules, { hand = 6, jokers = true, name = "x", "b", "c" })
end)

t.case("random things stay where they are, and take an edited literal", function()
  local M = e.module("m", [[
    local M = { stars = {}, at = {} }
    for i = 1, math.random(20, 40) do
      M.stars[i] = { x = math.random(1000), size = 1 }
      M.at[math.random(1000000)] = { i }
      rt.after(math.random() + 1, function() M.fired = (M.fired or 0) + 1 end)
    end
    return M]])
  local stars, at = {}, {}
  for i, star in ipairs(M.stars) do stars[i] = { x = star.x, size = 2 } end
  for key, value in pairs(M.at) do at[key] = { value[1] } end
  e.edit("m", "size = 1", "size = 2")
  t.equal({ M.stars, M.at }, { stars, at })
  rt.wait(3)
  t.equal(M.fired, #stars)
end)

t.case("a random top level takes literals that have passed from one table to another", function()
  local M = e.module("m", "return { seed = math.random(), rat = { hp = 1 }, bat = { hp = 2 } }")
  e.edit("m", "hp = 2", "hp = 3", "hp = 1", "hp = 2")
  t.equal({ M.rat.hp, M.bat.hp }, { 2, 3 })
end)

t.case("a file is as chancy as the values that it reads from another", function()
  local config = e.module("config", "Began = rt.time() return { speed = 1, born = rt.time(), { rt.time() } }")
  local plain = e.module("plain", "return { speed = require('config').speed * 2 }")
  local aged = e.module("aged", "return { age = require('config').born + 1, since = require('config')[1][1] }")
  local global = e.module("global", "require 'config' return { began = Began }")
  local later = e.module("later", "return { age = require('aged').age }")
  rt.wait(1)
  e.edit("config", "speed = 1", "speed = 2")
  t.equal({ config.speed, plain.speed, aged, global.began, later.age }, { 2, 4, { age = 1, since = 0 }, 0, 1 })
end)

t.case("a random top level gains a local, a table and a function", function()
  local M = e.module("m", "local M = { seed = os.clock() } function M.f() return 0 end return M")
  e.edit("m", "function M.f() return 0 end", [[
    local BASE, extra = 5, { n = 2 } M.size = { w = 3 }
    function M.f() return BASE + extra.n end function M.g() return 1 end]])
  t.equal({ M.f(), M.g(), M.size }, { 7, 1, { w = 3 } })
end)

t.case("chance in a helper counts, and chance in a task does not", function()
  e.module("dice", "return function() return math.random(1000000) end")
  local a = e.module("a", "return { roll = require 'dice' (), v = 1 }")
  local b = e.module("b",
    "local M = { v = 1 } M.twice = M.v * 2 rt.spawn(function() M.roll = math.random() end) return M")
  local roll = a.roll
  e.edit("a", "v = 1", "v = 2")
  e.edit("b", "v = 1", "v = 2")
  t.equal({ a.roll, a.v, b.twice }, { roll, 2, 4 })
end)

t.case("a shuffled list of objects keeps its order, and each takes its own edit", function()
  local M = e.module("m", [[
    local cards = { { name = "ace", cost = 1 }, { name = "king", cost = 2 }, { name = "queen", cost = 3 },
      { name = "jack", cost = 4 }, { name = "ten", cost = 5 }, { name = "nine", cost = 6 } }
    for i = #cards, 2, -1 do local j = math.random(i) cards[i], cards[j] = cards[j], cards[i] end
    return cards]])
  local expected = {}
  for i, card in ipairs(M) do expected[i] = { name = card.name, cost = card.name == "king" and 9 or card.cost } end
  e.edit("m", "cost = 2", "cost = 9")
  t.equal(M, expected)
end)

t.case("a random pick among named objects does not mix them up", function()
  local M = e.module("m", [[
    local M = { kinds = { { hp = 1 }, { hp = 2 }, { hp = 3 }, { hp = 4 } }, v = 0 }
    M.boss = M.kinds[math.random(4)]
    return M]])
  local boss = M.boss
  for v = 1, 6 do e.edit("m", "v = " .. v - 1, "v = " .. v) end
  t.equal({ M.kinds, M.boss == boss, M.v }, { { { hp = 1 }, { hp = 2 }, { hp = 3 }, { hp = 4 } }, true, 6 })
end)

-- The tracer

t.case("no hook stays on a coroutine that runs after a file has loaded", function()
  -- The library's debug.gethook shows only a script's hooks, and keeps Lua's own as an upvalue.
  local _, gethook = debug.getupvalue(debug.gethook, 2)
  function _G.log_hook() t.log(gethook() ~= nil) end
  local M = e.module("m", [[
    local M = { v = 1, next = coroutine.wrap(function() while true do log_hook() coroutine.yield() end end) }
    M.next()
    rt.spawn(function() while true do rt.wait(1) log_hook() end end)
    return M]])
  t.logged "true"
  for v = 1, 2 do
    rt.wait(1.25)
    M.next()
    _G.log_hook()
    t.logged "false false false"
    e.edit("m", "v = " .. v, "v = " .. v + 1)
    t.logged "true"
  end
end)

t.case("a scope stays under its name when others are added, removed or moved", function()
  local M = e.module("m", [[
    local left = rt.scope() local right = rt.scope()
    local M = { gone = rt.scope(), world = rt.scope(), menu = rt.scope() }
    for _, layer in ipairs { "ground", "sky" } do M[layer] = rt.scope() end
    M.jobs = { left:after(9, print), right:after(9, print) }
    return M]])
  local world, menu, ground, sky, gone, jobs = M.world, M.menu, M.ground, M.sky, M.gone, { table.unpack(M.jobs) }
  e.edit("m", "local left = rt.scope() local right", "local right = rt.scope() local left", "gone = rt.scope(), ", "")
  t.equal(gone:status(), "cancelled")
  e.edit("m", '{ "ground"', '{ "cave", "ground"')
  assert(M.world == world and M.menu == menu and M.ground == ground and M.sky == sky)
  assert(M.jobs[1] == jobs[1] and M.jobs[2] == jobs[2])
  for _, kept in ipairs { world, menu, ground, sky, M.cave, jobs[1], jobs[2] } do assert(kept:is_active()) end
end)

t.case("timers that a loop starts keep their state when one is removed and the rest are retuned", function()
  local M = e.module("m", [[
    local M = { layers = {} }
    for i, name in ipairs { "z", "a", "b" } do
      local past = ""
      rt.every(0.1, function() past = past .. name M[name] = past end)
      M.layers[i] = { name, rt.scope() }
    end
    return M]])
  local scope = M.layers[2][2]
  rt.wait(0.15)
  e.edit("m", '"z", ', "", "0.1", "0.2")
  rt.wait(0.25)
  t.equal({ M.z, M.a, M.b, M.layers[1][2] == scope }, { "z", "aa", "bb", true })
end)
