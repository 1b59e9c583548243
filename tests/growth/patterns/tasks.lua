local rt = require "corort"
local g = require "growth"

g.way("spawn", function(body) rt.spawn(body) end)
g.way("defer", function(body) rt.defer({ name = "later", segment = "late" }, body) end)
g.way("a timer", function(body) rt.after(0, rt.spawn, body) end)
g.way("on_end", function(body) rt.spawn(rt.wait):on_end(function() rt.spawn(body) end) end)
g.way("a task that was paused", function(body)
  local task = rt.defer(body)
  task:pause()
  task:resume()
end)

g.act("a task that is killed asleep", function(_, i) rt.spawn({ name = "task " .. i }, rt.wait, 1e6 + i):kill() end)
g.act("a task that fails", function() pcall(rt.wait, rt.spawn(error, {})) end)
g.act("cleanups", function()
  local task = rt.spawn(function()
    local _ <close> = setmetatable({}, { __close = g.nothing })
    rt.finally(g.nothing)
    g.forever()
  end)
  task:kill()
  task:join()
end)
g.act("waits for time", function(_, i)
  local waits = { 0.01, rt.beat(0.01), rt.real_seconds(0.01), rt.frames(2), rt.fixed_update, rt.end_of_frame }
  rt.wait(waits[i % #waits + 1])
end)
g.act("timers", function(_, i)
  rt.after(0, g.nothing, {})
  rt.every(1e6 + i, g.nothing):kill()
end)
g.act("listings", { only = "memory" }, function(_, i)
  if i % 20 == 0 then return rt.tasks(), rt.dump(), rt.stats() end
end)

g.thing("a sleeper", function(_, i) rt.spawn(rt.wait, 1e6 - i) end)
g.thing("a paused task", function() rt.spawn(rt.wait):pause() end)

g.way("finally", { only = "memory" }, function(body)
  rt.spawn(function() rt.finally(function() rt.spawn(body) end) end)
end)

g.scene("errors that are caught, in a game of many modules", function(n)
  for i = 1, n do package.loaded["module" .. i] = { nothing = g.nothing } end
  local function fail() error "no way" end
  local function pass_on() rt.wait(rt.spawn(fail)) end
  for _ = 1, n do assert(not pcall(rt.wait, rt.spawn(pass_on))) end
  for i = 1, n do package.loaded["module" .. i] = nil end
end)
