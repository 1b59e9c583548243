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

g.scene("jobs whose results come again", { threads = true }, function(n)
  local jobs = {}
  for i = 1, n do jobs[i] = rt.work(math.abs, i) end
  local id, back = assert(rt.snapshot())
  rt.wait(rt.all(jobs))
  if not back then rt.restore(id, true) end
  rt.discard(id)
end)

g.scene("an exempt table that crosses a restore", function(n)
  local settings = rt.exempt("growth", {})
  local id, back = assert(rt.snapshot())
  for i = 1, back and 0 or n do settings[i] = { i } end
  if not back then rt.restore(id, true) end
  rt.discard(id)
  rt.exempt("growth", {})
end)

g.scene("the hash of a ring of tables that are keys too", function(n)
  local first = {}
  local last, set = first, {}
  for i = 1, n do
    last.next, set[last] = { i }, true
    last = last.next
  end
  last.next = first
  rt.hash { first, set }
end)
