-- Pairs two versions of a file: which function, local and call of the old one is which of the new one.
---@type corort, corort.Tools
local _, tools = ...
local _ENV = tools.require "live.standard"

local align, outline = tools.require "live.align", tools.require "live.outline"

-- Only so much of a function's text is compared word by word, since that may be done for each of many others.
local LONGEST_GIST = 200

---@class corort.Pairing
---@field old corort.Function[]
---@field new corort.Function[]
---@field to_new table<corort.Function, corort.Function>
---@field to_old table<corort.Function, corort.Function>
---@field is_stripped boolean The old version has no names, so nothing in it can be recognised.
---@field locals table<corort.Function, table<corort.Local, corort.Local>> By old function; each maps both ways.
---@field details table<corort.Function, corort.Function> What Pairing:in_detail has returned.
---@field events table<corort.Function, corort.EventPairs> By old function.
local Pairing = {}
Pairing.__index = Pairing

---Returns the share of their counts that two tables have in common, from 0 to 1.
---@param a table<string, integer>
---@param b table<string, integer>
---@return number
local function overlap(a, b)
  local shared, total = 0, 0
  for key, count in pairs(a) do shared, total = shared + math.min(count, b[key] or 0), total + count end
  for _, count in pairs(b) do total = total + count end
  return total > 0 and 2 * shared / total or 0
end

-- Functions

---Returns the share of their events that two functions have in common, from 0 to 1.
---@param a corort.Function
---@param b corort.Function
---@return number
local function likeness(a, b) return overlap(outline.tally_of(a), outline.tally_of(b)) end

---Returns the share of an old function's words that a new one has, from 0 to 1.
---@param a corort.Function
---@param b corort.Function
---@return number
local function words_kept(a, b)
  local gist, kept, total = outline.gist_of(b), 0, 1
  for word in outline.gist_of(a):sub(1, LONGEST_GIST):gmatch "%w+" do
    kept, total = kept + (gist:find(word, 1, true) and 1 or 0), total + 1
  end
  return kept / total
end

---@param a corort.Function
---@param b corort.Function
function Pairing:pair(a, b)
  if self.to_new[a] or self.to_old[b] then return end
  self.to_new[a], self.to_old[b] = b, a
  local old, new = a.children, b.children
  if #old == 0 or #new == 0 then return end
  if a.deep == b.deep then
    for i, child in ipairs(old) do self:pair(child, new[i]) end
    return
  end
  outline.read(a)
  outline.read(b)
  local result = align.freely(old, new, function(i, j)
    if old[i].part ~= new[j].part then return nil end
    local likeness_of_code = old[i].deep == new[j].deep and 3 or likeness(old[i], new[j])
    -- An edit may change every line of a short function, and then only its words tell it from a new neighbour.
    local words = likeness_of_code < 1 and words_kept(old[i], new[j]) / 100 or 0
    return (old[i].whole == new[j].whole and 2 or 1) + likeness_of_code + words
  end, "exact")
  align.unique(old, new, "deep", result)
  for i, child in ipairs(old) do
    if result.to_new[i] then self:pair(child, new[result.to_new[i]]) end
  end
end

