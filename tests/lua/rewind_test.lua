-- rt.snapshot and rt.restore: what is put back, what stays, and what is refused.
local rt = require "corort"
local t = require "harness"

local function case(name, body) t.case(name, "--rewindable", body) end

-- Plays `future` once and goes back. Returns what it returned.
local function undo(future)
  local result = table.pack(assert(rt.snapshot()))
  if result[2] then
    rt.discard(result[1])
    return table.unpack(result, 3, result.n)
  end
  assert(rt.restore(result[1], true, future()))
end

local function new_file()
  local path = os.tmpname()
  assert(io.open(path, "w")):close()
  return path
end

local function refused(part, result, reason)
  t.equal(result, nil)
  t.contains(reason, part)
end

t.case("a runtime that is not rewindable says how to be", function()
  refused("--rewindable", rt.snapshot())
  refused("--rewindable", rt.restore(1))
  t.equal(rt.snapshots(), {})
end)

case("a listing and a skip say that a task waits for a snapshot", function()
  local scene <close> = rt.scope()
  scene:spawn(rt.snapshot)
  t.contains(rt.dump(), '"rt.snapshot"')
  t.contains(select(2, scene:skip()), '"rt.snapshot"')
end)

case("a snapshot returns in the next frame, and again after each restore", function()
  local frame = rt.frame_count()
  local id, deaths, more = assert(rt.snapshot())
  t.equal({ math.type(id), rt.frame_count() }, { "integer", frame + 1 })
  rt.wait(0.5)
  if deaths ~= 3 then assert(rt.restore(id, (deaths or 0) + 1, { "again" })) end
  t.equal(more, { "again" })
end)

