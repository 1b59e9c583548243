-- A seeded game of durable tasks that keep the rule. It must end the same wherever it is saved and loaded.
--   corort --fast game.lua write FOLDER FIRST LAST   plays each seed through, and keeps a save and the ending
--   corort --fast game.lua check FOLDER FIRST LAST   loads each save, and compares the endings
--   corort --fast game.lua patch FOLDER FIRST LAST   plays them again, defining the kinds anew all the while
local rt = require "corort"
local durable = require "corort.durable"

local mode, folder, first, last = ...
local FRAMES = 150
local SEGMENTS = { "update", "update", "update", "late", "fixed", "lazy" }
local KINDS = { "hero", "guard", "thief" }

local world, signals, origin
local function frame() return math.floor((rt.unscaled_time() - origin) * 60 + 0.5) end

local function draw(holder, count)
  holder.seed = (holder.seed * 1103515245 + 12345) & 0x7fffffff
  return (holder.seed >> 8) % count + 1
end

local function note(...)
  local words = table.pack(frame(), ...)
  for i = 1, words.n do words[i] = type(words[i]) == "number" and ("%.6f"):format(words[i]) or tostring(words[i]) end
  world.log[#world.log + 1] = table.concat(words, " ")
end

local function is_multiple(n)
  return function() return world.count % (n + 2) == 0 and world.count end
end

local WAITS = {
  function(run) return run:wait("w") end,
  function(run, n) return run:wait("w", n / 20) end,
  function(run, n) return run:wait("w", n * 0.013) end,
  function(run, n) return run:wait("w", rt.frames(n)) end,
  function(run, n) return run:wait("w", rt.real_seconds(n / 30)) end,
  function(run, n) run:wait("b", rt.beat(n * 0.021)); return run:wait("b", rt.beat(0.037)) end,
  function(run, n) return run:wait("w", signals[n]) end,
  function(run, n) return run:wait("w", rt.skippable(n / 10)) end,
  function(run, n) return run:wait("w", rt.when(is_multiple(n))) end,
  function(run, n) return run:wait("w", rt.when(is_multiple(n), { every = 0.07 })) end,
  function(run, n) return run:timeout("t", n / 10, signals[n]) end,
  function(run, n) return run:timeout("t", 0.1, rt.frames(n * 3)) end,
  function(run, n) return run:timeout("t", 0.2, rt.when(is_multiple(n))) end,
  function(run, n) return run:wait("r", function() return rt.race { signals[n], 0.15, rt.frames(n * 4) } end) end,
}

local function start_actor()
  world.actors = world.actors + 1
  local segment = world.updates_only and "update" or SEGMENTS[draw(world, #SEGMENTS)]
  local options = { segment = segment, group = draw(world, 2) == 1 and "crowd" or nil }
  durable.start(options, KINDS[world.actors % #KINDS + 1], world.actors, 1)
end

local function meddle(id)
  world.count = world.count + 1
  local all = durable.tasks()
  if not world.updates_only then table.remove(all, 1) end -- the idler
  local other, act = all[draw(world, #all)], draw(world, 24)
  if act <= 8 then
    signals[act % 3 + 1]:fire(id, nil, world.count)
  elseif act <= 10 then
    other:pause()
  elseif act <= 17 then
    other:resume()
  elseif act == 18 then
    other:set_time_scale(2.0 ^ (draw(world, 3) - 2))
  elseif act == 19 and #all < 12 then
    start_actor()
  elseif act == 20 and #all > 8 then
    other:kill()
  elseif act == 21 then
    error({ code = world.count })
  end
end

local function actor(run, id, round)
  for _ = 1, 3 do
    local way, n = run:step("choose", function() return draw(world, #WAITS), draw(world, 3) end)
    run:step("note", note, id, round, way, WAITS[way](run, n))
    local ok, problem = pcall(run.step, run, "meddle", meddle, id)
    if not ok then run:step("note", note, id, problem.code) end
  end
  return run:again(id, round + 1)
end
for _, kind in ipairs(KINDS) do durable.define(kind, actor) end
durable.define("idler", function(run) run:wait("ever", math.huge) end)

local function set_up(saved)
  world, signals = saved, { rt.signal(), rt.signal(), rt.signal() }
  origin = rt.unscaled_time() - world.frame / 60
end

local function play_out()
  while frame() < FRAMES + 2 do rt.wait() end
  local lines = {}
  for _, line in ipairs(world.log) do
    if tonumber(line:match "^%S+") <= FRAMES then lines[#lines + 1] = line end
  end
  for _, handle in ipairs(durable.tasks()) do handle:kill() end
  return table.concat(lines, "\n")
end

-- `interrupt` is called in the middle of some passes, from a task that is not durable.
local function play(seed, interrupt)
  while math.floor(rt.unscaled_time() * 60 + 0.5) % 6 ~= 0 do rt.wait() end -- the same phase of the fixed steps
  set_up { seed = seed, frame = 0, count = 1, actors = 0, log = {}, updates_only = seed % 2 == 1 }
  -- A save has the phase of the fixed steps only if one of its tasks is fixed.
  if not world.updates_only then durable.start({ segment = "fixed" }, "idler") end
  for _ = 1, 8 do start_actor() end
  local dice = { seed = seed + 99 }
  local _ <close> = rt.spawn(function()
    for round = 1, math.huge do
      local way = draw(dice, 4)
      rt.wait(way == 1 and rt.next_frame or way == 2 and draw(dice, 9) * 0.01 or rt.timeout(0.1, signals[way - 2]))
      interrupt(round)
    end
  end)
  return play_out()
end

local function path(seed, extension) return ("%s/%d.%s"):format(folder, seed, extension) end

-- Those of the code depend on the Lua that compiled it.
local function without_checksums(text)
  return (text:gsub("^[^\n]*", ""):gsub("\nfiles [^\n]*", ""):gsub('\ncode "%x+"', "\ncode"))
end

local function compare(seed, ending)
  local file <close> = assert(io.open(path(seed, "ending"), "rb"))
  local expected = file:read "a"
  local actual_lines = ending:gmatch "[^\n]+"
  for line in expected:gmatch "[^\n]+" do
    local actual = actual_lines()
    if actual ~= line then error(("seed %d: expected '%s', got '%s'"):format(seed, line, actual)) end
  end
  assert(ending == expected and #ending > 100, seed)
end

for seed = tonumber(first), tonumber(last) do
  if mode == "write" then
    local ending = play(seed, function(round)
      if round ~= seed % 17 + 1 then return end
      world.frame = frame()
      durable.save_file(path(seed, "save"), world)
    end)
    local file <close> = assert(io.open(path(seed, "ending"), "wb"))
    assert(file:write(ending))
  elseif mode == "patch" then
    compare(seed, play(seed, function(round) durable.define(KINDS[round % #KINDS + 1], actor) end))
  else
    -- Frame 0 has only an update pass, so it can stand in only for a frame in which no other was to come.
    if seed % 2 == 0 then rt.wait() end
    durable.load_file(path(seed, "save"), set_up)
    local file <close> = assert(io.open(path(seed, "save"), "rb"))
    assert(without_checksums(durable.save(world)) == without_checksums(file:read "a"),
      ("seed %d: saving what was loaded gives other bytes"):format(seed))
    compare(seed, play_out())
  end
end
