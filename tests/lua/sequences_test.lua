-- rt.sequence, and that playing and seeking agree.
local rt = require "corort"
local t = require "harness"

local function mark(label)
  return function() t.log(label, rt.frame_count()) end
end

t.case("steps follow one another, or begin with the one before, or at a time", function()
  local box = { x = 0, y = 0, z = 0 }
  local scene = rt.sequence {
    { box, 0.5, { x = 30 } },
    { box, 1, { y = 60 }, with = true },
    mark "both",
    0.25,
    mark "gap",
    { box, 0.5, { z = 30 }, at = 0.25 },
    { mark "with", with = true },
    { box, 0.25, { x = 0 }, { delay = 0.25, on_start = mark "delayed" } },
  }
  t.equal({ rt.stats().tweens, scene:progress() }, { 1, 0, 1.75 })
  t.frames(20)
  t.equal({ math.floor(box.x + 0.5), math.floor(box.y + 0.5), math.floor(box.z + 0.5) }, { 20, 20, 5 })
  t.equal({ rt.wait(scene), rt.frame_count(), box }, { true, 105, { x = 0, y = 60, z = 30 } })
  t.logged("with:15 both:60 gap:75 delayed:90")
end)

t.case("a function sees the values of its time, and a step reads what it leaves, however long the frame", function()
  local box = { x = 0, y = 0 }
  rt.wait(rt.sequence {
    function() box.x = 4 end,
    { box, 0.001, { x = 1 }, { relative = true } },
    { box, 0.002, { y = 8 }, with = true },
    { function() t.log(box.x, box.y) end, at = 0.001 },
    { box, 0, { x = 1 }, { relative = true } },
  })
  t.logged("5:4.0")
  t.equal({ box, rt.frame_count() }, { { x = 6, y = 8 }, 1 })
end)

t.case("many short steps do not drift", function()
  local box, steps = { x = 0 }, {}
  for i = 1, 1100 do steps[i] = { box, 1 / 1100, { x = i } } end
  t.equal({ t.frames_for(rt.sequence(steps, { loops = 3 })), box.x }, { 180, 1100 })
  t.equal(t.frames_for(rt.sequence {}), 1)
end)

t.case("functions are called in each forward play, on time, and not on the way back", function()
  local function steps() return { mark "a", 0.1, mark "b", 0.1, mark "c" } end
  rt.wait(rt.sequence(steps(), { loops = 2, on_loop = function(self, plays) t.log(self:status(), plays) end }))
  t.logged("a:1 b:6 c:12 running:1 a:12 b:18 c:24")
  rt.wait(rt.sequence(steps(), { loops = 3, yoyo = true, delay = 0.1 }))
  t.logged("a:30 b:36 c:42 a:54 b:60 c:66")
  local scene = rt.sequence(steps())
  rt.wait(0.15)
  scene:reverse()
  rt.wait(scene)
  t.logged("a:67 b:72")
  scene = rt.sequence({ 0.1, t.logger "once", 0.1 }, { loops = 2 })
  rt.wait(0.25)
  scene:reverse()
  rt.wait(scene)
  t.logged("once")
end)

t.case("finish and skip call what is left, and seek calls nothing", function()
  local scope, box = rt.scope(), { x = 0 }
  local function start(options)
    return scope:sequence({ t.logger "a", { box, 1, { x = 1 } }, t.logger "b", 1, t.logger "c" }, options)
  end
  start { loops = 2, delay = 5 }:finish()
  t.logged("a b c a b c")
  start { loops = math.huge }:finish()
  t.logged("a b c")
  local scene = start()
  scene:seek(1)
  t.equal((scope:skip()), true)
  t.logged("c")
  scene = start()
  scene:seek(2)
  scene:seek(0)
  t.logged("")
  rt.wait(scene)
  t.logged("a b c")
end)

