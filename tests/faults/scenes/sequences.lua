local rt, same = ...

local door, calls = { y = 0, at = { x = 0 }, [1] = 0 }, 0
local function count() calls = calls + 1 end
local scene = rt.root:sequence({
  { door, 0.03, { y = 3, at = { x = 1 }, [1] = 1 }, { from = { y = 1 }, on_start = count } },
  count,
  0.01,
  { door, 0.02, { y = 1 }, { relative = true, snap = true, loops = 2, on_loop = count } },
}, { key = "door", loops = 2, beat = true, on_loop = count })
scene:seek(0.05)
scene:reverse()
scene:reverse()
same(rt.wait(scene), true)
same(door.y, 4)

local refused, problem = pcall(rt.sequence, { { door, 1, { y = 1 } }, count, { door, 1, { absent = 1 } } })
same(refused, false)
if not problem:find "step 3" then error(problem, 0) end

local wide = { 0, 0, 0, 0, 0, 0 }
rt.tween(wide, 1, { 1, 2, 3, 4, 5, 6 }, { delay = 1 })
rt.shake(wide, 1, { 1 }, { overwrite = true })
same(rt.kill_tweens(wide), 2)
same(rt.wait(rt.tween_value(0, 1, 0.02, count, { ease = rt.ease "in_quad" })), true)

local blink = { { door, 0.01, { y = 0 }, { from = { y = 2 } } }, count }
same(rt.wait(rt.sequence { 0.01, { steps = { { steps = blink, loops = 2 }, 0.01 } }, { door, 0.01, { y = 7 } } }), true)
same(door.y, 7)

local Vector = {}
local function vector() return setmetatable({}, Vector) end
Vector.__add, Vector.__sub, Vector.__mul = vector, vector, vector
local ship, goal = { x = 0, at = vector() }, vector()
local spring = rt.root:spring(ship, { x = 1, at = vector() }, { key = "ship" })
rt.wait()
spring:to { x = 2, at = vector() }
same(rt.wait(rt.root:spring(ship, { x = 3, at = goal }, { key = "ship", frequency = 60 })), true)
same(ship.x, 3)
same(ship.at, goal)
