-- Puts a module's new code in the tables that the game already holds.
--
-- A part is a table of the module that has functions written in its file: the module itself, a class inside it, or a
-- local one. It keeps its identity from load to load, and is known by its path. Each of its functions is called
-- through a relay, which also lasts, so whoever has stored one calls the newest code.
---@type corort, corort.Tools, corort.ReloadTools
local _, tools, reload_tools = ...
local debug = tools.debug()

local getinfo, getupvalue, setupvalue = debug.getinfo, debug.getupvalue, debug.setupvalue
local metatable_of, set_metatable = debug.getmetatable, debug.setmetatable

---@class corort.HotPart
---@field table table
---@field relays table<string, function>
---@field defined table<any, any> What the file last put in it.

---@class corort.HotFind
---@field table table
---@field paths string[]
---@field is_local boolean
---@field part corort.HotPart?

local RELAY = "local target; return function(...) return target(...) end"

---@type table<function, corort.HotModule>
local module_of_relay = setmetatable({}, { __mode = "k" })

local graft = {}

---@param from table
---@return table
local function copy(from)
  local to = {}
  for key, value in next, from do to[key] = value end
  return to
end

---@param target table
---@param contents table
local function fill(target, contents)
  for key in next, target do rawset(target, key, contents[key]) end
  for key, value in next, contents do rawset(target, key, value) end
end

