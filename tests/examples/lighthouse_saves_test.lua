-- The lighthouse's save slot, over several processes:
--   corort --fast lighthouse_saves_test.lua EXAMPLES_DIR SLOT cutscene|wave save|continue|patch
-- The first saves at that moment and plays on. The others continue from the title, and must come to the same end.
local folder, path, moment = ...
package.path = folder .. "/lighthouse/?.lua;" .. package.path

local rt = require "corort"
local input = require "corort.input"
require "corort.save"

-- A load replaces this script's locals, but not `arg`.
local function part() return arg[4] end

local function read(name)
  local file <close> = assert(io.open(name, "rb"))
  return file:read "a"
end

local quest_path = folder .. "/lighthouse/quest.lua"
package.preload.quest = load(read(quest_path):gsub("6, 3", part() == "patch" and "6, 13" or "%0"), "@" .. quest_path)

local game, lines = require "game", {}
local world = require "world"(function(text) lines[#lines + 1] = ("%.2f %s"):format(rt.time(), text) end)

local function press(script)
  local events = {}
  for i = 1, #script, 2 do events[#events + 1] = { at = script[i], type = "press", key = script[i + 1] } end
  return input.play(events)
end

if part() == "save" then os.remove(path) end
local session = rt.spawn(game.play, world, path)
press { 1, "enter" }
if part() ~= "save" then rt.wait(9) error "the slot was not loaded" end

rt.every(0.5, function()
  if not world.menu and world.lamp.glow == 1 then input.feed { type = "press", key = "space" } end
end)
rt.wait_until(function() return moment == "cutscene" and world.keeper.y > 0 or #world.crabs > 1 end)
press { 0.1, "escape", 0.6, "up", 0.7, "up", 0.8, "enter" }
assert(rt.wait(session) == "won")

local story = table.concat(lines, "\n")
if part() == "save" then
  assert(story:find "Paused: Save\n[%d.]+ saved\n" and world.oil == 3)
  local file <close> = assert(io.open(path .. ".story", "wb"))
  assert(file:write(story))
else
  local expected = read(path .. ".story"):gsub("saved", "loaded")
  if part() == "patch" then expected = expected:gsub("3 barrels", "13 barrels") end
  assert(story == expected, story)
end
rt.quit()
