-- Finds this process's code for each unit of a save (code.lua).
--
-- A unit whose code has not changed simply gets the present prototypes. One that has changed becomes an old version of
-- a new line, whose target is the present code, so that an ordinary update can take it from there. That old version is
-- real code if its text can be had, and otherwise stand-ins with the outline from the save.
---@type corort, corort.Tools, corort.LiveTools, corort.GameTools
local _, tools, live, game = ...
local _ENV = tools.require "live.standard"

local files, origins = tools.require "live.files", tools.require "live.origins"
local code, damaged = tools.require "save.code", tools.require("save.file").damaged
local deep_of, paths = code.deep_of, tools.require "save.paths"

local DEEPEST_FOLDER, MOST_STAND_IN_STEPS = 32, 1 << 24

---@class corort.LoadedCode
---@field manifest corort.Manifest
---@field options corort.AnySaveOptions
---@field key string
---@field addresses lightuserdata[] By the number of the code.
---@field lines corort.Line[] By number.
---@field taken table<corort.Line, corort.SavedLine> The lines of this process that the loaded game goes on using.
---@field versions (corort.Version|corort.Chunk)[] By the number of the unit.
---@field targets table<corort.Line, corort.Version>
---@field reruns corort.Reruns
---@field renamed table<string, string> The new names of modules.
---@field modules table<string, true> The names that the saved game had, and those new ones.
---@field old_files table<string, string[]>? The paths in the folder of old code, by the name of the file.
local Code = {}
Code.__index = Code

-- Old code

---@param folder string
---@return table<string, string[]>
local function list_files(folder)
  local found, folders = {}, { { folder, 0 } }
  for _, entry in ipairs(folders) do
    local listing, problem = game.list_folder(entry[1])
    if not listing and entry[2] == 0 then
      error(("the folder of old code, %s, cannot be read: %s"):format(folder, problem), 0)
    end
    for name, is_folder in next, listing or {} do
      local path = entry[1] .. "/" .. name
      found[name] = found[name] or {}
      if not is_folder then table.insert(found[name], path) end
      if is_folder and entry[2] < DEEPEST_FOLDER then table.insert(folders, { path, entry[2] + 1 }) end
    end
  end
  return found
end

