-- Names for what a save cannot hold, but another process has too: the C functions and userdata that the host or a
-- file's top level has made, and the host's tables.
--
-- A name is the path by which the thing was first found:
--
--     math.sin                  a field
--     io.stdout^.__index.read   ^ is a metatable
--     enemy:/atlas[2]           / is an upvalue; this one is a local of the module "enemy"
--     @maps/cave.lua:=music     = is a variable that a top level has set; a file that is no module goes by its source
--
-- A *library* is a table of the host's. A save holds only what the game has changed in it, so a library keeps what a
-- newer host has added.
---@type corort, corort.Tools, corort.LiveTools, corort.GameTools
local rt, tools, live, game = ...
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local files, origins = tools.require "live.files", tools.require "live.origins"
local loaded, records, weak = package.loaded, origins.records, origins.weak

---@class corort.Library
---@field name string
---@field base table The fields that it had when it was found.
---@field metatable table?

local IS_OBJECT = { table = true, ["function"] = true, userdata = true }

local names = {
  ---By name. A thing may have many.
  ---@type table<string, any>
  values = {},
  ---@type table<table, corort.Library>
  libraries = {},
  ---The tables, coroutines and userdata of the library that are always saved by name.
  ---@type table<any, string>
  fixed = {},
  ---The natives that share their name with one that another run of the same file has made.
  ---@type table<any, true>
  repeated = weak "k",
}
local values, libraries, fixed = names.values, names.libraries, names.fixed

---By native_key.
---@type table<any, string>
local first_names = weak "k"

---@param value any
---@return string?
function names.of(value) return first_names[game.native_key(value) or value] end

---@param value any
---@return boolean
function names.is_file(value)
  return type(value) == "userdata" and rawequal(debug.getmetatable(value), debug.getregistry()["FILE*"])
end

---While the natives of a file that is no module are being named: the sum of its code.
---@type string?
local file_sum
---The code and the plain arguments that made each of those.
---@type table<any, string>
local makings = weak "k"

