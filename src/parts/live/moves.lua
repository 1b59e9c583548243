-- Plans how a waiting call goes on in the new version of its function: at which instruction, and with what in each
-- register. src/lua/vm/live/calls.c carries a plan out.
---@type corort, corort.Tools
local _, tools = ...
local _ENV = tools.require "live.standard"

local outline = tools.require "live.outline"

---The registers of a call that a move replaces. Whatever lies above them slides up or down.
---@class corort.RegisterPlans
---@field old_count integer
---@field count integer
---@field [integer] corort.RegisterPlan From 0.

---A call that is to move. The planner gives the first group of fields, and moves.plan adds the rest.
---@class corort.CallMove
---@field pairing corort.Pairing
---@field old corort.Function
---@field old_pc integer
---@field unset table<integer, true> The old registers that an earlier move has left without a value.
---@field addresses lightuserdata[] The new version's prototypes, by the index of their functions.
---@field cell_of (fun(variable: corort.Local): corort.Cell?)? For a script: the upvalue that closures have for a local.
---
---@field pc integer
---@field registers corort.RegisterPlans? Absent if the instructions, and so the registers, are the same.
---@field lacking table<corort.Local, corort.Local> For each new local without a value, the local that is the cause.

local moves = {}

---Returns the events of the wait in both versions, or nil and why there is no such pair.
---@param move corort.CallMove
---@return corort.Event?
---@return corort.Event|string
local function find_wait(move)
  local pairing, old = move.pairing, move.old
  if not outline.read(old).calls[move.old_pc] then old = pairing:in_detail(old) end
  local events, i = pairing:events_of(old), old.calls[move.old_pc]
  if not i then return nil, "it is not waiting in a call" end
  local j = events.to_new[i]
  if j and pairing:has_crossing(old, i, j) then return nil, "a call or an assignment has moved across its wait" end
  if j and pairing:is_unsure(old, i) then return nil, "its wait matches the new code in more than one way" end
  if pairing:has_moved(old, i) then return nil, "its wait has moved past a call or an assignment" end
  if not j then return nil, "its wait is gone" end
  return old.events[i], pairing.to_new[old].events[j]
end

---Two blocks may each have a local of one name, or a loop of one kind, that were paired the other way round.
---@param variable corort.Local
---@param old_locals corort.Local[]
---@param taken table<corort.Local, true>
---@return corort.Local?
local function find_namesake(variable, old_locals, taken)
  for i = #old_locals, 1, -1 do
    local other = old_locals[i]
    local is_same_kind = other.loop == (variable.loop and other)
    if other.part == variable.part and is_same_kind and not taken[other] then return other end
  end
end

---Returns the old local that each new one takes over. Both lists have the locals that are in scope at the wait.
---@param pairing corort.Pairing
---@param old_locals corort.Local[]
---@param locals corort.Local[]
---@return table<corort.Local, corort.Local>
local function find_partners(pairing, old_locals, locals)
  local partners, taken = {}, {}
  for _, variable in ipairs(locals) do
    local partner = pairing:partner_of(variable)
    if partner and old_locals[partner.register + 1] == partner then
      partners[variable], taken[partner] = partner, true
    end
  end
  for _, variable in ipairs(locals) do
    local loop = variable.loop
    if loop and loop ~= variable then
      -- The rest of a loop's locals follow its first.
      local old_loop = partners[loop]
      local other = old_loop and old_locals[old_loop.register + 1 + variable.register - loop.register]
      partners[variable] = other and other.loop == old_loop and other or nil
    elseif not partners[variable] then
      local other = find_namesake(variable, old_locals, taken)
      if other then partners[variable], taken[other] = other, true end
    end
  end
  return partners
end

---Gives a local what its declaration would have given it, if that can be had. Otherwise returns the local that is
---missing: itself, or one that its function uses.
---@param move corort.CallMove
---@param variable corort.Local
---@param plan corort.RegisterPlan
---@return corort.Local?
local function plan_new_local(move, variable, plan)
  local first = variable.first
  if first and first.child then
    for upvalue in ipairs(first.child.code.upvalues) do
      local missing = move.lacking[first.child.captures[upvalue]]
      if missing then return missing end
    end
    plan.code = move.addresses[first.child.index]
    return nil
  end
  local module = first and package.loaded[outline.required_by(first.text)]
  if module then
    plan.has_value, plan.value = true, module
    return nil
  end
  if not first or not first.is_literal then return variable end
  -- In `local x; x = f()` the nil is only a stand-in for what the assignment gives.
  if first.value == nil and variable.assigned_at and variable.assigned_at < move.pc then return variable end
  plan.has_value, plan.value = true, first.value
