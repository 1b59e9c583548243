-- What corort.durable and corort.input are on a worker, which runs the top level of each module that a job uses. What a
-- top level usually does with them is accepted and has no effect. Anything else is for the main thread.
---@type corort, corort.Tools
local _, tools = ...

local function nothing() end

---@param what string
---@return function
local function refusal(what)
  return function() tools.raise(what .. " is for the main thread, and cannot be used in a job") end
end

local durable = { define = nothing }
for _, name in ipairs { "start", "tasks", "failed", "save", "load", "save_file", "load_file" } do
  durable[name] = refusal("durable." .. name)
end

local input = { configure = nothing }
for _, name in ipairs { "feed", "play", "reset", "capture", "is_down", "value", "position", "double_tapped" } do
  input[name] = refusal("input." .. name)
end
local signal = setmetatable({ connect = nothing }, { __index = refusal "a signal of corort.input" })
for _, name in ipairs { "press", "release", "click", "axis", "tap", "double_tap", "move", "wheel", "text", "event" } do
  input[name] = function() return signal end
end

return { durable = durable, input = input }
