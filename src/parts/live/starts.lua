-- What a top level starts when it runs again: tasks, timers, tweens, connections, and settings such as a pause.
--
-- During the run each such call goes to a stub, which only notes it. The stub returns the handle that the old run
-- got there, or else a *placeholder*. When the objects of the two runs have been paired, the starts are matched by
-- their call and their arguments. After the merge, the old ones that are left over are killed and the new ones begun.
---@type corort, corort.Tools, corort.LiveTools
local rt, tools, live = ...
local _ENV = tools.require "live.standard"

local origins, watchers = tools.require "live.origins", tools.require "live.watchers"
local is_record, objects, real = origins.is_record, origins.objects, origins.real

---@class corort.NewStart: corort.TopLevelStart
---@field fn function
---@field real corort.Values
---@field was_paused boolean? The game had paused the one that it replaces.
---@field is_due boolean? It is yet to be begun. If that fails, the next reload takes it for new.

---What a stub needs to know of the run that calls it.
---@class corort.StartContext
---@field olds corort.TopLevelStart[] The old run's starts.
---@field replay corort.Replay
---@field source string
---@field top_level corort.Function
---@field old_top_level corort.Function?
---@field old_pc table<integer, integer> The old top level's call for each of the new one's.
---@field unused table<string, corort.TopLevelStart[]>? The old starts whose handles are yet to be given, in reverse.

local RUN_IS_OVER = "all that this file had started has ended, so its new start is cancelled"
local REPLACED_ON_CHANGE = { every = true, connect = true }
-- A call of these for a dead owner checks its arguments and does nothing.
local CAN_BE_TRIED = { spawn = true, defer = true, after = true, every = true, tween = true, tween_value = true,
  sequence = true, shake = true, spring = true, connect = true, scope = true }

-- A new start is compared with no more than so many old ones that look like it.
local MOST_RIVALS = 200
-- What an old start must share with a new one besides its arguments, in each round of the matching.
local DEMANDS = {
  { home = "slots" }, { home = "name", marks = "whole" }, { same_call = true, marks = "whole" }, { marks = "whole" },
  { same_call = true, marks = "telling" }, { same_call = true }, {},
}

local starts = {}

-- Placeholders

---@type table<table, any>
local handles = origins.weak "k"
-- What a placeholder answers until it has its handle. False stands for nil.
local QUERIES = {
  is_active = true, status = "running", count = 0, time_scale = 1, remaining = math.huge, name = false, fire = false,
}
local Placeholder = { __name = "corort.handle" }

---@param self table
---@param name any
---@return function?
function Placeholder.__index(self, name)
  local handle = handles[self]
  if handle and name == "await" then return function() return handle end end
  if handle then return handle[name] and function(_, ...) return handle[name](handle, ...) end end
  if QUERIES[name] ~= nil then return function() return QUERIES[name] or nil end end
  if not watchers.is_method(name) then return nil end
  return starts.stub(name, function(object, ...) return object[name](object, ...) end)
end

---@return table
local function new_placeholder()
  local placeholder = setmetatable({}, Placeholder)
  origins.ignored[placeholder] = true
  return placeholder
end

---@param value any
---@return boolean
local function is_placeholder(value) return type(value) == "table" and getmetatable(value) == Placeholder end

-- Stubs

---Only for the update that is under way.
---@type table<corort.Instance, corort.StartContext>
starts.contexts = {}

function starts.forget_contexts()
  for rerun in next, starts.contexts do starts.contexts[rerun] = nil end
end

---@param start corort.TopLevelStart
---@param pc integer?
---@return string
local function site_of(start, pc) return start.name .. " " .. tostring(pc) end

---Returns the next old start from the same call. It is only a guess, which starts.match may correct.
---@param context corort.StartContext
---@param start corort.NewStart
---@return corort.TopLevelStart?
local function likely_start(context, start)
  if not context.unused then
    context.unused = {}
    for i = #context.olds, 1, -1 do
      local old = context.olds[i]
      local site = site_of(old, old.pc)
      context.unused[site] = context.unused[site] or {}
      table.insert(context.unused[site], old)
    end
  end
  return table.remove(context.unused[site_of(start, context.old_pc[start.pc])] or {})
