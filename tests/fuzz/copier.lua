-- Returns the function that copier.c calls with each input.
local rt = require "corort"

local NAMED = { math, string.format, print, _G, rt, rt.clock }
local UNCOPYABLE = { io.stdout, coroutine.create(print), rt.signal(), ("x"):gmatch "." }

-- Builds values as the bytes say. The second result is whether all of them can be copied.
local function build(input)
  local position, made, copyable = 0, {}, true

  local function byte()
    position = position + 1
    return input:byte(position) or 0
  end

  local function bytes(count)
    position = position + count
    return (input:sub(position - count + 1, position) .. ("\0"):rep(count)):sub(1, count)
  end

  local function keep(object)
    made[#made + 1] = object
    return object
  end

  local value

  local function new_table()
    local t = keep {}
    for i = 1, byte() % 5 do t[i] = value() end
    for _ = 1, byte() % 4 do
      local key, item = value(), value()
      if key ~= nil and key == key then rawset(t, key, item) end
    end
    return byte() % 4 == 1 and setmetatable(t, new_table()) or t
  end

  local function new_closures()
    local shared, own
    local pair = keep { keep(function() return shared end), keep(function() return own, shared, math end) }
    shared, own = value(), value()
    return byte() % 2 == 0 and pair or pair[1]
  end

  local makers = {
    [0] = function() return nil end,
    function() return byte() % 2 == 0 end,
    function() return byte() % 8 end,
    function() return (("i8"):unpack(bytes(8))) end,
    function() return (("d"):unpack(bytes(8))) end,
    function() return keep(bytes(byte() % 4):rep(byte() % 70)) end,
    function() return made[byte() % (#made + 1)] end,
    function() return NAMED[byte() % #NAMED + 1] end,
    function() return keep(rt.buffer(bytes(byte() % 9))) end,
    function() return keep(rt.buffer(bytes(byte() % 9)):freeze()) end,
    function() return keep(rt.channel()) end,
    new_table,
    new_table,
    new_closures,
    function()
      if byte() < 250 then return 0.5 end
      copyable = false
      return UNCOPYABLE[byte() % #UNCOPYABLE + 1]
    end,
  }
  function value() return makers[byte() % (#makers + 1)]() end

  local values = { n = byte() % 5 }
  for i = 1, values.n do values[i] = value() end
  return values, copyable
end

local is_named = {}
for _, named in ipairs(NAMED) do is_named[named] = true end

local function is_object(value)
  return not is_named[value] and (type(value) == "table" or type(value) == "function" or type(value) == "userdata")
end

-- Checks that the copies have the shape of the originals, and share parts exactly where those do.
local function compare(originals, copies)
  local copy_of, original_of = {}, {}

  local function pair_up(a, b)
    if copy_of[a] then return assert(rawequal(copy_of[a], b), "a shared part was split") end
    assert(not original_of[b], "two parts were merged")
    copy_of[a], original_of[b] = b, a
  end

  local same

  -- Keys that are objects cannot be looked up in the copy, so they are only counted.
  local function same_table(a, b)
    local surplus = 0
    for key, item in next, a do
      surplus = surplus + 1
      if not is_object(key) then same(item, rawget(b, key)) end
    end
    for _ in next, b do surplus = surplus - 1 end
    assert(surplus == 0, "a table changed its size")
    same(debug.getmetatable(a), debug.getmetatable(b))
  end

  local function same_function(a, b)
    assert(string.dump(a) == string.dump(b), "a function changed its code")
    for n = 1, debug.getinfo(a, "u").nups do
      if not pair_up(debug.upvalueid(a, n), debug.upvalueid(b, n)) then
        same(select(2, debug.getupvalue(a, n)), select(2, debug.getupvalue(b, n)))
      end
    end
  end

  function same(a, b)
    assert(type(a) == type(b) and math.type(a or false) == math.type(b or false), "a value changed its type")
    if math.type(a or false) == "float" then return assert(("d"):pack(a) == ("d"):pack(b), "a float changed") end
    if not is_object(a) then return assert(rawequal(a, b), "a plain value changed") end
    if pair_up(a, b) then return end
    if type(a) == "userdata" and a.recv then return assert(a == b, "a channel was not shared") end
    assert(not rawequal(a, b), "an object was not copied")
    if type(a) == "table" then return same_table(a, b) end
    if type(a) == "function" then return same_function(a, b) end
    assert(a:tostring() == b:tostring() and pcall(a.fill, a, 0) == pcall(b.fill, b, 0), "a buffer changed")
  end

  assert(copies.n == originals.n, "the number of values changed")
  for i = 1, originals.n do same(originals[i], copies[i]) end
end

return function(round_trip, input)
  local values, copyable = build(input)
  local results = table.pack(pcall(round_trip, table.unpack(values, 1, values.n)))
  if results[1] then
    compare(values, table.pack(table.unpack(results, 2, results.n)))
  else
    assert(not copyable and results[2]:find "argument %d.* cannot be copied", results[2])
  end
end
