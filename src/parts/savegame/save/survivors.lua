-- Some functions outlive a load, since the process holds them: those of an unsaved service, a type's `unpack`, the
-- option `migrate`, a host's callback. This gives them the loaded game's top-level locals, as a reload would. A local
-- that the loaded game has no use for stays as it is.
--
-- An unsaved service also listens to the old game's signals and channels, which nothing would use again. So each of
-- those is succeeded by the one that the loaded game has in the same place. The handles of what runs in the service go
-- the other way, into the loaded game, which could otherwise never stop it.
---@type corort, corort.Tools, corort.LiveTools, corort.GameTools
local _, tools, live, game = ...
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local code, origins = tools.require "save.code", tools.require "live.origins"
local fixed, outline = tools.require("save.names").fixed, tools.require "live.outline"

---@alias corort.Successors table<userdata, userdata>

---@param fn function
---@return table<string, any>
local function upvalues_of(fn)
  local values = {}
  for upvalue = 1, live.code_of(fn) and debug.getinfo(fn, "u").nups or 0 do
    local name, value = debug.getupvalue(fn, upvalue)
    values[name] = value
  end
  return values
end

---@param holder table|function
---@param key any
---@param handle userdata
local function hand_over(holder, key, handle)
  if type(holder) == "table" then
    local makes_gap = math.type(key) == "integer" and key > rawlen(holder) + 1 and rawget(holder, 1) ~= nil
    if not makes_gap then rawset(holder, key, handle) end
    return
  end
  for upvalue = 1, debug.getinfo(holder, "u").nups do
    if debug.getupvalue(holder, upvalue) == key then debug.setupvalue(holder, upvalue, handle) end
  end
end

---Walks the two games side by side, through equal keys and upvalues of one name, the nearest places first.
---@param places any[] Each value of the loaded game is followed by the one that the old game has in its place.
---@param successors corort.Successors
local function find_successors(places, successors)
  local seen, i = {}, 1
  while places[i] do
    local new, old = places[i], places[i + 1]
    if type(old) == "function" then new, old = upvalues_of(new), upvalues_of(old) end
    for key, was in next, old do
      local is, sort = rawget(new, key), type(was)
      if sort == "userdata" and game.stays(is, was) then
        hand_over(places[i], key, was)
      elseif sort == type(is) and not rawequal(is, was) and not seen[was] and not fixed[was] and not fixed[is] then
        if sort == "table" or sort == "function" then
          places[#places + 1], places[#places + 2], seen[was] = is, was, true
        elseif sort == "userdata" and not successors[was] and game.succeed(is, was) then
          successors[was] = is
        end
      end
    end
    i = i + 2
  end
end

---Calls `visit` for each upvalue of a closure that is a local which its file makes only once.
---@param closure function
---@param functions corort.Function[] The outline of its version.
---@param visit fun(variable: corort.Local, upvalue: integer)
local function visit_top_level_locals(closure, functions, visit)
  local fn = functions[code.tree_of(live.version_of(closure) --[[@as corort.Version]]).positions[live.code_of(closure)]]
  for upvalue = 1, debug.getinfo(closure, "u").nups do
    local variable = outline.variable_of(fn, upvalue)
    if variable and outline.is_top_level(variable) then visit(variable, upvalue) end
  end
end

---@param line corort.Line
---@param survivors function[]
---@param samples table<lightuserdata, function>
---@param coroutines thread[]
---@param places any[] Gains the new and the old value of each local, each in a cell.
local function join(line, survivors, samples, coroutines, places)
  local functions, cells = outline.of(line.current.root), {}
  for _, fn in ipairs(functions) do
    local sample = samples[fn.address]
    if sample then
      visit_top_level_locals(sample, functions, function(variable, upvalue)
        cells[variable] = origins.cell_of(sample, upvalue)
      end)
    end
  end
  local script = samples[line.current.root]
  for _, closure in ipairs(survivors) do
    visit_top_level_locals(closure, functions, function(variable, upvalue)
      if cells[variable] == nil then
        local cell = origins.new_cell()
        cells[variable] = script and game.capture_local(coroutines, script, variable, cell) and cell or false
      end
      if not cells[variable] then return end
      local _, old = debug.getupvalue(closure, upvalue)
      places[#places + 1], places[#places + 2] = cells[variable], origins.new_cell(old)
      debug.upvaluejoin(closure, upvalue, cells[variable], 1)
    end)
  end
end

---@param lines corort.Line[] Those of the loaded game.
---@param marker table It is older than all the objects of the loaded game, and newer than the rest.
---@param coroutines thread[]
---@param places any[] Each table that has been filled in place is followed by its old contents. It is emptied.
return function(lines, marker, coroutines, places)
  local by_source, survivors, successors, services = {}, {}, {}, game.unsaved_services()
  if next(services) then find_successors(places, successors) end
  -- Otherwise all the old game's functions would count as survivors.
  for i = #places, 1, -1 do places[i] = nil end
  for _, line in ipairs(lines) do by_source[line.source] = by_source[line.source] == nil and line.runs <= 1 and line end
  local older, samples = game.closures_by_age(marker)
  for _, closure in ipairs(older) do
    local version = live.version_of(closure)
    local line = version and not version.is_stand_in and version.line.runs <= 1 and by_source[version.line.source]
    local has_same_code = version and line and code.deep_of(version) == code.deep_of(line.current)
    if line and has_same_code and debug.getinfo(closure, "S").what ~= "main" then
      survivors[line] = survivors[line] or {}
      table.insert(survivors[line], closure)
    end
  end
  for line, closures in next, survivors do join(line, closures, samples, coroutines, places) end
  if next(services) then find_successors(places, successors) end
  if not next(successors) then return end
  local replacements = {}
  for _, service in next, services do game.move_waits(service, successors) end
  for old, new in next, successors do replacements[#replacements + 1], replacements[#replacements + 2] = old, new end
  tools.require("live.update").replace(replacements)
end
