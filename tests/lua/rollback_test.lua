-- What crosses a restore: jobs and exempt tables. Also what peers compare: rt.hash, and the bits of easings.
local rt = require "corort"
local t = require "harness"

local function case(name, body) t.case(name, "--rewindable", body) end

-- Plays `future` so many times from one snapshot, and returns what it returned each time.
local function replay(times, future)
  local id, results = assert(rt.snapshot())
  results = results or {}
  results[#results + 1] = future(#results + 1)
  if #results < times then assert(rt.restore(id, results)) end
  rt.discard(id)
  return results
end

local function slowly(...)
  local stop = rt.clock() + 0.05
  repeat until rt.clock() > stop
  return ...
end

local function spin() while true do end end -- luacheck: ignore 541

case("a job under way gives its result again, in the same frame", function()
  for _, dedicated in ipairs { false, true } do
    local job = rt.work({ dedicated = dedicated }, function() return slowly { math.random(1 << 40), rt.clock() } end)
    local results = replay(3, function() return { rt.wait(job), rt.frame_count() } end)
    t.equal(results, { results[1], results[1], results[1] })
  end
end)

case("several jobs give their results again in the order in which they came", function()
  local jobs = {}
  for i = 1, 12 do jobs[i] = rt.work(i % 4 == 0 and slowly or tonumber, i) end
  local results = replay(3, function()
    local order = {}
    for i, job in ipairs(jobs) do job:on_end(function() order[#order + 1] = { i, rt.frame_count() } end) end
    rt.wait(rt.all(jobs))
    return order
  end)
  t.equal(results, { results[1], results[1], results[1] })
end)

case("a job that is still running goes on through a restore", function()
  local job = rt.work(slowly, 7)
  replay(4, function() return rt.wait() end)
  t.equal(rt.wait(job), 7)
end)

case("a job that the future has killed runs again, with the same random numbers", function()
  for _, dedicated in ipairs { false, true } do
    local job = rt.work({ dedicated = dedicated }, function() return slowly(math.random(1 << 40)) end)
    local results = replay(5, function(round)
      if round >= 4 then return rt.wait(job) end
      job:kill()
      rt.wait(round == 2 and 0.5 or 0)
      return true
    end)
    t.equal(math.type(results[4]), "integer")
    t.equal(results[5], results[4])
  end
end)

case("a job's error comes again", function()
  local job = rt.work(function() error(slowly "broken", 0) end)
  t.equal(replay(2, function() return select(2, pcall(rt.wait, job)) end), { "broken", "broken" })
end)

case("a result that waits in a paused scope is there after each restore", function()
  local scope = rt.scope()
  local job = scope:work(string.rep, "a", 3)
  local hold = scope:hold()
  slowly()
  t.frames(3)
  t.equal(replay(2, function() hold:kill() return (rt.wait(job)) end), { "aaa", "aaa" })
end)

case("a channel among a job's results is whole again", function()
  local job = rt.work(function()
    local channel = rt.channel()
    channel:send(slowly "kept")
    return channel
  end)
  t.equal(replay(2, function() return (rt.wait(job):recv()) end), { "kept", "kept" })
end)

case("a job of a discarded future is killed without a word, and comes back with that future", function()
  local first, later = assert(rt.snapshot())
  if later then
    t.equal(rt.wait(rt.all { rt.work(tonumber, 1), rt.work(tonumber, 2) }), { 1, 2 })
    assert(rt.restore(later, true))
  end
  local job, endless = rt.work(slowly, "late"), {}
  for i = 1, 9 do endless[i] = rt.work(spin) end
  rt.work(function() local _ <close> = setmetatable({}, { __close = error }) spin() end):kill()
  local second, is_back = assert(rt.snapshot())
  if not is_back then assert(rt.restore(first, second)) end
  for _, other in ipairs(endless) do other:kill() end
  t.equal(rt.wait(job), "late")
end)

case("a threaded coroutine is refused by name", function()
  local id, back = assert(rt.snapshot())
  if back then return end
  local half = rt.threaded({ name = "planner" }, coroutine.yield)
  t.contains(select(2, rt.snapshot()), "planner", "threaded")
  t.contains(select(2, rt.restore(id)), "planner")
  half:kill()
  assert(rt.restore(id, true))
end)

case("a buffer that was frozen later has its later bytes when the game goes forward again", function()
  local bytes = rt.buffer "early"
  local first, second = assert(rt.snapshot())
  if second then assert(rt.restore(second, bytes:tostring())) end
  bytes:blit(0, "later")
  bytes:freeze()
  local id, seen = assert(rt.snapshot())
  if not seen then assert(rt.restore(first, id)) end
  t.equal({ seen, bytes:tostring() }, { "early", "later" })
end)

t.case("a history costs what has changed", "--rewindable --memory 24", function()
  local rows, bytes = {}, rt.buffer(4 << 20)
  for i = 1, 20000 do rows[i] = { i } end
  for i = 1, 100 do
    rows[i][1] = 0
    bytes:blit(i * 1000, "changed")
    assert(rt.snapshot())
  end
  t.equal({ #rt.snapshots(), rows[100][1] }, { 100, 0 })
end)

case("an exempt table comes through a restore as it is", function()
  local hero = setmetatable({ hp = 1 }, {})
  local settings = rt.exempt("settings", { volume = 1, gone = true, keys = { jump = "w" }, hero = hero, on = print })
  settings.audio = { 1, 2 }
  local keys = settings.keys
  local long = ("x"):rep(1000)
  replay(2, function(round)
    if round == 2 then return true end
    settings.volume, settings.gone, keys.jump, settings.audio[3], hero.hp = 0.5, nil, "space", 3, 0
    settings.fresh, settings.on = { keys = keys, [true] = long }, type
    settings.fresh.self = settings.fresh
    return true
  end)
  t.equal({ settings.volume, settings.gone, keys, hero.hp }, { 0.5, nil, { jump = "space" }, 1 })
  t.equal(settings.audio, { 1, 2, 3 })
  assert(settings.keys == keys and settings.hero == hero and settings.on == print)
  assert(settings.fresh.keys == keys and settings.fresh.self == settings.fresh and settings.fresh[true] == long)
end)

case("what the game holds is put back, even if an exempt table refers to it", function()
  local camera, world = rt.exempt("camera", {}), { player = { at = { x = 1 }, draw = print }, map = { { 0 } } }
  camera.follow, camera.map, camera.globals = world.player, world.map, _G
  t.equal(replay(2, function()
    local before = { world.player.at.x, rawget(_G, "score"), camera.map == world.map }
    world.player.at.x, _G.score = 5, 9
    return before
  end), { { 1, nil, true }, { 1, nil, true } })
  t.equal(camera.follow, { at = { x = 5 }, draw = print })
end)

case("an exempt table keeps the exact values, and its parts when they move", function()
  local settings = rt.exempt("settings", { queue = { { 1, on = type }, { 2, on = print } } })
  local second, odd = settings.queue[2], { -0.0, 1.0, 0.1, math.mininteger, math.huge, "\0\r\n\255]]", [0.5] = false }
  replay(2, function(round)
    if round == 1 then settings.odd, settings.nan = odd, 0 / 0 end
    return round == 1 and table.remove(settings.queue, 1)[1]
  end)
  assert(#settings.queue == 1 and settings.queue[1] == second and second.on == print and settings.nan ~= settings.nan)
  t.equal(rt.hash(settings.odd), rt.hash(odd))
end)

t.case("exempt tables do not stop a restore under a memory limit", "--rewindable --memory 8", function()
  local log = rt.exempt("log", {})
  replay(2, function(round)
    for i = 1, round == 1 and 15000 or 0 do log[i] = { i } end
    return #("x"):rep(100000)
  end)
  t.equal({ #log, log[15000] }, { 15000, { 15000 } })
end)

case("an exempt table may be of any depth, and one of the future is forgotten", function()
  local list = rt.exempt("list", {})
  replay(2, function(round)
    for i = 1, round == 1 and 5000 or 0 do list.head = { i, list.head } end
    return rt.exempt("future", { round })[1]
  end)
  local length, at = 0, list.head
  while at do length, at = length + 1, at[2] end
  t.equal(length, 5000)
end)

case("a restore to before the first exempt table reports no error", function()
  local errors = 0
  rt.on_error(function() errors = errors + 1 end)
  t.equal(replay(2, function(round) return rt.exempt("late", { round })[1] end), { 1, 2 })
  rt.wait()
  t.equal(errors, 0)
end)

-- rt.hash

t.case("a hash has the same value on every platform", function()
  local ring = { name = "ring" }
  ring.next = { ring, [ring] = 0 / 0 }
  local hashes = { rt.hash(nil), rt.hash "a string of some length", rt.hash { 1, 2.5, true, x = { -7 } } }
  hashes[4] = rt.hash(ring)
  t.equal(hashes, { -9005554561831499233, -2165647806093706561, 8605029779033289045, -628020683312407319 })
  t.equal(rt.wait(rt.work(rt.hash, ring)), hashes[4])
end)

t.case("a hash knows which entity of a set another refers to", function()
  local seen = {}
  for choice = 0, 26 do
    local entities, list = {}, {}
    for id = 1, 3 do
      list[id] = { kind = "orc" }
      list[id].body, entities[list[id]] = { owner = list[id], id = id }, true
    end
    for id = 1, 3 do list[id].body.target = list[choice // ({ 1, 3, 9 })[id] % 3 + 1] end
    t.equal(seen[rt.hash(entities)], nil)
    seen[rt.hash(entities)] = choice
  end
end)

t.case("a hash tells all these apart", function()
  local a, b = { {} }, { {} }
  a[1][1], b[1][1] = a, b[1]
  local values = {
    false, true, 0, 0.0, -0.0, 1, "", "1", "\0", "\0\0", print, {}, { {} }, { 1, 2 }, { 2, 1 }, { { 1 }, 2 },
    { 1, { 2 } },
    { a = 1, b = 2 }, { a = 2, b = 1 }, { [{ 1 }] = 2 }, { [{ 2 }] = 1 }, { [{}] = true }, { [{}] = true, [{}] = true },
    { [{ { 1 }, { 2 } }] = 1, [{ { 3 }, { 4 } }] = 1 }, { [{ { 1 }, { 4 } }] = 1, [{ { 3 }, { 2 } }] = 1 }, a, b,
    rt.buffer "a", rt.buffer "b",
  }
  local seen = {}
  for i, value in ipairs(values) do
    t.equal(seen[rt.hash(value)], nil)
    seen[rt.hash(value)] = i
  end
end)

-- A graph that is made in a random order. Its tables lead to one another through values and keys.
local function graph(seed, changed)
  local nodes, fields = {}, {}
  for i = 1, 30 do nodes[i] = { id = i } end
  math.randomseed(seed)
  for i = 1, 30 do
    fields[#fields + 1] = { math.random(i), nodes[i], true }
    fields[#fields + 1] = { i, "link", nodes[math.random(30)] }
  end
  if changed then nodes[changed].id = 0 end
  math.randomseed()
  while fields[1] do
    local owner, key, value = table.unpack(table.remove(fields, math.random(#fields)))
    nodes[owner][key] = value
  end
  return nodes
end

t.case("a hash follows every field of a graph, and neither addresses nor the order of insertion", function()
  for seed = 1, 30 do
    t.equal(rt.hash(graph(seed)), rt.hash(graph(seed)))
    assert(rt.hash(graph(seed)) ~= rt.hash(graph(seed, seed)))
  end
  local shared = { 1 }
  t.equal(rt.hash { shared, shared }, rt.hash { { 1 }, { 1 } })
  t.equal(rt.hash { print, coroutine.create(print) }, rt.hash { type, coroutine.create(type) })
  t.equal(rt.hash(setmetatable({ 1 }, { __index = error, __pairs = error })), rt.hash { 1 })
  t.equal(rt.hash(setmetatable({ shared }, { __mode = "v" })), rt.hash {})
end)

t.case("a hash takes a list of any length, and a userdata by what it packs", function()
  local list
  for i = 1, t.big(300000) do list = { i, list } end
  assert(rt.hash(list) ~= rt.hash(list[2]))
  local packed = 1
  rt.portable("file", getmetatable(io.stdin), { pack = function() return { assert(packed) } end, unpack = print })
  local first = rt.hash(io.stdin)
  packed = 2
  assert(rt.hash(io.stdin) ~= first)
  packed = nil
  t.raises("its pack function failed", rt.hash, io.stdin)
  t.raises("value expected", rt.hash)
end)

t.case("easings and shakes give the same bits on every platform", function()
  local samples = {}
  for curve in ("quad cubic quart quint sine expo circ back elastic bounce"):gmatch "%a+" do
    for side in ("in_ out_ in_out_"):gmatch "%S+" do
      local ease = rt.ease(side .. curve)
      for i = 0, 997 do samples[#samples + 1] = ease(i / 997) end
    end
  end
  local box = { x = 0.1, y = 0.7 }
  rt.shake(box, 1, { x = 3.3 }, { seed = 5 })
  rt.tween(box, 1, { y = 123.456 }, { ease = "in_out_elastic" })
  for _ = 1, 50 do
    rt.wait()
    table.move({ box.x, box.y }, 1, 2, #samples + 1, samples)
  end
  t.equal(rt.hash(samples), 446343495994462749)
end)

t.case("springs give the same bits on every platform", function()
  local samples = {}
  for _, damping in ipairs { 0.13, 1, 7.7 } do
    local box = { x = 0.1 }
    local spring = rt.spring(box, { x = 123.456 }, { damping = damping, frequency = 3.3 })
    for i = 1, 50 do
      rt.wait()
      if i % 7 == 0 then spring:to { x = i / 3 } end
      table.move({ box.x, spring:remaining() }, 1, 2, #samples + 1, samples)
    end
  end
  t.equal(rt.hash(samples), -1694029976365204261)
end)

t.case("the library's own cosine and power are as exact as the system's", function()
  local sine, expo = rt.ease "in_sine", rt.ease "in_expo"
  for i = 1, 999 do
    local x = i / 1000
    assert(math.abs(sine(x) - (1 - math.cos(x * math.pi / 2))) < 1e-15)
    assert(math.abs(expo(x) / 2 ^ (10 * (x - 1)) - 1) < 1e-15)
  end
end)
