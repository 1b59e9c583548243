-- When a task that an event woke gets to run.
local rt = require "corort"
local t = require "harness"

t.case("a woken task runs later in the same pass, never inside the call that woke it", function()
  local signal, promise, channel, scope = rt.signal(), rt.promise(), rt.channel(), rt.scope()
  local task = rt.spawn(t.forever)
  scope:spawn(t.forever)
  for _, x in ipairs { signal, promise, channel, scope, task } do
    rt.spawn(function()
      pcall(rt.wait, x)
      t.log(rt.frame_count(), rt.segment())
    end)
  end
  rt.wait()
  signal:fire()
  promise:resolve()
  channel:send(1)
  scope:clear()
  task:kill()
  t.logged("")
  rt.wait(rt.late_update)
  t.logged("1:update 1:update 1:update 1:update 1:update")
end)

t.case("a task of another segment wakes in that segment's next pass", "--fps 50", function()
  local signal = rt.signal()
  for _, segment in ipairs(t.segments) do
    rt.spawn({ segment = segment }, function()
      rt.wait(signal)
      t.log(rt.segment(), rt.frame_count())
    end)
  end
  t.frames(2)
  rt.wait(rt.late_update)
  signal:fire()
  t.frames(2)
  t.logged("late:2 end_of_frame:2 fixed:3 update:3 lazy:3")
end)

t.case("a chain of wake-ups is cut after 100 links and goes on in the next pass", function()
  local start, per_frame = rt.promise(), {}
  local link = start
  for _ = 1, 250 do
    local previous = link
    link = rt.spawn(function()
      rt.wait(previous)
      per_frame[rt.frame_count()] = (per_frame[rt.frame_count()] or 0) + 1
    end)
  end
  rt.wait()
  start:resolve()
  rt.wait(link)
  t.equal(per_frame[1], 100)
  t.between(per_frame[2], 100, 101)
  t.equal(rt.frame_count(), 3)
end)

t.case("many waiters of one event are not a chain", function()
  local signal, scope = rt.signal(), rt.scope()
  for _ = 1, 1000 do scope:spawn(rt.wait, signal) end
  signal:fire()
  t.equal(t.frames_for(scope), 0)
end)

for _, segment in ipairs(t.segments) do
  t.case("tasks that wake each other cannot hang a " .. segment .. " pass", "--fps 50", function()
    local ping, pong, count = rt.channel(), rt.channel(), 0
    local function relay(from, to)
      for value in from:each() do
        count = count + 1
        to:send(value)
      end
    end
    rt.spawn({ segment = segment }, relay, ping, pong)
    rt.spawn({ segment = segment }, relay, pong, ping)
    t.frames(2)
    ping:send(true)
    t.frames(5)
    t.between(count, 4, 6 * 101)
  end)
end

t.case("a task killed between its wake-up and its turn never runs", function()
  local signal = rt.signal()
  local task = rt.spawn(function() t.log(rt.wait(signal)) end)
  signal:fire("never")
  task:kill()
  local successor = rt.spawn(t.forever)
  t.frames(2)
  t.logged("")
  t.equal(successor:status(), "running")
end)

t.case("a task that waits for itself is refused or stays killable", function()
  local task = rt.spawn(function()
    pcall(rt.wait, rt.current())
    t.forever()
  end)
  t.frames(2)
  task:kill()
  t.equal(task:status(), "cancelled")
end)
