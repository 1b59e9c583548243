-- What is known of the versions of the game's files during one update: their outlines, and how they pair. Each is
-- worked out when it is first needed.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...
local _ENV = tools.require "live.standard"

local outline, new_pairing = tools.require "live.outline", tools.require "live.pairing"
local records = tools.require("live.origins").records

---@class corort.Versions
---@field targets table<corort.Line, corort.Version> The versions that the update brings.
---@field outlines table<string, corort.Function[]> By sum, so that lines with the same text share the work.
---@field pairings table<string, corort.Pairing>
---@field trees table<corort.Version, lightuserdata[]>
---@field identities table<lightuserdata, any>
local Versions = {}
Versions.__index = Versions

---@param version corort.Version
---@return lightuserdata[]
function Versions:addresses(version)
  self.trees[version] = self.trees[version] or version.addresses or live.tree(version.root)
  return self.trees[version]
end

---@param version corort.Version
---@return corort.Function[]
function Versions:outline(version)
  if not self.outlines[version.sum] then
    self:addresses(version) -- The outline has only addresses, so this keeps the version alive.
    self.outlines[version.sum] = version.outline or outline.of(version.root)
  end
  return self.outlines[version.sum]
end

---@param old corort.Version
---@param new corort.Version
---@return corort.Pairing
function Versions:pairing(old, new)
  local key = old.sum .. new.sum
  self.pairings[key] = self.pairings[key] or new_pairing(self:outline(old), self:outline(new))
  return self.pairings[key]
end

---Returns the same for two closures whose functions are versions of one another.
---@param closure function
---@return any
function Versions:identity(closure)
  local address = live.code_of(closure)
  if self.identities[address] then return self.identities[address] end
  local version = live.version_of(closure)
  if not version then
    self.identities[address] = outline.of(address)[1].deep
    return self.identities[address]
  end
  local target = self.targets[version.line] or version.line.current
  local functions, pairing = self:outline(version), version.sum ~= target.sum and self:pairing(version, target)
  for index, other in next, self:addresses(version) do
    self.identities[other] = pairing and pairing.to_new[functions[index]] or functions[index]
  end
  return self.identities[address]
end

---Returns the cells of a run's top-level locals, by their index. A local of a loop has many, and is left out.
---@param instance corort.Instance
---@return table<integer, corort.Cell>
function Versions:variables(instance)
  local made, cells = outline.read(self:outline(instance.version)[1]).made, {}
  for _, closure in ipairs(instance.origin.closures) do
    for upvalue, variable in pairs(made[closure.pc].child.captures) do
      if not outline.is_in_loop(variable) then cells[variable.index] = closure[upvalue] end
      if records[closure[upvalue]] then records[closure[upvalue]].name = variable.name end
    end
  end
  return cells
end

---@param targets table<corort.Line, corort.Version>
---@return corort.Versions
return function(targets)
  return setmetatable({ targets = targets, outlines = {}, pairings = {}, trees = {}, identities = {} }, Versions)
end
