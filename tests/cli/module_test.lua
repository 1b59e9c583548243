-- The library as a module of stock lua5.4, where the script drives the frames.
local hardships = require "hardships"
local shell = require "shell"
local t = require "cli"

local function command_for(name)
  local search_path = shell.quote("LUA_CPATH=" .. t.subject:gsub("corort%.so$", "?.so"))
  local interpreter = os.getenv("CORORT_TEST_LUA") or "lua5.4"
  return ("env -u LUA_CPATH_5_4 %s %s %s"):format(search_path, shell.wrapper, shell.words { interpreter, name })
end

local function lua_file(name)
  return t.start(command_for(name))
end

local function lua(source)
  t.write_game(source)
  return lua_file("game.lua")
end

t.case("rt.next_wake tells a host written in Lua how long it may sleep", function()
  lua([[
    print(rt.next_wake())
    rt.spawn(function() rt.wait(2) rt.wait() rt.wait(rt.signal()) end)
    for _, dt in ipairs { 0.5, 1.5, 0, 0 } do
      print(("%.2f"):format(rt.next_wake()))
      rt.step(dt)
    end]]):prints "inf\n2.00\n1.50\n0.00\ninf\n"
end)

t.case("rt.set_hook attaches between frames, and leaves the host's own code alone", function()
  lua([[
    rt.spawn(function()
      rt.wait()
    end)
    rt.set_hook(function() print(debug.getinfo(2, "S").what) end, "l")
    rt.step(0)
    rt.spawn(function() end)
    rt.set_hook()
    rt.spawn(function() end)
    print(debug.gethook())]]):prints "Lua\nLua\nnil\n"
end)

t.case("rt.step runs one frame, and says whether work is left", function()
  lua([[
    rt.spawn(function() print("start", rt.frame_count()); print(rt.wait()); print(rt.wait()) end)
    print(rt.current(), (pcall(rt.wait)))
    print(rt.step(0.5))
    print(rt.step(0.125), rt.time(), rt.frame_count())
  ]]):prints("start\t0\nnil\tfalse\n0.5\ntrue\n0.125\nfalse\t0.625\t2\n")
end)

t.case("rt.step refuses a bad dt, and takes 0", function()
  lua([[
    for _, dt in ipairs { -1, 0 / 0, math.huge, "soon" } do assert(not pcall(rt.step, dt)) end
    assert(not pcall(rt.step))
    rt.step(0)
    print(rt.frame_count(), rt.time())]]):prints("1\t0.0\n")
end)

t.case("waits are exact after 50 real days, at changing frame rates", function()
  lua([[
    for _ = 1, 50 do rt.step(86400) end
    for fps = 1, 250 do
      for _, k in ipairs { 1, 7, fps } do
        local timer, real, frames = rt.after(k / fps, os.time), rt.spawn(rt.wait, rt.real_seconds(k / fps)), 0
        while timer:is_active() or real:is_active() do
          assert(timer:is_active() and real:is_active())
          rt.step(1 / fps)
          frames = frames + 1
        end
        assert(frames == k, fps)
      end
    end
    print(rt.time() > 50 * 86400)]]):prints("true\n")
end)

t.case("a beat after a long frame counts from its deadline, and never from before the last frame", function()
  lua([[
    rt.spawn(function()
      for _ = 1, 4 do rt.wait(rt.beat(1)); print(rt.time()) end
    end)
    rt.step(10)
    while rt.step(0.25) do end]]):prints("10.0\n10.25\n11.0\n12.0\n")
end)

t.case("a step may be taken from a script's own coroutine", function()
  lua([[
    rt.spawn(function() rt.wait(1); print("woke") end)
    local frames = coroutine.wrap(function() while rt.step(0.5) do coroutine.yield() end end)
    frames()
    frames()]]):prints("woke\n")
end)

t.case("rt.loop runs to the end, and can run again", function()
  lua([[
    rt.after(2, function() print(rt.frame_count()) end)
    print(rt.loop { fps = 30, fast = true })
    rt.spawn(function() print(rt.wait(rt.work(math.abs, -3))) end)
    print(rt.loop())
    print((pcall(rt.loop, { speed = 1 })), (pcall(rt.loop, { fps = 0 })))]]):prints("60\n0\n3\n0\nfalse\tfalse\n")
end)

t.case("rt.loop returns the exit status", function()
  lua("rt.every(1, rt.quit, 4):on_end(print); print(rt.loop { fast = true })"):prints("cancelled\n4\n")
  local out, err = lua('rt.after(1, error, "boom"); print(rt.loop { fast = true })'):exits(0)
  t.equal(out, "1\n")
  t.contains(err, "boom")
end)

t.case("rt.loop returns when all that is left is stuck", function()
  local out, err = lua([[
    rt.spawn({ name = "listener" }, rt.wait, rt.signal())
    rt.loop()
    print("returned")]]):exits(0)
  t.equal(out, "returned\n")
  t.contains(err, "listener")
end)

