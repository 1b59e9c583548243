local rt, same = ...

local Box = {}
local function box(data) return setmetatable({ data = data }, Box) end
rt.portable("Box", Box, { pack = function(self) return self.data end, unpack = box })
local inner = box "inner"
local world = { box { inner }, [inner] = 1 }
local back = rt.wait(rt.work(function() return world end))
same(back[back[1].data[1]], 1)

local entity = { x = 0 }
local Proxy = rt.portable("Proxy", { __index = entity, __newindex = entity }, { identity = function() return 1 end })
local function proxy() return debug.setmetatable(select(2, debug.getupvalue((""):gmatch "", 3)), Proxy) end
local nested = rt.tween({ hero = proxy() }, 9, { hero = { x = 1 } })
rt.set_hook(function() end, "l")
rt.wait(rt.tween(proxy(), 0.02, { x = 2 }))
rt.set_hook()
same(nested:status(), "cancelled")
