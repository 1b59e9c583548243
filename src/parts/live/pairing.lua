-- Pairs two versions of a file: which function, local and call of the old one is which of the new one.
---@type corort, corort.Tools
local _, tools = ...

local align, outline = tools.require "live.align", tools.require "live.outline"

---@class corort.Pairing
---@field old corort.Function[]
---@field new corort.Function[]
---@field to_new table<corort.Function, corort.Function>
---@field to_old table<corort.Function, corort.Function>
---@field locals table<corort.Function, table<corort.Local, corort.Local>> By old function; each maps both ways.
---@field events table<corort.Function, corort.Alignment> By old function.
local Pairing = {}
Pairing.__index = Pairing

-- Functions

---Returns the share of their events that two functions have in common, from 0 to 1.
---@param a corort.Function
---@param b corort.Function
---@return number
local function likeness(a, b)
  local counts, shared = {}, 0
  for _, event in ipairs(outline.read(a).events) do counts[event.whole] = (counts[event.whole] or 0) + 1 end
  for _, event in ipairs(outline.read(b).events) do
    if (counts[event.whole] or 0) > 0 then counts[event.whole], shared = counts[event.whole] - 1, shared + 1 end
  end
  return 2 * shared / (#a.events + #b.events + 1)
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
    return (old[i].whole == new[j].whole and 2 or 1) + likeness_of_code
  end)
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
    if not paired[fn] then found[#found + 1] = fn end
    if not paired[fn] then outline.read(fn.parent) end
  end
  return found
end

---Pairs the functions that have moved into or out of another function.
function Pairing:pair_moved()
  local old, new = left_over(self.old, self.to_new), left_over(self.new, self.to_old)
  local result = { to_new = {}, to_old = {} }
  align.unique(old, new, "deep", result)
  align.unique(old, new, "whole", result)
  for i, fn in ipairs(old) do
    local other = new[result.to_new[i]]
    if other and (other.deep == fn.deep or likeness(fn, other) >= 0.5) then self:pair(fn, other) end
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

---Returns the local of the other version that a local is, if any.
---@param variable corort.Local
---@return corort.Local?
function Pairing:partner_of(variable)
  local a = self.to_new[variable.owner] and variable.owner or self.to_old[variable.owner]
  if not a then return nil end
  if not self.locals[a] then
    local b, partners = outline.read(self.to_new[a]), {}
    local old, new = without_rest_of_loops(outline.read(a).locals), without_rest_of_loops(b.locals)
    local result = align.freely(old, new, function(i, j)
      return old[i].part == new[j].part and (old[i].whole == new[j].whole and 2 or 1) or nil
    end)
    align.unique(old, new, "origin", result)
    for i, j in pairs(result.to_new) do
      if not old[i].loop == not new[j].loop then partners[old[i]], partners[new[j]] = new[j], old[i] end
    end
    pair_loops(a, b, partners)
    self.locals[a] = partners
  end
  return self.locals[a][variable]
end

-- Calls

---@param old corort.Event?
---@param new corort.Event?
---@return integer
local function neighbour_bonus(old, new) return (old and old.whole) == (new and new.whole) and 1 or 0 end

---@param a corort.Function An old function that has a new version.
---@return corort.Alignment
function Pairing:events_of(a)
  if not self.events[a] then
    local old, new = outline.read(a).events, outline.read(self.to_new[a]).events
    self.events[a] = align.in_order(old, new, function(i, j)
      if old[i].part ~= new[j].part then return nil end
      local own = old[i].whole == new[j].whole and 6 or 1
      return own + neighbour_bonus(old[i - 1], new[j - 1]) + neighbour_bonus(old[i + 1], new[j + 1])
    end)
  end
  return self.events[a]
end

---Returns the positions of the old top level's calls, by those of the new one's. A call that has moved counts too.
---@return table<integer, integer>
function Pairing:top_level_calls()
  local old, new = outline.read(self.old[1]).events, outline.read(self.new[1]).events
  local in_order, result = self:events_of(self.old[1]), { to_new = {}, to_old = {} }
  align.unique(old, new, "whole", result)
  for i, j in pairs(in_order.to_new) do
    if not result.to_new[i] and not result.to_old[j] then result.to_new[i], result.to_old[j] = j, i end
  end
  align.unique(old, new, "part", result)
  local positions = {}
  for i, j in pairs(result.to_new) do
    if new[j].pending then positions[new[j].pc] = old[i].pc end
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
  local self = setmetatable({ old = old, new = new, to_new = {}, to_old = {}, locals = {}, events = {} }, Pairing)
  self:pair(old[1], new[1])
  self:pair_moved()
  return self
end
