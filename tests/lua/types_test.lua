-- The pack, unpack and identity of rt.portable, in jobs, channels and tweens. durable_types_test.lua has the saves.
local rt = require "corort"
local shell = require "shell"
local t = require "harness"

local WATCHDOG = "--watchdog " .. shell.watchdog_seconds

local function on_worker(fn, ...)
  return rt.wait(rt.work(fn, ...))
end

local function echo(...) return ... end

-- No sprite could be copied as it is.
local Sprite = {}
Sprite.__index = Sprite
local function sprite(data) return setmetatable({ data = data, thread = coroutine.create(echo) }, Sprite) end
function Sprite:shout() return self.data:upper() end
rt.portable("Sprite", Sprite, { pack = function(self) return self.data end, unpack = sprite })

local function preload(name, source) package.preload[name] = assert(load(source, "@" .. name .. ".lua")) end

local VEC = [[
  local Vec = {}
  Vec.__index = Vec
  function Vec.new(x) return setmetatable({ x = x, thread = coroutine.create(print) }, Vec) end
]]
local DECLARE = [[require("corort").portable("Vec", Vec, { pack = function(v) return v.x end, unpack = Vec.new }) ]]

t.case("a class of the main script crosses to a job and back", function()
  local back, shouted = on_worker(function(orc) return orc, orc:shout() end, sprite "orc")
  t.equal({ getmetatable(back) == Sprite, back.data, type(back.thread), shouted }, { true, "orc", "thread", "ORC" })
  t.equal({ on_worker(echo, sprite(nil)).data, on_worker(echo, sprite(false)).data }, { nil, false })
  local _, problem = pcall(on_worker, error, sprite "ouch")
  t.equal(problem:shout(), "OUCH")
end)

t.case("a class crosses wherever it is declared", function()
  preload("own", VEC .. DECLARE .. "return Vec")
  preload("silent", VEC .. DECLARE:gsub('"Vec"', '"Silent"') .. "Silent = Vec")
  preload("foreign", VEC .. "return Vec")
  preload("third", VEC .. "return Vec")
  preload("glue", "local Vec = require 'third' " .. DECLARE:gsub('"Vec"', '"Third"'))
  require "silent"
  require "glue"
  local Foreign = require "foreign"
  rt.portable("Foreign", Foreign, { pack = function(v) return v.x end, unpack = Foreign.new })
  for _, class in ipairs { require "own", _G.Silent, Foreign, (require "third") } do
    for _ = 1, 2 do
      local back = on_worker(function(v) return v.new(v.x + 1) end, class.new(1))
      t.equal({ getmetatable(back) == class, back.x }, { true, 2 })
    end
  end
end)

t.case("a job may make values of a module's type that the game has not loaded", function()
  preload("vec", VEC .. DECLARE .. "return Vec")
  local made = on_worker(function() return require("vec").new(3) end)
  t.equal({ getmetatable(made) == require "vec", made.x }, { true, 3 })
end)

