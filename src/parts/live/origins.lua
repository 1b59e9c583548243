-- Logs what a top level reads and writes while it runs, as tracer.c reports it. copies.lua then completes the result.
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
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local getmetatable, setmetatable = debug.getmetatable, debug.setmetatable
local next, rawequal, rawget, rawset, type = next, rawequal, rawget, rawset, type

---@alias corort.Cell fun(): any
---@alias corort.Values { n: integer, [integer]: any }

---@class corort.Record
---@field kind "table"|"function"|"cell"|"opaque"
---@field run corort.RunToken
---@field uses integer How many slots of that run's records and writes hold it.
---@field list any[]? The elements from 1.
---@field fields table<any, any> The rest. A function has its new cells here, by name.
---@field is_sparse boolean? It has positive integer keys beyond its list, so it is not treated as a list.
---@field born integer? Where the top level was when the object was made.
---@field name string? A cell's.
---@field maker corort.Values? For an opaque object: the function that made it, and its arguments.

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

---A list of slots, with a target, a key and a value for each. Its references are weak. The key ALL marks a table
---that had no other slots, and its value is their number.
---@class corort.Found
---@field n integer
---@field [integer] any

---@class corort.Origin
---@field run corort.RunToken
---@field value any What it returned.
---@field records corort.Record[]
---@field writes corort.Write[]
---@field found corort.Found The slots that it has read, in order.
---@field starts corort.TopLevelStart[]
---@field closures { pc: integer, [integer]: corort.Cell }[] The upvalues of each function that the top level made.
---@field uses table<string|corort.Instance, true> The modules that it required, and the files that it ran or copied.
---@field rolls table<integer, string> The state of math.random before some of its calls, by their number.
---@field holds table<any, true> The ignored objects, such as handles, that it has stored or written to.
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
---@field elements any[]? In a journal, `count` elements that were taken out of a list, from the position `key`.
---@field count integer?

---A run that is under way.
---@class corort.Run
---@field origin corort.Origin
---@field marker table Every object that is newer than this was made during the run.
---@field fresh table<table, integer|false> The tables that constructors made: their `born`, or false for the game's.
---@field seen table<any, table<any, true>|true> The slots and upvalues that have been read.
---@field calls table Used by tracer.c alone.
---@field known table<any, true> What is known to be some file's data, though it has no record.
---@field entries table<any, table<any, corort.LogEntry>>
---@field targets any[] The keys of `entries`, in order.
---@field lists table<table, true> The tables of others that it has treated as lists.
---@field makers table<any, { n: integer, born: integer, [integer]: any }> The call that returned each opaque object.
---@field seen_code table<lightuserdata, true> The functions that are in `origin.closures`.
---@field effects corort.Found? The slots that the game writes during the start that is under way.

-- In a write, NIL stands for nil. META is the key of a metatable, and VALUE that of a cell's value.
local NIL, META, ALL, VALUE = {}, {}, {}, "value"
-- A larger table is not copied when a run goes through it.
local MOST_FOUND_IN_A_TABLE = 4096
local LONGEST_CHAIN_OF_METATABLES = 16
local Record = {}

local WEAK = { k = { __mode = "k" }, v = { __mode = "v" }, kv = { __mode = "kv" } }

---@param mode "k"|"v"|"kv"
---@return table
local function weak(mode) return setmetatable({}, WEAK[mode]) end

local origins = {
  weak = weak,
  NIL = NIL, META = META, ALL = ALL, VALUE = VALUE, Record = Record,
  ---@type table<any, corort.Record>
  records = weak "k",
  ---@type table<corort.Record, any>
  objects = weak "kv",
  ---The objects that no run is said to make or write.
  ---@type table<any, true>
  ignored = weak "k",
  ---A record does not keep its cell alive, so the closures do.
  ---@type table<function, corort.Cell[]>
  cells_of = weak "k",
  ---If this is set, each new entry is added to it.
  ---@type corort.LogEntry[]?
  journal = nil,
  ---@type corort.Listener
  listener = { stubs = {}, watchers = {}, table_watchers = {} },
}
local objects, ignored, listener = origins.objects, origins.ignored, origins.listener

-- Slots and cells

---@param value any
---@return boolean
function origins.is_record(value) return getmetatable(value) == Record end

---Returns the object that a copied value stands for, or nil if that has been collected.
---@param value any
---@return any
function origins.real(value)
  if getmetatable(value) == Record then return objects[value] end
  return value
end

---Unlike rawequal, this tells 1 from 1.0, and takes NaN for itself.
---@param a any
---@param b any
---@return boolean
function origins.same(a, b)
  if type(a) ~= "number" or type(b) ~= "number" then return rawequal(a, b) end
  if a == b then return math.type(a) == math.type(b) end
  return a ~= a and b ~= b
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

---@return table<corort.Cell, true>
function origins.all_cells()
  local set = weak "k"
  for _, cell in next, cells do set[cell] = true end
  return set
end

