-- scope:skip, rt.skipping and rt.skippable.
local rt = require "corort"
local t = require "harness"

local function play_cutscene(scope, key)
  local world = { camera = { x = 0 }, events = {} }
  local function note(event) table.insert(world.events, event) end
  scope:spawn(function()
    local _ <close> = t.closer(function() note("unlocked") end)
    rt.after(0.25, note, "thunder")
    rt.spawn({ segment = "late" }, t.returns_after(0.1)):on_end(function() note("late") end)
    rt.wait(rt.tween(world.camera, 0.2, { x = 10 }, { ease = "out_quad" }))
    note("arrived")
    rt.wait(rt.all { rt.frames(5), rt.real_seconds(0.1), rt.spawn({ segment = "fixed" }, t.frames, 3) })
    note(rt.wait(rt.skippable(key, "yes")))
    rt.wait(rt.end_of_frame)
    rt.wait(rt.spawn({ segment = "lazy" }, note, "reward"))
  end)
  return world
end

t.case("a cutscene skipped at any frame ends as one that was watched", function()
  local expected = { camera = { x = 10 }, events = { "late", "arrived", "thunder", "yes", "reward", "unlocked" } }
  for skip_at = 0, 40 do
    local scope <close>, key = rt.scope(), rt.signal()
    local world = play_cutscene(scope, key)
    local _ <close> = rt.after(0.5, key.fire, key, "yes")
    t.frames(skip_at)
    t.equal({ skip_at, scope:skip(), scope:count(), world }, { skip_at, true, 0, expected })
  end
end)

t.case("the rest of the game sees no time pass", "--fps 50", function()
  local scope, box = rt.scope(), { x = 0 }
  scope:after(30, t.nothing)
  local timer = rt.after(1, t.nothing)
  rt.tween(box, 1, { x = 50 })
  for _, segment in ipairs(t.segments) do rt.defer({ segment = segment }, t.nothing):on_end(t.log) end
  assert(scope:skip())
  t.logged("")
  t.equal({ rt.frame_count(), rt.time(), rt.unscaled_time(), rt.segment(), box.x }, { 0, 0, 0, "update", 0 })
  t.equal(t.frames_for(timer), 50)
  rt.wait(rt.fixed_update)
  t.equal(rt.frame_count(), 51)
end)

t.case("extra frames are 1/60 s, whatever the frame rate and the scope's scale", "--fps 24", function()
  for _, scale in ipairs { 0, 0.1, 1, 8 } do
    local scope, elapsed = rt.scope(), 0
    scope:set_time_scale(scale)
    scope:spawn(function()
      for _ = 1, 30 do elapsed = elapsed + rt.wait() end
    end)
    assert(scope:skip())
    t.near(elapsed, 0.5)
    t.equal(scope:time_scale(), scale)
  end
end)

t.case("a skip works while the game is at scale 0, and inner scales still count", function()
  rt.set_time_scale(0)
  rt.wait()
  local scope = rt.scope()
  local slow = scope:scope()
  slow:set_time_scale(0.5)
  slow:after(1, t.log, "slow")
  scope:after(1.5, t.log, "plain")
  scope:scope { unscaled = true }:after(1.75, t.log, "unscaled")
  scope:after({ segment = "fixed" }, 3, t.log, "fixed")
  assert(scope:skip())
  t.logged("plain unscaled slow fixed")
end)

t.case("rt.skipping is true only meanwhile", function()
  local scope = rt.scope()
  scope:spawn(function()
    t.log(rt.skipping())
    rt.wait(1)
    t.log(rt.skipping())
  end)
  scope:skip()
  t.log(rt.skipping())
  t.logged("false true false")
end)

t.case("repeating timers and endless tweens run along, but do not keep a skip going", function()
  local scope, ticks = rt.scope(), 0
  local timer = scope:every(0.1, function() ticks = ticks + 1 end)
  scope:tween({ x = 0 }, 1, { x = 1 }, { loops = math.huge })
  t.equal({ scope:skip(), ticks }, { true, 0 })
  scope:after(1.05, t.nothing)
  t.equal({ scope:skip(), ticks, timer:status() }, { true, 10, "running" })
  t.frames(4)
  t.equal(ticks, 11)
end)

t.case("a skip stops when all that is left is paused or waits for the outside", function()
  for _, x in ipairs { rt.signal(), rt.promise(), rt.channel(), rt.after(9, t.nothing), rt.race { 9 } } do
    local scope <close>, ticks = rt.scope(), 0
    scope:every(1, function() ticks = ticks + 1 end)
    scope:spawn(function()
      rt.wait(2.5)
      rt.wait(x)
    end)
    scope:after(9, t.nothing):pause()
    t.equal({ scope:skip(), ticks }, { false, 2 })
  end
end)

t.case("a skip stops at a job, which then ends as usual", function()
  local scope = rt.scope()
  local task = scope:spawn(function()
    rt.wait(5)
    return rt.wait(rt.work(math.abs, -3))
  end)
  t.equal({ scope:skip(), rt.wait(task) }, { false, 3 })
end)

t.case("a paused scope does not move", function()
  local scope = rt.scope()
  scope:after(1, t.log, "never")
  scope:pause()
  t.equal(scope:skip(), false)
  t.logged("")
end)

t.case("events from inside the scope, and predicates, do not stop a skip", function()
  local scope, signal, box = rt.scope(), rt.signal(), { x = 0 }
  scope:after(1, signal.fire, signal)
  scope:spawn(function()
    rt.wait(signal)
    rt.every(1, function() box.x = box.x + 1 end)
    rt.wait_until(function() return box.x == 3 end)
  end)
  t.equal({ scope:skip(), box.x }, { true, 3 })
end)

