-- --record and --replay.
local shell = require "shell"
local t = require "cli"

local RECORDINGS = debug.getinfo(1, "S").source:match "^@(.*)/" .. "/recordings/"

local function record(source, ...)
  return (t.game(source, "--record", "run", "--fps", "500", ...):exits(0))
end

local function replay(...)
  return t.corort("--fast", "--replay", ... or "run", "game.lua")
end

local function replays_alike(source, ...)
  local printed = record(source, ...)
  assert(printed ~= "")
  for _ = 1, tonumber(os.getenv "CORORT_TEST_REPLAYS") or 3 do replay():prints(printed) end
  return printed
end

t.case("a script is not written over when the name of the output is forgotten", function()
  t.write("game.lua", "print(...)")
  for _, option in ipairs { "--record", "--trace" } do
    t.contains(select(2, t.corort(option, "game.lua", "level1"):exits(2)), option, "named like a script")
    t.corort(option, "game.lua", "game.lua"):exits(2)
    t.equal(t.read "game.lua", "print(...)")
  end
end)

t.case("frames, clocks, budgets and random numbers are as they were", function()
  local printed = replays_alike [[
    for _ = 1, 5 do print(rt.wait(), rt.time(), rt.clock(), os.clock(), os.time(), os.date(), math.random()) end
    math.randomseed()
    local steps, frame = 0, rt.frame_count()
    repeat steps = steps + 1; rt.wait(rt.budget(0.001)) until rt.frame_count() > frame
    print(steps, math.random(), arg[-1], #arg)]]
  t.corort("--replay", "run", "game.lua"):prints(printed)
end)

t.case("pairs and the collector go in the same order", function()
  replays_alike [[
    local set, weak = {}, setmetatable({}, { __mode = "k" })
    for i = 1, 40 do
      for j = 1, 500 do weak[{ j }] = tostring(j + rt.clock()) end
      set[{}], set["key" .. i], set[function() return i end], set[rt.spawn(rt.wait)] = i, -i, i + 0.5, i * 100
      if i % 8 == 0 then rt.wait(rt.work(string.rep, "x", i)) end
    end
    for _, value in pairs(set) do io.write(value, " ") end
    print(collectgarbage "count", next(weak) and next(weak)[1])]]
end)

t.case("what a pool of jobs sends comes in the same frames and order", function()
  replays_alike [[
    local work, results, jobs = rt.channel(3), rt.channel(2), {}
    for i = 1, 3 do
      jobs[i] = rt.work(function()
        for number in work:each() do
          for step = 1, 20000 * (number % 3) do rt.progress(step, number) end
          results:send { number = number, square = number * number, more = { "x" } }
        end
      end)
    end
    rt.spawn(function() for i = 1, 30 do work:send(i) end work:close() end)
    for _ = 1, 30 do
      for key, value in pairs(results:recv()) do io.write(key, " ", tonumber(value) or "", " ") end
      print(rt.frame_count(), #results, #work, jobs[1]:progress())
    end
    results:close()
    for _, job in ipairs(jobs) do job:kill() end]]
end)

t.case("a job that is killed has sent what it had", function()
  replays_alike [[
    local channel = rt.channel()
    local job = rt.work(function() for i = 1, math.huge do channel:send(i); for _ = 1, 1e5 do end end end)
    while #channel < 5 do rt.wait() end
    job:kill()
    print(#channel, channel:try_recv(), channel:try_recv(), rt.frame_count())
    local halves = rt.threaded(function(switch) switch(1) return 2 end)
    print(pcall(halves.switch, halves), rt.frame_count())
    halves:kill()]]
end)

t.case("a run with snapshots replays too", function()
  replays_alike [[
    local id, round = rt.snapshot()
    print(round, rt.wait(), rt.clock())
    if round ~= 2 then rt.restore(id, (round or 0) + 1) end]]
end)

t.case("it ends as the recorded run did", function()
  replays_alike("while true do print(rt.wait()) end", "--frames", "3")
  t.game("print(rt.wait()) rt.quit(7)", "--record", "run"):exits(7)
  replay():exits(7)
  t.game("rt.wait() rt.wait(rt.signal())", "--record", "run"):exits(3)
  replay():exits(3)
end)

t.case("a run that goes differently stops with 4, and names the frame and the task", function()
  local source = [[
    local changed = io.open "change"
    changed = changed and changed:read "a"
    rt.spawn({ name = "bystander" }, function() for _ = 1, 9 do rt.wait() end end)
    rt.spawn({ name = "guard" }, function()
      for _ = 1, 3 do rt.wait() end
      if changed == "wait" then rt.wait(0.5) end
      if changed == "clock" then rt.clock() end
      if changed == "spawn" then rt.spawn({ name = "guard's dog" }, rt.wait) end
      if changed == "quit" then rt.quit() end
      if changed ~= "end" then rt.wait() end
    end)
    for _ = 1, 20 do rt.wait() end
    print "too late"]]
  record(source)
  for _, change in ipairs { "wait", "clock", "spawn", "quit", "end" } do
    t.write("change", change)
    local out, err = replay():exits(4)
    t.equal(out, "")
    t.contains(err, "frame 3\n", 'now: task "guard')
  end
end)

local CROWD = [[
  local changed = io.open "change"
  changed = changed and changed:read "a"
  local function is(change) return changed == change and rt.frame_count() == 20 end
  local function live(i)
    repeat rt.wait(is "all" and 0.5 or i == 777 and is "wait" and 0.5 or rt.next_frame) until i == 777 and is "end"
  end
  for i = 1, 1000 do rt.spawn({ name = "ant " .. i }, live, i) end
  local queen = rt.spawn({ name = "queen" }, live, 0)
  for _ = 1, 100 do
    if is "kill" then queen:kill() end
    if is "spawn" then rt.spawn({ name = "wasp" }, print) end
    rt.wait()
  end
  print "done"
  rt.quit()]]

t.case("a crowd takes little room, and a replay still names the task that differs", function()
  replays_alike(CROWD)
  assert(#t.read "run" < 100 * 100)
  for change, named in pairs {
    wait = 'frame 20\n  now: task "ant 777" ran', ["end"] = 'frame 20\n  now: task "ant 777" ran',
    kill = 'task "queen" missed a turn', spawn = 'frame 20\n  now: task "wasp" ran',
    all = "frame 20\n  now: a crowd of",
  } do
    t.write("change", change)
    t.contains(select(2, replay():exits(4)), named)
  end
  t.write("change", "")
  t.write("game.lua", (t.read("game.lua"):gsub('is "all"', "i > 0 and rt.frame_count() == 9")))
  t.contains(select(2, replay():exits(4)), 'frame 9\n  now: what was started on the same line as task "ant 1" ran')
end)

t.case("a recording may come through a pipe", function()
  local printed = record "rt.wait(0.02) print(rt.time())"
  t.shell("mkfifo pipe"):prints("")
  local _ <close> = t.shell "cat run >pipe"
  replay "pipe":prints(printed)
end)

t.case("jobs that cross restores replay in their frames", function()
  replays_alike [[
    local jobs = {}
    for i = 1, 6 do jobs[i] = rt.work(function() for _ = 1, 100000 * i do end return i end) end
    local id, round = rt.snapshot()
    round = round or 1
    jobs[round]:kill()
    rt.work(function() while true do end end)
    if round % 2 == 0 then
      for i = round + 1, 6 do print(rt.wait(jobs[i]), rt.frame_count()) end
    end
    if round < 5 then rt.restore(id, round + 1) end
    rt.quit()]]
end)

t.case("prints may be added to the script", function()
  record "rt.wait(0.01) rt.spawn(rt.wait)"
  t.write_game "\n\nrt.wait(0.01) print 'here' rt.spawn(rt.wait)"
  replay():prints "here\n"
end)

t.case("a run that was killed replays into the frame in which it was", function()
  local game <close> = t.game([[
    for _ = 1, 3 do print(rt.wait()) end
    print "stuck"
    while not io.open "mended" do end
    rt.wait()
    print "too far"]], "--record", "run")
  game:await "stuck"
  game:signal "KILL"
  local _, printed = game:ends()
  t.write("mended", "")
  t.equal({ replay():exits(0) }, { printed, "corort: the recording was cut off here\n" })
end)

t.case("a recording cut anywhere replays a start of the run, and one altered anywhere is refused", function()
  local printed, bytes = record "for _ = 1, 3 do print(rt.wait()) end", t.read "run"
  for at = 1, #bytes, t.instrumented and 13 or 3 do
    t.write("other", bytes:sub(1, at))
    local status, out = replay "other":ends()
    assert(status == 0 and printed:sub(1, #out) == out or status == 2 and at < 36, at)
    t.write("other", bytes:sub(1, at - 1) .. string.char(bytes:byte(at) ~ 2) .. bytes:sub(at + 1))
    t.contains(select(2, replay "other":exits(2)), "cannot replay other: it ")
  end
end)

t.case("a file that is of no use is refused with the cause", function()
  record "print()"
  local bytes = t.read "run"
  t.contains(select(2, t.corort("--record", "run", "mistyped.lua"):exits(2)), "cannot read mistyped.lua")
  t.equal(t.read "run", bytes)
  t.write("newer", bytes:sub(1, 12) .. "\3" .. bytes:sub(14))
  t.contains(select(2, replay "newer":exits(2)), "version 3", "newer corort")
  t.contains(select(2, replay "game.lua":exits(2)), "not a corort recording")
  t.contains(select(2, replay "/dev/zero":exits(2)), "not a corort recording")
  t.contains(select(2, replay "missing":exits(2)), "cannot replay missing")
  t.contains(select(2, t.game("", "--record", "no/folder"):exits(2)), "cannot record to no/folder")
  t.contains(select(2, t.game("", "--record", "/dev/full"):exits(2)), "No space")
end)

t.case("the sample of format version 1 replays", function()
  local expected <close> = assert(io.open(RECORDINGS .. "version1.txt"))
  t.corort("--fast", "--replay", RECORDINGS .. "version1.rec", RECORDINGS .. "game.lua"):prints(expected:read "a")
end)

t.threads_case("the sample of format version 2 replays", function()
  local expected <close> = assert(io.open(RECORDINGS .. "version2.txt"))
  t.corort("--fast", "--replay", RECORDINGS .. "version2.rec", RECORDINGS .. "pak_game.lua"):prints(expected:read "a")
end)

local PAK = [[
  local frames = 0
  rt.service "clock":every(0, function() frames = frames + 1 end)
  table.insert(package.searchers, 2, function(name)
    print("search", name, frames)
    return name:find "^level" and load("return " .. name:sub(6)) or "not in the pak"
  end)
]]

t.threads_case("a job's searches replay in their frames, and so does rt.next_wake", function()
  t.contains(replays_alike(PAK .. [[
    local jobs = {}
    for i = 1, 6 do jobs[i] = rt.work(function() return require("level" .. i % 3), (pcall(require, "none")) end) end
    print(rt.next_wake(), table.concat(rt.wait(rt.all(jobs)), " "), rt.frame_count())
    for i = 1, 20 do
      local job = rt.work(function() while true do pcall(require, "none") end end)
      rt.wait(rt.frames(1 + i % 3))
      job:kill()
    end]]), "1 2 0 1 2 0")
end)

if not t.has_threads then
  t.case("without threads, a recorded job is told to let the game load a pak's module", function()
    local printed = replays_alike(PAK .. [[
      print(pcall(rt.wait, rt.work(require, "level1")))
      require "level2"
      print("got", (rt.wait(rt.work(require, "level2"))))]])
    t.contains(printed, "the game must require it before a job does", "got\t2")
  end)
end

-- A sanitizer cannot start in so little.
if not t.instrumented then
  t.case("a rewindable runtime takes the addresses that can be had", function()
    t.write_game [[
      local id, back = assert(rt.snapshot())
      if not back then rt.restore(id, true) end
      print(rt.wait(rt.work(math.abs, -1)))]]
    for _, kilobytes in ipairs { 3000000, 600000 } do
      t.shell(("ulimit -v %d; exec %s --rewindable game.lua"):format(kilobytes, shell.quote(t.subject))):prints "1\n"
    end
  end)
end

-- The address of a new table sums up all that has been allocated and freed.
t.case("no address of the system's choice changes what a replay allocates", function()
  local script = "a_folder_whose_name_is_longer_than_the_strings_that_lua_interns/game.lua"
  t.write("level.lua", "return { say = print, double = function(n) return 2 * n end }")
  t.write(script, [[
    local rt = require "corort"
    local function mark() print(tostring {}:sub(-8), collectgarbage "count") end
    for _ = 1, 300 do debug.getinfo(1); debug.getinfo(print); debug.traceback() end
    mark()
    for _ = 1, 300 do os.getenv "LONG"; io.type(io.stdout); os.getenv "LONG"; pcall(rt.wait, nil) end
    mark()
    for i = 1, 60 do
      package.loaded.level = nil
      rt.wait(rt.work(require "level".double, i))
      if i % 10 == 0 then collectgarbage() end
    end
    mark()
    for node, cost in pairs(rt.wait(rt.work(function()
      local visited = {}
      for i = 1, 20 do visited[{ x = i }], visited["key" .. i] = i, -i end
      return visited
    end))) do io.write(type(node), cost) end
    mark()
    debug.sethook(function() end, "l")
    for _ = 1, 100 do rt.after(0, function() end); rt.wait() end
    debug.sethook()
    mark()]])
  local function run(option, padding)
    local command = "LONG=%s PADDING=%s exec %s --fast %s run %s"
    local program = shell.wrapper .. " " .. shell.quote(t.subject)
    return t.shell(command:format(("x"):rep(60), ("p"):rep(padding), program, option, script))
  end
  local printed = run("--record", 0):exits(0)
  for round = 1, t.instrumented and 3 or 30 do run("--replay", 37 * round):prints(printed) end
end)
