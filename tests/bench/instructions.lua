-- Counts, with callgrind, the instructions for one unit of a workload, at a small size and without its warm-up.
local commands = require "commands"
local shell = require "shell"

local SIZE, FRAMES = 400, 60
local FRAMES_OF_A_FEATURE = 10 -- These do the same in every frame.

-- Starts the count, and returns a function that waits for it.
return function(contender, workload)
  local counts = ("%s/callgrind.%s.%s"):format(commands.build, contender, workload.name)
  local frames = workload.unit and FRAMES_OF_A_FEATURE or FRAMES
  local command = ("%sBENCH_FRAMES=%d valgrind -q --tool=callgrind --dump-before=clock --callgrind-out-file=%s %s")
    :format(commands.environment, frames, shell.quote(counts), commands.workload(contender, workload, SIZE))
  local pipe = assert(io.popen(command))
  return function()
    local units = tonumber(pipe:read "a")
    assert(shell.close(pipe) == 0 and units, command .. " failed")
    assert(not os.remove(counts .. ".3"), "something other than the harness calls clock()")
    local between_the_clocks <close> = assert(io.open(counts .. ".2"))
    return tonumber(between_the_clocks:read("a"):match "\ntotals: (%d+)") / units
  end
end
