-- What each operation of a program does. All take the stage, the operation's arguments, and who is acting.
local operations = {}

local VISITS = { "fixed_update", "late_update", "end_of_frame" }

local waitables = {}

function waitables.seconds(stage, x) return x.number > 4 and x.seconds or stage.rt.seconds(x.seconds) end
function waitables.next_frame(stage) return stage.rt.next_frame end
function waitables.frames(stage, x) return stage.rt.frames(x.number % 4) end
function waitables.beat(stage, x) return stage.rt.beat(x.seconds) end
function waitables.real_seconds(stage, x) return stage.rt.real_seconds(x.seconds) end
function waitables.visit(stage, x) return stage.rt[VISITS[x.number % 3 + 1]] end
function waitables.continue(stage) return stage.rt.continue end
function waitables.never() return math.huge end
function waitables.signal(stage, x) return stage:pick("signals", x.number) end
function waitables.channel(stage, x) return stage:pick("channels", x.number) end
function waitables.promise(stage, x) return stage:pick("promises", x.number) end
function waitables.handle(stage, x) return stage:pick("handles", x.number) or 0 end
function waitables.scope(stage, x) return stage:pick_scope(x.number) end
waitables["function"] = function(stage, x) return stage:task(x.body) end

function waitables.shield(stage, x)
  return stage.handles[1] and stage.rt.shield(stage:pick("handles", x.number)) or 0
end

function waitables.skippable(stage, x)
  return stage.rt.skippable(x.number > 6 and x.seconds or stage:pick("signals", x.number), "skipped")
end

local function condition(stage, x, options)
  local name, polls = stage:unique "predicate", 0
  return stage.rt.when(function()
    polls = polls + 1
    stage:log(name, "is asked")
    return polls > x.number % 4 and name
  end, options)
end

function waitables.when(stage, x) return condition(stage, x) end
function waitables.poll(stage, x) return condition(stage, x, { every = x.seconds }) end

local function waitable(stage, x)
  stage:log("waitable", x.kind)
  return waitables[x.kind](stage, x)
end

-- Calls rt[name], or the scope's method if the operation goes through one.
local function start(stage, op, name, options, ...)
  options.segment = op.segment
  if not op.scope then return stage.rt[name](options, ...) end
  if name ~= "scope" then options.key = op.key end
  local scope = stage:pick_scope(op.scope)
  return scope[name](scope, options, ...)
end

for _, name in ipairs { "spawn", "defer" } do
  operations[name] = function(stage, op)
    local options = { unit = op.variant == 1 and "ticks" or nil }
    stage:remember("handles", start(stage, op, name, options, stage:task(op.body)))
  end
end

for _, kind in ipairs { "after", "every" } do
  operations[kind] = function(stage, op)
    local name, calls = stage:unique "timer", 0
    local options = {}
    if op.scope and op.key and op.variant > 2 then options.refresh = op.variant > 4 end
    stage:remember("handles", stage:remember("timers", start(stage, op, kind, options, op.seconds, function()
      calls = calls + 1
      stage:log_turn(name)
      stage:run_callback(op.body, name, "callback")
      return kind == "every" and calls >= op.number and stage.rt.stop or name
    end)))
  end
end

-- In the model it is a Lua task, so a native one is held to the same time and order.
function operations.native(stage, op, actor)
  local rt, natives, name, waits = stage.rt, stage.host.natives, stage:unique "native", 0
  local function step(...)
    stage:log_turn(name, ...)
    if waits == op.variant % 3 then stage:run_callback(op.body, name, "callback") end
    waits = waits + 1
    if waits > #op then return false, name end
    return true, waitable(stage, op[waits])
  end
  local function go_on(more, x)
    if more then return go_on(step(pcall(rt.wait, x))) end
    return x
  end
  local owner = (op.scope or actor.role ~= "task") and stage:pick_scope(op.scope or op.number) or nil
  local options = { segment = op.segment or "update", key = owner and op.key and "native" .. op.key }
  local task = natives and natives.spawn({ owner = owner, segment = options.segment, key = options.key }, step)
  local function in_lua() return go_on(step()) end
  stage:remember("handles", task or owner and owner:spawn(options, in_lua) or rt.spawn(options, in_lua))
end

function operations.restart(stage, op)
  local timer = stage:pick("timers", op.number)
  if timer then stage:log("restarted", timer:restart(op.variant > 6 and op.seconds or nil)) end
end

function operations.finish_timer(stage, op)
  local timer = stage:pick("timers", op.number)
  if timer then stage:nest(timer.finish, timer) end
end

