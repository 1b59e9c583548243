-- rt.run and rt.reset, from stock Lua.
local shell = require "shell"
local t = require "cli"

local function lua(source)
  t.write_game(source)
  local search_path = shell.quote("LUA_CPATH=" .. t.subject:gsub("corort%.so$", "?.so"))
  local words = shell.words { os.getenv("CORORT_TEST_LUA") or "lua5.4", "game.lua" }
  return t.start(("env -u LUA_CPATH_5_4 %s %s %s"):format(search_path, shell.wrapper, words))
end

-- The error of rt.run with these arguments, after which nothing may be left.
local function error_of(arguments)
  local out, err = lua(("print(select(2, pcall(rt.run, %s))); assert(rt.dump { all = true } == '')"):format(arguments))
    :exits(0)
  return out, err
end

t.case("rt.run returns the results, on virtual time", function()
  lua([[
    print(rt.run(function() rt.wait(500); return rt.time(), nil, rt.frame_count() end))
    print(rt.run(function() return rt.wait() end, { fps = 8 }))
    print(rt.run(function() return rt.wait(rt.work(function() return "job" end)) end))
    print(rt.run(function() rt.wait(1000) end, { fps = 1, seconds = 1000 }))
    print(rt.run(setmetatable({}, { __call = rt.segment }), { seconds = math.huge }))
  ]]):prints("500.0\tnil\t30000\n0.125\njob\n\nupdate\n")
end)

t.case("rt.run kills what it leaves, anywhere, and spares what was there", function()
  lua([[
    local old_scope = rt.scope()
    local old = rt.spawn(function() while true do rt.wait(rt.all { 0.1 }) end end)
    local left
    rt.run(function()
      local function again() rt.root:spawn(rt.wait, 9):on_end(function() rt.root:spawn(again) end) end
      left = {
        rt.every(1, print), rt.root:spawn(rt.wait, 9), old_scope:spawn(rt.wait, 9), rt.group "g":hold(),
        rt.service "s":spawn(rt.wait, 9), rt.signal():connect(print),
      }
      rt.root:spawn(function() rt.finally(again); rt.wait(9) end)
      rt.wait(0.5)
    end)
    for _, handle in ipairs(left) do assert(handle:status() == "cancelled") end
    print(old:status(), old_scope:status(), rt.stats().tasks)]]):prints("running\trunning\t2\n")
end)

t.case("rt.run raises its task's error, with the task's traceback alone", function()
  local out, err = error_of('function()\n local function aim() assert(false, "missed") end\n rt.wait(1); aim() end')
  t.contains(out, "missed\nstack traceback:", "game.lua:2: in local 'aim'", "game.lua:3:")
  t.lacks(out, "pcall")
  t.equal(err, "")
  t.equal(error_of('function() error("just this", 0) end'), "just this\n")
  lua("local e = {}; print(select(2, pcall(rt.run, function() error(e) end)) == e)"):prints("true\n")
end)

t.case("or else the first that was left unhandled; the others are printed", function()
  local out, err = error_of([[function()
    rt.after({ name = "fuse" }, 1, function() error "first" end)
    rt.after(2, error, "second")
    rt.wait(rt.signal()) end]])
  t.contains(out, "game.lua:2: first", 'in timer "fuse"')
  t.lacks(out, "main chunk")
  t.contains(err, "second")
  t.lacks(err, "first")

  out, err = error_of('function() rt.spawn(error, "other"); rt.wait(1); error "own" end')
  t.contains(out, "own")
  t.contains(err, "other")
  t.contains(error_of('function() rt.spawn(error, "at the last moment") end'), "at the last moment")
  t.contains(error_of('function() rt.after(9, print):on_end(function() error "in a cleanup" end) end'), "in a cleanup")
end)

