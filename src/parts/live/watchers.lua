-- The library functions whose calls matter while a top level runs: those that go through tables or write to them,
-- those that give another answer each time, and those that start or set something in the runtime.
---@type corort, corort.Tools, corort.LiveTools
local rt, tools, live = ...
local _ENV = tools.require "live.standard"

local origins = tools.require "live.origins"
local listener, log, records = origins.listener, origins.log, origins.records

---A call by which a top level has started or set something.
---@class corort.TopLevelStart
---@field name string
---@field pc integer
---@field arguments corort.Values They are copies once the run has ended.
---@field result any
---@field effects corort.Found? What the game wrote during the call, as a task does before its first wait.

---@class corort.Watchers
---@field starts table<function, string> The name of each function that counts as a start.
---@field is_setting table<string, true> The starts that give no handle.
---@field generator userdata? The state of math.random.
local watchers = { starts = {}, is_setting = {} }

local _, generator = tools.debug().getupvalue(math.random, 1)
watchers.generator = type(generator) == "userdata" and generator or nil

local SCHEDULING = "spawn defer after every tween tween_value sequence shake spring work threaded scope "
local STARTS = {
  corort = SCHEDULING .. "all all_settled any race timeout as_completed",
  methods = SCHEDULING .. "connect listen hold",
  ["corort.input"] = "play capture",
  ["corort.durable"] = "start",
  ["corort.hot"] = "watch",
}
local SETTINGS = {
  corort = "configure set_time_scale on_error set_hook finally kill_all kill_tweens portable",
  methods = "kill clear pause resume set_time_scale on_end restart finish seek reverse to",
  ["corort.input"] = "configure",
  ["corort.durable"] = "define",
}
local CLOCKS = {
  corort = "time dt frame_count unscaled_time unscaled_dt fixed_alpha clock",
  os = "time clock date",
}

-- This bounds the log of a table.move whose range is far larger than its lists.
local MOST_NEW_ELEMENTS = 1 << 20
local DEEPEST_GOAL = 4

-- Tables

---@param list table
---@param first any
---@param last any
local function log_elements(list, first, last)
  listener.measure(list)
  local length = rawlen(list)
  first, last = math.tointeger(first) or 1, math.tointeger(last) or length + 1
  for position = math.max(first, 1), math.min(last, first + length + MOST_NEW_ELEMENTS) do log(list, position) end
end

---A run that goes through another file's functions may be copying them, as some class libraries do.
---@param source table
local function scan(source)
  local record, origin = records[source], origins.current()
  if not origins.scan(source) or not record or not record.run.instance then return end
  for _, value in next, record.fields do
    if origins.is_record(value) and value.kind == "function" then origin.uses[record.run.instance] = true end
  end
end

-- The tracer calls these only if the first argument is a table that the run has not made.
listener.table_watchers = {
  [rawset] = log,
  [rawget] = function(target, key) if origins.current() then listener.read(target, key) end end,
  [setmetatable] = function(target) log(target, origins.META) end,
  [table.insert] = function(list, ...) log_elements(list, select("#", ...) > 1 and ... or rawlen(list) + 1) end,
  [table.remove] = function(list, position) log_elements(list, position or rawlen(list)) end,
  [table.sort] = function(list) log_elements(list) end,
  [table.concat] = scan,
  [table.unpack] = scan,
  [next] = scan,
  [pairs] = scan,
  [ipairs] = scan,
}

listener.watchers[table.move] = function(source, first, last, to, target)
  if type(source) == "table" then scan(source) end
  target = target or source
  if type(target) == "table" and math.type(first) and math.type(last) and math.type(to) then
    log_elements(target, to, to + last - first)
  end
end

-- Chance

local function note_chance()
  local origin = origins.current()
  if origin then origin.run.is_random = true end
end

---The run that has drawn the last random number, and how many each has drawn.
---@type corort.RunToken?, table<corort.RunToken, integer>
local last_to_draw, draws = nil, origins.weak "k"

