local rt = require "corort"
local durable = require "corort.durable"
local g = require "growth"

local THREADS = { threads = true }

local function echo(...) return ... end

local Box = {}
local function box(data) return setmetatable({ data = data }, Box) end
rt.portable("Box", Box, { pack = function(self) return self.data end, unpack = box })

local id_of = setmetatable({}, { __mode = "k" })
local Proxy = rt.portable("Proxy", { __index = function() return 0 end, __newindex = g.nothing },
                          { identity = function(self) return id_of[self] end })
local function proxy(id)
  local userdata = debug.setmetatable(select(2, debug.getupvalue((""):gmatch "", 3)), Proxy)
  id_of[userdata] = id
  return userdata
end

g.act("tweens on the proxies of a new entity", function(_, i)
  local id = i % 2 == 0 and {} or "entity " .. i
  rt.tween({ proxy(id) }, 1e6, { { x = 1 } })
  rt.tween(proxy(id), 1e6, { x = 1 })
  rt.kill_tweens(proxy(id))
end)
g.thing("a tween on a proxy", function() rt.tween(proxy {}, 1e6, { x = 1 }, { delay = 1e6 }) end)

g.act("a hook that is set and removed", { only = "memory" }, function()
  rt.set_hook(function() end, "l")
  rt.after(0, g.nothing):finish()
  rt.set_hook()
end)

g.act("a job from a new sandbox, with a packed value", THREADS, function(_, i)
  local sandbox = setmetatable({ item = box(i) }, { __index = _G })
  rt.wait(rt.work(load("return item", "=script", "t", sandbox)))
end)
g.act("a job that has the game search in vain", { threads = true, only = "memory" }, function()
  rt.wait(rt.work(pcall, require, "nowhere"))
end)

local function crowd_of_boxes(n)
  local shared, all = box "shared", {}
  for i = 1, n do all[box { shared }] = i end
  return all
end

g.scene("many packed values in a save", { size = 100 }, function(n) durable.load(durable.save(crowd_of_boxes(n))) end)
g.scene("many packed values in a job", { size = 100, threads = true }, function(n)
  rt.wait(rt.work(echo, crowd_of_boxes(n)))
end)