t.case("a type that is declared again is packed anew, also on a worker that has met it", function()
  preload("vec", VEC .. "return Vec")
  local Vec = require "vec"
  for factor = 1, 3 do
    rt.portable("Vec", Vec, {
      pack = function(v) return v.x * factor end, unpack = function(x) return Vec.new(x // factor) end,
    })
    t.equal(on_worker(echo, Vec.new(7)).x, 7)
  end
end)

t.case("packed values may be shared, nested, keys and upvalues", function()
  local a, b = sprite "a", sprite "b"
  local function get() return a end
  local back = on_worker(echo, {
    a, a, sprite { a }, sprite { a, [b] = sprite "c" }, get, keyed = { [a] = b, [b] = a }, own = { [a] = a },
  })
  local new_a, new_b = back[1], back.keyed[back[1]]
  assert(back[2] == new_a and back[3].data[1] == new_a and back[4].data[1] == new_a and back[5]() == new_a)
  assert(back.keyed[new_b] == new_a and back.own[new_a] == new_a and next(back.own, new_a) == nil)
  t.equal({ new_a.data, new_b.data, back[4].data[new_b].data }, { "a", "b", "c" })
  local Wrapper = rt.portable("Wrapper", {}, { pack = get, unpack = function(data) return { data } end })
  local wrapped, inner = on_worker(echo, setmetatable({}, Wrapper), a)
  assert(wrapped[1] == inner)
  local first, second = on_worker(echo, a, a)
  assert(first == second and first.data == "a")
end)

t.case("unpack sees its data whole, with inner values made", function()
  local Label = {}
  rt.portable("Label", Label, {
    pack = function(label) return label.parts end,
    unpack = function(parts) return { text = parts.owner.name .. parts.icon:shout() } end,
  })
  local owner = { name = "orc" }
  owner[1] = setmetatable({ parts = { owner = owner, icon = sprite "!a" } }, Label)
  t.equal(on_worker(function(copy) return copy[1].text end, owner), "orc!A")
end)

t.case("a class may hold instances of itself", function()
  Sprite.blank = sprite "blank"
  t.equal(on_worker(function(orc) return orc:shout() .. orc.blank:shout() end, sprite "orc"), "ORCBLANK")
  t.equal(on_worker(function() return Sprite.blank:shout() end), "BLANK")
  assert(on_worker(function(blank) return blank == blank.blank end, Sprite.blank))
end)

t.case("a class may be declared in a sandbox", function()
  local env = setmetatable({ rt = rt }, { __index = _G })
  local job = load([[
    Point = {}
    function point(x) return setmetatable({ x = x, thread = coroutine.create(print) }, Point) end
    rt.portable("Point", Point, { pack = function(p) return p.x end, unpack = function(x) return point(x) end })
    origin = point(4)
    return function() return point(origin.x + 1) end]], "=script", "t", env)()
  local back = on_worker(job)
  t.equal({ getmetatable(back) == env.Point, back.x }, { true, 5 })
end)

t.case("a subclass is not taken for an instance of its base", function()
  local Named, Plain = rt.portable("Named", setmetatable({ legs = 2 }, Sprite)), setmetatable({ legs = 4 }, Sprite)
  Plain.__index = Plain
  t.equal({ on_worker(function(a, b) return a.legs, b.legs end, Named, setmetatable({}, Plain)) }, { 2, 4 })
end)

t.case("packed values cross in channels, between workers too", function()
  local first, second = rt.channel(), rt.channel()
  first:send(sprite "early")
  rt.work(function() for item in first:each() do second:send(item) end second:close() end)
  local last = rt.work(function() return second:recv():shout(), second:recv() end)
  first:send(sprite "late")
  first:close()
  local early, late = rt.wait(last)
  t.equal({ early, late:shout() }, { "EARLY", "LATE" })
end)

t.case("what cannot be packed is refused with its path", function()
  t.raises("argument 2.hero.<packed>.file is a userdata", rt.work, echo, { hero = sprite { file = io.stdout } })
  local looped = sprite {}
  looped.data.again = looped
  t.raises("argument 2.<packed>.again is the value that is being packed", rt.work, echo, looped)
  for part, pack in pairs {
    ["out of ink"] = function() error "out of ink" end,
    ["not a string"] = function() error {} end,
    ["a value of the same type"] = function(value) return setmetatable({}, getmetatable(value)) end,
  } do
    local value = setmetatable({}, rt.portable("Bad", {}, { pack = pack, unpack = echo }))
    t.contains(t.raises("argument 2.items[1] cannot be copied", rt.work, echo, { items = { value } }), part)
  end
  t.equal(rt.stats().jobs, 0)
end)

t.case("an unpack that fails is the job's error", function()
  local function with(unpack) return setmetatable({}, rt.portable("Bad", {}, { pack = t.nothing, unpack = unpack })) end
  t.raises("no such file", on_worker, echo, with(function() error "no such file" end))
  t.raises("the unpack function of 'Bad' gave a nil", on_worker, echo, with(function() end))
end)

t.case("a declaration is checked", function()
  t.raises("both pack and unpack", rt.portable, "Bad", {}, { pack = echo })
  t.raises("both pack and unpack", rt.portable, "Bad", {}, { unpack = echo })
  t.raises("'identity' must be a function", rt.portable, "Bad", {}, { identity = 1 })
  t.raises("unpak", rt.portable, "Bad", {}, { unpak = echo })
end)

t.case("pack may make buffers, and cannot otherwise use the library", function()
  local act
  local value = setmetatable({}, rt.portable("Busy", {}, {
    pack = function() return act() end, unpack = function(data) return { data } end,
  }))
  local task, signal, channel = rt.current(), rt.signal(), rt.channel()
  for _, one in ipairs {
    rt.wait, coroutine.wrap(function() rt.spawn(echo) end), function() rt.work(echo, { 1 }) end,
    function() task:kill() end, function() signal:fire() end, function() channel:send(1) end,
    function() rt.tween({ x = 0 }, 1, { x = 1 }) end,
  } do
    act = one
    t.raises("corort cannot be used from a type's pack function", rt.work, echo, value)
  end
  function act() return rt.buffer "bytes":clone() end
  t.equal(#on_worker(echo, value)[1], 5)
end)

t.case("the watchdog stops a pack that never returns", WATCHDOG, function()
  local Slow = rt.portable("Slow", {}, { pack = function() while true do end end, unpack = echo })
  rt.spawn(rt.work, echo, setmetatable({}, Slow))
  rt.wait()
  t.reported "watchdog"
  t.equal(on_worker(echo, 1), 1)
end)

---- Identities ----

-- As in some bindings, each proxy of an entity is a new userdata.
local entity_of = setmetatable({}, { __mode = "k" })

local function proxy_type(name, identity)
  local metatable = rt.portable(name, {
    __index = function(self, key) return entity_of[self][key] end,
    __newindex = function(self, key, value) entity_of[self][key] = value end,
  }, { identity = identity or function(self) return entity_of[self].id end })
  return function(entity)
    local userdata = debug.setmetatable(select(2, debug.getupvalue((""):gmatch "", 3)), metatable)
    entity_of[userdata] = entity
    return userdata
  end
end

local proxy = proxy_type "Entity"

t.case("proxies of one entity are one target", function()
  local orc, elf = { id = 1, x = 0, y = 0 }, { id = 2, x = 0 }
  local both, other = rt.tween(proxy(orc), 1, { x = 10, y = 10 }), rt.tween(proxy(elf), 1, { x = 10 })
  collectgarbage()
  rt.wait(rt.tween(proxy(orc), 0.1, { x = -5 }))
  rt.wait(both)
  t.equal({ orc.x, orc.y, elf.x, other:status() }, { -5, 10, 10, "done" })
  local old = rt.tween(proxy(orc), 1, { x = 5 }, { delay = 9 })
  rt.tween(proxy(orc), 1, { x = 0 }, { overwrite = true })
  t.equal(old:status(), "cancelled")
  t.equal({ rt.kill_tweens(proxy(elf)), rt.kill_tweens(proxy(orc)), rt.kill_tweens(proxy(orc)) }, { 0, 1, 0 })
end)

t.case("identities hold for sequences and shakes", function()
  local orc = { id = "orc", x = 3 }
  local sequence = rt.sequence { { proxy(orc), 1, { x = 9 } }, { proxy(orc), 1, { x = 0 } } }
  t.equal({ rt.kill_tweens(proxy(orc)), sequence:status() }, { 1, "cancelled" })
  local first = rt.shake(proxy(orc), 1, { x = 5 })
  rt.wait(0.2)
  rt.wait(rt.shake(proxy(orc), 0.2, { x = 5 }))
  t.equal({ first:status(), orc.x }, { "cancelled", 3 })
end)

t.case("identities hold for a proxy inside a target", function()
  local orc = { id = 1, x = 0 }
  local with_getter = setmetatable({}, { __index = function() return proxy(orc) end })
  for _, scene in ipairs { { hero = proxy(orc) }, with_getter } do
    for frames = 0, 2 do
      local nested = rt.tween(scene, 1, { hero = { x = 10 } })
      t.frames(frames)
      local direct = rt.tween(proxy(orc), 1, { x = -10 })
      t.equal(nested:status(), "cancelled")
      rt.tween(scene, 1, { hero = { x = 10 } }):kill()
      t.equal(direct:status(), "cancelled")
    end
  end
end)

t.case("identities are compared within a name, and nil or NaN is none", function()
  local orc = { id = 1, x = 0 }
  rt.tween(proxy(orc), 1, { x = 1 })
  t.equal({ rt.kill_tweens(proxy_type "Light"(orc)), rt.kill_tweens(proxy_type "Entity"(orc)) }, { 0, 1 })
  for _, nameless in ipairs { { x = 0 }, { x = 0, id = 0 / 0 } } do
    local own = proxy(nameless)
    rt.tween(own, 1, { x = 1 })
    t.equal({ rt.kill_tweens(proxy(nameless)), rt.kill_tweens(own) }, { 0, 1 })
  end
end)

t.case("a proxy keeps its identity after its entity has gone", function()
  local orc = { id = 1, x = 0 }
  local own = proxy(orc)
  rt.tween(own, 1, { x = 1 })
  orc.id = nil
  t.equal(rt.kill_tweens(own), 1)
end)

t.case("an identity that fails starts no tween", function()
  t.raises("gone", rt.tween, proxy_type("Bad", function() error "gone" end) { x = 0 }, 1, { x = 1 })
  local busy = proxy_type("Busy", rt.kill_all) { x = 0 }
  t.raises("corort cannot be used from a type's identity function", rt.tween, { busy }, 1, { { x = 1 } })
  t.equal(rt.stats().tweens, 0)
end)

t.case("an identity keeps neither its entity nor its proxies alive", function()
  local entity = { x = 0 }
  local weak = t.weak(entity)
  entity.proxy = proxy_type("Owned", function(self) return entity_of[self] end)(entity)
  rt.wait(rt.tween(entity.proxy, 0.1, { x = 1 }))
  entity = nil -- luacheck: ignore 311
  rt.wait()
  assert(t.collected(weak))
end)
