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
---@nodiscard
function handle:status() end

---The name that it was given.
---@return string?
---@nodiscard
function handle:name() end

---Where it is, with all its calls. Nothing once it has ended.
---@return string?
---@nodiscard
function handle:traceback() end

---True while it is running or paused.
---@return boolean
---@nodiscard
function handle:is_active() end

---Waits for it to end. Never raises.
---@return corort.Status status
---@return any ... Its results, or its error.
---@async
function handle:join() end

---Calls `fn` once when it ends, or at once if it has.
---@param fn corort.EndCallback
function handle:on_end(fn) end

---Seconds, on its own clock, to a timer's next call, a tween's end, a timeout's deadline or the end of a task's wait
---for time. `math.huge` if there is none, and 0 once it has ended.
---@return number
---@nodiscard
function handle:remaining() end

---Sets the speed of its time, and that of what it owns.
---@param scale number
function handle:set_time_scale(scale) end

---The scale that was set on it.
---@return number
---@nodiscard
function handle:time_scale() end

---What `after` and `every` return.
---@class corort.Timer: corort.Handle
local timer = {}

---How far it is; for an `every`, in this period.
---@return number seconds_gone
---@return number seconds_in_all
---@nodiscard
function timer:progress() end

---Counts afresh, with a new length if given.
---@param seconds? number
---@return boolean restarted False if it has ended.
function timer:restart(seconds) end

---Calls it now. An `after` ends, and an `every` starts its period afresh.
function timer:finish() end

---Waiting for a tween gives true if it reached its end, and false if it was cancelled.
---@class corort.Tween: corort.Handle
local tween = {}

---Jumps to the end, or if it is reversed, to the start.
function tween:finish() end

---Writes the values of `seconds` after the delay, now, also while it is paused. It goes on from there.
---@param seconds number
---@return boolean active False if it has ended.
function tween:seek(seconds) end

---Turns round where it is. Played back to its start, it ends there, and has arrived.
---@return boolean active False if it has ended.
function tween:reverse() end

---Where it is, as `seek` counts, and its length with all its plays. They are equal once it is done.
---@return number seconds
---@return number total
---@nodiscard
function tween:progress() end

---Gives some or all of a spring's fields new goals, and keeps their speeds. Any other tween raises.
---@param goals corort.Goals
---@return boolean active False if it has ended.
function tween:to(goals) end

---Work on another thread.
---@class corort.Job: corort.Handle
local job = {}

---What the job last gave to `rt.progress`; 0 and 1 at first.
---@return number done
---@return number total
---@nodiscard
function job:progress() end

---A coroutine whose body runs on another thread.
---@class corort.Threaded: corort.Job
local threaded = {}

---Hands control and values to the work half, and waits until it yields or returns.
---@param ... any
---@return any ...
---@async
function threaded:switch(...) end
