-- Modules that come from an engine's own searchers, as jobs find them.
local rt = require "corort"
local t = require "harness"

local function on_worker(fn, ...)
  return rt.wait(rt.work(fn, ...))
end

local function answer(value) return "return { answer = function() return " .. value .. " end }" end

local function ask(name) return require(name).answer() end

local function compile(source, name) return assert(load(source, "@pak/" .. name .. ".lua")) end

-- Puts a searcher for these sources before the one for files. `make_loader` gives its results.
local function mount(sources, make_loader)
  table.insert(package.searchers, 2, function(name)
    if not sources[name] then return "no entry '" .. name .. "' in the pak" end
    return (make_loader or compile)(sources[name], name)
  end)
end

-- Writes a loose file for the module, which goes when the case ends.
local function write_loose(name, source)
  local prefix = os.tmpname()
  os.remove(prefix)
  package.path = prefix .. "-?.lua;" .. package.path
  local path = prefix .. "-" .. name .. ".lua"
  local file <close> = assert(io.open(path, "w"))
  file:write(source)
  rt.finally(function() os.remove(path) end)
end

t.case("a pak's module crosses by name, and a job has its own", function()
  mount { count = "local n = 0 return { next = function() n = n + 1 return n end }" }
  local count = require "count"
  t.equal({ count.next(), count.next() }, { 1, 2 })
  t.equal(on_worker(count.next), 1)
  assert(on_worker(function() return count end) == count)
end)

t.case("a job may be the first to require a pak's module, by any name and at any depth", function()
  mount { level7 = answer 'require("inner").answer() + require("deepest")', inner = answer(40), deepest = "return 2" }
  t.equal(on_worker(function(n) return ask("level" .. n) end, 7), 42)
  t.equal(package.loaded.level7, nil)
end)

t.case("many jobs may ask for the same modules at once", function()
  local sources, jobs = {}, {}
  for i = 0, 3 do sources["m" .. i] = answer(i) end
  mount(sources)
  for i = 1, 24 do jobs[i] = rt.work({ dedicated = i % 5 == 0 }, ask, "m" .. i % 4) end
  for i, got in ipairs(rt.wait(rt.all(jobs))) do t.equal(got, i % 4) end
end)

t.case("a module that is missing gives the pak's reason, and is found once it is there", function()
  local sources = {}
  mount(sources)
  t.contains(t.raises("module 'late' not found", on_worker, ask, "late"), "no entry 'late' in the pak")
  sources.late = answer(1)
  t.equal(on_worker(ask, "late"), 1)
end)

t.case("a pak is preferred to a loose file, also if it is mounted after the first job", function()
  write_loose("rules", answer "'loose'")
  write_loose("extra", answer "'extra'")
  on_worker(t.nothing)
  mount { rules = answer "'pak'" }
  t.equal({ on_worker(ask, "rules"), on_worker(ask, "extra") }, { "pak", "extra" })
end)

t.case("a pak's module with a syntax error fails the job, and no loose file stands in", function()
  write_loose("broken", answer(1))
  mount { broken = "return {\n= }", raising = "error 'no map'" }
  t.raises("pak/broken.lua:2:", on_worker, ask, "broken")
  t.raises("pak/raising.lua:1: no map", on_worker, ask, "raising")
end)

t.case("a searcher that runs for a job cannot use the library", function()
  mount({ waits = "", odd = "" }, function(_, name) return name == "odd" and error {} or rt.spawn(t.nothing) end)
  t.raises("corort cannot be used from a searcher that runs for a job", on_worker, ask, "waits")
  t.raises("not a string", on_worker, ask, "odd")
end)

t.case("package.preload serves jobs, before any loose file", function()
  write_loose("bundled", answer "'loose'")
  package.preload.bundled = function() return { answer = function() return math.abs(-1) end } end
  local two = 2
  package.preload.closure = function() return { answer = function() return two end } end
  t.equal({ on_worker(ask, "bundled"), on_worker(ask, "closure") }, { 1, 2 })
  t.equal({ on_worker(require("bundled").answer), on_worker(require("closure").answer) }, { 1, 2 })
end)

t.case("a loader may have upvalues, and gets its searcher's data", function()
  mount({ a = answer(1), b = answer(2) }, function(source) return function() return load(source)() end end)
  mount({ c = answer(3), d = answer(4) }, function(source)
    return function(_, data) return load(data)() end, source
  end)
  t.equal({ on_worker(ask, "a"), on_worker(ask, "c") }, { 1, 3 })
  for name, expected in pairs { a = 1, b = 2, c = 3, d = 4 } do
    t.equal({ on_worker(require(name).answer), on_worker(ask, name) }, { expected, expected })
  end
end)

t.case("a module whose loader cannot cross is copied, and a job that requires it is told why not", function()
  local archive = { file = io.stdout, source = answer(5) }
  mount({ held = "" }, function() return function() return load(archive.source)() end end)
  t.raises("the loader of 'held'.<upvalue archive>.file is a userdata", on_worker, ask, "held")
  t.equal(on_worker(require("held").answer), 5)
  archive.file = rt.channel()
  t.raises("the loader of 'held' holds a channel", on_worker, ask, "held")
end)

t.case("a module in a sandbox takes the sandbox's names to a job", function()
  mount({ boxed = answer "BASE + math.floor(2.5)", plain = answer "math.abs(-7)" }, function(source, name)
    return assert(load(source, "@" .. name, "t", setmetatable({ BASE = 40, self = io.stdout }, { __index = _G })))
  end)
  local boxed = require "boxed"
  t.equal({ on_worker(boxed.answer), on_worker(function() return boxed.answer() end) }, { 42, 42 })
  t.equal(on_worker(ask, "plain"), 7)
end)

t.case("a reload from a pak reaches jobs", function()
  local sources = { rules = answer(1) }
  mount(sources)
  t.equal(on_worker(require("rules").answer), 1)
  sources.rules, package.loaded.rules = answer(2), nil
  t.equal({ on_worker(require("rules").answer), on_worker(ask, "rules") }, { 2, 2 })
end)

t.case("a job that is killed while it waits for a search ends quietly", function()
  mount(setmetatable({}, { __index = function() return answer(1) end }))
  for round = 1, 10 do
    local ready = rt.channel()
    local job = rt.work(function()
      ready:send(true)
      for i = 1, math.huge do require("endless" .. round .. "." .. i) end
    end)
    ready:recv()
    job:kill()
    t.equal(job:status(), "cancelled")
  end
  t.equal(on_worker(ask, "rules"), 1)
end)

local function check_watching(require_module)
  local sources = { rules = answer(1) }
  mount(sources)
  local rules = require_module "rules"
  local _ <close> = require("corort.hot").watch()
  rt.wait(2)
  sources.rules = answer(2)
  rt.wait(3)
  t.equal({ rules.answer(), on_worker(rules.answer) }, { 2, 2 })
end

t.case("hot.watch sees a pak's module change", function() check_watching(require("corort.hot").require) end)

t.case("hot.watch sees a pak's module change in a game that can be saved", function()
  require "corort.save"
  require "corort.hot"
  check_watching(require)
end)
