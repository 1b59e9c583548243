local rt, same = ...

local sources = { inner = "return 2", wrapped = "return 40 + require 'inner'" }
table.insert(package.searchers, 2, function(name)
  if name == "wrapped" then return function(_, source) return assert(load(source))() end, sources[name] end
  return sources[name] and assert(load(sources[name], "=" .. name))
end)
same(rt.wait(rt.work(function() return (require "wrapped") end)), 42)

local sandbox = setmetatable({ BASE = 1 }, { __index = function(_, name) return _G[name] end })
local job = assert(load([[
  function get(name) return _ENV[name] end
  return function() return math.abs(BASE) + get "BASE" end]], "=script", "t", sandbox))()
same(rt.wait(rt.work(job)), 2)
