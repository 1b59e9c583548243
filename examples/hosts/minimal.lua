local rt = require "corort"

for count = 3, 1, -1 do
  print(("frame %d: %d"):format(rt.frame_count(), count))
  rt.wait(1)
end
print(("frame %d: go"):format(rt.frame_count()))
