-- The tree of tasks as the page shows it, and what its buttons do.
local rt = require "corort"
local page = require "page"

local tree = {}

local MOST_ROWS, MOST_ALIKE = 150, 2
local SLOW = 0.25
local SKIP_SECONDS, SKIP_WALL_SECONDS = 60, 0.5

local listed = {}

local function send_row(row)
  local handle, id = row.handle, page.id(row.handle)
  local is_scope = row.kind == "scope"
  listed[id] = handle
  page.send("row", id, row.depth, row.kind, row.name or "", row.status, row.waiting_for or "",
    row.at or row.started_at or "", is_scope and handle:count() or handle:remaining(), handle:time_scale())
end

function tree.list()
  local rows, hidden = rt.tasks { alike = MOST_ALIKE }, {}
  local function leave(depth)
    for deeper = #hidden, depth + 1, -1 do
      if hidden[deeper] > 0 then page.send("more", deeper - 1, hidden[deeper]) end
      hidden[deeper] = nil
    end
  end

  listed = {}
  for i = 1, math.min(#rows, MOST_ROWS) do
    local row = rows[i]
    leave(row.depth + 1)
    send_row(row)
    hidden[row.depth + 1] = (hidden[row.depth + 1] or 0) + (row.more or 0)
  end
  leave(0)
  if #rows > MOST_ROWS then page.send("more", 0, #rows - MOST_ROWS) end
end

local actions = {}

function actions.pause(handle) handle:pause() end
function actions.resume(handle) handle:resume() end
function actions.kill(handle) handle:kill() end
function actions.slow(handle) handle:set_time_scale(handle:time_scale() == SLOW and 1 or SLOW) end

-- A second at a time, since a busy scope that never ends would take minutes.
function actions.skip(scope)
  local deadline = rt.clock() + SKIP_WALL_SECONDS
  local ended, reason
  for _ = 1, SKIP_SECONDS do
    ended, reason = scope:skip { seconds = 1, paused = true }
    if ended or rt.clock() > deadline then break end
  end
  if not ended then page.send("note", "The skip did not get to the end: " .. reason) end
end

function tree.act(action, id)
  if listed[id] then actions[action](listed[id]) end
end

return tree