end

---@param move corort.CallMove
---@param variable corort.Local
---@param partner corort.Local?
---@return corort.RegisterPlan
local function plan_local(move, variable, partner)
  local cell = move.cell_of and move.cell_of(variable)
  local plan = { captured = variable.captured and true, closable = variable.closable, cell = cell }
  if partner and not move.unset[partner.register] then
    local before, now = partner.first, variable.first
    plan.from = partner.register
    if before and now and before.is_literal and now.is_literal then
      plan.has_value, plan.value, plan.was = true, now.value, before.value
    end
  elseif not cell then
    move.lacking[variable] = plan_new_local(move, variable, plan)
  end
  return plan
end

---Plans the registers that hold the parts of an unfinished expression, as in `say("paid", rt.wait(1))`. Returns false
---if the new code needs a part that the old code has not worked out.
---@param move corort.CallMove
---@param old table<integer, corort.Expression>
---@param first_old integer
---@param new table<integer, corort.Expression>
---@param register integer The first new one.
---@return boolean
local function plan_pending(move, old, first_old, new, register)
  local same_text = move.pairing:events_of(move.old).same_text
  ---@param a corort.Expression
  ---@param b corort.Expression
  ---@return boolean?
  local function fits(a, b)
    if a.is_table or b.is_table then return a.is_table and b.is_table end
    return same_text(a.text, b.text)
  end
  while new[register] do
    local value, from = new[register], first_old
    while old[from] and not fits(old[from], value) do from = from + 1 end
    if value.is_literal then
      move.registers[register] = { has_value = true, value = value.value }
    elseif old[from] then
      move.registers[register], first_old = { from = from, items = value.items, fields = value.fields }, from + 1
    else
      return false
    end
    register = register + 1
  end
  return true
end

---Fills in where a call goes on, and with what. Returns the reason if it cannot move.
---@param move corort.CallMove
---@return string?
function moves.plan(move)
  local old, new = move.old, move.pairing.to_new[move.old]
  move.pc, move.lacking = move.old_pc, {}
  -- If only its inner functions have changed, they may now use a local that has a cell, or has no value.
  if old.deep == new.deep or (old.hash == new.hash and not move.cell_of and not next(move.unset)) then return nil end
  local old_code, code = outline.code_of(old), outline.code_of(new)
  -- Extra arguments lie under the call, at a distance that depends on the count of parameters.
  if old_code.varargs ~= code.varargs or (code.varargs ~= 0 and old_code.parameters ~= code.parameters) then
    return "its `...`, or the count of parameters before that, has changed"
  end
  local old_wait, wait = find_wait(move)
  if not old_wait then return tostring(wait) end
  ---@cast wait corort.Event
  move.pc, move.registers = wait.pc, { old_count = old_wait.registers, count = wait.registers }
  local old_locals = outline.locals_at(old, move.old_pc, old_wait.registers)
  local locals = outline.locals_at(new, move.pc, wait.registers)
  local partners = find_partners(move.pairing, old_locals, locals)
  for _, variable in ipairs(locals) do
    move.registers[variable.register] = plan_local(move, variable, partners[variable])
    local missing = move.lacking[variable]
    if missing and variable.loop == variable then return "its wait is inside a new loop" end
    if missing and outline.is_needed(variable, move.pc) then return moves.lack_of(missing.name) end
  end
  if not plan_pending(move, old_wait.pending, #old_locals, wait.pending, #locals) then
    return "the expression around its wait has changed"
  end
end

---@param name string
---@return string
function moves.lack_of(name) return ("the new code needs the local '%s', which has no value"):format(name) end

---Returns whether a call that has moved has a value for a local.
---@param move corort.CallMove
---@param variable corort.Local
---@return boolean
function moves.has_value(move, variable)
  if move.registers and variable.register >= move.registers.count then return false end
  return variable.start <= move.pc and move.pc < variable.stop and not move.lacking[variable]
end

return moves
