-- Handles, tasks and timers.
local endings = require "model.endings"
local turns = require "model.turns"
local waits = require "model.waits"
local world = require "model.world"

local work = { STOP = {} }

local Handle = { kill = endings.kill, on_end = endings.watch, join = waits.join, attempt = waits.for_outcome }

-- A class with the methods of a handle.
function work.class()
  local class = { __close = function(handle) endings.kill(handle) end }
  class.__index = class
  for name, method in pairs(Handle) do class[name] = method end
  return class
end

function Handle:status() return world.is_active(self) and world.is_paused(self) and "paused" or self.state end

function Handle:remaining()
  if not world.is_active(self) then return 0 end
  return self.time_left and self:time_left() or math.huge
end

function Handle:set_time_scale(scale) self.scale = scale end

function Handle:pause() self.paused = true end

function Handle:resume()
  if self.paused then self.paused = false end
  turns.release_held()
end

-- `scope` is the one that it is started through, if any.
function work.create(class, kind, scope, options)
  local owner = scope or world.owner()
  local earlier = options.key and owner.keys[options.key]
  if earlier then endings.kill(earlier) end
  if owner.killed then return world.create(class, kind, owner) end
  return world.create(class, kind, owner, options.segment or scope and scope.segment or world.home())
end

local function take_key(node, key)
  if not key or node.killed then return end
  local earlier = node.owner.keys[key]
  node.owner.keys[key] = node
  if earlier then endings.kill(earlier) end
end

local Task = work.class()
Task.time_left = waits.time_left

-- Returns nothing if the task waits, else as pcall would for its function.
local function drive(task)
  local outcome = {}
  if task.wait then outcome = waits.attempt(task, true) end
  while outcome do
    local err = waits.receive_error(outcome)
    local yielded
    if task.raises then
      yielded = table.pack(coroutine.resume(task.thread, outcome, err))
    elseif err then
      return { false, err }
    else
      yielded = table.pack(coroutine.resume(task.thread, table.unpack(outcome, 1, outcome.n)))
    end
    if coroutine.status(task.thread) == "dead" then return yielded end
    local x = yielded[2]
    task.raises = yielded[3] == waits.RAISES
    if task.ticks and not task.raises and type(x) == "number" then
      x = waits.instructions.frames(x == math.huge and x or math.ceil(x) + 1)
    end
    outcome = waits.begin(task, x)
  end
end

function Task:take_turn()
  self.executing = true
  local _, ending = assert(world.pcall_as({ node = self, task = self }, drive, self))
  self.executing = false
  if ending and not ending[1] then
    self.raised = ending[2]
    endings.fail(self, { error = ending[2] })
  elseif ending and world.is_active(self) then
    endings.finish(self, "done", table.pack(table.unpack(ending, 2, ending.n)))
  end
  if not world.is_active(self) then endings.settle(self) end
end

function Task:clean_up()
  local _, closed, err = world.pcall_as({ node = self }, coroutine.close, self.thread)
  if not closed and err ~= self.raised then endings.report(err) end
end

local function create_task(scope, options, fn)
  local task = work.create(Task, "task", scope, options)
  task.thread, task.ticks = coroutine.create(fn), options.unit == "ticks"
  take_key(task, options.key)
  return task
end

function work.defer(scope, options, fn)
  local task = create_task(scope, options, fn)
  if world.is_active(task) then turns.next_pass(task, task.segment) end
  return task
end

function work.spawn(scope, options, fn)
  local task = create_task(scope, options, fn)
  if not world.is_active(task) then return task end
  if task.segment == world.home() or task.segment == world.timeline(world.caller()).segment then
    task:take_turn()
  else
    turns.next_pass(task, task.segment)
  end
  return task
end

local Timer = work.class()

local function count_down(timer, seconds)
  local stream = world.time_stream(timer.segment)
  turns.cancel(timer)
  turns.sleep(timer, stream, seconds)
  timer.length, timer.deadline, timer.restarted = seconds, timer.now[stream] + world.flicks(seconds), timer.calling
end

function Timer:take_turn()
  self.calling = true
  local results = table.pack(world.pcall_as({ node = self }, self.fn))
  local restarted = self.restarted
  self.calling, self.restarted = false, false
  if not results[1] then return endings.fail(self, { error = results[2] }) end
  if not world.is_active(self) then return end
  if self.repeats and results[2] == work.STOP or not (self.repeats or restarted) then
    endings.finish(self, "done", self.repeats and {} or table.pack(table.unpack(results, 2, results.n)))
    endings.settle(self)
  elseif self.length == 0 and not restarted then
    turns.next_frame(self)
  elseif not restarted then
    turns.repeat_after(self, self.length)
  end
end

function Timer:time_left()
  local left = world.seconds(self.deadline - self.now[world.time_stream(self.segment)])
  return math.max(0, self.repeats and self.calling and not self.restarted and left + self.length or left)
end

function Timer:clean_up() self.gone = math.max(0, self.length - self:time_left()) end

function Timer:progress()
  if self.state == "done" or self.state == "failed" then return self.length, self.length end
  return self.gone or math.max(0, self.length - self:time_left()), self.length
end

function Timer:restart(seconds)
  if world.is_active(self) then count_down(self, seconds or self.length) end
  return world.is_active(self)
end

function Timer:finish()
  if not world.is_active(self) or self.calling then return end
  if self.repeats then
    self.calling = true
    count_down(self, self.length)
  else
    turns.cancel(self)
    self.deadline = self.now[world.time_stream(self.segment)]
  end
  self:take_turn()
end

local function can_be_refreshed(timer, segment, seconds, repeats)
  return timer and timer.kind == "timer" and world.is_active(timer) and timer.repeats == repeats
    and timer.segment == segment and (repeats or not timer.calling) and (timer.length == 0) == (seconds == 0)
end

local function start_timer(scope, options, seconds, fn, repeats)
  local refreshes = options.refresh or options.refresh == nil and repeats and options.key
  local timer = refreshes and scope.keys[options.key]
  if timer and can_be_refreshed(timer, options.segment or scope.segment or world.home(), seconds, repeats) then
    timer.fn, timer.length = fn, seconds
    return timer
  end
  timer = work.create(Timer, "timer", scope, options)
  timer.fn, timer.length, timer.repeats, timer.gone = fn, seconds, repeats, timer.killed and 0
  if timer.killed then return timer end
  count_down(timer, seconds)
  take_key(timer, options.key)
  return timer
end

function work.after(scope, options, seconds, fn) return start_timer(scope, options, seconds, fn, false) end
function work.every(scope, options, seconds, fn) return start_timer(scope, options, seconds, fn, true) end

function work.kill_all(segment)
  local spared, doomed, caller = {}, {}, world.caller()
  for _, node in ipairs(world.nodes) do
    local above = (node == caller or node.executing and world.is_active(node)) and node
    while above do spared[above], above = true, above.owner end
  end
  local function visit(node)
    if world.is_work(node) and not spared[node] and node.segment == (segment or node.segment) then
      return endings.doom(node, doomed)
    end
    for index = #node.children, 1, -1 do visit(node.children[index]) end
  end
  visit(world.root)
  endings.settle_all(doomed)
end

return work
