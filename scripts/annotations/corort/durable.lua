---@meta corort.durable

---What a durable task's function gets first. Read and change the world only inside steps; between them, use only the
---task's arguments and what steps returned.
---@class corort.durable.Run
local Run = {}

---Calls `fn(...)`, unless the journal has its outcome. Returns copies of its results, or raises a copy of its error.
---If it waits and is saved midway, it is done again from its start.
---@async
---@param name string
---@param fn function
---@param ... any
---@return any ...
function Run:step(name, fn, ...) end

---As `rt.wait(x)`, with the results and the time left saved. For a handle, give a function that makes it.
---@async
---@param name string
---@param x? any With no argument, the next frame. A nil is an error.
---@return any ...
function Run:wait(name, x) end

---As `rt.wait(rt.timeout(seconds, x))`, saved likewise.
---@async
---@param name string
---@param seconds number
---@param x any
---@return boolean in_time
---@return any ...
function Run:timeout(name, seconds, x) end

---Return this to start afresh, with these arguments and an empty journal.
---@param ... any
---@return any
---@nodiscard
function Run:again(...) end

---@class corort.durable.Options
---@field name? string The kind, by default.
---@field group? string The name of the group that owns it.
---@field segment? corort.Segment

---@class corort.durable
local durable = {}

---Says what tasks of a kind run. Those that are running move to the new code, and those that have failed try again.
---@param kind string
---@param fn async fun(run: corort.durable.Run, ...: any): any ...
function durable.define(kind, fn) end

---Starts a durable task at once, with copies of the arguments.
---@param kind string
---@param ... any
---@return corort.Handle
---@overload fun(options: corort.durable.Options, kind: string, ...: any): corort.Handle
function durable.start(kind, ...) end

---Those that have not ended, oldest first.
---@param kind? string
---@return corort.Handle[]
---@nodiscard
function durable.tasks(kind) end

---Those that have failed and stay in the saves, oldest first. Killing one drops it.
---@param kind? string
---@return corort.Handle[]
---@nodiscard
function durable.failed(kind) end

---A text with the world, which is plain data, and every durable task. It raises inside a step.
---@param world? any
---@return string
---@nodiscard
function durable.save(world) end

---Checks all of the text. Then calls `apply(world)`, and puts the saved tasks in place of the durable tasks. If it
---raises, those go on.
---@param text string
---@param apply? fun(world: any)
---@return any world
function durable.load(text, apply) end

---As `save`, to a file that is replaced atomically.
---@param path string
---@param world? any
function durable.save_file(path, world) end

---As `load`, from a file.
---@param path string
---@param apply? fun(world: any)
---@return any world
function durable.load_file(path, apply) end

return durable
