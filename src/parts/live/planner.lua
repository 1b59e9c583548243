-- Answers the questions of a migration (vm/live/migration.c): which new function each old one becomes, where it gets
-- its upvalues, and how its waiting calls go on. It notes whatever has to stay in the old code.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...

local debug = tools.debug()
local files, moves = tools.require "live.files", tools.require "live.moves"
local origins, outline = tools.require "live.origins", tools.require "live.outline"

---How one line comes to a version.
---@class corort.LinePlan
---@field line corort.Line
---@field target corort.Version
---@field functions corort.Function[] The target's outline.
---@field addresses lightuserdata[] The target's own prototypes, since lines with the same text share an outline.
---@field cells table<integer, corort.Cell>? The top-level locals by index, if there is only one of each.
---@field environment corort.Cell?
---@field is_script boolean
---@field script_pc integer? Where the script's top level is, in the line's current version.
---@field literals table<corort.Local, corort.Local> The old local of each of a script's cells.

---One old prototype.
---@class corort.Place
---@field plan corort.LinePlan
---@field version corort.Version
---@field fn corort.Function
---@field pairing corort.Pairing
---@field reasons table<integer, string>? Why the calls at some positions cannot move.

---@class corort.Planning
---@field code corort.Versions
---@field places table<lightuserdata, corort.Place>
---@field plans corort.LinePlan[]
---@field constants table<corort.Local, corort.Cell|false>
---@field stayed table<function, corort.Place> The closures that keep their old code.
---@field stuck { thread: thread, place: corort.Place, pc: integer, reason: string }[] The calls that do.
---@field missing table<corort.Function, string> The upvalue that the new version of a function has no value for.
---@field has_running boolean? Some calls could not move because they were running.
---@field note fun(source: string, line: integer, reason: string)
---@field set fun(target: any, key: any, value: any)

local PROBLEMS = {
  closure = "its function cannot take the new code",
  close = "a <close> variable of its call is gone, or has changed places",
  main = "it runs outside any task",
}

