-- Answers the questions of a migration (vm/live/migration.c): which new function each old one becomes, where it gets
-- its upvalues, and how its waiting calls go on. It notes whatever has to stay in the old code.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local files, moves = tools.require "live.files", tools.require "live.moves"
local origins, outline = tools.require "live.origins", tools.require "live.outline"
local scripts = tools.require "live.scripts"

---How one line comes to a version.
---@class corort.LinePlan
---@field line corort.Line
---@field target corort.Version
---@field pairing corort.Pairing Of the line's current version with the target.
---@field addresses lightuserdata[] The target's own prototypes, since lines with the same text share an outline.
---@field cells table<integer, corort.Cell>? The top-level locals by index, if there is only one of each.
---@field constants table<corort.Local, corort.Cell> The cells made for other locals, which nothing assigns to.
---@field environment corort.Cell?
---@field is_script boolean
---@field script_pc integer? Where the script's top level is, in the line's current version.
---@field values table<corort.Local, any> What the waiting script has in its locals.
---@field literals table<corort.Local, corort.Local> The old local of each of a script's cells.

---One old prototype.
---@class corort.Place
---@field plan corort.LinePlan
---@field version corort.Version
---@field fn corort.Function
---@field pairing corort.Pairing
---@field siblings corort.Place[] All those of its version, by the index of their functions.
---@field has_closures boolean?
---@field sources corort.Source[]? Those of the upvalues of its new version.
---@field missing string? The upvalue that the new version has no value for.
---@field reasons table<integer, string>? Why the calls at some positions cannot move.

---Where a closure gets an upvalue: from one of its own, from a cell, from a copy of the cell in a list, or nowhere.
---@alias corort.Source integer|corort.Cell|[corort.Cell]|false

---@class corort.Planning
---@field code corort.Versions
---@field places table<lightuserdata, corort.Place>
---@field plans corort.LinePlan[]
---@field stayed table<function, corort.Place> The closures that keep their old code.
---@field stuck { thread: thread, place: corort.Place, pc: integer, reason: string }[] The calls that do.
---@field has_running boolean? Some calls could not move because they were running.
---@field note fun(source: string, line: integer, reason: string)
---@field set fun(target: any, key: any, value: any)

local PROBLEMS = {
  close = "a <close> variable of its call is gone, or has changed places",
  main = "it runs outside any task",
}

---Returns why a function keeps its old code. `gone` is what to say if it has no new version.
---@param place corort.Place
---@param gone string
---@return string
local function why_old(place, gone)
  if place.missing then return moves.lack_of(place.missing) end
  return place.pairing.is_stripped and "it was compiled without debug information" or gone
end

-- Upvalues

local is_in_loop, is_top_level = outline.is_in_loop, outline.is_top_level

---Returns the cells that all closures of a line share, if a local belongs among them.
---@param plan corort.LinePlan
---@param variable corort.Local
---@return table<integer, corort.Cell>?
local function shared_cells(plan, variable) return is_top_level(variable) and plan.cells or nil end

---@param fn corort.Function
---@param upvalue integer
---@return boolean
local function is_assigned_in(fn, upvalue)
  for _, instruction in pairs(outline.code_of(fn).instructions) do
    if instruction.op == "SETUPVAL" and instruction.b == upvalue - 1 then return true end
  end
  for _, child in ipairs(fn.children) do
    for inner, about in ipairs(outline.code_of(child).upvalues) do
      if about.upvalue == upvalue and is_assigned_in(child, inner) then return true end
    end
  end
  return false
end

---@param variable corort.Local
---@return boolean
local function is_constant(variable)
  for child, upvalue in pairs(variable.captured or {}) do
    if is_assigned_in(child, upvalue) then return false end
  end
  return not variable.assigned_at
end

---Returns whether a local is the private state of the closures of one inner function.
---@param variable corort.Local
---@return boolean
local function is_private(variable)
  local users = variable.captured or {}
  return not variable.used_at and not variable.assigned_at and not next(users, (next(users)))
end

---@param first corort.Expression
---@return any
local function module_of(first) return package.loaded[outline.required_by(first.text)] end

---Returns whether a local has a cell for all closures, or whether its declaration is enough to make one.
---@param plan corort.LinePlan
---@param variable corort.Local?
---@param seen table<corort.Local, true>
---@return boolean
local function can_have_cell(plan, variable, seen)
  if not variable then return plan.environment ~= nil end
  local cells, first = shared_cells(plan, variable), variable.first
  if seen[variable] or (cells and cells[variable.index]) then return true end
  seen[variable] = true
  if not first then return false end
  -- A script's new local starts now. Any other may have been changed since it was declared.
  local is_new = cells and not plan.pairing:partner_of(variable)
  if not is_constant(variable) and not is_new then return false end
  if first.is_literal then return first.value ~= nil or not variable.assigned_at end
  if not first.child then return module_of(first) ~= nil end
  for upvalue in ipairs(first.child.code.upvalues) do
    if not can_have_cell(plan, outline.variable_of(first.child, upvalue), seen) then return false end
  end
  return true
