-- The waits of durable tasks: writing where they have got to, and putting a new wait where a saved one was.
---@type corort, corort.Tools
local rt, tools = ...
local saves = tools.for_saves()
local format = tools.require "durable.format" --[[@as corort.SaveFormat]]
local encode, decode = saves.encode, saves.decode

---@class corort.DurableWaits
local waits = {}

---Returns false and the reason if a value is not plain. A want of memory is no fault of theirs, and is raised.
---@param label string
---@param ... any
---@return boolean
---@return string
function waits.try_encode(label, ...)
  local plain, text = pcall(encode, label, ...)
  if not plain and not text:find("be saved", 1, true) then error(text, 0) end
  return plain, text
end

---For what a wait was woken with, whose parts that are not plain become placeholders.
---@param label string
---@param ... any
---@return string
local function encode_any(label, ...)
  local plain, text = waits.try_encode(label, ...)
  return plain and text or saves.encode_leniently(label, ...)
end

---A line that has the library's own fields and then the game's values.
---@param word string
---@param fields string
---@param values string
---@return string
local function join(word, fields, values)
  return word .. fields:sub(1, -2) .. values
end

---The journal's line for a wait, from what pcall returned.
---@param name string
---@param ok boolean?
---@param ... any
---@return string
function waits.step_line(name, ok, ...)
  return join("step", encode("name", name, ok or false), encode_any(ok and "result" or "error", ...))
end

-- Writing

---@param wake_up corort.WakeUp
---@return string
local function wake_up_line(wake_up)
  local position = encode("position", wake_up.index)
  if wake_up[1] == nil then return "failed" .. position end
  local word, label = wake_up[1] and "given" or "failed", wake_up[1] and "result" or "error"
  return join(word, position, encode_any(label, table.unpack(wake_up, 2, wake_up.n)))
end

---Where the waits of some tasks have got to, by their positions in the list.
---@class corort.Progress
---@field frame string The frame line.
---@field places string[] The motion line of each task, and the lines of its places and entries.
---@field unseen table<integer, string> The step line for a wake-up that the task has not seen.

---@param list corort.DurableTask[] None has ended or is running.
---@param receiving boolean Whether a receiver that a channel has woken is to take its value now.
---@return corort.Progress
function waits.describe(list, receiving)
  local handles, orders = {}, {}
  for i = 1, #list do handles[i], orders[i] = list[i].handle, list[i].order end
  local wake_ups, ended, places, frame = saves.describe_waits(handles, orders, receiving)
  local unseen, more, interrupted = {}, {}, saves.is_interrupted()
  local function add(position, line)
    more[position] = more[position] or { places[position] }
    table.insert(more[position], line)
  end
  for _, wake_up in ipairs(wake_ups) do
    local task = list[wake_up.task]
    -- A step keeps its own outcome, and what a signal to the process has stopped is to be done again.
    if task.name and not task.step and not task.finished_line and (wake_up[1] or not interrupted) then
      if wake_up.index == 1 then
        unseen[wake_up.task] = waits.step_line(task.name, table.unpack(wake_up, 1, wake_up.n))
      else
        add(wake_up.task, wake_up_line(wake_up))
      end
    end
  end
  for _, entry in ipairs(ended) do
    add(entry.task, join("ended", encode("entry", entry.index, entry[1], entry[2]), encode_any("result", entry[3])))
  end
  for position, lines in pairs(more) do places[position] = table.concat(lines) end
  return { frame = frame, places = places, unseen = unseen }
end

---@param start corort.Start
---@param status string
---@param ... any
---@return string
local function outcome_line(start, status, ...)
  if status ~= "done" then return "started" .. encode("start", start.kind, start.call, "cancelled") end
  return join("started", encode("start", start.kind, start.call, status), encode_any("result", ...))
end

---@param starts corort.Start[]
---@param positions table<corort.DurableTask, integer> Of the tasks that are in the save.
---@return string
function waits.write_starts(starts, positions)
  local lines = {}
  for i, start in ipairs(starts) do
    local task = start.task
    if task and positions[task] then
      lines[i] = "started" .. encode("start", start.kind, start.call, positions[task])
    elseif task and task.handle then
      lines[i] = outcome_line(start, task.handle:join())
    else
      lines[i] = start.line or outcome_line(start, "cancelled")
    end
  end
  return table.concat(lines)
