-- all, race, any, timeout and shield.
local rt = require "corort"
local t = require "harness"

local function loser(label)
  return function()
    local _ <close> = t.closer(t.logger(label))
    t.forever()
  end
end

t.case("all lists each entry's first result, in entry order", function()
  local promise, signal, channel = rt.promise(), rt.signal(), rt.channel()
  local all = rt.all {
    t.returns_after(0.5, "function", "dropped"), rt.spawn(t.returns_after(0.1, "handle")), promise, signal, channel,
    0.2, rt.when(function() return rt.frame_count() > 3 and "when" end), rt.scope(),
    { await = function() return promise end }, function() return false end,
  }
  signal:fire("signal")
  channel:send("channel")
  promise:resolve("promise")
  t.equal(rt.wait(all), { "function", "handle", "promise", "signal", "channel", nil, "when", nil, "promise", false })
  t.equal(rt.frame_count(), 30)
end)

t.case("a combinator starts at once and counts as a task", function()
  local all = rt.all { t.logger("a"), t.logger("b"), 1 }
  t.logged("a b")
  t.equal({ all:status(), rt.stats().tasks, rt.root:count() }, { "running", 3, 3 })
end)

t.case("empty and bad lists", function()
  t.equal(rt.wait(rt.all {}), {})
  t.refuses(rt.race, {})
  t.refuses(rt.any, {})
  t.refuses(rt.all)
  t.refuses(rt.timeout, "soon", 1)
  t.refuses(rt.shield, "soon")
  t.raises("string", function() rt.wait(rt.all { t.forever, "soon" }) end)
  t.equal(rt.stats().tasks, 2)
end)

t.case("the first failure fails all, race and timeout, and kills the rest before the waiter resumes", function()
  local value = {}
  for _, combine in ipairs { rt.all, rt.race } do
    local combinator = combine { loser("function"), t.fails_after(0.1, value), rt.spawn(loser("handle")) }
    assert(select(2, pcall(rt.wait, combinator)) == value)
    t.equal({ combinator:status(), rt.stats().tasks }, { "failed", 2 })
  end
  assert(select(2, pcall(rt.wait, rt.timeout(1, t.fails_after(0.1, value)))) == value)
end)

t.case("a failure under a combinator that nothing waits for is reported once", function()
  rt.all { rt.race { t.fails_after(0, "boom"), 9 }, 9 }
  t.frames(3)
  t.reported("boom")
end)

t.case("race gives the index and results, once the losers are closed", function()
  local timer = rt.after(9, t.nothing)
  local results = table.pack(rt.wait(rt.race { loser("closed"), t.returns_after(0.1, "a", nil), timer }))
  t.equal(results, { 2, "a", nil, n = 3 })
  t.logged("closed")
  t.equal({ timer:status(), rt.frame_count() }, { "cancelled", 6 })
end)

t.case("a loser due in the same pass does not run", function()
  local function runner(label)
    return function()
      rt.wait(0.1)
      t.log(label)
    end
  end
  t.equal(rt.wait(rt.race { runner("a"), runner("b") }), 1)
  t.logged("a")
  t.equal(rt.wait(rt.race { 0.009, 0.002, 0.002 }), 2)
end)

t.case("entries after one that has ended are not started, and handles among them are killed", function()
  local done = rt.spawn(function() return "x" end)
  for _, combine in ipairs { rt.race, rt.any } do
    for _, winner in ipairs { done, function() return "x" end } do
      local handle = rt.spawn(t.forever)
      local combinator = combine { loser("closed"), winner, t.logger("never"), rt.when(t.logger("never")), handle }
      t.equal({ rt.wait(combinator) }, { 2, "x" })
      t.logged("closed")
      t.equal(handle:status(), "cancelled")
    end
  end
  t.equal(rt.frame_count(), 0)
end)

t.case("any passes over failures and cancellations", function()
  local cancelled = rt.promise()
  cancelled:cancel()
  local any = rt.any { error, t.fails_after(0, "a"), cancelled, t.returns_after(0.1, "won"), loser("closed") }
  t.equal({ rt.wait(any) }, { 4, "won" })
  t.logged("closed")
end)

t.case("any fails if all do", function()
  t.contains(t.raises("first", rt.wait, rt.any { t.fails_after(0, "first"), t.fails_after(0.1, "second") }), "second")
  local last = {}
  assert(select(2, pcall(rt.wait, rt.any { t.fails_after(0.1, last), t.fails_after(0, {}) })) == last)
end)

t.case("timeout gives true and the results, or false", function()
  t.equal({ rt.wait(rt.timeout(1, t.returns_after(0.1, "a", "b"))) }, { true, "a", "b" })
  t.equal(table.pack(rt.wait(rt.timeout(0.1, loser("closed")))), { false, n = 1 })
  t.logged("closed")
  t.equal(rt.frame_count(), 12)
  t.equal({ rt.wait(rt.timeout(0, function() return "now" end)) }, { true, "now" })
  t.equal(t.frames_for(rt.timeout(0, rt.signal())), 1)
  t.equal(rt.wait(rt.timeout(math.huge, 0.1)), true)
  t.equal({ rt.stats().tasks, rt.stats().timers }, { 2, 0 })
end)

