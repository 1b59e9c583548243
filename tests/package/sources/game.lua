-- A consumer in Lua, for the corort program or, with the argument "loop", for the stock interpreter.
local rt = require "corort"
assert(require "corort.input")

rt.spawn(function()
  coroutine.yield(0.05)
  print("answer " .. rt.wait(rt.work(function(n) return n * 2 end, 21)))
end)

if ... == "loop" then
  assert(rt.loop { fast = true } == 0)
end
