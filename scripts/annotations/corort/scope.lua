---@meta _

---An owner with no code of its own: an enemy, a level, a menu. `<close>` kills it.
---@class corort.Scope
local scope = {}

---As `rt.spawn`, owned by the scope.
---@param fn function
---@param ... any
---@return corort.Handle
---@overload fun(self: corort.Scope, options: corort.TaskOptions, fn: function, ...: any): corort.Handle
function scope:spawn(fn, ...) end

---As `rt.defer`, owned by the scope.
---@param fn function
---@param ... any
---@return corort.Handle
---@overload fun(self: corort.Scope, options: corort.TaskOptions, fn: function, ...: any): corort.Handle
function scope:defer(fn, ...) end

---As `rt.after`, owned by the scope.
---@param seconds number
---@param fn function
---@param ... any
---@return corort.Timer
---@overload fun(self: corort.Scope, options: corort.TimerOptions, s: number, fn: function, ...: any): corort.Timer
function scope:after(seconds, fn, ...) end

---As `rt.every`, owned by the scope.
---@param seconds number
---@param fn function
---@param ... any
---@return corort.Timer
---@overload fun(self: corort.Scope, options: corort.TimerOptions, s: number, fn: function, ...: any): corort.Timer
function scope:every(seconds, fn, ...) end

---As `rt.tween`, owned by the scope.
---@param target table|userdata
---@param seconds number
---@param goals corort.Goals
---@param options? corort.TweenOptions
---@return corort.Tween
function scope:tween(target, seconds, goals, options) end

---As `rt.tween_value`, owned by the scope.
---@generic T
---@param from T A number or a vector.
---@param to T
---@param seconds number
---@param fn fun(value: T)
---@param options? corort.ValueTweenOptions
---@return corort.Tween
function scope:tween_value(from, to, seconds, fn, options) end

---As `rt.shake`, owned by the scope.
---@param target table|userdata
---@param seconds number
---@param amplitudes corort.Goals
---@param options? corort.ShakeOptions
---@return corort.Tween
function scope:shake(target, seconds, amplitudes, options) end

---As `rt.spring`, owned by the scope.
---@param target table|userdata
---@param goals corort.Goals
---@param options? corort.SpringOptions
---@return corort.Tween
function scope:spring(target, goals, options) end

---As `rt.sequence`, owned by the scope.
---@param steps corort.Step[]
---@param options? corort.SequenceOptions
---@return corort.Tween
function scope:sequence(steps, options) end

---As `rt.work`, owned by the scope.
---@param fn function
---@param ... any
---@return corort.Job
---@overload fun(self: corort.Scope, options: corort.JobOptions, fn: function, ...: any): corort.Job
function scope:work(fn, ...) end

---As `rt.threaded`, owned by the scope.
---@param fn function
---@return corort.Threaded
---@overload fun(self: corort.Scope, options: corort.JobOptions, fn: function): corort.Threaded
---@nodiscard
function scope:threaded(fn) end

---As `rt.scope`, owned by the scope.
---@param options? corort.ScopeOptions
---@return corort.Scope
---@nodiscard
function scope:scope(options) end

---As `signal:connect`, owned by the scope.
---@param signal corort.Signal
---@param fn function
---@return corort.Handle
function scope:connect(signal, fn) end

---As `signal:fire`, for the waiters and connections under the scope only.
---@param signal corort.Signal
---@param ... any
function scope:fire(signal, ...) end

---Kills all in it. The scope can be used again.
function scope:clear() end

---Kills all in it and ends it. `rt.root`, groups and services are only cleared.
function scope:kill() end

---Freezes all in it. Pauses are not counted.
function scope:pause() end

---Undoes `pause`.
function scope:resume() end

---"running", "paused", or "cancelled" once it has been killed.
---@return corort.Status
---@nodiscard
function scope:status() end

---The name that it was given.
---@return string?
---@nodiscard
function scope:name() end

---True until it has been killed.
---@return boolean
---@nodiscard
function scope:is_active() end

---The number of tasks, timers, tweens and jobs under it, at any depth.
---@return integer
---@nodiscard
function scope:count() end

---Sets the speed of its time. Scales multiply down the tree.
---@param scale number
function scope:set_time_scale(scale) end

---The scale that was set on it.
---@return number
---@nodiscard
function scope:time_scale() end

---Pauses the scope, or multiplies its time scale, until the handle is killed. Holds stack.
---@param scale? number
---@return corort.Handle
function scope:hold(scale) end

---Plays the scope's future now, while the rest of the game sees no time pass. Call it from outside the scope.
---@param options? corort.SkipOptions|number A number is the option `seconds`.
---@return boolean finished
---@return string? reason What it stopped on, and where.
function scope:skip(options) end
