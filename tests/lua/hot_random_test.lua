-- Hot reload: properties of random programs and edits.
local t = require "harness"
local playing = require "playing"
local programs = require "programs"

local any_of, for_seeds, new_file = playing.any_of, playing.for_seeds, playing.new_file
local play, reload = playing.play, playing.reload

t.case("a reload that only shifts lines changes no output", function()
  for_seeds(40, function(program, run, texts)
    local expected, name = play(run, new_file(texts[1])), new_file(texts[1])
    local output = play(run, name, function()
      if math.random(8) == 1 then t.equal(reload(name, programs.text(program, false, "-- A comment.\n")), nil) end
    end)
    t.equal(output, expected)
  end)
end)

t.case("edits by reloads, before their lines matter, give what they give from the start, or are told of", function()
  local tried, stayed = 0, 0
  for_seeds(150, function(program, run, texts)
    local expected, frames = playing.plan_edits(program, run, texts)
    if not expected then return end
    local name, told = new_file(texts[1]), nil
    local output = play(run, name, function(frame)
      for version = 2, #texts do
        if frame == frames[version] then told = reload(name, texts[version]) or told end
      end
    end)
    tried, stayed = tried + 1, stayed + (told and 1 or 0)
    if not told and output ~= expected then
      error(("reloads up to frame %d gave\n%s\nand not\n%s"):format(frames[#texts], output, expected), 0)
    end
  end)
  -- Nearly all of these are scripts whose past lines were edited.
  t.between(stayed, 0, tried // 10 + 2)
end)

for _, mode in ipairs { "incremental", "generational" } do
  t.case("any text can follow any other, with the collector " .. mode, function()
    collectgarbage(mode)
    for_seeds(25, function(program, run, texts)
      local name = new_file(texts[1])
      local _, w = play(run, name, function()
        for _ = 1, 3 do collectgarbage "step" end
        if math.random(5) > 1 then return end
        if math.random(6) == 1 or not load(programs.text(program)) then
          program = programs.new(run == playing.run_script)
        end
        for _ = 1, math.random(8) do
          programs.edit(program, any_of(math.random(2) == 1 and programs.edits or programs.wild_edits))
        end
        local text = programs.text(program)
        if not load(text) then return end
        table.insert(texts, text)
        reload(name, text)
      end)
      assert(not w.has_userdata, "a local that has no value was read")
      t.equal(play(run, name), (play(run, new_file(texts[#texts]))))
    end)
  end)
end
