-- Named entries, all_settled, as_completed, semaphores, and fires and listeners with options.
local rt = require "corort"
local t = require "harness"

local function killed_after(seconds, handle)
  rt.after(seconds, handle.kill, handle)
  return handle
end

t.case("entries start in list order and then by name, and results keep their keys", function()
  local entries, expected = {}, {}
  for _, key in ipairs { "b", 2, "a\0z", "B", "a", 1, "ab", "" } do
    expected[key] = key
    entries[key] = function()
      t.log(("%q"):format(key))
      return key
    end
  end
  t.equal(rt.wait(rt.all(entries)), expected)
  t.logged([[1 2 "" "B" "a" "a\0z" "ab" "b"]])
end)

t.case("race and any give the key, and a named function is a named task", function()
  t.equal({ rt.wait(rt.race { 2, quick = t.returns_after(1, "x", "y") }) }, { "quick", "x", "y" })
  t.equal(rt.wait(rt.race { 1, quick = 1 }), 1)
  t.equal(rt.wait(rt.any { disk = t.fails_after(0, "no"), net = 1 }), "net")
  local problem = t.raises("all 2", rt.wait, rt.any { t.fails_after(0, "one"), net = t.fails_after(0, "down") })
  t.contains(problem, "1: one", "net: down")
  rt.all { music = t.forever }
  t.contains(rt.dump(), 'task "music"')
end)

t.case("a bad entry is named, and nothing starts", function()
  for _, combine in ipairs { rt.all, rt.race, rt.any, rt.all_settled, rt.as_completed } do
    local problem = t.raises('entry "map" of rt.', function() combine { t.logger "ran", map = "cave" } end)
    t.contains(problem, t.here(-1))
    t.raises("entry 2 of", combine, { 1, true, map = 1 })
    t.raises("no nil in it", combine, { [2] = 1, map = 1 })
    t.raises("no nil in it", combine, { [true] = 1 })
    t.refuses(combine)
  end
  t.logged("")
end)

t.case("a cancelled tween is no success for any, however it is wrapped", function()
  local function cut() return killed_after(0.1, rt.tween({ x = 0 }, 5, { x = 1 })) end
  t.equal(rt.wait(rt.any { cut(), rt.shield(cut()), rt.skippable(cut()), { await = cut }, 1 }), 5)
  local gone = cut()
  rt.wait(gone)
  t.raises("1: cancelled", rt.wait, rt.any { gone })
  t.equal({ rt.wait(rt.any { gone, rt.tween({ x = 0 }, 0.1, { x = 1 }) }) }, { 2, true })
  t.equal({ rt.wait(rt.all { cut() }), rt.wait(rt.race { cut() }) }, { { false }, 1, false })
  t.equal({ rt.wait(rt.timeout(1, cut())) }, { true, false })
end)

t.case("all_settled keeps every outcome, and reports none", function()
  local problem, refused = {}, rt.promise()
  rt.after(0.1, refused.reject, refused, "refused")
  local results = rt.wait(rt.all_settled {
    t.fails_after(rt.continue, problem), t.returns_after(0.2, 7, 8), killed_after(0.1, rt.spawn(t.forever)), 0.3,
    promise = refused, tween = killed_after(0.1, rt.tween({ x = 0 }, 5, { x = 1 })),
  })
  t.equal(results, {
    { status = "failed", error = problem }, { status = "done", value = 7 }, { status = "cancelled" },
    { status = "done" }, promise = { status = "failed", error = "refused" }, tween = { status = "cancelled" },
  })
  assert(results[1].error == problem)
  t.equal({ rt.frame_count(), rt.wait(rt.all_settled {}) }, { 18, {} })
end)

t.case("all_settled is listed, and kills its entries when it is killed", function()
  local own, shielded = rt.spawn(t.forever), rt.spawn(t.forever)
  local settled = rt.all_settled { own, rt.shield(shielded) }
  t.equal(t.row(settled).kind, "all_settled")
  settled:kill()
  t.equal({ own:status(), shielded:status() }, { "cancelled", "running" })
end)

