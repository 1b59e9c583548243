-- What a tween's goals name: paths, copies, vectors, the order of writes, and who has which field.
local rt = require "corort"
local t = require "harness"

local function copy(value)
  if type(value) ~= "table" then return value end
  local result = {}
  for key, field in pairs(value) do result[key] = copy(field) end
  return result
end

-- An object whose getter hands out copies, as an engine's often does.
local function copying(stored, set)
  return setmetatable({}, { __index = function(_, key) return copy(stored[key]) end, __newindex = set or stored })
end

local lengths, Vector = setmetatable({}, { __mode = "k" }), {}
local function vector(length)
  local v = setmetatable({}, Vector)
  lengths[v] = length
  return v
end
function Vector.__add(a, b) return vector(lengths[a] + lengths[b]) end
function Vector.__sub(a, b) return vector(lengths[a] - lengths[b]) end
function Vector.__mul(a, factor) return vector(lengths[a] * factor) end

t.case("a replaced table is moved, at any depth, and the old one is left alone", function()
  local ship = { body = { position = { x = 0 } } }
  local move = rt.tween(ship, 1, { body = { position = { x = 60 } } })
  t.frames(10)
  local old = ship.body.position
  ship.body = { position = { x = -5 } }
  t.frames(10)
  t.near(ship.body.position.x, 20)
  t.equal({ rt.wait(move), ship.body.position.x }, { true, 60 })
  t.near(old.x, 10)
end)

t.case("a delayed tween reads its start from the table that is there by then", function()
  local ship = { position = { x = 0 } }
  rt.tween(ship, 1, { position = { x = 60 } }, { delay = 0.5 })
  ship.position = { x = 30 }
  rt.wait(1)
  t.near(ship.position.x, 45)
end)

t.case("while a path is missing its writes are left out, and the rest go on", function()
  for _, gone in ipairs { false, 7, "text" } do
    local ship = { position = { x = 0 }, fuel = 0 }
    local move = rt.tween(ship, 1, { position = { x = 60 }, fuel = 60 })
    ship.position = gone or nil
    t.frames(30)
    t.equal(ship.position, gone or nil)
    t.near(ship.fuel, 30)
    ship.position = { x = 0 }
    rt.wait()
    t.near(ship.position.x, 31)
    ship.position = nil
    t.equal({ rt.wait(move), ship }, { true, { fuel = 60 } })
  end
end)

t.case("a path that is missing when the delay ends is read when it is back", function()
  local ship = { position = { x = 0 } }
  rt.tween(ship, 1, { position = { x = 10 } }, { delay = 0.1, relative = true })
  ship.position = nil
  rt.wait(0.5)
  ship.position = { x = 100 }
  rt.wait(0.1)
  t.near(ship.position.x, 105)
end)

t.case("a copy is assigned back, through any number of levels", function()
  local stored = { body = { position = { x = 0, y = 7 } } }
  local move = rt.tween(copying(stored), 1, { body = { position = { x = 60 } } })
  t.frames(30)
  t.near(stored.body.position.x, 30)
  stored.body.position.y = 8
  rt.wait(move)
  t.equal(stored, { body = { position = { x = 60, y = 8 } } })

  local inner = { position = { x = 0 } }
  local outer = setmetatable({}, { __index = function() return copying(inner) end, __newindex = t.logger "outer" })
  rt.tween(outer, 1, { body = { position = { x = 1 } } }):finish()
  t.equal(inner.position.x, 1)
  t.logged("")
end)

t.case("a view that writes through is not assigned back, and an owner may refuse a copy", function()
  local stored = { x = 0 }
  local function view() return setmetatable({}, { __index = stored, __newindex = stored }) end
  local owner = setmetatable({}, { __index = view, __newindex = t.logger "assigned" })
  rt.wait(rt.tween(owner, 0.1, { position = { x = 1 } }))
  t.equal(stored.x, 1)
  t.logged("")
  local fixed = copying({ position = { x = 0 } }, function() error("read only") end)
  t.equal(rt.wait(rt.tween(fixed, 0.1, { position = { x = 1 } })), true)
end)

t.case("goals behind a metatable are refused with their path, and plain empty ones are not", function()
  local hidden, ship = setmetatable({}, { __index = { x = 1 } }), { x = 0, a = { [2] = { x = 0 } } }
  t.raises("'a[2]'", rt.tween, ship, 1, { a = { [2] = hidden } })
  t.raises("metatable", rt.tween, ship, 1, hidden)
  t.raises("metatable", rt.tween, ship, 1, { x = 1 }, { from = hidden })
  t.equal({ rt.wait(rt.tween(ship, 0.1, {})), rt.wait(rt.tween(ship, 0.1, { a = {} })) }, { true, true })
  rt.tween(ship, 1, { a = { [2] = setmetatable({ x = 5 }, Vector) } }):finish()
  t.equal(ship.a[2].x, 5)
end)

