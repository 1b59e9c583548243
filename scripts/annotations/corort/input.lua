---@meta corort.input

---The host chooses the names of keys, buttons and fingers.
---@alias corort.input.Name string|integer

---@alias corort.input.EventType
---| "key_down"
---| "key_up"
---| "press" # key_down, then key_up
---| "button_down"
---| "button_up"
---| "click" # button_down, then button_up
---| "touch_down"
---| "touch_up"
---| "tap" # touch_down, then touch_up

---@class corort.input.Event
---@field type corort.input.EventType
---@field key? corort.input.Name Required for key events.
---@field button? corort.input.Name "left" by default.
---@field finger? corort.input.Name 1 by default.
---@field x? number 0 by default.
---@field y? number 0 by default.
---@field time? number When it happened, in seconds; `rt.unscaled_time()` by default.

---@class corort.input.ScriptedEvent: corort.input.Event
---@field at number Unscaled seconds after the call to `play`.

---@class corort.input.Options
---@field double_tap_window? number The most seconds between the two taps; 0.35.

---Key, button and touch events as things to wait for: `local input = require "corort.input"`.
---@class corort.input
local input = {}

---Delivers one event now.
---@param event corort.input.Event
function input.feed(event) end

---Delivers each event at its time, whether or not the game is paused or slowed.
---@param events corort.input.ScriptedEvent[]
---@return corort.Tween playback Ends with the last event.
function input.play(events) end

---The signal that fires with the key when that key, or any, goes down.
---@param key? corort.input.Name
---@return corort.Signal
function input.press(key) end

---The signal that fires with the key when that key, or any, comes up.
---@param key? corort.input.Name
---@return corort.Signal
function input.release(key) end

---The signal that fires with x, y and the button when that button, or any, goes down.
---@param button? corort.input.Name
---@return corort.Signal
function input.click(button) end

---The signal that fires with x and y when a finger goes down.
---@return corort.Signal
function input.tap() end

---The signal that fires with x and y at the second tap of a double tap.
---@return corort.Signal
function input.double_tap() end

---The signal that fires with every event, its defaults filled in.
---@return corort.Signal
function input.event() end

---True while the key is held.
---@param key corort.input.Name
---@return boolean
function input.is_down(key) end

---True and the position from a double tap until the end of its frame, otherwise false.
---@return boolean happened
---@return number? x
---@return number? y
function input.double_tapped() end

---Changes the library's settings.
---@param options corort.input.Options
function input.configure(options) end

return input
