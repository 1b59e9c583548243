-- The roots of a game's data: the globals, the modules, the host's libraries, and what the library's own Lua keeps.
--
-- C and other threads refer to many of these tables, so they are filled in place. A save refers to such a table by its
-- name, and has its contents apart. A load prepares a table with the new contents for each, and then exchanges the
-- insides of every pair at once.
---@type corort, corort.Tools, corort.LiveTools, corort.GameTools
local rt, tools, live, game = ...
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local files, origins = tools.require "live.files", tools.require "live.origins"
local code, names = tools.require "save.code", tools.require "save.names"
local generator = tools.require("live.watchers").generator
local libraries, loaded, same = names.libraries, package.loaded, origins.same

---The value of a save's body.
---@class corort.World
---@field nodes any[][] The records of tree.c.
---@field modules table<string, any> The game's entries in package.loaded.
---@field tables table<table, table> The contents of each table that is filled in place.
---@field libraries table<table, corort.LibraryChanges>
---@field builtins table<string, any> What the library's own files have returned.
---@field common table
---@field writers corort.Promise[]
---@field failures userdata[] Those that are yet to be reported.
---@field metatables table<string, table> Those of whole types, by the name of the type.
---@field streams table<string, userdata> The files of io.input and io.output.
---@field random string?
---@field host string?

---@class corort.LibraryChanges
---@field fields table
---@field removed table<any, true>
---@field metatable table?

---@alias corort.Named table<any, string|table|true> See corort.Codec.

local world = {}

---@return corort.Exempt
local function exempt() return tools.common().exempt or { tables = {}, paths = {} } end

---@param name any
---@return boolean
local function is_game_builtin(name)
  local family = type(name) == "string" and name:match "^[%a_]+"
  return family == "semaphore" or family == "as_completed" or family == "input" or family == "durable"
end

local PLACEHOLDER_TEXTS = game.placeholder_metatable()[1]
local GAME_COMMONS = { "kept", "after_reload" }

---@param name any
---@param module any
---@return boolean
local function is_game_module(name, module) return type(name) == "string" and not names.fixed[module] end

---@param source table
---@return table
local function copy_of(source)
  local copy = {}
  for key, value in next, source do copy[key] = value end
  return copy
end

-- Saving

---Returns whether a field that a library has had from the start is saved all the same.
---@param library table
---@param key any
---@param value any
---@return boolean
local function is_games(library, key, value)
  if names.fixed[value] or names.of(value) then return false end
  if type(value) == "function" then return live.code_of(value) and code.locate(value) and true or false end
  return type(value) == "table" or game.is_library_value(value) or rawequal(library, _G) and key ~= "_VERSION"
end

---@param library table
---@param about corort.Library
---@return corort.LibraryChanges?
local function changes_in(library, about)
  local base, fields, removed, metatable = about.base, {}, {}, debug.getmetatable(library)
  for key, value in next, library do
    if not rawequal(value, base[key]) and not same(value, base[key]) or is_games(library, key, value) then
      fields[key] = value
    end
  end
  for key in next, base do
    if rawget(library, key) == nil then removed[key] = true end
  end
  local has_metatable = metatable and not names.fixed[metatable] or not rawequal(metatable, about.metatable)
  if next(fields) ~= nil or next(removed) ~= nil or has_metatable then
    return { fields = fields, removed = removed, metatable = metatable }
  end
end

local EXEMPT_KEY = { string = "<Bs4", number = "<Bi8" }

---@param named corort.Named
local function name_exempt(named)
  for t, path in next, exempt().paths do
    local parts = { "exempt " }
    for i, key in ipairs(path) do parts[i + 1] = EXEMPT_KEY[type(key)]:pack(type(key) == "string" and 1 or 0, key) end
    named[t] = table.concat(parts)
  end
end

