-- Runs inside a fresh runtime: plays one program there, and leaves its log in `host.lines`.
local host, seed, wild = ...
local lines = host.lines

host.collect, host.natives = collectgarbage, package.loaded.natives
function host.log(line) lines[#lines + 1] = line end

-- Some programs have the code of their operations edited every few frames, so that their waiting calls must move.
if seed % 11 == 1 and not os.getenv "CORORT_TEST_EXCEPT" then
  local hot, step, frames = require "corort.hot", host.step, 0
  local path = package.searchpath("operations", package.path)
  local file <close> = assert(io.open(path))
  local text = file:read "a"
  function package.preload.operations(...)
    local locals = (" local unused = 0"):rep(frames % 3)
    return assert(load(text:gsub("function[%w_%. ]*%b()", "%0" .. locals), "@" .. path))(...)
  end
  hot.read_with(function() end)
  function host.step(dt)
    frames = frames + 1
    if frames % 4 == 0 then
      local ok, problem = hot.reload "operations"
      assert(ok and not problem, problem)
    end
    return step(dt)
  end
end

require "stage"(require "corort", host, require("program").generate(seed, wild))
