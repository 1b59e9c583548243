-- Every place that runs a script's function, crossed with everything that function could do.
local rt = require "corort"
local t = require "harness"

-- Each starts something in `scope` that calls `callback` within a few frames, and returns its handle.
local sources = {
  task = function(scope, callback) return scope:defer(callback) end,
  after = function(scope, callback) return scope:after(0.03, callback) end,
  every = function(scope, callback) return scope:every(0.004, callback) end,
  on_update = function(scope, callback) return scope:tween({ x = 0 }, 1, { x = 1 }, { on_update = callback }) end,
  ease = function(scope, callback)
    return scope:tween({ x = 0 }, 1, { x = 1 }, { ease = function() return callback() or 0 end })
  end,
  setter = function(scope, callback)
    return scope:tween(setmetatable({}, { __index = { x = 0, y = 0 }, __newindex = callback }), 1, { x = 1, y = 1 })
  end,
  getter = function(scope, callback)
    local armed = false
    local target = setmetatable({}, { __index = function() return armed and callback() or 0 end })
    local tween = scope:tween(target, 1, { x = 1, y = 1 }, { delay = 0.03 })
    armed = true
    return tween
  end,
  connection = function(scope, callback)
    local signal = rt.signal()
    scope:every(0, signal.fire, signal)
    return scope:connect(signal, callback)
  end,
  first_predicate = function(scope, callback) return scope:defer(rt.wait_until, callback) end,
  later_predicate = function(scope, callback)
    local start = rt.frame_count()
    return scope:spawn(rt.wait_until, function() return rt.frame_count() > start and callback() end)
  end,
  raced_predicate = function(scope, callback)
    local start = rt.frame_count()
    local predicate = rt.when(function() return rt.frame_count() > start and callback() end)
    return rt.wait(scope:spawn(rt.race, { t.forever, predicate, 9 }))
  end,
  await = function(scope, callback) return scope:defer(coroutine.yield, { await = callback }) end,
  entry = function(scope, callback) return scope:defer(rt.all, { t.forever, callback, t.forever }) end,
  on_end = function(scope, callback)
    local timer = scope:after(0, t.nothing)
    timer:on_end(callback)
    return timer
  end,
  close = function(scope, callback)
    local task = scope:spawn(function()
      local _ <close> = t.closer(callback)
      t.forever()
    end)
    scope:after(0, task.kill, task)
    return task
  end,
  loser = function(scope, callback)
    return rt.wait(scope:spawn(rt.timeout, 0, function()
      rt.finally(callback)
      t.forever()
    end))
  end,
}

local actions = {
  kill_self = function(_, handle) handle:kill() end,
  pause_self = function(_, handle) handle:pause() end,
  kill_scope = function(scope) scope:kill() end,
  pause_scope = function(scope) scope:pause() end,
  hold_scope = function(scope) scope:hold() end,
  scale_scope = function(scope) scope:set_time_scale(3) end,
  blink = function(scope, handle)
    scope:pause()
    handle:pause()
    scope:resume()
    handle:resume()
  end,
  refill_scope = function(scope)
    scope:clear()
    for _ = 1, 300 do
      scope:spawn(t.frames, 2)
      scope:after(0.01, t.nothing)
      scope:tween({ x = 0 }, 0.02, { x = 1 })
    end
  end,
  finish_self = function(_, handle)
    if t.row(handle) and t.row(handle).kind == "tween" then handle:finish() end
  end,
  kill_and_collect = function(scope)
    scope:kill()
    collectgarbage()
  end,
  look = function() assert(#rt.dump() > 0 and #rt.tasks() > 0) end,
  skip_another = function()
    local other = rt.root:scope()
    other:spawn(t.frames, 3)
    other:tween({ x = 0 }, 0.1, { x = 1 })
    assert(other:skip())
  end,
}

local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

-- Things that are due in the same passes as the source, and must not notice it.
local function start_bystanders(counts)
  local scope = rt.scope()
  local function count(name) counts[name] = (counts[name] or 0) + 1 end
  scope:spawn(function()
    while rt.wait() do count("task") end
  end)
  scope:every(1 / 60, count, "timer")
  scope:tween({ x = 0 }, 9, { x = 1 }, { on_update = function() count("tween") end })
  return scope
end

local function cross(source, action_name)
  local before, after = {}, {}
  local _ <close> = start_bystanders(before)
  local scope <close> = rt.scope()
  local acted, handle = false, nil
  handle = source(scope, function()
    if acted then return end
    acted = true
    actions[action_name](scope, handle)
  end)
  local _ <close> = start_bystanders(after)
  for _ = 1, 5 do rt.wait(rt.late_update) end
  if t.reports[1] then error(action_name .. ": " .. t.reports[1].text) end
  local expected = { task = 5, timer = 5, tween = 5 }
  t.equal({ action_name, acted, before, after }, { action_name, true, expected, expected })
end

for _, source_name in ipairs(sorted_keys(sources)) do
  t.case("anything may be done from: " .. source_name, function()
    rt.wait(rt.late_update)
    for _, action_name in ipairs(sorted_keys(actions)) do
      cross(sources[source_name], action_name)
      t.equal({ action_name, rt.root:count() }, { action_name, 2 })
    end
  end)
end

t.case("cleanups that kill each other each run once", function()
  local tasks = {}
  for i = 1, 3 do
    tasks[i] = rt.spawn(function()
      local _ <close> = t.closer(function()
        t.log(i)
        for _, task in ipairs(tasks) do task:kill() end
      end)
      t.forever()
    end)
  end
  tasks[1]:kill()
  t.logged("1 2 3")
end)

t.case("a cleanup may kill the owner of what is being killed", function()
  local child
  local parent = rt.spawn(function()
    local me = rt.current()
    child = rt.spawn(function()
      local _ <close> = t.closer(function() me:kill() end)
      t.forever()
    end)
    t.forever()
  end)
  parent:on_end(t.log)
  child:kill()
  t.logged("cancelled")
end)

t.case("a cleanup that restarts its task in a scope being cleared cannot hang clear", function()
  local scope, restarts = rt.scope(), 0
  local function phoenix()
    rt.finally(function()
      restarts = restarts + 1
      if restarts < 1000 then scope:spawn(phoenix) end
    end)
    t.forever()
  end
  scope:spawn(phoenix)
  scope:clear()
  rt.kill_all()
  t.equal(restarts, 2)
  scope:kill()
  t.equal(scope:count(), 0)
end)

t.case("on_end registered from on_end runs at once", function()
  local task = rt.spawn(t.forever)
  task:on_end(function() task:on_end(t.log) end)
  task:kill()
  t.logged("cancelled")
end)

t.case("kill_all from a timer stops the others that are due", function()
  rt.after({ segment = "late" }, 0, rt.kill_all, "late")
  rt.every({ segment = "late" }, 0, t.log, "never")
  rt.defer({ segment = "late" }, t.log, "never")
  t.frames(3)
  t.logged("")
end)