t.case("going back undoes each step, and start values are read once", function()
  local box = { x = 1, y = 1 }
  local scene = rt.sequence {
    1, { box, 1, { x = 10 }, { relative = true } }, { box, 1, { y = 9 }, { from = { y = 5 } } },
  }
  scene:seek(2.5)
  t.equal(box, { x = 11, y = 7 })
  scene:seek(0.5)
  t.equal(box, { x = 1, y = 5 })
  box.x = 50
  scene:finish()
  t.equal(box, { x = 11, y = 9 })
end)

t.case("a function may seek, finish or kill its own sequence", function()
  local box, rounds, scene = { x = 0 }, 0, nil
  local function again()
    rounds = rounds + 1
    if rounds < 3 then scene:seek(0) end
  end
  scene = rt.sequence { { box, 0.1, { x = 1 } }, again, t.logger "end" }
  t.equal({ t.frames_for(scene), rounds }, { 18, 3 })
  scene = rt.sequence { function() scene:finish() end, 9, t.logger "finished" }
  t.equal(t.frames_for(scene), 1)
  scene = rt.sequence { function() scene:kill() end, { box, 0, { x = 5 } }, t.logger "never" }
  t.equal({ rt.wait(scene), box.x }, { false, 1 })
  t.logged("end finished")
end)

t.case("a step has its fields only while it plays", function()
  local box = { x = 0, y = 0 }
  local old = rt.tween(box, 9, { y = -1 })
  local scene = rt.sequence { { box, 0.5, { x = 1 } }, { box, 0.5, { y = 1 } }, { box, 0.5, { x = 2 } } }
  rt.wait(0.25)
  t.equal({ old:status(), rt.wait(rt.tween(box, 0.1, { x = 7 })) }, { "running", true })
  rt.wait(0.4)
  t.equal({ old:status(), box.x, rt.wait(scene), box.x }, { "cancelled", 7, true, 2 })
  local bare, calling = rt.sequence { { box, 1, { x = 0 } } }, rt.sequence { { box, 1, { y = 0 } }, t.logger "still" }
  rt.tween(box, 0.1, { x = 3, y = 3 })
  t.equal({ bare:status(), rt.wait(calling), box.x, box.y }, { "cancelled", true, 3, 3 })
  t.logged("still")
end)

t.case("it is owned, paused, scaled, keyed and listed as one tween, and fails as one", function()
  local scope = rt.scope()
  local first = scope:sequence({ 9 }, { key = "k" })
  local scene = scope:sequence({ 1, function() error("boom") end, t.logger "never" },
                               { key = "k", name = "intro", segment = "late" })
  t.equal({ first:status(), t.row(scene).kind, t.row(scene).name, scope:count() }, { "cancelled", "tween", "intro", 1 })
  scope:pause()
  t.frames(10)
  scope:resume()
  scope:set_time_scale(2)
  t.raises("boom", rt.wait, scene)
  t.equal(rt.frame_count(), 41)
  scope:kill()
  t.equal(scope:sequence { { { x = 0 }, 1, { x = 1 } } }:status(), "cancelled")
end)

t.case("a bad step is refused at the call, by number and field", function()
  local box = { x = 0 }
  local moving = rt.tween(box, 0.1, { x = 1 })
  for _, example in ipairs {
    { "alpha", { box, 1, { alpha = 1 } } }, { "target", { nil, 1, {} } }, { "length", { box, "1", {} } },
    { "goals", { box, 1 } }, { "options", { box, 1, {}, 5 } }, { "wobble", { box, 1, {}, { ease = "wobble" } } },
    { "whith", { box, 1, {}, whith = true } }, { "both", { box, 1, {}, with = true, at = 1 } },
    { "at is -1", { box, 1, {}, at = -1 } }, { "never ends", { box, 1, {}, { loops = math.huge } } },
    { "segment", { box, 1, {}, { segment = "late" } } }, { "gap", -1 }, { "gap", 0 / 0 }, { "string", "pause" },
    { "userdata", moving }, { "missing" },
  } do
    local problem = t.raises(example[1], rt.sequence, { { box, 1, { x = 2 } }, example[2], 1 })
    t.contains(problem, "step 2 of")
    t.equal(select(2, problem:gsub("%.lua:%d+:", "")), 1)
  end
  t.raises("loops", rt.sequence, { 1, loops = 2 })
  t.raises("ease", rt.sequence, { 1 }, { ease = "linear" })
  t.refuses(rt.sequence)
  t.equal({ rt.stats().tweens, rt.wait(moving) }, { 1, true })
end)

