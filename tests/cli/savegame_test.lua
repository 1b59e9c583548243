-- Saves of the whole game that go from one process to another: --save, --load, files and their keys.
local shell = require "shell"
local t = require "cli"

local tests = debug.getinfo(1, "S").source:match "^@(.*)/cli/"
local samples = shell.capture("cd " .. shell.quote(tests) .. " && pwd"):match "[^\n]+" .. "/saves"
local SAVE = 'local save = require "corort.save" '
local COUNTER = [[
rt.finally(function() print "cleanup" end)
print "start"
for i = 1, 4 do
  rt.wait(rt.frames(10))
  print(i)
end]]

local function exists(name) return t.shell("test -e " .. name):ends() == 0 end

t.case("--save and --load split a run, with no cleanups and no second start", function()
  t.fast(COUNTER, "--frames", "15", "--save", "slot"):prints("start\n1\n")
  t.fast(COUNTER, "--load", "slot", "--seconds", "0.25", "--save", "slot"):prints("2\n3\n")
  t.fast(COUNTER, "--load", "slot", "--frames", "0", "--save", "slot"):prints("")
  t.fast(COUNTER, "--load", "slot", "--frames", "5"):prints("cleanup\n")
  t.fast(COUNTER, "--load", "slot", "--frames", "99", "--save", "end"):prints("4\ncleanup\n")
  assert(not exists "end")
end)

t.case("the start that --load needs does not save a new game over the old one", function()
  local game = SAVE .. 'print(save.write "slot", rt.frame_count()) ' .. COUNTER
  t.fast(game, "--frames", "15", "--save", "slot"):prints("saved\t1\nstart\n1\n")
  local saved = t.read "slot"
  t.fast(game, "--load", "slot"):prints("2\n3\n4\ncleanup\n")
  t.fast("rt.finally(function() os.remove 'slot' end) " .. game, "--load", "missing"):exits(2)
  assert(t.read "slot" == saved)
  t.fast(game, "--frames", "0", "--save", "other"):prints("")
  t.fast(game, "--load", "slot", "--frames", "1"):prints("loaded\t1\nstart\ncleanup\n")
end)

t.case("a signal saves at the end of the frame", function()
  local game = 'rt.finally(print) rt.wait() print "ready" repeat rt.wait() until arg[1] print "on"'
  local process <close> = t.game(game, "--save", "slot")
  process:await "ready"
  process:signal "TERM"
  t.equal({ process:exits(143) }, { "ready\n", "" })
  t.corort("--load", "slot", "game.lua", "go"):prints("on\ndone\n")
end)

t.case("a game that cannot be saved gives status 1, and the old file stays", function()
  t.write("slot", "old")
  local _, err = t.fast("log = io.tmpfile() rt.wait(9)", "--frames", "1", "--save", "slot"):exits(1)
  t.contains(err, "cannot save 'slot': 'log' is a userdata")
  t.equal(t.read "slot", "old")
end)

t.case("a save that is missing, damaged or from elsewhere gives status 2", function()
  t.fast(COUNTER, "--frames", "35", "--save", "slot"):exits(0)
  t.write("cut", t.read("slot"):sub(1, -2))
  t.write("friend/slot", t.read "slot")
  for path, cause in pairs { missing = "such file", cut = "cut short", ["friend/slot"] = "another key" } do
    local out, err = t.fast(COUNTER, "--load", path):exits(2)
    t.equal(out, "")
    t.contains(err, path, cause)
  end
  t.contains(select(2, t.fast(COUNTER, "--load", "friend/slot"):exits(2)), "save.key")
  t.fast(COUNTER, "--load", "friend/slot", "--trust"):prints("4\ncleanup\n")
  t.write("friend/save.key", "\xEF\xBB\xBF" .. t.read("save.key"):gsub("\n", "\r\n"))
  t.fast(COUNTER, "--load", "friend/slot"):prints("4\ncleanup\n")
  t.fast(COUNTER, "--trust"):exits(2)
end)

