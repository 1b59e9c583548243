local rt, same = ...

local closed = 0
local function sleeper(x)
  local _ <close> = setmetatable({}, { __close = function() closed = closed + 1 end })
  rt.wait(x)
  return 1, 2, 3
end

for _, segment in ipairs { "fixed", "update", "lazy", "late", "end_of_frame" } do
  same(select("#", rt.wait(rt.spawn({ segment = segment, name = segment }, sleeper, rt.frames(2)))), 3)
end
local crowd = {}
for i = 1, 20 do crowd[i] = rt.defer(sleeper, i % 3 * 0.02) end
for _, task in ipairs(crowd) do rt.wait(task) end

local victim = rt.spawn(sleeper, math.huge)
victim:on_end(function() rt.root:spawn(sleeper, 0) end)
victim:pause()
victim:kill()
rt.wait(rt.spawn({ unit = "ticks" }, coroutine.yield, 2))
same(closed, 27)
