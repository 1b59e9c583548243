-- Brings a running game to new versions of its files, all at once or not at all.
--
--   1. The top levels that the edit affects run again (replay.lua), with their starts put off (starts.lua).
--   2. What they made is paired with what they had made before (likeness.lua), and merged into the game (merge.lua).
--   3. A migration gives closures and waiting calls their new code (planner.lua). After that, nothing is undone.
--   4. The old version's leftover starts are killed, and the new ones begun.
---@type corort, corort.Tools, corort.LiveTools
local rt, tools, live = ...
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local files, origins, outline = tools.require "live.files", tools.require "live.origins", tools.require "live.outline"
local planner, starts = tools.require "live.planner", tools.require "live.starts"
local new_versions, new_pairs = tools.require "live.versions", tools.require "live.likeness"
local new_replay, merge = tools.require "live.replay", tools.require "live.merge"
local scripts = tools.require "live.scripts"
local generator = tools.require("live.watchers").generator
local objects, records, listener, loaded = origins.objects, origins.records, origins.listener, package.loaded

local NUMBERS_CLASH = "it numbers more things than it did, but the game has given those numbers to others"
local UNFINISHED = "the reload is done, but memory ran out before all that it starts had begun"

---@class corort.UpdateOutcome
---@field text string?
---@field has_running boolean Some calls were running, and are to move at their next wait.

---Why a top level is to run although its code is the same. One that is "forced" sees the game as it is now.
---@alias corort.Reruns table<corort.Line, "forced"|"moved">

---@class corort.Update
---@field outcome corort.UpdateOutcome
---@field code corort.Versions
---@field notes table<string, { source: string, line: integer }>
---@field undo corort.Change[] Nil once the update can no longer be undone.
---@field steps corort.ReplayStep[]
---@field last_replay corort.Replay? Set until its slots have been restored.
---@field has_new_code boolean?
---@field on_pairs fun(self: corort.Update, pairs: corort.Pairs)? Is called before the merge.
local Update = {}
Update.__index = Update

---@param source string
---@param line integer
---@param reason string
function Update:note(source, line, reason)
  self.notes[("%s:%d: %s"):format(source:sub(2), line, reason)] = { source = source, line = line }
end

