-- Ownership and kill.
local rt = require "corort"
local t = require "harness"

local function logs_its_close(label, setup)
  return function()
    local _ <close> = t.closer(t.logger(label))
    if setup then setup() end
    t.forever()
  end
end

t.case("kill closes owned things first, newest first, before it returns", function()
  local task = rt.spawn(logs_its_close("parent", function()
    rt.spawn(logs_its_close("a", function()
      rt.spawn(logs_its_close("a1"))
      rt.spawn(logs_its_close("a2"))
    end))
    rt.after(1, t.nothing):on_end(t.logger("timer"))
    rt.scope():spawn(logs_its_close("scoped"))
    rt.spawn(logs_its_close("b"))
  end))
  task:on_end(t.log)
  task:kill()
  t.logged("b scoped timer a2 a1 a parent cancelled")
end)

t.case("kill reaches every kind of thing a task owns", function()
  local signal, outside, owned = rt.signal(), rt.scope(), nil
  rt.spawn(function()
    owned = {
      rt.spawn(t.forever), rt.defer(t.logger("deferred")), rt.after(0, t.logger("after")),
      rt.every(0, t.logger("every")), rt.tween({ x = 0 }, 1, { x = 1 }), rt.scope(), rt.race { signal },
      signal:connect(t.logger("connection")), outside:hold(), rt.work(t.nothing), rt.threaded(t.nothing),
    }
    t.forever()
  end):kill()
  for _, thing in ipairs(owned) do t.equal(thing:status(), "cancelled") end
  t.equal(outside:status(), "running")
  signal:fire()
  t.frames(2)
  t.logged("")
end)

t.case("<close> on a handle kills it", function()
  do
    local _ <close> = rt.spawn(logs_its_close("closed"))
  end
  t.logged("closed")
end)

t.case("a failure kills all the task owns", function()
  local task = rt.spawn(logs_its_close("parent", function()
    rt.spawn(logs_its_close("child"))
    rt.wait()
    error("boom")
  end))
  t.raises("boom", rt.wait, task)
  t.equal(task:status(), "failed")
  t.equal(rt.stats().tasks, 2)
end)

t.case("what a finished task owns lives on, and its handle still reaches that", function()
  local task = rt.spawn(function() return rt.spawn(logs_its_close("child")) end)
  local child = rt.wait(task)
  t.frames(2)
  t.equal({ task:status(), child:status() }, { "done", "running" })
  task:pause()
  t.equal({ task:status(), child:status() }, { "done", "paused" })
  task:kill()
  t.logged("child")
  t.equal(task:status(), "done")
end)

t.case("the order of a kill does not depend on the collector", function()
  local scope, signal = rt.scope(), rt.signal()
  scope:spawn(function() signal:connect(function() rt.spawn(logs_its_close("of the older")) end) end)
  scope:spawn(logs_its_close("newer"))
  for _ = 1, 20 do
    collectgarbage()
    rt.scope() -- a new loose node moves the sweep on
    rt.wait()
  end
  signal:fire()
  scope:kill()
  t.logged("newer of the older")
end)

