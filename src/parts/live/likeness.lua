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
-- paired by how alike they are.
---@type corort, corort.Tools
local _, tools = ...

local align, origins, outline = tools.require "live.align", tools.require "live.origins", tools.require "live.outline"

local objects, records, is_record, same = origins.objects, origins.records, origins.is_record, origins.same
local NAMING_FIELDS = { "id", "key", "name" }
local DEEPEST_COMPARISON = 6

---@class corort.Pairs
---@field to_old table<corort.Record, corort.Record>
---@field to_new table<corort.Record, corort.Record>
---@field side table<table, "old"|"new"> The runs that are being paired.
---@field birthplaces table<corort.Record, string> The name that each was made for, if it is the only one in its file.
---@field code_of fun(fn: function): any Gives the same for two functions that are versions of one another.
---@field unread corort.Record[]
---@field candidates { old: corort.Record, new: corort.Record, score: number, order: integer }[]
---@field prints table<corort.Record, table>
local Pairs = {}
Pairs.__index = Pairs

---Returns the same for a value of either run and for the game's own. For an object that is gone, that is its record.
---@param value any
---@return any
function Pairs:identity(value)
  local kind = type(value)
  if kind ~= "table" and kind ~= "function" and kind ~= "userdata" and kind ~= "thread" then return value end
  local record = is_record(value) and value or self.to_old[records[value]] and records[value]
  if not record then return value end
  record = self.to_old[record] or record
  return objects[record] or record
end

---Returns what the game is to hold for a value of either run.
---@param value any
---@return any
function Pairs:real(value)
  if rawequal(value, origins.NIL) then return nil end
  local identity = self:identity(value)
  if not is_record(identity) then return identity end
  if is_record(value) then return objects[value] end
  return value
end

---@param a any
---@param b any
---@return boolean
function Pairs:are_free(a, b)
  return is_record(a) and is_record(b) and self.side[a.run] == "old" and self.side[b.run] == "new"
    and a.kind == b.kind and not self.to_new[a] and not self.to_old[b]
end

-- Comparing

---@param value any
---@return boolean
local function is_event_source(value)
  local metatable = type(value) == "userdata" and getmetatable(value)
  local name = type(metatable) == "table" and rawget(metatable, "__name")
  return (name == "corort.signal" or name == "corort.channel") and name
end

---Returns whether two records may be versions of one object.
---@param a corort.Record
---@param b corort.Record
---@param depth integer
---@return boolean
function Pairs:may_pair(a, b, depth)
  if a.kind == "function" then return not objects[a] or self.code_of(objects[a]) == self.code_of(objects[b]) end
  if a.kind ~= "opaque" then return true end
  if is_event_source(objects[b]) and is_event_source(objects[a]) == is_event_source(objects[b]) then return true end
  return self:are_equal_lists(a.maker, b.maker, depth)
end

---Returns whether two values are the same, or are new objects with the same contents.
---@param a any
---@param b any
---@param depth integer
---@return boolean
function Pairs:are_equal(a, b, depth)
  if same(self:identity(a), self:identity(b)) then return true end
  if depth > DEEPEST_COMPARISON or not self:are_free(a, b) or not self:may_pair(a, b, depth + 1) then return false end
  if a.kind ~= "table" then return true end
  for key, value in next, a.fields do
    if not self:are_equal(value, b.fields[key], depth + 1) then return false end
  end
  for key in next, b.fields do
    if a.fields[key] == nil then return false end
  end
  return self:are_equal_lists(a.list or {}, b.list or {}, depth + 1)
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
  if is_record(value) and value.kind == "function" and objects[value] then return ("%p"):format(self.code_of(objects[value])) end
  if is_record(value) and self.side[value.run] then return nil end
  value = self:identity(value)
  local kind = type(value)
  return (kind == "string" or kind == "number" or kind == "boolean") and outline.text_of(value) or ("%p"):format(value)
end

