-- rt.spring.
local rt = require "corort"
local t = require "harness"

--- The textbook solution: the offset from the goal after some seconds.
local function offset_after(seconds, offset, speed, frequency, damping)
  local rate = 2 * math.pi * frequency
  local decay, push = math.exp(-damping * rate * seconds), speed + damping * rate * offset
  if damping == 1 then return decay * (offset + push * seconds) end
  local own = rate * math.sqrt(math.abs(1 - damping * damping))
  if damping < 1 then return decay * (offset * math.cos(own * seconds) + push / own * math.sin(own * seconds)) end
  local slow, fast = math.exp((own - damping * rate) * seconds), math.exp((-own - damping * rate) * seconds)
  return offset * (slow + fast) / 2 + push / own * (slow - fast) / 2
end

local function speed_after(seconds, ...)
  return (offset_after(seconds + 1e-6, ...) - offset_after(seconds - 1e-6, ...)) / 2e-6
end

local pairs_of, Pair = setmetatable({}, { __mode = "k" }), {}
local function pair(x, y)
  local made = setmetatable({}, Pair)
  pairs_of[made] = { x, y }
  return made
end
function Pair.__add(a, b) return pair(pairs_of[a][1] + pairs_of[b][1], pairs_of[a][2] + pairs_of[b][2]) end
function Pair.__sub(a, b) return pair(pairs_of[a][1] - pairs_of[b][1], pairs_of[a][2] - pairs_of[b][2]) end
function Pair.__mul(a, factor) return pair(pairs_of[a][1] * factor, pairs_of[a][2] * factor) end

t.case("it follows the equation of a damped spring, and ends exactly at its goals", function()
  for _, damping in ipairs { 0.05, 0.5, 0.999, 1, 1.001, 4, 50 } do
    for _, frequency in ipairs { 0.7, 2, 45 } do
      local box, start = { x = 10, at = { y = -1 } }, rt.time()
      local spring = rt.spring(box, { x = 110, at = { y = 1 } }, { frequency = frequency, damping = damping })
      for _ = 1, 90 do
        rt.wait()
        if not spring:is_active() then break end
        t.near(box.x, 110 + offset_after(rt.time() - start, -100, 0, frequency, damping), 1e-6)
        t.near(box.at.y, 1 + offset_after(rt.time() - start, -2, 0, frequency, damping), 1e-6)
      end
      spring:finish()
      t.equal({ rt.wait(spring), box, math.type(box.x) }, { true, { x = 110, at = { y = 1 } }, "integer" })
    end
  end
end)

t.case("it ends once it is within its precision for good, and as slow", function()
  for _, damping in ipairs { 0.1, 0.7, 1, 3 } do
    for _, precision in ipairs { false, 2, 1e-6 } do
      local spring <close> = rt.spring({ x = 0 }, { x = 100 }, { damping = damping, precision = precision or nil })
      local _, length = spring:progress()
      local within = precision or 0.1
      local function is_at_rest(seconds)
        return math.abs(offset_after(seconds, 100, 0, 2, damping)) <= within * 1.001 and
               math.abs(speed_after(seconds, 100, 0, 2, damping)) <= within * 12.6
      end
      for later = 0, 100 do assert(is_at_rest(length + later / 100), "it ends early") end
      assert(not is_at_rest(length * 0.5) or not is_at_rest(length * 0.5 + 0.1), "it ends late")
    end
  end
  t.equal(t.frames_for(rt.spring({ x = 5 }, { x = 5 })), 1)
  t.equal(select(2, rt.spring({ x = 0 }, { x = 1 }, { damping = 0 }):progress()), math.huge)
end)

t.case("a precision that is tiny beside the distance does not make it jump", function()
  for goal, precision in pairs { [100] = 1e-200, [1e200] = 1 } do
    local box = { x = 0 }
    local _ <close> = rt.spring(box, { x = goal }, { precision = precision })
    rt.wait(0.1)
    t.near(box.x / goal, 1 + offset_after(0.1, -1, 0, 2, 1), 1e-6)
  end
end)

