-- Records what a top level makes and writes, while it runs. tracer.c reports each step that matters.
--
-- An *origin* is the result for one run of a file:
--
--   * A *record* for each object that the run made: a shallow copy, as the run left it. In a copy, an object that
--     has a record is replaced by that record. So the copies keep no object alive that the game has dropped.
--   * Its *writes* to objects that were there before, such as the globals or another module's list.
--   * What it *found* in those objects, so that a later run can be shown the same.
--   * Its *starts*: the calls by which it started tasks, timers and the like.
--
-- An upvalue is handled as a *cell*, which is a function that returns it. What a task or callback does during the
-- run is the game's, and is left out. So are writes to what neither the globals nor any file's data leads to, such as
-- a log in the main script, unless they put the run's own objects there.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...

local debug = tools.debug()
local getmetatable, setmetatable = debug.getmetatable, debug.setmetatable
local next, rawequal, rawget, rawset, type = next, rawequal, rawget, rawset, type

---@alias corort.Cell fun(): any

---@class corort.Record
---@field kind "table"|"function"|"cell"|"opaque"
---@field run corort.RunToken
---@field uses integer How many slots of that run's records and writes hold it.
---@field list any[]? The elements from 1.
---@field fields table<any, any> The rest. A function has its new cells here, by name.
---@field born integer? Where the top level was when the object was made.
---@field name string? A cell's.
---@field maker any[]? For an opaque object: the function that made it, and its arguments.

---What a run wrote to one object that it did not make.
---@class corort.Write
---@field target table|corort.Cell
---@field before table<any, any> The real values.
---@field after table<any, any> Copied.
---@field from integer? If it used the table as a list: the first position that it changed.
---@field tail_before any[]
---@field tail_after any[]

---Stands for one run in the records, so that they need not keep all of an old origin alive.
---@class corort.RunToken
---@field instance corort.Instance?
---@field is_random boolean?

---The slots that a run has read, in order: a target, a key and a value for each. Its references are weak. The key
---ALL marks a table that had no other slots.
---@class corort.Found
---@field n integer
---@field [integer] any

---@class corort.Origin
---@field run corort.RunToken
---@field value any What it returned.
---@field records corort.Record[]
---@field writes corort.Write[]
---@field found corort.Found
---@field starts corort.TopLevelStart[]
---@field closures { pc: integer, [integer]: corort.Cell }[] The upvalues of each function that the top level made.
---@field uses table<string|corort.Instance, true> The modules that it required, and the files that it ran or copied.
---@field place { owner: any, segment: string } Where its starts went. It does not keep the owner alive.

---One slot that is written during a run.
---@class corort.LogEntry
---@field target table|corort.Cell
---@field key any
---@field before any
---@field after any
---@field is_open boolean? `after` is not known yet.
---@field pc integer Where the top level was.
---@field is_own boolean? The target was made by the same run.
---@field is_effect boolean? It is not among the run's writes.
---@field is_game boolean?

---A run that is under way.
---@class corort.Run
---@field origin corort.Origin
---@field marker table Every object that is newer than this was made during the run.
---@field fresh table<table, integer> The tables that constructors made, with their `born`.
---@field seen table<any, table<any, true>|true> The slots and upvalues that have been read.
---@field calls table
---@field known table<any, true> What is known to be some file's data, though it has no record.
---@field entries table<any, table<any, corort.LogEntry>>
---@field targets any[] The keys of `entries`, in order.
---@field lists table<table, true>
---@field makers table<any, any[]>
---@field seen_code table<lightuserdata, true>

-- In a write, NIL stands for nil. META is the key of a metatable, and VALUE that of a cell's value.
local NIL, META, ALL, VALUE = {}, {}, {}, "value"
-- A larger table is not copied when a run goes through it.
local MOST_FOUND_IN_A_TABLE = 4096
local Record = {}

---@param mode string
---@return table
local function weak(mode) return setmetatable({}, { __mode = mode }) end

local origins = {
  weak = weak,
  NIL = NIL, META = META, ALL = ALL, VALUE = VALUE,
  ---@type table<any, corort.Record>
  records = weak "k",
  ---@type table<corort.Record, any>
  objects = weak "v",
  ---The objects that no run is said to make or write.
  ---@type table<any, true>
  ignored = weak "k",
  ---If this is set, each new entry is added to it.
  ---@type corort.LogEntry[]?
  journal = nil,
  ---@type corort.Listener
  listener = { stubs = {}, watchers = {}, table_watchers = {} },
}
local records, objects, ignored, listener = origins.records, origins.objects, origins.ignored, origins.listener

-- Slots and cells

