-- Some of the workloads of features.lua, as one would write just that job in Lua: with no owners, pauses or reports.
local features = {}

local function repeated(size, act)
  return function()
    for i = 1, size do act(i) end
  end
end

local function fire(listeners, ...)
  for i = 1, #listeners do listeners[i](...) end
end

local function list_of(size, value)
  local list = {}
  for i = 1, size do list[i] = value or {} end
  return list
end

function features.connections(size, count)
  local listeners = list_of(size, count)
  return function() fire(listeners, 1) end
end

function features.scoped_fire(size, count)
  local scopes, listeners = list_of(size), {}
  for _, scope in ipairs(scopes) do listeners[scope] = { count } end
  return repeated(size, function(i) fire(listeners[scopes[i]], i) end)
end

function features.channel(size)
  local queue = { first = 1, last = 0 }
  function queue:send(value)
    self.last = self.last + 1
    self[self.last] = value
  end
  function queue:receive()
    local value = self[self.first]
    self[self.first], self.first = nil, self.first + 1
    return value
  end
  return repeated(size, function(i)
    queue:send(i)
    queue:receive()
  end)
end

function features.permits(size)
  local semaphore = { free = 2 }
  local Permit = { __close = function(permit) permit.from.free = permit.from.free + 1 end }
  function semaphore:acquire()
    while self.free == 0 do coroutine.yield() end
    self.free = self.free - 1
    return setmetatable({ from = self }, Permit)
  end
  return repeated(size, function() local _ <close> = semaphore:acquire() end)
end

local function new_input(count)
  local input, down, listeners = {}, {}, { key_down = { count }, key_up = {} }
  function input.is_down(key) return down[key] == true end
  function input.feed(event)
    down[event.key] = event.type == "key_down"
    fire(listeners[event.type], event.key)
  end
  return input
end

function features.input(size, count)
  local input, events = new_input(count), { [0] = { type = "key_down", key = "w" }, { type = "key_up", key = "w" } }
  return repeated(size, function(i) input.feed(events[i % 2]) end)
end

function features.keys(size, count)
  local input = new_input(count)
  input.feed { type = "key_down", key = "w" }
  return repeated(size, function() return input.is_down "w" end)
end

function features.ticks(size, count)
  local timers = list_of(size)
  for _, timer in ipairs(timers) do timer.call = count end
  return function()
    for i = 1, #timers do
      if not timers[i].stopped then timers[i].call() end
    end
  end
end

function features.predicates(size, count)
  local tests, waiters = list_of(size, count), list_of(size, coroutine.create(count))
  return function()
    for i = 1, #tests do
      if tests[i]() then coroutine.resume(waiters[i]) end
    end
  end
end

function features.errors(size)
  local function fail() error "blocked" end
  return repeated(size, function() coroutine.resume(coroutine.create(fail)) end)
end

function features.buffers(size)
  local cells = list_of(size, 0.0)
  return repeated(size, function(i) cells[i] = cells[i] + 1 end)
end

return features
