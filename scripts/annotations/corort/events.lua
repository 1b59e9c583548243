---@meta _

---An event that can fire many times. Waiting for it gives the values of its next fire.
---@class corort.Signal
local signal = {}

---Calls the connected functions, and wakes the tasks that are waiting now.
---@param ... any
function signal:fire(...) end

---The name that it was given.
---@return string?
---@nodiscard
function signal:name() end

---Calls `fn` inside every fire, until the handle or its owner is killed.
---@param fn function
---@return corort.Handle
function signal:connect(fn) end

---A channel that gets the first value of every fire (true if there is none) until it is closed.
---@param options? corort.ListenOptions
---@return corort.Channel
---@nodiscard
function signal:listen(options) end

---A result that is settled once. Any number of tasks may wait for it, at any time.
---@class corort.Promise
local promise = {}

---Settles it with results.
---@param ... any
function promise:resolve(...) end

---Settles it with an error, which its waiters raise.
---@param err any
function promise:reject(err) end

---Settles it as cancelled.
function promise:cancel() end

---"running" until it is settled, then "done", "failed" or "cancelled".
---@return corort.Status
---@nodiscard
function promise:status() end

---The name that it was given.
---@return string?
---@nodiscard
function promise:name() end

---Whether it has yet to be settled.
---@return boolean
---@nodiscard
function promise:is_active() end

---Waits until it is settled. Never raises.
---@return corort.Status status
---@return any ... Its results, or its error.
---@async
function promise:join() end

---Calls `fn` once when it is settled, or at once if it is.
---@param fn corort.EndCallback
function promise:on_end(fn) end

---A first-in, first-out queue between tasks or threads. `#channel` counts its values, and `<close>` closes it.
---@class corort.Channel
---@operator len: integer
local channel = {}

---Adds a value, waiting while the channel is full. Raises if it is closed or the value is nil.
---@param value any
---@async
function channel:send(value) end

---Takes a value, waiting while the channel is empty. Returns nil once it is closed and drained.
---@return any
---@async
function channel:recv() end

---As `recv`, but gives up after that time: the task's own, or on a worker wall seconds.
---@param seconds number
---@return any value
---@return "timeout"? reason
---@async
function channel:recv_within(seconds) end

---Adds a value without waiting.
---@param value any
---@return boolean sent False if the channel is full or closed.
function channel:try_send(value) end

---Takes a value without waiting, or returns nil.
---@return any
function channel:try_recv() end

---Refuses further values. Those already in it can still be taken.
function channel:close() end

---The name that it was given.
---@return string?
---@nodiscard
function channel:name() end

---An iterator that takes values until the channel is closed and drained.
---@return async fun(): any
---@nodiscard
function channel:each() end

---Lets a limited number of tasks do something at once.
---@class corort.Semaphore
local semaphore = {}

---Waits for a permit, first come first served.
---@return corort.Permit
---@async
---@nodiscard
function semaphore:acquire() end

---Takes a permit without waiting, or returns nil.
---@return corort.Permit?
---@nodiscard
function semaphore:try_acquire() end

---It is given back when it is closed, also by `<close>`, or when its task ends. One that a combinator gives as a result
---goes to the combinator's task. A callback's is given back when the callback's owner is killed.
---@class corort.Permit
local permit = {}

---Gives it back.
function permit:close() end