---@param value any
---@return boolean
function origins.is_record(value) return type(value) == "table" and getmetatable(value) == Record end

---@param a any
---@param b any
---@return boolean
function origins.same(a, b)
  if type(a) ~= "number" or type(b) ~= "number" then return rawequal(a, b) end
  return a == b and math.type(a) == math.type(b) or a ~= a and b ~= b
end

---@param target table|corort.Cell
---@param key any
---@return any
local function get(target, key)
  if type(target) == "function" then return target() end
  if rawequal(key, META) then return getmetatable(target) end
  return rawget(target, key)
end

---@param target table|corort.Cell
---@param key any
---@param value any
function origins.set(target, key, value)
  if rawequal(value, NIL) then value = nil end
  if type(target) == "function" then
    debug.setupvalue(target, 1, value)
  elseif rawequal(key, META) then
    setmetatable(target, value)
  else
    rawset(target, key, value)
  end
end
origins.get = get

---@type table<lightuserdata, corort.Cell>
local cells = weak "v"
---A record does not keep its cell alive, so the closures do.
---@type table<function, corort.Cell[]>
local cells_of = weak "k"

---@param value any
---@return corort.Cell
function origins.new_cell(value) return function() return value end end

---Returns the one cell of an upvalue.
---@param fn function
---@param upvalue integer
---@return corort.Cell
function origins.cell_of(fn, upvalue)
  local id = debug.upvalueid(fn, upvalue)
  local cell = cells[id]
  if cell and debug.upvalueid(cell, 1) == id then return cell end
  cell = origins.new_cell()
  debug.upvaluejoin(cell, 1, fn, upvalue)
  cells[id] = cell
  return cell
end

---A migration has merged some cells with others, whose upvalues have other addresses.
function origins.forget_merged_cells()
  for id, cell in next, cells do
    if debug.upvalueid(cell, 1) ~= id then cells[id] = nil end
  end
end

-- Logging

---@type corort.Run[]
local runs = {}
---The entries of the game and of inner runs. They are taken out of the copies of the runs that are under way.
---@type table<any, table<any, corort.LogEntry>>, table<any, corort.LogEntry[]>
local game_entries, entries_by_target = {}, {}
---@type corort.LogEntry[]
local open_entries = {}
local is_game = false

---@param value any
---@return any
local function or_nil(value)
  if value == nil then return NIL end
  return value
end
origins.or_nil = or_nil

---Another writer is about to take over, so the values that the last one left are noted.
local function close_entries()
  for i = #open_entries, 1, -1 do
    local entry = open_entries[i]
    entry.after, entry.is_open, open_entries[i] = or_nil(get(entry.target, entry.key)), nil, nil
  end
end

