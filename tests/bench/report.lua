-- Runs the benchmarks, each in a process of its own, and prints Markdown tables. With `publish` it also puts each
-- between its markers, <!-- figures: NAME --> and <!-- end -->, in the manual and the README.
--   lua5.4 report.lua BUILD_FOLDER [publish] [SECTION...]
local folder = arg[0]:match("^(.*)/") or "."
package.path = ("%s/?.lua;%s/../lua/?.lua;%s"):format(folder, folder, package.path)
local chart = require "chart"
local commands = require "commands"
local count_instructions = require "instructions"
local shell = require "shell"

local script, contest, WORKLOADS = commands.script, commands.contest, commands.WORKLOADS
local RUNS, SECONDS = math.tointeger(os.getenv("RUNS") or 5), tonumber(os.getenv("BENCH_SECONDS") or 0.3)
local LONG_RUNS, PAIRS = (RUNS + 2) // 3, 101
local MANUAL = "docs/performance.md"
local root, publishing = folder .. "/../..", arg[2] == "publish"

-- The commands take turns, so that a slow spell of the machine hits them alike. Each prints numbers, and gets a
-- list with the least of each.
local function best_of(runs, seconds, ...)
  local results = {}
  for _ = 1, runs do
    for which, command in ipairs { ... } do
      local output, status = shell.capture(("%sBENCH_SECONDS=%g %s"):format(commands.environment, seconds, command))
      assert(status == 0, command .. " failed")
      local least, column = results[which] or {}, 0
      for word in output:gmatch "%S+" do
        column = column + 1
        least[column] = math.min(least[column] or math.huge, tonumber(word))
      end
      results[which] = least
    end
  end
  return table.unpack(results)
end

local function best(...) return best_of(RUNS, SECONDS, ...) end
local function best_of_long(...) return best_of(LONG_RUNS, 3 * SECONDS, ...) end

local function write(path, text)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(text))
end

local function publish(page, name, text)
  if not publishing then return end
  local file <close> = assert(io.open(root .. "/" .. page))
  local new, found = file:read("a"):gsub("(<!%-%- figures: " .. name .. " %-%->).-(<!%-%- end %-%->)",
    function(opening, closing) return opening .. text .. closing end)
  assert(found == 1, page .. " has no place for " .. name)
  write(root .. "/" .. page, new)
end

