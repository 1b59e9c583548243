-- A save or a load that runs out of memory leaves the running game as it was. starve.c runs this.
local starve_host, finish = _G.host.starve_host, _G.host.finish
local rt, hot = require "corort", require "corort.hot"
require "corort.save"

-- Each # is the version's number.
local TEXT = [[
  local rt = require "corort"
  local M = { list = { { id = "a", v = # } }, box = { x = 0 }, bell = rt.signal(), queue = rt.channel(1) }
  function M.walk()
    for word in ("a b"):rep(9):gmatch "%a" do pcall(rt.wait, rt.race { M.bell, 1e6 }) M.walked = word .. # end
  end
  M.timer = rt.every(1e6, M.walk)
  rt.tween(M.box, 1e6, { x = 1 })
  return M]]

local state = rt.exempt("state", { version = 1, every = tonumber(os.getenv "CORORT_TEST_EVERY" or 1) })
table.insert(package.searchers, 2, function(name)
  return name == "base" and assert(load(TEXT:gsub("#", state.version), "@base.lua"))
end)

local M = require "base"
local walker, game = rt.spawn(M.walk), { mark = "saved" }
M.queue:send(game)
rt.on_error(function(report)
  if report.name == "trials" or not report.text:find "memory" then print(report.text) end
end)

local function check(trial)
  assert(M.list[1].v == state.version and require "base" == M and #M.queue == 1, trial)
  assert(M.timer:is_active() and walker:is_active() and rt.stats().tweens == 1, trial)
end

-- The service goes on through the loads. Lua collects and tries again after one failure, so it takes two.
local function sweep(call, step)
  for _, outage in ipairs { 2, math.maxinteger } do
    for n = outage % step, math.maxinteger, step * state.every do
      local trial = ("%s, failing %d from %d"):format(call, outage, n)
      game.mark = call == "load" and "running" or "saved"
      _G.mark = game.mark
      starve_host(n, outage, call)
      rt.wait()
      local reached, problem = starve_host()
      assert(not problem or reached and problem:find "memory", ("%s: %s"):format(trial, problem))
      assert(_G.mark == (call == "load" and problem and "running" or "saved"), trial)
      -- A load that has run out of memory in its last steps has not given this function the new locals.
      if problem or not reached then _G.check(trial) end
      if not reached then print(("%s: %d allocations"):format(call, n)) break end
    end
  end
end

_G.check = check
rt.service("trials", { saved = false }):spawn({ name = "trials" }, function()
  rt.wait()
  sweep("save", 23)
  sweep("load", 11)
  state.version = 2
  assert(hot.reload "base")
  sweep("load", 61)
  finish()
  rt.quit()
end)
