-- corort.save: a loaded game does what the saved one would have done.
local rt = require "corort"
local save = require "corort.save"
local t = require "harness"
local s = require "saving"

local outside = s.outside

-- Starts `scene`, and saves after that many frames. Its log from there on must be the same after a load.
local function goes_on(scene, frames)
  local lines = {}
  local function note(...)
    local words = table.pack(rt.frame_count(), ...)
    for i = 1, words.n do words[i] = type(words[i]) == "number" and ("%.17g"):format(words[i]) or tostring(words[i]) end
    lines[#lines + 1] = table.concat(words, " ")
  end
  local scope = rt.scope()
  scope:spawn(scene, note)
  t.frames(frames)
  local before = #lines
  local how, bytes = save.write()
  t.frames(60)
  local rest = table.concat(lines, "\n", before + 1)
  if how == "saved" then
    outside.expected = rest
    save.load(bytes)
  end
  assert(rest ~= "", "the scene had ended")
  t.equal(rest, outside.expected)
  scope:kill()
end

local SCENES = {}

SCENES["waits of every length, in every segment"] = function(note)
  for _, segment in ipairs(t.segments) do
    for _, x in ipairs { 0.071, rt.frames(3), rt.beat(0.037), rt.real_seconds(0.11), rt.late_update, rt.next_frame } do
      rt.spawn({ segment = segment }, function()
        while true do note(segment, rt.wait(x), rt.time(), rt.dt()) end
      end)
    end
  end
end

SCENES["timers, with scales, holds and pauses"] = function(note)
  local slow = rt.scope()
  slow:set_time_scale(0.37)
  local timer = slow:every(0.05, function() note("tick", rt.time()) end)
  local held = slow:hold(0.5)
  rt.after(0.3, held.kill, held)
  rt.after(0.05, timer.pause, timer)
  rt.after(0.4, timer.resume, timer)
  rt.set_time_scale(1.25)
  while true do note(timer:remaining(), timer:status(), rt.wait(0.1)) end
end

SCENES["tweens, a sequence and a shake"] = function(note)
  local box = { x = 0, y = 0, z = 0, color = { 1, 0 } }
  rt.tween(box, 0.9, { x = 10, color = { 0, 1 } }, { ease = "out_back", delay = 0.05 })
  rt.tween(box, 0.2, { y = 1 }, { loops = 4, yoyo = true, ease = function(k) return k * k end })
  rt.tween_value(0, 5, 0.7, note)
  rt.shake(box, 0.8, { z = 3 })
  rt.after(0.5, function() rt.tween(box, 0.2, { x = -1 }, { overwrite = true }) end)
  while true do note(box.x, box.y, box.z, box.color[1], rt.wait()) end
end

SCENES["springs and nested sequences"] = function(note)
  local box = { x = 0, y = 0, z = 1, at = { x = 0 } }
  local spring = rt.spring(box, { x = 10, at = { x = 1 } }, { damping = 0.3 })
  rt.every(0.13, function() spring:to { x = -box.x } end)
  rt.after(0.5, rt.spring, box.at, { x = 5 }, { frequency = 3, delay = 0.1 })
  local blink = { { box, 0.07, { y = 1 }, { relative = true } }, function() note "blink" end }
  rt.sequence { { steps = { { steps = blink, loops = 3, yoyo = true }, 0.02 }, loops = 3 },
                { box, 0.5, { y = 9 }, at = 0.3 }, { box, 0.2, { z = 1 }, { from = { z = 0 } } } }
  while true do note(box.x, box.y, box.z, box.at.x, spring:progress(), rt.wait()) end
end

SCENES["combinators that are half decided"] = function(note)
  local bell = rt.signal()
  rt.after(0.5, bell.fire, bell, "ding")
  rt.spawn(function() note(rt.wait(rt.race { bell = bell, late = 0.6 })) end)
  rt.spawn(function() note(rt.wait(rt.timeout(0.4, bell))) end)
  rt.spawn(function() note(rt.wait(rt.any { t.fails_after(0.01, "no"), t.returns_after(0.45, "yes") })) end)
  note(table.unpack(rt.wait(rt.all { t.returns_after(0.01, "first"), bell, t.returns_after(0.55, "last") })))
end

SCENES["signals, promises, channels and a semaphore"] = function(note)
  local bell, box, answer, permits = rt.signal(), rt.channel(1), rt.promise(), rt.semaphore(2)
  bell:connect(function(n) note("heard", n) end)
  for i = 1, 5 do
    rt.spawn(function()
      local _ <close> = permits:acquire()
      box:send(i)
      note(i, rt.wait(bell))
    end)
    rt.spawn(function() note(i, rt.wait(answer)) end)
  end
  for n = 1, 5 do
    note(box:recv(), rt.wait(0.1))
    bell:fire(n)
  end
  answer:resolve(42, nil, "more")
end

SCENES["waits inside pcall, <close>, varargs, iterators, metamethods and coroutines"] = function(note)
  local function slowly(...)
    local _ <close> = t.closer(function() note "closed" end)
    rt.wait(0.03)
    return select("#", ...), ...
  end
  local lazy = setmetatable({}, { __index = slowly, __concat = slowly })
  local numbers = coroutine.wrap(function() for i = 1, 99 do coroutine.yield(i) end end)
  local unstarted = coroutine.create(function(x) return x + 1 end)
  local function fail() error(slowly(nil, 2), 0) end
  rt.spawn(function() while true do note(xpcall(fail, function(x) return x + 5 end)) end end)
  rt.spawn(function() while true do note(lazy.field, "a" .. lazy .. "b") end end)
  for word in ("one two three four five six seven eight nine ten"):gmatch "%a+" do
    note(word, numbers(), slowly(word))
  end
  note(coroutine.resume(unstarted, 1))
end

SCENES["chance"] = function(note)
  while true do note(math.random(1 << 40), rt.wait()) end
end

SCENES["scripted input"] = function(note)
  local input = require "corort.input"
  input.play {
    { at = 0.05, type = "key_down", key = "left" }, { at = 0.5, type = "key_up", key = "left" },
    { at = 0.6, type = "key_down", key = "space" },
  }
  while true do note(input.is_down "left", input.is_down "space", rt.wait(0.05)) end
end

SCENES["cleanups, watchers, keys, groups and services"] = function(note)
  local victim = rt.group "enemies":spawn({ key = "boss" }, function()
    rt.finally(note)
    t.forever()
  end)
  victim:on_end(note)
  local _ <close> = rt.service "weather":every(0.2, note, "rain")
  rt.wait(0.5)
  rt.group "enemies":spawn({ key = "boss" }, note, "another")
  note(victim:status(), rt.wait(0.3))
end

SCENES["functions from load"] = function(note)
  local pieces = { "local n = 0 return function() ", "n = n + 2 return n end" }
  local by_text, by_reader = load "local n = 0 return function() n = n + 1 return n end"(),
    load(function() return table.remove(pieces, 1) end)()
  rt.spawn(load("local note = ... while true do note(rt.wait(0.1)) end", "=named"), note)
  while true do note(by_text(), by_reader(), rt.wait(0.1)) end
end

local names = {}
for name in pairs(SCENES) do names[#names + 1] = name end
table.sort(names)
for _, name in ipairs(names) do
  t.case("a scene goes on: " .. name, function()
    for _, frames in ipairs { 0, 1, 7, 16 } do goes_on(SCENES[name], frames) end
  end)
end

t.case("write gives saved and the bytes, and in the loaded game loaded", function()
  local gold = 1
  local results = { save.write() }
  if results[1] == "saved" then
    t.equal({ #results, type(results[2]) }, { 2, "string" })
    gold = 2
    t.frames(9)
    save.load(results[2])
  end
  t.equal({ results, gold, rt.frame_count() }, { { "loaded" }, 1, 1 })
end)

t.case("a save can be loaded again and again", function()
  local _, bytes = save.write()
  outside.bytes, outside.loads = outside.bytes or bytes, (outside.loads or -1) + 1
  if outside.loads < 5 then save.load(outside.bytes) end
  t.equal(outside.loads, 5)
end)

t.case("a load runs the cleanups of the game that it ends", function()
  rt.spawn(function()
    rt.finally(function(status) outside.ended = (outside.ended or "") .. status end)
    t.forever()
  end)
  s.round_trip()
  t.equal(outside.ended, "cancelled")
end)

t.case("objects keep their identities, metatables, weakness and numbers", function()
  local Class, shared = { __index = { hello = 1 } }, {}
  local data = { a = shared, b = shared, [shared] = 1.0, -0.0, 0 / 0, math.mininteger, "\0\255", [2.5] = math.huge }
  data.self, data.weak = setmetatable(data, Class), setmetatable({ [shared] = {}, [{}] = true }, { __mode = "k" })
  local buffer = rt.buffer "bytes"
  s.round_trip()
  assert(data.a == shared and data.b == shared and data.self == data and getmetatable(data) == Class)
  t.equal({ math.type(data[shared]), 1 / data[1], data[2] ~= data[2], data[3], data[4], data[2.5], data.hello },
    { "float", -math.huge, true, math.mininteger, "\0\255", math.huge, 1 })
  t.equal({ next(data.weak) == shared, next(data.weak, shared) }, { true })
  t.equal(#buffer, 5)
end)

t.case("closures go on sharing their upvalues, also with a waiting call", function()
  local n = 0
  local function bump() n = n + 1 end
  local get = rt.wait(rt.spawn(function() return function() return n end end))
  s.round_trip(bump)
  bump()
  t.equal({ n, get() }, { 1, 1 })
end)

t.case("a table's finalizer runs once in the loaded game, and not in one that is only checked", function()
  local held = setmetatable({}, { __gc = function() outside.calls = (outside.calls or 0) + 1 end }) -- luacheck: ignore
  s.round_trip(function(bytes)
    assert(save.check(bytes))
    collectgarbage()
    t.equal(outside.calls, nil)
  end)
  collectgarbage()
  outside.calls, held = 0, nil
  collectgarbage()
  t.equal(outside.calls, 1)
end)

t.case("a pairs loop visits the keys that it had not", function()
  local set, seen = {}, {}
  for i = 1, 30 do set[i % 2 == 0 and "key" .. i or {}] = i end
  local walker = rt.spawn(function()
    for key, i in pairs(set) do
      seen[#seen + 1], set[key] = i, i % 3 == 0 and i or nil
      rt.wait()
    end
  end)
  for _ = 1, 3 do s.round_trip(nil, t.frames(6)) end
  rt.wait(walker)
  table.sort(seen)
  for i = 1, 31 do t.equal(seen[i], i <= 30 and i or nil) end
end)

t.case("globals and modules are filled in place, and a module that came later is forgotten", function()
  local M = s.module("m", "return { hp = 1 }")
  _G.level, string.shout, outside.M = 1, string.upper, M -- luacheck: ignore 142
  s.round_trip(function()
    M.hp, M.extra, _G.level, _G.cheat, string.shout, math.tau = 2, true, 2, true, nil, 6 -- luacheck: ignore
    s.module("late", "outside_runs = 1 return {}")
  end)
  assert(outside.M == M and require "m" == M)
  t.equal({ M, _G.level, _G.cheat, package.loaded.late, _G.outside_runs }, { { hp = 1 }, 1 })
  t.equal({ ("a"):shout(), rawget(math, "tau") }, { "A" })
end)

t.case("a module that the running game lacks is required, and its starts are not doubled", function()
  local M = s.module("m", "local M = { n = 0 } rt.every(0, function() M.n = M.n + 1 end) return M")
  t.frames(3)
  s.round_trip(function() package.loaded.m = nil end)
  t.equal({ M.n, rt.stats().timers, require "m" == M }, { 4, 1, true })
end)

t.case("what is exempt is in no save, and stays as it is", function()
  local settings = rt.exempt("settings", { volume = 1, keys = { jump = "space" }, log = io.tmpfile() })
  local keys = settings.keys
  settings.note = ("only the settings have this"):upper()
  s.round_trip(function(bytes)
    t.lacks(bytes, settings.note)
    settings.volume, keys.jump = 2, "w"
  end)
  t.equal({ settings.volume, keys.jump, keys == settings.keys }, { 2, "w", true })
  t.refuses(rt.exempt, {}, {})
  t.refuses(rt.exempt, "name", 5)
end)

t.case("an unsaved service runs on through a load, on its own time", function()
  local music, beats = rt.service("music", { saved = false }), rt.exempt("beats", {})
  music:spawn(function()
    local _ <close> = io.tmpfile()
    for n = 1, math.huge do
      beats.n, beats.time = n, rt.time()
      rt.wait(0.1)
    end
  end)
  s.round_trip(function() t.frames(59) end)
  t.equal({ beats.n, rt.frame_count(), music:count() }, { 11, 1, 1 })
  t.frames(6)
  t.equal(beats.n, 12)
  t.near(beats.time, 1.1)
  music:clear()
end)

t.case("what outlives a load sees the loaded game's top-level locals", function()
  local M = s.module("m", [[
    local M, state, private = {}, { level = 1 }, 0
    function M.advance() state = { level = state.level + 1 } end
    rt.service("radio", { saved = false }):every(0, function()
      private = private + 1
      require("saving").outside.heard = state.level .. " " .. private
    end)
    return M]])
  s.round_trip(function()
    M.advance()
    M.advance()
    t.frames(4)
  end)
  M.advance()
  rt.wait()
  t.equal(outside.heard, "2 7")
  rt.service "radio":clear()
end)

t.case("an unsaved service hears the loaded game's signals and channels", function()
  s.module("events", "return { level = rt.signal(), deep = { list = { rt.signal() } } }")
  local music = s.module("music", [[
    local events, input, outside = require "events", require "corort.input", require("saving").outside
    local music, queue, private = rt.service("music", { saved = false }), rt.channel(), rt.signal()
    local function note(what, value) outside.heard = outside.heard .. what .. ":" .. tostring(value) .. " " end
    local function repeatedly(what, wait) music:spawn(function() while true do note(what, wait()) end end) end
    music:connect(events.level, function(n) note("connection", n) end)
    music:connect(private, function(n) note("private", n) end)
    music:connect(input.press "m", function(key) note("press", key) end)
    repeatedly("task", function() return rt.wait(events.level) end)
    repeatedly("race", function() return select(2, rt.wait(rt.race { events.deep.list[1], math.huge })) end)
    music:spawn(function() for n in events.level:listen():each() do note("listener", n) end end)
    music:spawn(function() for track in queue:each() do note("track", track) end end)
    return { play = function(track) queue:send(track) end, tell = function(n) private:fire(n) end }]])
  local function play()
    outside.heard = ""
    require("events").level:fire(1)
    require("events").deep.list[1]:fire(2)
    require("corort.input").feed { type = "press", key = "m" }
    music.tell(3)
    music.play "waltz"
    t.frames(2)
    return outside.heard
  end
  local heard = play()
  t.contains(heard, "connection:1", "task:1", "listener:1", "race:2", "press:m", "private:3", "track:waltz")
  -- This leaves the service's receiver with a claim on the old channel.
  rt.spawn(function() rt.finally(function() music.play "dirge" end) t.forever() end)
  for _ = 1, 3 do
    s.round_trip()
    collectgarbage()
    t.equal(play(), heard)
  end
  rt.service "music":clear()
end)

t.case("the loaded game can stop what runs in an unsaved service", function()
  local music = s.module("music", [[
    local M, service, song = { sounds = {} }, rt.service("music", { saved = false }), nil
    function M.play(name)
      if song then song:kill() end
      song = service:spawn({ name = name }, rt.wait, math.huge)
    end
    function M.add() table.insert(M.sounds, service:every(1, function() end)) end
    return M]])
  local service = rt.service "music"
  for _, name in ipairs { "waltz", "dirge" } do
    s.round_trip(function()
      music.play(name)
      music.add()
      music.rain = music.rain or service:scope()
      music.own = service:scope()
    end)
    music.play "march"
    t.equal(service:count(), 1 + #music.sounds)
    t.equal(music.rain:status(), "running")
    -- The loaded game's own handle, in the second round, is not replaced.
    t.equal(music.own:name(), name == "dirge" and "own" or nil)
    music.own = rt.scope { name = "own" }
  end
  t.equal(#music.sounds, 2)
  for _, sound in ipairs(music.sounds) do sound:kill() end
  t.equal(service:count(), 1)
  service:clear()
end)

t.case("real keys stay as they are", function()
  local input = require "corort.input"
  input.feed { type = "key_down", key = "left" }
  rt.wait()
  s.round_trip(function()
    input.feed { type = "key_up", key = "left" }
    input.feed { type = "key_down", key = "right" }
    rt.wait()
  end)
  t.equal({ input.is_down "left", input.is_down "right" }, { false, true })
end)

t.case("a job starts again, with the same arguments and chance", function()
  local function slow(list, buffer)
    for _ = 1, 2e6 do end
    list[1] = list[1] + 1
    return list[1] .. " " .. #buffer .. " " .. math.random(1 << 30)
  end
  local list = { 1 }
  local job = rt.work(slow, list, rt.buffer(7))
  list[1] = 50
  s.round_trip(function() outside.first = rt.wait(job) .. rt.wait(rt.work(math.random, 1 << 30)) end)
  t.equal(rt.wait(job) .. rt.wait(rt.work(math.random, 1 << 30)), outside.first)
  t.contains(outside.first, "2 7 ")
end)

t.case("a job gets a module's functions as the loaded game has arranged them", function()
  local M = s.module("m", "return { a = function() return 1 end, b = function() return 2 end }")
  M.a, M.b = M.b, M.a
  s.round_trip()
  t.equal({ rt.wait(rt.work(M.a)), rt.wait(rt.work(M.b)) }, { 2, 1 })
end)

t.case("a save waits for a job that uses a channel, for as long as its patience", function()
  local box = rt.channel()
  rt.work(function() box:recv() end)
  local started = rt.unscaled_time()
  t.contains(t.raises("using a channel", save.write, { patience = 0.1 }), t.here(-2))
  t.between(rt.unscaled_time() - started, 0.1, 0.15)
  rt.after(0.1, box.send, box, true)
  t.equal(save.write { patience = 1e9 }, "saved")
  t.equal(rt.stats().jobs, 0)
end)

t.case("an error that is yet to be reported is reported by the loaded game", function()
  local failing = rt.spawn(t.fails_after(0, "late"))
  local waiter = rt.spawn({ segment = "fixed" }, rt.wait, failing)
  rt.wait()
  s.round_trip(waiter:pause())
  waiter:kill()
  t.frames(2)
  t.reported "late"
end)

t.case("a type with pack is packed, also inside another's data", function()
  local Box = {}
  local function box(content) return setmetatable({ content = content, file = io.tmpfile() }, Box) end
  rt.portable("Box", Box, {
    pack = function(self) return { self.content } end,
    unpack = function(data)
      outside.made = (outside.made or 0) + 1
      return box(data[1])
    end,
  })
  local inner = box(7)
  local outer, set = box(inner), { [inner] = true }
  s.round_trip()
  assert(outer.content == inner and set[inner] and getmetatable(outer) == Box and io.type(inner.file) == "file")
  t.equal({ inner.content, outside.made }, { 7, 2 })
end)

t.case("natives that Lua or a top level has made are found again", function()
  local M = s.module("m", "local file = io.tmpfile() return { get = function() return file end }")
  local held, closed = { io.stderr, math.floor, ipairs {}, rt.ease "in_quad", M.get(), utf8.codes "" }, io.tmpfile()
  closed:close()
  outside.file = M.get()
  s.round_trip()
  assert(held[1] == io.stderr and held[2] == math.floor and held[3] == ipairs {} and held[5] == outside.file)
  t.equal({ held[4](0.5), io.type(closed) }, { 0.25, "closed file" })
end)

t.case("what cannot be saved is refused, with its path and its task's line", function()
  _G.player = { bag = { io.tmpfile() } }
  t.raises(t.here() .. ": cannot save: 'player.bag[1]' is a userdata (FILE*)", function() save.write() end)
  _G.player = nil
  local reader = rt.spawn({ name = "reader" }, function()
    local lines = { io.tmpfile():lines() } -- luacheck: ignore
    rt.wait(9)
  end)
  t.contains(t.raises("'lines[1]' in task \"reader\"", save.write), t.here(-2), "the lines of an open file")
  reader:kill()
  t.equal(save.write(), "saved")
end)

t.case("about is plain data, and can be read without a load", function()
  local _, bytes = save.write { about = { level = 3, name = "Ada" } }
  t.equal(save.about(bytes), { level = 3, name = "Ada" })
  t.equal(save.about(select(2, save.write())), nil)
  t.raises("about", save.write, { about = { print } })
  t.raises("not a save", save.about, "text")
end)

t.case("about is whole even if the key is one of its words", function()
  local key = s.module("m", "return 'Lighthouse'")
  local _, bytes = save.write { key = key, about = { title = key .. ", day 2" } }
  t.equal(save.about(bytes), { title = key .. ", day 2" })
  t.contains(select(2, save.check(bytes)), "needs the option key")
end)

t.case("a save from another key is refused, unless it is trusted, and the key is not in it", function()
  local key = "correct horse battery staple"
  local sentence = "it is " .. key .. "!"
  local how, bytes = save.write { key = key, about = key }
  if how == "loaded" then return t.equal(sentence, "it is correct horse battery staple!") end
  t.lacks(bytes, key)
  t.raises("another key", save.load, bytes)
  t.raises("another key", save.load, bytes, { key = "other" })
  t.equal({ (save.check(bytes)), (save.check(bytes, { trust = true })) }, { false, true })
  save.load(bytes, { key = key })
end)

t.case("a save with any byte changed, or cut short, is refused and changes nothing", function()
  local ticker = rt.spawn(t.forever)
  local _, bytes = save.write()
  for at = 1, #bytes, 1 + #bytes // t.big(300) do
    local changed = bytes:sub(1, at - 1) .. string.char(bytes:byte(at) ~ 1 << at % 8) .. bytes:sub(at + 1)
    assert(not save.check(changed) and not save.check(bytes:sub(1, at - 1), { trust = true }), at)
  end
  t.raises("damaged", save.load, bytes:sub(1, -100) .. "x" .. bytes:sub(-98), { trust = true })
  t.raises("not a save", save.load, "return os.exit(7)")
  t.raises("later version", save.load, bytes:sub(1, 8) .. "\99" .. bytes:sub(10))
  assert(ticker:is_active())
end)

t.case("a long chain and a deep stack are no trouble", function()
  local chain
  for i = 1, t.big(300000) do chain = { i, chain } end
  local function descend(depth) return depth > 0 and descend(depth - 1) + 1 or rt.wait(0.1) or 0 end
  local diver = rt.spawn(descend, t.big(50000))
  s.round_trip()
  t.equal({ chain[1], chain[2][1], rt.wait(diver) }, { t.big(300000), t.big(300000) - 1, t.big(50000) })
end)

for _, mode in ipairs { "incremental", "generational" } do
  t.case("a load may come at any point of a collection, with the collector " .. mode, function()
    collectgarbage(mode, table.unpack(mode == "incremental" and { 200, 100, 8 } or {}))
    s.module("m", "return { {}, {} }")
    for steps = 0, t.big(100), 3 do
      s.round_trip(function() for _ = 1, steps do collectgarbage "step" end end)
    end
    t.equal(collectgarbage "incremental", mode)
  end)
end

t.case("migrate gets about before any task runs", function()
  local ran = false
  _G.version = 1
  rt.after(0, function() ran = _G.version end)
  local how, bytes = save.write { about = 5 }
  if how == "saved" then save.load(bytes, { migrate = function(about) _G.version = about end }) end
  t.equal(ran, 5)
end)

t.case("wrong arguments are refused at once", function()
  t.refuses(save.write, 5)
  t.raises("no option 'trust'", save.write, { trust = true })
  t.raises("no option 'at'", save.load, "", { at = 1 })
  t.refuses(save.write, { key = "" })
  t.refuses(save.write, { patience = -1 })
  t.refuses(save.load)
  t.refuses(save.load_file, {})
  t.refuses(save.check, 5)
  t.equal(rt.frame_count(), 0)
  t.raises("no/such/file", save.load_file, "no/such/file")
  t.contains(select(2, rt.wait(rt.after(0, pcall, save.write))), "outside a task")
end)

t.case("a coroutine that has failed keeps its error and its open variables", function()
  local function closer(name) return setmetatable({}, { __close = function(_, why) t.log(name .. why.code) end }) end
  local failed = coroutine.create(function()
    local _ <close>, _ = closer "a", nil
    local _ <close> = closer "b"
    error { code = 7 }
  end)
  local _, problem = coroutine.resume(failed)
  s.round_trip()
  s.round_trip()
  t.equal({ coroutine.status(failed), (coroutine.resume(failed)) }, { "dead", false })
  local ok, given = coroutine.close(failed)
  assert(not ok and given == problem)
  t.logged "b7 a7"
end)

t.case("the metatables of whole types are saved", function()
  debug.setmetatable(0, { __index = { unit = "m" } })
  s.round_trip(function()
    debug.setmetatable(0, nil)
    debug.setmetatable(print, {})
  end)
  t.equal({ (5).unit, getmetatable(print) }, { "m" })
end)

t.case("a writer that is killed meanwhile makes no bytes, and two in a frame both hear of a load", function()
  rt.spawn(save.write, { about = print }):kill()
  local other = rt.spawn(save.write)
  s.round_trip()
  t.equal(rt.wait(other), "loaded")
end)

t.case("a reload works after a load", function()
  local M = s.module("m", [[
    local M, count = { speed = 1 }, 0
    function M.walk() while true do rt.wait(0.1) count = count + 1 log("old" .. count) end end
    return M]])
  rt.spawn(M.walk)
  rt.wait(0.15)
  s.round_trip()
  s.edit("m", "old", "new", "speed = 1", "speed = 2")
  rt.wait(0.1)
  t.logged "old1 new2"
  t.equal(M.speed, 2)
end)

t.case("a snapshot can be restored across a load", "--rewindable", function()
  local gold = 1
  s.round_trip()
  local snapshot, is_restored = rt.snapshot()
  if is_restored then return t.equal(gold, 1) end
  gold = 2
  s.round_trip()
  t.equal(gold, 2)
  error(select(2, rt.restore(snapshot, true)))
end)

t.case("a cleanup that quits does not end the game that is loaded", function()
  local player = rt.spawn(t.forever)
  player:on_end(function() if outside.is_loading then rt.quit(3) end end)
  s.round_trip(function() outside.is_loading = true end)
  outside.is_loading = false
  t.frames(3)
  assert(player:is_active())
end)

t.case("a wait in a metamethod is saved, whatever earlier calls have left in its registers", function()
  local lazy = setmetatable({}, { __index = function(_, key) return key, rt.wait(0.1) end })
  local task = rt.spawn(function()
    t.nothing(1, 2, 3, io.tmpfile())
    return lazy.field
  end)
  s.round_trip()
  t.equal(rt.wait(task), "field")
end)
