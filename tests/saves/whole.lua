-- A game with one of everything that a save can hold. whole_N_luaS.save is this game in format N, from
--   corort --fast --seed 1 --frames 20 --save FILE whole.lua
-- Every release must load those, so neither they nor this file may change.
local rt, input, durable = require "corort", require "corort.input", require "corort.durable"

local function say(...)
  local words = table.pack(...)
  for i = 1, words.n do
    words[i] = math.type(words[i]) == "float" and ("%.6f"):format(words[i]) or tostring(words[i])
  end
  print(("frame %d: %s"):format(math.floor(rt.unscaled_time() * 60 + 0.5), table.concat(words, " ")))
end

local Point = {}
rt.portable("Point", Point, {
  pack = function(point) return point.x end,
  unpack = function(x) return setmetatable({ x = x }, Point) end,
})
local settings = rt.exempt("settings", { volume = 3 })
local box, point, buffer = { x = 0, y = 0, z = 0, color = { 0, 0 } }, setmetatable({ x = 4 }, Point), rt.buffer "bytes"
local bell, queue, promise, permits = rt.signal { name = "bell" }, rt.channel(1), rt.promise(), rt.semaphore(1)
local weak, heard = setmetatable({ [box] = "weak" }, { __mode = "k" }), bell:listen()
local failed = rt.spawn(function() rt.wait() error("oops", 0) end)
local counter = load "local n = 0 return function() n = n + 1 return n end"()
rt.on_error(function(report) say("reported", report.error) end)

for _, segment in ipairs { "fixed", "update", "lazy", "late", "end_of_frame" } do
  rt.spawn({ segment = segment }, function() say(segment, rt.wait(rt.frames(25)), rt.time()) end)
end
local far = rt.when(function() return box.x > 6 end)
for _, x in ipairs { 0.41, rt.beat(0.42), rt.real_seconds(0.43), far, bell, promise } do
  rt.spawn(function() say("woken", rt.wait(x)) end)
end
for i = 1, 3 do
  rt.spawn(function()
    local _ <close> = permits:acquire()
    queue:send(i)
  end)
end

local slow = rt.group "slow"
slow:set_time_scale(0.5)
local hold = slow:hold(0.9)
slow:every(0.1, function() say("tick", counter(), math.random(1000)) end)
rt.service "weather":after(0.5, say, "rain")
rt.tween(box, 0.6, { x = 10, color = { 1, 2 } }, { ease = "in_quad", on_update = function() box.z = box.z + 1 end })
rt.sequence { 0.1, { box, 0.4, { y = 1 } }, function() say "sequence" end }
local lamp = { x = 0, glow = 0 }
rt.spring(lamp, { x = 5 }, { damping = 0.5 })
rt.sequence { { steps = { { lamp, 0.13, { glow = 1 } }, function() say("blink", lamp.x) end }, loops = 4 } }
bell:connect(function(word) say("rang", word) end)
input.play { { at = 0.1, type = "key_down", key = "a" }, { at = 0.5, type = "key_up", key = "a" } }
durable.define("errand", function(run) run:wait("away", 0.55) run:step("back", say, "errand") end)
durable.start "errand"

rt.spawn(function() say("race", rt.wait(rt.race { bell = bell, late = 9 })) end)
rt.spawn(function() say("all", #rt.wait(rt.all { 0.1, rt.timeout(0.45, rt.signal()) })) end)
rt.spawn(function(...)
  rt.finally(say)
  local letters = coroutine.wrap(function() for letter in ("abc"):gmatch "." do coroutine.yield(letter) end end)
  for key in pairs { only = true } do
    for _ = 1, 3 do say(key, letters(), xpcall(rt.wait, say, 0.15), select("#", ...)) end
  end
end, 1, nil)

rt.wait(rt.frames(21))
say(input.is_down "a", hold:is_active(), failed:join())
rt.wait(0.3)
bell:fire "ding"
promise:resolve(1, nil, "three")
say(queue:recv(), queue:recv(), queue:recv(), heard:recv(), weak[box], point.x, #buffer, settings.volume)
say(box.x, box.y, box.z, box.color[2], input.is_down "a", rt.wait(0.1))
rt.quit()
