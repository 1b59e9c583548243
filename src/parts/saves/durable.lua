-- corort.durable: the public functions, and the sequence of a load. saves.h explains the journal and "the rule".
---@type corort, corort.Tools, corort.SaveTools
local rt, tools, saves = ...
local code = tools.require "durable.code" --[[@as corort.DurableCode]]
local format = tools.require "durable.format" --[[@as corort.SaveFormat]]
local runner = tools.require "durable.run" --[[@as corort.DurableRunner]]
local tasks = tools.require "durable.tasks" --[[@as corort.DurableTasks]]
local waits = tools.require "durable.waits" --[[@as corort.DurableWaits]]
local kinds, encode = runner.kinds, saves.encode

local durable = {}

---True while a load kills the old world's tasks, whose callbacks must not start tasks in the new world.
local refusing_starts = false

---@param value any
---@param what string
local function check_string(value, what)
  if type(value) ~= "string" then tools.raise(("%s must be a string, not a %s"):format(what, type(value))) end
end

---@param kind string
---@param fn function
function durable.define(kind, fn)
  check_string(kind, "a kind")
  runner.check_callable(fn, "durable.define")
  local before = kinds[kind]
  kinds[kind] = code.define(fn, before)
  if not before then return end
  local list = tasks.of_kind(kind)
  for _, task in ipairs(list) do
    if task.reached or task.failed then task.stale, task.finishes_step = true, nil end
  end
  tasks.move_stale(list)
end

-- A reload changes functions in place, so nothing is defined again. A step that is under way has already moved into
-- the new code, and must not begin again.
tools.common().after_reload = function()
  local has_changed = {}
  for kind, before in pairs(kinds) do
    kinds[kind] = code.refresh(before)
    has_changed[kind] = kinds[kind] ~= before
  end
  for _, task in ipairs(tasks.list) do
    local must_move = task.failed or task.reached and has_changed[task.kind]
    if must_move and not task.stale then task.stale, task.finishes_step = true, true end
  end
  tasks.move_stale(tasks.list)
end

-- Starting

---@class corort.EarlierStarts : { [integer]: corort.Start }
---@field stacks table<string, corort.Start[]>? The starts under their keys, oldest on top. It is made on first use.
---@field taken table<corort.Start, true> The starts that this run has repeated.

---@param kind string
---@param call string?
---@return string
local function key_of_start(kind, call)
  return (call or "") .. ":" .. kind
end

