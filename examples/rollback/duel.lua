-- Two players who dash and shoot, in rounds. Nothing here knows that it may be rolled back.
-- luacheck: globals world view is_late score, read globals load_image sprite
local rt = require "corort"
local input = require "corort.input"

-- The peers compare a hash of this, so it has all that decides the game, and nothing that only shows it.
world = { players = { { x = -20, hits = 0 }, { x = 20, hits = 0 } }, shots = {}, wind = 0 }
view = {} -- A renderer would draw this.

local function fly(shooter, target)
  local shot = { x = shooter.x }
  world.shots[shot], view[shot] = true, sprite "spark"
  rt.wait(rt.tween(shot, 0.3, { x = target.x + world.wind }, { ease = "in_sine" }))
  if math.abs(shot.x - target.x) < math.random(2, 6) then shooter.hits = shooter.hits + 1 end
  world.shots[shot], view[shot] = nil, nil
end

local function control(player, rival, key)
  while true do
    rt.wait(input.press(key))
    if rt.wait(rt.timeout(0.1, input.release(key))) then -- a tap shoots, and holding on dashes
      rt.spawn(fly, player, rival)
    else
      rt.wait(rt.tween(player, 0.25, { x = math.random(-30, 30) }, { ease = "out_quad" }))
    end
  end
end

local function forecast()
  local sum = 0
  for _ = 1, 100000 do sum = sum + math.random(-900, 900) end
  return sum / 100000
end

-- A result comes in another frame on each peer. An image only changes the view, so that is no matter. The wind changes
-- the world, so it is used in a fixed frame, and the host stalls a peer that does not have it by then.
local needed
function is_late() return needed ~= nil and needed:is_active() end

local function play_rounds()
  for round = 1, math.huge do
    rt.spawn(function() view.backdrop = sprite(rt.wait(load_image("round " .. round))) end)
    local job = rt.work(forecast)
    rt.wait(rt.frames(140))
    needed = job
    rt.wait()
    world.wind, needed = rt.wait(job), nil
  end
end

rt.spawn(control, world.players[1], world.players[2], 0)
rt.spawn(control, world.players[2], world.players[1], 1)
rt.spawn(play_rounds)

function score()
  local one, two = table.unpack(world.players)
  return ("%d hits at %.3f, %d hits at %.3f, in a wind of %.3f"):format(one.hits, one.x, two.hits, two.x, world.wind)
end
