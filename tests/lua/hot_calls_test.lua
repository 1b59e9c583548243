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
  t.equal(e.told("m", "return x", "return y", 'function M.kept() return "kept" end', "",
    'function M.dropped() return "dropped" .. 1 end', ""),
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
  e.edit("m", "local pace, sum = 1, 0",
    "local word = 'new' local pace, sum = 2, 100 local function say(x) log(word .. x .. '/' .. sum) end",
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
    "local shared = 0", "local pad, more = 'C', 2 local shared = 0",
    "local ok", "local p, q, r = 'F', 'G', 'H' local ok")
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
  local task = rt.spawn(e.module("m",
    "return function() log 'a' rt.wait(1) log 'b' rt.wait(1) log 'c' rt.wait(1) log 'd' end"))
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
  local _, told = hot.reload "./scene.lua"
  t.equal(told:gsub(": this line of the script has already run[^\n]*", ""), "scene.lua:1\nscene.lua:2")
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

-- Each row has what is edited, a function's text, the edit, the log, and what the reload says if the call stays. The
-- function gets the argument 7, and is edited after one and a half seconds.
local DIALOGUE = "function() say 'a' say 'b' say 'c' end"
local PATROL = "function() for i = 1, 3 do log(i) rt.wait(1) end log 'end' end"
local COUNTER = "function(arg) local n = 0 while n < 3 do n = n + 1 rt.wait(1) log(n) end log(arg) end"
for _, row in ipairs {
  { "a line before the loop", PATROL, { "for", "log 'x' for", "end'", "END'" }, "1 2 3 END" },
  { "a wait before the loop", PATROL, { "for", "rt.wait(1) for", "end'", "END'" }, "1 2 3 END" },
  { "a wait after the loop", PATROL, { "log 'end'", "rt.wait(1) log 'end'", "(i)", "(-i)" }, "1 2 -3 end" },
  { "a wait before a bare loop", "function() local n = 0 repeat rt.wait(1) n = n + 1 until n == 2 log(n) end",
    { "repeat", "rt.wait(1) repeat", "(n)", "(-n)" }, "-2" },
  { "a wait in the loop", PATROL, { "log(i)", "rt.wait(1) log(-i)" }, "1 2 -3 end" },
  { "a loop like it before it", PATROL, { "for", "for i = 1, 3 do log 'x' end for", "end'", "END'" }, "1 2 3 END" },
  { "the loop's variable", PATROL, { "i = 1", "k = 1", "log(i)", "log(-k)" }, "1 2 -3 end" },
  { "the wait's argument", PATROL, { "wait(1)", "wait(2)", "end'", "END'" }, "1 2 3 END" },
  { "a constant for a literal", PATROL, { "for", "local PACE = 1 for", "wait(1)", "wait(PACE) log(PACE)" },
    "1 2 1 3 1 end" },
  { "an if around the wait", PATROL, { "rt.wait(1)", "if i < 9 then rt.wait(1) log 'x' end" }, "1 2 x 3 x end" },
  { "a branch with a wait", PATROL, { "log(i)", "if i == 3 then log 'x' rt.wait(1) log 'y' end log(i)" },
    "1 2 x y 3 end" },
  { "a while around the wait", PATROL, { "rt.wait(1)", "repeat rt.wait(1) log 'x' until i" }, "1 2 x 3 x end" },
  { "no more loop", PATROL, { "for i = 1, 3 do log(i)", "do" }, "1 2 end" },
  { "a line that was said", DIALOGUE, { "'a'", "'A'", "'c'", "'C'" }, "a b C" },
  { "the line being said", DIALOGUE, { "'b'", "'B'", "'c'", "'C'" }, "a b C" },
  { "a copy of a later line", DIALOGUE, { "say 'c'", "say 'c' say 'c'" }, "a b c c" },
  { "a copy of the line further on", DIALOGUE, { "say 'c'", "say 'c' say 'b'" }, "a b c b" },
  { "a copy of the line beside it", DIALOGUE, { "say 'b'", "say 'b' say 'b'" }, "a b c", "more than one way" },
  { "a copy of the line, and a new next one", DIALOGUE, { "say 'b'", "say 'b' say 'b' log 'x'" }, "a b c", "one way" },
  { "a copy of a line and its wait", "function() log 'a' rt.wait(2) log 'b' end",
    { "log 'b'", "log 'a' rt.wait(2) log 'B'" }, "a b", "more than one way" },
  { "a block with a wait like it, just before it", "function() log 'a' rt.wait(2) log 'b' end",
    { "log 'a'", "log 'a' log 'x' rt.wait(2) log 'y'", "'b'", "'B'" }, "a B" },
  { "no more line", DIALOGUE, { "say 'b'", "", "'c'", "'c' say 'd'" }, "a b c", "is gone" },
  { "a line and a new one, by their other arguments", "function() say 'a' say('b', 1) end",
    { "say('b', 1)", "say('B', 1) say('c', 2)" }, "a b c" },
  { "the arguments of two waits, swapped", "function() log 'a' rt.wait(2) log 'b' rt.wait(1) log 'c' end",
    { "wait(1)", "wait(2) ", "wait(2)", "wait(1)", "'c'", "'C'" }, "a b C" },
  { "a line after two equal waits", "function() rt.wait(1) rt.wait(1) log 'a' end", { "'a'", "'A'" }, "A" },
  { "a local's name", COUNTER, { "n = 0 while n < 3 do n = n +", "k = 0 while k < 3 do k = k +", "(n)", "(-k)" },
    "1 -2 -3 7" },
  { "a parameter's name", COUNTER, { "(arg) local", "(x) local", "log(arg)", "log(-x)" }, "1 2 3 -7" },
  { "the name of the object that waits", "function() local a = { go = say } say 'a' a.go 'b' log 'c' end",
    { "local a", "local hero", "a.go", "hero.go", "'c'", "'C'" }, "a b C" },
  { "another local that starts as the old one did", "function() local a = 0 a = a + 1 rt.wait(2) end",
    { "local a = 0 a = a + 1", "local b = 0", "(2)", "(2) log(b)" }, "0" },
  { "another table that starts as the old one did", "function() local a = {} a[1] = 1 rt.wait(2) end",
    { "local a = {} a[1] = 1", "local b = {}", "(2)", "(2) log(#b)" }, "", "the local 'b'" },
  { "the literal of a local that has changed", COUNTER, { "n = 0", "n = -5" }, "1 2 3 7" },
  { "a parameter that the rest does not need", COUNTER, { "(arg) local", "(arg, x) log(x) local", "(n)", "(-n)" },
    "1 -2 -3 7" },
  { "a parameter that it needs", COUNTER, { "(arg) local", "(arg, x) local", "(n)", "(x)" }, "1 2 3 7", "local 'x'" },
  { "a local that is set before it is read", COUNTER, { "while", "local x = arg while", "log(n)", "x = -n log(x)" },
    "1 -2 -3 7" },
  { "more items in a constructor", "function() log(table.unpack { 'a', (rt.wait(2)) or 'b' }) end",
    { "or 'b'", "or 'b', 'c', 'd', x = 1, y = 2" }, "a:b:c:d" },
  { "a call after a tail call", "function() return rt.wait(2) end",
    { "return rt.wait(2)", "rt.wait(2) log 'a'" }, "a" },
  { "a local function uses a parameter", "function(arg) local function f() log 'a' end rt.wait(2) f() end",
    { "log 'a'", "log(arg)" }, "7" },
  { "a function under pcall uses a local of a loop", "function() for i = 5, 6 do pcall(function() say 'a' end) end end",
    { "say 'a'", "say 'a' log(i)" }, "a a 6" },
  { "a timer shares a new local with its task",
    "function() local a = 1 local h = rt.every(1, function() a = 2 end) rt.wait(3.5) h:kill() end",
    { "local a", "local n = 0 local a", "a = 2", "a, n = 2, n + 1", "h:kill()", "h:kill() log(n)" }, "2" },
  { "an entry of a race uses a parameter",
    "function(arg) local a = 1 rt.wait(rt.race { function() rt.wait(2) log(a) end }) end",
    { "(a)", "(a, arg)" }, "1:7" },
  { "a closure of an earlier round needs that round's local",
    "function() local f for i = 5, 6 do f = f or { function() log(f and 0) end } rt.wait(1) end f[1]() end",
    { "and 0", "and i" }, "0", "local 'i'" },
} do
  local name, text, edit, expected, reason = table.unpack(row)
  t.case((reason and "a call stays after an edit: " or "a call moves after an edit: ") .. name, function()
    local task = rt.spawn(e.module("m", "local function say(x) log(x) rt.wait(1.0) end\nreturn " .. text), 7)
    rt.wait(1.5)
    if reason then t.contains(e.told("m", table.unpack(edit)), "m.lua:2: ", reason) end
    if not reason then e.edit("m", table.unpack(edit)) end
    rt.wait(task)
    t.logged(expected)
  end)
end

for _, row in ipairs {
  { "log('a', slow.x)", "a:1" }, { "log('a', slow:m())", "a:2" }, { "slow.x = 1", "" }, { "log('a', slow + 1)", "a:1" },
  { "log('a', slow < 1)", "a:true" }, { "log('a' .. slow .. 'b')", "a1" },
  { "do local _ <close> = closer local _ <close> = slow end", "closed" },
} do
  t.case("a call moves while it waits in a metamethod: " .. row[1], function()
    local function slowly(_, key)
      rt.wait(1)
      return key == "m" and function() return 2 end or 1
    end
    local slow = setmetatable({}, {
      __index = slowly, __newindex = slowly, __add = slowly, __lt = slowly, __concat = slowly, __close = slowly,
    })
    local text = "return function(slow, closer) local n = 1 " .. row[1] .. " return n end"
    local task = rt.spawn(e.module("m", text), slow, t.closer(t.logger "closed"))
    e.edit("m", "local n", "local a, b = 10, 20 local n", "return n", "return n + a + b")
    t.equal(rt.wait(task), 31)
    t.logged(row[2])
  end)
end

t.case("a call that waits only to close its variables at its end is not told of", function()
  local task = rt.spawn(e.module("m", "return function(slow) local _ <close> = slow return 'old' end"),
    t.closer(t.returns_after(1)))
  e.edit("m", "old", "new")
  t.equal(rt.wait(task), "old")
end)

t.case("a local that one edit left without a value has none for the next", function()
  local body = e.module("m", "return function() rt.wait(1) return 'old' end")
  local before = rt.spawn(body)
  e.edit("m", "rt.wait", "local x = math.abs(-5) local function f() return x end rt.wait")
  local after = rt.spawn(body)
  t.contains(e.told("m", "'old'", "f()"), "the local 'x'")
  t.equal({ rt.wait(before), (rt.wait(after)) }, { "old", 5 })
end)

t.case("functions keep their code when they change places, or are made in branches", function()
  local M = e.module("m", [[
    local M = {}
    function M.a() return "a" end function M.b() return "b" end
    if M.a then M.c = function() return "c" end end if M.a then M.d = function() return "d" end end
    function M.list() return { { "e", f = function() return "e" end }, { "f", f = function() return "f" end } } end
    return M]])
  local held = { M.a, M.b, M.c, M.d, M.list()[1].f, M.list()[2].f }
  e.files { m = [[
    local M = {}
    function M.b() return "B" end function M.a() return "A" end
    if M.a then M.d = function() return "D" end end if M.a then M.c = function() return "C" end end
    function M.list() return { { "f", f = function() return "F" end }, { "e", f = function() return "E" end } } end
    return M]] }
  e.edit "m"
  for _, fn in ipairs(held) do t.log(fn()) end
  t.logged "A B C D E F"
end)

t.case("functions and their calls are found again when the module's table has a new name", function()
  local text = "local M = { n = 0 } function M.run() M.n = M.n + 1 rt.wait(1) return M.n, 'old' end return M"
  local task = rt.spawn(e.module("m", text).run)
  e.files { m = text:gsub("M", "Door") }
  e.edit("m", "old", "new")
  t.equal({ rt.wait(task) }, { 1, "new" })
end)

t.case("code without names is not mistaken for the new code", function()
  local text = "local a, b = 1, 2 return function() local n = 0 n = n + 1 rt.wait(1) return n + a + b end"
  package.preload.m = load(string.dump(load(text), true))
  local task = rt.spawn((require "m"))
  package.preload.m = nil
  e.files { m = text }
  t.contains(e.told("m", "n + a", "-n + a"), "without debug information")
  t.equal({ rt.wait(task), rt.wait(rt.spawn((require "m"))) }, { 4, 2 })
end)

t.case("a closure keeps its upvalue when a block before it gains a local of that name", function()
  local count = e.module("m", "return function() do local n = 0 return function() n = n + 1 return n end end end")()
  count()
  e.edit("m", "do", "do local n = 0 local function f() n = n + 1 return n end end do", "n + 1 return n end end end",
    "n + 2 return n end end end")
  t.equal(count(), 3)
end)

t.case("a new local function is not made if one that it uses cannot be", function()
  local get = e.module("m", "return function(x) return function() return 1 end, function() return 2 end end")
  local first, second = get(5)
  t.contains(e.told("m", "return function() return 1", [[
    local function f() return x end local function g() return f() end return function() return g() + 1]], "2", "f()"),
    "the local 'g'")
  t.equal({ first(), second() }, { 1, 2 })
end)

local function script(text)
  local hot = require "corort.hot"
  hot.read_with(function() return text end)
  rt.spawn(load(text, "@scene.lua"))
  return function(old, new)
    local from, to = text:find(old, 1, true)
    text = text:sub(1, from - 1) .. new .. text:sub(to + 1)
    return select(2, assert(hot.reload "scene.lua"))
  end
end

t.case("a script shares a new counter with its functions", function()
  local edit = script "local function report() log 'x' end while true do rt.wait(1) report() end"
  t.equal(edit("local function report() log 'x' end while true do rt.wait(1)",
    "local n = 0 local function report() log(n) end while true do rt.wait(1) n = n + 1"), nil)
  rt.wait(2.5)
  t.logged "1 2"
end)

t.case("a script's function gains a local whose closures are all gone", function()
  local edit = script [[
    local n = 0
    pcall(function() n = n + 1 end)
    local function report() log "x" end
    while true do rt.wait(1) n = n + 1 report() end]]
  t.equal(edit('"x"', "(n)"), nil)
  rt.wait(2.5)
  t.logged "2 3"
end)

t.case("a script's function gains a local that was declared after an earlier edit", function()
  local edit = script "rt.wait(1) --[[]] function A() end function B() end"
  t.equal(edit("--[[]] function A() end", "local n = 0 function A() n = n + 1 end"), nil)
  rt.wait(1.5)
  _G.A()
  t.equal(edit("B() end", "B() return n end"), nil)
  t.equal(_G.B(), 1)
end)

t.case("a line that shifts a long script's constants is the only one that is told of", function()
  local lines = { "rt.wait() local x = 0 --[[]]" }
  for i = 1, 150 do lines[i + 1] = ("if x == 'k%d' then x = x * %d.5 end"):format(i, i) end
  local edit = script(table.concat(lines, "\n"))
  rt.wait(1)
  t.lacks(edit("--[[]]", "log('a', 'b', 'c')"), "\n")
end)

t.case("a rename in a script's past lines is no edit, and one of what it has returned is", function()
  local edit = script "rt.wait() local a = {} log(#a)\nreturn { speed = 1 }"
  rt.wait(1)
  t.equal(edit("a = {} log(#a)", "b = {} log(#b)"), nil)
  t.contains(edit("1", "2"), "scene.lua:2: this line of the script has already run")
end)

if load "return function(...args) end" then
  t.case("a call moves with its table of extra arguments, and past declarations of globals", function()
    local task = rt.spawn(e.module("m", [[
      return function(...args) args[1] = "a" for i = 1, 2 do rt.wait(1) end return args[1], ... end]]), 1, 2)
    e.edit("m", "...args) args", "...rest) global rt local x <const>, y = 1, 2 rest",
      "return args[1]", "return #rest + y")
    t.equal({ rt.wait(task) }, { 4, "a", 2 })
  end)
end

t.case("a wait does not go on in another branch that has the same wait", function()
  local a, b = 'state == "a" then rt.wait(0.1) return "A"', 'state == "b" then rt.wait(0.1) return "B"'
  local step = e.module("m", ("return function(state) if %s elseif %s end end"):format(a, b))
  local in_a, in_b = rt.spawn(step, "a"), rt.spawn(step, "b")
  assert(e.told("m", a .. " elseif " .. b, b .. " elseif " .. a):find "more than one way")
  t.equal({ rt.wait(in_a), rt.wait(in_b) }, { "A", "B" })
end)
