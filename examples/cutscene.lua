-- A cutscene with dialogue, camera moves and a reward, which can be skipped at any moment.
-- It has no second code path for that: scope:skip() plays what is left of it at once.
local rt = require "corort"
local input = require "corort.input"

local function new_world()
  return {
    camera = { x = 0, y = 0, zoom = 1 },
    chest = { lid = 0 },
    hero = { x = 0, inventory = {}, input_locked = false },
    journal = {},
  }
end

-- A line stays up until the player presses space, for two seconds at most.
local function speak(world, line)
  table.insert(world.journal, line)
  rt.wait(rt.timeout(2, rt.skippable(input.press "space")))
end

local function the_elders_gift(world)
  local camera, hero = world.camera, world.hero
  hero.input_locked = true
  rt.finally(function() hero.input_locked = false end)

  rt.wait(rt.tween(camera, 1, { x = 40, y = 10, zoom = 2 }, { ease = "in_out_sine" }))
  speak(world, "Elder: You came. The tide is turning.")

  rt.wait(rt.all {
    rt.tween(hero, 1.5, { x = 38 }),
    rt.tween(world.chest, 0.5, { lid = 90 }, { delay = 0.75, ease = "out_bounce" }),
  })
  speak(world, "Elder: Take my lantern, and keep it dry.")
  table.insert(hero.inventory, "lantern")

  rt.wait(rt.tween(camera, 1, { x = hero.x, y = 0, zoom = 1 }, { ease = "out_cubic" }))
end

local function start(world)
  local scene = rt.scope { name = "cutscene" }
  scene:spawn(the_elders_gift, world)
  return scene
end

-- When loaded with require, as its test does, this file only offers the scene.
if ... == "cutscene" then return { new_world = new_world, start = start } end

local function show(title, key_presses)
  local world, began = new_world(), rt.time()
  local scene <close> = start(world)
  local _ <close> = input.press("escape"):connect(function() scene:skip() end)
  input.play(key_presses)
  rt.wait(scene)

  local camera, hero = world.camera, world.hero
  print(("%s, in %.2f s:"):format(title, rt.time() - began))
  for _, line in ipairs(world.journal) do print("  " .. line) end
  print(("  camera at %g, %g with zoom %g; the hero has: %s; input is %s"):format(
    camera.x, camera.y, camera.zoom, table.concat(hero.inventory, ", "), hero.input_locked and "locked" or "free"))
end

show("watched", { { at = 1.5, type = "press", key = "space" } })
show("skipped", { { at = 0.5, type = "press", key = "escape" } })
