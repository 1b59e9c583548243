-- Tells which touches make a double tap.
local double_taps = {
  window = 0.35,
  distance = math.huge,
  on = "up",
}

local TOLERANCE = 1e-6 -- The runtime has the same tolerance for deadlines.

---@alias corort.input.Touch { finger: corort.input.Name, x: number, y: number, time: number }

---The tap that could start a double tap.
---@type corort.input.Touch?
local first
---The touch that completes a double tap when its finger comes up, unless another finger comes down first.
---@type corort.input.Touch?
local second

---@param touch corort.input.Touch
---@return boolean
local function follows_first(touch)
  if not first then return false end
  local gap, dx, dy = touch.time - first.time, touch.x - first.x + 0.0, touch.y - first.y + 0.0
  return gap >= 0 and gap <= double_taps.window + TOLERANCE and math.sqrt(dx * dx + dy * dy) <= double_taps.distance
end

function double_taps.forget()
  first, second = nil, nil
end

---@param touch corort.input.Touch
---@param alone boolean Whether no other finger is down.
---@return corort.input.Touch? completing
function double_taps.touch_down(touch, alone)
  local is_double = alone and follows_first(touch)
  first = alone and not is_double and touch or nil
  second = is_double and double_taps.on == "up" and touch or nil
  return is_double and not second and touch or nil
end

---@param finger corort.input.Name
---@return corort.input.Touch? completing
function double_taps.touch_up(finger)
  local touch = second
  if not touch or touch.finger ~= finger then return nil end
  second = nil
  return touch
end

return double_taps