t.case("a cancelled entry cancels all, race and timeout", function()
  for _, combine in ipairs { rt.all, rt.race, function(list) return rt.timeout(9, list[1]) end } do
    local entry = rt.spawn(t.forever)
    local combinator = combine { entry, t.forever }
    entry:kill()
    t.equal({ combinator:join() }, { "cancelled" })
    t.equal(rt.stats().tasks, 2)
  end
end)

t.case("a cancelled tween is an entry that ends with false", function()
  local tween = rt.tween({ x = 0 }, 1, { x = 1 })
  local all = rt.all { tween }
  tween:kill()
  t.equal(rt.wait(all), { false })
end)

t.case("killing a combinator, or its owner, kills its functions and handles", function()
  local handle = rt.spawn(loser("handle"))
  rt.all { handle }:kill()
  t.logged("handle")
  handle = rt.spawn(loser("handle"))
  rt.spawn(function() rt.wait(rt.race { rt.all { rt.timeout(9, handle) } }) end):kill()
  t.logged("handle")
  rt.any { loser("first"), loser("second") }:kill()
  t.logged("second first")
end)

t.case("scopes, promises and shielded handles are only watched", function()
  local scope, promise, task = rt.scope(), rt.promise(), rt.spawn(t.returns_after(1, "result"))
  scope:spawn(t.forever)
  t.equal(rt.wait(rt.race { scope, promise, rt.shield(task), 0.1 }), 4)
  rt.all { scope, promise, rt.shield(task) }:kill()
  t.equal({ scope:count(), promise:status(), task:status() }, { 1, "running", "running" })
  t.equal({ rt.wait(rt.timeout(9, rt.shield(task))) }, { true, "result" })
end)

t.case("a shielded task that fails after its race is reported", function()
  rt.wait(rt.timeout(0.1, rt.shield(rt.spawn(t.fails_after(0.2, "boom")))))
  rt.wait(0.2)
  t.reported("boom")
end)

t.case("what a finished entry started lives on", function()
  local _, timer = rt.wait(rt.race { function() return rt.after(0.1, t.nothing) end, 9 })
  t.equal(timer:join(), "done")
end)

t.case("what a finished entry started lives on after the entry's task is collected", function()
  local timer
  local both = rt.all { function() timer = rt.after(9, t.nothing) end, 1 }
  while both:status() == "running" do
    collectgarbage()
    rt.scope() -- a new loose node moves the sweep on
    rt.wait()
  end
  t.equal(timer:status(), "running")
  timer:kill()
end)

t.case("a lost race leaves nothing that could wake its waiter later", function()
  local signal, promise = rt.signal(), rt.promise()
  rt.wait(rt.race { signal, promise, rt.when(t.logger("asked")), 0.5, rt.frames(9), rt.late_update })
  t.logged("asked asked")
  signal:fire()
  promise:resolve()
  t.equal(t.frames_for(1), 60)
  t.logged("")
end)

t.case("one thing may be several entries", function()
  local task, signal, channel = rt.spawn(t.returns_after(0, "x")), rt.signal(), rt.channel()
  local all, race = rt.all { task, task, signal, signal, channel, channel }, rt.race { signal, signal }
  signal:fire("s")
  channel:send(1)
  channel:send(2)
  t.equal(rt.wait(all), { "x", "x", "s", "s", 1, 2 })
  t.equal({ rt.wait(race) }, { 1, "s" })
end)

t.case("the list may change after the call", function()
  local list = { t.returns_after(0.1, "a"), t.returns_after(0.2, "b") }
  local all = rt.all(list)
  list[1], list[2] = nil, nil
  collectgarbage()
  t.equal(rt.wait(all), { "a", "b" })
end)

t.case("pausing a combinator pauses its functions and holds its result", function()
  local signal = rt.signal()
  local race = rt.race { t.returns_after(0.1), signal }
  race:pause()
  t.frames(20)
  signal:fire("held")
  t.frames(2)
  t.equal(race:status(), "paused")
  race:resume()
  t.equal({ rt.wait(race) }, { 2, "held" })
end)

t.case("an entry may kill the combinator's owner while it is being started", function()
  local task = rt.spawn(function()
    local me = rt.current()
    t.log(rt.all { loser("closed"), function() me:kill() end, t.logger("never") }:status())
  end)
  t.logged("closed cancelled")
  t.equal(task:status(), "cancelled")
end)

t.case("an entry may end an earlier one while it is being started", function()
  local signal = rt.signal()
  local race = rt.race {
    signal,
    function()
      signal:fire("x")
      t.forever()
    end,
    t.logger("never"),
  }
  t.equal({ rt.wait(race) }, { 1, "x" })
  t.logged("")
end)

t.case("a task may race its own handle and lose", function()
  local task = rt.spawn(function()
    rt.wait(rt.race { rt.current(), 0.1 })
    t.log("never")
  end)
  t.equal(task:join(), "cancelled")
  t.logged("")
end)

t.case("wide and deeply nested combinators", function()
  local entries = {}
  for i = 1, t.big(50000) do entries[i] = t.returns_after(0, i) end
  local results = rt.wait(rt.all(entries))
  for i = 1, #entries do assert(results[i] == i) end
  local function nest(innermost)
    for _ = 1, t.big(20000) do innermost = rt.all { innermost } end
    return innermost
  end
  t.equal(nest(rt.after(0, t.nothing)):join(), "done")
  local timer = rt.after(9, t.nothing)
  nest(timer):kill()
  t.equal(timer:status(), "cancelled")
end)
