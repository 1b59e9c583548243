---@meta corort.save

---@class corort.WriteOptions
---@field about? any Plain data for `save.about` and `migrate`.
---@field patience? number The seconds to wait for a frame that can be saved; 5.
---@field key? string The text that signs the save.

---Something in a save that cannot go on in the present code.
---@class corort.Lost
---@field kind "task"|"coroutine"|"function"|"native"
---@field name? string
---@field file? string
---@field line? integer
---@field reason string
---@field task? corort.Handle

---@class corort.LoadOptions
---@field key? string The text that the save was signed with.
---@field trust? boolean Take a save that has another key. It can do whatever the game's Lua can.
---@field force? string[] The modules whose data files have changed.
---@field old_code? string|fun(name: string, path: string): string|string[]|nil A folder of old files, or their source.
---@field lost? fun(about: corort.Lost): boolean? Returns true to drop it.
---@field migrate? fun(about: any) Is called when the loaded game is in place, before any task runs.

---@class corort.save
local save = {}

---Waits until the frame has ended, and saves the whole game. In a game that is loaded from it, this returns "loaded".
---It raises if the game cannot be saved, and the old file then stays.
---@param path? string
---@param options? corort.WriteOptions
---@return "saved"|"loaded" how
---@return string? bytes If there is no path. After a load: what a patch could not change.
---@overload fun(options: corort.WriteOptions): "saved"|"loaded", string?
function save.write(path, options) end

---Waits until the frame has ended, and puts a saved game in the place of this one. It returns only by raising.
---@param bytes string
---@param options? corort.LoadOptions
function save.load(bytes, options) end

---As `save.load`, from a file.
---@param path string
---@param options? corort.LoadOptions
function save.load_file(path, options) end

---Returns whether a save would load into this code. It changes nothing.
---@param bytes string
---@param options? corort.LoadOptions
---@return boolean fits
---@return string? text The error, or else what a patch could not change.
---@nodiscard
function save.check(bytes, options) end

---As `save.check`, for a file.
---@param path string
---@param options? corort.LoadOptions
---@return boolean fits
---@return string? text
---@nodiscard
function save.check_file(path, options) end

---Returns the `about` that a save was written with.
---@param bytes string
---@return any
---@nodiscard
function save.about(bytes) end

return save
