-- The inside of a durable task: its function, and the methods of `run`. Each step runs as a child task. Between steps,
-- the durable task is forbidden to wait. A task's "path" is the steps and waits that this run has passed, in order.
---@type corort, corort.Tools, corort.SaveTools
local rt, tools, saves = ...
local format = tools.require "durable.format" --[[@as corort.SaveFormat]]
local waits = tools.require "durable.waits" --[[@as corort.DurableWaits]]
local encode, decode, forbid_waits = saves.encode, saves.decode, saves.forbid_waits

local MOST_STEPS, MOST_BYTES = 10000, 64 << 20

---@class corort.DurableTask
---@field handle corort.Handle A failed task gets a new one when it tries again.
---@field kind string
---@field title string The name of its handle.
---@field group string?
---@field heading string Its task line.
---@field arguments string Its arguments line.
---@field journal corort.Journal
---@field text string? A cache of the heading, arguments and journal lines.
---@field segment string? With `paused` and `scale`: what the task starts with, or had when it failed.
---@field paused boolean?
---@field scale number?
---@field failed boolean? The task has no running handle, but is still saved.
---@field problem any The error that it failed with.
---@field unfinished corort.SavedWait[]? Saved waits that the task has not reached again.
---The next fields describe the current run of the task's function.
---@field reached table<string, integer>? How often each step name was reached; nil until the run begins.
---@field path string[] The lines of the steps that it has passed.
---@field code string? The function's checksum, or nil if any file was reloaded since the run began.
---@field reloads integer? The count of reloads when the run began.
---@field raised table<string, corort.Raised>? For each name, the last error that a step or wait gave it.
---@field name string? The name of the current step or wait.
---@field nth integer
---@field finished_line string? The outcome of the current step or wait, once it has ended.
---@field wait corort.SavedWait? What a save knew of that wait, and what its function has started.
---@field earlier corort.EarlierStarts? While the task is `runner.starter`: the starts of an earlier run.
---@field undecided fun()[]? The starts that may repeat one in `earlier` with other arguments.
---@field wait_line string?
---@field order integer Says when the task began its wait; later waits have higher numbers.
---@field step corort.Handle? The task of the step that it is in.
---@field stale boolean? Its kind was defined again.
---@field finishes_step boolean? Though it is stale, it moves only when its current step has ended.
---@field ending boolean? It has called run:again.
---The next fields are used only while the task is being put back.
---@field returning boolean?
---@field resuming corort.SavedWait? The wait that it was in.
---@field held boolean? It has stopped before an unfinished step or wait.
---@field expected string[]? The names on its path, if its code is as it was when it was saved.
---@field source string? Which task of which save it is.
---@field broke_rule boolean?

---@class corort.Raised
---@field error any
---@field position integer The step's position on the task's path.
---@field nth integer
---@field wait corort.SavedWait?

---@class corort.DurableRunner
---@field kinds table<string, corort.Definition>
---@field move fun(candidates: corort.DurableTask[]) Moves those that are stale. tasks.lua sets this field.
---@field holding boolean? A load is running only the code between steps, so that it can tell what that changes.
---@field starter corort.DurableTask? The task that is beginning a step, or calling the function of a wait.
---@field settle_starts fun(task: corort.DurableTask, earlier: corort.EarlierStarts, ok: boolean) Set by durable.lua.
local runner = { kinds = {} }

local Run = { __name = "corort.run", __index = {} }
local TASK, AGAIN, NO_WAITS = {}, {}, {}
local NEVER = rt.signal()
local last_order = 0

---@param value any
---@param user string
function runner.check_callable(value, user)
  if type(value) == "function" then return end
  local class = getmetatable(value)
  if type(class) == "table" and class.__call then return end
  tools.raise(("%s needs a function, not a %s"):format(user, type(value)))
end

---Returns a step's line, given what pcall returned. If a result is not plain, the line has an error that says so.
---@param name string
---@param ok boolean
---@param ... any
---@return string
local function step_line(name, ok, ...)
  local plain, values = waits.try_encode(ok and "result" or "error", ...)
  if not plain then ok, values = false, encode("error", ("%s (in the step '%s')"):format(values, name)) end
  return "step" .. encode("name", name, ok):sub(1, -2) .. values
end

---@param task corort.DurableTask
---@param line string
local function record(task, line)
  local journal = task.journal
  format.add_step(journal, task.name --[[@as string]], line)
  task.text, task.finished_line = nil, line
  if journal.reported or journal.count < MOST_STEPS and journal.bytes < MOST_BYTES then return end
  journal.reported = true
  local message = "the journal of a durable task of kind '%s' has %d steps in %d bytes, the last called '%s', and "
    .. "each save and load pays for them all: end each round of a long loop with 'return run:again(...)'"
  saves.failed_handle(message:format(task.kind, journal.count, journal.bytes, task.name), task.kind, true)
