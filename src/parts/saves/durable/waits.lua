-- The waits of durable tasks: writes their progress, and gives a saved wait's progress to a new wait. places.h explains
-- places, wake-ups and ledgers.
---@type corort, corort.Tools, corort.SaveTools
local rt, tools, saves = ...
local format = tools.require "durable.format" --[[@as corort.SaveFormat]]
local encode, decode = saves.encode, saves.decode

---@class corort.DurableWaits
local waits = {}

---Returns true and the text, or false and the reason if a value is not plain. Other errors, such as a lack of memory,
---are raised.
---@param label string
---@param ... any
---@return boolean
---@return string
function waits.try_encode(label, ...)
  local plain, text = pcall(encode, label, ...)
  if not plain and not text:find("be saved", 1, true) then error(text, 0) end
  return plain, text
end

---Encodes the results of a wait. Any part of them that is not plain becomes a placeholder.
---@param label string
---@param ... any
---@return string
local function encode_any(label, ...)
  local plain, text = waits.try_encode(label, ...)
  return plain and text or saves.encode_leniently(label, ...)
end

---Returns a line that has the library's own fields and then the game's values.
---@param word string
---@param fields string
---@param values string
---@return string
local function join(word, fields, values)
  return word .. fields:sub(1, -2) .. values
end

---Returns the journal's line for a wait, given what pcall returned.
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

