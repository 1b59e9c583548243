local rt, same = ...

local function after(seconds, value)
  return function()
    rt.wait(seconds)
    return value or error("no value", 0)
  end
end

same(rt.wait(rt.all { after(0.02, "a"), rt.after(0, type, 1), 0.05 })[2], "number")
same(rt.wait(rt.race { after(9, "slow"), rt.signal(), rt.channel(), after(0.02, "quick") }), 4)
same(rt.wait(rt.timeout(0.02, rt.shield(rt.spawn(after(0.1, "late"))))), false)
local _, problem = pcall(rt.wait, rt.any { after(0), after(0.02) })
same(problem:find "all 2 entries" and "both failed" or problem, "both failed")