---A game may run one file many times, as for each entity. A later run's native takes over a name only if it was made
---in the same way, or by edited code. Otherwise a load would give it in the place of the other.
---@param name string
---@param value any
---@return boolean
local function may_take(name, value)
  local parts, maker, other = { file_sum }, records[value] and records[value].maker, values[name]
  for i = 2, maker and maker.n or 0 do
    if maker and not IS_OBJECT[type(maker[i])] then parts[#parts + 1] = tostring(maker[i]) end
  end
  makings[value] = table.concat(parts, "\0")
  if not makings[other] then return true end
  if makings[other] ~= makings[value] and makings[other]:find(parts[1], 1, true) == 1 then return false end
  names.repeated[value], names.repeated[other] = true, true
  return true
end

---@param name string
---@param value any
local function add_name(name, value)
  local key = game.native_key(value) or value
  if file_sum and not first_names[key] and not may_take(name, value) then return end
  values[name], first_names[key] = value, first_names[key] or name
end

-- Searching

---One table or function that a search has reached.
---@class corort.Found.Step
---@field value any
---@field parent corort.Found.Step?
---@field step string What it adds to its parent's path.
---@field path string?
---@field is_library boolean?

---@param entry corort.Found.Step
---@return string
local function path_of(entry)
  local steps, at = {}, entry
  while at and not at.path do steps[#steps + 1], at = at.step, at.parent end
  for i = 1, #steps // 2 do steps[i], steps[#steps + 1 - i] = steps[#steps + 1 - i], steps[i] end
  entry.path = (at and at.path or "") .. table.concat(steps)
  return entry.path
end

---Returns the objects that a value refers to, by their steps, and those steps in an order that every process finds.
---@param value any
---@return table<string, any>
---@return string[]
local function edges_of(value)
  local edges, steps = {}, {}
  for key, inner in next, type(value) == "table" and value or {} do
    if IS_OBJECT[type(inner)] and type(key) == "string" then edges["." .. key] = inner end
    if IS_OBJECT[type(inner)] and math.type(key) then edges[("[%s]"):format(key)] = inner end
  end
  for upvalue = 1, type(value) == "function" and math.maxinteger or 0 do
    local name, inner = debug.getupvalue(value, upvalue)
    if not name then break end
    -- The upvalues of a C function are its own affair, but for one that stands in for another.
    local is_wanted = name ~= "" and IS_OBJECT[type(inner)] or type(inner) == "function"
    if is_wanted then edges["/" .. (name:find "^[%a_]" and name or upvalue)] = inner end
  end
  edges["^"] = type(value) ~= "function" and debug.getmetatable(value) or nil
  for step in next, edges do steps[#steps + 1] = step end
  table.sort(steps)
  return edges, steps
end

---Names the natives that the roots lead to, and returns all that it has entered.
---@param roots { step: string, value: any }[]
---@param enters fun(value: any, parent: corort.Found.Step?): any
---@return corort.Found.Step[]
local function search(roots, enters)
  local entries, seen = {}, {}
  ---@param entry corort.Found.Step
  local function reach(entry)
    local value, parent = entry.value, entry.parent
    local is_native = game.native_key(value) ~= nil
    local is_new = not seen[value] and not fixed[value] and not (is_native and names.of(value))
    if is_native then add_name(path_of(entry), value) end
    if is_native and is_new and parent and type(value) == "function" and type(parent.value) == "table" then
      parent.is_library = true
    end
    if is_new and enters(value, parent) then entries[#entries + 1], seen[value] = entry, true end
  end
  for _, root in ipairs(roots) do reach(root) end
  for _, entry in ipairs(entries) do
    local edges, steps = edges_of(entry.value)
    for _, step in ipairs(steps) do reach { value = edges[step], parent = entry, step = step } end
  end
  return entries
end

-- Libraries

---@param name string
---@param library table
---@param is_fresh boolean The game cannot have written to it yet.
local function note_library(name, library, is_fresh)
  local base = {}
  for key, value in next, library do
    if is_fresh or game.native_key(value) or type(value) == "table" then base[key] = value end
  end
  libraries[library] = { name = name, base = base, metatable = debug.getmetatable(library) }
  fixed[library], values[name] = name, library
end

---Returns whether a table is a module that a Lua file has made, and so is the game's whatever it holds.
---@param name any
---@return boolean
local function is_lua_module(name)
  return type(name) == "string" and (files.modules[name] or live.code_of(live.chunk_of(name))) and true or false
end

---A table is a library if it has a C function that is new, or if fields lead from it to such a table, or the other way.
---@param roots { step: string, value: any }[]
---@param is_fresh boolean
local function search_libraries(roots, is_fresh)
  local entries = search(roots, function(value) return not game.is_library_value(value) and not records[value] end)
  ---@param entry corort.Found.Step
  ---@return boolean
  local function is_joined(entry)
    return entry.parent ~= nil and type(entry.parent.value) == "table" and type(entry.value) == "table"
  end
  for i = #entries, 1, -1 do
    if entries[i].is_library and is_joined(entries[i]) then entries[i].parent.is_library = true end
  end
  for _, entry in ipairs(entries) do
    local value, parent = entry.value, entry.parent
    if not parent then
      entry.is_library = entry.is_library and not is_lua_module(entry.step)
    elseif is_joined(entry) and parent.is_library then
      entry.is_library = entry.is_library or not rawequal(parent.value, _G)
    end
    if entry.is_library then note_library(path_of(entry), value, is_fresh) end
    local is_hosts_code = live.code_of(value) and not debug.getinfo(value, "S").source:find "^@"
    if is_hosts_code and (not parent or parent.is_library) then add_name(path_of(entry), value) end
  end
end

---@param name string
---@param library table
function names.add_library(name, library)
  for key, value in next, library do
    if type(value) == "function" then add_name(name .. "." .. key, value) end
  end
  note_library(name, library, true)
end

local STANDARD = { "string", "table", "math", "utf8", "coroutine", "os", "io", "debug", "corort" }

---@param from table
---@param prefix string
---@param keep fun(name: string, value: any): any
---@return { step: string, value: any }[]
local function roots_in(from, prefix, keep)
  local roots = {}
  for name, value in next, from do
    if type(name) == "string" and not fixed[value] and keep(name, value) then
      roots[#roots + 1] = { step = prefix .. name, value = value }
    end
  end
  table.sort(roots, function(a, b) return a.step < b.step end)
  return roots
end

---@param name string
---@param value any
---@return any
local function is_metatable(name, value)
  if type(value) ~= "table" or name:find "^_" then return false end
  return rawget(value, "__index") or rawget(value, "__gc") or rawget(value, "__name")
end

---The modules that have been looked at, and are no libraries.
local passed = weak "k"

---@param name string
---@param module any
---@return boolean
local function is_new_c_module(name, module)
  if not IS_OBJECT[type(module)] or passed[module] or name:find "^corort%." or is_lua_module(name) then return false end
  passed[module] = true
  for _, value in next, type(module) == "table" and module or { module } do
    if game.native_key(value) and not names.of(value) then return true end
  end
  return false
end

---No function that a save holds uses the engine's tools, and they trust their callers.
---@param name string
---@return boolean
local function is_engines(name)
  return (name:find "live" or name:find "corort%.hot" or name:find "corort%.save") ~= nil
end

---This must come before any search, which would name only the module's C functions.
local function add_hot()
  local hot = loaded["corort.hot"]
  if type(hot) == "table" and not fixed[hot] then names.add_library("corort.hot", hot) end
end

---Finds the libraries that have appeared since the last call.
function names.catch_up()
  add_hot()
  for name, library in next, game.builtins() do
    if type(name) == "string" and name:find "^%(tools" and not is_engines(name) and not fixed[library] then
      names.add_library(name, library)
    end
  end
  search_libraries(roots_in(loaded, "", is_new_c_module), false)
  search_libraries(roots_in(debug.getregistry(), "registry.", is_metatable), false)
end

-- What is there from the start

---@param name string
---@param value any
local function fix(name, value)
  if value ~= nil then fixed[value], values[name] = name, value end
end

fix("package", package)
fix("placeholder^", game.placeholder_metatable())
fix("registry", debug.getregistry())
local MAIN_THREAD = debug.getregistry()[1] or debug.getregistry()[3]
fix("main thread", MAIN_THREAD)
fix("arg", type(rawget(_G, "arg")) == "table" and rawget(_G, "arg") or nil)
for _, field in ipairs { "loaded", "preload", "searchers" } do fix("package." .. field, rawget(package, field)) end
for key, value in next, rt do
  if game.is_library_value(value) then fix("corort." .. key, value) end
end
for _, marker in ipairs { "NIL", "META", "ALL", "Record" } do fix("history." .. marker, origins[marker]) end

---A value of each type whose values all share one metatable. The first is nil.
names.SAMPLES = table.pack(nil, false, 0, "", fix, MAIN_THREAD)
---Where the registry has the files of io.input and io.output.
names.STREAMS = { input = "_IO_input", output = "_IO_output" }

add_hot()

do
  local roots, utf8 = {}, loaded.utf8
  for _, name in ipairs(STANDARD) do
    if type(loaded[name]) == "table" then roots[#roots + 1] = { step = name, value = loaded[name] } end
  end
  for name, metatable in next, game.metatables() do
    roots[#roots + 1] = { step = "corort^" .. name, value = metatable }
  end
  table.sort(roots, function(a, b) return a.step < b.step end)
  -- Lua's own functions come first, so that no table counts as the host's because it has one of them.
  for name, value in next, _G do
    if game.native_key(value) and type(value) == "function" then add_name("_G." .. name, value) end
  end
  search_libraries(roots, true)
  local others = {
    ipairs = ipairs {}, codes = utf8 and utf8.codes "", lax_codes = utf8 and utf8.codes("", true),
    package = { loadlib = package.loadlib, searchpath = package.searchpath }, debug = debug,
  }
  for name, key in next, names.STREAMS do others[name] = debug.getregistry()[key] end
  search({ { step = "lua", value = others } }, function(value) return type(value) == "table" end)
  roots = roots_in(loaded, "", function(name, module)
    return IS_OBJECT[type(module)] and not rawequal(module, _G) and not name:find "^corort%."
  end)
  table.insert(roots, { step = "_G", value = _G, is_library = true })
  for i = 1, names.SAMPLES.n do
    local sample = names.SAMPLES[i]
    table.insert(roots, { step = type(sample) .. "^", value = debug.getmetatable(sample) or false })
  end
  search_libraries(roots, true)
  search_libraries(roots_in(debug.getregistry(), "registry.", is_metatable), true)
  for _, module in next, loaded do
    if IS_OBJECT[type(module)] then passed[module] = true end
  end
end

-- What top levels make

---@param origin corort.Origin
---@return boolean
local function has_new_native(origin)
  ---@param slots table?
  ---@return boolean
  local function has_one(slots)
    for _, value in next, slots or {} do
      if game.native_key(value) and not names.of(value) then return true end
    end
    return false
  end
  for _, record in ipairs(origin.records) do
    local is_opaque = record.kind == "opaque" and not game.is_library_value(origins.objects[record])
    if is_opaque or has_one(record.fields) or has_one(record.list) then return true end
  end
  for _, write in ipairs(origin.writes) do
    if has_one(write.after) or has_one(write.tail_after) then return true end
  end
  return has_one { origin.value }
end

---Returns the values of the upvalues that no other upvalue of a run shares a name with. Such a name is likelier than a
---path through some function to outlast an edit.
---@param origin corort.Origin
---@return table<string, any>
local function unique_upvalues(origin)
  local cells, found = {}, {}
  for _, record in ipairs(origin.records) do
    for name, cell in next, record.kind == "function" and record.fields or {} do
      cells[name] = (cells[name] == nil or cells[name] == cell) and cell
    end
  end
  for name, cell in next, cells do
    if cell and cell.run == origin.run then found[name] = origins.real(cell.fields[origins.VALUE]) end
  end
  return found
end

---Names the files that a top level has given to io.input and io.output.
---@param origin corort.Origin
---@param prefix string
local function name_streams(origin, prefix)
  for name, key in next, names.STREAMS do
    local stream, found = debug.getregistry()[key], origin.found
    for i = 1, stream and not names.of(stream) and found.n or 0, 3 do
      if rawequal(found[i], loaded.io) and found[i + 1] == name then add_name(prefix .. "io." .. name, stream) end
    end
  end
end

---@param instance corort.Instance
function files.on_run(instance)
  local origin, others = instance.origin, {}
  local prefix = (instance.module or instance.line.source) .. ":"
  name_streams(origin, prefix)
  if not has_new_native(origin) then return end
  search_libraries(roots_in(loaded, "", is_new_c_module), false)
  for _, write in ipairs(origin.writes) do
    for key, value in next, write.after do
      others[("=%s"):format(type(key) == "string" and key or "")] = origins.real(value)
    end
    for position, value in ipairs(write.tail_after) do others["+" .. position] = origins.real(value) end
  end
  for number, start in ipairs(origin.starts) do
    for i = 1, start.arguments.n do
      others[("%s%d,%d"):format(start.name, number, i)] = origins.real(start.arguments[i])
    end
  end
  ---@param _ string
  ---@param value any
  ---@return boolean?
  local function is_object(_, value) return IS_OBJECT[type(value)] end
  local roots = roots_in(unique_upvalues(origin), prefix .. "/", is_object)
  table.insert(roots, 1, { step = prefix, value = origins.real(origin.value) or false })
  for _, root in ipairs(roots_in(others, prefix, is_object)) do roots[#roots + 1] = root end
  local _ <close> = setmetatable({}, { __close = function() file_sum = nil end })
  file_sum = instance.is_counted and not instance.module and instance.version.sum or nil
  search(roots, function(value, parent)
    local record = records[value]
    if record then return record.run == origin.run and type(value) ~= "userdata" end
    -- What a C function has put in a table of its own has no record.
    local above = parent and records[parent.value]
    return type(value) == "table" and parent and (not above or above.kind == "opaque")
  end)
end

-- Functions that are made from a description

---@type table<string, string>?
local eases

---@param fn function
---@return string?
local function name_ease(fn)
  if not eases then
    eases = { [game.describe_ease(rt.ease "linear")] = "linear" }
    for curve in ("quad cubic quart quint sine expo circ back elastic bounce"):gmatch "%a+" do
      for side in ("in_ out_ in_out_"):gmatch "%S+" do
        eases[game.describe_ease(rt.ease(side .. curve))] = side .. curve
      end
    end
  end
  return eases[game.describe_ease(fn) or ""]
end

local GMATCH = "<s4s4i4i4"

---Returns the name of a native, or a description from which `names.find` can make it.
---@param value any
---@return string?
function names.describe(value)
  local text, pattern, position, last = game.describe_gmatch(value, string.gmatch("", ""))
  if text then return "gmatch " .. GMATCH:pack(text, pattern, position, last) end
  local name = names.of(value)
  if name or type(value) ~= "function" then return name or game.is_closed_file(value) and "closed file" or nil end
  name = name_ease(value)
  return name and "ease " .. name
end

---@param name string
---@return any
function names.find(name)
  if name:find "^gmatch " then
    local text, pattern, position, last = GMATCH:unpack(name, #"gmatch " + 1)
    return game.set_gmatch(string.gmatch(text, pattern), position, last)
  end
  if name == "closed file" then return game.closed_file() end
  return values[name] or name:find "^ease " and rt.ease(name:sub(#"ease " + 1)) or nil
end

return names
