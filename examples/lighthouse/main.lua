-- Lighthouse, a small complete game, played by a scripted player:  corort --fast examples/lighthouse/main.lua [SLOT]
-- A host with a window would feed corort.input instead, and draw `world`.
local rt = require "corort"
local input = require "corort.input"
require "corort.save" -- before the game's own modules
local game = require "game"
local new_world = require "world"

local presses = {}
local function press(at, key) presses[#presses + 1] = { at = at, type = "press", key = key } end

press(1, "enter")
press(2, "escape") -- in the cutscene
press(2.5, "down")
press(3, "enter")
for at = 4, 40, 0.5 do press(at, "space") end
press(9.25, "f")
press(11.25, "f")
input.play(presses)

game.play(new_world(function(text)
  print(("%5s  %s"):format(rt.skipping() and "skip" or ("%.2f"):format(rt.unscaled_time()), text))
end), (...))
