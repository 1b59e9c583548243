---@meta _
-- The private functions that corort.hot gets from reload.c.
-- luacheck: no unused

---@class corort.ReloadTools
local tools = {}

---The tables that a module's top level has given to rt.portable, by name.
---@param module string
---@return table<string, table>
function tools.portables_of(module) end

---Has a portable name stand for another table, and still belong to its module.
---@param name string
---@param to table
function tools.move_portable(name, to) end

---Tells the library which loader makes the module that `require` is loading.
---@param module string
---@param loader function
---@param origin any
function tools.expect(module, loader, origin) end
