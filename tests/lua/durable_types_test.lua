-- Types that pack, in durable saves.
local rt = require "corort"
local durable = require "corort.durable"
local t = require "harness"

local function round_trip(value) return durable.load(durable.save(value)) end

local unpacked = 0

-- No sprite could be saved as it is.
local Sprite = {}
local function sprite(data) return setmetatable({ data = data, draw = print }, Sprite) end
rt.portable("Sprite", Sprite, {
  pack = function(self) return self.data end,
  unpack = function(data)
    unpacked = unpacked + 1
    return sprite(data)
  end,
})

local Body, mass_of = {}, setmetatable({}, { __mode = "k" })
local function body(mass)
  local userdata = debug.setmetatable(select(2, debug.getupvalue((""):gmatch "", 3)), Body)
  mass_of[userdata] = mass
  return userdata
end
rt.portable("Body", Body, { pack = function(self) return { mass = mass_of[self] } end,
                            unpack = function(data) return body(data.mass) end })

local function packed_by(pack)
  return setmetatable({}, rt.portable("Bad", {}, { pack = pack, unpack = sprite }))
end

local BAD_PACKS = {
  ["out of ink"] = function() error "out of ink" end,
  ["not a string"] = function() error {} end,
  ["a value of the same type"] = function(value) return setmetatable({}, getmetatable(value)) end,
  ["corort cannot be used from a type's pack function"] = function() return durable.save {} end,
}

t.case("tables and userdata are saved as their data, and each is unpacked once", function()
  local orc, rock = sprite "orc", body(5)
  local bytes = durable.save { orc, orc, sprite(rock), sprite { rock }, sprite(), keyed = { [orc] = rock, [rock] = 1 } }
  local world = durable.load(bytes)
  orc, rock = world[1], world[4].data[1]
  assert(world[2] == orc and world[3].data == rock and world.keyed[orc] == rock and getmetatable(world[5]) == Sprite)
  t.equal({ orc.data, orc.draw, mass_of[rock], world.keyed[rock], unpacked }, { "orc", print, 5, 1, 4 })
  t.equal(durable.save(world), bytes)
  t.equal(mass_of[round_trip(body(2))], 2)
end)

t.case("packed values may nest to any depth, and their data may lead back to them", function()
  local chain, depth = sprite "end", t.big(20000)
  for _ = 1, depth do chain = sprite { chain } end
  chain = round_trip(chain)
  for _ = 1, depth do chain = chain.data[1] end
  t.equal(chain.data, "end")
  local owner = {}
  owner.icon = sprite { owner = owner }
  owner = round_trip(owner)
  assert(owner.icon.data.owner == owner and getmetatable(owner.icon) == Sprite)
end)

t.case("an unpack that uses the value that it is making is told so", function()
  local Loop = {}
  rt.portable("Loop", Loop, { pack = function(self) return { self } end, unpack = function(data) return data[1].x end })
  t.raises("the data of a 'Loop' holds the value itself", round_trip, setmetatable({}, Loop))
end)

t.case("what cannot be packed is refused with its path", function()
  t.raises("world.hero.<packed>.draw is a function", durable.save, { hero = sprite { draw = print } })
  t.raises("world[1].<packed> is a function", durable.save, { sprite(print) })
  for part, pack in pairs(BAD_PACKS) do
    t.contains(t.raises("world.items[1] cannot be saved", durable.save, { items = { packed_by(pack) } }), part)
  end
end)

local bell = rt.signal()
durable.define("carry", function(run, load)
  local made = run:step("make", body, 2)
  local heard = run:wait("bell", bell)
  run:wait("rest", 1)
  return load, made, heard
end)

t.case("a durable task's arguments, steps and wake-ups may be packed", function()
  durable.start("carry", sprite "sack")
  bell:fire(sprite "ding")
  rt.wait(0.5)
  durable.load(durable.save {})
  local load, made, heard = rt.wait(durable.tasks()[1])
  t.equal({ load.data, mass_of[made], heard.data }, { "sack", 2, "ding" })
end)

t.case("a wake-up whose pack fails does not fail the task", function()
  for part, pack in pairs(BAD_PACKS) do
    local task = durable.start "carry"
    bell:fire(packed_by(pack))
    local _, _, heard = rt.wait(task)
    t.contains(t.raises("cannot be saved", function() return heard.anything end), part)
  end
end)

t.case("a task's values are unpacked only after the world is in place, and once", function()
  local entities, Ref, lookups = {}, {}, 0
  rt.portable("Ref", Ref, {
    pack = function(ref) return ref.id end,
    unpack = function(id)
      lookups = lookups + 1
      return entities[id]
    end,
  })
  entities.orc = setmetatable({ id = "orc" }, Ref)
  durable.start("carry", entities.orc)
  local bytes = durable.save { "orc" }
  entities, lookups = {}, 0
  durable.load(bytes, function(world) entities[world[1]] = setmetatable({ id = world[1] }, Ref) end)
  bell:fire()
  assert(rt.wait(durable.tasks()[1]) == entities.orc)
  t.equal(lookups, 1)
end)

t.case("a load whose type is unknown, or whose unpack fails, changes nothing", function()
  local task, bytes = durable.start "carry", durable.save { sprite "orc" }
  rt.portable("Sprite", Sprite, { pack = print, unpack = function() error "no such picture" end })
  t.raises("no such picture", durable.load, bytes)
  rt.portable("Sprite", Sprite, { pack = print, unpack = t.nothing })
  t.raises("the unpack function of 'Sprite' gave a nil", durable.load, bytes)
  rt.portable("Sprite", Sprite, {})
  t.raises("no unpack function for 'Sprite'", durable.load, bytes)
  assert(durable.tasks()[1] == task and task:status() == "running")
end)

t.case("a change to an unpacked table during a load is reported with its path", function()
  local world = { hero = sprite "orc", rock = body(1) }
  durable.define("meddler", function(run)
    world.hero.data = world.hero.data .. "!"
    run:wait("rest", 1)
  end)
  durable.start "meddler"
  durable.load(durable.save(world), function(loaded) world = loaded end)
  rt.wait()
  t.reported "world.hero.data"
end)

local function read_sample()
  local folder = debug.getinfo(1, "S").source:match "^@(.*)durable_types_test"
  local file <close> = assert(io.open(folder .. "fixtures/version_2_packed.save", "rb"))
  return file:read "a"
end

t.case("the sample of a save with packed values loads", function()
  local world = durable.load(read_sample())
  assert(world.hero == world.party[1] and mass_of[world.party[2].data] == 1)
  t.equal({ world.hero.data, mass_of[world.rock], world.carried[world.rock] }, { "orc", 5, true })
  local load, made, heard = rt.wait(durable.tasks()[1])
  t.equal({ load.data, mass_of[made], heard.data }, { "sack", 2, "ding" })
end)
