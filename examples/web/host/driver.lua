-- The functions that worker.js calls, between frames.
local rt = require "corort"
local hot = require "corort.hot"
local input = require "corort.input"
local page = require "page"
local storage = require "storage"
local tree = require "tree"

local PATH = "game.lua"

local driver = {
  paint = require("canvas").paint,
  store = storage.receive,
  old_code = storage.receive_code,
  list = tree.list,
  act = tree.act,
  release_input = input.reset,
}

---The script is a file, in the worker's memory, so that reloads and saves treat it as they do any game's.
---@param source string
local function write(source)
  local file <close> = assert(io.open(PATH, "wb"))
  assert(file:write(source))
end

---@param source string
function driver.check(source)
  local chunk, problem = load(source, "=" .. PATH, "t")
  if not chunk then page.send("rejected", problem) end
end

---The script is a task, so that its top level may wait.
---@param source string
function driver.run(source)
  write(source)
  rt.root:spawn({ name = "main" }, assert(loadfile(PATH, "t")))
end

---@param source string
---@param new_lines string For each line of the old text, its number in this one. Empty if none has moved.
function driver.reload(source, new_lines)
  write(source)
  local starts = new_lines ~= "" and tree.starts_after(new_lines)
  local ok, text = hot.reload(PATH)
  if ok and starts then tree.starts = starts end
  page.send(ok and "reloaded" or "rejected", text or "")
end

---@param ... string|number The event's fields, as a name and a value in turn.
function driver.feed(...)
  local fields, event = { ... }, {}
  for i = 1, #fields, 2 do event[fields[i]] = fields[i + 1] end
  input.feed(event)
end

return driver
