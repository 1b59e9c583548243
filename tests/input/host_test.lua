-- Run by stock lua5.4, which plays the host: it feeds events between frames.
local rt = require "corort"
local input = require "corort.input"

local DT = 0.02 -- one fixed pass a frame

local seen, clicked_at = {}, nil
for _, segment in ipairs { "fixed", "update", "lazy", "late", "end_of_frame" } do
  rt.defer({ segment = segment }, function()
    while true do
      if input.double_tapped() then seen[#seen + 1] = segment .. " " .. rt.frame_count() end
      rt.wait()
    end
  end)
end
rt.spawn(function() clicked_at = rt.wait(input.click()) end)

input.feed { type = "tap" }
rt.step(DT)
input.feed { type = "tap", x = 3, y = 4 }
input.feed { type = "click", x = 7 }
assert(input.double_tapped(), "the host sees the flag at once")
assert(clicked_at == nil, "a task does not run inside feed")

rt.step(DT)
assert(clicked_at == 7)
assert(not input.double_tapped(), "the flag is gone once its frame has ended")

rt.step(DT)
local passes = table.concat(seen, ", ")
assert(passes == "fixed 2, update 2, lazy 2, late 2, end_of_frame 2", passes)
