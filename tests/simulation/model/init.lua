-- A slow, plain scheduler with the face of `rt`, as far as the simulation's programs use it. One exists at a time.
local combinators = require "model.combinators"
local create_scope = require "model.scopes"
local endings = require "model.endings"
local events = require "model.events"
local turns = require "model.turns"
local waits = require "model.waits"
local work = require "model.work"
local world = require "model.world"

local rt = setmetatable({
  stop = work.STOP, wait = waits.wait, kill_all = work.kill_all,
  signal = events.signal, promise = events.promise, channel = events.channel,
}, { __index = waits.instructions })

for _, name in ipairs { "spawn", "defer", "after", "every" } do
  rt[name] = function(...) return work[name](nil, ...) end
end
for _, how in ipairs { "all", "all_settled", "race", "any" } do
  rt[how] = function(entries) return combinators.start(how, entries) end
end

function rt.timeout(seconds, x) return combinators.start("timeout", { x, seconds }) end
function rt.scope(options) return create_scope(world.owner(), options) end
function rt.current() return world.context.task end
function rt.finally(fn) endings.watch(world.context.task, fn) end
function rt.on_error(fn) world.on_error = fn end
function rt.set_time_scale(scale) world.next_scale = scale end
function rt.skipping() return world.skips > 0 end

function rt.group(name)
  local group = world.groups[name] or create_scope(rt.root, {})
  world.groups[name], group.permanent = group, true
  return group
end

function rt.configure(settings)
  world.fixed_step = world.flicks(settings.fixed_step)
  world.max_fixed_steps, world.lazy_batch = settings.max_fixed_steps, settings.lazy_batch
end

function rt.segment() return world.timeline(world.context.node).segment or world.context.task and "update" end
function rt.time() return world.seconds(world.context.node.now[world.time_stream(rt.segment())]) end
function rt.dt() return world.seconds(world.dt(world.context.node, rt.segment())) end

function rt.frame_count()
  local timeline = world.timeline(world.context.node)
  return timeline.segment == "fixed" and timeline.step or timeline.frame
end

function rt.stats()
  local timers = #world.select(function(node) return node.kind == "timer" and world.is_active(node) end)
  return { tasks = world.count_work(rt.root) - timers, timers = timers, tweens = 0 }
end

-- What the library has written in Lua on its own API runs on the model's as it is.
local function load_builtin(name)
  local folder = assert(package.searchpath("model.init", package.path)):gsub("init%.lua$", "../../../src/builtin/")
  local tools = { raise = function(message) error(message, 0) end, read_entries = combinators.read_entries }
  -- No program returns a permit, so none needs an heir.
  function tools.heir_of() end
  return assert(loadfile(folder .. name .. ".lua"))(rt, tools)
end

rt.as_completed, rt.semaphore = load_builtin "as_completed", load_builtin "semaphore"

local function step(dt)
  world.nodes = world.select(function(node) return not (node.killed and node.settled) end)
  world.main.scale = world.next_scale
  turns.run_frame(world.main, world.flicks(dt))
  endings.report_unheeded()
end

-- Returns a fresh `rt`, and the function that runs a frame of it.
return function(choose)
  world.reset(choose)
  rt.root = create_scope(nil, {})
  rt.root.permanent = true
  world.root, world.context, world.groups = rt.root, { node = rt.root, is_host = true }, {}
  return rt, step
end
