---@meta _
-- The private functions that corort.input gets from input.c.
-- luacheck: no unused

---@class corort.InputTools
local tools = {}

---Returns true if the running task or callback is under the scope.
---@param scope corort.Scope
---@return boolean
function tools.is_inside(scope) end

---Numbers an input event that is about to be delivered.
---@return integer event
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