t.case("events and kills between steps work", function()
  lua([[
    local signal = rt.signal()
    rt.spawn(function() print(rt.wait(signal)) end)
    local task = rt.spawn(rt.wait, 9)
    task:on_end(print)
    signal:fire("woken")
    task:kill()
    print("before the step")
    rt.step(0)]]):prints("cancelled\nbefore the step\nwoken\n")
end)

t.case("workers can use the module and modules beside the script", function()
  t.write("helper.lua", "return { double = function(n) return n * 2 end }")
  lua([[
    local helper = require "helper"
    rt.work(function() return helper.double(#rt.buffer(21)) end):on_end(print)
    while rt.step(0) do end]]):prints("done\t42\n")
end)

t.case("closing the state runs cleanups and stops workers", function()
  for _, ending in ipairs { "", "os.exit(0, true)" } do
    lua([[
      rt.spawn(function()
        local _ <close> = setmetatable({}, { __close = function() print("closed") end })
        rt.finally(print)
        rt.wait(rt.work(function() while true do end end))
      end)
      rt.step(0)
      ]] .. ending):prints("closed\ncancelled\n")
  end
end)

t.case("an error that no step reported is printed at close", function()
  t.contains(select(2, lua('rt.spawn(error, "boom")'):exits(0)), "boom")
end)

t.case("a finalizer that outlives the runtime gets errors", function()
  t.write("early.lua", [[
    local late = setmetatable({}, { __gc = function(self)
      pcall(self.task.status, self.task); pcall(self.rt.dump); pcall(self.rt.time)
      print((pcall(self.rt.spawn, print)), (pcall(self.task.kill, self.task)), (pcall(self.rt.step, 1)))
    end })
    late.rt = require "corort"
    late.task = late.rt.spawn(late.rt.wait, 9)
    keep = late]])
  lua_file("early.lua"):prints("false\tfalse\tfalse\n")
end)

t.case("requiring it again gives the same runtime", function()
  lua([[
    rt.after(1, print, "fired")
    package.loaded.corort = nil
    rt = nil
    collectgarbage()
    require("corort").step(1)]]):prints("fired\n")
end)

hardships.add_cases {
  command = function() return command_for("game.lua") end,
  script = function(source) return "rt.spawn(function() " .. source .. "\nend); assert(rt.loop() == 0)" end,
  after_ctrl_c = 1,
}

t.case("one Ctrl-C stops whatever the runtime is doing, runs the cleanups and raises in the script", function()
  for _, activity in ipairs {
    'rt.after(0, print, "ready")', 'rt.after(0, print, "ready"); rt.every(0, os.time)', "rt.defer(spin)",
    "rt.after(0, spin)", "rt.spawn(spin)", "rt.work(spin)",
  } do
    for _, driver in ipairs {
      "rt.loop()", "while rt.step(0) do end", "coroutine.wrap(function() rt.loop { fast = true } end)()",
    } do
      local process <close> = lua(([[
        local function spin() print("ready") while true do pcall(os.time) end end
        rt.spawn(rt.wait, 1e9):on_end(print)
        %s; %s; print("went on")]]):format(activity, driver))
      process:await("ready")
      process:signal("INT")
      local out, err = process:exits(1)
      t.equal(out, "ready\ncancelled\n")
      t.contains(err, "interrupted!")
    end
  end
end)

t.case("a Ctrl-C outside the runtime is the script's to catch, and the tasks go on", function()
  local process <close> = lua([[
    rt.after(1, print, "fired")
    print((pcall(function() print("ready") while true do end end)))
    rt.loop { fast = true }]])
  process:await("ready")
  process:signal("INT")
  process:prints("ready\nfalse\nfired\n")
end)

t.threads_case("the interpreter's exit status survives a stuck worker", function()
  t.start("mkfifo silent"):exits(0)
  lua([[
    local job = rt.work(function() rt.progress(1); io.open("silent") end)
    while job:progress() == 0 do rt.step(0) end
    error("boom")]]):exits(1)
end)

t.case("a host's own os.execute is left in place", function()
  t.write("early.lua", 'os.execute = os.time; require "corort"; print(os.execute == os.time)')
  lua_file("early.lua"):prints("true\n")
end)

t.case("a module that was loaded and patched before corort crosses as it is, and jobs follow the seed", function()
  t.write("rules.lua", [[
    local file = io.stdout
    return { a = function() return file and 1 end, b = function() return file and 2 end, c = function() end }]])
  t.write("early.lua", [[
    local rules, execute = require "rules", os.execute
    rules.a, rules.b, rules.c = rules.b, rules.a, function() return 3 end
    math.randomseed(5)
    local rt = require "corort"
    rt.spawn(function()
      for _, fn in ipairs { rules.a, rules.b, rules.c, execute } do print((rt.wait(rt.work(fn)))) end
      io.open("drawn", "w"):write(rt.wait(rt.work(math.random))):close()
    end)
    rt.loop { fast = true }]])
  local drawn = {}
  for run = 1, 2 do
    lua_file("early.lua"):prints("2\n1\n3\ntrue\n")
    drawn[run] = assert(tonumber(t.read("drawn")))
  end
  t.equal(drawn[1], drawn[2])
end)
