-- corort -i from a pipe and at a terminal, corort -, and --watch.
local shell = require "shell"
local t = require "cli"

local function piped(input, ...)
  t.write("input", input)
  return t.shell("cat input | " .. shell.wrapper .. " " .. shell.words { t.subject, ... })
end

t.case("each line runs to its end, and its results are printed", function()
  piped("1 + 1\nx = 3\n\nx, nil, 'a'\nrt.wait(2) return rt.time()\nrt.time()\nx", "--fast", "-i")
    :prints("2\n3\tnil\ta\n2.0\n2.0\n3\n")
  piped("\xEF\xBB\xBF1\r\n#'" .. ("x"):rep(50000) .. "'\r\n", "-i"):prints("1\n50000\n")
  piped("", "-i"):prints("")
end)

t.case("a statement or an expression may take several lines", function()
  piped("for i = 1, 2 do -- twice\nprint(i)\nend\n1 +\n2\n#[[\nab\n]]\n", "-i"):prints("1\n2\n3\n3\n")
  t.contains(select(2, piped("if x then\n", "-i"):exits(0)), "in the middle of a statement")
end)

t.case("an error is printed once, kills what the line started, and ends nothing", function()
  local out, err = piped([[
    = =
    error "early"
    child = rt.spawn(rt.wait, 9); rt.wait(1); error "late"
    setmetatable({}, { __tostring = function() error "unprintable" end })
    function broken() local _ = #nil end
    broken()
    while true do end
    tostring, pcall = nil
    rt.wait(1); return child:status()]], "--fast", "--watchdog", "0.2", "-i"):exits(0)
  t.equal(out, "cancelled\n")
  for _, part in ipairs { "near '='", "console:1: early", "late", "unprintable", "'broken'", "watchdog" } do
    t.equal({ part, t.occurrences(err, part) }, { part, 1 })
  end
end)

t.case("lines see the script's game, which the end of input quits", function()
  t.write_game('ticks = 0; rt.every(1, function() ticks = ticks + 1 end); rt.finally(print); rt.wait(rt.signal())')
  piped("rt.wait(3.5)\nticks\n", "--fast", "-i", "game.lua"):prints("3\ncancelled\n")
  t.equal({ piped("rt.quit(5)\nprint 'late'\n", "-i"):exits(5) }, { "", "" })
  t.contains(select(2, piped("rt.wait(rt.signal())\nprint 'late'\n", "-i"):exits(3)), "console:1")
end)

t.case("frames run while a pipe has nothing to give", function()
  t.write_game('rt.wait(rt.frames(3)); io.open("ran", "w"):close()')
  t.shell(("(until [ -e ran ]; do sleep 0.05; done; echo 7) | %s -i game.lua"):format(shell.quote(t.subject)))
    :prints("7\n")
end)

t.case("a line can take a snapshot, and another go back to it", function()
  piped("x = 1\nid = rt.snapshot()\nx = 2\nrt.restore(id)\nx\n", "--fast", "--rewindable", "-i"):prints("1\n")
end)

t.case("what a recording cannot hold is refused", function()
  for _, option in ipairs { "-i", "--watch" } do
    t.contains(select(2, t.game("", option, "--record", "run"):exits(2)), "a recording cannot hold")
  end
end)

t.case("- reads the script from standard input", function()
  piped('\xEF\xBB\xBF#!shebang\nrequire("corort").wait(1); print(arg[0], ...)', "--fast", "-", "a", "-i")
    :prints("-\ta\t-i\n")
  t.contains(select(2, piped("\nerror 'no'", "-"):exits(1)), "stdin:2: no")
  t.contains(select(2, piped("print 'early'\n+", "-"):exits(1)), "stdin:2:")
  t.write("-", "print 'the file'")
  piped("print 'the input'", "--", "-"):prints("the file\n")
end)

t.case("--watch reloads the main script while it waits, and tells of lines that have run", function()
  local text = 'local word = "old"\nprint "ready"\nwhile word == "old" do rt.wait() end\nprint(word)'
  local process <close> = t.game(text, "--watch")
  process:await("ready")
  t.write_game((text:gsub("old", "new", 1):gsub("ready", "steady")))
  local out, err = process:exits(0)
  t.equal(out, "ready\nnew\n")
  t.contains(err, "game.lua:2: this line of the script has already run")
end)

