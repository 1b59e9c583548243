-- corort.save: checks what scripts ask for, and serves their requests when the frame has ended.
---@type corort, corort.Tools, corort.LiveTools, corort.GameTools
local rt, tools, live, game = ...
if not package then tools.raise "corort.save needs Lua's package library" end
local _ENV = tools.require "live.standard"

local files = tools.require "live.files"
local names = files.is_started and tools.require "save.names"
-- These must note how things stand before the game changes them.
if names then tools.require "save.paths" end

local DEFAULT_PATIENCE = 5
-- corort_last_error has room for no more.
local LONGEST_HOST_ERROR = 1000
local UNKNOWN_LUA = "this build of Lua has other insides than the usual ones"

---@class corort.SaveRequest
---@field call string The function that was called, for messages.
---@field where string The caller's file and line.
---@field path string?
---@field bytes string?
---@field options corort.AnySaveOptions
---@field patience number The seconds that are left of it.
---@field promise corort.Promise
---@field is_outdated boolean? The game that asked for it has been replaced by a load.
---@field results string[]? What save.write is to return, once it has saved.

---@class corort.AnySaveOptions: corort.WriteOptions, corort.LoadOptions
---@field no_cleanups boolean?

-- Arguments

local TYPES = {
  key = "string", about = "any", patience = "number", trust = "boolean", force = "table", lost = "function",
  migrate = "function", old_code = "string or function",
}
local WRITE_OPTIONS, LOAD_OPTIONS = "about key patience", "force key lost migrate old_code trust"

---@param call string
---@param given any
---@param known string
---@return corort.AnySaveOptions
local function read_options(call, given, known)
  if given ~= nil and type(given) ~= "table" then
    tools.raise(("the options of %s must be a table, not a %s"):format(call, type(given)))
  end
  local options = {}
  for name, value in pairs(given or {}) do
    if not TYPES[name] or not known:find(name, 1, true) then
      tools.raise(("%s has no option '%s'; its options are %s"):format(call, name, known:gsub(" ", ", ")))
    end
    if TYPES[name] ~= "any" and not TYPES[name]:find(type(value), 1, true) then
      tools.raise(("the option '%s' of %s must be a %s, not a %s"):format(name, call, TYPES[name], type(value)))
    end
    options[name] = value
  end
  if options.key == "" then tools.raise(("the option 'key' of %s must not be empty"):format(call)) end
  local patience = options.patience or 0
  if patience < 0 or patience ~= patience then tools.raise "the option 'patience' must be 0 or more" end
  return options
end

---@param call string
---@param value any
---@param what string
local function check_string(call, value, what)
  if type(value) ~= "string" then tools.raise(("%s needs %s, not a %s"):format(call, what, type(value))) end
end

-- Doing the work

---@type corort.SaveRequest[]
local requests = {}
local is_busy = false

---Runs one of the two halves where nothing can interrupt it. Returns true and its result, or false and its error.
---@param half string
---@param request corort.SaveRequest
---@param ... any
---@return boolean
---@return any
local function perform(half, request, ...)
  if not names then return false, { text = UNKNOWN_LUA } end
  if is_busy or files.replay then return false, "another save, load or reload is under way" end
  is_busy = true
  local was_called, ok, result = pcall(game.call_alone, tools.require, half)
  if was_called and ok then was_called, ok, result = pcall(game.call_alone, result, request, ...) end
  is_busy = false
  if not was_called then return false, ok end
  return ok, result
end

---@param request corort.SaveRequest
---@param problem any A text, or a corort.Refusal.
---@return string
local function message_for(request, problem)
  local text = type(problem) == "table" and problem.text or tostring(problem)
  if text == "not enough memory" then return text end
  local verb = request.call:find "write" and "save" or "load"
  return ("%scannot %s%s: %s"):format(request.where, verb, request.path and (" '%s'"):format(request.path) or "", text)
end

---Returns the promises of the tasks that are waiting in save.write.
---@return corort.Promise[]
local function waiting_writers()
  local promises = {}
  for _, request in ipairs(requests) do
    if request.call == "save.write" and game.is_awaited(request.promise) then
      table.insert(promises, request.promise)
    end
  end
  return promises
end

---@param request corort.SaveRequest
---@return boolean
---@return any
local function load(request)
  local ok, problem = perform("save.load", request)
  for _, other in ipairs(ok and requests or {}) do other.is_outdated = true end
  return ok, problem
end

---@param request corort.SaveRequest
---@param is_quitting boolean
---@return boolean is_over
local function serve_write(request, is_quitting)
  local ok, result = perform("save.write", request, waiting_writers())
  if not ok and type(result) == "table" and result.passes and request.patience > 0 and not is_quitting then
    request.patience = request.patience - rt.unscaled_dt()
    return false
  end
  request.results = ok and { "saved", result } or nil
  -- A task that has been killed, or is about to be, would never raise the error.
  local can_raise = not is_quitting and game.is_awaited(request.promise)
  if not ok and not can_raise then game.call_or_report(error, message_for(request, result), 0) end
  if not ok and can_raise then request.promise:reject(message_for(request, result)) end
  return true
