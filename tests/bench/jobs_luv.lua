-- What jobs.lua is compared with: luv's new_work, and the stock interpreter for the CPU-bound job.
--   lua5.4 jobs_luv.lua NAME
local uv = require "luv"
package.path = arg[0]:gsub("[^/]*$", "?.lua;") .. package.path
local crunch = require "crunch"

local function seconds_for(action)
  local start = uv.hrtime()
  action()
  return (uv.hrtime() - start) / 1e9
end

local after_job = function() end
local work = uv.new_work(function(n) return n * 2 end, function(result) after_job(result) end)

local benchmarks = {}

function benchmarks.throughput()
  return 1e6 / 100000 * seconds_for(function()
    for _ = 1, 100 do
      for i = 1, 1000 do work:queue(i) end
      uv.run()
    end
  end)
end

function benchmarks.round_trip()
  function after_job(result)
    if result < 2 * 20000 then work:queue(result // 2 + 1) end
  end
  return 1e6 / 20000 * seconds_for(function()
    work:queue(1)
    uv.run()
  end)
end

function benchmarks.crunch()
  return 1e3 * seconds_for(crunch)
end

-- What two cores of this machine give, which on a virtual one may be well under twice one.
function benchmarks.crunch_twice()
  local crunching = uv.new_work(function(path) return dofile(path)() end, function(result) assert(result) end)
  return 1e3 * seconds_for(function()
    for _ = 1, 2 do crunching:queue((package.searchpath("crunch", package.path))) end
    uv.run()
  end)
end

work:queue(1)
uv.run()
print(assert(benchmarks[arg[1]], "no such benchmark")())
os.exit(0)
