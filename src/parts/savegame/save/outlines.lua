-- What a save keeps of a chunk's code, so that a later version can be paired with it: its outline (live/outline.lua),
-- without the instructions. Only the functions that have inner functions, or waiting calls, are there in detail.
---@type corort, corort.Tools
local _, tools = ...
local _ENV = tools.require "live.standard"

local outline, weak = tools.require "live.outline", tools.require("live.origins").weak

---The positions at which calls wait, by the position of their function.
---@alias corort.Waits table<integer, table<integer, true>>

---@class corort.SavedFunction: corort.Function
---@field lines table<integer, integer>? The line of each wait, and for a top level of each event, by position.
---@field returns table<integer, true>? The waits that are at a `return`.
---@field packed_tally string? Each key of its tally, as often as it counts.

local outlines = {}

-- Writing

---Reads a function, and keeps the little that a patch needs of its instructions.
---@param fn corort.SavedFunction
---@param waits table<integer, true>
local function read_in_detail(fn, waits)
  local instructions = outline.read(fn).code.instructions
  fn.lines, fn.returns = {}, {}
  for pc in next, waits do
    fn.lines[pc], fn.returns[pc] = instructions[pc].line, instructions[pc].op == "RETURN" or nil
    if not fn.calls[pc] then fn.detail = outline.in_detail(fn) end
  end
  for _, reading in ipairs { fn, fn.detail } do
    for _, event in ipairs(reading.events) do
      if not waits[event.pc] then event.pending, event.registers = nil, nil end
    end
  end
  if fn.parent then return end
  outline.loop_around(fn, 0)
  for _, event in ipairs(fn.events) do fn.lines[event.pc] = instructions[event.pc].line end
end

---@param tally table<string, integer>
---@return string
local function pack_tally(tally)
  local keys = {}
  for key, count in next, tally do keys[#keys + 1] = key:rep(count) end
  table.sort(keys)
  return table.concat(keys)
end

---@param version corort.Version|corort.Chunk
---@param waits corort.Waits
---@param key string
---@return string
local function encode(version, waits, key)
  local functions = outline.of(version.root)
  for position, fn in ipairs(functions) do
    if fn.parent then outline.shape_of(fn) end
    fn.packed_tally = pack_tally(outline.tally_of(fn))
    if waits[position] or fn.children[1] or not fn.parent then read_in_detail(fn, waits[position] or {}) end
    -- A function needs its words only to be told from a new one that is passed or listed as it is.
    if fn.parent and fn.part:find "[%(%[]" then outline.gist_of(fn) end
  end
  for _, fn in ipairs(functions) do
    if not fn.lines then fn.events, fn.calls, fn.locals = nil, nil, nil end
    if fn.parent then fn.made = nil end
    local readings = fn.detail and { fn, fn.detail, table.unpack(fn.detail.children) } or { fn }
    for _, reading in ipairs(readings) do
      local code = outline.code_of(reading)
      reading.address, reading.tally, code.instructions, code.constants, code.locals = nil, nil, nil, nil, nil
    end
  end
  return tools.require("save.file").encode_plain(functions, key)
end

---@type table<corort.Version|corort.Chunk, { waits: corort.Waits, key: string, bytes: string? }>
local cache = weak "k"

---Returns the bytes of an outline. They are made again only when a call waits in a new place.
---@param version corort.Version|corort.Chunk
---@param waits corort.Waits
---@param key string
---@return string
function outlines.encode(version, waits, key)
  local known = cache[version] or { waits = {}, key = key }
  cache[version] = known
  for position, pcs in next, waits do
    known.waits[position] = known.waits[position] or {}
    for pc in next, pcs do
      if not known.waits[position][pc] then known.bytes = nil end
      known.waits[position][pc] = true
    end
  end
  if known.key ~= key then known.key, known.bytes = key, nil end
  known.bytes = known.bytes or encode(version, known.waits, key)
  return known.bytes
end

-- Reading

---@param fn corort.SavedFunction
local function restore(fn)
  local lines, returns = fn.lines or {}, fn.returns or {}
  fn.code.instructions = setmetatable({}, {
    __index = function(_, pc) return { line = lines[pc] or fn.code.line, op = returns[pc] and "RETURN" } end,
    __len = function() return math.maxinteger end,
  })
  fn.loops, fn.made, fn.tally = fn.loops or {}, fn.made or {}, {}
  for key in (fn.packed_tally or ""):gmatch(("."):rep(outline.TALLY_KEY_SIZE)) do
    fn.tally[key] = (fn.tally[key] or 0) + 1
  end
  if not fn.events then fn.events, fn.calls, fn.locals = {}, {}, {} end
end

---@param bytes string
---@param key string
---@return corort.Function[]
function outlines.decode(bytes, key)
  local functions = tools.require("save.file").decode_plain(bytes, key)
  for position, fn in ipairs(functions) do
    -- A function that came before its parent could be its own ancestor, and a walk up the tree would never end.
    local parent = fn.parent and fn.parent.index or 0
    local has_right_parent = parent < position and fn.parent == functions[parent] and (parent == 0) == (position == 1)
    if fn.index ~= position or not has_right_parent then error("it is damaged", 0) end
    restore(fn)
    if fn.detail then restore(fn.detail) end
  end
  return functions
end

return outlines