t.case("an error that rt.on_error takes is handled, but the task's own is not offered", function()
  lua([[
    rt.on_error(function(report) print(report.error) end)
    rt.run(function() rt.spawn(error, "expected", 0) end)
    print(pcall(rt.run, function() error("own", 0) end))]]):prints("expected\nfalse\town\n")
end)

t.case("rt.run says that it is stuck, ran out of time or was cancelled", function()
  t.contains(error_of('function()\n rt.wait(rt.signal { name = "door" }) end'), "stuck", "game.lua:2", 'signal "door"')
  t.contains(error_of("function()\n while true do rt.wait() end end"), "time ran out after 600 seconds", "game.lua:2")
  t.contains(error_of("function() rt.set_time_scale(0); while true do rt.wait() end end, { seconds = 2 }"), "after 2 s")
  t.contains(error_of("function() rt.quit(3); rt.wait(1) end"), "cancelled")
end)

t.case("both refuse bad arguments, and a call from a task", function()
  t.contains(error_of("nil"), "function expected")
  t.contains(error_of("print, 1"), "table of options expected")
  t.contains(error_of("print, { fps = 0 }"), "fps")
  t.contains(error_of("print, { seconds = -1 }"), "seconds")
  t.contains(error_of("print, { secs = 1 }"), "secs")
  t.contains(error_of("function() rt.run(print) end"), "rt.run cannot be called from a task")
  t.contains(error_of("rt.reset"), "rt.reset cannot be called from a task")
end)

t.case("Ctrl-C ends rt.run", function()
  local process <close> = lua('rt.run(function() print("ready"); while true do end end)')
  process:await("ready")
  process:signal("INT")
  t.contains(select(2, process:exits(1)), "interrupted")
end)

t.case("after rt.reset a game plays as it did the first time", function()
  lua([[
    local input = require "corort.input"
    local kept = rt.group "kept"
    local function play()
      local log = { rt.time(), rt.unscaled_time(), rt.frame_count(), rt.dt(), rt.time_scale(), rt.fixed_alpha() }
      local function note(...) log[#log + 1] = table.concat({ rt.time(), rt.frame_count(), rt.dt(), ... }, " ") end
      note(tostring(input.is_down "a"), input.value "x", input.position())
      input.double_tap():connect(note)
      input.play { { at = 0.1, type = "tap" }, { at = 0.3, type = "tap" } }
      for _, scope in ipairs { kept, rt.group "ui", rt.root, rt.service "s" } do
        scope:every(0.3, note)
        scope:every({ segment = "fixed" }, 0.25, note)
        scope:spawn(function() note(rt.wait(rt.frames(7))) end)
      end
      rt.wait(0.5)
      rt.set_time_scale(2)
      rt.wait(1)
      return table.concat(log, "\n")
    end
    local first = rt.run(play)
    for round = 1, 3 do
      rt.reset()
      rt.group("ui", { unscaled = true, segment = "late" })
      rt.on_error(print)
      rt.configure { fixed_step = 0.11, max_tasks = 20000 }
      input.configure { double_tap_window = 0 }
      input.feed { type = "key_down", key = "a" }
      input.feed { type = "axis", axis = "x", value = 1 }
      input.feed { type = "move", x = 1, y = 2 }
      local cleaned = 0
      for i = 1, 10 ^ round * 3 do
        local scope = (i % 2 == 0 and kept or rt.root):scope()
        scope:set_time_scale(1 + i / 100)
        scope:after(i, os.time):on_end(function() cleaned = cleaned + 1 end)
      end
      for _ = 1, 50 do rt.step(0.123) end
      kept:set_time_scale(3)
      kept:pause()
      rt.root:set_time_scale(0.5)
      rt.service "s":pause()
      rt.step(1)
      rt.reset()
      assert(cleaned == 10 ^ round * 3 and rt.dump { all = true, services = true } == "")
      assert(rt.run(play) == first)
    end
    print((pcall(rt.run, function() rt.spawn(error, "nobody takes this") end)))]]):prints("false\n")
end)
