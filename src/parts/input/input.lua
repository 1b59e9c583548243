-- corort.input: key, pointer, touch and gamepad events as things to wait for. See docs/input.md.
--
--   input.feed { type = "button_down", button = "left", x = 40, y = 25 }   -- the host
--   local x, y = rt.wait(input.click())                                    -- a task
--
-- Every wait is a plain signal and nothing polls, so the library costs nothing between events.
---@type corort, corort.Tools, corort.InputTools
local rt, tools, input_tools = ...

local double_taps = tools.load "input.double_taps"
local read_event, make_event = input_tools.read_event, input_tools.make_event
local begin_event, fire = input_tools.begin_event, input_tools.fire
local type = type

local input = {}

-- The service is unscaled and outside rt.root, so input goes on while the game is slowed, paused or cleared.
local service = rt.service("corort.input", { unscaled = true })

local TOLERANCE = 1e-6 -- The runtime has the same tolerance for deadlines.

-- Who has fed an event: input.play, a script inside a frame, or the host between frames.
local PLAY <const> = 0
local SCRIPT <const> = 1
local HOST <const> = 2
local FEEDERS <const> = 3
local feeder, pointer_feeder = HOST, PLAY

---Everything that is down or off centre, by name. The numbers give the order in which they went down, and modulo
---FEEDERS who put them down.
---@type table<"key"|"button"|"finger"|"axis", table<corort.input.Name, integer>>
local held = { key = {}, button = {}, finger = {}, axis = {} }
local holds_so_far = 0
---@type table<corort.input.Name, number>
local axis_values = {}
---@type number, number
local pointer_x, pointer_y = 0, 0
---The latest double tap. If it comes before its frame's update pass, `frame` is set in that pass.
---@type { x: number, y: number, frame: integer?, scope: corort.Scope? }?
local latest_double_tap
---The captures, oldest first. Some of them may have ended.
---@type { handle: corort.Handle, scope: corort.Scope }[]
local captures = {}
local captures_after_pruning = 0

---@param value any
---@return boolean
local function is_finite(value)
  return type(value) == "number" and value > -math.huge and value < math.huge
end

---@param value any
---@return string
local function describe(value)
  if type(value) == "string" then return ("%q"):format(value) end
  if value == nil or type(value) == "number" then return tostring(value) end
  return "a " .. type(value)
end

---Returns the message for an event that `read_event` has refused, given its other two results.
---@param culprit any
---@param pattern string
---@return string
local function explain(culprit, pattern)
  return pattern:format(describe(culprit))
end

---@param name any
---@param caller string
---@param expected string?
local function check_name(name, caller, expected)
  if type(name) == "string" or math.type(name) == "integer" then return end
  tools.raise(("input.%s: expected %s, got %s"):format(caller, expected or "a string or an integer", describe(name)))
end

---The signals of one kind of event: one for any key, button or axis, and one for each that was asked for by name.
---@class corort.input.Family
---@field any corort.Signal
---@field named table<corort.input.Name, corort.Signal>

---Adds the function of the module that returns a family's signals.
---@param name string
---@return corort.input.Family
local function new_family(name)
  local family = { any = rt.signal { name = "input." .. name }, named = {} }
  input[name] = function(which)
    if which == nil then return family.any end
    if not family.named[which] then
      check_name(which, name, "a string, an integer or nothing")
      family.named[which] = rt.signal { name = ("input.%s %s"):format(name, which) }
    end
    return family.named[which]
  end
  return family
end

local presses, releases, clicks, axes = new_family "press", new_family "release", new_family "click", new_family "axis"

---@type table<string, corort.Signal>
local signals = {}
for _, name in ipairs { "tap", "double_tap", "move", "wheel", "text" } do
  local signal = rt.signal { name = "input." .. name }
  signals[name] = signal
  input[name] = function() return signal end
end

---This signal is made only when it is asked for, since each of its fires needs a new table.
---@type corort.Signal?
local any_event

---@return corort.Signal
function input.event()
  any_event = any_event or rt.signal { name = "input.event" }
  return any_event
