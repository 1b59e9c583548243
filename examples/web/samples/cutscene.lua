-- Rewrite this scene while it plays: change what the guard says,
-- or add a line. It goes on from where it is, in your words.
-- Missed the moment? Drag the slider back, edit, and Resume.
local rt = require "corort"
local input = require "corort.input"
local canvas = require "canvas"

local hero, guard, gate, say -- made below

local function story()
  rt.wait(rt.tween(hero, 2.5, { x = 300 }, { ease = "out_quad" }))
  say(guard, "Who goes there?")
  say(hero, "A baker, from the valley.")
  say(guard, "And what do you want?")
  say(hero, "I bring the pies.")
  say(guard, "Pies! Open the gate!")
  rt.wait(rt.all {
    rt.tween(gate, 1.5, { h = 0 }, { ease = "out_bounce" }),
    rt.tween(guard, 1.5, { x = 605 }),
  })
  rt.wait(rt.tween(hero, 1.5, { x = 525 }))
  print "The pies are delivered."
end

function say(who, words)
  local _ <close> = canvas.text {
    x = 320, y = 300, size = 24, text = words, color = who.color,
  }
  rt.tween(who, 0.15, { y = 236 }, { yoyo = true, loops = 4 })
  rt.wait(2.2)
end

-- The set can be edited too: try another color for the moon.
local moon = canvas.circle { x = 110, y = 300, r = 26, color = "ivory" }
canvas.rect { x = 0, y = 260, w = 640, h = 100, color = "#16233b" }
canvas.rect { x = 470, y = 110, w = 110, h = 150, color = "#334155" }
canvas.rect { x = 502, y = 182, w = 46, h = 78, color = "#fcd34d" }
canvas.text { x = 585, y = 20, size = 14, text = "Click to skip", alpha = 0.6 }
gate = canvas.rect { x = 500, y = 180, w = 50, color = "#1e293b" }
guard = canvas.circle { y = 244, r = 16, color = "#f9a8d4" }
hero = canvas.circle { y = 246, r = 14, color = "#5eead4" }

local scene = rt.scope { name = "cutscene" }
rt.spawn({ name = "director" }, function()
  while true do
    hero.x, guard.x, gate.h, moon.y = -20, 440, 82, 290
    scene:tween(moon, 12, { y = 70 }, { name = "moonrise", ease = "out_cubic" })
    scene:spawn({ name = "story" }, story)
    -- A skip plays the rest at once, so all ends as if you had watched.
    if rt.wait(rt.race { scene, input.click(), input.press "space" }) > 1 then
      scene:skip { paused = true }
    end
    rt.wait(2)
  end
end)
