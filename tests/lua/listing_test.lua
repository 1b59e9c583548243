-- rt.tasks, rt.dump, rt.stats and rt.clock.
local rt = require "corort"
local t = require "harness"

t.case("a row describes a task", function()
  local task = rt.spawn({ name = "guard", segment = "late" }, function()
    rt.wait(5)
  end)
  t.frames(31)
  local row = t.row(task)
  t.equal({ row.name, row.kind, row.status, row.segment }, { "guard", "task", "running", "late" })
  t.equal(row.owner, rt.current())
  t.contains(row.started_at, t.here(-7))
  t.contains(row.at, t.here(-7))
  t.near(row.waited, 0.5)
  task:pause()
  t.equal(t.row(task).status, "paused")
  task:kill()
  t.equal(t.row(task), nil)
end)

t.case("`at` is the script's line for every way to wait", function()
  local channel = rt.channel()
  t.contains(t.row(rt.spawn(function() coroutine.yield(1) end)).at, t.here())
  t.contains(t.row(rt.spawn(function() pcall(rt.wait) end)).at, t.here())
  t.contains(t.row(rt.spawn(function() channel:recv() end)).at, t.here())
  t.contains(t.row(rt.spawn(function() rt.after(1, t.nothing):join() end)).at, t.here())
  t.contains(rt.tasks()[2].at, t.here())
end)

t.case("waiting_for says what the wait is", function()
  for expected, x in pairs {
    frame = rt.next_frame, signal = rt.signal(), promise = rt.promise(), channel = rt.channel(), ["7"] = 7,
    door = rt.spawn({ name = "door" }, t.forever), late = rt.late_update, race = rt.race { 9 },
  } do
    t.contains(t.row(rt.spawn(rt.wait, x)).waiting_for, expected)
  end
end)

t.case("every kind is listed under its owner", function()
  local scope = rt.scope { name = "level" }
  for kind, handle in pairs {
    timer = scope:every({ name = "n" }, 1, t.nothing), tween = scope:tween({ x = 0 }, 1, { x = 1 }, { name = "n" }),
    job = scope:work({ name = "n" }, t.nothing), task = scope:defer({ name = "n" }, t.nothing),
  } do
    local row = t.row(handle)
    t.equal({ row.kind, row.name, row.owner, row.segment }, { kind, "n", scope, "update" })
    t.contains(row.started_at, "listing_test.lua:")
  end
  t.equal({ t.row(scope).kind, t.row(scope).name }, { "scope", "level" })
  for _, kind in ipairs { "all", "race", "any" } do t.equal(t.row(rt[kind] { 1 }).kind, kind) end
  t.equal(t.row(rt.timeout(1, 2)).kind, "timeout")
end)

t.case("the handle in a row works though the script dropped its own", function()
  rt.spawn({ name = "dropped" }, t.forever):on_end(t.log)
  collectgarbage()
  for _, row in ipairs(rt.tasks()) do
    if row.name == "dropped" then row.handle:kill() end
  end
  t.logged("cancelled")
end)

t.case("services are listed only when asked for", function()
  local task <close> = rt.service("library"):spawn({ name = "hidden" }, t.forever)
  t.equal(#rt.tasks(), 2)
  t.equal(t.row(task).name, "hidden")
  t.lacks(rt.dump(), "hidden")
  t.contains(rt.dump { services = true }, "library", "hidden")
  t.raises("services", rt.tasks, { service = true })
end)

t.case("dump indents what is owned", function()
  rt.scope { name = "level" }:spawn({ name = "boss" }, function()
    rt.spawn({ name = "minion" }, function() rt.wait(rt.signal()) end)
    t.forever()
  end)
  local dump = "\n" .. rt.dump()
  local function column(name) return #dump:match("\n([^%w\n]*)[^\n]-" .. name) end
  assert(column("level") < column("boss") and column("boss") < column("minion"), dump)
  t.contains(dump:match("minion[^\n]*"), "signal", t.here(-6))
end)

t.case("looking runs no script code and changes nothing", function()
  local task = rt.spawn(rt.wait, setmetatable({ keep_waiting = function() return t.log("asked") or true end }, {
    __tostring = t.logger("tostring"),
  }))
  rt.tasks()
  rt.dump()
  t.logged("asked")
  t.equal(task:status(), "running")
end)

t.case("any name can be listed", function()
  for _, name in ipairs { "", "%s%n%d", "é\255", ("n"):rep(10000) } do
    t.equal(t.row(rt.spawn({ name = name }, t.forever)).name, name)
  end
  t.contains(rt.dump(), "%s%n%d")
end)

t.case("stats count what is alive, and what has happened", function()
  local function alive()
    local stats = rt.stats()
    return { stats.tasks, stats.timers, stats.tweens, stats.jobs }
  end
  local scope = rt.scope()
  scope:defer(t.forever)
  for _ = 1, 2 do scope:after(1, t.nothing) end
  for _ = 1, 3 do scope:tween({ x = 0 }, 1, { x = 1 }) end
  for _ = 1, 4 do scope:work(t.nothing) end
  t.equal(alive(), { 3, 2, 3, 4 })
  scope:kill()
  t.equal(alive(), { 2, 0, 0, 0 })

  local before = rt.stats()
  t.frames(10)
  local text = ("x"):rep(1000000)
  local after = rt.stats()
  t.equal(after.resumes - before.resumes, 10)
  assert(after.allocations > before.allocations and after.bytes > #text)
end)

t.case("the clock is wall time: it never goes back, and virtual frames do not move it", function()
  local start = rt.clock()
  rt.set_time_scale(1e6)
  local last = start
  for _ = 1, 100 do
    rt.wait()
    assert(rt.clock() >= last)
    last = rt.clock()
  end
  assert(last > start and last - start < rt.time())
end)

t.case("rows have a depth, and `alike` folds those of one line", function()
  local function fly() rt.wait(rt.after(9, t.nothing)) end
  local flock = rt.scope { name = "flock" }
  for _ = 1, 5 do
    flock:spawn({ name = "bird" }, fly)
    flock:spawn(function() rt.after({ name = "egg" }, 9, t.nothing) end)
  end
  flock:spawn({ name = "hawk" }, rt.wait, 9)
  local function outline(options)
    local words, top = {}, nil
    for _, row in ipairs(rt.tasks(options)) do
      top = top or row.handle == flock and row.depth
      local more = row.more and "+" .. row.more or ""
      if top then words[#words + 1] = (row.depth - top) .. (row.name or row.kind) .. more end
    end
    return table.concat(words, " ")
  end
  t.equal(outline { alike = 1 }, "0flock 1bird+4 2timer 1egg+4 1hawk")
  t.equal(outline { alike = 2 }, "0flock 1bird 2timer 1egg 1bird+3 2timer 1egg+3 1hawk")
  t.equal(outline { alike = 5 }, outline())
  t.raises("the option alike", rt.tasks, { alike = 0 })
  t.raises("unknown option", rt.dump, { alike = 1 })
  flock:kill()
end)
