-- The types of input event, their fields, and the checks of both.
local events = {}

---@param value any
---@return boolean
function events.is_name(value)
  return type(value) == "string" or math.type(value) == "integer"
end

---@param value any
---@return boolean
function events.is_finite(value)
  return type(value) == "number" and value > -math.huge and value < math.huge
end

---@param value any
---@return string
function events.describe(value)
  if type(value) == "string" then return ("%q"):format(value) end
  if value == nil or type(value) == "number" then return tostring(value) end
  return "a " .. type(value)
end

local NAME = { accepts = events.is_name, words = "a string or an integer" }
local NUMBER = { accepts = events.is_finite, words = "a finite number" }
local TEXT = { accepts = function(value) return type(value) == "string" end, words = "a string" }

---These fields are checked in an event of any type.
local COMMON_FIELDS = {
  { "key", NAME }, { "button", NAME }, { "finger", NAME }, { "x", NUMBER }, { "y", NUMBER }, { "time", NUMBER },
}

---The fields of each type. A field has a name, a kind, and either a default or the words to say when it is missing.
local KEY = { { "key", NAME, needed = 'a key, such as key = "space"' } }
local X, Y = { "x", NUMBER, default = 0 }, { "y", NUMBER, default = 0 }
local BUTTON = { { "button", NAME, default = "left" }, X, Y }
local TOUCH = { { "finger", NAME, default = 1 }, X, Y }

local FIELDS = {
  key_down = KEY, key_up = KEY, press = KEY,
  button_down = BUTTON, button_up = BUTTON, click = BUTTON,
  touch_down = TOUCH, touch_up = TOUCH, tap = TOUCH,
  move = { X, Y },
  wheel = { { "dx", NUMBER, default = 0 }, { "dy", NUMBER, default = 0 } },
  text = { { "text", TEXT, needed = 'its text, such as text = "a"' } },
  axis = {
    { "axis", NAME, needed = 'an axis, such as axis = "left_x"' },
    { "value", NUMBER, needed = "a value, such as value = 0.5" },
  },
}

local KNOWN_TYPES = "key_down, key_up, press, button_down, button_up, click, touch_down, touch_up, tap, "
  .. "move, wheel, text, axis"

---These types stand for a down and an up event, to keep scripted lists short.
local SHORTHANDS = {
  press = { "key_down", "key_up" },
  click = { "button_down", "button_up" },
  tap = { "touch_down", "touch_up" },
}

---@param event table
---@param fields table[]
---@return string? problem
local function check_fields(event, fields)
  for _, field in ipairs(fields) do
    local name, kind = field[1], field[2]
    if event[name] == nil then
      if field.needed then
        return ("%s %s event needs %s"):format(event.type == "axis" and "an" or "a", event.type, field.needed)
      end
    elseif not kind.accepts(event[name]) then
      return ("%s must be %s, got %s"):format(name, kind.words, events.describe(event[name]))
    end
  end
  return nil
end

---@param event any
---@return string? problem
function events.find_problem(event)
  if type(event) ~= "table" then
    return ('expected an event such as { type = "press", key = "space" }, got %s'):format(events.describe(event))
  end
  if not FIELDS[event.type] then
    return ("unknown type %s (known: %s)"):format(events.describe(event.type), KNOWN_TYPES)
  end
  return check_fields(event, FIELDS[event.type]) or check_fields(event, COMMON_FIELDS)
end

---Returns the events that a checked event stands for. `placed` is true if they give the pointer's position. They are
---copies with the defaults filled in, so a host may reuse its table and a listener may keep them.
---@param event corort.input.Event
---@param default_time number
---@return corort.input.Steps
function events.expand(event, default_time)
  local fields = FIELDS[event.type]
  ---@class corort.input.Steps
  ---@field [integer] table
  local steps = { placed = event.type == "move" or fields[2] == X and (event.x or event.y) ~= nil }
  for i, event_type in ipairs(SHORTHANDS[event.type] or { event.type }) do
    local copy = { type = event_type, time = event.time or default_time }
    for _, field in ipairs(fields) do copy[field[1]] = event[field[1]] or field.default end
    steps[i] = copy
  end
  return steps
end

return events
