-- Pairs the objects that an old run of a top level made with those of a new run.
--
-- The search goes through both at once, from what the runs returned, declared and wrote. Two objects under the same
-- key are a pair if nothing else holds either, or if each is the only one made for the same name. Otherwise they are
-- only candidates, since the edit may have changed which object a slot holds:
--
--     M.states = { idle = {}, run = {} }       M.states = { idle = {}, run = {} }
--     M.first = M.states.idle                  M.first = M.states.run
--
-- The candidates are decided last, the most alike first. The elements of lists, and keys that are objects, are
-- paired by how alike they are. Closures of one function are told apart by the values that they were made with.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...
local _ENV = tools.require "live.standard"

local align, origins, outline = tools.require "live.align", tools.require "live.origins", tools.require "live.outline"

local objects, records, is_record, same = origins.objects, origins.records, origins.is_record, origins.same
local NAMING_FIELDS = { "id", "key", "name" }
local DEEPEST_COMPARISON, DEEPEST_PRINT, DEEPEST_MARKS = 100, 3, 2
local EMPTY = {}
local next, rawequal, type = next, rawequal, type

---What shows of a table, as texts that do not depend on the run.
---@class corort.Print
---@field slots table<string, number> A text for each slot, and how much it says about the table.
---@field weight number The sum of those.
---@field whole string All the texts as one.
---@field name string? That of a field such as `id`.

---What tells a closure, coroutine or signal from others like it: the values that it was made with.
---@class corort.Marks
---@field whole string A hash of them all.
---@field telling string One of the strings and functions alone, which an edit changes less often than numbers.

---@class corort.Pairs
---@field to_old table<corort.Record, corort.Record>
---@field to_new table<corort.Record, corort.Record>
---@field side table<table, "old"|"new"> The runs that are being paired.
---@field free table<any, "old"|"new"> The side of each of their records that has no partner yet.
---@field birthplaces table<corort.Record, string> The name that each was made for, if it is the only one in its file.
---@field code_of fun(fn: function): any Gives the same for two functions that are versions of one another.
---@field compared table<corort.Record, corort.Record> The pairs that the present comparison has met.
---@field unread corort.Record[]
---@field candidates { old: corort.Record, new: corort.Record, score: number, order: integer }[]
---@field prints table<corort.Record, corort.Print>
---@field marks table<integer, table<corort.Record, corort.Marks>> By depth.
---@field declared table<corort.Record, true> The cells of the top-level locals, which all closures share.
local Pairs = {}
Pairs.__index = Pairs

---Returns the same for a value of either run and for the game's own. For an object that is gone, that is its record.
---@param value any
---@return any
function Pairs:identity(value)
  local kind = type(value)
  if kind ~= "table" and kind ~= "function" and kind ~= "userdata" and kind ~= "thread" then return value end
  local record = self.to_old[records[value]]
  if is_record(value) then record = self.to_old[value] or value end
  if not record then return value end
  return objects[record] or record
end

---Returns what the game is to hold for a value of either run.
---@param value any
---@return any
function Pairs:real(value)
  if rawequal(value, origins.NIL) then return nil end
  local identity = self:identity(value)
  if is_record(identity) then return origins.real(value) end
  return identity
end

---Returns whether these are an old record and a new one of the same kind, neither of which has a partner yet.
---@param a any
---@param b any
---@return boolean
function Pairs:are_free(a, b)
  return self.free[a] == "old" and self.free[b] == "new" and a.kind == b.kind
end

