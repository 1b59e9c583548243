-- Edits one module of a running game. Prints the CPU milliseconds of the reload, and of a full collection.
--   corort --fast reload.lua COUNT entities|rows
local rt, hot = require "corort", require "corort.hot"

local count, has_rows = assert(math.tointeger(arg[1])), arg[2] == "rows"

local TEXT = [[
  local rt = require "corort"
  local Guard, SPEED = { rows = {} }, %d
  Guard.__index = Guard
  for id = 1, %d do Guard.rows[id] = { id = id, cost = id * 10 } end

  function Guard:patrol()
    for lap = 1, 1000 do
      rt.wait(1000)
      self.x = self.x + lap * SPEED + %d
    end
  end

  function Guard.new(id)
    local self = setmetatable({ id = id, x = 0 }, Guard)
    function self.on_hit() self.x = %d end
    self.task = rt.spawn(Guard.patrol, self)
    return self
  end

  return Guard]]

local edits = 0
table.insert(package.searchers, 2, function(name)
  if name == "guard" then return load(TEXT:format(edits, has_rows and count or 0, edits, edits), "@guard.lua") end
end)

local Guard, guards = require "guard", {}
rt.wait()
for id = 1, has_rows and 1 or count do guards[id] = Guard.new(id) end

local function time(fn, ...)
  collectgarbage()
  local started = os.clock()
  assert(fn(...))
  return (os.clock() - started) * 1e3
end

local reload, collection = math.huge, math.huge
for _ = 1, 3 do
  edits = edits + 1
  reload, collection = math.min(reload, time(hot.reload, "guard")), math.min(collection, time(collectgarbage))
end
guards[1].on_hit()
assert(guards[1].x == edits, "the edit had no effect")
print(reload, collection)
os.exit(0)
