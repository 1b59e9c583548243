-- A task sleeps until a flag is set. The predicate is asked once a frame, without resuming the task.
local rt = require "corort"

local gate = { open = false }

rt.spawn(function()
  print "the knight waits at the gate"
  rt.wait_until(function() return gate.open end)
  print(("the knight rides through in frame %d"):format(rt.frame_count()))
end)

rt.wait(1)
gate.open = true
print(("the gate opens in frame %d"):format(rt.frame_count()))
