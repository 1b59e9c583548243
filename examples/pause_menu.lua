-- The game and the menu live in separate scopes, so the menu slides in while the game stands still.
local rt = require "corort"
local input = require "corort.input"

local game = rt.group "game"
local ui <close> = rt.scope { name = "ui", unscaled = true } -- the menu ignores slow motion too

local ball, panel = { x = 0 }, { y = -100 }

local function say(text)
  print(("%.2f s  ball %5.1f  panel %4.0f  %s"):format(rt.unscaled_time(), ball.x, panel.y, text))
end

local function show_menu()
  local _ <close> = game:hold() -- frozen until this function ends, however it ends
  say "paused"
  rt.wait(rt.tween(panel, 0.5, { y = 40 }, { ease = "out_back" }))
  say "the menu is open"
  rt.wait(input.press "escape")
  rt.wait(rt.tween(panel, 0.25, { y = -100 }, { ease = "in_quad" }))
  say "the menu is closed"
end

ui:spawn(function()
  while true do
    rt.wait(input.press "escape")
    show_menu()
  end
end)

input.play {
  { at = 1, type = "press", key = "escape" },
  { at = 3, type = "press", key = "escape" },
}

rt.wait(game:tween(ball, 2, { x = 100 }))
say "the ball has arrived"
