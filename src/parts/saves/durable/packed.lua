-- Turns the packed values of a decoded line into real ones. The reader has left a stand-in for each: a table whose
-- element 1 is the data.

---Calls `visit` for each packed value that the data of `first` leads to, and then for `first`. It does not recurse,
---because the data may be of any depth.
---@param first table
---@param own table<table, true> The tables of the line that have not been visited.
---@param visit fun(t: table)
local function visit_inner_first(first, own, visit)
  local path, keys = { first }, {}
  own[first] = nil
  while #path > 0 do
    local depth = #path
    local t, inner = path[depth], nil
    for key, value in next, t, keys[depth] do
      inner = own[key] and key or own[value] and value
      if inner then break end
      keys[depth] = key
    end
    if inner then
      path[depth + 1], keys[depth + 1], own[inner] = inner, nil, nil
    else
      path[depth] = nil
      visit(t)
    end
  end
end

---@param t table
---@param made table<table, any>
local function replace_stand_ins(t, made)
  local keys = {}
  for key, value in next, t do
    if made[value] then rawset(t, key, made[value]) end
    if made[key] then keys[#keys + 1] = key end
  end
  for _, key in ipairs(keys) do
    rawset(t, made[key], rawget(t, key))
    rawset(t, key, nil)
  end
end

---@param tables table[] All tables of the line, stand-ins included.
---@param unpackers table<table, fun(data: any): any> By stand-in.
---@return table<table, any> made The value for each stand-in.
return function(tables, unpackers)
  local own, made = {}, {}
  for _, t in ipairs(tables) do own[t] = true end
  ---@param t table
  local function finish(t)
    replace_stand_ins(t, made)
    if unpackers[t] then made[t] = unpackers[t](rawget(t, 1)) end
  end
  for _, t in ipairs(tables) do
    if unpackers[t] and own[t] then visit_inner_first(t, own, finish) end
  end
  for _, t in ipairs(tables) do replace_stand_ins(t, made) end
  return made
end