---Returns what shows of a table without following it: a set of texts for its slots, all of them as one, and its name.
---@param record corort.Record
---@return { slots: table<string, number>, weight: number, whole: string, name: string? }
function Pairs:print_of(record)
  if self.prints[record] then return self.prints[record] end
  local print, texts = { slots = {}, weight = 0 }, {}
  for _, slots in ipairs { record.fields, record.list } do
    for key, value in next, slots do
      local text = (self:text_of(key) or "?") .. "=" .. (self:text_of(value) or "?")
      local weight = (type(value) == "string" or is_record(value) and value.kind == "function") and 3 or 1
      print.slots[text], print.weight, texts[#texts + 1] = weight, print.weight + weight, text
    end
  end
  table.sort(texts)
  print.whole = table.concat(texts, ",")
  for _, field in ipairs(NAMING_FIELDS) do
    print.name = print.name or record.fields[field] ~= nil and self:text_of(record.fields[field]) or nil
  end
  self.prints[record] = print
  return print
end

---Returns a number from 0 to 1, or nil if the two are plainly different things.
---@param a corort.Record
---@param b corort.Record
---@return number?
function Pairs:likeness(a, b)
  if not self:may_pair(a, b, 0) then return nil end
  if a.kind ~= "table" then return 1 end
  local old, new, shared = self:print_of(a), self:print_of(b), 0
  for text, weight in next, old.slots do shared = shared + (new.slots[text] and weight or 0) end
  local likeness = (2 * shared + 0.01) / (old.weight + new.weight + 0.01)
  if old.name == new.name then return old.name and (1 + likeness) / 2 or likeness end
  return a.fields.id == nil and likeness >= 0.5 and likeness or nil
end

---@param value any
---@return corort.Item
function Pairs:item_for(value)
  if not is_record(value) or not self.side[value.run] or self.to_old[value] or self.to_new[value] then
    local identity = self:identity(value)
    return { whole = type(identity) == "number" and tostring(identity) .. "n" or type(identity) == "string" and "s" .. identity or identity or "false" }
  end
  if value.kind ~= "table" then return { whole = "f" .. (self:text_of(value) or "") } end
  return { whole = "t" .. self:print_of(value).whole, part = self:print_of(value).name }
end

---Pairs the elements of two lists. What was made by chance has no likeness to go by, so `by_position` may say that.
---@param old any[]
---@param new any[]
---@param by_position boolean
---@return corort.Alignment
function Pairs:align(old, new, by_position)
  local old_items, new_items = {}, {}
  for i, value in ipairs(old) do old_items[i] = by_position and #old == #new and { whole = i } or self:item_for(value) end
  for j, value in ipairs(new) do new_items[j] = by_position and #old == #new and { whole = j } or self:item_for(value) end
  return align.freely(old_items, new_items, function(i, j)
    if old_items[i].whole == new_items[j].whole then return 2 end
    if self:are_free(old[i], new[j]) then return self:likeness(old[i], new[j]) end
    return not is_record(old[i]) and type(old[i]) == type(new[j]) and 0.1 or nil
  end)
end

-- Searching

---@param a any
---@param b any
function Pairs:accept(a, b)
  if not self:are_free(a, b) or not self:may_pair(a, b, 0) then return end
  self.to_new[a], self.to_old[b] = b, a
  table.insert(self.unread, a)
end

---@param a any
---@param b any
function Pairs:propose(a, b)
  if not self:are_free(a, b) then return end
  local birthplace = self.birthplaces[a]
  if a.kind == "cell" or a.uses == 1 and b.uses == 1 or birthplace and birthplace == self.birthplaces[b] then
    self:accept(a, b)
  else
    table.insert(self.candidates, { old = a, new = b, order = #self.candidates })
  end
end

---@param old any[]
---@param new any[]
---@param by_position boolean
function Pairs:propose_elements(old, new, by_position)
  local has_objects = false
  for _, value in ipairs(new) do has_objects = has_objects or is_record(value) end
  if not has_objects or not old[1] then return end
  local to_new = self:align(old, new, by_position).to_new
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
    if is_record(key) and self.side[key.run] then
      has_object_keys = true
    else
      local now = is_record(key) and records[objects[key]] or key
      self:propose(value, new[now])
    end
  end
  if not has_object_keys then return end
  local old_keys, new_keys = self:object_keys(old), self:object_keys(new)
  local to_new = self:align(old_keys, new_keys, false).to_new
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
    self:propose_fields(a.fields, b.fields)
    if a.list and b.list then self:propose_elements(a.list, b.list, a.run.is_random or b.run.is_random or false) end
    for i = 1, a.maker and a.maker.n or 0 do self:propose(a.maker[i], b.maker[i]) end
    at = at + 1
  end
  self.unread = {}
end

---Goes on from what has been proposed, until nothing more can be paired.
function Pairs:settle()
  self:read_all()
  while self.candidates[1] do
    local candidates, rivals = self.candidates, {}
    self.candidates = {}
    for _, pair in ipairs(candidates) do
      rivals[pair.old], rivals[pair.new] = rivals[pair.old] or {}, rivals[pair.new] or {}
      rivals[pair.old][pair.new], rivals[pair.new][pair.old] = true, true
    end
    for _, pair in ipairs(candidates) do
      local old_rivals, new_rivals = rivals[pair.old], rivals[pair.new]
      local is_only_way = not next(old_rivals, (next(old_rivals))) or not next(new_rivals, (next(new_rivals)))
      local is_free = self:are_free(pair.old, pair.new)
      pair.score = (is_free and self:likeness(pair.old, pair.new) or 0) + (is_only_way and 0.05 or 0)
    end
    table.sort(candidates, function(a, b) return a.score > b.score or a.score == b.score and a.order < b.order end)
    for _, pair in ipairs(candidates) do
      self:accept(pair.old, pair.new)
      self:read_all()
    end
  end
end

---Adds a run to one side. `top_level` is the outline of the code that it ran.
---@param origin corort.Origin
---@param side "old"|"new"
---@param top_level corort.Function
---@param file string
function Pairs:add_run(origin, side, top_level, file)
  self.side[origin.run] = side
  local made, holders, names = outline.read(top_level).made, {}, {}
  for _, record in ipairs(origin.records) do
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
    to_old = {}, to_new = {}, side = {}, birthplaces = {}, unread = {}, candidates = {}, prints = {},
    code_of = code_of,
  }, Pairs)
end