end

---A load comes first, or a save could hold a task that is waiting to load. No writer is told before all have been
---served, since each of them is to hear "loaded" in every save of this frame.
---@param is_quitting boolean
---@param only_loads boolean
---@return boolean has_requests
local function serve(is_quitting, only_loads)
  for _, request in ipairs(requests) do
    if request.call ~= "save.write" and game.is_awaited(request.promise) and not is_quitting then
      local ok, problem = load(request)
      if not ok then request.promise:reject(message_for(request, problem)) end
    end
  end
  if only_loads then return true end
  local left = {}
  for _, request in ipairs(requests) do
    -- A file is written even if its task has been killed, as when the menu closes.
    local is_wanted = request.path and not request.is_outdated or game.is_awaited(request.promise)
    local is_due = request.call == "save.write" and not request.results and is_wanted
    if is_due and not serve_write(request, is_quitting) then table.insert(left, request) end
  end
  for _, request in ipairs(requests) do
    local is_heard = request.results and game.is_awaited(request.promise)
    if is_heard then request.promise:resolve(table.unpack(request.results)) end
  end
  requests = left
  return left[1] ~= nil
end

---@param call string
---@param path string?
---@param bytes string?
---@param options corort.AnySaveOptions
---@return corort.SaveRequest
local function new_request(call, path, bytes, options)
  local where, patience = select(2, pcall(tools.raise, "")), options.patience or DEFAULT_PATIENCE
  local promise = rt.promise { name = call }
  return {
    call = call, where = where, path = path, bytes = bytes, options = options, patience = patience, promise = promise,
  }
end

---Returns the function for one call that waits. `read` turns its arguments into a path, bytes and options.
---@param call string
---@param read fun(...): string?, string?, corort.AnySaveOptions
---@return function
local function waiting_call(call, read)
  return game.waiting_call(call, function(...)
    table.insert(requests, new_request(call, read(...)))
    return requests[#requests].promise
  end)
end

-- The module

local save = {}

save.write = waiting_call("save.write", function(path, options)
  if type(path) == "table" and options == nil then path, options = nil, path end
  if path ~= nil then check_string("save.write", path, "a path, options or nothing") end
  return path, nil, read_options("save.write", options, WRITE_OPTIONS)
end)

save.load = waiting_call("save.load", function(bytes, options)
  check_string("save.load", bytes, "the bytes of a save")
  return nil, bytes, read_options("save.load", options, LOAD_OPTIONS)
end)

save.load_file = waiting_call("save.load_file", function(path, options)
  check_string("save.load_file", path, "a path")
  return path, nil, read_options("save.load_file", options, LOAD_OPTIONS)
end)

---@param call string
---@param path string?
---@param bytes string?
---@param options corort.LoadOptions?
---@return boolean
---@return string? text
local function check(call, path, bytes, options)
  local request = new_request(call, path, bytes, read_options(call, options, LOAD_OPTIONS))
  request.where = ""
  local ok, result = perform("save.load", request, true)
  if not ok then return false, message_for(request, result) end
  return table.unpack { true, result }
end

---@param bytes string
---@param options corort.LoadOptions?
---@return boolean
---@return string? text
function save.check(bytes, options)
  check_string("save.check", bytes, "the bytes of a save")
  return check("save.check", nil, bytes, options)
end

---@param path string
---@param options corort.LoadOptions?
---@return boolean
---@return string? text
function save.check_file(path, options)
  check_string("save.check_file", path, "a path")
  return check("save.check_file", path, nil, options)
end

---@param bytes string
---@return any
function save.about(bytes)
  check_string("save.about", bytes, "the bytes of a save")
  if not names then tools.raise("cannot read the save: " .. UNKNOWN_LUA) end
  local ok, about = live.call_unguarded(tools.require("save.file").about, bytes)
  if not ok then tools.raise("cannot read the save: " .. tostring(about)) end
  return about
end

---Serves corort_save or corort_load. Returns the bytes or true, or else false, a message and the kind of failure.
---@param path string?
---@param bytes string?
---@param options corort.AnySaveOptions
---@param loads boolean
---@return string|boolean
---@return string?
---@return string?
local function serve_host(path, bytes, options, loads)
  local request = new_request(loads and "save.load" or "save.write", path, bytes, options)
  local ok, result
  if loads then ok, result = load(request) else ok, result = perform("save.write", request, waiting_writers()) end
  if ok then return not loads and result or true end
  local message = message_for(request, result)
  if #message > LONGEST_HOST_ERROR and message:find "\n" then
    live.tell(("corort: %s\n"):format(message))
    message = message:match "[^\n]*" .. "; the reasons have been written to stderr"
  end
  return false, message, type(result) ~= "table" and "file" or result.passes and "busy" or "state"
end

game.start(serve, serve_host)
if names then names.add_library("corort.save", save) end
return save
