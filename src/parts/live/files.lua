-- The game's files: which versions of each are in use, and each run of a top level.
--
--     source "@enemy.lua"
--       line        one for each time that the game has loaded it, as for each entity's sandbox
--         version   one for each text that it has had; an old one lives as long as any of its functions
--         instance  one for each time that the game has run it to its end
--
-- A line with no instance is a *script*: the main script, a file that waits, or one that ran before the engine started.
-- Only a module's instance and a source's latest one are held here. The others live as long as anything that they made.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local origins, watchers = tools.require "live.origins", tools.require "live.watchers"
local complete_origin = tools.require "live.copies"
local listener, loaded, weak = origins.listener, package.loaded, origins.weak

---@class corort.Version
---@field line corort.Line
---@field root lightuserdata
---@field holder userdata Keeps its prototypes alive.
---@field sum string Of its code, with the line numbers.
---@field serial integer
---@field text string? Its source, if the game gave that to `load` while it could be saved.
---@field is_stand_in boolean? A save has named it, but its code is gone; see savegame/save/versions.lua.
---@field outline corort.Function[]? A stand-in's.
---@field addresses table<integer, lightuserdata>? The prototypes that a stand-in has, by the index of their functions.
---@field holders table<integer, userdata>? What keeps those alive.

---@class corort.Line
---@field source string
---@field current corort.Version
---@field versions table<corort.Version, true>
---@field module string?
---@field is_gone boolean? A save has named it, but there is no such file.
---@field is_altered boolean? The game gave `load` another text than the file has, as if it had put a header on it.
---@field runs integer
---@field cells table<integer, corort.Cell>? For a script: the top-level locals that a reload has met, by index.
---@field serial integer

---@class corort.Instance
---@field line corort.Line
---@field version corort.Version The one that `origin` is from.
---@field origin corort.Origin
---@field environment corort.Cell?
---@field arguments corort.Values
---@field module string?
---@field parent corort.Instance? The file whose top level ran it, unless it is a module.
---@field began integer This and `ended` give the order of the runs.
---@field ended integer
---@field is_counted boolean It is among its line's `runs`, as one that a reload repeats is not.
---@field thread thread? Set only while it runs.
---@field rolls table<integer, string>? While it runs again: those of the old run.

local files = {
  ---@type table<corort.Line, true>
  lines = weak "k",
  ---@type table<corort.Instance, true>
  instances = weak "k",
  ---@type table<string, corort.Instance>
  modules = {},
  ---@type table<string, corort.Instance>
  latest = {},
  ---The sum of the latest code of each source.
  ---@type table<string, string>
  sums = {},
  ---The names under which the game has loaded different texts, as a host's console would. None of those texts is a
  ---patch of another.
  ---@type table<string, true>
  shared_names = {},
  ---The source of each module, or false if the game has required different files under its name.
  ---@type table<string, string|false>
  module_sources = {},
  ---The latest file that the host has run as a main script.
  ---@type corort.Line?
  main = nil,
  ---The sources of all those, and their last names.
  ---@type table<string, true>
  mains = {},
  ---Set while top levels are run again.
  ---@type corort.Replay?
  replay = nil,
  ---If this is set, it is called with each chunk that is loaded.
  ---@type fun(chunk: function)?
  on_load = nil,
  ---If this is set, it is called with each run that has returned.
  ---@type fun(instance: corort.Instance)?
  on_run = nil,
  ---If this is set, each run that begins is added to it.
  ---@type corort.Instance[]?
  begun = nil,
  ---@type fun(path: string): string?
  read = live.read_file,
  ---The game has given its own `read`.
  has_reader = false,
  ---An update that has failed, until all its changes have been taken back.
  ---@type corort.Update|false
  failed_update = false,
}

local serial = 0

---@return integer
function files.next_serial()
  serial = serial + 1
  return serial
end

---Makes all later serials larger than one from another process.
---@param other integer
function files.pass_serial(other) serial = math.max(serial, other) end

