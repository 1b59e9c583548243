-- Whose turn it is. A node that will run has a `turn`, whose stage is one of:
--   "next"    in the next frame or fixed step
--   "due"     in the coming or running pass of its segment
--   "behind"  a repeating timer that is due again in this pass
--   "urgent"  a combinator's entry that an event has decided: before all else
--   "held"    its turn came while it was paused
-- A node that sleeps has an `alarm`, and one that waits for an event has `awaited`. A turn that is `unordered`
-- may be taken anywhere in its pass.
local world = require "model.world"

local turns = {}

local function by_ticket(a, b) return a.turn.ticket < b.turn.ticket end

local function at_stage(stage, timeline, segment)
  return world.select(function(node)
    local turn = node.turn
    return turn and turn.stage == stage and (not segment or turn.segment == segment)
      and (not timeline or world.timeline(node) == timeline)
  end, by_ticket)
end

function turns.cancel(node) node.turn, node.alarm, node.awaited = nil, nil, nil end

local function queue(node, stage, segment)
  turns.cancel(node)
  node.turn = { stage = stage, segment = segment, ticket = world.next_ticket() }
  return node.turn
end

function turns.next_frame(node) queue(node, "next", node.segment) end

function turns.next_pass(node, segment)
  return queue(node, world.timeline(node).to_come[segment] and "due" or "next", segment)
end

function turns.sleep_until(node, stream, deadline)
  node.woken_by = nil
  node.alarm = { stream = stream, deadline = deadline, ticket = world.next_ticket() }
end

function turns.sleep(node, stream, seconds)
  if seconds <= 0 then return turns.next_frame(node) end
  turns.sleep_until(node, stream, node.now[stream] + world.flicks(seconds))
end

function turns.wake_in_turn(node)
  if world.timeline(node).segment == node.segment then return queue(node, "due", node.segment) end
  return turns.next_pass(node, node.segment)
end

function turns.wake(node)
  if node.kind == "entry" then return queue(node, "urgent", node.segment) end
  return turns.wake_in_turn(node)
end

function turns.waiters(event)
  return world.select(function(node) return node.awaited == event end, function(a, b) return a.since < b.since end)
end

-- One that was woken in vain waits again ahead of later comers, and perhaps ahead of all.
function turns.await(node, event, again)
  local first = turns.waiters(event)[1]
  if not again then
    node.since = world.next_ticket()
  elseif first and first.since < node.since and world.choose(2) == 1 then
    node.since = first.since - 1
  end
  node.awaited = event
end

-- Nothing says where in a pass a held turn is made up for, nor whether a pass that has begun can still take it.
function turns.release_held()
  for _, node in ipairs(at_stage("held")) do
    if not world.is_paused(node) then
      local segment, turn = node.turn.segment
      if node.kind == "entry" and node.since and world.choose(2) == 1 then
        turn = queue(node, "urgent", segment)
      elseif world.timeline(node).segment == segment and world.choose(2) == 2 then
        turn = queue(node, "due", segment)
      else
        turn = turns.next_pass(node, segment)
      end
      turn.unordered = "released"
    end
  end
end

