---@meta corort

---The coroutine runtime: `local rt = require "corort"`.
---@class corort
---@field root corort.Scope The scope that owns whatever has no other owner.
---@field stop corort.Stop Return this from an `every` callback to stop the timer.
---@field next_frame corort.Instruction Ends in the next frame, and returns dt.
---@field continue corort.Instruction Ends at once.
---@field fixed_update corort.Instruction Ends inside the next fixed pass.
---@field late_update corort.Instruction Ends inside the next late pass.
---@field end_of_frame corort.Instruction Ends inside the next end_of_frame pass.
local rt = {}

-- Frames and time

---Game seconds since the start, as scaled for the caller. In a fixed pass, fixed time.
---@return number
---@nodiscard
function rt.time() end

---The length of this frame, as scaled for the caller. In a fixed pass, the fixed step.
---@return number
---@nodiscard
function rt.dt() end

---The number of this frame. In a fixed pass, the count of fixed steps.
---@return integer
---@nodiscard
function rt.frame_count() end

---The segment whose pass is running, or nil between frames.
---@return corort.Segment?
---@nodiscard
function rt.segment() end

---Seconds since the start, ignoring time scales.
---@return number
---@nodiscard
function rt.unscaled_time() end

---The length of this frame, ignoring time scales.
---@return number
---@nodiscard
function rt.unscaled_dt() end

---The part of a fixed step that is left over, from 0 to 1, for interpolation.
---@return number
---@nodiscard
function rt.fixed_alpha() end

---Sets the speed of game time, from the next frame on.
---@param scale number
function rt.set_time_scale(scale) end

---The speed of game time.
---@return number
---@nodiscard
function rt.time_scale() end

---Changes the scheduler's settings. Those left out stay as they are.
---@param settings corort.Settings
function rt.configure(settings) end

-- Tasks

---Starts a task at once and runs it up to its first wait. In another segment than the caller's, as `defer`.
---@param fn function
---@param ... any
---@return corort.Handle
---@overload fun(options: corort.TaskOptions, fn: function, ...: any): corort.Handle
function rt.spawn(fn, ...) end

---Starts a task in the next pass of its segment.
---@param fn function
---@param ... any
---@return corort.Handle
---@overload fun(options: corort.TaskOptions, fn: function, ...: any): corort.Handle
function rt.defer(fn, ...) end

---The running task, or nil outside one.
---@return corort.Handle?
---@nodiscard
function rt.current() end

---Calls `fn` when the running task ends, however it ends.
---@param fn corort.EndCallback
function rt.finally(fn) end

---Kills every task, timer, tween and job, or those of one segment. Spares services, the caller and its owners.
---@param segment? corort.Segment
function rt.kill_all(segment) end

---Replaces the default error report. nil restores it.
---@param fn? fun(report: corort.ErrorReport)
function rt.on_error(fn) end

---Ends the loop after this frame, and kills all that is left.
---@param code? integer|boolean The exit status; true is 0 and false is 1.
function rt.quit(code) end

-- Waiting

---Suspends the running task until `x` has ended, and returns its results.
---@param x? corort.Waitable With no argument, the next frame. A nil is an error.
---@return any ...
---@async
function rt.wait(x) end

---Waits until `predicate()` is true, and returns that result.
---@param predicate fun(): any
---@param options? corort.ConditionOptions
---@return any
---@async
function rt.wait_until(predicate, options) end

---Waits until `predicate()` is false.
---@param predicate fun(): any
---@param options? corort.ConditionOptions
---@async
function rt.wait_while(predicate, options) end

---A wait of `seconds` of game time.
---@param seconds number
---@return corort.Instruction
---@nodiscard
function rt.seconds(seconds) end

---A wait of `seconds` from the deadline that woke the task, so that a chain of them does not drift.
---@param seconds number
---@return corort.Instruction
---@nodiscard
function rt.beat(seconds) end

---A wait of `seconds` that ignores time scales.
---@param seconds number
---@return corort.Instruction
---@nodiscard
function rt.real_seconds(seconds) end

---A wait of `count` frames, or fixed steps for a fixed task.
---@param count integer
---@return corort.Instruction
---@nodiscard
function rt.frames(count) end

---A wait that ends at once until the task has used `seconds` of wall time in this resume, then takes a frame.
---@param seconds number
---@return corort.Instruction
---@nodiscard
function rt.budget(seconds) end

