---@meta _
-- The private functions that corort.durable gets from the C files beside this one.
-- luacheck: no unused

---@class corort.SaveTools
local tools = {}

---Encodes the values as the rest of a line of a save. If a value is not plain, raises with the label and its path.
---@param label string
---@param ... any
---@return string
function tools.encode(label, ...) end

---Works like `encode`, but a value that is not plain becomes a placeholder.
---@param label string
---@param ... any
---@return string
function tools.encode_leniently(label, ...) end

---Returns new copies of the values after the first word of a line. If the line is malformed, raises an error that has
---no source position.
---@param line string
---@return any ...
function tools.decode(line) end

---Works like `decode`, but leaves a placeholder for each packed value, so it runs none of the game's code.
---@param line string
---@return any ...
function tools.peek(line) end

---@param text string
---@return string crc32 Eight hexadecimal digits.
function tools.checksum(text) end

---@param path string
---@param bytes string
---@return string? problem
function tools.replace_file(path, bytes) end

---@param path string
---@return string? bytes
---@return string? problem
function tools.read_file(path) end

---Hashes the fields of every table that can be reached from the world, except for weak tables.
---@param world any
---@return userdata? digest
function tools.digest(world) end

---Returns the path of a field that has changed since the digest, or of a table that has lost a field.
---@param world any
---@param digest userdata
---@return string?
function tools.find_change(world, digest) end

---Returns the checksum of a Lua function's code, or nothing for any other value.
---@param fn any
---@return string?
function tools.sum_of_code(fn) end

---Returns nothing for a value that is not a Lua function.
---@param fn any
---@return { [integer]: any, n: integer }? upvalues
---@return string? where The function's file and line.
function tools.describe_function(fn) end

---Returns the checksum of each loaded script, by its module name or else its chunk name; see changes.c.
---@param with_callers boolean? Whether to add the scripts among the callers first.
---@return table<string, string>
function tools.script_files(with_callers) end

---Returns how often a script has been loaded again with other code.
---@return integer
function tools.count_reloads() end

---@class corort.WakeUp What pcall will return for a node's wait, but with nil in place of false for a cancellation.
---@field task integer The task's position in `handles`.
---@field index integer The node's position in its wait; the task itself is 1.
---@field n integer

---@param handles corort.Handle[] Tasks that are waiting.
---@param orders integer[] The order in which the tasks began their waits.
---@param receiving boolean Whether woken waiters take their values from channels, and their errors, now.
---@param moving boolean? Whether the tasks will go back to their spots, and are not being saved.
---@return userdata spots The spot of each node, by rank.
---@return corort.WakeUp[]
---@return corort.WakeUp[] ledgers The combination and the ledger of each combinator, at the node that waits for it.
---@return string[] lines The motion line, and the entry and place lines, of each task.
---@return string frame_line
function tools.describe_waits(handles, orders, receiving, moving) end

---Lists five values for each entry under a task's wait: its node, the position of the node above it (the task is 1),
---its combination, its key, and its combinator's ledger or false. Returns nothing if there are no entries.
---@param handle corort.Handle
---@param x any What the task is about to wait for, if it is not waiting yet.
---@return any[]?
function tools.list_entries(handle, x) end

---Ends a postponed entry. `record` is the result that its combinator records for it.
---@param node string
---@param record any
function tools.end_entry(node, record) end

---Adds a result to the `all` that an entry belongs to.
---@param node string
---@param key string
---@param record any
function tools.keep_result(node, key, record) end

---Begins the entries that were postponed, and have neither ended nor been woken.
function tools.begin_entries() end

---Wakes a task or an entry, whose wait returns the other arguments.
---@param node string|corort.Handle
---@param ... any
function tools.give(node, ...) end

---Wakes an entry as if it had waited for that handle, which has ended.
---@param node string
---@param handle corort.Handle
function tools.give_outcome(node, handle) end

---Moves a task or an entry to its place, unless its wait is now of another family.
---@param node string|corort.Handle
---@param place corort.Place
---@param spots userdata? From the call of `describe_waits` that gave the place.
function tools.set_place(node, place, spots) end

---Applies the values of a frame line. The two dts are used only in frame 0, which has no dt of its own.
---@param unstepped number?
---@param real_dt number?
---@param game_dt number?
function tools.set_frame(unstepped, real_dt, game_dt) end

---@param handle corort.Handle
function tools.mark_durable(handle) end

---Returns the durable task that is the caller or owns the caller.
---@return corort.Handle?
function tools.durable_caller() end

---Returns a task's segment, own pause and own time scale. It also works in the on_end of a failed task, but returns
---nothing once the task is gone.
---@param handle corort.Handle
---@return string? segment
---@return boolean paused
---@return number scale
function tools.motion(handle) end

---Makes a task that was given new code begin in its next pass.
---@param handle corort.Handle
function tools.run_later(handle) end

---Runs a task that has not begun, or that waits for the next frame. It ignores the task's segment and any pause.
---@param handle corort.Handle
function tools.run_now(handle) end

---@param handle corort.Handle
function tools.kill_owned(handle) end

---Moves the callbacks that a task gave to rt.finally to its donor.
---@param handle corort.Handle
---@param donor corort.Handle
function tools.hand_over(handle, donor) end

---Swaps the coroutine of each waiting task with that of its donor, a deferred task. Then kills the donors and
---everything that the tasks own. The tasks wait for `run_later` or `run_now`.
---@param handles corort.Handle[]
---@param donors corort.Handle[]
function tools.swap_code(handles, donors) end

---Calls `fn` without the `max_tasks` limit.
---@param fn function
---@param ... any
---@return any
function tools.call_beyond_limits(fn, ...) end

---Returns the handle of a failed task that never ran.
---@param problem any
---@param name string
---@param report boolean? Whether to report the failure, unless something waits for the handle.
---@return corort.Handle
function tools.failed_handle(problem, name, report) end

---Sets the function that is told about kills; see kill_watcher.c.
---@param watcher fun(event: string, subject: any, segment: string?): string?
function tools.watch_kills(watcher) end

---Returns the watcher's result for the outermost kill that is under way, or false if the watcher failed.
---@return string|false|nil
function tools.before_kill() end

---Clears the result of `before_kill`, for a game that goes on after it has quit.
function tools.forget_kill() end

---Returns true if a signal to the process is stopping the game.
---@return boolean
function tools.is_interrupted() end

---@return integer
function tools.count_skips() end

---Returns the tasks whose turns led to this call, innermost first.
---@return corort.Handle[]
function tools.running_tasks() end

---Returns true for a handle, even if rt.shield or rt.skippable wraps it.
---@param value any
---@return boolean
function tools.is_handle(value) end

---Makes any wait of the running task an error, until the task calls `wait` or `yield` below.
---@param restoring boolean? Whether the task's new conditions are first tested in the next pass, not at once.
---@param postponing boolean? Whether the entries of its combinators wait for `begin_entries`.
function tools.forbid_waits(restoring, postponing) end

---Returns true if the caller is a task's own coroutine, with no C call in between.
---@return boolean
function tools.can_yield() end

---Works like rt.wait, but is allowed after `forbid_waits`.
---@async
---@param x any
---@param place corort.Place? The saved place to which the task is moved.
---@return any ...
function tools.wait(x, place) end

---Works like coroutine.yield, but is allowed after `forbid_waits`.
---@async
---@param x any
function tools.yield(x) end
