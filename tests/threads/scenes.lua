-- What the tasks of thread_orders do. Each scene checks its own results; `n` is a random number.
-- luacheck: globals counts, read globals ask box native_sum
local is_rewindable = ...
local rt = require "corort"

local function anywhere(n) return { dedicated = n % 4 == 0 } end

local function produce(out, count)
  local _ <close> = out
  for i = 1, count do
    out:send { index = i, text = tostring(i) }
    rt.progress(i, count)
  end
end

local function consume(source)
  local count = 0
  for item in source:each() do
    count = count + 1
    assert(item.index == count and item.text == tostring(count))
  end
  return count
end

local function relay(source, out)
  local _ <close> = out
  for item in source:each() do out:send(item) end
end

local function ones(size)
  local bytes = rt.buffer(size)
  bytes:fill(1)
  bytes:freeze()
  return bytes
end

-- Only the game's state has this searcher, so a worker must ask for these modules.
table.insert(package.searchers, 2, function(name) return name:find "^pak%.%d+$" and load("return " .. name:sub(5)) end)

local function require_from_pak(first, count)
  for i = first, first + count - 1 do assert(require("pak." .. i) == i) end
end

local finite = {
  function(n) -- modules that several jobs ask for
    local jobs = {}
    for i = 1, 3 do jobs[i] = rt.work(anywhere(n + i), require_from_pak, n % 1000, 2) end
    rt.wait(rt.all(jobs))
  end,
  function(n) -- small jobs
    local jobs = {}
    for i = 1, 8 do jobs[i] = rt.work(function() return n + i end) end
    for i, result in ipairs(rt.wait(rt.all(jobs))) do assert(result == n + i) end
  end,
  function(n) -- ping-pong
    local half = rt.threaded(anywhere(n), function(value)
      while true do value = coroutine.yield(value + 1) end
    end)
    for i = 1, 5 do assert(half:switch(i) == i + 1) end
    half:kill()
  end,
  function(n) -- a stream to the main thread
    local stream = rt.channel(1 + n % 5)
    local job = rt.work(anywhere(n), produce, stream, 20)
    assert(consume(stream) == 20)
    rt.wait(job)
    assert(job:progress() == 20)
  end,
  function(n) -- a stream to a worker
    local stream = rt.channel(1 + n % 5)
    local job = rt.work(anywhere(n), consume, stream)
    for i = 1, 20 do stream:send { index = i, text = tostring(i) } end
    stream:close()
    assert(rt.wait(job) == 20)
  end,
  function(n) -- a pipeline of workers
    local first, second = rt.channel(2), rt.channel(1)
    rt.work(produce, first, 50)
    rt.work(anywhere(n), relay, first, second)
    assert(rt.wait(rt.work(consume, second)) == 50)
  end,
  function() -- workers that compete for one channel get each value once
    local numbers = rt.channel(3)
    local function add_up()
      local sum = 0
      for number in numbers:each() do sum = sum + number end
      return sum
    end
    local sums = rt.all { rt.work(add_up), rt.work(add_up), add_up }
    for i = 1, 30 do numbers:send(i) end
    numbers:close()
    local a, b, c = table.unpack(rt.wait(sums))
    assert(a + b + c == 465)
  end,
  function(n) -- one frozen buffer on three threads
    local bytes = ones(500)
    local results = rt.wait(rt.all {
      native_sum(bytes, n % 2 == 0),
      rt.work(function() return #bytes:tostring() * bytes:get("u8", 499) end),
    })
    assert(results[1] == 500 and results[2] == 500)
  end,
  function(n) -- a promise from another thread
    local status, value, text = ask(n):join()
    assert(status == ({ "done", "failed", "cancelled" })[n % 3 + 1])
    assert(status ~= "done" or (value == n and text == "answer"))
  end,
  function(n) -- a job that fails
    local ok, problem = pcall(rt.wait, rt.work(anywhere(n), error, "expected failure"))
    assert(not ok and problem:find "expected failure")
  end,
  function(n) -- jobs that lose a race, some before they start
    local function spin() while true do end end
    rt.wait(rt.race { rt.work(anywhere(n), spin), native_sum(ones(9), n % 3 == 0, true), rt.frames(n % 3) })
  end,
}

local endless = {
  function(n) -- a loop that resists, with a cleanup
    rt.wait(rt.work(anywhere(n), function(out)
      local _ <close> = out
      while true do pcall(function() while true do end end) end
    end, rt.channel()))
  end,
  function(n) rt.wait(native_sum(ones(100), n % 2 == 0, true)) end,
  function(n) rt.wait(rt.work(anywhere(n), consume, rt.channel())) end,
  function(n) rt.wait(rt.work(anywhere(n), produce, rt.channel(2), math.maxinteger)) end,
  function(n) rt.wait(rt.work(anywhere(n), function() while true do pcall(require, "nowhere") end end)) end,
  function(n)
    local stream = rt.channel(4)
    rt.work(anywhere(n), produce, stream, math.maxinteger)
    consume(stream)
  end,
}

-- A snapshot is refused while there is a threaded coroutine, or a channel has crossed.
if is_rewindable then
  counts = rt.exempt("counts", { restores = 0 })
  finite = {
    finite[1], finite[2], finite[#finite],
    function(n) assert(rt.wait(native_sum(ones(n % 5000), n % 3 == 0)) == n % 5000) end,
    function(n)
      local held = box()
      assert(rt.wait(ask(3 * n)) == 3 * n and held)
    end,
    function(n)
      local ok, problem = pcall(rt.wait, rt.work(anywhere(n), error, "expected failure"))
      assert(not ok and problem:find "expected failure")
    end,
  }
  endless = { endless[2], endless[5] }
end

return function(group, n)
  local scenes = group == "endless" and endless or finite
  scenes[n % #scenes + 1](n // #scenes)
end