t.case("a loaded main script still decides the exit status", function()
  for game, status in pairs { ["error 'late'"] = 1, ["rt.wait(rt.signal())"] = 3, ["rt.quit(7)"] = 7 } do
    t.fast("rt.wait(1) " .. game, "--frames", "1", "--save", "slot"):prints("")
    t.fast("rt.wait(1) " .. game, "--load", "slot"):exits(status)
  end
end)

t.case("a save loads from another folder, with modules that came later and files that were run", function()
  t.write("a/main.lua", [[
    local rt, folder = require "corort", arg[0]:match "^.*/"
    rt.wait()
    local hello, extra = require "late.hello", dofile(folder .. "extra.lua")
    rt.wait(1)
    print(hello(), extra())]])
  t.write("a/late/hello.lua", 'print "loading" return function() return "hello" end')
  t.write("a/extra.lua", 'return function() return "extra" end')
  t.corort("--fast", "--frames", "5", "--save", "slot", "a/main.lua"):prints("loading\n")
  t.shell("mv a b; sed -i.old 's/extra/patched/' b/extra.lua"):prints("")
  t.corort("--fast", "--load", "slot", "b/main.lua"):prints("hello\tpatched\n")
end)

t.case("a patched main script goes on in its new lines, with its new constants", function()
  local game = "local GOLD = 1\nlocal function pay() print(GOLD) end\nfor i = 1, 2 do rt.wait(1) print(i) end\npay()"
  t.fast(game, "--frames", "90", "--save", "slot"):prints("1\n")
  local patched = game:gsub("GOLD = 1", "GOLD = 5"):gsub("print%(i%)", "print(-i) rt.wait(2)")
  t.fast(patched, "--load", "slot"):prints("-2\n5\n")
  local _, err = t.fast(game:gsub("rt.wait%(1%)", ""), "--load", "slot"):exits(2)
  t.contains(err, "game.lua:3: its wait is gone")
end)

local function split(old, new, frames)
  t.corort("--fast", "--frames", frames or "5", "--save", "slot", old):exits(0)
  return t.corort("--fast", "--load", "slot", new)
end

local function write_release(folder, files)
  for name, text in pairs(files) do t.write(folder .. "/" .. name, 'local rt = require "corort" ' .. text) end
end

t.case("a top level that asked where it is follows a move, and nothing comes from the old folder", function()
  local files = {
    ["main.lua"] = 'local db = require "db" rt.wait() require "quest" rt.wait(1) print(#db, db.root, db.path, db.heal)',
    ["db.lua"] = [[
      DB = { root = debug.getinfo(1, "S").source:match "@(.*/)", path = require "path", heal = 2 }
      dofile(DB.root .. "waves.lua")
      return DB]],
    ["path.lua"] = "return select(2, ...)",
    ["waves.lua"] = "table.insert(DB, {})",
    ["quest.lua"] = "rt.spawn(function() rt.wait(0.5) end)",
  }
  write_release("old", files)
  write_release("same", files)
  split("old/main.lua", "same/main.lua"):prints("1\tsame/\tsame/path.lua\t2\n")
  files["db.lua"], files["quest.lua"] = files["db.lua"]:gsub("heal = 2", "heal = 3"), nil
  write_release("new", files)
  split("old/main.lua", "new/main.lua"):prints("1\tnew/\tnew/path.lua\t3\n")
end)

t.case("a module that has moved or has another name keeps its progress, and one that is gone is told of", function()
  local wallet = "local M, gold = {}, 0 function M.add(n) gold = gold + n return gold end return M"
  local function release(folder, name)
    write_release(folder, {
      ["main.lua"] = 'require "shop".buy() rt.wait(1) print(require "shop".buy())',
      ["shop.lua"] = name and ('local w = require "%s" return { buy = function() return w.add(5) end }'):format(name)
        or "return { buy = function() return 0 end }",
      [(name or "unused"):gsub("%.", "/") .. ".lua"] = wallet,
    })
    return folder .. "/main.lua"
  end
  local old = release("old", "wallet")
  split(old, release("moved", "sys.wallet")):prints("10\n")
  split(old, release("renamed", "purse")):prints("10\n")
  t.contains(select(2, split(old, release "gone"):exits(0)), "wallet.lua:1: this file is gone")
end)

