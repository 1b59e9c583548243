local rt = require "corort"

for count = 3, 1, -1 do
  print(count)
  rt.wait(0.1)
end
local in_time, word = rt.wait(rt.timeout(5, rt.work(string.upper, "go")))
print(in_time and word or "too late")
