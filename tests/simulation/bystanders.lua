-- What is under way beside a program that is rolled back: jobs, the host's promises, userdata with a __gc and an exempt
-- table. The host calls `begin` before each snapshot, and `observe` after each of the two plays of the frame.
local host = ...
local rt, natives = require "corort", require "natives"
package.loaded.natives = nil -- The program's native nodes could not be put back.

local side, settings = rt.service "bystanders", rt.exempt("settings", { plays = { 0 } })
local plays, frames, boxes, awaited = settings.plays, 0, {}, {}

local function begin()
  frames = frames + 1
  awaited = { side:work(table.pack, frames), host.promise(frames) }
  if frames % 3 == 0 then awaited[3] = side:work({ dedicated = true }, tostring, frames) end
  boxes[frames % 4] = natives.box()
end

local function observe()
  local words = {}
  for i, handle in ipairs(awaited) do words[i] = handle:status() end
  assert(words[2] == "done" and boxes[frames % 4])
  for _, handle in ipairs(awaited) do (handle.kill or handle.cancel)(handle) end
  plays[1], boxes[frames % 3] = plays[1] + 1, natives.box()
  assert(settings.plays == plays and (plays[1] + 1) // 2 == frames)
  side:work(print):kill()
  if frames % 5 == 0 then collectgarbage() end
  return table.concat(words, " ")
end

return begin, observe