---@param functions corort.Function[]
---@param paired table<corort.Function, corort.Function>
---@return corort.Function[]
local function left_over(functions, paired)
  local found = {}
  for _, fn in ipairs(functions) do
    if not paired[fn] then
      outline.shape_of(fn)
      found[#found + 1] = fn
    end
  end
  return found
end

---Pairs the functions that have moved into or out of another function, or whose table has a new name.
function Pairing:pair_moved()
  local old, new = left_over(self.old, self.to_new), left_over(self.new, self.to_old)
  local result = align.new()
  align.unique(old, new, "deep", result)
  align.unique(old, new, "whole", result)
  align.unique(old, new, "shape", result)
  for i, fn in ipairs(old) do
    local other = new[result.to_new[i]]
    local is_same = other and (other.deep == fn.deep or (fn.shape and other.shape == fn.shape))
    if is_same or (other and likeness(fn, other) >= 0.5) then self:pair(fn, other) end
  end
end

-- Locals

---The other locals of a `for` go by their distance from its first, so that a loop never gets another loop's state.
---@param a corort.Function
---@param b corort.Function
---@param partners table<corort.Local, corort.Local>
local function pair_loops(a, b, partners)
  for _, variable in ipairs(a.locals) do
    local other_loop = variable.loop and partners[variable.loop]
    local other = other_loop and b.locals[other_loop.index + variable.index - variable.loop.index]
    if other and other.loop == other_loop then partners[variable], partners[other] = other, variable end
  end
end

---@param locals corort.Local[]
---@return corort.Local[]
local function without_rest_of_loops(locals)
  local found = {}
  for _, variable in ipairs(locals) do
    if (variable.loop or variable) == variable then found[#found + 1] = variable end
  end
  return found
end

---Returns a text with the old name in place of each new one.
---@param text string
---@param old_names table<string, string>
---@return string
local function renamed(text, old_names) return next(old_names) and text:gsub("[%a_][%w_]*", old_names) or text end

---Pairs the locals that the edit has renamed: those that are left over, and that get their values in the same way.
---Many a local starts as 0 or {}, so such a one must also be used in much the same way.
---@param old corort.Local[]
---@param new corort.Local[]
---@param result corort.Alignment
local function pair_renamed(old, new, result)
  local by_origin, old_names = {}, {}
  for i, variable in ipairs(old) do
    if not result.to_new[i] then
      by_origin[variable.origin] = by_origin[variable.origin] or {}
      table.insert(by_origin[variable.origin], i)
    end
  end
  for j, variable in ipairs(new) do
    local candidates = by_origin[variable.origin] or by_origin[renamed(variable.origin, old_names)]
    local is_common = variable.origin == "{}" or (variable.first and variable.first.is_literal)
    local best, best_overlap = nil, is_common and 0.5 or -1
    for k, i in ipairs(not result.to_old[j] and candidates or {}) do
      local share = overlap(old[i].uses, variable.uses)
      if share > best_overlap then best, best_overlap = k, share end
    end
    if best then
      local i = table.remove(candidates, best)
      result.to_new[i], result.to_old[j], old_names[variable.name] = j, i, old[i].name
    end
  end
end

---@param a corort.Function
---@param b corort.Function
---@return table<corort.Local, corort.Local>
local function pair_locals(a, b)
  local old, new = without_rest_of_loops(outline.read(a).locals), without_rest_of_loops(outline.read(b).locals)
  local result = align.freely(old, new, function(i, j)
    if old[i].part ~= new[j].part then return nil end
    return (old[i].whole == new[j].whole and 2 or 1) + overlap(old[i].uses, new[j].uses)
  end)
  pair_renamed(old, new, result)
  local partners = {}
  for i, j in pairs(result.to_new) do
    -- Lua trusts what the state of a loop holds, so it must come from a loop.
    if (old[i].loop == nil) == (new[j].loop == nil) then partners[old[i]], partners[new[j]] = new[j], old[i] end
  end
  pair_loops(a, b, partners)
  return partners
end

---Returns the local of the other version that a local is, if any.
---@param variable corort.Local
---@return corort.Local?
function Pairing:partner_of(variable)
  local a = self.to_new[variable.owner] and variable.owner or self.to_old[variable.owner]
  if not a then return nil end
  self.locals[a] = self.locals[a] or pair_locals(a, self.to_new[a])
  return self.locals[a][variable]
end

---Returns the old name of each local and upvalue of a new function that the edit has renamed.
---@param fn corort.Function
---@return table<string, string>
function Pairing:old_names(fn)
  local names = {}
  ---@param variable corort.Local?
  local function add(variable)
    local partner = variable and self:partner_of(variable)
    if variable and partner and partner.name ~= variable.name then names[variable.name] = partner.name end
  end
  for _, variable in ipairs(outline.read(fn).locals) do add(variable) end
  for upvalue in ipairs(fn.parent and fn.code.upvalues or {}) do add(outline.variable_of(fn, upvalue)) end
  return names
end

-- Calls

---The events of two versions of a function. Its items are their texts, in which a renamed local has its old name.
---@class corort.EventPairs: corort.Alignment
---@field old corort.Item[]
---@field new corort.Item[]
---@field changed_old integer[] The events that have no equal partner.
---@field changed_new integer[]
---@field same_text fun(a: string, b: string): boolean

---@param events corort.Event[]
---@param old_names table<string, string>
---@return corort.Item[]
local function items_of(events, old_names)
  local items = {}
  for i, event in ipairs(events) do
    items[i] = { whole = renamed(event.whole, old_names), part = renamed(event.part, old_names) }
  end
  return items
end

---Returns the share of their arguments that two calls have in common, from 0 to 1.
---@param a corort.Event
---@param b corort.Event
---@return number
local function same_arguments(a, b)
  if not a.arguments or not b.arguments then return 0 end
  local count = 0
  for k, text in ipairs(a.arguments) do
    if text == b.arguments[k] then count = count + 1 end
  end
  return count / math.max(#a.arguments, #b.arguments, 1)
end

---@param items corort.Item[]
---@param others corort.Item[]
---@param partners table<integer, integer>
---@return integer[]
local function changed(items, others, partners)
  local positions = {}
  for i, item in ipairs(items) do
    if not partners[i] or others[partners[i]].whole ~= item.whole then positions[#positions + 1] = i end
  end
  return positions
end

---@param a corort.Function An old function that has a new version.
---@return corort.EventPairs
function Pairing:events_of(a)
  if self.events[a] then return self.events[a] end
  local b = self.to_new[a]
  -- The names are replaced on both sides, since a field or a string may be spelt like one of them.
  local names = self:old_names(b.plain or b)
  local old, new = items_of(outline.read(a).events, names), items_of(b.events, names)
  local result = align.in_order(old, new, function(i, j)
    if old[i].part ~= new[j].part then return nil end
    if a.events[i].is_landmark then return 1.5 end
    return old[i].whole == new[j].whole and 6 or 1 + same_arguments(a.events[i], b.events[j])
  end) --[[@as corort.EventPairs]]
  result.old, result.new = old, new
  result.changed_old, result.changed_new = changed(old, new, result.to_new), changed(new, old, result.to_old)
  function result.same_text(x, y) return renamed(x, names) == renamed(y, names) end
  self.events[a] = result
  return result
end

---Returns outline.in_detail of an old function, paired with that of its new version.
---@param a corort.Function
---@return corort.Function
function Pairing:in_detail(a)
  if not self.details[a] then
    self.details[a] = outline.in_detail(a)
    self.to_new[self.details[a]] = outline.in_detail(self.to_new[a])
  end
  return self.details[a]
end

---Returns whether a call or an assignment has crossed a call. It would then be done twice, or not at all.
---@param a corort.Function
---@param i integer The call, among the old events.
---@param j integer
---@return boolean
function Pairing:has_crossing(a, i, j)
  local events, b, gained_before, gained_after = self:events_of(a), self.to_new[a], {}, {}
  for _, k in ipairs(events.changed_old) do
    local gained, text = k < i and gained_before or gained_after, events.old[k].whole
    if k ~= i and a.events[k].has_effect then gained[text] = (gained[text] or 0) - 1 end
  end
  for _, k in ipairs(events.changed_new) do
    local gained, text = k < j and gained_before or gained_after, events.new[k].whole
    if k ~= j and b.events[k].has_effect then gained[text] = (gained[text] or 0) + 1 end
  end
  for text, count in pairs(gained_before) do
    if count * (gained_after[text] or 0) < 0 then return true end
  end
  return false
end

---Returns the text of the last test before an event.
---@param items corort.Item[]
---@param position integer
---@return string?
local function test_before(items, position)
  for k = position - 1, 1, -1 do
    if items[k].part:find "^if " then return items[k].whole end
  end
end

---Returns how many events are equal, from an old one and a new one onwards.
---@param events corort.EventPairs
---@param i integer
---@param j integer
---@return integer
local function equal_run(events, i, j)
  local old, new, length = events.old, events.new, 0
  while old[i + length] and new[j + length] and old[i + length].whole == new[j + length].whole do
    length = length + 1
  end
  return length
end

---Returns whether an old call's partner is under another test, while another call goes on more as the old one did.
---That is how it looks when branches with the same wait have changed places.
---@param events corort.EventPairs
---@param i integer
---@param j integer
---@return boolean
local function is_in_other_branch(events, i, j)
  if test_before(events.old, i) == test_before(events.new, j) then return false end
  local to_beat = equal_run(events, i, j)
  for k in ipairs(events.new) do
    local length, rival = equal_run(events, i, k), events.to_old[k]
    if length > to_beat and (not rival or length > equal_run(events, rival, k)) then return true end
  end
  return false
end

---Returns whether an old call that has a partner could as well have another.
---@param a corort.Function
---@param i integer The call, among the old events.
---@return boolean
function Pairing:is_unsure(a, i)
  local events = self:events_of(a)
  local j = events.to_new[i]
  -- Nothing tells a call from a new copy of it that stands right beside it.
  for k = j - 1, j + 1, 2 do
    if events.new[k] and not events.to_old[k] and events.new[k].whole == events.new[j].whole then return true end
  end
  return events.unsure[i] or is_in_other_branch(events, i, j)
end

---Returns whether an old call has turned up unchanged elsewhere, and that fits it no worse than its partner does.
---@param a corort.Function
---@param i integer The call, among the old events.
---@return boolean
function Pairing:has_moved(a, i)
  local events = self:events_of(a)
  local old, new, j = events.old, events.new, events.to_new[i]
  if j and (new[j].whole == old[i].whole or align.have_same_neighbours(old, i, new, j)) then return false end
  for _, k in ipairs(events.changed_new) do
    if new[k].whole == old[i].whole and not events.to_old[k] then return true end
  end
  return false
end

---Returns the positions of the old top level's calls, by those of the new one's. A call that has moved counts too.
---@return table<integer, integer>
function Pairing:top_level_calls()
  local in_order, result = self:events_of(self.old[1]), align.new()
  local old, new = in_order.old, in_order.new
  align.unique(old, new, "whole", result)
  for i, j in pairs(in_order.to_new) do
    if not result.to_new[i] and not result.to_old[j] then result.to_new[i], result.to_old[j] = j, i end
  end
  align.unique(old, new, "part", result)
  local positions = {}
  for i, j in pairs(result.to_new) do
    local event = self.new[1].events[j]
    if event.pending then positions[event.pc] = self.old[1].events[i].pc end
  end
  return positions
end

---Returns by how much each of the functions' `counts` has changed.
---@return table<string, integer>
function Pairing:changes_of_counts()
  local changes = {}
  for sign, functions in pairs { [-1] = self.old, [1] = self.new } do
    for _, fn in ipairs(functions) do
      for key, count in pairs(outline.read(fn).counts) do changes[key] = (changes[key] or 0) + sign * count end
    end
  end
  return changes
end

---@param old corort.Function[]
---@param new corort.Function[]
---@return corort.Pairing
return function(old, new)
  local self = { old = old, new = new, to_new = {}, to_old = {}, locals = {}, events = {}, details = {} }
  setmetatable(self, Pairing)
  self.is_stripped = old ~= new and outline.code_of(old[1]).upvalues[1].name == "?"
  if self.is_stripped then
    self.to_new[old[1]], self.to_old[new[1]] = new[1], old[1]
  else
    self:pair(old[1], new[1])
    self:pair_moved()
  end
  return self
end
