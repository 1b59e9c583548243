-- When the program ends, what it prints, and its exit status.
local t = require "cli"

t.case("the program runs until no task, timer, tween or job is left", function()
  for _, start in ipairs {
    "rt.spawn(rt.wait, 1)", "rt.after(1, os.time)", "rt.tween({ x = 0 }, 1, { x = 1 })", "rt.work(os.time)",
    "rt.all { 1 }", 'rt.defer({ segment = "fixed" }, os.time)', 'rt.defer({ segment = "lazy" }, os.time)',
  } do
    t.fast(start .. ":on_end(function(status) print(status) end)"):prints("done\n")
  end
end)

t.case("connections, holds, scopes, promises and services do not keep it alive", function()
  t.fast([[
    rt.signal():connect(print)
    rt.signal():listen()
    rt.scope():hold()
    rt.promise()
    rt.service("library"):every(1, print)
    rt.service("library"):spawn(function()
      rt.finally(print)
      while true do rt.wait() end
    end)]]):prints("cancelled\n")
end)

t.case("rt.quit ends the loop after this frame, and cleanups run", function()
  local out, err = t.fast([[
    rt.spawn({ segment = "end_of_frame" }, function()
      local _ <close> = setmetatable({}, { __close = function() print("closed") end })
      while true do print(rt.frame_count()); rt.wait() end
    end)
    rt.wait(rt.frames(2))
    rt.quit(7)
    print("goes on")
    rt.wait()
    print("never")]]):exits(7)
  t.equal({ out, err }, { "1\ngoes on\n2\nclosed\n", "" })
  t.fast("rt.every(1, print); rt.quit()"):prints("")
  t.contains(select(2, t.fast('rt.quit("now")'):exits(1)), "game.lua:1:")
end)

t.case("a task's error is printed once with its origins, others go on, and the status is 1", function()
  local out, err = t.fast([[
    local function fail() error("boom") end
    rt.spawn({ name = "level" }, function()
      rt.spawn({ name = "enemy" }, fail)
    end)
    rt.wait(1)
    print("went on")]]):exits(1)
  t.equal({ out, t.occurrences(err, "boom") }, { "went on\n", 1 })
  t.contains(err, "game.lua:1: boom", "enemy", "game.lua:2", "game.lua:3", "traceback")
end)

t.case("an error in the last frame or during shutdown is still printed", function()
  for _, source in ipairs {
    'rt.spawn(error, "boom")', 'rt.after(1, error, "boom")', 'rt.promise():reject("boom")',
    'rt.finally(function() error("boom") end); rt.quit(); rt.wait()',
    'rt.service("s"):after(9, print):on_end(function() error("boom") end)',
    'rt.spawn(error, setmetatable({}, { __tostring = function() return "boom" end }))',
  } do
    t.contains(select(2, t.fast(source):exits(1)), "boom")
  end
end)

t.case("on_error replaces the report and the status, and nil restores them", function()
  local handled = 'rt.on_error(function(report) print(report.error) end); rt.spawn(error, "first"); rt.wait(); '
  t.fast(handled):prints("first\n")
  local out, err = t.fast(handled .. 'rt.on_error(nil); rt.spawn(error, "second")'):exits(1)
  t.equal(out, "first\n")
  t.contains(err, "second")
end)

t.case("when on_error fails, both errors are printed", function()
  local _, err = t.fast('rt.on_error(function() error("in handler") end); rt.spawn(error, "original")'):exits(1)
  t.contains(err, "in handler", "original")
end)

t.case("the main script's failure is always printed and ends the program", function()
  local out, err = t.fast([[
    rt.on_error(function() print("handler") end)
    rt.group("g"):every(1, print, "tick"):on_end(print)
    rt.group("g"):spawn(pcall, rt.wait, rt.current())
    rt.wait()
    error("boom")]]):exits(1)
  t.equal({ out, t.occurrences(err, "boom") }, { "cancelled\n", 1 })
  t.contains(err, "game.lua:5: boom")
end)

t.case("the first status that applies wins", function()
  t.fast('rt.spawn(error, "boom"); rt.quit(5)'):exits(5)
  t.fast('rt.quit(5); error("boom")'):exits(5)
  t.fast('rt.spawn(error, "boom"); rt.quit(0)'):exits(1)
  t.fast("rt.quit(256)"):exits(255)
  t.fast('rt.spawn(error, "boom"); rt.wait(9)', "--frames", "2"):exits(1)
  t.fast('rt.spawn(error, "boom"); rt.wait(rt.signal())'):exits(1)
end)

