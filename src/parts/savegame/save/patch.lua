-- Brings a loaded game to the present code, as a reload would, while it is in place but can still be refused. Then it
-- looks for what is *lost*: the calls and functions that are still stand-ins, and the natives that were not found.
---@type corort, corort.Tools, corort.LiveTools, corort.GameTools
local rt, tools, live, game = ...
local _ENV = tools.require "live.standard"

local outline, planner = tools.require "live.outline", tools.require "live.planner"
local update = tools.require "live.update"
local code, note_renames, world = tools.require "save.code", tools.require "save.renames", tools.require "save.world"

-- The places of a few values in a node's record; see docs/save-format.md.
local FIRST_NODE, OWNER, HANDLE = 4, 2, 3

local REWRITTEN = "the game had run different texts of this file, and each has been patched to the present one"

---@class corort.Patch
---@field options corort.AnySaveOptions
---@field update corort.Update
---@field planning corort.Planning
---@field plans corort.StartPlan[]
---@field doomed table<any, true> The handles that the patch, or `lost`, is going to kill.
---@field dropped any[] Those of them that `lost` has dropped.
---@field replacements any[] Each lost function or coroutine is followed by what takes its place.
---@field problems table<string, true>
---@field text string?
local Patch = {}
Patch.__index = Patch

---Returns all the objects that the game will lead to once the doomed nodes are gone, and the handle of the node that
---holds each value itself.
---@return table<any, true> reached
---@return table<any, any[]> holders
function Patch:find_reached()
  local root, named = world.gather {}
  local is_gone, holders, handles = {}, {}, {}
  for position = FIRST_NODE, #root.nodes do
    local record, number = root.nodes[position], position - FIRST_NODE + 1
    is_gone[number] = self.doomed[record[HANDLE]] or is_gone[record[OWNER]]
    handles[number] = rawequal(record[HANDLE], record) and handles[record[OWNER]] or record[HANDLE]
    for _, value in ipairs(record) do
      if type(value) == "thread" or type(value) == "function" then
        holders[value] = holders[value] or {}
        table.insert(holders[value], handles[number])
      end
    end
    if is_gone[number] then root.nodes[position] = false end
  end
  local codec = { named = named, next = next, is_dry = true }
  codec.is_spent, codec.note_wait, codec.name = function() end, function() end, function() return "" end
  function codec.locate(fn)
    local version = live.version_of(fn)
    return (version and version.is_stand_in or code.locate(fn)) and 1 or nil
  end
  game.encode(codec, root)
  local reached = {}
  for _, object in ipairs(codec.objects) do reached[object] = true end
  return reached, holders
end

---Asks whether something may be dropped, and otherwise notes why the load must be refused.
---@param about corort.Lost
---@return boolean
function Patch:may_drop(about)
  if self.options.lost and self.options.lost(about) then return true end
  local where = about.file and ("%s:%d: "):format(about.file, about.line) or ""
  self.problems[("%s%s"):format(where, about.reason)] = true
  return false
end

