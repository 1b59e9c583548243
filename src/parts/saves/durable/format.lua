-- The lines of a save, and the checks that a text must pass; see docs/durable-format.md.
---@type corort, corort.Tools, corort.SaveTools
local _, tools, saves = ...
local peek = saves.peek

local VERSION, LARGEST = 2, 1 << 30
local MAGIC, BOM = "corort save ", "\239\187\191"
local ASLEEP, LONGEST_TIME = 1, 2.0 ^ 61

---@class corort.Place : { [integer]: number } The values of a place line.
---@field combination string? The kind of the combinator that the node waits for.
---@field entries table<string|integer, corort.Place>? The places of that combinator's entries, by key.
---@field ended table<string|integer, string>? The lines of the entries that have ended, by key.
---@field wake_up string? For an entry: its `given` or `failed` line.
---@field node string? For an entry: the node that this place was last matched with.

---A durable task that the function of a wait has started.
---@class corort.Start
---@field kind string
---@field text string? The task line and the first arguments line.
---@field call string? The checksum of `text`.
---@field task corort.DurableTask?
---@field position integer? The task's position in the save, used until `task` is set.
---@field line string? The line with the task's outcome, if the task ended before the save.

---@class corort.SavedWait
---@field name string?
---@field nth integer
---@field places corort.Place[]
---@field starts corort.Start[]
---@field decided boolean? Whether any entry has ended or has been woken.
---@field unpatched boolean? Whether the task's function is unchanged since it began this wait.
---@field tree any[]? For a current wait: its entries, as listed when the wait began.
---@field lines string[] The wait's lines, without the lines of its starts.

---@class corort.SavedTask
---@field heading string Its task line.
---@field kind string
---@field name string
---@field group string?
---@field arguments string
---@field journal corort.Journal
---@field steps string[] The name in each of its step lines.
---@field code string? The checksum of its function.
---@field passed integer? How many of those steps were on its path.
---@field waits corort.SavedWait[] The last is the wait that the task was in.
---@field segment string
---@field paused boolean
---@field scale number
---@field order integer? For a task that moves to new code: its `order` before that.

---@class corort.Journal
---@field by_name table<string, string[]> The line of each step that has ended.
---@field count integer
---@field bytes integer
---@field reported boolean?

---@class corort.SaveFormat
local format = {}

local SEGMENTS = { "fixed", "update", "lazy", "late", "end_of_frame" }

---@param segment string?
---@param paused boolean?
---@param scale number?
---@return string
function format.motion_line(segment, paused, scale)
  local number = 1
  while SEGMENTS[number] ~= (segment or "update") do number = number + 1 end
  return "motion" .. saves.encode("motion", number - 1, paused or false, (scale or 1) + 0.0)
end

---@param name string?
---@param nth integer
---@param line string
---@return corort.SavedWait
function format.new_wait(name, nth, line)
  return { name = name, nth = nth, places = {}, starts = {}, lines = { line } }
end

---@return corort.Journal
function format.new_journal()
  return { by_name = {}, count = 0, bytes = 0 }
end