t.case("a file is not taken for one of the same name in another folder", function()
  t.write_game [[
    local function run(path) load(("require 'corort'.after(2, print, %q)"):format(path), "@" .. path)() end
    run "a/init.lua" rt.wait() run "b/init.lua"]]
  split("game.lua", "game.lua"):prints("a/init.lua\nb/init.lua\n")

  write_release("a", { ["init.lua"] = "rt.after(2, function() print 'a' end)" })
  write_release("b", { ["init.lua"] = "rt.after(2, function() print 'b' end)" })
  t.write_game 'dofile "a/init.lua" rt.wait() dofile "b/init.lua" os.remove "b/init.lua"'
  t.contains(select(2, split("game.lua", "game.lua"):exits(2)), "b/init.lua:1:", "its file is gone")
end)

t.case("what a file made stays if the game ran it by itself, and it has since been deleted", function()
  t.write("level.lua", "MAP = { width = 3 }")
  t.write_game 'rt.wait() dofile "level.lua" os.remove "level.lua" rt.wait(1) print(MAP.width)'
  local out, err = split("game.lua", "game.lua"):exits(0)
  t.equal(out, "3\n")
  t.contains(err, "level.lua:1: this file is gone, and what it made stays")
end)

t.case("files that were required in turn under one name are not patches of one another", function()
  for _, level in ipairs { "cave", "town" } do
    write_release(level, { ["map.lua"] = ("rt.after(1, function() print %q end) return { %q }"):format(level, level) })
  end
  t.write_game [[
    local function enter(level)
      package.loaded.map, package.path = nil, level .. "/?.lua"
      return (require "map")
    end
    enter "cave" rt.wait()
    local map = enter "town" rt.wait(2) print(map[1], map == require "map")]]
  split("game.lua", "game.lua"):prints("cave\ntown\ntown\ttrue\n")
  t.corort("--fast", "--load", "slot", "--frames", "1", "--save", "slot", "game.lua"):prints("")
  t.write("town/map.lua", (t.read("town/map.lua"):gsub("town", "city")))
  t.corort("--fast", "--load", "slot", "game.lua"):prints("cave\ncity\ncity\ttrue\n")
end)

t.case("a module whose top level needs the game as it was when it was required does not refuse the load", function()
  t.write("quest.lua", "local place = LEVEL.name return { tell = function() print(place, 1) end }")
  t.write_game 'rt.wait() LEVEL = { name = "cave" } require "quest" rt.wait(1) require("quest").tell()'
  split("game.lua", "game.lua"):prints("cave\t1\n")
  t.write("quest.lua", (t.read("quest.lua"):gsub("1", "2")))
  t.corort("--fast", "--load", "slot", "game.lua"):prints("cave\t2\n")
  for _, broken in ipairs { "error 'broken'", "broken(" } do
    t.write("quest.lua", broken)
    t.contains(select(2, t.corort("--fast", "--load", "slot", "game.lua"):exits(2)), "quest.lua:1:")
  end
end)

t.case("a check leaves nothing running of the modules that it has required", function()
  write_release(".", { ["late.lua"] = [[
    rt.root:after(1, print, "root") rt.service("music", { saved = false }):after(1, print, "music")
    rt.signal():listen()
    if not READY then error "too early" end]] })
  t.write_game(SAVE .. [[
    rt.wait()
    if not arg[1] then READY = true require "late" end
    for _, is_ready in ipairs(arg[1] and { false, true } or {}) do
      READY = is_ready
      print(save.check_file "slot")
    end
    rt.wait(2)]])
  t.corort("--fast", "--frames", "5", "--save", "slot", "game.lua"):prints("")
  t.corort("--fast", "game.lua", "check"):prints("true\ntrue\n")
end)

