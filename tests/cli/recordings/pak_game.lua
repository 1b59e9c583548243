-- The game of version2.rec, which every later release must replay. Change neither of them.
local rt = require "corort"

local frames = 0
rt.every(0, function() frames = frames + 1 end)
table.insert(package.searchers, 2, function(name)
  print("search", name, frames)
  return name == "level" and load "return 7" or "not in the pak"
end)

print(rt.wait(rt.work(function() return require "level", (pcall(require, "missing")) end)))
for i = 1, 50 do rt.spawn({ name = "crowd " .. i }, rt.wait, rt.frames(1 + i % 3)) end
rt.wait(rt.frames(5))
print(rt.frame_count(), rt.next_wake(), math.random(1000000))
rt.quit()
