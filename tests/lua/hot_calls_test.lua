-- Hot reload: closures get the new code, and waiting calls move into it.
local rt = require "corort"
local t = require "harness"
local e = require "editing"

t.case("a closure keeps its upvalues and its identity, also when it gains some", function()
  local new = e.module("m", [[
    local BONUS = 100
    local function double(x) return x * 2 end
    return function()
      local n = 0
      return function() n = n + 1 return n end, function() return n end
    end]])
  local count, get = new()
  local other = new()
  local holders = { set = { [count] = "mine" }, list = { count }, signal = rt.signal() }
  holders.signal:connect(count)
  count()
  e.edit("m", "local n = 0", "local n, step, calls = 0, 10, 0",
    "n = n + 1 return n", "calls = calls + 1 n = n + step return double(n) + BONUS, calls")
  holders.signal:fire()
  t.equal({ { count() }, { other() }, get() }, { { 142, 2 }, { 120, 1 }, 21 })
  assert(holders.set[count] == "mine" and holders.list[1] == count)
end)

t.case("a closure that cannot take the new code is told of, if it is still in use", function()
  local M = e.module("m", [[
    local M = {}
    function M.make(x, y) return function() return x end end
    function M.kept() return "kept" end
    function M.dropped() return "dropped" .. 1 end
    return M]])
  local get, kept = M.make(1, 2), M.kept
  t.equal(e.told("m", "return x", "return y", 'function M.kept() return "kept" end', "", 'function M.dropped() return "dropped" .. 1 end', ""),
    "m.lua:2: a function stays in the old code: the new code needs the local 'y', which has no value\n"
    .. "m.lua:3: a function stays in the old code: it is gone from the file")
  t.equal({ get(), kept(), M.make(1, 2)() }, { 1, "kept", 2 })
end)

t.case("errors have the new line numbers after an edit to a comment", function()
  local task = rt.spawn(e.module("m", "return function() rt.wait(1) error 'here' end"))
  e.edit("m", "return", "-- One.\n-- Two.\nreturn")
  t.equal(t.row(task).at, "m.lua:3")
  t.equal({ task:join() }, { "failed", "m.lua:3: here" })
  rt.wait(0.1)
  t.reported "here"
end)

t.case("a loop goes on with its counter, its locals and the time that it had left", function()
  local task = rt.spawn(e.module("m", [[
    return function()
      local pace, sum = 1, 0
      for round = 1, 3 do
        sum = sum + round
        rt.wait(pace)
        log("old" .. round)
      end
      return sum
    end]]))
  rt.wait(1.5)
  e.edit("m", "local pace, sum = 1, 0", "local word = 'new' local pace, sum = 2, 100 local function say(x) log(word .. x .. '/' .. sum) end",
    'log("old" .. round)', "say(round)", "sum = sum +", "log 'top' sum = sum +")
  t.equal({ t.frames_for(task), rt.wait(task) }, { 150, 6 })
  t.logged "old1 new2/3 top new3/6"
end)

t.case("every call on the stack moves, through pcall, <close>, varargs and iterators", function()
  local task = rt.spawn(e.module("m", [[
    local function steps(...)
      local list, i = { ... }, 0
      return function() i = i + 1 rt.wait(1) return list[i] and list[i] .. "a" end
    end
    local function inner(...)
      local shared = 0
      local function bump() shared = shared + 1 end
      local _ <close> = setmetatable({}, { __close = function() log("closed", shared, "b") end })
      for step in steps(...) do bump() log(step, select("#", ...), "c") end
      error("d", 0)
    end
    return function()
      local ok, problem = xpcall(inner, function(x) return x .. "e" end, "x", "y")
      return ok, problem, "f"
    end]]))
  rt.wait(1.5)
  e.edit("m", '"a"', '"A"', '"b"', '"B"', '"c"', "pad", '"d"', '"D"', '"e"', '"E"', '"f"', "p .. q .. r",
    "local shared = 0", "local pad, more = 'C', 2 local shared = 0", "local ok", "local p, q, r = 'F', 'G', 'H' local ok")
  t.equal({ rt.wait(task) }, { false, "DE", "FGH" })
  t.logged "xa:2:c yA:2:C closed:2:B"
end)

t.case("a script's own coroutine moves, and so does one that has not begun", function()
  local body = e.module("m", "return function() for i = 1, 3 do coroutine.yield(i .. 'old') end end")
  local begun, fresh = coroutine.wrap(body), coroutine.wrap(body)
  begun()
  e.edit("m", "for i", "local word = 'new' for i", "'old'", "word")
  t.equal({ begun(), fresh() }, { "2new", "1new" })
end)

