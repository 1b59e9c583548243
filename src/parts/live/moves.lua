-- Plans how a waiting call goes on in the new version of its function: at which instruction, and with what in each
-- register. src/lua/vm/live/calls.c carries a plan out.
---@type corort, corort.Tools
local _, tools = ...

local outline = tools.require "live.outline"

---@class corort.Move
---@field pairing corort.Pairing
---@field old corort.Function
---@field new corort.Function
---@field old_pc integer
---@field pc integer
---@field address_of fun(fn: corort.Function): lightuserdata

local moves = {}

---@param events corort.Event[]
---@param pc integer
---@return integer?
local function find_call(events, pc)
  for i, event in ipairs(events) do
    if event.pc == pc and event.pending then return i end
  end
end

---A call or an assignment that has crossed the wait would be done twice, or not at all.
---@param old corort.Event[]
---@param i integer
---@param new corort.Event[]
---@param j integer
---@return boolean
local function has_crossing(old, i, new, j)
  local before, after = {}, {}
  ---@param events corort.Event[]
  ---@param wait integer
  ---@param sign integer
  local function count(events, wait, sign)
    for k, event in ipairs(events) do
      local side = k < wait and before or after
      if event.has_effect and k ~= wait then side[event.whole] = (side[event.whole] or 0) + sign end
    end
  end
  count(old, i, -1)
  count(new, j, 1)
  for whole, change in pairs(before) do
    if change * (after[whole] or 0) < 0 then return true end
  end
  return false
end

---Returns the positions of the wait among the events of both versions, or nil and why there is no such pair.
---@param pairing corort.Pairing
---@param fn corort.Function
---@param pc integer
---@return integer?
---@return integer|string
local function find_wait(pairing, fn, pc)
  local alignment, old, new = pairing:events_of(fn), fn.events, pairing.to_new[fn].events
  local i = find_call(old, pc)
  if not i then return nil, "it waits inside a metamethod" end
  local j = alignment.to_new[i]
  for k, event in ipairs(new) do
    local has_moved = not alignment.to_old[k] and event.whole == old[i].whole and (not j or new[j].whole ~= event.whole)
    if has_moved then return nil, "its wait has moved past a call or an assignment" end
  end
  if alignment.unsure[i] then return nil, "its wait matches the new code in more than one way" end
  if not j then return nil, "its wait is gone" end
  if has_crossing(old, i, new, j) then return nil, "a call or an assignment has moved across its wait" end
  return i, j
end

---Finds the old local that is in scope and that a new local is.
---@param move corort.Move
---@param variable corort.Local
---@param old_locals table<integer, corort.Local> Those that are not taken yet.
---@return corort.Local?
local function take_partner(move, variable, old_locals)
  local partner = move.pairing:partner_of(variable)
  if partner and old_locals[partner.register] ~= partner then partner = nil end
  -- Two blocks may each have a local of one name, and have been paired the other way round.
  for _, other in pairs(not partner and not variable.loop and old_locals or {}) do
    local rival = move.pairing:partner_of(other)
    local has_rival = rival and rival.start <= move.pc and move.pc < rival.stop
    if other.name == variable.name and not other.loop and not has_rival then partner = other end
  end
  if partner then old_locals[partner.register] = nil end
  return partner
end

---@param move corort.Move
---@param variable corort.Local
---@param partner corort.Local?
---@return corort.RegisterPlan
local function plan_local(move, variable, partner)
  local plan, first = { captured = variable.captured, closable = variable.closable }, variable.first
  local is_literal = first and first.is_literal
  if partner then
    plan.from = partner.register
    if first and is_literal and partner.first and partner.first.is_literal and partner.first.text ~= first.text then
      plan.has_value, plan.value, plan.was = true, first.value, partner.first.value
    end
  elseif first and is_literal and not (first.value == nil and (variable.assigned_at or math.huge) < move.pc) then
    plan.has_value, plan.value = true, first.value
  elseif first and first.child then
    plan.code = move.address_of(first.child)
  end
  return plan
