-- The tree of tasks as the page shows it, and what its buttons do.
local rt = require "corort"
local page = require "page"

local tree = {}

---A start is known by the line that it had at the time. These are the places to which edits have since moved them.
---@type table<corort.Handle, string>
tree.starts = {}

local MOST_ROWS, MOST_ALIKE = 150, 2
local SLOW = 0.25
local SKIP_SECONDS, SKIP_WALL_SECONDS = 60, 0.5

---@return table[] rows Those of rt.tasks, but for shapes.
local function list_rows()
  local rows = {}
  for _, row in ipairs(rt.tasks { all = true, alike = MOST_ALIKE }) do
    if row.name ~= "canvas shape" then rows[#rows + 1] = row end
  end
  return rows
end

---@param row table
---@param depth integer
local function send_row(row, depth)
  local handle = row.handle
  page.send("row", page.id(handle), depth, row.kind, row.name or "", row.paused_by or "", row.waiting_for or "",
    row.kind == "task" and handle:traceback() or tree.starts[handle] or row.started_at or "",
    row.kind == "scope" and handle:count() or handle:remaining(), handle:time_scale())
end

function tree.list()
  local rows, hidden = list_rows(), {}
  ---@param depth integer
  local function leave(depth)
    for deeper = #hidden, depth + 1, -1 do
      if hidden[deeper] > 0 then page.send("more", deeper, hidden[deeper]) end
      hidden[deeper] = nil
    end
  end

  local paused_by = rt.root:status() == "paused" and "pause() on rt.root" or nil
  send_row({ handle = rt.root, kind = "scope", name = "game", paused_by = paused_by }, 0)
  for i = 1, math.min(#rows, MOST_ROWS) do
    local row = rows[i]
    leave(row.depth + 1)
    send_row(row, row.depth + 1)
    hidden[row.depth + 1] = (hidden[row.depth + 1] or 0) + (row.more or 0)
  end
  leave(0)
  if #rows > MOST_ROWS then page.send("more", 1, #rows - MOST_ROWS) end
end

---@param new_lines string As for driver.reload.
---@return table<corort.Handle, string> starts
function tree.starts_after(new_lines)
  local moved, starts, line = {}, {}, 0
  for number in new_lines:gmatch "%d+" do
    line = line + 1
    moved["game.lua:" .. line] = "game.lua:" .. number
  end
  for _, row in ipairs(rt.tasks { all = true }) do
    if row.kind ~= "task" then starts[row.handle] = moved[tree.starts[row.handle] or row.started_at] end
  end
  return starts
end

---@type table<string, fun(scope: corort.Scope)>
local actions = {}

function actions.pause(scope) scope:pause() end
function actions.resume(scope) scope:resume() end
function actions.kill(scope) scope:kill() end
function actions.slow(scope) scope:set_time_scale(scope:time_scale() == SLOW and 1 or SLOW) end

-- A second at a time, since a busy scope that never ends would take minutes.
function actions.skip(scope)
  local deadline = rt.clock() + SKIP_WALL_SECONDS
  for seconds = 1, SKIP_SECONDS do
    local ended, reason = scope:skip { seconds = 1, paused = true }
    if ended then return end
    local left = reason:match "^after the limit of .-, (.*)"
    if not left then return page.send("note", "The skip stopped: " .. reason) end
    if seconds == SKIP_SECONDS or rt.clock() > deadline then
      return page.send("note", ("Skipped %d s, and there is more: %s"):format(seconds, left))
    end
  end
end

---@param action string
---@param id string
function tree.act(action, id)
  if id == page.id(rt.root) then return actions[action](rt.root) end
  for _, row in ipairs(list_rows()) do
    if page.id(row.handle) == id then return actions[action](row.handle) end
  end
end

return tree
