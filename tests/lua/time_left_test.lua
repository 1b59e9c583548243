-- remaining, a timer's progress, restart, finish and refresh, a handle's time scale, and conditions at an interval.
local rt = require "corort"
local t = require "harness"

local function progress_is(timer, gone, length)
  local actual_gone, actual_length = timer:progress()
  t.near(actual_gone, gone)
  t.equal(actual_length, length)
end

t.case("remaining counts down on the handle's own clock, and is 0 at the end", function()
  local actor = rt.scope()
  local things = actor:spawn(function()
    return { rt.after(2, t.nothing), rt.every(2, t.nothing), rt.spawn(rt.wait, 2), rt.timeout(2, rt.signal()),
             rt.spawn(rt.wait, rt.beat(2)), rt.after({ segment = "fixed" }, 2, t.nothing) }
  end)
  things = rt.wait(things)
  local function all_have(seconds)
    for _, thing in ipairs(things) do t.near(thing:remaining(), seconds) end
  end
  all_have(2)
  rt.wait(0.5)
  all_have(1.5)
  actor:pause()
  rt.wait(1)
  all_have(1.5)
  actor:resume()
  actor:set_time_scale(0.5)
  rt.wait(1)
  all_have(1)
  actor:kill()
  all_have(0)
end)

t.case("remaining is endless where no time is counted", function()
  local things = {
    rt.spawn(rt.wait, rt.signal()), rt.spawn(rt.wait), rt.spawn(rt.wait, rt.frames(5)), rt.spawn(t.forever),
    rt.spawn(rt.wait_until, t.nothing, { every = 1 }), rt.after(math.huge, t.nothing), rt.race { 1 }, rt.all { 1 },
    rt.timeout(math.huge, 1), rt.signal():connect(t.nothing), rt.scope():hold(), rt.current(),
  }
  for _, thing in ipairs(things) do t.equal(thing:remaining(), math.huge) end
  t.near(rt.spawn(rt.wait, rt.real_seconds(3)):remaining(), 3)
  t.near(rt.timeout(3, 1):remaining(), 3)
  t.equal({ rt.after(0, t.nothing):remaining(), rt.timeout(0, 1):remaining() }, { 0, 0 })
end)

t.case("progress is of this period, and stays as it was at the end", function()
  local once, pulse, cut = rt.after(1, t.nothing), rt.every(0.4, t.nothing), rt.after(3, t.nothing)
  local never = rt.after(math.huge, t.nothing)
  rt.wait(0.5)
  progress_is(once, 0.5, 1)
  progress_is(pulse, 0.1, 0.4)
  progress_is(never, 0.5, math.huge)
  cut:on_end(function() progress_is(cut, 0.5, 3) end):kill()
  rt.wait(1)
  progress_is(once, 1, 1)
  progress_is(cut, 0.5, 3)
  local dead = rt.scope()
  dead:kill()
  progress_is(dead:after(2, t.nothing), 0, 2)
end)

t.case("in its own call, an every has a whole period left and an after has none", function()
  local pulse, once
  pulse = rt.every(0.5, function() t.log(pulse:remaining()) end)
  once = rt.after(0.5, function() t.log(once:remaining()) end)
  rt.wait(0.6)
  t.logged("0.5 0.0")
end)

t.case("restart counts afresh, with a new length if given", function()
  local fuse, pulse = rt.after(1, t.nothing), rt.every(1, function() t.log(rt.frame_count()) end)
  rt.wait(0.5)
  t.equal({ fuse:restart(), pulse:restart(0.25) }, { true, true })
  t.equal(t.frames_for(fuse), 60)
  t.logged("45 60 75 90")
  t.equal({ fuse:restart(5), fuse:status(), fuse:progress() }, { false, "done", 1, 1 })
  pulse:restart(0)
  t.frames(3)
  t.logged("91 92 93")
  t.raises("number of seconds", pulse.restart, pulse, "1")
  t.raises("corort.timer", pulse.restart, rt.current())
end)

t.case("restart takes back a call that is due, also in a pause", function()
  local fuse = rt.after(1 / 60, t.log, "due")
  rt.wait()
  fuse:restart(1)
  local held = rt.after(0, t.log, "held")
  held:pause()
  t.frames(2)
  held:restart(math.huge)
  held:resume()
  rt.wait(0.5)
  t.logged("")
  held:restart(0)
  t.frames(2)
  t.logged("held")
end)

t.case("a timer that restarts itself lives on", function()
  local wait, backoff = 0.25, nil
  backoff = rt.after(wait, function()
    t.log(rt.frame_count())
    wait = 2 * wait
    if wait <= 1 then backoff:restart(wait) end
    return "gave up"
  end)
  t.equal(rt.wait(backoff), "gave up")
  t.logged("15 45 105")
end)

t.case("finish calls now: an after ends, and an every starts its period afresh", function()
  local once, pulse = rt.after(9, t.log, "once"), rt.every(1, function() t.log(rt.frame_count()) end)
  rt.wait(0.5)
  once:pause()
  once:finish()
  once:finish()
  pulse:finish()
  t.logged("once 30")
  t.equal({ once:status(), pulse:remaining() }, { "done", 1 })
  rt.wait(2.1)
  t.logged("90 150")
end)

