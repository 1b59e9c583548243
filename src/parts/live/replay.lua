-- Runs top levels again, in a world that is made to look as they first found it.
--
--   1. The writes of every file from the first affected one onwards are undone, the latest first.
--   2. Those files are gone through in their order. An affected one runs again. Another has its writes put back.
--   3. Every slot that was touched gets back what the game had in it.
--
-- What is left is a new origin for each file that ran, which merge.lua compares with the old one.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...

local debug = tools.debug()
local files, origins = tools.require "live.files", tools.require "live.origins"
local NIL, ALL, objects, records = origins.NIL, origins.ALL, origins.objects, origins.records
local get, or_nil, same, loaded = origins.get, origins.or_nil, origins.same, package.loaded

-- This key of `left` marks a list whose elements the replay arranges.
local ELEMENTS = {}

---What has become of one run of the game's history. For a new file there is no `instance`.
---@class corort.ReplayStep: corort.MergeStep
---@field instance corort.Instance?
---@field rerun corort.Instance? The new run, if there was one.
---@field began integer
---@field ended integer

---@class corort.Replay
---@field history corort.Instance[] The runs from the first affected one onwards, in the order in which they began.
---@field affected table<corort.Instance, true>
---@field forced table<corort.Instance, true> These are to see the world as it is now, but for what files wrote.
---@field version_for fun(line: corort.Line): corort.Version
---@field code_of fun(fn: function): any
---@field reached table<corort.Instance, true>
---@field older table<corort.Instance, corort.Instance> The run that each new run is in place of.
---@field surroundings table<corort.Instance, corort.Origin> For a new file: the old run whose owner it would have had.
---@field members table<corort.Instance, true>
---@field on_begin fun(instance: corort.Instance?, rerun: corort.Instance)
---@field expected corort.Instance?
---@field steps corort.ReplayStep[]
---@field journal corort.LogEntry[]
---@field caught_up integer How much of the journal `left` covers.
---@field left table<any, table<any, any>> For each slot that the replay has set: what the old runs had there by then.
---@field aliases table<any, any> The new object that stands where an old one stood.
local Replay = {}
Replay.__index = Replay

---@param value any A copy.
---@return any
local function real(value)
  if origins.is_record(value) then return objects[value] end
  return value
end

-- Setting slots

---@param target any
---@param key any
---@param value any
function Replay:leave(target, key, value)
  self.left[target] = self.left[target] or {}
  self.left[target][key] = value
end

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
  local left = self.left[target]
  if left and (same(left[key], value) or left[ELEMENTS] and math.type(key) == "integer") then return end
  self:set(target, key, value)
  self:leave(target, key, value)
end

---Notes the slots that only the new runs have written.
function Replay:catch_up()
  for i = self.caught_up + 1, #self.journal do
    local entry = self.journal[i]
    local left = self.left[entry.target]
    if not entry.is_own and not (left and left[entry.key] ~= nil) then self:leave(entry.target, entry.key, entry.before) end
  end
  self.caught_up = #self.journal
end

---Gives a list other elements from a position onwards.
---@param list table
---@param from integer
---@param elements any[]
function Replay:set_tail(list, from, elements)
  local length = rawlen(list)
  from = math.min(from, length + 1)
  for i, element in ipairs(elements) do self:set(list, from + i - 1, element) end
  for position = length, from + #elements, -1 do self:set(list, position, NIL) end
  self:leave(list, ELEMENTS, true)
end

function Replay:rewind()
  local instances = files.sorted(self.members, "ended")
  for i = #instances, 1, -1 do
    for _, write in ipairs(instances[i].origin.writes) do
      for key, before in next, write.before do self:show(write.target, key, before) end
      if write.from then self:set_tail(write.target, write.from, write.tail_before) end
    end
  end
end

-- Old objects and new ones

---@param old any
---@param new any
function Replay:alias(old, new)
  local instance = records[old] and records[old].run.instance
  if not self.affected[instance] or self.aliases[old] or type(old) ~= type(new) or rawequal(old, new) then return end
  self.aliases[old] = new
  if not live.code_of(old) or not live.code_of(new) then return end
  local by_name = {}
  for upvalue = 1, debug.getinfo(new, "u").nups do by_name[debug.getupvalue(new, upvalue)] = upvalue end
  for upvalue = 1, debug.getinfo(old, "u").nups do
    local other = by_name[debug.getupvalue(old, upvalue)]
    if other then self.aliases[origins.cell_of(old, upvalue)] = origins.cell_of(new, other) end
  end
end

---Calls `visit` for each slot that a run found, and learns on the way which objects now stand for those it reached.
---@param found corort.Found
---@param visit fun(target: any, key: any, value: any)?
function Replay:retrace(found, visit)
  for i = 1, found.n, 3 do
    local target, key, value = found[i], found[i + 1], found[i + 2]
    if target ~= nil and key ~= nil and value ~= nil then
      if visit then visit(target, key, value) end
      if records[value] then self:alias(value, get(self.aliases[target] or target, key)) end
    end
  end
end