---@param handle any
function Patch:drop(handle)
  if not self.doomed[handle] then self.doomed[handle], self.dropped[#self.dropped + 1] = true, handle end
end

---@param old any
---@param new any
function Patch:replace(old, new) table.move({ old, new }, 1, 2, #self.replacements + 1, self.replacements) end

---Leaves among the calls that stay in the old code only those that will go on there.
---@return table<corort.Place, true> refused The functions of the calls that are lost, and may not be dropped.
function Patch:look_at_calls()
  local stuck, asked, refused = self.planning.stuck, {}, {}
  if not stuck[1] then return refused end
  local reached, holders = self:find_reached()
  self.planning.stuck = {}
  for _, call in ipairs(stuck) do
    local thread, place = call.thread, call.place
    local task = holders[thread] and holders[thread][1]
    if reached[thread] and not place.version.is_stand_in then
      table.insert(self.planning.stuck, call)
    elseif reached[thread] and asked[thread] == nil then
      asked[thread] = self:may_drop {
        kind = task and "task" or "coroutine", task = task, name = task and task:name(),
        file = place.plan.line.source:sub(2), line = outline.line_at(place.fn, call.pc), reason = call.reason,
      }
      if asked[thread] and task then self:drop(task) end
      if asked[thread] and not task then self:replace(thread, game.dead_coroutine()) end
    end
    refused[place] = asked[thread] == false or refused[place]
  end
  return refused
end

---A dropped function leaves the tables that have it, and takes with it the timers and the like that would call it.
---Anywhere else, one that does nothing takes its place.
---@param refused table<corort.Place, true>
---@param missing table<table, string> The stand-ins for natives, with their names.
function Patch:look_at_functions(refused, missing)
  local lost, answers = {}, {}
  for closure, place in next, self.planning.stayed do
    if place.version.is_stand_in then lost[closure], self.planning.stayed[closure] = place, nil end
  end
  if next(lost) == nil and next(missing) == nil then return end
  local reached, holders = self:find_reached()
  local nothing = live.compile("", "=(a dropped function)")
  code.add_chunk(nothing, "")
  for closure, place in next, lost do
    if reached[closure] and answers[place] == nil then
      local why = planner.why_old(place, place.plan.line.is_gone and "its file is gone" or "it is gone from the file")
      local name = (place.fn.part or ""):match "^[%a_][%w_.]*$"
      name = name and (", %s,"):format(name) or ""
      answers[place] = not refused[place] and self:may_drop {
        kind = "function", name = place.fn.name, file = place.plan.line.source:sub(2), line = place.fn.code.line,
        reason = ("the save refers to a function%s that cannot go on: %s"):format(name, why),
      }
    end
    for _, handle in ipairs(holders[closure] or {}) do self:drop(handle) end
    self:replace(closure, nothing)
  end
  for stand_in, name in next, missing do
    local reason = ("the save refers to '%s', which this process does not have"):format(name)
    if reached[stand_in] and self:may_drop { kind = "native", name = name, reason = reason } then
      lost[stand_in] = true
    end
  end
  if next(self.problems) then return end
  local root = world.gather {}
  for t in next, root.tables do reached[t] = true end
  for t in next, root.libraries do reached[t] = true end
  for object in next, reached do
    for key, value in next, type(object) == "table" and object or {} do
      if lost[value] or lost[key] then rawset(object, key, nil) end
    end
  end
end

---Kills what `lost` has dropped. The game is in place for good by now.
function Patch:drop_lost()
  for _, handle in ipairs(self.dropped) do live.call_as(rt.root, handle.kill, handle) end
end

---Kills and begins what the patch has changed of the top levels' starts, and raises their errors.
function Patch:conclude()
  self.update.notes = {}
  self.update:conclude(self.plans)
  if self.update:text() then error(self.update:text(), 0) end
end

---A game that writes a file and runs it again has several texts of it, and a load has only the present one.
---@param loaded corort.LoadedCode
function Patch:note_rewritten(loaded)
  local deeps = {}
  for _, saved in ipairs(loaded.manifest.lines) do
    local unit = loaded.manifest.units[saved.current]
    if not saved.module and not unit.text then
      if (deeps[saved.source] or unit.deep) ~= unit.deep then self.update:note(saved.source, 1, REWRITTEN) end
      deeps[saved.source] = unit.deep
    end
  end
end

---@param load corort.Load
---@return corort.Patch
return function(load)
  local self = { options = load.options, doomed = {}, dropped = {}, replacements = {}, problems = {} }
  setmetatable(self, Patch)
  self.update, self.planning, self.plans = update.prepare(load.code.targets, load.code.reruns, note_renames)
  for _, plan in ipairs(self.plans) do
    for _, start in ipairs(plan.doomed) do self.doomed[start.result] = true end
  end
  self:look_at_functions(self:look_at_calls(), load.missing)
  local problems = tools.require("live.files").sorted_keys(self.problems)
  if problems[1] then error("it does not fit this code\n" .. table.concat(problems, "\n"), 0) end
  update.replace(self.replacements)
  game.check_stacks(load.codec.coroutines)
  planner.note_leftovers(self.planning)
  self:note_rewritten(load.code)
  self.text = self.update:text()
  return self
end
