-- corort.hot: finds the new text of a file, gives it to the engine in parts/live, and watches files for changes.
---@type corort, corort.Tools, corort.LiveTools
local rt, tools, live = ...

if not package then tools.raise "corort.hot needs Lua's package library" end
local debug = tools.debug()

local files, origins = tools.require "live.files", tools.require "live.origins"
local loaded = package.loaded

local DEFAULT_INTERVAL = 0.25
local ALTERED = "the game loaded another text than this file has, so hot.read_with must give that text"

local hot = { reloaded = rt.signal { name = "reloaded" } }

---@param name any
---@param caller string
local function check_name(name, caller)
  if type(name) ~= "string" then tools.raise(("%s needs a module's name, not a %s"):format(caller, type(name))) end
end

---@return corort.Scope
local function service() return rt.service("corort.hot", { saved = false }) end

-- Finding a file

---@param reader (fun(path: string): string?)?
function hot.read_with(reader)
  if reader ~= nil and type(reader) ~= "function" then
    tools.raise("hot.read_with needs a function, not a " .. type(reader))
  end
  files.read, files.has_reader = reader or live.read_file, reader ~= nil
end

---@param path string
---@return string
local function plain_path(path) return (path:gsub("\\", "/"):gsub("^%./", "")) end

---Returns the line of a module, also of one that was loaded before corort.hot.
---@param name string
---@return corort.Line?
local function line_of_module(name)
  if files.modules[name] then return files.modules[name].line end
  local chunk = rawget(loaded, name) and live.chunk_of(name)
  if not chunk or debug.getinfo(chunk, "S").what ~= "main" then return nil end
  if files.is_started then return files.adopt(chunk, name) end
  local stand_in = { source = debug.getinfo(chunk, "S").source, module = name, current = { sum = live.sum_of(chunk) } }
  return stand_in
end

---Returns all the lines of the file that a module's name or a path means.
---@param name string
---@return corort.Line[]
local function find_lines(name)
  local own = line_of_module(name)
  local path = plain_path(own and own.source:sub(2) or name)
  ---@param line corort.Line
  ---@return boolean
  local function is_of_file(line) return line == own or plain_path(line.source:sub(2)) == path end
  local lines = files.sorted(files.lines, "serial", is_of_file)
  if #lines < 2 then return lines end
  -- A file that the game has dropped must not run again.
  for i in ipairs(lines) do lines[i] = nil end
  live.collect()
  return files.sorted(files.lines, "serial", is_of_file)
end

---Returns the chunk that `require` would now run for a line, or nil if the line is to be read from its path.
---@param line corort.Line
---@return function?
local function ask_searchers(line)
  if not line.module then return nil end
  local found, is_in_loader = nil, false
  local _ <close> = setmetatable({}, { __close = function() files.on_load = nil end })
  -- A loader that is a function around the file is stopped as soon as it has compiled that.
  function files.on_load(chunk)
    if debug.getinfo(chunk, "S").source == line.source then found = chunk end
    if found and is_in_loader then error "the file has been compiled" end
  end
  local loader, data = live.search(line.module)
  if debug.getinfo(loader, "S").what == "main" then return loader end
  if found or debug.getinfo(loader, "S").what == "C" or files.read(line.source:sub(2)) then return found end
  is_in_loader = true
  local ok, problem = pcall(loader, line.module, data)
  return found or not ok and error(problem, 0) or nil
end

---What a search compiles is no part of the game. corort.save would keep it, and a reload then take it for a file.
---@param line corort.Line
---@return function?
local function search(line)
  local chunk = ask_searchers(line)
  local known = chunk and files.is_started and live.version_of(chunk)
  if known and known.line ~= line and known.line.runs == 0 then files.lines[known.line] = nil end
  return chunk
end

---@param line corort.Line
---@return function
local function compile(line)
  local path = line.source:sub(2)
  local chunk = search(line)
  if chunk then return chunk end
  local text = files.read(path) or error(("cannot read %s"):format(path), 0)
  if line.is_altered and not files.has_reader then error(ALTERED, 0) end
  return live.compile(files.without_preamble(text), line.source)
end

-- Reloading

local is_reloading = false
---The lines whose calls were running at a reload.
---@type table<corort.Line, true>?
local unmoved