---@param fn corort.Function
---@param pc integer
---@return integer
local function line_at(fn, pc)
  local instructions = outline.code_of(fn).instructions
  return instructions[math.max(0, math.min(pc, #instructions))].line
end

-- Upvalues

---Returns whether a local is one of the top level's, and is made only once.
---@param variable corort.Local?
---@return boolean
local function is_top_level(variable)
  return variable ~= nil and not variable.owner.parent and not outline.loop_around(variable.owner, variable.start)
end

---Returns how many of a local's own function's children use it, and whether any function inside assigns to it.
---@param variable corort.Local
---@return integer
---@return boolean
local function uses_of(variable)
  local children, is_assigned, unread = 0, false, { variable.owner }
  while unread[1] do
    for _, fn in ipairs(table.remove(unread).children) do
      for upvalue in ipairs(outline.code_of(fn).upvalues) do
        if outline.variable_of(fn, upvalue) == variable then
          children, unread[#unread + 1] = children + (fn.parent == variable.owner and 1 or 0), fn
          for _, instruction in pairs(fn.code.instructions) do
            is_assigned = is_assigned or instruction.op == "SETUPVAL" and instruction.b == upvalue - 1
          end
        end
      end
    end
  end
  return children, is_assigned
end

local cell_for

---Returns a new closure of a local function, if each of its upvalues can be had.
---@param planning corort.Planning
---@param plan corort.LinePlan
---@param fn corort.Function
---@return function?
local function make_function(planning, plan, fn)
  local closure = live.new_closure(plan.addresses[fn.index])
  for upvalue in ipairs(outline.code_of(fn).upvalues) do
    local cell = cell_for(planning, plan, outline.variable_of(fn, upvalue))
    if type(cell) ~= "function" then return nil end
    debug.upvaluejoin(closure, upvalue, cell, 1)
  end
  return closure
end

---Returns a cell for a local that an old closure did not have. It is in a list if each closure needs a copy of it.
---@param planning corort.Planning
---@param plan corort.LinePlan
---@param variable corort.Local?
---@return corort.Cell|[corort.Cell]|nil
function cell_for(planning, plan, variable)
  if not variable then return plan.environment end
  local cells = is_top_level(variable) and plan.cells or nil
  if cells and cells[variable.index] then return cells[variable.index] end
  local first, is_shared = variable.first, cells ~= nil
  if not first or variable.assigned_at then return nil end
  local children, is_assigned = uses_of(variable)
  if is_assigned and not is_shared then
    return first.is_literal and children == 1 and variable.owner.parent and { origins.new_cell(first.value) } or nil
  end
  local known, cell = cells or planning.constants, origins.new_cell(first.value)
  local key = cells and variable.index or variable
  if known[key] ~= nil then return known[key] or nil end
  known[key] = cell -- A function may use itself.
  local value = first.child and make_function(planning, plan, first.child)
    or package.loaded[first.text:match '^require%("(.*)"%)$']
  if value then origins.set(cell, origins.VALUE, value) end
  if not value and not first.is_literal then known[key] = nil end
  return known[key]
end

---@param planning corort.Planning
---@param place corort.Place
---@param new corort.Function
---@return (integer|corort.Cell|[corort.Cell]|false)[]
local function plan_upvalues(planning, place, new)
  local old, pairing, sources, by_variable, by_name = place.fn, place.pairing, {}, {}, {}
  local is_same_file = pairing.old[1].deep == pairing.new[1].deep
  for upvalue, about in ipairs(outline.code_of(old).upvalues) do
    by_name[about.name], sources[upvalue] = upvalue, is_same_file and upvalue or nil
    if not is_same_file then by_variable[outline.variable_of(old, upvalue) or "environment"] = upvalue end
  end
  for upvalue, about in ipairs(is_same_file and {} or outline.code_of(new).upvalues) do
    local variable, namesake = outline.variable_of(new, upvalue), by_name[about.name]
    local source = by_variable[not variable and "environment" or pairing:partner_of(variable)]
    -- A local that has moved into or out of a function keeps its name.
    local old_variable = not source and variable and namesake and outline.variable_of(old, namesake)
    if old_variable and not pairing:partner_of(old_variable) and not is_top_level(variable) then source = namesake end
    sources[upvalue] = source or cell_for(planning, place.plan, variable) or namesake or false
    if not sources[upvalue] then planning.missing[old] = about.name end
  end
  return sources
end

-- Scripts

---Notes the cell of one of a script's old locals.
---@param place corort.Place
---@param variable corort.Local?
---@param get_cell fun(): corort.Cell
local function meet_local(place, variable, get_cell)
  local plan = place.plan
  if not variable then
    plan.environment = plan.environment or get_cell()
    return
  end
  local partner = plan.is_script and plan.cells and is_top_level(variable) and place.pairing:partner_of(variable)
  if not partner or plan.cells[partner.index] then return end
  plan.cells[partner.index], plan.literals[partner] = get_cell(), variable
end

---@param planning corort.Planning
---@param plan corort.LinePlan
local function update_literals(planning, plan)
  for new, old in pairs(plan.literals) do
    local cell, before, now = plan.cells[new.index], old.first or {}, new.first or {}
    if before.is_literal and now.is_literal and origins.same(cell(), before.value) then
      planning.set(cell, origins.VALUE, now.value)
    end
  end
end

---Returns whether any of a top level's steps before a position mentions a local.
---@param variable corort.Local
---@param pc number
---@return boolean
local function was_used(variable, pc)
  for _, event in ipairs(variable.owner.events) do
    local is_in_scope = event.pc >= variable.start and event.pc < math.min(pc, variable.stop)
    if is_in_scope and event.whole:find("%f[%w_]" .. variable.name:gsub("%p", "%%%0") .. "%f[^%w_]") then return true end
  end
  return false
end

---Notes the edits in the lines of a script that have already run.
---@param planning corort.Planning
---@param plan corort.LinePlan
local function note_past_edits(planning, plan)
  local pairing = planning.code:pairing(plan.line.current, plan.target)
  local old, new = pairing.old[1], pairing.new[1]
  if old.hash == new.hash then return end
  local alignment, old_end, new_end = pairing:events_of(old), math.huge, math.huge
  for i, event in ipairs(plan.script_pc and old.events or {}) do
    if event.pending and event.pc == plan.script_pc then
      local pc = alignment.to_new[i] and new.events[alignment.to_new[i]].pc
      if not pc then return end
      old_end, new_end = outline.loop_around(old, event.pc) or event.pc, outline.loop_around(new, pc) or pc
    end
  end
  local reason = "this line of the script has already run, so the edit has no effect until it starts again"
  for j, event in ipairs(new.events) do
    local before, pc = old.events[alignment.to_old[j]], event.declares and event.declares.first.pc or event.pc
    local has_cell = event.declares and not before and plan.cells and plan.cells[event.declares.index]
    if pc < new_end and not has_cell and not (before and before.whole == event.whole) then
      planning.note(plan.line.source, line_at(new, pc), reason)
    end
  end
  for i, event in ipairs(old.events) do
    if event.pc < old_end and event.has_effect and not alignment.to_new[i] then
      planning.note(plan.line.source, line_at(old, event.pc), reason)
    end
  end
  for _, variable in ipairs(new.locals) do
    local partner = variable.first and variable.first.is_literal and pairing:partner_of(variable)
    local has_changed = partner and partner.first and partner.first.text ~= variable.first.text
    if has_changed and was_used(variable, new_end) then planning.note(plan.line.source, line_at(new, variable.first.pc), reason) end
  end
end

-- The migration

---@param planning corort.Planning
---@return corort.Migration
local function new_migration(planning)
  local places, migration = planning.places, { codes = {}, objects = {}, cells = {}, twins = {} }

  ---@param closure function
  function migration.found_closure(closure)
    local place = places[live.code_of(closure)]
    if place.plan.environment and not place.plan.is_script then return end
    for upvalue = 1, debug.getinfo(closure, "u").nups do
      meet_local(place, outline.variable_of(place.fn, upvalue), function() return origins.cell_of(closure, upvalue) end)
    end
  end

  ---@param address lightuserdata
  ---@param thread thread
  ---@param level integer
  ---@param pc integer
  function migration.found_script(address, thread, level, pc)
    local place = places[address]
    if place.version == place.plan.line.current then place.plan.script_pc = pc end
    for register, variable in pairs(outline.locals_at(place.fn, pc)) do
      meet_local(place, variable, function() return origins.new_cell((select(2, debug.getlocal(thread, level, register + 1)))) end)
    end
  end

  ---@param address lightuserdata
  ---@return lightuserdata?
  ---@return table?
  function migration.plan_code(address)
    local place = places[address]
    local new = place.pairing.to_new[place.fn]
    if new then return place.plan.addresses[new.index], plan_upvalues(planning, place, new) end
  end

  ---@param address lightuserdata
  ---@param pc integer
  ---@return integer?
  ---@return table?
  function migration.plan_call(address, pc)
    local place = places[address]
    local plan, cells = place.plan, not place.fn.parent and place.plan.cells or nil
    for _, variable in ipairs(cells and outline.read(plan.functions[1]).locals or {}) do
      if variable.captured and not place.pairing:partner_of(variable) then cell_for(planning, plan, variable) end
    end
    local to, registers = moves.plan(place.pairing, place.fn, pc, function(fn) return plan.addresses[fn.index] end, cells)
    if to then return to, registers --[[@as table?]] end
    place.reasons = place.reasons or {}
    place.reasons[pc] = registers --[[@as string]]
  end

  ---@param closure function
  function migration.closure_stays(closure) planning.stayed[closure] = places[live.code_of(closure)] end

  ---@param address lightuserdata
  ---@param pc integer
  ---@param problem "running"|"main"|"closure"|"close"|"plan"
  ---@param thread thread
  function migration.call_stays(address, pc, problem, thread)
    local place = places[address]
    local new = place.pairing.to_new[place.fn]
    if problem == "running" then
      planning.has_running = true
    elseif problem ~= "main" or not new or new.hash ~= place.fn.hash then
      local reason = not new and "its function is gone" or PROBLEMS[problem] or place.reasons[pc]
      table.insert(planning.stuck, { thread = thread, place = place, pc = pc, reason = reason })
    end
  end

  function migration.planned()
    for _, plan in ipairs(planning.plans) do
      if plan.is_script and plan.line.current ~= plan.target then
        update_literals(planning, plan)
        note_past_edits(planning, plan)
        planning.set(plan.line, "cells", plan.cells)
      end
      planning.set(plan.line, "current", plan.target)
      planning.set(plan.line.versions, plan.target, true)
      planning.set(plan.target, "line", plan.line)
    end
  end

  for address in next, places do table.insert(migration.codes, address) end
  return migration
end

local planner = {}

---@param code corort.Versions
---@param note fun(source: string, line: integer, reason: string)
---@param set fun(target: any, key: any, value: any)
---@return corort.Planning
function planner.new(code, note, set)
  return { code = code, places = {}, plans = {}, constants = {}, stayed = origins.weak "k", stuck = {}, missing = {}, note = note, set = set }
end

---Has a line come to a version.
---@param planning corort.Planning
---@param line corort.Line
---@param target corort.Version
---@param rerun corort.Instance? Its top level's new run, if it has had any.
function planner.add(planning, line, target, rerun)
  local code, is_single = planning.code, line.runs <= 1
  ---@type corort.LinePlan
  local plan = {
    line = line, target = target, functions = code:outline(target), addresses = code:addresses(target), literals = {},
    is_script = not rerun and line.runs > 0,
  }
  if rerun and is_single and rerun.version == target then
    plan.cells, plan.environment = code:variables(rerun), rerun.environment
  elseif plan.is_script and is_single then
    plan.cells = {}
  end
  table.insert(planning.plans, plan)
  for _, version in ipairs(files.sorted(line.versions, "serial")) do
    local pairing, addresses = code:pairing(version, target), code:addresses(version)
    for index, fn in ipairs(version ~= target and pairing.old or {}) do
      planning.places[addresses[index]] = { plan = plan, version = version, fn = fn, pairing = pairing }
    end
    for index, cell in pairs(version == line.current and plan.is_script and line.cells or {}) do
      meet_local({ plan = plan, pairing = pairing }, outline.read(pairing.old[1]).locals[index], function() return cell end)
    end
  end
end

planner.migration = new_migration

---Notes what is in the old code and still in use, now that the old version's starts have been killed.
---@param planning corort.Planning
function planner.note_leftovers(planning)
  local told = {}
  for _, call in ipairs(planning.stuck) do
    local place = call.place
    if debug.getinfo(call.thread, 0, "l") then
      planning.note(place.plan.line.source, line_at(place.fn, call.pc), call.reason .. "; this call finishes in the old code")
      told[place.fn] = true
    end
  end
  if next(planning.stayed) then live.collect() end
  for _, place in next, planning.stayed do
    local missing = planning.missing[place.fn]
    local reason = missing and ("the new code needs the local '%s', which has no value"):format(missing) or "it is gone from the file"
    if not told[place.fn] then
      planning.note(place.plan.line.source, outline.code_of(place.fn).line, "a function stays in the old code: " .. reason)
    end
  end
end

return planner
