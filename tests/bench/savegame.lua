-- Saves and loads a whole game. Prints the bytes of the save, the CPU milliseconds of a save and of a load, and those
-- of what it is held against: lua-cjson's encode and decode of the entities, or the spawning of the tasks.
--   corort --fast savegame.lua COUNT entities|tasks
local rt, save = require "corort", require "corort.save"

local count, has_tasks = assert(math.tointeger(arg[1])), arg[2] == "tasks"
local best = rt.exempt("best", { rounds = 0 })

local function start()
  collectgarbage()
  best.started = os.clock()
end

local function stop(name) best[name] = math.min(best[name] or math.huge, (os.clock() - best.started) * 1e3) end

local function patrol(id)
  for lap = 1, 1000 do rt.wait(1000 + id + lap) end
end

local KINDS, world = { "guard", "rat", "chest", "door" }, {}
rt.wait()
start()
for id = 1, count do
  world[id] = has_tasks and rt.spawn(patrol, id) or {
    id = id, kind = KINDS[id % 4 + 1], name = "entity " .. id, hp = id % 100, alive = id % 7 > 0,
    position = { x = id * 0.37, y = id / 3 }, bag = { id % 5, id % 11, id % 13 },
  }
end
if has_tasks then stop "peer" end

for _ = 1, has_tasks and 0 or 3 do
  local cjson = require "cjson"
  start()
  cjson.decode(cjson.encode(world))
  stop "peer"
end

repeat
  start()
  local how, bytes = save.write()
  stop(how)
  if bytes then
    best.bytes = #bytes
    start()
    save.load(bytes)
  end
  best.rounds = best.rounds + 1
until best.rounds == 3
assert(#world == count and rt.stats().tasks == 1 + (has_tasks and count or 0), "the game has changed")
print(best.bytes, best.saved, best.loaded, best.peer)
os.exit(0)
