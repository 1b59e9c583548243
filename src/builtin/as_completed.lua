-- rt.as_completed. Each entry runs in a race of its own, so that it starts, waits and is killed just as it would in
-- any combinator.
---@type corort, corort.Tools
local rt, tools = ...

---@class corort.Loop
---@field entries any[]
---@field names table<integer, string>
---@field is_function boolean[]
---@field room number How many more functions may run now.
---@field held_back integer[] The indexes of the functions that were over the limit.
---@field let_in integer How many of the functions in held_back have been started.
---@field races table<integer, corort.Handle> Each entry's race by index, until the loop has taken its result.
---@field ended integer[] The indexes of the entries, in the order in which they ended.
---@field taken integer How many results the loop has taken.
---@field changed corort.Signal
---@field starting boolean
---@field stopped boolean
local Loop = {}
Loop.__index = Loop

---@param options any
---@return number
local function read_limit(options)
  if options == nil then return math.huge end
  if type(options) ~= "table" then
    tools.raise(("rt.as_completed takes a table of options, not a %s"):format(type(options)))
  end
  for name in pairs(options) do
    if name ~= "limit" then tools.raise(('unknown option "%s"; the known one is limit'):format(tostring(name))) end
  end
  local limit = options.limit == nil and math.huge or options.limit
  if type(limit) ~= "number" or limit < 1 or limit ~= math.floor(limit) then
    tools.raise("the option limit must be a whole number, 1 or more, or math.huge, not " .. tostring(limit))
  end
  return limit
end

---@param place integer
function Loop:start(place)
  if self.is_function[place] then self.room = self.room - 1 end
  local race = rt.race { self.entries[place] }
  self.races[place] = race
  race:on_end(function(status)
    if self.is_function[place] then self.room = self.room + 1 end
    if status ~= "done" then self.stopped = true end
    if not self.races[place] then return end
    self.ended[#self.ended + 1] = place
    self.changed:fire()
    if status == "failed" then rt.all_settled { race } end -- This prevents a report; the loop raises the error.
    self:start_held_back()
  end)
end

---The `starting` flag prevents recursion, because any number of functions may return as soon as they start.
function Loop:start_held_back()
  if self.starting then return end
  self.starting = true
  while self.room > 0 and self.let_in < #self.held_back and not self.stopped do
    self.let_in = self.let_in + 1
    local started, problem = pcall(self.start, self, self.held_back[self.let_in])
    if not started then self:fail(problem) end
  end
  self.starting = false
end

---Records that a function could not be started, as at max_tasks, so that the loop raises and does not wait for it.
---@param problem any
function Loop:fail(problem)
  self.stopped, self.problem = true, problem
  self.changed:fire()
end

function Loop:start_all()
  for place = 1, #self.entries do
    if self.is_function[place] and (self.room < 1 or self.stopped or self.held_back[1]) then
      self.held_back[#self.held_back + 1] = place
    else
      self:start(place)
    end
  end
  self:start_held_back()
end

---@async
---@return string|integer|nil key
---@return any ...
function Loop:next()
  while self.taken == #self.ended and self.taken < #self.entries do
    if self.problem then error(self.problem, 0) end
    rt.wait(self.changed)
  end
  if self.taken >= #self.entries then return nil end
  self.taken = self.taken + 1
  local place = self.ended[self.taken]
  local race, key = self.races[place], self.names[place] or place
  self.races[place] = nil
  if race:status() == "cancelled" then tools.raise(("entry %q of rt.as_completed was cancelled"):format(key)) end
  return key, select(2, rt.wait(race))
end

---Kills the remaining entries, and reports each failure that the loop has not taken.
function Loop:__close()
  local races = self.races
  self.races, self.stopped, self.taken = {}, true, #self.entries
  self.changed:fire()
  for place = #self.entries, 1, -1 do
    if races[place] then races[place]:kill() end
  end
  for _, place in ipairs(self.ended) do
    local race = races[place]
    if race and race:status() == "failed" then
      local reporter = rt.root:spawn({ name = "as_completed" }, function() rt.wait(race) end)
      if reporter:status() == "cancelled" then error(select(2, race:join()), 0) end -- The program is quitting.
    end
  end
end

---@param entries any
---@param options any
return function(entries, options)
  local room = read_limit(options)
  local list, names, is_function = tools.read_entries(entries, "rt.as_completed")
  local loop = setmetatable({
    entries = table.move(list, 1, #is_function, 1, {}), names = names or {}, is_function = is_function, room = room,
    held_back = {}, let_in = 0, races = {}, ended = {}, taken = 0, changed = rt.signal(),
    starting = false, stopped = false, problem = false,
  }, Loop)
  local started, problem = pcall(loop.start_all, loop)
  if not started then
    loop:__close()
    error(problem, 0)
  end
  return function() return loop:next() end, nil, nil, loop
end
