---@meta _

---A task, timer, tween, job, combinator, connection or hold. It is safe to use for ever, and `<close>` kills it.
---@class corort.Handle
local handle = {}

---Ends it and all it owns, and runs their cleanups.
function handle:kill() end

---Freezes it and all it owns. Pauses are not counted.
function handle:pause() end

---Undoes `pause`.
function handle:resume() end

---How it stands now, or how it ended.
---@return corort.Status
function handle:status() end

---True while it is running or paused.
---@return boolean
function handle:is_active() end

---Waits for it to end. Never raises.
---@return corort.Status status
---@return any ... Its results, or its error.
function handle:join() end

---Calls `fn` once when it ends, or at once if it has.
---@param fn corort.EndCallback
function handle:on_end(fn) end

---Waiting for a tween gives true if it reached its end, and false if it was cancelled.
---@class corort.Tween: corort.Handle
local tween = {}

---Jumps to the end.
function tween:finish() end

---Work on another thread.
---@class corort.Job: corort.Handle
local job = {}

---What the job last gave to `rt.progress`; 0 and 1 at first.
---@return number done
---@return number total
function job:progress() end

---A coroutine whose body runs on another thread.
---@class corort.Threaded: corort.Job
local threaded = {}

---Hands control and values to the work half, and waits until it yields or returns.
---@param ... any
---@return any ...
function threaded:switch(...) end
