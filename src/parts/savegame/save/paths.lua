-- Finds where the files of a save are now. The game may be in another folder, and a patch may have moved a module.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...
local _ENV = tools.require "live.standard"

local files, code = tools.require "live.files", tools.require "save.code"

---The entries that a game has put in a search path, before and after the process's own.
---@alias corort.AddedPath { front: string[], back: string[] }

-- A renamed module is known by having at least this share of its functions in common with the old one.
local LEAST_LIKENESS = 0.5

local paths = {}

-- The game's folder

---@param line { source: string }?
---@return string?
local function folder_of(line) return line and (line.source:match "^@(.*[/\\])" or "") end

---@param path string
---@return string
local function without_dot(path) return (path:gsub("^%.[/\\]", "")) end

---A host may run one main script after another, such as a menu and then a level. If either game has run both the
---saved one and the present one, they are two files, so this has the save go by paths alone.
---@param manifest corort.Manifest
function paths.check_main(manifest)
  local saved, present = manifest.lines[manifest.main], files.main
  if not saved or not present or saved.source == present.source then return end
  local old, new = files.last_name(saved.source), files.last_name(present.source)
  if old == new then old, new = saved.source, present.source end
  if files.mains[old] or manifest.mains and manifest.mains[new] then manifest.main = nil end
end

---Returns the places to look in for what was at a path. What was in the main script's folder has moved with it, and the
---old folder may well have an older release.
---@param path string
---@param manifest corort.Manifest
---@return string[]
local function places_for(path, manifest)
  local from, to = folder_of(manifest.lines[manifest.main]), folder_of(files.main)
  if not from or not to or from == to then return { path } end
  local inner
  from, inner = without_dot(from), without_dot(path)
  if inner:sub(1, #from) ~= from or from == "" and (path:find "^[/\\]" or path:find "^%a:") then return { path } end
  -- If the game ran in its own folder, a path may have been meant from the working directory.
  return { to .. inner:sub(#from + 1), from == "" and path or nil }
end

-- Search paths

---@param path any
---@return string[]
local function entries_of(path)
  local entries = {}
  for entry in tostring(path):gmatch "[^;]+" do entries[#entries + 1] = entry end
  return entries
end

---@param list string[]
---@param wanted string
---@return integer?
local function position_in(list, wanted)
  for position, entry in ipairs(list) do
    if without_dot(entry) == without_dot(wanted) then return position end
  end
end

local FIRST_ENTRIES = { path = entries_of(package.path), cpath = entries_of(package.cpath) }

---@return table<string, corort.AddedPath>
function paths.added()
  local added = {}
  for field, first in next, FIRST_ENTRIES do
    local side = "front"
    added[field] = { front = {}, back = {} }
    for _, entry in ipairs(entries_of(package[field])) do
      if position_in(first, entry) then side = "back" else table.insert(added[field][side], entry) end
    end
  end
  return added
end

---Gives the search paths the entries that the saved game had added, in its order.
---@param manifest corort.Manifest
function paths.extend(manifest)
  for field in next, FIRST_ENTRIES do
    local entries, at = entries_of(package[field]), 0
    local count = #entries
    for _, side in ipairs { "front", "back" } do
      for _, saved in ipairs(manifest.paths[field][side]) do
        local entry = places_for(saved, manifest)[1]
        local position = position_in(entries, entry)
        at = position or at + 1
        if not position then table.insert(entries, at, entry) end
      end
      at = #entries
    end
    if #entries > count then package[field] = table.concat(entries, ";") end
  end
end

-- Files

---Returns how many bytes two paths have in common at their ends.
---@param a string
---@param b string
---@return integer
local function common_end(a, b)
  local count = 0
  while count < #a and a:byte(-count - 1) == b:byte(-count - 1) do count = count + 1 end
  return count
end

---Returns the loaded file that one which is not in its place has probably become: it has the same name, and each of the
---two paths is more like the other than any third one is.
---@param source string
---@param manifest corort.Manifest
---@return corort.Line?
local function find_moved(source, manifest)
  local best, most = nil, 0
  for other, line in next, code.lines do
    local count = files.last_name(other) == files.last_name(source) and common_end(source, other) or 0
    if count >= most then best, most = count > most and line or nil, count end
  end
  for _, saved in ipairs(best and manifest.lines or {}) do
    if best and saved.source ~= source and common_end(saved.source, best.source) >= most then return nil end
  end
  return best
end

---Returns the line that has a file's present code, or else its text and its source, or nothing if the file is gone.
---@param saved corort.SavedLine
---@param manifest corort.Manifest
---@return corort.Line|string|nil
---@return string?
function paths.find(saved, manifest)
  -- A name that has meant several files, such as each level's "map", does not tell which one this is.
  local name = not saved.shares_module and files.module_sources[saved.module] ~= false and saved.module
  if name and files.modules[name] then return files.modules[name].line end
  local chunk = name and rawget(package.loaded, name) and live.chunk_of(name)
  local adopted = chunk and live.code_of(chunk) and files.adopt(chunk, name)
  if adopted then return adopted end
  if saved == manifest.lines[manifest.main] and files.main then return files.main end
  -- If the game had a file's text from elsewhere than its path, whatever is there is another file.
  local has_text = saved.current and manifest.units[saved.current].text ~= nil
  if has_text and files.shared_names[saved.source] then return nil end
  for _, path in ipairs(places_for(saved.source:sub(2), manifest)) do
    local found = code.lines["@" .. path] or not has_text and code.read(path)
    if found then return found, "@" .. path end
  end
  if name or has_text then return nil end
  return find_moved(saved.source, manifest)
end

---Returns the share of their functions that two files have in common.
---@param functions corort.Function[]
---@param line corort.Line
---@return number
local function likeness(functions, line)
  local deeps, has, shared = code.tree_of(line.current).deeps, {}, 0
  for _, deep in ipairs(deeps) do has[deep] = true end
  for _, fn in ipairs(functions) do shared = shared + (has[fn.deep] and 1 or 0) end
  return shared / math.max(#functions, #deeps)
end

---Returns the new module that one which is gone has become: it has much the same code, or the same last name.
---@param name string
---@param functions corort.Function[] The outline of the old one.
---@param known table<string, true> The modules of the saved game.
---@return string?
function paths.find_successor(name, functions, known)
  local best, most = nil, 0
  for _, other in ipairs(files.sorted_keys(files.modules)) do
    local score = not known[other] and likeness(functions, files.modules[other].line) or 0
    if not known[other] and other:match "[^./]*$" == name:match "[^./]*$" then score = score + LEAST_LIKENESS end
    if score >= most then best, most = score > most and other or nil, score end
  end
  return most >= LEAST_LIKENESS and best or nil
end

---Returns whether a top level may have asked where it is, and so would make other data in another place.
---@param instance corort.Instance
---@param is_renamed boolean
---@return boolean
function paths.depends_on_place(instance, is_renamed)
  local found, getinfo, arguments = instance.origin.found, tools.debug().getinfo, rawget(_G, "arg")
  for i = 3, found.n, 3 do
    if found[i] ~= nil and (rawequal(found[i], getinfo) or rawequal(found[i], arguments)) then return true end
  end
  -- A module gets its name as its first argument, and its path as the second.
  local root = instance.module and files.modules[instance.module] and files.modules[instance.module].line.current.root
  for _, instruction in next, root and live.describe(root).instructions or {} do
    if instruction.op == "VARARG" and (is_renamed or instruction.c ~= 2) then return true end
  end
  return false
end

return paths
