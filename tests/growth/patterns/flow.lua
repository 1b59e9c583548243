local rt = require "corort"
local input = require "corort.input"
local g = require "growth"

g.way("as_completed", function(body) rt.spawn(function() for _ in rt.as_completed { body } do g.nothing() end end) end)

g.act("timers that are restarted, refreshed and finished", function(world)
  local pulse = world.scope:every({ key = "pulse", refresh = true }, 1e6, g.nothing)
  pulse:restart()
  pulse:finish()
  local once = rt.after(1e6, g.nothing)
  once:set_time_scale(2)
  once:finish()
end)
g.act("named entries, and a condition at an interval", function()
  rt.wait(rt.all_settled { now = g.nothing, soon = rt.race { rt.when(g.nothing, { every = 1e6 }), soon = 0 } })
end)
g.act("permits, and a loop that is left", function(world)
  world.tokens = world.tokens or rt.semaphore(math.huge)
  world.tokens:acquire():close()
  rt.spawn(world.tokens.acquire, world.tokens)
  for key in rt.as_completed { g.nothing, g.forever } do
    if key then break end
  end
end)
g.act("input during a capture", function(_, i)
  local menu <close> = rt.scope()
  input.capture(menu)
  input.feed { type = "key_down", key = i }
  input.reset()
end)

g.scene("a queue for one permit", function(n)
  local tokens = rt.semaphore(1)
  local first = tokens:acquire()
  for _ = 1, n do rt.spawn(tokens.acquire, tokens) end
  first:close()
  tokens:acquire():close()
end)
g.scene("permits that one task gives back, oldest first", function(n)
  local tokens, permits = rt.semaphore(n), {}
  for i = 1, n do permits[i] = tokens:acquire() end
  for i = 1, n do permits[i]:close() end
end)
g.act("a permit that is taken before the last is given back", function(world)
  world.tokens = world.tokens or rt.semaphore(math.huge)
  local last = world.permit
  world.permit = world.tokens:acquire()
  if last then last:close() end
end)
g.scene("input for each of many captures", function(n)
  local menus <close> = rt.scope()
  for i = 1, n do
    local menu = menus:scope()
    menu:connect(input.press(), g.nothing)
    menu:spawn(rt.wait, input.release())
    input.capture(menu)
    input.feed { type = "press", key = i }
  end
end)
g.scene("input for one captor among many listeners", function(n)
  local game <close> = rt.scope()
  local menu = game:scope()
  for _ = 1, n do
    game:scope():connect(input.move(), g.nothing)
    game:spawn(rt.wait, input.move())
  end
  menu:connect(input.move(), g.nothing)
  input.capture(menu)
  for i = 1, n do input.feed { type = "move", x = i } end
end)
g.scene("many named results as they come", function(n)
  local entries = {}
  for i = 1, n do entries["entry " .. i] = g.nothing end
  for _ in rt.as_completed(entries, { limit = 4 }) do g.nothing() end
end)
