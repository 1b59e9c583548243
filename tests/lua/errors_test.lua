-- Who gets an error, and when it is reported.
local rt = require "corort"
local t = require "harness"

t.case("an error ends that task only, and is reported once at the end of the frame", function()
  rt.wait()
  local sibling = rt.spawn(t.returns_after(0.1, "fine"))
  local task = rt.spawn(error, "boom")
  t.equal(task:status(), "failed")
  rt.wait(rt.late_update)
  t.equal(#t.reports, 0)
  rt.wait()
  t.reported("boom")
  t.raises("boom", rt.wait, task)
  t.equal(rt.wait(sibling), "fine")
end)

t.case("an error that is NaN is reported once", function()
  rt.spawn(error, 0 / 0)
  rt.wait()
  t.equal(#t.reports, 1)
  table.remove(t.reports)
end)

t.case("a report has the error, traceback, name and start", function()
  local function explode() error("boom") end
  local function body() explode() end
  local started_at = t.here(1)
  rt.spawn({ name = "bomb" }, body)
  rt.wait()
  local report = t.reported(t.here(-5) .. ": boom")
  t.equal(report.name, "bomb")
  t.contains(report.started_at, started_at)
  t.contains(report.traceback, t.here(-8), t.here(-7))
  t.contains(report.text, "boom", "bomb", started_at)
end)

t.case("a report shows where the task's owners were started, though they have returned", function()
  rt.spawn(function()
    rt.spawn(function()
      rt.spawn(t.fails_after(0.1, "boom"))
    end)
    t.forever()
  end)
  rt.wait(0.2)
  t.contains(t.reported("boom").text, t.here(-7), t.here(-6), t.here(-5))
end)

t.case("every waiter gets the error value unchanged, and nothing is reported", function()
  for _, value in ipairs { "text", {}, 42, false, print } do
    local task = rt.spawn(t.fails_after(0, value))
    for _, waiter in ipairs { rt.spawn(pcall, rt.wait, task), rt.spawn(pcall, rt.wait, task) } do
      local ok, problem = rt.wait(waiter)
      assert(not ok and rawequal(problem, value))
    end
  end
  t.equal(table.pack(pcall(rt.wait, rt.spawn(error))), table.pack(pcall(error))) -- Lua 5.5 makes nil a string
end)

t.case("a wait later in the same frame still counts", function()
  rt.wait()
  local task = rt.spawn(error, "boom")
  rt.wait(rt.end_of_frame)
  t.raises("boom", rt.wait, task)
end)

t.case("a waiter that is paused, or in an earlier segment, counts", function()
  local task = rt.spawn(t.fails_after(0.1, "boom"))
  local paused = rt.spawn(pcall, rt.wait, task)
  paused:pause()
  rt.wait(0.5)
  paused:resume()
  t.equal({ rt.wait(paused) }, { false, "boom" })
  t.raises("late", rt.wait, rt.spawn({ segment = "late" }, error, "late"))
end)

t.case("an error is reported when its last waiter is killed before it gets it", function()
  local task = rt.spawn(t.fails_after(0, "boom"))
  local first, last = rt.spawn(rt.wait, task), rt.spawn(rt.wait, task)
  first:pause()
  last:pause()
  t.frames(3)
  first:kill()
  t.frames(2)
  t.equal(#t.reports, 0)
  last:kill()
  rt.wait()
  t.reported("boom")
end)

t.case("an error that one waiter got is not reported when another is killed", function()
  local task = rt.spawn(t.fails_after(0, "boom"))
  local paused = rt.spawn(rt.wait, task)
  paused:pause()
  t.raises("boom", rt.wait, task)
  paused:kill()
end)

t.case("an error that passes up a chain of waiters is reported once", function()
  local task = rt.spawn(t.fails_after(0, "boom"))
  for _ = 1, 5 do task = rt.spawn(rt.wait, task) end
  t.frames(2)
  t.reported("boom")
end)

t.case("join and on_end see a failure without hiding it", function()
  local task = rt.spawn(t.fails_after(0, "boom"))
  task:on_end(t.log)
  task:join()
  rt.wait()
  t.logged("failed:boom")
  t.reported("boom")
end)

t.case("a failure is reported though its handle is collected and its owner killed", function()
  rt.spawn(function() rt.spawn(error, "boom") end):kill()
  collectgarbage()
  rt.wait()
  t.reported("boom")
end)

t.case("waiting for something cancelled raises", function()
  local task = rt.spawn(t.forever)
  rt.after(0, task.kill, task)
  t.raises("cancelled", rt.wait, task)
  t.raises("cancelled", rt.wait, task)
end)

t.case("where rt.wait raises, a plain yield fails the task at that line, past pcall", function()
  local line = t.here(3)
  local task = rt.spawn(function()
    local _ <close> = t.closer(t.logger("closed"))
    pcall(function() coroutine.yield("soon") end)
    t.log("never")
  end)
  t.contains(t.raises("string", rt.wait, task), line)
  t.logged("closed")
  local value = {}
  local yielder = rt.spawn(function() pcall(coroutine.yield, rt.spawn(t.fails_after(0, value))) end)
  assert(select(2, pcall(rt.wait, yielder)) == value)
end)

t.case("errors in cleanups are reported, and the other cleanups run", function()
  local task = rt.spawn(function()
    local _ <close> = t.closer(t.logger("closed"))
    local _ <close> = t.closer(function() error("in close") end)
    rt.finally(function() error("in on_end") end)
    t.forever()
  end)
  task:on_end(t.log)
  task:kill()
  t.logged("closed cancelled")
  rt.wait()
  t.reported("in close")
  t.reported("in on_end")
end)

t.case("an error in on_end of an ended task is reported, not raised", function()
  rt.spawn(t.nothing):on_end(function() error("boom") end)
  rt.wait()
  t.reported("boom")
end)

t.case("an error in a task that killed itself is still reported", function()
  local task = rt.spawn(function()
    rt.current():kill()
    error("boom")
  end)
  rt.wait()
  t.equal(task:status(), "cancelled")
  t.reported("boom")
end)

t.case("odd error values are reported unchanged", function()
  for _, value in ipairs {
    {}, false, "a\0b", ("x"):rep(100000), setmetatable({}, { __tostring = function() error("again") end }),
    setmetatable({}, { __tostring = function() return 1 end }), setmetatable({}, { __tostring = t.forever }),
  } do
    rt.spawn(error, value, 0)
    rt.wait()
    assert(rawequal(t.reported().error, value))
  end
end)

t.case("a stack overflow fails only its task", function()
  local function recurse() return 1 + recurse() end
  local function recurse_through_c() return ("x"):gsub(".", recurse_through_c) end
  t.raises("overflow", rt.wait, rt.spawn(recurse))
  t.raises("overflow", rt.wait, rt.spawn(recurse_through_c))
  t.raises("overflow", rt.wait, rt.after(0, recurse_through_c))
  t.equal(rt.wait(rt.spawn(t.returns_after(0, "fine"))), "fine")
end)

t.case("an on_error function may start and kill things", function()
  local victim = rt.spawn(t.forever)
  rt.on_error(function(report)
    victim:kill()
    rt.spawn(t.returns_after(0, report.error)):on_end(t.log)
    if report.error == "first" then rt.spawn(error, "second", 0) end
  end)
  rt.spawn(error, "first", 0)
  t.frames(4)
  t.logged("done:first done:second")
  t.equal(victim:status(), "cancelled")
  t.refuses(rt.on_error, 5)
end)

t.case("an on_error function that always starts a failing task cannot hang a frame", function()
  local reports = 0
  rt.on_error(function()
    reports = reports + 1
    if rt.frame_count() < 3 then rt.spawn(error, "again") end
  end)
  rt.spawn(error, "first")
  t.frames(6)
  assert(reports >= 3)
end)

t.case("an equal error in another task is not shown as passed on", function()
  local report
  rt.on_error(function(given) report = given end)
  pcall(rt.wait, rt.spawn(error, "same", 0))
  rt.spawn(error, "same", 0)
  rt.wait()
  t.equal({ report.error, report.traceback:find("passed on") }, { "same" })
end)

t.case("an error passed down a long chain keeps its origin and a short traceback", function()
  local report
  rt.on_error(function(given) report = given end)
  local task = rt.defer({ name = "origin" }, error, "deep")
  for _ = 1, 90 do task = rt.spawn(rt.wait, task) end
  t.frames(3)
  t.contains(report.traceback, 'passed on from task "origin"')
  t.between(#report.traceback, 1, 5000)
end)

t.case("a traceback names functions as Lua's does, and keeps none alive", function()
  local function dig(depth)
    if depth == 0 then error "bottom" end
    return 1 + dig(depth - 1)
  end
  package.loaded.mine = { start = function(depth) return 1 + dig(depth) end }
  for _, depth in ipairs { 0, 18, 19, 20, 300 } do
    local thread = coroutine.create(package.loaded.mine.start)
    coroutine.resume(thread, depth)
    rt.spawn(package.loaded.mine.start, depth)
    rt.wait()
    local function named(text) return (text:gsub("skipping %d+", "skipping")) end -- Lua 5.4 counts one too few.
    t.equal(named(t.reported("bottom").traceback), named(debug.traceback(thread)))
  end

  local function fail_with(thing)
    return rt.spawn(function() error(#thing) end), t.weak(thing)
  end
  local failed, weak = fail_with {}
  assert(not pcall(rt.wait, failed) and t.collected(weak))
end)

t.case("timers and conditions that follow one that fails or kills itself all have their turn", function()
  local handles, calls = {}, {}
  for i = 1, 12 do
    local function call()
      calls[#calls + 1] = rt.frame_count() > 0 and i or nil
      if rt.frame_count() == 0 then return false end
      if i % 6 == 2 then error("number " .. i) end
      if i % 6 == 3 then handles[i]:kill() end
      if i % 6 == 4 then handles[i + 1]:kill() end
    end
    handles[i] = i <= 6 and rt.every(0, call) or rt.spawn(rt.wait_until, call)
  end
  t.frames(2)
  t.equal(calls, { 1, 2, 3, 4, 6, 7, 8, 9, 10, 12, 1, 4, 6, 7, 10, 12 })
  t.reported "number 2"
  t.reported "number 8"
  t.equal({ handles[2]:status(), handles[8]:status(), handles[9]:status() }, { "failed", "failed", "cancelled" })
end)
