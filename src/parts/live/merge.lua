-- Merges what new top levels have made into the running game. Each slot has three versions: as the old file made it
-- (the base), as it is now, and as the new file makes it. If the game has left it at the base, it takes the new value.
--
-- First the records of the two runs are paired (likeness.lua), and the old object of each pair stands for both. Then
-- the changes are worked out. Nothing is written here.
---@type corort, corort.Tools
local _, tools = ...
local _ENV = tools.require "live.standard"

local files, origins, outline = tools.require "live.files", tools.require "live.origins", tools.require "live.outline"

local NIL, VALUE, objects, records = origins.NIL, origins.VALUE, origins.objects, origins.records
local is_record, or_nil, same = origins.is_record, origins.or_nil, origins.same

---One step of the game's start-up, in the order of the loads. A file that was not run again has the same origin twice.
---@class corort.MergeStep
---@field old corort.Origin?
---@field new corort.Origin
---@field counts table<string, integer>? If either run used chance: how the edit changed the file's literals.
---@field top_level corort.Function? The new code of a file that has run again.

---@class corort.Change
---@field target table|corort.Cell
---@field key any
---@field value any
---@field is_raw boolean? The target is the engine's own, so NIL is stored as it is.

---All that is known of one object that the merge may change.
---@class corort.Target
---@field object table|corort.Cell
---@field old corort.Record?
---@field new corort.Record?
---@field writes { old: corort.Write?, new: corort.Write?, step: corort.MergeStep }[]
---@field counts table<string, integer>?
---@field may_change boolean? A file that was run again has made it differently, or has written to it.

---The slots that keep what chance made the first time, with their file's `counts`. The key ALL stands for a list.
---@alias corort.Refusals table<any, table<any, table<string, integer>>>

---@class corort.Merge
---@field refused corort.Refusals
---@field pairs corort.Pairs
---@field changes corort.Change[]
---@field clashes table<corort.MergeStep, true> The files that now give out numbers which the game has given out too.

---@param merge corort.Merge
---@param target table|corort.Cell
---@param key any
---@param value any
local function change(merge, target, key, value)
  table.insert(merge.changes, { target = target, key = key, value = value })
end

---@param merge corort.Merge
---@param target table|corort.Cell
---@param key any
---@param counts table<string, integer>?
local function refuse(merge, target, key, counts)
  merge.refused[target] = merge.refused[target] or {}
  merge.refused[target][key] = counts
end

---What a run that used chance has made is the game's, but for what the edit plainly changed.
---@param counts table<string, integer>?
---@param name any
---@param base any
---@param new any
---@return boolean
local function is_edit(counts, name, base, new)
  if not counts then return true end
  local key = outline.text_of(name)
  if rawequal(new, NIL) then return (counts[key] or 0) < 0 end
  if rawequal(base, NIL) and (counts[key] or 0) > 0 then return true end
  if is_record(new) then return new.kind == "function" end
  if type(new) == "table" or type(new) == "userdata" then return false end
  local count = counts[key .. "=" .. outline.text_of(new)]
  if not count or count > 0 then return count ~= nil end
  -- The same edit may have taken the new literal away elsewhere, but then the old one has gone from here.
  return type(base) ~= "table" and (counts[key .. "=" .. outline.text_of(base)] or 0) < 0
end

-- Fields

---@class corort.Slot
---@field key any
---@field base any
---@field new any
---@field counts table<string, integer>?

---Returns what a slot held before a run wrote to it, unless the runs that made its object tell more.
---@param target corort.Target
---@param write corort.Write
---@param key any
---@return any
local function found_by(target, write, key)
  if target.old then return NIL end
  return or_nil(write.before[origins.real(key)])
end