function operations.remaining(stage, op)
  local handle, timer = stage:pick("handles", op.number), stage:pick("timers", op.number)
  if handle then stage:log("remaining", handle:remaining() + 0.0) end
  if not timer then return end
  local gone, length = timer:progress()
  stage:log("progress", gone + 0.0, length + 0.0)
end

function operations.speed(stage, op)
  if stage.handles[1] then stage:pick("handles", op.number):set_time_scale(op.scale) end
end

function operations.connect(stage, op)
  local name, signal = stage:unique "connection", stage:pick("signals", op.number)
  local function callback(...)
    stage:log(name, "runs", ...)
    stage:run_callback(op.body, name, "callback")
  end
  local scope = op.scope and stage:pick_scope(op.scope)
  stage:remember("handles", scope and scope:connect(signal, callback) or signal:connect(callback))
end

local function handle_or_promise(stage, op)
  return op.variant > 3 and stage:pick("handles", op.number) or stage:pick("promises", op.number)
end

function operations.on_end(stage, op) handle_or_promise(stage, op):on_end(stage:cleanup(op.body)) end
function operations.finally(stage, op) stage.rt.finally(stage:cleanup(op.body)) end

function operations.close_variable(stage, op)
  local cleanup = stage:cleanup(op.body)
  return setmetatable({}, { __close = function() cleanup() end })
end

function operations.close_handle(stage, op)
  return op.scope and stage:pick_scope(op.scope):hold() or stage:pick("handles", op.number)
end

local function wait(stage, actor, fn, ...) stage:log_turn(actor.name, pcall(fn, ...)) end

local function entries_of(stage, op)
  local entries, keys = {}, op.number > 8 and { 1, "b", "a" } or { 1, 2, 3 }
  for index, x in ipairs(op) do entries[keys[index]] = waitable(stage, x) end
  return entries
end

function operations.as_completed(stage, op, actor)
  wait(stage, actor, function()
    for key, result in stage.rt.as_completed(entries_of(stage, op), { limit = op.number % 3 + 1 }) do
      stage:log_turn(actor.name, key, result)
      if op.variant <= 3 then stage.rt.wait(op.seconds) end
      if op.variant % 3 == 0 then break end
    end
  end)
end

-- Some permits are closed at the end of the body, and the others go with their task.
function operations.acquire(stage, op, actor)
  local permit = stage.semaphore:acquire()
  stage:log_turn(actor.name, "has a permit")
  return op.variant > 4 and permit or nil
end

function operations.try_acquire(stage)
  local permit = stage.semaphore:try_acquire()
  stage:log("permit", permit ~= nil)
  return permit
end

for _, how in ipairs { "race", "all", "all_settled", "any", "timeout" } do
  operations[how] = function(stage, op, actor)
    local rt, entries = stage.rt, entries_of(stage, op)
    local handle = how == "timeout" and rt.timeout(op.seconds, entries[1]) or rt[how](entries)
    stage:remember("handles", handle)
    if actor.role == "task" and op.variant > 3 then
      wait(stage, actor, rt.wait, handle)
    elseif op.variant > 1 then
      handle:on_end(stage:cleanup {})
    end
  end
end

function operations.wait(stage, op, actor)
  if op.variant > 2 then return wait(stage, actor, stage.rt.wait, waitable(stage, op[1])) end
  stage:log_turn(actor.name, stage.rt.wait(waitable(stage, op[1])))
end

function operations.yield(stage, op, actor) stage:log_turn(actor.name, coroutine.yield(waitable(stage, op[1]))) end

function operations.loop(stage, op, actor)
  for _ = 1, op.number // 2 do
    wait(stage, actor, stage.rt.wait, waitable(stage, op[1]))
    stage:run(op.body, actor)
  end
end

function operations.join(stage, op, actor)
  local subject = handle_or_promise(stage, op)
  wait(stage, actor, subject.join, subject)
end

function operations.fail(stage) error(stage:unique "error", 0) end

local function target(stage, op)
  if op.variant <= 4 then return stage:pick_scope(op.scope or op.number % 4 + 1) end
  return op.variant == 5 and stage.rt.current() or stage:pick("handles", op.number) or stage.scopes[1]
end

function operations.kill(stage, op)
  local victim = target(stage, op)
  victim:kill()
  stage:log("status", victim:status())
end

function operations.kill_all(stage, op) stage.rt.kill_all(op.segment) end

function operations.pause(stage, op)
  local sleeper = target(stage, op)
  sleeper:pause()
  table.insert(stage.paused, sleeper)
  stage:log("status", sleeper:status())
end

