-- corort.hot: finding, loading and watching files, and reloads beside jobs, saves and snapshots.
local rt = require "corort"
local hot = require "corort.hot"
local t = require "harness"

local prefix, count = nil, 0

local function write(path, text)
  local file <close> = assert(io.open(path, "wb"))
  file:write(text)
end

-- Returns a new module's name, a function that writes its file with each $ replaced, and its path.
local function module_file(template)
  if not prefix then
    prefix = os.tmpname()
    os.remove(prefix)
    package.path = prefix .. "-?.lua;" .. package.path
  end
  count = count + 1
  local name = "hot" .. count
  local path = prefix .. "-" .. name .. ".lua"
  rt.finally(function() os.remove(path) end)
  local function edit(version)
    write(path, 'local rt, hot = require "corort", require "corort.hot"; ' .. template:gsub("%$", version))
  end
  edit "1"
  return name, edit, path
end

local function on_worker(fn, ...) return rt.wait(rt.work(fn, ...)) end

local VERSION = "local M = {}; function M.version() return $ end; return M"

t.case("stored functions, methods and callbacks run the newest code", function()
  local name, edit = module_file [[
    local M, Hidden = { Bat = {} }, {}
    M.__index, M.Bat.__index = M, M.Bat
    local hidden = { __index = Hidden }
    function M:version() return $ end
    function M.Bat:version() return $ end
    function Hidden:version() return $ end
    local function exported() return $ end
    M.exported = exported
    function M.make()
      return setmetatable({}, M), setmetatable({}, M.Bat), setmetatable({}, hidden), exported
    end
    function M.note(log) log[#log + 1] = $ end
    return setmetatable(M, { __call = function() return $ end })]]
  local M, signal, log = hot.require(name), rt.signal(), {}
  local stored, made = M.version, {}
  signal:connect(M.note)
  for version = 2, 4 do
    made[#made + 1] = { M.make() }
    edit(version)
    t.equal(hot.reload(name), true)
    signal:fire(log)
    for _, things in ipairs(made) do
      local own, bat, hidden, exported = table.unpack(things)
      t.equal({ own:version(), bat:version(), hidden:version(), exported() }, { version, version, version, version })
      assert(getmetatable(own) == M and getmetatable(bat) == M.Bat and exported == M.exported)
    end
    t.equal({ stored(), M() }, { version, version })
  end
  t.equal(log, { 2, 3, 4 })
  assert(rawequal(require(name), M) and rawequal(hot.require(name), M) and stored == M.version)
end)

t.case("a kept table is left alone", function()
  local name, edit = module_file "return { kept = hot.keep('state', { v = $ }), v = $ }"
  local M = hot.require(name)
  edit "2"
  hot.reload(name)
  t.equal(M, { kept = { v = 1 }, v = 2 })
end)

t.case("what a top level starts outlives the caller of hot.require", function()
  local name, edit = module_file "local M = { sum = 0 }; rt.every(1, function() M.sum = M.sum + $ end); return M"
  rt.spawn(function() hot.require(name); rt.wait(9) end):kill()
  rt.wait(1.5)
  edit "10"
  hot.reload(name)
  rt.wait(1)
  t.equal(require(name).sum, 11)
end)

t.case("a file that dofile ran is reloaded by its path, and so is the file that ran it", function()
  local _, edit, path = module_file "local M = { v = $ }; function M.get() return M.v end; return M"
  local outer = "local inner = dofile %q; return { inner = inner, twice = inner.v * 2, w = $ }"
  local name, edit_outer = module_file(outer:format(path))
  local alone, M = dofile(path), require(name)
  local inner = M.inner
  edit "2"
  t.equal({ hot.reload(path) }, { true })
  edit_outer "3"
  t.equal({ hot.reload(name) }, { true })
  t.equal({ alone.get(), inner.get(), M.inner == inner, M.twice, M.w }, { 2, 2, true, 4, 3 })
  write(path, "\xEF\xBB\xBF#!/usr/bin/env corort\r\nlocal M = { v = 5 }\r\nfunction M.get() return M.v end\r\nreturn M")
  t.equal({ hot.reload(path), alone.get(), M.twice }, { true, 5, 10 })
  os.remove(path)
  t.contains(select(2, hot.reload(path)), "cannot read")
end)

t.case("each sandbox of a file is brought up to date by itself", function()
  local text = "local step = 1 hp = 10 function make() return function() hp = hp - 1 return hp end end"
  hot.read_with(function(path) return path == "pak/foe.lua" and text or nil end)
  local foes = {}
  for i = 1, 2 do
    foes[i] = {}
    load(text, "@pak/foe.lua", "t", foes[i])()
    foes[i].hit = foes[i].make()
  end
  foes[1].hit()
  text = text:gsub("10", "20"):gsub("hp %- 1", "hp - step step = step + 1")
  t.equal({ hot.reload "pak/foe.lua" }, { true })
  t.equal({ foes[1].hit(), foes[1].hit(), foes[2].hit(), _G.hp == nil }, { 8, 6, 19, true })
end)

t.case("a file that the game loads with a header is not reloaded without it", function()
  local _, _, path = module_file ""
  local text, reports = "return function() return self .. 1 end", {}
  write(path, text)
  local get = assert(load("local self = ... " .. text, "@" .. path)) "orc"
  rt.on_error(function(report) reports[#reports + 1] = report.error end)
  local _ <close> = hot.watch(1)
  rt.wait(5)
  t.equal({ get(), reports }, { "orc1", {} })
  text = text:gsub("1", "2")
  write(path, text)
  rt.wait(5)
  rt.on_error(nil)
  t.contains(reports[1], "was not reloaded", "hot.read_with")
  hot.read_with(function(name) return name == path and "local self = ... " .. text or nil end)
  t.equal({ hot.reload(path), get() }, { true, "orc2" })
end)

t.case("a text that the game has kept from before an edit is still taken for its file", function()
  local _, _, path = module_file ""
  local text, gets = "return function() return 1 end", {}
  write(path, text)
  for version = 2, 3 do
    gets[#gets + 1] = assert(load(text, "@" .. path))()
    write(path, (text:gsub("1", version)))
    t.equal({ hot.reload(path) }, { true })
  end
  t.equal({ gets[1](), gets[2]() }, { 3, 3 })
end)

t.case("a module whose loader is a function around its file", function()
  local text = "v = 1 function get() return v end"
  package.preload.wrapped = function()
    local sandbox = {}
    assert(load(text, "@pak/wrapped.lua", "t", sandbox))()
    return sandbox
  end
  local M, user = require "wrapped", require((module_file "return { v = require('wrapped').v }"))
  text = text:gsub("1", "2")
  t.equal({ hot.reload "wrapped", M.get(), user.v, require "wrapped" == M }, { true, 2, 2, true })
  text = "v = = 3"
  t.contains(select(2, hot.reload "wrapped"), "wrapped.lua:1:")
end)

t.case("two modules keep different tables under one key", function()
  local source = "return { kept = hot.keep('state', {}) }"
  assert(hot.require((module_file(source))).kept ~= hot.require((module_file(source))).kept)
end)

t.case("a table of the game's that a module points to is not taken for its own", function()
  local world = { { hp = 1 }, { hp = 2 } }
  package.loaded.hot_world = world
  local name, edit = module_file [[
    local target = require("hot_world")[$]
    function target.hit() end
    return { target = target }]]
  local M = hot.require(name)
  edit "2"
  hot.reload(name)
  t.equal({ world[1].hp, world[2].hp, M.target == world[2] }, { 1, 2, true })
end)

t.case("where the top level has put its table, the lasting one is found", function()
  local registry = {}
  package.loaded.hot_registry = registry
  local name = module_file "local M = {}; require('hot_registry').class = M; return M"
  local M = hot.require(name)
  hot.reload(name)
  assert(rawequal(registry.class, M))
end)

t.case("jobs see the new code, and portable objects stay portable", function()
  local name, edit = module_file [[
    local M, Point, kept = {}, rt.portable(..., {}), hot.keep("state", { bonus = 0 })
    Point.__index = Point
    function Point:version() return $ end
    function M.point() return setmetatable({}, Point) end
    function M.version() return $ + kept.bonus end
    return M]]
  local M = hot.require(name)
  local stored, point = M.version, M.point()
  local function look(object) return require(name).version(), object:version() end
  for version = 1, 3 do
    t.equal({ on_worker(stored), on_worker(look, point) }, { version, version, version })
    edit((version + 1) .. " end; error 'late'; local function _() return 0")
    t.equal(hot.reload(name), nil)
    t.equal({ on_worker(stored), on_worker(look, point) }, { version, version, version })
    edit(version + 1)
    assert(hot.reload(name))
  end
end)

t.case("a job runs the wrapper of a function that was reloaded, and nothing keeps it once it is removed", function()
  local name, edit = module_file(VERSION)
  local wrapper_name, edit_wrapper = module_file(([[
    local M = require "%s"
    local version = M.version
    --[=[$]=] ]]):format(name))
  edit_wrapper "]=] function M.version() return version() + 100 end --[=["
  local M = require(name)
  require(wrapper_name)
  edit(2)
  assert(hot.reload(name))
  t.equal(on_worker(M.version), 102)
  edit_wrapper ""
  t.equal({ hot.reload(wrapper_name) }, { true })
  t.equal(on_worker(M.version), 2)
end)

t.case("the watcher waits for an editor to finish", function()
  local name, edit, path = module_file(VERSION)
  local M, seen, reports = hot.require(name), {}, {}
  rt.on_error(function(report) reports[#reports + 1] = report.error end)
  hot.reloaded:connect(function(which) seen[#seen + 1] = which == name and M.version() end)
  hot.watch(1)
  local _ <close> = hot.watch(1)
  rt.wait(0.5)
  for _, save in ipairs {
    function() write(path, ""); rt.wait(4); edit "2" end,
    function() write(path, "local M ="); rt.wait(1); edit "3" end,
    function() os.rename(path, path .. "~"); rt.wait(4); edit "4"; os.remove(path .. "~") end,
    function() edit "5"; rt.wait(1); edit "6" end,
    function() edit "6" end,
    function() edit "+" end,
    function() edit "7" end,
  } do
    save()
    rt.wait(5)
  end
  rt.on_error(nil)
  t.equal({ seen, #reports }, { { 2, 3, 4, 6, 7 }, 1 })
  t.contains(reports[1], "was not reloaded", ".lua:1:")
end)

t.case("a durable task that is edited while it waits goes on from the same wait", function()
  local durable = require "corort.durable"
  local name, edit = module_file [[
    local M, reward = { log = hot.keep("log", {}) }, nil
    require("corort.durable").define("errand", function(run)
      local promised = reward()
      run:step("set out", table.insert, M.log, "set out")
      run:wait("travel", 3)
      run:step("pay", table.insert, M.log, promised)
    end)
    local amount = $
    function reward() return amount end
    return M]]
  local M, began = hot.require(name), rt.time()
  local errand = durable.start "errand"
  rt.wait(1)
  edit "2"
  assert(hot.reload(name))
  rt.wait(1)
  edit "error 'broken'"
  t.equal(hot.reload(name), nil)
  rt.wait(errand)
  t.near(rt.time() - began, 3)
  rt.wait(durable.start "errand")
  t.equal(M.log, { "set out", 2, "set out", 2 })
end)

t.case("a durable task's step goes on through a reload, and a failed task tries again", function()
  local durable = require "corort.durable"
  local name, edit = module_file [[
    local log, durable = require("harness").log, require "corort.durable"
    durable.define("talk", function(run)
      if $ == 2 then run:step("bow", log, "bow") end
      run:step("talk", function() log "hello"; rt.wait(2); log("bye" .. $) end)
      run:step("leave", log, "leave")
    end)
    local M = { pay = function() assert($ == 2, "broke"); log "paid" end }
    durable.define("shop", function(run) run:step("pay", M.pay) end)]]
  require(name)
  local talk = durable.start "talk"
  durable.start "shop"
  rt.wait(1)
  t.reported "broke"
  edit "2"
  t.equal({ hot.reload(name) }, { true })
  rt.wait(talk)
  t.logged "hello paid bye2 bow leave"
end)

t.case("a restore undoes a reload, and the watcher does it again", "--rewindable", function()
  local name, edit = module_file(VERSION)
  local stored = hot.require(name).version
  local _ <close> = hot.watch(1)
  local id, again = assert(rt.snapshot())
  t.equal(stored(), 1)
  edit "2"
  t.equal({ rt.wait(rt.timeout(5, hot.reloaded)) }, { true, name })
  t.equal(stored(), 2)
  if not again then assert(rt.restore(id, true)) end
end)

t.case("the watchdog stops a top level that never ends", "--watchdog=0.2", function()
  local name, edit = module_file "local M = { get = function() return 1 end }; while $ == 2 do end; return M"
  local M = hot.require(name)
  rt.on_error(function() end)
  edit "2"
  t.contains(select(2, hot.reload(name)), "watchdog")
  assert(require(name) == M and M.get() == 1)
  edit "3"
  t.equal(hot.reload(name), true)
  rt.wait(0.1)
end)

t.case("mistakes are named", function()
  t.raises("needs a module's name", hot.require, 1)
  t.raises("needs a module's name", hot.reload)
  t.raises("not found", hot.require, "no_such_module")
  t.raises("no option 'forse'", hot.reload, "m", { forse = true })
  t.raises("must be a table", hot.reload, "m", true)
  t.raises("needs a function", hot.read_with, "pak")
  t.contains(select(2, hot.reload "no_such_module"), "no module or file")
  t.contains(require((module_file "return select(2, hot.reload((...)))")), "while a file is being loaded")
  t.raises("requires itself", hot.require, (module_file "return hot.require(...)"))
  t.raises("needs a table", hot.keep, "key", 1)
  t.raises("needs a number of seconds", hot.watch, -1)
end)
