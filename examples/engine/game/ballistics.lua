-- Only jobs require this module, and it comes from the pak all the same.
local ballistics = {}

local GRAVITY, STEP = vec2(0, -10), 1 / 60

local function landing(place, velocity, height)
  repeat
    velocity = velocity + GRAVITY * STEP
    place = place + velocity * STEP
  until velocity.y < 0 and place.y <= height
  return place
end

-- Returns the weakest throw in that direction which reaches the target, by trying one after another.
function ballistics.aim(from, direction, target)
  for strength = 1, 30, 0.05 do
    local velocity = direction * strength
    if landing(from, velocity, target.y).x >= target.x then return velocity end
  end
  error "the target is out of range"
end

return ballistics