end

---Returns the scope that has captured all input, if there is one.
---@return corort.Scope?
local function find_captor()
  while captures[1] and not captures[#captures].handle:is_active() do captures[#captures] = nil end
  return captures[1] and captures[#captures].scope
end

---@param captor corort.Scope?
---@return boolean
local function caller_hears(captor)
  return not captor or input_tools.is_inside(captor)
end

---Returns the number of the current frame. Returns nil between frames, and in a fixed pass, which counts steps.
---@return integer?
local function current_frame()
  local segment = rt.segment()
  return segment and segment ~= "fixed" and rt.frame_count() or nil
end

---@param number integer
---@param scope corort.Scope?
---@param touch corort.input.Touch?
local function announce_double_tap(number, scope, touch)
  if not touch then return end
  -- The double tap is never cleared, because that would race with the tasks of the last pass. It only goes out of date.
  local double_tap = { x = touch.x, y = touch.y, frame = current_frame(), scope = scope }
  latest_double_tap = double_tap
  if not double_tap.frame then
    service:defer({ segment = "update", name = "double tap" }, function() double_tap.frame = current_frame() end)
  end
  fire(number, scope, signals.double_tap, touch.x, touch.y)
end

---@param names table<corort.input.Name, integer>
---@param name corort.input.Name
local function hold(names, name)
  holds_so_far = holds_so_far + FEEDERS
  names[name] = names[name] or holds_so_far + feeder
end

---The handler of each type of event. It gets the values of the event's three fields, and then its time if it has one.
---The event reaches those who were listening when it got its `number`, and are inside `scope` if that is set.
---@type table<corort.input.EventType, fun(number: integer, scope: corort.Scope?, ...: any)>
local handlers = {}

function handlers.key_down(number, scope, key)
  local keys = held.key
  if keys[key] then return end -- This ignores the keyboard's auto-repeat.
  hold(keys, key)
  if presses.named[key] then fire(number, scope, presses.named[key], key) end
  fire(number, scope, presses.any, key)
end

function handlers.key_up(number, scope, key)
  local keys = held.key
  if not keys[key] then return end
  keys[key] = nil
  if releases.named[key] then fire(number, scope, releases.named[key], key) end
  fire(number, scope, releases.any, key)
end

function handlers.button_down(number, scope, button, x, y)
  hold(held.button, button)
  if clicks.named[button] then fire(number, scope, clicks.named[button], x, y, button) end
  fire(number, scope, clicks.any, x, y, button)
end

function handlers.button_up(_, _, button)
  held.button[button] = nil
end

function handlers.touch_down(number, scope, finger, x, y, time)
  held.finger[finger] = nil
  local touch = { finger = finger, x = x, y = y, time = time or rt.unscaled_time() }
  local double_tap = double_taps.touch_down(touch, next(held.finger) == nil)
  hold(held.finger, finger)
  fire(number, scope, signals.tap, x, y)
  announce_double_tap(number, scope, double_tap)
end

function handlers.touch_up(number, scope, finger)
  held.finger[finger] = nil
  announce_double_tap(number, scope, double_taps.touch_up(finger))
end

function handlers.move(number, scope, x, y)
  pointer_x, pointer_y, pointer_feeder = x, y, feeder
  fire(number, scope, signals.move, x, y)
end

function handlers.wheel(number, scope, dx, dy)
  fire(number, scope, signals.wheel, dx, dy)
end

function handlers.text(number, scope, text)
  fire(number, scope, signals.text, text)
end

function handlers.axis(number, scope, axis, value)
  axis_values[axis] = value
  if value == 0 then held.axis[axis] = nil else hold(held.axis, axis) end
  if axes.named[axis] then fire(number, scope, axes.named[axis], axis, value) end
  fire(number, scope, axes.any, axis, value)
end

---These types stand for a down and an up event, to keep scripted lists short.
local DOWN_OF = { press = "key_down", click = "button_down", tap = "touch_down" }
local UP_AFTER = { key_down = "key_up", button_down = "button_up", touch_down = "touch_up" }

local PLAYBACK = {}

---@param event corort.input.Event
---@param source any This is PLAYBACK for an event of input.play.
local function feed(event, source)
  local kind, time, has_position, first, second, third = read_event(event)
  if not kind then return tools.raise("input.feed: " .. explain(time, has_position)) end
  -- The scope is chosen once, so that a key which opens or closes a menu does not reach both the menu and the game.
  local scope, number, is_in_frame = captures[1] and find_captor(), begin_event()
  local by = source == PLAYBACK and PLAY or is_in_frame and SCRIPT or HOST
  -- Only buttons and touches have three fields, of which the last two are x and y.
  if third and has_position then pointer_x, pointer_y, pointer_feeder = second, third, by end
  local step = DOWN_OF[kind] or kind
  repeat
    feeder = by
    handlers[step](number, scope, first, second, third, time)
    if any_event then
      fire(number, scope, any_event, make_event(step, time or rt.unscaled_time(), first, second, third))
    end
    if step == kind then break end
    step = UP_AFTER[step]
  until not step
end
input.feed = feed

---@param list corort.input.ScriptedEvent[]
---@return corort.Tween
function input.play(list)
  if type(list) ~= "table" or (list[1] == nil and next(list) ~= nil) then
    tools.raise 'input.play: expected a list of events, such as { { at = 1, type = "click" } }'
  end
  local start, queue = rt.unscaled_time(), {}
  for i, event in ipairs(list) do
    local kind, time, has_position, first, second, third = read_event(event)
    local problem = not kind and explain(time, has_position) or nil
    if not problem and not (is_finite(event.at) and event.at >= 0) then
      problem = "at must be the seconds from now, 0 or more, got " .. describe(event.at)
    end
    if problem then tools.raise(("input.play: event %d: %s"):format(i, problem)) end
    local copy = make_event(kind --[[@as string]], time or start + event.at, first, second, third)
    if not has_position then copy.x, copy.y = nil, nil end
    queue[i] = { at = event.at, order = i, event = copy }
  end
  table.sort(queue, function(a, b) return a.at < b.at or (a.at == b.at and a.order < b.order) end)

  local delivered, playback = 0, nil
  local function deliver_due(playhead)
    while delivered < #queue and queue[delivered + 1].at <= playhead.time + TOLERANCE do
      if playback and playback:status() == "cancelled" then return end
      delivered = delivered + 1
      feed(queue[delivered].event, PLAYBACK)
    end
  end

  -- This uses a tween because tweens move first in a pass, so a task that polls sees each event in the event's own
  -- frame.
  local length = #queue > 0 and queue[#queue].at or 0
  playback = service:tween({ time = 0 }, length, { time = length },
    { name = "scripted input", segment = "update", on_update = deliver_due })
  return playback
end

local RELEASES = { key = "key_up", button = "button_up", finger = "touch_up", axis = "axis" }

function input.reset()
  double_taps.forget()
  local found = {}
  for field, names in pairs(held) do
    for name, order in pairs(names) do found[#found + 1] = { field = field, name = name, order = order } end
  end
  table.sort(found, function(a, b) return a.order < b.order end)
  for _, one in ipairs(found) do
    if held[one.field][one.name] == one.order then -- A listener may have released it meanwhile.
      input.feed { type = RELEASES[one.field], [one.field] = one.name, value = 0, x = pointer_x, y = pointer_y }
    end
  end
end

---@param scope corort.Scope
---@return corort.Handle
function input.capture(scope)
  if getmetatable(scope) ~= getmetatable(rt.root) then
    tools.raise("input.capture: expected a scope, got " .. describe(scope))
  end
  if #captures > 2 * captures_after_pruning then
    local active = {}
    for _, capture in ipairs(captures) do
      if capture.handle:is_active() then active[#active + 1] = capture end
    end
    captures, captures_after_pruning = active, #active
  end
  -- A hold with a scale of 1 changes nothing, but it belongs to the caller and ends with the scope.
  local handle = scope:hold(1)
  captures[#captures + 1] = { handle = handle, scope = scope }
  return handle
end

---@param key corort.input.Name
---@return boolean
function input.is_down(key)
  if held.key[key] then return not captures[1] or caller_hears(find_captor()) end
  if type(key) ~= "string" then check_name(key, "is_down") end
  return false
end

---@param axis corort.input.Name
---@return number
function input.value(axis)
  if not axis_values[axis] then check_name(axis, "value") end
  return (not captures[1] or caller_hears(find_captor())) and axis_values[axis] or 0
end

---@return number x
---@return number y
function input.position()
  return pointer_x, pointer_y
end

---@return boolean happened
---@return number? x
---@return number? y
function input.double_tapped()
  local tap = latest_double_tap
  if not tap or (tap.frame and tap.frame ~= current_frame()) or not caller_hears(tap.scope) then return false end
  return true, tap.x, tap.y
end

---@param name string
---@param expected string
---@param value any
local function refuse_setting(name, expected, value)
  tools.raise(("input.configure: %s must be %s, got %s"):format(name, expected, describe(value)))
end

---Nothing changes unless every setting is valid.
---@param options corort.input.Options
function input.configure(options)
  if type(options) ~= "table" then tools.raise("input.configure: expected a table, got " .. describe(options)) end
  local window, distance, on = double_taps.window, double_taps.distance, double_taps.on
  for name, value in pairs(options) do
    if name == "double_tap_window" then
      if not is_finite(value) or value < 0 then refuse_setting(name, "seconds, 0 or more", value) end
      window = value
    elseif name == "double_tap_distance" then
      distance = value or math.huge
      if distance ~= math.huge and (not is_finite(distance) or distance < 0) then
        refuse_setting(name, "a number, 0 or more, or false", value)
      end
    elseif name == "double_tap_on" then
      if value ~= "down" and value ~= "up" then refuse_setting(name, '"down" or "up"', value) end
      on = value
    else
      tools.raise(("input.configure: unknown option %s (known: double_tap_window, double_tap_distance, double_tap_on)")
        :format(describe(name)))
    end
  end
  double_taps.window, double_taps.distance, double_taps.on = window, distance, on
end

---A load keeps what the saved game had played, and takes the rest from the running one. What a script has fed is real,
---unless the running game was started only in order to load.
---@param real table
local function merge_real(real)
  local real_held, real_count, real_axes, real_x, real_y, real_pointer_feeder = table.unpack(real)
  local first_real = real.is_fresh and HOST or SCRIPT
  for field, names in pairs(held) do
    for name, order in pairs(names) do
      if order % FEEDERS >= first_real then names[name] = nil end
      if field == "axis" and not names[name] then axis_values[name] = 0 end
    end
    for name, order in pairs(real_held[field]) do
      if order % FEEDERS >= first_real then names[name] = holds_so_far + order end
      if field == "axis" and order % FEEDERS >= first_real then axis_values[name] = real_axes[name] end
    end
  end
  holds_so_far = holds_so_far + real_count
  if real_pointer_feeder >= first_real then
    pointer_x, pointer_y, pointer_feeder = real_x, real_y, real_pointer_feeder
  end
end

-- Neither a restore nor a load moves the player's fingers, so this state is kept across them.
input_tools.keep_real(function(real)
  if not real then return { held, holds_so_far, axis_values, pointer_x, pointer_y, pointer_feeder } end
  if real.is_load then return merge_real(real) end
  held, holds_so_far, axis_values, pointer_x, pointer_y, pointer_feeder = table.unpack(real)
end)

local first_window, first_distance, first_on = double_taps.window, double_taps.distance, double_taps.on

tools.on_reset(function()
  held, axis_values, captures = { key = {}, button = {}, finger = {}, axis = {} }, {}, {}
  pointer_x, pointer_y, latest_double_tap = 0, 0, nil
  double_taps.forget()
  double_taps.window, double_taps.distance, double_taps.on = first_window, first_distance, first_on
  rt.service("corort.input", { unscaled = true })
end)

return input
