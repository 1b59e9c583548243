-- Work on other threads, in wall time.
--   corort --fast jobs.lua NAME
local rt = require "corort"
package.path = arg[0]:gsub("[^/]*$", "?.lua;") .. package.path
local crunch = require "crunch"

local function seconds_for(action)
  local start = rt.clock()
  action()
  return rt.clock() - start
end

local function double(n) return n * 2 end

local benchmarks = {}

-- Microseconds a job, with 1,000 started at a time.
function benchmarks.throughput()
  return 1e6 / 100000 * seconds_for(function()
    for _ = 1, 100 do
      for i = 1, 1000 do rt.root:work(double, i) end
      rt.wait_until(function() return rt.stats().jobs == 0 end)
    end
  end)
end

-- Microseconds a job, one after the other.
function benchmarks.round_trip()
  return 1e6 / 20000 * seconds_for(function()
    for i = 1, 20000 do assert(rt.wait(rt.work(double, i)) == 2 * i) end
  end)
end

-- Milliseconds for one CPU-bound job.
function benchmarks.crunch()
  return 1e3 * seconds_for(function() rt.wait(rt.work(crunch)) end)
end

-- Milliseconds for two at once.
function benchmarks.crunch_twice()
  return 1e3 * seconds_for(function() rt.wait(rt.all { rt.work(crunch), rt.work(crunch) }) end)
end

-- Without --fast: the longest dt, in milliseconds, of 120 frames with the whole pool busy.
function benchmarks.longest_frame()
  for _ = 1, 4 do
    rt.work(function()
      while true do crunch() end
    end)
  end
  local longest = 0
  for _ = 1, 120 do longest = math.max(longest, rt.wait()) end
  return 1e3 * longest
end

rt.wait(rt.work(double, 1))
print(assert(benchmarks[arg[1]], "no such benchmark")())
rt.quit()