---Returns the first start of that kind that has not been taken. If `call` is given, it must have that checksum too.
---@param earlier corort.EarlierStarts
---@param kind string
---@param call string?
---@return corort.Start?
local function find_start(earlier, kind, call)
  if not earlier.stacks then
    local stacks = {}
    for position = #earlier, 1, -1 do
      local start = earlier[position]
      for _, key in ipairs { key_of_start(start.kind), key_of_start(start.kind, waits.call_of(start)) } do
        stacks[key] = stacks[key] or {}
        table.insert(stacks[key], start)
      end
    end
    earlier.stacks = stacks
  end
  local stack = earlier.stacks[key_of_start(kind, call)] or {}
  while earlier.taken[stack[#stack]] do stack[#stack] = nil end
  return stack[#stack]
end

---@param start corort.Start
---@return corort.Handle
local function handle_of_start(start)
  local task = start.task
  if task and task.failed and not task.handle then tasks.fail_to_launch(task, "not enough memory") end
  if task then return task.handle end
  if select(3, saves.peek(start.line)) ~= "done" then return waits.cancelled_handle() end
  return rt.spawn(function() return select(4, saves.decode(start.line)) end)
end

---@param task corort.DurableTask
---@return corort.Handle
local function start_now(task)
  task.failed = false -- If the task cannot start, this raises and the task is dropped.
  table.insert(tasks.list, task)
  tasks.launch(task)
  local started, problem = pcall(saves.run_now, task.handle)
  if not started then
    task.handle:kill()
    error(problem, 0)
  end
  return task.handle
end

---@async
---@param chosen corort.Promise
---@return any ...
local function follow(chosen)
  local handle = rt.wait(chosen)
  if handle:join() == "cancelled" then rt.current():kill() end
  return rt.wait(handle)
end

---Starts a task from the function of a wait, or from the beginning of a step. If an earlier run made the same start,
---the task of that start is reused.
---@param starter corort.DurableTask
---@param task corort.DurableTask
---@return corort.Handle
local function start_or_find(starter, task)
  local text = task.heading .. task.arguments
  local earlier = starter.earlier
  local call = earlier and saves.checksum(text)
  local function settle(found)
    starter.wait = starter.wait or runner.new_wait(starter)
    if earlier and found then earlier.taken[found] = true end
    table.insert(starter.wait.starts, found or { kind = task.kind, text = text, task = task })
    if found then found.call = call end
    return found and handle_of_start(found) or start_now(task)
  end
  local same = earlier and find_start(earlier, task.kind, call)
  if same or not earlier or not find_start(earlier, task.kind) then return settle(same) end
  -- This may be a new start, or an old start with other arguments. That is known only when all the starts have been
  -- made, so until then the caller gets a proxy task.
  local chosen = rt.promise()
  starter.undecided = starter.undecided or {}
  table.insert(starter.undecided, function() chosen:resolve(settle(find_start(earlier, task.kind))) end)
  return rt.spawn({ name = task.title }, follow, chosen)
end

function runner.settle_starts(task, earlier, succeeded)
  local undecided = task.undecided or {}
  task.undecided = nil
  if not succeeded then
    for _, start in ipairs(earlier) do
      if not earlier.taken[start] then table.insert(task.wait.starts, start) end
    end
    return
  end
  for _, decide in ipairs(undecided) do decide() end
end

local OPTIONS = { name = true, group = true, segment = true }

---@param options table
---@param kind string
---@param ... any
---@return corort.Handle
local function start(options, kind, ...)
  for option, value in pairs(options) do
    if not OPTIONS[option] then
      tools.raise(("unknown option '%s': the options are name, group and segment"):format(tostring(option)))
    end
    check_string(value, ("the option '%s'"):format(option))
  end
  check_string(kind, "a kind")
  if not kinds[kind] then tools.raise(("no durable task of kind '%s' has been defined"):format(kind)) end
  local name = options.name or kind
  local task = tasks.make {
    kind = kind, name = name, group = options.group, segment = options.segment, journal = format.new_journal(),
    heading = "task" .. encode("name", kind, name, options.group), arguments = "arguments" .. encode("argument", ...),
  }
  if refusing_starts then return waits.cancelled_handle() end
  saves.forget_kill()
  local starter = runner.starter
  if starter and starter.handle == saves.durable_caller() then return start_or_find(starter, task) end
  return start_now(task)
end

---@param first any
---@param ... any
---@return corort.Handle
function durable.start(first, ...)
  if type(first) == "table" then return start(first, ...) end
  return start({}, first, ...)
end

---@param kind string?
---@return corort.Handle[]
function durable.tasks(kind)
  if kind ~= nil then check_string(kind, "a kind") end
  local handles = {}
  for _, task in ipairs(kind and tasks.of_kind(kind) or tasks.list) do
    local handle = task.handle
    if handle and handle:is_active() then handles[#handles + 1] = handle end
  end
  return handles
end

---@param kind string?
---@return corort.Handle[]
function durable.failed(kind)
  if kind ~= nil then check_string(kind, "a kind") end
  local handles = {}
  for _, task in ipairs(tasks.sweep()) do
    if task.failed and not task.handle then tasks.fail_to_launch(task, "not enough memory") end
    if task.failed and (not kind or task.kind == kind) then handles[#handles + 1] = task.handle end
  end
  return handles
end

-- Saving and loading

---@param world any
---@return string
function durable.save(world)
  if tasks.busy then tools.raise "cannot save while durable tasks are being loaded or moved to new code" end
  local running = next(tasks.running_now(tasks.list))
  if running then
    local where = running.name and ("the step '%s'"):format(running.name) or "a durable task, between steps"
    tools.raise(("cannot save inside %s, which is half done: use rt.root:defer to save just after it"):format(where))
  end
  local lines = saves.before_kill()
  if lines == false then tools.raise "cannot save: not enough memory or time to keep the tasks being killed" end
  return format.seal("world" .. encode("world", world) .. (lines or tasks.write(true)))
end

---Makes the tasks of a save, without launching them.
---@param save corort.Save
---@return corort.DurableTask[]
local function make_saved_tasks(save)
  local list = {}
  for position, saved in ipairs(save.tasks) do
    local task = tasks.make(saved)
    list[position], task.source = task, save.sum .. position
    for _, wait in ipairs(saved.waits) do runner.put_off(task, wait) end
    saved.waits[#saved.waits].unpatched = saved.code == kinds[saved.kind].sum
  end
  for _, saved in ipairs(save.tasks) do
    for _, wait in ipairs(saved.waits) do
      for _, one in ipairs(wait.starts) do one.task = list[one.position] end
    end
  end
  return list
end

---Requires each task whose code is unchanged to follow its saved path. A task is exempt if an earlier load of this same
---save has already failed it for leaving the path.
---@param list corort.DurableTask[]
---@param save corort.Save
---@param old corort.DurableTask[]
local function expect_paths(list, save, old)
  if not list[1] or not code.has_files(save.files) then return end
  local excused = {}
  for _, task in ipairs(old) do
    if task.broke_rule then excused[task.source] = true end
  end
  for position, task in ipairs(list) do
    local saved = save.tasks[position]
    if saved.code == kinds[task.kind].sum and not excused[task.source] then
      local names = table.move(saved.steps, 1, saved.passed, 1, {})
      names[#names + 1] = saved.waits[#saved.waits].name
      task.expected = names[1] and names
    end
  end
end

---The game's tasks, set aside until a load succeeds. Closing this resumes them, unless `over` is set.
---@class corort.Aside
---@field list corort.DurableTask[]
---@field moves corort.Move[]
---@field stand_ins corort.Scope? Its tasks reserve the extra task slots that the save needs.
---@field applying table<corort.DurableTask, true>? Once `apply` is called: the tasks that were running then.
---@field over boolean?
local Aside = {}

function Aside:release_stand_ins()
  if self.stand_ins then self.stand_ins:kill() end
end

---@param list corort.DurableTask[]
local function kill_all(list)
  refusing_starts = true
  for i = #list, 1, -1 do
    if list[i].handle then list[i].handle:kill() end
  end
  refusing_starts = false
end

function Aside:__close()
  refusing_starts = false
  if self.over then return end
  self:release_stand_ins()
  local newer = tasks.list
  if self.applying then
    tasks.list = self.list
    kill_all(newer)
  else
    tasks.list = table.move(newer, 1, #newer, #self.list + 1, self.list)
  end
  for _, move in ipairs(self.moves) do
    for i, task in ipairs(move.list) do
      -- The failed `apply` killed this task when it cleared the groups, so the task is launched again.
      if self.applying and self.applying[task] and not task.handle:is_active() then
        task.failed, task.paused, task.scale = true, move.saved[i].paused, move.saved[i].scale
        task.segment = move.saved[i].segment
        tasks.launch_or_fail(task)
      end
    end
    tasks.put_back(move)
  end
end
Aside.__index = Aside

---Sets the tasks aside and ends their current steps. It repeats for any tasks that the cleanups start.
---@param aside corort.Aside
local function set_aside(aside)
  for _ = 1, 100 do
    local move = tasks.describe(tasks.sweep())
    if not tasks.list[1] then return end
    table.insert(aside.moves, move)
    aside.list, tasks.list = table.move(tasks.list, 1, #tasks.list, #aside.list + 1, aside.list), {}
    tasks.rewind(move)
  end
end

---Raises if `count` tasks would exceed the task limit, once the tasks that were set aside are gone.
---@param aside corort.Aside
---@param count integer
---@return table<corort.DurableTask, true> alive
local function keep_room(aside, count)
  local alive = {}
  for _, task in ipairs(aside.list) do
    if not task.failed and task.handle:is_active() then alive[task], count = true, count - 1 end
  end
  aside.stand_ins = rt.service "corort.durable":scope()
  for _ = 1, count do aside.stand_ins:defer(rt.wait, math.huge) end
  return alive
end

---Even if this fails, each task is in the list, and counts as failed unless it was launched.
---@param list corort.DurableTask[]
---@param save corort.Save
---@param old corort.DurableTask[]
local function start_saved_tasks(list, save, old)
  saves.set_frame(table.unpack(save.frame, 1, 3))
  for _, task in ipairs(list) do tasks.launch_or_fail(task) end
  pcall(expect_paths, list, save, old)
  local digested, digest = pcall(saves.digest, list[1] and save.world)
  tasks.put_back({ list = list, saved = save.tasks, skips = saves.count_skips() }, function()
    local path = digested and digest and saves.find_change(save.world, digest)
    if not path then return end
    local message = "a durable task has broken the rule: code between its steps changed %s during a load. "
      .. "Change the world only inside run:step"
    saves.failed_handle(message:format(path), "durable.load", true)
  end)
end

---@param text string
---@param apply function?
---@param source string What an error calls the text.
---@return any world
local function load(text, apply, source)
  if apply ~= nil then runner.check_callable(apply, "applying a world") end
  if tasks.busy then tools.raise "cannot load while durable tasks are being loaded or moved to new code" end
  local save, problem = format.read(text)
  if not save then return tools.raise(("cannot load %s: %s"):format(source, problem)) end
  for _, saved in ipairs(save.tasks) do
    if not kinds[saved.kind] then
      tools.raise(("cannot load %s: it has a task of the unknown kind '%s'"):format(source, saved.kind))
    end
  end
  local list = make_saved_tasks(save)
  local copy = table.move(list, 1, #list, 1, {}) -- Nothing may fail after `apply`, so this is allocated now.

  saves.forget_kill()
  local _ <close> = tasks.be_busy()
  local aside <close> = setmetatable({ list = {}, moves = {} }, Aside)
  set_aside(aside)
  aside.applying = keep_room(aside, #list)
  if apply then apply(save.world) end
  tasks.list = tasks.list[1] and table.move(list, 1, #list, #tasks.list + 1, tasks.list) or copy
  aside.over = true
  kill_all(aside.list)
  aside:release_stand_ins()
  local started, cause = pcall(start_saved_tasks, list, save, aside.list)
  if not started then pcall(saves.failed_handle, cause, "durable.load", true) end
  return save.world
end

---@param text string
---@param apply function?
---@return any world
function durable.load(text, apply)
  check_string(text, "a save")
  return load(text, apply, "the save")
end

---@param path any
local function check_path(path)
  check_string(path, "a path")
  if path == "" or path:find("\0", 1, true) then tools.raise "a path cannot be empty or have a zero byte" end
end

---@param path string
---@param world any
function durable.save_file(path, world)
  check_path(path)
  local problem = saves.replace_file(path, durable.save(world))
  if problem then tools.raise(("cannot save to %s: %s"):format(path, problem)) end
end

---@param path string
---@param apply function?
---@return any world
function durable.load_file(path, apply)
  check_path(path)
  local text, problem = saves.read_file(path)
  if not text then return tools.raise(("cannot load %s: %s"):format(path, problem)) end
  return load(text, apply, path)
end

return durable