t.case("a stuck main script exits with 3, after its line and its cleanups", function()
  for _, wait in ipairs {
    "rt.wait(rt.signal())", "rt.wait(rt.promise())", "rt.channel():recv()", "rt.wait(math.huge)",
    "rt.current():pause(); rt.wait()", "rt.wait(rt.root)", "rt.wait(rt.race { rt.signal(), math.huge })",
    "rt.set_time_scale(0); rt.wait(1)", "rt.set_time_scale(0); rt.wait(rt.fixed_update)",
    "local s = rt.scope(); s:hold(); rt.wait(s:after(1, print))", "rt.wait(rt.threaded(print))",
    "rt.wait(rt.work(function() rt.channel():recv() end))",
  } do
    local out, err = t.fast("rt.finally(print)\n" .. wait):exits(3)
    t.equal(out, "cancelled\n")
    t.contains(err, "game.lua:2")
  end
  t.game("rt.wait(rt.signal())"):exits(3)
end)

t.case("other stuck tasks are listed, and the status is 0", function()
  local _, err = t.fast([[
    rt.spawn({ name = "listener" }, function()
      rt.wait(rt.signal())
    end)]]):exits(0)
  t.contains(err, "listener", "game.lua:2", "signal")
end)

t.case("the stuck report names a cycle of waits", function()
  local _, err = t.fast([[
    local boss, door
    boss = rt.defer({ name = "boss" }, function() rt.wait(door) end)
    door = rt.defer({ name = "door" }, function() boss:join() end)
    rt.wait(boss)]]):exits(3)
  t.contains(err, "boss (game.lua:2) waits for door (game.lua:3), which waits for boss")
end)

t.case("a cycle is found through a combinator, and none is made up", function()
  t.contains(select(2, t.fast([[
    local boss, door
    boss = rt.defer({ name = "boss" }, function() rt.wait(rt.all { rt.shield(door) }) end)
    door = rt.defer({ name = "door" }, function() rt.wait(boss) end)]]):exits(0)), "which waits for boss")
  t.lacks(select(2, t.fast([[
    local door = rt.spawn({ name = "door" }, rt.wait, rt.signal())
    rt.spawn({ name = "boss" }, rt.wait, door)]]):exits(0)), "waits for boss")
end)

t.case("it is not stuck while a service, a predicate or a worker could wake it", function()
  t.fast('local s = rt.signal(); rt.service("x"):after(5, s.fire, s, "woken"); print(rt.wait(s))'):prints("woken\n")
  t.fast("rt.wait_until(function() return rt.time() > 60 end)"):prints("")
  t.fast("rt.set_time_scale(0); rt.wait(rt.real_seconds(5)); rt.wait(rt.frames(100))"):prints("")
  t.fast('local c = rt.channel(); rt.service("x"):work(function() c:send("sent") end); print(c:recv())')
    :prints("sent\n")
end)

t.case("clearing the root kills the main script too, and the root stays usable", function()
  t.fast([[
    local group = rt.group("g")
    group:after(1, print, "never")
    rt.root:kill()
    rt.root:after(1, print, "root")
    group:after(2, print, "group")
    rt.wait()
    print("never")]]):prints("root\ngroup\n")
end)

t.case("cleanups that keep starting things cannot hold up shutdown", function()
  t.fast([[
    local function phoenix()
      rt.finally(function() pcall(rt.root.spawn, rt.root, phoenix) end)
      rt.wait(9)
    end
    rt.spawn(phoenix)
    rt.quit()]]):prints("")
end)

t.case("a finalizer that uses the library at shutdown gets errors", function()
  t.fast([[
    local task, signal, channel = rt.spawn(os.time), rt.signal(), rt.channel()
    keep = setmetatable({}, { __gc = function()
      pcall(rt.dump); pcall(rt.stats); pcall(task.status, task); pcall(rt.time)
      print((pcall(rt.spawn, print)), (pcall(signal.fire, signal)), (pcall(channel.send, channel, 1)))
    end })]]):prints("false\tfalse\tfalse\n")
end)

t.case("shutdown with busy workers loses no output", function()
  t.equal(t.fast([[
    io.stdout:setvbuf("full")
    for i = 1, 8 do rt.work({ dedicated = i > 6 }, function() while true do pcall(os.time) end end) end
    rt.wait(rt.frames(3))
    io.write("unflushed")
    rt.quit(4)]]):exits(4), "unflushed")
end)

t.case("os.exit works from a task, with a worker running", function()
  for _, arguments in ipairs { "6", "6, true" } do
    t.equal(t.fast([[
      rt.work(function() while true do end end)
      rt.wait()
      io.write("bye")
      os.exit(]] .. arguments .. ")"):exits(6), "bye")
  end
end)

t.case("rt.on_error() removes the handler while there is a debug hook", function()
  local _, err = t.game('debug.sethook(function() end, "l") rt.on_error(print) rt.on_error() error "boom"'):exits(1)
  t.contains(err, "boom")
  t.equal(select(2, err:gsub("corort: ", "")), 1)
end)
