---@meta corort.input

---The host chooses the names of keys, buttons, fingers and axes.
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
---| "move"
---| "wheel"
---| "text"
---| "axis"

---@class corort.input.Event
---@field type corort.input.EventType
---@field key? corort.input.Name Required for key events.
---@field button? corort.input.Name "left" by default.
---@field finger? corort.input.Name 1 by default.
---@field x? number 0 by default.
---@field y? number 0 by default.
---@field dx? number Of the wheel; 0 by default.
---@field dy? number Of the wheel; 0 by default.
---@field text? string Required for a text event.
---@field axis? corort.input.Name Required for an axis event.
---@field value? number Required for an axis event.
---@field time? number When it happened, in seconds; `rt.unscaled_time()` by default.

---@class corort.input.ScriptedEvent: corort.input.Event
---@field at number Unscaled seconds after the call to `play`.

---@class corort.input.Options
---@field double_tap_window? number The most seconds between the two taps; 0.35.
---@field double_tap_distance? number|false The most distance between them; none.
---@field double_tap_on? "down"|"up" With "up", the default, a tap and then a pinch is no double tap.

---Key, pointer, touch and gamepad events as things to wait for: `local input = require "corort.input"`.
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
---@nodiscard
function input.press(key) end

---The signal that fires with the key when that key, or any, comes up.
---@param key? corort.input.Name
---@return corort.Signal
---@nodiscard
function input.release(key) end

---The signal that fires with x, y and the button when that button, or any, goes down.
---@param button? corort.input.Name
---@return corort.Signal
---@nodiscard
function input.click(button) end

---The signal that fires with x and y when a finger goes down.
---@return corort.Signal
---@nodiscard
function input.tap() end

---The signal that fires with x and y at the second tap of a double tap.
---@return corort.Signal
---@nodiscard
function input.double_tap() end

---The signal that fires with x and y when the pointer moves.
---@return corort.Signal
---@nodiscard
function input.move() end

---The signal that fires with dx and dy when the wheel turns.
---@return corort.Signal
---@nodiscard
function input.wheel() end

---The signal that fires with text as it is typed.
---@return corort.Signal
---@nodiscard
function input.text() end

---The signal that fires with the axis and its value when that axis, or any, is given one.
---@param axis? corort.input.Name
---@return corort.Signal
---@nodiscard
function input.axis(axis) end

---The signal that fires with every event, its defaults filled in.
---@return corort.Signal
---@nodiscard
function input.event() end

---True while the key is held.
---@param key corort.input.Name
---@return boolean
---@nodiscard
function input.is_down(key) end

---The axis's last value, or 0.
---@param axis corort.input.Name
---@return number
---@nodiscard
function input.value(axis) end

---Where the pointer was last.
---@return number x
---@return number y
---@nodiscard
function input.position() end

---Releases all that is down and centres every axis, as after a loss of focus.
function input.reset() end

---Lets only that scope hear input, until the handle or the scope is killed. The newest capture wins.
---@param scope corort.Scope
---@return corort.Handle
function input.capture(scope) end

---True and the position from a double tap until the end of its frame, otherwise false.
---@return boolean happened
---@return number? x
---@return number? y
---@nodiscard
function input.double_tapped() end

---Changes the library's settings.
---@param options corort.input.Options
function input.configure(options) end

return input
