-- Segments, the fixed step, the lazy batch and the global time scale.
local rt = require "corort"
local t = require "harness"

local function count_resumes(segment)
  local counter = { n = 0 }
  rt.defer({ segment = segment }, function()
    while true do
      counter.n = counter.n + 1
      rt.wait()
    end
  end)
  return counter
end

t.case("a script starts in an update pass of frame 0 at time 0", function()
  t.equal({ rt.frame_count(), rt.time(), rt.unscaled_time(), rt.segment(), rt.time_scale() }, { 0, 0, 0, "update", 1 })
  rt.wait()
  t.equal(rt.frame_count(), 1)
  t.equal(math.type(rt.frame_count()), "integer")
  for _, clock in ipairs { rt.time, rt.dt, rt.unscaled_time, rt.unscaled_dt } do t.near(clock(), 1 / 60, 1e-12) end
end)

t.case("passes run in order, whatever order their tasks were started in", "--fps 25", function()
  for i = #t.segments, 1, -1 do
    rt.defer({ segment = t.segments[i] }, function()
      while true do
        t.log(rt.segment())
        rt.wait()
      end
    end)
  end
  rt.wait(rt.end_of_frame)
  rt.wait(rt.end_of_frame)
  rt.wait()
  t.logged("fixed fixed update lazy late end_of_frame fixed fixed update lazy late end_of_frame fixed fixed update")
end)

for _, fps in ipairs { 4, 30, 50, 60, 144, 1000 } do
  t.case("each second has 50 fixed steps at " .. fps .. " fps", "--fps " .. fps, function()
    local steps = count_resumes("fixed")
    for second = 1, 5 do
      t.frames(fps)
      t.equal(steps.n, 50 * second)
    end
  end)
end

t.case("a fixed pass has fixed time, the fixed step and the count of steps", "--fps 20", function()
  rt.wait(rt.spawn({ segment = "fixed" }, function()
    for step = 1, 20 do
      t.equal(rt.frame_count(), step)
      t.near(rt.time(), step * 0.02)
      t.near(rt.dt(), 0.02)
      t.near(rt.unscaled_dt(), 0.05)
      t.near(rt.unscaled_time(), math.ceil(step * 2 / 5) * 0.05)
      t.near(rt.wait(), 0.02)
    end
  end))
end)

t.case("fixed_alpha is the part of a step left over", function()
  for frame = 1, 30 do
    rt.wait()
    t.near(rt.fixed_alpha(), frame * 5 % 6 / 6)
  end
end)

t.case("a long frame runs 16 fixed steps and drops the rest", "--fps 50", function()
  local steps = count_resumes("fixed")
  rt.set_time_scale(100)
  rt.wait()
  t.equal(steps.n, 16)
  t.between(rt.fixed_alpha(), 0, 1)
  rt.set_time_scale(1)
  t.frames(3)
  t.equal(steps.n, 19)
end)

t.case("the fixed step and its cap can be configured", "--fps 10", function()
  local steps = count_resumes("fixed")
  rt.configure { fixed_step = 0.01 }
  rt.wait()
  t.equal(steps.n, 10)
  rt.configure { max_fixed_steps = 3 }
  rt.wait()
  t.equal(steps.n, 13)
  rt.wait(rt.fixed_update)
  t.near(rt.dt(), 0.01)
end)

t.case("a fixed step that does not divide a second evenly in floats does not drift", function()
  rt.configure { fixed_step = 1 / 60 }
  local steps = count_resumes("fixed")
  for frame = 1, 2000 do
    rt.wait()
    t.equal(steps.n, frame)
  end
end)

t.case("configure refuses unknown and senseless settings", function()
  t.contains(t.raises("fixedstep", rt.configure, { fixedstep = 1 }), "fixed_step", "lazy_batch", "max_tasks")
  for name, values in pairs {
    fixed_step = { 0, -1, 0 / 0, math.huge, "fast" },
    max_fixed_steps = { 0, -1, 1.5, {} },
    lazy_batch = { 0, -1, 0 / 0, true },
    lazy_budget = { -1, 0 / 0, "x" },
    max_tasks = { 0, -1, "x" },
  } do
    for _, value in ipairs(values) do t.raises(name, rt.configure, { [name] = value }) end
  end
  t.refuses(rt.configure, 5)
end)

