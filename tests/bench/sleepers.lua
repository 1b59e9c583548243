-- Peak resident bytes for each of a million sleeping tasks. Linux only.
--   corort --fast sleepers.lua corort        lua5.4 sleepers.lua baseline
package.path = arg[0]:gsub("[^/]*$", "?.lua;") .. package.path
local rt = require(arg[1])

local TASKS = 1000000
local wait = rt.wait

for i = 1, TASKS do
  rt.spawn(function() wait(1e6 + i) end)
end

local status = assert(io.open("/proc/self/status")):read("a")
print(tonumber(status:match("VmHWM:%s*(%d+) kB")) * 1024 / TASKS)
os.exit(0)
