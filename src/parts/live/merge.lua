-- Merges what new top levels have made into the running game. Each slot has three versions: as the old file made it
-- (the base), as it is now, and as the new file makes it. If the game has left it at the base, it takes the new value.
--
-- First the records of the two runs are paired (likeness.lua), and the old object of each pair stands for both. Then
-- the changes are worked out. Nothing is written here.
---@type corort, corort.Tools
local _, tools = ...

local origins, outline = tools.require "live.origins", tools.require "live.outline"

local NIL, VALUE, objects, is_record, same = origins.NIL, origins.VALUE, origins.objects, origins.is_record, origins.same

---One step of the game's start-up, in the order of the loads. A file that was not run again has the same origin twice.
---@class corort.MergeStep
---@field old corort.Origin?
---@field new corort.Origin
---@field counts table<string, integer>? If either run used chance: how the edit changed the file's literals.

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
---@field is_rewritten boolean? A file that was run again made it, or wrote to it.

---@class corort.Merge
---@field pairs corort.Pairs
---@field changes corort.Change[]

---@param merge corort.Merge
---@param target table|corort.Cell
---@param key any
---@param value any
local function change(merge, target, key, value) table.insert(merge.changes, { target = target, key = key, value = value }) end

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
  if rawequal(base, NIL) and (counts[key] or 0) > 0 or is_record(new) and new.kind == "function" then return true end
  return type(new) ~= "table" and type(new) ~= "userdata" and (counts[key .. "=" .. outline.text_of(new)] or 0) > 0
end

-- Fields

---@class corort.Slot
---@field key any
---@field base any
---@field new any
---@field counts table<string, integer>?

---Returns the slots that any run has set, by the identity of their keys.
---@param merge corort.Merge
---@param target corort.Target
---@param counts table<string, integer>?
---@return table<any, corort.Slot>
local function slots_of(merge, target, counts)
  local pairs, slots = merge.pairs, {}
  ---@param key any
  ---@param found any What the slot held before any run.
  ---@return corort.Slot
  local function slot_for(key, found)
    local identity = pairs:identity(key)
    slots[identity] = slots[identity] or { key = key, base = found, new = found, counts = counts }
    return slots[identity]
  end
  ---@param write corort.Write
  ---@param key any
  ---@return any
  local function found_by(write, key)
    if target.old then return NIL end
    if is_record(key) then key = objects[key] end
    local before = write.before[key]
    if before == nil then return NIL end
    return before
  end
  if target.old and target.new then
    for key, value in next, target.old.fields do slot_for(key, NIL).base = value end
    for key, value in next, target.new.fields do
      local slot = slot_for(key, NIL)
      slot.key, slot.new = key, value
    end
  end
  for _, writes in ipairs(target.writes) do
    for key, value in next, writes.old and writes.old.after or {} do
      local slot = slot_for(key, found_by(writes.old, key))
      -- A file that is not run again would now find something else there, and must put that back if it stops writing.
      if writes.old == writes.new and not is_record(key) and not same(pairs:identity(slot.base), pairs:identity(slot.new)) then
        local real = pairs:real(slot.new)
        table.insert(merge.changes, { target = writes.old.before, key = key, value = origins.or_nil(real), is_raw = true })
      end
      slot.base, slot.counts = value, writes.step.counts
    end
    for key, value in next, writes.new and writes.new.after or {} do
      local slot = slot_for(key, found_by(writes.new, key))
      slot.key, slot.new, slot.counts = key, value, writes.step.counts
    end
  end
  return slots
end

---@param merge corort.Merge
---@param target corort.Target
---@param counts table<string, integer>?
local function merge_fields(merge, target, counts)
  local pairs, object = merge.pairs, target.object
  for identity, slot in next, slots_of(merge, target, counts) do
    local base = pairs:identity(slot.base)
    if not same(base, pairs:identity(slot.new)) then
      local now = origins.get(object, identity)
      if now == nil then now = NIL end
      local name = type(object) == "function" and "local " .. (target.new and target.new.name or VALUE) or slot.key
      local key = pairs:real(slot.key)
      if same(now, base) and key ~= nil and is_edit(slot.counts, name, slot.base, slot.new) then
        change(merge, object, key, pairs:real(slot.new))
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
  while #elements < most and rawget(list, #elements + 1) ~= nil do elements[#elements + 1] = rawget(list, #elements + 1) end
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

