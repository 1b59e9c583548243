-- rt.after and rt.every.
local rt = require "corort"
local t = require "harness"

local function counting(seconds, options)
  local counter = { n = 0 }
  counter.timer = rt.every(options or {}, seconds, function() counter.n = counter.n + 1 end)
  return counter
end

t.case("after calls once, with its arguments, without a task", function()
  local timer = rt.after(0.5, t.log, "a", nil)
  t.equal({ rt.stats().timers, rt.stats().tasks }, { 1, 2 })
  t.equal(t.frames_for(timer), 30)
  rt.wait(1)
  t.logged("a:nil")
  t.equal({ timer:status(), rt.stats().timers }, { "done", 0 })
end)

t.case("after with no time calls in the next frame, also from a callback", function()
  for _, seconds in ipairs { 0, -1, 0 / 0 } do t.equal(t.frames_for(rt.after(seconds, t.nothing)), 1) end
  local function again()
    t.log(rt.frame_count())
    rt.after(1e-9, again)
  end
  again()
  t.frames(3)
  rt.wait(rt.late_update)
  t.logged("3 4 5 6")
end)

for _, fps in ipairs { 7, 60, 144 } do
  t.case("every does not drift at " .. fps .. " fps", "--fps " .. fps, function()
    local thirds, odd = counting(1 / 3), counting(0.013)
    for frame = 1, t.big(200) * fps do
      rt.wait(rt.late_update)
      t.equal(thirds.n, frame * 3 // fps)
      t.equal(odd.n, frame * 1000 // (13 * fps))
    end
  end)
end

t.case("every catches up after a long frame, 100 calls at most, and drops the rest", function()
  local counter = counting(0.1)
  for _, step in ipairs { { 1, 10 }, { 1000, 110 }, { 0.1, 111 }, { 0.05, 111 }, { 0.05, 112 } } do
    rt.set_time_scale(step[1] * 60)
    rt.wait(rt.late_update)
    t.equal(counter.n, step[2])
  end
end)

t.case("timers that catch up take turns by deadline", function()
  rt.every(0.3, t.log, "a")
  rt.every(0.5, t.log, "b")
  rt.after(0.7, t.log, "c")
  rt.set_time_scale(60)
  rt.wait(rt.late_update)
  t.logged("a b a c a b")
end)

for _, segment in ipairs { "fixed", "update" } do
  t.case(segment .. " timers that catch up keep their order when one changes their scale", function()
    local scope, last, count = rt.scope { segment = segment }, 0, 0
    for _, period in ipairs { 0.005, 0.003 } do
      local calls = 0
      scope:every(period, function()
        calls, count = calls + 1, count + 1
        assert(calls * period >= last - 1e-9, "out of order")
        last = calls * period
        if count % 3 == 0 then scope:set_time_scale(count % 2 == 0 and 0.5 or 4) end
      end)
    end
    t.frames(20)
    scope:kill()
    assert(count > 50)
  end)
end

t.case("every 0 is once a frame, even at scale 0, and a tiny period is capped", function()
  local each_frame, tiny = counting(0), counting(1e-6)
  t.frames(5)
  rt.wait(rt.late_update)
  t.equal({ each_frame.n, tiny.n }, { 5, 500 })
  rt.set_time_scale(0)
  t.frames(5)
  t.equal(each_frame.n, 10)
end)

t.case("a fixed timer counts fixed time", "--fps 10", function()
  local each_step, slow = counting(0, { segment = "fixed" }), counting(0.04, { segment = "fixed" })
  t.frames(10)
  t.equal({ each_step.n, slow.n }, { 50, 25 })
end)

t.case("every stops on rt.stop and on nothing else", function()
  local results, calls = { false, true, "stop", 0, rt.stop }, 0
  local timer = rt.every(0.001, function(step)
    calls = calls + step
    return results[calls]
  end, 1)
  t.equal(timer:join(), "done")
  t.frames(2)
  t.equal(calls, 5)
end)

t.case("an error ends that timer alone, and is reported with its start", function()
  local failing, started_at = rt.every({ name = "ticker" }, 0.001, error, "boom"), t.here()
  local healthy = counting(0)
  t.frames(3)
  local report = t.reported("boom")
  t.contains(report.started_at, started_at)
  t.equal({ report.name, failing:status(), healthy.n }, { "ticker", "failed", 3 })
end)

t.case("a killed or paused timer does not fire later in the same pass", function()
  for _, seconds in ipairs { 0, 0.1 } do
    local killed, paused
    rt.after(seconds, function()
      killed:kill()
      paused:pause()
    end)
    killed, paused = rt.every(seconds, t.log, "killed"), rt.after(seconds, t.log, "paused")
    rt.wait(0.5)
    t.logged("")
    paused:resume()
    t.frames(2)
    t.logged("paused")
  end
end)

t.case("a timer that kills or pauses itself stops catching up", function()
  for _, method in ipairs { "kill", "pause" } do
    local timer
    timer = rt.every(0.001, function()
      t.log(method)
      timer[method](timer)
    end)
    t.frames(3)
    t.logged(method)
  end
end)

t.case("a callback cannot wait, but can spawn", function()
  t.refuses(rt.wait, rt.after(0, rt.wait, 1))
  rt.after(0, function()
    rt.spawn(function()
      t.log("at-once")
      rt.wait()
      t.log("later")
    end)
    t.log("callback")
  end)
  t.frames(3)
  t.logged("at-once callback later")
end)
