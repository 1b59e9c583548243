-- Scripts that use the library wrongly get an error, and harm no other task.
local rt = require "corort"
local t = require "harness"

local HANDLE = { "kill", "pause", "resume", "status", "is_active", "join", "on_end" }
local METHODS = {
  task = HANDLE,
  tween = { "finish", "seek", "reverse", "progress" },
  job = { "progress" },
  threaded = { "switch" },
  scope = {
    "spawn", "defer", "after", "every", "tween", "work", "threaded", "scope", "connect", "clear", "kill", "pause",
    "resume", "status", "is_active", "count", "set_time_scale", "time_scale", "hold", "skip",
  },
  signal = { "fire", "connect", "listen" },
  promise = { "resolve", "reject", "cancel", "status", "join", "on_end" },
  channel = { "send", "recv", "try_send", "try_recv", "close", "each" },
  buffer = { "get", "set", "fill", "blit", "clone", "tostring", "freeze" },
}

local function one_of_each()
  return {
    task = rt.spawn(t.forever), tween = rt.tween({ x = 0 }, 9, { x = 1 }), job = rt.work(t.nothing),
    threaded = rt.threaded(t.nothing), scope = rt.scope(), signal = rt.signal(), promise = rt.promise(),
    channel = rt.channel(), buffer = rt.buffer(8), instruction = rt.seconds(1), timer = rt.after(9, t.nothing),
  }
end

local function in_finalizer(fn)
  local ran = false
  setmetatable({}, { __gc = function()
    fn()
    ran = true
  end })
  collectgarbage()
  assert(ran, "the finalizer failed")
end

t.case("every method refuses a self that is not the library's", function()
  local objects = one_of_each()
  for kind, names in pairs(METHODS) do
    for _, name in ipairs(names) do
      local method = assert(objects[kind][name], name)
      t.refuses(method)
      for _, wrong in ipairs { 1, "text", {}, print, io.stdout, objects.instruction } do
        t.refuses(method, wrong, t.nothing)
      end
      t.refuses(method, setmetatable({}, debug.getmetatable(objects[kind])), t.nothing)
    end
  end
end)

t.case("a method refuses an object of a kind that does not have it", function()
  local objects = one_of_each()
  for kind, names in pairs(METHODS) do
    for _, name in ipairs(names) do
      for _, other in pairs(objects) do
        local indexed, own = pcall(function() return other[name] end)
        if not (indexed and own) then t.refuses(objects[kind][name], other, t.nothing) end
      end
    end
  end
  t.refuses(objects.tween.finish, objects.task)
  t.refuses(objects.job.progress, objects.timer)
  t.refuses(objects.threaded.switch, objects.job)
  t.refuses(objects.scope.connect, objects.scope, objects.promise, t.nothing)
  t.equal(objects.task:status(), "running")
end)

