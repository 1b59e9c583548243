---@meta _
-- The private functions that corort.input gets from input.c and events.c.
-- luacheck: no unused

---@class corort.InputTools
local tools = {}

---Returns true if the running task or callback is under the scope.
---@param scope corort.Scope
---@return boolean
function tools.is_inside(scope) end

---Checks an event, and returns its contents. If it is bad, returns nil, the value at fault, and a message in which any
---"%s" stands for that value.
---@param event any
---@return corort.input.EventType?
---@return any time
---@return any has_position Whether it gives an x or a y.
---@return any ... At most three fields, with their defaults, in the order of docs/input.md.
function tools.read_event(event) end

---Returns an event as a new table.
---@param kind corort.input.EventType
---@param time number
---@param ... any Its fields, as from `read_event`.
---@return corort.input.Event
function tools.make_event(kind, time, ...) end

---Numbers an input event that is about to be delivered.
---@return integer event
---@return boolean is_in_frame Whether a task or a pass is running.
function tools.begin_event() end

---Works like scope:fire, or like signal:fire if `scope` is nil. It reaches only the listeners that were there when the
---event got its number.
---@param event integer
---@param scope corort.Scope?
---@param signal corort.Signal
---@param ... any
function tools.fire(event, scope, signal, ...) end

---Makes rt.restore call `exchange()` before it restores the game, and `exchange(result)` afterwards. So does a load,
---which adds the fields `is_load` and `is_fresh` to that result.
---@param exchange fun(real: table?): table?
function tools.keep_real(exchange) end
