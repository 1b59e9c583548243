-- luacheck: read globals file_size, globals score
local rt = require "corort"

local path = os.tmpname()
rt.finally(function() os.remove(path) end)
assert(io.open(path, "w")):write("twelve bytes"):close()

print("the host's loop measured " .. rt.wait(file_size(path)) .. " bytes")
print("and for a missing file: " .. select(2, pcall(rt.wait, file_size(path .. ".missing"))))

rt.wait(0.1)
print("woke after a sleep")

score = rt.wait(rt.work(function(count)
  local sum = 0
  for i = 1, count do sum = sum + i end
  return sum
end, 1000))
