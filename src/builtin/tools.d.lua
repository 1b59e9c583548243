---@meta _
-- What each built-in file gets after `rt`, from src/lua/driver/builtins.c.
-- luacheck: no unused

---@class corort.Tools
local tools = {}

---Runs another built-in file, such as "input.events", afresh, and returns what that returns.
---@param name string
---@return any
function tools.load(name) end

---The same, but runs it only once in a runtime.
---@param name string
---@return any
function tools.require(name) end

---Raises an error at the line of the script that called the library.
---@param message string
function tools.raise(message) end

---Returns a function that raises, and says that `what` cannot be used in a job.
---@param what string
---@return function
function tools.refusal(what) end

---Checks a combinator's entries, and puts them in the order in which they start.
---@param entries any
---@param caller string What an error calls the function.
---@return any[] list
---@return table<integer, string>? names By place in the list.
---@return boolean[] is_function
function tools.read_entries(entries, caller) end

---Has rt.reset call `fn`, once all has been killed.
---@param fn fun()
function tools.on_reset(fn) end

---What the built-in files of one runtime tell each other.
---@class corort.Common
---@field after_reload fun(succeeded: boolean)[]? Only while a module is being reloaded. The last is called first.

---@return corort.Common
function tools.common() end
