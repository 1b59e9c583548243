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

function Timer:take_turn()
  local results = table.pack(world.pcall_as({ node = self }, self.fn))
  if not results[1] then return endings.fail(self, { error = results[2] }) end
  if not world.is_active(self) then return end
  if not self.period or results[2] == work.STOP then
    endings.finish(self, "done", self.period and {} or table.pack(table.unpack(results, 2, results.n)))
    endings.settle(self)
  elseif self.period == 0 then
    turns.next_frame(self)
  else
    turns.repeat_after(self, self.period)
  end
end

local function start_timer(scope, options, seconds, fn, period)
  local timer = work.create(Timer, "timer", scope, options)
  if timer.killed then return timer end
  turns.sleep(timer, world.time_stream(timer.segment), seconds)
  timer.fn, timer.period, timer.deadline = fn, period, timer.alarm and timer.alarm.deadline
  take_key(timer, options.key)
  return timer
end

function work.after(scope, options, seconds, fn) return start_timer(scope, options, seconds, fn) end
function work.every(scope, options, seconds, fn) return start_timer(scope, options, seconds, fn, seconds) end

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
