-- Decides whether the model can produce a log. Where more than one order is allowed the model asks which to take,
-- and the answers are searched depth first, so the runtime's own choice is never written into the model.
local new_model = require "model"
local play = require "stage"

local MOST_ATTEMPTS, LINES_SHOWN = 2000, 25

local function do_nothing() end

-- Follows `choices` and then takes first options, which it adds. Returns the first difference, if there is one.
local function attempt(frames, expected, choices)
  local asked, matched, difference = 0, 0, nil
  local rt, step = new_model(function(options)
    if difference then return 1 end
    asked = asked + 1
    choices[asked] = choices[asked] or { taken = 1, options = options }
    return choices[asked].taken
  end)
  local host = { check = do_nothing, collect = do_nothing }
  function host.step(dt)
    step(dt)
    return difference
  end
  function host.log(line)
    if difference then return end
    if line == expected[matched + 1] then matched = matched + 1 else difference = { at = matched + 1, line = line } end
  end
  play(rt, host, frames)
  return difference or matched < #expected and { at = matched + 1, line = "(the end)" }
end

local function advance(choices)
  while choices[1] and choices[#choices].taken == choices[#choices].options do choices[#choices] = nil end
  if choices[1] then choices[#choices].taken = choices[#choices].taken + 1 end
  return choices[1] ~= nil
end

-- Returns nothing, or a description of the furthest that the model got.
return function(frames, log)
  local choices, furthest = {}, { at = 0 }
  for _ = 1, MOST_ATTEMPTS do
    local difference = attempt(frames, log, choices)
    if not difference then return end
    if difference.at > furthest.at then furthest = difference end
    if not advance(choices) then break end
  end
  local at = furthest.at
  return ("the logs differ at line %d, after\n    %s\nruntime: %s\nmodel:   %s"):format(at,
    table.concat(log, "\n    ", math.max(1, at - LINES_SHOWN), at - 1), log[at] or "(the end)", furthest.line)
end
