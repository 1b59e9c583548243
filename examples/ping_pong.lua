-- A threaded coroutine has two halves that take turns: one on the main thread and one on a worker.
-- They never run at once, and the work half keeps its locals between turns.
local rt = require "corort"

local ROUNDS = 3

print "main half first:"
local ponger = rt.threaded(function(ball)
  for round = 1, ROUNDS do
    print(("  worker  pong %d, after %s"):format(round, ball))
    ball = coroutine.yield("pong " .. round)
  end
end)
local answer = "the serve"
for round = 1, ROUNDS do
  print(("  main    ping %d, after %s"):format(round, answer))
  answer = ponger:switch("ping " .. round)
end
ponger:switch() -- lets its loop end

print "work half first:"
local pinger = rt.threaded(function(ball)
  for round = 1, ROUNDS do
    print(("  worker  ping %d, after %s"):format(round, ball))
    ball = coroutine.yield("ping " .. round)
  end
end)
local ball = pinger:switch "the serve"
for round = 1, ROUNDS do
  print(("  main    pong %d, after %s"):format(round, ball))
  ball = pinger:switch("pong " .. round)
end

print(("both are %s and %s"):format(ponger:status(), pinger:status()))
