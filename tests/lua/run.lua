-- Runs each case of a behaviour file in a `corort --fast` process of its own.
--
--   lua5.4 tests/lua/run.lua CORORT FILE [PART_OF_A_CASE_NAME]
--
-- CORORT_TEST_WRAPPER   a command to put before CORORT, such as "valgrind -q --error-exitcode=99"
-- CORORT_TEST_SCALE     multiplies the big counts and, if below 1, lengthens watchdogs: 0.02 suits valgrind
-- CORORT_TEST_WATCHDOG  the seconds that a watchdog allows, whatever the scale
-- CORORT_TEST_EVERY     runs only one case in so many
-- CORORT_TEST_FIRST     the number of the first of those; in a shorter suite it comes round
-- CORORT_TEST_EXCEPT    a file that lists cases to leave out; see suite.lua
local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua;" .. package.path
local shell = require "shell"
local suite = require "suite"

local program, file, filter = ...
assert(file, "usage: lua5.4 run.lua CORORT FILE [PART_OF_A_CASE_NAME]")

local version = shell.capture(shell.words { program, "--version" })
local threads = version:find("no threads") and "alone" or "threads"

local function run_child(options, case_number)
  -- --frames turns a case that would wait for ever into one that fails.
  return shell.capture(("%s %s --fast --frames 2000000 %s %s %s 2>&1"):format(
    shell.wrapper, shell.quote(program), options, shell.words { folder .. "/child.lua", file, threads }, case_number))
end

local listing, listing_status = run_child("", "")
assert(listing_status == 0, listing)

local every = assert(math.tointeger(os.getenv("CORORT_TEST_EVERY") or 1), "CORORT_TEST_EVERY is not a whole number")
local first = assert(math.tointeger(os.getenv("CORORT_TEST_FIRST") or 1), "CORORT_TEST_FIRST is not a whole number")
first = (first - 1) % select(2, listing:gsub("\n", "")) + 1
local cases = {}
for number, options, name in listing:gmatch("(%d+)\t([^\t]*)\t([^\n]*)\n") do
  local function body()
    local output, status = run_child(options, number)
    if status ~= 0 or output ~= "passed\n" then error(("exit status %d\n%s"):format(status, output), 0) end
  end
  if (number - first) % every == 0 then cases[#cases + 1] = { name = name, body = body } end
end
os.exit(suite.run(cases, filter, tostring))
