---@meta _
-- The private tools that each built-in file gets after `rt`. src/lua/driver/builtins.c implements them.
-- luacheck: no unused

---@class corort.Tools
local tools = {}

---Runs another built-in file, such as "input.double_taps", and returns its result. Each call runs the file again.
---@param name string
---@return any
function tools.load(name) end

---Works like tools.load, but runs each file only once in a runtime.
---@param name string
---@return any
function tools.require(name) end

---Raises an error at the line of the script that called the library.
---@param message string
function tools.raise(message) end

---Returns a function that raises an error saying that `what` cannot be used in a job.
---@param what string
---@return function
function tools.refusal(what) end

---Checks a combinator's entries, and puts them in the order in which they start.
---@param entries any
---@param caller string The function's name, for error messages.
---@return any[] list
---@return table<integer, string>? names The entries' names, by index in the list.
---@return boolean[] is_function
function tools.read_entries(entries, caller) end

---Returns the combinator that runs a task as an entry, or the Lua task that owns a combinator, unless that has ended.
---@param handle corort.Handle
---@return corort.Handle?
function tools.heir_of(handle) end

---Registers `fn`, which rt.reset calls after it has killed everything.
---@param fn fun()
function tools.on_reset(fn) end

---The state that the built-in files of one runtime share.
---@class corort.Common
---@field exempt corort.Exempt?
---@field kept table<string, table<any, table>>? What hot.keep has, by file and key.
---@field after_reload fun()? A reload that has changed code calls it.

---@return corort.Common
function tools.common() end

---Returns a new copy of Lua's debug library, which the game's state may lack.
---@return debuglib
function tools.debug() end
