-- What a job takes from a function's own _ENV.
local rt = require "corort"
local t = require "harness"

local function on_worker(fn, ...)
  return rt.wait(rt.work(fn, ...))
end

-- No sandbox here could be copied whole.
local function sandbox(fields, parent)
  fields.self = io.stdout
  return setmetatable(fields, { __index = parent or _G })
end

local function run_in(env, source) return assert(load(source, "=script", "t", env))() end

t.case("a sandbox gives a job what its function, inner functions and helpers name", function()
  local env = sandbox { BASE = 40, STEP = 1, OFF = false }
  local job = run_in(env, [[
    function even(n) return n == 0 and BASE or odd(n - 1) end
    function odd(n) return even(n - 1) + STEP end
    function unused() return self end
    return function(n)
      local function outer() return function() return even(math.floor(n)), OFF, MISSING end end
      return outer()()
    end]])
  t.equal({ on_worker(job, 4.5) }, { 42, false })
  env.BASE = 0
  t.equal(on_worker(job, 4), 2)
end)

t.case("a sandbox's functions share their globals in a job, and the game's stay as they were", function()
  local env = sandbox { total = 1 }
  local job = run_in(env, [[
    function add(n) total, self, last = total + n, nil, n end
    return function() add(2) add(3) return total, last end]])
  for _ = 1, 2 do t.equal({ on_worker(job) }, { 6, 3 }) end
  t.equal({ env.total, env.self }, { 1, io.stdout })
end)

t.case("a sandbox's name that cannot cross is refused with its path", function()
  local job = run_in(sandbox {}, "function helper() return self end return function() return helper() end")
  t.raises("<upvalue _ENV>.helper.<upvalue _ENV>.self is a userdata", rt.work, job)
end)

t.case("a sandbox's names are found after 255 constants, and when they are long", function()
  local long, lines = ("long_name_"):rep(6), {}
  for i = 1, 300 do lines[i] = ("t.k%d = true"):format(i) end
  local body = "local t = {} " .. table.concat(lines, " ")
  local env = sandbox { BASE = 40, [long] = 2, [long .. "file"] = io.stdout }
  t.equal(on_worker(run_in(env, ("return function() return %s end"):format(long))), 2)
  t.equal(on_worker(run_in(env, ([[
    return function() %s
      self, LATE = nil, math.max(BASE, 1) + %s
      %sfile = function() return LATE end
      function written() return LATE end
      return written()
    end]]):format(body, long, long))), 42)
end)

t.case("a sandbox may inherit, be strict, or look names up with a function", function()
  local source = "return function(rare) if rare then return UNDECLARED end return BASE + math.floor(2.5) end"
  local function strict(_, name) return _G[name] or error("undeclared " .. name) end
  t.equal(on_worker(run_in(sandbox({}, sandbox { BASE = 1 }), source)), 3)
  t.equal(on_worker(run_in(sandbox({ BASE = 2 }, strict), source)), 4)
  local api = { BASE = 3, math = math }
  t.equal(on_worker(run_in(sandbox({}, function(_, name) return api[name] end), source)), 5)
  local looped = sandbox {}
  getmetatable(looped).__index = looped
  t.equal({ on_worker(run_in(looped, "return function() return 1, BASE end")) }, { 1 })
end)

t.case("a sandbox hides from a job what it hides from its script", function()
  local job = run_in({ self = io.stdout, type = type }, "return function() return type(os), type(require) end")
  t.equal({ on_worker(job) }, { "nil", "nil" })
end)

t.case("a sandbox's __index function cannot use the library while a job is made", function()
  local env = sandbox({}, function() return select(2, pcall(rt.work, print, {})) end)
  t.contains(on_worker(run_in(env, "return function() return X end")), "corort cannot be used from the __index")
end)

t.case("a function that uses _ENV as a value gets all of it", function()
  local long = ("x"):rep(50)
  for _, body in ipairs {
    "return _ENV['BA' .. 'SE']", "return rawget(_ENV, 'BASE')", "return load('return BASE', '', 't', _ENV)()",
    "return (function() local env = _ENV return env.BASE end)()", "return _G.BASE",
    ("local env, key = _ENV, '%s' local _ = env[key] return env.BASE"):format(long),
  } do
    local env = setmetatable({ BASE = 42 }, { __index = _G })
    env._G = env
    t.equal(on_worker(run_in(env, "return function() " .. body .. " end")), 42)
  end
end)

t.case("functions share a sandbox in a job though only one of them needs all of it", function()
  local env = setmetatable({ total = 0 }, { __index = _G })
  local add, read = run_in(env, [[
    function get(name) return _ENV[name] end
    function bump() total = total + 1 end
    return function() bump() return get "total" end, function(name) bump() return _ENV[name] end]])
  t.equal({ on_worker(add), on_worker(read, "total") }, { 1, 1 })
  t.equal(on_worker(function(f, whole) f() return whole.total end, env.bump, env), 1)
  t.equal(on_worker(function(whole, f) f() return whole.total end, env, env.bump), 1)
end)

t.case("a sandbox that holds the whole world costs a job nothing", function()
  local Entity, packed, world = {}, 0, {}
  rt.portable("Entity", Entity, { pack = function() packed = packed + 1 end, unpack = function() return {} end })
  for i = 1, 10000 do world[i] = setmetatable({}, Entity) end
  local job = run_in(sandbox { world = world, BASE = 2 }, "return function() return math.floor(BASE) end")
  collectgarbage "stop"
  local before = collectgarbage "count"
  local handle = rt.work(job)
  t.between(collectgarbage "count" - before, -math.huge, 64)
  t.equal({ rt.wait(handle), packed }, { 2, 0 })
end)

t.case("a sandbox of stripped code gives only what is named too, and other upvalues stay whole", function()
  local chunk = string.dump(load [[
    local calls = setmetatable({}, { __index = function(_, key) return key end })
    return function() return BASE + math.floor(2.5), calls.echo end]], true)
  for _, env in ipairs {
    sandbox { BASE = 40 }, { self = io.stdout, BASE = 40, math = math, setmetatable = setmetatable },
  } do
    t.equal({ on_worker(load(chunk, "", "b", env)()) }, { 42, "echo" })
  end
end)

t.case("a sandbox's functions cross in channels, and back from a job", function()
  local channel, env = rt.channel(), sandbox { BASE = 40 }
  local job = rt.work(function() return channel:recv()() end)
  channel:send(run_in(env, "return function() BASE = BASE + 1 return function() return math.abs(BASE) + 1 end end"))
  t.equal({ rt.wait(job)(), env.BASE }, { 42, 40 })
end)
