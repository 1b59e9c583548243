-- Each thing that can be waited for, through rt.wait and through coroutine.yield.
local rt = require "corort"
local t = require "harness"

for _, wait in ipairs { rt.wait, coroutine.yield } do
  local name = wait == rt.wait and "rt.wait" or "coroutine.yield"

  -- Returns the frames that the wait took, then its results.
  local function timed(...)
    local start = rt.frame_count()
    local results = table.pack(wait(...))
    return { rt.frame_count() - start, table.unpack(results, 1, results.n) }
  end

  t.case(name .. ": the next frame returns dt", function()
    for _, result in ipairs { timed(), timed(rt.next_frame), wait == coroutine.yield and timed(nil) or nil } do
      t.equal(result[1], 1)
      t.near(result[2], 1 / 60)
    end
  end)

  t.case(name .. ": seconds, frames and continue", function()
    t.equal(timed(1), { 60 })
    t.equal(timed(0.25), { 15 })
    t.equal(timed(rt.seconds(0.25)), { 15 })
    t.equal(timed(rt.frames(7)), { 7 })
    t.equal(timed(rt.frames(1))[1], 1)
    t.equal(timed(rt.frames(0)), { 0 })
    t.equal(timed(rt.continue), { 0 })
  end)

  t.case(name .. ": waits that end at once let nothing else run and use no stack", function()
    local signal, done = rt.signal(), rt.spawn(t.nothing)
    rt.spawn(t.returns_after(signal)):on_end(t.log)
    signal:fire()
    for _, x in ipairs { rt.continue, rt.frames(0), done, rt.when(os.time), rt.scope() } do
      for _ = 1, t.big(100000) do wait(x) end
    end
    t.logged("")
    t.equal(rt.frame_count(), 0)
  end)

  t.case(name .. ": a budget lasts from a resume's first budget wait", function()
    local function burn()
      local start = rt.clock()
      repeat until rt.clock() - start > 0.002
    end
    local budget = rt.budget(0.001)
    for _ = 1, 3 do
      burn()
      t.equal(timed(budget)[1], 0)
      burn()
      t.equal(timed(rt.budget(1000))[1], 0)
      t.equal(timed(budget)[1], 1)
    end
  end)

  t.case(name .. ": a visit to a segment ends in its next pass, and home stays", "--fps 50", function()
    wait()
    t.equal({ timed(rt.late_update)[1], rt.segment() }, { 0, "late" })
    t.equal({ timed(rt.end_of_frame)[1], rt.segment() }, { 0, "end_of_frame" })
    t.equal({ timed(rt.end_of_frame)[1], rt.segment() }, { 1, "end_of_frame" })
    t.equal({ timed(rt.late_update)[1], rt.segment() }, { 1, "late" })
    t.equal({ timed(0.1)[1], rt.segment() }, { 5, "update" })
    wait(rt.fixed_update)
    t.equal(rt.segment(), "fixed")
    wait(rt.late_update)
    wait()
    t.equal(rt.segment(), "update")
  end)

  t.case(name .. ": the next frame is a later one even from a visit to an earlier pass", "--fps 50", function()
    for _, x in ipairs { rt.next_frame, 0, rt.frames(1) } do
      wait(rt.fixed_update)
      local before = rt.unscaled_time()
      wait(x)
      t.near(rt.unscaled_time() - before, 0.02)
    end
  end)

  t.case(name .. ": predicates are asked at once, then once a frame", function()
    local function at_frame(frame, result, before)
      return function()
        t.log(rt.frame_count())
        if rt.frame_count() >= frame then return result end
        return before
      end
    end
    t.equal(timed(rt.when(at_frame(0, "now"))), { 0, "now" })
    t.equal(timed(rt.when(at_frame(2, 0, false))), { 2, 0 })
    t.equal(timed(rt.when_not(at_frame(4, nil, true)))[1], 2)
    t.equal(timed(rt.when_not(at_frame(4, false)))[1], 0)
    t.logged("0 0 1 2 2 3 4 4")
  end)

  t.case(name .. ": an object with keep_waiting, its own or inherited", function()
    local Countdown = {}
    Countdown.__index = Countdown
    function Countdown:keep_waiting()
      self.left = self.left - 1
      return self.left >= 0
    end
    t.equal(timed(setmetatable({ left = 3 }, Countdown))[1], 3)
    t.equal(timed({ left = 0, keep_waiting = Countdown.keep_waiting })[1], 0)
    local file <close> = io.tmpfile()
    getmetatable(file).__index.keep_waiting = function() return rt.frame_count() < 5 end
    t.equal(timed(file)[1], 2)
  end)

  t.case(name .. ": an object with await is the wait that it returns", function()
    local function awaits(x) return { x = x, await = function(self) return self.x end } end
    t.equal(timed(awaits(0.5)), { 30 })
    t.equal(timed(awaits(nil))[1], 1)
    t.equal(timed(awaits(awaits(rt.spawn(t.returns_after(0.1, "a", "b"))))), { 6, "a", "b" })
  end)

  t.case(name .. ": handles, promises, signals, channels and scopes", function()
    local promise, signal, channel, scope = rt.promise(), rt.signal(), rt.channel(), rt.scope()
    rt.after(0.1, promise.resolve, promise, 1, 2)
    rt.after(0.2, signal.fire, signal, 3, 4)
    rt.after(0.3, channel.send, channel, 5)
    scope:after(0.4, t.nothing)
    local task = rt.spawn(t.returns_after(0.5, 6, 7))
    t.equal({ timed(promise), timed(promise) }, { { 6, 1, 2 }, { 0, 1, 2 } })
    t.equal(timed(signal), { 6, 3, 4 })
    t.equal(timed(channel), { 6, 5 })
    t.equal({ timed(scope), timed(scope) }, { { 6 }, { 0 } })
    t.equal({ timed(task), timed(task) }, { { 6, 6, 7 }, { 0, 6, 7 } })
  end)

  t.case(name .. ": anything else is an error that names its type", function()
    for _, x in ipairs { "1", true, false, {}, print, coroutine.create(print), io.stdout, { await = 1 } } do
      t.raises(type(x), rt.wait, rt.spawn(wait, x))
    end
  end)

  t.case(name .. ": an error in a predicate or await ends the wait with it", function()
    local function fails_later() assert(rt.frame_count() < 2, "boom") end
    t.raises("boom", rt.wait, rt.spawn(wait, rt.when(fails_later)))
    t.raises("boom", rt.wait, rt.spawn(wait, rt.when(fails_later)))
    t.raises("boom", rt.wait, rt.spawn(wait, { keep_waiting = fails_later }))
    t.raises("boom", rt.wait, rt.spawn(wait, { await = fails_later }))
    t.raises("boom", rt.wait, rt.spawn(wait, setmetatable({}, { __index = fails_later })))
  end)

  t.case(name .. ": an await that returns itself, or a predicate that waits, is an error", function()
    t.refuses(rt.wait, rt.spawn(wait, { await = function(self) return self end }))
    t.refuses(rt.wait, rt.spawn(wait, rt.when(t.forever)))
    t.refuses(rt.wait, rt.spawn(wait, rt.when(function() return rt.frame_count() > 1 and t.forever() end)))
  end)
