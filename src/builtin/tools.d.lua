---@meta _
-- What each built-in part gets after `rt`, from src/lua/driver/builtins.c.
-- luacheck: no unused

---@class corort.Tools
local tools = {}

---Runs another part, such as "input.events", afresh, and returns what that returns.
---@param name string
---@return any
function tools.load(name) end

---The same, but runs it only once in a runtime.
---@param name string
---@return any
function tools.require(name) end

---Raises an error at the line of the script that called the part.
---@param message string
function tools.raise(message) end

---Checks a combinator's entries, and puts them in the order in which they start.
---@param entries any
---@param caller string What an error calls the function.
---@return any[] list
---@return table<integer, string>? names By place in the list.
---@return boolean[] is_function
function tools.read_entries(entries, caller) end

---Whether the running task or callback is under the scope.
---@param scope corort.Scope
---@return boolean
function tools.is_inside(scope) end

---Numbers an input event that is about to be delivered.
---@return integer event
function tools.begin_input() end

---As scope:fire, or with no scope signal:fire, but only for those who were listening when the event got its number.
---@param event integer
---@param scope corort.Scope?
---@param signal corort.Signal
---@param ... any
function tools.fire_input(event, scope, signal, ...) end

---Has rt.restore call `exchange()` before it puts the game back, and `exchange(result)` afterwards.
---@param exchange fun(real: table?): table?
function tools.keep_real(exchange) end

---Has rt.reset call `fn`, once all has been killed.
---@param fn fun()
function tools.on_reset(fn) end

---The tables that a module's top level has given to rt.portable, by name.
---@param module string
---@return table<string, table>
function tools.portables_of(module) end

---Has a portable name stand for another table, and still belong to its module.
---@param name string
---@param to table
function tools.move_portable(name, to) end

---@return corort.SaveTools
function tools.for_saves() end

---What the parts of one runtime tell each other.
---@class corort.Common
---@field after_reload fun(succeeded: boolean)[]? Only while a module is being reloaded. The last is called first.

---@return corort.Common
function tools.common() end
