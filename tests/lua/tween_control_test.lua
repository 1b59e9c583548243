-- A tween's further options, seek and reverse, and tweens of values and shakes.
local rt = require "corort"
local t = require "harness"

t.case("from is written at the call, and relative adds to the start", function()
  local box = { x = 5, y = 5, at = { z = 5 } }
  rt.tween(box, 1, { x = 1 }, { from = { x = 0 } })
  local late = rt.tween(box, 1, { y = 4, at = { z = 2 } }, { from = { at = { z = 10 } }, relative = true, delay = 0.5 })
  t.equal(box, { x = 0, y = 5, at = { z = 10 } })
  box.y = 20
  rt.wait(0.5)
  t.equal({ box.y, box.at.z }, { 20, 10 })
  rt.wait(late)
  t.equal({ box, math.type(box.y) }, { { x = 1, y = 24, at = { z = 12 } }, "integer" })
end)

t.case("snap writes multiples, the last one too", function()
  for _, example in ipairs {
    { true, 7.4, "2 4 6 7" }, { 5, -21, "-5 -10 -15 -20" }, { 0.1, 0.32, "0.1 0.2 0.2 0.3" },
    { false, 2, "0.5 1.0 1.5 2" },
  } do
    local box = { x = 0 }
    rt.wait(rt.tween(box, 4 / 60, { x = example[2] }, { snap = example[1], on_update = function() t.log(box.x) end }))
    t.logged(example[3])
    if example[1] == 0.1 then t.equal(box.x, 0.3) end
  end
end)

t.case("a chain on the beat does not drift, through waits, callbacks and other clocks", function()
  local box, slow = { x = 0 }, rt.scope()
  slow:set_time_scale(0.5)
  for i = 1, 20 do
    rt.wait(rt.tween(box, 0.11, { x = i }, { beat = true }))
    rt.wait(rt.beat(0.03))
    rt.wait(slow:tween(box, 0.02, { x = 0 }, { beat = true, delay = 0.01 }))
    rt.wait(rt.sequence({ 0.02 }, { beat = true }))
  end
  t.equal(rt.frame_count(), 264)
  local left, done = 40, rt.promise()
  local function again()
    left = left - 1
    if left < 0 then return done:resolve() end
    rt.tween(box, 0.11, { x = left }, { beat = true }):on_end(again)
  end
  rt.wait()
  again()
  t.equal(t.frames_for(done), 264)
end)

t.case("without a deadline in this frame, the beat counts from now", function()
  rt.wait(rt.tween({}, 0.105, {}))
  rt.wait()
  t.equal(t.frames_for(rt.tween({}, 0.105, {}, { beat = true })), 7)
  local cut = rt.tween({}, 9, {})
  rt.after(0, cut.finish, cut)
  rt.wait(cut)
  t.equal(t.frames_for(rt.tween({}, 0.105, {}, { beat = true })), 7)
end)

t.case("on_start and on_loop come at their times, and it rests between plays", function()
  local box = { x = 0 }
  local function note(target, plays) t.log(target == box, plays, rt.frame_count(), box.x) end
  local blink = rt.tween(box, 0.5, { x = 1 }, {
    delay = 0.1, loops = 3, loop_delay = 0.25, yoyo = true, on_start = note, on_loop = note,
  })
  rt.wait(0.75)
  t.equal({ box.x, t.frames_for(blink) }, { 1, 81 })
  t.logged("true:nil:6:0 true:1:36:1 true:2:81:0")
end)

t.case("on_loop is called once for each play in a long frame and by finish, but not by seek", function()
  local function note(_, plays) t.log(plays) end
  rt.wait(rt.tween({ x = 0 }, 0.001, { x = 1 }, { loops = 5, on_loop = note }))
  t.logged("1 2 3 4")
  rt.wait(rt.tween({ x = 0 }, 0, { x = 1 }, { loops = 3, on_loop = note }))
  t.logged("1 2")
  local blink = rt.tween({ x = 0 }, 1, { x = 1 }, { loops = 5, on_loop = note })
  blink:seek(2.5)
  blink:finish()
  t.logged("3 4")
end)

t.case("seek writes now, from any state, and it goes on from there", function()
  local box = { x = 0 }
  local slide = rt.tween(box, 1, { x = 60 }, { delay = 9, on_start = t.logger "start" })
  t.equal(slide:seek(0.5), true)
  t.logged("start")
  t.near(box.x, 30)
  rt.wait()
  t.near(box.x, 31)
  slide:pause()
  for seconds, x in pairs { [-1] = 0, [0] = 0, [1] = 60, [math.huge] = 60 } do
    slide:seek(seconds)
    rt.wait()
    t.equal({ box.x, slide:status() }, { x, "paused" })
  end
  slide:seek(0.75)
  slide:resume()
  t.equal(t.frames_for(slide), 15)
  t.equal({ slide:seek(0), slide:reverse(), box.x }, { false, false, 60 })
  local endless = rt.tween(box, 1, { x = 0 }, { loops = math.huge })
  for _, bad in ipairs { 0 / 0, math.huge, "1" } do t.refuses(endless.seek, endless, bad) end
end)

