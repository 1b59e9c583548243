-- Memory stays flat under churn, nothing is held after its end, and the steady state does not allocate.
local rt = require "corort"
local t = require "harness"

local function settled_bytes()
  for _ = 1, 3 do
    collectgarbage()
    rt.wait()
  end
  return rt.stats().bytes
end

-- Tables and pools may grow while they warm up, so one flat round out of a few is enough. A leak has none.
local function check_flat(count, churn)
  local before, growth = settled_bytes(), nil
  for _ = 1, 5 do
    for i = 1, count do
      churn(i)
      if i % 50 == 0 then rt.wait() end
    end
    local after = settled_bytes()
    before, growth = after, after - before
    if growth < count then return end
  end
  error(("%d bytes more after %d turns"):format(growth, count), 2)
end

local function flat(name, make_churn, count)
  t.case("flat memory: " .. name, function() check_flat(math.max(200, t.big(count or 10000)), make_churn()) end)
end

local function flat_each(name, churn, count)
  flat(name, function() return churn end, count)
end

flat_each("tasks that return", function(i) rt.spawn({ name = "task " .. i }, rt.wait) end)
flat_each("tasks that are killed asleep", function(i) rt.spawn(rt.wait, 1e6 + i):kill() end)
flat_each("tasks that fail", function() pcall(rt.wait, rt.spawn(error, {})) end)
flat_each("timers", function(i)
  rt.after(0, t.nothing, {})
  rt.every(1e6 + i, t.nothing):kill()
end)
flat_each("tweens of fresh targets", function(i) rt.tween({ ["f" .. i] = 0 }, 0, { ["f" .. i] = 1 }) end)
flat_each("scopes that are killed", function() rt.scope():kill() end)
flat_each("scopes that are dropped", function()
  local scope = rt.scope()
  scope:set_time_scale(2)
  scope:scope():after({ key = "k" }, 0, t.nothing)
end)
flat_each("promises, settled or not", function()
  rt.promise():on_end(t.nothing)
  rt.promise():resolve({})
end)
flat_each("channels and buffers", function() rt.channel(4):send(rt.buffer(100)) end)
flat_each("connections to signals that are dropped", function() rt.signal():connect(t.nothing) end)
flat_each("chunks that start tasks", function(i) load("(...).spawn(os.time)", "=chunk" .. i)(rt) end)
flat_each("jobs", function(i) rt.wait(rt.work(function(list) return list, i end, { rt.channel() })) end, 500)

flat("keys", function()
  local scope = rt.scope()
  return function(i) scope:spawn({ key = "key " .. rt.frame_count() .. ":" .. i }, rt.wait) end
end)

flat("tweens that replace each other", function()
  local box = { x = 0 }
  return function(i) rt.tween(box, 1e6, { x = i }) end
end)

flat("holds, pauses and scales of a lasting scope", function()
  local scope = rt.scope()
  local task = scope:spawn(rt.wait, 1e6)
  return function(i)
    scope:hold():kill()
    scope:hold(0.5):kill()
    scope:set_time_scale(1 + i % 3)
    task:pause()
    task:resume()
  end
end)

flat("connections and listeners of a lasting signal", function()
  local signal = rt.signal()
  return function()
    signal:connect(t.nothing):kill()
    signal:listen():close()
  end
end)

flat("races and timeouts lost by lasting things", function()
  local signal, promise, channel, scope = rt.signal(), rt.promise(), rt.channel(), rt.scope()
  local shielded = rt.shield(scope:spawn(t.forever))
  return function()
    rt.race { signal, promise, channel, scope, shielded, 1e6, rt.frames(1000000), rt.when(t.nothing), t.forever, 0 }
    rt.timeout(1e6, rt.next_frame)
  end
end)

flat("killed tasks in a paused scope and in a segment that never runs", function()
  local scope = rt.scope()
  scope:pause()
  rt.set_time_scale(0)
  return function()
    scope:spawn(rt.wait):kill()
    rt.defer({ segment = "fixed" }, t.nothing):kill()
  end
end)

