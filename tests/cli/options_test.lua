-- Options, arguments and pacing.
local t = require "cli"

t.case("--help lists every option, and --version gives a version", function()
  local out, err = t.corort("--help"):exits(0)
  t.contains(out, "--fps", "--fast", "--frames", "--seconds", "--seed", "-e", "--help", "--version", "--memory",
    "--watchdog", "--trace", "--profile")
  t.equal(err, "")
  assert(t.corort("--version"):exits(0):find("^corort %d+%.%d+%.%d+"))
end)

t.case("bad usage exits with 2, names the option and runs nothing", function()
  for _, arguments in ipairs {
    { "--bogus" }, { "--fps", "0" }, { "--fps", "-5" }, { "--fps", "abc" }, { "--fps", "60x" }, { "--fps", "nan" },
    { "--fps", "inf" }, { "--fps", "" }, { "--frames", "-1" }, { "--frames", "1.5" }, { "--seconds", "-1" },
    { "--seed", "x" }, { "--memory", "0" }, { "--memory", "lots" }, { "--watchdog", "-1" },
  } do
    local out, err = t.game('print("ran")', table.unpack(arguments)):exits(2)
    t.equal(out, "")
    t.contains(err, arguments[1])
  end
  for _, option in ipairs { "--fps", "-e", "--trace" } do t.contains(select(2, t.corort(option):exits(2)), option) end
  t.contains(select(2, t.corort():exits(2)), "script")
end)

t.case("arg and ... are as in lua, and options after the script are the script's", function()
  t.write("game.lua", 'print(arg[-1], arg[0], #arg, arg[1], select("#", ...), ...)')
  t.corort("--fast", "game.lua", "--fps", "", "a b"):prints("--fast\tgame.lua\t3\t--fps\t3\t--fps\t\ta b\n")
end)

t.case("-e runs code as a task, alone or before a script", function()
  t.corort("--fast", "-e", 'coroutine.yield(1) print(require("corort").frame_count())'):prints("60\n")
  t.fast("print(level)", "-e", "level = 3"):prints("3\n")
  t.contains(select(2, t.corort("-e", "error('boom')"):exits(1)), "boom")
  t.corort("-e", "not lua"):exits(1)
end)

t.case("--seed makes a run repeatable, order included", function()
  local source = [[
    for i = 1, 200 do
      rt.scope():spawn(function()
        for _ = 1, 5 do rt.wait(math.random(3) / 10); io.write(i, " ") end
      end)
    end]]
  local first = t.fast(source, "--seed", "1"):exits(0)
  t.fast(source, "--seed", "1"):prints(first)
  assert(t.fast(source, "--seed", "2"):exits(0) ~= first)
end)

local COUNT_FRAMES = [[
  local frames = 0
  rt.finally(function(status) print(status, frames) end)
  while rt.wait() do frames = frames + 1 end]]

t.case("--frames and --seconds stop as rt.quit(0) does, at whichever comes first", function()
  t.fast(COUNT_FRAMES, "--frames", "7"):prints("cancelled\t7\n")
  t.fast(COUNT_FRAMES, "--seconds", "0.1"):prints("cancelled\t6\n")
  t.fast(COUNT_FRAMES, "--seconds", "2", "--fps", "144"):prints("cancelled\t288\n")
  t.fast(COUNT_FRAMES, "--seconds", "1", "--frames", "5"):prints("cancelled\t5\n")
  t.game(COUNT_FRAMES, "--frames", "3"):prints("cancelled\t3\n")
  t.fast("rt.set_time_scale(2)" .. COUNT_FRAMES, "--seconds", "1"):prints("cancelled\t30\n")
  t.fast('print("short")', "--frames", "1000000000"):prints("short\n")
end)

t.case("--fast has an exact dt and does not sleep", function()
  t.fast("print(rt.wait() == 1 / 50); rt.wait(3600); print(rt.frame_count())", "--fps", "50"):prints("true\n180001\n")
end)

t.case("--fast does not let game time outrun a running worker", function()
  t.fast([[
    local function work() local start = rt.clock(); repeat until rt.clock() - start > 0.2 end
    print((rt.wait(rt.timeout(300, rt.work(work)))))]]):prints("true\n")
end)

t.case("in real time dt is measured, and game time never runs ahead of the wall", function()
  t.game([[
    local start, sum = rt.clock(), 0
    for _ = 1, 10 do sum = sum + rt.wait() end
    print(math.abs(sum - rt.time()) < 1e-6, rt.time() <= rt.clock() - start + 0.25, sum >= 9 / 100)
  ]], "--fps", "100"):prints("true\ttrue\ttrue\n")
end)

t.case("dt is capped at 0.25 s", function()
  t.game([[
    rt.wait()
    local start = rt.clock()
    repeat until rt.clock() - start > 0.3
    print(rt.wait())]]):prints("0.25\n")
end)
