local rt, same = ...

local pieces, pixels = rt.channel(1), rt.buffer("rgba"):freeze()
pieces:send "first"
local cutter = rt.threaded({ name = "cutter" }, function(options)
  pieces:send { pixels, rt.buffer(4), options.twice(2) }
  rt.progress(1, 2)
  error({ reason = coroutine.yield(math.floor) })
end)
local turn = rt.spawn(cutter.switch, cutter, setmetatable({}, { __index = { twice = function(n) return 2 * n end } }))
same(pieces:recv(), "first")
same(rt.wait(turn), math.floor)
same(pieces:recv()[3], 4)
local _, problem = pcall(cutter.switch, cutter, "enough")
same(problem.reason or problem, "enough")

rt.work({ dedicated = true }, function() pieces:recv() end):kill()
