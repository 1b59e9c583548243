-- The list of durable tasks: launches them, writes them, and takes them out of the game and puts them back. A load and
-- a new definition both move tasks in the same way, through the lines of a save.
---@type corort, corort.Tools, corort.SaveTools
local rt, tools, saves = ...
local code = tools.require "durable.code" --[[@as corort.DurableCode]]
local format = tools.require "durable.format" --[[@as corort.SaveFormat]]
local runner = tools.require "durable.run" --[[@as corort.DurableRunner]]
local waits = tools.require "durable.waits" --[[@as corort.DurableWaits]]
local encode = saves.encode

---@class corort.DurableTasks
---@field list corort.DurableTask[] Oldest first. `sweep` removes the tasks that are no longer saved.
---@field busy boolean Whether tasks are being taken out or put back, so that their state is incomplete.
local tasks = { list = {}, busy = false }

local NO_WAITS = {}
local ended = 0
---@type table<corort.Handle, corort.DurableTask>
local failed_by_handle = setmetatable({}, { __mode = "k" })
local NOT_BUSY = setmetatable({}, { __close = function() tasks.busy = false end })

---@return table closer
function tasks.be_busy()
  tasks.busy = true
  return NOT_BUSY
end

-- Starts and ends

---Keeps a task whose handle has failed, so that it is saved and can try again.
---@param task corort.DurableTask
local function keep_failed(task)
  local handle = task.handle
  local segment, paused, scale = saves.motion(handle)
  if segment then task.segment, task.paused, task.scale = segment, paused, scale end
  task.problem = select(2, handle:join())
  runner.forget_failed_step(task, task.problem)
  runner.forget_run(task)
  failed_by_handle[handle] = task
  task.failed, task.expected = true, nil
end

---Returns true unless the task has returned or has been killed.
---@param task corort.DurableTask
---@return boolean
local function is_kept(task)
  local status = not task.failed and task.handle and task.handle:status()
  -- The task's on_end normally does this, but it may have run out of memory.
  if status == "failed" and task.failed == nil then keep_failed(task) end
  return task.failed or status == "running" or status == "paused"
end