t.case("a native is not mixed up with one of another file of the same name, also after a move", function()
  for _, name in ipairs { "a", "b" } do
    t.write("old/" .. name .. "/log.lua", ("return io.open('%s.txt', 'a')"):format(name))
  end
  write_release("old", { ["main.lua"] = [[
    local folder = arg[0]:match "^.*/"
    local a, b = dofile(folder .. "a/log.lua"), dofile(folder .. "b/log.lua")
    rt.wait(1) a:write "A" b:write "B"]] })
  t.shell("cp -R old new"):prints("")
  split("old/main.lua", "new/main.lua"):prints("")
  t.equal({ t.read "a.txt", t.read "b.txt" }, { "A", "B" })
end)

t.case("a file that runs again may replace its native, but a save is refused that would mix up two", function()
  t.write("foe.lua", "return io.open(..., 'a')")
  local function game(rest) t.write_game('local foe = loadfile "foe.lua" "a.txt" rt.wait() ' .. rest) end
  game 'foe = loadfile "foe.lua" "a.txt" rt.wait(1) foe:write "A"'
  split("game.lua", "game.lua"):prints("")
  t.equal(t.read "a.txt", "A")
  for _, rest in ipairs { 'foe = loadfile "foe.lua" "b.txt"', 'local other = loadfile "foe.lua" "a.txt"' } do
    game(rest .. " rt.wait(1)")
    local _, err = t.corort("--fast", "--frames", "5", "--save", "slot", "game.lua"):exits(1)
    t.contains(err, "no pack function")
  end
end)

t.case("a load tells of a file that the game has run with different texts", function()
  t.write_game [[
    for wave = 1, 2 do
      io.open("wave.lua", "w"):write(("require 'corort'.after(1, function() print(%d) end)"):format(wave)):close()
      dofile "wave.lua" rt.wait()
    end]]
  t.contains(select(2, split("game.lua", "game.lua"):exits(0)), "wave.lua:1: the game had run different texts")
end)

t.case("an entry that the game put in front of the search path stays there", function()
  t.write("rules.lua", 'return "base"')
  t.write("mods/rules.lua", 'return "mod"')
  t.write_game [[
    rt.wait() package.path = "mods/?.lua;" .. package.path require "rules"
    rt.wait(1) print((require "rules"))]]
  split("game.lua", "game.lua"):prints("mod\n")
end)

t.case("the functions and modules that a patch adds to the main script's past are there", function()
  local game = [[
    local Hero = {}
    function Hero.speak() print "hm" end
    rt.wait(1)
    Hero.speak()]]
  write_release("old", { ["main.lua"] = game })
  write_release("new", { ["sfx.lua"] = 'return "ding"', ["late.lua"] = 'print "late"', ["main.lua"] = [[
    local sfx = require "sfx"
    local Hero = {}
    function Hero:word() return sfx end
    function Shout(text) return text:upper() end
    if arg[1] then function Hero.cheat() end require "missing" end
    function Hero.speak() print(Shout(Hero:word()), Hero.cheat) end
    rt.wait(1)
    Hero.speak()
    print(sfx)
    require "late"]] })
  local out, err = split("old/main.lua", "new/main.lua"):exits(0)
  t.equal(out, "DING\tnil\nding\nlate\n")
  t.contains(err, "main.lua:3: this line of the script has already run, so what it defines", "main.lua:5: this line")
end)

t.case("a chunk from -e is not taken for the main script", function()
  t.fast(COUNTER, "-e", "DEBUG = 1", "--frames", "35", "--save", "slot"):exits(0)
  t.fast(COUNTER, "--load", "slot"):prints("4\ncleanup\n")
end)

t.case("a long refusal is given in full", function()
  local function game(wait) return ("rt.spawn(function() " .. wait .. " end)\n"):rep(60) end
  t.fast(game "rt.wait(1)", "--frames", "1", "--save", "slot"):exits(0)
  t.contains(select(2, t.fast(game "", "--load", "slot"):exits(2)), "game.lua:9: ", "game.lua:60: ", "cannot load")
end)

