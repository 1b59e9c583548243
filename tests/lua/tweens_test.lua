-- rt.tween.
local rt = require "corort"
local t = require "harness"

-- The value of x after each frame of a tween from 0 to `goal`, rounded to whole numbers.
local function path(frames, goal, options)
  local box, values = { x = 0 }, {}
  local tween = rt.tween(box, frames / 60, { x = goal }, options)
  while tween:is_active() and #values < 20 do
    rt.wait()
    values[#values + 1] = math.floor(box.x + 0.5)
  end
  return table.concat(values, " ")
end

t.case("a tween is linear by default, writes nothing at the call, and is no task", function()
  local box = { x = 10, untouched = 1 }
  local tween = rt.tween(box, 1, { x = 70 })
  t.equal({ box.x, rt.stats().tweens, rt.stats().tasks }, { 10, 1, 2 })
  for frame = 1, 59 do
    rt.wait()
    t.near(box.x, 10 + frame)
  end
  t.equal({ rt.wait(tween), tween:status(), rt.frame_count() }, { true, "done", 60 })
  t.equal(box, { x = 70, untouched = 1 })
end)

t.case("nested fields and list items move, and the goals may change after the call", function()
  local sprite = { position = { x = 0, y = 5 }, colour = { 0, 0, 0 }, a = { b = { c = 1 } } }
  local goals = { position = { x = 0.3 }, colour = { 1, 0.5 }, a = { b = { c = -1e-9 } } }
  local tween = rt.tween(sprite, 0.1, goals)
  goals.position.x = 99
  rt.wait(tween)
  t.equal(sprite, { position = { x = 0.3, y = 5 }, colour = { 1, 0.5, 0 }, a = { b = { c = -1e-9 } } })
end)

t.case("a userdata or a proxy moves through its metamethods", function()
  local fields = { x = 0 }
  local accessors = { __index = fields, __newindex = fields }
  local userdata = io.tmpfile()
  userdata:close()
  for goal, target in ipairs { debug.setmetatable(userdata, accessors), setmetatable({}, accessors) } do
    rt.wait(rt.tween(target, 0.1, { x = goal }))
    t.equal(fields.x, goal)
    rt.wait(rt.tween({ inner = target }, 0.1, { inner = { x = -goal } }))
    t.equal(fields.x, -goal)
  end
end)

t.case("every named ease has its shape and ends exactly on the goal", function()
  local function sample(ease)
    local box, values = { x = 0.1 }, {}
    rt.tween(box, 8 / 60, { x = 1.1 }, { ease = ease })
    for i = 1, 8 do
      rt.wait()
      values[i] = box.x - 0.1
    end
    t.equal(box.x, 1.1)
    return values
  end
  for family, at_half in pairs {
    quad = 1 / 4, cubic = 1 / 8, quart = 1 / 16, quint = 1 / 32, sine = 1 - math.sqrt(0.5), expo = 1 / 32,
    circ = 1 - math.sqrt(0.75), back = -0.0877, elastic = -1 / 64, bounce = 0.234375,
  } do
    local ease_in, out, in_out = sample("in_" .. family), sample("out_" .. family), sample("in_out_" .. family)
    t.near(ease_in[4], at_half, 2e-3)
    t.near(in_out[4], 0.5)
    for i = 1, 7 do
      t.near(out[i], 1 - ease_in[8 - i])
      t.near(in_out[i], 1 - in_out[8 - i])
    end
  end
  t.near(sample("linear")[2], 0.25)
end)

t.case("an ease may be a function, and the end is the goal whatever it returns", function()
  t.equal(path(4, 16, { ease = function(progress) return progress * progress end }), "1 4 9 16")
  t.equal(path(3, 10, { ease = function() return 2 end }), "20 20 10")
end)

t.case("loops count plays, and yoyo runs every second one backwards", function()
  t.equal(path(2, 2, { loops = 2, yoyo = true }), "1 2 1 0")
  t.equal(path(2, 2, { loops = 3, yoyo = true }), "1 2 1 0 1 2")
  t.equal(path(2, 2, { yoyo = true }), "1 2")
  t.equal(path(1.5, 3, { loops = 2 }), "2 1 3")
  t.equal(path(3, 9, { loops = 2, yoyo = true, ease = "in_quad" }), "1 4 9 4 1 0")
  t.equal(path(1, 1, { loops = math.huge, yoyo = true }), "1 0" .. (" 1 0"):rep(9))
end)

t.case("short plays, many to a frame, neither hang nor drift", function()
  t.equal(path(0, 5), "5")
  t.equal(path(0, 5, { loops = 2, yoyo = true }), "0")
  t.equal(t.frames_for(rt.tween({ x = 0 }, 0.001, { x = 1 }, { loops = 1000 })), 60)
  local box = { x = 0 }
  pcall(rt.tween, box, 0, { x = 1 }, { loops = math.huge })
  t.frames(3)
  t.between(box.x, 0, 1)
end)

t.case("start values are read when the delay is over, and the time left over counts", function()
  t.equal(path(2, 4, { delay = 1.5 / 60 }), "0 1 3 4")
  t.equal(path(2, 2, { delay = 2 / 60, loops = 2, yoyo = true }), "0 0 1 2 1 0")
  local box = { x = 0 }
  rt.tween(box, 1, { x = 100 }, { delay = 0.5 })
  t.frames(10)
  box.x = 50
  t.frames(50)
  t.near(box.x, 75)
end)

t.case("on_update follows each write, with the target", function()
  local box = { x = 0, y = 0 }
  rt.wait(rt.tween(box, 2 / 60, { x = 2, y = 4 }, {
    delay = 0.1,
    on_update = function(target)
      if target.x > 0 then t.log(target == box, math.floor(target.x + 0.5), math.floor(target.y + 0.5)) end
    end,
  }))
  t.logged("true:1:2 true:2:4")
end)

t.case("finish jumps to the end at once, from any state", function()
  for _, example in ipairs {
    { {}, 1 }, { { delay = 9 }, 1 }, { { loops = 2, yoyo = true }, 0 }, { { loops = 3, yoyo = true }, 1 },
  } do
    for _, paused in ipairs { false, true } do
      local box = { x = 0 }
      local tween = rt.tween(box, 1, { x = 1 }, example[1])
      t.frames(3)
      if paused then tween:pause() end
      tween:finish()
      t.equal({ box.x, tween:status(), rt.wait(tween) }, { example[2], "done", true })
      box.x = 7
      tween:finish()
      rt.wait()
      t.equal(box.x, 7)
    end
  end
end)

t.case("finish calls on_update, and may be called from it", function()
  rt.tween({ x = 0 }, 1, { x = 1 }, { on_update = function(box) t.log(box.x == 1) end }):finish()
  t.logged("true")
  local box, tween = { x = 0 }, nil
  tween = rt.tween(box, 1, { x = 1 }, { on_update = function() tween:finish() end })
  t.equal({ rt.wait(tween), box.x, rt.frame_count() }, { true, 1, 1 })
end)

t.case("a killed tween stays where it is, and its waiters get false", function()
  local box = { x = 0 }
  local tween = rt.tween(box, 1, { x = 60 })
  rt.after(0.5, tween.kill, tween)
  t.equal({ rt.wait(tween), rt.wait(tween), tween:join() }, { false, false, "cancelled" })
  tween:finish()
  rt.wait()
  t.near(box.x, 30)
end)

t.case("a new tween takes its fields from moving ones, and one left with none is cancelled", function()
  local box = { x = 0, y = 0 }
  local old = rt.tween(box, 1, { x = 60, y = 60 })
  t.frames(10)
  rt.wait(rt.tween(box, 0.1, { x = -1 }))
  t.frames(4)
  t.equal({ old:status(), box.x }, { "running", -1 })
  t.near(box.y, 20)
  rt.tween(box, 0.1, { y = -1 }, { delay = 10 / 60 })
  t.equal({ rt.wait(old), rt.frame_count() }, { false, 30 })
  rt.wait(1)
  t.equal(box, { x = -1, y = -1 })
end)

t.case("a tween still in its delay keeps its fields", function()
  local box = { x = 0 }
  local delayed = rt.tween(box, 0.1, { x = 2 }, { delay = 0.5 })
  t.equal({ rt.wait(rt.tween(box, 0.1, { x = 1 })), rt.wait(delayed), box.x }, { true, true, 2 })
end)

t.case("a field is the same by any route, across scopes and segments", function()
  local sprite = { position = { x = 0 } }
  local old = rt.scope():tween(sprite, 1, { position = { x = 1 } }, { segment = "late" })
  local unrelated = rt.tween({ x = 0 }, 0.1, { x = 1 })
  rt.tween(sprite.position, 0.1, { x = 2 })
  t.equal({ rt.wait(old), rt.wait(unrelated) }, { false, true })
end)

t.case("a missing or non-numeric field is refused at the call, by name", function()
  local box = { x = 0, label = "5", inner = { y = 0 } }
  local moving = rt.tween(box, 0.1, { x = 1 })
  t.raises("alpha", rt.tween, box, 1, { x = 1, alpha = 1 })
  t.raises("label", rt.tween, box, 1, { label = 1 })
  t.raises("inner", rt.tween, box, 1, { inner = 1 })
  t.raises("depth", rt.tween, box, 1, { inner = { depth = 1 } }, { delay = 1 })
  t.raises("missing", rt.tween, box, 1, { missing = { y = 1 } })
  t.raises("inner", rt.tween, box, 1, { inner = { y = "far" } })
  t.equal({ rt.stats().tweens, rt.wait(moving) }, { 1, true })
end)

t.case("bad arguments and options are refused", function()
  local box, cycle = { x = 0 }, {}
  cycle.again = cycle
  t.refuses(rt.tween, nil, 1, { x = 1 })
  t.refuses(rt.tween, box, "slow", { x = 1 })
  t.refuses(rt.tween, box, 1)
  t.refuses(rt.tween, cycle, 1, cycle)
  t.contains(t.raises("wobble", rt.tween, box, 1, { x = 1 }, { ease = "wobble" }), "linear", "bounce")
  t.contains(t.raises("speed", rt.tween, box, 1, { x = 1 }, { speed = 1 }), "ease", "yoyo", "on_update")
  for _, options in ipairs { { loops = 0 }, { loops = 1.5 }, { loops = 0 / 0 }, { on_update = 1 }, { delay = {} } } do
    t.raises(next(options), rt.tween, box, 1, { x = 1 }, options)
  end
  t.equal(rt.stats().tweens, 0)
end)

t.case("a name that was accepted once is judged anew in another place", function()
  local box = { x = 0 }
  for _ = 1, 2 do
    rt.tween(box, 1, { x = 1 }, { relative = true, ease = "out_quad", name = "a" }):kill()
    t.raises("relative", rt.shake, box, 1, { x = 1 }, { relative = true })
    t.raises("relative", rt.spawn, { relative = true }, t.nothing)
    t.raises("out_quad", rt.tween, box, 1, { x = 1 }, { out_quad = true })
    t.raises("relative", rt.tween, box, 1, { x = 1 }, { ease = "relative" })
  end
end)

t.case("a string made where a collected ease's name was is not taken for it", function()
  local box, refused = { x = 0 }, 0
  for i = 1, 100 do
    rt.tween(box, 1, { x = 1 }, { ease = table.concat { "in_out_", "expo" } }):kill()
    collectgarbage()
    if not pcall(rt.tween, box, 1, { x = 1 }, { ease = ("%011d"):format(i) }) then refused = refused + 1 end
  end
  t.equal(refused, 100)
end)

t.case("an error in an ease, a setter or on_update ends that tween alone", function()
  local function boom() error("boom") end
  local healthy, vanishing = rt.tween({ x = 0 }, 0.5, { x = 1 }), { x = 0 }
  local failing = {
    rt.tween({ x = 0 }, 1, { x = 1 }, { ease = boom }),
    rt.tween({ x = 0 }, 1, { x = 1 }, { on_update = boom }),
    rt.tween(setmetatable({}, { __index = { x = 0 }, __newindex = boom }), 1, { x = 1 }),
    rt.tween({ x = 0 }, 1, { x = 1 }, { ease = t.nothing }),
    rt.tween({ x = 0 }, 1, { x = 1 }, { on_update = t.forever }),
    rt.tween(vanishing, 1, { x = 1 }, { delay = 0.1 }),
  }
  vanishing.x = nil
  t.equal(t.frames_for(healthy), 30)
  for i, tween in ipairs(failing) do
    t.equal(tween:status(), "failed")
    t.reported(i <= 3 and "boom" or nil)
  end
end)

t.case("a tween killed by its ease or its setter writes no more", function()
  local box, eased, set = { x = 0 }, nil, nil
  eased = rt.tween(box, 1, { x = 1 }, {
    ease = function(progress)
      eased:kill()
      return progress
    end,
    on_update = t.logger("never"),
  })
  local function setter()
    t.log("write")
    set:kill()
  end
  set = rt.tween(setmetatable({}, { __index = { x = 0, y = 0 }, __newindex = setter }), 1, { x = 1, y = 1 })
  t.frames(3)
  t.logged("write")
  t.equal(box.x, 0)
end)

t.case("a tween started by another's end gets its whole length", function()
  local box, second = { x = 0 }, nil
  rt.tween(box, 0.1, { x = 1 }):on_end(function() second = rt.tween(box, 0.1, { x = 0 }) end)
  t.frames(6)
  t.equal({ box.x, t.frames_for(second) }, { 1, 6 })
end)

t.case("a field that leaves its table half way is written through __newindex from then on", function()
  local written = {}
  local target = setmetatable({ x = 0, y = 0 }, { __newindex = written })
  local tween = rt.tween(target, 1, { x = 8, y = 4 })
  rt.wait(0.25)
  target.y = nil
  rt.wait(0.25)
  t.equal(target.x, 4)
  t.equal(written.y, 2)
  rt.wait(tween)
  t.equal(math.type(target.x), "integer")
  t.equal(written.y, 4)
  t.equal(rawget(target, "y"), nil)
end)
