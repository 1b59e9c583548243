-- Hot reload: properties of random programs and edits. CORORT_TEST_SEED sets the first seed, to try others.
local rt = require "corort"
local hot = require "corort.hot"
local t = require "harness"
local programs = require "programs"

_G.rt = rt

local FRAMES, FIRST_SEED = 40, tonumber(os.getenv "CORORT_TEST_SEED" or 1)

-- What a program can use. Its output has the frame of each line.
local function new_world(scope)
  local w, start, rounds = { lines = {}, tick = rt.signal(), box = rt.channel(1) }, rt.frame_count(), {}
  local function frame() return rt.frame_count() - start end
  function w.out(...)
    local line = table.pack(...)
    for i = 1, line.n do
      w.has_userdata = w.has_userdata or type(line[i]) == "userdata"
      line[i] = tostring(line[i]):gsub("^%d+%.lua:.*", "an error"):gsub("0x%x+", "")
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
  local function slowly(_, x) return w.pause(x == "method" and rawequal or tonumber(x) or 1) end
  w.closer, w.lazy = t.closer, setmetatable({}, {
    __call = slowly, __index = slowly, __add = slowly, __len = slowly, __concat = slowly,
    __newindex = function(_, key, x) w.out(key, w.pause(x)) end,
    __lt = function(_, x) return w.pause(x % 2 == 0) end,
  })
  scope:spawn(function()
    while true do
      w.tick:fire(frame())
      w.box:try_send(frame())
      rt.wait()
    end
  end)
  return w
end

local files, serial = {}, 0
hot.read_with(function(path) return files[path] end)
table.insert(package.searchers, 2, function(name) return files[name] and assert(load(files[name], "@" .. name)) end)

local function new_file(text)
  serial = serial + 1
  files[serial .. ".lua"] = text
  return serial .. ".lua"
end

local function reload(name, text)
  files[name] = text
  return select(2, assert(hot.reload(name)))
end

local function run_script(name, w)
  w.script = assert(load(files[name], "@" .. name)) -- A script that has ended would be forgotten.
  w.script(w)
end

local function run_module(name, w)
  local main = require(name).main
  while true do
    w.out(pcall(main, w))
    rt.wait()
  end
end

-- Runs a file, and calls `on_frame` in each frame. Returns the output and the world.
local function play(run, name, on_frame)
  local scope = rt.root:scope()
  local w = new_world(scope)
  rt.on_error(function(report) w.out(report.error) end)
  scope:spawn(run, name, w)
  for frame = 0, FRAMES do
    if on_frame then on_frame(frame) end
    rt.wait()
  end
  local output = table.concat(w.lines, "\n")
  scope:kill()
  -- A wild edit may take a name out of its scope, which makes it a global.
  for key in pairs(_G) do
    if key:find "^v%a$" or key:find "^r%d" then _G[key] = nil end
  end
  rt.wait()
  return output, w
end

-- Calls `body` with a program, the way to run it, and a list for the texts that a failure is to show.
local function for_seeds(count, body)
  for seed = FIRST_SEED, FIRST_SEED + t.big(count) - 1 do
    math.randomseed(seed)
    local program = programs.new(seed % 3 == 0)
    local texts = { programs.text(program) }
    local ok, problem = pcall(body, program, seed % 3 == 0 and run_script or run_module, texts)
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
    for version = 2, math.random(2, 3) do
      for _ = 1, math.random(2) do programs.edit(program, any_of(programs.edits)) end
      texts[version] = programs.text(program)
    end
    local expected, w = play(run, new_file(programs.text(program, true)))
    if w.touched == 0 then return end
    local name, last, told = new_file(texts[1]), math.min(w.touched or FRAMES, FRAMES) - 1, nil
    local frames = { [#texts] = math.random(last // 2, last) }
    frames[2] = frames[2] or math.random(0, frames[3])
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
        if math.random(6) == 1 or not load(programs.text(program)) then program = programs.new(run == run_script) end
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