local function move_rest()
  if not unmoved or is_reloading then return end
  local ok, problem = live.call_unguarded(tools.require("live.update").move_rest, unmoved)
  if not ok then error(problem, 0) end
  unmoved = nil
end
origins.listener.frame = move_rest

---A task that is woken now runs before the caller can run again in this pass. In any later one, the frame has begun.
---@param lines corort.Line[]
local function move_rest_soon(lines)
  unmoved = unmoved or {}
  for _, line in ipairs(lines) do unmoved[line] = true end
  live.call_at_next_frame()
  local turn = rt.promise()
  service():spawn({ name = "move", segment = rt.segment() }, function()
    rt.wait(turn)
    pcall(move_rest)
  end)
  turn:resolve()
end

---@param lines corort.Line[]
---@return table<corort.Line, corort.Version>
local function new_versions(lines)
  local targets = {}
  for _, line in ipairs(lines) do
    local chunk = compile(line)
    local known = live.version_of(chunk)
    if debug.getinfo(chunk, "S").source == "=?" then
      error(line.source:sub(2) .. " is compiled without debug information", 0)
    end
    if live.sum_of(chunk) == line.current.sum then
      targets[line] = line.current
    else
      if known and known.line.runs == 0 then files.lines[known.line] = nil end
      targets[line] = files.add_version(chunk, line)
    end
  end
  return targets
end

---@param name string
---@param force boolean
---@return boolean has_changed
---@return string? text
local function reload_without_engine(name, force)
  local line = line_of_module(name) or error(("no module '%s' has been loaded"):format(name), 0)
  local chunk = compile(line)
  if live.sum_of(chunk) == line.current.sum and not force then return false end
  return true, tools.require "hot.fallback"(name, chunk)
end

---@param name string
---@param force boolean
---@return boolean has_changed
---@return string? text
local function reload(name, force)
  if origins.is_tracing() then error(("'%s' cannot be reloaded while a file is being loaded"):format(name), 0) end
  local lines = find_lines(name)
  if not lines[1] then error(("no module or file '%s' has been loaded"):format(name), 0) end
  local targets, has_changed = new_versions(lines), false
  for line, target in next, targets do has_changed = has_changed or target ~= line.current end
  if not has_changed and not force then return false end
  local ok, outcome = live.call_unguarded(tools.require("live.update").apply, targets, force)
  if not ok then error(outcome, 0) end
  if outcome.has_running then pcall(move_rest_soon, lines) end
  return true, outcome.text
end

local Finish = { __close = function() is_reloading = false end }

---@param name string
---@param force boolean
---@return boolean ok
---@return any has_changed Or the error.
---@return string? text
local function try_reload(name, force)
  if is_reloading then return false, ("'%s' cannot be reloaded during another reload"):format(name) end
  local _ <close> = setmetatable({}, Finish)
  is_reloading = true
  local ok, has_changed, text = pcall(files.is_started and reload or reload_without_engine, name, force)
  is_reloading = false -- Calling __close may need memory, so that only serves for a task that is killed meanwhile.
  return ok, has_changed, text
end

---@param name string
---@param text string?
local function fire_reloaded(name, text)
  if text then hot.reloaded:fire(name, text) else hot.reloaded:fire(name) end
end

---@param name string
---@param options { force: boolean? }?
---@return true?
---@return string? text
function hot.reload(name, options)
  check_name(name, "hot.reload")
  if options ~= nil and type(options) ~= "table" then
    tools.raise("the options of hot.reload must be a table, not a " .. type(options))
  end
  for key in pairs(options or {}) do
    if key ~= "force" then tools.raise(("hot.reload has no option '%s'; its only option is force"):format(key)) end
  end
  local ok, problem, text = try_reload(name, options and options.force and true or false)
  if not ok then return nil, tostring(problem) end
  fire_reloaded(name, text)
  if text then return true, text end
  return true
end

-- Modules

---@type table<string, true>
local loading = {}

---@param name string
---@return any
---@return any data
function hot.require(name)
  check_name(name, "hot.require")
  local origin = origins.current()
  if origin then origin.uses[name] = true end
  if files.replay then return files.replay:require(name) end
  if loaded[name] then return loaded[name] end
  if loading[name] then tools.raise(("the module '%s' requires itself"):format(name)) end
  local scope, results = rt.root:scope { name = name }, { false, ("the load of '%s' was cancelled"):format(name) }
  loading[name] = true
  -- The watchdog ends a task past any pcall.
  scope:spawn({ name = "load " .. name }, function()
    rt.finally(function(status, problem)
      loading[name] = nil
      if status == "failed" then results[2] = problem end
    end)
    results = { pcall(require, name) }
  end)
  loading[name] = nil
  if results[1] then return results[2], results[3] end
  scope:kill()
  error(results[2], 0)
