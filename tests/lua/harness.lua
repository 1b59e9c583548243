-- What behaviour files use: `case`, the assertions of check.lua, and a few probes.
-- A case is a task that starts in frame 0 of a fresh runtime, at 60 fps unless its options say otherwise.
local rt = require "corort"
local check = require "check"
local shell = require "shell"

local t = setmetatable({ cases = {}, reports = {} }, { __index = check })

t.segments = { "fixed", "update", "lazy", "late", "end_of_frame" }

-- case(name, [command line options,] body)
function t.case(name, options, body)
  if not body then options, body = "", options end
  table.insert(t.cases, { name = name, options = options, body = body })
end

-- A large count, scaled down for slow builds.
function t.big(count)
  return math.max(1, math.floor(count * shell.scale))
end

function t.nothing() end

function t.forever()
  rt.wait(math.huge)
end

function t.frames(count)
  for _ = 1, count do rt.wait() end
end

-- Waits for x and returns the number of frames that took.
function t.frames_for(x)
  local start = rt.frame_count()
  rt.wait(x)
  return rt.frame_count() - start
end

-- A function for a task that waits for x and then returns `...`.
function t.returns_after(x, ...)
  local results = table.pack(...)
  return function()
    rt.wait(x)
    return table.unpack(results, 1, results.n)
  end
end

function t.fails_after(x, problem)
  return function()
    rt.wait(x)
    error(problem, 0)
  end
end

function t.closer(fn)
  return setmetatable({}, { __close = function() fn() end })
end

-- "name.lua:line" of the caller, or of a line that many below it.
function t.here(offset)
  local info = debug.getinfo(2, "Sl")
  return info.source:match("[^/@]*$") .. ":" .. info.currentline + (offset or 0)
end

-- Takes the oldest error report, which must mention `part`. One that no case takes fails the teardown.
function t.reported(part)
  local report = table.remove(t.reports, 1) or error("nothing was reported", 2)
  if part then check.contains(report.error, part) end
  return report
end

function t.weak(value)
  return setmetatable({ value }, { __mode = "v" })
end

function t.collected(weak)
  for _ = 1, 3 do collectgarbage() end -- a finalizer may release what the next cycle frees
  return weak[1] == nil
end

-- The row of rt.tasks() for a handle.
function t.row(handle)
  for _, row in ipairs(rt.tasks { services = true }) do
    if row.handle == handle then return row end
  end
end

-- The test's record of what happened, in order. Each case has a process, and so a log, of its own.
local events = {}

function t.log(...)
  local parts = table.pack(...)
  for i = 1, parts.n do parts[i] = tostring(parts[i]) end
  events[#events + 1] = table.concat(parts, ":")
end

-- A callback that logs `label` and ignores its arguments.
function t.logger(label)
  return function() t.log(label) end
end

-- Checks the events since the last check, joined by spaces.
function t.logged(expected)
  local actual = table.concat(events, " ")
  events = {}
  if actual ~= expected then error(("expected the log %q, got %q"):format(expected, actual), 2) end
end

return t
