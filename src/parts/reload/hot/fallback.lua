-- What is left of a reload where Lua's private structs are not as expected, so that the engine cannot be used. The
-- module's file runs again, and its table gets the new functions, which share the old ones' locals.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...

local debug = tools.debug()

---Calls `visit` for each upvalue of the functions in a table, and of the file's functions that those use.
---@param module table
---@param source string
---@param visit fun(fn: function, upvalue: integer, name: string)
local function each_local(module, source, visit)
  local unread, seen = {}, {}
  ---@param value any
  ---@return boolean is_own_function
  local function meet(value)
    if type(value) ~= "function" or debug.getinfo(value, "S").source ~= source then return false end
    if not seen[value] then unread[#unread + 1], seen[value] = value, true end
    return true
  end
  for _, value in next, module do meet(value) end
  for _, fn in ipairs(unread) do
    for upvalue = 1, debug.getinfo(fn, "u").nups do
      local name, value = debug.getupvalue(fn, upvalue)
      if not meet(value) then visit(fn, upvalue, name) end
    end
  end
end

---@param name string
---@param chunk function
---@return string text
return function(name, chunk)
  local old, source = package.loaded[name], debug.getinfo(chunk, "S").source
  -- With no owner, whatever the top level starts is born cancelled.
  local ok, new = live.call_as(nil, chunk, name, source:sub(2))
  package.loaded[name] = old
  if not ok then error(new, 0) end
  if type(old) ~= "table" or type(new) ~= "table" then
    error(("with this build of Lua, the module '%s' must return a table to be reloaded"):format(name), 0)
  end
  local locals = {}
  each_local(old, source, function(fn, upvalue, variable) locals[variable] = { fn, upvalue } end)
  each_local(new, source, function(fn, upvalue, variable)
    if locals[variable] then debug.upvaluejoin(fn, upvalue, table.unpack(locals[variable])) end
  end)
  for key, value in next, new do
    if type(value) == "function" or rawget(old, key) == nil then rawset(old, key, value) end
  end
  live.announce(name, chunk, source:sub(2))
  return source:sub(2) .. ":1: this build of Lua is not laid out as corort expects, so only the functions in the "
    .. "module's table are new; other closures and calls under way finish in the old code"
end
