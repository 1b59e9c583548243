-- corort.input: key, pointer, touch and gamepad events as things to wait for. See docs/input.md.
--
--   input.feed { type = "button_down", button = "left", x = 40, y = 25 }   -- the host
--   local x, y = rt.wait(input.click())                                    -- a task
--
-- Every wait is a plain signal and nothing polls, so the library costs nothing between events.
---@type corort, corort.Tools, corort.InputTools
local rt, tools, input_tools = ...

local events = tools.load "input.events"
local double_taps = tools.load "input.double_taps"
local describe, is_name, is_finite = events.describe, events.is_name, events.is_finite

local input = {}

-- The service is unscaled and outside rt.root, so input goes on while the game is slowed, paused or cleared.
local service = rt.service("corort.input", { unscaled = true })

local TOLERANCE = 1e-6 -- The runtime has the same tolerance for deadlines.

-- Who has fed an event: input.play, a script inside a frame, or the host between frames.
local PLAY, SCRIPT, HOST, FEEDERS = 0, 1, 2, 3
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

---The signals of one kind of event: one for any key, button or axis, and one for each that was asked for by name.
---@class corort.input.Family
---@field any corort.Signal
---@field named table<corort.input.Name, corort.Signal>

---@type table<string, corort.input.Family>
local families = {}
for _, name in ipairs { "press", "release", "click", "axis" } do
  local family = { any = rt.signal { name = "input." .. name }, named = {} }
  families[name] = family
  input[name] = function(which)
    if which == nil then return family.any end
    if not is_name(which) then
      tools.raise(("input.%s: expected a string, an integer or nothing, got %s"):format(name, describe(which)))
    end
    family.named[which] = family.named[which] or rt.signal { name = ("input.%s %s"):format(name, which) }
    return family.named[which]
  end
end

---@type table<string, corort.Signal>
local signals = {}
for _, name in ipairs { "tap", "double_tap", "move", "wheel", "text", "event" } do
  local signal = rt.signal { name = "input." .. name }
  signals[name] = signal
  input[name] = function() return signal end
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

---The listeners that get one event: those that were listening when it was fed, and are inside `scope` if that is set.
---@class corort.input.Audience
---@field scope corort.Scope?
---@field event integer

---@param audience corort.input.Audience
---@param signal corort.Signal
---@param ... any
local function fire(audience, signal, ...)
  input_tools.fire(audience.event, audience.scope, signal, ...)
end

---@param audience corort.input.Audience
---@param family corort.input.Family
---@param name corort.input.Name
---@param ... any
local function announce(audience, family, name, ...)
  if family.named[name] then fire(audience, family.named[name], ...) end
  fire(audience, family.any, ...)
end

---Returns the number of the current frame. Returns nil between frames, and in a fixed pass, which counts steps.
---@return integer?
local function current_frame()
  local segment = rt.segment()
  return segment and segment ~= "fixed" and rt.frame_count() or nil
end

---@param audience corort.input.Audience
---@param touch corort.input.Touch?
local function announce_double_tap(audience, touch)
  if not touch then return end
  -- The double tap is never cleared, because that would race with the tasks of the last pass. It only goes out of date.
  local double_tap = { x = touch.x, y = touch.y, frame = current_frame(), scope = audience.scope }
  latest_double_tap = double_tap
  if not double_tap.frame then
    service:defer({ segment = "update", name = "double tap" }, function() double_tap.frame = current_frame() end)
  end
  fire(audience, signals.double_tap, touch.x, touch.y)
end

---@param names table<corort.input.Name, integer>
---@param name corort.input.Name
local function hold(names, name)
  holds_so_far = holds_so_far + FEEDERS
  names[name] = names[name] or holds_so_far + feeder
end

---The handler of each type of event. A handler gets an event that has been checked and has its defaults.
---@type table<corort.input.EventType, fun(event: table, audience: corort.input.Audience)>
local handlers = {}

function handlers.key_down(event, audience)
  if held.key[event.key] then return end -- This ignores the keyboard's auto-repeat.
  hold(held.key, event.key)
  announce(audience, families.press, event.key, event.key)
end

