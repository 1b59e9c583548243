---@meta _
-- The private functions that the files of this part, and corort.hot, get from tools.c.
-- luacheck: no unused

---@class corort.LiveTools
local live = {}

-- Tracing

---What tracer.c calls and reads while a top level runs. origins.lua, files.lua and watchers.lua fill it in.
---@class corort.Listener
---@field fresh table<table, integer|false>? The innermost run's; see corort.Run.
---@field seen table?
---@field calls table?
---@field stubs table<function, function|true> What to call in place of a function; true for one such as pcall.
---@field watchers table<function, function> Each gets a call's arguments, and may return a function for its result.
---@field table_watchers table<function, function>
---@field [string] any

---Starts the engine, unless Lua's private structs are not as expected.
---@param listener corort.Listener
---@return true?
function live.start(listener) end

---Makes sure that the next chunk which this coroutine calls is traced.
function live.arm() end

---Ends the runs whose top levels have failed or waited.
function live.end_broken_runs() end

---Returns the position of the innermost top level's current instruction.
---@return integer
function live.position() end

---Has `listener.frame` called when the next frame begins.
function live.call_at_next_frame() end

---Returns the owner and the segment that something would have if it were started now.
---@param handle corort.Handle|corort.Scope|nil One that is active, whose owner is to be given instead.
---@return corort.Handle|corort.Scope|nil
---@return string
function live.owner(handle) end

---Returns the metatables of the library's types.
---@return table[]
function live.metatables() end

-- Code

---@class corort.Instruction
---@field op string Lua's name for it, without OP_.
---@field a integer
---@field b integer
---@field c integer
---@field k boolean?
---@field line integer
---@field target integer? Where it may jump to.
---@field callee integer? The register of the function that it calls.
---@field value any The constant that it loads.

---@class corort.Description
---@field line integer
---@field parameters integer
---@field varargs integer 0 if the function has no `...`.
---@field instructions table<integer, corort.Instruction> From 0.
---@field constants table<integer, any> From 0.
---@field upvalues { name: string, register: integer?, upvalue: integer? }[] Where the enclosing function has each.
---@field locals { name: string, start: integer, stop: integer }[]

---@param text string
---@return string
function live.hash(text) end

---Returns a hash of a Lua function's code, with its names and line numbers.
---@param fn function
---@return string
function live.sum_of(fn) end

---Returns the address of a Lua function's prototype, or nil for any other value.
---@param value any
---@return lightuserdata
function live.code_of(value) end

---@param fn function A Lua function.
---@return boolean
function live.is_builtin(fn) end

---Returns a prototype and all those in it, as code_push_tree describes.
---@param root lightuserdata
---@return lightuserdata[] addresses
---@return integer[] parents
---@return string[] hashes
function live.tree(root) end

---@param code lightuserdata
---@return corort.Description
function live.describe(code) end

---Makes every function of a chunk keep a version alive. Returns what keeps all their prototypes alive.
---@param chunk function
---@param version corort.Version
---@return userdata
function live.set_version(chunk, version) end

---@param fn function A Lua function.
---@return corort.Version?
function live.version_of(fn) end

---Works like `load`, but raises its error, and tells no part of the chunk.
---@param text string
---@param name string
---@return function
function live.compile(text, name) end

---Returns a closure whose upvalues hold nil. It is only for use under call_unguarded.
---@param code lightuserdata
---@return function
function live.new_closure(code) end

-- Files and modules

---@param path string
---@return string? text
---@return string? problem
---@return boolean? is_missing
function live.read_file(path) end

---Writes to stderr.
---@param text string
function live.tell(text) end

---Returns the loader and the data that package.searchers have for a module, or raises.
---@param module string
---@return function
---@return any
function live.search(module) end

---Returns the chunk that `require` ran for a module, if the library has kept it.
---@param module string
---@return function?
function live.chunk_of(module) end

---Tells the workers and the other parts that a file has new code.
---@param module string?
---@param chunk function
---@param data any
---@param made table? The fields that the file gave the module.
function live.announce(module, chunk, data, made) end

---Calls a function as if `require` were loading a module.
---@param module string
---@param fn function
---@param ... any
function live.call_in_module(module, fn, ...) end

-- Objects

---@param value any
---@return lightuserdata
function live.address(value) end

---Returns the addresses of the objects and upvalues that were made after a table.
---@param marker table
---@return table<lightuserdata, true>
function live.newer_than(marker) end

---Does a full collection.
function live.collect() end

---What a register of a call that moves is to hold; see struct register_plan.
---@class corort.RegisterPlan
---@field from integer?
---@field has_value boolean?
---@field value any
---@field was any
---@field items integer?
---@field fields integer?
---@field captured boolean?
---@field closable boolean?
---@field code lightuserdata?
---@field cell corort.Cell?

---The registers of a call that an earlier move has left without a value.
---@alias corort.Unset table<integer, true>
---@alias corort.ScriptFinder fun(code: lightuserdata, thread: thread, level: integer, pc: integer, unset: corort.Unset)
---Returns the new position, the registers, and the inner functions to whose closures the call can give upvalues.
---@alias corort.CallPlanner fun(code: lightuserdata, pc: integer, unset: corort.Unset): integer?, table?, table?

---The functions are called in this order, and all but `planned` only for the prototypes in `codes`.
---@class corort.Migration
---@field codes lightuserdata[] The old prototypes.
---@field objects any[] Each object is followed by the one that is to take its place.
---@field cells corort.Cell[] Likewise, and their upvalues too.
---@field twins function[] Each old closure is followed by the one that a new top level made in its place.
---@field found_closure fun(closure: function)? Gets one closure of each prototype.
---@field found_script corort.ScriptFinder? Gets each call of a chunk.
---@field plan_code (fun(code: lightuserdata): lightuserdata?, table?)? Returns the new one, and its upvalues' sources.
---@field plan_call corort.CallPlanner?
---@field call_stays fun(code: lightuserdata, pc: integer, problem: string, thread: thread)?
---@field closure_stays fun(closure: function)?
---@field planned fun()

---Changes the whole state, or raises and changes nothing; see vm/live/migration.h.
---@param migration corort.Migration
function live.migrate(migration) end

---Returns the bytes of a userdata, and gives it other ones if `bytes` is given.
---@param userdata userdata
---@param bytes string?
---@return string
function live.swap_bytes(userdata, bytes) end

-- Calling. Each of these returns true and the first result, or false and the error.

---Calls a function as a callback of an owner, so that the watchdog can stop it. With no owner, whatever the function
---starts is born cancelled.
---@param owner corort.Handle|corort.Scope|nil
---@param fn function
---@param ... any
---@return boolean
---@return any
function live.call_as(owner, fn, ...) end

---Calls a function with the collector stopped, where no hook sees it and nothing can stop it.
---@param fn function
---@param ... any
---@return boolean
---@return any
function live.call_unguarded(fn, ...) end