---Returns the fields of a record together with its elements.
---@param record corort.Record
---@return table<any, any>
local function all_slots(record)
  local slots = table.move(record.list or EMPTY, 1, #(record.list or EMPTY), 1, {})
  for key, value in next, record.fields do slots[key] = value end
  return slots
end

---Returns the fields of two versions of an object, and their lists. If either has gaps, all slots count as fields.
---@param a corort.Record
---@param b corort.Record
---@return table<any, any> old_fields
---@return table<any, any> new_fields
---@return any[] old_list
---@return any[] new_list
function Pairs.contents(a, b)
  if a.is_sparse or b.is_sparse then return all_slots(a), all_slots(b), EMPTY, EMPTY end
  return a.fields, b.fields, a.list or EMPTY, b.list or EMPTY
end

-- Comparing

---@param texts string[]
---@return string hash Empty if the texts are.
local function hash_of(texts)
  table.sort(texts)
  local text = table.concat(texts)
  return text ~= "" and live.hash(text) or text
end

---Returns the type of a signal or a channel, which keep their identity whatever their options.
---@param value any
---@return string?
local function event_type(value)
  local metatable = type(value) == "userdata" and getmetatable(value)
  local name = type(metatable) == "table" and rawget(metatable, "__name")
  if name == "corort.signal" or name == "corort.channel" then return name end
end

---Returns whether two records may be versions of one object.
---@param a corort.Record
---@param b corort.Record
---@param depth integer
---@return boolean
function Pairs:may_pair(a, b, depth)
  if a.kind == "function" then return not objects[a] or self.code_of(objects[a]) == self.code_of(objects[b]) end
  if a.kind ~= "opaque" then return true end
  if event_type(objects[b]) and event_type(objects[a]) == event_type(objects[b]) then return true end
  return self:are_equal_lists(a.maker, b.maker, depth)
end

---Returns whether two values are the same, or are new objects with the same contents.
---@param a any
---@param b any
---@param depth integer
---@return boolean
function Pairs:are_equal(a, b, depth)
  if same(self:identity(a), self:identity(b)) then return true end
  if depth > DEEPEST_COMPARISON or not self:are_free(a, b) then return false end
  -- Any difference ends the whole comparison, so a pair that is met again may count as equal.
  if depth == 0 then self.compared = {} end
  if self.compared[a] then return self.compared[a] == b end
  self.compared[a] = b
  if not self:may_pair(a, b, depth + 1) then return false end
  if a.kind ~= "table" then return true end
  for key, value in next, a.fields do
    if not self:are_equal(value, b.fields[key], depth + 1) then return false end
  end
  for key in next, b.fields do
    if a.fields[key] == nil then return false end
  end
  return self:are_equal_lists(a.list or EMPTY, b.list or EMPTY, depth + 1)
end

---@param a { n: integer?, [integer]: any }
---@param b { n: integer?, [integer]: any }
---@param depth integer
---@return boolean
function Pairs:are_equal_lists(a, b, depth)
  for i = 1, math.max(a.n or #a, b.n or #b) do
    if not self:are_equal(a[i], b[i], depth) then return false end
  end
  return true
end

---Returns a text for a value that does not depend on the run, or nil for an object that has none.
---@param value any
---@return string?
function Pairs:text_of(value)
  if is_record(value) then
    if value.kind == "function" and objects[value] then return ("%p"):format(self.code_of(objects[value])) end
    if self.side[value.run] then return nil end
  end
  local kind = type(value)
  if kind == "string" or kind == "number" or kind == "boolean" then return outline.text_of(value) end
  return ("%p"):format(self:identity(value))
end

---Returns the marks of a closure or an opaque object, or of a table that one was made with.
---@param record corort.Record
---@param depth integer? How many levels of the objects that it holds are to show.
---@return corort.Marks
function Pairs:marks_of(record, depth)
  depth = depth or DEEPEST_MARKS
  self.marks[depth] = self.marks[depth] or {}
  if self.marks[depth][record] then return self.marks[depth][record] end
  local whole, telling = {}, {}
  for key, value in next, self.side[record.run] and (record.maker or all_slots(record)) or EMPTY do
    if record.kind == "function" then
      value = self.side[value.run] and not self.declared[value] and value.fields[origins.VALUE] or nil
    end
    -- All objects of a class have its metatable, which an edit is likely to change.
    if rawequal(key, origins.META) then value = nil end
    local inner = depth > 0 and value and is_record(value) and self:marks_of(value, depth - 1)
    local text = value ~= nil and self:text_of(value) or ""
    if inner or text ~= "" then
      whole[#whole + 1] = (self:text_of(key) or "") .. "=" .. text .. (inner and inner.whole or "")
      local is_telling = type(value) == "string" or is_record(value)
      if is_telling then telling[#telling + 1] = text .. (inner and inner.telling or "") end
    end
  end
  self.marks[depth][record] = { whole = hash_of(whole), telling = hash_of(telling) }
  return self.marks[depth][record]
end

---Returns whether a value is a table of either run that only one slot holds, and so a part of what holds it.
---@param value any
---@return boolean
function Pairs:is_part(value)
  return is_record(value) and value.kind == "table" and value.uses == 1 and self.side[value.run] ~= nil
end

---@param record corort.Record
---@param depth integer How many levels of its parts are to show.
---@return corort.Print
function Pairs:new_print(record, depth)
  local print, texts = { slots = {}, weight = 0 }, {}
  ---@param text string
  ---@param weight integer
  local function add(text, weight)
    print.slots[text], print.weight, texts[#texts + 1] = weight, print.weight + weight, text
  end
  for key, value in next, record.list and all_slots(record) or record.fields do
    local name = (self:text_of(key) or "?") .. "="
    local marks = is_record(value) and value.kind == "function" and self:marks_of(value)
    add(name .. (self:text_of(value) or "?"), (marks or type(value) == "string") and 3 or 1)
    if marks and marks.whole ~= "" then add(name .. marks.whole, 1) end
    if marks and marks.telling ~= "" then add(name .. marks.telling, 1) end
    if depth > 0 and self:is_part(value) then add(name .. live.hash(self:new_print(value, depth - 1).whole), 1) end
  end
  table.sort(texts)
  print.whole, print.name = table.concat(texts, ","), self:name_of(record)
  return print
end

---@param value any
---@return string?
function Pairs:name_of(value)
  for _, field in ipairs(is_record(value) and NAMING_FIELDS or EMPTY) do
    local name = value.fields[field] ~= nil and self:text_of(value.fields[field])
    if name then return name end
  end
end

---@param record corort.Record
---@return corort.Print
function Pairs:print_of(record)
  self.prints[record] = self.prints[record] or self:new_print(record, DEEPEST_PRINT)
  return self.prints[record]
end

---Returns whether two tables would have the same print, which is much quicker to tell than to make those.
---@param a corort.Record
---@param b corort.Record
---@param depth integer
---@return boolean
function Pairs:look_alike(a, b, depth)
  return self:slots_look_alike(a.fields, b.fields, depth) and self:slots_look_alike(a.list, b.list, depth)
end

---@param a any
---@param b any
---@param depth integer
---@return boolean
function Pairs:values_look_alike(a, b, depth)
  if not is_record(a) or not is_record(b) then return same(a, b) end
  if a.kind == "function" and b.kind == "function" then return self:likeness(a, b) == 1 end
  if depth > 0 and self:is_part(a) and self:is_part(b) then return self:look_alike(a, b, depth - 1) end
  return self:text_of(a) == self:text_of(b)
end

---@param old table<any, any>?
---@param new table<any, any>?
---@param depth integer
---@return boolean
function Pairs:slots_look_alike(old, new, depth)
  if not old or not new then return old == new end
  for key, a in next, old do
    local b = new[key]
    if not rawequal(a, b) and not self:values_look_alike(a, b, depth) then return false end
  end
  for key in next, new do
    if old[key] == nil then return false end
  end
  return true
end

---Returns a number from 0 to 1, or nil if the two are plainly different things.
---@param a corort.Record
---@param b corort.Record
---@return number?
function Pairs:likeness(a, b)
  if not self:may_pair(a, b, 0) then return nil end
  if a.kind ~= "table" then
    local old, new = self:marks_of(a), self:marks_of(b)
    return old.whole == new.whole and 1 or old.telling == new.telling and 0.8 or 0.6
  end
  if self:look_alike(a, b, DEEPEST_PRINT) then return 1 end
  local old, new, shared = self:print_of(a), self:print_of(b), 0
  for text, weight in next, old.slots do shared = shared + (new.slots[text] and weight or 0) end
  local likeness = (2 * shared + 0.01) / (old.weight + new.weight + 0.01)
  if old.name and old.name == new.name then return (1 + likeness) / 2 end
  -- A thing may have been renamed, if most of the rest is the same, but an id is never changed.
  local may_be_renamed = a.fields.id == nil and likeness >= 0.5
  if old.name == new.name or may_be_renamed then return likeness end
end

---@param value any
---@return corort.Item
function Pairs:item_for(value)
  if self.free[value] then
    if value.kind ~= "table" then
      local code, marks = "f" .. (self:text_of(value) or ""), self:marks_of(value)
      return { whole = code .. marks.whole, telling = code .. marks.telling, part = code }
    end
    local print, strings = self:print_of(value), self:marks_of(value, 0).telling
    return { whole = "t" .. print.whole, part = print.name, strings = not print.name and strings ~= "" and strings }
  end
  local identity, kind = self:identity(value), type(value)
  if kind == "number" or kind == "string" or kind == "boolean" then return { whole = "v" .. outline.text_of(value) } end
  return { whole = identity }
end

---@param a any
---@param b any
---@return boolean
function Pairs:is_same_element(a, b)
  if not self:are_free(a, b) then return same(self:identity(a), self:identity(b)) end
  return a.kind == "table" and self:look_alike(a, b, DEEPEST_PRINT)
end

---@param list any[]
---@return boolean
local function has_only_numbers(list)
  for _, value in ipairs(list) do
    if type(value) ~= "number" and type(value) ~= "boolean" then return false end
  end
  return true
end

---Pairs the elements of two lists, and returns the new position of each old one and the reverse.
---
---If the length is the same, two kinds go by position: numbers, as in a vector or a row of tiles, and things without
---a name that were made by chance.
---@param old any[]
---@param new any[]
---@param by_chance boolean
---@param is_whole boolean? They are whole lists, and not what a file adds among the elements of others.
---@return table<integer, integer> to_new
---@return table<integer, integer> to_old
function Pairs:align(old, new, by_chance, is_whole)
  local to_new, to_old, first, old_last, new_last = {}, {}, 1, #old, #new
  local by_position = #old == #new and (by_chance or has_only_numbers(old) and has_only_numbers(new))
  -- An edit leaves most of a long list alone, so the ends are paired without making prints.
  while first <= old_last and first <= new_last and self:is_same_element(old[first], new[first]) do
    to_new[first], to_old[first], first = first, first, first + 1
  end
  while first <= old_last and first <= new_last and self:is_same_element(old[old_last], new[new_last]) do
    to_new[old_last], to_old[new_last] = new_last, old_last
    old_last, new_last = old_last - 1, new_last - 1
  end
  ---@param list any[]
  ---@param last integer
  ---@return corort.Item[]
  local function items_of(list, last)
    local items = {}
    for i = first, last do
      items[#items + 1] = by_position and { whole = self:name_of(list[i]) or i } or self:item_for(list[i])
    end
    return items
  end
  local old_items, new_items, offset = items_of(old, old_last), items_of(new, new_last), first - 1
  local middle = align.freely(old_items, new_items, function(i, j)
    local a, b = old[i + offset], new[j + offset]
    if old_items[i].whole == new_items[j].whole then return 2 end
    if self:are_free(a, b) then return self:likeness(a, b) end
    if not is_record(a) and type(a) == type(b) then return 0.1 end
  end, "telling")
  -- A table without a name may have been edited and have moved, as in a sorted list. Its strings still tell it.
  if is_whole then align.unique(old_items, new_items, "strings", middle) end
  for i, j in next, middle.to_new do to_new[i + offset], to_old[j + offset] = j + offset, i + offset end
  return to_new, to_old
end

-- Searching

---@param a any
---@param b any
function Pairs:accept(a, b)
  if not self:are_free(a, b) or not self:may_pair(a, b, 0) then return end
  self.to_new[a], self.to_old[b], self.free[a], self.free[b] = b, a, nil, nil
  self.unread[#self.unread + 1] = a
end

---@param a any
---@param b any
function Pairs:propose(a, b)
  if not self:are_free(a, b) then return end
  local birthplace = self.birthplaces[a]
  local have_one_holder = a.uses == 1 and b.uses == 1
  if a.kind == "cell" or have_one_holder or birthplace and birthplace == self.birthplaces[b] then
    self:accept(a, b)
  else
    table.insert(self.candidates, { old = a, new = b, order = #self.candidates })
  end
end

---@param old any[]
---@param new any[]
---@param by_chance boolean?
---@param is_whole boolean?
function Pairs:propose_elements(old, new, by_chance, is_whole)
  local has_objects = false
  for i = 1, #new do has_objects = has_objects or self.free[new[i]] ~= nil end
  if not has_objects or old[1] == nil then return end
  local to_new = self:align(old, new, by_chance or false, is_whole)
  for i, value in ipairs(old) do self:propose(value, new[to_new[i]]) end
end

---@param fields table<any, any>
---@return corort.Record[]
function Pairs:object_keys(fields)
  local keys = {}
  for key in next, fields do
    if is_record(key) and self.side[key.run] then keys[#keys + 1] = key end
  end
  table.sort(keys, function(a, b)
    if a.born ~= b.born then return (a.born or -1) < (b.born or -1) end
    return a.kind == "table" and b.kind == "table" and self:print_of(a).whole < self:print_of(b).whole
  end)
  return keys
end

---@param old table<any, any>
---@param new table<any, any>
function Pairs:propose_fields(old, new)
  local has_object_keys = false
  for key, value in next, old do
    if type(key) ~= "table" or not is_record(key) then
      if self.free[value] then self:propose(value, new[key]) end
    elseif self.side[key.run] then
      has_object_keys = true
    else
      -- The key is another file's, which may have been given a newer record since.
      self:propose(value, new[records[objects[key]] or key])
    end
  end
  if not has_object_keys then return end
  local old_keys, new_keys = self:object_keys(old), self:object_keys(new)
  local to_new = self:align(old_keys, new_keys, false)
  for i, key in ipairs(old_keys) do
    local other = new_keys[to_new[i]]
    self:propose(key, other)
    if other then self:propose(old[key], new[other]) end
  end
end

function Pairs:read_all()
  local at = 1
  while self.unread[at] do
    local a = self.unread[at]
    local b = self.to_new[a]
    local old_fields, new_fields, old_list, new_list = Pairs.contents(a, b)
    self:propose_fields(old_fields, new_fields)
    if old_list[1] ~= nil then self:propose_elements(old_list, new_list, a.run.is_random or b.run.is_random, true) end
    for i = 1, a.maker and a.maker.n or 0 do self:propose(a.maker[i], b.maker[i]) end
    at = at + 1
  end
  self.unread = {}
end

---@param set table
---@return boolean
local function has_one_member(set) return next(set, (next(set))) == nil end

---Goes on from what has been proposed, until nothing more can be paired.
function Pairs:settle()
  self:read_all()
  while self.candidates[1] do
    local candidates, rivals = {}, {}
    for _, pair in ipairs(self.candidates) do
      local old, new = pair.old, pair.new
      if self:are_free(old, new) and not (rivals[old] and rivals[old][new]) then
        rivals[old], rivals[new] = rivals[old] or {}, rivals[new] or {}
        rivals[old][new], rivals[new][old], candidates[#candidates + 1] = true, true, pair
      end
    end
    self.candidates = {}
    for _, pair in ipairs(candidates) do
      local old_has_one, new_has_one = has_one_member(rivals[pair.old]), has_one_member(rivals[pair.new])
      local bonus = (old_has_one or new_has_one) and 0.05 or 0
      pair.score = (self:likeness(pair.old, pair.new) or 0) + bonus
    end
    table.sort(candidates, function(a, b)
      if a.score ~= b.score then return a.score > b.score end
      return a.order < b.order
    end)
    for _, pair in ipairs(candidates) do
      self:accept(pair.old, pair.new)
      self:read_all()
    end
  end
end

---Adds a run to one side. `top_level` is the outline of the code that it ran, and `file` tells its names from those
---of other runs.
---@param origin corort.Origin
---@param side "old"|"new"
---@param top_level corort.Function
---@param file string
function Pairs:add_run(origin, side, top_level, file)
  self.side[origin.run] = side
  local made, holders, names = outline.read(top_level).made, {}, {}
  for _, record in ipairs(origin.records) do
    self.free[record] = side
    local value = record.born and made[record.born]
    if value then
      names[value] = names[value] or file .. outline.name_of(value, false) .. (value.is_table and "" or value.text)
      holders[names[value]] = holders[names[value]] == nil and record
    end
  end
  for name, record in next, holders do
    if record and not name:find "%[%]" then self.birthplaces[record] = name end
  end
end

---@param code_of fun(fn: function): any
---@return corort.Pairs
return function(code_of)
  return setmetatable({
    to_old = {}, to_new = {}, side = {}, free = {}, birthplaces = {}, unread = {}, candidates = {}, prints = {},
    marks = {}, declared = {}, code_of = code_of,
  }, Pairs)
end
