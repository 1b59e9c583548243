-- The library functions whose calls matter while a top level runs: those that go through tables or write to them,
-- those that give another answer each time, and those that start or set something in the runtime.
---@type corort, corort.Tools, corort.LiveTools
local rt, tools, live = ...

local origins = tools.require "live.origins"
local listener, log, records = origins.listener, origins.log, origins.records

---A call by which a top level has started or set something.
---@class corort.TopLevelStart
---@field name string
---@field pc integer
---@field arguments { n: integer, [integer]: any } They are copies once the run has ended.
---@field result any

---@class corort.Watchers
---@field starts table<function, string> The name of each function that counts as a start.
---@field is_setting table<string, true> The starts that give no handle.
local watchers = { starts = {}, is_setting = {} }

local SCHEDULING = "spawn defer after every tween tween_value sequence shake work threaded scope "
local STARTS = {
  corort = SCHEDULING .. "all all_settled any race timeout as_completed",
  methods = SCHEDULING .. "connect listen hold",
  ["corort.input"] = "play capture",
  ["corort.durable"] = "start",
  ["corort.hot"] = "watch",
}
local SETTINGS = {
  corort = "configure set_time_scale on_error set_hook finally kill_all kill_tweens portable",
  methods = "kill clear pause resume set_time_scale on_end restart finish seek reverse",
  ["corort.input"] = "configure",
  ["corort.durable"] = "define",
}
local CHANCE = {
  corort = "time dt frame_count unscaled_time unscaled_dt fixed_alpha clock",
  math = "random randomseed",
  os = "time clock date",
}

-- Tables

---@param list table
---@param first any
---@param last any
local function log_elements(list, first, last)
  listener.measure(list)
  local length = rawlen(list)
  first, last = math.tointeger(first) or 1, math.tointeger(last) or length + 1
  for position = math.max(first, 1), math.min(last, first + length + 2 ^ 20) do log(list, position) end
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

-- The runtime

local function note_chance()
  local origin = origins.current()
  if origin then origin.run.is_random = true end
end

---@param name string
---@return function
local function start_watcher(name)
  return function(...)
    local origin = origins.current()
    if not origin then return nil end
    local start = { name = name, pc = live.position(), arguments = table.pack(...) }
    return function(result)
      if not watchers.is_setting[name] and result then start.result, origins.ignored[result] = result, true end
      table.insert(origin.starts, start)
    end
  end
end

---@param library table
---@param group string
local function watch_library(library, group)
  for name in (CHANCE[group] or ""):gmatch "%S+" do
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
  return type(name) == "string" and (" %s %s "):format(STARTS.methods, SETTINGS.methods):find(" " .. name .. " ", 1, true) ~= nil
end

local unwatched = { "math", "os", "corort.input", "corort.durable", "corort.hot" }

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
