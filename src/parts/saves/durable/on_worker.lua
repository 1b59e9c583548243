-- The version of corort.durable for workers. A worker runs the top level of each module that a job uses, so `define` is
-- accepted and does nothing. The other functions raise, because they need the main thread.
---@type corort, corort.Tools
local _, tools = ...

local durable = { define = function() end }
for _, name in ipairs { "start", "tasks", "failed", "save", "load", "save_file", "load_file" } do
  durable[name] = tools.refusal("durable." .. name)
end

return durable
