-- lua5.4 layers.lua ROOT: checks that the C under ROOT/src and ROOT/include keeps to docs/architecture.md.
-- A module is the .c and the .h of one name in one folder; a header that is named after its folder serves the whole
-- folder, and is a module by itself. No chain of includes may lead from a module, or from a folder, back to itself.
package.path = (arg[0]:match("^(.*)/") or ".") .. "/?.lua;" .. package.path
local c_source = require "c_source"

---@class layers.Room
---@field [1] string its folder, with all that is below it
---@field only string[]? the rooms that it may use, if not all those listed before it
---@field no_lua boolean? whether Lua's headers are closed to it

---@type layers.Room[]
local rooms = {
  { "include" },
  { "src/base", no_lua = true },
  { "src/scheduler", no_lua = true },
  { "src/work", no_lua = true, only = { "include", "src/base" } },
  { "src/lua/vm" },
  { "src/lua/runtime" },
  { "src/lua/share" },
  { "src/lua/kinds" },
  { "src/lua/jobs" },
  { "src/lua/inspect" },
  { "src/lua/driver" },
  { "src/api" },
  { "src/parts" },
  { "src/module" },
  { "src/cli", only = { "include" } },
}

-- What may be named in a few places only. A place is the start of a path.
local places = {
  libuv = { "src/work/uv/" },
  system_headers = { "src/base/platform/", "src/cli/platform/", "src/module/platform/", "src/parts/rewind/platform/",
    "src/parts/saves/platform/", "src/parts/savegame/platform/" },
  extensions = { "src/base/compiler.h", "include/" },
  part_options = { "src/parts/" },
  lua_layout = { "src/lua/vm/" },
  lua_version = { "src/lua/vm/version.h" },
}

local extensions = c_source.set_of "__attribute__ __asm__ __asm __typeof__ __extension__ __int128 __thread __declspec"
local lua_headers = c_source.set_of "lua lauxlib lualib luaconf"
local standard_headers = c_source.set_of [[assert ctype errno fenv float inttypes limits locale math setjmp signal
  stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string time wchar wctype]]

local root = assert(arg[1], "usage: lua5.4 layers.lua ROOT")
local problems = 0

---@param where string
---@param format string
---@param ... string
local function complain(where, format, ...)
  problems = problems + 1
  io.stderr:write(where, ": ", format:format(...), "\n")
end

---@param path string
---@param starts string[]
---@return boolean
local function within(path, starts)
  for _, start in ipairs(starts) do
    if path:sub(1, #start) == start then return true end
  end
  return false
end

---@param path string
---@return layers.Room?, integer?
local function room_of(path)
  for level, room in ipairs(rooms) do
    if within(path, { room[1] .. "/" }) then return room, level end
  end
end

---@param path string
---@param target string
---@return boolean
local function may_include(path, target)
  local room, level = room_of(path)
  local target_room, target_level = room_of(target)
  if not room or not target_room or room == target_room then return true end -- a file without a room has been named
  if not room.only then return target_level < level end
  for _, folder in ipairs(room.only) do
    if folder == target_room[1] then return true end
  end
  return false
end

local files, by_path = c_source.load(root)

---@param path string
---@return string
local function module_of(path)
  local folder, stem = path:match("([^/]+)/([^/]+)%.h$")
  return folder and folder == stem and path or (path:gsub("%.%a+$", ""))
end

-- A folder's platform/ is a piece of that folder.
---@param path string
---@return string
local function folder_of(path) return (path:match("^(.*)/"):gsub("/platform$", "")) end

---@alias layers.Graph table<string, { target: string, where: string }[]>
local modules, folders = {}, {} ---@type layers.Graph, layers.Graph

---@param graph layers.Graph
---@param from string
---@param target string
---@param where string
local function add_edge(graph, from, target, where)
  if from == target then return end
  graph[from] = graph[from] or {}
  table.insert(graph[from], { target = target, where = where })
end

---@param path string
---@param where string
---@param name string
local function check_include(path, where, name)
  local included, room = c_source.resolve(by_path, by_path[path], name), room_of(path)
  local stem = name:match("^(.*)%.h$")
  if included then
    local target = included.path
    if not may_include(path, target) then complain(where, "the include of %s points up", target) end
    add_edge(modules, module_of(path), module_of(target), where)
    add_edge(folders, folder_of(path), folder_of(target), where)
  elseif lua_headers[stem] then
    if room and room.no_lua then complain(where, "%s may not include Lua's %s", room[1], name) end
  elseif name == "uv.h" or name:find("^uv/") then
    if not within(path, places.libuv) then complain(where, "libuv belongs in %s", places.libuv[1]) end
  elseif not (standard_headers[stem] or name:find("^embedded_.*%.inc$") or within(path, places.system_headers)) then
    complain(where, "%s is not standard C, so it belongs in %s", name, table.concat(places.system_headers, " or "))
  end
end

-- The rest of the library uses Lua's API, or a function of vm/ that works whether or not the layout is known.
---@param name string
---@return boolean
local function is_private_layout(name)
  for _, pattern in ipairs { "^raw_", "^RAW_", "^any_value$", "^internals", "SHORTCUTS", "^layout_holds$" } do
    if name:find(pattern) then return true end
  end
  return false
end

---@param path string
---@param where string
---@param name string
local function check_name(path, where, name)
  if name:find("^uv_") or name:find("^UV_") then
    local borrowed_loop = name == "uv_loop_s" and within(path, { "include/" })
    if not borrowed_loop and not within(path, places.libuv) then
      complain(where, "%s is libuv's, which belongs in %s", name, places.libuv[1])
    end
  elseif (name:find("^__builtin_") or extensions[name]) and not within(path, places.extensions) then
    complain(where, "%s is not standard C, so it belongs in %s", name, places.extensions[1])
  elseif name:find("^CORORT_WITH_") and not within(path, places.part_options) then
    complain(where, "%s names an optional part, so it belongs in %s", name, places.part_options[1])
  elseif is_private_layout(name) and not within(path, places.lua_layout) then
    complain(where, "%s is Lua's private layout, which belongs in %s", name, places.lua_layout[1])
  elseif name:find("^LUA_VERSION") and not within(path, places.lua_version) then
    complain(where, "%s belongs in %s", name, places.lua_version[1])
  end
end

for _, file in ipairs(files) do
  local path = file.path
  if not room_of(path) then complain(path, "is in none of the rooms that %s lists", arg[0]) end
  for _, token in ipairs(file.tokens) do
    if token.header then check_include(path, path .. ":" .. token.line, token.header) end
    if token.kind == "name" then check_name(path, path .. ":" .. token.line, token.text) end
  end
end

---@param graph layers.Graph
---@param name_of fun(path: string): string
local function find_cycles(graph, name_of)
  local trail, depth_of, cleared = {}, {}, {} ---@type string[], table<string, integer>, table<string, true>
  ---@param name string
  local function visit(name)
    if cleared[name] then return end
    table.insert(trail, name)
    depth_of[name] = #trail
    for _, edge in ipairs(graph[name] or {}) do
      if depth_of[edge.target] then
        complain(edge.where, "a cycle: %s -> %s", table.concat(trail, " -> ", depth_of[edge.target]), edge.target)
      else
        visit(edge.target)
      end
    end
    table.remove(trail)
    depth_of[name], cleared[name] = nil, true
  end
  for _, file in ipairs(files) do visit(name_of(file.path)) end
end

find_cycles(modules, module_of)
find_cycles(folders, folder_of)
os.exit(problems == 0)
