-- What corort.durable is on a worker, which runs the top level of each module that a job uses. A top level may define
-- kinds of task, and that has no effect. Anything else is for the main thread.
---@type corort, corort.Tools
local _, tools = ...

local durable = { define = function() end }
for _, name in ipairs { "start", "tasks", "failed", "save", "load", "save_file", "load_file" } do
  durable[name] = tools.refusal("durable." .. name)
end

return durable
