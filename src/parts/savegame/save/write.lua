-- Makes a save of the running game. If something cannot be saved, it says what and where.
---@type corort, corort.Tools, corort.LiveTools, corort.GameTools
local _, tools, live, game = ...
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local files = tools.require "live.files"
local code, file, names = tools.require "save.code", tools.require "save.file", tools.require "save.names"
local outlines, paths, world = tools.require "save.outlines", tools.require "save.paths", tools.require "save.world"

---The error for something that cannot be saved.
---@class corort.Refusal
---@field what string
---@field passes boolean? It may well be gone in a later frame.
---@field path any[]? The objects that lead to it.
---@field text string?

---@class corort.Manifest
---@field modules string[] In the order in which to require them.
---@field paths table<string, corort.AddedPath> For package.path and package.cpath.
---@field main integer? The number of the main script's line.
---@field mains table<string, true>? See files.mains.
---@field lines corort.SavedLine[]
---@field units corort.Unit[]
---@field codes integer[] A unit, a position in it and the last wait for each code. The unit of a cell is 0.

-- Saying where a value is

---@param key any
---@return string
local function step_for(key)
  if type(key) == "string" and key:find "^[%a_][%w_]*$" then return "." .. key end
  if type(key) == "string" then return ("[%q]"):format(key) end
  return (type(key) == "number" or type(key) == "boolean") and ("[%s]"):format(key) or ("[a %s]"):format(type(key))
end

---Returns the name of the local in which a coroutine has a value, and the line at which its call waits.
---@param thread thread
---@param value any
---@return string?
---@return string?
local function find_local(thread, value)
  local innermost
  for level = 0, math.maxinteger do
    local frame = debug.getinfo(thread, level, "Slf")
    if not frame then return nil, innermost end
    local is_games = frame.currentline > 0 and not frame.source:find "^=corort%."
    local where = is_games and ("%s:%d"):format(frame.source:gsub("^[@=]", ""), frame.currentline)
    innermost = innermost or where or nil
    for _, direction in ipairs { 1, -1 } do
      for number = direction, direction * math.maxinteger, direction do
        local name, held = debug.getlocal(thread, level, number)
        if not name then break end
        if rawequal(held, value) then return direction < 0 and "..." or name, where or innermost end
      end
    end
  end
end

---@param holder table
---@param value any
---@return string
local function find_step(holder, value)
  for key, held in next, holder do
    if rawequal(held, value) then return step_for(key) end
    if rawequal(key, value) then return "[as a key]" end
  end
  return "'s metatable"
end

---@param path any[]
---@param root corort.World
---@param named corort.Named
---@return string
local function describe_path(path, root, named)
  local labels, text, owner, is_opaque = {}, "", nil, true
  for t, contents in next, root.tables do labels[contents] = tostring(named[t]):gsub("^%a+ ", "") end
  for library, changes in next, root.libraries do
    labels[changes.fields] = rawequal(library, _G) and "" or named[library]
  end
  labels[root.modules], labels[root.streams] = "package.loaded", "io"
  for i, holder in ipairs(path) do
    local value, contents = path[i + 1], type(named[holder]) == "table" and named[holder] or holder
    if labels[holder] then text, is_opaque = labels[holder], false end
    if value == nil then break end
    if rawequal(holder, root.nodes) then
      owner, text, is_opaque = game.describe_record(value), "", true
    elseif type(holder) == "thread" then
      local name, where = find_local(holder, value)
      text, is_opaque = name and not name:find "^%(" and name or "", false
      owner = ("%s, waiting at %s"):format(owner and owner:gsub(",.*", "") or "a coroutine", where or "its start")
    elseif live.code_of(holder) then
      for upvalue = 1, debug.getinfo(holder, "u").nups do
        local name, held = debug.getupvalue(holder, upvalue)
        if rawequal(held, value) then text, is_opaque = name, false end
      end
      local about = debug.getinfo(holder, "S")
      owner = owner or ("the function at %s:%d"):format(about.source:gsub("^[@=]", ""), about.linedefined)
    elseif type(holder) == "table" and not is_opaque then
      text = text .. find_step(contents --[[@as table]], value)
    else
      -- The next object is a record of the library's own, whose insides would mean nothing to the user.
      is_opaque = type(holder) == "userdata"
      if is_opaque then text = ("%s (in a %s)"):format(text, tostring(holder):match "^[%w_.]+") end
      is_opaque = is_opaque or text == "" and not labels[value] and not rawequal(path[i - 1], root.nodes)
    end
  end
  text = text:gsub("^%.", "")
  if owner then return (text == "" and "a value" or "'" .. text .. "'") .. " in " .. owner .. "," end
  return text == "" and "a value" or "'" .. text .. "'"