---Shows what an old run read.
---@param found corort.Found
function Replay:show_found(found)
  local keys = {}
  self:retrace(found, function(target, key, value)
    local new, record = self.aliases[target], records[target]
    keys[target] = keys[target] or { count = 0, set = {} }
    if rawequal(key, ALL) then
      -- If some of what it found has been collected, the table cannot be shown as it was.
      for other in next, not new and keys[target].count >= value and target or {} do
        if not keys[target].set[other] then self:show(target, other, NIL) end
      end
      return
    end
    keys[target].count, keys[target].set[key] = keys[target].count + 1, true
    if not new then return self:show(target, key, value) end
    -- A new object is as its file makes it, and lacks what the game had changed by then.
    local base = record and (record.fields[key] or record.list and record.list[key] or record.fields[key])
    local was_written = self.left[target] and same(self.left[target][key], value)
    if record and not was_written and not same(or_nil(real(base)), value) then self:set(new, key, value) end
  end)
end

-- Going through the history

---@param instance corort.Instance
function Replay:leave_writes(instance)
  for _, write in ipairs(instance.origin.writes) do
    for key, after in next, write.after do
      if real(key) ~= nil then self:leave(write.target, real(key), or_nil(real(after))) end
    end
  end
end

---@param instance corort.Instance
---@param step corort.ReplayStep
function Replay:add_step(instance, step)
  step.instance, step.old, step.ended = instance, instance and instance.origin, files.next_serial()
  table.insert(self.steps, step)
end

---Returns whether a run built on a slot, as a wrapper does, and would now find something else there.
---@param instance corort.Instance
---@return boolean
function Replay:has_lost_footing(instance)
  local writes, lost = {}, false
  for _, write in ipairs(instance.origin.writes) do writes[write.target] = write.before end
  self:retrace(instance.origin.found, function(target, key, value)
    local left = self.left[target]
    if not (writes[target] and writes[target][key] ~= nil and left and same(left[key], value)) then return end
    if self.aliases[target] == nil and records[target] and self.affected[records[target].run.instance] then return end
    local now = or_nil(get(self.aliases[target] or target, key))
    if live.code_of(now) and live.code_of(value) then
      lost = lost or self.code_of(now) ~= self.code_of(value)
    elseif type(now) ~= "table" or type(value) ~= "table" or rawequal(now, NIL) or rawequal(value, NIL) then
      lost = lost or not same(now, value)
    end
  end)
  return lost
end

---@param instance corort.Instance
function Replay:put_back(instance)
  self.reached[instance] = true
  local began = files.next_serial()
  for _, inner in ipairs(self.history) do
    if inner.began > instance.ended then break end
    if inner.began > instance.began then self:reach(inner) end
  end
  for _, write in ipairs(instance.origin.writes) do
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
    local from = write.from and (write.tail_before[1] and math.min(write.from, rawlen(target) + 1) or rawlen(target) + 1)
    for _, element in ipairs(write.tail_after) do
      if real(element) ~= nil then
        put(from, real(element))
        from = from + 1
      end
    end
  end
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
  if self.affected[instance] or self:has_lost_footing(instance) then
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
  if instance.module then rerun.parent = nil end
  if self.forced[instance] then self:retrace(instance.origin.found) else self:show_found(instance.origin.found) end
  for _, write in ipairs(instance.origin.writes) do
    for key, before in next, write.before do self:show(write.target, key, before) end
  end
  self:leave_writes(instance)
  -- A loader may have made something else of what the file returned.
  local value = instance.origin.value == nil or real(instance.origin.value)
  if instance.module and same(rawget(loaded, instance.module), value) then self:set(loaded, instance.module, NIL) end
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
  elseif rerun.module and rawget(loaded, rerun.module) == nil then
    rawset(loaded, rerun.module, value == nil or value)
  end
end

---@param name any
---@return any ...
function Replay:require(name)
  local origin = origins.current()
  if origin and type(name) == "string" then origin.uses[name] = true end
  if files.modules[name] then self:reach(files.modules[name]) end
  return require(name)
end

function Replay:run()
  self:rewind()
  for _, instance in ipairs(self.history) do self:reach(instance) end
end

---Gives each slot that the replay has touched what the game had in it. It may be called again if memory runs out.
---@param succeeded boolean If so, what the top levels have caused in the game stays.
function Replay:restore(succeeded)
  local journal = self.journal
  for i = #journal, 1, -1 do
    local entry = journal[i]
    local stays = entry.is_own or entry.is_effect or succeeded and entry.is_game
    if not stays then origins.set(entry.target, entry.key, entry.before) end
    journal[i] = nil
  end
end

---@param affected table<corort.Instance, true>
---@param terms { forced: table<corort.Instance, true>, version_for: function, code_of: function, on_begin: function }
---@return corort.Replay
return function(affected, terms)
  local first, members = math.maxinteger, {}
  for instance in next, affected do first = math.min(first, instance.began) end
  for instance in next, files.instances do members[instance] = instance.began >= first or nil end
  return setmetatable({
    members = members, history = files.sorted(members, "began"), affected = affected,
    forced = terms.forced, version_for = terms.version_for, code_of = terms.code_of, on_begin = terms.on_begin,
    reached = {}, older = {}, surroundings = {}, steps = {}, journal = {}, caught_up = 0, left = {}, aliases = {},
  }, Replay)
end
