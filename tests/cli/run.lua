-- Runs the cases of a command line test file, each in an empty folder of its own.
--
--   lua5.4 tests/cli/run.lua CORORT FILE [PART_OF_A_CASE_NAME]
--
-- For module_test.lua, CORORT is the path of corort.so, and CORORT_TEST_LUA may name the interpreter that loads it.
local folder = arg[0]:match("^(.*)/") or "."
package.path = ("%s/?.lua;%s/../lua/?.lua;%s"):format(folder, folder, package.path)
local cli = require "cli"
local shell = require "shell"
local suite = require "suite"

local subject, file, filter = ...
assert(file, "usage: lua5.4 run.lua CORORT FILE [PART_OF_A_CASE_NAME]")

cli.subject = subject:find("^/") and subject or shell.capture("pwd"):gsub("\n$", "/") .. subject
dofile(file)
os.exit(suite.run(cli.cases, filter, debug.traceback))