case("tasks, timers, tweens, the clock and random numbers play again alike", function()
  local box, seen = { x = 0 }, {}
  rt.tween(box, 1, { x = 100 })
  rt.every(0.1, function() seen[#seen + 1] = math.random(1000) end)
  rt.spawn(function()
    for i = 1, 9 do
      rt.wait(rt.race { 0.13, rt.signal() })
      seen[#seen + 1] = ("%d@%s:%s"):format(i, rt.time(), box.x)
    end
  end)
  rt.wait(0.25)
  local function play()
    rt.wait(1)
    return table.concat(seen, " ")
  end
  local first = undo(play)
  assert(box.x < 30)
  t.equal(play(), first)
end)

case("what is discarded runs no cleanups, and what was killed lives again", function()
  local path = new_file()
  local old = rt.spawn(t.forever)
  local before = #rt.tasks()
  undo(function()
    old:kill()
    rt.spawn(function()
      local _ <close> = t.closer(function() os.remove(path) end)
      t.forever()
    end)
    setmetatable({}, { __gc = t.nothing })
  end)
  t.equal({ old:status(), #rt.tasks() }, { "running", before })
  collectgarbage()
  assert(os.remove(path))
  old:kill()
end)

case("ids outlive restores, in any order, until they are discarded", function()
  local place = "first"
  local first, step = assert(rt.snapshot())
  if step then
    t.equal({ place, rt.snapshots() }, { "first", { first, step } })
    assert(rt.restore(step, "forward"))
  end
  place = "second"
  local second, how = assert(rt.snapshot())
  if not how then assert(rt.restore(first, second)) end
  t.equal({ place, rt.discard(first), rt.discard(first), rt.snapshots() }, { "second", true, false, { second } })
  refused("no snapshot " .. first, rt.restore(first))
end)

case("two tasks may ask in one frame", function()
  local other = rt.spawn(rt.snapshot)
  local id, back = assert(rt.snapshot())
  if not back then assert(rt.restore(id, true)) end
  t.equal(rt.snapshots(), { rt.wait(other), id })
end)

case("a task that is killed before the frame ends gets nothing done", function()
  local id = assert(rt.snapshot())
  rt.spawn(rt.restore, id):kill()
  rt.spawn(rt.snapshot):kill()
  t.frames(2)
  t.equal(rt.snapshots(), { id })
end)

case("bad arguments are errors at the call", function()
  t.raises("snapshot id", rt.restore, "1")
  t.raises("snapshot id", rt.discard)
  t.raises("argument 2", rt.restore, 1, coroutine.create(print))
  rt.after(0, function() t.raises("rt.snapshot", rt.snapshot) end)
  t.frames(2)
end)

case("buffers are put back, also those that were frozen or freed", function()
  local written, frozen, freed = rt.buffer "abc", rt.buffer "def", rt.buffer "ghi"
  undo(function()
    written:blit(0, "x")
    frozen:blit(0, "x")
    frozen:freeze()
    freed = rt.buffer(1 << 20)
    collectgarbage()
    collectgarbage()
  end)
  collectgarbage()
  frozen:blit(2, "!")
  t.equal({ written:tostring(), frozen:tostring(), freed:tostring() }, { "abc", "de!", "ghi" })
end)

case("an open file is refused by name, but not a closed or dropped one", function()
  local path = new_file()
  local id, back = assert(rt.snapshot())
  if back then return assert(os.remove(path)) end
  local file = assert(io.open(path, "w"))
  refused(path, rt.snapshot())
  refused(path, rt.restore(id))
  assert(file:write "still good"):close()
  for _, open in ipairs { io.lines, io.tmpfile } do
    local kept = { open(path) }
    refused("open file", rt.restore(id))
    assert(kept[1])
  end
  io.input(path)
  refused(path, rt.snapshot())
  io.input(io.stdin)
  assert(rt.restore(id, true))
end)

case("a file whose opener raised is not closed twice", function()
  local path = new_file()
  collectgarbage "stop"
  assert(not pcall(io.lines, path, table.unpack({}, 1, 251)))
  undo(collectgarbage)
  collectgarbage()
  assert(os.remove(path))
end)

case("a command with an empty name is an open file too", function()
  local can, pipe = pcall(io.popen, "")
  if not (can and pipe) then return end -- not every system has commands
  refused("open file", rt.snapshot())
  pipe:close()
end)

case("a buffer that was frozen in the future arrives as it was then", function()
  local bytes = rt.buffer "past"
  local given = undo(function()
    bytes:blit(0, "next")
    return bytes:freeze()
  end)
  t.equal({ bytes:tostring(), given:tostring() }, { "past", "next" })
end)

case("a channel from the future is not taken for a later one", function()
  local given, other = undo(rt.channel), rt.channel()
  rt.wait(rt.work(type, other))
  rt.work(function() given:send "heard" end)
  t.equal(rt.wait(rt.timeout(1e5, given)), true)
  other:close()
end)

case("a job that is played again draws the same numbers", function()
  local function draw() return rt.wait(rt.work(function() return math.random(1 << 40) end)) end
  local first = undo(draw)
  t.equal(draw(), first)
end)

case("a channel that a job has had is refused, and one that it got in a discarded future is whole", function()
  local channel = rt.channel()
  channel:send "kept"
  undo(function()
    t.equal(rt.wait(rt.work(function(from) return from:recv() end, channel)), "kept")
    refused("channel", rt.snapshot())
  end)
  t.equal(channel:recv(), "kept")
end)

case("workers follow a module back to before its reload", function()
  local function load_version(number)
    package.loaded.versioned = nil
    package.preload.versioned = nil
    local path = new_file()
    assert(io.open(path, "w")):write(("return { get = function() return %d end }"):format(number)):close()
    package.path = path
    local module = require "versioned"
    t.equal(rt.wait(rt.work(module.get)), number)
    assert(os.remove(path))
    return module
  end
  local first = load_version(1)
  undo(function() load_version(2) end)
  t.equal(rt.wait(rt.work(first.get)), 1)
end)

case("keys stay as they really are", function()
  local function feed(type, key) require("corort.input").feed { type = type, key = key } end
  undo(function() feed("key_down", "a") end)
  local input = require "corort.input"
  assert(input.is_down "a")
  undo(function()
    feed("key_up", "a")
    feed("key_down", "b")
  end)
  t.equal({ input.is_down "a", input.is_down "b" }, { false, true })
end)

t.case("memory that a discarded future used counts no longer", "--rewindable --memory 16", function()
  for _ = 1, 10 do
    undo(function()
      _G.hoard = { ("x"):rep(4 << 20), rt.buffer(2 << 20) }
    end)
  end
  local id, reason
  repeat id, reason = rt.snapshot() until not id
  t.contains(reason, "memory")
  for _, each in ipairs(rt.snapshots()) do rt.discard(each) end
  assert(rt.snapshot())
end)

case("a crowd comes back after the runtime has shrunk", function()
  local crowd, count = rt.scope(), t.big(20000)
  for _ = 1, count do crowd:spawn(t.forever) end
  local before = #rt.tasks()
  undo(function()
    crowd:kill()
    t.frames(40)
    collectgarbage()
  end)
  t.equal(#rt.tasks(), before)
  crowd:kill()
end)
