-- Long jobs, wherever they spend their time. A build without threads runs them in slices between frames.
local rt = require "corort"
local t = require "harness"

local function busy(seconds)
  local deadline = rt.clock() + seconds
  repeat until rt.clock() > deadline
end

t.case("frames go on while endless jobs run, and each gets its turns", function()
  local function count() for i = 1, math.huge do rt.progress(i) end end
  local jobs = {
    rt.work(count),
    rt.work(function() coroutine.wrap(function() coroutine.resume(coroutine.create(count)) end)() end),
    rt.work(function()
      local list = {}
      for i = 1, 300 do list[i] = i end
      for round = 1, math.huge do
        table.sort(list, function(a, b) return a < b end)
        rt.progress(round)
      end
    end),
  }
  for _ = 1, 3 do
    for _, job in ipairs(jobs) do
      local before = job:progress()
      rt.wait_until(function() return job:progress() > before end)
    end
  end
end)

t.case("a job's own coroutines see nothing of its slices", function()
  t.equal({ rt.wait(rt.work(function()
    local closes = 0
    local inner = coroutine.create(function(...)
      busy(0.01)
      local got = coroutine.yield(select("#", ...), nil)
      busy(0.01)
      error(got, 0)
    end)
    local outer = coroutine.wrap(function(first)
      local _ <close> = setmetatable({}, { __close = function() closes = closes + 1 end })
      local second = coroutine.yield(first, select("#", coroutine.resume(inner, nil, nil)), closes)
      return select(2, coroutine.resume(inner, second))
    end)
    local a, b, c = outer("first")
    return a, b, c, outer("second"), closes
  end)) }, { "first", 3, 0, "second", 1 })
end)

t.case("a threaded coroutine hands back only when it yields", function()
  local half = rt.threaded(function(n)
    busy(0.01)
    n = coroutine.yield(n + 1)
    busy(0.01)
    return n + 1
  end)
  t.equal({ half:switch(1), half:switch(10) }, { 2, 11 })
end)

if not t.has_threads then
  t.case("a job that no slice can cut fails in the end, after its cleanups", function()
    local news = rt.channel()
    t.raises("held up the frames", rt.wait, rt.work(function()
      local _ <close> = setmetatable({}, { __close = function() news:try_send("closed") end })
      while true do pcall(table.sort, { 1, 2 }, function() while true do end end) end
    end))
    t.equal({ news:try_recv() }, { "closed" })
    t.equal(rt.wait(rt.work(math.abs, -1)), 1)
  end)
end

t.case("a job that is sliced inside coroutine.wrap goes on, whatever the size of its caller's frame", function()
  local function spin_under(locals)
    local source = ("local wrapped = ... %s return (wrapped())"):format(("local _ = 0 "):rep(locals))
    return load(source)(coroutine.wrap(function()
      local stop = rt.clock() + 0.006
      repeat until rt.clock() > stop
      return locals
    end))
  end
  for locals = 0, 60 do t.equal(rt.wait(rt.work(spin_under, locals)), locals) end
end)
