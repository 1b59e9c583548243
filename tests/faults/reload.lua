-- A reload that runs out of memory changes all or nothing. starve.c runs this.
local starve, finish = _G.host.starve, _G.host.finish
local rt, hot = require "corort", require "corort.hot"

-- Each # is the version's number.
local TEXTS = {
  base = [[
    local rt = require "corort"
    local M, STEP = { list = { { id = "a", v = # } }, hp = #, only# = true }, #
    Name = "v#"
    table.insert(Names, "v#")
    function M.step() return STEP + # end
    function M.walk() while true do rt.wait() M.walked = # end end
    M.timer, M.tick = rt.every(1000, M.step), rt.every(1000 + #, M.step)
    return M]],
  wrapper = [[local M = require "base" local step = M.step function M.step() return step() + 100 end]],
}
local version, names = 1, { "first" }
table.insert(package.searchers, 2, function(name)
  return TEXTS[name] and assert(load(TEXTS[name]:gsub("#", version), "@" .. name .. ".lua"))
end)

rawset(_G, "Names", names)
require "wrapper"
local M = require "base"
local item, step, timer = M.list[1], M.step, M.timer
local walker <close> = rt.spawn(M.walk)
M.hp, names[3] = "the game's", "last"

-- A new timer that finds no memory is reported.
rt.on_error(function(report)
  if not report.text:find "memory" then print(report.text) end
end)

local function check(v, trial)
  rt.wait()
  local expected = ("%d %d v%d first v%d last the game's true nil %d"):format(v, 2 * v + 100, v, v, v)
  local actual = ("%s %s %s %s %s %s %s %s"):format(item.v, step(), rawget(_G, "Name"), table.concat(names, " "), M.hp,
    M["only" .. v], M["only" .. 3 - v], M.walked)
  assert(actual == expected, ("%s: expected %s, got %s"):format(trial, expected, actual))
  assert(M.list[1] == item and M.step == step and M.timer == timer and require "base" == M, trial)
  assert(timer:is_active() and walker:is_active(), trial)
end

-- Lua collects and tries again after one failure, so it takes two to fail a request.
local running, every = 1, tonumber(os.getenv "CORORT_TEST_EVERY" or 5)
for _, outage in ipairs { 2, 6, math.maxinteger } do
  for n = outage % every, math.maxinteger, every do
    version = 3 - running
    local reached, returned, ok, problem = starve(n, outage, hot.reload, "base")
    local trial = ("failing %d from %d"):format(outage, n)
    -- An error that is raised, and not returned, may come from firing hot.reloaded.
    if returned and ok or not returned and item.v == version then
      running = version
    else
      assert(reached and tostring(returned and problem or ok):find "memory", ("%s: %s"):format(trial, problem or ok))
    end
    check(running, trial)
    if not reached then print(n .. " allocations") break end
  end
end
finish()
rt.kill_all()