t.case("reverse turns round where it is, and arrives at the start", function()
  local box = { x = 0 }
  local slide = rt.tween(box, 1, { x = 60 }, { loops = math.huge, delay = 0.1 })
  rt.wait(1.6)
  t.equal(slide:reverse(), true)
  t.frames(10)
  t.near(box.x, 20)
  slide:reverse()
  t.frames(5)
  t.near(box.x, 25)
  slide:reverse()
  t.equal({ t.frames_for(slide), rt.wait(slide), box.x, math.type(box.x) }, { 85, true, 0, "integer" })
end)

t.case("a reversed tween is finished and skipped to its start", function()
  local scene, box = rt.scope(), { x = 0, y = 0 }
  local one, other = scene:tween(box, 1, { x = 1 }), scene:tween(box, 1, { y = 1 }, { loops = math.huge })
  rt.wait(0.5)
  one:reverse()
  other:reverse()
  one:finish()
  t.equal({ box.x, (scene:skip()), box.y, other:status() }, { 0, true, 0, "done" })
end)

t.case("reversed in its delay it ends unwritten, and turned twice it keeps the delay", function()
  local box = { x = 0 }
  local slide = rt.tween(box, 0.5, { x = 1 }, { delay = 0.5, from = { x = 9 } })
  box.x = 0
  slide:reverse()
  t.equal({ t.frames_for(slide), rt.wait(slide), box.x }, { 1, true, 0 })
  slide = rt.tween(box, 0.5, { x = 1 }, { delay = 0.5 })
  slide:reverse()
  slide:reverse()
  t.equal(t.frames_for(slide), 60)
end)

t.case("a tween may be sent elsewhere by its last on_update, or by a setter", function()
  local box, slide = { x = 0 }, nil
  slide = rt.tween(box, 0.1, { x = 1 }, { on_update = function() return box.x == 1 and slide:reverse() end })
  t.equal({ t.frames_for(slide), box.x }, { 12, 0 })
  local stored, jumped = { x = 0, y = 0 }, false
  local function set(_, key, value)
    stored[key] = value
    if jumped then return end
    jumped = true
    slide:seek(0.5)
  end
  slide = rt.tween(setmetatable({}, { __index = stored, __newindex = set }), 1, { x = 1, y = 1 })
  rt.wait()
  t.equal(stored, { x = 0.5, y = 0.5 })
  t.equal(t.frames_for(slide), 30)
end)

t.case("an error in a seek or at the start is the tween's own, and endless seeking is stopped", function()
  local function boom() error("boom") end
  t.equal(rt.tween({}, 1, {}, { on_start = boom }):status(), "failed")
  local slide = rt.tween({}, 1, {}, { on_update = boom })
  slide:seek(0.5)
  t.equal(slide:status(), "failed")
  slide = rt.tween({}, 1, {}, { on_update = function() slide:seek(0.5) end })
  t.frames(2)
  t.reported("boom")
  t.reported("boom")
  t.reported("too deep")
end)

t.case("progress counts after the delay, and stays when it has ended", function()
  local slide = rt.tween({}, 0.5, {}, { delay = 0.5, loops = 2, loop_delay = 1 })
  t.equal({ slide:progress() }, { 0, 2 })
  rt.wait(1)
  t.equal({ slide:progress() }, { 0.5, 2 })
  local cut, endless = rt.tween({}, 4, {}), rt.tween({}, 1, {}, { loops = math.huge })
  rt.wait(1)
  cut:kill()
  rt.wait(slide)
  t.equal({ { slide:progress() }, { cut:progress() } }, { { 2, 2 }, { 1, 4 } })
  t.equal({ endless:progress() }, { 1.5, math.huge })
  endless:finish()
  t.equal({ endless:progress() }, { 2, 2 })
end)

t.case("the time that remains includes the delay, and follows the direction", function()
  local slide = rt.tween({}, 1, {}, { delay = 0.5, loops = 2 })
  t.equal(slide:remaining(), 2.5)
  rt.wait(1)
  slide:reverse()
  t.equal(slide:remaining(), 0.5)
  t.equal(rt.tween({}, 1, {}, { loops = math.huge }):remaining(), math.huge)
end)

