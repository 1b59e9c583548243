-- Debug hooks follow tasks, and share a coroutine with the watchdog.
local rt = require "corort"
local shell = require "shell"
local t = require "harness"

local WATCHDOG = "--watchdog " .. shell.watchdog_seconds

local function line() return debug.getinfo(2, "l").currentline end

local function cover()
  local seen = {}
  debug.sethook(function(_, number) seen[number] = true end, "l")
  return seen
end

for _, options in ipairs { "", WATCHDOG } do
  t.case("a hook does not outlive its task " .. options, options, function()
    local seen
    rt.spawn(function() seen = cover() end)
    local at = rt.wait(rt.spawn(function()
      t.equal(debug.gethook(), nil)
      return line(), nil
    end))
    t.equal(seen[at], nil)
  end)

  t.case("a task starts with the hook of its starter " .. options, options, function()
    rt.wait(rt.spawn(rt.wait))
    local seen = cover()
    local hook = debug.gethook()
    local task = rt.defer(function()
      return rt.wait(rt.spawn(function()
        rt.wait()
        return line(), debug.gethook()
      end))
    end)
    debug.sethook()
    local at, inherited, mask = rt.wait(task)
    t.equal({ seen[at], inherited, mask }, { true, hook, "l" })
  end)

  t.case("a hook sees only the script's calls, and gethook gives what was set " .. options, options, function()
    local names = {}
    local function hook(event) names[#names + 1] = event .. " " .. debug.getinfo(2, "n").name end
    debug.sethook(hook, "cr")
    local given = { debug.gethook() }
    debug.sethook()
    t.equal(names, { "return sethook", "call gethook", "return gethook", "call sethook" })
    t.equal(given, { hook, "cr", 0 })
    t.equal(select("#", debug.gethook()), 1)
  end)

  t.case("a hook that a callback borrows sees a return for each call " .. options, options, function()
    local depth, least = 0, 0
    local signal = rt.signal()
    local function hook(event)
      depth = depth + (event == "return" and -1 or event == "call" and 1 or 0)
      least = math.min(least, depth)
    end
    rt.spawn(function()
      debug.sethook(function() end, "l")
      rt.every(0, signal.fire, signal)
    end)
    rt.spawn(function()
      debug.sethook(hook, "cr")
      signal:connect(t.nothing)
      debug.sethook()
    end)
    depth, least = 0, 0
    t.frames(3)
    t.equal({ depth, least }, { 0, 0 })
  end)

  t.case("a count hook keeps its count " .. options, options, function()
    local calls = 0
    debug.sethook(function() calls = calls + 1 end, "", 100)
    rt.spawn(function() for _ = 1, 10000 do end end) -- luacheck: ignore 542
    debug.sethook()
    t.between(calls, 90, 130)
  end)
end

t.case("the watchdog stops a hooked loop, and its starter keeps the hook", WATCHDOG, function()
  local seen = cover()
  rt.spawn(function() while true do end end) -- luacheck: ignore 541
  local at = line()
  rt.wait()
  debug.sethook()
  assert(seen[at])
  t.reported("watchdog")
end)

t.case("time that a debugger spends at a breakpoint is not the task's", WATCHDOG, function()
  local stopped = false
  debug.sethook(function()
    local resume_at = rt.clock() + 2 * shell.watchdog_seconds
    while not stopped do stopped = rt.clock() > resume_at end
  end, "l")
  debug.sethook()
  assert(stopped)
end)

t.case("a hook that raises does not put a cleanup beyond the watchdog", WATCHDOG, function()
  rt.spawn(function()
    local _ <close> = t.closer(function() while true do end end) -- luacheck: ignore 541
    debug.sethook(function() debug.sethook(); error "from the hook" end, "l")
    rt.wait()
  end)
  rt.wait()
  t.reported("watchdog")
  t.reported("from the hook")
end)

local function later(mark)
  local due = rt.frame_count() + 2
  return function() return rt.frame_count() >= due and mark() end
end

-- Each starts something whose callback calls `mark`, and returns it.
local CALLBACKS = {
  timer = function(mark) return rt.after(0.02, mark) end,
  on_end = function(mark) return rt.after(0.02, t.nothing):on_end(mark) end,
  on_update = function(mark) return rt.tween({ x = 0 }, 0.05, { x = 1 }, { on_update = mark }) end,
  ease = function(mark) return rt.tween({ x = 0 }, 0.1, { x = 1 }, { ease = function(x) return mark() and x end }) end,
  step = function(mark) return rt.sequence { 0.02, mark } end,
  condition = function(mark) return rt.spawn(rt.wait_until, later(mark)) end,
  entry = function(mark) return rt.race { rt.when(later(mark)) } end,
  connection = function(mark, signal)
    signal:connect(mark)
    return rt.timeout(0.1, signal)
  end,
}

for _, options in ipairs { "", WATCHDOG } do
  t.case("line coverage sees each kind of callback, under its maker's hook alone " .. options, options, function()
    local signal = rt.signal()
    local bystander <close> = rt.every(0, function() signal:fire(debug.gethook()) end)
    signal:connect(function(hook) t.equal(hook, nil) end)
    for kind, start in pairs(CALLBACKS) do
      local seen, at, handle
      local maker <close> = rt.spawn(function()
        seen = cover()
        handle = start(function()
          at = line()
          return true
        end, signal)
        debug.sethook()
      end)
      rt.wait(handle)
      assert(maker:status() == "done" and seen[at], kind)
      t.equal(debug.gethook(), nil)
    end
    assert(bystander:is_active())
  end)
end

t.case("a step hook follows a task through its waits, into what it starts", function()
  local first = line()
  local function guard()
    rt.wait(0.1)
    rt.wait(rt.after(0.1, function()
      return "boo"
    end))
    rt.wait(rt.spawn(function()
      rt.wait()
    end))
  end
  local steps = {}
  debug.sethook(function(_, number)
    local step = number - first
    if step >= 2 and step <= 8 and steps[#steps] ~= step then steps[#steps + 1] = step end
  end, "l")
  local task = rt.spawn(guard)
  debug.sethook()
  rt.wait(task)
  t.equal(table.concat(steps, " "), "2 3 5 3 4 6 8 6 7 8")
end)

t.case("a callback that fails or loops leaves no hook behind", WATCHDOG, function()
  cover()
  rt.tween({ x = 0 }, 1, { x = 1 }, { on_update = function() error "in a tween" end })
  rt.after(0, function() while true do end end) -- luacheck: ignore 541
  debug.sethook()
  t.equal(rt.wait(rt.after(0.1, function() return debug.gethook() == nil end)), true)
  t.reported("in a tween")
  t.reported("watchdog")
end)
