-- Channels on the main thread.
local rt = require "corort"
local t = require "harness"

local function drain(channel)
  local values = {}
  while #channel > 0 do values[#values + 1] = channel:try_recv() end
  return values
end

t.case("values come out in the order they went in, as themselves", function()
  local channel, value = rt.channel(), {}
  channel:send(value)
  channel:send(false)
  assert(channel:recv() == value and channel:recv() == false)
  local sent, received = 0, 0
  for round = 1, 60 do
    for _ = 1, round * 2 do
      sent = sent + 1
      channel:send(sent)
    end
    for _ = 1, round do
      received = received + 1
      t.equal(channel:recv(), received)
    end
    t.equal(#channel, sent - received)
  end
  t.equal(rt.frame_count(), 0)
end)

t.case("a capacity is a whole number of 1 or more", function()
  for _, bad in ipairs { 0, -1, 1.5, 0 / 0, "many" } do t.refuses(rt.channel, bad) end
  assert(rt.channel(1 << 30):try_send(1))
end)

t.case("send waits while the channel is full, and senders keep their order", function()
  local channel = rt.channel(2)
  for i = 1, 5 do
    rt.spawn(function()
      channel:send(i)
      t.log(i)
    end)
  end
  t.frames(2)
  t.logged("1 2")
  t.equal({ #channel, channel:try_send(9) }, { 2, false })
  t.equal(channel:recv(), 1)
  for i = 2, 5 do t.equal(channel:recv(), i) end
  rt.wait()
  t.logged("3 4 5")
end)

t.case("receivers are served in order, one value each", function()
  local channel = rt.channel()
  for i = 1, 3 do rt.spawn(function() t.log(i, channel:recv()) end) end
  channel:send("a")
  channel:send("b")
  rt.wait()
  t.logged("1:a 2:b")
end)

t.case("nil cannot be sent", function()
  local channel = rt.channel()
  t.raises("nil", channel.send, channel, nil)
  t.raises("nil", channel.try_send, channel, nil)
  t.refuses(channel.send, channel)
  t.equal({ #channel, channel:try_recv() }, { 0 })
end)

t.case("a closed channel refuses values, drains, then gives nil", function()
  local channel = rt.channel()
  do
    local _ <close> = channel
    t.equal(channel:try_send(1), true)
  end
  channel:close()
  t.raises("closed", channel.send, channel, 2)
  t.equal(channel:try_send(2), false)
  t.equal(channel:recv(), 1)
  t.equal({ channel:recv(), rt.wait(channel), channel:try_recv() }, {})
end)

t.case("close wakes receivers with nil and senders with an error", function()
  local empty, full = rt.channel(), rt.channel(1)
  full:send("kept")
  local receivers = rt.all { function() return empty:recv() == nil end, function() return empty:recv() == nil end }
  local sender = rt.spawn(full.send, full, "lost")
  empty:close()
  full:close()
  t.raises("closed", rt.wait, sender)
  t.equal(rt.wait(receivers), { true, true })
  t.equal(drain(full), { "kept" })
end)

t.case("each waits for values, passes false, and ends at close", function()
  local channel = rt.channel(1)
  rt.spawn(function()
    local _ <close> = channel
    for _, value in ipairs { 1, false, 3 } do
      rt.wait(0.1)
      channel:send(value)
    end
  end)
  for value in channel:each() do t.log(value) end
  t.logged("1 false 3")
end)

t.case("a receiver killed before or after its wake-up takes no value", function()
  local channel = rt.channel()
  rt.spawn(channel.recv, channel):kill()
  local woken = rt.spawn(channel.recv, channel)
  channel:send(1)
  channel:send(2)
  woken:kill()
  rt.wait()
  t.equal(drain(channel), { 1, 2 })
end)

t.case("the value of a killed receiver goes to the next, even once the channel is closed", function()
  for _, closed in ipairs { false, true } do
    local channel = rt.channel()
    local first, second = rt.spawn(channel.recv, channel), rt.spawn(channel.recv, channel)
    channel:send("value")
    if closed then channel:close() end
    first:kill()
    t.equal(rt.wait(second), "value")
  end
end)

t.case("a value is neither lost nor doubled when try_recv overtakes a woken receiver", function()
  local channel = rt.channel()
  local receiver = rt.spawn(channel.recv, channel)
  channel:send(1)
  local taken = channel:try_recv()
  rt.wait()
  channel:send(2)
  local received = rt.wait(receiver)
  t.equal((taken or channel:try_recv()) + received, 3)
  t.equal(#channel, 0)
end)

t.case("a sender killed while it waits sends nothing, and the next takes its place", function()
  local channel = rt.channel(1)
  channel:send(1)
  local killed = rt.spawn(channel.send, channel, 2)
  rt.spawn(channel.send, channel, 3)
  killed:kill()
  t.equal({ channel:recv(), channel:recv(), #channel }, { 1, 3, 0 })
end)

t.case("an entry that loses a race takes no value", function()
  local a, b = rt.channel(), rt.channel()
  local race = rt.race { a, b }
  a:send("a")
  b:send("b")
  t.equal({ rt.wait(race) }, { 1, "a" })
  a:send("again")
  t.equal({ rt.wait(rt.race { b, a }) }, { 1, "b" })
  t.equal(rt.wait(rt.timeout(0.1, b)), false)
  b:send("late")
  rt.wait()
  t.equal({ drain(a), drain(b) }, { { "again" }, { "late" } })
end)

t.case("a value that arrives as a timeout ends is delivered or kept", function()
  local channel = rt.channel()
  for _, send_first in ipairs { true, false } do
    if send_first then rt.after(0.1, channel.send, channel, "v") end
    local timeout = rt.timeout(0.1, channel)
    if not send_first then rt.after(0.1, channel.send, channel, "v") end
    local _, value = rt.wait(timeout)
    rt.wait()
    t.equal({ value or channel:try_recv(), #channel }, { "v", 0 })
  end
end)

t.case("a callback can send and receive while that needs no wait", function()
  local channel = rt.channel(1)
  rt.wait(rt.after(0, function()
    channel:send(1)
    t.refuses(channel.send, channel, 2)
    t.equal(channel:try_recv(), 1)
    t.refuses(channel.recv, channel)
  end))
  t.equal(#channel, 0)
end)

t.case("many senders and receivers, some killed, deliver each value once", "--seed 3", function()
  local channel, total, seen = rt.channel(3), t.big(5000), {}
  local function consume()
    for value in channel:each() do
      assert(not seen[value])
      seen[value] = true
      if math.random(3) == 1 then rt.wait() end
    end
  end
  local consumers, senders = rt.scope(), rt.scope()
  for i = 1, total do senders:spawn(channel.send, channel, i) end
  while senders:count() > 0 or #channel > 0 do
    consumers:spawn({ key = "c" .. math.random(5), segment = t.segments[math.random(5)] }, consume)
    rt.wait(math.random(2) == 1 and rt.late_update or rt.next_frame)
  end
  channel:close()
  rt.wait(consumers)
  for i = 1, total do assert(seen[i], i) end
end)
