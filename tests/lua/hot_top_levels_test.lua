-- Hot reload: top levels as games and libraries write them.
local rt = require "corort"
local t = require "harness"
local e = require "editing"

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
  e.force "a"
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
  e.force "swim"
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
  e.force "m"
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
