-- Some functions outlive a load, since the process holds them: those of an unsaved service, a type's `unpack`, the
-- option `migrate`, a host's callback. This gives them the loaded game's top-level locals, as a reload would. A local
-- that the loaded game has no use for stays as it is.
---@type corort, corort.Tools, corort.LiveTools, corort.GameTools
local _, tools, live, game = ...
local _ENV = tools.require "live.standard"

local debug = tools.debug()
local code, origins = tools.require "save.code", tools.require "live.origins"
local outline = tools.require "live.outline"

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
local function join(line, survivors, samples, coroutines)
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
      if cells[variable] then debug.upvaluejoin(closure, upvalue, cells[variable], 1) end
    end)
  end
end

---@param lines corort.Line[] Those of the loaded game.
---@param marker table It is older than all the objects of the loaded game, and newer than the rest.
---@param coroutines thread[]
return function(lines, marker, coroutines)
  local by_source, survivors = {}, {}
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
  for line, closures in next, survivors do join(line, closures, samples, coroutines) end
end
