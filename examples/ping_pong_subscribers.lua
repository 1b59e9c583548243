-- Ping-pong again, where each half calls the functions that are subscribed to it.
-- The main half's are connections to a signal. The work half's cross to the worker, and stay there.
local rt = require "corort"

local main_turn = rt.signal()

local worker <close> = rt.threaded(function(command, name, fn)
  local subscribers = {}
  local commands = {}

  function commands.subscribe()
    table.insert(subscribers, { name = name, fn = fn })
  end

  function commands.unsubscribe()
    for i = #subscribers, 1, -1 do
      if subscribers[i].name == name then table.remove(subscribers, i) end
    end
  end

  function commands.play()
    for _, subscriber in ipairs(subscribers) do subscriber.fn() end
  end

  while true do
    commands[command]()
    command, name, fn = coroutine.yield()
  end
end)

local function shout(half, word)
  local calls = 0 -- the worker gets its own copy of this upvalue, and counts on in it
  return function()
    calls = calls + 1
    print(("  %-6s  %s %d"):format(half, word, calls))
  end
end

local function main_first(title)
  print(title)
  main_turn:fire()
  worker:switch "play"
end

local function worker_first(title)
  print(title)
  worker:switch "play"
  main_turn:fire()
end

local ping = main_turn:connect(shout("main", "ping"))
worker:switch("subscribe", "pong", shout("worker", "pong"))
main_first "one subscriber on each half, main half first:"
worker_first "the same, work half first:"

main_turn:connect(shout("main", "tick"))
worker:switch("subscribe", "tock", shout("worker", "tock"))
main_first "two on each half:"

ping:kill()
worker:switch("unsubscribe", "pong")
worker_first "ping and pong have unsubscribed:"
