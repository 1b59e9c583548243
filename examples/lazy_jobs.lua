-- 10,000 small jobs in the lazy segment, which runs 100 a frame. Their group stops them all in one call.
local rt = require "corort"

local TOTAL, BAR_WIDTH = 10000, 25

local baking = rt.group("baking", { segment = "lazy" })
local light, baked = {}, 0

local function bake_tile(tile)
  light[tile] = 0.5 + 0.5 * math.sin(tile)
  baked = baked + 1
end

local function draw_progress()
  local filled = BAR_WIDTH * baked // TOTAL
  print(("[%s%s] %3d%%"):format(("#"):rep(filled), ("."):rep(BAR_WIDTH - filled), 100 * baked // TOTAL))
end

for tile = 1, TOTAL do baking:spawn(bake_tile, tile) end
baking:every({ segment = "late" }, 0.2, draw_progress)

rt.wait(1.25)
baking:kill() -- the player has left the level
print(("stopped with %d of %d tiles baked, and %d jobs left"):format(#light, TOTAL, baking:count()))
