-- Scopes, groups and services.
local rt = require "corort"
local t = require "harness"

local function fill(scope, signal)
  return {
    scope:spawn(t.forever), scope:defer(t.forever), scope:after(9, t.nothing), scope:every(9, t.nothing),
    scope:tween({ x = 0 }, 9, { x = 1 }), scope:work(t.nothing), scope:threaded(t.nothing), scope:scope(),
    scope:connect(signal, t.logger("connection")),
  }
end

t.case("what is started through a scope belongs to it, not to the caller", function()
  local scope, things = rt.scope(), nil
  rt.spawn(function() things = fill(scope, rt.signal()) end):kill()
  for _, thing in ipairs(things) do t.equal(thing:status(), "running") end
  scope:pause()
  for _, thing in ipairs(things) do t.equal(thing:status(), "paused") end
  scope:clear()
  for _, thing in ipairs(things) do t.equal(thing:status(), "cancelled") end
end)

t.case("clear leaves a scope usable, with its scale", function()
  local scope = rt.scope()
  scope:set_time_scale(2)
  scope:spawn(t.forever)
  scope:clear()
  t.equal({ scope:status(), scope:is_active(), scope:count(), scope:time_scale() }, { "running", true, 0, 2 })
  t.equal(t.frames_for(scope:after(1, t.nothing)), 30)
end)

t.case("what is started in a killed or closed scope is born cancelled", function()
  local killed, closed, signal = rt.scope(), rt.scope(), rt.signal()
  killed:kill()
  do
    local _ <close> = closed
  end
  for _, scope in ipairs { killed, closed } do
    t.equal({ scope:status(), scope:is_active() }, { "cancelled", false })
    for _, thing in ipairs(fill(scope, signal)) do t.equal(thing:status(), "cancelled") end
    scope:spawn({ key = "k" }, t.log, "never"):on_end(t.log)
    t.equal({ scope:count(), t.frames_for(scope) }, { 0, 0 })
  end
  signal:fire()
  t.logged("cancelled cancelled")
end)

t.case("every method of a dead scope is harmless", function()
  local scope = rt.scope()
  scope:kill()
  local successor = rt.scope()
  local timer = successor:after(0.1, t.nothing)
  for _, method in ipairs { "pause", "clear", "kill", "time_scale", "skip", "hold", "resume" } do
    scope[method](scope)
  end
  scope:set_time_scale(9)
  t.equal({ scope:status(), t.frames_for(timer) }, { "cancelled", 6 })
end)

t.case("count covers tasks, combinators, timers, tweens and jobs at any depth", function()
  local scope = rt.scope()
  fill(scope:scope():scope(), rt.signal())
  t.equal(scope:count(), 7)
  scope:spawn(function()
    rt.after(1, t.nothing)
    rt.race { 9 }
    rt.scope():hold()
    rt.signal():listen()
  end)
  t.equal(scope:count(), 9)
  t.equal(rt.root:count(), 11)
end)

t.case("a wait for a scope ends when nothing is left, successors included", function()
  local scope = rt.scope()
  scope:connect(rt.signal(), t.nothing)
  scope:scope():after(0.1, function()
    rt.spawn(function()
      rt.wait(0.1)
      rt.tween({ x = 0 }, 0.1, { x = 1 })
    end)
  end)
  t.equal(t.frames_for(scope), 18)
  scope:after(0.1, t.nothing)
  t.equal(t.frames_for(scope), 6)
end)

t.case("a group is made once, under the root, and never ends", function()
  local group
  rt.spawn(function() group = rt.group("enemies", { segment = "late" }) end):kill()
  assert(rawequal(group, rt.group("enemies")) and group ~= rt.group("friends"))
  local task = group:spawn(t.forever)
  t.equal(t.row(group).owner, rt.root)
  group:kill()
  t.equal({ task:status(), group:status() }, { "cancelled", "running" })
  t.equal(rt.wait(group:spawn(rt.segment)), "late")
  t.refuses(rt.group)
end)

t.case("a group that no script holds keeps its settings", function()
  rt.group("slow"):set_time_scale(0.5)
  collectgarbage()
  collectgarbage()
  t.equal(rt.group("slow"):time_scale(), 0.5)
end)

