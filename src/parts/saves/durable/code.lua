-- Checksums of the game's code. A load uses them to tell a patched task from a task that breaks the rule.
---@type corort, corort.Tools, corort.SaveTools
local _, _, saves = ...

---@class corort.DurableCode
local code = {}

---The checksum also covers every function that `fn` reaches through upvalues.
---@param fn any
---@return string
local function sum_of_function(fn)
  local class = getmetatable(fn)
  local functions, seen, sums = { type(class) == "table" and class.__call or fn }, {}, {}
  for _, one in ipairs(functions) do
    sums[#sums + 1] = saves.sum_of_code(one)
    local upvalues = saves.describe_function(one) or { n = 0 }
    for i = 1, upvalues.n do
      local value = upvalues[i]
      if type(value) == "function" and not seen[value] then functions[#functions + 1], seen[value] = value, true end
    end
  end
  return saves.checksum(table.concat(sums))
end

---@param a any
---@param b any
---@return boolean
local function have_same_upvalues(a, b)
  local first, second = saves.describe_function(a), saves.describe_function(b)
  if not first or not second then return false end
  for i = 1, first.n do
    if not rawequal(first[i], second[i]) then return false end
  end
  return true
end

---The function that a kind of task runs.
---@class corort.Definition
---@field fn function
---@field base string The checksum of the function's code.
---@field sum string Equals `base`, unless `fn` replaced a closure with the same code and other upvalues.

---@param fn function
---@param before corort.Definition?
---@return corort.Definition
function code.define(fn, before)
  if before and rawequal(before.fn, fn) then return before end
  saves.script_files(true)
  local base = sum_of_function(fn)
  local sum = base
  if before and before.base == base then
    sum = have_same_upvalues(before.fn, fn) and before.sum or saves.checksum(before.sum)
  end
  return { fn = fn, base = base, sum = sum }
end

---Returns a new definition if a reload has changed the function's code, and otherwise the same one.
---@param definition corort.Definition
---@return corort.Definition
function code.refresh(definition)
  local base = sum_of_function(definition.fn)
  return base == definition.base and definition or { fn = definition.fn, base = base, sum = base }
end

---Returns the checksum of a module as the searchers find it now.
---@param name string
---@return string?
local function search_for_sum(name)
  for _, searcher in ipairs(package and package.searchers or {}) do
    local found, loader = pcall(searcher, name)
    if found and type(loader) == "function" then return saves.sum_of_code(loader) end
  end
end

---The checksums of the modules whose loading the library did not see, such as those loaded before it. A C module has
---false.
---@type table<string, string|false>
local searched = {}

---Returns the checksums of the game's modules by name, and a sorted list of those of its other scripts. The paths of
---those scripts are left out, because they may differ on another machine.
---@return table<string|integer, string>
function code.files()
  local files, known = {}, saves.script_files()
  for name, value in pairs(package and package.loaded or {}) do
    local is_own = type(name) ~= "string" or name:find "^corort" or rawequal(rawget(_G, name), value)
    if not is_own and not known[name] and searched[name] == nil then searched[name] = search_for_sum(name) or false end
    if not is_own then files[name] = searched[name] or nil end
  end
  for name, sum in pairs(known) do files[name:find "^@" and #files + 1 or name] = sum end
  table.sort(files)
  return files
end

---Returns true if each file that the saved game had is unchanged.
---@param saved table<any, any>?
---@return boolean
function code.has_files(saved)
  if not saved then return false end
  local files = code.files()
  for key, sum in pairs(saved) do
    if type(key) == "string" and (files[key] or search_for_sum(key)) ~= sum then return false end
  end
  local counts = {}
  for _, sum in ipairs(files) do counts[sum] = (counts[sum] or 0) + 1 end
  for _, sum in ipairs(saved) do
    if (counts[sum] or 0) == 0 then return false end
    counts[sum] = counts[sum] - 1
  end
  return true
end

return code