---Returns the root of the running game, without its history, and the names for a codec.
---@param writers corort.Promise[]
---@return corort.World
---@return corort.Named
function world.gather(writers)
  names.catch_up()
  local named = copy_of(names.fixed)
  ---@type corort.World
  local root = {
    modules = {}, tables = {}, libraries = {}, builtins = {}, common = {}, writers = writers, metatables = {},
    streams = {},
    nodes = game.node_records(), failures = game.pending_failures(), random = generator and live.swap_bytes(generator),
  }
  name_exempt(named)
  for name, key in next, names.STREAMS do root.streams[name] = debug.getregistry()[key] end
  for i = 1, names.SAMPLES.n do root.metatables[type(names.SAMPLES[i])] = debug.getmetatable(names.SAMPLES[i]) end
  for name, service in next, game.unsaved_services() do named[service] = "service " .. name end
  ---@param prefix string
  ---@param tables table<string, any>
  local function fill_in_place(prefix, tables)
    for _, name in ipairs(files.sorted_keys(tables)) do
      local t, contents = tables[name], {}
      if type(t) == "table" and not named[t] then
        named[t], named[contents], root.tables[t] = prefix .. name, t, contents
      end
    end
  end
  for name, module in next, loaded do
    if is_game_module(name, module) then root.modules[name] = module end
  end
  fill_in_place("module ", root.modules)
  fill_in_place("portable ", game.portables())
  fill_in_place("placeholder ", { texts = PLACEHOLDER_TEXTS })
  for library, about in next, libraries do root.libraries[library] = changes_in(library, about) end
  for name, result in next, game.builtins() do root.builtins[is_game_builtin(name) and name or false] = result end
  root.builtins[false] = nil
  for _, name in ipairs(GAME_COMMONS) do root.common[name] = tools.common()[name] end
  return root, named
end

-- Loading

---@param name string
---@return table
local function find_exempt(name)
  local at, position = nil, #"exempt " + 1
  while position <= #name do
    local _, key, after = EXEMPT_KEY[name:byte(position) == 1 and "string" or "number"]:unpack(name, position)
    local tables = at or exempt().tables
    local inner = rawget(tables, key)
    at, position = type(inner) == "table" and inner or at and {} or rt.exempt(key, {}), after
  end
  return at or {}
end

---Returns what finds the tables and the services that world.gather has named, and nil for any other name.
---@param renamed table<string, string> The new names of modules.
---@return fun(name: string): any
---@return table<string, table> unknown The portable tables that this process has not declared.
function world.finder(renamed)
  local portables, taken, unknown = game.portables(), {}, {}
  return function(name)
    local sort, rest = name:match "^(%a+) (.*)$"
    if sort == "exempt" then return find_exempt(name) end
    if sort == "placeholder" then return PLACEHOLDER_TEXTS end
    if sort == "service" then return rt.service(rest, { saved = false }) end
    if sort ~= "module" and sort ~= "portable" then return nil end
    local t = sort == "module" and rawget(loaded, renamed[rest] or rest) or sort == "portable" and portables[rest]
    local is_exempt = type(t) == "table" and exempt().paths[t]
    if type(t) ~= "table" or taken[t] or names.fixed[t] or is_exempt then t = {} end
    if sort == "portable" and not portables[rest] then unknown[rest] = t end
    taken[t] = true
    return t
  end, unknown
end