end

-- Putting back

---@return corort.Handle
function waits.cancelled_handle()
  local handle = saves.call_beyond_limits(rt.defer, error)
  handle:kill()
  return handle
end

---Version 1 has no keys: its places are those of races alone, in order, and hold only if their number does.
---@param wait corort.SavedWait
---@param entries any[]
local function match_by_position(wait, entries)
  local nodes, in_race = {}, { true }
  for at = 1, #entries, 4 do
    local counts = in_race[entries[at + 1]] and not entries[at + 2]:find "^all"
    in_race[#in_race + 1] = counts or false
    if counts then nodes[#nodes + 1] = entries[at] end
  end
  if #nodes ~= #wait.places - 1 then return end
  for i, node in ipairs(nodes) do wait.places[i + 1].node = node end
end

---Finds the node that each place of an entry now stands for.
---@param task corort.DurableTask
---@param wait corort.SavedWait
---@param x any What the task is about to wait for, if it is not waiting yet.
---@return table<integer, string> ended The node and then the line of each entry that had ended.
local function match(task, wait, x)
  local top, ended = wait.places[1], {}
  local entries = top and (wait.places[2] or top.ended) and saves.list_entries(task.handle, x)
  if not entries then return ended end
  if not top.entries and not top.ended then
    match_by_position(wait, entries)
    return ended
  end
  local places = { top }
  for at = 1, #entries, 4 do
    local parent, label = places[entries[at + 1]], format.label(entries[at + 2], entries[at + 3])
    local place = parent and parent.entries and parent.entries[label]
    places[(at + 3) // 4 + 1] = place
    if place then place.node = entries[at] end
    if parent and parent.ended and parent.ended[label] then
      ended[#ended + 1] = entries[at]
      ended[#ended + 1] = parent.ended[label]
    end
  end
  return ended
end

---@param place corort.Place
local function wake_entry(place)
  local line, node = place.wake_up, place.node
  if not line or not node then return end
  local values = table.pack(select(2, decode(line)))
  if line:find "^given" then return saves.give(node, table.unpack(values, 1, values.n)) end
  saves.give_outcome(node, values.n == 0 and waits.cancelled_handle() or saves.failed_handle(values[1], "entry"))
end

---Gives the entries of a wait that is about to be set what they had: their ends, wake-ups and time left.
---@param task corort.DurableTask
---@param wait corort.SavedWait
---@param x any
function waits.restore_entries(task, wait, x)
  local ended, places = match(task, wait, x), wait.places
  if wait.decided then
    for at = 1, #ended, 2 do saves.end_entry(ended[at], (select(4, decode(ended[at + 1])))) end
    for i = 2, #places do wake_entry(places[i]) end
    saves.begin_entries()
  end
  for i = 2, #places do
    local node = places[i].node
    if node then saves.set_place(node, places[i]) end
  end
end

---Puts the nodes of the tasks' waits in the order that they had. A task's own unseen wake-up comes only now.
---@param nodes { task: corort.DurableTask, wait: corort.SavedWait, place: corort.Place }[] In order of rank.
---@param in_time boolean False if a skip may have moved them on, which leaves their places out of date.
function waits.restore_order(nodes, in_time)
  local current = {}
  for _, node in ipairs(nodes) do
    local task, wait = node.task, node.wait
    if node.place == wait.places[1] and task.name and task.name == wait.name and task.nth == wait.nth then
      current[task] = true
      -- The entries of a task that has kept its code, or of what an `await` method makes, have yet to be found.
      if wait.places[2] and not wait.places[2].node then
        match(task, wait)
        for i = 2, task.returning and #wait.places or 0 do wake_entry(wait.places[i]) end
      end
    end
  end
  for _, node in ipairs(nodes) do
    local task, place = node.task, node.place
    local is_own = place == node.wait.places[1]
    if current[task] and is_own and task.returning and task.finished_line then saves.give(task.handle) end
    if current[task] and in_time and (is_own or place.node) then saves.set_place(place.node or task.handle, place) end
  end
end

return waits