t.case("finish in a timer's own call does nothing, and an error or rt.stop ends it as ever", function()
  local stopper
  stopper = rt.every(1, function()
    t.log "called"
    stopper:finish()
    return rt.stop
  end)
  stopper:finish()
  t.logged("called")
  local faulty = rt.after(1, error, "dud", 0)
  faulty:finish()
  t.equal({ stopper:status(), faulty:status() }, { "done", "failed" })
  t.frames(2)
  t.reported("dud")
end)

for _, fps in ipairs { 7, 60, 144 } do
  t.case("a refreshed timer keeps its tick at " .. fps .. " fps", "--fps " .. fps, function()
    local victim, ticks = rt.scope(), {}
    local function poison(strength)
      return victim:every({ key = "poison" }, 0.3, function(by) ticks[#ticks + 1] = by end, strength)
    end
    local first = poison(0)
    for frame = 1, 3 * fps do
      rt.wait()
      t.equal(poison(frame), first)
    end
    rt.wait(rt.late_update)
    t.equal({ #ticks, ticks[10] }, { 10, 3 * fps })
  end)
end

t.case("a key restarts an after, and an every that says refresh = false", function()
  local scope = rt.scope()
  for _ = 1, 4 do
    scope:after({ key = "after" }, 1, t.log, "after")
    scope:every({ key = "every", refresh = false }, 1, t.log, "every")
    rt.wait(0.75)
  end
  t.logged ""
  rt.wait(0.5)
  t.logged "after every"
end)

t.case("refresh takes a new period after the next call, and replaces what it cannot keep", function()
  local victim, options = rt.scope(), { key = "effect", refresh = true }
  local function note() t.log(rt.frame_count()) end
  local pulse = victim:every(options, 1, note)
  rt.wait(0.5)
  victim:every(options, 0.25, note)
  rt.wait(1.1)
  t.logged("60 75 90")
  local once = victim:after(options, 1, note)
  t.equal(pulse:status(), "cancelled")
  rt.wait(once)
  t.equal(victim:after(options, 1, note) == once, false)
  t.raises("needs a key", victim.every, victim, { refresh = true }, 1, note)
end)

t.case("a task, timer or combinator has a speed of its own, which reaches what it owns", function()
  local task = rt.spawn(function() rt.wait(rt.after(1, t.nothing)) end)
  local timer, limit = rt.after(1, t.nothing), rt.timeout(1, rt.signal())
  task:set_time_scale(4)
  timer:set_time_scale(2)
  limit:set_time_scale(0.5)
  t.equal({ task:time_scale(), timer:time_scale(), rt.current():time_scale() }, { 4, 2, 1 })
  t.equal({ t.frames_for(task), t.frames_for(timer), t.frames_for(limit) }, { 15, 15, 90 })
  timer:set_time_scale(3)
  t.equal(timer:time_scale(), 1)
  t.raises("time scale", timer.set_time_scale, timer, -1)
end)

for _, fps in ipairs { 7, 60, 144 } do
  t.case("a condition is asked at its interval without drift at " .. fps .. " fps", "--fps " .. fps, function()
    local asked = 0
    local condition = rt.when(function()
      asked = asked + 1
      return asked == 11 and "now"
    end, { every = 0.3 })
    t.equal(rt.wait(condition), "now")
    t.equal(rt.frame_count(), 3 * fps)
  end)
end

t.case("a condition is asked once a frame at most, sleeps in between, and pauses", function()
  local asked = 0
  local function count()
    asked = asked + 1
    return true
  end
  local quick = rt.spawn(rt.wait_while, count, { every = 0.001 })
  t.frames(10)
  rt.wait(rt.late_update)
  t.equal(asked, 11)
  quick:kill()
  local slow = rt.race { rt.when_not(count, { every = 1 }) }
  t.equal(t.row(slow).waiting_for, "a condition")
  slow:pause()
  rt.wait(5)
  slow:resume()
  rt.wait(1.5)
  t.equal(asked, 13)
end)

t.case("options that are neither a table nor nil are refused", function()
  local function ready() return true end
  for _, wrong in ipairs { 0.5, "name", true, false } do
    for _, call in ipairs { rt.wait_until, rt.wait_while, rt.when, rt.when_not } do
      t.raises("table of options", call, ready, wrong)
    end
    t.raises("table of options", rt.signal().listen, rt.signal(), wrong)
    t.raises("table of options", rt.group, "name", wrong)
    for _, call in ipairs { rt.scope, rt.signal, rt.promise, rt.tasks } do t.raises("table", call, wrong) end
  end
end)

t.case("a condition's options are checked, and its later error reaches the waiter", function()
  t.raises("the option every", rt.when, t.nothing, { every = -1 })
  t.raises("unknown option", rt.when_not, t.nothing, { each = 1 })
  t.raises("late", rt.wait_until, function() assert(rt.time() == 0, "late") end, { every = 0.5 })
  t.equal(t.frames_for(rt.when(function() return rt.frame_count() == 32 end, { every = 0 })), 2)
end)
