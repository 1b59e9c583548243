-- Pausing and resuming through handles.
local rt = require "corort"
local t = require "harness"

t.case("a pause freezes the remaining time of waits, timers and tweens", function()
  local box = { x = 0 }
  local handles = {
    rt.spawn(t.returns_after(0.5)),
    rt.spawn(t.returns_after(rt.frames(30))),
    rt.spawn(t.returns_after(rt.real_seconds(0.5))),
    rt.spawn(t.returns_after(rt.beat(0.5))),
    rt.after(0.5, t.nothing),
    rt.every(0.5, function() return rt.stop end),
    rt.tween(box, 0.5, { x = 30 }),
    rt.tween({ x = 0 }, 0.25, { x = 1 }, { delay = 0.25 }),
    rt.timeout(0.5, rt.signal()),
  }
  t.frames(10)
  for _, handle in ipairs(handles) do
    handle:on_end(function() t.log(rt.frame_count()) end)
    handle:pause()
    t.equal({ handle:status(), handle:is_active() }, { "paused", true })
  end
  t.frames(100)
  t.near(box.x, 10)
  for _, handle in ipairs(handles) do handle:resume() end
  t.frames(25)
  t.logged("130" .. (" 130"):rep(#handles - 1))
end)

t.case("pauses are not counted", function()
  local task = rt.spawn(t.returns_after(0.1))
  task:resume()
  task:pause()
  task:pause()
  t.equal(task:status(), "paused")
  task:resume()
  t.equal({ task:status(), t.frames_for(task) }, { "running", 6 })
end)

t.case("a pause reaches all that a task owns, and an inner pause outlasts it", function()
  local inner, deep
  local outer = rt.spawn(function()
    inner = rt.spawn(function() deep = rt.every(0, t.log, "tick") end)
    t.forever()
  end)
  outer:pause()
  t.equal({ inner:status(), deep:status() }, { "done", "paused" })
  deep:resume()
  t.equal(deep:status(), "paused")
  inner:pause()
  outer:resume()
  t.frames(3)
  t.logged("")
  inner:resume()
  t.frames(2)
  t.equal(deep:status(), "running")
  t.logged("tick tick")
end)

t.case("a wake-up is held, with its values, until resume", function()
  local signal, promise, channel = rt.signal(), rt.promise(), rt.channel()
  local tasks = {}
  for i, x in ipairs { signal, promise, channel, rt.spawn(t.returns_after(0, "task")) } do
    tasks[i] = rt.spawn(function() t.log(rt.wait(x)) end)
    tasks[i]:pause()
  end
  signal:fire("first")
  signal:fire("second")
  promise:resolve("promise")
  channel:send("channel")
  t.frames(3)
  for _, task in ipairs(tasks) do task:resume() end
  t.logged("")
  t.frames(2)
  t.logged("first promise channel task")
end)

t.case("a task paused between its wake-up and its turn is held", function()
  local signal = rt.signal()
  local task = rt.spawn(rt.wait, signal)
  signal:fire("kept")
  task:pause()
  t.frames(3)
  t.equal(task:status(), "paused")
  task:resume()
  t.equal(rt.wait(task), "kept")
end)

t.case("a task that pauses itself runs on to its next wait", function()
  local task = rt.spawn(function()
    rt.current():pause()
    t.log(rt.current():status())
    rt.wait(0.1)
  end)
  t.logged("paused")
  t.frames(20)
  task:resume()
  t.equal(t.frames_for(task), 6)
end)

t.case("a paused task's predicate is not asked", function()
  local task = rt.spawn(rt.wait_until, t.logger("asked"))
  task:pause()
  t.frames(3)
  t.logged("asked")
  task:resume()
  t.frames(3)
  t.logged("asked asked asked")
end)

t.case("a deferred task that is paused starts after resume", function()
  local task = rt.defer(t.log, "started")
  task:pause()
  t.frames(3)
  t.logged("")
  task:resume()
  rt.wait(task)
  t.logged("started")
end)

t.case("pause and resume within a pass never run anything twice in it", function()
  local last = {}
  local function once(label)
    assert(last[label] ~= rt.frame_count(), label .. " ran twice")
    last[label] = rt.frame_count()
  end
  local handles = {
    rt.spawn(function()
      while rt.wait() do once("task") end
    end),
    rt.every(0, once, "timer"),
    rt.tween({ x = 0 }, 9, { x = 1 }, { on_update = function() once("tween") end }),
  }
  for _ = 1, 5 do
    rt.wait()
    for _, handle in ipairs(handles) do
      for _ = 1, 3 do
        handle:pause()
        handle:resume()
      end
    end
  end
  t.equal(last, { task = 5, timer = 5, tween = 5 })
end)

t.case("a pause every other frame doubles a wait exactly", function()
  local task = rt.spawn(t.frames_for, 1)
  while task:is_active() do
    task:pause()
    rt.wait(rt.end_of_frame)
    task:resume()
    rt.wait(rt.end_of_frame)
  end
  t.equal(rt.wait(task), 120)
end)

t.case("the time of something paused does not count the pause", function()
  local task = rt.spawn(function()
    rt.wait(0.5)
    return rt.time()
  end)
  task:pause()
  t.frames(60)
  task:resume()
  t.near(rt.wait(task), 0.5)
end)

t.case("a paused task can be killed, and its cleanup runs", function()
  local task = rt.spawn(function()
    local _ <close> = t.closer(t.logger("closed"))
    t.forever()
  end)
  task:pause()
  task:kill()
  t.logged("closed")
  task:resume()
  t.equal(task:status(), "cancelled")
end)

t.case("a paused fixed task keeps its remaining steps", "--fps 50", function()
  local task = rt.spawn({ segment = "fixed" }, t.returns_after(0.2))
  t.frames(5)
  task:pause()
  t.frames(50)
  task:resume()
  t.equal(t.frames_for(task), 6)
end)
