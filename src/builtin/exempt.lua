-- rt.exempt: the tables whose contents belong to the process and not to the game, such as its settings.
---@type corort, corort.Tools
local _, tools = ...

---@class corort.Exempt
---@field tables table<string, table> By name.
---@field paths table<table, any[]> For each of those and each table that was in one: the name, and the keys from there.
local exempt = { tables = {}, paths = setmetatable({}, { __mode = "k" }) }
tools.common().exempt = exempt

-- A restore replaces all memory. So the plain data of these tables is copied out before it, and filled in afterwards.

local format, getmetatable, next, rawget, rawset, type = string.format, getmetatable, next, rawget, rawset, type
local IS_PLAIN = { boolean = true, number = true, string = true }

---One table. The first of a list stands for `exempt.tables`.
---@class corort.FlatTable
---@field address string
---@field fields table The plain ones.
---@field others table<any, integer> For a table, its position in the list. For what is not plain data, 0.

---@return corort.FlatTable[]
function exempt.flatten()
  local list, unread, positions = {}, { exempt.tables }, {}
  while unread[#list + 1] do
    local t, fields, others = unread[#list + 1], {}, {}
    for key, value in next, t do
      local is_table = type(value) == "table" and (#list == 0 or not getmetatable(value))
      if IS_PLAIN[type(key)] and is_table and not positions[value] then
        unread[#unread + 1], positions[value] = value, #unread + 1
      end
      if IS_PLAIN[type(key)] and IS_PLAIN[type(value)] then
        fields[key] = value
      elseif IS_PLAIN[type(key)] then
        others[key] = positions[value] or 0
      end
    end
    list[#list + 1] = { address = format("%p", t), fields = fields, others = others }
  end
  return list
end

---A table that was in the same place at the snapshot is filled in place, since the game may hold it too.
---@param list corort.FlatTable[]
function exempt.fill(list)
  local tables, unread, count = {}, {}, 0
  for name, position in next, list[1].others do
    local t = exempt.tables[name]
    if t then count, unread[count + 1], tables[position] = count + 1, position, t end
  end
  while count > 0 do
    local flat, t = list[unread[count]], tables[unread[count]]
    count = count - 1
    for key in next, t do
      if IS_PLAIN[type(key)] and flat.fields[key] == nil and not flat.others[key] then rawset(t, key, nil) end
    end
    for key, value in next, flat.fields do rawset(t, key, value) end
    for key, position in next, flat.others do
      if position > 0 and not tables[position] then
        local old = rawget(t, key)
        tables[position] = type(old) == "table" and format("%p", old) == list[position].address and old or {}
        count, unread[count + 1] = count + 1, position
      end
      if position > 0 then rawset(t, key, tables[position]) end
    end
  end
end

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
