local rt, same = ...

local class = rt.portable("class", { size = 2 })
local outer, inner, signal = rt.channel(), rt.channel(), rt.signal()
outer:send(inner)
inner:send(outer)
outer:send(signal:listen())
same(select(2, rt.channel():recv_within(0.01)), "timeout")
package.preload.rules = function() return { damage = function() return 1 end } end
require "rules"
local job = rt.work(function(point)
  outer:recv()
  return point, outer:recv():recv_within(60), math.random(1)
end, setmetatable({}, class))
signal:fire "hit"
local point, heard = rt.wait(job)
same(getmetatable(point), class)
same(heard, "hit")

local ring = { rt.buffer "bytes", [{ 1 }] = { 2 } }
ring.next = ring
same(rt.hash(ring), rt.hash(ring))