end

---@param plan corort.LinePlan
---@param variable corort.Local? One that can_have_cell, or nil for the file's _ENV.
---@return corort.Cell
local function get_cell(plan, variable)
  if not variable then return plan.environment end
  local cells = shared_cells(plan, variable)
  ---@type table<any, corort.Cell>, any
  local known, key = cells or plan.constants, cells and variable.index or variable
  if known[key] then return known[key] end
  local first = variable.first --[[@as corort.Expression]]
  local child, value = first.child, first.value
  if not first.is_literal then value = child and live.new_closure(plan.addresses[child.index]) or module_of(first) end
  known[key] = origins.new_cell(value) -- This comes first, since a function may use itself.
  for upvalue in ipairs(child and child.code.upvalues or {}) do
    debug.upvaluejoin(value, upvalue, get_cell(plan, outline.variable_of(child, upvalue)), 1)
  end
  return known[key]
end

---Returns the source of an upvalue that an old closure did not have.
---@param plan corort.LinePlan
---@param variable corort.Local?
---@return corort.Source
local function new_source(plan, variable)
  if can_have_cell(plan, variable, {}) then return get_cell(plan, variable) end
  local first = variable and variable.owner.parent and is_private(variable) and variable.first
  return first and first.is_literal and { origins.new_cell(first.value) } or false
end

---Returns whether a new local is an old one of the same name, though the two are not partners. It may have moved into
---or out of a function, or been paired with a namesake in another block.
---@param pairing corort.Pairing
---@param variable corort.Local
---@param old corort.Local
---@return boolean
local function is_namesake_of(pairing, variable, old)
  if is_top_level(variable) then return false end
  local rival = pairing:partner_of(old)
  if not rival then return true end
  return rival.owner == variable.owner and (rival.stop <= variable.start or variable.stop <= rival.start)
end

---@param place corort.Place
---@param new corort.Function
---@return corort.Source[]
local function find_sources(place, new)
  local old, pairing, sources, by_variable, by_name = place.fn, place.pairing, {}, {}, {}
  if pairing.old[1].deep == pairing.new[1].deep then
    for upvalue in ipairs(outline.code_of(old).upvalues) do sources[upvalue] = upvalue end
    return sources
  end
  for upvalue, about in ipairs(outline.code_of(old).upvalues) do
    by_name[about.name], by_variable[outline.variable_of(old, upvalue) or "environment"] = upvalue, upvalue
  end
  for upvalue, about in ipairs(outline.code_of(new).upvalues) do
    local variable, namesake = outline.variable_of(new, upvalue), by_name[about.name]
    local source = by_variable[not variable and "environment" or pairing:partner_of(variable)]
    local other = namesake and outline.variable_of(old, namesake)
    if not source and variable and other and is_namesake_of(pairing, variable, other) then source = namesake end
    sources[upvalue] = source or new_source(place.plan, variable) or namesake or false
    if not sources[upvalue] then place.missing = about.name end
  end
  return sources
end

---@param place corort.Place One whose function has a new version.
---@return corort.Source[]
local function sources_of(place)
  place.sources = place.sources or find_sources(place, place.pairing.to_new[place.fn])
  return place.sources
end

---Returns whether the closures of an inner function need new upvalues, and a moving call has them all. Also returns
---whether one of them is a local of a loop.
---@param move corort.CallMove
---@param new corort.Function
---@param sources corort.Source[]
---@return boolean
---@return boolean
local function can_supply(move, new, sources)
  local is_in_need, has_loop = false, false
  for upvalue, source in ipairs(sources) do
    local variable = type(source) ~= "number" and new.captures[upvalue]
    if variable and not moves.has_value(move, variable) then return false, false end
    if variable and is_in_loop(variable) then has_loop = true end
    if not source or type(source) == "table" then is_in_need = true end
  end
  return is_in_need, has_loop
end

---Returns the inner functions to whose closures a moving call can give their new upvalues. The value is false for one
---that needs a local of a loop, since a closure from an earlier round had another.
---@param place corort.Place
---@param move corort.CallMove
---@return table<lightuserdata, boolean>?
local function find_supplied(place, move)
  local parent, supplied = place.pairing.to_new[place.fn], {}
  for _, child in ipairs(place.fn.deep ~= parent.deep and place.fn.children or {}) do
    local inner, new = place.siblings[child.index], place.pairing.to_new[child]
    if inner.has_closures and new and new.parent == parent then
      local can, has_loop = can_supply(move, new, sources_of(inner))
      if can then supplied[move.addresses[new.index]] = not has_loop end
    end
  end
  return next(supplied) and supplied
