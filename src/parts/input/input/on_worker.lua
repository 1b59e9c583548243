-- The version of corort.input for workers. A worker runs the top level of each module that a job uses, so configuring
-- input and connecting to its signals do nothing. Everything else raises, because it needs the main thread.
---@type corort, corort.Tools
local _, tools = ...

local function nothing() end

local input = { configure = nothing }
for _, name in ipairs { "feed", "play", "reset", "capture", "is_down", "value", "position", "double_tapped" } do
  input[name] = tools.refusal("input." .. name)
end
local signal = setmetatable({ connect = nothing }, { __index = tools.refusal "a signal of corort.input" })
for _, name in ipairs { "press", "release", "click", "axis", "tap", "double_tap", "move", "wheel", "text", "event" } do
  input[name] = function() return signal end
end

return input