local function grouped(n) return (("%.0f"):format(n):reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^,", "")) end
local function grouped_ns(n) return grouped(n) .. " ns" end

local Table = {}
Table.__index = Table

local function new_table(name, ...)
  local heading = "| " .. table.concat({ ... }, " | ") .. " |\n|---" .. ("|--:"):rep(select("#", ...) - 1) .. "|"
  return setmetatable({ name = name, heading }, Table)
end

function Table:row(label, format, ...) table.insert(self, ("| %s | %s |"):format(label, format:format(...))) end

function Table:show()
  local text = table.concat(self, "\n")
  print("\n" .. text)
  io.stdout:flush()
  if self.name then publish(MANUAL, self.name, "\n\n" .. text .. "\n\n") end
end

local function show_sentence(name, format, ...)
  print("\n" .. format:format(...))
  publish(MANUAL, name, format:format(...))
end

local function summary(bars)
  local low, high, behind = bars[1], bars[1], {}
  for _, bar in ipairs(bars) do
    if bar.corort < low.corort then low = bar end
    if bar.corort > high.corort then high = bar end
    if bar.corort < bar.luajit then table.insert(behind, "`" .. bar.name .. "`") end
  end
  return ("from %.1f times (`%s`) to %.1f times (`%s`) as fast\n  as a pure-Lua scheduler. %s"):format(
    low.corort, low.name, high.corort, high.name, #behind == 0 and "It beats that scheduler on LuaJIT in each."
    or ("On LuaJIT that scheduler wins %d of the %d:\n  %s."):format(#behind, #bars, table.concat(behind, ", ")))
end

local sections = {}

function sections.speed()
  local speed = new_table("speed", "Workload", "corort", "Bare loop", "Lua 5.4", "LuaJIT", "Against Lua 5.4",
    "Against LuaJIT")
  local settings = new_table("settings", "Workload", "In a host", "As the Lua module", "With `--rewindable`",
    "At ten times the size")
  local bars = {}
  for _, workload in ipairs(WORKLOADS) do
    local times = {}
    for i, contender in ipairs { "corort", "floor", "lua", "luajit", "host", "module", "rewindable" } do
      times[i] = commands.workload(contender, workload)
    end
    for i, result in ipairs { best(table.unpack(times)) } do times[i] = result[1] end
    local ours, floor, lua, jit, host, module, rewindable = table.unpack(times)
    local larger = best_of_long(commands.workload("corort", workload, 10 * workload.size))[1]
    speed:row(workload.name, "%s | %s | %s | %s | %.2fx | %.2fx",
      grouped_ns(ours), grouped_ns(floor), grouped_ns(lua), grouped_ns(jit), lua / ours, jit / ours)
    settings:row(workload.name, "%.2f | %.2f | %.2f | %.2f",
      host / ours, module / ours, rewindable / ours, larger / ours)
    table.insert(bars, { name = workload.name, corort = lua / ours, luajit = lua / jit })
  end
  speed:show()
  settings:show()
  write(publishing and root .. "/docs/images/speed.svg" or commands.build .. "/speed.svg", chart(bars))
  publish("README.md", "speed", summary(bars))
  publish(MANUAL, "runs", ("the best of %d runs, or of %d for the largest sizes"):format(RUNS, LONG_RUNS))
end

function sections.instructions()
  local counts = new_table(nil, "Workload", "Bare loop", "corort", "In a host")
  for _, workload in ipairs(WORKLOADS) do
    local row = {}
    for i, contender in ipairs { "floor", "corort", "host" } do
      row[i] = count_instructions(contender, workload)
    end
    counts:row(workload.name, "%s | %s | %s", grouped(row[1]()), grouped(row[2]()), grouped(row[3]()))
  end
  counts:show()
end

function sections.features()
  local counts = new_table("features", "One unit of work", "corort", "By hand in Lua", "Times as many")
  for _, feature in ipairs(commands.FEATURES) do
    local by_hand = feature.by_hand and count_instructions("lua", feature)
    local ours, theirs = count_instructions("corort", feature)(), by_hand and by_hand()
    local compared = theirs and ("%s | %.1f"):format(grouped(theirs), ours / theirs) or " | "
    counts:row(feature.unit, "%s | %s", grouped(ours), compared)
  end
  counts:show()
end

function sections.native()
  local counts = new_table("native", "One unit of work", "From Lua", "Native", "As a share of Lua")
  for _, list in ipairs { commands.FEATURES, WORKLOADS } do
    for _, workload in ipairs(list) do
      if workload.native then
        local native = count_instructions("native", workload)
        local lua, ours = count_instructions("corort", workload)(), native()
        local label = ("%s, in %s"):format(workload.unit or workload.name, workload.native)
        counts:row(label, "%s | %s | %.2f", grouped(lua), grouped(ours), ours / lua)
      end
    end
  end
  for _, case in ipairs {
    { "frame", "native", "frame, in C" }, { "frame", "coroutines", "frame, in C++" },
    { "scattered", "native", "scattered, in C" }, { "scattered", "coroutines", "scattered, in C++" },
    { "one_field", "native", "A step of a tween of one field, in C" },
  } do
    local name, program, label = table.unpack(case)
    local lua, native = best(contest("corort", "workloads", name, 100000), commands.program(program, name))
    counts:row(label, "%.0f ns | %.0f ns | %.2f", lua[1], native[1], native[1] / lua[1])
  end
  counts:show()
end

local FRAME_TIMES = "%.2f ms | %.2f ms | %.2f ms"

function sections.scene()
  local frames = new_table("scene", "Frame time", "Median", "99th percentile", "Worst")
  local function scene(contender, size) return contest(contender, "scene", size or 10000) end
  local results = { best(scene "corort", scene "host", scene "lua", scene "luajit") }
  for i, label in ipairs { "corort", "corort in a host", "Lua 5.4", "LuaJIT" } do
    frames:row("Scene: " .. label, FRAME_TIMES, table.unpack(results[i]))
  end
  frames:row("Scene: corort, with 100,000 entities", FRAME_TIMES, table.unpack((best_of_long(scene("corort", 100000)))))
  local ours, lua = best(contest("corort", "garbage"), contest("lua", "garbage"))
  frames:row("Garbage: corort", FRAME_TIMES, table.unpack(ours, 1, 3))
  frames:row("Garbage: corort, with its idle-time collection", FRAME_TIMES, table.unpack(ours, 4, 6))
  frames:row("Garbage: Lua 5.4", FRAME_TIMES, table.unpack(lua, 1, 3))
  frames:show()
end

function sections.sleepers()
  local ours, lua, one, million = best_of_long(contest("corort", "sleepers"), contest("lua", "sleepers"),
    contest("corort", "workloads", "asleep", 1), contest("corort", "workloads", "asleep", 1000000))
  show_sentence("sleepers", "Each of a million sleepers takes %s bytes, against %s on the pure-Lua scheduler. " ..
    "A frame with them takes %.2f times as long as a frame with one.", grouped(ours[1]), grouped(lua[1]),
    million[1] / one[1])
end

function sections.scaling()
  local costs = new_table("scaling", "Tasks", "Spawn", "Fire and resume", "`all`, fire and end", "Kill a group")
  for _, tasks in ipairs { 10000, 100000, 1000000 } do
    local result = (tasks < 1000000 and best or best_of_long)(script("corort", "scaling", tasks))
    costs:row(grouped(tasks), "%.0f ns | %.0f ns | %.0f ns | %.0f ns", table.unpack(result))
  end
  costs:show()
end

function sections.parent()
  local few, many = best(script("corort", "parent", 1000), script("corort", "parent", 100000))
  show_sentence("parent", "To pause, resume or scale the parent of 1,000 scaled scopes takes at worst %.2f ms " ..
    "with the frame after it, and of 100,000 %.2f ms.", math.max(table.unpack(few)), math.max(table.unpack(many)))
end

-- Of many turns of two commands, the times of the turn whose ratio is the median.
local function median_pair(first, second)
  local turns = {}
  for i = 1, PAIRS do
    local one, other = best_of(1, SECONDS, first, second)
    turns[i] = { one[1], other[1], other[1] / one[1] }
  end
  table.sort(turns, function(a, b) return a[3] < b[3] end)
  return table.unpack(turns[(PAIRS + 1) // 2])
end

function sections.jobs()
  local costs = new_table("jobs", "", "corort", "luv or `lua5.4`", "Times as fast")
  local function both(name) return best(script("corort", "jobs", name), script("lua", "jobs_luv", name)) end
  local function compare(name, label, unit)
    local ours, theirs = both(name)
    costs:row(label, unit .. " | " .. unit .. " | %.2fx", ours[1], theirs[1], theirs[1] / ours[1])
    return ours[1], theirs[1]
  end
  compare("throughput", "A small job, of 1,000 started at once", "%.2f µs")
  costs:row(("The same, in the median of %d pairs of runs"):format(PAIRS), "%.2f µs | %.2f µs | %.2fx",
    median_pair(script("corort", "jobs", "throughput"), script("lua", "jobs_luv", "throughput")))
  compare("round_trip", "A small job, there and back", "%.1f µs")
  local once, luv_once = compare("crunch", "A CPU-bound job", "%.0f ms")
  local twice, luv_twice = both "crunch_twice"
  costs:row("The speed-up of running two such jobs at once", "%.2fx | %.2fx | ",
    2 * once / twice[1], 2 * luv_once / luv_twice[1])
  costs:row("The longest frame at 60 fps, with four such jobs running", "%.1f ms | | ",
    best_of_long(script("paced", "jobs", "longest_frame"))[1])
  costs:show()
end

function sections.rewind()
  local costs = new_table("rewind", "Entities", "First snapshot", "Each further one", "Playing nine frames",
    "Snapshots, last confirmed only", "Snapshots, ring of nine")
  for _, entities in ipairs { 1000, 3000, 10000 } do
    local first, each, playing, last, ring = table.unpack((best_of_long(commands.program("rewind", entities))))
    costs:row(grouped(entities), "%.1f MB | %.2f MB | %.2f ms | %.2f ms, %.1fx | %.2f ms, %.1fx", first / 1e6,
      each / 1e6, playing / 1e6, last / 1e6, last / playing, ring / 1e6, ring / playing)
    if entities == 1000 then
      publish("README.md", "rewind", ("With 1,000 entities, a rollback's restore and snapshot take %.2f ms, "
        .. "and each frame of history %.2f MB."):format(last / 1e6, each / 1e6))
    end
  end
  costs:show()
end

function sections.saves()
  local costs = new_table("saves", "Durable tasks", "Bytes for each", "Save", "Load")
  for _, tasks in ipairs { 1000, 10000 } do
    local bytes, save, load = table.unpack(((tasks < 10000 and best or best_of_long)(script("corort", "saves", tasks))))
    costs:row(grouped(tasks), "%.0f | %.1f ms | %.1f ms", bytes / tasks, save, load)
  end
  costs:show()
end

function sections.savegame()
  local costs = new_table("savegame", "Game", "Bytes for each", "Save", "Load", "Compared")
  for _, sort in ipairs { "entities", "tasks" } do
    for _, count in ipairs { 1000, 10000, 100000 } do
      local bytes, save, load, peer = table.unpack((best_of_long(script("corort", "savegame", count, sort))))
      local compared = sort == "tasks" and ("%.1f spawns"):format(load / peer)
        or ("%.2f of lua-cjson"):format((save + load) / peer)
      costs:row(grouped(count) .. " " .. sort, "%.0f | %.1f ms | %.1f ms | %s", bytes / count, save, load, compared)
      if sort == "tasks" and count == 10000 then
        publish("README.md", "savegame",
          ("10,000 waiting tasks are saved in %.1f ms and loaded in %.1f ms."):format(save, load))
      end
    end
  end
  costs:show()
end

function sections.reloads()
  local costs = new_table("reloads", "Game", "Reload", "In full collections")
  for _, game in ipairs { { 1000, "entities" }, { 10000, "entities" }, { 100000, "entities" }, { 10000, "rows" } } do
    local reload, collection = table.unpack((best_of_long(script("corort", "reload", table.unpack(game)))))
    local label = grouped(game[1]) .. (game[2] == "rows" and " rows of data" or " entities")
    costs:row(label, "%.1f ms | %.1f", reload, reload / collection)
    if label == "10,000 entities" then
      publish("README.md", "reloads", ("An edit reaches 10,000 waiting tasks in %.1f ms."):format(reload))
    end
  end
  costs:show()
end

local wanted = { table.unpack(arg, publishing and 3 or 2) }
if #wanted == 0 then
  wanted = {
    "speed", "features", "native", "scene", "jobs", "rewind", "savegame", "saves", "reloads", "parent", "sleepers",
    "scaling",
  }
end
for _, name in ipairs(wanted) do assert(sections[name], "there is no section " .. name) end

local failed = {}
for _, name in ipairs(wanted) do
  local ok, message = pcall(sections[name])
  if not ok then table.insert(failed, name .. ": " .. message) end
end
assert(#failed == 0, table.concat(failed, "\n"))