-- A top level that runs again draws the numbers that it drew before, so that its objects and starts can be paired.
-- The generator's state is kept only where someone else has used it in between.
listener.watchers[math.random] = function()
  local origin, previous = origins.current(), last_to_draw
  last_to_draw = origin and origin.run
  if not origin then return end
  local run = origin.run
  local number, old_rolls = (draws[run] or 0) + 1, run.instance and run.instance.rolls
  run.is_random, draws[run] = true, number
  if not watchers.generator then return end
  local state = old_rolls and old_rolls[number]
  if state then live.swap_bytes(watchers.generator, state) end
  if state or previous ~= run then origin.rolls[number] = live.swap_bytes(watchers.generator) end
end

listener.watchers[math.randomseed] = function() last_to_draw = nil end

-- The runtime

---A tween writes its `from` values in C, where the tracer does not see it.
---@param target any
---@param goals any
---@param depth integer
local function log_goals(target, goals, depth)
  if type(target) ~= "table" or type(goals) ~= "table" or depth == 0 then return end
  for key, goal in next, goals do
    origins.log_for_game(target, key)
    log_goals(rawget(target, key), goal, depth - 1)
  end
end

---@param steps any
---@param seen table<table, true>
local function log_steps(steps, seen)
  if type(steps) ~= "table" or seen[steps] then return end
  seen[steps] = true
  for _, step in next, steps do
    if type(step) == "table" then
      log_goals(rawget(step, 1), rawget(step, 3), DEEPEST_GOAL)
      log_steps(rawget(step, "steps"), seen)
    end
  end
end

---@param value any
---@return boolean
function watchers.is_scope(value) return getmetatable(value) == getmetatable(rt.root) end

---@param name string
---@param arguments any[]
local function log_tweens(name, arguments)
  local first = watchers.is_scope(arguments[1]) and 2 or 1
  if name == "tween" then log_goals(arguments[first], arguments[first + 2], DEEPEST_GOAL) end
  if name == "spring" then log_goals(arguments[first], arguments[first + 1], DEEPEST_GOAL) end
  if name == "sequence" then log_steps(arguments[first], {}) end
end

---@param name string
---@return function
local function start_watcher(name)
  return function(...)
    local origin = origins.current()
    if not origin then return nil end
    local start = { name = name, pc = live.position(), arguments = table.pack(...) }
    origins.begin_effects()
    log_tweens(name, start.arguments)
    return function(result)
      start.effects = origins.end_effects()
      if not watchers.is_setting[name] and result then start.result, origins.ignored[result] = result, true end
      table.insert(origin.starts, start)
    end
  end
end

---@param library table
---@param group string
local function watch_library(library, group)
  for name in (CLOCKS[group] or ""):gmatch "%S+" do
    if rawget(library, name) then listener.watchers[library[name]] = note_chance end
  end
  for name in (SETTINGS[group] or ""):gmatch "%S+" do watchers.is_setting[name] = true end
  for name in ((STARTS[group] or "") .. " " .. (SETTINGS[group] or "")):gmatch "%S+" do
    local fn = rawget(library, name)
    if fn then listener.watchers[fn], watchers.starts[fn] = start_watcher(name), name end
  end
end

---Returns whether a handle or a scope has a method of that name which starts or sets something.
---@param name any
---@return boolean
function watchers.is_method(name)
  local names = (" %s %s "):format(STARTS.methods, SETTINGS.methods)
  return type(name) == "string" and names:find(" " .. name .. " ", 1, true) ~= nil
end

local unwatched = { "os", "corort.input", "corort.durable", "corort.hot" }

---Watches the functions of the libraries that have been loaded since the last call.
function watchers.catch_up()
  for i = #unwatched, 1, -1 do
    local library = package.loaded[unwatched[i]]
    if type(library) == "table" then watch_library(library, table.remove(unwatched, i)) end
  end
end

watch_library(rt, "corort")
for _, metatable in pairs(live.metatables()) do
  if type(metatable.__index) == "table" then watch_library(metatable.__index, "methods") end
end

-- A semaphore is a table, but its fields are the library's.
listener.watchers[rt.semaphore] = function(permits)
  return origins.current() and function(semaphore) listener.made(semaphore, rt.semaphore, permits) end
end

listener.watchers[require] = function(name)
  local origin = origins.current()
  if origin and type(name) == "string" then origin.uses[name] = true end
  return watchers.catch_up
end

return watchers