t.case("as_completed gives each result as it comes, also while the body waits", function()
  local signal = rt.signal()
  rt.after(0.3, signal.fire, signal, "fired")
  local entries = { t.returns_after(0.5, "a", "b"), signal, rt.continue, time = 0.2, late = t.returns_after(2, "z") }
  for key, first, second in rt.as_completed(entries) do
    t.log(rt.frame_count(), key, first, second)
    if key == "time" then rt.wait(1) end
  end
  t.logged("0:3:nil:nil 12:time:nil:nil 72:2:fired:nil 72:1:a:b 120:late:z:nil")
  for _ in rt.as_completed {} do error "there are none" end
end)

t.case("as_completed limits only functions, and starts the next as soon as one ends", function()
  local function load(seconds)
    return function()
      t.log(rt.frame_count())
      rt.wait(seconds)
    end
  end
  for key in rt.as_completed({ load(0.5), load(0.1), load(0.2), load(0.1), 0.05 }, { limit = 2 }) do
    if key == 5 then rt.wait(1) end
  end
  t.logged("0 0 6 18")
  local many, count = { load(0) }, 0
  for i = 2, t.big(2000) do many[i] = t.nothing end
  for _ in rt.as_completed(many, { limit = 1 }) do count = count + 1 end
  t.equal(count, #many)
end)

t.case("leaving as_completed in any way kills the rest, but not what a finished entry left", function()
  local function lasting()
    rt.finally(t.log)
    t.forever()
  end
  local leftover, handle = nil, rt.spawn(t.forever)
  local entries = { lasting, function()
    leftover = rt.spawn(t.forever)
    rt.wait()
  end, lasting, t.logger "never", handle }
  for key in rt.as_completed(entries, { limit = 2 }) do
    if key then break end
  end
  t.logged("cancelled cancelled")
  t.equal({ handle:status(), leftover:status() }, { "cancelled", "running" })
  rt.spawn(function()
    for _ in rt.as_completed({ lasting, t.logger "never" }, { limit = 1 }) do t.log "result" end
  end):kill()
  t.logged("cancelled")
end)

t.case("a failure or cancellation raises in as_completed, in its turn and only there", function()
  local rest = rt.spawn(t.forever)
  local function consume(entries)
    for key in rt.as_completed(entries) do
      t.log(key)
      rt.wait(1)
    end
  end
  t.equal(t.raises("no file", consume, { 0.1, 0.2, t.fails_after(0.3, "no file"), rest }), "no file")
  t.logged("1 2")
  t.equal(rest:status(), "cancelled")
  t.contains(t.raises('entry "map"', consume, { map = killed_after(0.1, rt.spawn(t.forever)) }), "flow_test.lua")
end)

t.case("a failure that as_completed never got to is reported", function()
  for key in rt.as_completed { 0.1, t.fails_after(0.2, "unseen") } do
    rt.wait(1)
    if key then break end
  end
  t.frames(2)
  t.reported("unseen")
end)

t.case("built-in Lua names the caller's line", function()
  t.contains(select(2, pcall(function() rt.as_completed({}, { limit = 0 }) end)), t.here() .. ": the option limit")
  t.contains(select(2, pcall(function() rt.semaphore(1.5) end)), t.here() .. ": rt.semaphore")
  t.raises("unknown option", rt.as_completed, {}, { most = 1 })
  t.raises("table of options", rt.as_completed, {}, 2)
  for _, count in ipairs { 0, -1, 0 / 0, "2" } do t.raises("whole number", rt.semaphore, count) end
  t.raises("colon", rt.semaphore(1).acquire)
  local looper = rt.spawn(function() for _ in rt.as_completed { t.forever } do t.log "result" end end)
  t.contains(t.row(looper).at, t.here(-1))
  for _, row in ipairs(rt.tasks()) do t.lacks(row.started_at .. row.at, "as_completed") end
end)

t.case("a semaphore serves in order, and nobody slips in ahead of one that was woken", function()
  local tokens = rt.semaphore(2)
  local one, two = tokens:acquire(), tokens:try_acquire()
  for name = 1, 4 do
    rt.spawn(function()
      local _ <close> = tokens:acquire()
      t.log(name, rt.frame_count())
      rt.wait(0.5)
    end)
  end
  one:close()
  one:close()
  t.equal(tokens:try_acquire(), nil)
  rt.wait(0.25)
  two:close()
  local _ <close> = tokens:acquire()
  t.logged("1:0 2:15 3:30 4:45")
  t.equal(rt.frame_count(), 60)
end)

t.case("a permit comes back however its task ends, and only once", function()
  local tokens, kept = rt.semaphore(1), nil
  local function holder(ending)
    return function()
      kept = tokens:acquire()
      ending()
    end
  end
  rt.spawn(holder(t.nothing))
  rt.spawn(holder(error)):join()
  rt.spawn(holder(t.forever)):kill()
  rt.spawn(function() assert(tokens:try_acquire()) end)
  kept:close()
  assert(tokens:try_acquire())
  t.equal(tokens:try_acquire(), nil)
  t.frames(2)
  t.reported()
end)

t.case("a task that ends gives back the permits that it still has, newest first", function()
  local permits = {}
  local holder = rt.spawn(function()
    for name = 1, 5 do
      local tokens = rt.semaphore(1)
      permits[name] = tokens:acquire()
      rt.root:spawn(function() t.log(name, tokens:acquire() ~= nil) end)
    end
    t.forever()
  end)
  permits[1]:close()
  permits[3]:close()
  holder:kill()
  rt.wait()
  t.logged "1:true 3:true 5:true 4:true 2:true"
  t.raises("colon", permits[1].close)
end)

t.case("a permit that an entry returns goes to the waiting task, so a wait for one can have a time limit", function()
  local tokens, other, began = rt.semaphore(1), rt.semaphore(1), rt.frame_count()
  local function acquire()
    other:acquire():close()
    local permit = tokens:acquire()
    other:try_acquire()
    return "got", permit
  end
  local function attack(name, patience)
    return function()
      local in_time, _, permit = rt.wait(rt.timeout(patience, acquire))
      t.log(name, in_time, rt.frame_count() - began)
      if in_time then rt.wait(1) end
      if name == "a" then permit:close() end
    end
  end
  rt.wait(rt.all { attack("a", 5), attack("b", 5), attack("c", 1.5), attack("d", 5) })
  t.logged "a:true:0 b:true:60 c:false:90 d:true:120"
  assert(other:try_acquire() and tokens:try_acquire() and not tokens:try_acquire())
end)

t.case("a race keeps only the winner's permit, and an all keeps every one", function()
  local left, right = rt.semaphore(1), rt.semaphore(1)
  local entries = { function() return left:acquire() end, function() return right:acquire() end }
  rt.spawn(function()
    local _, _ = left:acquire(), right:acquire()
    rt.wait()
  end)
  local winner, permit = rt.wait(rt.race(entries))
  t.equal(({ left, right })[winner]:try_acquire(), nil)
  assert(({ right, left })[winner]:try_acquire()):close()
  permit:close()
  for _, combine in ipairs { rt.all, rt.all_settled } do
    rt.wait(rt.spawn(function()
      rt.wait(combine(entries))
      assert(not left:try_acquire() and not right:try_acquire())
    end))
  end
  assert(left:try_acquire() and right:try_acquire())
end)

t.case("a permit that a plain task returns comes back, and none is kept for one who timed out", function()
  local tokens = rt.semaphore(1)
  rt.spawn(tokens.acquire, tokens)
  for frames = 4, 8 do
    rt.spawn(function()
      local _ <close> = assert(tokens:try_acquire())
      rt.wait(frames / 60)
    end)
    local in_time, permit = rt.wait(rt.timeout(6 / 60, function() return tokens:acquire() end))
    if in_time then permit:close() end
    t.frames(5)
  end
  assert(tokens:try_acquire())
end)

t.case("a permit that a callback took comes back when the callback's owner is killed", function()
  local tokens, enemy = rt.semaphore(1), rt.scope()
  local function take() return tokens:try_acquire() end
  rt.wait(enemy:after(0, take)):close()
  t.equal(rt.dump { all = true }:find "permit", nil)
  rt.wait(enemy:after(0, take))
  collectgarbage()
  rt.wait(enemy)
  t.equal(tokens:try_acquire(), nil)
  enemy:kill()
  assert(tokens:try_acquire() and not tokens:try_acquire())
end)

t.case("a waiter that is killed or paused holds nobody up", function()
  local tokens, waiters = rt.semaphore(1), {}
  local permit = tokens:acquire()
  for name = 1, 4 do
    waiters[name] = rt.spawn(function()
      local _ <close> = tokens:acquire()
      t.log(name)
    end)
  end
  t.equal(rt.wait(rt.timeout(0.1, function() tokens:acquire() end)), false)
  waiters[2]:pause()
  permit:close()
  waiters[1]:kill()
  rt.wait()
  t.logged("3 4")
  waiters[2]:resume()
  t.frames(2)
  t.logged("2")
end)

t.case("a callback may try for a permit, which is its own to close, but not wait for one", function()
  local tokens = rt.semaphore(1)
  local permit = rt.wait(rt.after(0, function()
    t.raises("acquire cannot wait", tokens.acquire, tokens)
    return tokens:try_acquire()
  end))
  t.equal(tokens:try_acquire(), nil)
  permit:close()
  assert(tokens:try_acquire() and rt.semaphore(math.huge):try_acquire())
end)

t.case("a listener may take every value of a fire", function()
  local signal = rt.signal()
  local packed, plain = signal:listen { pack = true }, signal:listen { pack = false }
  signal:fire(1, nil, 3)
  signal:fire()
  t.equal({ packed:recv(), packed:recv(), plain:recv(), plain:recv() }, { { 1, nil, 3, n = 3 }, { n = 0 }, 1, true })
  t.raises("unknown option", signal.listen, signal, { packed = true })
end)

t.case("a scope's fire reaches only what is under it, and the others keep their places", function()
  local signal, menu, game = rt.signal(), rt.scope(), rt.scope()
  local function hear(scope, name)
    scope:spawn(function() t.log(name, rt.wait(signal)) end)
    scope:spawn(function()
      signal:connect(function(...) t.log(name .. " called", ...) end)
      rt.race { signal }:on_end(t.logger(name .. " raced"))
    end)
    return rt.wait(scope:spawn(signal.listen, signal))
  end
  local first, inner, last = hear(game, "first"), hear(menu:scope(), "inner"), hear(game, "last")
  menu:fire(signal, 1, 2)
  rt.wait()
  t.logged("inner called:1:2 inner raced inner:1:2")
  t.equal({ #first, #inner, #last }, { 0, 1, 0 })
  menu:kill()
  menu:fire(signal)
  game:fire(signal)
  rt.wait()
  t.logged("first called last called first raced last raced first last")
  t.raises("corort.signal", game.fire, game, {})
end)

t.case("a connection may kill the scope that is firing", function()
  local signal, menu = rt.signal(), rt.scope()
  menu:connect(signal, function() menu:kill() end)
  menu:connect(signal, t.logger "dead")
  signal:connect(t.logger "outside")
  menu:fire(signal)
  t.logged("")
end)

t.case("a listing says that time scale 0 keeps a fixed task from going on", function()
  local effects = rt.scope { unscaled = true, segment = "fixed" }
  local thaw = effects:spawn(function()
    rt.set_time_scale(0)
    rt.wait(rt.real_seconds(0.1))
  end)
  t.frames(30)
  t.contains(t.row(thaw).waiting_for, "has stopped the fixed steps")
  rt.set_time_scale(1)
  t.lacks(t.row(thaw).waiting_for, "stopped")
  rt.wait(thaw)
end)

t.case("on request, what is born cancelled is reported with its line", function()
  local dead = rt.scope()
  dead:kill()
  dead:spawn(t.nothing)
  rt.configure { report_born_cancelled = true }
  dead:spawn({ name = "bat" }, t.nothing)
  dead:after(1, t.nothing)
  rt.scope():spawn(t.nothing)
  t.frames(2)
  t.contains(t.reported('task "bat"').error, t.here(-4), "born cancelled")
  t.contains(t.reported("timer").traceback, t.here(-4))
  rt.configure { report_born_cancelled = false }
  dead:spawn(t.nothing)
  t.frames(2)
end)
