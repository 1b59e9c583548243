-- All of this runs on the fixed step, so the final state is the same, bit for bit, at any frame rate.
-- Try --fast --fps 30, then 60 and 144.
local rt = require "corort"

local ARENA_RADIUS = 60

local arena = rt.scope { name = "arena", segment = "fixed" }
local bullets = {}

local function fly(bullet, curl)
  while bullet.x ^ 2 + bullet.y ^ 2 < ARENA_RADIUS ^ 2 do
    local dt = rt.wait()
    bullet.vx, bullet.vy = bullet.vx - bullet.vy * curl * dt, bullet.vy + bullet.vx * curl * dt
    bullet.x, bullet.y = bullet.x + bullet.vx * dt, bullet.y + bullet.vy * dt
  end
end

local function shoot(vx, vy, curl)
  local bullet = { x = 0, y = 0, vx = vx, vy = vy }
  bullets[#bullets + 1] = bullet
  arena:spawn(fly, bullet, curl)
end

-- A turn of about 16 degrees. math.sin and math.cos may differ in the last bit between machines; this cannot.
local function turn(x, y)
  return 0.96 * x - 0.28 * y, 0.28 * x + 0.96 * y
end

local function spiral()
  local vx, vy = 25, 0
  while true do
    shoot(vx, vy, 0.3)
    vx, vy = turn(vx, vy)
    rt.wait(rt.beat(0.05))
  end
end

local function ring()
  local vx, vy = 0, 15
  for _ = 1, 22 do
    shoot(vx, vy, -0.2)
    vx, vy = turn(vx, vy)
  end
end

-- FNV-1a over the exact bits of every position.
local function hash_state()
  local hash = 0xcbf29ce484222325
  for _, bullet in ipairs(bullets) do
    for byte in string.pack("<dd", bullet.x, bullet.y):gmatch "." do
      hash = (hash ~ byte:byte()) * 0x100000001b3
    end
  end
  return hash
end

arena:spawn(spiral)
arena:every(0.7, ring)

-- The end is a fixed step too. A frame may hold several, so an update task would see different states.
arena:after(5, function()
  arena:kill()
  print(("%d bullets in %d steps, hash %016x"):format(#bullets, rt.frame_count(), hash_state()))
end)
