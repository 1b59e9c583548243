-- Its runtime is rewindable, so what fails here is what lies outside the arena.
local rt, same = ...
local natives = require "natives"

local bytes, boxes = rt.buffer "before", { natives.box() }
local settings, job = rt.exempt("settings", { volume = 1 }), rt.work(string.rep, "a", 2)
local id, back = assert(rt.snapshot())
if not back then
  settings.volume = rt.wait(job)
  bytes:blit(0, "after!")
  boxes[1] = natives.box()
  collectgarbage()
  for _ = 1, 200 do rt.after(9, print) end
  local later = assert(rt.snapshot())
  assert(rt.restore(id, { rt.buffer "copied", later }))
end
same(bytes:tostring() .. back[1]:tostring(), "beforecopied")
same(#boxes, 1)
same(rt.wait(job), settings.volume)
same(rt.discard(back[2]), true)
same(rt.discard(id), true)
rt.wait()