t.case("the root can own things, and outlives their starter", function()
  local task
  rt.spawn(function() task = rt.root:spawn(t.returns_after(0, "alive")) end):kill()
  t.equal(rt.wait(task), "alive")
end)

t.case("a service is outside the root, and kill only clears it", function()
  local service = rt.service("audio")
  assert(service == rt.service("audio") and service ~= rt.group("audio"))
  local timer = service:after(0.1, function()
    t.log(rt.root:status())
    rt.root:resume()
  end)
  t.equal({ rt.root:count(), service:count() }, { 2, 1 })
  rt.root:pause()
  t.equal(timer:status(), "running")
  rt.wait()
  t.logged("paused")
  timer = service:every(1, t.nothing)
  service:kill()
  t.equal({ timer:status(), service:status() }, { "cancelled", "running" })
end)

t.case("a service follows the global scale unless it is unscaled", function()
  rt.set_time_scale(0.5)
  t.equal(t.frames_for(rt.service("scaled"):after(0.1, t.nothing)), 12)
  t.equal(t.frames_for(rt.service("ui", { unscaled = true }):after(0.1, t.nothing)), 6)
end)

t.case("a task spawned in a paused scope is held at its first wait", function()
  local scope = rt.scope()
  scope:pause()
  local task = scope:spawn(function()
    t.log("started")
    rt.wait(0.1)
  end)
  local timer = scope:after(0.2, t.nothing)
  t.frames(30)
  t.logged("started")
  t.equal({ task:status(), scope:status(), scope:is_active() }, { "paused", "paused", true })
  scope:resume()
  t.equal({ t.frames_for(task), t.frames_for(timer) }, { 6, 6 })
end)

t.case("a task may clear its own scope and start the next state there", function()
  local scope = rt.scope()
  local first = scope:spawn(function()
    rt.wait()
    scope:clear()
    scope:spawn(t.returns_after(0.1, "next")):on_end(t.log)
    rt.wait()
    t.log("never")
  end)
  rt.wait(0.5)
  t.equal(first:status(), "cancelled")
  t.logged("done:next")
end)

t.case("a dropped scope lives while its connection does", function()
  local signal = rt.signal()
  rt.scope():connect(signal, function() rt.after(0, t.log, "alive") end)
  collectgarbage()
  collectgarbage()
  signal:fire()
  rt.wait()
  t.logged("alive")
end)

t.case("a dropped scope still scales the scope inside it", function()
  local function make_inner()
    local outer = rt.scope()
    outer:set_time_scale(2)
    return outer:scope()
  end
  local inner = make_inner()
  collectgarbage()
  collectgarbage()
  t.frames(2)
  t.equal(t.frames_for(inner:after(1, t.nothing)), 30)
end)

t.case("a key kills before the new thing exists", function()
  local scope, box = rt.scope(), { x = 0 }
  scope:spawn({ key = "k" }, t.forever):on_end(function()
    t.log(scope:count())
    box.x = 10
  end)
  scope:tween(box, 1, { x = 20 }, { key = "k" })
  rt.wait(0.5)
  t.logged("0")
  t.near(box.x, 15)
end)

t.case("a start that is refused leaves its key alone", function()
  local scope = rt.scope()
  local first = scope:spawn({ key = "k" }, t.forever)
  t.raises("missing", scope.tween, scope, {}, 1, { x = 1 }, { key = "k" })
  t.raises("userdata", scope.work, scope, { key = "k" }, t.nothing, io.stdout)
  t.equal(first:status(), "running")
end)

t.case("what a cleanup starts under the key gives way too, even if its own cleanup skips", function()
  local scope, box = rt.scope(), { x = 0 }
  scope:after({ key = "k" }, 9, print):on_end(function()
    scope:after({ key = "k" }, 9, print):on_end(function() scope:skip(0.1) end)
  end)
  local tween = scope:tween(box, 1, { x = 1 }, { key = "k" })
  t.equal(scope:count(), 1)
  tween:kill()
  t.equal({ rt.wait(rt.tween(box, 0.1, { x = 2 })), box.x }, { true, 2 })
end)

t.case("a cleanup that kills the scope of a key has the new thing born cancelled", function()
  local scope = rt.scope()
  scope:spawn({ key = "k" }, t.forever):on_end(function() scope:kill() end)
  t.equal(scope:spawn({ key = "k" }, t.logger("ran")):status(), "cancelled")
  t.logged("")
end)
