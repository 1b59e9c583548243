-- A side quest, which runs beside the battle.
local rt = require "corort"

local quest = { group = "quests" }

local SCORE_WANTED, SECONDS_ALLOWED, BOAT_SECONDS, BARRELS = 50, 20, 6, 3

local function bring_oil(world)
  world.say "Boatman: Clear me a landing, and I'll bring oil."
  if not rt.wait(rt.timeout(SECONDS_ALLOWED, rt.when(function() return world.score >= SCORE_WANTED end))) then
    return world.say "Boatman: Another night, then."
  end
  rt.wait(BOAT_SECONDS)
  world.oil = world.oil + BARRELS
  world.say(("the boat brings %d barrels of oil"):format(BARRELS))
end

function quest.begin(world)
  rt.group(quest.group):spawn({ name = "oil" }, bring_oil, world)
end

return quest