end

t.case("wait_until and wait_while", function()
  t.equal(rt.wait_until(function() return rt.frame_count() == 3 and "found" end), "found")
  rt.wait_while(function() return rt.frame_count() < 7 end)
  t.equal(rt.frame_count(), 7)
end)

t.case("an instruction is immutable, and many tasks can use it at once", function()
  for _, instruction in ipairs { rt.seconds(0.1), rt.frames(6), rt.real_seconds(0.1), rt.beat(0.1) } do
    t.equal(type(instruction), "userdata")
    t.refuses(function() instruction.seconds = 1 end)
    local tasks = {}
    for i = 1, 4 do
      tasks[i] = rt.spawn(t.frames_for, instruction)
      rt.wait()
    end
    t.equal(rt.wait(rt.all(tasks)), { 6, 6, 6, 6 })
  end
end)

t.case("instructions check their arguments", function()
  for _, make in ipairs { rt.seconds, rt.beat, rt.real_seconds, rt.frames, rt.budget, rt.when, rt.when_not } do
    t.refuses(make)
    t.refuses(make, "soon")
  end
  t.refuses(rt.frames, 1.5)
  t.refuses(rt.frames, 0 / 0)
end)

t.case("rt.wait where Lua cannot yield is an error that leaves nothing armed", function()
  local channel, signal = rt.channel(), rt.signal()
  for _, x in ipairs { 0.1, rt.next_frame, channel, signal } do
    local function wait() rt.wait(x) end
    t.refuses(table.sort, { 1, 2 }, wait)
    t.refuses(string.gsub, "x", ".", wait)
    t.refuses(coroutine.wrap(wait))
    package.preload.waiting_module = wait
    t.refuses(require, "waiting_module")
  end
  rt.after(0, function()
    channel:send("kept")
    signal:fire()
  end)
  t.equal(t.frames_for(1), 60)
  t.equal(#channel, 1)
end)

t.case("rt.wait in a callback is an error, and does not suspend the task that caused it", function()
  local signal = rt.signal()
  local function try() t.log((pcall(rt.wait, 1)), (pcall(coroutine.yield, 1))) end
  signal:connect(try)
  signal:fire()
  rt.spawn(t.nothing):on_end(try)
  rt.wait(rt.after(0, try))
  t.logged("false:false false:false false:false")
  t.equal(rt.frame_count(), 1)
end)

t.case("a task can wait inside pcall, an iterator, a metamethod or a normal <close>", function()
  pcall(rt.wait)
  for _ in function() rt.wait() end do t.log("never") end
  local _ = setmetatable({}, { __index = function() rt.wait() end }).field
  do
    local _ <close> = t.closer(rt.wait)
  end
  t.equal(rt.frame_count(), 4)
end)

t.case("a script's own coroutines work as in plain Lua, across waits", function()
  local generator = coroutine.wrap(function(a)
    local b = coroutine.yield(a + 1)
    rt.spawn(t.returns_after(0, "spawned")):on_end(t.log)
    coroutine.yield(b * 2, rt.next_frame)
    error({ code = 7 })
  end)
  t.equal(generator(1), 2)
  rt.wait()
  t.equal({ generator(5) }, { 10, rt.next_frame })
  rt.wait()
  t.logged("done:spawned")
  t.equal({ pcall(generator) }, { false, { code = 7 } })
  t.raises("dead", generator)

  local thread = coroutine.create(function()
    local _ <close> = t.closer(t.logger("closed"))
    coroutine.yield(coroutine.resume(coroutine.running()))
  end)
  t.equal({ coroutine.resume(thread) }, { true, false, "cannot resume non-suspended coroutine" })
  t.equal({ coroutine.close(thread), coroutine.status(thread) }, { true, "dead" })
  t.logged("closed")
  t.equal({ coroutine.resume(thread) }, { false, "cannot resume dead coroutine" })
end)

-- On the web some of these yield by returning, and the others by an exception.
t.case("a wait gives its values in each kind of call, the first time and again", function()
  local signal = rt.signal()
  local firing = rt.every(0, function() signal:fire(1, nil, 3) end)
  local function plain() local a, b, c, d = rt.wait(signal); return { a, b, c, d } end
  local function tail() return rt.wait(signal) end
  local function twice() return plain(), plain() end
  local indexed = setmetatable({}, { __index = function() return select(2, twice()) end })
  local callable = setmetatable({}, { __call = function() return plain() end })
  for _ = 1, 2 do
    t.equal(plain(), { 1, nil, 3 })
    t.equal({ tail() }, { 1, nil, 3 })
    t.equal(select("#", rt.wait(signal)), 3)
    t.equal(select(3, pcall(twice)), { 1, nil, 3 })
    t.equal({ pcall(function() twice(); error("late", 0) end) }, { false, "late" })
    t.equal(indexed.any, { 1, nil, 3 })
    t.equal(callable(), { 1, nil, 3 })
    t.equal({ rt.wait(rt.spawn(twice)) }, { { 1, nil, 3 }, { 1, nil, 3 } })
    local rounds = 0
    for first in rt.wait, signal do
      rounds = rounds + first
      if rounds == 2 then break end
    end
  end
  firing:kill()
end)

t.case("a nil to wait for is an error, which is what a misspelt event gives", function()
  t.raises("rt.wait was given nil", rt.wait, nil)
  t.raises("rt.timeout was given nil", rt.timeout, 1, nil)
  t.raises("rt.skippable was given nil", rt.skippable, nil)
  t.equal(rt.frame_count(), 0)
end)