end

-- Scripts

---Notes the cell of one of a script's old locals, or of a file's _ENV.
---@param plan corort.LinePlan
---@param pairing corort.Pairing
---@param variable corort.Local?
---@param make_cell fun(): corort.Cell
local function meet_local(plan, pairing, variable, make_cell)
  if not variable then
    plan.environment = plan.environment or make_cell()
    return
  end
  local cells = plan.is_script and shared_cells(plan, variable)
  local partner = cells and pairing:partner_of(variable)
  if not cells or not partner or cells[partner.index] then return end
  cells[partner.index], plan.literals[partner] = make_cell(), variable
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

---Returns the value of one of a script's locals, or of its _ENV, if that is known.
---@param plan corort.LinePlan
---@param variable corort.Local?
---@return any
local function value_of(plan, variable)
  local cell = variable and plan.cells[variable.index] or not variable and plan.environment
  if cell then return cell() end
  return plan.values[variable]
end

---Returns a closure of a function that is new in a script, if all its upvalues can be had.
---@param plan corort.LinePlan
---@param child corort.Function
---@return function?
local function make_closure(plan, child)
  local closure = live.new_closure(plan.addresses[child.index])
  for upvalue in ipairs(outline.code_of(child).upvalues) do
    local variable = outline.variable_of(child, upvalue)
    if not can_have_cell(plan, variable, {}) then return nil end
    debug.upvaluejoin(closure, upvalue, get_cell(plan, variable), 1)
  end
  return closure
end

