local rt, same = ...

for _, x in ipairs {
  0.02, rt.beat(0.02), rt.real_seconds(0.02), rt.budget(0), rt.fixed_update, rt.late_update, rt.end_of_frame,
  rt.when_not(function() return rt.frame_count() < 12 end),
  { keep_waiting = function() return rt.frame_count() < 14 end },
  { await = function() return rt.after(0, table.pack, 1, 2) end },
} do
  rt.wait(x)
  coroutine.yield(x)
end
same(rt.wait_until(function() return rt.frame_count() > 30 and "late " .. "enough" end), "late enough")

local generator = coroutine.wrap(function() coroutine.yield(coroutine.running()) end)
same(type(generator()), "thread")
same(type(coroutine.running()), "thread")
