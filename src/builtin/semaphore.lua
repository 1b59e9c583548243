-- rt.semaphore. Permits reach waiters through a channel, so waiters are served in order, and a waiter that is
-- killed or paused does not block the others.
---@type corort, corort.Tools
local rt, tools = ...
local current, wait, CONTINUE, setmetatable = rt.current, rt.wait, rt.continue, setmetatable

---@class corort.SemaphoreState
---@field free number Permits that are not in the channel. While any is free, no task waits.
---@field returned corort.Channel
---@field waiters integer
---@field leases corort.Signal? It never fires. See `lease`.
local Semaphore = { __name = "corort.semaphore", __index = {} }

-- A task's permits and its holder form a ring, so that a permit leaves it without a search. Both are lists, which are
-- quicker to make than tables with names.
local SEMAPHORE <const> = 1
local OLDER <const> = 2
local NEWER <const> = 3
local LEASE <const> = 4

---Its SEMAPHORE is false once it has been given back.
---@class corort.PermitState : { [integer]: any }
local Permit = { __name = "corort.permit", __index = {} }

---Its SEMAPHORE is the one that the task waits for, or false.
---@class corort.Holder : { [integer]: any }

---@type table<any, true>
local is_semaphore = setmetatable({}, { __mode = "k" })

---Each task has one holder and one watcher, however many permits it takes in its life.
---@type table<corort.Handle, corort.Holder>
local holders = setmetatable({}, { __mode = "k" })

---@param value any
---@param class table
---@param method string
local function refuse_self(value, class, method)
  tools.raise(("%s needs a %s, not a %s: call it with a colon"):format(method, class.__name, type(value)))
end

---@param holder corort.Holder
local function stop_waiting(holder)
  local semaphore = holder[SEMAPHORE]
  if semaphore then semaphore.waiters, holder[SEMAPHORE] = semaphore.waiters - 1, false end
end

---@param permit corort.PermitState
local function give_back(permit)
  local semaphore, older, newer = permit[SEMAPHORE], permit[OLDER], permit[NEWER]
  if not older then return end
  if semaphore and semaphore.waiters == 0 then
    semaphore.free = semaphore.free + 1
  elseif semaphore then
    semaphore.returned:try_send(true)
  end
  permit[SEMAPHORE], permit[OLDER], permit[NEWER] = false, false, false
  older[NEWER], newer[OLDER] = newer, older
  if permit[LEASE] then permit[LEASE]:kill() end
end
Permit.__close = give_back

---@param self corort.PermitState
function Permit.__index.close(self)
  if getmetatable(self) ~= Permit then refuse_self(self, Permit, "close") end
  give_back(self)
end

---@type fun(task: corort.Handle?, permit: corort.PermitState?): corort.PermitState
local add_permit

---Returns the results as a set, with those that lie in the table of an `all` or an `all_settled`.
---@param ... any
---@return table<table, true>
local function tables_among(...)
  local found = {}
  for _, result in next, { ... } do
    for _, inner in next, type(result) == "table" and getmetatable(result) ~= Permit and result or { result } do
      if type(inner) == "table" then
        local settled = rawget(inner, "value")
        found[inner], found[type(settled) == "table" and settled or inner] = true, true
      end
    end
  end
  return found
end

---Gives back the permits of a task or a combinator that has ended. Those among the results of an entry are still to be
---used, so they go to its combinator, and from there to the task that made that. A loser's go no further.
---@param task corort.Handle
---@param holder corort.Holder
---@param status corort.Status
---@param ... any The results.
local function end_holder(task, holder, status, ...)
  stop_waiting(holder)
  local heir = status == "done" and holder[OLDER] ~= holder and select("#", ...) > 0 and tools.heir_of(task)
  local results = heir and tables_among(...)
  while holder[OLDER] ~= holder do
    local permit = holder[OLDER]
    if heir and results and results[permit] then
      local older = permit[OLDER]
      add_permit(heir, permit)
      holder[OLDER], older[NEWER] = older, holder
    else
      give_back(permit)
    end
  end
end

---@param task corort.Handle? A permit that has no task gets a holder to itself.
---@return corort.Holder
local function new_holder(task)
  local holder = { false, false, false } ---@type corort.Holder
  holder[OLDER], holder[NEWER] = holder, holder
  if not task then return holder end
  task:on_end(function(...) end_holder(task, holder, ...) end)
  holders[task] = holder
  return holder
end

---Gives a task that permit, or else an empty one. That is made in advance, so that no error can come between taking a
---permit and owning it.
function add_permit(task, permit)
  local holder = holders[task] or new_holder(task)
  local newest = holder[OLDER]
  if permit then
    permit[OLDER], permit[NEWER] = newest, holder
  else
    permit = setmetatable({ false, newest, holder, false }, Permit)
  end
  newest[NEWER], holder[OLDER] = permit, permit
  return permit
end

---Ties a permit that no task has taken to the caller's owner. A connection dies with that, and keeps nothing busy.
---@param semaphore corort.SemaphoreState
---@param permit corort.PermitState
local function lease(semaphore, permit)
  semaphore.leases = semaphore.leases or rt.signal { name = "permit" }
  local connection = semaphore.leases:connect(error)
  if connection:status() == "cancelled" then return end
  connection:on_end(function() give_back(permit) end)
  permit[LEASE] = connection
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
  if not is_semaphore[self] then refuse_self(self, Semaphore, "acquire") end
  local task = current()
  if not task then tools.raise "acquire cannot wait outside a task; use try_acquire, or rt.spawn" end
  wait(CONTINUE) -- A task that has been killed stops here, as at any wait.
  local permit, free = add_permit(task), self.free
  if free > 0 then
    self.free = free - 1
  else
    local holder = holders[task]
    stop_waiting(holder) -- An earlier wait may have ended in an error.
    holder[SEMAPHORE], self.waiters = self, self.waiters + 1
    self.returned:recv()
    stop_waiting(holder)
  end
  permit[SEMAPHORE] = self
  return permit
end

---@param self corort.SemaphoreState
---@return corort.PermitState?
function Semaphore.__index.try_acquire(self)
  if not is_semaphore[self] then refuse_self(self, Semaphore, "try_acquire") end
  local task = current()
  local permit = add_permit(task)
  if not task then lease(self, permit) end
  if self.free > 0 then
    self.free = self.free - 1
  elseif not take_returned(self) then
    give_back(permit)
    return nil
  end
  permit[SEMAPHORE] = self
  return permit
end

---@param count any
return function(count)
  if type(count) ~= "number" or count < 1 or count ~= math.floor(count) then
    local given = type(count) == "number" and count or "a " .. type(count)
    tools.raise("rt.semaphore needs a whole number of permits, 1 or more, not " .. given)
  end
  local semaphore = setmetatable({ free = count, returned = rt.channel(), waiters = 0 }, Semaphore)
  is_semaphore[semaphore] = true
  return semaphore
end