t.case("new goals keep its speed, and so does a new spring that takes its field or its key", function()
  local options = { frequency = 3, damping = 0.4, key = "k" }
  for _, turn in ipairs {
    function(_, spring) return spring:to { x = -20 } and spring end,
    function(box) return rt.spring(box, { x = -20 }, { frequency = 3, damping = 0.4 }) end,
    function(box) return rt.spring(box, { x = -20 }, { frequency = 3, damping = 0.4, overwrite = true }) end,
    function(box) return rt.root:spring(box, { x = -20 }, options) end,
    function(box) return rt.spring({ box }, { { x = -20 } }, { frequency = 3, damping = 0.4 }) end,
  } do
    local box = { x = 0 }
    local first = rt.root:spring(box, { x = 100 }, options)
    rt.wait(0.1)
    local offset, speed = offset_after(0.1, -100, 0, 3, 0.4) + 120, speed_after(0.1, -100, 0, 3, 0.4)
    local second = turn(box, first)
    t.equal(first:is_active(), first == second)
    rt.wait(0.2)
    t.near(box.x, -20 + offset_after(0.2, offset, speed, 3, 0.4), 1e-4)
    t.equal({ rt.wait(second), box.x, second:to { x = 0 } }, { true, -20, false })
  end
end)

t.case("a spring of another frequency takes over the speed in units a second, and a tween gives it none", function()
  local box = { x = 0, y = 0 }
  rt.spring(box, { x = 100 })
  rt.tween(box, 1, { y = 100 })
  rt.wait(0.1)
  rt.spring(box, { x = 0, y = 0 }, { frequency = 1, damping = 2 })
  rt.wait(0.1)
  t.near(box.x, offset_after(0.1, 100 + offset_after(0.1, -100, 0, 2, 1), speed_after(0.1, -100, 0, 2, 1), 1, 2), 1e-4)
  t.near(box.y, offset_after(0.1, 10, 0, 1, 2), 1e-4)
end)

