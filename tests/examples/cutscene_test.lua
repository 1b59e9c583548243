-- Skips the example's cutscene at every frame in turn. Each run must end as the one that was watched does.
local examples_dir = assert(..., "usage: corort --fast cutscene_test.lua EXAMPLES_DIR")
package.path = examples_dir .. "/?.lua;" .. package.path

local rt = require "corort"
local cutscene = require "cutscene"

local function serialize(value)
  if type(value) == "number" then return ("%.17g"):format(value) end
  if type(value) ~= "table" then return tostring(value) end
  local fields = {}
  for key, field in pairs(value) do fields[#fields + 1] = key .. "=" .. serialize(field) end
  table.sort(fields)
  return "{" .. table.concat(fields, ", ") .. "}"
end

local watched = cutscene.new_world()
rt.wait(cutscene.start(watched))
local length = rt.frame_count()

assert(length == 450, "the scene lasts 7.5 s, but took " .. length .. " frames")
assert(serialize(watched.hero) == "{input_locked=false, inventory={1=lantern}, x=38}", serialize(watched.hero))
assert(#watched.journal == 2 and watched.chest.lid == 90 and watched.camera.zoom == 1)

local function skip_at(frame, pass)
  local world = cutscene.new_world()
  local scene <close> = cutscene.start(world)
  rt.wait(rt.frames(frame))
  rt.wait(pass)

  local where = ("skipped at frame %d, in %s: "):format(frame, rt.segment())
  assert(frame >= length or world.hero.input_locked, where .. "the scene was not playing")
  local time = rt.time()
  assert(scene:skip() == true, where .. "the skip did not reach the end")
  assert(rt.time() == time, where .. "time passed outside the scene")
  assert(scene:count() == 0, where .. "something is left in the scene")
  assert(serialize(world) == serialize(watched), where .. serialize(world))

  rt.wait(rt.frames(2))
  assert(serialize(world) == serialize(watched), where .. "it changed afterwards to " .. serialize(world))
end

for frame = 0, length + 1 do
  skip_at(frame, rt.continue) -- in the scene's own pass
  skip_at(frame, rt.late_update) -- and after it
end
print(("skipped at each of %d frames"):format(length + 2))
