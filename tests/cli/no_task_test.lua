-- --no-task, and snapshots in the frames that a script runs itself.
local t = require "cli"

t.case("the script runs as in stock Lua, and nothing runs after it", function()
  t.write_game 'rt.after(0, print, "never") print(select(2, coroutine.running()), (pcall(rt.wait)), ...)'
  t.corort("--no-task", "-e", "print 'first'", "game.lua", "a", "b"):prints("first\ntrue\tfalse\ta\tb\n")
  local _, err = t.game("local function f() error 'late' end f()", "--no-task"):exits(1)
  t.contains(err, "game.lua:1: late", "'f'")
  t.game("os.exit(5)", "--no-task"):exits(5)
  t.contains(select(2, t.game("", "--no-task", "--frames", "1"):exits(2)), "--no-task")
end)

t.case("a signal ends it", function()
  local process <close> = t.game('print "ready" while true do end', "--no-task")
  process:await "ready"
  process:signal "TERM"
  t.equal(process:ends(), -15)
end)

local RETRY = [[
  local function retry()
    local lives = { 1 }
    local id, deaths = assert(rt.snapshot())
    local function dig(depth) return depth > 0 and dig(depth - 1) + 1 or 0 end
    dig(5000)
    rt.wait(1)
    collectgarbage()
    lives[1] = lives[1] - 1
    if (deaths or 0) < 2 then assert(rt.restore(id, (deaths or 0) + 1)) end
    return deaths, lives[1], id
  end
]]

t.case("rt.run and rt.loop allow snapshots, which end with the call", function()
  t.game(RETRY .. [[
    for round = 1, 2 do
      local kept = ("k"):rep(round)
      print(select(2, pcall(coroutine.wrap(function() return rt.run(retry) end))))
      print(kept, #rt.snapshots(), rt.run(function() return rt.restore(1) end))
    end
    rt.spawn(function() print(retry()) end)
    rt.loop { fast = true }
    rt.spawn(function() print((select(2, rt.snapshot()):match "only rt.run")) end)
    for _ = 1, 2 do rt.step(0) end]], "--no-task", "--rewindable"):prints(table.concat({
    "2\t0\t1", "k\t0\tnil\tthere is no snapshot 1", "2\t0\t2", "kk\t0\tnil\tthere is no snapshot 1", "2\t0\t3",
    "only rt.run\n",
  }, "\n"))
end)