t.case("getters and setters are called in order of name, whatever the keys", function()
  local first, second = {}, {}
  local names = { [first] = "first", [second] = "second", ["a\0b"] = "a0b", ["a\0a"] = "a0a" }
  local function note(_, key)
    t.log(names[key] or key)
    return 0
  end
  local goals = { zoom = 1, a = 1, ab = 1, B = 1, [10] = 1, [2] = 1, [-0.5] = 1, [true] = 1, [false] = 1 }
  goals[first], goals[second], goals["a\0b"], goals["a\0a"] = 1, 2, 1, 1
  local order = "-0.5 2 10 B a a0a a0b ab zoom false true first second"
  local move = rt.tween(setmetatable({}, { __index = note, __newindex = note }), 1, goals)
  t.logged(order)
  rt.wait()
  t.logged(order)
  move:finish()
  t.logged(order)
end)

t.case("a tween of many fields moves them all, and long names are the same by content", function()
  local grid, goals = {}, {}
  for i = 1, 3000 do grid[i], goals[i], grid["f" .. i], goals["f" .. i] = 0, i, 0, -i end
  rt.wait(rt.tween(grid, 0.05, goals))
  t.equal(grid, goals)
  local box = { [("long"):rep(20)] = 0 }
  local old = rt.tween(box, 1, { [("longlong"):rep(10)] = 1 })
  rt.tween(box, 1, { [("long"):rep(20)] = 2 })
  t.equal(old:status(), "cancelled")
end)

t.case("the same path is the same field, through a replaced table or a copy", function()
  for _, ship in ipairs { { position = { x = 0 } }, copying { position = { x = 0 } } } do
    local old = rt.tween(ship, 1, { position = { x = 60 } })
    rt.wait()
    ship.position = { x = 5 }
    local new = rt.tween(ship, 0.1, { position = { x = -1 } })
    t.equal({ old:status(), rt.wait(new), ship.position.x }, { "cancelled", true, -1 })
  end
end)

t.case("a tween has no right to a table that has left its path", function()
  local ship = { position = { x = 0 } }
  local move, old = rt.tween(ship, 0.5, { position = { x = 60 } }), ship.position
  ship.position = { x = 0 }
  local debris = rt.tween(old, 0.5, { x = -60 })
  t.equal({ rt.wait(move), rt.wait(debris), ship.position.x, old.x }, { true, true, 60, -60 })
end)

t.case("of two tweens that meet in a new table, the later to begin keeps the field", function()
  local ship, spare = { position = { x = 0 } }, { x = 0 }
  local older = rt.tween(ship, 1, { position = { x = 1 } })
  local newer = rt.tween(spare, 1, { x = 2 })
  ship.position = spare
  t.equal({ rt.wait(older), rt.wait(newer), spare.x }, { false, true, 2 })
  spare = { x = 0 }
  older = rt.tween(spare, 1, { x = 3 })
  newer = rt.tween(ship, 1, { position = { x = 4 } })
  ship.position = spare
  t.equal({ rt.wait(older), rt.wait(newer), spare.x }, { false, true, 4 })
end)

t.case("overwrite takes fields from tweens that have yet to begin", function()
  local toast = { alpha = 1, at = { y = 0 }, size = 0 }
  local fade = rt.tween(toast, 0.1, { alpha = 0 }, { delay = 0.5 })
  local mixed = rt.tween(toast, 0.1, { at = { y = 9 }, size = 9 }, { delay = 0.5 })
  local later = rt.sequence { 0.5, { toast, 0.1, { alpha = -1 } } }
  rt.tween(toast, 0.1, { alpha = 0.5, at = { y = 1 } }, { overwrite = true })
  t.equal({ fade:status(), later:status(), rt.wait(mixed) }, { "cancelled", "cancelled", true })
  t.equal(toast, { alpha = 0.5, at = { y = 1 }, size = 9 })
end)

t.case("a vector moves by its arithmetic, and is assigned whole", function()
  local goal = vector(8)
  local ship = { body = { position = vector(0) } }
  local move = rt.tween(ship, 1, { body = { position = goal } })
  rt.wait(0.5)
  t.near(lengths[ship.body.position], 4)
  rt.wait(move)
  assert(rawequal(ship.body.position, goal))
  move = rt.tween(ship.body, 1, { position = vector(2) },
                  { from = { position = vector(10) }, relative = true, loops = 2, yoyo = true })
  t.equal(lengths[ship.body.position], 10)
  rt.wait(1)
  t.near(lengths[ship.body.position], 12)
  rt.wait(move)
  t.equal(lengths[ship.body.position], 10)
  rt.wait(rt.shake(ship.body, 0.1, { position = vector(1) }))
  t.equal(lengths[ship.body.position], 10)
  rt.wait(rt.tween_value(vector(0), vector(4), 2 / 60, function(v) t.log(math.floor(lengths[v] + 0.5)) end))
  t.logged("2 4")
end)

t.case("a vector that the engine changes in place still goes straight", function()
  local live = vector(0)
  local node = setmetatable({}, {
    __index = function() return live end,
    __newindex = function(_, _, v) lengths[live] = lengths[v] end,
  })
  rt.tween(node, 1, { position = vector(60) })
  t.frames(30)
  t.near(lengths[live], 30)
end)

