-- rt.exempt: the tables whose contents belong to the process and not to the game, such as its settings.
---@type corort, corort.Tools
local _, tools = ...

---@class corort.Exempt
---@field tables table<string, table> By name.
---@field paths table<table, any[]> For each of those and each table that was in one: the name, and the keys from there.
local exempt = { tables = {}, paths = setmetatable({}, { __mode = "k" }) }
tools.common().exempt = exempt

---@param name string
---@param t table
---@return table
return function(name, t)
  if type(name) ~= "string" then tools.raise("rt.exempt needs a name, not a " .. type(name)) end
  if type(t) ~= "table" then tools.raise("rt.exempt needs a table, not a " .. type(t)) end
  local older = exempt.tables[name]
  local paths, unread = exempt.paths, { t }
  exempt.tables[name], paths[t] = t, { name }
  -- A script may hold a part, as in `local keys = settings.keys`. An object of a class is the game's.
  for _, outer in ipairs(older ~= t and unread or {}) do
    for key, inner in next, outer do
      local is_part = type(inner) == "table" and not getmetatable(inner) and not paths[inner]
      if is_part and (type(key) == "string" or math.type(key) == "integer") then
        paths[inner], unread[#unread + 1] = { table.unpack(paths[outer]) }, inner
        table.insert(paths[inner], key)
      end
    end
  end
  return t
end
