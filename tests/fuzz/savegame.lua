-- The game whose save savegame.c alters. It is given the version of its module, and returns its main function.
local version = ...

local TEXT = [[
  local rt = require "corort"
  local M, STEP = { list = { { id = "a", v = @ } }, box = { x = 0, y = { 0 } }, bell = rt.signal(), n = 0 }, @
  local queue, promise, permits = rt.channel(1), rt.promise(), rt.semaphore(1)
  local Vector = rt.portable("Vector", {}, { pack = next, unpack = function(x) return { x } end })
  local lazy = setmetatable({}, { __index = function() return rt.wait(0.2) end, __concat = function() rt.wait() end })
  local function pause(...) local _ <close> = rt.scope() rt.wait(rt.frames(2)) return ... end
  function M.start()
    local weak, kept = setmetatable({ [M] = rt.buffer "ab" }, { __mode = "k" }), setmetatable({ 1 }, Vector)
    rt.spawn(function() for i = 1, 99 do M.n = #{ pause(i, weak, kept) } + i * STEP + @ end end)
    rt.spawn(function() for word in ("a b c"):gmatch "%a" do xpcall(function() M.n = lazy[word] + @ end, print) end end)
    rt.spawn({ segment = "fixed" }, function() for key in pairs(M) do M.last = key .. lazy end end)
    rt.spawn(function() local _ <close> = permits:acquire() queue:send(1) queue:send(2) end)
    rt.spawn(function() rt.finally(error) permits:acquire() end)
    rt.spawn(rt.wait, rt.race { M.bell, promise, rt.timeout(0.3, rt.when(function() return M.n < 0 end)) })
    rt.defer({ segment = "lazy" }, coroutine.wrap(function() coroutine.yield() end))
    local slow = rt.group "slow"
    slow:hold(0.5)
    slow:tween(M.box, 0.3, { x = 1, y = { 2 } }, { ease = "in_quad", loops = 2, overwrite = true })
    slow:shake(M.box, 0.3, { x = 1 })
    slow:spring({ x = 0 }, { x = 1 })
    slow:sequence { { steps = { { { x = 0 }, 0.1, { x = 1 } }, os.clock }, loops = 2, delay = 0.01 } }
    M.failed, M.heard = rt.spawn(error, { 1 }), M.bell:listen()
    M.bell:connect(function() promise:resolve(queue:try_recv()) end)
    rt.wait(rt.all { 0.15, rt.after(0.2, M.bell.fire, M.bell) })
  end
  M.timer = rt.every(0.1, function() M.n = M.n + @ end)
  return M]]

for _, name in ipairs { "io", "os", "dofile", "loadfile" } do _G[name], package.loaded[name] = nil, nil end
package.loadlib, package.path, package.cpath = nil, "", "" -- luacheck: ignore 122
function _G.print() end
package.preload.game = load(TEXT:gsub("@", version + 1), "@game.lua")
return load "require('game').start()"
