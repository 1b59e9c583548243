local rt, same = ...

local sprite, calls = { x = 0, colour = { r = 0, g = 0 } }, 0
local loser = rt.tween(sprite, 9, { x = -1 })
local delayed = rt.tween(sprite, 0.05, { x = 4, colour = { r = 1, g = 1 } }, {
  delay = 0.02, loops = 3, yoyo = true, ease = function(t) return t end,
  on_update = function() sprite.label = "at " .. sprite.x end,
})
same(rt.wait(delayed), true)
same(rt.wait(loser), false)
for _ = 1, 12 do rt.tween({ x = 0 }, 0.05, { x = 1 }, { ease = "out_bounce" }) end
rt.root:tween(sprite, 9, { x = 7 }, { key = "move" }):finish()
same(sprite.x, 7)

rt.wait(rt.every(0.004, function()
  calls = calls + 1
  return calls == 10 and rt.stop
end))