---Adds a line for each entry in a combinator's ledger. The lines are sorted, so that their order is repeatable.
---@param lines string[]
---@param position integer The position of the node that waits for the combinator.
---@param combination string
---@param ledger table<string|integer, any[]>
local function write_ledger(lines, position, combination, ledger)
  local ended = {}
  for key, record in pairs(ledger) do
    ended[#ended + 1] = join("ended", encode("entry", position, combination, key), encode_any("result", record[1]))
  end
  table.sort(ended)
  table.move(ended, 1, #ended, #lines + 1, lines)
end

---The progress of the waits of a list of tasks, by each task's position in the list.
---@class corort.Progress
---@field frame string The frame line.
---@field places string[] The motion line of each task, and the lines of its places and entries.
---@field spots userdata
---@field unseen table<integer, string> The step line for a wake-up that the task has not seen.

---@param list corort.DurableTask[] No task may have ended or be running.
---@param receiving boolean Whether a receiver that a channel has woken takes its value now.
---@param moving boolean?
---@return corort.Progress
function waits.describe(list, receiving, moving)
  local handles, orders = {}, {}
  for i = 1, #list do handles[i], orders[i] = list[i].handle, list[i].order end
  local spots, wake_ups, ledgers, places, frame = saves.describe_waits(handles, orders, receiving, moving)
  local unseen, more = {}, {}
  local function lines_of(position)
    more[position] = more[position] or { places[position] }
    return more[position]
  end
  for _, wake_up in ipairs(wake_ups) do
    local task = list[wake_up.task]
    if task.name and not task.step and not task.finished_line then -- A step records its own outcome.
      if wake_up.index == 1 then
        unseen[wake_up.task] = waits.step_line(task.name, table.unpack(wake_up, 1, wake_up.n))
      else
        table.insert(lines_of(wake_up.task), wake_up_line(wake_up))
      end
    end
  end
  for _, one in ipairs(ledgers) do
    if next(one[2]) then write_ledger(lines_of(one.task), one.index, one[1], one[2]) end
  end
  for position, lines in pairs(more) do places[position] = table.concat(lines) end
  return { frame = frame, places = places, spots = spots, unseen = unseen }
end

---@param start corort.Start
---@return string
function waits.call_of(start)
  start.call = start.call or saves.checksum(start.text --[[@as string]])
  return start.call
end

---@param start corort.Start
---@param status string
---@param ... any
---@return string
local function outcome_line(start, status, ...)
  if status ~= "done" then return "started" .. encode("start", start.kind, waits.call_of(start), "cancelled") end
  return join("started", encode("start", start.kind, waits.call_of(start), status), encode_any("result", ...))
end

---@param starts corort.Start[]
---@param positions table<corort.DurableTask, integer> The position of each task in the save.
---@return string
function waits.write_starts(starts, positions)
  local lines = {}
  for i, start in ipairs(starts) do
    local task = start.task
    if task and positions[task] then
      lines[i] = "started" .. encode("start", start.kind, waits.call_of(start), positions[task])
    elseif task and task.handle then
      lines[i] = outcome_line(start, task.handle:join())
    else
      lines[i] = start.line or outcome_line(start, "cancelled")
    end
  end
  return table.concat(lines)
end

local FIELDS, ANYWHERE = 5, "place 0 0 0 0 0 0\n"

---Returns what a retry keeps of a wait that failed or was stopped: its starts, and the finished entries of each `all`.
---@param wait corort.SavedWait
---@return corort.SavedWait
function waits.salvage(wait)
  local tree = wait.tree
  if not tree then return wait end
  local lines, ledgers = { wait.lines[1], ANYWHERE }, {}
  for at = 1, #tree, FIELDS do
    local _, parent, combination, key, ledger = table.unpack(tree, at, at + FIELDS - 1)
    lines[#lines + 1] = "entry" .. encode("entry", parent, combination, key)
    lines[#lines + 1] = ANYWHERE
    if ledger and combination ~= "any" and not ledgers[ledger] then
      ledgers[ledger] = true
      write_ledger(lines, parent, combination, ledger)
    end
  end
  local salvaged = format.read_wait(lines)
  salvaged.starts = wait.starts
  return salvaged
end

-- Putting back

---@return corort.Handle
function waits.cancelled_handle()
  local handle = saves.call_beyond_limits(rt.defer, error)
  handle:kill()
  return handle
end

---Version 1 has no keys, and has places only for the entries of races. They are matched in order, and only if their
---number is unchanged.
---@param wait corort.SavedWait
---@param entries any[]
local function match_by_position(wait, entries)
  local nodes, in_race = {}, { true }
  for at = 1, #entries, FIELDS do
    local counts = in_race[entries[at + 1]] and not entries[at + 2]:find "^all"
    in_race[#in_race + 1] = counts or false
    if counts then nodes[#nodes + 1] = entries[at] end
  end
  if #nodes ~= #wait.places - 1 then return end
  for i, node in ipairs(nodes) do wait.places[i + 1].node = node end
end

---Maps each numbered entry of a combinator to its saved key. The numbers change if the wait's function lists only what
---is unfinished, such as the enemies that are still alive.
---@param parent corort.Place
---@param count integer How many numbered entries there are now.
---@param unpatched boolean?
---@return table<integer, integer>? keys Nil if the numbers are unchanged.
local function renumber(parent, count, unpatched)
  local size, unfinished = 0, {}
  while parent.entries[size + 1] or parent.ended[size + 1] do
    size = size + 1
    if not parent.ended[size] then unfinished[#unfinished + 1] = size end
  end
  if count == size or #unfinished == size or count > size and not unpatched then return nil end
  return count == #unfinished and unfinished or {}
end

---Finds the new node for the place of each entry. If `ended` is given, adds { node, line } to it for each entry that
---had ended, or { node, line, key } if the wait's function no longer lists that entry.
---@param wait corort.SavedWait
---@param entries any[]?
---@param ended any[][]?
local function match(wait, entries, ended)
  local top = wait.places[1]
  if not top or not entries then return end
  if not top.combination then return match_by_position(wait, entries) end
  local places, listed, numbers = { top }, {}, {}
  for at = 1, #entries, FIELDS do
    local node, position, combination, key = table.unpack(entries, at, at + 3)
    local parent = places[position]
    if parent and parent.combination == combination then
      listed[parent] = listed[parent] or { node = node, keys = {} }
      if type(key) ~= "string" then -- The last entry comes first, so its key is the count.
        if numbers[parent] == nil then numbers[parent] = renumber(parent, key, wait.unpatched) or false end
        key = not numbers[parent] and key or numbers[parent][key] or 0
      end
      local place = parent.entries[key]
      places[(at - 1) // FIELDS + 2], listed[parent].keys[key] = place, true
      if place then place.node = node end
      if ended and parent.ended[key] then ended[#ended + 1] = { node, parent.ended[key] } end
    end
  end
  for _, parent in ipairs(ended and wait.unpatched and wait.places or {}) do
    for key, line in pairs(listed[parent] and parent.ended or {}) do
      if type(key) == "string" and not listed[parent].keys[key] then
        table.insert(ended --[[@as table]], { listed[parent].node, line, key })
      end
    end
  end
end

---@param place corort.Place
local function wake_entry(place)
  local line, node = place.wake_up, place.node
  if not line or not node then return end
  local values = table.pack(select(2, decode(line)))
  if line:find "^given" then return saves.give(node, table.unpack(values, 1, values.n)) end
  saves.give_outcome(node, values.n == 0 and waits.cancelled_handle() or saves.failed_handle(values[1], "entry"))
end

---Before a wait begins, gives its entries their saved results, wake-ups and time left.
---@param wait corort.SavedWait
---@param entries any[]?
function waits.restore_entries(wait, entries)
  local ended, places = {}, wait.places
  match(wait, entries, ended)
  if wait.decided then
    for _, one in ipairs(ended) do -- These come first, because each needs an entry that has not ended.
      if one[3] then saves.keep_result(one[1], one[3], (select(4, decode(one[2])))) end
    end
    for _, one in ipairs(ended) do
      if not one[3] then saves.end_entry(one[1], (select(4, decode(one[2])))) end
    end
    for i = 2, #places do wake_entry(places[i]) end
    saves.begin_entries()
  end
  for i = 2, #places do
    local node = places[i].node
    if node then saves.set_place(node, places[i]) end
  end
end

---Puts the nodes of the tasks' waits in their saved order. A task gets its own unseen wake-up only now.
---@param nodes { task: corort.DurableTask, wait: corort.SavedWait, place: corort.Place }[] In order of rank.
---@param in_time boolean False if a skip may have advanced the nodes, which makes their places out of date.
---@param spots userdata?
function waits.restore_order(nodes, in_time, spots)
  local current = {}
  for _, node in ipairs(nodes) do
    local task, wait = node.task, node.wait
    local is_back = task.returning and task.name and task.name == wait.name and task.nth == wait.nth
    if is_back and node.place == wait.places[1] then
      current[task] = true
      -- The entries are not matched yet if an `await` method made them.
      if wait.places[2] and not wait.places[2].node then
        match(wait, saves.list_entries(task.handle))
        for i = 2, #wait.places do wake_entry(wait.places[i]) end
      end
    end
  end
  for _, node in ipairs(nodes) do
    local task, place = node.task, node.place
    local is_own = place == node.wait.places[1]
    if current[task] and is_own and task.finished_line then saves.give(task.handle) end
    if current[task] and in_time and (is_own or place.node) then
      saves.set_place(place.node or task.handle, place, spots)
    end
  end
end

return waits