---Removes the tasks that are no longer kept, and returns the list.
---@return corort.DurableTask[]
function tasks.sweep()
  local kept = {}
  for _, task in ipairs(tasks.list) do
    if is_kept(task) then kept[#kept + 1] = task end
  end
  tasks.list, ended = kept, 0
  return kept
end

---Returns the tasks of the list that are of one kind. A list only ever grows at its end, until another replaces it. So
---it carries its own index, which is brought up to date here.
---@param kind string
---@return corort.DurableTask[]
function tasks.of_kind(kind)
  local list = tasks.list --[[@as table]]
  list.index = list.index or { count = 0, by_kind = {} }
  local index = list.index
  for position = index.count + 1, #list do
    local task = list[position]
    local same = index.by_kind[task.kind] or {}
    index.by_kind[task.kind] = same
    same[#same + 1] = task
    index.count = position
  end
  return index.by_kind[kind] or {}
end

---Makes a task. It counts as failed until it is launched, so that no error before then can lose it.
---@param saved table Like a corort.SavedTask, but it needs no waits, pause or scale.
---@return corort.DurableTask
function tasks.make(saved)
  return { kind = saved.kind, title = saved.name, group = saved.group, heading = saved.heading, journal = saved.journal,
           arguments = saved.arguments, segment = saved.segment, paused = saved.paused, scale = saved.scale,
           path = {}, order = 0, failed = true }
end

---Gives a task a handle, which has not begun to run. If this raises, the task is unchanged.
---@param task corort.DurableTask
function tasks.launch(task)
  local owner = task.group and rt.group(task.group) or rt.root
  local handle = owner:defer({ name = task.title, segment = task.segment }, runner.begin, task)
  local ready, problem = pcall(function()
    if (task.scale or 1) ~= 1 then handle:set_time_scale(task.scale) end
    if task.paused then handle:pause() end
    handle:on_end(function(status)
      if task.handle ~= handle then return end
      if status == "failed" and task.failed == nil then return keep_failed(task) end
      ended = ended + 1
      if ended > #tasks.list // 2 then tasks.sweep() end
    end)
  end)
  if not ready then
    handle:kill()
    error(problem, 0)
  end
  saves.mark_durable(handle)
  if task.handle then failed_by_handle[task.handle] = nil end
  task.handle, task.failed, task.broke_rule = handle, nil, nil
end

---Gives a failed handle to a task that hit a limit before it got a handle.
---@param task corort.DurableTask
---@param problem any
function tasks.fail_to_launch(task, problem)
  local handle = saves.failed_handle(problem, task.title, true)
  failed_by_handle[handle] = task
  task.handle, task.expected = handle, nil
end

---@param task corort.DurableTask
local function launch_or_fail(task)
  local launched, problem = pcall(tasks.launch, task)
  if not launched then pcall(tasks.fail_to_launch, task, problem) end
end
tasks.launch_or_fail = launch_or_fail

---Returns the tasks of a list whose function or step is among the callers.
---@param list corort.DurableTask[]
---@return table<corort.DurableTask, true>
function tasks.running_now(list)
  local callers, running = {}, {}
  for _, handle in ipairs(saves.running_tasks()) do callers[handle] = true end
  for _, task in ipairs(list) do
    if not task.failed and (callers[task.handle] or callers[task.step]) then running[task] = true end
  end
  return running
end

-- Writing

---Returns the lines that change only when a step ends. The steps on the task's path come before the other steps.
---@param task corort.DurableTask
---@param unseen string? The line of a wake-up that is not in the journal yet.
---@return string
local function write_journal(task, unseen)
  local path, by_name = task.path, task.journal.by_name
  local parts = { task.heading, task.arguments, table.concat(path) }
  if task.journal.count > #path or unseen then
    local names = { unseen and not by_name[task.name] and task.name or nil }
    for name in pairs(by_name) do names[#names + 1] = name end
    table.sort(names)
    for _, name in ipairs(names) do
      local passed = (task.reached and task.reached[name] or 0) - (name == task.name and 1 or 0)
      parts[#parts + 1] = table.concat(by_name[name] or {}, "", passed + 1) .. (name == task.name and unseen or "")
    end
  end
  if task.code then parts[#parts + 1] = "code" .. encode("code", task.code, #path) end
  return table.concat(parts)
end

---@param task corort.DurableTask
---@return string
local function wait_line(task)
  if not task.name then return "wait\n" end
  task.wait_line = task.wait_line or ("wait" .. encode("name", task.name, task.nth))
  return task.wait_line
end

---Returns the lines of a save that follow its world. No task may be running.
---@param receiving boolean
---@return string
function tasks.write(receiving)
  local list, active, positions = tasks.sweep(), {}, {}
  for position, task in ipairs(list) do
    positions[task] = position
    if not task.failed then active[#active + 1] = task end
  end
  local progress, count = waits.describe(active, receiving), 0
  local parts = { progress.frame }
  parts[2] = list[1] and "files" .. encode("files", code.files())
  local reloads = saves.count_reloads()
  for _, task in ipairs(list) do
    if task.code and task.reloads ~= reloads then task.code, task.text = nil, nil end
    count = count + (task.failed and 0 or 1)
    local unseen = not task.failed and progress.unseen[count]
    task.text = task.text or write_journal(task)
    parts[#parts + 1] = unseen and write_journal(task, unseen) or task.text
    for _, wait in ipairs(task.unfinished or NO_WAITS) do
      parts[#parts + 1] = table.concat(wait.lines) .. waits.write_starts(wait.starts, positions)
    end
    parts[#parts + 1] = wait_line(task)
    parts[#parts + 1] = task.failed and format.motion_line(task.segment, task.paused, task.scale)
      or progress.places[count]
    parts[#parts + 1] = task.wait and waits.write_starts(task.wait.starts, positions)
  end
  return table.concat(parts)
end

-- Taking out and putting back

---The tasks that are being moved, and the saved form of each.
---@class corort.Move
---@field list corort.DurableTask[]
---@field saved corort.SavedTask[]
---@field skips integer How many skips had begun when `saved` was made.
---@field spots userdata? Where the nodes were, unless the tasks come from a save.

---Describes the waits of those candidates that are neither running nor failed. The journals stay with the tasks.
---@param candidates corort.DurableTask[] None may have returned or have been killed.
---@return corort.Move
function tasks.describe(candidates)
  local list, parts = {}, { "world\n" }
  local running = tasks.running_now(candidates)
  for _, task in ipairs(candidates) do
    if not running[task] and not task.failed then list[#list + 1] = task end
  end
  local progress = waits.describe(list, true, true)
  for i, task in ipairs(list) do
    parts[i + 1] = task.heading .. "arguments\n" .. (progress.unseen[i] or "") .. wait_line(task) .. progress.places[i]
  end
  local save, problem = format.read_body(table.concat(parts))
  if not save then error(problem, 0) end
  for i, task in ipairs(list) do save.tasks[i].order = task.order end
  return { list = list, saved = save.tasks, skips = saves.count_skips(), spots = progress.spots }
end

---Gives each task a new coroutine that has not begun, and ends the old coroutine as a kill would. `put_back`
---must follow, even after an error. tools.c explains donors.
---@param move corort.Move
function tasks.rewind(move)
  local service, handles, donors = rt.service "corort.durable", {}, {}
  -- If memory runs out halfway, the tasks that are ready still move, and the unused donor is killed.
  local _ <close> = setmetatable({}, { __close = function()
    saves.swap_code(handles, donors)
    if donors[#handles + 1] then donors[#handles + 1]:kill() end
  end })
  for i, task in ipairs(move.list) do
    local count, saved = #handles + 1, move.saved[i]
    if task.reached then
      donors[count] = false
      donors[count] = saves.call_beyond_limits(service.defer, service, runner.begin, task)
      if not donors[count]:is_active() then return end
      saves.hand_over(task.handle, donors[count])
      local wait, unseen = saved.waits[1], saved.journal.by_name[task.name]
      if task.wait then wait.starts = task.wait.starts end
      wait.unpatched = task.code == runner.kinds[task.kind].sum
      if unseen then format.add_step(task.journal, task.name --[[@as string]], unseen[1]) end
      runner.put_off(task, wait)
      handles[count], task.wait = task.handle, nil
      runner.forget_run(task)
    end
  end
end

---@param nodes table[]
---@param only_held boolean
local function run_in_order(nodes, only_held)
  for _, node in ipairs(nodes) do
    local task = node.task
    -- A task that is nested too deeply to run here begins in its next pass.
    if node.is_own and task.returning and (task.held or not only_held) then pcall(saves.run_now, task.handle) end
  end
end

local LAST = { math.huge }

---Runs the tasks that have not begun, in the order of their saved waits, and then moves every node of those waits to
---its place. If this fails, the remaining tasks begin in their next pass.
---@param move corort.Move
---@param after_replay fun()? Called when each task has stopped just before its first unfinished step or wait.
function tasks.put_back(move, after_replay)
  local list, nodes = move.list, {}
  for _, task in ipairs(list) do
    if not task.failed then saves.run_later(task.handle) end
  end
  local _ <close> = setmetatable({}, { __close = function()
    runner.holding = nil
    for _, task in ipairs(list) do task.returning, task.resuming, task.expected = nil, nil, nil end
  end })
  for i, task in ipairs(list) do
    local saved = move.saved[i]
    local wait = saved and saved.waits[#saved.waits] or { places = {} }
    if not task.failed and not task.reached then
      task.returning, task.resuming = true, wait
      for at = 1, math.max(1, #wait.places) do
        local place = wait.places[at] or LAST
        nodes[#nodes + 1] = { task = task, wait = wait, place = place, is_own = at == 1, age = #nodes,
                              order = saved and saved.order }
      end
    end
  end
  table.sort(nodes, function(a, b) return a.place[1] < b.place[1] or a.place[1] == b.place[1] and a.age < b.age end)
  runner.holding = after_replay and true
  run_in_order(nodes, false)
  runner.holding = nil
  if after_replay then
    after_replay()
    run_in_order(nodes, true)
  end
  for _, node in ipairs(nodes) do
    if node.is_own and node.task.name then runner.note_wait(node.task, node.order) end
  end
  waits.restore_order(nodes, move.skips == saves.count_skips(), move.spots)
end

---Returns true if a wait of the task has started another task that is about to try again.
---@param task corort.DurableTask
---@return boolean
local function waits_for_retry(task)
  for _, wait in ipairs(task.unfinished or NO_WAITS) do
    for _, start in ipairs(wait.starts) do
      if start.task and start.task.failed and start.task.stale then return true end
    end
  end
  return false
end

---Returns the failed tasks that are to try again: those that are stale, and those that have failed because of them.
---@param mended table<string, true> The errors of the stale ones.
---@return corort.DurableTask[]
local function find_retries(mended)
  local list, retries = tasks.list, {}
  for i = #list, 1, -1 do -- A task that waited for a failed task has failed with the same error.
    local task = list[i]
    if task.failed and (mended[task.problem] or waits_for_retry(task)) then task.stale = true end
  end
  for _, task in ipairs(list) do
    if task.failed and task.stale then retries[#retries + 1] = task end
  end
  return retries
end

---Moves the candidates that are stale and not running to their kinds' current code, and makes failed stale ones try
---again. No other task is touched.
---@param candidates corort.DurableTask[]
function tasks.move_stale(candidates)
  if tasks.busy then return end
  local movers, mended, any_failed = {}, {}, false
  for _, task in ipairs(candidates) do
    if task.stale and is_kept(task) then
      if task.failed then
        any_failed = true
        if type(task.problem) == "string" then mended[task.problem] = true end
      elseif not (task.finishes_step and task.step) then
        movers[#movers + 1] = task
      end
    end
  end
  if not movers[1] and not any_failed then return end
  local retries = any_failed and find_retries(mended) or {}
  local _ <close> = tasks.be_busy()
  local move = tasks.describe(movers)
  local _ <close> = setmetatable({}, { __close = function() tasks.put_back(move) end })
  tasks.rewind(move)
  for _, task in ipairs(retries) do
    if task.failed then -- A cleanup may have dropped it.
      move.list[#move.list + 1], task.stale = task, nil
      launch_or_fail(task)
    end
  end
end
runner.move = tasks.move_stale

-- Kills that on_end does not report; see kill_watcher.c

---@param task corort.DurableTask
local function drop_failed(task)
  if task.handle then failed_by_handle[task.handle] = nil end
  task.failed = false
end

---If the kill ends any durable task, returns the lines for a save that one of the kill's cleanups makes.
---@param event "handle"|"scope"|"quit"
---@param subject any
---@param segment string?
---@return string?
saves.watch_kills(function(event, subject, segment)
  if event == "handle" then return failed_by_handle[subject] and drop_failed(failed_by_handle[subject]) end
  local is_task = saves.is_handle(subject)
  local group, doomed, text = subject ~= rt.root and subject:name(), {}, nil
  for _, task in ipairs(is_task and {} or tasks.list) do
    if not group or task.group == group and rt.group(group) == subject then doomed[#doomed + 1] = task end
  end
  local is_first = (doomed[1] or is_task) and not tasks.busy and saves.before_kill() == nil
  if is_first and not next(tasks.running_now(tasks.list)) then
    text = tasks.write(event == "quit")
  end
  for _, task in ipairs(doomed) do
    if task.failed and (not segment or task.segment == segment) then drop_failed(task) end
  end
  return text
end)

return tasks