---Returns the texts that a unit may have been compiled from.
---@param unit corort.Unit
---@return string[]
function Code:old_texts(unit)
  local old_code, texts, path = self.options.old_code, { unit.text }, unit.source:sub(2)
  local line = self.manifest.lines[unit.line]
  if type(old_code) == "function" and line then
    local given = old_code(line.old_module or line.module or path, path)
    for _, text in ipairs(type(given) == "table" and given or { given }) do texts[#texts + 1] = text end
  elseif type(old_code) == "string" then
    self.old_files = self.old_files or list_files(old_code)
    for _, found in ipairs(self.old_files[path:match "[^/\\]*$"] or {}) do
      texts[#texts + 1] = (live.read_file(found))
    end
  end
  return texts
end

---@param unit corort.Unit
---@param line corort.Line
---@param present corort.Line? The line that has the file's present code.
---@return corort.Version
function Code:old_version(unit, line, present)
  local was_old = unit.line and self.manifest.units[self.manifest.lines[unit.line].current] ~= unit
  for version in next, was_old and present and present.versions or {} do
    if not version.is_stand_in and deep_of(version) == unit.deep then
      return files.add_version(game.clone(version.root), line)
    end
  end
  for _, text in ipairs(self:old_texts(unit)) do
    local compiles, chunk = pcall(live.compile, files.without_preamble(text), line.source)
    local version = compiles and files.add_version(chunk, line)
    if version and deep_of(version) == unit.deep then return version end
  end
  local outline = tools.require("save.outlines").decode(unit.outline, self.key)
  ---@diagnostic disable-next-line: missing-fields
  return {
    line = line, sum = unit.outline, serial = files.next_serial(), is_stand_in = true, outline = outline,
    addresses = {}, holders = {},
  }
end

-- Lines

---@param source string
---@param chunk function
---@param saved { module: string?, runs: integer }
---@return corort.Line
local function new_line(source, chunk, saved)
  ---@diagnostic disable-next-line: missing-fields
  local line = { source = source, versions = origins.weak "k", serial = files.next_serial() } --[[@as corort.Line]]
  line.module, line.runs = saved.module, saved.runs
  line.current = files.add_version(chunk, line)
  line.versions[line.current] = true
  return line
end

---Gives each unit of a line its version. A line that has any other code than the present gets a target.
---@param line corort.Line
---@param units integer[]
---@param current integer
---@param present corort.Line?
function Code:add_versions(line, units, current, present)
  local target = line.current
  for _, number in ipairs(units) do
    local unit = self.manifest.units[number]
    self.versions[number] = unit.deep == deep_of(target) and target or self:old_version(unit, line, present)
    if self.versions[number] ~= target then self.targets[line], line.versions[self.versions[number]] = target, true end
  end
  line.current = self.versions[current] --[[@as corort.Version]]
end

---Returns the line of the module that a patch has made of one that is gone, if there is any.
---@param saved corort.SavedLine
---@return corort.Line?
function Code:follow_module(saved)
  local name = saved.module --[[@as string]]
  if not self.renamed[name] then
    local functions = tools.require("save.outlines").decode(self.manifest.units[saved.current].outline, self.key)
    self.renamed[name] = paths.find_successor(name, functions, self.modules)
  end
  if not self.renamed[name] then return nil end
  saved.old_module, saved.module, self.modules[self.renamed[name]] = name, self.renamed[name], true
  return files.modules[saved.module].line
end

---@param number integer
---@param units integer[]
function Code:add_line(number, units)
  local manifest = self.manifest
  local saved = manifest.lines[number]
  if math.type(saved.runs) ~= "integer" or manifest.units[saved.current].line ~= number then damaged() end
  if saved.has_namesakes then files.shared_names[saved.source] = true end
  local found, source = paths.find(saved, manifest)
  if not found and saved.module and not package.loaded[saved.module] then found = self:follow_module(saved) end
  local present = type(found) == "table" and found or nil
  local is_unchanged = true
  for _, unit in ipairs(units) do
    is_unchanged = is_unchanged and present ~= nil and manifest.units[unit].deep == deep_of(present.current)
  end
  if present and is_unchanged and not self.taken[present] then
    self.lines[number], self.taken[present] = present, saved
    for _, unit in ipairs(units) do self.versions[unit] = present.current end
    return
  end
  -- A file that is gone is like one that is empty.
  local text = not found and manifest.units[saved.current].text
  source = present and present.source or source or saved.source
  local chunk = present and game.clone(present.current.root)
    or live.compile(found --[[@as string?]] or text or "", source)
  self.lines[number] = new_line(source, chunk, saved)
  self.lines[number].is_gone = not found and not text or nil
  self.lines[number].is_altered = text and true or present and present.is_altered
  self.lines[number].current.text = text or present and present.current.text or nil
  self:add_versions(self.lines[number], units, saved.current, present)
end

---A chunk that is no file gets a line only if it has to be patched.
---@param number integer
function Code:add_chunk(number)
  local unit = self.manifest.units[number]
  local chunk = code.compile(unit.source, unit.text) or code.chunks[unit.source]
  self.versions[number] = chunk
  if chunk and deep_of(chunk) == unit.deep then return end
  local copy = chunk and game.clone(chunk.root) or live.compile("", unit.source)
  code.add_chunk(copy, unit.text)
  self:add_versions(new_line(unit.source, copy, { runs = 1 }), { number }, number)
end

---@param line corort.Line
---@param why "forced"|"moved"
function Code:rerun(line, why)
  self.reruns[line], self.targets[line] = self.reruns[line] or why, self.targets[line] or line.current
end

---@param name any A module's, or the end of a file's path.
function Code:force(name)
  if type(name) ~= "string" then error("the option force must be a list of names", 0) end
  local is_known = package.loaded[name] or package.searchpath(name, package.path) or code.read(name)
  for _, line in ipairs(self.lines) do
    if line.module == name or ("/" .. line.source:sub(2)):gsub("\\", "/"):sub(-#name - 1) == "/" .. name then
      is_known = true
      self:rerun(line, "forced")
    end
  end
  if not is_known then error(("the option force has '%s', which is no module or file of the game"):format(name), 0) end
end

---A top level that has worked out a path from its own runs again, if that has changed.
---@param instances table<corort.Instance, true> Those of the saved game.
function Code:follow_moves(instances)
  local saved_lines, has_moved = {}, false
  for number, line in ipairs(self.lines) do
    saved_lines[line] = self.manifest.lines[number]
    has_moved = has_moved or line.source ~= saved_lines[line].source
  end
  for instance in next, has_moved and instances or {} do
    local present, is_renamed = files.modules[instance.module], saved_lines[instance.line].old_module ~= nil
    if present then instance.arguments = present.arguments end
    if paths.depends_on_place(instance, is_renamed) then self:rerun(instance.line, "moved") end
  end
end

-- Functions

---@param version corort.Version
---@param position integer
---@param last_wait integer
---@return lightuserdata
local function stand_in_for(version, position, last_wait)
  if version.addresses[position] then damaged() end
  local about, upvalues = version.outline[position].code, {}
  for i, upvalue in ipairs(about.upvalues) do upvalues[i] = upvalue.name end
  local closure = game.stand_in {
    source = version.line.source, line = about.line, parameters = about.parameters, varargs = about.varargs,
    upvalues = upvalues, last_wait = last_wait,
  }
  version.addresses[position], version.holders[position] = live.code_of(closure), live.set_version(closure, version)
  return version.addresses[position]
end

function Code:find_addresses()
  local codes, steps = self.manifest.codes, 0
  for number = 1, #codes // 3 do
    local unit, position, last_wait = table.unpack(codes, 3 * number - 2, 3 * number)
    local version = unit ~= 0 and self.versions[unit]
    if version and version.is_stand_in then
      steps = steps + last_wait
      if steps > MOST_STAND_IN_STEPS then damaged() end
      self.addresses[number] = stand_in_for(version --[[@as corort.Version]], position, last_wait)
    else
      self.addresses[number] = unit == 0 and code.CELL or code.tree_of(version).addresses[position] or damaged()
    end
  end
end

-- What the load asks for

---Returns the name that a native has in this process, where its module may have another name or its file another path.
---@param name string
---@return string
function Code:present_name(name)
  -- A path may begin with a drive.
  local source, rest = name:match "^(@.?.?[^:]*)(:.*)$"
  if source then
    ---@diagnostic disable-next-line: missing-fields
    local line = paths.find({ source = source }, self.manifest)
    return (type(line) == "table" and line.source or source) .. rest
  end
  source, rest = name:match "^([^:]*)(:.*)$"
  return self.renamed[source] and self.renamed[source] .. rest or name
end

---Returns the line or the version that write.lua has named.
---@param name string
---@return any
function Code:find(name)
  local sort, number = name:match "^(%a+) (%d+)$"
  return sort == "line" and self.lines[tonumber(number)] or sort == "version" and self.versions[tonumber(number)] or nil
end

---Adds to the list for game.exchange_tables.
---@param script_cells table<corort.Line, table<integer, corort.Cell>>
---@param pairs table[]
function Code:prepare(script_cells, pairs)
  local lines = origins.weak "k"
  for _, line in ipairs(self.lines) do
    lines[line] = true
    local contents = self.taken[line] and {} or line
    for key, value in next, line do contents[key] = value end
    contents.cells = script_cells[line]
    if self.taken[line] then
      contents.runs = self.taken[line].runs
      table.move({ line, contents }, 1, 2, #pairs + 1, pairs)
    end
  end
  table.move({ files.lines, lines }, 1, 2, #pairs + 1, pairs)
end

---Tells the rest of the library that the modules have other closures now.
function Code:announce()
  for number, line in ipairs(self.lines) do
    code.lines[line.source], files.sums[line.source] = line, line.current.sum
    if line.module and self.manifest.lines[number].shares_module then files.module_sources[line.module] = false end
    if line.module and not self.targets[line] then files.announce(line) end
  end
  files.main = self.lines[self.manifest.main] or files.main
end

---@param manifest corort.Manifest
---@param options corort.AnySaveOptions
---@param key string
---@return corort.LoadedCode
return function(manifest, options, key)
  local self = setmetatable({
    manifest = manifest, options = options, key = key, addresses = {}, lines = {}, taken = {}, versions = {},
    targets = {}, reruns = {}, renamed = {}, modules = {},
  }, Code)
  for _, name in ipairs(manifest.modules) do self.modules[name] = true end
  local units_of = {}
  for number in ipairs(manifest.lines) do units_of[number] = {} end
  for number, unit in ipairs(manifest.units) do
    if unit.line then table.insert(units_of[unit.line], number) else self:add_chunk(number) end
  end
  for number, units in ipairs(units_of) do self:add_line(number, units) end
  for _, name in ipairs(options.force or {}) do self:force(name) end
  self:find_addresses()
  return self
end