---A wait until `predicate()` is true. It is asked at once, then once a frame or at an interval.
---@param predicate fun(): any
---@param options? corort.ConditionOptions
---@return corort.Instruction
---@nodiscard
function rt.when(predicate, options) end

---A wait until `predicate()` is false. It is asked at once, then once a frame or at an interval.
---@param predicate fun(): any
---@param options? corort.ConditionOptions
---@return corort.Instruction
---@nodiscard
function rt.when_not(predicate, options) end

-- Scopes

---Makes a scope, owned by the caller.
---@param options? corort.ScopeOptions
---@return corort.Scope
---@nodiscard
function rt.scope(options) end

---The scope of that name under `rt.root`, made on first use.
---@param name string
---@param options? corort.ScopeOptions
---@return corort.Scope
function rt.group(name, options) end

---The hidden scope of that name, for a library. It survives `kill_all` and does not keep the program alive.
---@param name string
---@param options? corort.ServiceOptions
---@return corort.Scope
function rt.service(name, options) end

---Returns `t`, whose contents no save holds and no load or restore puts back: for settings.
---@generic T: table
---@param name string
---@param t T
---@return T
function rt.exempt(name, t) end

---True while a `scope:skip()` is playing.
---@return boolean
---@nodiscard
function rt.skipping() end

---A wait for `x` that a skip ends at once, with the other arguments as its results.
---@param x? corort.Waitable
---@param ... any
---@return corort.Instruction
---@nodiscard
function rt.skippable(x, ...) end

-- Events

---Makes a signal: an event that can fire many times.
---@param options? corort.NameOptions
---@return corort.Signal
---@nodiscard
function rt.signal(options) end

---Makes a promise: a result that is settled once.
---@param options? corort.NameOptions
---@return corort.Promise
---@nodiscard
function rt.promise(options) end

---Makes a first-in, first-out channel, unbounded unless a capacity is given.
---@param capacity? integer|number A whole number; `math.huge`, like none, is no limit.
---@param options? corort.NameOptions
---@return corort.Channel
---@nodiscard
function rt.channel(capacity, options) end

---Makes a semaphore, which lets at most `permits` tasks do something at once.
---@param permits integer
---@return corort.Semaphore
---@nodiscard
function rt.semaphore(permits) end

---Ends when every entry has, with their first results under the same keys. The first failure fails it.
---@param entries corort.Entries
---@return corort.Handle
function rt.all(entries) end

---Ends when every entry has, in whatever way, with a `corort.Settled` under each key. Reports no failure.
---@param entries corort.Entries
---@return corort.Handle
function rt.all_settled(entries) end

---For a `for` loop: gives each entry's key and results as it ends. A failure raises. Leaving kills the rest.
---@param entries corort.Entries
---@param options? corort.AsCompletedOptions
---@return async fun(): string|integer|nil, any iterator
---@return nil
---@return nil
---@return table closing
---@nodiscard
function rt.as_completed(entries, options) end

---Ends with the first entry to end: its key, then its results. Kills the others.
---@param entries corort.Entries
---@return corort.Handle
function rt.race(entries) end

---As `race`, for the first entry to succeed. Fails if all do.
---@param entries corort.Entries
---@return corort.Handle
function rt.any(entries) end

---Ends with true and the entry's results, or with false after `seconds`.
---@param seconds number
---@param entry corort.Entry
---@return corort.Handle
function rt.timeout(seconds, entry) end

---Wraps a handle so that a combinator watches it but never kills it.
---@param handle corort.Handle
---@return corort.Instruction
---@nodiscard
function rt.shield(handle) end

-- Timers and tweens

---Calls `fn` once, after `seconds`.
---@param seconds number
---@param fn function
---@param ... any
---@return corort.Timer
---@overload fun(options: corort.TimerOptions, seconds: number, fn: function, ...: any): corort.Timer
function rt.after(seconds, fn, ...) end

---Calls `fn` every `seconds`, without drift, until it returns `rt.stop` or fails.
---@param seconds number
---@param fn function
---@param ... any
---@return corort.Timer
---@overload fun(options: corort.TimerOptions, seconds: number, fn: function, ...: any): corort.Timer
function rt.every(seconds, fn, ...) end

