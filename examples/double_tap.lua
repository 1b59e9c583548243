-- Two ways to notice a double tap: wait for it, or ask once a frame.
local rt = require "corort"
local input = require "corort.input"

local function say(text, x, y)
  print(("%.2f s  %s at %d, %d"):format(rt.time(), text, x, y))
end

local screen <close> = rt.scope { name = "screen" }

screen:connect(input.tap(), function(x, y) say("tap", x, y) end)

screen:spawn(function()
  while true do say("  the map zooms in", rt.wait(input.double_tap())) end
end)

-- The flag and the position hold until the frame ends, so a late pass sees them, and sees them once.
screen:every({ segment = "late" }, 0, function()
  local happened, x, y = input.double_tapped()
  if happened then say("  the camera centres", x, y) end
end)

rt.wait(input.play {
  { at = 0.5, type = "tap", x = 10, y = 10 },
  { at = 1.0, type = "tap", x = 40, y = 30 }, -- half a second later: too slow
  { at = 1.2, type = "tap", x = 42, y = 31 },
  { at = 1.4, type = "tap", x = 43, y = 33 }, -- a third tap starts a new pair
})

print "with a window of 0.6 s:"
input.configure { double_tap_window = 0.6 }
rt.wait(input.play {
  { at = 1.0, type = "tap", x = 70, y = 70 },
  { at = 1.5, type = "tap", x = 71, y = 70 },
})
rt.wait(rt.end_of_frame)
