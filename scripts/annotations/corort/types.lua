---@meta _

---@alias corort.Segment "fixed"|"update"|"lazy"|"late"|"end_of_frame"
---@alias corort.Status "running"|"paused"|"done"|"failed"|"cancelled"
---@alias corort.EndCallback fun(status: corort.Status, ...: any)

---An immutable wait, which can be kept and used again by any number of tasks.
---@class corort.Instruction

---The type of `rt.stop`.
---@class corort.Stop

---A wait that lasts while `keep_waiting` returns true.
---@class corort.CustomWait
---@field keep_waiting fun(self: any): any

---A wait for whatever `await` returns.
---@class corort.Awaitable
---@field await fun(self: any): corort.Waitable?

---@alias corort.Waitable
---| number # seconds
---| corort.Instruction
---| corort.Handle
---| corort.Promise
---| corort.Signal
---| corort.Channel
---| corort.Scope
---| corort.CustomWait
---| corort.Awaitable

---What a combinator takes. A function is run as a task.
---@alias corort.Entry corort.Waitable|function

---A list, names, or both. They start in list order, then by name.
---@alias corort.Entries table<integer|string, corort.Entry>

---How an entry of `rt.all_settled` ended.
---@class corort.Settled
---@field status "done"|"failed"|"cancelled"
---@field value? any Its first result.
---@field error? any

---@class corort.AsCompletedOptions
---@field limit? integer How many of the functions may run at once.

---@class corort.ConditionOptions
---@field every? number Seconds between two questions.

---@class corort.ListenOptions
---@field pack? boolean Each value is the `table.pack` of a fire.

---@class corort.SkipOptions
---@field seconds? number The most that it plays; 600.
---@field paused? boolean Play a scope that is paused or held, and leave it so.

---@class corort.Settings
---@field fixed_step? number Seconds of game time for each fixed pass; 0.02.
---@field max_fixed_steps? integer Fixed passes in one frame; 16.
---@field lazy_batch? integer Lazy tasks resumed in one frame; 100.
---@field lazy_budget? number Wall seconds for one lazy pass; none.
---@field max_tasks? integer Tasks alive at once; 4,000,000.
---@field report_born_cancelled? boolean Report each start for an owner that has been killed; false.

---@class corort.Options
---@field name? string What listings and error reports call it.
---@field segment? corort.Segment Defaults to the scope's, then the caller's, then "update".
---@field key? any Through a scope only: first kills what was started there under this key.

---@class corort.TaskOptions: corort.Options
---@field unit? "ticks" A number given to `coroutine.yield` is how many frames to skip.

---@class corort.TimerOptions: corort.Options
---@field refresh? boolean The timer that has the key takes this call and period, and keeps the time to its next call.
---By default an `every` does that, and an `after` starts afresh.

---@class corort.JobOptions: corort.Options
---@field dedicated? boolean Use a thread of its own, not one of the pool.

---@class corort.ScopeOptions
---@field name? string
---@field segment? corort.Segment The default for what is started through the scope.
---@field unscaled? boolean Ignore the time scales above it, the global one included.

---@alias corort.Ease
---| "linear"
---| "in_quad"
---| "out_quad"
---| "in_out_quad"
---| "in_cubic"
---| "out_cubic"
---| "in_out_cubic"
---| "in_quart"
---| "out_quart"
---| "in_out_quart"
---| "in_quint"
---| "out_quint"
---| "in_out_quint"
---| "in_sine"
---| "out_sine"
---| "in_out_sine"
---| "in_expo"
---| "out_expo"
---| "in_out_expo"
---| "in_circ"
---| "out_circ"
---| "in_out_circ"
---| "in_back"
---| "out_back"
---| "in_out_back"
---| "in_elastic"
---| "out_elastic"
---| "in_out_elastic"
---| "in_bounce"
---| "out_bounce"
---| "in_out_bounce"

---The value each field should reach: a number, or a vector with `+`, `-` and `*`. A table with fields stands for
---those of a nested table.
---@alias corort.Goals table<any, number|table|userdata>

---@class corort.SequenceOptions: corort.Options
---@field delay? number Seconds before it reads its start values and begins.
---@field beat? boolean Count from the deadline or tween end that woke the caller in this frame.
---@field loops? number How many times it plays; `math.huge` is endless.
---@field loop_delay? number Seconds between plays.
---@field yoyo? boolean Every second play runs backwards.
---@field on_loop? fun(target: any, plays_done: integer) Called between plays.

---@class corort.ValueTweenOptions: corort.SequenceOptions
---@field ease? corort.Ease|fun(t: number): number
---@field relative? boolean Add the goals to the start values.
---@field snap? number|boolean Write multiples of this step; true is 1.
---@field on_start? fun(target: any) Called when the delay is over.
---@field on_update? fun(target: any) Called after each write.