---Returns the list for game.exchange_tables that puts a loaded game's data in place.
---@param root corort.World
---@param changes_all boolean Even libraries that neither game has changed are copied, since a patch may change them.
---@return table[]
function world.prepare(root, changes_all)
  local pairs = {}
  ---@param t table
  ---@param contents table
  ---@param metatable table?
  local function exchange(t, contents, metatable)
    table.move({ t, metatable and game.set_metatable(contents, metatable) or contents }, 1, 2, #pairs + 1, pairs)
  end
  for t, contents in next, root.tables do
    if type(t) ~= "table" or type(contents) ~= "table" or names.fixed[t] or names.fixed[contents] then
      error("it is damaged", 0)
    end
    exchange(t, contents)
  end
  local all = copy_of(libraries)
  for library in next, root.libraries do
    all[library] = libraries[library] or not names.fixed[library] and { base = {} } or nil
  end
  for library, about in next, all do
    local changes = root.libraries[library]
    if changes or changes_all or changes_in(library, about) then
      local contents = copy_of(about.base)
      changes = changes or { fields = {}, removed = {}, metatable = about.metatable }
      for key in next, changes.removed do contents[key] = nil end
      for key, value in next, changes.fields do contents[key] = value end
      exchange(library, contents, changes.metatable)
    end
  end
  local modules, builtins, common = copy_of(root.modules), copy_of(game.builtins()), copy_of(tools.common())
  for name, module in next, loaded do
    if modules[name] == nil and not is_game_module(name, module) then modules[name] = module end
  end
  for name in next, builtins do
    if is_game_builtin(name) then builtins[name] = nil end
  end
  for name, result in next, root.builtins do
    if is_game_builtin(name) then builtins[name] = result end
  end
  for _, name in ipairs(GAME_COMMONS) do common[name] = root.common[name] end
  exchange(loaded, modules, debug.getmetatable(loaded))
  exchange(game.builtins(), builtins)
  exchange(tools.common(), common)
  return pairs
end

---Puts in place what Lua itself keeps, and so no exchange of tables covers.
---@param root corort.World
function world.install(root)
  if generator and type(root.random) == "string" then live.swap_bytes(generator, root.random) end
  for name, key in next, names.STREAMS do
    if names.is_file(root.streams[name]) then debug.getregistry()[key] = root.streams[name] end
  end
  for i = 1, names.SAMPLES.n do debug.setmetatable(names.SAMPLES[i], root.metatables[type(names.SAMPLES[i])]) end
end

---Gives the modules that a patch has renamed their new names.
---@param root corort.World
---@param history corort.History
---@param renamed table<string, string>
function world.rename_modules(root, history, renamed)
  for old, new in next, renamed do
    root.modules[new], root.modules[old] = root.modules[old], nil
    history.modules[new], history.modules[old] = history.modules[old], nil
    for instance in next, history.instances do
      local uses = instance.origin.uses
      uses[new], uses[old] = uses[old], nil
      if instance.module == old then instance.module = new end
    end
  end
end

---A file that the game ran by itself, such as a player's level, may be gone without any patch. So it becomes a script,
---whose top level does not run again, and what it made stays.
---@param history corort.History
function world.keep_data_of_gone(history)
  for instance in next, history.instances do
    local line = instance.line
    if line.is_gone and not instance.module and not instance.parent then
      history.instances[instance], history.latest[line.source] = nil, nil
    end
  end
end

-- The history of the top levels, which a later patch or reload needs

---@class corort.History
---@field instances table<corort.Instance, true>
---@field modules table<string, corort.Instance>
---@field latest table<string, corort.Instance>
---@field records table<any, corort.Record>
---@field objects table<corort.Record, any>
---@field ignored table<any, true>
---@field cells_of table<function, corort.Cell[]>
---@field cells table<corort.Cell, true>
---@field script_cells table<corort.Line, table<integer, corort.Cell>>

local HISTORY = {
  instances = files, modules = files, latest = files, records = origins, objects = origins, ignored = origins,
  cells_of = origins,
}

---@return corort.History
function world.history()
  local history = { cells = origins.all_cells(), script_cells = {} }
  for name, holder in next, HISTORY do history[name] = holder[name] end
  for line in next, files.lines do history.script_cells[line] = line.cells end
  return history
end

---Adds to the list for game.exchange_tables.
---@param history corort.History
---@param pairs table[]
function world.prepare_history(history, pairs)
  for name, holder in next, HISTORY do
    if type(history[name]) ~= "table" then error("it is damaged", 0) end
    table.move({ holder[name], history[name] }, 1, 2, #pairs + 1, pairs)
  end
  origins.add_cells(history.cells)
  for instance in next, history.instances do files.pass_serial(instance.ended) end
end

return world