t.case("a step may be a sequence, which is placed, delayed and repeated as a whole", function()
  local box = { x = 0, y = 0 }
  local blink = { mark "on", { box, 0.1, { x = 1 }, { relative = true } }, mark "off" }
  local scene = rt.sequence {
    { box, 0.5, { y = 5 } },
    { steps = blink, with = true, delay = 0.1, loops = 2, loop_delay = 0.05 },
    { steps = { { steps = blink, loops = 2, yoyo = true }, mark "back" } },
    { steps = { mark "early" }, at = 0.15 },
    { steps = {} },
  }
  t.equal({ rt.stats().tweens, scene:progress() }, { 1, 0, 0.7 })
  t.equal({ rt.wait(scene), rt.frame_count(), box }, { true, 42, { x = 1, y = 5 } })
  t.logged("on:6 early:9 off:12 on:15 off:21 on:30 off:36 back:42")
end)

t.case("a bad step of a nested sequence is refused by its numbers", function()
  local box, circle = { x = 0 }, {}
  circle[1] = { steps = circle }
  t.raises("step 2 of the sequence: its step 1: its step 3: ", rt.sequence,
           { 1, { steps = { { steps = { 1, 1, { box, 1, { y = 1 } } } } } } })
  t.raises("nest more than", rt.sequence, circle)
  t.raises("never ends", rt.sequence, { { steps = { 1 }, loops = math.huge } })
  t.raises("ease", rt.sequence, { { steps = { 1 }, ease = "linear" } })
  t.raises("list of steps", rt.sequence, { { steps = 1 } })
  t.raises("second table", rt.sequence, { { steps = { 1, loops = 2 } } })
  t.equal(rt.stats().tweens, 0)
end)

t.case("the steps of a nested sequence are found by their target, and lose their fields", function()
  local box = { x = 0, y = 0 }
  local function start() return rt.sequence { 1, { steps = { { steps = { { box, 1, { x = 1 } } } } } } } end
  local scene = start()
  t.equal({ rt.kill_tweens(box), scene:status() }, { 1, "cancelled" })
  scene = start()
  rt.tween(box, 0, { x = 5 }, { overwrite = true })
  t.equal(scene:status(), "cancelled")
end)

t.case("from shows at the call, unless a tween or an earlier step has the field", function()
  local box = { a = 1, b = 1, c = 1, d = 1, at = { e = 1, f = 1 } }
  local function fade(name, from) return { box, 1, { [name] = 9 }, { from = { [name] = from } } } end
  rt.tween(box, 5, { b = 2 })
  rt.tween(box, 1, { a = 9, b = 9 }, { from = { a = 0, b = 0 }, delay = 1 })
  rt.tween(box.at, 1, { e = 9 }, { delay = 0.5 })
  rt.sequence({ { box, 1, { c = 2 } }, fade("c", 0), { steps = { 1, fade("d", 3), fade("d", 4) } },
                { box, 1, { at = { e = 9 } }, { from = { at = { e = 0 } } } } }, { delay = 1 })
  rt.tween(box, 1, { at = { f = 9 } }, { delay = 0.5 })
  rt.tween(box.at, 1, { f = 9 }, { from = { f = 0 }, delay = 1 })
  t.equal(box, { a = 0, b = 1, c = 1, d = 3, at = { e = 1, f = 1 } })
  local seen
  rt.tween_value(3, 4, 1, function(value) seen = value end, { delay = 1 })
  t.equal(seen, nil)
end)

t.case("a staggered fade-in starts hidden in each play", function()
  local dots, steps = {}, {}
  for i = 1, 3 do
    dots[i] = { alpha = 1 }
    steps[i] = { dots[i], 0.1, { alpha = 1 }, { from = { alpha = 0 } } }
  end
  rt.sequence(steps, { loops = 2 })
  for _ = 1, 2 do
    rt.wait(0.15)
    t.equal({ dots[1].alpha, dots[3].alpha }, { 1, 0 })
    rt.wait(0.15)
  end
end)

