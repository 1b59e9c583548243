-- A script's top level never runs again. This finds the edits that lie in the lines which it has passed: those that
-- can be made up for, and those that are only told of.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...
local _ENV = tools.require "live.standard"

local outline = tools.require "live.outline"

---A statement such as `function Player:jump() end`.
---@class corort.NewFunction
---@field fn corort.Function
---@field root corort.Local? The local that the name begins with, or nil for a global.
---@field keys string[] The rest of the name.
---@field pc integer That of the assignment.

local ALREADY_RUN = "this line of the script has already run, "
local NO_EFFECT = ALREADY_RUN .. "so the edit has no effect until it starts again"
local MADE_UP_FOR = ALREADY_RUN .. "so what it defines or requires has been added only now"
local TOO_LATE = ALREADY_RUN .. "and so have others that used its local; they are not run again with the new value"

local scripts = {}

---Returns the positions, in the old and the new top level of a script, before which nothing will run again. Returns
---nil if the script's wait is gone, which is told of anyway.
---@param pairing corort.Pairing
---@param script_pc integer? Where the old top level is, unless it has ended.
---@return number?
---@return number?
local function ends_of_past(pairing, script_pc)
  local old, new = pairing.old[1], pairing.new[1]
  local events, i = pairing:events_of(old), old.calls[script_pc]
  if not i then return math.huge, math.huge end
  local wait = new.events[events.to_new[i]]
  if not wait then return nil, nil end
  return outline.loop_around(old, script_pc) or script_pc, outline.loop_around(new, wait.pc) or wait.pc
end

---Returns the new events that a script would certainly have come to by now.
---@param pairing corort.Pairing
---@param script_pc integer?
---@return corort.Event[]
local function missed_events(pairing, script_pc)
  local old, new, missed = pairing.old[1], pairing.new[1], {}
  if old.hash == new.hash or pairing.is_stripped then return missed end
  local _, new_end = ends_of_past(pairing, script_pc)
  for _, j in ipairs(pairing:events_of(old).changed_new) do
    local event = new.events[j]
    if event.pc < (new_end or 0) and outline.is_certain(new, event.pc) then missed[#missed + 1] = event end
  end
  return missed
end

---@param address lightuserdata A top level's.
---@return integer?
local function find_script_pc(address)
  local found
  local function ignore() end
  live.migrate {
    codes = { address }, objects = {}, cells = {}, twins = {},
    found_script = function(_, _, _, pc) found = pc end,
    found_closure = ignore, plan_code = ignore, plan_call = ignore, closure_stays = ignore, call_stays = ignore,
    planned = ignore,
  }
  return found
end

---Returns the modules that an edit requires in lines that a script has passed.
---@param pairing corort.Pairing
---@param address lightuserdata? That of the old top level.
---@return string[]
function scripts.new_requires(pairing, address)
  ---@param script_pc integer?
  ---@return string[]
  local function list(script_pc)
    local names = {}
    for _, event in ipairs(missed_events(pairing, script_pc)) do
      local name = outline.required_by(event.whole)
      names[#names + 1] = name and not package.loaded[name] and name or nil
    end
    return names
  end
  -- To find the script takes a walk through all objects, which few edits need.
  local names = list()
  return names[1] and address and list(find_script_pc(address)) or names
end

---Returns the functions that an edit puts in a table, or in a global, in lines that a script has passed.
---@param pairing corort.Pairing
---@param script_pc integer?
---@return corort.NewFunction[]
function scripts.new_definitions(pairing, script_pc)
  local new, definitions = pairing.new[1], {}
  for _, event in ipairs(missed_events(pairing, script_pc)) do
    local name, made = event.whole:match "^([%w_.]+)=function$", new.made[event.pc - 1]
    if name and made and made.child then
      local keys, root = {}, nil
      for key in name:gmatch "[^.]+" do keys[#keys + 1] = key end
      for _, variable in ipairs(outline.locals_at(new, event.pc)) do
        if variable.name == keys[1] then root = variable end
      end
      if root then table.remove(keys, 1) end
      if keys[1] then table.insert(definitions, { fn = made.child, root = root, keys = keys, pc = event.pc }) end
    end
  end
  return definitions
end

---@param plan corort.LinePlan
---@param defined table<integer, true> The positions of the definitions that have been made.
---@param note fun(source: string, line: integer, reason: string)
function scripts.note_past_edits(plan, defined, note)
  local pairing = plan.pairing
  local old, new = pairing.old[1], pairing.new[1]
  if old.hash == new.hash then return end
  if plan.line.is_gone then return note(plan.line.source, 1, "this file is gone, and what it made stays") end
  local events, old_end, new_end = pairing:events_of(old), ends_of_past(pairing, plan.script_pc)
  if not old_end then return end
  ---@param fn corort.Function
  ---@param pc integer
  ---@param reason string
  local function note_at(fn, pc, reason) note(plan.line.source, outline.line_at(fn, pc), reason) end
  for _, j in ipairs(events.changed_new) do
    local event, is_new = new.events[j], not events.to_old[j]
    local variable = event.declares
    local pc = variable and variable.first.pc or event.pc
    local has_module = package.loaded[outline.required_by(variable and variable.first.text or event.whole)]
    local was_made = variable and is_new and plan.cells and plan.cells[variable.index]
    if pc < new_end and not was_made then
      note_at(new, pc, (defined[pc] or has_module and is_new) and MADE_UP_FOR or NO_EFFECT)
    end
  end
  for _, i in ipairs(events.changed_old) do
    local event = old.events[i]
    if event.pc < old_end and event.has_effect and not events.to_new[i] then note_at(old, event.pc, NO_EFFECT) end
  end
  for _, variable in ipairs(new.locals) do
    local partner = pairing:partner_of(variable)
    local before, now = partner and partner.first, variable.first
    if before and now and now.is_literal and before.text ~= now.text then
      local needed_at = before.is_literal and (variable.used_at or math.huge) or now.pc
      if needed_at < new_end then note_at(new, now.pc, before.is_literal and TOO_LATE or NO_EFFECT) end
    end
  end
end

return scripts
