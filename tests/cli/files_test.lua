-- Script files as editors save them, and where require looks.
local t = require "cli"

local BOM = "\239\187\191"

t.case("a BOM, a shebang and CRLF just run, with the right line numbers", function()
  local body = 'print(debug.getinfo(1, "l").currentline)'
  for _, first_line in ipairs { "", "#!/usr/bin/env corort", BOM, BOM .. "#!/usr/bin/env corort" } do
    for _, newline in ipairs { "\n", "\r\n" } do
      t.write("game.lua", first_line .. newline .. body .. newline)
      t.corort("game.lua"):prints("2\n")
    end
  end
end)

t.case("files with no code run", function()
  for _, content in ipairs { "", BOM, "#!/usr/bin/env corort", "-- nothing" } do
    t.write("game.lua", content)
    t.corort("game.lua"):prints("")
  end
end)

t.case("UTF-16 is refused with that reason", function()
  local little, big = ("print(1)"):gsub(".", "%0\0"), ("print(1)"):gsub(".", "\0%0")
  for _, content in ipairs { "\255\254" .. little, "\254\255" .. big, little, big } do
    t.write("game.lua", content)
    t.contains(select(2, t.corort("game.lua"):exits(2)), "game.lua", "UTF-16")
  end
end)

t.case("text with a terminal's colour codes is refused with that reason", function()
  t.write("game.lua", "\27[35mprint\27[0m(1)")
  t.contains(select(2, t.corort("game.lua"):exits(2)), "game.lua", "escape character")
end)

t.case("an unreadable script exits with 2 and is named", function()
  t.write("folder/file", "")
  for _, path in ipairs { "missing.lua", "folder" } do t.contains(select(2, t.corort(path):exits(2)), path) end
end)

t.case("a syntax error is printed with its line, and exits with 1", function()
  local out, err = t.game('print("ran")\nlocal = 1'):exits(1)
  t.equal(out, "")
  t.contains(err, "game.lua:2:")
end)

t.case("require looks beside the script, in any folder, on workers too", function()
  for _, folder in ipairs { "plain", "my game/été 日本", "100%s 'done'" } do
    t.write(folder .. "/enemy.lua", 'return { name = "orc" }')
    t.write(folder .. "/levels/init.lua", "return 3")
    t.write(folder .. "/main game.lua", [[
      local rt = require "corort"
      print(require("enemy").name, (require "levels"), rt.wait(rt.work(function() return require("enemy").name end)))]])
    t.corort("--fast", folder .. "/main game.lua"):prints("orc\t3\torc\n")
    t.corort("--fast", t.path(folder .. "/main game.lua")):prints("orc\t3\torc\n")
  end
end)

t.case("errors name a script in an odd path", function()
  t.write("my game/été %s.lua", '\nrequire("corort").wait("soon")')
  t.contains(select(2, t.corort("my game/été %s.lua"):exits(1)), "été %s.lua:2:")
end)

t.case("a large script is read whole", function()
  t.game("local n = 0\n" .. ("n = n + 1\n"):rep(50000) .. "print(n)"):prints("50000\n")
end)