local function one_of(...) return (select(math.random(select("#", ...)), ...)) end

local function random_time() return one_of(0, 0.05, 0.1, math.random() / 4) end

local function random_options()
  return { loops = one_of(1, 1, 2, 3), yoyo = one_of(true, false), loop_delay = one_of(0, 0, random_time()) }
end

local function random_step(box)
  local field, options = one_of("x", "y", "z"), random_options()
  options.ease = one_of("linear", "out_back", "in_out_sine", math.sqrt)
  options.relative, options.delay = one_of(true, false), one_of(0, 0, random_time())
  local goals, from = { [field] = math.random(-9, 9) }, { [field] = math.random(-9, 9) }
  if math.random(3) == 1 then goals, from = { at = goals }, { at = from } end
  options.from = one_of(nil, nil, from)
  return { box, random_time(), goals, options }
end

local function random_steps(box, depth, call)
  local steps = {}
  for i = 1, math.random(depth == 1 and 7 or 3) do
    local step = random_step(box)
    if depth < 4 and math.random(4) == 1 then
      step = random_options()
      step.steps, step.delay = random_steps(box, depth + 1, call), one_of(0, 0, random_time())
    end
    if math.random(4) == 1 then step.with = true elseif math.random(4) == 1 then step.at = random_time() end
    steps[i] = one_of(step, step, step, step, random_time(), call(depth .. "." .. i))
  end
  return steps
end

-- The same tween for the same seed, on a target of its own. Its functions note what they see in `box.calls`.
local function random_tween(seed, scope)
  math.randomseed(seed)
  local box = { x = 1, y = 2, z = 3, at = { x = 4, y = 5, z = 6 }, calls = {} }
  if seed % 16 == 0 then return scope:spring(box, { x = 9, at = { y = 2 } }, { damping = math.random() + 0.2 }), box end
  if seed % 8 == 0 then return scope:shake(box, 0.3, { x = 1, at = { y = 2 } }, random_options()), box end
  if seed % 4 == 0 then
    local step = random_step(box)
    step[4].delay = 0
    return scope:tween(table.unpack(step)), box
  end
  local function call(label)
    return function() table.insert(box.calls, { label, box.x + 3 * box.y + 7 * box.at.z }) end
  end
  return scope:sequence(random_steps(box, 1, call), random_options()), box
end

local function check_alike(seed, how, a, b)
  for _, field in ipairs { "x", "y", "z" } do
    if not (math.abs(a[field] - b[field]) < 1e-3 and math.abs(a.at[field] - b.at[field]) < 1e-3) then
      error(("seed %d, %s: %s is %g and %g, but by seeking %g and %g"):format(seed, how, field, a[field],
        a.at[field], b[field], b.at[field]))
    end
  end
end

-- A scope's time scale, changed in every frame, stands for an uneven frame rate.
t.case("playing to a time at any frame rate, either way, and seeking to it give the same values", function()
  for seed = 1, t.big(400) do
    local scope, still = rt.scope(), rt.scope()
    still:pause()
    local played, box = random_tween(seed, scope)
    local scrubbed, scrubbed_box = random_tween(seed, still)
    local _, total = played:progress()
    local stride, turn_at = one_of(0.4, 1, 2, 5, 20), seed % 3 == 0 and total * math.random() or math.huge
    while played:is_active() do
      scope:set_time_scale(stride * (0.5 + math.random()))
      local next_seed = math.random(1 << 30)
      rt.wait()
      local position = played:progress()
      if not played:is_active() and turn_at < 0 then break end
      local fresh, fresh_box = random_tween(seed, still)
      fresh:seek(position)
      fresh:kill()
      check_alike(seed, "played to " .. position, box, fresh_box)
      math.randomseed(next_seed)
      scrubbed:seek(total * math.random())
      scrubbed:seek(position)
      check_alike(seed, "scrubbed to " .. position, scrubbed_box, fresh_box)
      if turn_at >= 0 and position > turn_at and played:reverse() then turn_at = -1 end
    end
    if turn_at < 0 then scrubbed:reverse() end
    scrubbed:finish()
    check_alike(seed, "finished", box, scrubbed_box)
    scope:kill()
    still:kill()
  end
end)

