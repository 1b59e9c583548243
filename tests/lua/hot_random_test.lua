-- Hot reload: properties of random programs and edits. CORORT_TEST_SEED sets the first seed, to try others.
local rt = require "corort"
local t = require "harness"
local e = require "editing"
local programs = require "programs"

local FRAMES, FIRST_SEED = 40, tonumber(os.getenv "CORORT_TEST_SEED" or 1)

-- What a program can use. Its output has the frame of each line.
local function new_world(scope)
  local w, start, rounds = { lines = {}, tick = rt.signal(), box = rt.channel(1) }, rt.frame_count(), {}
  local function frame() return rt.frame_count() - start end
  function w.out(...)
    local line = table.pack(...)
    for i = 1, line.n do
      w.has_userdata = w.has_userdata or type(line[i]) == "userdata"
      line[i] = tostring(line[i]):gsub("^[%w_]+%.lua:.*", "an error"):gsub("0x%x+", "")
    end
    table.insert(w.lines, frame() .. ": " .. table.concat(line, " "))
  end
  function w.tell(_, ...) w.out("told", ...) end
  function w.touch() w.touched = w.touched or frame() end
  function w.value_of(x) return type(x) == "function" and x() or x end
  function w.pause(x)
    coroutine.yield()
    return x
  end
  function w.more(key)
    rounds[key] = (rounds[key] or 0) + 1
    return rounds[key] < 6
  end
  function w.steps(count)
    return function(_, i) return i < count and w.pause(i + 1) or nil end, nil, 0
  end
  function w.closing_steps(count) return w.steps(count), nil, 0, t.closer(w.out) end
  w.closer, w.slow = t.closer, setmetatable({}, { __call = function(_, x) return w.pause(x) end })
  w.lazy = setmetatable({}, { __index = getmetatable(w.slow).__call, __add = getmetatable(w.slow).__call })
  scope:spawn(function()
    while true do
      w.tick:fire(frame())
      w.box:try_send(frame())
      rt.wait()
    end
  end)
  return w
end

local serial = 0

local function new_module(text)
  serial = serial + 1
  e.module("m" .. serial, text)
  return "m" .. serial
end

-- Runs a module, and calls `on_frame` at the end of each frame. Returns the output and the world.
local function play(name, on_frame)
  local scope = rt.root:scope()
  local w = new_world(scope)
  rt.on_error(function(report) w.out(report.error) end)
  scope:spawn(function()
    for _ = 1, 9 do
      w.out(pcall(require(name).main, w))
      rt.wait()
    end
  end)
  for frame = 0, FRAMES do
    if on_frame then on_frame(frame) end
    rt.wait()
  end
  local output = table.concat(w.lines, "\n")
  scope:kill()
  rt.wait()
  return output, w
end

local function play_text(text) return play(new_module(text)) end

local function reload(name, text)
  e.files { [name] = text }
  local ok, told = e.try(name)
  assert(ok, told)
  return told
end

local function for_seeds(count, body)
  for seed = FIRST_SEED, FIRST_SEED + t.big(count) - 1 do
    math.randomseed(seed)
    local texts = {}
    local ok, problem = pcall(body, programs.new(), texts)
    if not ok then error(("seed %d: %s\n%s"):format(seed, problem, table.concat(texts, "\n-- and then\n")), 0) end
  end
end

local function any_of(edits)
  local names = {}
  for name in pairs(edits) do table.insert(names, name) end
  table.sort(names)
  return edits[names[math.random(#names)]]
end

t.case("a reload that only shifts lines changes no output", function()
  for_seeds(25, function(program, texts)
    texts[1] = programs.text(program)
    local expected, name = play_text(texts[1]), new_module(texts[1])
    local output = play(name, function()
      if math.random(8) == 1 then t.equal(reload(name, programs.text(program, false, "-- A comment.\n")), nil) end
    end)
    t.equal(output, expected)
  end)
end)

t.case("an edit by a reload, before its lines matter, gives what it gives from the start, or is told of", function()
  local tried, stayed = 0, 0
  for_seeds(150, function(program, texts)
    texts[1] = programs.text(program)
    for _ = 1, math.random(3) do programs.edit(program, any_of(programs.edits)) end
    texts[2] = programs.text(program)
    local expected, w = play_text(programs.text(program, true))
    if w.touched == 0 then return end
    local name, last, told = new_module(texts[1]), math.min(w.touched or FRAMES, FRAMES) - 1, nil
    local when = math.random(last // 2, last)
    local output = play(name, function(frame)
      if frame == when then told = reload(name, texts[2]) end
    end)
    tried, stayed = tried + 1, stayed + (told and 1 or 0)
    if not told and output ~= expected then
      error(("a reload in frame %d gave\n%s\nand not\n%s"):format(when, output, expected), 0)
    end
  end)
  -- Nearly all that stay are waiting inside a metamethod.
  t.between(stayed, 0, tried // 6 + 2)
end)

for _, mode in ipairs { "incremental", "generational" } do
  t.case("any text can follow any other, with the collector " .. mode, function()
    collectgarbage(mode)
    for_seeds(25, function(program, texts)
      texts[1] = programs.text(program)
      local name = new_module(texts[1])
      local _, w = play(name, function()
        for _ = 1, 3 do collectgarbage "step" end
        if math.random(5) > 1 then return end
        if math.random(6) == 1 or not load(programs.text(program)) then program = programs.new() end
        for _ = 1, math.random(8) do
          programs.edit(program, any_of(math.random(2) == 1 and programs.edits or programs.wild_edits))
        end
        local text = programs.text(program)
        if not load(text) then return end
        table.insert(texts, text)
        reload(name, text)
      end)
      assert(not w.has_userdata, "a local that has no value was read")
      t.equal(play(name), (play_text(texts[#texts])))
    end)
  end)
end
