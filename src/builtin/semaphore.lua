-- rt.semaphore. Permits reach waiters through a channel, so waiters are served in order, and a waiter that is
-- killed or paused does not block the others.
---@type corort, corort.Tools
local rt, tools = ...

---@class corort.SemaphoreState
---@field free number Permits that are not in the channel. While any is free, no task waits.
---@field returned corort.Channel
---@field waiters integer
local Semaphore = { __name = "corort.semaphore", __index = {} }

---@class corort.PermitState
---@field from corort.SemaphoreState|false
---@field awaited corort.SemaphoreState|false
---@field list corort.PermitState[]? The list of all the permits of its task.
local Permit = { __name = "corort.permit", __index = {} }

---Each task has one list and one watcher, however many permits it takes in its life.
---@type table<corort.Handle, corort.PermitState[]>
local permits_of = setmetatable({}, { __mode = "k" })

---@param value any
---@param class table
---@param method string
local function check_self(value, class, method)
  if getmetatable(value) == class then return end
  tools.raise(("%s needs a %s, not a %s: call it with a colon"):format(method, class.__name, type(value)))
end

---@param permit corort.PermitState
local function stop_waiting(permit)
  if permit.awaited then permit.awaited.waiters = permit.awaited.waiters - 1 end
  permit.awaited = false
end

---@param permit corort.PermitState
local function give_back(permit)
  check_self(permit, Permit, "close")
  stop_waiting(permit)
  local list, semaphore = permit.list, permit.from
  if semaphore and semaphore.waiters > 0 then
    semaphore.returned:try_send(true)
  elseif semaphore then
    semaphore.free = semaphore.free + 1
  end
  permit.list, permit.from = nil, false
  if not list then return end
  for place = #list, 1, -1 do
    if list[place] == permit then
      table.remove(list, place)
      return
    end
  end
end

Permit.__close, Permit.__index.close = give_back, give_back

---Returns an empty permit. It is made in advance, so that no error can come between taking a permit and owning it.
---@return corort.PermitState
local function new_permit()
  local task = rt.current()
  local list = task and permits_of[task]
  if task and not list then
    list = {}
    rt.finally(function()
      while list[1] do give_back(list[#list]) end
    end)
    permits_of[task] = list
  end
  local permit = setmetatable({ from = false, awaited = false, list = list }, Permit)
  if list then list[#list + 1] = permit end
  return permit
end

---@param semaphore corort.SemaphoreState
---@return boolean
local function take_free(semaphore)
  if semaphore.free == 0 then return false end
  semaphore.free = semaphore.free - 1
  return true
end

---Takes a permit from the channel. try_recv could steal one that a waiter was woken for; a receiver in a race cannot.
---@param semaphore corort.SemaphoreState
---@return boolean
local function take_returned(semaphore)
  if semaphore.waiters == 0 or #semaphore.returned == 0 then return semaphore.returned:try_recv() ~= nil end
  local winner
  rt.race { semaphore.returned, rt.continue }:on_end(function(_, key) winner = key end)
  return winner == 1
end

---@async
---@param self corort.SemaphoreState
---@return corort.PermitState
function Semaphore.__index.acquire(self)
  check_self(self, Semaphore, "acquire")
  if not rt.current() then tools.raise "acquire cannot wait outside a task; use try_acquire, or rt.spawn" end
  rt.wait(rt.continue) -- A task that has been killed stops here, as at any wait.
  local permit = new_permit()
  if not take_free(self) then
    permit.awaited, self.waiters = self, self.waiters + 1
    self.returned:recv()
    stop_waiting(permit)
  end
  permit.from = self
  return permit
end

---@param self corort.SemaphoreState
---@return corort.PermitState?
function Semaphore.__index.try_acquire(self)
  check_self(self, Semaphore, "try_acquire")
  local permit = new_permit()
  if take_free(self) or take_returned(self) then
    permit.from = self
    return permit
  end
  give_back(permit)
  return nil
end

---@param count any
return function(count)
  if type(count) ~= "number" or count < 1 or count ~= math.floor(count) then
    local given = type(count) == "number" and count or "a " .. type(count)
    tools.raise("rt.semaphore needs a whole number of permits, 1 or more, not " .. given)
  end
  return setmetatable({ free = count, returned = rt.channel(), waiters = 0 }, Semaphore)
end