t.case("the functions of nested sequences come in one order and see the same values, at any frame rate", function()
  for seed = 1, t.big(400) do
    local scope <close> = rt.scope()
    local finished, expected = random_tween(seed, scope)
    finished:finish()
    local played, box = random_tween(seed, scope)
    scope:set_time_scale(one_of(1, 3.1, 17))
    rt.wait(played)
    assert(#box.calls == #expected.calls, seed)
    for i, call in ipairs(expected.calls) do
      assert(call[1] == box.calls[i][1] and math.abs(call[2] - box.calls[i][2]) < 1e-2, seed)
    end
  end
end)

t.case("steps that take turns give the same values, however they are shared among nested sequences", function()
  for seed = 1, t.big(1000) do
    local function start(nested)
      math.randomseed(seed)
      local box, flat = { x = 1, y = 2, z = 3, at = { x = 4, y = 5, z = 6 } }, {}
      local groups = { { steps = {}, at = 1 }, { steps = {}, at = 0 }, { steps = {}, at = 0.5 } }
      for turn = 1, 8 do
        local step, group = random_step(box), groups[math.random(3)]
        step.at, flat[turn] = 2 * turn - (nested and group.at or 0), step
        table.insert(group.steps, step)
      end
      return rt.sequence(nested and groups or flat), box
    end
    local flat <close>, expected = start(false)
    local nested <close>, box = start(true)
    for _ = 1, 8 do
      local position = 2 * math.random(0, 8) + math.random() / 2
      flat:seek(position)
      nested:seek(position)
      check_alike(seed, "nested at " .. position, box, expected)
    end
  end
end)

t.case("a sequence's values depend on its time alone, and not on the way there", function()
  math.randomseed(7)
  local function tenths(most) return math.random(0, most) / 10 end
  for _ = 1, t.big(3000) do
    local steps = {}
    for i = 1, math.random(2, 4) do
      steps[i] = { length = tenths(4), at = tenths(5), goal = i * 10, from = math.random(2) == 1 and -i or nil,
                   calls = math.random(4) == 1 }
    end
    local function value_after(times)
      local box, list = { x = 0 }, {}
      for _, step in ipairs(steps) do
        if step.calls then list[#list + 1] = { t.nothing, at = step.at } end
        local options = { from = step.from and { x = step.from } }
        list[#list + 1] = { box, step.length, { x = step.goal }, options, at = step.at }
      end
      list[#list + 1] = { { y = 0 }, 1, { y = 1 }, at = 0 }
      local sequence <close> = rt.sequence(list)
      for _, time in ipairs(times) do sequence:seek(time) end
      return box.x
    end
    local last = tenths(9)
    t.near(value_after { tenths(9), tenths(9), last }, value_after { last })
  end
end)

t.case("a step starts from where an overlapping one is, by either route to the field, also after going back", function()
  local ship = { position = { x = 0 } }
  local sequence <close> = rt.sequence {
    { ship, 2, { position = { x = 20 } } },
    { ship.position, 4, { x = 50 }, { ease = function(time) return time * time end }, at = 1 },
    { ship, 1, { position = { x = 1 } }, { relative = true }, at = 1.5 },
    { { y = 0 }, 9, { y = 1 }, at = 0 },
  }
  sequence:seek(1.5 - 1e-3)
  sequence:seek(0.5)
  sequence:seek(2)
  t.near(ship.position.x, 10 + 40 / 64 + 0.5)
end)

t.case("a step starts from what the on_update of a playing step would have written by then", function()
  local path, camera = { done = 0 }, { x = 0 }
  local sequence <close> = rt.sequence {
    { path, 1, { done = 1 }, { on_update = function() camera.x = 100 * path.done end } },
    { camera, 1, { x = 0 }, at = 0.5 },
  }
  sequence:seek(1.25)
  t.near(camera.x, 12.5)
end)