t.case("1,000 one-shot lazy tasks run 100 a frame, in order", function()
  local ran = 0
  for i = 1, 1000 do
    rt.spawn({ segment = "lazy" }, function()
      ran = ran + 1
      t.equal({ ran, rt.frame_count() }, { i, (i + 99) // 100 })
    end)
  end
  t.frames(11)
  t.equal(ran, 1000)
end)

t.case("looping lazy tasks take turns, and get the time since they last ran", function()
  rt.configure { lazy_batch = 2 }
  for i = 1, 6 do
    rt.spawn({ segment = "lazy" }, function()
      while true do
        t.log(i)
        t.near(rt.wait(), 3 / 60)
      end
    end)
  end
  t.frames(7)
  t.logged("1 2 3 4 5 6 1 2 3 4 5 6")
end)

t.case("a lone lazy task runs once a frame, though the batch has room", function()
  local resumes = count_resumes("lazy")
  t.frames(4)
  t.equal(resumes.n, 3)
end)

t.case("sleeping, paused and killed lazy tasks use none of the batch", function()
  for _ = 1, 50 do rt.spawn({ segment = "lazy" }, t.forever) end
  t.frames(2)
  rt.configure { lazy_batch = 1 }
  for _ = 1, 50 do
    rt.spawn({ segment = "lazy" }, t.logger("paused")):pause()
    rt.spawn({ segment = "lazy" }, t.logger("killed")):kill()
  end
  local resumes = count_resumes("lazy")
  t.frames(4)
  t.equal(resumes.n, 4)
  t.logged("")
end)

t.case("lazy tasks woken by an event or a deadline count against the batch", function()
  local signal, woken = rt.signal(), 0
  for i = 1, 10 do
    rt.spawn({ segment = "lazy" }, function()
      rt.wait(i % 2 == 0 and signal or 1 / 60)
      woken = woken + 1
    end)
  end
  t.frames(2)
  rt.configure { lazy_batch = 3 }
  signal:fire()
  for _, expected in ipairs { 3, 6, 9, 10 } do
    rt.wait()
    t.equal(woken, expected)
  end
end)

t.case("lazy_budget ends the pass early, but lets one task through", function()
  rt.configure { lazy_budget = 0.0005 }
  for _ = 1, 3 do
    rt.spawn({ segment = "lazy" }, function()
      local start = rt.clock()
      repeat until rt.clock() - start > 0.001
      t.log(rt.frame_count())
    end)
  end
  t.frames(4)
  t.logged("1 2 3")
end)

t.case("a new time scale counts from the next frame", function()
  rt.wait()
  rt.set_time_scale(3)
  t.equal(rt.time_scale(), 3)
  rt.wait(rt.late_update)
  t.near(rt.dt(), 1 / 60)
  t.near(rt.time(), 1 / 60)
  t.near(rt.wait(), 3 / 60)
  t.near(rt.time(), 4 / 60)
  t.near(rt.unscaled_dt(), 1 / 60)
  t.near(rt.unscaled_time(), 2 / 60)
end)

t.case("the time scale sets the rate of fixed steps, not their length", function()
  local steps = count_resumes("fixed")
  rt.set_time_scale(0.5)
  t.equal(t.frames_for(1), 120)
  t.equal(steps.n, 50)
  rt.wait(rt.fixed_update)
  t.near(rt.dt(), 0.02)
end)

t.case("at scale 0 frames, predicates and real seconds go on, and game time stands", function()
  local steps = count_resumes("fixed")
  rt.after(0.01, t.logger("timer"))
  rt.set_time_scale(0)
  t.equal(rt.wait(), 0)
  t.equal(t.frames_for(rt.frames(3)), 3)
  rt.wait_until(function() return rt.frame_count() == 10 end)
  t.equal(t.frames_for(rt.real_seconds(0.5)), 30)
  t.equal({ rt.time(), rt.dt(), steps.n }, { 0, 0, 0 })
  t.logged("")
  rt.set_time_scale(1)
  t.frames(2)
  t.logged("timer")
end)

t.case("a bad time scale is refused and changes nothing", function()
  local scope = rt.scope()
  for _, bad in ipairs { -1, 0 / 0, math.huge, "fast", {} } do
    t.refuses(rt.set_time_scale, bad)
    t.refuses(scope.set_time_scale, scope, bad)
    t.refuses(scope.hold, scope, bad)
  end
  t.equal({ rt.time_scale(), scope:time_scale(), scope:status() }, { 1, 1, "running" })
end)

t.case("a task that ends does not starve the next one", function()
  for i = 1, 6 do
    rt.spawn(function()
      for _ = 1, i % 2 + 1 do
        rt.wait()
        t.log(i)
      end
    end)
  end
  t.frames(2)
  t.logged("1 2 3 4 5 6 1 3 5")
end)

t.case("tweens advance before any task or timer of the pass", function()
  local box = { x = 0 }
  local function look() t.log(box.x > 0) end
  rt.defer(look)
  rt.after(0, look)
  rt.after(0.001, look)
  rt.tween(box, 1, { x = 1 })
  t.frames(2)
  t.logged("true true true")
end)