---@param journal corort.Journal
---@param name string
---@param line string
function format.add_step(journal, name, line)
  local namesakes = journal.by_name[name] or {}
  namesakes[#namesakes + 1] = line
  journal.by_name[name] = namesakes
  journal.count, journal.bytes = journal.count + 1, journal.bytes + #line
end

---@param body string
---@return string
function format.seal(body)
  if #body > LARGEST then tools.raise "the save would be larger than the limit of 1 GiB" end
  return ("%s%d %d %s\n"):format(MAGIC, VERSION, #body, saves.checksum(body)) .. body
end

---@param text string
---@return string? body
---@return string checksum_or_problem
local function unseal(text)
  if #text - LARGEST > LARGEST // 2 then return nil, "it is larger than the limit of 1 GiB" end
  if text:sub(1, #BOM) == BOM then text = text:sub(#BOM + 1) end
  if text:find("\r", 1, true) then text = text:gsub("\r\n", "\n") end
  if text == "" then return nil, "it is empty" end
  if text:sub(1, #MAGIC) ~= MAGIC:sub(1, #text) then return nil, "it is not a corort save" end
  local version = text:match("^([1-9]%d*) ", #MAGIC + 1)
  if version and tonumber(version) > VERSION then
    return nil, ("it is from a newer version: its format is %.20s, and this reads %d"):format(version, VERSION)
  end
  local size, sum, start = text:match("^[12] ([1-9]%d*) (%x+)\n()", #MAGIC + 1)
  if not size then
    return nil, text:find("\n", 1, true) and "it is damaged: its first line is malformed" or "it is truncated"
  end
  -- Editors and email add or drop whitespace at the end.
  local stop = #text
  while stop >= start and text:find("^%s", stop) do stop = stop - 1 end
  local body = text:sub(start, stop) .. "\n"
  if #body < tonumber(size) then return nil, ("it is truncated: it has %d of %.20s bytes"):format(#body, size) end
  if #body > tonumber(size) or saves.checksum(body) ~= sum then
    return nil, "it is damaged or has been altered: its checksum does not match"
  end
  return body, sum
end

---@param holds any
local function expect(holds)
  if not holds then error("a field is missing or out of range", 0) end
end

---@param value any
---@param low number
---@param high number
---@param kind string "integer" or "float"
---@return boolean
local function is_within(value, low, high, kind)
  return type(value) == "number" and math.type(value) == kind and value >= low and value <= high
end

---Each reader adds one sort of line to the save. `task` is the save's last task so far.
---@type table<string, fun(line: string, save: table, task: table?)>
local readers = {}

function readers.world(line, save)
  expect(not save.has_world)
  save.world, save.has_world = saves.decode(line), true
end

function readers.frame(line, save)
  local unstepped, real_dt, game_dt = peek(line)
  expect(unstepped == nil or is_within(unstepped, -1e4, LONGEST_TIME, "float"))
  expect(real_dt == nil or is_within(real_dt, 0, 1e300, "float") and is_within(game_dt, 0, math.huge, "float"))
  save.frame = { unstepped, real_dt, game_dt }
end

function readers.files(line, save)
  local files = peek(line)
  expect(type(files) == "table" and getmetatable(files) == nil)
  save.files = files
end

function readers.task(line, save)
  local kind, name, group = peek(line)
  expect(type(kind) == "string" and type(name) == "string" and (group == nil or type(group) == "string"))
  save.tasks[#save.tasks + 1] =
    { heading = line, kind = kind, name = name, group = group, journal = format.new_journal(), steps = {}, waits = {} }
end

function readers.arguments(line, _, task)
  expect(task)
  peek(line)
  task.arguments = line
end

function readers.step(line, _, task)
  local name, ok = peek(line)
  expect(task and type(name) == "string" and type(ok) == "boolean")
  format.add_step(task.journal, name, line)
  task.steps[#task.steps + 1] = name
end

function readers.code(line, _, task)
  local code, passed = peek(line)
  expect(task and type(code) == "string" and is_within(passed, 0, #task.steps, "integer"))
  task.code, task.passed = code, passed
end

function readers.wait(line, _, task)
  local name, nth = peek(line)
  expect(task and (name == nil or type(name) == "string" and is_within(nth, 1, math.maxinteger, "integer")))
  task.waits[#task.waits + 1] = format.new_wait(name, nth, line)
end

function readers.motion(line, _, task)
  local segment, paused, scale = peek(line)
  expect(task and is_within(segment, 0, 4, "integer") and type(paused) == "boolean")
  expect(is_within(scale, 0, math.huge, "float") and scale < math.huge)
  task.segment, task.paused, task.scale = SEGMENTS[segment + 1], paused, scale
end

---Adds a line to the task's last wait.
---@param line string
---@param task table?
---@return table wait
local function add_to_wait(line, task)
  local wait = task and task.waits[#task.waits] --[[@as table]]
  expect(wait)
  wait.lines[#wait.lines + 1] = line
  return wait
end

---Reads the fields that name an entry.
---@param line string
---@param wait table
---@return table parent
---@return string|integer key
local function read_key(line, wait)
  local position, combination, key = peek(line)
  expect(is_within(position, 1, #wait.places, "integer") and type(combination) == "string")
  expect(type(key) == "string" or math.type(key) == "integer")
  local parent = wait.places[position]
  parent.combination, parent.entries, parent.ended = combination, parent.entries or {}, parent.ended or {}
  return parent, key
end

function readers.entry(line, save, task)
  local parent, key = read_key(line, add_to_wait(line, task))
  save.entries, save.key = parent.entries, key
end

local HIGHEST_FIELDS = { math.maxinteger, 3, 5, 4, 255, 3 }

function readers.place(line, save, task)
  local place, wait = { peek(line) }, add_to_wait(line, task)
  for field, highest in ipairs(HIGHEST_FIELDS) do expect(is_within(place[field], 0, highest, "integer")) end
  if place[6] > 0 or place[3] == ASLEEP then
    expect(place[6] > 0 and is_within(place[7], -LONGEST_TIME, LONGEST_TIME, "float"))
    expect(is_within(place[8], -1e9, 1e9, "float"))
    place[7] = math.max(place[7], -LONGEST_TIME / 4) -- The value must stay in range as time passes.
  end
  wait.places[#wait.places + 1] = place
  if save.entries then save.entries[save.key], save.entries = place, nil end
end

function readers.given(line, _, task)
  local position, wait = peek(line), add_to_wait(line, task)
  expect(is_within(position, 2, #wait.places, "integer"))
  wait.places[position].wake_up, wait.decided = line, true
end
readers.failed = readers.given

function readers.ended(line, _, task)
  local wait = add_to_wait(line, task)
  local parent, key = read_key(line, wait)
  parent.ended[key], wait.decided = line, true
end

function readers.started(line, _, task)
  local kind, call, where = peek(line)
  local wait = task and task.waits[#task.waits]
  expect(wait and type(kind) == "string" and type(call) == "string")
  local position = math.type(where) == "integer" and where or nil
  expect(position or where == "done" or where == "cancelled")
  table.insert(wait.starts, { kind = kind, call = call, position = position, line = not position and line or nil })
end

---@class corort.Save
---@field world any
---@field sum string
---@field frame number[]
---@field files table<string|integer, string>? The checksums of modules by name, and a list of those of other scripts.
---@field tasks corort.SavedTask[]

---@param body string
---@return corort.Save? save
---@return string? problem
function format.read_body(body)
  local save, number, at = { tasks = {}, frame = {} }, 1, 1
  while at <= #body do
    local stop = body:find("\n", at, true) or #body
    local line = body:sub(at, stop)
    local reader = readers[line:match "^%l*"]
    number, at = number + 1, stop + 1
    if not reader then return nil, ("line %d: it begins with an unknown word"):format(number) end
    local ok, problem = pcall(reader, line, save, save.tasks[#save.tasks])
    if not ok then return nil, ("line %d: %s"):format(number, problem) end
  end
  if not save.has_world then return nil, "it has no world" end
  for position, task in ipairs(save.tasks) do
    local whole = task.arguments and task.segment and task.waits[1]
    for _, wait in ipairs(task.waits) do
      for _, start in ipairs(wait.starts) do whole = whole and (start.line or save.tasks[start.position]) end
    end
    if not whole then return nil, ("its task number %d is incomplete"):format(position) end
  end
  return save
end

---@param lines string[] The lines of one wait, as the library wrote them.
---@return corort.SavedWait
function format.read_wait(lines)
  local save, task = {}, { waits = {} }
  for _, line in ipairs(lines) do readers[line:match "^%l*"](line, save, task) end
  return task.waits[1]
end

---@param text string
---@return corort.Save? save
---@return string? problem
function format.read(text)
  local body, sum = unseal(text)
  if not body then return nil, sum end
  local save, problem = format.read_body(body)
  if save then save.sum = sum end
  return save, problem
end

return format
