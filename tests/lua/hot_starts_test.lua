-- Hot reload: the tasks, timers and other objects of the runtime and the host that top levels make.
local rt = require "corort"
local hot = require "corort.hot"
local t = require "harness"
local e = require "editing"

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
  e.force "m"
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
