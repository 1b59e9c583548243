-- Tells of the progress that a patch may have cut off by a rename. Either a whole file is gone, or a field or a
-- top-level local that the game has changed is, and a new one of the same type stands beside it.
---@type corort, corort.Tools
local _, tools = ...
local _ENV = tools.require "live.standard"

local files, origins, outline = tools.require "live.files", tools.require "live.origins", tools.require "live.outline"
local objects, real, same = origins.objects, origins.real, origins.same

local FILE_IS_GONE = "this file is gone, and what the game had changed in its data is left behind"
local STARTS_AFRESH = "'%s' starts afresh; if that is a new name for '%s', its progress is left behind"

---The slots of one table, or the locals of one file, by name: as each version makes them, and as the game has them.
---@alias corort.Slots { old: table, new: table, now: table }

---@param record corort.Record
---@return boolean
local function has_other_contents(record)
  local object = objects[record]
  if object and record.kind == "cell" then
    return not same(origins.or_nil(real(record.fields[origins.VALUE])), origins.or_nil(object()))
  end
  for key, value in next, record.kind == "table" and object or {} do
    local made = record.fields[origins.records[key] or key]
    if made == nil and record.list then made = record.list[key] end
    if not same(real(made), value) then return true end
  end
  return false
end

---@param pairs corort.Pairs
---@param base any A copy.
---@param now any
---@return boolean
local function has_changed(pairs, base, now)
  if not same(real(base), now) then return now ~= nil end
  return origins.is_record(base) and not pairs.to_new[base] and has_other_contents(base)
end

---@param copy any
---@return string
local function type_of(copy) return origins.is_record(copy) and copy.kind or type(real(copy)) end

---@param pairs corort.Pairs
---@param slots corort.Slots
---@param tell fun(old_name: string, new_name: string)
local function compare(pairs, slots, tell)
  for old_name, base in next, slots.old do
    local is_gone = type(old_name) == "string" and slots.new[old_name] == nil
    if is_gone and type_of(base) ~= "function" and has_changed(pairs, base, rawget(slots.now, old_name)) then
      for _, name in ipairs(files.sorted_keys(slots.new)) do
        if slots.old[name] == nil and type_of(slots.new[name]) == type_of(base) then
          tell(old_name, name)
          break
        end
      end
    end
  end
end

---Returns the line at which a top level first sets a name.
---@param top_level corort.Function
---@param name string
---@return integer
local function line_of(top_level, name)
  for _, variable in ipairs(outline.read(top_level).locals) do
    if variable.name == name then return outline.line_at(top_level, variable.start - 1) end
  end
  for _, instruction in ipairs(top_level.code.instructions) do
    local is_store = instruction.op == "SETFIELD" or instruction.op == "SETTABUP"
    if is_store and top_level.code.constants[instruction.b] == name then return instruction.line end
  end
  return 1
end

---@param pairs corort.Pairs
---@param step corort.ReplayStep
---@param tell fun(old_name: string, new_name: string)
local function compare_runs(pairs, step, tell)
  local locals, old_writes = { old = {}, new = {}, now = {} }, {}
  for _, old in ipairs(step.old.records) do
    local new, object = pairs.to_new[old], objects[old]
    if object and old.kind == "table" and new then
      compare(pairs, { old = old.fields, new = new.fields, now = object }, tell)
    elseif object and old.kind == "cell" and old.name and not new then
      locals.old[old.name], locals.now[old.name] = old.fields[origins.VALUE], object()
    end
  end
  for _, new in ipairs(step.new.records) do
    local is_new_local = new.kind == "cell" and new.name and not pairs.to_old[new]
    if is_new_local then locals.new[new.name] = new.fields[origins.VALUE] end
  end
  compare(pairs, locals, tell)
  for _, write in ipairs(step.old.writes) do old_writes[write.target] = write end
  for _, new in ipairs(step.new.writes) do
    local old = old_writes[pairs:real(new.target)]
    if old and type(old.target) == "table" then
      compare(pairs, { old = old.after, new = new.after, now = old.target --[[@as table]] }, tell)
    end
  end
end

---@param update corort.Update
---@param pairs corort.Pairs
return function(update, pairs)
  for _, step in ipairs(update.steps) do
    local rerun = step.rerun
    if step.instance and rerun and rerun.line.is_gone then
      for _, record in ipairs(step.old.records) do
        if has_other_contents(record) then update:note(rerun.line.source, 1, FILE_IS_GONE) end
      end
    elseif step.instance and rerun then
      compare_runs(pairs, step, function(old_name, name)
        local line = line_of(update.code:outline(rerun.version)[1], name)
        update:note(rerun.line.source, line, STARTS_AFRESH:format(name, old_name))
      end)
    end
  end
end