t.case("a wait inside an expression, with other results", function()
  local signal = rt.signal()
  local task = rt.spawn(e.module("m", [[
    return function(signal)
      log("got", rt.wait(signal))
      local a = rt.wait(signal)
      return a
    end]]), signal)
  e.edit("m", '"got"', '"received"')
  signal:fire(1, 2)
  rt.wait(0.1)
  e.edit("m", "local a =", "local a, b =", "return a", "return b")
  signal:fire(3, 4)
  t.equal(rt.wait(task), 4)
  t.logged "received:1:2"
end)

t.case("a wait is known by its neighbours", function()
  local task = rt.spawn(e.module("m", "return function() log 'a' rt.wait(1) log 'b' rt.wait(1) log 'c' rt.wait(1) log 'd' end"))
  rt.wait(1.5)
  e.edit("m", "log 'a'", "log 'z' rt.wait(1) log 'a'", "log 'd'", "log 'D'")
  t.equal(t.frames_for(task), 90)
  t.logged "a b c D"
end)

for _, row in ipairs {
  { "its wait is gone", "rt.wait(1)", "" },
  { "more than one way", "log 'a' rt.wait(1) log 'b'", "rt.wait(1) rt.wait(1)" },
  { "has moved", "rt.wait(1) log 'b'", "log 'b' rt.wait(1)" },
  { "has moved", "n = n + 1 log 'a' rt.wait(1)", "log 'a' rt.wait(1) n = n + 1" },
  { "the local 'x'", "log 'a'", "local x = os.clock() log 'a'", "return n", "return x" },
  { "a new loop", "rt.wait(1)", "for _ = 1, 2 do rt.wait(1) end" },
} do
  t.case("a call finishes in the old code, and its caller moves: " .. row[1] .. ": " .. row[3], function()
    local task = rt.spawn(e.module("m", [[
      local function inner(n) n = n + 1 log 'a' rt.wait(1) log 'b' return n end
      return function() local n = inner(1) return n, "old" end]]))
    t.contains(e.told("m", '"old"', '"new"', table.unpack(row, 2)), "m.lua:1: ", row[1], "finishes in the old code")
    t.equal({ rt.wait(task) }, { 2, "new" })
    t.logged "a b"
  end)
end

t.case("a call that has stayed moves when a later edit allows it", function()
  local task = rt.spawn(e.module("m", "return function() rt.wait(1) return 'old' end"))
  e.told("m", "rt.wait(1)", "--[[]]")
  e.edit("m", "--[[]]", "rt.wait(1)", "old", "new")
  t.equal(rt.wait(task), "new")
end)

t.case("the task that reloads moves at its next wait, however soon that ends", function()
  local signal = rt.signal()
  rt.wait(rt.spawn(e.module("m", [[
    return function(edit, signal)
      rt.wait(0.1)
      edit("m", "old1", "new1", "old2", "new2")
      log "old1"
      rt.spawn(function() rt.wait(signal) signal:fire() end)
      signal:fire()
      rt.wait(signal)
      log "old2"
    end]], nil), function(name) e.edit(name, 'log "old1"', 'log "new1"', 'log "old2"', 'log "new2"') end, signal))
  t.logged "old1 new2"
end)

t.case("a script that waits moves, and is told of edits in lines that have run", function()
  local hot = require "corort.hot"
  local text = [[
    local speed, name, foes = 1, "bob", 2
    log "intro"
    for _ = 1, foes do log "foe" end
    local function report() log(speed) end
    while true do
      rt.wait(1)
      report()
    end]]
  hot.read_with(function() return text end)
  rt.spawn(load(text, "@scene.lua"))
  rt.wait(1.5)
  text = text:gsub('1, "bob"', '5, "bob"'):gsub("log%(speed%)", "log(name, speed, shout 'x')")
    :gsub('log "intro"', 'log "intro" local function shout(x) return x:upper() end')
  t.equal({ hot.reload "scene.lua" }, { true })
  rt.wait(1)
  t.logged "intro foe foe 1 bob:5:X"
  text = text:gsub("intro", "hello"):gsub('"bob", 2', '"bob", 3'):gsub("rt.wait%(1%)", "rt.wait(1) name = 'al'")
  t.equal(select(2, hot.reload "./scene.lua"):gsub(": this line of the script has already run[^\n]*", ""), "scene.lua:1\nscene.lua:2")
  rt.wait(1)
  t.logged "al:5:X"
end)

t.case("a kill after a move closes what the call has open", function()
  local task = rt.spawn(e.module("m", [[
    return function()
      local n = 1
      local _ <close> = setmetatable({}, { __close = function() log(n) end })
      pcall(function() local _ <close> = setmetatable({}, { __close = function() n = n + 1 end }) rt.wait(9) end)
    end]]))
  e.edit("m", "local n = 1", ("local a = 1 "):rep(150) .. "local n = 1", "n + 1", "n + 10")
  collectgarbage()
  task:kill()
  t.logged "11"
end)
