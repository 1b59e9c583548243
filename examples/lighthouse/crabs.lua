-- The enemies. Each has a scope, so a stun or a death reaches all that it is doing.
local rt = require "corort"

local crabs = {}

local BEACH_LENGTH, BITE_SECONDS, BURN_TICKS = 100, 1, 2

local function live(world, crab, door)
  rt.wait(rt.tween(crab, BEACH_LENGTH / crab.speed, { distance = 0 }))
  local _ <close> = door:acquire() -- the others queue, and a dead crab's place is given back
  while true do
    rt.wait(rt.beat(BITE_SECONDS))
    world.health = math.max(0, world.health - 1)
    rt.shake(world.camera, 0.25, { shake = { x = 4 } })
  end
end

-- `door` is a semaphore: how many can bite at once.
function crabs.spawn(world, horde, door, kind)
  local crab = { health = kind.health, speed = kind.speed, distance = BEACH_LENGTH }
  crab.scope = horde:scope { name = "crab" }
  table.insert(world.crabs, crab)
  crab.scope:spawn(live, world, crab, door):on_end(function()
    for place, other in ipairs(world.crabs) do
      if other == crab then table.remove(world.crabs, place) end
    end
  end)
  return crab
end

function crabs.hurt(world, crab, damage)
  crab.health = crab.health - damage
  if crab.health > 0 then return end
  world.score = world.score + 10
  crab.scope:kill()
end

-- Another hit makes the burn last longer, and does not put off its next tick.
function crabs.burn(world, crab)
  local ticks_left = BURN_TICKS
  crab.scope:every({ key = "burn" }, 0.75, function()
    crabs.hurt(world, crab, 1)
    ticks_left = ticks_left - 1
    if ticks_left == 0 then return rt.stop end
  end)
end

function crabs.stun(crab, seconds)
  local stun = crab.scope:hold()
  rt.after(seconds, stun.kill, stun)
end

return crabs
