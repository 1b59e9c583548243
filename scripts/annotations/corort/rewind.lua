---@meta _

---@class corort
local rt = {}

---Returns a hash of the plain data that `value` leads to. It depends on no address, order of keys or platform.
---@param value any
---@return integer
---@nodiscard
function rt.hash(value) end

---Waits until the frame has ended and takes a snapshot. After `rt.restore(id, ...)` it returns again, with `id, ...`.
---@return integer? id
---@return any ... The reason if it failed, or what `rt.restore` was given.
---@async
function rt.snapshot() end

---Waits until the frame has ended and puts the whole game back. It returns only if it fails.
---@param id integer
---@param ... any Copied as for a job.
---@return nil
---@return string reason
---@async
function rt.restore(id, ...) end

---Frees a snapshot.
---@param id integer
---@return boolean existed
function rt.discard(id) end

---The ids that exist, oldest first.
---@return integer[]
---@nodiscard
function rt.snapshots() end
