-- One workload for each feature that workloads.lua and gameplay.lua leave out.
--   corort --fast features.lua corort NAME SIZE
--   lua5.4 features.lua baseline NAME SIZE      for those that features_by_hand.lua has
-- Each sets up, and returns a function that does SIZE units of work in a frame.
package.path = (arg[0]:match("^(.*)/") or ".") .. "/?.lua;" .. package.path
local harness = require "harness"

local name, size = arg[2], assert(math.tointeger(arg[3]), "usage: features.lua corort|baseline NAME SIZE")
local rt = harness.backend == "corort" and require "corort"
local features, calls = {}, 0

local function count() calls = calls + 1 end

local function many(make)
  local list = {}
  for i = 1, size do list[i] = make(i) end
  return list
end

local function repeated(act)
  return function()
    for i = 1, size do act(i) end
  end
end

-- Events

function features.connections()
  local signal = rt.signal()
  many(function() return signal:connect(count) end)
  return function() signal:fire(1) end
end

function features.scoped_fire()
  local signal, scopes = rt.signal(), many(function() return rt.scope() end)
  for _, scope in ipairs(scopes) do scope:connect(signal, count) end
  return repeated(function(i) scopes[i]:fire(signal, i) end)
end

function features.channel()
  local channel = rt.channel()
  return repeated(function(i)
    channel:try_send(i)
    channel:try_recv()
  end)
end

function features.promises()
  return repeated(function(i)
    local promise = rt.promise()
    promise:resolve(i)
    rt.wait(promise)
  end)
end

function features.permits()
  local semaphore = rt.semaphore(2)
  return repeated(function() local _ <close> = semaphore:acquire() end)
end

function features.input()
  local input = require "corort.input"
  local events = { [0] = { type = "key_down", key = "w" }, { type = "key_up", key = "w" } }
  input.press():connect(count)
  return repeated(function(i) input.feed(events[i % 2]) end)
end

function features.keys()
  local input = require "corort.input"
  input.feed { type = "key_down", key = "w" }
  return repeated(function() return input.is_down "w" end)
end

-- Tasks, timers and scopes

function features.ticks()
  many(function() return rt.every(0, count) end)
  return count
end

function features.predicates()
  many(function() return rt.spawn(rt.wait_until, count) end)
  return count
end

function features.errors()
  local function fail() error "blocked" end
  return repeated(function() pcall(rt.wait, rt.spawn(fail)) end)
end

function features.after()
  return repeated(function() rt.after(0.01, count) end)
end

function features.scopes()
  return repeated(function() rt.scope():kill() end)
end

function features.holds()
  local scopes = many(function() return rt.scope() end)
  return repeated(function(i) scopes[i]:hold():kill() end)
end

function features.pauses()
  local tasks = many(function() return rt.spawn(rt.wait, 1e6) end)
  return repeated(function(i)
    tasks[i]:pause()
    tasks[i]:resume()
  end)
end

-- Tweens

function features.short_tweens()
  local targets, goal = many(function() return { x = 0 } end), { x = 1 }
  return repeated(function(i) rt.tween(targets[i], 0.01, goal) end)
end

function features.overwrite()
  local cells, options = many(function() return 0 end), { overwrite = true }
  return repeated(function(i) rt.tween(cells, 1, { [i] = i }, options) end)
end

function features.sequences()
  many(function()
    local actor = { x = 0, y = 0 }
    return rt.sequence { { actor, 1e5, { x = 1, y = 1 } }, { actor, 1, { x = 0 } } }
  end)
  return count
end

function features.nested_sequences()
  many(function()
    local actor = { x = 0, y = 0 }
    local blink = { { actor, 1e5, { x = 1, y = 1 } }, count }
    return rt.sequence { { steps = blink, loops = 3 }, { actor, 1, { x = 0 } } }
  end)
  return count
end

function features.springs()
  many(function() return rt.spring({ x = 0, y = 0 }, { x = 1, y = 1 }, { damping = 0.001 }) end)
  return count
end

function features.followers()
  local springs, goals = many(function() return rt.spring({ x = 0, y = 0 }, { x = 1, y = 1 }) end), { x = 0, y = 0 }
  return repeated(function(i)
    goals.x, goals.y = goals.x + 1, i
    springs[i]:to(goals)
  end)
end

-- Data, saves and reloads

function features.buffers()
  local buffer = rt.buffer(4 * size + 4)
  return repeated(function(i) buffer:set("f32", 4 * i, buffer:get("f32", 4 * i) + 1) end)
end

function features.hashes()
  local world = many(function(i) return { id = i, name = "orc", at = { x = i / 2, y = 0 } } end)
  return function() rt.hash(world) end
end

function features.steps()
  local durable = require "corort.durable"
  durable.define("errand", function(run)
    for _ = 1, size do run:step("pay", count) end
  end)
  return function() durable.start "errand" end
end

function features.redefine()
  local durable, KINDS = require "corort.durable", 10
  local function quest(run) run:wait("long", 1e6) end
  local function define_all()
    for kind = 1, KINDS do durable.define("quest " .. kind, quest) end
  end
  define_all()
  many(function(i) return durable.start("quest " .. i % KINDS + 1) end)
  return define_all
end

local set_up = assert((rt and features or require "features_by_hand")[name], "there is no such workload")
local play, units = set_up(size, count), 0
harness.measure(3, function()
  play()
  if rt then rt.wait() end
  units = units + size
  return units
end)
os.exit(0)