---Sorted, so that a table with two paths always gets them in the same order.
---@param from table
---@return string[]
local function names_in(from)
  local names = {}
  for key in next, from do
    if type(key) == "string" then names[#names + 1] = key end
  end
  table.sort(names)
  return names
end

---@param value any
---@param source string
---@return boolean
local function is_written_in(value, source)
  return type(value) == "function" and source ~= "=[C]" and getinfo(value, "S").source == source
end

---Calls `visit` once for each table and function that `roots` lead to, other than through those in `seen`.
---@param roots any[]
---@param seen table<any, true> Gains them all.
---@param visit fun(value: table|function)?
local function walk(roots, seen, visit)
  local pending, count = {}, 0
  local function reach(value)
    local kind = type(value)
    if (kind ~= "table" and kind ~= "function") or seen[value] then return end
    count = count + 1
    seen[value], pending[count] = true, value
  end
  for _, root in ipairs(roots) do reach(root) end
  while count > 0 do
    local holder = pending[count]
    count = count - 1
    if visit then visit(holder) end
    if type(holder) == "table" then
      reach(metatable_of(holder))
      for key, value in next, holder do
        reach(key)
        reach(value)
      end
    else
      for index = 1, getinfo(holder, "u").nups do reach((select(2, getupvalue(holder, index)))) end
    end
  end
end

---@return table<any, true>
local function other_modules()
  local set = { [_G] = true, [package.loaded] = true }
  for _, value in next, package.loaded do set[value] = true end
  return set
end

---All that the globals and the modules lead to now. None of it was made by the load that follows.
---@return table<any, true>
function graft.all_tables()
  local seen = {}
  walk({ _G, package.loaded }, seen)
  return seen
end

---Finds the parts of what a file has just returned, nearest first.
---@param module corort.HotModule
---@param fresh table
---@param source string
---@return corort.HotFind[]
local function survey(module, fresh, source)
  local closed, finds, find_of, parts = other_modules(), {}, {}, {}
  for _, kept in next, module.kept do closed[kept] = true end
  closed[fresh] = nil
  local function reach(value, path, is_local)
    if type(value) ~= "table" or closed[value] then return end
    if not find_of[value] then
      find_of[value] = { table = value, paths = {}, is_local = is_local }
      finds[#finds + 1] = find_of[value]
    end
    table.insert(find_of[value].paths, path)
  end
  local functions, surveyed, opened = {}, 0, 0
  local function note(value)
    if not is_written_in(value, source) then return false end
    if not closed[value] then closed[value], functions[#functions + 1] = true, value end
    return true
  end
  reach(fresh, "module", false)
  local portables, always = reload_tools.portables_of(module.name), { [fresh] = true }
  for _, name in ipairs(names_in(portables)) do
    always[portables[name]] = true
    reach(portables[name], "portable " .. name, false)
  end
  while finds[surveyed + 1] or functions[opened + 1] do
    if finds[surveyed + 1] then
      surveyed = surveyed + 1
      local find = finds[surveyed]
      local is_part = always[find.table]
      for _, name in ipairs(names_in(find.table)) do
        local value = rawget(find.table, name)
        is_part = note(value) or is_part
        reach(value, find.paths[1] .. "." .. name, find.is_local)
      end
      reach(metatable_of(find.table), find.paths[1] .. " metatable", find.is_local)
      if is_part then parts[#parts + 1] = find end
    else
      opened = opened + 1
      for index = 1, getinfo(functions[opened], "u").nups do
        local name, value = getupvalue(functions[opened], index)
        if not note(value) then reach(value, "local " .. name, true) end
      end
    end
  end
  return parts
end

---Gives each find the part that had one of its paths, or a new one.
---@param module corort.HotModule
---@param finds corort.HotFind[]
---@param older table<any, true>
local function pair_up(module, finds, older)
  local by_table, taken = {}, {}
  for _, part in next, module.parts do by_table[part.table] = part end
  for _, find in ipairs(finds) do
    find.part = by_table[find.table]
    taken[find.part or find] = true
  end
  for place, find in ipairs(finds) do
    for _, path in ipairs(find.paths) do
      local part = module.parts[path]
      if part and not find.part and not taken[part] and (place == 1 or not older[find.table]) then
        find.part, taken[part] = part, true
      end
    end
    find.part = find.part or { table = find.table, relays = {}, defined = {} }
  end
end

---Lists the changes that put each value of `lasting` in the place of its key, wherever `roots` lead.
---@param roots any[]
---@param closed table<any, true>
---@param lasting table
---@return any[][] changes Each is a function and its three arguments.
local function plan_changes(roots, closed, lasting)
  local changes = {}
  walk(roots, closed, function(holder)
    if type(holder) == "table" then
      local metatable = lasting[metatable_of(holder)]
      if metatable then changes[#changes + 1] = { set_metatable, holder, metatable } end
      for key, value in next, holder do
        if lasting[key] then changes[#changes + 1] = { rawset, holder, key, nil } end
        if lasting[key] or lasting[value] then
          changes[#changes + 1] = { rawset, holder, lasting[key] or key, lasting[value] or value }
        end
      end
    elseif not module_of_relay[holder] then
      for index = 1, getinfo(holder, "u").nups do
        local value = lasting[select(2, getupvalue(holder, index))]
        if value then changes[#changes + 1] = { setupvalue, holder, index, value } end
      end
    end
  end)
  return changes
end

---A task or callback that the file started may hold a new table where no walk finds it.
---@param fresh table
---@param to table
local function forward(fresh, to)
  for key in next, fresh do
    if type(key) ~= "string" or not key:find "^__" then rawset(fresh, key, nil) end
  end
  set_metatable(fresh, {
    __index = to,
    __newindex = to,
    __pairs = function() return pairs(to) end,
    __len = function() return #to end,
    __call = function(_, ...) return to(...) end,
  })
end

---@param find corort.HotFind
---@param targets table<string, function>
local function move_in(find, targets)
  local part, fresh = assert(find.part), find.table
  for name, target in next, targets do
    setupvalue(part.relays[name], 1, target)
    rawset(fresh, name, part.relays[name])
  end
  local defined = copy(fresh)
  if not rawequal(fresh, part.table) then
    for key in next, find.is_local and part.table or part.defined do rawset(part.table, key, nil) end
    for key, value in next, defined do rawset(part.table, key, value) end
    set_metatable(part.table, metatable_of(fresh))
    forward(fresh, part.table)
  end
  part.defined = defined
end

---Makes the relays that a find lacks, and returns what each is to call.
---@param module corort.HotModule
---@param find corort.HotFind
---@param source string
---@param lasting table
---@return table<string, function>
local function prepare_relays(module, find, source, lasting)
  -- Under the file's own name, a relay crosses to a job as the module's function of that name.
  local new_relay, relays, targets = assert(load(RELAY, source, "t", {})), assert(find.part).relays, {}
  for _, name in ipairs(names_in(find.table)) do
    local value = rawget(find.table, name)
    if type(value) == "function" then
      relays[name] = relays[name] or new_relay()
      module_of_relay[relays[name]] = module
      if module_of_relay[value] == module then
        value = select(2, getupvalue(value, 1))
      elseif is_written_in(value, source) then
        lasting[value] = lasting[value] or relays[name]
      end
      targets[name] = value
    end
  end
  return targets
end

---Returns the module's lasting table, which now has all that `fresh` had. The long searches change nothing.
---@param module corort.HotModule
---@param fresh table
---@param source string
---@param older table<any, true>? From `all_tables`, if this is a reload.
---@return table
function graft.join(module, fresh, source, older)
  local finds, lasting, targets, roots = survey(module, fresh, source), {}, {}, {}
  pair_up(module, finds, older or {})
  local closed = older and {} or other_modules()
  for place, find in ipairs(finds) do
    if not rawequal(find.table, find.part.table) then lasting[find.table] = find.part.table end
    targets[place] = prepare_relays(module, find, source, lasting)
    roots[place], closed[find.table] = find.table, nil
  end
  if older then table.move({ _G, package.loaded }, 1, 2, #roots + 1, roots) end
  for _, change in ipairs(plan_changes(roots, closed, lasting)) do change[1](change[2], change[3], change[4]) end
  for place, find in ipairs(finds) do
    move_in(find, targets[place])
    for _, path in ipairs(find.paths) do module.parts[path] = find.part end
  end
  for name, value in next, reload_tools.portables_of(module.name) do
    if lasting[value] then reload_tools.move_portable(name, lasting[value]) end
  end
  return finds[1].part.table
end

---Returns a function that undoes what a file which fails halfway may have done to the module.
---@param module corort.HotModule
---@return fun()
function graft.remember(module)
  local portables, contents = reload_tools.portables_of(module.name), { [module.kept] = copy(module.kept) }
  if module.value then contents[module.value] = copy(module.value) end
  return function()
    for target, before in next, contents do fill(target, before) end
    for name, value in next, portables do reload_tools.move_portable(name, value) end
  end
end

return graft
