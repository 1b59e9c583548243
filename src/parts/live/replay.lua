-- Runs top levels again, in a world that is made to look as they first found it.
--
--   1. The writes of every file from the first affected one onwards are undone, the latest first.
--   2. Those files are gone through in their order. An affected one runs again. Another has its writes put back.
--   3. Every slot that was touched gets back what the game had in it.
--
-- What is left is a new origin for each file that ran, which merge.lua compares with the old one.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local files, origins = tools.require "live.files", tools.require "live.origins"
local NIL, ALL, objects, records = origins.NIL, origins.ALL, origins.objects, origins.records
local get, or_nil, real, same, loaded = origins.get, origins.or_nil, origins.real, origins.same, package.loaded

-- So many slots are searched for the objects that a task has written to, from the arguments of its start.
local MOST_SLOTS_FROM_A_START = 200
-- More elements than this are taken out of a list in one piece.
local MOST_SINGLE_ELEMENTS = 256

---What has become of one run of the game's history. For a new file there is no `instance`.
---@class corort.ReplayStep: corort.MergeStep
---@field instance corort.Instance?
---@field rerun corort.Instance? The new run, if there was one.
---@field began integer
---@field ended integer?

---@class corort.Replay
---@field history corort.Instance[] The runs from the first affected one onwards, in the order in which they began.
---@field affected table<corort.Instance, true>
---@field forced table<corort.Instance, true> These are to see the world as it is now, but for what files wrote.
---@field version_for fun(line: corort.Line): corort.Version
---@field code_of fun(fn: function): any
---@field reached table<corort.Instance, true>
---@field older table<corort.Instance, corort.Instance> The run that each new run is in place of.
---@field surroundings table<corort.Instance, corort.Origin> For a new file: the old run whose owner it would have had.
---@field members table<corort.Instance, true> The same runs as `history`.
---@field on_begin fun(instance: corort.Instance?, rerun: corort.Instance)
---@field expected corort.Instance? The run whose file the replay has just called.
---@field steps corort.ReplayStep[]
---@field journal corort.LogEntry[]
---@field caught_up integer How much of the journal `left` covers.
---@field left table<any, table<any, any>> For each slot that the replay has set: what the old runs had there by then.
---@field written table<any, table<any, any>> For each slot of an old object: what its alias has been given.
---@field unloaded table<string, true> The modules that the game has taken out of package.loaded.
---@field lent corort.LogEntry[] The effects of old starts that new objects have been given for the time being.
---@field aliases table<any, any> The new object that stands where an old one stood.
local Replay = {}
Replay.__index = Replay

-- Setting slots

---@param slots table<any, table<any, any>>
---@param target any
---@param key any
---@param value any
local function note(slots, target, key, value)
  slots[target] = slots[target] or {}
  slots[target][key] = value
end

---@param slots table<any, table<any, any>>
---@param target any
---@param key any
---@param value any
---@return boolean
local function is_noted(slots, target, key, value) return slots[target] ~= nil and same(slots[target][key], value) end

---@param target any
---@param key any
---@param value any NIL for nil.
function Replay:set(target, key, value)
  local before = or_nil(get(target, key))
  if same(before, value) then return end
  table.insert(self.journal, { target = target, key = key, before = before })
  origins.set(target, key, value)
end

---Shows a slot as an old run found it, unless it holds the new version of just that.
---@param target any
---@param key any
---@param value any
function Replay:show(target, key, value)
  if is_noted(self.left, target, key, value) then return end
  self:set(target, key, value)
  note(self.left, target, key, value)
end

---Notes the slots that only the new runs have written.
function Replay:catch_up()
  for i = self.caught_up + 1, #self.journal do
    local entry = self.journal[i]
    local left = self.left[entry.target]
    local is_known = left and left[entry.key] ~= nil
    if not entry.is_own and not is_known then note(self.left, entry.target, entry.key, entry.before) end
  end
  self.caught_up = #self.journal
end

