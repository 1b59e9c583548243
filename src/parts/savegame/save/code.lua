-- Knows which chunk each function of the game is from.
--
-- A *unit* is what a save says of one version of one chunk: where it is from, a hash of its code, and its outline. A
-- function's code is a unit and a position in it. The engine's lines (live/files.lua) are saved too, with their units.
---@type corort, corort.Tools, corort.LiveTools, corort.GameTools
local _, tools, live, game = ...
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local files, origins = tools.require "live.files", tools.require "live.origins"
local weak = origins.weak

---A compiled chunk that is no file: a string that was loaded, or one of the library's own files. It has what a
---corort.Version has, so that the two can be used alike.
---@class corort.Chunk
---@field root lightuserdata
---@field holder userdata
---@field source string
---@field text string?
---@field line corort.Line?

---@class corort.Unit
---@field source string
---@field deep string
---@field line integer? The number of its line, unless it is no file.
---@field text string?
---@field outline string

---@class corort.SavedLine
---@field source string
---@field module string?
---@field runs integer
---@field current integer The number of a unit.
---@field has_namesakes boolean? See files.shared_names.
---@field shares_module boolean? Other files have been required under its module's name.
---@field old_module string? Set by a load: its name in the save, if the module has another now.

local code = {
  ---The prototype that all cells share.
  CELL = live.code_of(origins.new_cell()),
  ---The latest line of each file, and the latest chunk of each name that a host has given. They are kept even if the
  ---game has no more use for them, since a save may have.
  ---@type table<string, corort.Line>
  lines = {},
  ---@type table<string, corort.Chunk>
  chunks = {},
}

-- Chunks

---@type table<corort.Chunk, true>
local all_chunks = weak "k"

---@param fn function A whole chunk.
---@param text string?
---@return corort.Chunk
function code.add_chunk(fn, text)
  ---@diagnostic disable-next-line: missing-fields
  local chunk = { root = live.code_of(fn), source = debug.getinfo(fn, "S").source, text = text } --[[@as corort.Chunk]]
  chunk.holder, all_chunks[chunk] = game.mark_chunk(fn, chunk), true
  return chunk
end

---@param fn function
---@param module string?
---@param text string|string[]|nil What `load` was given.
local function note_chunk(fn, module, text)
  if not live.code_of(fn) or debug.getinfo(fn, "S").what ~= "main" or live.is_builtin(fn) then return end
  local version = live.version_of(fn)
  if type(text) == "table" then text = table.concat(text) end
  text = text and not text:find "^\27" and text or nil
  if version then
    code.lines[version.line.source], version.text = version.line, not module and text or version.text
  elseif not game.chunk_of(fn) then
    local chunk = code.add_chunk(fn, text)
    if not text then code.chunks[chunk.source] = chunk end
  end
end

game.watch_chunks(note_chunk)
for level = 2, math.maxinteger do
  local frame = debug.getinfo(level, "f")
  if not frame then break end
  note_chunk(frame.func)
end

---@type table<string, corort.Chunk>
local compiled = weak "v"

---Returns the chunk of a text, or of one of the library's own files if there is no text.
---@param source string
---@param text string?
---@return corort.Chunk?
function code.compile(source, text)
  local key = source .. "\0" .. (text or "")
  local fn = not compiled[key] and (text and live.compile(text, source) or game.builtin_chunk(source))
  local chunk = compiled[key] or fn and code.add_chunk(fn, text) or nil
  compiled[key] = chunk
  if chunk and not text then code.chunks[source] = chunk end
  return chunk
end

---@param path string
---@return string?
function code.read(path)
  local text = files.read(path)
  return type(text) == "string" and files.without_preamble(text) or nil
end

---@class corort.Tree
---@field addresses lightuserdata[]
---@field deeps string[] The hash of each function with all that is in it.
---@field positions table<lightuserdata, integer>

---@type table<corort.Version|corort.Chunk, corort.Tree>
local trees = weak "k"

---@param root lightuserdata
---@return corort.Tree
local function tree_at(root)
  local tree = { addresses = {}, deeps = {}, positions = {} }
  for position, fn in ipairs(tools.require("live.outline").of(root)) do
    tree.addresses[position], tree.deeps[position], tree.positions[fn.address] = fn.address, fn.deep, position
  end
  return tree
end

---@param version corort.Version|corort.Chunk
---@return corort.Tree
function code.tree_of(version)
  trees[version] = trees[version] or tree_at(version.root)
  return trees[version]
end

---@param version corort.Version|corort.Chunk
---@return string
function code.deep_of(version) return code.tree_of(version).deeps[1] end

-- From a function to its chunk

---The functions of these files belong to the process, and no save holds them.
local ENGINE = { live = true, save = true, hot = true, exempt = true, console = true, calls = true }

---Returns the versions of a file that the engine may not have seen being loaded.
---@param source string
---@return corort.Version[]
local function versions_of_file(source)
  for name in next, package.loaded do
    local chunk = type(name) == "string" and not files.modules[name] and live.chunk_of(name)
    if chunk and live.code_of(chunk) and debug.getinfo(chunk, "S").source == source then
      code.lines[source] = files.adopt(chunk, name) or code.lines[source]
    end
  end
  local text = not code.lines[source] and code.read(source:sub(2))
  local compiles, chunk = pcall(live.compile, text, source)
  if compiles then code.lines[source] = files.adopt(chunk) end
  local versions = {}
  for _, line in ipairs(files.sorted(files.lines, "serial", function(line) return line.source == source end)) do
    for version in next, line.versions do
      table.insert(versions, 1, not version.is_stand_in and version or line.current)
    end
  end
  return versions
end

---Finds the code of a function whose chunk was loaded unseen, or that is a copy from a job, among the known chunks.
---@param fn function
---@return corort.Version|corort.Chunk|nil
---@return integer?
local function find_twin(fn)
  local about = debug.getinfo(fn, "S")
  local candidates
  if live.is_builtin(fn) then
    candidates = { not ENGINE[about.source:match "^=corort%.(%a+)"] and code.compile(about.source) or nil }
  elseif about.source:find "^@" then
    candidates = versions_of_file(about.source)
  else
    -- A string that was loaded without a name is its own name.
    local compiles, chunk = pcall(code.compile, about.source, not about.source:find "^=" and about.source or nil)
    candidates = { compiles and chunk or nil }
    for other in next, all_chunks do
      if other.source == about.source then candidates[#candidates + 1] = other end
    end
  end
  local deep = candidates[1] and tree_at(live.code_of(fn)).deeps[1]
  for _, candidate in ipairs(candidates) do
    local tree, found = code.tree_of(candidate), nil
    for position, other in ipairs(tree.deeps) do
      if other == deep and (not found or game.first_line(tree.addresses[position]) == about.linedefined) then
        found = position
      end
    end
    if found then return candidate, found end
  end
end

---@type table<function, { [1]: corort.Version|corort.Chunk, [2]: integer }>
local twins = weak "k"

---Returns the chunk that a function is from, and its position there.
---@param fn function
---@return corort.Version|corort.Chunk|nil
---@return integer?
function code.locate(fn)
  local version = game.chunk_of(fn) or live.version_of(fn)
  if version and version.is_stand_in then return nil end
  if version then return version, code.tree_of(version).positions[live.code_of(fn)] end
  twins[fn] = twins[fn] or { find_twin(fn) }
  return twins[fn][1], twins[fn][2]
end

return code