---Moves fields of `target` to their goals over `seconds`.
---@param target table|userdata
---@param seconds number
---@param goals corort.Goals
---@param options? corort.TweenOptions
---@return corort.Tween
function rt.tween(target, seconds, goals, options) end

---Calls `fn` with a value that goes from `from` to `to` over `seconds`.
---@generic T
---@param from T A number or a vector.
---@param to T
---@param seconds number
---@param fn fun(value: T)
---@param options? corort.ValueTweenOptions
---@return corort.Tween
function rt.tween_value(from, to, seconds, fn, options) end

---Shakes fields of `target` within their amplitudes, fades, and ends where it began.
---@param target table|userdata
---@param seconds number
---@param amplitudes corort.Goals
---@param options? corort.ShakeOptions
---@return corort.Tween
function rt.shake(target, seconds, amplitudes, options) end

---Moves fields of `target` to `goals` as a spring does, until it has come to rest.
---@param target table|userdata
---@param goals corort.Goals
---@param options? corort.SpringOptions
---@return corort.Tween
function rt.spring(target, goals, options) end

---One tween made of steps.
---@param steps corort.Step[]
---@param options? corort.SequenceOptions
---@return corort.Tween
function rt.sequence(steps, options) end

---Kills the tweens of `target`, delayed ones too.
---@param target table|userdata
---@return integer count
function rt.kill_tweens(target) end

---The easing as a function.
---@param name corort.Ease
---@return fun(t: number): number
---@nodiscard
function rt.ease(name) end

-- Threads

---Runs `fn` on another thread, with copies of its arguments and upvalues.
---@param fn function
---@param ... any
---@return corort.Job
---@overload fun(options: corort.JobOptions, fn: function, ...: any): corort.Job
function rt.work(fn, ...) end

---Makes a coroutine whose body runs on another thread, in turns with its caller.
---@param fn function
---@return corort.Threaded
---@overload fun(options: corort.JobOptions, fn: function): corort.Threaded
---@nodiscard
function rt.threaded(fn) end

---In a job, sets what `job:progress()` returns.
---@param done number
---@param total? number 1 if left out.
function rt.progress(done, total) end

---Lets a table, such as a class's private metatable, cross threads by name as a module does. Returns it.
---@generic T: table
---@param name string
---@param t T
---@param how? corort.PortableOptions If `t` is a metatable, how its values are treated.
---@return T
function rt.portable(name, t, how) end

---Makes a byte array: that many zeros, or a copy of a string.
---@param contents integer|string
---@return corort.Buffer
---@nodiscard
function rt.buffer(contents) end

-- Looking inside

---Lists what is alive, owners first.
---@param options? corort.TasksOptions
---@return corort.TaskInfo[]
---@nodiscard
function rt.tasks(options) end

---The same as `tasks`, as a tree in text.
---@param options? corort.ListOptions
---@return string
---@nodiscard
function rt.dump(options) end

---The runtime's counters.
---@return corort.Stats
---@nodiscard
function rt.stats() end

---As `debug.sethook`, for every task and callback, running or to come. With no arguments, removes the hook.
---@param f? fun(event: "call"|"tail call"|"return"|"line"|"count", line: integer?)
---@param mask? string Any of "c", "r" and "l".
---@param count? integer Also calls `f` after every so many instructions.
function rt.set_hook(f, mask, count) end

---Monotonic wall seconds.
---@return number
---@nodiscard
function rt.clock() end

-- Driving the runtime from stock Lua

---Runs one frame that is `dt` seconds long.
---@param dt number
---@return boolean has_work
function rt.step(dt) end

---The seconds of dt until something is due: 0 if the next frame has work, and `math.huge` if only the host or a job can
---wake anything.
---@return number
---@nodiscard
function rt.next_wake() end

---Runs frames until nothing is left or a script quits.
---@param options? corort.LoopOptions
---@return integer exit_status
function rt.loop(options) end

---Runs `fn` as a task on virtual time, kills what it leaves and returns its results. Raises its error, or else the
---first that was left unhandled, or that it is stuck, or that time ran out.
---@param fn async fun(): ...
---@param options? corort.RunOptions
---@return any ...
function rt.run(fn, options) end

---Kills everything, and puts time, scales, groups, settings and input back as they were at the start.
function rt.reset() end

return rt