t.case("--watch reloads a module that is saved by renaming, and keeps nothing alive", function()
  t.write("rules.lua", "return { speed = function() return 1 end }")
  local process <close> = t.game([[
    local hot = require "corort.hot"
    local speed = hot.require("rules").speed
    print "ready"
    print(rt.wait(hot.reloaded), speed())]], "--watch")
  process:await("ready")
  t.write("rules.new", "return { speed = function() return 2 end }")
  assert(os.rename(t.path("rules.new"), t.path("rules.lua")))
  process:prints("ready\nrules\t2\n")
end)

local CTRL_C, CTRL_D = ">\3", ">\4"
local SPIN = "print('spin' .. 'ning') while true do end"

-- The steps are those of terminal.c.
local function at_terminal(kind, steps, ...)
  return t.start(("env TERM=%s %s %s -- %s %s"):format(kind, shell.quote(os.getenv("CORORT_TEST_TERMINAL")),
    shell.words(steps), shell.wrapper, shell.words { t.subject, "-i", ... }))
end

-- The editor stays out of a dumb terminal.
for _, kind in ipairs { "dumb", "xterm" } do
  t.case(kind .. ": frames run at the prompt, and Ctrl-D quits with cleanups", function()
    t.write_game('rt.finally(function() print "cleanup" end); rt.wait(rt.signal())')
    local shown = at_terminal(kind, {
      "<> ", ">rt.after(0.05, print, 6 * 7) and nil\n", "<42",
      ">if true then\n", "<>> ", ">error('oh' .. 'no') end\n", "<ohno", "<> ",
      ">rt.wait(0.05) return 9 * 9\n", "<81", "<> ", CTRL_D,
    }, "game.lua"):exits(0)
    t.contains(shown, "cleanup")
  end)

  t.case(kind .. ": Ctrl-C stops only the line", function()
    t.write_game("game = rt.current(); while true do rt.wait() end")
    local shown = at_terminal(kind, {
      "<> ", ">kept = rt.spawn(rt.wait, 1e6) return 6 * 7\n", "<42", "<> ",
      ">" .. SPIN .. "\n", "<spinning", CTRL_C, "<interrupted", "<> ",
      ">rt.wait() rt.wait(rt.spawn(function() rt.wait() " .. SPIN .. " end))\n", "<spinning", CTRL_C, "<> ",
      ">rt.finally(print) rt.root:after(0, print, 7 * 7) rt.wait(1e6)\n", "<49", CTRL_C, "<cancelled", "<> ",
      ">if half then\n", "<>> ", ">typed", "<typed", CTRL_C, "<> ",
      ">game:status() .. kept:status()\n", "<runningrunning", "<> ", ">rt.quit(7)\n",
    }, "--fast", "game.lua"):exits(7)
    t.equal(t.occurrences(shown, "watchdog"), 0)
  end)

  t.case(kind .. ": a line can be typed while another waits", function()
    at_terminal(kind, {
      "<> ", ">bell = rt.signal() print(6 * 7) return rt.wait(bell)\n", "<42", ">bell:fire(9 * 9)\n", "<81", "<> ",
      ">rt.wait(0.05) os.exit(4)\n",
    }):exits(4)
  end)

  t.case(kind .. ": a second Ctrl-C ends a game that never waits", function()
    at_terminal(kind, {
      "<> ", ">rt.after(0.05, function() " .. SPIN .. " end)\n", "<spinning", CTRL_C, "~", "~", CTRL_C, "<interrupted",
    }):exits(130)
  end)
end

if os.getenv("CORORT_TEST_EDITOR") == "1" then
  t.case("a line can be edited, and called back", function()
    at_terminal("xterm", {
      "<> ", ">6 * 7\1" .. "1\n", "<112", "<> ", ">\27[A\127" .. "8\n", "<128", "<> ",
      ">#'é'\t* 111\n", "<222", "<> ", CTRL_D,
    }):exits(0)
  end)

  -- Ctrl-A goes to the start of the line, which is up a row only if the editor knows that the line has wrapped.
  t.case("the editor follows a resized terminal", function()
    local long = ">#'" .. ("x"):rep(50) .. "end'"
    for width, goes_up in pairs { ["=200"] = false, ["=40"] = true } do
      local steps = { "<> ", ">1", "<1", width, ">\127", long, "<end'", ">\1", ">1 + \n", "<54", "<> ", CTRL_D }
      t.equal(at_terminal("xterm", steps):exits(0):find "\27%[%d*A" ~= nil, goes_up)
    end
  end)
end