---@return string?
function Update:text()
  local texts, notes = {}, self.notes
  for text in next, notes do texts[#texts + 1] = text end
  table.sort(texts, function(a, b)
    local first, second = notes[a], notes[b]
    if first.source ~= second.source then return first.source < second.source end
    if first.line ~= second.line then return first.line < second.line end
    return a < b
  end)
  return texts[1] and table.concat(texts, "\n")
end

---Sets a slot in such a way that it can be undone.
---@param target any
---@param key any
---@param value any
---@param is_raw boolean?
function Update:set(target, key, value, is_raw)
  table.insert(self.undo, { target = target, key = key, value = origins.get(target, key), is_raw = is_raw })
  if is_raw then rawset(target, key, value) else origins.set(target, key, value) end
end

---It may be called again if memory runs out.
function Update:take_back()
  if self.last_replay then self.last_replay:restore(false) end
  for i = #self.undo, 1, -1 do
    local change = self.undo[i]
    local set = change.is_raw and rawset or origins.set
    set(change.target, change.key, change.value)
    self.undo[i] = nil
  end
end

---Tries a few times, since putting a key back may need memory, and the game must not be left half restored.
---@param fn function
---@param ... any
local function insist(fn, ...)
  for _ = 1, 8 do
    if pcall(fn, ...) then return end
  end
  fn(...)
end

-- Running top levels again

---Returns whether a run is of one of a name's many texts, such as a host's commands. Those are not to happen again.
---@param instance corort.Instance
---@return boolean?
local function is_command(instance)
  local source = instance.line.source
  if instance.module or instance.parent or not files.shared_names[source] then return false end
  local could_read, text = pcall(files.read, source:sub(2))
  return not (could_read and text)
end

---Returns the runs of the edited files, and of all that have used those.
---@param edited table<corort.Line, true>
---@return table<corort.Instance, true>
local function find_affected(edited)
  local affected, users, unread = {}, {}, {}
  for instance in next, files.instances do
    for name_or_run in next, is_command(instance) and {} or instance.origin.uses do
      local used = files.modules[name_or_run] or name_or_run
      users[used] = users[used] or {}
      table.insert(users[used], instance)
    end
    if edited[instance.line] then unread[#unread + 1] = instance end
  end
  while unread[1] do
    local instance = table.remove(unread)
    if not affected[instance] then
      affected[instance] = true
      for _, user in ipairs(users[instance] or {}) do unread[#unread + 1] = user end
    end
  end
  return affected
end

---@param instance corort.Instance?
---@param rerun corort.Instance
function Update:begin_run(instance, rerun)
  local code = self.code
  local top_level = outline.read(code:outline(rerun.version)[1])
  local context = { replay = files.replay, source = rerun.line.source, top_level = top_level, olds = {}, old_pc = {} }
  starts.contexts[rerun] = context
  if not instance then return end
  -- A file that its parent has loaded anew takes the place of the one that it loaded before.
  if rerun.line ~= instance.line then code.targets[instance.line] = rerun.version end
  local pairing = code:pairing(instance.version, rerun.version)
  context.old_top_level, context.old_pc = pairing.old[1], pairing:top_level_calls()
  for _, start in ipairs(instance.origin.starts) do
    ---@cast start corort.NewStart
    if not start.is_due then table.insert(context.olds, start) end
  end
end

---@param affected table<corort.Instance, true>
---@param forced table<corort.Instance, true>
---@param modules string[]
function Update:replay(affected, forced, modules)
  local replay = new_replay(affected, {
    forced = forced,
    version_for = function(line) return self.code.targets[line] or line.current end,
    code_of = function(closure) return self.code:identity(closure) end,
    on_begin = function(instance, rerun) self:begin_run(instance, rerun) end,
  })
  local stubs = starts.add_stubs {}
  stubs[require] = function(name)
    local value, data = replay:require(name)
    starts.add_stubs(stubs)
    if data == nil then return value end
    return value, data
  end
  -- Top levels may write to package.loaded, which the tracer leaves alone.
  for name, module in next, loaded do table.insert(self.undo, { target = loaded, key = name, value = module }) end
  local random_state, no_stubs = generator and live.swap_bytes(generator), listener.stubs
  self.last_replay = replay
  files.replay, origins.journal, listener.stubs = replay, replay.journal, stubs
  local was_called, succeeded, problem = pcall(live.call_as, rt.root, replay.run, replay, modules)
  files.replay, origins.journal, listener.stubs = nil, nil, no_stubs
  -- The tracer has this table until the next run, and the stub would keep the whole replay alive.
  stubs[require] = nil
  insist(replay.restore, replay, was_called and succeeded)
  self.last_replay = nil
  if random_state then insist(live.swap_bytes, generator, random_state) end
  live.end_broken_runs()
  if not was_called then error(succeeded, 0) end
  if not succeeded then error(problem, 0) end
  self.steps = replay.steps
  for _, step in ipairs(self.steps) do
    local module = not step.instance and step.rerun.module
    if module then table.insert(self.undo, { target = loaded, key = module }) end
  end
end

-- Pairing and merging

---@param counts table<string, integer>
---@param more table<string, integer>
local function add_counts(counts, more)
  for key, count in next, more do
    if count ~= 0 or not counts[key] then counts[key] = count end
  end
end

---@param step corort.ReplayStep
function Update:count_edits(step)
  step.counts = self.code:pairing(step.instance.version, step.rerun.version):changes_of_counts()
end

---Returns the `counts` of the files whose chance values a new run has read, where the game keeps other ones.
---@param pairs corort.Pairs
---@param found corort.Found
---@param refused corort.Refusals
---@return table<table<string, integer>, true>
local function find_chance_read(pairs, found, refused)
  local read = {}
  for i = 1, found.n, 3 do
    local slots, key = refused[pairs:real(found[i])], found[i + 1]
    local counts = slots and (slots[key] or math.type(key) and slots[origins.ALL])
    if counts then read[counts] = true end
  end
  return read
end

---A run that has read what chance made for another is treated as if it had used chance itself.
---@param pairs corort.Pairs
function Update:spread_chance(pairs)
  local refused, has_chance = nil, false
  for _, step in ipairs(self.steps) do has_chance = has_chance or step.counts ~= nil end
  for _, step in ipairs(has_chance and self.steps or {}) do
    if step.instance and step.rerun then
      refused = refused or select(2, merge(pairs, self.steps))
      for counts in next, find_chance_read(pairs, step.new.found, refused) do
        if not step.counts then self:count_edits(step) end
        add_counts(step.counts, counts)
        refused = nil
      end
    end
  end
end

---@param pairs corort.Pairs
---@param step corort.ReplayStep
local function propose_writes(pairs, step)
  local old_writes = {}
  for _, write in ipairs(step.old.writes) do old_writes[write.target] = write end
  for _, new in ipairs(step.new.writes) do
    local old = old_writes[pairs:real(new.target)]
    if old then
      pairs:propose_fields(old.after, new.after)
      pairs:propose_elements(old.tail_after, new.tail_after, step.counts ~= nil)
    end
  end
end

---@return corort.Pairs
function Update:pair_objects()
  local code, both = self.code, {}
  local pairs = new_pairs(function(closure) return code:identity(closure) end)
  for _, step in ipairs(self.steps) do
    local instance, rerun = step.instance, step.rerun
    if instance and rerun then
      both[#both + 1] = step
      if step.old.run.is_random or step.new.run.is_random then self:count_edits(step) end
      pairs:add_run(step.old, "old", code:outline(instance.version)[1], tostring(#both))
      step.top_level = code:outline(rerun.version)[1]
      pairs:add_run(step.new, "new", step.top_level, tostring(#both))
      for _, run in ipairs { instance, rerun } do
        for _, cell in next, code:variables(run) do pairs.declared[records[cell] or cell] = true end
      end
    end
  end
  for _, step in ipairs(both) do
    local pairing, cells = code:pairing(step.instance.version, step.rerun.version), code:variables(step.rerun)
    local old_cells = code:variables(step.instance)
    pairs:accept(step.old.value, step.new.value)
    for index, variable in ipairs(pairing.old[1].locals) do
      local partner = old_cells[index] and pairing:partner_of(variable)
      if partner then pairs:accept(records[old_cells[index]], records[cells[partner.index]]) end
    end
    propose_writes(pairs, step)
    pairs:settle()
  end
  -- A file may have written to an object that only a later one has shown to be the same.
  for _, step in ipairs(both) do propose_writes(pairs, step) end
  pairs:settle()
  return pairs
end

---A later file that has not run again would now find the edited values, and is to be shown those when it does.
---@param changes corort.Change[]
function Update:update_found(changes)
  local changed = {}
  for _, change in ipairs(changes) do
    changed[change.target] = changed[change.target] or {}
    changed[change.target][change.key] = change
  end
  for _, step in ipairs(self.steps) do
    local found = step.new.found
    for i = 1, step.rerun and 0 or found.n, 3 do
      local target, key = found[i], found[i + 1]
      local slots = changed[target]
      if slots and rawequal(key, origins.ALL) then
        self:set(found, i + 2, nil, true)
      elseif slots and slots[key] and origins.same(found[i + 2], origins.or_nil(origins.get(target, key))) then
        self:set(found, i + 2, origins.or_nil(slots[key].value), true)
      end
    end
  end
end

---@param list any[]
---@param first any
---@param second any
local function add_two(list, first, second)
  local length = #list
  list[length + 1], list[length + 2] = first, second
end

---Changes the game's data, and has the migration put each old object in the place of its new partner.
---@param pairs corort.Pairs
---@param migration corort.Migration
function Update:merge(pairs, migration)
  local changes, _, clashes = merge(pairs, self.steps)
  for step in next, clashes do
    ---@cast step corort.ReplayStep
    local rerun = assert(step.rerun)
    local pairing = self.code:pairing((step.instance or rerun).version, rerun.version)
    local event = pairing.new[1].events[pairing:events_of(pairing.old[1]).changed_new[1]]
    self:note(rerun.line.source, outline.line_at(pairing.new[1], event and event.pc or 0), NUMBERS_CLASH)
  end
  self:update_found(changes)
  for _, change in ipairs(changes) do self:set(change.target, change.key, change.value, change.is_raw) end
  for _, step in ipairs(self.steps) do
    for _, new in ipairs(step.rerun and step.new.records or {}) do
      local object, old = objects[new], objects[pairs.to_old[new] or false]
      if old ~= nil and object ~= nil then
        add_two(new.kind == "cell" and migration.cells or migration.objects, object, old)
        if new.kind == "function" then add_two(migration.twins, old, object) end
        -- The new table is about to be dropped, and its finalizer would work on what the old one still uses.
        if new.kind == "table" then debug.setmetatable(object, nil) end
      end
    end
  end
end

---Makes the new runs the game's history.
---@param pairs corort.Pairs
---@param step corort.ReplayStep
function Update:adopt(pairs, step)
  local instance, rerun = step.instance, step.rerun
  ---@param target table
  ---@param key any
  ---@param value any
  local function set(target, key, value) self:set(target, key, value, true) end
  if not instance then
    files.register(rerun, set)
  elseif rerun then
    -- `require` stores true for a module that returns nothing.
    local base = step.old.value == nil or pairs:identity(step.old.value)
    if instance.module and origins.same(base, rawget(loaded, instance.module)) then
      set(loaded, instance.module, step.new.value == nil or pairs:real(step.new.value))
    end
    step.new.run.instance = instance
    set(instance, "origin", step.new)
    set(instance, "version", rerun.version)
    if rerun.line ~= instance.line then set(files.lines, rerun.line, nil) end
    set(step.old.run, "instance", nil)
    files.register(instance, set)
  end
  local lasting = instance or rerun --[[@as corort.Instance]]
  set(lasting, "began", step.began)
  set(lasting, "ended", step.ended)
end

---The new runs refer to one another. This makes them refer to the instances that they have renewed.
function Update:rename_reruns()
  local renewed = {}
  for _, step in ipairs(self.steps) do
    if step.rerun then renewed[step.rerun] = step.instance end
  end
  for _, step in ipairs(self.steps) do
    if step.rerun then
      local uses, parent = {}, step.rerun.parent
      for used in next, step.new.uses do uses[renewed[used] or used] = true end
      step.new.uses, step.rerun.parent = uses, renewed[parent] or parent
    end
  end
end

---Returns the runs whose top levels are to run again.
---@param force corort.Reruns
---@return table<corort.Instance, true> affected
---@return table<corort.Instance, true> forced
function Update:choose_runs(force)
  local code, edited, forced = self.code, {}, {}
  for line, target in next, code.targets do
    local has_changed = code:outline(line.current)[1].deep ~= code:outline(target)[1].deep
    if has_changed then self.has_new_code = true end
    if has_changed or force[line] then edited[line] = true end
  end
  for instance in next, files.instances do
    if force[instance.line] == "forced" then forced[instance] = true end
  end
  return find_affected(edited), forced
end

---Returns the modules that the edited scripts would have required by now.
---@return string[]
function Update:choose_modules()
  local code, has_run, modules = self.code, {}, {}
  for instance in next, files.instances do has_run[instance.line] = true end
  for _, line in ipairs(files.sorted(code.targets, "serial")) do
    if not has_run[line] and line.runs > 0 and line.current ~= code.targets[line] then
      local pairing = code:pairing(line.current, code.targets[line])
      local names = scripts.new_requires(pairing, code:addresses(line.current)[1])
      table.move(names, 1, #names, #modules + 1, modules)
    end
  end
  return modules
end

---Does all that can fail.
---@param force corort.Reruns
---@return corort.Planning
---@return corort.StartPlan[]
function Update:commit(force)
  local code, reruns, plans = self.code, {}, {}
  ---@type fun(source: string, line: integer, reason: string)
  local function note(source, line, reason) self:note(source, line, reason) end
  local affected, forced = self:choose_runs(force)
  local modules = self:choose_modules()
  if next(affected) or modules[1] then self:replay(affected, forced, modules) end
  local pairs = self:pair_objects()
  if self.on_pairs then self:on_pairs(pairs) end
  self:spread_chance(pairs)
  for _, step in ipairs(self.steps) do
    if step.old ~= step.new then plans[#plans + 1] = starts.match(pairs, step, note) end
    if step.instance and step.rerun then reruns[step.instance.line] = step.rerun end
  end
  local planning = planner.new(code, note, function(target, key, value) self:set(target, key, value) end)
  for instance in next, files.instances do
    local target = code.targets[instance.line]
    if target and not affected[instance] then
      -- Only comments have changed, so the old run stands for a run of the new version.
      self:set(instance, "version", target)
      reruns[instance.line] = reruns[instance.line] or instance
    end
  end
  for _, line in ipairs(files.sorted(code.targets, "serial")) do
    planner.add(planning, line, code.targets[line], reruns[line])
  end
  local migration = planner.migration(planning)
  self:merge(pairs, migration)
  self:rename_reruns()
  for _, step in ipairs(self.steps) do self:adopt(pairs, step) end
  live.migrate(migration)
  return planning, plans
end

-- Afterwards

local update = {}

---Makes every reference to one object refer to another.
---@param replacements any[] Each object is followed by the one that is to take its place.
function update.replace(replacements)
  if not replacements[1] then return end
  live.migrate { codes = {}, objects = replacements, cells = {}, twins = {}, planned = function() end }
end

---@param plans corort.StartPlan[]
function Update:conclude(plans)
  ---@param problem any
  local function on_error(problem) self.notes[tostring(problem)] = { source = "", line = 0 } end
  origins.forget_merged_cells()
  for _, line in ipairs(files.sorted(self.code.targets, "serial")) do files.announce(line) end
  for i = #plans, 1, -1 do starts.kill(plans[i]) end
  local replacements = {}
  for _, plan in ipairs(plans) do starts.begin(plan, replacements, on_error) end
  update.replace(replacements)
  local after_reload = self.has_new_code and tools.common().after_reload
  if not after_reload then return end
  local ok, problem = live.call_as(rt.root, after_reload)
  if not ok then on_error(problem) end
end

---@param targets table<corort.Line, corort.Version>
---@return corort.Update
local function new_update(targets)
  local outcome = { text = UNFINISHED, has_running = false }
  return setmetatable({ code = new_versions(targets), notes = {}, undo = {}, steps = {}, outcome = outcome }, Update)
end

---Returns only the planning, so that the old runs can be collected before it looks for functions that are left over.
---@param force boolean
---@return corort.Planning
function Update:commit_and_conclude(force)
  local reruns = {}
  for line in next, force and self.code.targets or {} do reruns[line] = "forced" end
  local planning, plans = self:commit(reruns)
  self.undo, self.steps, self.outcome.has_running = nil, nil, planning.has_running or false
  starts.forget_contexts()
  self:conclude(plans)
  return planning
end

---@param force boolean
function Update:run(force)
  planner.note_leftovers(self:commit_and_conclude(force))
  self.outcome.text = self:text()
end

---Brings lines to new versions, or raises and changes nothing. It must be called through live.call_unguarded.
---@param targets table<corort.Line, corort.Version>
---@param force boolean Their top levels are to run even if their code is the same.
---@return corort.UpdateOutcome
function update.apply(targets, force)
  listener.recover()
  local self = new_update(targets)
  local ok, problem = pcall(self.run, self, force)
  -- Once the game has changed, nothing may fail, so the outcome was made beforehand.
  if ok then return self.outcome end
  if not self.undo then
    if problem ~= "not enough memory" and type(problem) == "string" then self.outcome.text = problem end
    return self.outcome
  end
  files.failed_update = self
  live.call_at_next_frame()
  starts.forget_contexts()
  insist(listener.recover)
  error(problem, 0)
end

---Does the first three steps for a loaded game, which is dropped if this raises. Update:conclude does the last.
---@param targets table<corort.Line, corort.Version>
---@param force corort.Reruns
---@param on_pairs fun(self: corort.Update, pairs: corort.Pairs)
---@return corort.Update
---@return corort.Planning
---@return corort.StartPlan[]
function update.prepare(targets, force, on_pairs)
  local self = new_update(targets)
  self.on_pairs = on_pairs
  local ok, planning, plans = pcall(self.commit, self, force)
  starts.forget_contexts()
  if not ok then
    pcall(self.take_back, self)
    error(planning, 0)
  end
  self.undo, self.steps = nil, nil
  return self, planning, plans
end

---Moves the calls that were running during an update, and have since begun to wait.
---@param lines table<corort.Line, any>
function update.move_rest(lines)
  local targets, instances = {}, {}
  for line in next, lines do targets[line] = line.current end
  for instance in next, files.instances do instances[instance.line] = instance end
  local self = new_update(targets)
  local planning = planner.new(self.code, function() end, origins.set)
  for _, line in ipairs(files.sorted(targets, "serial")) do
    planner.add(planning, line, line.current, instances[line])
  end
  live.migrate(planner.migration(planning))
end

return update