---Makes the functions that an edit defines in lines that a script has passed, since new code is likely to call them.
---Returns the positions of those definitions.
---@param planning corort.Planning
---@param plan corort.LinePlan
---@return table<integer, true>
local function define_functions(planning, plan)
  local defined = {}
  for _, definition in ipairs(plan.cells and scripts.new_definitions(plan.pairing, plan.script_pc) or {}) do
    local target, keys = value_of(plan, definition.root), definition.keys
    for i = 1, #keys - 1 do target = type(target) == "table" and rawget(target, keys[i]) end
    local closure = type(target) == "table" and rawget(target, keys[#keys]) == nil and make_closure(plan, definition.fn)
    if closure then
      planning.set(target, keys[#keys], closure)
      defined[definition.pc] = true
    end
  end
  return defined
end

-- The migration

---@param place corort.Place
---@param pc integer
---@param unset table<integer, true>
---@return integer? pc
---@return corort.RegisterPlans? registers
---@return table<lightuserdata, boolean>? supplied
local function plan_call(place, pc, unset)
  local plan = place.plan
  local move = { pairing = place.pairing, old = place.fn, old_pc = pc, unset = unset, addresses = plan.addresses }
  ---@cast move corort.CallMove
  if plan.cells and not place.fn.parent then
    function move.cell_of(variable)
      local cells, is_new = shared_cells(plan, variable), not place.pairing:partner_of(variable)
      if not cells then return nil end
      if is_new and variable.captured and can_have_cell(plan, variable, {}) then get_cell(plan, variable) end
      return cells[variable.index]
    end
  end
  local reason = moves.plan(move)
  if not reason then return move.pc, move.registers, find_supplied(place, move) end
  place.reasons = place.reasons or {}
  place.reasons[pc] = reason
end

local planner = { why_old = why_old }

---@param planning corort.Planning
---@return corort.Migration
function planner.migration(planning)
  local places, migration = planning.places, { codes = {}, objects = {}, cells = {}, twins = {} }

  ---@param closure function
  function migration.found_closure(closure)
    local place = places[live.code_of(closure)]
    place.has_closures = true
    if place.plan.environment and not place.plan.is_script then return end
    for upvalue = 1, debug.getinfo(closure, "u").nups do
      local variable = outline.variable_of(place.fn, upvalue)
      meet_local(place.plan, place.pairing, variable, function() return origins.cell_of(closure, upvalue) end)
    end
  end

  ---@param address lightuserdata
  ---@param thread thread
  ---@param level integer
  ---@param pc integer
  ---@param unset table<integer, true>
  function migration.found_script(address, thread, level, pc, unset)
    local place = places[address]
    if place.version == place.plan.line.current then place.plan.script_pc = pc end
    local script = debug.getinfo(thread, level, "f").func
    if debug.getupvalue(script, 1) then
      meet_local(place.plan, place.pairing, nil, function() return origins.cell_of(script, 1) end)
    end
    for number, variable in ipairs(outline.locals_at(place.fn, pc)) do
      local partner, _, value = place.pairing:partner_of(variable), debug.getlocal(thread, level, number)
      if partner and not unset[variable.register] then place.plan.values[partner] = value end
      -- The cell becomes the local's upvalue. For a local that has none, it would be a copy that goes out of date.
      if partner and partner.captured and not unset[variable.register] then
        meet_local(place.plan, place.pairing, variable, function() return origins.new_cell(value) end)
      end
    end
  end

  ---@param address lightuserdata
  ---@return lightuserdata?
  ---@return corort.Source[]?
  function migration.plan_code(address)
    local place = places[address]
    local new = place.pairing.to_new[place.fn]
    if new then return place.plan.addresses[new.index], sources_of(place) end
  end

  ---@param address lightuserdata
  ---@param pc integer
  ---@param unset table<integer, true>
  ---@return integer?
  ---@return table?
  ---@return table?
  function migration.plan_call(address, pc, unset) return plan_call(places[address], pc, unset) end

  ---@param closure function
  function migration.closure_stays(closure) planning.stayed[closure] = places[live.code_of(closure)] end

  ---@param address lightuserdata
  ---@param pc integer
  ---@param problem "running"|"main"|"closure"|"close"|"plan"
  ---@param thread thread
  function migration.call_stays(address, pc, problem, thread)
    local place = places[address]
    local new = place.pairing.to_new[place.fn]
    -- A call that waits while it closes its variables at a `return` has no more code to run.
    local is_over = outline.code_of(place.fn).instructions[math.max(pc, 0)].op == "RETURN"
    local is_unchanged = problem == "main" and new and new.hash == place.fn.hash
    if problem == "running" then
      planning.has_running = true
    elseif not is_over and not is_unchanged then
      local reason = PROBLEMS[problem] or why_old(place, "its function is gone")
      if problem == "plan" then reason = place.reasons[pc] end
      table.insert(planning.stuck, { thread = thread, place = place, pc = pc, reason = reason })
    end
  end

  function migration.planned()
    for _, plan in ipairs(planning.plans) do
      if plan.is_script and plan.line.current ~= plan.target then
        update_literals(planning, plan)
        scripts.note_past_edits(plan, define_functions(planning, plan), planning.note)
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

---@param code corort.Versions
---@param note fun(source: string, line: integer, reason: string)
---@param set fun(target: any, key: any, value: any)
---@return corort.Planning
function planner.new(code, note, set)
  return { code = code, places = {}, plans = {}, stayed = origins.weak "k", stuck = {}, note = note, set = set }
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
    line = line, target = target, pairing = code:pairing(line.current, target), addresses = code:addresses(target),
    literals = {}, constants = {}, values = {}, is_script = not rerun and line.runs > 0,
  }
  if rerun and is_single and rerun.version == target then
    plan.cells, plan.environment = code:variables(rerun), rerun.environment
  elseif plan.is_script and is_single then
    plan.cells = {}
  end
  table.insert(planning.plans, plan)
  for _, version in ipairs(files.sorted(line.versions, "serial")) do
    local pairing, addresses, siblings = code:pairing(version, target), code:addresses(version), {}
    for index, fn in ipairs(version ~= target and pairing.old or {}) do
      siblings[index] = { plan = plan, version = version, fn = fn, pairing = pairing, siblings = siblings }
      if addresses[index] then planning.places[addresses[index]] = siblings[index] end
    end
  end
  for index, cell in pairs(plan.is_script and line.cells or {}) do
    meet_local(plan, plan.pairing, outline.read(plan.pairing.old[1]).locals[index], function() return cell end)
  end
end

---Notes what is in the old code and still in use, now that the old version's starts have been killed.
---@param planning corort.Planning
function planner.note_leftovers(planning)
  local told = {}
  for _, call in ipairs(planning.stuck) do
    local place = call.place
    local is_told = told[place] and told[place][call.pc] == call.reason
    if not is_told and debug.getinfo(call.thread, 0, "") then
      local reason = call.reason .. "; this call finishes in the old code"
      planning.note(place.plan.line.source, outline.line_at(place.fn, call.pc), reason)
      told[place] = told[place] or {}
      told[place][call.pc] = call.reason
    end
  end
  if next(planning.stayed) then live.collect() end
  for _, place in next, planning.stayed do
    if not told[place] then
      local reason = why_old(place, "it is gone from the file")
      local line = outline.code_of(place.fn).line
      planning.note(place.plan.line.source, line, "a function stays in the old code: " .. reason)
      told[place] = {}
    end
  end
end

return planner