t.case("a chain of successors stays within reach of a handle in its middle", function()
  local links = {}
  local function link(n)
    links[n] = rt.current()
    rt.wait()
    rt.spawn(link, n + 1)
  end
  rt.spawn(link, 1)
  t.frames(20)
  links[10]:kill()
  t.equal(links[#links]:status(), "cancelled")
end)

t.case("what a callback starts belongs to the owner of its timer, tween or connection", function()
  local signal, started, sources = rt.signal(), {}, nil
  local function start() started[#started + 1] = rt.spawn(t.forever) end
  local owner = rt.spawn(function()
    sources = { rt.after(0, start), rt.tween({ x = 0 }, 0, { x = 1 }, { on_update = start }), signal:connect(start) }
  end)
  rt.spawn(signal.fire, signal):kill()
  t.frames(2)
  for _, source in ipairs(sources) do source:kill() end
  t.equal(#started, 3)
  for _, task in ipairs(started) do t.equal(task:status(), "running") end
  owner:kill()
  for _, task in ipairs(started) do t.equal(task:status(), "cancelled") end
end)

t.case("what on_end starts belongs to whoever registered it, even one that has returned", function()
  local watched, started = rt.spawn(t.forever), nil
  local watcher = rt.spawn(function()
    watched:on_end(function() started = rt.spawn(t.forever) end)
  end)
  watched:kill()
  t.equal(started:status(), "running")
  watcher:kill()
  t.equal(started:status(), "cancelled")
end)

t.case("on_end of a killed watcher still runs, and what it starts is born cancelled", function()
  local watched = rt.spawn(t.forever)
  rt.spawn(function()
    watched:on_end(function() t.log(rt.spawn(t.logger("never")):status()) end)
    t.forever()
  end):kill()
  watched:kill()
  t.logged("cancelled")
end)

t.case("pcall and xpcall cannot stop a kill", function()
  local task = rt.spawn(function()
    while true do
      pcall(xpcall, logs_its_close("closed"), t.logger("handler"))
      t.log("survived")
    end
  end)
  task:kill()
  t.frames(2)
  t.logged("closed")
end)

t.case("cleanup cannot wait, and the cleanups after it still run", function()
  for _, wait in ipairs { rt.wait, coroutine.yield } do
    rt.spawn(function()
      local _ <close> = t.closer(t.logger("outer"))
      local _ <close> = t.closer(function()
        wait(0)
        t.log("never")
      end)
      rt.finally(function() wait(0) end)
      t.forever()
    end):kill()
    t.logged("outer")
    t.frames(2)
    t.logged("")
    t.reported()
    t.reported()
  end
end)

t.case("a task that kills itself is cancelled at once and closed at its next wait", function()
  local resolved, stocked = rt.promise(), rt.channel()
  resolved:resolve()
  stocked:send("kept")
  for _, wait in ipairs {
    rt.wait, coroutine.yield, function() pcall(rt.wait, 1) end, function() rt.wait(rt.continue) end,
    function() coroutine.yield(rt.continue) end, function() rt.wait(rt.frames(0)) end,
    function() rt.wait(rt.budget(9)) end, function() rt.wait(resolved) end, function() resolved:join() end,
    function() rt.wait_until(os.time) end, function() stocked:recv() end, function() rt.wait(rt.scope()) end,
  } do
    rt.spawn(function()
      local _ <close> = t.closer(t.logger("closed"))
      rt.current():kill()
      t.log(rt.current():status())
      wait()
      t.log("never")
    end)
    t.logged("cancelled closed")
  end
  t.equal(stocked:try_recv(), "kept")
end)

t.case("a task that kills itself and returns stays cancelled", function()
  local task = rt.spawn(function()
    rt.finally(t.log)
    rt.current():kill()
    return "result"
  end)
  t.equal({ task:join() }, { "cancelled" })
  t.logged("cancelled")
end)

t.case("a child that kills its running parent lets both run on to their waits", function()
  local parent = rt.spawn(logs_its_close("parent-closed", function()
    local me = rt.current()
    rt.spawn(logs_its_close("sibling-closed"))
    rt.spawn(logs_its_close("child-closed", function()
      me:kill()
      t.log("child-on")
    end))
    t.log("parent-on")
  end))
  t.logged("sibling-closed child-on child-closed parent-on parent-closed")
  t.equal(parent:status(), "cancelled")
end)

t.case("what a killed owner would own is born cancelled, and a live scope works as usual", function()
  local live, signal, box, never = rt.scope(), rt.signal(), { x = 0 }, t.logger("never")
  local function start_things()
    for _, thing in ipairs {
      rt.spawn(never), rt.defer(never), rt.after(0, never), rt.every(0, never), rt.tween(box, 0, { x = 1 }),
      rt.scope(), signal:connect(never), rt.all { never }, rt.timeout(1, never), live:hold(), rt.work(print, "never"),
    } do
      t.equal(thing:status(), "cancelled")
    end
    live:spawn(t.log, "live")
  end
  rt.spawn(function()
    local _ <close> = t.closer(start_things)
    rt.finally(start_things)
    t.forever()
  end):kill()
  rt.spawn(function()
    rt.current():kill()
    start_things()
  end)
  signal:fire()
  t.frames(2)
  t.logged("live live live")
  t.equal(box.x, 0)
end)

t.case("kill_all spares only services, the caller and the tasks above it", function()
  local service = rt.service("library"):spawn(t.forever)
  local doomed = { rt.after(1, t.nothing), rt.tween({ x = 0 }, 1, { x = 1 }), rt.work(t.nothing), rt.all { 1 } }
  for _, segment in ipairs(t.segments) do
    table.insert(doomed, rt.group("g"):spawn({ segment = segment }, t.forever))
  end
  t.equal(rt.wait(rt.scope():spawn(function()
    table.insert(doomed, rt.spawn(t.forever))
    rt.kill_all()
    rt.wait()
    return "spared"
  end)), "spared")
  for _, handle in ipairs(doomed) do t.equal(handle:status(), "cancelled") end
  t.equal(service:status(), "running")
  service:kill()
end)

t.case("kill_all with a segment leaves the others", function()
  local handles = {}
  for _, segment in ipairs(t.segments) do
    handles[rt.spawn({ segment = segment }, t.forever)] = segment
    handles[rt.every({ segment = segment }, 1, t.nothing)] = segment
    handles[rt.tween({ x = 0 }, 9, { x = 1 }, { segment = segment })] = segment
  end
  t.frames(3)
  local killed = {}
  for _, target in ipairs(t.segments) do
    rt.kill_all(target)
    killed[target] = true
    for handle, segment in pairs(handles) do t.equal(handle:is_active(), not killed[segment]) end
  end
end)

t.case("kill_all leaves scopes usable", function()
  local scope = rt.scope()
  scope:spawn(t.forever)
  rt.kill_all()
  t.equal({ scope:count(), scope:spawn(t.forever):status() }, { 0, "running" })
end)

t.case("no waiter is stranded when what it waits for dies", function()
  local doomed, promise, channel = rt.scope(), rt.promise(), rt.channel()
  local task = doomed:spawn(function()
    local _ <close> = channel
    rt.finally(function() promise:cancel() end)
    t.forever()
  end)
  local waiters = rt.scope()
  for _, x in ipairs {
    task, doomed, promise, channel, doomed:after(9, t.nothing), doomed:tween({ x = 0 }, 9, { x = 1 }),
    doomed:connect(rt.signal(), t.nothing), doomed:threaded(t.nothing), rt.shield(task),
  } do
    waiters:spawn(pcall, rt.wait, x)
  end
  doomed:kill()
  t.equal(t.frames_for(waiters), 0)
end)