function handlers.key_up(event, audience)
  if not held.key[event.key] then return end
  held.key[event.key] = nil
  announce(audience, families.release, event.key, event.key)
end

function handlers.button_down(event, audience)
  hold(held.button, event.button)
  announce(audience, families.click, event.button, event.x, event.y, event.button)
end

function handlers.button_up(event)
  held.button[event.button] = nil
end

function handlers.touch_down(event, audience)
  held.finger[event.finger] = nil
  local double_tap = double_taps.touch_down(event, next(held.finger) == nil)
  hold(held.finger, event.finger)
  fire(audience, signals.tap, event.x, event.y)
  announce_double_tap(audience, double_tap)
end

function handlers.touch_up(event, audience)
  held.finger[event.finger] = nil
  announce_double_tap(audience, double_taps.touch_up(event.finger))
end

function handlers.move(event, audience)
  fire(audience, signals.move, event.x, event.y)
end

function handlers.wheel(event, audience)
  fire(audience, signals.wheel, event.dx, event.dy)
end

function handlers.text(event, audience)
  fire(audience, signals.text, event.text)
end

function handlers.axis(event, audience)
  axis_values[event.axis] = event.value
  if event.value == 0 then held.axis[event.axis] = nil else hold(held.axis, event.axis) end
  announce(audience, families.axis, event.axis, event.axis, event.value)
end

---@param steps corort.input.Steps
---@param by integer
local function deliver(steps, by)
  -- The audience is chosen once, so that a key which opens or closes a menu does not reach both the menu and the game.
  local audience = { scope = find_captor(), event = input_tools.begin_event() }
  if steps.placed then pointer_x, pointer_y, pointer_feeder = steps[1].x, steps[1].y, by end
  for _, step in ipairs(steps) do
    feeder = by
    handlers[step.type](step, audience)
    fire(audience, signals.event, step)
  end
end

---@param event corort.input.Event
function input.feed(event)
  local problem = events.find_problem(event)
  if problem then tools.raise("input.feed: " .. problem) end
  deliver(events.expand(event, rt.unscaled_time()), (rt.segment() or rt.current()) and SCRIPT or HOST)
end

---@param list corort.input.ScriptedEvent[]
---@return corort.Tween
function input.play(list)
  if type(list) ~= "table" or (list[1] == nil and next(list) ~= nil) then
    tools.raise 'input.play: expected a list of events, such as { { at = 1, type = "click" } }'
  end
  local start, queue = rt.unscaled_time(), {}
  for i, event in ipairs(list) do
    local problem = events.find_problem(event)
    if not problem and not (is_finite(event.at) and event.at >= 0) then
      problem = "at must be the seconds from now, 0 or more, got " .. describe(event.at)
    end
    if problem then tools.raise(("input.play: event %d: %s"):format(i, problem)) end
    queue[i] = { at = event.at, order = i, steps = events.expand(event, start + event.at) }
  end
  table.sort(queue, function(a, b) return a.at < b.at or (a.at == b.at and a.order < b.order) end)

  local delivered, playback = 0, nil
  local function deliver_due(playhead)
    while delivered < #queue and queue[delivered + 1].at <= playhead.time + TOLERANCE do
      if playback and playback:status() == "cancelled" then return end
      delivered = delivered + 1
      deliver(queue[delivered].steps, PLAY)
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
  for i = #captures, 1, -1 do
    if not captures[i].handle:is_active() then table.remove(captures, i) end
  end
  -- A hold with a scale of 1 changes nothing, but it belongs to the caller and ends with the scope.
  local handle = scope:hold(1)
  captures[#captures + 1] = { handle = handle, scope = scope }
  return handle
end

---@param key corort.input.Name
---@return boolean
function input.is_down(key)
  if not is_name(key) then tools.raise("input.is_down: expected a string or an integer, got " .. describe(key)) end
  return held.key[key] ~= nil and caller_hears(find_captor())
end

---@param axis corort.input.Name
---@return number
function input.value(axis)
  if not is_name(axis) then tools.raise("input.value: expected a string or an integer, got " .. describe(axis)) end
  return caller_hears(find_captor()) and axis_values[axis] or 0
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