t.case("a game's own key is put back by a load on trust", function()
  t.fast(SAVE .. 'local key = "sesame" print(save.write("slot", { key = key }), key)'):prints("saved\tsesame\n")
  t.corort("--fast", "--load", "slot", "--trust", "game.lua"):prints("loaded\tsesame\n")
end)

t.case("a file is written though its task is killed, and can be checked", function()
  t.fast(SAVE .. 'rt.spawn(save.write, "slot"):kill() rt.wait(0.1) print(save.check_file "slot")'):prints("true\n")
  t.contains(select(2, t.fast(SAVE .. 'rt.spawn(save.write, "no/slot"):kill() rt.wait(1)'):exits(1)), "cannot save")
end)

t.case("the default output is saved if a module has opened it", function()
  t.write("log.lua", 'io.output "log.txt"')
  t.write_game 'require "log" io.output(io.stdout) rt.wait(1) io.write "out"'
  split("game.lua", "game.lua"):prints("out")
  t.write_game 'require "log" rt.wait(1) io.write "in the log"'
  split("game.lua", "game.lua"):prints("")
  t.equal(t.read "log.txt", "in the log")
  local _, err = t.fast('io.output "x" rt.wait(1)', "--frames", "1", "--save", "slot"):exits(1)
  t.contains(err, "'io.output' is")
end)

t.case("what outlives a load sees the loaded script's locals", function()
  local game = SAVE .. [[
    local level, hero = 1, { hp = 1 }
    rt.service("music", { saved = false }):every(1, function() print("track", level) end)
    if arg[1] then save.load_file("slot", { migrate = function(about) hero.hp = hero.hp + about end }) end
    level, hero = 2, { hp = 10 }
    if save.write("slot", { about = 5 }) == "loaded" then rt.wait(1.5) print(hero.hp) end
    rt.quit()]]
  t.fast(game):prints("")
  t.corort("--fast", "game.lua", "load"):prints("track\t2\n15\n")
end)

t.case("an error in migrate quits with status 1, and nothing is saved after it", function()
  local _, err = t.fast(SAVE .. [[
    rt.spawn(function() rt.wait(rt.frames(2)) save.write "later" end)
    if save.write "slot" == "saved" then save.load_file("slot", { migrate = function() error "half way" end }) end
    print "went on"]]):exits(1)
  t.contains(err, "half way")
  assert(not exists "later")
end)

t.case("old code is found at any depth of a folder", function()
  local scene = 'return function() require("corort").wait(1) print "old" end'
  local game = SAVE .. [[
    if arg[1] then save.load_file("slot", { old_code = arg[1] }) end
    rt.spawn(require "scene")
    if save.write "slot" == "saved" then os.exit(0) end]]
  t.write("scene.lua", scene)
  t.fast(game):prints("")
  t.write("versions/1.0/scripts/scene.lua", "\xEF\xBB\xBF" .. scene)
  t.write("versions/0.9/scene.lua", "return 'older still'")
  t.write("scene.lua", 'return function() print "new" end')
  t.corort("--fast", "game.lua", "versions"):prints("old\n")
  t.contains(select(2, t.corort("--fast", "game.lua", "versions/0.9"):exits(1)), "scene.lua:1: its wait is gone")
  t.contains(select(2, t.corort("--fast", "game.lua", "nowhere"):exits(1)), "nowhere")
end)

