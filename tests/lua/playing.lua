-- Plays the random programs of programs.lua. CORORT_TEST_SEED sets the first seed, to try others.
local rt = require "corort"
local hot = require "corort.hot"
local t = require "harness"
local programs = require "programs"

_G.rt = rt

local FRAMES, FIRST_SEED = 40, tonumber(os.getenv "CORORT_TEST_SEED" or 1)

local playing = { FRAMES = FRAMES }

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

-- No load puts these back.
local files, serial = rt.exempt("files", {}), 0
hot.read_with(function(path) return files[path] end)
table.insert(package.searchers, 2, function(name) return files[name] and assert(load(files[name], "@" .. name)) end)

function playing.new_file(text)
  serial = serial + 1
  files[serial .. ".lua"] = text
  return serial .. ".lua"
end

function playing.reload(name, text)
  files[name] = text
  return select(2, assert(hot.reload(name)))
end

function playing.run_script(name, w)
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

-- Runs a file, and calls `on_frame` in each frame, which returns true if it has waited for the next.
-- Returns the output and the world.
function playing.play(run, name, on_frame)
  local scope = rt.root:scope()
  local w = new_world(scope)
  rt.on_error(function(report) w.out(report.error) end)
  scope:spawn(run, name, w)
  for frame = 0, FRAMES do
    if not (on_frame and on_frame(frame)) then rt.wait() end
  end
  -- Which tasks have already run in this frame depends on how this one was woken.
  local output = table.concat(w.lines, "\n"):gsub(("\n?%%f[^\n\0]%d: .*"):format(FRAMES + 1), "")
  scope:kill()
  -- A wild edit may take a name out of its scope, which makes it a global.
  for key in pairs(_G) do
    if key:find "^v%a$" or key:find "^r%d" then _G[key] = nil end
  end
  rt.wait()
  return output, w
end

-- Calls `body` with a program, the way to run it, and a list for the texts that a failure is to show.
function playing.for_seeds(count, body)
  for seed = FIRST_SEED, FIRST_SEED + t.big(count) - 1 do
    math.randomseed(seed)
    local program = programs.new(seed % 3 == 0)
    local texts = { programs.text(program) }
    local ok, problem = pcall(body, program, seed % 3 == 0 and playing.run_script or run_module, texts)
    if not ok then error(("seed %d: %s\n%s"):format(seed, problem, table.concat(texts, "\n-- and then\n")), 0) end
  end
end

function playing.any_of(edits)
  local names = {}
  for name in pairs(edits) do table.insert(names, name) end
  table.sort(names)
  return edits[names[math.random(#names)]]
end

-- Edits a program a few times. Returns the output of its last version, and for each version the frame in which it is
-- to arrive, which is before its lines first matter. Returns nothing if they matter from the start.
function playing.plan_edits(program, run, texts)
  for version = 2, math.random(2, 3) do
    for _ = 1, math.random(2) do programs.edit(program, playing.any_of(programs.edits)) end
    texts[version] = programs.text(program)
  end
  local expected, w = playing.play(run, playing.new_file(programs.text(program, true)))
  if w.touched == 0 then return end
  local last = math.min(w.touched or FRAMES, FRAMES) - 1
  local frames = { [#texts] = math.random(last // 2, last) }
  frames[2] = frames[2] or math.random(0, frames[3])
  return expected, frames
end

return playing
