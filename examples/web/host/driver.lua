-- The functions that worker.js calls, between frames.
local rt = require "corort"
local input = require "corort.input"
local page = require "page"
local tree = require "tree"

local driver = {
  paint = require("canvas").paint,
  store = require("storage").receive,
  list = tree.list,
  act = tree.act,
  release_input = input.reset,
}

-- A rewind puts these back too, along with the code.
local running, scope

-- The script is a task, so that its top level may wait. If it fails before that, the old one runs on, and the report
-- of the error, with its traceback, follows in the next frame.
local function start(chunk)
  local new_scope, problem = rt.root:scope { name = "script" }, nil
  local main = new_scope:spawn({ name = "main" }, chunk)
  if main:status() == "failed" then
    main:on_end(function(_, err) problem = err end)
    new_scope:kill()
    return false, problem
  end
  if scope then scope:kill() end
  scope = new_scope
  return true
end

function driver.load(source)
  if source == running then return page.send("loaded") end
  local chunk, problem = load(source, "@game.lua", "t")
  local loaded = false
  if chunk then loaded, problem = start(chunk) end
  if not loaded then return page.send("error", tostring(problem)) end
  running = source
  page.send("loaded")
end

-- The event's fields come as a name and a value in turn.
function driver.feed(...)
  local fields, event = { ... }, {}
  for i = 1, #fields, 2 do event[fields[i]] = fields[i + 1] end
  input.feed(event)
end

return driver
