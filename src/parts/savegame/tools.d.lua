---@meta _
-- The private functions that the files of this part get from tools.c, values.c and tree.c.
-- luacheck: no unused

---@class corort.GameTools
local game = {}

-- Requests

---Has the runtime call `serve` at the end of a frame that has requests, and `serve_host` for the C API.
---@param serve fun(is_quitting: boolean, only_loads: boolean): boolean
---@param serve_host function
function game.start(serve, serve_host) end

---Returns a C function that gives its arguments to `request`, and waits for the promise that this returns.
---@param name string
---@param request fun(...): corort.Promise
---@return function
function game.waiting_call(name, request) end

---@param promise corort.Promise
---@return boolean
function game.is_awaited(promise) end

---As live.call_unguarded, with the collector incremental. It raises during a skip.
---@param fn function
---@param ... any
---@return boolean
---@return any
function game.call_alone(fn, ...) end

---Has the running coroutine fail as damaged after so many instructions, or lifts that limit.
---@param millions integer?
function game.limit_steps(millions) end

---Calls a function beyond the memory limit, and reports its error.
---@param fn function
---@param ... any
function game.call_or_report(fn, ...) end

---Calls the option `migrate`, and quits if it fails.
---@param fn function
---@param about any
function game.migrate(fn, about) end

---@return boolean
function game.is_half_migrated() end

---Frees the connections and scopes that the game has dropped.
function game.collect_dropped() end

-- Files and keys

---@param path string
---@param bytes string
---@param keeps_old boolean? Fail if the file exists.
---@return string? problem
function game.replace_file(path, bytes, keeps_old) end

---@param path string
---@return table<string, boolean>? is_folder By name.
---@return string? problem
function game.list_folder(path) end

---@return string
function game.new_key() end

---@return string
function game.key_of_process() end

---@param key string
---@param bytes string
---@param first integer?
---@param last integer?
---@return string
function game.siphash(key, bytes, first, last) end

---@param bytes string
---@param first integer?
---@param last integer?
---@return string
function game.checksum(bytes, first, last) end

---@return integer
function game.lua_series() end

-- Natives

---Returns what a C function or a foreign userdata is known by, or nil for any other value.
---@param value any
---@return any
function game.native_key(value) end

---@param value any
---@param sample function Any function from string.gmatch.
---@return string? text
---@return string pattern
---@return integer position
---@return integer last_match
function game.describe_gmatch(value, sample) end

---@param fn function
---@param position integer
---@param last_match integer
---@return function
function game.set_gmatch(fn, position, last_match) end

---@param value any
---@return boolean
function game.is_closed_file(value) end

---@return file*
function game.closed_file() end

---Returns the same for two functions from rt.ease that have the same curve.
---@param fn function
---@return string
function game.describe_ease(fn) end

-- What the library keeps

---@return table<any, any> results Of the built-in files, by name.
function game.builtins() end

---@return table<string, corort.Scope>
function game.unsaved_services() end

---Returns whether one signal or channel can take the place of another. A signal then has the other's connections.
---@param new userdata
---@param old userdata
---@return boolean
function game.succeed(new, old) end

---Returns whether `old` is an active handle in an unsaved service, and `new` is nothing or a handle that has ended.
---@param new any
---@param old userdata
---@return boolean
function game.stays(new, old) end

---Makes all that waits under a service, for a key of `successors`, wait for its value instead.
---@param service corort.Scope
---@param successors table<userdata, userdata>
function game.move_waits(service, successors) end

---@return userdata[]
function game.pending_failures() end

---@param failures userdata[]
function game.track_failures(failures) end

---Makes sure that no error of the game that has been dropped is reported.
function game.forget_failures() end

---@return table
function game.placeholder_metatable() end

---@return table<string, table>
function game.portables() end

---@return table?
function game.real_input() end

---@param real table?
function game.set_real_input(real) end

---Says in words whose record it is.
---@param record any[]
---@return string
function game.describe_record(record) end

-- The host

---@return string? bytes Those of config.save_state.
function game.host_state() end

---@param bytes string
---@return userdata aligned
function game.host_bytes(bytes) end

---@param aligned userdata?
function game.restore_host(aligned) end

-- Code

---@param watcher fun(chunk: function, module: string?, text: string|string[]|nil)
function game.watch_chunks(watcher) end