t.case("a skip stops after max_seconds, 600 by default, and the rest plays on", function()
  local scope, frames = rt.scope(), 0
  local timer = scope:after(603, t.nothing)
  scope:every(0, function() frames = frames + 1 end)
  t.equal({ scope:skip(2), frames }, { false, 120 })
  t.equal({ scope:skip(), frames }, { false, 120 + 36000 })
  t.equal(t.frames_for(timer), 60)
  t.refuses(scope.skip, scope, "long")
end)

t.case("outside tasks that a skip wakes run after it", function()
  local scope, signal = rt.scope(), rt.signal()
  scope:after(1, signal.fire, signal)
  scope:after(2, t.log, "inside")
  for _, x in ipairs { signal, scope } do
    rt.spawn(function()
      rt.wait(x)
      t.log(rt.skipping())
    end)
  end
  scope:skip()
  t.logged("inside")
  rt.wait()
  t.logged("false false")
end)

t.case("what a skip starts outside the scope runs on the game's time", function()
  local scope, outside, timer = rt.scope(), rt.scope(), nil
  scope:after(5, function() timer = outside:after(0.5, t.nothing) end)
  scope:after(10, t.nothing)
  scope:skip()
  t.equal(t.frames_for(timer), 30)
end)

t.case("a skip takes over tasks that were already woken or due in this pass", function()
  local scope, signal = rt.scope(), rt.signal()
  rt.defer(function()
    signal:fire()
    t.log(scope:skip())
  end)
  scope:spawn(t.returns_after(signal, "woken")):on_end(t.log)
  scope:spawn(t.returns_after(rt.next_frame, "due")):on_end(t.log)
  t.frames(3)
  t.logged("done:due done:woken true")
end)

t.case("skippable is a plain wait unless skipped, and a skip leaves its x alone", function()
  local scope, key = rt.scope(), rt.signal()
  rt.after(0.1, key.fire, key, "pressed")
  t.equal(rt.wait(rt.skippable(key, "default")), "pressed")
  local voice = rt.after(9, t.nothing)
  scope:spawn(function()
    t.log(rt.wait(rt.skippable(voice, "a", nil)))
    t.log(coroutine.yield(rt.skippable(key, "b")))
    t.log(rt.wait(rt.race { rt.signal(), rt.skippable(key, "c") }))
    t.log(select("#", rt.wait(rt.skippable(1000))))
  end)
  local outsider = rt.spawn(rt.wait, rt.skippable(key))
  t.equal({ scope:skip(1), voice:status(), outsider:status() }, { true, "running", "running" })
  t.logged("a:nil b 2:c 0")
end)

t.case("a skippable wait that begins in a skip wins a race against a later function", function()
  local scope, key = rt.scope(), rt.signal()
  local racer = scope:spawn(function()
    rt.wait(1)
    return rt.wait(rt.race { rt.skippable(key, "skipped"), function() return "ran" end })
  end)
  scope:skip()
  t.equal(select(2, rt.wait(racer)), "skipped")
end)

t.case("timers keep their order through a skip made while another timer catches up", function()
  local scope, order = rt.scope(), {}
  local behind = rt.every(0.001, function() end)
  rt.wait(rt.after(0.005, function()
    for i = 1, 3 do scope:after(0, table.insert, order, i) end
    scope:skip(0)
  end))
  behind:kill()
  rt.wait(scope)
  t.equal(table.concat(order), "123")
end)

t.case("an endless loop of skippable waits cannot hang a skip", function()
  local scope, key = rt.scope(), rt.signal()
  local turns = 0
  scope:spawn(function()
    while turns < 1e6 do
      rt.wait(rt.skippable(key))
      turns = turns + 1
    end
  end)
  t.equal(scope:skip(1), false)
end)

t.case("a scope cannot be skipped from inside", function()
  local scope = rt.scope()
  t.raises("outside", rt.wait, scope:scope():spawn(scope.skip, scope))
  t.raises("outside", rt.wait, scope:after(0, scope.skip, scope))
  t.raises("outside", rt.root.skip, rt.root)
end)

t.case("a skip survives errors, the death of its scope and the death of its caller", function()
  local scope = rt.scope()
  scope:spawn(t.fails_after(1, "boom"))
  local caller = rt.defer(function() t.log(scope:skip()) end)
  scope:after(2, caller.kill, caller)
  scope:after(3, scope.kill, scope)
  scope:after(4, t.log, "never")
  t.frames(2)
  t.logged("true")
  t.reported("boom")
  t.equal({ rt.skipping(), caller:status() }, { false, "cancelled" })
end)

t.case("a skipped task may skip a scope of its own", function()
  local outer = rt.scope()
  outer:after(1.5, t.log, "outer")
  outer:spawn(function()
    local inner = rt.scope()
    inner:after(100, t.log, "inner")
    rt.wait(1)
    t.log(inner:skip(), rt.skipping())
  end)
  assert(outer:skip())
  t.logged("inner true:true outer")
end)

t.case("a skip plays on while a task waits for an inner scope whose timer will stop itself", function()
  local scene, calls = rt.scope(), 0
  scene:spawn(function()
    local volley = rt.scope()
    volley:every(1, function()
      calls = calls + 1
      return calls == 3 and rt.stop
    end)
    rt.wait(volley)
  end)
  t.equal({ scene:skip(), calls }, { true, 3 })
end)