t.case("a vector that cannot be moved is refused at the call, by name", function()
  local ship = { position = vector(0), size = {} }
  t.raises("'size'", rt.tween, ship, 1, { size = vector(1) })
  t.raises("'absent'", rt.tween, ship, 1, { absent = vector(1) })
  t.raises("'position'", rt.tween, ship, 1, { position = io.stdout })
  t.raises("'position'", rt.tween, ship, 1, { position = setmetatable({}, { __add = Vector.__add }) })
  t.raises("'position'", rt.tween, ship, 1, { position = vector(1) }, { snap = true })
  t.raises("'position'", rt.tween, ship, 1, { position = vector(1) }, { from = { position = 3 } })
  t.equal(rt.stats().tweens, 0)
end)

t.case("a tween deep in plain tables moves frame after frame, and follows a change at the bottom", function()
  local ship, goals = { x = 0 }, { x = 60 }
  local bottom = { last = ship }
  ship, goals = bottom, { last = goals }
  for _ = 1, 29 do ship, goals = { a = 0, m = ship, z = 0 }, { a = 60, m = goals, z = 60 } end
  rt.tween(ship, 1, goals)
  t.frames(10)
  bottom.last = { x = 0 }
  t.frames(10)
  t.near(bottom.last.x, 20)
  t.near(ship.m.m.z, 20)
end)

t.case("a field that leaves its table is then written through the metatable, whatever its key", function()
  for _, key in ipairs { "x", 1, ("long"):rep(20) } do
    local behind, asked = {}, 0
    local flat, inner = { [key] = 0 }, { [key] = 0 }
    local function ease(time)
      asked = asked + 1
      return time
    end
    local tweens = {
      rt.tween(flat, 1, { [key] = 60 }, { ease = ease }),
      rt.tween({ inner = inner }, 1, { inner = { [key] = 120 } }),
    }
    t.frames(5)
    for i = 1, 100 do flat["other " .. i], inner["other " .. i] = i, i end -- both tables are rehashed
    t.frames(5)
    t.near(flat[key], 10)
    t.near(inner[key], 20)
    for _, container in ipairs { flat, inner } do
      container[key] = nil
      setmetatable(container, { __newindex = function(_, _, value) behind[container] = value end })
    end
    t.frames(1)
    t.near(behind[flat], 11)
    t.near(behind[inner], 22)
    t.equal(asked, 11)
    rt.wait(rt.all(tweens))
    t.equal(behind[flat], 60)
    t.equal(rawget(flat, key), nil)
  end
end)

t.case("any script that a tween runs may do anything to any tween", function()
  for seed = 1, t.big(150) do
    math.randomseed(seed)
    local scope, tweens, budget, start = rt.scope(), {}, 40, nil
    local stored = { x = 0, at = { x = 0, y = 0 }, v = vector(0) }
    local function meddle()
      local tween, act = tweens[math.random(#tweens + 1)], math.random(30)
      if not tween or act > 8 or budget == 0 then return end
      budget = budget - 1
      if act <= 2 then return tween:seek(math.random(0, 4) / 50) end
      if act == 3 then stored.at = math.random(3) > 1 and { x = 0, y = 0 } or nil end
      if act == 4 then return start() end
      if act > 4 then tween[({ "reverse", "finish", "kill", "reverse" })[act - 4]](tween) end
    end
    local target = setmetatable({}, {
      __index = function(_, key)
        meddle()
        return key == "at" and seed % 2 == 0 and copy(stored.at) or stored[key]
      end,
      __newindex = function(_, key, value)
        stored[key] = value
        meddle()
      end,
    })
    local function arguments()
      local choices = { { x = 1 }, { at = { x = 1, y = 2 } }, { x = 2, at = { y = 1 } }, { v = vector(1) } }
      local goals = choices[math.random(4)]
      local options = { loops = math.random(3), yoyo = math.random(2) == 1, delay = math.random(0, 1) / 50 }
      options[({ "on_start", "on_update", "on_loop" })[math.random(3)]] = meddle
      options.from = math.random(3) == 1 and goals or nil
      options.ease = math.random(3) == 1 and function(x) return x, meddle() end or nil
      return target, math.random(0, 3) / 50, goals, options
    end
    function start()
      local made, tween
      if math.random(2) == 1 then
        made, tween = pcall(scope.tween, scope, arguments())
      else
        local steps = { { arguments() }, meddle, { with = true, arguments() }, { arguments() } }
        made, tween = pcall(scope.sequence, scope, steps, { loops = 2, yoyo = seed % 3 == 0, on_loop = meddle })
      end
      if made then tweens[#tweens + 1] = tween else t.contains(tween, "'at'") end
    end
    for _ = 1, 3 do start() end
    t.equal({ seed, (scope:skip(30)) }, { seed, true })
    for _, tween in ipairs(tweens) do assert(tween:status() == "done" or tween:status() == "cancelled", seed) end
  end
end)