---As live.set_version, for a chunk that is no file.
---@param fn function
---@param chunk corort.Chunk
---@return userdata
function game.mark_chunk(fn, chunk) end

---@param fn function
---@return corort.Chunk?
function game.chunk_of(fn) end

---Compiles the built-in file that has this source, if any.
---@param source string
---@return function?
function game.builtin_chunk(source) end

---@param code lightuserdata
---@return integer
function game.first_line(code) end

---Returns a chunk with the same code, in prototypes of its own.
---@param root lightuserdata
---@return function
function game.clone(root) end

---@class corort.StandIn
---@field source string
---@field line integer
---@field parameters integer
---@field varargs integer
---@field upvalues string[]
---@field last_wait integer

---See vm/live/stacks.h.
---@param about corort.StandIn
---@return function
function game.stand_in(about) end

-- Objects

---Does a full collection; see closures_push_by_age.
---@param marker table
---@return function[] older
---@return table<lightuserdata, function> samples
function game.closures_by_age(marker) end

---Makes a cell the upvalue of a local, if one of the coroutines waits in a call of `fn` that has it.
---@param coroutines thread[]
---@param fn function
---@param variable corort.Local
---@param cell corort.Cell
---@return boolean
function game.capture_local(coroutines, fn, variable, cell) end

---@return thread
function game.dead_coroutine() end

---Sets the metatable of a new table, whose __gc is never to be called.
---@param t table
---@param metatable table
---@return table
function game.set_metatable(t, metatable) end

---@param pairs table[] Each table is followed by the one whose fields and metatable it is to swap with.
function game.exchange_tables(pairs) end

-- Values

---What a graph (vm/live/graph.h) leaves to its user, and what it gives back.
---@class corort.Codec
---@field secret string? The text that is not to be written.
---@field is_plain boolean? There are to be only plain values.
---@field is_dry boolean? Only `objects` is wanted, so nothing is packed.
---@field annex table? It is written after all that the value leads to.
---@field objects any[]? By number.
---
---For writing:
---@field named table<any, string|table|true>? A name; a table to write in its place; or true to ask `name_late`.
---@field next function? Lua's own.
---@field locate (fun(fn: function): integer?)? Returns the number of a function's code.
---@field name (fun(value: any, is_in_annex: boolean): string)? For natives, and functions that it cannot locate.
---@field name_late (fun(value: any): string)?
---@field note_wait fun(fn: function, pc: integer)?
---@field is_spent (fun(fn: function, pc: integer, register: integer): boolean?)?
---
---For reading. In `records` and `packed`, the list itself stands for nil.
---@field codes lightuserdata[]?
---@field resolve (fun(name: string): any)?
---@field finalized table[] The tables whose __gc will be called.
---@field coroutines thread[] Those that wait.
---@field shared table<thread, true> The coroutines that more than one value refers to.
---@field records any[] Each of the library's userdata is followed by its record.
---@field packed any[] Each stand-in is followed by the name of its type and its data.

---@param value any
---@return boolean
function game.is_library_value(value) end

---@return table<string, table> metatables Of the library's types.
function game.metatables() end

---@param codec table A corort.Codec.
---@param value any
---@return string
function game.encode(codec, value) end

---@param codec table A corort.Codec.
---@param bytes string
---@param first integer?
---@param last integer?
---@return any
function game.decode(codec, bytes, first, last) end

---@param records any[]
function game.load_records(records) end

---@param type_name string
---@param data any
---@return any
function game.unpack(type_name, data) end

---Raises unless it is safe to resume each of them.
---@param coroutines thread[]
function game.check_stacks(coroutines) end

-- The tree; see savegame.h

---@return any[][]
function game.node_records() end

---@return userdata stage
function game.new_stage() end

---@param stage userdata
function game.exchange(stage) end

---Makes the nodes of the game that is in place.
---@param stage userdata
---@param records any[][]
---@param shared table<thread, true>
function game.build(stage, records, shared) end

---Kills the game that is in place, with its cleanups.
function game.end_game() end

---Frees the game that is not in place, and runs none of its scripts.
---@param stage userdata
function game.discard(stage) end

---@param handle any Anything but a scope or a handle is passed over.
function game.discard_node(handle) end

---Starts what the loaded game must not start before it is there for good, such as its jobs.
---@param stage userdata
function game.activate(stage) end
