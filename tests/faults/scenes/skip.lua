local rt, same = ...

local scene, camera = rt.scope(), { x = 0 }
local play = scene:spawn(function()
  rt.wait(rt.skippable(rt.signal(), "skipped"))
  rt.wait(rt.all { rt.tween(camera, 0.1, { x = 1 }), 0.2, rt.after({ segment = "fixed" }, 0.1, type, 1) })
  return rt.wait(rt.timeout(1, rt.skippable(rt.promise())))
end)
scene:every(0.01, type, 1)
rt.wait()
scene:skip()
same(rt.wait(play), true)
same(camera.x, 1)
scene:kill()
