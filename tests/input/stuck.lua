-- Once the scripted events have run out, nothing can end the second wait.
local rt = require "corort"
local input = require "corort.input"

input.play { { at = 1, type = "tap" }, { at = 1.1, type = "tap" } }
rt.wait(input.double_tap())
print "double tap"
rt.wait(input.click())
