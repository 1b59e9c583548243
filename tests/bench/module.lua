-- Runs a script as the program does with --fast, but on the Lua module.
--   lua5.4 module.lua SCRIPT ARGUMENT...
local rt = require "corort"
table.move(arg, 1, #arg + 1, 0)
rt.spawn(assert(loadfile(arg[0])))
rt.loop { fast = true }