function operations.resume(stage, op)
  local sleeper = stage.paused[1] and table.remove(stage.paused, op.number % #stage.paused + 1) or target(stage, op)
  sleeper:resume()
  stage:log("status", sleeper:status())
end

function operations.scope(stage, op)
  stage:remember("scopes", start(stage, op, "scope", { unscaled = op.variant <= 2 or nil }))
end

function operations.clear(stage, op) stage:pick_scope(op.number):clear() end
function operations.scale(stage, op) stage:pick_scope(op.number):set_time_scale(op.scale) end
function operations.global_scale(stage, op) stage.rt.set_time_scale(op.scale) end

function operations.hold(stage, op)
  stage:remember("holds", stage:pick_scope(op.number):hold(op.variant > 6 and op.scale or nil))
end

function operations.release(stage, op)
  if stage.holds[1] then table.remove(stage.holds, op.number % #stage.holds + 1):kill() end
end

function operations.skip(stage, op)
  local scope = stage:pick_scope(op.number)
  local options = { seconds = op.variant > 8 and 0.25 or op.seconds, paused = op.variant % 2 == 0 }
  stage:log("skip gives", stage:nest(scope.skip, scope, options))
end

function operations.fire(stage, op)
  local signal = stage:pick("signals", op.number)
  if op.scope and op.variant > 8 then return stage:pick_scope(op.scope):fire(signal, stage:unique "value") end
  if op.variant == 1 then signal:fire() else signal:fire(stage:unique "value", op.variant) end
end

function operations.listen(stage, op)
  stage.channels[2] = stage:pick("signals", op.number):listen { pack = op.variant > 6 }
end

function operations.send(stage, op, actor)
  local channel = stage:pick("channels", op.number)
  wait(stage, actor, channel.send, channel, stage:unique "value")
end

function operations.recv(stage, op, actor)
  local channel = stage:pick("channels", op.number)
  wait(stage, actor, channel.recv, channel)
end

function operations.recv_within(stage, op, actor)
  local channel = stage:pick("channels", op.number)
  wait(stage, actor, channel.recv_within, channel, op.seconds)
end

function operations.try_send(stage, op)
  stage:log("sent", stage:pick("channels", op.number):try_send(stage:unique "value"))
end

function operations.try_recv(stage, op) stage:log("got", stage:pick("channels", op.number):try_recv()) end

function operations.close(stage, op)
  local index = op.number % 2 + 1
  stage.channels[index]:close()
  if op.variant > 4 then stage.channels[index] = stage.rt.channel(op.variant % 2 + 1) end
end

function operations.settle(stage, op)
  local index = op.number % 2 + 1
  local promise = stage.promises[index]
  if op.scope then stage.promises[index] = stage:new_promise() end
  if op.variant <= 2 then
    promise:cancel()
  elseif op.variant <= 5 then
    promise:reject(stage:unique "error")
  else
    promise:resolve(stage:unique "value", op.variant)
  end
end

function operations.collect(stage) stage.host.collect() end

-- The rest are beyond the model.

local function start_tween(stage, op, starter, options, ...)
  local owner, arguments = op.scope and stage:pick_scope(op.scope), table.pack(...)
  options.segment, options.key, options.beat = op.segment, owner and op.key, op.number == 5
  options.delay = op.variant % 3 == 0 and op.seconds or 0
  if starter ~= "spring" then
    options.yoyo, options.loop_delay = op.number > 6, op.number == 4 and op.seconds or 0
    options.loops = op.variant == 1 and op.seconds > 0 and math.huge or op.number % 3 + 1
  end
  arguments[arguments.n + 1] = options
  local tween = owner and owner[starter](owner, table.unpack(arguments)) or stage.rt[starter](table.unpack(arguments))
  stage:remember("handles", stage:remember("tweens", tween))
end

local function tween_callback(stage, op)
  local name = stage:unique "tween"
  return function() stage:run_callback(op.body, name, "callback") end
end

-- Some go through a table, which is sometimes replaced, so that they meet others by a second route.
local function target_and_goals(stage, number, variant)
  local object, goals = stage:pick("targets", number), { x = number, y = variant > 6 and variant or nil }
  if variant % 4 ~= 0 then return object, goals end
  stage.holder = stage.holder or {}
  stage.holder.held = object
  return stage.holder, { held = goals }
end

local function start_sequence(stage, op)
  local steps, callback = {}, tween_callback(stage, op)
  for i = 1, op.variant % 4 + 1 do
    local object, goals = target_and_goals(stage, op.number + i // 2, op.variant + i)
    local options = { from = goals, [op.number % 2 == 0 and "on_update" or "on_start"] = callback }
    steps[i] = { object, op.seconds, goals, i == 2 and options or nil, with = i == 3 }
  end
  table.insert(steps, op.number % (#steps + 1) + 1, op.variant > 4 and callback or op.seconds)
  if op.variant % 3 == 2 then
    local group = { steps = { table.unpack(steps, 2) }, loops = op.number % 3 + 1, yoyo = op.number > 4 }
    steps = { steps[1], group, { steps = { group, steps[1] }, with = op.number % 2 == 0 } }
  end
  start_tween(stage, op, "sequence", {}, steps)
end

function operations.tween(stage, op)
  if (op.number + op.variant) % 3 == 0 then return start_sequence(stage, op) end
  local object, goals = target_and_goals(stage, op.number, op.variant)
  local options = { overwrite = op.variant == 2, snap = op.variant == 5 }
  local callback = tween_callback(stage, op)
  if op.variant == 7 then return start_tween(stage, op, "tween_value", {}, 0, 1, op.seconds, callback) end
  if op.number % 5 == 1 then
    options.frequency, options.damping, options.from = op.variant, op.number / 4, op.variant > 8 and goals or nil
    options[op.variant % 2 == 0 and "on_update" or "on_start"] = op.body[1] and callback
    return start_tween(stage, op, "spring", options, object, goals)
  end
  options[({ "on_update", "on_update", "on_start", "on_loop" })[op.number % 4 + 1]] = op.body[1] and callback
  start_tween(stage, op, op.variant > 10 and "shake" or "tween", options, object, op.seconds, goals)
end

function operations.native_work(stage, op)
  local natives, callback = stage.host.natives, tween_callback(stage, op)
  if not natives then return end
  local options = { owner = op.scope and stage:pick_scope(op.scope), segment = op.segment }
  local list, handle
  if op.variant <= 6 then
    options.value, options.yoyo, options.key = op.number % 3, op.number > 6, op.scope and op.key and "native"
    options.delay, options.loops = op.variant % 3 == 0 and op.seconds, op.variant == 1 and math.huge or op.number % 3
    options.spring = op.number % 4 == 1
    list, handle = "tweens", natives.tween(options, op.seconds, op.body[1] and callback)
  elseif op.variant <= 9 then
    list, handle = "timers", natives[op.variant == 7 and "every" or "after"](options, op.seconds, callback)
  elseif op.variant == 10 then
    handle = natives.connect(options, stage:pick("signals", op.number), callback)
  else
    handle = natives.promise(options, op.variant == 11)
  end
  if handle then stage:remember("handles", list and stage:remember(list, handle) or handle) end
end

function operations.steer(stage, op)
  if not stage.tweens[1] then return end
  local tween = stage:pick("tweens", op.number)
  if op.variant == 1 then
    stage.rt.kill_tweens(stage:pick("targets", op.number))
  elseif op.variant < 5 then
    tween:finish()
  elseif op.variant < 9 then
    tween:reverse()
  elseif op.variant < 11 then
    pcall(tween.to, tween, { x = op.number })
  else
    tween:seek(op.seconds)
  end
end

-- A predicate with side effects, asked for a task or for a combinator.
function operations.meddle(stage, op, actor)
  local rt, name, polls = stage.rt, stage:unique "predicate", 0
  local meddler = rt.when(function()
    polls = polls + 1
    stage:run_callback(op.body, name, "callback")
    return polls > op.number % 4
  end, { every = op.variant % 2 * op.seconds })
  if actor.role == "task" and op.variant > 4 then return wait(stage, actor, rt.wait, meddler) end
  stage:remember("handles", rt.race { meddler, stage:pick("signals", op.number) })
end

-- Enough sleepers to give a scope a clock of its own, or a lane a timer wheel.
function operations.crowd(stage, op)
  if stage.crowded then return end
  stage.crowded = true
  local scope = stage:pick_scope(op.number)
  for index = 1, op.variant > 2 and 70 or 600 do scope:after(index * 7 % 600 / 1000, math.abs, index) end
end

function operations.service(stage) stage.service = stage:remember("scopes", stage.rt.service "service") end

function operations.list(stage)
  local rt, listed = stage.rt, 0
  for _, row in ipairs(rt.tasks { services = true }) do
    if row.kind ~= "scope" and (row.status == "running" or row.status == "paused") then listed = listed + 1 end
  end
  local stats = rt.stats()
  local counted = stats.tasks + stats.timers + stats.tweens + stats.jobs
  if listed ~= counted then stage:log("fault: the listing and the stats differ") end
  rt.dump()
  for _, row in ipairs(rt.tasks { services = true, all = true }) do
    local agrees = tostring(row.handle):find(row.status, 1, true) and row.handle:name() == row.name
      and (row.paused_by ~= nil) == (row.status == "paused") and (row.kind == "scope" or row.handle:traceback())
    if not agrees then stage:log("fault: a row and its handle differ") end
  end
  rt.dump { all = true }
end

function operations.quit(stage) stage.rt.quit() end

return operations
