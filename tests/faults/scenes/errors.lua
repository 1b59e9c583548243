local rt, same = ...

local function fail(problem)
  rt.wait()
  error(problem, 0)
end

same(select(2, pcall(rt.wait, rt.spawn(fail, "awaited"))), "awaited")
local unheard = rt.scope { name = "owner" }:spawn(fail, setmetatable({}, { __tostring = function() return "odd" end }))
same(unheard:join(), "failed")

local reports = {}
rt.on_error(function(report)
  if report.text:find "memory" then error(report.error) end
  reports[#reports + 1] = report.error
end)
rt.after(0, error, "in a timer", 0)
rt.promise():reject "rejected"
rt.spawn(function()
  local _ <close> = setmetatable({}, { __close = function() error("in a cleanup", 0) end })
  rt.wait(9)
end):kill()
rt.spawn(coroutine.yield, "nonsense")
rt.wait(rt.frames(2))
same(#reports, 5)
