-- --profile.
local t = require "cli"

local function row(text, name)
  for line in text:gmatch("[^\n]+") do
    if line:find(name, 1, true) then return " " .. line .. " " end
  end
  error(("no row for %s in:\n%s"):format(name, text))
end

t.case("the profile sums resumes by name or start line, and gives frame percentiles", function()
  local out, err = t.fast([[
    local function wait(frames) for _ = 1, frames do rt.wait() end end
    for _ = 1, 7 do rt.spawn({ name = "walker" }, wait, 10) end
    rt.spawn(wait, 122)
    print("output")]], "--profile"):exits(0)
  t.equal(out, "output\n")
  t.contains(row(err, "walker"), " 77 ")
  t.contains(row(err, "game.lua:3"), " 123 ")
  t.contains(err:lower(), "resumes", "total", "longest", "frame", "99")
end)

t.case("the profile is printed after a failure, and with no frame run", function()
  t.contains(select(2, t.fast('rt.spawn({ name = "early" }, os.time); error("boom")', "--profile"):exits(1)), "early")
  t.lacks(select(2, t.fast("", "--profile"):exits(0)):lower(), "nan")
end)

t.case("the profile copes with many names, beside a trace", function()
  local _, err = t.fast([[
    for i = 1, 5000 do rt.spawn({ name = "%s task " .. i }, os.time) end
    rt.spawn({ name = "heavy" }, function()
      for _ = 1, 5000 do rt.wait() end
    end)]], "--profile", "--trace", "trace.json"):exits(0)
  t.contains(row(err, "heavy"), " 5001 ")
  t.contains(t.read("trace.json"), "heavy")
end)
