-- An enemy that patrols, chases and attacks. Its scopes let it be stunned, slowed and killed as one thing.
local rt = require "corort"

local SIGHT, REACH, CHASE_SPEED = 5.5, 1.1, 2

local hero = { x = 20, thorns = 1 }
local orc = { x = 0, health = 3 }
orc.life = rt.scope { name = "orc" } -- all that dies with it
orc.mind = orc.life:scope { name = "mind" } -- the part that a stun freezes

local function say(text)
  print(("%5.2f s  x = %4.1f  %s"):format(rt.unscaled_time(), orc.x, text))
end

local function gap() return math.abs(hero.x - orc.x) end
local function sees_hero() return gap() < SIGHT end

local function patrol()
  say "patrols"
  while true do
    rt.wait(rt.tween(orc, 1, { x = 3 }))
    rt.wait(rt.tween(orc, 1, { x = 0 }))
  end
end

local function chase()
  say "chases"
  while sees_hero() and gap() > REACH do
    local dt = rt.wait()
    orc.x = orc.x + (hero.x > orc.x and 1 or -1) * CHASE_SPEED * dt
  end
end

local function attack()
  rt.wait(0.5) -- the swing
  orc.health = orc.health - hero.thorns
  say(("strikes, and the hero's thorns leave it %d health"):format(orc.health))
  -- This kills the task that is running. It goes on to its next wait, and is closed there.
  if orc.health <= 0 then orc.life:kill() end
  rt.wait(0.5)
end

local function think()
  rt.finally(function(status) say("is dead: its task was " .. status) end)
  while true do
    if not sees_hero() then
      rt.wait(rt.race { patrol, rt.when(sees_hero) }) -- the loser is killed, and its tween with it
    elseif gap() > REACH then
      chase()
    else
      attack()
    end
  end
end

-- The key replaces a stun that is under way, so a second hit refreshes it.
local function stun(seconds)
  orc.life:spawn({ key = "stun" }, function()
    local _ <close> = orc.mind:hold()
    say(("is stunned for %g s"):format(seconds))
    rt.wait(seconds)
    say "shakes off the stun"
  end)
end

-- Only the orc slows down. The spell is not in its scope, so it lasts its full time.
local function slow(scale, seconds)
  rt.spawn(function()
    local _ <close> = orc.life:hold(scale)
    say(("is slowed to %g of its speed"):format(scale))
    rt.wait(seconds)
    say "is back to full speed"
  end)
end

orc.mind:spawn({ name = "think" }, think)

rt.after(2.5, function() hero.x = 6.5 end)
rt.after(3, stun, 1)
rt.after(3.5, stun, 1)
rt.after(5, slow, 0.25, 2)

rt.wait(orc.life)
print(("%d tweens and %d timers are left"):format(rt.stats().tweens, rt.stats().timers))