end

---Raises the error that a start would raise, while that can still fail the reload.
---@param start corort.NewStart
local function try(start)
  local arguments = table.move(start.real, 1, start.real.n, 1, {})
  for i = 2, start.real.n do
    if is_placeholder(arguments[i]) then return end
  end
  local ok, problem = live.call_as(nil, function()
    if is_placeholder(arguments[1]) or watchers.is_scope(arguments[1]) then arguments[1] = rt.scope() end
    start.fn(table.unpack(arguments, 1, start.real.n))
  end)
  if ok then return end
  -- Lua has named the call above, and not the script's.
  problem = tostring(problem):gsub("^corort%.live%.starts:%d+: ", "")
  tools.raise((problem:gsub(" to 'fn'", " to '" .. start.name .. "'")))
end

---@param name string
---@param fn function
---@return function
function starts.stub(name, fn)
  return function(...)
    local origin = origins.current()
    if not origin then return fn(...) end
    local start = { name = name, fn = fn, pc = live.position(), arguments = table.pack(...), real = table.pack(...) }
    if CAN_BE_TRIED[name] then try(start) end
    local context = starts.contexts[origin.run.instance]
    local old = likely_start(context, start)
    if old then context.replay:show_effects(old, start.real) end
    if not watchers.is_setting[name] then start.result = old and old.result or new_placeholder() end
    table.insert(origin.starts, start)
    if name == "portable" then return (select(2, ...)) end
    return start.result
  end
end

---Returns the stubs, by the functions that they stand for. A library may be loaded in the middle of a run.
---@param stubs table<function, function|true>
---@return table<function, function|true>
function starts.add_stubs(stubs)
  watchers.catch_up()
  for fn, name in next, watchers.starts do stubs[fn] = stubs[fn] or starts.stub(name, fn) end
  stubs[pcall], stubs[xpcall] = true, true
  return stubs
end

-- Matching

