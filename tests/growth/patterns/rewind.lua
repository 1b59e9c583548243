-- These run in a rewindable runtime. A snapshot rightly costs in step with all that is alive.
local rt = require "corort"
local g = require "growth"
local natives = require "natives"

local latest

g.act("a snapshot that is restored and discarded", { only = "memory", threads = true }, function()
  if latest and latest:is_active() then return end -- one at a time, since each would undo the others
  latest = rt.root:spawn(function()
    local id, back = rt.snapshot() -- a part that this is mixed with may have a job running
    local _ = natives.box()
    if id and not back then rt.restore(id, rt.buffer(100)) end
    if id then rt.discard(id) end
  end)
  latest:join()
end)

g.thing("a buffer that snapshots would hold", function()
  local _ = rt.buffer(10)
  rt.spawn(function() rt.wait(math.huge) return _ end)
end)

g.scene("userdata that die while a snapshot holds them", function(n)
  local boxes = {}
  for i = 1, n do boxes[i] = natives.box() end
  local id = assert(rt.snapshot())
  for i = 1, #boxes do boxes[i] = { i } end
  collectgarbage()
  rt.discard(id)
end)
