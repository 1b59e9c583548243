-- The text of a save: exact values, equal bytes, damage, a fuzzed reader, and the sample of each version.
local rt = require "corort"
local durable = require "corort.durable"
local t = require "harness"

local Point = rt.portable("test.Point", {})

local function round_trip(value) return durable.load(durable.save(value)) end

local CRC = {}
for byte = 0, 255 do
  local sum = byte
  for _ = 1, 8 do sum = sum >> 1 ~ (sum & 1) * 0xedb88320 end
  CRC[byte] = sum
end

-- As docs/durable-format.md describes it.
local function seal(body)
  local sum = 0xffffffff
  for i = 1, #body do sum = sum >> 8 ~ CRC[(sum ~ body:byte(i)) & 255] end
  return ("corort save 1 %d %08x\n%s"):format(#body, sum ~ 0xffffffff, body)
end

local function read_sample(version)
  local folder = debug.getinfo(1, "S").source:match "^@(.*)save_format_test"
  local file <close> = assert(io.open(("%sfixtures/version_%d.save"):format(folder, version), "rb"))
  return file:read "a"
end

local bell = rt.signal()
durable.define("errand", function(run, name, wait)
  local gift = run:step("gift", error, "a finished step was run")
  local _, problem = pcall(run.step, run, "fall", error, "a failed step was run")
  local x = wait == "bell" and bell or wait == "frames" and rt.frames(99) or 99
  local in_time, news = run:timeout("away", 99, x)
  run:step("home", function() t.log(("%s:%s:%s:%s:%s"):format(name, gift.coins, problem, in_time, news)) end)
end)

t.case("numbers and strings come back exactly", function()
  local all_bytes = {}
  for byte = 0, 255 do all_bytes[byte + 1] = string.char(byte) end
  local values = { 0, 0.0, -0.0, 1, 1.0, -1.0, 0.1, 1 / 3, 2.0 ^ 53, 2.0 ^ 63, 5e-324, math.huge, -math.huge, 0 / 0,
                   math.maxinteger, math.mininteger, "", "\r\n", table.concat(all_bytes):rep(50), ("a"):rep(9000) }
  for i, got in ipairs(round_trip(values)) do
    t.equal(math.type(got), math.type(values[i]))
    local layout = math.type(got) == "float" and "n" or math.type(got) and "j" or "s"
    assert(string.pack(layout, got) == string.pack(layout, values[i]), i)
  end
  t.equal(round_trip(nil), nil)
  t.equal(round_trip(false), false)
end)

t.case("keys, cycles, shared parts, buffers and portable tables come back", function()
  local shared, buffer = setmetatable({ x = 1 }, Point), rt.buffer "\0\255"
  local world = { shared, nil, shared, [true] = buffer, [false] = buffer, [1.5] = rt.buffer(0):freeze(), [-1] = Point,
                  [shared] = "by table", [buffer] = "by buffer" }
  world.self = world
  local got = round_trip(world)
  assert(got.self == got and got[1] == got[3] and got[2] == nil and getmetatable(got[1]) == Point and got[-1] == Point)
  assert(got[true] == got[false] and got[true]:tostring() == "\0\255" and #got[1.5] == 0)
  t.equal({ got[got[1]], got[got[true]] }, { "by table", "by buffer" })
  t.refuses(got[1.5].fill, got[1.5], 0)
  local chain
  for _ = 1, t.big(50000) do chain = { chain } end
  assert(durable.save(round_trip(chain)) == durable.save(chain))
end)

t.case("what is not plain is refused with its path", function()
  t.raises("world.rooms[2].door is a function", durable.save, { rooms = { {}, { door = print } } })
  t.raises('world["a b"].<key> is a thread', durable.save, { ["a b"] = { [coroutine.create(print)] = 1 } })
  t.raises("world.hero has a metatable", durable.save, { hero = setmetatable({}, {}) })
  t.raises("world is a userdata", durable.save, rt.signal())
end)

t.case("equal state gives equal bytes, however it was built", function()
  local function build(from, to, by)
    local world = { set = {}, list = {}, known = {} }
    for i = from, to, by do
      world["k" .. i], world[i * 0.5], world.list[i] = i, { i }, {}
      world.set[{ inner = { id = i } }], world.known[world.list[i]] = true, true
    end
    return durable.save(world)
  end
  assert(build(1, 200, 1) == build(200, 1, -1))
end)

t.case("the sample of version 1 opens, also with a BOM and CRLF", function()
  local text = read_sample(1)
  for _, form in ipairs { text, "\239\187\191" .. text:gsub("\n", "\r\n") } do
    local world = durable.load(form)
    t.equal({ world.gold, world.luck, world.name, world.map:tostring() }, { 120, 0.1, "Zo\u{eb}\n", "\1\2" })
    assert(world.self == world and getmetatable(world.at) == Point and world.seen[world.at])
    local tasks = durable.tasks()
    t.equal({ #tasks, tasks[3]:status(), tasks[3]:time_scale() }, { 3, "paused", 2 })
    t.equal(t.frames_for(tasks[1]), 0)
    t.equal(t.frames_for(tasks[2]), 15)
    tasks[3]:resume()
    t.equal(t.frames_for(tasks[3]), 30)
    t.logged "Ann:5:ouch:true:ding Bob:5:ouch:true:nil Cy:5:ouch:true:nil"
  end
end)

local never = rt.signal()
durable.define("chore", function(run, seconds) run:wait("nap", seconds); return seconds end)
durable.define("gate", function(run)
  local ogre = run:wait("boss", never)
  return ogre, run:wait("all", function()
    return rt.all_settled { 1, key = never, refused = never, boss = never, short = durable.start("chore", 0.25),
                            long = durable.start("chore", 1.5) }
  end)
end)
durable.define("broken", function(run) t.log(run:step("gift", error), run:step("pay", tostring, "paid")) end)

t.case("the sample of version 2 opens, whatever blank space it has lost or gained at its end", function()
  local text = read_sample(2)
  for _, form in ipairs { text, text:sub(1, -2), text .. "\n \t\r\n", (text:gsub("\n", "\r\n")):sub(1, -2) } do
    t.equal(durable.load(form), { gold = 7 })
    t.logged "5:paid"
    t.equal(#durable.tasks "chore", 1)
    local gate = durable.tasks "gate"[1]
    t.equal(t.frames_for(gate), 59)
    local ogre, got = rt.wait(gate)
    t.raises("result.roar is a function", ogre.roar)
    t.equal({ ogre.name, got.key.value, got.boss.value, got.refused.error, got.short.value, got.long.value },
      { "ogre", "brass", "again", "no", 0.25, 1.5 })
  end
end)

t.case("a truncated, altered or newer save is refused with the cause, and changes nothing", function()
  local text = read_sample(1)
  durable.load(text)
  local before = durable.save()
  for size = 1, #text - 2 do t.raises("truncated", durable.load, text:sub(1, size), error) end
  for at = 1, #text do
    local altered = text:sub(1, at - 1) .. string.char(text:byte(at) ~ 1 << at % 8) .. text:sub(at + 1)
    t.raises(at > 30 and "altered" or "cannot load", durable.load, altered, error)
  end
  t.raises("newer", durable.load, (text:gsub("save 1", "save 3")))
  t.raises("not a corort save", durable.load, "return {}")
  t.raises("empty", durable.load, "")
  local body = text:match "\n(.*)"
  t.equal(seal(body), text)
  t.raises("unknown kind 'gone'", durable.load, seal((body:gsub('task "errand" "Cy"', 'task "gone" "Cy"'))), error)
  t.raises("line 2: no table has been given to rt.portable", durable.load, seal((body:gsub("test.Point", "x"))), error)
  t.equal(durable.save(), before)
end)

t.case("any text with a good checksum loads or is refused", function()
  rt.on_error(t.nothing)
  local words = {}
  local body = read_sample(2):match "\n(.*)" .. read_sample(1):match "\n(task.*)"
  for word in body:gmatch "[ \n]?[^ \n]*" do words[#words + 1] = word end
  local odd = { " -1", " 0", " 1", " 2", " 3", " 4", " 5", " 255", " @9", " &2", " nil", " #7ff8000000000000", ' "',
                " 99999999999999999999", " -2305843009213693952.0", " 2305843009213693952.0", "\0", "\\", "" }
  math.randomseed(1)
  local loaded = 0
  for _ = 1, t.big(3000) do
    local changed = table.move(words, 1, #words, 1, {})
    for _ = 1, math.random(2) do
      local from = math.random(2) == 1 and odd or words
      changed[math.random(#changed)] = from[math.random(#from)]
    end
    local ok, problem = pcall(durable.load, seal(table.concat(changed)))
    if not ok then t.contains(problem, "cannot load") end
    if ok then
      loaded = loaded + 1
      rt.wait(rt.frames(math.random(0, 2)))
      durable.load(durable.save())
    end
  end
  assert(loaded > 0)
  durable.load(seal "world nil\n")
  rt.wait(rt.frames(2))
end)

t.case("packed values that are damaged in any byte load or are refused", function()
  local Box = {}
  local function box(data) return setmetatable({ data = data }, Box) end
  rt.portable("B", Box, { pack = function(self) return self.data end, unpack = box })
  local inner = box { 1 }
  local body = durable.save { box { inner }, { [inner] = box { inner } } }:match "\n(.*)"
  local refused = 0
  for at = 1, #body do
    for _, byte in ipairs { "", "1", "2", "4", "@", " ", "}", " :", " nil", " @3" } do
      local loaded, result = pcall(durable.load, seal(body:sub(1, at - 1) .. byte .. body:sub(at + 1)))
      assert(loaded or type(result) == "string" and not result:find "durable.packed", result)
      refused = refused + (loaded and 0 or 1)
    end
  end
  t.between(refused, #body, 10 * #body - 1)
end)