---Returns the keys of a table that are strings, in order.
---@param t table
---@return string[]
function files.sorted_keys(t)
  local keys = {}
  for key in next, t do keys[#keys + 1] = type(key) == "string" and key or nil end
  table.sort(keys)
  return keys
end

---Returns the members of a set that `keep` accepts, or all of them, in the order of a field.
---@generic T
---@param set table<T, true>
---@param field string
---@param keep (fun(member: T): any)?
---@return T[]
function files.sorted(set, field, keep)
  local list = {}
  for member in next, set do
    if not keep or keep(member) then list[#list + 1] = member end
  end
  table.sort(list, function(a, b) return a[field] < b[field] end)
  return list
end

---Returns a source's file name, without its folders.
---@param source string
---@return string
function files.last_name(source) return source:match "[^/\\@]*$" end

-- Versions

---Returns a file's text without the byte order mark and the #! line, which Lua skips only in a file.
---@param text string
---@return string
function files.without_preamble(text) return (text:gsub("^\xEF\xBB\xBF", ""):gsub("^#[^\r\n]*", "")) end

---Makes a chunk a version of a line. It is not yet the line's current one.
---@param chunk function
---@param line corort.Line
---@return corort.Version
function files.add_version(chunk, line)
  local version = { line = line, root = live.code_of(chunk), sum = live.sum_of(chunk), serial = files.next_serial() }
  version.holder = live.set_version(chunk, version)
  return version
end

---Returns the line of a chunk, which this makes if there is none. Returns nil for any function that is not a file.
---@param chunk function
---@param module string?
---@return corort.Line?
function files.line_of(chunk, module)
  local about = debug.getinfo(chunk, "S")
  if about.what ~= "main" or live.is_builtin(chunk) then return nil end
  local version = live.version_of(chunk)
  if not version and not module and not about.source:find "^@" then return nil end
  local line = version and version.line
  if not line then
    local source = about.source:find "^@" and about.source or "@" .. module
    ---@diagnostic disable-next-line: missing-fields
    line = { source = source, versions = weak "k", runs = 0, serial = files.next_serial() }
    line.current = files.add_version(chunk, line)
    line.versions[line.current], files.lines[line] = true, true
  end
  line.module = module or line.module
  return line
end

---Takes in a file that has begun to run unseen.
---@param chunk function
---@param module string?
---@return corort.Line?
function files.adopt(chunk, module)
  local line = files.line_of(chunk, module)
  if line then line.runs = math.max(line.runs, 1) end
  return line
end

---Tells the workers and the other parts of a line's current code.
---@param line corort.Line
function files.announce(line)
  local instance, chunk = files.modules[line.module], live.new_closure(line.current.root)
  files.sums[line.source] = line.current.sum
  local environment = instance and instance.environment or origins.new_cell(_G)
  if debug.getupvalue(chunk, 1) then debug.upvaluejoin(chunk, 1, environment, 1) end
  local is_loaded = line.module and rawget(loaded, line.module) and (not instance or instance.line == line)
  local value = instance and instance.origin.value
  local made = origins.is_record(value) and {} or nil
  for key, field in next, made and value.fields or {} do made[key] = origins.real(field) end
  live.announce(is_loaded and line.module or nil, chunk, instance and instance.arguments[2], made)
end

-- Runs

---@type corort.Instance[]
local running = {}

---The sources and sums of the texts that have been found in their files. A host may keep one after the file is edited.
---@type table<string, true>
local from_files = {}

---@param line corort.Line
---@param text string|string[]
local function note_text(line, text)
  local source, sum = line.source, line.current.sum
  if from_files[source .. sum] then return end
  if (files.sums[source] or sum) ~= sum then files.shared_names[source] = true end
  local on_file = not files.has_reader and live.read_file(source:sub(2))
  if not on_file then return end
  if on_file ~= text then
    local compiles, chunk = pcall(live.compile, files.without_preamble(on_file), source)
    line.is_altered = not compiles or live.sum_of(chunk) ~= sum or nil
  end
  from_files[source .. sum] = not line.is_altered or nil
end

---@param chunk function
---@param module string?
---@param text string|string[]|nil What `load` was given.
---@return boolean is_file
function listener.load(chunk, module, text)
  if files.on_load then files.on_load(chunk) end
  local line = files.line_of(chunk, module)
  if not line then return false end
  if text then note_text(line, text) end
  files.sums[line.source] = line.current.sum
  return true
end

---A module's file is the first that runs while `require` loads it, since its loader may be a function around that.
---@param line corort.Line
---@param module string?
---@return boolean
local function is_file_of(line, module)
  for _, outer in ipairs(running) do
    if outer.module == module then return false end
  end
  if not module then return false end
  local older = files.modules[module]
  return line.module == module or not older or older.line.source == line.source
end

---@param chunk function
---@param thread thread
---@param is_main boolean
---@param module string? What `require` is loading.
---@param ... any
---@return boolean is_traced
function listener.begin(chunk, thread, is_main, module, ...)
  local line = files.line_of(chunk)
  if not line then return false end
  local is_counted = not files.replay or line.runs == 0
  if is_counted then line.runs = line.runs + 1 end
  if is_main then
    files.main, files.mains[line.source], files.mains[files.last_name(line.source)] = line, true, true
    return false
  end
  watchers.catch_up()
  local outer, environment = origins.current(), debug.getupvalue(chunk, 1) and origins.cell_of(chunk, 1) or nil
  local instance = {
    line = line, version = live.version_of(chunk), environment = environment, arguments = table.pack(...),
    thread = thread, began = files.next_serial(), ended = 0, is_counted = is_counted,
  }
  if is_file_of(line, module) and not (files.replay and files.replay.expected) then
    instance.module, line.module = module, module
  else
    instance.parent = outer and outer.run.instance
  end
  if files.replay then files.replay:begin(instance, outer) end
  instance.origin = origins.begin(instance, table.pack(environment, environment and environment(), ...))
  running[#running + 1] = instance
  if files.begun then table.insert(files.begun, instance) end
  return true
end

local WEAK_VALUES = { __mode = "v" }

---What a run has overwritten leads to the run before it, and so on. This cuts that chain, so that a file which the
---game runs again and again takes no more memory each time.
---@param instance corort.Instance
local function let_go_of_overwritten(instance)
  for _, write in ipairs(instance.origin.writes) do setmetatable(write.before, WEAK_VALUES) end
end

---Makes a run that has ended part of the game's history.
---@param instance corort.Instance
---@param set fun(target: table, key: any, value: any)
function files.register(instance, set)
  local older = files.modules[instance.module] or files.latest[instance.line.source]
  if older and older.began < instance.began then let_go_of_overwritten(older) end
  if older and older ~= instance and older.module then set(files.instances, older, nil) end
  set(files.instances, instance, true)
  if instance.module then
    local source, before = instance.line.source, files.module_sources[instance.module]
    set(files.module_sources, instance.module, (before == nil or before == source) and source)
    set(files.modules, instance.module, instance)
  elseif instance.origin.writes[1] or instance.origin.starts[1] then
    set(files.latest, instance.line.source, instance)
  end
end

---@param how "returned"|"failed"|"waited"
---@param value any
function listener.finish(how, value)
  local instance = running[#running]
  running[#running], instance.thread, instance.rolls = nil, nil, nil
  if value == nil and instance.module then value = rawget(loaded, instance.module) or nil end
  origins.finish(how == "returned" and complete_origin or nil, value)
  if how == "failed" and instance.is_counted then instance.line.runs = instance.line.runs - 1 end
  if how ~= "returned" then return end
  instance.ended = files.next_serial()
  if instance.parent then instance.parent.origin.uses[instance] = true end
  if files.replay then files.replay:finish(instance, value) else files.register(instance, rawset) end
  if files.on_run then files.on_run(instance) end
end

---The tracer calls this after `begin` or `finish` has failed, so that both sides agree on which runs are under way.
---@param count integer
function listener.keep_runs(count)
  for i = #running, count + 1, -1 do running[i] = nil end
  origins.keep_runs(count)
end

---Putting keys back may need memory. If there is none, the next frame calls this again.
function listener.recover()
  if files.failed_update then files.failed_update:take_back() end
  files.failed_update = false
end

origins.ignored[loaded] = true

---Whether the engine can work with this build of Lua.
files.is_started = live.start(listener) or false

-- The files that are running now, such as the main script, have begun unseen.
for level = 2, files.is_started and math.maxinteger or 0 do
  local frame = debug.getinfo(level, "f")
  if not frame then break end
  files.main = files.adopt(frame.func) or files.main
end

return files
