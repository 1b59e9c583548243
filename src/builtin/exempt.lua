-- rt.exempt: the tables whose contents belong to the process and not to the game, such as its settings.
---@type corort, corort.Tools
local _, tools = ...

---@class corort.Exempt
---@field tables table<string, table> By name.
---@field paths table<table, any[]> For each of those and each table that was in one: the name, and the keys from there.
local exempt = { tables = {}, paths = setmetatable({}, { __mode = "k" }) }
tools.common().exempt = exempt

-- A restore replaces all memory. So the plain data of these tables is written out before it, and filled in afterwards.

local concat, format = table.concat, string.format
local getmetatable, ipairs, next, type = getmetatable, ipairs, next, type
local rawequal, rawget, rawset = rawequal, rawget, rawset
local IS_PLAIN = { boolean = true, number = true, string = true }

---One table. The first of a list stands for `exempt.tables`.
---@class corort.FlatTable
---@field address string
---@field is_part boolean Whether it is in `exempt.paths`.
---@field fields table The plain ones.
---@field others table<any, integer> For a table, its position in the list. For what is not plain data, 0.

---@return string source A chunk that returns a list of `corort.FlatTable`.
function exempt.flatten()
  local rows, tables, positions = {}, { exempt.tables }, {}
  for position, t in ipairs(tables) do
    local fields, others = {}, {}
    for key, value in next, t do
      if IS_PLAIN[type(key)] and IS_PLAIN[type(value)] then
        fields[#fields + 1] = format("[%q]=%q", key, value)
      elseif IS_PLAIN[type(key)] then
        if type(value) == "table" and not positions[value] and (position == 1 or not getmetatable(value)) then
          tables[#tables + 1], positions[value] = value, #tables + 1
        end
        others[#others + 1] = format("[%q]=%d", key, positions[value] or 0)
      end
    end
    local row = "{address='%p',is_part=%q,fields={%s},others={%s}}"
    rows[position] = format(row, t, exempt.paths[t] ~= nil, concat(fields, ","), concat(others, ","))
  end
  return "return {" .. concat(rows, ",") .. "}"
end

---Finds what each table was at the snapshot. One that `rt.exempt` did not see must be in the same place.
---@param list corort.FlatTable[]
---@return table<integer, table> by_position
local function find_old_tables(list)
  local olds, parts = { exempt.tables }, {}
  for part in next, exempt.paths do parts[format("%p", part)] = part end
  for position, flat in ipairs(list) do
    for key, inner in next, flat.others do
      local there, address = olds[position] and rawget(olds[position], key), inner > 0 and list[inner].address
      local is_same = type(there) == "table" and (position == 1 or format("%p", there) == address)
      if address and not olds[inner] then
        olds[inner] = is_same and there or list[inner].is_part and parts[address] or nil
      end
    end
  end
  return olds
end

---@param flat corort.FlatTable
---@param t table
---@param olds table<integer, table>
---@return boolean
local function has_same_fields(flat, t, olds)
  for key in next, t do
    if IS_PLAIN[type(key)] and flat.fields[key] == nil and not flat.others[key] then return false end
  end
  for key, value in next, flat.fields do
    if format("%q", value) ~= (IS_PLAIN[type(rawget(t, key))] and format("%q", rawget(t, key))) then return false end
  end
  for key, inner in next, flat.others do
    if inner > 0 and not (olds[inner] and rawequal(rawget(t, key), olds[inner])) then return false end
  end
  return true
end

---Chooses the table that each is filled into. One that was added later may be the game's too, and then must be put
---back. So if it, or any in it, has changed, the exempt table gets a copy.
---@param list corort.FlatTable[]
---@return table[] by_position
local function choose_tables(list)
  local olds, tables, outers, changed = find_old_tables(list), {}, {}, {}
  for position, flat in ipairs(list) do
    local old = olds[position]
    for _, inner in next, flat.others do outers[inner] = { position, outers[inner] } end
    tables[position] = old or {}
    if old and not has_same_fields(flat, old, olds) then changed[#changed + 1] = position end
  end
  for _, position in ipairs(changed) do
    local old, outer = olds[position], outers[position]
    if outer and rawequal(tables[position], old) and not exempt.paths[old] then
      tables[position] = {}
      for key, value in next, old do tables[position][key] = value end
      while outer do changed[#changed + 1], outer = outer[1], outer[2] end
    end
  end
  return tables
end

---@param list corort.FlatTable[]
function exempt.fill(list)
  local tables = choose_tables(list)
  for position = 2, #list do
    local flat, t = list[position], tables[position]
    for key in next, t do
      if IS_PLAIN[type(key)] and flat.fields[key] == nil and not flat.others[key] then rawset(t, key, nil) end
    end
    for key, value in next, flat.fields do rawset(t, key, value) end
    for key, inner in next, flat.others do
      if inner > 0 then rawset(t, key, tables[inner]) end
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
