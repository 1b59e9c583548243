-- Saves that go from one process to another, and files that are never left half written.
local shell = require "shell"
local t = require "cli"

local tests = debug.getinfo(1, "S").source:match "^@(.*)/cli/"
local game = shell.capture("cd " .. shell.quote(tests) .. " && pwd"):match "[^\n]+" .. "/saves/game.lua"
local PRELUDE = 'local durable = require "corort.durable"\n'

t.case("a game ends the same wherever it is saved, and whenever its code is replaced", function()
  t.corort("--fast", game, "write", ".", "1", "60"):prints("")
  for seed = 1, 19, 2 do t.corort("--fast", game, "check", ".", tostring(seed), tostring(seed)):prints("") end
  t.corort("--fast", game, "check", ".", "1", "60"):prints("")
  t.corort("--fast", game, "patch", ".", "1", "12"):prints("")
end)

t.case("a save_file that is killed leaves a whole save, also with two writers", function()
  t.write("writer.lua", PRELUDE .. [[
    for round = 1, math.huge do
      durable.save_file("slot", { round = round, filler = ("x"):rep(300000 + round % 7 * 50000) })
      if round == 1 then print "saved"; io.stdout:flush() end
    end]])
  for _ = 1, 8 do
    local one <close>, other = t.corort("writer.lua"), t.corort("writer.lua")
    local _ <close> = other
    one:await "saved"
    other:await "saved"
    t.fast(PRELUDE .. 'for _ = 1, 5 do assert(durable.load_file "slot".round) end'):prints("")
    one:signal "KILL"
    other:signal "KILL"
    one:ends()
    other:ends()
    t.fast(PRELUDE .. 'assert(durable.load_file "slot".round)'):prints("")
  end
end)

t.case("a disk that fills up leaves the old save, and no draft", function()
  t.write_game(PRELUDE .. [[
    durable.save_file("slot", "old")
    print(pcall(durable.save_file, "slot", ("x"):rep(1 << 20)))
    print(durable.load_file "slot", (io.open "slot.tmp"))]])
  local _, output = t.shell(("trap '' XFSZ; ulimit -f 64; %s game.lua"):format(shell.quote(t.subject))):ends()
  t.contains(output, "false\tgame.lua:", "cannot save to slot: ", "old\tnil")
end)

t.case("a link stays a link, and what is no file is refused", function()
  t.shell("mkdir folder; echo old >folder/real; chmod 600 folder/real; ln -s folder/real slot"):prints("")
  t.fast(PRELUDE .. [[
    durable.save_file("slot", 7)
    print(durable.load_file "folder/real")
    for _, path in ipairs { "folder", "missing/slot" } do
      assert(select(2, pcall(durable.save_file, path)):find("cannot save to " .. path, 1, true))
      assert(select(2, pcall(durable.load_file, path)):find("cannot load " .. path, 1, true))
    end]]):prints("7\n")
  t.shell("ls -l folder/real | cut -c1-10"):prints("-rw-------\n")
end)

t.case("a link whose target is yet to be made stays a link, and a loop of them is refused", function()
  t.shell("mkdir a b; ln -s ../b/next a/slot; ln -s real b/next; ln -s loop loop"):prints("")
  t.fast(PRELUDE .. [[
    durable.save_file("a/slot", 7)
    print(durable.load_file "b/real", (pcall(durable.save_file, "loop")))]]):prints("7\tfalse\n")
  t.shell("test -L a/slot && test -L b/next && test -L loop"):prints("")
end)

t.case("a read-only file is left alone, and another keeps its owner", function()
  t.fast(PRELUDE .. 'durable.save_file("locked", 1); durable.save_file("theirs", 1)'):prints("")
  -- Only root can give it away. For anyone else, it must at least stay theirs.
  local owner = t.shell("chmod 444 locked; chown 1234:1235 theirs 2>/dev/null; stat -c %u:%g theirs"):exits(0)
  local out = t.fast(PRELUDE .. [[
    durable.save_file("theirs", 2)
    print(durable.load_file "locked", durable.load_file "theirs", pcall(durable.save_file, "locked", 2))]]):exits(0)
  t.contains(out, "1\t2\tfalse", "cannot save to locked: it is read-only")
  t.shell("stat -c %u:%g theirs"):prints(owner)
end)