---Takes in the cells of a loaded game.
---@param set table<corort.Cell, true>
function origins.add_cells(set)
  for cell in next, set do cells[debug.upvalueid(cell, 1)] = cell end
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
---@type table<any, table<any, corort.LogEntry>>
local game_entries = {}
---The entries of every writer, in order. A run's copies leave out what the game and inner runs have written.
---@type table<any, corort.LogEntry[]>
local entries_by_target = {}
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

---@param slots corort.Found
---@param target any
---@param key any
---@param value any
local function add_slot(slots, target, key, value)
  local n = slots.n
  slots[n + 1], slots[n + 2], slots[n + 3], slots.n = target, key, value, n + 3
end
origins.add_slot = add_slot

---@return corort.Found
function origins.new_slots() return setmetatable({ n = 0 }, WEAK.v) end

---Notes that a slot is about to be written.
---@param target table|corort.Cell
---@param key any
local function log(target, key)
  local run = runs[#runs]
  if key == nil or key ~= key then return end
  if ignored[target] then
    run.origin.holds[target] = true
    return
  end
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
  if is_game and run.effects then add_slot(run.effects, target, key, NIL) end
end
origins.log = log

---Notes that a slot is about to be written by a C function for the game, such as a tween.
---@param target table|corort.Cell
---@param key any
function origins.log_for_game(target, key)
  local was_game = is_game
  is_game = true
  log(target, key)
  is_game = was_game
end

---Begins to list the slots that the game writes, as a task does before its first wait.
function origins.begin_effects()
  close_entries()
  runs[#runs].effects = origins.new_slots()
end

---Returns those slots, with the values that they have now, or nil if there are none.
---@return corort.Found?
function origins.end_effects()
  close_entries()
  local effects = runs[#runs].effects
  runs[#runs].effects = nil
  if not effects or effects.n == 0 then return nil end
  for i = 1, effects.n, 3 do
    local target, key = effects[i], effects[i + 1]
    if target ~= nil and key ~= nil then
      -- A tween writes in C, which may have been after the entry was closed.
      effects[i + 2] = or_nil(get(target, key))
      game_entries[target][key].after = effects[i + 2]
    end
  end
  return effects
end

---@param now_game boolean
function listener.switch(now_game)
  close_entries()
  is_game = now_game
end

---@param target any
---@param key any
function listener.write(target, key)
  for _ = 1, LONGEST_CHAIN_OF_METATABLES do
    if type(target) ~= "table" then return end
    log(target, key)
    local metatable = key ~= nil and rawget(target, key) == nil and getmetatable(target)
    target = metatable and rawget(metatable, "__newindex")
  end
end

---@param fn function
---@param upvalue integer
function listener.write_upvalue(fn, upvalue) log(origins.cell_of(fn, upvalue), VALUE) end

---@param run corort.Run
---@param target table|corort.Cell
---@param key any
---@return boolean is_first
local function note_seen(run, target, key)
  local seen = run.seen[target] or {}
  if seen[key] then return false end
  run.seen[target], seen[key] = seen, true
  return true
end

---@param target table|corort.Cell
---@param key any
---@return boolean is_first
local function note_read(target, key)
  local run = runs[#runs]
  if not note_seen(run, target, key) then return false end
  local is_written = run.entries[target] and run.entries[target][key]
  if not is_written and not ignored[target] then add_slot(run.origin.found, target, key, or_nil(get(target, key))) end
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
  if is_game or not note_seen(run, target, ALL) then return false end
  for _ in next, target do
    count = count + 1
    if count > MOST_FOUND_IN_A_TABLE then return true end
  end
  for key in next, target do note_read(target, key) end
  if not ignored[target] then add_slot(run.origin.found, target, ALL, count) end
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
  if runs[1] and type(value) == "table" then runs[#runs].known[value] = true end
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
function origins.current()
  if is_game or not runs[1] then return nil end
  return runs[#runs].origin
end

-- Runs

ignored[NIL], ignored[META], ignored[ALL] = true, true, true

local function show_to_tracer()
  local run = runs[#runs] or {}
  listener.fresh, listener.seen, listener.calls = run.fresh, run.seen, run.calls
end

---Begins a run, and returns its origin.
---@param instance corort.Instance
---@param given corort.Values What the run may use as the globals are used: its _ENV and arguments.
---@return corort.Origin
function origins.begin(instance, given)
  close_entries()
  local known = weak "k"
  ---@type corort.Origin
  local origin = {
    run = {}, records = {}, writes = {}, found = origins.new_slots(), starts = {}, closures = {}, uses = {},
    rolls = {}, holds = weak "k", place = weak "v",
  }
  origin.run.instance = instance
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

---Forgets all but the outermost runs.
---@param count integer
function origins.keep_runs(count)
  for i = #runs, count + 1, -1 do runs[i] = nil end
  is_game = false
  show_to_tracer()
  close_entries()
  if count == 0 then game_entries, entries_by_target = {}, {} end
end

---Ends the innermost run.
---@param complete (fun(run: corort.Run, outer: corort.Run[], entries: table, value: any))? If the run has returned.
---@param value any
function origins.finish(complete, value)
  local run = runs[#runs]
  runs[#runs] = nil
  close_entries()
  if complete then complete(run, runs, entries_by_target, value) end
  origins.keep_runs(#runs)
end

return origins
