local rt = require "corort"
local g = require "growth"

g.way("a step of a sequence", function(body) rt.sequence { 0.01, function() rt.spawn(body) end } end)

g.act("tweens, shakes and sequences that end", function(_, i)
  local name = "field " .. i
  local box = { [name] = 0, at = { x = 0 } }
  rt.tween(box, 0.01, { [name] = 1, at = { x = 1 } }, { from = { [name] = 2 }, on_start = g.nothing })
  box.at = { x = 0 }
  rt.shake(box, 1e6, { at = { x = 1 } }):reverse()
  rt.tween_value(0, 1, 0, g.nothing, { ease = rt.ease "in_quad" })
  local scene = rt.sequence({ { box, 1, { at = { x = 2 } } }, g.nothing }, { loops = 2, delay = 1 })
  scene:seek(1.5)
  scene:finish()
  pcall(rt.sequence, { { box, 1, { [name] = 1 } }, "no step" })
end)
g.act("springs that get new goals or are taken over, and nested sequences", function(world, i)
  world.camera = world.camera or { x = 0, at = { y = 0 } }
  rt.spring(world.camera, { x = i, at = { y = i } }):to { x = -i }
  rt.sequence({ { steps = { { world.camera, 1, { x = 1 }, { from = { x = 0 } } }, g.nothing }, loops = 2 } },
              { delay = 1 }):finish()
end)
g.act("tweens that are killed by their target, or overwritten", function()
  local box = { x = 0 }
  rt.tween(box, 1, { x = 1 }, { delay = 1e6 })
  rt.tween(box, 1e6, { x = 1 }, { overwrite = true })
  rt.kill_tweens(box)
end)

g.thing("a delayed tween of a shared target", function(world, i)
  world.crowd = world.crowd or { x = 0 }
  rt.tween(world.crowd, 1, { x = i }, { delay = 1e6 })
end)

g.scene("tweens that overwrite the cells of one target, among delayed tweens and steps", function(n)
  local cells, steps = {}, {}
  for i = 1, n do
    cells[i] = 0
    steps[i] = { cells, 1, { [i] = 1 } }
    rt.tween(cells, 1, { [i] = 2 }, { delay = 1 })
  end
  rt.sequence(steps)
  for goal = 3, 4 do
    for i = 1, n do rt.tween(cells, 0.05, { [i] = goal }, { overwrite = true }) end
  end
  rt.wait(0.1)
end)

g.scene("a long sequence, played and sought", function(n)
  local box, steps = { x = 0, y = 0 }, {}
  for i = 1, n do steps[i] = { box, 1 / 60, { x = i } } end
  steps[n + 1] = { box, n / 60, { y = 1 }, at = 0 }
  local scene = rt.sequence(steps)
  scene:seek(n)
  scene:seek(0)
  rt.wait(scene)
end)
for _, shape in ipairs { "one field", "a field each", "a nested field each" } do
  g.scene("overlapping steps of uneven lengths on " .. shape .. ", played both ways", function(n)
    local box, steps = { x = 0 }, {}
    for i = 1, n do
      box[i] = shape == "a field each" and 0 or { x = 0 }
      local goals = shape == "one field" and { x = i } or { [i] = shape == "a field each" and 1 or { x = 1 } }
      steps[i] = { box, 0.05 + i * 0.618 % 1 / 20, goals, at = i / n / 20 }
    end
    rt.wait(rt.sequence(steps, { loops = 2, yoyo = true }))
  end)
end
g.scene("a tween for each cell of one target, and as many steps at once", function(n)
  local world, steps = { cells = {} }, {}
  for i = 1, n do
    world.cells[i] = { x = 0 }
    rt.tween(world, 1, { cells = { [i] = { x = 1 } } })
    steps[i] = { world.cells[i], 0.05, { x = 2 }, with = true }
  end
  rt.wait(rt.sequence(steps, { loops = 2, yoyo = true }))
end)
g.scene("a spring for each cell of one target, and one for all that gets new goals", function(n)
  local cells, goals = {}, {}
  for i = 1, n do
    cells[i], goals[i] = 0, i
    rt.spring(cells, { [i] = 1 })
  end
  rt.wait()
  rt.spring(cells, goals):to(goals)
  rt.wait()
  rt.kill_tweens(cells)
end)
g.scene("delayed tweens that show their starts, on one field and on a field each", function(n)
  local box = { x = 0, at = { x = 0 } }
  for i = 1, n do
    box[i] = 0
    rt.tween(box, 1, { x = 1, at = { x = 1 }, [i] = 1 }, { from = { x = 0, [i] = 0 }, delay = i })
    rt.tween(box.at, 1, { x = 1 }, { delay = i })
  end
  rt.kill_tweens(box)
  rt.kill_tweens(box.at)
end)
for _, shape in ipairs { "in a row", "at once" } do
  g.scene("nested sequences with functions " .. shape, function(n)
    local steps = {}
    for i = 1, n do
      local lamp = { x = 0 }
      steps[i] = { steps = { { lamp, 0.01, { x = 1 } }, g.nothing }, loops = 2, with = shape == "at once" }
    end
    rt.sequence(steps):finish()
  end)
end
g.scene("staggered nested sequences that overlap", function(n)
  local steps = {}
  for i = 1, n do
    local lamp = { x = 0 }
    steps[i] = { steps = { { lamp, 0.05, { x = 1 } }, { lamp, 0.05, { x = 0 } } }, loops = 2, at = i / n / 20 }
  end
  rt.wait(rt.sequence(steps))
end)