---Works like table.move, without metamethods.
---@param source table
---@param from integer
---@param count integer
---@param target table
---@param to integer
local function move(source, from, count, target, to)
  if not debug.getmetatable(source) and not debug.getmetatable(target) then
    table.move(source, from, from + count - 1, to, target)
    return
  end
  for i = 0, count - 1 do rawset(target, to + i, rawget(source, from + i)) end
end

---Takes the elements from a position onwards out of a list, if there are many. The game may have added all its
---entities to a list that a top level has used, and an entry in the journal for each would be slow.
---@param list table
---@param from integer
function Replay:cut_long_list(list, from)
  local count = rawlen(list) - from + 1
  if count <= MOST_SINGLE_ELEMENTS then return end
  local elements = {}
  move(list, from, count, elements, 1)
  table.insert(self.journal, { target = list, key = from, before = NIL, elements = elements, count = count })
  move({}, 1, count, list, from)
end

---Takes out of a list what a run has added, and all that has been added since.
---@param write corort.Write
function Replay:rewind_list(write)
  local list, before = write.target --[[@as table]], write.tail_before
  self:cut_long_list(list, write.from + #before)
  local length = rawlen(list)
  local from = math.min(write.from, length + 1)
  for position = math.max(length, from + #before - 1), from, -1 do
    local value = or_nil(before[position - from + 1])
    self:set(list, position, value)
    note(self.left, list, position, value)
  end
end

function Replay:rewind()
  local instances = files.sorted(self.members, "ended")
  for i = #instances, 1, -1 do
    for _, write in ipairs(instances[i].origin.writes) do
      for key, before in next, write.before do self:show(write.target, key, before) end
      if write.from then self:rewind_list(write) end
    end
  end
end

-- Old objects and new ones

---@param fn function
---@return table<any, corort.Cell>
local function cells_by_name(fn)
  local cells = {}
  for upvalue = 1, debug.getinfo(fn, "u").nups do
    cells[debug.getupvalue(fn, upvalue)] = origins.cell_of(fn, upvalue)
  end
  return cells
end

---@param old any
---@param new any
function Replay:alias(old, new)
  local instance = records[old] and records[old].run.instance
  if not self.affected[instance] or self.aliases[old] or type(old) ~= type(new) or rawequal(old, new) then return end
  self.aliases[old] = new
  if not live.code_of(old) or not live.code_of(new) then return end
  local new_cells = cells_by_name(new)
  for name, cell in next, cells_by_name(old) do self.aliases[cell] = new_cells[name] or self.aliases[cell] end
end

---Calls `visit` for each slot that a run found, and learns on the way which objects now stand for those it reached.
---The value is nil if it has been collected.
---@param found corort.Found
---@param visit fun(target: any, key: any, value: any)?
function Replay:retrace(found, visit)
  for i = 1, found.n, 3 do
    local target, key, value = found[i], found[i + 1], found[i + 2]
    if target ~= nil and key ~= nil then
      if visit then visit(target, key, value) end
      if records[value] then self:alias(value, get(self.aliases[target] or target, key)) end
    end
  end
end

---A new object is as the files make it. This gives it what the game had changed in the old one when a run read it.
---@param old any
---@param key any
---@param value any
function Replay:show_in_alias(old, key, value)
  local record = records[old]
  if not record then return end
  local base = self.written[old] and self.written[old][key]
  if base == nil then base = record.fields[records[key] or key] end
  if base == nil and record.list then base = record.list[key] end
  if same(or_nil(real(base)), value) then return end
  self:set(self.aliases[old], key, value)
  note(self.written, old, key, value)
end

---Shows what an old run read.
---@param found corort.Found
---@param only table<any, true>? The only objects to show.
function Replay:show_found(found, only)
  local keys, counts = {}, {}
  self:retrace(found, function(target, key, value)
    if only and not only[target] then return end
    local show = self.aliases[target] and self.show_in_alias or self.show
    if not rawequal(key, ALL) then
      note(keys, target, key, true)
      counts[target] = (counts[target] or 0) + 1
      if value ~= nil then show(self, target, key, value) end
      return
    end
    -- If some of its keys have been collected, or an edit has changed it, the table cannot be shown as it was.
    if not value or (counts[target] or 0) < value then return end
    local has_new_elements = is_noted(self.left, target, value + 1, NIL)
    if not self.aliases[target] and not has_new_elements then self:cut_long_list(target, value + 1) end
    for other in next, self.aliases[target] or target do
      if not is_noted(keys, target, other, true) then show(self, target, other, NIL) end
    end
  end)
end

---Shows only the lists that an old run added to, so that its elements land where they did.
---@param origin corort.Origin
function Replay:show_lists(origin)
  local lists = {}
  for _, write in ipairs(origin.writes) do lists[write.target] = write.from and true end
  self:show_found(origin.found, lists)
end

---Returns the new objects that stand where old ones did, near the arguments of a start. The runs cannot be paired
---properly yet, since the new one is under way.
---@param copies corort.Values
---@param arguments any[]
---@return table<corort.Record, any>
local function find_counterparts(copies, arguments)
  local counterparts, unread, slots_left = {}, {}, MOST_SLOTS_FROM_A_START
  ---@param copy any
  ---@param new any
  local function meet(copy, new)
    if not origins.is_record(copy) or counterparts[copy] or rawequal(objects[copy], new) then return end
    if type(new) == (copy.kind == "cell" and "function" or copy.kind) then
      counterparts[copy], unread[#unread + 1] = new, copy
    end
  end
  for i = 1, copies.n do meet(copies[i], arguments[i]) end
  for _, record in ipairs(unread) do
    local new = counterparts[record]
    if record.kind == "function" then new = cells_by_name(new) end
    for _, slots in ipairs { record.fields, record.list } do
      for key, copy in next, slots do
        if slots_left == 0 then return counterparts end
        slots_left = slots_left - 1
        meet(copy, get(new, key))
      end
    end
  end
  return counterparts
end

---A start is not made again, but the rest of the top level may need what it did at once. So that is shown to it.
---@param old corort.TopLevelStart
---@param arguments any[] Those of the new call.
function Replay:show_effects(old, arguments)
  local effects = old.effects
  if not effects then return end
  local counterparts = find_counterparts(old.arguments, arguments)
  for i = 1, effects.n, 3 do
    local target, key, value = effects[i], effects[i + 1], effects[i + 2]
    if target ~= nil and key ~= nil and value ~= nil then
      local new = self.aliases[target] or counterparts[records[target]] or target
      local entry = { target = new, key = key, before = or_nil(get(new, key)), after = value }
      table.insert(rawequal(new, target) and self.journal or self.lent, entry)
      origins.write_as_game(new, key, value)
      note(self.left, target, key, value)
      if not rawequal(new, target) then note(self.written, target, key, value) end
    end
  end
end

-- Going through the history

---Notes what an old run left in the slots that it wrote to.
---@param instance corort.Instance
function Replay:leave_writes(instance)
  for _, write in ipairs(instance.origin.writes) do
    ---@param key any
    ---@param copy any
    local function leave(key, copy)
      note(self.left, write.target, key, or_nil(real(copy)))
      note(self.written, write.target, key, or_nil(real(copy)))
    end
    for key, after in next, write.after do
      if real(key) ~= nil then leave(real(key), after) end
    end
    for i = 1, math.max(#write.tail_before, #write.tail_after) do leave(write.from + i - 1, write.tail_after[i]) end
  end
end

---@param instance corort.Instance
---@param step corort.ReplayStep
function Replay:add_step(instance, step)
  step.instance, step.old, step.ended = instance, instance and instance.origin, files.next_serial()
  table.insert(self.steps, step)
end

---Returns whether a slot that held one value now holds what a run would make something else of. Two tables count as
---the same, since they have not been paired yet.
---@param before any
---@param now any
---@return boolean
function Replay:differs(before, now)
  if live.code_of(before) and live.code_of(now) then return self.code_of(before) ~= self.code_of(now) end
  local are_tables = type(before) == "table" and type(now) == "table"
  if are_tables and not rawequal(before, NIL) and not rawequal(now, NIL) then return false end
  return not same(before, now)
end

---Returns whether a run read and then wrote a slot, as a wrapper does, and would now find something else there.
---@param instance corort.Instance
---@return boolean
function Replay:has_built_on_a_change(instance)
  local own_writes, has_changed = {}, false
  for _, write in ipairs(instance.origin.writes) do own_writes[write.target] = write.before end
  self:retrace(instance.origin.found, function(target, key, value)
    if not own_writes[target] or own_writes[target][key] == nil then return end
    if value == nil or not is_noted(self.left, target, key, value) then return end
    local new, record = self.aliases[target], records[target]
    local has_unknown_alias = not new and record and self.affected[record.run.instance]
    if not has_unknown_alias and self:differs(value, or_nil(get(new or target, key))) then has_changed = true end
  end)
  return has_changed
end

---@param write corort.Write
function Replay:write_again(write)
  local target = self.aliases[write.target] or write.target
  ---@param key any
  ---@param value any
  local function put(key, value)
    if rawequal(target, write.target) then return self:set(target, key, value) end
    origins.write_as_game(target, key, value)
  end
  for key, after in next, write.after do
    if real(key) ~= nil then put(real(key), or_nil(real(after))) end
  end
  if not write.from then return end
  local position = rawlen(target) + 1
  if write.tail_before[1] ~= nil then position = math.min(write.from, position) end
  for _, element in ipairs(write.tail_after) do
    if real(element) ~= nil then
      put(position, real(element))
      position = position + 1
    end
  end
end

---@param instance corort.Instance
function Replay:put_back(instance)
  self.reached[instance] = true
  local began = files.next_serial()
  for _, inner in ipairs(self.history) do
    if inner.began > instance.ended then break end
    if inner.began > instance.began then self:reach(inner) end
  end
  self:show_lists(instance.origin)
  for _, write in ipairs(instance.origin.writes) do self:write_again(write) end
  self:leave_writes(instance)
  self:add_step(instance, { new = instance.origin, began = began })
end

---@param instance corort.Instance
function Replay:run_again(instance)
  self.reached[instance], self.affected[instance] = true, true
  local chunk = live.new_closure(self.version_for(instance.line).root)
  if instance.environment then debug.upvaluejoin(chunk, 1, instance.environment, 1) end
  self.expected = instance
  live.arm()
  chunk(table.unpack(instance.arguments, 1, instance.arguments.n))
end

---Brings the replay past one run of the history, unless it is past it already.
---@param instance corort.Instance
function Replay:reach(instance)
  if self.reached[instance] or not self.members[instance] then return end
  self:catch_up()
  if self.affected[instance] or self:has_built_on_a_change(instance) then
    self:run_again(instance)
  else
    self:put_back(instance)
  end
end

---Finds the old run of a file that a new top level runs with `dofile` or the like.
---@param rerun corort.Instance
---@return corort.Instance?
function Replay:find_older(rerun)
  local parent = self.older[rerun.parent]
  for _, instance in ipairs(parent and self.history or {}) do
    if instance.parent == parent and not self.reached[instance] and instance.line.source == rerun.line.source then
      return instance
    end
  end
end

---files.lua calls this when a top level begins.
---@param rerun corort.Instance
---@param outer corort.Origin?
function Replay:begin(rerun, outer)
  local instance = self.expected or self:find_older(rerun)
  self.expected, self.older[rerun] = nil, instance
  self:catch_up()
  self.on_begin(instance, rerun)
  if not instance then
    local before = outer and self.older[outer.run.instance]
    self.surroundings[rerun] = before and before.origin or outer and self.surroundings[outer.run.instance]
    return
  end
  self.reached[instance], self.affected[instance], rerun.module = true, true, instance.module
  rerun.rolls = instance.origin.rolls
  if instance.module then rerun.parent = nil end
  if self.forced[instance] then self:show_lists(instance.origin) else self:show_found(instance.origin.found) end
  for _, write in ipairs(instance.origin.writes) do
    for key, before in next, write.before do self:show(write.target, key, before) end
  end
  self:leave_writes(instance)
  -- A loader may have made something else of what the file returned.
  local value = instance.origin.value == nil or real(instance.origin.value)
  -- To `require`, false is as good as nil, and the key can then be put back without memory.
  if instance.module and same(rawget(loaded, instance.module), value) then self:set(loaded, instance.module, false) end
end

---files.lua calls this when a top level has returned.
---@param rerun corort.Instance
---@param value any
function Replay:finish(rerun, value)
  local instance = self.older[rerun]
  self:add_step(instance, { new = rerun.origin, rerun = rerun, began = rerun.began })
  local surroundings = instance and instance.origin or self.surroundings[rerun]
  if surroundings then rerun.origin.place = surroundings.place end
  if instance then self:leave_writes(instance) end
  if instance and real(instance.origin.value) ~= nil then self:alias(real(instance.origin.value), value) end
  if rerun.module and not instance then
    table.insert(self.journal, { target = loaded, key = rerun.module, before = NIL, is_game = true })
  elseif rerun.module and not rawget(loaded, rerun.module) then
    if self.unloaded[rerun.module] then self:set(loaded, rerun.module, false) end
    rawset(loaded, rerun.module, value == nil or value)
  end
end

---@param name any
---@return any ...
function Replay:require(name)
  local origin = origins.current()
  if origin and type(name) == "string" then origin.uses[name] = true end
  local module, older = files.modules[name], origin and self.older[origin.run.instance]
  -- A top level that unloads a module and requires it means the run that it made before, and not one more.
  if module and older and older.origin.uses[name] and not rawget(loaded, name) then self.affected[module] = true end
  if module then self:reach(module) end
  return require(name)
end

---@param modules string[] Those to require at the end.
function Replay:run(modules)
  self:rewind()
  for _, instance in ipairs(self.history) do self:reach(instance) end
  for _, name in ipairs(modules) do self:require(name) end
end

---Gives each slot that the replay has touched what the game had in it. It may be called again if memory runs out.
---@param succeeded boolean If so, what the top levels have caused in the game stays.
function Replay:restore(succeeded)
  local journal = self.journal
  for i = #self.lent, 1, -1 do
    local entry = self.lent[i]
    local is_untouched = same(or_nil(get(entry.target, entry.key)), entry.after)
    if is_untouched then origins.set(entry.target, entry.key, entry.before) end
    self.lent[i] = nil
  end
  for i = #journal, 1, -1 do
    local entry = journal[i]
    local stays = entry.is_own or entry.is_effect or succeeded and entry.is_game
    if entry.elements then
      move(entry.elements, 1, entry.count, entry.target --[[@as table]], entry.key)
    elseif not stays then
      origins.set(entry.target, entry.key, entry.before)
    end
    journal[i] = nil
  end
end

---@param affected table<corort.Instance, true>
---@param terms { forced: table, version_for: function, code_of: function, on_begin: function } See corort.Replay.
---@return corort.Replay
return function(affected, terms)
  local first, members, unloaded = math.maxinteger, {}, {}
  for name in next, files.modules do unloaded[name] = not rawget(loaded, name) or nil end
  -- An unloaded module runs again for the files that had required it, or their `require` would start it a second time.
  local users = files.sorted(affected, "began")
  for _, user in ipairs(users) do
    for name in next, user.origin.uses do
      local module = unloaded[name] and files.modules[name]
      if module and not affected[module] then affected[module], users[#users + 1] = true, module end
    end
  end
  for instance in next, affected do first = math.min(first, instance.began) end
  for instance in next, files.instances do members[instance] = instance.began >= first or nil end
  return setmetatable({
    members = members, history = files.sorted(members, "began"), affected = affected,
    forced = terms.forced, version_for = terms.version_for, code_of = terms.code_of, on_begin = terms.on_begin,
    reached = {}, older = {}, surroundings = {}, steps = {}, journal = {}, caught_up = 0, left = {}, written = {},
    lent = {}, aliases = {}, unloaded = unloaded,
  }, Replay)
end
