-- Exact time, and the order in which deadlines end.
local rt = require "corort"
local t = require "harness"

local DAY = 86400

local function check_exact_waits(fps)
  local waits = {}
  for _, k in ipairs { 1, 2, 3, 5, 6, 7, 11, 30, 59, 60, 61, 100, 257, fps, 3 * fps } do
    waits[#waits + 1] = function() t.equal(t.frames_for(k / fps), k) end
    waits[#waits + 1] = function() t.equal(t.frames_for(rt.real_seconds(k / fps)), k) end
    waits[#waits + 1] = function() t.equal(t.frames_for(rt.after(k / fps, t.nothing)), k) end
    waits[#waits + 1] = function() t.equal(t.frames_for(rt.tween({ x = 0 }, k / fps, { x = 1 })), k) end
    waits[#waits + 1] = function() t.equal(t.frames_for(rt.timeout(k / fps, rt.signal())), k) end
  end
  rt.wait(rt.all(waits))
end

local function jump(seconds, fps)
  rt.set_time_scale(seconds * fps)
  rt.wait()
  rt.set_time_scale(1)
  rt.wait()
end

for _, fps in ipairs { 1, 7, 24, 30, 59, 60, 61, 75, 97, 120, 144, 165, 240, 360, 997 } do
  t.case("k frames' worth of seconds takes k frames at " .. fps .. " fps, on days 1 and 50", "--fps " .. fps, function()
    check_exact_waits(fps)
    local before = rt.time()
    jump(50 * DAY, fps)
    t.near(rt.time() - before, 50 * DAY, 10)
    check_exact_waits(fps)
  end)
end

for _, fps in ipairs { 60, 97 } do
  t.case("the clock does not drift over a long wait at " .. fps .. " fps", "--fps " .. fps, function()
    local seconds = t.big(1000)
    t.equal(t.frames_for(seconds), seconds * fps)
    t.near(rt.time(), seconds)
    t.near(rt.unscaled_time(), seconds)
  end)
end

for _, scale in ipairs { { 1, 2 }, { 1, 3 }, { 1, 10 }, { 3, 1 }, { 5, 7 } } do
  local over, under = scale[1], scale[2]
  t.case(("waits are exact at a scale of %d/%d, global or of a scope"):format(over, under), function()
    local function check()
      rt.wait()
      for k = 1, 20 do t.equal(t.frames_for(k * over / 60), k * under) end
    end
    local scope = rt.scope()
    scope:set_time_scale(over / under)
    rt.wait(scope:spawn(check))
    rt.set_time_scale(over / under)
    check()
  end)
end

t.case("a deadline within a microsecond counts as reached", function()
  t.equal(t.frames_for(0.5 + 0.9e-6), 30)
  t.equal(t.frames_for(0.5 + 1.2e-6), 31)
  t.equal(t.frames_for(0.5 - 1e-4), 30)
end)

t.case("zero, negative, NaN and tiny waits end in the next frame", function()
  for _, seconds in ipairs { 0, -0.0, -1, -math.huge, 0 / 0, math.mininteger, 1e-300, 1e-7 } do
    t.equal(t.frames_for(seconds), 1)
    t.equal(t.frames_for(rt.seconds(seconds)), 1)
    t.equal(t.frames_for(rt.real_seconds(seconds)), 1)
    t.equal(t.frames_for(rt.beat(seconds)), 1)
  end
end)

t.case("huge waits never wrap round into the past", function()
  for _, seconds in ipairs { math.huge, 1e308, 1e19, 1.3e10, 1e12, math.maxinteger } do
    for _, x in ipairs { seconds, rt.seconds(seconds), rt.real_seconds(seconds), rt.beat(seconds) } do
      rt.spawn(t.returns_after(x)):on_end(t.log)
    end
    rt.after(seconds, t.log, "after")
    rt.every(seconds, t.log, "every")
    rt.tween({ x = 0 }, 1, { x = 1 }, { delay = seconds }):on_end(t.log)
  end
  rt.spawn(t.returns_after(rt.frames(math.maxinteger))):on_end(t.log)
  jump(365 * DAY, 60)
  t.frames(3)
  t.logged("")
end)

t.case("an absurd time scale never turns the clock back", function()
  pcall(rt.set_time_scale, 1e300)
  for _ = 1, 5 do
    local before = rt.time()
    rt.wait()
    assert(rt.time() >= before and rt.dt() >= 0)
  end
end)

t.case("waits and timers of one frame end by deadline, ties in the order they were set", function()
  local function sleep(seconds, label)
    rt.spawn(function()
      rt.wait(seconds)
      t.log(label)
    end)
  end
  sleep(0.009, "e")
  rt.after(0.005, t.log, "b")
  sleep(0.005, "c")
  rt.after(0.005, t.log, "d")
  sleep(0.001, "a")
  t.frames(2)
  t.logged("a b c d e")
end)

t.case("a tie set in different frames ends in the order it was set", function()
  for i = 0, 299 do
    rt.after((300 - i) / 60, t.log, i)
    rt.wait()
  end
  rt.wait()
  local expected = {}
  for i = 0, 299 do expected[i + 1] = i end
  t.logged(table.concat(expected, " "))
end)

t.case("random deadlines, near and far, some killed, end in order and on time", "--seed 7", function()
  local ended, timers, count = {}, {}, t.big(20000)
  rt.set_time_scale(60)
  rt.wait()
  local start = rt.time()
  for i = 1, count do
    local seconds = math.random(1, 10 ^ math.random(1, 5) // 1) / 16
    timers[i] = rt.after(seconds, function()
      t.near(rt.time() - start, math.ceil(seconds))
      ended[#ended + 1] = seconds * 16 * count + i
    end)
  end
  for i = 3, count, 3 do timers[i]:kill() end
  rt.wait(6300)
  t.equal(#ended, count - count // 3)
  for i = 2, #ended do assert(ended[i - 1] < ended[i], "out of order") end
end)

t.case("tasks that wait for the next frame keep their order as others come and go", function()
  local tasks = {}
  for i = 1, 5 do
    tasks[i] = rt.spawn(function()
      while true do
        if i % 2 == 0 then rt.wait(rt.next_frame) else rt.wait() end
        t.log(i)
      end
    end)
  end
  rt.wait()
  tasks[2]:kill()
  t.frames(2)
  t.logged("1 2 3 4 5 1 3 4 5 1 3 4 5")
end)

t.case("a chain of beats does not drift, and a chain of seconds does", function()
  for _ = 1, 100 do rt.wait(rt.beat(0.025)) end
  t.equal(rt.frame_count(), 150)
  for _ = 1, 100 do rt.wait(0.025) end
  t.equal(rt.frame_count(), 350)
end)

t.case("a beat counts from the deadline of a plain wait, but only in that frame", function()
  rt.wait(0.025)
  t.equal(t.frames_for(rt.beat(0.025)), 1)
  rt.wait(0.025)
  rt.wait()
  t.equal(t.frames_for(rt.beat(0.025)), 2)
end)

t.case("beats shorter than a frame build up no debt", function()
  for _ = 1, 100 do t.equal(t.frames_for(rt.beat(0.001)), 1) end
  t.between(t.frames_for(rt.beat(0.5)), 29, 30)
end)

t.case("real seconds ignore every scale, but not a pause", function()
  rt.set_time_scale(5)
  local scope = rt.scope()
  scope:set_time_scale(0.1)
  local task = scope:spawn(t.frames_for, rt.real_seconds(0.5))
  t.frames(10)
  scope:pause()
  t.frames(100)
  scope:resume()
  t.equal(rt.wait(task), 130)
end)

t.case("a fixed task counts seconds and frames in fixed steps", "--fps 7", function()
  rt.wait(rt.spawn({ segment = "fixed" }, function()
    t.equal(t.frames_for(0.1), 5)
    t.equal(t.frames_for(0), 1)
    t.equal(t.frames_for(rt.frames(3)), 3)
    t.equal(t.frames_for(rt.next_frame), 1)
    t.equal(t.frames_for(rt.after(0.2, t.nothing)), 10)
    t.equal(rt.segment(), "fixed")
  end))
end)

for _, segment in ipairs { "lazy", "late", "end_of_frame" } do
  t.case("time waits are exact and end at home in " .. segment, function()
    rt.wait(rt.spawn({ segment = segment }, function()
      for _, x in ipairs { 0.1, rt.real_seconds(0.1), rt.beat(0.1), rt.frames(6) } do
        t.equal({ t.frames_for(x), rt.segment() }, { 6, segment })
      end
    end))
  end)
end
