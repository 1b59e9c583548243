-- A server's day of mixed load. Prints the memory at each hour, and fails if it has grown since the second.
--   corort --fast [--fps N] day.lua [HOURS]
local rt = require "corort"

local hours = math.tointeger(arg[1] or 24)
local random = math.random
local world, alarm, chat = rt.group "world", rt.signal(), rt.channel(8)
local visits = 0

rt.on_error(function(report) assert(report.error == "planned", report.text) end)

local function fight(enemy, body)
  rt.finally(function() chat:try_send "an enemy is gone" end)
  local heard <close> = alarm:listen()
  while true do
    local walk = rt.tween(body, 3 * random(), { x = random() })
    rt.wait(rt.race { walk, heard, rt.when(function() return body.x > 0.9 end) })
    local _ <close> = enemy:hold(0.5 + random())
    rt.wait(rt.timeout(random(), rt.promise()))
  end
end

local function watch_cutscene()
  local scene <close> = rt.scope()
  scene:spawn(function() rt.wait(rt.all { 1, rt.skippable(alarm), rt.tween({ zoom = 1 }, 1, { zoom = 2 }) }) end)
  rt.wait(random())
  scene:skip()
end

local function build_map()
  local rows = rt.channel(2)
  rt.work(function(seed) rows:send(rt.buffer(1000 + seed):freeze()) end, random(100))
  rows:recv()
end

-- Its scope is killed, cleared or merely dropped.
local function visit()
  visits = visits + 1
  local player = world:scope { name = "player " .. visits }
  local enemy = player:scope()
  enemy:spawn({ segment = ({ "update", "lazy", "late" })[random(3)] }, fight, enemy, { x = 0 })
  player:connect(alarm, function() player:after({ key = visits % 3 }, 1, type, 0) end)
  player:every(2, function() return random() < 0.2 and rt.stop end)
  rt.after(random(), error, "planned", 0):on_end(function() end)
  if visits % 7 == 0 then watch_cutscene() end
  if visits % 50 == 0 then build_map() end
  rt.wait(10 * random())
  if visits % 2 == 0 then player:kill() else player:clear() end
  rt.scope():set_time_scale(2)
end

local function relay()
  rt.wait(1)
  rt.spawn(relay)
end

world:spawn(relay)
world:every(1, function() rt.spawn(visit) end)
world:every(7, alarm.fire, alarm)
world:spawn(function()
  while chat:recv() do rt.wait(random()) end
end)

local function resident_kilobytes()
  local status <close> = io.open("/proc/self/status")
  return status and status:read("a"):match("VmRSS:%s*(%d+)") or "?"
end

local settled
for hour = 1, hours do
  rt.wait(rt.beat(3600))
  collectgarbage()
  collectgarbage()
  local bytes = rt.stats().bytes
  print(("hour %2d: %6d visits, %7d bytes in use, %s kB resident"):format(hour, visits, bytes, resident_kilobytes()))
  if hour == 2 then settled = bytes end
  assert(not settled or bytes < 1.25 * settled, "the memory has grown")
end
assert(visits >= 3599 * hours, "the load stopped")
rt.quit()
