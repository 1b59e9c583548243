-- rt.set_hook, and rt.next_wake.
local rt = require "corort"
local shell = require "shell"
local t = require "harness"

local WATCHDOG = "--watchdog " .. shell.watchdog_seconds

local seen = {}

-- Logs `label` if the hook sees this call's line.
local function probe(label)
  seen.label = label
  seen.label = nil
end

local function log_probes()
  if seen.label and debug.getinfo(2, "f").func == probe then t.log(seen.label) end
end

local function attach() rt.set_hook(log_probes, "l") end

t.case("the hook reaches tasks that run, sleep or are yet to start", function()
  rt.spawn(function() rt.wait() probe "before" rt.wait() probe "after" end)
  rt.spawn(function() rt.wait() attach() probe "setter" end)
  rt.spawn(function() rt.wait() probe "next" end)
  rt.spawn(function() rt.wait(1) probe "sleeper" rt.spawn(probe, "child") end)
  rt.wait(2)
  probe "case"
  t.logged "setter next after sleeper child case"
end)

t.case("the hook reaches the calls that are under way around its setter", function()
  rt.after(0, function()
    coroutine.wrap(function()
      rt.spawn(function()
        coroutine.wrap(function()
          coroutine.wrap(attach)()
          probe "coroutine"
        end)()
        probe "task"
      end)
      probe "outer"
    end)()
    probe "callback"
  end)
  t.frames(2)
  t.logged "coroutine task outer callback"
end)

t.case("the hook reaches callbacks, conditions, cleanups and coroutines from before it", function()
  local function prober(label) return function() probe(label) return true end end
  local signal = rt.signal()
  signal:connect(prober "connection")
  local timer = rt.after(9, prober "timer"):on_end(prober "on_end")
  local tween = rt.tween({ x = 0 }, 9, { x = 1 }, { on_update = prober "tween" })
  local task = rt.spawn(function()
    rt.finally(prober "finally")
    local _ <close> = t.closer(prober "close")
    t.forever()
  end)
  local resumed, closed = coroutine.wrap(probe), coroutine.create(function()
    local _ <close> = t.closer(prober "closed")
    coroutine.yield()
  end)
  coroutine.resume(closed)
  local ready = false
  local waiter = rt.spawn(rt.wait, rt.race { rt.when(function() return ready and prober "condition"() end), 9 })
  attach()
  signal:fire()
  timer:finish()
  tween:finish()
  task:kill()
  resumed "coroutine"
  coroutine.close(closed)
  ready = true
  rt.wait(waiter)
  t.logged "connection timer on_end tween close finally coroutine closed condition"
end)

t.case("the hook gets the events of its mask, as debug.sethook's does", function()
  local function tail() return math.abs(1) end
  local function sample() return tail() end
  local function events_of(set, ...)
    local events = {}
    set(function(event, line)
      local func = debug.getinfo(2, "f").func
      if func == sample or func == tail then events[#events + 1] = event .. tostring(line) end
    end, ...)
    sample()
    set()
    return events
  end
  for _, mask in ipairs { { "crl" }, { "c" }, { "l" }, { "", 1 } } do
    local shared = events_of(rt.set_hook, table.unpack(mask))
    assert(#shared > 0)
    t.equal(shared, events_of(debug.sethook, table.unpack(mask)))
  end
  t.raises("c, r and l", rt.set_hook, print, "x")
  t.raises("out of range", rt.set_hook, print, "", -1)
  t.raises("function", rt.set_hook, "l")
end)

t.case("the hook works beside debug.sethook, and either outlasts the other", function()
  local function own()
    if seen.label and debug.getinfo(2, "f").func == probe then t.log "own" end
  end
  debug.sethook(own, "l")
  attach()
  probe "both"
  t.equal({ debug.gethook() }, { own, "l", 0 })
  rt.set_hook()
  probe "gone"
  attach()
  debug.sethook()
  probe "shared"
  t.equal(debug.gethook(), nil)
  t.logged "both own own shared"
end)

t.case("a hook may remove itself, and is then collected", function()
  local weak = t.weak()
  rt.set_hook((function()
    local function hook() t.log "once" rt.set_hook() end
    weak[1] = hook
    return hook
  end)(), "l")
  rt.spawn(probe, "task")
  t.logged "once"
  assert(t.collected(weak))
end)

t.case("a hook that raises fails only the task that it ran in", function()
  rt.set_hook(function() if seen.label then seen.label = nil error "breakpoint" end end, "l")
  t.equal(rt.spawn(probe, "task"):status(), "failed")
  rt.wait()
  t.reported "breakpoint"
end)

t.case("the watchdog works with a hook, and after it", WATCHDOG, function()
  for _, mask in ipairs { { t.nothing, "l" }, { t.nothing, "", 100 }, {} } do
    rt.set_hook(table.unpack(mask))
    rt.spawn(function() while true do end end)
    rt.wait()
    t.reported "watchdog"
  end
end)

t.case("a restore brings back the hook of its snapshot", "--rewindable", function()
  for _, hooked in ipairs { true, false } do
    if hooked then attach() else rt.set_hook() end
    local id, back = assert(rt.snapshot())
    if not back then
      if hooked then rt.set_hook() else attach() end
      assert(rt.restore(id, true))
    end
    rt.spawn(probe, "task")
    t.logged(hooked and "task" or "")
  end
end)

t.case("rt.next_wake gives the time until something is due", function()
  local function next_wake()
    local answer = rt.promise()
    rt.after(0, function() answer:resolve(rt.next_wake()) end)
    return rt.wait(answer)
  end
  t.equal(next_wake(), math.huge)
  rt.after(5, t.nothing)
  t.between(next_wake(), 4.9, 5)
  rt.tween({ x = 0 }, 1, { x = 1 })
  t.equal(next_wake(), 0)
end)