end

---@param value any
---@return string
local function describe_value(value)
  if live.code_of(value) then
    local about = debug.getinfo(value, "S")
    return ("a function whose code cannot be found again (%s:%d)"):format(about.short_src, about.linedefined)
  end
  if type(value) == "function" then
    local is_reader = names.is_file(select(2, debug.getupvalue(value, 1)))
    return is_reader and "a loop over the lines of an open file" or "a C function that was made while the game ran"
  end
  local metatable = debug.getmetatable(value)
  local name = metatable and rawget(metatable, "__name")
  return ("a userdata%s that was made while the game ran, and whose type has no pack function"):format(
    type(name) == "string" and (" (%s)"):format(name) or "")
end

-- The manifest

---Gives numbers to the code that a save refers to.
---@class corort.Catalogue
---@field manifest corort.Manifest
---@field numbers table<any, integer> Of lines, of versions and chunks, and of texts.
---@field versions (corort.Version|corort.Chunk)[] By the number of their unit.
---@field waits corort.Waits[] Likewise.
---@field code_numbers table<lightuserdata, integer>
---@field details table<lightuserdata, corort.Function>
local Catalogue = {}
Catalogue.__index = Catalogue

---@param line corort.Line
---@return integer
function Catalogue:number_line(line)
  local lines = self.manifest.lines
  if not self.numbers[line] then
    local saved = { source = line.source, module = line.module, runs = line.runs, current = 0 }
    saved.has_namesakes = files.shared_names[line.source]
    saved.shares_module = files.module_sources[line.module] == false or nil
    lines[#lines + 1], self.numbers[line] = saved, #lines + 1
    saved.current = self:number_unit(line.current)
  end
  return self.numbers[line]
end

---@param version corort.Version|corort.Chunk
---@return integer
function Catalogue:number_unit(version)
  local units, line = self.manifest.units, version.line
  -- A game may have loaded one text many times.
  local key = not line and version.text and version.source .. "\0" .. version.text or version
  if not self.numbers[key] then
    local unit = { source = line and line.source or version.source, deep = code.deep_of(version), outline = "" }
    local number = #units + 1
    units[number], self.numbers[key], self.versions[number], self.waits[number] = unit, number, version, {}
    local is_on_file = line and version.text and code.read(line.source:sub(2)) == files.without_preamble(version.text)
    unit.text = not is_on_file and version.text or nil
    unit.line = line and self:number_line(line)
  end
  return self.numbers[key]
end

---@param fn function
---@return integer?
function Catalogue:locate(fn)
  local codes, address, unit, position = self.manifest.codes, live.code_of(fn), 0, 0
  if self.code_numbers[address] then return self.code_numbers[address] end
  if address ~= code.CELL then
    if names.of(fn) then return nil end
    local version, found = code.locate(fn)
    if not version or not found then return nil end
    unit, position = self:number_unit(version), found
  end
  table.move({ unit, position, 0 }, 1, 3, #codes + 1, codes)
  self.code_numbers[address] = #codes // 3
  return #codes // 3
end

---@param fn function
---@param pc integer
function Catalogue:note_wait(fn, pc)
  local codes, number = self.manifest.codes, self:locate(fn)
  if not number then return end
  local waits, position = self.waits[codes[3 * number - 2]], codes[3 * number - 1]
  waits[position] = waits[position] or {}
  waits[position][pc], codes[3 * number] = true, math.max(codes[3 * number], pc)
end

---Returns whether a register is free at an instruction that has called a metamethod.
---@param fn function
---@param pc integer
---@param register integer
---@return boolean
function Catalogue:is_spent(fn, pc, register)
  local address, outline = live.code_of(fn), tools.require "live.outline"
  local detail = self.details[address] or outline.in_detail(outline.of(address)[1])
  self.details[address] = detail
  local event, op = detail.events[detail.calls[pc]], detail.code.instructions[pc].op
  local is_stripped = debug.getinfo(fn, "S").source == "=?"
  return event ~= nil and not is_stripped and op ~= "CONCAT" and op ~= "CLOSE" and register >= event.registers
end

---@return string[]
local function list_modules()
  local list = files.sorted_keys(package.loaded)
  local order = {}
  for position, name in ipairs(list) do
    order[name] = files.modules[name] and #list + files.modules[name].began or position
  end
  table.sort(list, function(a, b) return order[a] < order[b] end)
  return list
end

-- The save

---@param root corort.World
---@param named corort.Named
---@param key string
---@return string body
---@return corort.Catalogue
local function encode_body(root, named, key)
  local manifest = { modules = list_modules(), paths = paths.added(), lines = {}, units = {}, codes = {} }
  local catalogue = { manifest = manifest, numbers = {}, versions = {}, waits = {}, code_numbers = {}, details = {} }
  setmetatable(catalogue, Catalogue)
  local codec = { named = named, secret = key, next = next, annex = world.history() }
  function codec.locate(fn) return catalogue:locate(fn) end
  function codec.note_wait(fn, pc) catalogue:note_wait(fn, pc) end
  function codec.is_spent(fn, pc, register) return catalogue:is_spent(fn, pc, register) end
  local bearers = {}
  -- The game cannot miss what only the history holds.
  function codec.name(value, is_in_annex)
    local name = names.describe(value)
    if name and names.repeated[value] and not is_in_annex then
      -- A load would make one of the two.
      bearers[name] = bearers[name] or value
      if not rawequal(bearers[name], value) then name = nil end
    end
    return name or is_in_annex and "nothing" or error { what = describe_value(value) }
  end
  function codec.name_late(value)
    return value.versions and "line " .. catalogue:number_line(value) or "version " .. catalogue:number_unit(value)
  end
  for instance in next, files.instances do named[instance.line], named[instance.version] = true, true end
  for _, line in ipairs(files.sorted(files.lines, "serial")) do
    named[line] = true
    for version in next, line.versions do named[version] = true end
  end
  manifest.main, manifest.mains = files.main and catalogue:number_line(files.main), files.mains
  return game.encode(codec, root), catalogue
end

---@param writers corort.Promise[]
---@param key string
---@return string body
---@return corort.Catalogue
local function encode_game(writers, key)
  local ok, root, named = pcall(world.gather, writers)
  if not ok and type(root) == "table" then root.text = "the game has " .. root.what end
  if not ok then error(root, 0) end
  root.host = game.host_state()
  local was_written, result, catalogue = pcall(encode_body, root, named, key)
  if was_written then return result, catalogue end
  if type(result) == "table" then
    result.text, result.path = ("%s is %s"):format(describe_path(result.path, root, named), result.what), nil
  end
  error(result, 0)
end

---@param request corort.SaveRequest
---@param writers corort.Promise[] Those of the tasks that are waiting in save.write.
---@return string? bytes Unless there is a path.
return function(request, writers)
  if game.is_half_migrated() then error("the game's migration has failed", 0) end
  local key = file.key_for(request, true) --[[@as string]]
  local is_plain, about = pcall(file.encode_plain, request.options.about, key)
  if not is_plain then
    error(type(about) == "table" and { text = "the option about has " .. about.what } or about, 0)
  end
  local ok, body, catalogue = pcall(encode_game, writers, key)
  if not ok and type(body) == "table" and not body.passes then
    -- It may be in a connection that the game has dropped.
    game.collect_dropped()
    ok, body, catalogue = pcall(encode_game, writers, key)
  end
  if not ok then error(body, 0) end
  for number, unit in ipairs(catalogue.manifest.units) do
    unit.outline = outlines.encode(catalogue.versions[number], catalogue.waits[number], key)
  end
  local bytes = file.seal(key, about, file.encode_plain(catalogue.manifest, key), body)
  local problem = request.path and game.replace_file(request.path, bytes)
  if problem then error(problem, 0) end
  return not request.path and bytes or nil
end
