-- Completes the origin of a top level that has returned: copies the objects that it made, and sorts its log into
-- writes and other effects. origins.lua defines the terms.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...
local _ENV = tools.require "live.standard"

local debug, origins = tools.debug(), tools.require "live.origins"
local NIL, META, VALUE, Record = origins.NIL, origins.META, origins.VALUE, origins.Record
local records, objects, ignored = origins.records, origins.objects, origins.ignored
local getmetatable, setmetatable, number_type = debug.getmetatable, debug.setmetatable, math.type
local next, rawget, type = next, rawget, type

local IS_OBJECT = { table = true, ["function"] = true, userdata = true, thread = true }

---@class corort.Copier
---@field run corort.Run
---@field outer corort.Run[] The runs that are still under way.
---@field entries table<any, corort.LogEntry[]> Of every writer, by target.
---@field newer table<lightuserdata, true> The addresses of the objects that were made during the run.
---@field modules table<any, true> The values of the other modules that are loaded, which belong to those.
---@field unread any[]

-- Records

---@param copier corort.Copier
---@param object any
---@param kind "table"|"function"|"cell"|"opaque"
---@return corort.Record
local function add_record(copier, object, kind)
  local origin, unread = copier.run.origin, copier.unread
  local born = copier.run.fresh[object] or nil
  local record = setmetatable({ kind = kind, run = origin.run, uses = 1, fields = {}, born = born }, Record)
  records[object], objects[record] = record, object
  origin.records[#origin.records + 1], unread[#unread + 1] = record, object
  return record
end

---@param copier corort.Copier
---@param object any
---@return boolean
local function is_made_by_run(copier, object)
  local born = copier.run.fresh[object]
  if born ~= nil then return born ~= false end
  return copier.newer[live.address(object)] or false
end

---Returns the kind of record that an object is to have, or nil if it is not the run's.
---@param copier corort.Copier
---@param object any
---@return "table"|"function"|"opaque"|nil
local function kind_of(copier, object)
  local kind, has_maker = type(object), copier.run.makers[object] ~= nil
  -- `newer` lacks the objects that have a finalizer.
  if kind == "userdata" then return has_maker and "opaque" or nil end
  if copier.modules[object] or not is_made_by_run(copier, object) then return nil end
  if kind == "function" and live.code_of(object) then return not live.is_builtin(object) and kind or nil end
  if has_maker then return "opaque" end
  return kind == "table" and kind or nil
end

---Returns the record of a value, which this makes if the run has made the value, or else the value.
---@param copier corort.Copier
---@param value any
---@return any
local function copy(copier, value)
  if not IS_OBJECT[type(value)] then return value end
  local record, origin = records[value], copier.run.origin
  if record then
    if record.run == origin.run then record.uses = record.uses + 1 end
    return record
  end
  if ignored[value] then
    origin.holds[value] = true
    return value
  end
  local kind = kind_of(copier, value)
  return kind and add_record(copier, value, kind) or value
end

---@param copier corort.Copier
---@param cell corort.Cell
---@param name string
---@return corort.Record?
local function copy_cell(copier, cell, name)
  if not records[cell] and copier.newer[debug.upvalueid(cell, 1)] then add_record(copier, cell, "cell").name = name end
  return records[cell]
end

---Returns the slots of an object that others have changed during the run, with the values that the run itself left.
---@param copier corort.Copier
---@param object any
---@return table<any, any>?
local function values_before_others(copier, object)
  local entries = copier.entries[object]
  if not entries then return nil end
  local own, values = copier.run.entries[object] or {}, {}
  for i = #entries, 1, -1 do
    local entry = entries[i]
    local present = values[entry.key]
    if present == nil then present = origins.or_nil(origins.get(object, entry.key)) end
    if own[entry.key] ~= entry and origins.same(entry.after, present) then values[entry.key] = entry.before end
  end
  return values
end

---Returns the contents and the metatable of a table, without what others have changed.
---@param copier corort.Copier
---@param object table
---@return table
---@return table?
local function as_run_left_it(copier, object)
  local instead = values_before_others(copier, object)
  if not instead then return object, getmetatable(object) end
  local contents = { [META] = getmetatable(object) }
  for key, value in next, object do contents[key] = value end
  for key, value in next, instead do
    if rawequal(value, NIL) then contents[key] = nil else contents[key] = value end
  end
  local metatable = contents[META]
  contents[META] = nil
  return contents, metatable
end

---@param copier corort.Copier
---@param object table
---@param record corort.Record
local function read_table(copier, object, record)
  local contents, metatable = as_run_left_it(copier, object)
  local fields, length = record.fields, 0
  if metatable then fields[META] = copy(copier, metatable) end
  if rawget(contents, 1) ~= nil then record.list = {} end
  while rawget(contents, length + 1) ~= nil do
    length = length + 1
    record.list[length] = copy(copier, rawget(contents, length))
  end
  for key, value in next, contents do
    if type(key) == "string" then
      fields[key] = IS_OBJECT[type(value)] and copy(copier, value) or value
    elseif number_type(key) ~= "integer" or key < 1 then
      fields[copy(copier, key)] = copy(copier, value)
    elseif key > length then
      fields[key], record.is_sparse = copy(copier, value), true
    end
  end
end

---@param copier corort.Copier
---@param fn function
---@param record corort.Record
local function read_function(copier, fn, record)
  local cells = {}
  for upvalue = 1, math.maxinteger do
    local name = debug.getupvalue(fn, upvalue)
    if not name then break end
    local is_stripped = name == "(no name)"
    cells[upvalue] = origins.cell_of(fn, upvalue)
    record.fields[is_stripped and upvalue or name] = copy_cell(copier, cells[upvalue], name)
  end
  origins.cells_of[fn] = cells
end

---@param copier corort.Copier
---@param values corort.Values
---@return corort.Values
local function copy_values(copier, values)
  local copies = { n = values.n }
  for i = 1, values.n do copies[i] = copy(copier, values[i]) end
  return copies
end

---@param copier corort.Copier
---@param object any
local function read(copier, object)
  local record = records[object]
  if record.kind == "table" then
    read_table(copier, object, record)
  elseif record.kind == "function" then
    read_function(copier, object, record)
  elseif record.kind == "cell" then
    local value = (values_before_others(copier, object) or {})[VALUE]
    if value == nil then value = object() end
    if not rawequal(value, NIL) then record.fields[VALUE] = copy(copier, value) end
  else
    local maker = copier.run.makers[object]
    record.maker, record.born = copy_values(copier, maker), maker.born
  end
end

-- Writes

---Moves the entries by which the run has changed a list's length into the tails of its write.
---@param copier corort.Copier
---@param write corort.Write
---@param entries table<any, corort.LogEntry>
local function take_tails(copier, write, entries)
  local positions, changes_length = {}, false
  for key, entry in next, entries do
    if number_type(key) == "integer" and key > 0 then
      positions[#positions + 1] = key
      if rawequal(entry.before, NIL) ~= rawequal(entry.after, NIL) then changes_length = true end
    end
  end
  if not changes_length then return end
  table.sort(positions)
  write.from = positions[1]
  for _, position in ipairs(positions) do
    local entry = entries[position]
    if not rawequal(entry.before, NIL) then table.insert(write.tail_before, entry.before) end
    if not rawequal(entry.after, NIL) then table.insert(write.tail_after, (copy(copier, entry.after))) end
    entries[position] = nil
  end
end

---@param copier corort.Copier
---@param target table|corort.Cell
---@param entries table<any, corort.LogEntry>
---@return corort.Write
local function copy_write(copier, target, entries)
  local write = { target = target, before = {}, after = {}, tail_before = {}, tail_after = {} }
  if copier.run.lists[target] then take_tails(copier, write, entries) end
  for key, entry in next, entries do
    write.before[key], write.after[copy(copier, key)] = entry.before, copy(copier, entry.after)
  end
  return write
end

---Returns whether an object was there before the run, or was made by the game or by a run inside it.
---@param copier corort.Copier
---@param target table|corort.Cell
---@return boolean
local function is_foreign(copier, target)
  local record = records[target]
  if record then return record.run ~= copier.run.origin.run end
  if type(target) == "function" then return not copier.newer[debug.upvalueid(target, 1)] end
  return not is_made_by_run(copier, target)
end

---Returns whether the globals or some file's data lead to an object.
---@param copier corort.Copier
---@param target table|corort.Cell
---@return boolean
local function is_public(copier, target)
  local run = copier.run
  if records[target] or run.known[target] or run.fresh[target] ~= nil or copier.modules[target] then return true end
  for _, outer in ipairs(copier.outer) do
    if outer.fresh[target] or outer.known[target] then return true end
  end
  return false
end

---Keeps what the run found in other files' data, and what that led to.
---@param copier corort.Copier
local function sift_found(copier)
  local found, kept = copier.run.origin.found, origins.new_slots()
  for i = 1, found.n, 3 do
    local target, value = found[i], found[i + 2]
    if target ~= nil and is_foreign(copier, target) and is_public(copier, target) then
      if type(value) == "table" then copier.run.known[value] = true end
      origins.add_slot(kept, target, found[i + 1], value)
    end
  end
  copier.run.origin.found = kept
end

---Keeps the effects of a start that the top level may have seen.
---@param copier corort.Copier
---@param effects corort.Found
---@return corort.Found?
local function sift_effects(copier, effects)
  local kept = origins.new_slots()
  for i = 1, effects.n, 3 do
    local target, key, value = effects[i], effects[i + 1], effects[i + 2]
    if target ~= nil and is_public(copier, target) then origins.add_slot(kept, target, key, value) end
  end
  return kept.n > 0 and kept or nil
end

---Returns the places in the top level whose writes to the game's private data have put the run's objects there.
---@param copier corort.Copier
---@param targets any[]
---@return table<integer, true>
local function find_registrations(copier, targets)
  local places = {}
  for _, target in ipairs(targets) do
    for key, entry in next, copier.run.entries[target] do
      if copier.newer[live.address(key)] or copier.newer[live.address(entry.after)] then places[entry.pc] = true end
    end
  end
  return places
end

---@param copier corort.Copier
local function copy_writes(copier)
  local run, foreign, private = copier.run, {}, {}
  for _, target in ipairs(run.targets) do
    if is_foreign(copier, target) then
      foreign[#foreign + 1] = target
      if not is_public(copier, target) then private[#private + 1] = target end
    else
      for _, entry in ipairs(copier.entries[target]) do entry.is_own = true end
    end
  end
  local registrations = find_registrations(copier, private)
  for _, target in ipairs(foreign) do
    local entries, always = {}, is_public(copier, target)
    for key, entry in next, run.entries[target] do
      if always or registrations[entry.pc] then entries[key] = entry else entry.is_effect = true end
    end
    if next(entries) ~= nil then table.insert(run.origin.writes, copy_write(copier, target, entries)) end
  end
end

---@param run corort.Run
---@param outer corort.Run[]
---@param entries table<any, corort.LogEntry[]>
---@param value any What the top level has returned.
return function(run, outer, entries, value)
  local origin, unread = run.origin, {}
  ---@type corort.Copier
  local copier = {
    run = run, outer = outer, entries = entries, newer = live.newer_than(run.marker), modules = {}, unread = unread,
  }
  for _, module in next, package.loaded do
    if IS_OBJECT[type(module)] and not rawequal(module, value) then copier.modules[module] = true end
  end
  sift_found(copier)
  origin.value = copy(copier, value)
  for _, closure in ipairs(origin.closures) do
    for _, cell in ipairs(closure) do copy_cell(copier, cell, "?") end
  end
  copy_writes(copier)
  for _, start in ipairs(origin.starts) do start.arguments = copy_values(copier, start.arguments) end
  while unread[1] ~= nil do read(copier, table.remove(unread)) end
  for _, start in ipairs(origin.starts) do start.effects = start.effects and sift_effects(copier, start.effects) end
end
