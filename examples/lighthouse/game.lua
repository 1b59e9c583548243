-- The whole game as straight-line code: title, cutscene, battle, ending. Escape opens the pause menu.
local rt = require "corort"
local input = require "corort.input"
local save = require "corort.save"
local intro = require "intro"
local menu = require "menu"
local quest = require "quest"
local waves = require "waves"

local game = {}

-- Returns only if the player gives up.
local function serve_pause_menu(world, stage, items, slot_path)
  if slot_path then table.insert(items, #items, "Save") end
  while true do
    rt.wait(input.press "escape")
    local _ <close> = stage:hold()
    local _ <close> = rt.group(quest.group):hold()
    local choice = menu.choose(world, "Paused", items)
    if choice == "Give up" then return "gave up" end
    if choice == "Save" then world.say(select(2, pcall(save.write, slot_path))) end -- "saved", "loaded" or an error
    if choice == "Skip" then assert(stage:skip { paused = true }) end
  end
end

-- Runs a part of the game in a scope of its own, which the pause menu holds. Returns its result, or "gave up".
local function play_part(world, name, part, items, slot_path)
  local stage <close> = rt.scope { name = name }
  local _, result = rt.wait(rt.race {
    stage:spawn(part, world),
    function() return serve_pause_menu(world, stage, items, slot_path) end,
  })
  return result
end

local function exists(path)
  local file <close> = io.open(path, "rb")
  return file ~= nil
end

-- Returns "Play" or "Quit". "Continue" puts the saved game in the place of this one, unless the save is refused.
local function serve_title(world, slot_path)
  local items = slot_path and exists(slot_path) and { "Continue", "Play", "Quit" } or { "Play", "Quit" }
  while true do
    local choice = menu.choose(world, "Lighthouse", items)
    if choice ~= "Continue" then return choice end
    world.say(select(2, pcall(save.load_file, slot_path)))
  end
end

-- Returns "won", "lost", "gave up" or "quit". Without the path of a save slot, there is no saving.
function game.play(world, slot_path)
  local _ <close> = rt.group(quest.group)
  if serve_title(world, slot_path) == "Quit" then return "quit" end
  local ending = play_part(world, "intro", intro, { "Resume", "Skip", "Give up" }, slot_path)
  if not ending then
    quest.begin(world)
    ending = play_part(world, "battle", waves.fight, { "Resume", "Give up" }, slot_path)
  end
  world.say(("you %s, with %d points and %d health"):format(ending, world.score, world.health))
  return ending
end

return game
