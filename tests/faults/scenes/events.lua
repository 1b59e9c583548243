local rt, same = ...

local signal, promise, channel = rt.signal(), rt.promise(), rt.channel(1)
local heard, sum = signal:listen(), 0
signal:connect(function(a, b) sum = sum + a + b end)
local waiter = rt.spawn(rt.wait, signal)
signal:fire(1, 2)
same(rt.wait(waiter), 1)
same(heard:try_recv(), 1)
same(sum, 3)

promise:on_end(function() sum = 0 end)
rt.after(0, promise.resolve, promise, "kept", "too")
same(rt.wait(rt.timeout(1, promise)), true)

local sender = rt.spawn(function()
  local _ <close> = channel
  for i = 1, 4 do channel:send { i } end
end)
for value in channel:each() do sum = sum + value[1] end
rt.wait(sender)
same(sum, 10)
