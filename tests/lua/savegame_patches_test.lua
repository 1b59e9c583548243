-- corort.save: a saved game meets changed code.
local rt = require "corort"
local save = require "corort.save"
local t = require "harness"
local s = require "saving"

local QUEST = [[
  local M, REWARD = { gold = 0, items = { { id = "sword", price = 5 } } }, 10
  local function pay(amount) M.gold = M.gold + amount end
  function M.quest()
    for stage = 1, 3 do
      rt.wait(0.1)
      log("stage" .. stage)
    end
    pay(REWARD)
  end
  function M.greeter() return function() log "hello" end end
  return M]]

local function start_quest()
  local M = s.module("m", QUEST)
  local task = rt.spawn({ name = "quest" }, M.quest)
  rt.wait(0.15)
  t.logged "stage1"
  return M, task
end

-- Saves, edits, and returns the error of the load.
local function refusal(options, ...)
  local _, bytes = save.write()
  s.edit("m", ...)
  local problem = t.raises("does not fit", save.load, bytes, options)
  t.equal(save.check(bytes, options), false)
  return problem
end

t.case("new constants, functions, lines, waits and fields take effect, and progress stays", function()
  local M, task = start_quest()
  local sword = M.items[1]
  M.gold = 3
  s.patch("m", "10", "20", "gold = 0", "gold = 1, fame = 7", "price = 5 }", 'price = 6 }, { id = "bow" }',
    "M.gold + amount", "M.gold + 2 * amount", "    pay(", '    log "drums" rt.wait(1)\n    pay(')
  t.equal(t.frames_for(task), 68)
  t.logged "stage2 stage3 drums"
  t.equal({ M.gold, M.fame, M.items[1] == sword }, { 43, 7, true })
  t.equal(M.items, { { id = "sword", price = 6 }, { id = "bow" } })
end)

t.case("what a patch starts begins, and what it no longer starts ends", function()
  s.module("m", [[
    rt.every(0.1, log, "kept")
    local dropped = rt.spawn(function() rt.finally(log) rt.wait(9) end)]])
  rt.wait(0.05)
  s.round_trip(function()
    s.edit("m", "local dropped = rt.spawn(function() rt.finally(log) rt.wait(9) end)", 'rt.after(0, log, "new")')
  end)
  rt.wait(0.05)
  t.logged "cancelled new kept"
end)

t.case("a module that the patch requires is loaded", function()
  local M = start_quest()
  s.files { extra = "return { bonus = 100 }" }
  s.patch("m", "local function pay", 'local extra = require "extra" local function pay', "+ amount", "+ extra.bonus")
  rt.wait(0.3)
  t.equal(M.gold, 100)
end)

t.case("a patched game can be saved and patched again", function()
  local M, task = start_quest()
  s.patch("m", "10", "20")
  s.round_trip()
  rt.wait(0.02)
  s.patch("m", "20", "30", '"stage"', '"step"')
  rt.wait(task)
  t.logged "stage2 step3"
  t.equal(M.gold, 30)
end)

t.case("force runs a file again whose data has changed", function()
  local data = rt.exempt("data", { price = 1 })
  _G.read_price = function() return data.price end
  local M = s.module("m", "return { price = read_price(), sold = 0 }")
  M.sold = 4
  s.round_trip(function() data.price = 2 end)
  t.equal(M, { price = 1, sold = 4 })
  s.round_trip(nil, { force = { "m" } })
  t.equal(M, { price = 2, sold = 4 })
end)

t.case("force takes a file's name too, and refuses one that the game does not have", function()
  start_quest()
  local _, bytes = save.write()
  t.equal({ save.check(bytes, { force = { "m.lua" } }) }, { true })
  t.contains(select(2, save.check(bytes, { force = { "n" } })), "'n', which is no module or file")
end)

t.case("a rename that leaves progress behind is told of", function()
  local M = s.module("m", [[
    local M = { gold = 0, bag = {}, unused = 0 }
    local kills = 0
    Fame = 0
    function M.play() kills, M.gold, M.bag.key, Fame = kills + 1, 5, true, 2 end
    return M]])
  M.play()
  local _, bytes = save.write()
  s.edit("m", "gold = 0", "coins = 0", "unused = 0", "spare = false", "kills = 0", "score = 9", "Fame = 0", "Glory = 0",
    "kills, M.gold, M.bag.key, Fame = kills + 1, 5, true, 2", "print(score)")
  local fits, text = save.check(bytes)
  t.equal({ fits, (text:gsub(" starts afresh.-for", ""):gsub(", its[^\n]*", "")) },
    { true, "m.lua:1: 'coins' 'gold'\nm.lua:2: 'score' 'kills'\nm.lua:3: 'Glory' 'Fame'" })
end)

