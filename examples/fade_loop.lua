-- Fade in, wait for a click, fade out, pick a new colour, rest half a second, and go round again.
local rt = require "corort"
local input = require "corort.input"

local function say(text)
  print(("%.2f s  %s"):format(rt.time(), text))
end

-- A host would feed real clicks. The first of these comes during a fade, when nothing waits for it.
input.play {
  { at = 0.5, type = "click", x = 5, y = 5 },
  { at = 1.5, type = "click", x = 120, y = 80 },
  { at = 4.5, type = "click", x = 64, y = 200 },
  { at = 7.25, type = "click", x = 300, y = 16 },
}

local square = { alpha = 0 }

for _, colour in ipairs { "red", "green", "blue" } do
  square.colour = colour
  rt.wait(rt.tween(square, 1, { alpha = 1 }))
  say(square.colour .. " has faded in")

  local x, y = rt.wait(input.click())
  say(("click at %d, %d"):format(x, y))

  rt.wait(rt.tween(square, 1, { alpha = 0 }))
  say(square.colour .. " has faded out")
  rt.wait(0.5)
end