t.case("a native that the new code does not make refuses the load, unless lost drops it", function()
  t.write("tape.lua", "local reel = io.tmpfile() return { get = function() return reel end }")
  local game = SAVE .. [[
    local tape = require "tape"
    if arg[1] then save.load_file("slot", { lost = function(about) return arg[1] == about.kind end }) end
    Held = { tape.get() }
    print(save.write "slot", #Held)]]
  t.fast(game):prints("saved\t1\n")
  t.corort("--fast", "game.lua", "nothing"):prints("loaded\t1\n")
  t.write("tape.lua", "return { get = function() end }")
  t.contains(select(2, t.corort("--fast", "game.lua", "nothing"):exits(1)), "'tape:/reel', which this process does not")
  t.corort("--fast", "game.lua", "native"):prints("loaded\t0\n")
end)

t.case("stripped code loads into the same code only", function()
  local function write_module(text) t.write("scene.lua", string.dump(load(text), true)) end
  local is_same_lua = t.game("print(_VERSION)"):exits(0) == _VERSION .. "\n"
  t.write("strip.lua", 'io.open("scene.lua", "wb"):write(string.dump(load(arg[1]), true)):close()')
  if not is_same_lua then function write_module(text) t.corort("strip.lua", text):prints("") end end
  write_module 'return function() require("corort").wait(1) print "one" end'
  t.fast('require "scene"()', "--frames", "1", "--save", "slot"):prints("")
  t.fast('require "scene"()', "--load", "slot"):prints("one\n")
  write_module 'return function() require("corort").wait(1) print "two" end'
  t.contains(select(2, t.fast('require "scene"()', "--load", "slot"):exits(2)), "without debug information")
end)

t.case("a save that is asked for in the frame of a quit is written", function()
  local game = SAVE .. 'rt.wait() rt.spawn(function() print(save.write "slot") end) rt.quit()'
  t.fast(game):prints("")
  t.fast(game, "--load", "slot"):prints("loaded\n")
end)

t.case("a cleanup of a quit cannot save the emptied game over the old save", function()
  t.write("slot", "old")
  local game = SAVE .. 'rt.finally(function() rt.root:spawn(save.write, "slot") end) rt.wait(9)'
  t.contains(select(2, t.fast(game, "--frames", "1"):exits(1)), "save.write comes too late", "before rt.quit")
  t.equal(t.read "slot", "old")
end)

t.case("a full disk leaves the old save", function()
  t.write_game(SAVE .. [[
    save.write("slot", { about = "old" })
    Filler = ("x"):rep(1 << 20)
    print(pcall(save.write, "slot"))
    print(save.about(io.open "slot":read "a"), (io.open "slot.tmp"))]])
  local _, output = t.shell(("trap '' XFSZ; ulimit -f 256; %s game.lua"):format(shell.quote(t.subject))):ends()
  t.contains(output, "false\tgame.lua:3: cannot save 'slot': ", "old\tnil")
end)

t.case("writers that are killed, and that made the folder's key together, leave saves that load", function()
  t.write_game(SAVE .. [[
    for round = 1, math.huge do
      Filler = ("x"):rep(300000 + round % 7 * 50000)
      if save.write(arg[1]) == "loaded" then return end
      if round == 1 then print "saved" end
    end]])
  for _ = 1, 4 do
    t.shell("rm -f save.key"):prints("")
    local one <close>, other = t.corort("--fast", "game.lua", "one"), t.corort("--fast", "game.lua", "other")
    local _ <close> = other
    for _, process in ipairs { one, other } do process:await "saved" end
    for _, process in ipairs { one, other } do process:signal "KILL" process:ends() end
    for _, slot in ipairs { "one", "other" } do t.corort("--fast", "--load", slot, "game.lua", "unused"):prints("") end
  end
end)

t.case("the sample of each format loads, and plays to its end", function()
  local series = t.game("io.write(_VERSION:match '%d.%d')"):exits(0)
  local whole = t.corort("--fast", "--seed", "1", samples .. "/whole.lua"):exits(0)
  local sample = ("%s/whole_1_lua%s.save"):format(samples, series)
  local rest = t.corort("--fast", "--trust", "--load", sample, samples .. "/whole.lua"):exits(0)
  t.equal(rest, whole:match "\n(frame 21:.*)")
  -- Its outlines and its history must serve too.
  local text <close> = assert(io.open(samples .. "/whole.lua", "rb"))
  t.write("whole.lua", (text:read("a"):gsub('"woken", rt.wait%(x%)%)', '%0 say "patched"'):gsub('"ding"', '"dong"')))
  rest = t.corort("--fast", "--trust", "--load", sample, "whole.lua"):exits(0)
  t.equal({ t.occurrences(rest, "patched"), t.occurrences(rest, "dong") }, { 6, t.occurrences(whole, "ding") })
end)