---Returns what the files have made of a slot that a top level sets for the first time. What that run found there may
---be the game's progress. But a run that has read the slot builds on it, and so may a library that it calls.
---@param object any
---@param step corort.MergeStep
---@param key any
---@param found any
---@return any
local function made_by_files(object, step, key, found)
  local record, read = records[object], step.new.found
  local is_assigned = type(key) == "string" and step.top_level and step.top_level.counts[outline.text_of(key)]
  -- Nothing tells what a host has made from what the game has, but functions are most likely the host's.
  local is_global = rawequal(object, package.loaded._G) and type(found) ~= "function"
  local made = or_nil(record and origins.real(record.fields[key]))
  if not is_assigned or not (record or is_global) or same(made, found) then return found end
  for i = 1, read.n, 3 do
    if rawequal(read[i], object) and rawequal(read[i + 1], key) then return found end
  end
  for instance in next, files.instances do
    for _, write in ipairs(instance.origin.writes) do
      if rawequal(write.target, object) and same(origins.real(write.after[key]), found) then return found end
    end
  end
  return made
end

---Returns the slots that any run has set, by the identity of their keys.
---@param merge corort.Merge
---@param target corort.Target
---@return table<any, corort.Slot>
local function slots_of(merge, target)
  local pairs, slots = merge.pairs, {}
  ---@param key any
  ---@param found any What the slot held before any run.
  ---@return corort.Slot
  local function slot_for(key, found)
    local identity = pairs:identity(key)
    slots[identity] = slots[identity] or { key = key, base = found, new = found, counts = target.counts }
    return slots[identity]
  end
  if target.old and target.new then
    local old_fields, new_fields = pairs.contents(target.old, target.new)
    for key, value in next, old_fields do slot_for(key, NIL).base = value end
    for key, value in next, new_fields do
      local slot = slot_for(key, NIL)
      slot.key, slot.new = key, value
    end
  end
  for _, writes in ipairs(target.writes) do
    local old, new = writes.old, writes.new
    for key, value in next, old and old.after or {} do
      local slot = slot_for(key, found_by(target, old, key))
      -- The next replay undoes the write of a file that has not run again, and must then show the new value.
      if old == new and not is_record(key) and not same(pairs:identity(slot.base), pairs:identity(slot.new)) then
        local before = or_nil(pairs:real(slot.new))
        table.insert(merge.changes, { target = old.before, key = key, value = before, is_raw = true })
      end
      slot.base, slot.counts = value, writes.step.counts
    end
    for key, value in next, new and new.after or {} do
      local found = found_by(target, new, key)
      if not target.old and not slots[key] then found = made_by_files(target.object, writes.step, key, found) end
      local slot = slot_for(key, found)
      slot.key, slot.new, slot.counts = key, value, writes.step.counts
    end
  end
  return slots
end

---Notes the files that count further in a slot than they did, if that numbers what they add to a list.
---@param merge corort.Merge
---@param target corort.Target
---@param key any
local function note_clashes(merge, target, key)
  for _, writes in ipairs(target.writes) do
    local found, count = writes.new and writes.new.before[key], writes.new and writes.new.after[key]
    local old_count = writes.old and writes.old.after[key] or found
    local are_numbers = type(found) == "number" and type(count) == "number" and type(old_count) == "number"
    for _, write in ipairs(are_numbers and count > math.max(found, old_count) and writes.step.new.writes or {}) do
      local is_appended = write.from and write.from - found <= 1 and #write.tail_after == count - found
      if is_appended or write.after[count] or write.after[count - 1] then merge.clashes[writes.step] = true end
    end
  end
end

---@param merge corort.Merge
---@param target corort.Target
local function merge_fields(merge, target)
  local pairs, object = merge.pairs, target.object
  local name_of_local = type(object) == "function" and "local " .. (target.new and target.new.name or VALUE)
  for identity, slot in next, slots_of(merge, target) do
    local base, key = pairs:identity(slot.base), pairs:real(slot.key)
    if key ~= nil and not same(base, pairs:identity(slot.new)) then
      if not is_edit(slot.counts, name_of_local or slot.key, slot.base, slot.new) then
        refuse(merge, object, key, slot.counts)
      elseif same(base, or_nil(origins.get(object, identity))) then
        change(merge, object, key, pairs:real(slot.new))
      else
        note_clashes(merge, target, key)
      end
    end
  end
end

-- Lists

