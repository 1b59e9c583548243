-- Slow work goes in a job, and the game keeps moving. The web
-- build has no threads, so a job gets a slice of each frame.
local rt = require "corort"
local input = require "corort.input"
local canvas = require "canvas"

local function count_primes(limit)
  local count = 0
  for n = 2, limit do
    local divisor = 2
    while divisor * divisor <= n and n % divisor ~= 0 do
      divisor = divisor + 1
    end
    if divisor * divisor > n then count = count + 1 end
    if n % 500 == 0 then rt.progress(n, limit) end
  end
  return count
end

canvas.rect { x = 120, y = 190, w = 400, h = 16, color = "#1e293b" }
local bar = canvas.rect { x = 120, y = 190, w = 0, h = 16, color = "#5eead4" }
local label = canvas.text { x = 320, y = 245 }
local ball = canvas.circle { x = 130, y = 130, r = 10, color = "#f9a8d4" }
rt.tween(ball, 1, { x = 510 }, { ease = "in_out_sine", yoyo = true, loops = math.huge })

rt.spawn({ name = "counter" }, function()
  while true do
    label.text = "Counting primes. Click to cancel."
    local job = rt.work({ name = "primes" }, count_primes, 150000)
    local meter = rt.every({ name = "meter" }, 0, function()
      local done, total = job:progress()
      bar.w = 400 * done / total
    end)

    -- A race kills the loser, even in the middle of its loop.
    local winner, count = rt.wait(rt.race { job = job, click = input.click(), key = input.press() })
    meter:kill()
    local result = winner == "job" and count .. " primes" or "Cancelled"
    bar.w = winner == "job" and 400 or 0
    label.text = result .. ". Click to count again."
    print(result)
    rt.wait(rt.race { input.click(), input.press() })
  end
end)
