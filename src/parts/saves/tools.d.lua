---@meta _
-- The private functions that corort.durable gets from the C files beside this one.
-- luacheck: no unused

---@class corort.SaveTools
local tools = {}

---The values as the rest of a line of a save. Raises, with the label and a path, for one that is not plain.
---@param label string
---@param ... any
---@return string
function tools.encode(label, ...) end

---The same, but what is not plain becomes a placeholder.
---@param label string
---@param ... any
---@return string
function tools.encode_leniently(label, ...) end

---New copies of the values after the first word of a line. Raises, with no place, if it is malformed.
---@param line string
---@return any ...
function tools.decode(line) end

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

---Remembers the fields of every table that is reached from the world.
---@param world any
---@return userdata? digest
function tools.digest(world) end

---The path of a field that has changed since, or of the table that has lost one.
---@param world any
---@param digest userdata
---@return string?
function tools.find_change(world, digest) end

---These two give nothing for what is not a Lua function.
---@param fn any
---@return string?
function tools.sum_of_code(fn) end

---@param fn any
---@return { [integer]: any, n: integer }? upvalues
---@return string? where Its file and line.
function tools.describe_function(fn) end

---The table of src/lua/vm/scripts.h.
---@param with_callers boolean? Whether to add the scripts among the callers first.
---@return table<string, string>
function tools.script_files(with_callers) end

---How often a script has been loaded again with other code.
---@return integer
function tools.count_reloads() end

---@class corort.WakeUp What pcall will return for a node's wait, but with nil in place of false for a cancellation.
---@field task integer A place in `handles`.
---@field index integer Of the node in its wait; the task itself is 1.
---@field n integer

---@param handles corort.Handle[] Tasks that are waiting.
---@param orders integer[] In which their waits were set.
---@param receiving boolean Whether woken waiters take their values from channels, and their errors, now.
---@return corort.WakeUp[]
---@return corort.WakeUp[] ledgers The combination and the ledger of each combinator, at the node that waits for it.
---@return string[] lines The motion line, and the entry and place lines, of each task.
---@return string frame_line
function tools.describe_waits(handles, orders, receiving) end

---Five values for each entry under a task's wait: its node, the position of the node above it (the task is 1), its
---combination, its key, and its combinator's ledger or false. Nothing if there is none.
---@param handle corort.Handle
---@param x any What the task is about to wait for, if it is not waiting yet.
---@return any[]?
function tools.list_entries(handle, x) end

---Ends an entry that has been postponed, with what its combinator is to record for it.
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

---Wakes a task or an entry, whose wait returns the rest.
---@param node string|corort.Handle
---@param ... any
function tools.give(node, ...) end

---Wakes an entry as if it had waited for that handle, which has ended.
---@param node string
---@param handle corort.Handle
function tools.give_outcome(node, handle) end

---Moves a task or an entry to its place, unless it has another family of wait.
---@param node string|corort.Handle
---@param place corort.Place
function tools.set_place(node, place) end

---Takes the values of a frame line. The lengths count only in frame 0, which has none.
---@param unstepped number?
---@param real_dt number?
---@param game_dt number?
function tools.set_frame(unstepped, real_dt, game_dt) end

---@param handle corort.Handle
function tools.mark_durable(handle) end

---The durable task that the caller is, or is owned by.
---@return corort.Handle?
function tools.durable_caller() end

---Also in the on_end of a task that has failed. Nothing once it is gone.
---@param handle corort.Handle
---@return string? segment
---@return boolean paused
---@return number scale
function tools.motion(handle) end

---Has a task that was given new code begin in its next pass.
---@param handle corort.Handle
function tools.run_later(handle) end

---Runs a task that has yet to begin, or waits for the next frame, whatever its segment, and even if it is paused.
---@param handle corort.Handle
function tools.run_now(handle) end

---@param handle corort.Handle
function tools.kill_owned(handle) end

---Moves the callbacks that a task gave to rt.finally to its donor.
---@param handle corort.Handle
---@param donor corort.Handle
function tools.hand_over(handle, donor) end

---Gives each waiting task the function of a deferred one. Then kills what the tasks own, and the donors, which have
---their coroutines. The tasks wait for `run_later` or `run_now`.
---@param handles corort.Handle[]
---@param donors corort.Handle[]
function tools.swap_code(handles, donors) end

---Calls it with no `max_tasks`.
---@param fn function
---@param ... any
---@return any
function tools.call_beyond_limits(fn, ...) end

---The handle of a task that has failed without having existed.
---@param problem any
---@param name string
---@param report boolean? Whether that is reported, unless something waits for it.
---@return corort.Handle
function tools.failed_handle(problem, name, report) end

---See src/lua/runtime/kill_watcher.h.
---@param watcher fun(event: string, subject: any, segment: string?): string?
function tools.watch_kills(watcher) end

---What the watcher returned for the outermost kill under way, or false if it failed.
---@return string|false|nil
function tools.before_kill() end

---Forgets that, for a game that goes on after it has quit.
function tools.forget_kill() end

---Whether a signal to the process is stopping the game.
---@return boolean
function tools.is_interrupted() end

---@return integer
function tools.count_skips() end

---The tasks whose turns led to this call, innermost first.
---@return corort.Handle[]
function tools.running_tasks() end

---Also through rt.shield and rt.skippable.
---@param value any
---@return boolean
function tools.is_handle(value) end

---Until `wait`, any wait of the running task is an error.
---@param restoring boolean? Whether conditions that it sets meanwhile are not to be asked at once.
---@param postponing boolean? Whether the entries of its combinators wait for `begin_entries`.
function tools.forbid_waits(restoring, postponing) end

---Whether the caller is a task's own coroutine, with no C call in between.
---@return boolean
function tools.can_yield() end

---As rt.wait, but allowed after forbid_waits.
---@async
---@param x any
---@param place corort.Place? Where the wait had got to.
---@return any ...
function tools.wait(x, place) end

---As coroutine.yield, but allowed after forbid_waits.
---@async
---@param x any
function tools.yield(x) end
