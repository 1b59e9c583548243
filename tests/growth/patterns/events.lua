local rt = require "corort"
local g = require "growth"

g.way("all", function(body) rt.all { body } end)

g.act("promises, settled or not", function()
  rt.promise():on_end(g.nothing)
  rt.promise():resolve({})
end)
g.act("a channel and a buffer", function() rt.channel(4):send(rt.buffer(100)) end)
g.act("a value through a lasting channel", function(world, i)
  world.channel:send(i)
  rt.wait()
  world.channel:try_recv()
end)
g.act("a connection to a signal that is dropped", function() rt.signal():connect(g.nothing) end)
g.act("a connection and a listener that end", function(world)
  world.signal:connect(g.nothing):kill()
  world.signal:listen():close()
end)
g.act("a race that lasting things lose", function(world)
  rt.wait(rt.race { world.promise, rt.channel(), 1e6, rt.when(g.nothing), 0 })
end)

g.thing("a connection", function(world) world.signal:connect(g.nothing) end)
g.thing("a waiter for a promise", function(world) rt.spawn(rt.wait, world.promise) end)

g.scene("timeouts decided in one pass", { size = 100 }, function(n)
  local signal = rt.signal()
  for _ = 1, 4 * n do rt.timeout(9, signal) end
  signal:fire()
  local function fire() signal:fire() end
  for _ = 1, n do
    rt.timeout(9, signal)
    rt.timeout(9, fire)
  end
end)

g.way("a timeout", function(body) rt.timeout(9, function() rt.spawn(body) end) end)
g.way("a connection that ends", function(body)
  local signal, connection = rt.signal(), nil
  connection = signal:connect(function()
    connection:kill()
    rt.spawn(body)
  end)
  signal:fire()
end)

g.scene("a fire for each of many scopes", function(n)
  local signal, scopes = rt.signal(), {}
  for i = 1, n do
    scopes[i] = rt.scope()
    scopes[i]:connect(signal, g.nothing)
    for _ = 1, 2 do scopes[i]:spawn(rt.wait, signal) end
  end
  for i = n, 1, -1 do scopes[i]:fire(signal) end
end)

g.scene("fires for a crowded scope that has one listener", function(n)
  local signal, scope = rt.signal(), rt.scope()
  for _ = 1, n do scope:after(99, g.nothing) end
  scope:connect(signal, g.nothing)
  for _ = 1, n do scope:fire(signal) end
end)
