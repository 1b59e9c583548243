-- No durable task is lost: not by an error, a kill that is under way, a load that fails, or a broken rule.
local rt = require "corort"
local durable = require "corort.durable"
local t = require "harness"

local function count(text) return select(2, text:gsub("\ntask ", "")) end

local function catch_reports()
  local reports = {}
  rt.on_error(function(report) reports[#reports + 1] = tostring(report.error) end)
  return reports
end

local function nap(run) run:wait("nap", 2) end

t.case("a task that fails stays in the saves without the step that failed, and tries again", function()
  local reports, broken = catch_reports(), true
  local function quest(run)
    run:step("greet", t.logger "greet")
    pcall(run.step, run, "slip", function() t.log "slip"; error "caught" end)
    local paid, problem = pcall(run.step, run, "pay", function() t.log "pay"; assert(not broken, "typo") end)
    if not paid then run:step("sigh", t.logger "sigh"); error("the quest broke: " .. problem) end
    return "paid"
  end
  durable.define("quest", quest)
  local task = durable.start({ name = "Ada", group = "quests", segment = "late" }, "quest")
  rt.wait(rt.frames(2))
  t.equal({ task:status(), #reports, durable.tasks(), durable.failed "other" }, { "failed", 1, {}, {} })
  assert(durable.failed "quest"[1] == task)
  t.logged "greet slip pay sigh"
  durable.load(durable.save())
  durable.define("quest", quest)
  rt.wait(rt.frames(2))
  t.equal({ #reports, #durable.failed() }, { 3, 1 })
  t.logged "pay pay"
  broken = false
  durable.define("quest", function(run) return quest(run), nap(run) end)
  local row = t.row(durable.tasks()[1])
  t.equal({ row.name, row.segment, row.owner == rt.group "quests", durable.failed() }, { "Ada", "late", true, {} })
  t.equal(rt.wait(row.handle), "paid")
  t.logged "pay"
end)

t.case("a typo in a new definition loses neither the task nor its time left, pause or scale", function()
  catch_reports()
  durable.define("quest", nap)
  local task = durable.start "quest"
  task:set_time_scale(2)
  rt.wait(0.5)
  task:pause()
  durable.define("quest", function(run) run:wiat "nap" end)
  durable.load(durable.save())
  durable.define("quest", function(run) run:wait("nap", function() return error "typo" end) end)
  t.equal(#durable.failed(), 1)
  rt.wait(5)
  durable.define("quest", nap)
  task = durable.tasks()[1]
  t.equal({ task:status(), task:time_scale(), task:remaining() }, { "paused", 2, 1 })
end)

t.case("a failed task is dropped by whatever would have killed it", function()
  catch_reports()
  durable.define("quest", error)
  local ways = {
    function(task) task:kill() end,
    function() rt.group "quests":clear() end,
    function() rt.group "quests":kill() end,
    function() rt.kill_all() end,
    function() rt.kill_all "update" end,
  }
  for _, kill in ipairs(ways) do
    local task = durable.start({ group = "quests" }, "quest")
    rt.group "other":clear()
    rt.service "quests":clear()
    rt.kill_all "late"
    t.equal(count(durable.save()), 1)
    kill(task)
    t.equal({ count(durable.save()), durable.failed() }, { 0, {} })
  end
end)

t.case("a fix to a sub-quest brings back the quest that failed with it", function()
  local reports = catch_reports()
  durable.define("errand", function(run) run:step("begin", t.logger "begin"); nap(run); error "typo" end)
  durable.define("story", function(run) return run:wait("errand", function() return durable.start "errand" end) end)
  durable.start "story"
  rt.wait(3)
  t.equal({ #durable.failed(), #reports }, { 2, 1 })
  durable.load(durable.save())
  durable.define("errand", function(run) run:wait("more", 1); return "done" end)
  t.equal({ durable.failed(), rt.wait(durable.tasks "story"[1]) }, { {}, "done" })
  t.logged "begin"
end)

t.case("a quest that fails while it watches another keeps its finished entries, and comes back with it", function()
  catch_reports()
  local boss = rt.signal()
  durable.define("errand", function(run) nap(run); error "typo" end)
  durable.define("story", function(run)
    return run:wait("both", function() return rt.all { boss = boss, errand = durable.tasks "errand"[1] } end)
  end)
  durable.start "errand"
  durable.start "story"
  boss:fire "slain"
  rt.wait(3)
  durable.define("errand", function(run) run:wait("more", 1); return "done" end)
  t.equal(rt.wait(durable.tasks "story"[1]), { boss = "slain", errand = "done" })
end)

t.case("a step whose error was caught is not taken for the cause of a later one", function()
  catch_reports()
  local function quest(run)
    pcall(run.step, run, "bet", function() t.log "bet"; error("lost", 0) end)
    error "there is no on_lost here"
  end
  durable.define("quest", quest)
  durable.start "quest"
  durable.define("quest", quest)
  t.logged "bet"
end)

t.case("a save by a cleanup has the tasks that a clear is killing, but not one that was killed itself", function()
  durable.define("nap", nap)
  local text
  local function autosave() text = durable.save() end
  for _, kill in ipairs { function() rt.group "level":clear() end, rt.kill_all } do
    durable.start({ group = "level" }, "nap")
    rt.group "level":spawn(t.forever):on_end(autosave)
    durable.start({ group = "level" }, "nap")
    rt.wait(0.5)
    kill()
    t.equal({ count(text), count(durable.save()) }, { 2, 0 })
    durable.load(text)
    local first, second = table.unpack(durable.tasks())
    t.equal(second:remaining(), 1.5)
    first:on_end(autosave):kill()
    t.equal(count(text), 1)
    second:kill()
  end
end)

t.case("a clear takes no value from a channel", function()
  local mail = rt.channel()
  durable.define("read", function(run) run:wait("mail", mail) end)
  durable.start({ group = "level" }, "read")
  mail:try_send "letter"
  rt.group "level":clear()
  t.equal(mail:recv(), "letter")
end)

t.case("steps and cleanups are closed before apply, and if that fails the old tasks go on", function()
  durable.define("talk", function(run)
    rt.finally(t.logger "finally")
    run:step("line", function()
      local _ <close> = t.closer(t.logger "closed")
      t.log "line"
      rt.wait(1)
    end)
  end)
  durable.define("nap", nap)
  local text = durable.save()
  local talk, sleeper = durable.start "talk", durable.start "nap"
  durable.start({ group = "level" }, "nap")
  rt.wait(0.5)
  t.raises("bad migration", durable.load, text, function()
    t.log("apply", #durable.tasks())
    rt.group "level":clear()
    durable.start "nap"
    rt.wait(5)
    error "bad migration"
  end)
  t.logged "line closed finally apply:0 line"
  local all = durable.tasks()
  t.equal({ #all, all[1] == talk, all[2] == sleeper }, { 3, true, true })
  t.equal({ all[2]:remaining(), all[3]:remaining() }, { 1.5, 1.5 })
  local loader = rt.spawn(durable.load, text, t.forever)
  loader:kill()
  t.equal(t.frames_for(sleeper), 90)
end)

t.case("what apply starts is kept, and what the old tasks' callbacks start is not", function()
  durable.define("nap", nap)
  durable.define("sequel", function(run) run:step("begin", t.logger "sequel"); nap(run) end)
  local text = durable.save()
  durable.start "nap":on_end(function() durable.start "sequel" end)
  durable.load(text, function() durable.start "nap" end)
  t.equal({ #durable.tasks "nap", #durable.tasks() }, { 1, 1 })
  t.logged ""
end)

t.case("a load is refused before apply if there are too many tasks, and works at the very limit", function()
  durable.define("nap", nap)
  for _ = 1, 20 do durable.start "nap" end
  local text, others = durable.save(), rt.stats().tasks - 20
  rt.configure { max_tasks = others + 20 }
  durable.load(text)
  durable.define("nap", nap)
  for i, task in ipairs(durable.tasks()) do if i > 5 then task:kill() end end
  rt.configure { max_tasks = others + 19 }
  t.raises("max_tasks", durable.load, text, t.logger "applied")
  t.equal({ #durable.tasks(), rt.stats().tasks - others, t.frames_for(durable.tasks()[5]) }, { 5, 5, 120 })
  t.logged ""
end)

t.case("a task that meets a limit after apply counts as failed", function()
  local reports, hogs = catch_reports(), rt.scope()
  durable.define("talk", function(run) run:step("line", rt.wait, 1) end)
  for _ = 1, 10 do durable.start "talk" end
  local text = durable.save()
  rt.configure { max_tasks = rt.stats().tasks }
  durable.load(text, function() while pcall(hogs.spawn, hogs, t.forever) do end end)
  durable.load(durable.save(), function() end)
  rt.wait(rt.frames(2))
  t.equal({ #durable.tasks() + #durable.failed(), #durable.failed() > 0 }, { 10, true })
  t.contains(reports[1], "max_tasks")
end)

t.case("a load that meets the memory limit loses no task", "--memory 6", function()
  catch_reports()
  durable.define("nap", function(run) local _ = ("x"):rep(2000); run:step("a", t.nothing); run:wait("nap", 99) end)
  for _ = 1, 300 do durable.start "nap" end
  local text = durable.save()
  for i, task in ipairs(durable.tasks()) do if i > 50 then task:kill() end end
  local before, outcomes = durable.save(), {}
  for spare = 100, 2500, 100 do
    local ballast = {}
    collectgarbage()
    pcall(function() while true do ballast[#ballast + 1] = rt.buffer(10000) end end)
    for _ = 1, spare // 10 do ballast[#ballast] = nil end
    collectgarbage()
    local loaded = pcall(durable.load, text, t.nothing)
    for i = #ballast, 1, -1 do ballast[i] = nil end
    collectgarbage()
    t.equal(count(durable.save()), loaded and 300 or 50)
    outcomes[loaded] = true
    durable.load(before)
  end
  assert(outcomes[true] and outcomes[false])
end)

local BREAKS = {
  ["comes to 'jail' where it had come to 'pay'"] = function(run, rich)
    if rich then run:step("pay", t.nothing) else repeat until pcall(run.step, run, "jail", t.logger "jailed") end
    nap(run)
  end,
  ["comes to 'nap' where it had come to 'pay'"] = function(run, rich)
    if rich then run:step("pay", t.nothing) end
    nap(run)
  end,
  ["comes to 'other' where it had come to 'nap'"] = function(run, rich) run:wait(rich and "nap" or "other", 2) end,
  ["returns where it had come to 'nap'"] = function(run, rich) if rich then nap(run) end end,
}

for message, quest in pairs(BREAKS) do
  t.case("a task that " .. message .. " fails, and its next try is a patch", function()
    local reports, world = catch_reports(), { rich = true }
    durable.define("quest", function(run) quest(run, world.rich) end)
    durable.start "quest"
    local text = durable.save()
    durable.load(text)
    world.rich = false
    for _, next_try in ipairs { function() durable.load(text) end, function() durable.load(durable.save()) end } do
      durable.load(text)
      rt.wait(rt.frames(2))
      t.equal({ #durable.failed(), #reports }, { 1, 1 })
      t.contains(table.remove(reports), message)
      t.logged ""
      next_try()
      t.equal(durable.failed(), {})
      t.logged(message:find "jail" and "jailed" or "")
    end
  end)
end

t.case("the path of a patched task is checked as it now is, and a closure with other upvalues is a patch", function()
  local reports = catch_reports()
  local function scene(...)
    local names = { ... }
    return function(run)
      for _, name in ipairs(names) do run:step(name, t.log, name) end
      nap(run)
    end
  end
  durable.define("scene", scene("a", "b", "c", "b"))
  durable.start "scene"
  local text = durable.save()
  durable.define("scene", scene("c", "b", "d"))
  durable.load(text)
  durable.load(durable.save())
  durable.define("scene", scene("b", "b", "a"))
  rt.wait(rt.frames(2))
  t.equal(reports, {})
  t.logged "a b c b d d"
end)

t.case("a change that code between steps makes to the world during a load is reported, and a step's is not", function()
  local reports, world = catch_reports(), nil
  local function apply(saved) world = saved; world.migrated = true end
  local changes = {
    ["world.party[2].gold"] = function() world.party[2].gold = world.party[2].gold + 5 end,
    ["world.party[3]"] = function() world.party[3] = {} end,
    ["world.party[1] "] = function() world.party[1].gold = nil end,
    ["world.map"] = function() world.map:fill(1) end,
    [""] = function() world.scratch = 1; world.scratch = nil end,
  }
  for path, change in pairs(changes) do
    local function new_world() return { party = { { gold = 1 }, { gold = 2 } }, map = rt.buffer(4) } end
    world = new_world()
    durable.define("quest", function(run)
      change()
      run:step("talk", function() world.talks = (world.talks or 0) + 1; rt.wait(1) end)
    end)
    durable.start "quest"
    durable.start "quest"
    durable.load(durable.save(new_world()), apply)
    rt.wait(rt.frames(2))
    t.equal({ #reports, world.talks }, { path == "" and 0 or 1, 2 })
    t.contains(table.remove(reports) or "", path)
    rt.kill_all()
  end
end)
