---@meta corort.hot

---@class corort.hot
---@field reloaded corort.Signal Fired with the name, and the text if there is one, after each reload that succeeds.
local hot = {}

---Brings the running game to the new text of a file. After an error nothing has changed.
---@param name string A module's name, or a file's path.
---@param options { force: boolean? }? With `force`, the top level runs even if the code is the same.
---@return true? ok
---@return string? text The error, or else what has stayed in the old code.
function hot.reload(name, options) end

---Reloads files when they change, and reports failures. It takes the place of any earlier watch.
---@param seconds number? Between two looks; 0.25.
---@return corort.Handle
function hot.watch(seconds) end

---As `require`, but what the module's top level starts belongs to a scope of its own.
---@param name string
---@return any module
---@return any data
function hot.require(name) end

---In a file: the table that it first gave for that key. No reload changes that table.
---@generic T: table
---@param key any
---@param initial T
---@return T
---@nodiscard
function hot.keep(key, initial) end

---Sets how a file's text is read, as from a pak. nil goes back to reading the disk.
---@param reader (fun(path: string): string?)?
function hot.read_with(reader) end

return hot
