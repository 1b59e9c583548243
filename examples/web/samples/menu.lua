-- The menu holds the world still while its own tweens go on.
-- However the menu ends, the hold goes with it.
local rt = require "corort"
local input = require "corort.input"
local canvas = require "canvas"

local world = rt.scope { name = "world" }
canvas.line { x = 60, y = 290, x2 = 580, y2 = 290, color = "#334155" }
canvas.text { x = 320, y = 325, text = "Click, or press escape" }

for i, color in ipairs { "#5eead4", "#a5b4fc", "#f9a8d4", "#fcd34d" } do
  world:spawn({ name = "ball " .. i }, function()
    local ball = canvas.circle { x = i * 128, y = 270, r = 20, color = color }
    while true do
      rt.wait(rt.tween(ball, 0.7, { y = 70 }, { ease = "out_quad" }))
      rt.wait(rt.tween(ball, 1.2, { y = 270 }, { ease = "out_bounce" }))
      rt.wait(i * 0.2)
    end
  end)
end

local function toggle()
  return rt.race { input.click(), input.press "escape" }
end

local function menu()
  local _ <close> = world:hold()
  local veil <close> = canvas.rect { w = 640, h = 360, color = "black", alpha = 0 }
  local title <close> = canvas.text { x = 320, y = -30, size = 48, text = "Paused" }
  rt.tween(veil, 0.3, { alpha = 0.6 })
  rt.tween(title, 0.6, { y = 170 }, { ease = "out_back" })
  rt.wait(toggle())
end

rt.spawn({ name = "controls" }, function()
  while true do
    rt.wait(toggle())
    rt.wait(rt.spawn({ name = "menu" }, menu))
  end
end)