end

---@param key any
---@param initial table
---@return table
function hot.keep(key, initial)
  if key == nil or key ~= key then tools.raise("hot.keep needs a key, not " .. tostring(key)) end
  if type(initial) ~= "table" then tools.raise("hot.keep needs a table to keep, not a " .. type(initial)) end
  local caller = debug.getinfo(2, "Sf")
  if not caller or caller.what == "C" or debug.getinfo(1, "t").istailcall then
    tools.raise "hot.keep cannot tell which module called it: call it directly, and not as `return hot.keep(...)`"
  end
  -- A save has these tables, and may be loaded where the file has another path.
  local common, version = tools.common(), files.is_started and live.version_of(caller.func)
  local file = version and version.line.module or caller.source
  common.kept = common.kept or {}
  local kept = common.kept[file] or {}
  common.kept[file] = kept
  kept[key] = kept[key] or initial
  origins.ignored[kept[key]] = true
  return kept[key]
end

-- Watching

---What the watcher knows of a file.
---@class corort.Watched
---@field seen string? The text as it was last read.
---@field tried string? The text as it was last reloaded.

---@type table<string, corort.Watched>
local watched = {}

---Returns a line's text or, for a module that is not a file, something that changes when its text does.
---@param line corort.Line
---@return string?
local function text_of(line)
  local could_read, text = pcall(files.read, line.source:sub(2))
  if could_read and type(text) == "string" then return text end
  local found, chunk = pcall(search, line)
  if found then return chunk and live.sum_of(chunk) end
  return not tostring(chunk):find "module '.*' not found" and tostring(chunk) or nil
end

---@param name string
---@param is_first boolean The watcher has not seen the file before, so it may well be as the game loaded it.
local function reload_and_tell(name, is_first)
  local ok, has_changed, text = try_reload(name, false)
  if is_first and has_changed == ALTERED then return end
  if not ok then error(("'%s' was not reloaded: %s"):format(name, tostring(has_changed)), 0) end
  if text then live.tell(("corort: reloaded '%s'\n%s\n"):format(name, text)) end
  if has_changed or not is_first then fire_reloaded(name, text) end
end

---Returns one line of each file that has run, and the name by which it is reloaded.
---@return { line: corort.Line, name: string }[]
local function list_files()
  local list, is_listed = {}, {}
  ---@param line corort.Line?
  ---@param name string
  local function add(line, name)
    if not line or is_listed[line.source] then return end
    list[#list + 1], is_listed[line.source] = { line = line, name = name }, true
  end
  for _, name in ipairs(files.sorted_keys(loaded)) do add(line_of_module(name), name) end
  for _, line in ipairs(files.sorted(files.lines, "serial", function(line) return line.runs > 0 end)) do
    add(line, line.source:sub(2))
  end
  return list
end

---An editor that is saving leaves the file missing, empty or half written. So a text counts once it is seen twice.
local function look_at_files()
  local before = watched
  watched = {}
  for _, entry in ipairs(list_files()) do
    local file, text = before[entry.line.source] or {}, text_of(entry.line)
    local has_settled = text == file.seen and text ~= nil and text ~= "" and text ~= file.tried
    watched[entry.line.source], file.seen = file, text
    if has_settled then
      service():spawn({ name = "reload" }, reload_and_tell, entry.name, file.tried == nil)
      file.tried = text
    end
  end
end

---@param seconds number?
---@return corort.Handle
function hot.watch(seconds)
  if seconds == nil then seconds = DEFAULT_INTERVAL end
  if type(seconds) ~= "number" or seconds ~= seconds or seconds < 0 then
    local given = type(seconds) == "number" and seconds or "a " .. type(seconds)
    tools.raise("hot.watch needs a number of seconds, 0 or more, not " .. given)
  end
  local interval = rt.real_seconds(seconds)
  return service():spawn({ name = "watch", key = "watch", segment = "update" }, function()
    while true do
      rt.wait(interval)
      look_at_files()
    end
  end)
end

return hot
