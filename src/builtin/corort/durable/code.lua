-- Checksums of the game's code, by which a load tells a patch from a task that breaks the rule.
---@type corort, corort.Tools
local _, tools = ...
local saves = tools.for_saves()

---@class corort.DurableCode
local code = {}

---@type table<function, string>
local sums = setmetatable({}, { __mode = "k" })
---The sum of each module and file when it was last looked at. A path is marked, since it may look like a name.
---@type table<string, string>
local latest = {}

---@param chunk function
---@return string
local function sum_of_chunk(chunk)
  sums[chunk] = sums[chunk] or saves.checksum(saves.describe_function(chunk) or "")
  return sums[chunk]
end

---Covers the functions that it has as upvalues too, however indirectly.
---@param fn any
---@return string
local function sum_of_function(fn)
  local class = getmetatable(fn)
  local functions, seen, dumps = { type(class) == "table" and class.__call or fn }, {}, {}
  for _, one in ipairs(functions) do
    local dump, upvalues = saves.describe_function(one)
    dumps[#dumps + 1] = dump
    upvalues = upvalues or { n = 0 }
    for i = 1, upvalues.n do
      local value = upvalues[i]
      if type(value) == "function" and not seen[value] then functions[#functions + 1], seen[value] = value, true end
    end
  end
  return saves.checksum(table.concat(dumps))
end

---@param a any
---@param b any
---@return boolean
local function have_same_upvalues(a, b)
  local _, first = saves.describe_function(a)
  local _, second = saves.describe_function(b)
  if not first or not second then return false end
  for i = 1, first.n do
    if not rawequal(first[i], second[i]) then return false end
  end
  return true
end

---What a kind runs.
---@class corort.Definition
---@field fn function
---@field base string The sum of its code.
---@field sum string The same, unless it has replaced a closure of that code which had other upvalues.

---@param fn function
---@param before corort.Definition?
---@return corort.Definition
function code.define(fn, before)
  if before and rawequal(before.fn, fn) then return before end
  saves.script_files()
  local base = sum_of_function(fn)
  local sum = base
  if before and before.base == base then
    sum = have_same_upvalues(before.fn, fn) and before.sum or saves.checksum(before.sum)
  end
  return { fn = fn, base = base, sum = sum }
end

---The sums of the game's modules by name, and a sorted list of those of its other scripts, whose paths need not hold
---elsewhere. Also whether any has been loaded again, with other code, since the last call.
---@return table<string|integer, string> files
---@return boolean reloaded
function code.files()
  local files, reloaded = {}, false
  local function note(key, sum)
    reloaded = reloaded or (latest[key] or sum) ~= sum
    latest[key] = sum
    return sum
  end
  for name, chunk in pairs(saves.module_chunks()) do files[name] = note(name, sum_of_chunk(chunk)) end
  local paths = saves.script_files()
  for _, path in ipairs(paths) do
    if paths[path] == true then paths[path] = note("@" .. path, saves.checksum(saves.read_file(path) or "")) end
    files[#files + 1] = paths[path]
  end
  table.sort(files)
  return files, reloaded
end

---The sum of a module that this process has yet to load.
---@param name string
---@return string?
local function sum_of_unloaded(name)
  for _, searcher in ipairs(package and package.searchers or {}) do
    local found, loader = pcall(searcher, name)
    if found and type(loader) == "function" then return sum_of_chunk(loader) end
  end
end

---Whether each file that a save's game had is as it was.
---@param saved table<any, any>?
---@return boolean
function code.has_files(saved)
  if not saved then return false end
  local files, others = code.files(), {}
  for _, sum in ipairs(files) do others[sum] = true end
  for key, sum in pairs(saved) do
    if type(key) == "string" then
      if (files[key] or sum_of_unloaded(key)) ~= sum then return false end
    elseif not others[sum] then
      return false
    end
  end
  return true
end

return code