---@param list table
---@param most number
---@return any[]
local function elements_of(list, most)
  local elements = {}
  while #elements < most and rawget(list, #elements + 1) ~= nil do
    elements[#elements + 1] = rawget(list, #elements + 1)
  end
  return elements
end

---Returns the positions of the elements that a write has added to its list.
---@param pairs corort.Pairs
---@param write corort.Write?
---@return integer[] added
---@return table<any, integer> removed How often it took each element out.
local function additions_of(pairs, write)
  local added, before = {}, {}
  for _, value in ipairs(write and write.tail_before or {}) do
    local identity = pairs:identity(value)
    if identity == identity then before[identity] = (before[identity] or 0) + 1 end
  end
  for position, value in ipairs(write and write.tail_after or {}) do
    local identity = pairs:identity(value)
    if (before[identity] or 0) > 0 then before[identity] = before[identity] - 1 else added[#added + 1] = position end
  end
  return added, before
end

---@param pairs corort.Pairs
---@param a any[]
---@param b any[]
---@return boolean
local function are_same_lists(pairs, a, b)
  for i = 1, math.max(#a, #b) do
    if not same(pairs:identity(a[i]), pairs:identity(b[i])) then return false end
  end
  return true
end

---Returns the positions at which the game has put something else, or nil if it has changed the length or the order.
---@param pairs corort.Pairs
---@param base any[]
---@param now any[]
---@return table<integer, true>?
local function find_overwritten(pairs, base, now)
  if #now ~= #base then return nil end
  local overwritten, displaced = {}, {}
  for i, value in ipairs(base) do
    local identity = pairs:identity(value)
    if not same(identity, now[i]) then overwritten[i] = true end
    if overwritten[i] and identity == identity then displaced[identity] = true end
  end
  for i in next, overwritten do
    if displaced[now[i]] then return nil end
  end
  return overwritten
end

---Returns the elements of a list, apart from those that other files have added, and then those. It stops once it is
---clear that there are more than `length` of the first kind.
---@param pairs corort.Pairs
---@param target corort.Target
---@param length integer
---@return any[] own
---@return any[] others
local function part_list(pairs, target, length)
  local added, total = {}, 0
  for _, writes in ipairs(target.writes) do
    for _, position in ipairs((additions_of(pairs, writes.old))) do
      local identity = pairs:identity(writes.old.tail_after[position])
      if identity == identity then added[identity], total = (added[identity] or 0) + 1, total + 1 end
    end
  end
  local all, is_other, excess = elements_of(target.object --[[@as table]], length + total + 1), {}, 0
  for i = #all, 1, -1 do
    if #all - excess > length and (added[all[i]] or 0) > 0 then
      added[all[i]], is_other[i], excess = added[all[i]] - 1, true, excess + 1
    end
  end
  local own, others = {}, {}
  for i, value in ipairs(all) do table.insert(is_other[i] and others or own, value) end
  return own, others
end

---Returns the merged elements of a list that both versions make, or nil if it is to stay as it is. What other files
---have added does not make the list the game's, and goes back at its end.
---@param pairs corort.Pairs
---@param target corort.Target
---@return any[]?
local function merge_own_list(pairs, target)
  local counts, _, _, base, new = target.counts, pairs.contents(target.old, target.new)
  if are_same_lists(pairs, base, new) then return nil end
  local now, others = part_list(pairs, target, #base)
  local overwritten = find_overwritten(pairs, base, now)
  if not overwritten then return nil end
  local merged, to_new, to_old = {}, pairs:align(base, new, counts ~= nil)
  for j, value in ipairs(new) do
    local i = to_old[j]
    local is_kept = i and (overwritten[i] or same(pairs:identity(base[i]), pairs:identity(value)))
    if not is_kept and is_edit(counts, "[]", base[i] or false, value) then
      merged[j] = pairs:real(value)
    elseif i then
      merged[j] = now[i]
    else
      return nil -- Chance has added an element.
    end
  end
  for i, value in ipairs(base) do
    local is_by_chance = counts and not to_new[i] and (counts['"[]"=' .. outline.text_of(value)] or 0) >= 0
    if is_by_chance then return nil end
  end
  return table.move(others, 1, #others, #merged + 1, merged)
end

---@param list any[]
---@param value any
---@param from integer Where to look first.
---@return integer?
local function find(list, value, from)
  for i = 0, #list - 1 do
    local position = (math.min(from, #list) - 1 + i) % #list + 1
    if same(list[position], value) then return position end
  end
end

---Gives a list back what only the old run took out of it, and takes out what only the new one does.
---@param pairs corort.Pairs
---@param list any[]
---@param old corort.Write?
---@param old_removed table<any, integer>
---@param removed table<any, integer>
local function merge_removals(pairs, list, old, old_removed, removed)
  local at = old and old.from or 1
  for _, value in ipairs(old and old.tail_before or {}) do
    if (old_removed[value] or 0) > (removed[value] or 0) and not pairs.free[records[value]] then
      old_removed[value] = old_removed[value] - 1
      table.insert(list, math.min(at, #list + 1), value)
    end
    at = at + 1
  end
  for identity, count in next, removed do
    local position = count > (old_removed[identity] or 0) and find(list, identity, 1)
    if position then table.remove(list, position) end
  end
end

---Puts the elements that both runs have written in the new run's order, unless the game has changed their order.
---@param pairs corort.Pairs
---@param list any[]
---@param old corort.Write
---@param new corort.Write
local function merge_order(pairs, list, old, new)
  local ranks, positions = {}, {}
  -- What only the new run has moved, as a sort does, stood before all that the old one wrote.
  for k, tail in ipairs { new.tail_before, old.tail_after } do
    for i, value in ipairs(tail) do
      local goes_by_position = type(value) == "number" or type(value) == "boolean"
      if not goes_by_position then ranks[pairs:identity(value)] = k == 1 and i - #tail or i end
    end
  end
  for position, value in ipairs(list) do
    if ranks[value] then positions[value] = positions[value] == nil and position end
  end
  local values, places = {}, {}
  for _, value in ipairs(new.tail_after) do
    local identity = pairs:identity(value)
    if positions[identity] then
      values[#values + 1], places[#places + 1], positions[identity] = identity, positions[identity], nil
    end
  end
  table.sort(places)
  for i = 2, #places do
    if ranks[list[places[i]]] < ranks[list[places[i - 1]]] then return end
  end
  for i, place in ipairs(places) do list[place] = values[i] end
end

---Changes `list` from what the old run added to it to what the new one adds. The rest keeps its order.
---@param pairs corort.Pairs
---@param list any[]
---@param old corort.Write?
---@param new corort.Write?
local function merge_additions(pairs, list, old, new)
  if old and new then merge_order(pairs, list, old, new) end
  local base, values = {}, {}
  local old_positions, old_removed = additions_of(pairs, old)
  local positions, removed = additions_of(pairs, new)
  for i, position in ipairs(old_positions) do base[i] = old and old.tail_after[position] end
  for j, position in ipairs(positions) do values[j] = new and new.tail_after[position] end
  local to_new, to_old = pairs:align(base, values, false)
  local at = old and old.from or new and new.from or 1
  for i, value in ipairs(base) do
    local position = not to_new[i] and find(list, pairs:identity(value), at)
    if position then table.remove(list, position) end
  end
  merge_removals(pairs, list, old, old_removed, removed)
  for j, value in ipairs(values) do
    local i = to_old[j]
    local position = i and find(list, pairs:identity(base[i]), at)
    if position then
      list[position], at = pairs:real(value), position + 1
    elseif not i then
      local neighbour = new and new.tail_after[positions[j] - 1]
      local previous = neighbour ~= nil and find(list, pairs:identity(neighbour), at - 1)
      at = previous and previous + 1 or math.min(at, #list + 1)
      table.insert(list, at, pairs:real(value))
      at = at + 1
    end
  end
end

---Returns whether the edit has changed what a file adds to another's list, or takes from it.
---@param pairs corort.Pairs
---@param old corort.Write?
---@param new corort.Write?
---@param by_chance boolean
---@return boolean
local function has_other_tail(pairs, old, new, by_chance)
  if old == new or not (old and old.from or new and new.from) then return false end
  if not old or not new then return true end
  return not by_chance and not are_same_lists(pairs, old.tail_after, new.tail_after)
end

---@param merge corort.Merge
---@param target corort.Target
local function merge_list(merge, target)
  local pairs, object = merge.pairs, target.object --[[@as table]]
  local merged = target.old and merge_own_list(pairs, target)
  if target.counts and not are_same_lists(pairs, merged or target.old.list or {}, target.new.list or {}) then
    refuse(merge, object, origins.ALL, target.counts)
  end
  for _, writes in ipairs(target.writes) do
    if has_other_tail(pairs, writes.old, writes.new, writes.step.counts ~= nil) then
      merged = merged or elements_of(object, math.huge)
      merge_additions(pairs, merged, writes.old, writes.new)
    end
  end
  if not merged then return end
  local position = 1
  while merged[position] ~= nil or rawget(object, position) ~= nil do
    if not same(merged[position], rawget(object, position)) then change(merge, object, position, merged[position]) end
    position = position + 1
  end
end

-- The whole merge

---@param pairs corort.Pairs
---@param old table<any, any>?
---@param new table<any, any>?
---@return boolean
local function are_same_slots(pairs, old, new)
  if not old or not new then return old == new end
  local to_new = pairs.to_new
  for key, value in next, old do
    if not same(to_new[value] or value, new[key]) then return false end
  end
  for key in next, new do
    if old[key] == nil then return false end
  end
  return true
end

---@param pairs corort.Pairs
---@param old corort.Record
---@param new corort.Record
---@return boolean
local function are_same_records(pairs, old, new)
  return are_same_slots(pairs, old.fields, new.fields) and are_same_slots(pairs, old.list, new.list)
end

---Returns the objects whose records differ, and all that any run has written to.
---@param pairs corort.Pairs
---@param steps corort.MergeStep[]
---@return corort.Target[]
local function find_targets(pairs, steps)
  local by_object, targets, counts = {}, {}, {}
  for _, step in ipairs(steps) do counts[step.new.run] = step.counts end
  ---@param object any
  ---@return corort.Target
  local function target_for(object)
    if not by_object[object] then
      local new = pairs.to_new[records[object]]
      local target = { object = object, writes = {} }
      if new then target.old, target.new, target.counts = records[object], new, counts[new.run] end
      by_object[object], targets[#targets + 1] = target, target
    end
    return by_object[object]
  end
  for _, step in ipairs(steps) do
    for _, new in ipairs(step.old ~= step.new and step.new.records or {}) do
      local old = pairs.to_old[new]
      local has_slots = objects[old] ~= nil and (old.kind == "table" or old.kind == "cell")
      if has_slots and not are_same_records(pairs, old, new) then target_for(objects[old]).may_change = true end
    end
    for _, side in ipairs { "old", "new" } do
      for _, write in ipairs(step[side] and step[side].writes or {}) do
        local target = target_for(pairs:real(write.target))
        local writes = target.writes[#target.writes]
        if not writes or writes.step ~= step then
          writes = { step = step }
          table.insert(target.writes, writes)
        end
        writes[side], target.may_change = write, target.may_change or step.old ~= step.new
      end
    end
  end
  return targets
end

---Returns the changes that bring the game up to date. A list's come first, since a field may follow its last element.
---@param pairs corort.Pairs
---@param steps corort.MergeStep[]
---@return corort.Change[]
---@return corort.Refusals
---@return table<corort.MergeStep, true> clashes
return function(pairs, steps)
  local merge = { pairs = pairs, changes = {}, refused = {}, clashes = {} }
  for _, target in ipairs(find_targets(pairs, steps)) do
    if target.may_change and type(target.object) == "table" then merge_list(merge, target) end
    if target.may_change then merge_fields(merge, target) end
  end
  return merge.changes, merge.refused, merge.clashes
end
