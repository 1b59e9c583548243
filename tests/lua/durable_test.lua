-- Durable tasks: steps, waits, loads and patches. tests/saves/game.lua has the seeded property.
local rt = require "corort"
local durable = require "corort.durable"
local t = require "harness"

local function start(fn, ...)
  durable.define("test", fn)
  return durable.start("test", ...)
end

local function reload()
  durable.load(durable.save())
  return durable.tasks()[1]
end

t.case("finished steps give copies of their results, or their errors, and are not done again", function()
  local original = { 1 }
  start(function(run, list)
    local got, none, last = run:step("a", function() t.log "a"; return original, nil, 3 end)
    assert(got ~= original and #got == 1 and #list == 1 and none == nil and last == 3)
    got[2], list[2] = 2, 2
    t.equal({ pcall(run.step, run, "b", error, { code = 7 }) }, { false, { code = 7 } })
    t.contains(select(2, pcall(run.step, run, "c", function() return 1, { door = print } end)), "result 2.door", "'c'")
    run:wait("nap", 1)
    return "end", got
  end, original)
  t.equal({ rt.wait(reload()) }, { "end", { 1, 2 } })
  t.equal(original, { 1 })
  t.logged "a"
end)

t.case("a step that was midway starts again, and what it leaves running is killed", function()
  local outside, kept, left = rt.scope()
  start(function(run)
    run:step("long", function()
      t.log "begin"
      kept, left = outside:spawn(t.forever), rt.spawn(t.forever)
      rt.wait(1)
    end)
    run:wait("nap", 1)
  end)
  rt.wait(0.5)
  local task = reload()
  rt.wait(1.5)
  t.equal({ kept:status(), left:status(), task:status() }, { "running", "cancelled", "running" })
  reload()
  t.logged "begin begin"
end)

t.case("misuse is refused with advice", function()
  local function fails(part, fn)
    local task <close> = start(fn)
    t.contains(select(2, task:join()), part)
  end
  local function check(part, fn)
    local task <close> = start(fn)
    t.raises(part, rt.wait, task)
  end
  rt.on_error(t.nothing)
  fails("outside a step", function() coroutine.yield(1) end)
  check("outside a step", function() rt.wait(1) end)
  check("outside a step", function(run) run:wait("a", 0.1); rt.channel():recv() end)
  check("give a function", function(run) run:wait("a", rt.spawn(t.forever)) end)
  check("give a function", function(run) run:timeout("a", 1, rt.skippable(rt.spawn(t.forever))) end)
  check("inside a step", function(run) run:step("a", run.wait, run, "b") end)
  check("inside the step 'a'", function(run) run:step("a", function() rt.wait(); durable.save() end) end)
  check("inside the step 'a'", function(run) run:step("a", function() rt.wait(rt.spawn(durable.save)) end) end)
  check("return run:again", function(run) run:again() end)
  check("colon", function(run) run.step("a", print) end)
  check("must be a string", function(run) run:wait(1) end)
  check("run:wait was given nil", function(run) run:wait("a", nil) end)
  check("run:wait was given nil", function(run) run:wait("a", function() return nil end) end)
  check("run:timeout was given nil", function(run) run:timeout("a", 1, nil) end)
  t.raises("'nothing'", durable.start, "nothing")
  t.raises("unknown option 'key'", durable.start, { key = "k" }, "test")
  t.raises("argument 2.f is a function", durable.start, "test", 1, { f = print })
  t.equal({ durable.tasks(), durable.failed() }, { {}, {} })
end)

t.case("a wake-up that has not been seen is kept, though its source is gone", function()
  local sources = {
    { rt.signal, "fire" }, { rt.promise, "resolve" }, { rt.promise, "reject", false }, { rt.channel, "try_send" },
  }
  for _, source in ipairs(sources) do
    for _, timed in ipairs { false, true } do
      local event = source[1]()
      local task = start(function(run)
        if timed then return pcall(function() return select(2, run:timeout("x", 9, event)) end) end
        return pcall(run.wait, run, "x", event)
      end)
      event[source[2]](event, "news")
      local text = durable.save()
      t.equal({ rt.wait(task) }, { source[3] ~= false, "news" })
      event = source[1]()
      durable.load(text)
      if source[3] ~= false or not timed then t.equal(durable.save(), text) end
      t.equal({ rt.wait(durable.tasks()[1]) }, { source[3] ~= false, "news" })
    end
  end
end)

t.case("name, group, segment, pause and scale come back", function()
  durable.define("test", function(run) run:wait("nap", 2) end)
  local task = durable.start({ name = "Ada", group = "quests", segment = "late" }, "test")
  task:set_time_scale(2)
  rt.wait(0.5)
  task:pause()
  task = reload()
  rt.wait(1)
  local row = t.row(task)
  t.equal({ row.name, row.segment, row.status, task:time_scale() }, { "Ada", "late", "paused", 2 })
  assert(row.owner == rt.group "quests" and row.at:find "durable_test")
  t.near(task:remaining(), 1)
end)

t.case("a patch may move a step, or put a wait before the one that was under way", function()
  local task = start(function(run)
    local _ <close> = t.closer(t.logger "closed")
    run:step("a", t.logger "a")
    run:wait("long", 2)
  end)
  rt.wait(1.5)
  durable.define("test", function(run)
    run:wait("new", 1)
    run:wait("long", 2)
    run:step("a", t.logger "a")
    run:step("b", t.logger "b")
  end)
  assert(durable.tasks()[1] == task)
  rt.wait(0.5)
  t.equal(t.frames_for(reload()), 60)
  t.logged "a closed b"
end)

t.case("a step that defines its own kind again is done once, and the new code follows", function()
  local function new(run)
    run:step("patch", error)
    return run:step("next", function() return "new" end)
  end
  t.equal(rt.wait(start(function(run)
    run:step("patch", durable.define, "test", new)
    return run:step("next", function() return "old" end)
  end)), "new")
end)

t.case("a function that makes a handle is called only while its wait is unfinished", function()
  start(function(run)
    run:wait("made", function() t.log "made"; return rt.after(0.5, t.nothing) end)
    run:wait("nap", 9)
  end)
  reload()
  rt.wait(1)
  reload()
  t.logged "made made"
end)

t.case("an endless journal is reported once, and run:again keeps one short", function()
  start(function(run)
    for _ = 1, 10500 do run:step("tick", t.nothing) end
  end)
  rt.wait(rt.frames(2))
  t.reported "run:again"
  start(function(run, round)
    run:wait "frame"
    return run:again(round + 1)
  end, 100)
  local size = #durable.save()
  rt.wait(1)
  t.between(#durable.save(), size - 40, size + 40)
end)

t.case("what a wait was woken with never fails it: a part that is not plain raises when it is used", function()
  local Enemy, died = { __index = { roar = print } }, rt.signal()
  local got
  start(function(run)
    got = table.pack(run:wait("boss", died))
    run:wait("nap", 9)
  end)
  local ogre = setmetatable({ name = "ogre", loot = { "club", error }, scope = rt.scope() }, Enemy)
  ogre.pet = setmetatable({ name = "rat" }, Enemy)
  died:fire(ogre, print, { [rt.signal()] = 1 }, ogre.scope)
  for _ = 1, 3 do
    reload()
    rt.wait(rt.frames(2))
    t.equal({ got.n, got[1].name, got[1].loot[1], rawequal(got[1].scope, got[4]) }, { 4, "ogre", "club", true })
    t.raises("result 4 is a userdata", function() got[1].scope:kill() end)
    t.raises("result 1.loot[2] is a function", function() got[1].loot[2]() end)
    t.raises("result 1 has a metatable", function() got[1]:roar() end)
    t.raises("result 1.pet has a metatable", function() return got[1].pet.name end)
    t.raises("result 1 has a metatable", function() return ogre == got[1] end)
    t.raises("result 2 is a function", function() return 1 + got[2] end)
    t.contains(tostring(next(got[3])), "result 3.<key> is a userdata")
    got = nil
  end
end)

for _, combination in ipairs { "all", "all_settled" } do
  t.case("an " .. combination .. " keeps its finished entries, and the time left of the others", function()
    local boss, key, mail = rt.signal(), rt.signal(), rt.channel()
    local function quest(run)
      return run:wait("gate", function()
        return rt[combination] {
          0.25, 2, boss = boss, key = key, mail = mail, chore = function() t.log "chore"; rt.wait(); return 5 end,
          either = rt.race { function() t.log "racer"; rt.wait(0.1) end, 9 }, inner = rt.all { boss, key },
        }
      end)
    end
    start(quest)
    boss:fire "slain"
    mail:try_send "first"
    rt.wait(0.5)
    mail:try_send "second"
    reload()
    durable.define("test", quest)
    key:fire "found"
    local task = reload()
    t.equal(t.frames_for(task), 90)
    local got = rt.wait(task)
    for name, outcome in pairs(combination == "all_settled" and got or {}) do got[name] = outcome.value end
    t.equal(got, { boss = "slain", key = "found", mail = "first", chore = 5, either = 1, inner = { "slain", "found" } })
    t.equal(#mail, 1)
    t.logged "racer chore"
  end)
end

t.case("entries that have failed or were cancelled stay so, whether or not that has been seen", function()
  for _, seen in ipairs { false, true } do
    local refused, doomed, bell = rt.promise(), rt.spawn(t.forever), rt.signal()
    local task = start(function(run)
      return run:wait("w", function()
        return rt.all { rt.all_settled { refused, doomed, bell }, rt.any { refused, bell } }
      end)
    end)
    refused:reject "no"
    doomed:kill()
    if seen then rt.wait() end
    local text = durable.save()
    task:kill()
    refused, doomed = rt.promise(), rt.spawn(t.forever)
    durable.load(text)
    rt.wait()
    bell:fire "ding"
    t.equal(rt.wait(durable.tasks()[1]),
      { { { status = "failed", error = "no" }, { status = "cancelled" }, { status = "done", value = "ding" } }, 2 })
  end
end)

t.case("entries are matched by key, whatever a patch adds or drops", function()
  local a, b, c = rt.signal(), rt.signal(), rt.signal()
  local function waiting_for(combination, entries)
    return function(run) return run:wait("w", function() return rt[combination](entries) end) end
  end
  local task = start(waiting_for("race", { a = a, b = b }))
  b:fire "news"
  durable.define("test", waiting_for("race", { b = b, c = c, d = 9 }))
  t.equal({ rt.wait(task) }, { "b", "news" })

  task = start(waiting_for("race", { late = 2, m = a }))
  rt.wait(1.5)
  durable.define("test", waiting_for("race", { b = 5, c = c, late = 2 }))
  t.equal({ t.frames_for(task), rt.wait(task) }, { 30, "late" })

  task = start(waiting_for("all", { a = a, b = b, c = c }))
  a:fire(1)
  b:fire(2)
  rt.wait()
  durable.define("test", waiting_for("all", { b = b }))
  t.equal(rt.wait(task), { b = 2 })
end)

t.case("a paused task runs no step at a load or a redefinition", function()
  for _, how in ipairs { "task", "group" } do
    local function quest(run)
      run:step("talk", function() t.log "talk"; rt.wait(1) end)
      run:step("pay", t.logger "pay")
    end
    durable.define("test", quest)
    local task = durable.start({ group = "quests" }, "test")
    local function paused() return how == "task" and task or rt.group "quests" end
    paused():pause()
    durable.define("test", function(run) run:step("new", t.logger "new"); quest(run) end)
    for _ = 1, 2 do
      task = reload()
      rt.wait(2)
    end
    t.logged "talk"
    paused():resume()
    rt.wait(task)
    t.logged "new talk pay"
  end
end)

t.case("a wait only watches another durable task", function()
  durable.define("errand", function(run) run:wait("nap", 9) end)
  local errand = durable.start "errand"
  local function story(run)
    run:timeout("first", 1, function() return durable.tasks "errand"[1] end)
    run:step("second", function() rt.wait(rt.race { errand, 1 }) end)
  end
  local task = start(story)
  while task:is_active() do
    durable.define("test", story)
    rt.wait(1.25)
  end
  t.equal(errand:status(), "running")
  rt.wait(rt.timeout(0.1, errand))
  t.equal(errand:status(), "cancelled")
end)

t.case("what a wait's function started is found again, also once it has ended", function()
  durable.define("errand", function(run, name, seconds)
    run:step("begin", t.log, name)
    run:wait("nap", seconds)
    return name
  end)
  local names = { "a", "b", "c" }
  local function story(run)
    return run:wait("errands", function()
      local errands = {}
      for _, name in ipairs(names) do errands[name] = durable.start("errand", name, name == "a" and 0.5 or 2) end
      errands.d = function() return rt.wait(durable.start("errand", "d", 1)) end
      return rt.all_settled(errands)
    end)
  end
  start(story)
  names = { "c", "b", "a" }
  durable.tasks "errand"[2]:kill()
  for round = 1, 6 do
    rt.wait(0.25)
    if round % 2 == 0 then reload() else durable.define("test", story) end
  end
  local got = rt.wait(durable.tasks "test"[1])
  t.equal({ got.a.value, got.b.status, got.c.value, got.d.value }, { "a", "cancelled", "c", "d" })
  t.equal(rt.frame_count(), 120)
  t.logged "a b c d"
end)

t.case("a task that moves to new code keeps its turn among all that wait with it", function()
  local bell, mail, crowd = rt.signal(), rt.channel(), rt.group "crowd"
  local function nothing() end
  local function ring() bell:fire() end
  local function race() return rt.race { bell, 9 } end
  local ways = {
    { bell, nothing, ring },
    { bell, nothing, function() crowd:fire(bell) end },
    { bell, ring, nothing },
    { race, nothing, ring },
    { race, ring, nothing },
    { mail, nothing, function() for i = 1, 6 do mail:send(i) end end },
    { 0.25, nothing, nothing },
    { rt.next_frame, nothing, nothing },
    { 0.25, function() crowd:pause(); rt.wait(0.1) end, function() crowd:resume() end },
    { rt.next_frame, function() crowd:pause(); rt.wait(0.1) end, function() crowd:resume() end },
  }
  for _ = 1, 40 do rt.spawn(rt.wait, bell) end -- With these, a fire for the group looks through the group.
  for number, way in ipairs(ways) do
    local x, before, after = table.unpack(way)
    local order = {}
    local function quest(run, name)
      run:wait("w", x)
      run:step("note", table.insert, order, name)
    end
    for _, kind in ipairs { "odd", "even" } do durable.define(kind, quest) end
    for name, kind in ipairs { "odd", "even", "odd", "odd", "plain", "odd" } do
      if kind ~= "plain" then
        durable.start({ group = "crowd" }, kind, name)
      else
        crowd:spawn(function() rt.wait(x == race and race() or x); table.insert(order, name) end)
      end
    end
    before()
    for _, kind in ipairs { "odd", "odd", "even" } do durable.define(kind, quest) end
    after()
    rt.wait(crowd)
    t.equal({ number, order }, { number, { 1, 2, 3, 4, 5, 6 } })
  end
end)

t.case("a cleanup may skip a group while a kind is defined again", function()
  local function quest(run)
    local _ <close> = t.closer(function() rt.group "quests":skip() end)
    run:step("scene", rt.wait, 1)
    run:step("pay", t.logger "pay")
  end
  durable.define("test", quest)
  durable.define("other", function(run) run:wait("nap", 1); run:step("wake", t.logger "woke"); run:wait("nap", 2) end)
  local one, two = durable.start({ group = "quests" }, "test"), durable.start({ group = "quests" }, "test")
  local other = durable.start({ group = "quests" }, "other")
  durable.define("test", function(run)
    run:step("scene", rt.wait, 1)
    run:step("pay", t.logger "pay")
  end)
  t.equal({ other:status(), t.frames_for(one), two:join() }, { "done", 60, "done" })
  t.logged "woke pay pay"
end)

t.case("a module that uses durable tasks and input works in a job", function()
  local path = os.tmpname()
  local _ <close> = t.closer(function() os.remove(path) end)
  local file = assert(io.open(path, "w"))
  file:write [[
    local durable, input = require "corort.durable", require "corort.input"
    durable.define("quest", function() end)
    input.press "jump":connect(print)
    return { double = function(n) return 2 * n end, save = function() durable.save() end,
             ask = function() return input.is_down "a" end }]]
  file:close()
  package.path = path
  local module = require "questing"
  t.equal(rt.wait(rt.work(module.double, 4)), 8)
  t.raises("durable.save is for the main thread", rt.wait, rt.work(module.save))
  t.raises("input.is_down is for the main thread", rt.wait, rt.work(module.ask))
  for _, name in ipairs { "corort.durable", "corort.input" } do
    for key in pairs(require(name)) do
      t.equal({ key, rt.wait(rt.work(function() return type(require(name)[key]) end)) }, { key, "function" })
    end
  end
end)

t.case("a function that lists only what is unfinished neither ends its all early nor loses a named result", function()
  for _, named in ipairs { false, true } do
    local alive = { { "rat", rt.signal() }, { "wolf", rt.signal() }, { "dragon", rt.signal() } }
    start(function(run)
      return run:wait("clear", function()
        local deaths = {}
        for i, enemy in ipairs(alive) do deaths[named and enemy[1] or i] = enemy[2] end
        return rt.all(deaths)
      end)
    end)
    for round = 1, 3 do
      local task = reload()
      rt.wait(0.1)
      t.equal(task:status(), "running")
      local enemy = table.remove(alive, 1)
      enemy[2]:fire(enemy[1])
      rt.wait()
      local expected = named and { rat = "rat", wolf = "wolf", dragon = "dragon" } or { "dragon" }
      if round == 3 then t.equal(rt.wait(task), expected) end
    end
  end
end)

t.case("a patch may add a sub-quest of the same kind, or change the arguments of one", function()
  durable.define("hunt", function(run, prey) run:step("begin", t.log, prey); run:wait("nap", 1); return prey end)
  local function story(prey)
    return function(run)
      return run:wait("hunts", function()
        local hunts = {}
        for _, name in ipairs(prey) do hunts[name] = durable.start("hunt", name) end
        return rt.all(hunts)
      end)
    end
  end
  start(story { "wolves", "rats" })
  rt.wait(0.5)
  durable.define("test", story { "bears", "wolves", "rats" })
  durable.define("test", story { "bears", "wolves", "big rats" })
  t.equal(rt.wait(reload()), { bears = "bears", wolves = "wolves", ["big rats"] = "rats" })
  t.logged "wolves rats bears"
end)

t.case("a step that starts a sub-quest and waits for it finds it again", function()
  durable.define("errand", function(run) run:wait("nap", 1); run:step("pay", t.logger "pay") end)
  start(function(run) run:step("errand", function() rt.wait(durable.start "errand") end) end)
  rt.wait(0.5)
  t.equal({ t.frames_for(reload()), durable.tasks() }, { 30, {} })
  t.logged "pay"
end)

t.case("a placeholder can be passed on and saved", function()
  local died, world = rt.signal(), {}
  start(function(run, boss)
    if not boss then return run:again(run:wait("boss", died)) end
    run:step("keep", function() world.boss = boss; return boss end)
  end)
  died:fire { name = "ogre", scope = rt.scope() }
  rt.wait()
  world = durable.load(durable.save(world))
  t.raises("result.scope is a userdata", function() world.boss.scope:kill() end)
end)

t.case("a load keeps the order of receivers, and of entries that wait for one event", function()
  local mail, bell = rt.channel(), rt.signal()
  durable.define("first", function(run) return run:wait("w", function() return rt.all { mail } end)[1] end)
  durable.define("second", function(run) return run:wait("w", mail) end)
  durable.start "first"
  durable.start "second"
  start(function(run) return run:wait("w", function() return rt.race { a = bell, b = bell } end) end)
  reload()
  local first, second, third = table.unpack(durable.tasks())
  mail:send(1)
  mail:send(2)
  bell:fire()
  t.equal({ rt.wait(first), rt.wait(second), rt.wait(third) }, { 1, 2, "a" })
end)
