-- Two tasks share the frame while the main script waits for both. A number is seconds.
local rt = require "corort"

local function say(text)
  print(("%.2f s  %s"):format(rt.time(), text))
end

local countdown = rt.spawn(function()
  for count = 3, 1, -1 do
    say(count .. "...")
    rt.wait(0.5)
  end
  return "Hello, world!"
end)

local rocket = { height = 0 }
local roll_out = rt.spawn(function()
  rt.wait(rt.tween(rocket, 0.75, { height = 10 }, { ease = "out_quad" }))
  say(("the rocket stands %g m tall"):format(rocket.height))
end)

local results = rt.wait(rt.all { countdown, roll_out })
say(results[1])