end

---Returns a local that has no value, and that the rest of the call needs, perhaps through a new function.
---@param move corort.Move
---@param locals table<integer, corort.Local>
---@param plans table<integer, corort.RegisterPlan>
---@return corort.Local?
local function find_missing(move, locals, plans)
  local needed = {}
  for register = #locals, 0, -1 do
    local variable, plan = locals[register], plans[register]
    local has_value = not variable or plan.from or plan.has_value or plan.cell
    if not has_value and (variable.loop == variable or needed[variable] or outline.is_needed(variable, move.pc)) then
      if not plan.code then return variable end
      for _, captured in pairs(variable.first.child.captures) do needed[captured] = true end
    end
  end
end

---Plans the registers that hold the parts of an unfinished expression, as in `say("paid", rt.wait(1))`.
---@param old table<integer, corort.Expression>
---@param new table<integer, corort.Expression>
---@param first_old integer
---@param first_new integer
---@param plans table<integer, corort.RegisterPlan>
---@return boolean
local function plan_pending(old, new, first_old, first_new, plans)
  local register = first_new
  while new[register] do
    local value, from = new[register], first_old
    while old[from] and not (value.is_table and old[from].is_table or old[from].text == value.text) do from = from + 1 end
    if value.is_literal then
      plans[register] = { has_value = true, value = value.value }
    elseif old[from] and old[from].is_table == value.is_table then
      plans[register], first_old = { from = from }, from + 1
    else
      return false
    end
    register = register + 1
  end
  return true
end

---@param locals table<integer, corort.Local>
---@return integer
local function count_of(locals) return locals[0] and #locals + 1 or 0 end

---Returns where a call that waits at `old_pc` goes on and, unless the function's code is the same, the plans of its
---registers. Otherwise returns nil and the reason.
---@param pairing corort.Pairing
---@param old corort.Function
---@param old_pc integer
---@param address_of fun(fn: corort.Function): lightuserdata
---@param cells table<integer, corort.Cell>? For a top level: the upvalues that closures already have for its locals.
---@return integer?
---@return table<integer, corort.RegisterPlan>|string|nil
function moves.plan(pairing, old, old_pc, address_of, cells)
  local new = pairing.to_new[old]
  if old.hash == new.hash and (not cells or old.deep == new.deep) then return old_pc end
  local old_code, code = outline.code_of(old), outline.code_of(new)
  -- Extra arguments lie under the call, at a distance that depends on the count of parameters.
  if old_code.varargs ~= code.varargs or code.varargs ~= 0 and old_code.parameters ~= code.parameters then
    return nil, "the parameters before its `...` have changed"
  end
  local i, j = find_wait(pairing, old, old_pc)
  if not i then return nil, tostring(j) end
  ---@type corort.Move
  local move = { pairing = pairing, old = old, new = new, old_pc = old_pc, pc = new.events[j].pc, address_of = address_of }
  local old_locals, locals, plans = outline.locals_at(old, old_pc), outline.locals_at(new, move.pc), {}
  local old_count = count_of(old_locals)
  for register = count_of(locals) - 1, 0, -1 do
    local variable = locals[register]
    plans[register] = plan_local(move, variable, take_partner(move, variable, old_locals))
    plans[register].cell = cells and cells[variable.index]
    if plans[register].cell and not plans[register].from then plans[register].code, plans[register].has_value = nil, nil end
  end
  local missing = find_missing(move, locals, plans)
  if missing and missing.loop then return nil, "its wait is inside a new loop" end
  if missing then return nil, ("the new code needs the local '%s', which has no value"):format(missing.name) end
  if not plan_pending(old.events[i].pending, new.events[j].pending, old_count, count_of(locals), plans) then
    return nil, "the expression around its wait has changed"
  end
  return move.pc, plans
end

return moves