t.case("it has the same values at any frame rate, also as it follows a goal or is snapped", function()
  local function values_at(scale, again)
    local scope <close>, box, seen = rt.scope(), { x = 0, y = 0 }, {}
    scope:set_time_scale(scale)
    local options = { damping = 0.3, snap = 0.5 }
    local spring = scope:spring(box, { x = 50, y = 9 }, options)
    for i = 1, 20 do
      t.frames(6 // scale)
      seen[i] = box.x .. " " .. box.y
      if again then scope:spring(box, { x = i % 3 * 40 }, options) else spring:to { x = i % 3 * 40 } end
    end
    return seen
  end
  local expected = values_at(1)
  for _, scale in ipairs { 0.25, 2, 6 } do
    t.equal(values_at(scale), expected)
    t.equal(values_at(scale, true), expected)
  end
end)

t.case("giving it the same goals in every frame changes nothing, and it still arrives", function()
  local alone, urged, renewed = { x = 0 }, { x = 0 }, { x = 0 }
  local first, second, third = rt.spring(alone, { x = 1 }), rt.spring(urged, { x = 1 }), rt.spring(renewed, { x = 1 })
  while first:is_active() do
    t.near(urged.x, alone.x, 1e-3)
    t.near(renewed.x, alone.x, 1e-3)
    second:to { x = 1 }
    third = rt.spring(renewed, { x = 1 })
    rt.wait()
  end
  for _ = 1, 3 do
    second:to { x = 1 }
    rt.wait()
  end
  t.equal({ second:status(), third:status(), urged.x, renewed.x }, { "done", "done", 1, 1 })
end)

t.case("a new spring in every frame loses no motion, though the old one has not had its pass", function()
  for _, case in ipairs { { "update", "late", 1 }, { "update", "late", 2, "k" }, { "fixed", "update", 1 } } do
    local caller, segment, calls, key = table.unpack(case)
    local scope <close>, camera, goals = rt.scope(), { x = 0, at = pair(0, 0) }, { x = 100, at = pair(100, 0) }
    local start
    scope:spawn({ segment = caller }, function()
      start = rt.time()
      while true do
        for _ = 1, calls do scope:spring(camera, goals, { segment = segment, key = key }) end
        rt.wait()
      end
    end)
    rt.wait(0.2)
    rt.wait(rt.end_of_frame)
    t.near(pairs_of[camera.at][1], camera.x, 1e-6)
    if caller == "update" then t.near(camera.x, 100 + offset_after(rt.time() - start, -100, 0, 2, 1), 1e-4) end
    assert(camera.x > 60)
    rt.wait()
  end
end)

t.case("a delayed spring takes over at its own moment, between frames", function()
  local ship = { x = 0, at = pair(0, 0) }
  rt.spring(ship, { x = 100, at = pair(100, 0) })
  rt.spring(ship, { x = 0, at = pair(0, 0) }, { delay = 0.125 })
  rt.wait(0.3)
  local offset, speed = 100 + offset_after(0.125, -100, 0, 2, 1), speed_after(0.125, -100, 0, 2, 1)
  local expected = offset_after(0.175, offset, speed, 2, 1)
  t.near(ship.x, expected, 1e-4)
  t.near(pairs_of[ship.at][1], expected, 1e-4)
end)

t.case("a vector moves as its numbers would, and keeps its speed too", function()
  local ship, plain, goal = { at = pair(0, 8) }, { x = 0, y = 8 }, pair(1, 1)
  local whole = rt.spring(ship, { at = pair(30, 0) }, { damping = 0.5 })
  local parts = rt.spring(plain, { x = 30, y = 0 }, { damping = 0.5 })
  local function compare()
    rt.wait(0.1)
    t.near(pairs_of[ship.at][1], plain.x, 1e-6)
    t.near(pairs_of[ship.at][2], plain.y, 1e-6)
  end
  compare()
  whole:to { at = pair(-5, 20) }
  parts:to { x = -5, y = 20 }
  compare()
  whole = rt.spring(ship, { at = goal }, { frequency = 4 })
  rt.spring(plain, { x = 1, y = 1 }, { frequency = 4 })
  compare()
  assert(rt.wait(whole) and rawequal(ship.at, goal))
  t.raises("precision", rt.spring, ship, { at = goal }, { precision = 1 })
end)

t.case("it is owned, paused, skipped, listed, sought and reversed as any tween is", function()
  local scope, box = rt.scope(), { x = 0 }
  local spring = scope:spring(box, { x = 100 }, { name = "camera", on_start = t.logger "began" })
  t.equal({ t.row(spring).kind, t.row(spring).name, rt.stats().tweens }, { "tween", "camera", 1 })
  scope:pause()
  t.frames(5)
  t.equal(box.x, 0)
  spring:seek(0.1)
  t.near(box.x, 100 + offset_after(0.1, -100, 0, 2, 1), 1e-6)
  spring:to { x = 7 }
  scope:resume()
  t.equal({ scope:skip(), box.x, spring:status() }, { true, 7, "done" })
  t.logged("began")
  spring = scope:spring(box, { x = 0 })
  rt.wait(0.2)
  spring:reverse()
  t.equal({ t.frames_for(spring), box.x }, { 12, 7 })
  spring = scope:spring(box, { x = 0 })
  t.equal({ rt.kill_tweens(box), rt.wait(spring), box.x }, { 1, false, 7 })
end)

t.case("it has a delay, a start and relative goals, and may get new goals in its delay", function()
  local box = { x = 5, y = 5 }
  local spring = rt.spring(box, { x = 10, y = 10 }, { delay = 0.5, from = { x = 1 }, relative = true })
  t.equal(box, { x = 1, y = 5 })
  spring:to { y = -1 }
  rt.wait(0.4)
  t.equal({ box.x, box.y, rt.wait(spring), box }, { 1, 5, true, { x = 11, y = -1 } })
end)

t.case("a seek in its delay goes as far as in a spring that has begun", function()
  local box = { x = 0 }
  local spring <close> = rt.spring(box, { x = 100 }, { delay = 1, precision = 1 })
  spring:seek(0.2)
  t.near(box.x, 100 + offset_after(0.2, -100, 0, 2, 1), 1e-6)
end)

t.case("a callback may give its own spring new goals, also in its last write", function()
  local box, turns, spring = { x = 0 }, 0, nil
  spring = rt.spring(box, { x = 1 }, { on_update = function()
    if box.x ~= turns + 1 or turns == 2 then return end
    turns = turns + 1
    spring:to { x = turns + 1 }
  end })
  t.equal({ rt.wait(spring), box.x }, { true, 3 })
end)

t.case("bad arguments are refused at the call, and leave it as it was", function()
  local box = { x = 0, y = 0, at = { z = 0 } }
  for name, values in pairs {
    frequency = { 0, -1, 0 / 0, "2" }, damping = { -1, 1001, 0 / 0 }, precision = { 0, -1, math.huge },
    ease = { "linear" }, loops = { 2 }, yoyo = { true },
  } do
    for _, value in ipairs(values) do t.raises(name, rt.spring, box, { x = 1 }, { [name] = value }) end
  end
  t.raises("absent", rt.spring, box, { absent = 1 })
  t.raises("table", rt.spring, box, 1, { x = 1 })
  t.raises("damping", rt.tween, box, 1, { x = 1 }, { damping = 1 })
  local spring, tween = rt.spring(box, { x = 1 }), rt.tween(box, 1, { y = 1 })
  t.raises("at", spring.to, spring, { x = 9, at = { z = 1 } })
  t.raises("x", spring.to, spring, { x = 0 / 0 })
  t.raises("table", spring.to, spring)
  t.raises("only a spring", tween.to, tween, { y = 2 })
  t.equal({ rt.wait(spring), box.x }, { true, 1 })
end)

t.case("an operator may end the spring that it is called for", function()
  for call = 1, 12 do
    local left, spring = math.huge, nil
    local Fatal = {}
    local function operate()
      left = left - 1
      if left == 0 then spring:kill() end
      collectgarbage()
      return setmetatable({}, Fatal)
    end
    Fatal.__add, Fatal.__sub, Fatal.__mul = operate, operate, operate
    local ship = { a = operate(), b = operate() }
    spring = rt.spring(ship, { a = operate(), b = operate() })
    rt.wait()
    local goal = operate()
    left = call
    local accepted = spring:to { a = goal }
    t.equal(accepted, spring:is_active())
    t.equal({ rt.wait(rt.spring(ship, { a = goal, b = goal })), rawequal(ship.b, goal) }, { true, true })
  end
end)

t.case("a spring that fails as it takes over leaves the key with the old one", function()
  local ship, goal = { at = pair(0, 0) }, pair(1, 1)
  local first = rt.root:spring(ship, { at = goal }, { key = "k" })
  local multiply = Pair.__mul
  rt.wait()
  function Pair.__mul(a, factor) return factor % 1 == 0 and multiply(a, factor) or error "boom" end
  local second = rt.root:spring(ship, { at = goal }, { key = "k" })
  t.raises("boom", rt.wait, second)
  t.equal({ first:status(), second:status() }, { "running", "failed" })
  rt.root:spring(ship, { at = pair(2, 2) }, { key = "k", delay = 1 })
  t.equal(first:status(), "cancelled")
end)

t.case("a spring that takes over just after new goals starts from the exact state, before the old one runs", function()
  local ship = { x = 0, at = pair(0, 0) }
  local first = rt.spring(ship, { x = 100, at = pair(100, 0) }, { segment = "late" })
  rt.wait(0.1)
  first:to { x = 5, at = pair(5, 0) }
  rt.spring(ship, { x = 0, at = pair(0, 0) })
  rt.wait(0.1)
  local expected = offset_after(0.1, 100 + offset_after(0.1, -100, 0, 2, 1), speed_after(0.1, -100, 0, 2, 1), 2, 1)
  t.near(ship.x, expected, 1e-4)
  t.near(pairs_of[ship.at][1], expected, 1e-4)
end)

t.case("a relative spring that takes over between two frames counts from the exact value", function()
  local box = { x = 0 }
  rt.spring(box, { x = 100 })
  rt.wait(rt.spring(box, { x = 10 }, { delay = 0.125, relative = true }))
  t.near(box.x, 110 + offset_after(0.125, -100, 0, 2, 1), 1e-6)
end)