---@class corort.TweenOptions: corort.ValueTweenOptions
---@field from? corort.Goals Start values, written at the call unless an earlier tween has the field.
---@field overwrite? boolean Take its fields at the call, from delayed tweens too.

---@class corort.ShakeOptions: corort.SequenceOptions
---@field frequency? number Roughly how many times a second it swings there and back; 12.
---@field seed? integer Picks the pattern; 0.
---@field ease? corort.Ease|fun(t: number): number How it fades.
---@field snap? number|boolean Shake by multiples of this step; true is 1.
---@field overwrite? boolean Take its fields at the call, from delayed tweens too.
---@field on_start? fun(target: any) Called when the delay is over.
---@field on_update? fun(target: any) Called after each write.

---@class corort.SpringOptions: corort.Options
---@field frequency? number Undamped swings a second; 2.
---@field damping? number Under 1 it overshoots, and over 1 it creeps; 1.
---@field precision? number The distance that counts as arrived; 0.001 of the farthest that it has been.
---@field delay? number Seconds before it reads its start values and begins.
---@field beat? boolean Count from the deadline or tween end that woke the caller in this frame.
---@field from? corort.Goals Start values, written at the call unless an earlier tween has the field.
---@field relative? boolean Add the first goals to the start values.
---@field snap? number|boolean Write multiples of this step; true is 1.
---@field overwrite? boolean Take its fields at the call, from delayed tweens too.
---@field on_start? fun(target: any) Called when the delay is over.
---@field on_update? fun(target: any) Called after each write.

---The arguments of `rt.tween`, or a function alone.
---@class corort.PlacedStep
---@field [1] table|userdata|function
---@field [2]? number
---@field [3]? corort.Goals
---@field [4]? corort.TweenOptions
---@field with? boolean Begin together with the step before.
---@field at? number Begin at this time.

---A sequence as one step of another.
---@class corort.NestedStep
---@field steps corort.Step[]
---@field with? boolean Begin together with the step before.
---@field at? number Begin at this time.
---@field delay? number Seconds before it begins.
---@field loops? number How many times it plays.
---@field loop_delay? number Seconds between plays.
---@field yoyo? boolean Every second play runs backwards.

---A number is a gap, and a function is called when it is passed forwards.
---@alias corort.Step corort.PlacedStep|corort.NestedStep|number|function

---@class corort.ServiceOptions: corort.ScopeOptions
---@field saved? boolean With false, no save holds it, and it runs on through a load.

---@class corort.ListOptions
---@field services? boolean Include the hidden services.
---@field all? boolean Include holds and connections, and say by whom things are paused.

---@class corort.NameOptions
---@field name? string For listings, stuck reports and errors.

---@class corort.RunOptions
---@field fps? number Frames a second; 60.
---@field seconds? number The most unscaled seconds that it plays; 600.

---@class corort.LoopOptions
---@field fps? number Frames a second; 60.
---@field fast? boolean Make dt exactly 1/fps, and do not sleep.

---@class corort.ErrorReport
---@field error any The value that was raised.
---@field traceback string
---@field name? string
---@field started_at? string "file:line"
---@field owners? string The chain of places that its owners were started from.
---@field text string The whole default report.

---@class corort.TasksOptions: corort.ListOptions
---@field alike? integer Lists only so many that one line started under one row.

---@class corort.TaskInfo
---@field depth integer How many rows own it.
---@field more? integer With `alike`: how many like it were left out.
---@field handle corort.Handle|corort.Scope
---@field name? string
---@field kind "task"|"timer"|"tween"|"job"|"all"|"all_settled"|"race"|"any"|"timeout"|"scope"|"hold"|"connection"
---@field status corort.Status
---@field segment? corort.Segment
---@field owner? corort.Handle|corort.Scope
---@field paused_by? string Only with `all`.
---@field holds? corort.Scope What a hold is on.
---@field waiting_for? string
---@field waited? number Unscaled seconds in its present wait.
---@field at? string "file:line" of the wait.
---@field started_at? string "file:line"

---@class corort.PortableOptions
---@field rewind? "bytes"|"keep" Whether a restore puts its bytes back, or leaves it as it is.
---@field pack? fun(value: any): any Turns a value into plain data, for jobs and saves. It needs `unpack`.
---@field unpack? fun(data: any): table|userdata Makes a value from what `pack` gave.
---@field identity? fun(value: userdata): any Userdata with equal identities are one target for tweens.

---@class corort.Stats
---@field tasks integer Alive now.
---@field timers integer Alive now.
---@field tweens integer Alive now.
---@field jobs integer Alive now.
---@field resumes integer Since the start.
---@field allocations integer Since the start.
---@field bytes integer In use now.