-- For nodes that have changed timelines: each keeps its place in line for the next pass that it meets there.
function turns.carry_over(scope)
  local timeline, line = world.timeline(scope), {}
  for _, stage in ipairs { "due", "next", "behind" } do
    for _, node in ipairs(at_stage(stage, timeline)) do
      if world.is_within(node, scope) then line[#line + 1] = node end
    end
  end
  for _, node in ipairs(line) do
    local turn = node.turn
    local carried = turns.next_pass(node, turn.segment)
    carried.unordered, carried.has_moved = turn.stage == "behind" and "alone" or turn.unordered, true
  end
end

-- How long ago a deadline was, in the time of the node's timeline.
local function lateness(node, alarm)
  local speed = node.speed[alarm.stream] or 1
  return (node.now[alarm.stream] - alarm.deadline) / (speed > 0 and speed or 1)
end

function turns.repeat_after(timer, seconds)
  local stream = world.time_stream(timer.segment)
  timer.deadline = timer.deadline + world.flicks(seconds)
  if timer.deadline > timer.now[stream] then return turns.sleep_until(timer, stream, timer.deadline) end
  queue(timer, "behind", timer.segment).late = lateness(timer, { stream = stream, deadline = timer.deadline })
end

-- Identifies the present frame or fixed step.
function turns.moment(node, stream)
  local timeline = world.timeline(node)
  return stream == "fixed" and timeline.this_step or timeline.this_frame
end

local function ring_alarms(timeline, streams)
  local ringing = world.select(function(node)
    local alarm = node.alarm
    return alarm and streams[alarm.stream] and alarm.deadline <= node.now[alarm.stream]
      and world.timeline(node) == timeline and not world.is_paused(node)
  end, function(a, b)
    local late_a, late_b = lateness(a, a.alarm), lateness(b, b.alarm)
    if late_a ~= late_b then return late_a > late_b end
    return a.alarm.ticket < b.alarm.ticket
  end)
  for _, node in ipairs(ringing) do
    local alarm = node.alarm
    local turn = queue(node, "due", node.segment)
    alarm.timeline, alarm.moment, node.woken_by = timeline, turns.moment(node, alarm.stream), alarm
    if not (streams.frames or streams.steps) then turn.late = lateness(node, alarm) end
  end
end

local function make_due(timeline, segment)
  for _, node in ipairs(at_stage("next", timeline, segment)) do
    node.turn.stage, node.turn.ticket = "due", world.next_ticket()
  end
end

-- Those that were paused together keep their order among themselves.
local function is_bound_to_follow(node, earlier)
  if node.turn.unordered ~= earlier.turn.unordered then return false end
  return not node.turn.unordered
    or node.turn.unordered == "released" and node.owner == earlier.owner
    and node.paused == nil and earlier.paused == nil
end

local function pick(line)
  local allowed = {}
  for position, node in ipairs(line) do
    local free = true
    for earlier = 1, position - 1 do free = free and not is_bound_to_follow(node, line[earlier]) end
    if free then allowed[#allowed + 1] = node end
  end
  return allowed[#allowed > 1 and world.choose(#allowed) or 1]
end

local function most_behind(timeline)
  local timer
  for _, node in ipairs(at_stage("behind", timeline)) do
    if not timer or node.turn.late > timer.turn.late then timer = node end
  end
  return timer
end

local function goes_before_catching_up(node, timer)
  -- A visitor has no set place, nor has one whose scope was skipped while it was due.
  if node.segment ~= node.turn.segment or node.turn.has_moved then return world.choose(2) == 2 end
  local alarm = node.turn.late and node.woken_by
  return alarm and alarm.moment == turns.moment(node, alarm.stream) and node.turn.late >= timer.turn.late
end

local function next_to_run(timeline, batch_is_used)
  local urgent = pick(at_stage("urgent", timeline))
  if urgent then return urgent end
  local node = not batch_is_used and pick(at_stage("due", timeline, timeline.segment))
  local timer = most_behind(timeline)
  return node and (not timer or goes_before_catching_up(node, timer)) and node or timer
end

local function run_pass(timeline, segment)
  timeline.segment, timeline.to_come[segment] = segment, nil
  local batch = segment == "lazy" and world.lazy_batch or math.huge
  for node in function() return next_to_run(timeline, batch == 0) end do
    if world.is_paused(node) then
      queue(node, "held", node.turn.segment)
      if node.claim and node.claim.pass_on then node.claim:pass_on(node) end
    else
      if node.turn.stage == "due" then batch = batch - 1 end
      node.turn = nil
      node:take_turn()
    end
  end
  timeline.segment = nil
end

local function advance(timeline, fn)
  for _, node in ipairs(world.nodes) do
    if world.timeline(node) == timeline then fn(node, world.is_paused(node) and 0 or 1) end
  end
end

local function run_fixed_step(timeline)
  timeline.step, timeline.this_step = timeline.step + 1, {}
  advance(timeline, function(node, moving)
    node.speed.fixed = world.rate(node)
    node.now.fixed = node.now.fixed + moving * node.speed.fixed * world.fixed_step
    node.now.steps = node.now.steps + moving
  end)
  make_due(timeline, "fixed")
  ring_alarms(timeline, { fixed = true })
  ring_alarms(timeline, { steps = true })
  run_pass(timeline, "fixed")
end

function turns.run_frame(timeline, dt)
  timeline.frame, timeline.this_frame, timeline.dt = timeline.frame + 1, {}, dt
  advance(timeline, function(node, moving)
    node.speed.game = world.game_rate(node)
    node.dt = dt * node.speed.game
    node.now.game = node.now.game + moving * node.dt
    node.now.real = node.now.real + moving * dt
    node.now.frames = node.now.frames + moving
  end)
  for index = 2, #world.SEGMENTS do
    timeline.to_come[world.SEGMENTS[index]] = true
    make_due(timeline, world.SEGMENTS[index])
  end
  ring_alarms(timeline, { game = true, real = true })
  ring_alarms(timeline, { frames = true })

  local unstepped = timeline.unstepped + dt * timeline.scale
  timeline.unstepped = unstepped % world.fixed_step
  for _ = 1, math.min(unstepped // world.fixed_step, world.max_fixed_steps) do run_fixed_step(timeline) end
  for index = 2, #world.SEGMENTS do run_pass(timeline, world.SEGMENTS[index]) end
end

return turns