---Changes the handles that a new run was given into those that it should have had.
---@param origin corort.Origin
---@param instead table<any, any>
local function substitute(origin, instead)
  ---@param slots table<any, any>?
  ---@param object any
  local function change(slots, object)
    local changed = {}
    for key, value in next, slots or {} do
      if instead[value] or instead[key] then changed[#changed + 1] = { key, value } end
    end
    for _, slot in ipairs(changed) do
      slots[slot[1]] = nil
      if object and not is_record(slot[1]) then origins.set(object, slot[1], nil) end
    end
    for _, slot in ipairs(changed) do
      local key, value = instead[slot[1]] or slot[1], instead[slot[2]] or slot[2]
      slots[key] = value
      if object and real(key) ~= nil then origins.set(object, real(key), real(value)) end
    end
  end
  origin.value = instead[origin.value] or origin.value
  for _, handle in next, instead do origin.holds[handle] = true end
  for _, record in ipairs(origin.records) do
    if record.kind == "table" or record.kind == "cell" then
      change(record.fields, objects[record])
      change(record.list, objects[record])
    end
  end
  for _, write in ipairs(origin.writes) do
    change(write.after)
    change(write.tail_after)
  end
  for _, start in ipairs(origin.starts) do change(start.real) end
end

---Returns a text that is the same for starts with equal arguments. Tables that have no partner yet all look alike.
---@param pairs corort.Pairs
---@param start corort.TopLevelStart
---@return string
local function print_of(pairs, start)
  local texts = { start.name }
  for i = 1, start.arguments.n do
    local argument = start.arguments[i]
    local has_partner = pairs.to_old[argument] or pairs.to_new[argument]
    if has_partner then argument = pairs:identity(argument) end
    if argument ~= nil then texts[#texts + 1] = pairs:text_of(argument) or "?" end
  end
  return table.concat(texts, " ")
end

---A list of old starts in their order, from which each is taken once.
---@class corort.StartQueue
---@field first integer
---@field [integer] corort.TopLevelStart

---@param queue corort.StartQueue?
---@param taken table<corort.TopLevelStart, true>
---@param fits fun(old: corort.TopLevelStart): any
---@return corort.TopLevelStart?
local function take(queue, taken, fits)
  if not queue then return nil end
  while taken[queue[queue.first]] do queue.first = queue.first + 1 end
  for i = queue.first, math.min(#queue, queue.first + MOST_RIVALS) do
    if not taken[queue[i]] and fits(queue[i]) then
      taken[queue[i]] = true
      return queue[i]
    end
  end
end

---@param list corort.TopLevelStart[]
---@param key_of fun(start: corort.TopLevelStart): string
---@return table<string, corort.StartQueue>
local function queues_of(list, key_of)
  local queues = {}
  for _, start in ipairs(list) do
    local key = key_of(start)
    queues[key] = queues[key] or { first = 1 }
    table.insert(queues[key], start)
  end
  return queues
end

---@class corort.StartPlan
---@field step corort.ReplayStep
---@field context corort.StartContext
---@field doomed corort.TopLevelStart[]
---@field is_over boolean

---An argument may be the handle of an earlier start, which has turned out to be another one.
---@param start corort.NewStart
---@param instead table<any, any>
local function correct_arguments(start, instead)
  for i = 1, start.real.n do start.arguments[i] = instead[start.real[i]] or start.arguments[i] end
end

---Returns whether the objects among the arguments of two starts were made with the same values.
---@param pairs corort.Pairs
---@param old corort.TopLevelStart
---@param new corort.NewStart
---@param field "whole"|"telling"
---@return boolean
local function have_same_marks(pairs, old, new, field)
  for i = 1, new.arguments.n do
    local a, b = old.arguments[i], new.arguments[i]
    if is_record(a) and is_record(b) and pairs:marks_of(a)[field] ~= pairs:marks_of(b)[field] then return false end
  end
  return true
end

---Where a run keeps a start's handle. Nothing else tells one `rt.scope()` from the next.
---@class corort.Home
---@field slots string? The fields and upvalues that hold it.
---@field name string? What the top level assigns its call to.

---@param pairs corort.Pairs
---@param origin corort.Origin
---@param top_level corort.Function
---@return table<corort.TopLevelStart, corort.Home>
local function find_homes(pairs, origin, top_level)
  local slots_of, homes = {}, {}
  for _, start in ipairs(origin.starts) do
    if start.result then slots_of[start.result] = {} end
  end
  ---@param holder any
  ---@param fields table<any, any>
  local function look_in(holder, fields)
    for key, value in next, fields do
      if slots_of[value] and not is_record(key) then
        table.insert(slots_of[value], ("%p"):format(pairs:identity(holder)) .. pairs:text_of(key))
      end
    end
  end
  for _, record in ipairs(next(slots_of) and origin.records or {}) do
    look_in(record, record.fields)
    -- In a list of handles a position says nothing, but in `{ "sky", scope }` it does.
    if record.list and not slots_of[record.list[1]] then look_in(record, record.list) end
  end
  for _, write in ipairs(origin.writes) do look_in(write.target, write.after) end
  for _, start in ipairs(origin.starts) do
    local slots, call = slots_of[start.result] or {}, top_level.made[start.pc]
    table.sort(slots)
    homes[start] = { slots = slots[1] and table.concat(slots), name = call and call.name }
  end
  return homes
end

---Finds the old start of each new one that has the same arguments. If there is a choice, it takes one whose handle is
---kept in the same place, one whose closures were made with the same values, or one from the same call.
---@param pairs corort.Pairs
---@param step corort.ReplayStep
---@param taken table<corort.TopLevelStart, true>
---@param instead table<any, any>
---@return table<corort.NewStart, corort.TopLevelStart>
local function match_equal(pairs, step, taken, instead)
  local context, news = starts.contexts[step.rerun], step.new.starts --[[@as corort.NewStart[] ]]
  local olds, matches = context.olds, {}
  if not olds[1] then return matches end
  local old_homes = find_homes(pairs, step.old, context.old_top_level)
  local homes = find_homes(pairs, step.new, context.top_level)
  local by_print = queues_of(olds, function(old) return print_of(pairs, old) end)
  for _, demand in ipairs(DEMANDS) do
    for _, new in ipairs(news) do
      local home = homes[new][demand.home]
      if not matches[new] and (home or not demand.home) then
        correct_arguments(new, instead)
        matches[new] = take(by_print[print_of(pairs, new)], taken, function(old)
          if home ~= old_homes[old][demand.home] then return false end
          if demand.same_call and old.pc ~= context.old_pc[new.pc] then return false end
          if demand.marks and not have_same_marks(pairs, old, new, demand.marks) then return false end
          return pairs:are_equal_lists(old.arguments, new.arguments, 0)
        end)
        if matches[new] and new.result then instead[new.result] = matches[new].result end
      end
    end
  end
  return matches
end

---Finds an old start from the same call for each new one whose arguments have changed. If there is a choice, it takes
---one whose objects were made with the same values.
---@param pairs corort.Pairs
---@param step corort.ReplayStep
---@param by_site table<string, corort.StartQueue>
---@param matches table<corort.NewStart, corort.TopLevelStart>
---@param taken table<corort.TopLevelStart, true>
---@return table<corort.NewStart, corort.TopLevelStart>
local function match_changed(pairs, step, by_site, matches, taken)
  local old_pc, found = starts.contexts[step.rerun].old_pc, {}
  for _, field in ipairs { "whole", "telling" } do
    for _, new in ipairs(step.new.starts) do
      ---@cast new corort.NewStart
      if not matches[new] and not found[new] and not is_placeholder(new.arguments[1]) then
        local queue = by_site[site_of(new, old_pc[new.pc])]
        found[new] = take(queue, taken, function(old) return have_same_marks(pairs, old, new, field) end)
      end
    end
  end
  return found
end

---A tween goes on with its target, whatever an edit does to that table's fields. So a target that only the call leads
---to is paired by its name, before the arguments are compared.
---@param pairs corort.Pairs
---@param old corort.TopLevelStart
---@param new corort.NewStart
local function pair_targets(pairs, old, new)
  if new.name ~= "tween" and new.name ~= "spring" and new.name ~= "shake" then return end
  local at = watchers.is_scope(new.real[1]) and 2 or 1
  local before, now = old.arguments[at], new.arguments[at]
  local birthplace = pairs.birthplaces[before]
  if birthplace and birthplace == pairs.birthplaces[now] then pairs:accept(before, now) end
end

---Returns whether two starts from the same call have equal arguments. If chance chose those, the call's text decides.
---@param pairs corort.Pairs
---@param step corort.ReplayStep
---@param old corort.TopLevelStart
---@param new corort.NewStart
---@return boolean
local function is_same_start(pairs, step, old, new)
  if pairs:are_equal_lists(old.arguments, new.arguments, 0) then return true end
  if not step.counts then return false end
  local context = starts.contexts[step.rerun]
  local before, now = context.old_top_level.made[old.pc], context.top_level.made[new.pc]
  return before ~= nil and now ~= nil and before.text == now.text
end

---@param handle any
---@return string?
local function status_of(handle) return type(handle) == "userdata" and handle.status and handle:status() or nil end

local HAS_ENDED, IS_ACTIVE = { done = true, cancelled = true }, { running = true, paused = true }

---Returns whether the game has put an end to a run that is no part of a module, as to a level or an entity, and whether
---that is only a guess. The task that ran it stays "done" when its scope is killed.
---@param step corort.ReplayStep
---@param olds corort.TopLevelStart[]
---@return boolean is_over
---@return boolean? is_guess
local function is_over(step, olds)
  local owner, was_killed = step.new.place.owner, false
  local status, outermost = status_of(owner), assert(step.instance or step.rerun)
  while outermost.parent do outermost = outermost.parent end
  if outermost.module or owner and owner:is_active() then return false end
  if status == "cancelled" or status == "failed" then return true end
  for _, old in ipairs(olds) do
    status = status_of(old.result)
    if IS_ACTIVE[status] then return false end
    was_killed = was_killed or status == "cancelled"
  end
  return was_killed, was_killed
end

---@param new corort.NewStart
---@param is_same boolean
---@return boolean
local function takes_over(new, is_same)
  -- A declaration refers to the new run's functions, and may be made any number of times.
  if new.name == "portable" then return true end
  return not is_same and (REPLACED_ON_CHANGE[new.name] or watchers.is_setting[new.name] or false)
end

---@param context corort.StartContext
---@param start corort.NewStart
---@return integer
local function line_of(context, start) return context.top_level.code.instructions[start.pc].line end

---Decides what becomes of each start of a file, and pairs the objects that only their arguments lead to.
---@param pairs corort.Pairs
---@param step corort.ReplayStep
---@param note fun(source: string, line: integer, reason: string)
---@return corort.StartPlan
function starts.match(pairs, step, note)
  local context, news = starts.contexts[step.rerun], step.new.starts --[[@as corort.NewStart[] ]]
  local olds, taken, instead, doomed = context.olds, {}, {}, {}
  local matches = match_equal(pairs, step, taken, instead)
  local has_ended, is_guess = is_over(step, olds)
  local by_site, replaced = queues_of(olds, function(old) return site_of(old, old.pc) end), {}
  local changed = match_changed(pairs, step, by_site, matches, taken)
  for _, new in ipairs(news) do
    correct_arguments(new, instead)
    -- A start on a new scope cannot be an old one, even if it is from the same call.
    local from_same_call = not is_placeholder(new.arguments[1]) and by_site[site_of(new, context.old_pc[new.pc])] or nil
    local old = matches[new] or changed[new] or take(from_same_call, taken, function() return true end)
    local handle = new.result
    new.is_due = true
    if old then
      pair_targets(pairs, old, new)
      local status = REPLACED_ON_CHANGE[new.name] and status_of(old.result)
      -- What has ended is not brought back by new arguments.
      local is_same = matches[new] ~= nil or HAS_ENDED[status] or is_same_start(pairs, step, old, new)
      for i = 1, new.arguments.n do pairs:propose(old.arguments[i], new.arguments[i]) end
      new.is_due = takes_over(new, is_same)
      replaced[old], new.was_paused = new.is_due, new.is_due and status == "paused" or nil
      if not new.is_due then handle, new.effects = old.result, old.effects end
      if not new.is_due and not is_same then
        local reason = ("the arguments of '%s' have changed, but what it started stays as it is"):format(new.name)
        note(context.source, line_of(context, new), reason)
      end
    end
    if new.result then
      local has_scope = watchers.is_scope(new.real[1])
      if new.is_due and is_guess and not has_scope then note(context.source, line_of(context, new), RUN_IS_OVER) end
      if new.is_due and not is_placeholder(handle) then handle = new_placeholder() end
      instead[new.result], new.result = not rawequal(handle, new.result) and handle or nil, handle
    end
  end
  for _, old in ipairs(olds) do
    if old.result and (replaced[old] or not taken[old]) then doomed[#doomed + 1] = old end
  end
  if next(instead) ~= nil then substitute(step.new, instead) end
  pairs:settle()
  return { step = step, context = context, doomed = doomed, is_over = has_ended }
end

-- Carrying out

---Replaces the placeholders in a value, and in the tables of the new run that it leads to.
---@param value any
---@param depth integer
---@return any
local function with_handles(value, depth)
  if handles[value] then return handles[value] end
  if depth == 0 or type(value) ~= "table" or not origins.records[value] then return value end
  for key, inner in next, value do
    if type(inner) == "table" then rawset(value, key, with_handles(inner, depth - 1)) end
  end
  return value
end

---Makes a call as if from a line of a file, which is what listings and errors then show.
---@param context corort.StartContext
---@param start corort.NewStart
---@return any
local function begin(context, start)
  local text = ("\n"):rep(line_of(context, start) - 1) .. "return function(fn, ...) return (fn(...)) end"
  local arguments, ok, call = start.real, live.call_unguarded(live.compile(text, context.source))
  if not ok then error(call, 0) end
  for i = 1, arguments.n do arguments[i] = with_handles(arguments[i], 2) end
  return call(start.fn, table.unpack(arguments, 1, arguments.n))
end

---Returns the owner that a run's starts would have had, or the root if that has ended. Returns nil, which is a dead
---owner, if the run itself is over.
---@param plan corort.StartPlan
---@return any
local function owner_for(plan)
  if plan.is_over then return nil end
  local owner, segment = plan.step.new.place.owner, plan.step.new.place.segment
  -- The handle of a task that has returned may have been collected, but what the task owns still leads to it.
  for _, old in ipairs(owner and {} or plan.context.olds) do
    local first = old.arguments[1]
    local is_method = type(first) == "userdata" or is_record(first) and first.kind == "opaque"
    if not is_method and IS_ACTIVE[status_of(old.result)] then owner = live.owner(old.result) end
  end
  if status_of(owner) == "done" then
    -- A task that has returned can own more for as long as it owns anything.
    owner = select(2, live.call_as(owner, rt.scope, { segment = segment }))
  end
  if not owner or not owner:is_active() then owner = rt.root end
  local _, its_segment = live.call_as(owner, function() return select(2, live.owner()) end)
  if its_segment == segment then return owner end
  return select(2, live.call_as(owner, rt.scope, { segment = segment }))
end

---@param plan corort.StartPlan
function starts.kill(plan)
  for i = #plan.doomed, 1, -1 do
    local handle = plan.doomed[i].result
    if type(handle) == "userdata" then live.call_as(rt.root, handle.kill or handle.close, handle) end
  end
end

---Returns whether a run may have stored a placeholder. A table such as a kept one has no copy that would tell.
---@param origin corort.Origin
---@param placeholder table
---@return boolean
local function may_hold(origin, placeholder)
  if origin.holds[placeholder] then return true end
  for object in next, origin.holds do
    local is_mark = rawequal(object, origins.NIL) or rawequal(object, origins.META)
    if type(object) == "table" and not is_mark and not is_placeholder(object) then return true end
  end
  return false
end

---Begins a file's new starts. Each placeholder that may have been stored is added to `replacements`, with its handle.
---@param plan corort.StartPlan
---@param replacements any[]
---@param on_error fun(problem: any)
function starts.begin(plan, replacements, on_error)
  local origin, module, owner = plan.step.new, plan.step.rerun and plan.step.rerun.module, nil
  for _, start in ipairs(origin.starts) do
    ---@cast start corort.NewStart
    if start.is_due then
      owner = owner or owner_for(plan)
      local ok, result
      if start.name == "portable" and module then
        ok, result = live.call_as(owner, live.call_in_module, module, begin, plan.context, start)
      else
        ok, result = live.call_as(owner, begin, plan.context, start)
      end
      local placeholder = start.result
      if ok then start.is_due = nil else on_error(result) end
      if ok and placeholder and result then
        start.result, handles[placeholder], origins.ignored[result] = result, result, true
        if start.was_paused and status_of(result) == "running" then result:pause() end
        local n = #replacements
        if may_hold(origin, placeholder) then replacements[n + 1], replacements[n + 2] = placeholder, result end
      end
    end
    start.fn, start.real, start.was_paused = nil, nil, nil
  end
end

return starts
