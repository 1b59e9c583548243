-- corort.save: properties of random programs and edits.
local rt = require "corort"
local save = require "corort.save"
local t = require "harness"
local playing = require "playing"
local programs = require "programs"

local outside = rt.exempt("outside", {})

-- Saves at the end of this frame, gives the process `text`, and loads. It returns in the loaded game's next frame.
local function go_on_from_save(name, text, options)
  local how, bytes = save.write()
  if how == "loaded" then return true end
  playing.reload(name, text)
  local fits, told = save.check(bytes, options)
  assert(fits, told)
  outside.told = outside.told or told
  save.load(bytes, options)
end

t.case("a save and a load, in any frame, change no output", function()
  playing.for_seeds(25, function(program, run, texts)
    local expected, name = playing.play(run, playing.new_file(texts[1])), playing.new_file(texts[1])
    outside.told = nil
    local output = playing.play(run, name, function()
      return math.random(10) == 1 and go_on_from_save(name, programs.text(program, false, "-- A comment.\n"))
    end)
    t.equal({ output, outside.told }, { expected })
  end)
end)

t.case("patches, before their lines matter, give what they give from the start, or are told of", function()
  local tried, stayed = 0, 0
  playing.for_seeds(60, function(program, run, texts)
    local expected, frames = playing.plan_edits(program, run, texts)
    if not expected then return end
    local name, version = playing.new_file(texts[1]), 1
    outside.told = nil
    local output = playing.play(run, name, function(frame)
      local before = version
      while frames[version + 1] == frame do version = version + 1 end
      if version == before then return false end
      -- Old code is only for a load that would be refused without it.
      local how, bytes = save.write()
      if how == "loaded" then return true end
      playing.reload(name, texts[version])
      local fits, told = save.check(bytes)
      outside.told = outside.told or told
      save.load(bytes, not fits and { old_code = function() return texts end } or nil)
    end)
    tried, stayed = tried + 1, stayed + (outside.told and 1 or 0)
    if not outside.told and output ~= expected then
      error(("patches up to frame %d gave\n%s\nand not\n%s"):format(frames[#texts], output, expected), 0)
    end
  end)
  t.between(stayed, 0, tried // 10 + 2)
end)
