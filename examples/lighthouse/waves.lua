-- The battle: wave after wave, until the last is beaten or the lighthouse falls.
local rt = require "corort"
local abilities = require "abilities"
local crabs = require "crabs"

local SMALL, BIG = { health = 2, speed = 40 }, { health = 9, speed = 25 }

local waves = {
  list = {
    { SMALL, SMALL, SMALL },
    { SMALL, BIG, SMALL, SMALL },
    { BIG, SMALL, BIG, SMALL, SMALL },
  },
}

local function send_waves(world)
  local horde, door = rt.scope { name = "horde" }, rt.semaphore(2)
  for number, wave in ipairs(waves.list) do
    world.say(("wave %d"):format(number))
    for _, kind in ipairs(wave) do
      crabs.spawn(world, horde, door, kind)
      rt.wait(rt.beat(0.5))
    end
    rt.wait(horde)
    world.wave = number
    rt.wait(1)
  end
end

-- Returns "won" or "lost".
function waves.fight(world)
  abilities.arm(world)
  return (rt.wait(rt.race {
    won = function() send_waves(world) end,
    lost = rt.when(function() return world.health == 0 end),
  }))
end

return waves