---Notes that a slot is about to be written.
---@param target table|corort.Cell
---@param key any
local function log(target, key)
  local run = runs[#runs]
  if ignored[target] or key == nil or key ~= key then return end
  local all = is_game and game_entries or run.entries
  if not all[target] then
    all[target] = {}
    if not is_game then run.targets[#run.targets + 1] = target end
  end
  local entry = all[target][key]
  if entry and entry.is_open then return end
  local before = or_nil(get(target, key))
  if not entry or is_game and not origins.same(entry.after, before) then
    entry = { target = target, key = key, before = before, pc = live.position(), is_game = is_game or nil }
    all[target][key] = entry
    entries_by_target[target] = entries_by_target[target] or {}
    table.insert(entries_by_target[target], entry)
    if origins.journal then table.insert(origins.journal, entry) end
  end
  entry.is_open, open_entries[#open_entries + 1] = true, entry
end

origins.log = log

---@param now_game boolean
function listener.switch(now_game)
  close_entries()
  is_game = now_game
end

---@param target any
---@param key any
function listener.write(target, key)
  for _ = 1, 16 do
    if type(target) ~= "table" then return end
    log(target, key)
    local metatable = key ~= nil and rawget(target, key) == nil and getmetatable(target)
    target = metatable and rawget(metatable, "__newindex")
  end
end

---@param fn function
---@param upvalue integer
function listener.write_upvalue(fn, upvalue) log(origins.cell_of(fn, upvalue), VALUE) end

---@param target any
---@param key any
---@param value any
local function add_found(target, key, value)
  local found = runs[#runs].origin.found
  local n = found.n
  found[n + 1], found[n + 2], found[n + 3], found.n = target, key, value, n + 3
end

---@param target table
---@param key any
---@return boolean is_first
local function note_read(target, key)
  local run = runs[#runs]
  local seen = run.seen[target] or {}
  if seen[key] then return false end
  run.seen[target], seen[key] = seen, true
  local is_written = run.entries[target] and run.entries[target][key]
  if not is_written and not ignored[target] then add_found(target, key, or_nil(get(target, key))) end
  return true
end

---@param target any
---@param key any
function listener.read(target, key)
  while type(target) == "table" and key ~= nil and key == key and note_read(target, key) do
    local metatable = rawget(target, key) == nil and getmetatable(target)
    target = metatable and rawget(metatable, "__index")
  end
end

---@param fn function
---@param upvalue integer
function listener.read_upvalue(fn, upvalue)
  runs[#runs].seen[debug.upvalueid(fn, upvalue)] = true
  note_read(origins.cell_of(fn, upvalue), VALUE)
end

---Notes that the run goes through all of a table. Returns whether this is the first time.
---@param target table
---@return boolean
function origins.scan(target)
  local run, count = runs[#runs], 0
  if is_game or run.seen[target] and run.seen[target][ALL] then return false end
  for _ in next, target do
    count = count + 1
    if count > MOST_FOUND_IN_A_TABLE then break end
  end
  for key in next, count <= MOST_FOUND_IN_A_TABLE and target or {} do note_read(target, key) end
  run.seen[target] = run.seen[target] or {}
  run.seen[target][ALL] = true
  if count <= MOST_FOUND_IN_A_TABLE and not ignored[target] then add_found(target, ALL, count) end
  return true
end

---Notes that the run treats a table as a list.
---@param list table
function listener.measure(list)
  runs[#runs].lists[list] = true
  origins.scan(list)
end

---Keeps the cells of the first closure that the top level makes of each function.
---@param fn function
function listener.closure(fn)
  local run, code = runs[#runs], live.code_of(fn)
  if run.seen_code[code] then return end
  run.seen_code[code] = true
  local closure = { pc = live.position() }
  for upvalue = 1, debug.getinfo(fn, "u").nups do
    closure[upvalue] = origins.cell_of(fn, upvalue)
    run.known[closure[upvalue]] = true
  end
  table.insert(run.origin.closures, closure)
end

---@param object any
---@param ... any The function that returned it, and its arguments.
function listener.made(object, ...)
  local makers = runs[#runs].makers
  makers[object] = makers[object] or { born = live.position(), n = select("#", ...), ... }
end

---Sets a slot on behalf of another file, so that the run which is under way does not take it for its own doing.
---@param target table|corort.Cell
---@param key any
---@param value any
function origins.write_as_game(target, key, value)
  local was_game, journal = is_game, origins.journal
  listener.switch(true)
  origins.journal = nil
  if runs[1] then log(target, key) end
  origins.journal = journal
  origins.set(target, key, value)
  listener.switch(was_game)
end

---@return boolean
function origins.is_tracing()
  if runs[1] then live.end_broken_runs() end
  return runs[1] ~= nil
end

---Returns the origin of the innermost top level, unless a task or callback is running inside it.
---@return corort.Origin?
function origins.current() return not is_game and runs[1] and runs[#runs].origin or nil end

-- Copying

---@class corort.Copier
---@field run corort.Run
---@field newer table<lightuserdata, true>
---@field modules table<any, true> The values of the modules that are loaded, which belong to those.
---@field unread any[]

---@param copier corort.Copier
---@param object any
---@param kind "table"|"function"|"cell"|"opaque"
---@return corort.Record
local function add_record(copier, object, kind)
  local origin = copier.run.origin
  local record = setmetatable({ kind = kind, run = origin.run, uses = 1, fields = {} }, Record)
  records[object], objects[record] = record, object
  table.insert(origin.records, record)
  table.insert(copier.unread, object)
  return record
end

---@param copier corort.Copier
---@param object any
---@return boolean
local function is_new(copier, object) return copier.run.fresh[object] ~= nil or copier.newer[live.address(object)] end

---Returns the record of a value, which this makes if the run has made the value, or else the value.
---@param copier corort.Copier
---@param value any
---@return any
local function copy(copier, value)
  local kind = type(value)
  if kind ~= "table" and kind ~= "function" and kind ~= "userdata" and kind ~= "thread" then return value end
  local record = records[value]
  if record then
    if record.run == copier.run.origin.run then record.uses = record.uses + 1 end
    return record
  end
  if ignored[value] or copier.modules[value] then return value end
  local is_lua = kind == "function" and live.code_of(value)
  if copier.run.makers[value] and not is_lua and (kind == "userdata" or is_new(copier, value)) then
    return add_record(copier, value, "opaque")
  end
  if (kind == "table" or is_lua and not live.is_builtin(value)) and is_new(copier, value) then
    return add_record(copier, value, kind)
  end
  return value
end

---@param copier corort.Copier
---@param cell corort.Cell
---@param name string
---@return corort.Record?
local function copy_cell(copier, cell, name)
  if not records[cell] and copier.newer[debug.upvalueid(cell, 1)] then add_record(copier, cell, "cell").name = name end
  return records[cell]
end

---Returns what others have changed in an object during the run, with the values that the run itself left.
---@param copier corort.Copier
---@param object any
---@return table<any, any>?
local function values_before_others(copier, object)
  local entries, own = entries_by_target[object], copier.run.entries[object] or {}
  if not entries then return nil end
  local values = {}
  for i = #entries, 1, -1 do
    local entry = entries[i]
    local present = values[entry.key]
    if present == nil then present = or_nil(get(object, entry.key)) end
    if own[entry.key] ~= entry and origins.same(entry.after, present) then values[entry.key] = entry.before end
  end
  return values
end

---@param copier corort.Copier
---@param object table
---@param record corort.Record
local function read_table(copier, object, record)
  local instead, source = values_before_others(copier, object), object
  if instead and next(instead) ~= nil then
    source = {}
    for key, value in next, object do source[key] = value end
    source[META] = getmetatable(object)
    for key, value in next, instead do
      if rawequal(value, NIL) then source[key] = nil else source[key] = value end
    end
    record.fields[META], source[META] = copy(copier, source[META]), nil
  else
    record.fields[META] = copy(copier, getmetatable(object))
  end
  local list, length = rawget(source, 1) ~= nil and {} or nil, 0
  while list and rawget(source, length + 1) ~= nil do
    length = length + 1
    list[length] = copy(copier, rawget(source, length))
  end
  for key, value in next, source do
    if math.type(key) ~= "integer" or key < 1 or key > length then record.fields[copy(copier, key)] = copy(copier, value) end
  end
  record.list, record.born = list, copier.run.fresh[object]
end

---@param copier corort.Copier
---@param object any
local function read(copier, object)
  local record = records[object]
  if record.kind == "table" then
    read_table(copier, object, record)
  elseif record.kind == "cell" then
    local value = (values_before_others(copier, object) or {})[VALUE]
    if value == nil then value = object() end
    if not rawequal(value, NIL) then record.fields[VALUE] = copy(copier, value) end
  elseif record.kind == "function" then
    cells_of[object] = {}
    for upvalue = 1, debug.getinfo(object, "u").nups do
      local name, cell = debug.getupvalue(object, upvalue), origins.cell_of(object, upvalue)
      record.fields[name:find "^%(" and upvalue or name] = copy_cell(copier, cell, name)
      cells_of[object][upvalue] = cell
    end
  else
    local maker = copier.run.makers[object]
    record.maker, record.born = { n = maker.n }, maker.born
    for i = 1, maker.n do record.maker[i] = copy(copier, maker[i]) end
  end
end

---@param copier corort.Copier
---@param target table|corort.Cell
---@param entries table<any, corort.LogEntry>
---@return corort.Write
local function copy_write(copier, target, entries)
  local write, positions, changes_length = { target = target, before = {}, after = {}, tail_before = {}, tail_after = {} }, {}, false
  for key, entry in next, copier.run.lists[target] and entries or {} do
    if math.type(key) == "integer" and key > 0 then
      positions[#positions + 1] = key
      changes_length = changes_length or rawequal(entry.before, NIL) ~= rawequal(entry.after, NIL)
    end
  end
  table.sort(positions)
  write.from = changes_length and positions[1] or nil
  for _, position in ipairs(write.from and positions or {}) do
    local entry = entries[position]
    if not rawequal(entry.before, NIL) then table.insert(write.tail_before, entry.before) end
    if not rawequal(entry.after, NIL) then table.insert(write.tail_after, (copy(copier, entry.after))) end
    entries[position] = nil
  end
  for key, entry in next, entries do
    write.before[key], write.after[copy(copier, key)] = entry.before, copy(copier, entry.after)
  end
  return write
end

---Returns whether an object was there before the run, or was made by a run inside it.
---@param copier corort.Copier
---@param target table|corort.Cell
---@return boolean
local function is_foreign(copier, target)
  local record = records[target]
  if record then return record.run ~= copier.run.origin.run end
  if type(target) == "function" then return not copier.newer[debug.upvalueid(target, 1)] end
  return not is_new(copier, target)
end

---@param copier corort.Copier
---@param target table|corort.Cell
---@return boolean
local function is_public(copier, target)
  if records[target] or copier.run.known[target] or copier.modules[target] then return true end
  for _, outer in ipairs(runs) do
    if outer.fresh[target] or outer.known[target] then return true end
  end
  return false
end

---Keeps what the run found in other files' data, and what that led to.
---@param copier corort.Copier
local function sift_found(copier)
  local found, n = copier.run.origin.found, 0
  local kept = weak "v"
  for i = 1, found.n, 3 do
    local target, value = found[i], found[i + 2]
    if target ~= nil and is_foreign(copier, target) and is_public(copier, target) then
      if type(value) == "table" then copier.run.known[value] = true end
      kept[n + 1], kept[n + 2], kept[n + 3], n = target, found[i + 1], value, n + 3
    end
  end
  kept.n, copier.run.origin.found = n, kept
end

---Returns the places in the top level whose writes to the game's private data have put the run's objects there.
---@param copier corort.Copier
---@param targets any[]
---@return table<integer, true>
local function find_registrations(copier, targets)
  local places = {}
  for _, target in ipairs(targets) do
    for key, entry in next, copier.run.entries[target] do
      if copier.newer[live.address(key)] or copier.newer[live.address(entry.after)] then places[entry.pc] = true end
    end
  end
  return places
end

---@param copier corort.Copier
local function copy_writes(copier)
  local run, foreign, private = copier.run, {}, {}
  for _, target in ipairs(run.targets) do
    if is_foreign(copier, target) then
      foreign[#foreign + 1] = target
      if not is_public(copier, target) then private[#private + 1] = target end
    else
      for _, entry in ipairs(entries_by_target[target]) do entry.is_own = true end
    end
  end
  local registrations = find_registrations(copier, private)
  for _, target in ipairs(foreign) do
    local entries, always = {}, is_public(copier, target)
    for key, entry in next, run.entries[target] do
      if always or registrations[entry.pc] then entries[key] = entry else entry.is_effect = true end
    end
    if next(entries) ~= nil then table.insert(run.origin.writes, copy_write(copier, target, entries)) end
  end
end

---@param run corort.Run
---@param value any
---@param loaded table<string, any>
local function copy_all(run, value, loaded)
  local origin = run.origin
  ---@type corort.Copier
  local copier = { run = run, newer = live.newer_than(run.marker), modules = {}, unread = {} }
  for _, module in next, loaded do
    if module == module and not rawequal(module, value) then copier.modules[module] = true end
  end
  sift_found(copier)
  origin.value = copy(copier, value)
  for _, closure in ipairs(origin.closures) do
    for _, cell in ipairs(closure) do copy_cell(copier, cell, "?") end
  end
  copy_writes(copier)
  for _, start in ipairs(origin.starts) do
    local arguments = { n = start.arguments.n }
    for i = 1, arguments.n do arguments[i] = copy(copier, start.arguments[i]) end
    start.arguments = arguments
  end
  while copier.unread[1] ~= nil do read(copier, table.remove(copier.unread)) end
end

-- Runs

ignored[NIL], ignored[META], ignored[ALL] = true, true, true

local function show_to_tracer()
  local run = runs[#runs] or {}
  listener.fresh, listener.seen, listener.calls = run.fresh, run.seen, run.calls
end

---@return corort.Origin
function origins.new()
  local found = weak "v"
  found.n = 0
  return { run = { instance = false }, records = {}, writes = {}, found = found, starts = {}, closures = {}, uses = {}, place = weak "v" }
end

---Begins a run, and returns its origin.
---@param given { n: integer, [integer]: any } What the run may use as the globals are used: its _ENV and arguments.
---@return corort.Origin
function origins.begin(given)
  close_entries()
  local origin, known = origins.new(), weak "k"
  origin.place.owner, origin.place.segment = live.owner()
  for i = 1, given.n do
    if type(given[i]) == "table" or type(given[i]) == "function" then known[given[i]] = true end
  end
  local run = {
    origin = origin, fresh = weak "k", seen = weak "k", calls = {}, known = known, entries = {}, targets = {},
    lists = {}, makers = weak "k", seen_code = {},
  }
  run.marker = {}
  runs[#runs + 1], is_game = run, false
  show_to_tracer()
  return origin
end

---Ends the innermost run. Its origin is complete only if it `returned`.
---@param returned boolean
---@param value any
---@param loaded table<string, any>
function origins.finish(returned, value, loaded)
  local run = runs[#runs]
  runs[#runs], is_game = nil, false
  show_to_tracer()
  local ok, problem = pcall(close_entries)
  if ok and returned then ok, problem = pcall(copy_all, run, value, loaded) end
  if not runs[1] then game_entries, entries_by_target = {}, {} end
  if not ok then error(problem, 0) end
end

return origins