end

---@param task corort.DurableTask
---@param wait corort.SavedWait?
---@param name string
---@param ok boolean
---@param ... any
---@return any ...
local function deliver(task, wait, name, ok, ...)
  if ok then return ... end
  task.raised = task.raised or {}
  task.raised[name] = { error = ..., position = #task.path, nth = task.nth, wait = wait }
  error((...), 0)
end

---Ends a step or a wait. Every run gets copies of the results from the journal, so the first run behaves like a run
---after a load.
---@param task corort.DurableTask
---@return any ...
local function leave(task)
  local line, wait, path = task.finished_line --[[@as string]], task.wait, task.path
  path[#path + 1] = line
  task.name, task.step, task.finished_line, task.wait, task.text = nil, nil, nil, nil, nil
  return deliver(task, wait, decode(line))
end

---@param task corort.DurableTask
---@param order integer? An order that the task has had before.
local function note_wait(task, order)
  last_order = last_order + 1
  task.order, task.wait_line = order or last_order, nil
end
runner.note_wait = note_wait

---A task's code cannot be swapped while it runs, so the task waits, and is moved later in this pass.
---@async
---@param task corort.DurableTask
local function wait_to_be_moved(task)
  local bell = rt.signal()
  rt.service "corort.durable":spawn(function()
    rt.wait(bell)
    runner.move { task }
  end)
  bell:fire()
  note_wait(task)
  saves.wait(NEVER)
end

---@param run any
---@param method string
---@return corort.DurableTask
local function task_of(run, method)
  if getmetatable(run) ~= Run then
    tools.raise(("run:%s needs the run of a durable task: call it with a colon"):format(method))
  end
  local task = run[TASK] --[[@as corort.DurableTask]]
  if rt.current() ~= task.handle or task.name then
    tools.raise(("run:%s is for the durable task's own function: inside a step, use plain code and rt.wait")
      :format(method))
  end
  if task.ending then tools.raise "nothing may follow run:again: write 'return run:again(...)'" end
  if not saves.can_yield() then
    tools.raise(("run:%s cannot be called from a coroutine of the script's, or across a C call"):format(method))
  end
  return task
end

---Fails a task that has left its expected path, in a way that no pcall can catch.
---@async
---@param task corort.DurableTask
---@param action string
local function break_rule(task, action)
  local message = "a durable task of kind '%s' has broken the rule: its code has not changed since the save, but it %s "
    .. "where it had come to '%s'. Between steps, use only its arguments and what steps returned"
  local _, problem = pcall(tools.raise, message:format(task.kind, action, task.expected[#task.path + 1]))
  if tostring(problem):find "^a durable" then -- After a return or a tail call, the error has no line.
    problem = ("%s: %s"):format(select(2, saves.describe_function(runner.kinds[task.kind].fn)) or "?", problem)
  end
  task.broke_rule = true
  saves.yield { await = function() error(problem, 0) end }
end

---Stops a task that is being put back, until the load is ready for its effects, or until the task is no longer paused.
---@async
---@param task corort.DurableTask
---@param is_new boolean Whether the task is about to cause effects that it had not caused before its pause.
local function hold(task, is_new)
  while task.returning and (runner.holding or is_new and task.handle:status() == "paused") do
    task.held = true
    note_wait(task)
    saves.wait(rt.next_frame)
    forbid_waits()
    task.held = nil
  end
end

---@param list corort.SavedWait[]
---@param name string
---@param nth integer
---@return integer?
local function find_wait(list, name, nth)
  for position, wait in ipairs(list) do
    if wait.name == name and wait.nth == nth then return position end
  end
end

---Begins a step or a wait. Returns true if the journal already has its outcome.
---@async
---@param task corort.DurableTask
---@param name any
---@param effect "step"|"function"|nil Which game code this will call: a step, or the function of a wait.
---@return boolean
local function enter(task, name, effect)
  if type(name) ~= "string" then tools.raise("a step's name must be a string, not a " .. type(name)) end
  local reached, expected = task.reached --[[@as table<string, integer>]], task.expected
  if expected and expected[#task.path + 1] ~= name then break_rule(task, ("comes to '%s'"):format(name)) end
  if expected and #expected == #task.path + 1 then task.expected = nil end
  local nth, namesakes = (reached[name] or 0) + 1, task.journal.by_name[name]
  local line = namesakes and namesakes[nth]
  local position = task.unfinished and find_wait(task.unfinished, name, nth)
  if task.returning and not line then hold(task, effect == "step" or effect == "function" and not position) end
  if task.stale then wait_to_be_moved(task) end
  reached[name], task.name, task.nth, task.finished_line = nth, name, nth, line
  task.wait = position and table.remove(task.unfinished, position)
  if not line then
    note_wait(task)
  elseif task.wait and task.wait == task.resuming then -- The load will give the task its unseen wake-up.
    note_wait(task)
    saves.wait(rt.next_frame)
    forbid_waits()
  end
  return line ~= nil
end

---@param task corort.DurableTask
---@return corort.SavedWait
function runner.new_wait(task)
  return format.new_wait(task.name, task.nth, "wait" .. encode("name", task.name, task.nth))
end

---Works like pcall, for the function of a wait or the start of a step. During the call, durable.start returns the tasks
---that an earlier run started, instead of new tasks.
---@param task corort.DurableTask
---@param fn function
---@param ... any
---@return boolean
---@return any
---@return any
local function call_finding_starts(task, fn, ...)
  local saved, outer = task.wait, runner.starter
  local earlier = saved and saved.starts[1] and table.move(saved.starts, 1, #saved.starts, 1, { taken = {} }) or nil
  if saved and earlier then saved.starts = {} end
  runner.starter, task.earlier = task, earlier
  local ok, first, second = pcall(fn, ...)
  runner.starter, task.earlier = outer, nil
  if earlier then runner.settle_starts(task, earlier, ok) end
  return ok, first, second
end

---Parks a task whose step or wait was interrupted by a signal to the process. A save that a cleanup makes then has that
---step or wait as not yet begun.
---@async
---@param task corort.DurableTask
local function stand_still(task)
  if task.wait then runner.put_off(task, waits.salvage(task.wait)) end
  task.reached[task.name], task.name, task.step, task.wait = task.nth - 1, nil, nil, nil
  saves.wait(NEVER)
end

---@param task corort.DurableTask
---@param step corort.Handle
---@param ... any
local function finish_step(task, step, ...)
  if step:is_active() then record(task, step_line(task.name --[[@as string]], true, ...)) end
end

---@param task corort.DurableTask
---@param fn function
---@param ... any
local function do_step(task, fn, ...)
  local step = rt.current() --[[@as corort.Handle]]
  task.step = step
  rt.finally(function(status, problem)
    if task.step ~= step then return end
    if status == "cancelled" then return task.handle:kill() end
    -- A step that a signal to the process has interrupted stays unfinished, for a save that a cleanup makes.
    if status == "failed" and not saves.is_interrupted() then
      record(task, step_line(task.name --[[@as string]], false, problem))
    end
    step:kill()
  end)
  finish_step(task, step, fn(...))
end

---@async
---@param self any
---@param name string
---@param fn function
---@param ... any
---@return any ...
function Run.__index.step(self, name, fn, ...)
  local task = task_of(self, "step")
  runner.check_callable(fn, "run:step, after its name,")
  if not enter(task, name, "step") then
    local started, step = call_finding_starts(task, rt.spawn, { name = name }, do_step, task, fn, ...)
    local ok, problem = started, step
    if started then ok, problem = pcall(saves.wait, step) end
    forbid_waits()
    if not task.finished_line and saves.is_interrupted() then stand_still(task) end
    if not task.finished_line then record(task, step_line(name, false, not ok and problem)) end
  end
  return leave(task)
end

---@param method string
---@param ... any What the game gave or made to wait for.
---@return any
local function check_waitable(method, ...)
  if select("#", ...) == 0 and method == "wait" then return rt.next_frame end
  if ... ~= nil then return (...) end
  tools.raise(("run:%s was given nil to wait for: is a name misspelt? For the next frame, use rt.next_frame")
    :format(method))
end

---@param task corort.DurableTask
---@param saved corort.SavedWait?
---@param seconds number?
---@param ... any
---@return any x
---@return any[]? entries
local function make_wait(task, saved, seconds, ...)
  local method = seconds and "timeout" or "wait"
  local x = check_waitable(method, ...)
  forbid_waits(saved and saved.places[1] ~= nil, saved and saved.decided)
  local is_made = type(x) == "function"
  if is_made then x = check_waitable(method, x()) end
  if seconds then x = rt.timeout(seconds, x) end
  local entries = (is_made or saved and saved.places[2]) and saves.list_entries(task.handle, x) or nil
  if saved then waits.restore_entries(saved, entries) end
  return x, entries
end

---Makes the wait and waits for it. It leaves in `task.wait` what a retry would need.
---@async
---@param task corort.DurableTask
---@param seconds number?
---@param ... any
---@return any ...
local function make_and_wait(task, seconds, ...)
  local saved = task.wait
  local made, x, entries = call_finding_starts(task, make_wait, task, saved, seconds, ...)
  if not made then error(x, 0) end
  if saved or entries then
    local starts = task.wait and task.wait.starts
    task.wait = runner.new_wait(task)
    task.wait.starts, task.wait.tree = starts or task.wait.starts, entries
  end
  return saves.wait(x, saved and saved.places[1])
end

---@async
---@param task corort.DurableTask
---@param ok boolean
---@param ... any
local function finish_wait(task, ok, ...)
  forbid_waits()
  if not ok and saves.is_interrupted() then stand_still(task) end
  record(task, waits.step_line(task.name --[[@as string]], ok, ...))
end

---@async
---@param task corort.DurableTask
---@param name string
---@param seconds number?
---@param ... any
---@return any ...
local function wait_for(task, name, seconds, ...)
  if saves.is_handle((...)) then
    tools.raise "a durable wait cannot take a handle, which each load would start again: give a function that makes it"
  end
  local is_made = type((...)) == "function"
  if not enter(task, name, is_made and "function" or nil) then
    finish_wait(task, pcall(make_and_wait, task, seconds, ...))
    if is_made then saves.kill_owned(task.handle) end
  end
  return leave(task)
end

---@async
---@param self any
---@param name string
---@param ... any
---@return any ...
function Run.__index.wait(self, name, ...)
  return wait_for(task_of(self, "wait"), name, nil, ...)
end

---@async
---@param self any
---@param name string
---@param seconds number
---@param x any
---@return any ...
function Run.__index.timeout(self, name, seconds, x)
  local task = task_of(self, "timeout")
  if type(seconds) ~= "number" then tools.raise("run:timeout needs a number of seconds, not a " .. type(seconds)) end
  return wait_for(task, name, seconds, x)
end

---@async
---@param self any
---@param ... any
---@return table
function Run.__index.again(self, ...)
  local task = task_of(self, "again")
  if task.expected then break_rule(task, "calls run:again") end
  local arguments, journal = "arguments" .. encode("argument", ...), format.new_journal()
  task.arguments, task.journal, task.unfinished, task.ending = arguments, journal, nil, true
  task.path, task.raised, task.text = {}, nil, nil
  return AGAIN
end

local begin

---@async
---@param task corort.DurableTask
---@param ... any
---@return any ...
local function conclude(task, ...)
  if task.expected then break_rule(task, "returns") end
  if not task.ending then return ... end
  if ... ~= AGAIN then tools.raise "the result of run:again must be returned: write 'return run:again(...)'" end
  return begin(task)
end

---Forgets the current run of a task's function, except for its wait, if that is unfinished.
---@param task corort.DurableTask
function runner.forget_run(task)
  if task.wait and not task.finished_line then runner.put_off(task, waits.salvage(task.wait)) end
  task.path, task.reached, task.raised, task.code, task.text = {}, nil, nil, nil, nil
  task.name, task.step, task.finished_line, task.wait = nil, nil, nil, nil
  task.held, task.stale, task.ending = nil, nil, nil
end

---@param task corort.DurableTask
---@param wait corort.SavedWait
function runner.put_off(task, wait)
  if not wait.name then return end
  task.unfinished = task.unfinished or {}
  table.insert(task.unfinished, wait)
end

---Returns true if a task's error, `problem`, comes from a step's error, `cause`. The task may have raised it again
---inside a longer text. A cause without a file and line could match by chance, so it must end the text, after a colon.
---@param cause any
---@param problem any
---@return boolean
local function is_passed_on(cause, problem)
  if rawequal(cause, problem) then return true end
  if type(cause) ~= "string" or type(problem) ~= "string" then return false end
  return problem:sub(-#cause - 2) == ": " .. cause or cause:find ":%d+: " ~= nil and problem:find(cause, 1, true) ~= nil
end

---Removes the step whose error failed the task from the journal, so that a retry runs the step again.
---@param task corort.DurableTask
---@param problem any
function runner.forget_failed_step(task, problem)
  local journal, latest, name = task.journal, nil, nil
  for its_name, raised in pairs(task.raised or NO_WAITS) do
    local is_cause = is_passed_on(raised.error, problem)
    local is_last = raised.nth == #journal.by_name[its_name]
    if is_cause and is_last and raised.position > (latest and latest.position or 0) then
      latest, name = raised, its_name
    end
  end
  task.raised = nil
  if not latest then return end
  local line = table.remove(journal.by_name[name])
  journal.count, journal.bytes = journal.count - 1, journal.bytes - #line
  if latest.wait then runner.put_off(task, waits.salvage(latest.wait)) end
end

---The function of a durable task.
---@async
---@param task corort.DurableTask
---@return any ...
function begin(task)
  local definition = runner.kinds[task.kind]
  task.reached, task.text, task.stale, task.ending = {}, nil, nil, nil
  task.code, task.reloads = definition.sum, saves.count_reloads()
  forbid_waits()
  return conclude(task, definition.fn(setmetatable({ [TASK] = task }, Run), decode(task.arguments)))
end
runner.begin = begin

return runner