flat("skips", function()
  local scope = rt.scope()
  return function()
    scope:spawn(rt.wait, 0.05)
    scope:skip()
  end
end)

for _, example in ipairs {
  { "spawn", function(successor) rt.spawn(successor) end },
  { "a timer", function(successor) rt.after(0, rt.spawn, successor) end },
  { "finally", function(successor) rt.finally(function() rt.spawn(successor) end) end },
  { "a combinator", function(successor) rt.all { successor } end },
  { "a named scope", function(successor) rt.scope { name = "wave" }:spawn(successor) end },
  { "an unscaled scope", function(successor) rt.scope { unscaled = true }:spawn(successor) end },
} do
  flat("a task that starts its successor through " .. example[1], function()
    local function link()
      rt.wait()
      example[2](link)
    end
    rt.spawn(link)
    return function() rt.wait() end
  end)
end

t.case("nothing holds a value once its user has ended", function()
  local signal, channel, scope = rt.signal(), rt.channel(), rt.scope()
  local kept = {}
  for i, use in ipairs {
    function(value) return rt.spawn(function(_) rt.wait() end, value) end,
    function(value) return rt.defer(t.nothing, value) end,
    function(value) return rt.after(0, t.nothing, value) end,
    function(value) return rt.tween(value, 0, { x = 1 }) end,
    function(value) return scope:every({ key = "k" }, 9, t.nothing, value) end,
    function(value) return signal:connect(function() return value end) end,
    function(value) return rt.race { rt.when(function() return not value end), 0 } end,
    function(value) return rt.spawn(function() rt.finally(function() return value end) end) end,
    function(value)
      rt.spawn(function() rt.wait(signal) end)
      signal:fire(value)
      channel:send(value)
      channel:recv()
      return scope:scope()
    end,
  } do
    local weak = t.weak(false)
    rt.spawn(function()
      local value = { x = 0 }
      weak[1], kept[i] = value, use(value)
    end)
    t.frames(2)
    kept[i]:kill()
    assert(t.collected(weak), "still held by use " .. i)
  end
end)

t.case("resumes, kept instructions, repeating timers and tweens do not allocate", function()
  for _, x in ipairs { rt.next_frame, 0.05, rt.seconds(0.05), rt.frames(2), rt.beat(0.05), rt.late_update } do
    for _, wait in ipairs { rt.wait, coroutine.yield } do
      rt.spawn(function()
        while true do wait(x) end
      end)
    end
  end
  rt.every(0.01, t.nothing)
  rt.tween({ x = 0 }, 1, { x = 1 }, { loops = math.huge, on_update = t.nothing })
  collectgarbage("stop")
  local function allocations_during(frames)
    local before = rt.stats().allocations
    t.frames(frames)
    return rt.stats().allocations - before
  end
  allocations_during(2000)
  t.equal(allocations_during(1000), allocations_during(0))
end)

t.case("a spawn allocates only its handle", function()
  local function burst()
    local before = rt.stats().allocations
    for _ = 1, 100 do
      for _ = 1, 10 do rt.spawn(rt.wait, 0) end
      rt.wait()
    end
    return rt.stats().allocations - before
  end
  burst()
  t.between(burst(), 0, 1050)
end)

t.case("a callback can make a scope while its dropped owner is being freed", function()
  local made = 0
  for _ = 1, 20 do
    rt.spawn(rt.after, 0.1, function()
      collectgarbage()
      for _ = 1, 50 do made = made + (rt.scope():is_active() and 1 or 0) end
    end)
  end
  rt.wait(0.2)
  t.equal(made, 1000)
end)

t.case("the collector keeps running when frames make little garbage", function()
  local function link()
    rt.wait()
    rt.spawn(link)
  end
  rt.spawn(link)
  rt.wait(rt.frames(t.big(300000)))
  t.between(rt.stats().bytes, 0, 8 << 20)
end)
