-- Signals and promises.
local rt = require "corort"
local t = require "harness"

t.case("fire wakes those waiting at that moment, in order, with its values", function()
  local signal = rt.signal()
  local function waiter(label) t.log(label, rt.wait(signal)) end
  signal:fire("too early")
  for i = 1, 3 do rt.spawn(waiter, i) end
  signal:fire("a", nil)
  rt.spawn(waiter, "too late")
  rt.wait()
  t.logged("1:a:nil 2:a:nil 3:a:nil")
end)

t.case("a loop of waits misses a second fire in a pass, and listen does not", function()
  local signal = rt.signal()
  local heard = signal:listen()
  rt.spawn(function()
    while true do t.log(rt.wait(signal)) end
  end)
  signal:fire(1, "more")
  signal:fire(2)
  signal:fire()
  signal:fire(false)
  rt.wait()
  t.logged("1:more")
  t.equal({ #heard, heard:recv(), heard:recv(), heard:recv(), heard:recv() }, { 4, 1, 2, true, false })
  signal:fire(nil)
  t.equal(heard:try_recv(), true)
end)

t.case("a listener stops when it is closed, or its owner is killed", function()
  local signal = rt.signal()
  local owner = rt.spawn(signal.listen, signal)
  local owned, mine = rt.wait(owner), signal:listen()
  signal:fire("kept")
  owner:kill()
  mine:close()
  signal:fire("dropped")
  for _, channel in ipairs { owned, mine } do
    t.equal(channel:recv(), "kept")
    t.equal(channel:recv(), nil)
  end
end)

t.case("a listener keeps what is fired while its owner is paused", function()
  local signal = rt.signal()
  local task = rt.spawn(function()
    for value in signal:listen():each() do t.log(value) end
  end)
  task:pause()
  signal:fire(1)
  signal:fire(2)
  task:resume()
  t.frames(2)
  t.logged("1 2")
end)

t.case("connections run inside fire, in order, except while paused", function()
  local signal, scope = rt.signal(), rt.scope()
  local first = signal:connect(function(...) t.log("a", ...) end)
  scope:connect(signal, function(...) t.log("b", ...) end)
  signal:fire(1, nil)
  t.logged("a:1:nil b:1:nil")
  first:pause()
  scope:pause()
  signal:fire(2)
  first:resume()
  scope:resume()
  rt.wait()
  signal:fire(3)
  first:kill()
  signal:fire(4)
  t.logged("a:3 b:3 b:4")
end)

t.case("a connection killed during a fire is not called, and one made during it waits for the next", function()
  local signal = rt.signal()
  local first, second
  first = signal:connect(function()
    t.log("first")
    first:kill()
    second:kill()
    signal:connect(t.logger("new"))
  end)
  second = signal:connect(t.logger("second"))
  signal:connect(t.logger("third"))
  signal:fire()
  t.logged("first third")
  signal:fire()
  t.logged("third new")
end)

t.case("a task that starts to wait during a fire is not woken by it", function()
  local signal = rt.signal()
  local connection = signal:connect(function() rt.spawn(function() t.log(rt.wait(signal)) end) end)
  signal:fire("first")
  connection:kill()
  signal:fire("second")
  rt.wait()
  t.logged("second")
end)

t.case("a connection may fire its own signal", function()
  local signal = rt.signal()
  signal:connect(function(n)
    t.log("a", n)
    if n < 2 then signal:fire(n + 1) end
  end)
  signal:connect(function(n) t.log("b", n) end)
  rt.spawn(function() t.log("waiter", rt.wait(signal)) end)
  signal:fire(1)
  rt.wait()
  t.logged("a:1 a:2 b:2 b:1 waiter:1")
end)

t.case("an error in a connection is reported and reaches neither the firer nor the others", function()
  local signal = rt.signal()
  signal:connect(error)
  signal:connect(t.log)
  signal:fire("boom")
  t.logged("boom")
  rt.wait()
  t.reported("boom")
end)

t.case("a connection may kill the task that fires", function()
  local signal = rt.signal()
  signal:connect(function(task) task:kill() end)
  signal:connect(t.logger("second"))
  rt.spawn(function()
    signal:fire(rt.current())
    t.log("runs-on")
    rt.wait()
    t.log("never")
  end)
  t.frames(2)
  t.logged("second runs-on")
end)

t.case("the first of resolve, reject and cancel counts", function()
  local resolved, rejected, cancelled = rt.promise(), rt.promise(), rt.promise()
  t.equal(resolved:status(), "running")
  resolved:resolve(1, nil)
  rejected:reject("boom")
  cancelled:cancel()
  for _, promise in ipairs { resolved, rejected, cancelled } do
    promise:resolve(2)
    promise:reject("second")
    promise:cancel()
    promise:on_end(t.log)
    t.log(promise:join())
    t.log(promise:status())
  end
  t.logged("done:1:nil done:1:nil done failed:boom failed:boom failed cancelled cancelled cancelled")
  t.raises("boom", rt.wait, rejected)
  t.raises("cancelled", rt.wait, cancelled)
end)

t.case("any number may wait for a promise, at any time", function()
  local promise = rt.promise()
  for i = 1, 3 do rt.spawn(function() t.log(i, rt.wait(promise)) end) end
  promise:on_end(t.log)
  promise:resolve("x")
  t.frames(10)
  t.log(rt.wait(promise))
  t.logged("done:x 1:x 2:x 3:x x")
end)

t.case("a rejection that nothing waits for in its frame is reported once", function()
  local value, promise = {}, rt.promise()
  promise:reject(value)
  rt.wait()
  assert(t.reported().error == value)
  assert(select(2, pcall(rt.wait, promise)) == value)
end)

t.case("a promise outlives its maker and is no work", function()
  local promise
  rt.spawn(function()
    promise = rt.promise()
    t.forever()
  end):kill()
  rt.kill_all()
  t.equal({ promise:status(), rt.root:count() }, { "running", 2 })
end)

t.case("a long chain of promises settled from on_end does not overflow the stack", function()
  local first = rt.promise()
  local last = first
  for _ = 1, t.big(20000) do
    local following = rt.promise()
    last:on_end(function() following:resolve() end)
    last = following
  end
  first:resolve()
  t.frames(2)
  t.equal(last:status(), "done")
end)

t.case("a fire for a scope keeps the signal's order, whether the scope or the signal has more in it", function()
  for _, sizes in ipairs { { 3, 200, 0 }, { 40, 400, 0 }, { 40, 3, 500 }, { 1, 0, 0 } } do
    local inside, outside, idle = table.unpack(sizes)
    local signal, other, scope = rt.signal(), rt.signal(), rt.scope()
    local owners, heard, expected = { scope, scope:scope(), scope:scope():scope() }, {}, {}
    local function hear(name) heard[#heard + 1] = name end
    for _ = 1, outside do
      signal:connect(function() hear "outside" end)
      rt.spawn(function() hear(rt.wait(signal)) end)
    end
    for _ = 1, idle do scope:after(99, t.nothing) end
    for i = 1, inside do
      local owner = owners[math.random(3)]
      owner:connect(signal, t.nothing):kill()
      owner:connect(other, hear)
      owner:spawn(function() hear(rt.wait(other)) end)
      owner:connect(signal, function(value) hear(value .. i) end)
      owner:spawn(function() hear(rt.wait(signal) .. -i) end)
      expected[i], expected[inside + i] = "x" .. i, "x" .. -i
    end
    scope:fire(signal, "x")
    t.frames(2)
    t.equal(heard, expected)
    heard = {}
    for _ = 1, 2 * outside do signal:connect(t.nothing):kill() end -- The list is pruned, so positions change.
    scope:fire(signal, "x")
    t.equal(heard, { table.unpack(expected, 1, inside) })
    scope:kill()
  end
end)