t.case("a value tween calls its function, and two never take from each other", function()
  local function note(value) t.log(value) end
  local one = rt.tween_value(0, 4, 2 / 60, note, { snap = true })
  local other = rt.scope():tween_value(10, 2, 2 / 60, note, {
    relative = true, on_start = function(self) t.log(self:status()) end,
  })
  t.equal({ rt.wait(one), rt.wait(other) }, { true, true })
  t.logged("running 2 11.0 4 12")
  t.raises("start value", rt.tween_value, "0", 1, 1, note)
  t.raises("goal", rt.tween_value, 0, 1 / 0, 1, note)
  t.raises("function", rt.tween_value, 0, 1, 1)
  t.raises("from", rt.tween_value, 0, 1, 1, note, { from = {} })
end)

t.case("a shake stays within its amplitude, fades, and ends where it began", function()
  math.randomseed(1)
  local expected = math.random(1 << 30)
  math.randomseed(1)
  local camera, xs, ys = { x = 3, at = { y = 0.1 } }, {}, {}
  rt.wait(rt.shake(camera, 1, { x = 2, at = { y = 2 } }, {
    on_update = function()
      xs[#xs + 1], ys[#ys + 1] = camera.x - 3, camera.at.y - 0.1
      t.between(xs[#xs], -2.000001 * (1 - #xs / 60), 2.000001 * (1 - #xs / 60))
    end,
  }))
  assert(math.min(table.unpack(xs)) < -0.5 and math.max(table.unpack(xs)) > 0.5 and math.abs(xs[5] - ys[5]) > 1e-3)
  t.equal({ camera, math.type(camera.x), math.random(1 << 30) }, { { x = 3, at = { y = 0.1 } }, "integer", expected })
  for seed = 0, 1 do
    local shake = rt.scope():shake(camera, 1, { x = 2, at = { y = 2 } }, { seed = seed })
    shake:seek(5 / 60)
    t.equal(math.abs(camera.x - 3 - xs[5]) > 1e-9, seed == 1)
    shake:finish()
  end
end)

t.case("a shake that cuts another short ends where that began", function()
  local camera = { x = 3 }
  for _ = 1, 5 do
    rt.shake(camera, 1, { x = 2 }, { frequency = 3 })
    t.frames(4)
  end
  assert(camera.x ~= 3)
  rt.wait(1)
  t.equal(camera.x, 3)
end)

t.case("kill_tweens kills all of one target, newest first", function()
  local box, other = { x = 0, y = 0, at = { x = 0 } }, { x = 0 }
  rt.tween(box, 1, { at = { x = 1 } }):on_end(t.logger "nested")
  rt.scope():tween(box, 1, { x = 1 }, { delay = 5 }):on_end(t.logger "delayed")
  for _ = 1, 100 do rt.tween({}, 1, {}) end
  rt.shake(box, 1, { y = 1 }):on_end(t.logger "shake")
  rt.sequence { { other, 1, { x = 1 } }, { box, 1, { x = 1 } }, { box, 1, { x = 2 } } }:on_end(t.logger "sequence")
  t.equal({ rt.kill_tweens(box), rt.kill_tweens(box), rt.kill_tweens({}), rt.stats().tweens }, { 4, 0, 0, 100 })
  t.logged("sequence shake delayed nested")
  t.refuses(rt.kill_tweens, nil)
end)

t.case("rt.ease gives the curve that a tween follows", function()
  local box, back = { x = 0 }, rt.ease "in_out_back"
  rt.tween(box, 1, { x = 1 }, { ease = "in_out_back" }):seek(0.25)
  t.equal({ back(0.25), back(-1), back(2), rt.ease(back) }, { box.x, 0, 1, back })
  t.raises("wobble", rt.ease, "wobble")
  t.refuses(back, "half")
end)

t.case("bad options are refused by name, before a key or a field is taken", function()
  local scope, box = rt.scope(), { x = 0, at = { y = 0 } }
  local moving = scope:tween(box, 0.1, { x = 1 }, { key = "k" })
  for name, value in pairs {
    from = 1, relative = 1, snap = 0, beat = "yes", loop_delay = -1, on_start = 1, on_loop = 1, overwrite = 1, seed = 1,
  } do
    t.raises(name, scope.tween, scope, box, 1, { x = 1 }, { key = "k", [name] = value })
  end
  t.raises("'at.z'", rt.tween, box, 1, { at = { y = 1 } }, { from = { at = { z = 1 } } })
  t.raises("'x'", rt.tween, box, 1, { x = 1 }, { from = { x = "far" } })
  t.raises("'x'", rt.tween, box, 1, { x = 1 }, { from = { x = 0 / 0 } })
  t.raises("'at'", rt.tween, box, 1, { at = { y = 1 } }, { from = { at = 1 } })
  t.raises("frequency", rt.shake, box, 1, { x = 1 }, { frequency = 0 })
  t.raises("finite", rt.shake, box, math.huge, { x = 1 })
  t.equal({ rt.stats().tweens, rt.wait(moving) }, { 1, true })
end)