t.case("a call that cannot move refuses the load, with its file and line, and nothing changes", function()
  local M, task = start_quest()
  t.contains(refusal(nil, "rt.wait(0.1)", "", "10", "20"), "m.lua:5: its wait is gone")
  rt.wait(task)
  t.logged "stage2 stage3"
  t.equal(M.gold, 20)
end)

t.case("a function that is gone refuses the load, but only if the game refers to it", function()
  local M = start_quest()
  rt.after(9, M.greeter())
  t.contains(refusal(nil, 'function M.greeter() return function() log "hello" end end', ""), "m.lua:10: ", "gone")
  t.equal(#rt.tasks(), 4)
end)

t.case("a function that is gone and unused is no matter", function()
  local M = start_quest()
  s.patch("m", 'function M.greeter() return function() log "hello" end end', "")
  t.equal(M.greeter, nil)
end)

t.case("lost may drop a task, whose cleanups run, and a function", function()
  local M, task = start_quest()
  local timer, handlers = rt.after(0.5, M.greeter()), { greet = M.greeter(), other = 1 }
  task:on_end(log) -- luacheck: ignore 113
  local asked = rt.exempt("asked", {})
  local function lost(about)
    asked[#asked + 1] = ("%s %s %s:%d"):format(about.kind, about.name, about.file, about.line)
    return true
  end
  s.round_trip(function()
    s.edit("m", "rt.wait(0.1)", "", 'function M.greeter() return function() log "hello" end end', "")
  end, { lost = lost })
  t.equal(asked, { "task quest m.lua:5", "function return m.lua:10" })
  t.equal({ task:status(), timer:status(), handlers }, { "cancelled", "cancelled", { other = 1 } })
  t.logged "cancelled"
end)

t.case("old_code lets a call finish as it was, and the loaded game is told", function()
  local M, task = start_quest()
  local how, said = save.write()
  if how == "saved" then
    s.edit("m", "rt.wait(0.1)", "", '"stage"', '"step"', "10", "20")
    save.load(said, { old_code = function(name) return name == "m" and QUEST end })
  end
  t.equal(said, "m.lua:5: its wait is gone; this call finishes in the old code")
  rt.wait(task)
  t.logged "stage2 stage3"
  t.equal(M.gold, 20)
end)

t.case("lost that declines, or raises, refuses the load", function()
  start_quest()
  t.contains(refusal({ lost = t.nothing }, "rt.wait(0.1)", ""), "m.lua:5")
  s.edit("m", "      \n", "      rt.wait(0.1)\n")
  local _, bytes = save.write()
  s.edit("m", "rt.wait(0.1)", "")
  t.raises("no way", save.load, bytes, { lost = function() error "no way" end })
end)

t.case("check says what a reload would, and changes nothing", function()
  local M = start_quest()
  local _, bytes = save.write()
  s.edit("m", "rt.wait(0.1)", "", "gold = 0", "gold = 0, fame = 1")
  M.fame = 2
  t.equal({ save.check(bytes, { old_code = function() return QUEST end }) },
    { true, "m.lua:5: its wait is gone; this call finishes in the old code" })
  t.equal({ M.fame, #rt.tasks() }, { 2, 3 })
  t.equal(save.check(bytes, { old_code = function() return "return 'another file'" end }), false)
end)

t.case("a top level that fails in the patch refuses the load", function()
  local M = s.module("m", "return { hp = 1 }")
  local _, bytes = save.write()
  s.edit("m", "return", "assert(not require('saving').outside.is_broken, 'broken') return")
  M.hp, s.outside.is_broken = 5, true
  t.raises("m.lua:1: broken", save.load, bytes, { force = { "m" } })
  t.equal(M.hp, 5)
end)

t.case("an edited callback is not taken for a new one that a patch puts before it", function()
  local M = s.module("m", [[
    return {
      function() return "Hello there" end,
      quests = { { id = 1, run = function() return 1 end } },
    }]])
  local greet, run = M[1], M.quests[1].run
  s.patch("m", "there", "there!", "return {", 'return { function() return "Farewell" end,',
    "return 1", "return 2", "{ { id", "{ { id = 0, run = function() return 0 end }, { id")
  t.equal({ greet(), run(), M[1](), M[2] == greet }, { "Hello there!", 2, "Farewell", true })
end)