t.case("metamethods that a script can reach check their argument", function()
  for _, object in pairs(one_of_each()) do
    assert(tostring(object))
    local metatable = getmetatable(object)
    for _, name in ipairs { "__gc", "__close", "__len", "__tostring" } do
      local metamethod = type(metatable) == "table" and metatable[name]
      if metamethod then
        pcall(metamethod, io.stdout)
        pcall(metamethod, {})
        pcall(metamethod, object)
        pcall(metamethod, object)
        pcall(rt.wait, rt.timeout(0, function() return #object, object:status() end))
      end
    end
  end
  t.equal(io.type(io.stdout), "file")
end)

t.case("every function survives every kind of argument", function()
  local names = {}
  for name, value in pairs(rt) do
    local disruptive = name == "quit" or name == "on_error" or name == "kill_all" or name == "set_time_scale"
    if type(value) == "function" and not disruptive then names[#names + 1] = name end
  end
  table.sort(names)
  local values = { -1, 0 / 0, "x", {}, { 1 }, false, io.stdout, rt.signal(), rt.next_frame, n = 10 }
  local bystander = rt.spawn(t.returns_after(0.1, "unharmed"))
  for _, name in ipairs(names) do
    for i = 1, values.n do
      for j = 1, values.n do rt.spawn(pcall, rt[name], values[i], values[j], values[i]):kill() end
    end
  end
  t.equal(rt.wait(bystander), "unharmed")
end)

t.case("a script cannot resume or close a waiting task's coroutine", function()
  local thread
  local task = rt.spawn(function()
    local _ <close> = t.closer(t.logger("closed"))
    thread = coroutine.running()
    return t.frames_for(0.5)
  end)
  local called, resumed = pcall(coroutine.resume, thread, "intruder")
  assert(not (called and resumed))
  t.refuses(coroutine.close, thread)
  t.logged("")
  t.equal(rt.wait(task), 30)
end)

t.case("a task cannot resume or close itself or the task that spawned it", function()
  local outer = coroutine.running()
  rt.wait(rt.spawn(function()
    for _, thread in ipairs { outer, (coroutine.running()) } do
      local called, resumed = pcall(coroutine.resume, thread)
      assert(not (called and resumed))
      t.refuses(coroutine.close, thread)
    end
    rt.wait()
  end))
end)

t.case("a coroutine kept from a finished task never serves another", function()
  local kept = {}
  for i = 1, 20 do kept[i] = rt.wait(rt.spawn(coroutine.running)) end
  rt.wait(rt.after(0, function() kept[#kept + 1] = coroutine.running() end))
  local tasks = {}
  for i = 1, 40 do tasks[i] = rt.spawn(t.frames_for, 0.1) end
  for _, thread in ipairs(kept) do
    pcall(coroutine.resume, thread)
    pcall(coroutine.close, thread)
  end
  for _, task in ipairs(tasks) do t.equal(rt.wait(task), 6) end
  t.equal(t.frames_for(rt.after(0.1, t.nothing)), 6)
end)

t.case("a task may be killed from inside its own generator", function()
  local task = rt.spawn(function()
    local me = rt.current()
    t.log(coroutine.wrap(function()
      me:kill()
      coroutine.yield("yielded")
    end)())
    rt.wait()
    t.log("never")
  end)
  t.frames(2)
  t.logged("yielded")
  t.equal(task:status(), "cancelled")
end)

t.case("calls that change something raise from a finalizer", function()
  local o = one_of_each()
  for _, call in ipairs {
    { rt.spawn, t.nothing }, { rt.defer, t.nothing }, { rt.after, 0, t.nothing }, { rt.wait }, { rt.kill_all },
    { rt.tween, { x = 0 }, 1, { x = 1 } }, { rt.work, t.nothing }, { rt.scope }, { rt.all, { 1 } }, { rt.quit },
    { o.task.kill, o.task }, { o.task.pause, o.task }, { o.tween.finish, o.tween }, { o.scope.clear, o.scope },
    { o.scope.hold, o.scope }, { o.scope.skip, o.scope }, { o.signal.fire, o.signal },
    { o.promise.resolve, o.promise }, { o.channel.try_send, o.channel, 1 }, { o.channel.close, o.channel },
  } do
    local ok, problem
    in_finalizer(function() ok, problem = pcall(table.unpack(call)) end)
    t.equal(ok, false)
    t.contains(problem, "__gc")
  end
  t.equal({ o.task:status(), o.promise:status(), #o.channel }, { "running", "running", 0 })
end)

t.case("a script that stops the collector is not taken for a finalizer", function()
  collectgarbage("stop")
  t.equal(rt.wait(rt.spawn(t.returns_after(0, "fine"))), "fine")
  collectgarbage("restart")
end)

t.case("finalizers that look and meddle at any allocation do no harm", function()
  local victim, signal, finalized = rt.scope(), rt.signal(), 0
  local meddler = { __gc = function()
    finalized = finalized + 1
    pcall(victim.clear, victim)
    pcall(signal.fire, signal)
    pcall(rt.tasks)
    pcall(rt.dump)
  end }
  collectgarbage("incremental", 100, 400, 8)
  for i = 1, t.big(500) + 50 do
    setmetatable({}, meddler)
    t.equal({ rt.wait(victim:spawn(function()
      rt.tween({ x = 0 }, 0, { x = 1 })
      return rt.wait(rt.race { signal, t.returns_after(0, i) })
    end)) }, { 2, i })
  end
  collectgarbage()
  assert(finalized > 0)
end)

t.case("objects brought back by a finalizer are safe to use", function()
  local revived
  local function bury()
    local objects = one_of_each()
    objects.channel:send(1)
    rt.wait(rt.work(t.nothing, objects.channel))
    rt.kill_all()
    setmetatable(objects, { __gc = function(self) revived = self end })
  end
  bury()
  collectgarbage()
  t.frames(2)
  local bystander = rt.scope():spawn(t.returns_after(0.1, "unharmed"))
  for kind, names in pairs(METHODS) do
    for _, name in ipairs(names) do rt.spawn(pcall, revived[kind][name], revived[kind]):kill() end
  end
  t.equal(rt.wait(bystander), "unharmed")
end)

t.case("step and loop are refused from inside the loop", function()
  t.refuses(rt.step, 1 / 60)
  t.refuses(rt.loop)
  t.refuses(rt.wait, rt.after(0, rt.step, 1 / 60))
  t.equal(rt.frame_count(), 1)
end)

t.case("with Lua 5.5, a coroutine or a task may close itself, but not from inside a callback", function()
  if _VERSION == "Lua 5.4" then return t.refuses(coroutine.close, coroutine.running()) end
  local function close_itself()
    local _ <close> = t.closer(t.logger("closed"))
    pcall(coroutine.close)
    t.log("went on")
  end
  t.equal({ coroutine.resume(coroutine.create(close_itself)) }, { true })
  t.equal(rt.spawn(close_itself):status(), "done")
  t.logged("closed closed")
  local signal = rt.signal()
  signal:connect(coroutine.close)
  signal:fire()
  t.reported("cannot close a running coroutine")
end)