---Returns the merged elements of a list that both versions make, or nil if it is to stay as it is.
---@param merge corort.Merge
---@param target corort.Target
---@param counts table<string, integer>?
---@return any[]?
local function merge_own_list(merge, target, counts)
  local pairs, base, new = merge.pairs, target.old.list or {}, target.new.list or {}
  if are_same_lists(pairs, base, new) then return nil end
  -- What other files have added does not make the list the game's, and goes back at its end.
  local expected, total = {}, 0
  for _, writes in ipairs(target.writes) do
    for _, position in ipairs((additions_of(pairs, writes.old))) do
      local identity = pairs:identity(writes.old.tail_after[position])
      if identity == identity then expected[identity], total = (expected[identity] or 0) + 1, total + 1 end
    end
  end
  local now, others = elements_of(target.object --[[@as table]], #base + total + 1), {}
  for i = #now, 1, -1 do
    if #now > #base and (expected[now[i]] or 0) > 0 then
      expected[now[i]] = expected[now[i]] - 1
      table.insert(others, 1, table.remove(now, i))
    end
  end
  local overwritten = find_overwritten(pairs, base, now)
  if not overwritten then return nil end
  local alignment, merged = pairs:align(base, new, counts ~= nil), {}
  for j, value in ipairs(new) do
    local i = alignment.to_old[j]
    local stays = i and (overwritten[i] or same(pairs:identity(base[i]), pairs:identity(value)))
    if not stays and not is_edit(counts, "[]", i and base[i] or false, value) then
      if not i then return nil end
      stays = true
    end
    if stays then merged[j] = now[i] else merged[j] = pairs:real(value) end
  end
  for i, value in ipairs(counts and base or {}) do
    if not alignment.to_new[i] and (counts['"[]"=' .. outline.text_of(value)] or 0) >= 0 then return nil end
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

---Changes `list` from what the old run added to it to what the new one adds. The rest keeps its order.
---@param pairs corort.Pairs
---@param list any[]
---@param old corort.Write?
---@param new corort.Write?
local function merge_additions(pairs, list, old, new)
  local base, values = {}, {}
  local old_positions, old_removed = additions_of(pairs, old)
  local positions, removed = additions_of(pairs, new)
  for i, position in ipairs(old_positions) do base[i] = old and old.tail_after[position] end
  for j, position in ipairs(positions) do values[j] = new and new.tail_after[position] end
  local alignment, at = pairs:align(base, values, false), old and old.from or new and new.from or 1
  for i, value in ipairs(base) do
    local position = not alignment.to_new[i] and find(list, pairs:identity(value), at)
    if position then table.remove(list, position) end
  end
  for identity, count in next, removed do
    local position = count > (old_removed[identity] or 0) and find(list, identity, 1)
    if position then table.remove(list, position) end
  end
  for j, value in ipairs(values) do
    local i = alignment.to_old[j]
    local position = i and find(list, pairs:identity(base[i]), at)
    if position then
      list[position], at = pairs:real(value), position + 1
    elseif not i then
      local previous = new and positions[j] > 1 and find(list, pairs:identity(new.tail_after[positions[j] - 1]), at - 1)
      at = previous and previous + 1 or math.min(at, #list + 1)
      table.insert(list, at, pairs:real(value))
      at = at + 1
    end
  end
end

---@param merge corort.Merge
---@param target corort.Target
---@param counts table<string, integer>?
local function merge_list(merge, target, counts)
  local pairs, object = merge.pairs, target.object --[[@as table]]
  local merged = target.old and merge_own_list(merge, target, counts)
  for _, writes in ipairs(target.writes) do
    local old, new = writes.old, writes.new
    local differs = old ~= new and not (old and new and are_same_lists(pairs, old.tail_after, new.tail_after))
    if differs and (old and old.from or new and new.from) and not (writes.step.counts and old and new) then
      merged = merged or elements_of(object, math.huge)
      merge_additions(pairs, merged, old, new)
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
---@param steps corort.MergeStep[]
---@return corort.Target[]
local function find_targets(pairs, steps)
  local by_object, targets = {}, {}
  ---@param object any
  ---@return corort.Target
  local function target_for(object)
    if not by_object[object] then
      by_object[object] = { object = object, writes = {} }
      targets[#targets + 1] = by_object[object]
    end
    return by_object[object]
  end
  for _, step in ipairs(steps) do
    for _, new in ipairs(step.old ~= step.new and step.new.records or {}) do
      local old = pairs.to_old[new]
      if old and objects[old] ~= nil and (old.kind == "table" or old.kind == "cell") then
        local target = target_for(objects[old])
        target.old, target.new, target.is_rewritten, target.counts = old, new, true, step.counts
      end
    end
    for _, side in ipairs { "old", "new" } do
      for _, write in ipairs(step[side] and step[side].writes or {}) do
        local target = target_for(pairs:real(write.target))
        local writes = target.writes[#target.writes]
        if not writes or writes.step ~= step then
          writes = { step = step }
          table.insert(target.writes, writes)
        end
        writes[side], target.is_rewritten = write, target.is_rewritten or step.old ~= step.new
      end
    end
  end
  return targets
end

---Returns the changes that bring the game up to date. A list's come first, since a field may follow its last element.
---@param pairs corort.Pairs
---@param steps corort.MergeStep[]
---@return corort.Change[]
return function(pairs, steps)
  local merge = { pairs = pairs, changes = {} }
  for _, target in ipairs(find_targets(pairs, steps)) do
    if target.is_rewritten and type(target.object) == "table" then merge_list(merge, target, target.counts) end
    if target.is_rewritten then merge_fields(merge, target, target.counts) end
  end
  return merge.changes
end