local QUESTS = PRELUDE .. [[
  durable.define("nap", function(run) run:wait("nap", 100) end)
  durable.define("grind", function(run)
    run:wait("start", 0.05)
    run:step("grind", function() print "ready"; while not loading do end; print "ground" end)
  end)
  durable.define("story", function(run)
    print(pcall(run.wait, run, "grind", function() return durable.start "grind" end))
  end)
  if arg[1] then
    loading = true
    durable.load_file "slot"
    local nap = durable.tasks "nap"[1]
    print(#durable.tasks "nap", #durable.failed(), nap:remaining() > 50 and nap:remaining() < 100)
    return rt.wait(), rt.quit()
  end
  durable.start "nap"
  durable.start({ group = "side" }, "nap")
  local function autosave() durable.save_file "slot" end
]]

t.case("an autosave in a cleanup has the tasks, however the game quits", function()
  local endings = {
    "rt.finally(autosave); rt.wait(0.05); rt.quit(); rt.wait(9)",
    "rt.root:spawn(function() rt.finally(autosave); rt.wait(9) end); rt.wait(0.05); rt.quit()",
    'rt.service "saver":spawn(function() rt.finally(autosave); rt.wait(9) end); rt.wait(0.05); rt.quit()',
    "durable.tasks()[1]:on_end(autosave); rt.wait(0.05); error 'crash'",
    'rt.finally(autosave); local _ <close> = rt.group "side"; rt.wait(0.05); error "crash"',
    "rt.finally(autosave); local _ <close> = durable.tasks()[1]; rt.wait(0.05); rt.quit()",
  }
  for _, ending in ipairs(endings) do
    t.fast(QUESTS .. ending):ends()
    t.corort("game.lua", "load"):prints("2\t0\ttrue\n")
    os.remove(t.path "slot")
  end
end)

t.case("so it has on SIGTERM, and a step that was stopped is done again", function()
  for _, signal in ipairs { "TERM", "INT" } do
    local process <close> = t.game(QUESTS .. 'durable.start "story"; rt.finally(autosave); rt.wait(99)')
    process:await "ready"
    process:signal(signal)
    process:ends()
    t.corort("game.lua", "load"):prints("ready\nground\n2\t0\ttrue\ntrue\n")
    os.remove(t.path "slot")
  end
end)

t.case("the rule is checked in a new process, unless any of the game's files has changed", function()
  local files = {
    ["prices.lua"] = "return { toll = 50 }",
    ["lazy.lua"] = "return 1",
    ["data.lua"] = "return 1",
    ["packed.txt"] = "return 1",
    ["helper.txt"] = "return 1",
    ["game.lua"] = [[
      local function read(name) return io.open(name .. ".txt"):read "a" end
      table.insert(package.searchers, function(name) return load(read(name)) end)
      local rt, durable, prices = require "corort", require "corort.durable", require "prices"
      local world = { gold = 60, dofile "data.lua", require "packed" and load(read "helper", "@helper")() }
      durable.define("toll", function(run)
        if world.gold < prices.toll then return run:step("jail", print, "jailed") end
        run:step("pay", function() world.gold = world.gold - 50 * require "lazy" end)
        run:wait("ferry", 30)
      end)
      if arg[1] then return durable.load_file("slot", function(saved) world = saved end) end
      durable.start "toll"
      durable.save_file("slot", world)
      rt.quit()]],
  }
  for name, text in pairs(files) do t.write(name, text) end
  t.corort("game.lua"):prints("")
  local out, err = t.corort("game.lua", "load"):exits(1)
  t.equal(out, "")
  t.contains(err, "game.lua:5:", "broken the rule", "'jail'", "'pay'")
  for name, text in pairs(files) do
    t.write(name, "local patched = true; " .. text)
    t.corort("game.lua", "load"):prints("jailed\n")
    t.write(name, text)
  end
end)
