-- Hot reload on generated games of several files. CORORT_TEST_SEEDS sets how many, and CORORT_TEST_SEED the first.
local rt = require "corort"
local hot = require "corort.hot"
local t = require "harness"
local e = require "editing"

local FIRST, COUNT = tonumber(os.getenv "CORORT_TEST_SEED" or 1), tonumber(os.getenv "CORORT_TEST_SEEDS" or t.big(40))
local FILES, FRAMES = 4, 10

-- The pieces of a top level. @ is the piece's own name, $ a number that an edit may change, and GAME a global table.
-- `M` is the file's table, and `Up` that of an earlier file. Each table that others write to is in PRELUDE. A piece
-- that reads what others have written there requires all the earlier files, where it has READS.
local PRELUDE = [[
local M, count = { list = {}, index = {}, hit = rt.signal(), total = 0, Class = {} }, 0
M.Class.__index = M.Class
function M.price() return 1 end
function M.count() return count end
function M.add(item) count = count + 1 M.list[#M.list + 1], M.index[item.name] = item, item return item end
]]
local PIECES = {
  "M.@ = $",
  "M.@ = { hp = $, tags = { 'a$', 'b' }, at = { $, 0 } }",
  "local @ = $ function M.@() @ = @ + 1 return @ end",
  "local @ = { n = $ } function M.@() return @.n end",
  "M.@ = { { name = 'x', v = $ }, { name = 'y$', v = 1 }, { $ } }",
  "M.@ = {} for i = 1, $ do M.@[i] = { i = i, owner = M, before = M.@[i - 1] } end",
  "M.@ = { {}, {}, {}, {}, {} } M.@.chosen = M.@[$]",
  "local @ = { ON = {}, OFF = {} } M.@ = { [@.ON] = $, [@.OFF] = 0, states = @ }",
  "M.@ = { [1] = 'a', [$ + 1] = 'b', [9] = { $ } }",
  "M.@ = setmetatable({ v = $ }, Up.Class)",
  "M.@ = setmetatable({}, { __index = { v = $ } })",
  "function Up.Class:@() return $ end",
  "READS M.@ = {} for key, value in pairs(Up.Class) do M.@[key] = value end",
  "local @ = Up.price function Up.price() return (@() * 3 + $) % 1000 end",
  "Up.add { name = '@', v = $ }",
  "M.@ = Up.add { name = '@' } M.@.v = $",
  "for i = 1, $ do Up.add { name = '@' .. i } end",
  "table.insert(Up.list, '@$')",
  "Up.total = Up.total + $",
  "READS M.@ = Up.price() + $",
  "READS M.@ = #Up.list + Up.count()",
  "GAME.@ = { v = $ }",
  "GAME.shared = GAME.shared or {} GAME.shared.@ = $",
  "GAME.order = (GAME.order or '') .. '@$'",
  "local @ = { n = 0 } M.@ = @ @.timer = rt.every($ / 60, function() @.n = @.n + 1 end)",
  "local @ = 0 function M.@() return @ end Up.hit:connect(function(n) @ = @ + n * $ end)",
  "M.@ = { n = 0 } rt.spawn(function(self) while true do rt.wait() self.n = self.n + $ end end, M.@)",
  "M.@ = coroutine.wrap(function() local n = 0 while true do n = n + $ coroutine.yield(n) end end)",
  "M.@ = { rt.semaphore(2), rt.promise(), rt.buffer($), rt.channel() }",
  "M.@ = select(2, pcall(error, { code = $ }))",
}
-- The game's past decides what these make, so they are only for reloads that are to change nothing.
local CHANCY_PIECES = {
  "M.@ = {} for i = 1, math.random(5) do M.@[i] = { x = math.random(99) } end",
  "M.@ = { { 1 }, { 2 }, { 3 } } table.insert(M.@, math.random(3), table.remove(M.@))",
  "for i = 1, math.random(3) do Up.add { name = '@' .. math.random(99) } end",
  "M.@ = { n = 0 } for i = 1, math.random(3) do rt.after(math.random(9) / 60, function() M.@.n = i end) end",
  "M.@ = { state = 'new' } rt.spawn(function() M.@.state, Up.total = math.random(99), Up.total + 1 end)",
  "M.@ = { x = 5 } rt.tween(M.@, 0.05, { x = 9 }, { from = { x = 0 }, delay = 0.05 })",
  "rt.spawn(Up.add, { name = '@' })",
}

-- This leaves math.random to the game.
local function generator(seed)
  return function(n)
    seed = seed * 6364136223846793005 + 1442695040888963407
    return (seed >> 33) % n + 1
  end
end

local function new_piece(draw, pieces)
  local name = "p" .. draw(1000000)
  return { name = name, form = pieces[draw(#pieces)], number = draw(5) }
end

local function new_program(draw, pieces)
  local program = {}
  for i = 1, FILES do
    program[i] = { up = i > 1 and draw(i - 1) }
    for j = 1, draw(6) do program[i][j] = new_piece(draw, pieces) end
  end
  return program
end

local function text_of(program, i, game)
  local up = program[i].up and ("require '%s_%d'"):format(game, program[i].up) or "M"
  local lines = { PRELUDE, "local Up = " .. up }
  for _, piece in ipairs(program[i]) do
    local text = piece.form:gsub("READS", ("for i = 1, %d do require('GAME_' .. i) end"):format(i - 1))
    lines[#lines + 1] = text:gsub("[@$]", { ["@"] = piece.name, ["$"] = piece.number }):gsub("GAME", game)
  end
  return table.concat(lines, "\n") .. "\nreturn M"
end

local function sorted_keys(value)
  local keys, order = {}, {}
  for key, inner in next, value do
    keys[#keys + 1], order[key] = key, type(key) == "table" and "~" .. tostring(inner) or tostring(key)
  end
  table.sort(keys, function(a, b) return order[a] < order[b] end)
  return keys
end

-- Lists all that the game can see. Each object keeps its number for the whole game, so a lost identity shows.
local function describe(value, path, numbers, seen, lines)
  local kind = type(value)
  if kind == "number" or kind == "string" or kind == "boolean" then
    lines[#lines + 1] = path .. " = " .. tostring(value)
    return
  end
  if not numbers[value] then numbers[value], numbers.last = numbers.last + 1, numbers.last + 1 end
  lines[#lines + 1] = ("%s is %s %d"):format(path, kind, numbers[value])
  if seen[value] then return end
  seen[value] = true
  if kind == "function" and not path:find "add$" then lines[#lines + 1] = path .. "() = " .. value() end
  if kind ~= "table" or value.acquire then return end
  for _, key in ipairs(sorted_keys(value)) do
    describe(value[key], path .. "." .. (type(key) == "table" and "?" or key), numbers, seen, lines)
  end
  if getmetatable(value) then describe(getmetatable(value), path .. ":meta", numbers, seen, lines) end
end

local function meddle(draw, M)
  local keys = sorted_keys(M)
  local key, choice = keys[draw(#keys)], draw(6)
  local value = M[key]
  if choice == 1 then M.add { name = "game" .. draw(99) } end
  if choice == 2 then table.remove(M.list, 1) end
  if choice == 3 then M.hit:fire(draw(9)) end
  if choice == 4 and type(value) == "number" then M[key] = value + 100 end
  if choice > 4 and type(value) == "table" and key:find "^p" then value.v, value.hp = draw(99), nil end
end

local games = 0

-- Plays a program, and calls `interfere(frame, reload)` before each frame. With `is_gradual`, a file is required in
-- each of the first frames, so that the game has meddled with what it finds.
local function play(program, seed, is_gradual, interfere)
  games = games + 1
  local game, draw, lines, numbers = "game" .. games, generator(seed), {}, { last = 0 }
  local state = { global = {} }
  _G[game] = state.global
  math.randomseed(seed)
  local function reload(i, options)
    e.files { [game .. "_" .. i] = text_of(program, i, game) }
    local ok, text = hot.reload(game .. "_" .. i, options)
    if not ok or text then lines[#lines + 1] = text end
  end
  local scope = rt.scope()
  rt.wait(scope:spawn(function()
    for frame = 1, FRAMES do
      for i = #state + 1, is_gradual and math.min(frame, FILES) or FILES do
        state[i] = e.module(game .. "_" .. i, text_of(program, i, game))
      end
      if interfere then interfere(frame, reload) end
      describe(state, "frame" .. frame, numbers, {}, lines)
      for _ = 1, 3 do meddle(draw, state[draw(#state)]) end
      rt.wait()
    end
  end))
  scope:kill()
  lines[#lines + 1] = math.random(1 << 40)
  return lines
end

local function compare(expected, actual, seed, program, edit)
  for i = 1, math.max(#expected, #actual) do
    if expected[i] ~= actual[i] then
      local texts = {}
      for file = 1, FILES do texts[file] = text_of(program, file, "GAME"):sub(#PRELUDE + 2) end
      local form = "seed %d: expected %s, got %s\n%s\n\n%s"
      error(form:format(seed, expected[i], actual[i], edit or "", table.concat(texts, "\n\n")), 0)
    end
  end
end

t.case("a forced reload of any unchanged file, at any frame, changes nothing", function()
  local pieces = table.move(PIECES, 1, #PIECES, #CHANCY_PIECES + 1, { table.unpack(CHANCY_PIECES) })
  for seed = FIRST, FIRST + COUNT - 1 do
    local draw, is_gradual = generator(seed), seed % 2 == 0
    local program = new_program(draw, pieces)
    compare(play(program, seed, is_gradual), play(program, seed, is_gradual, function(frame, reload)
      local i = draw(math.min(frame, FILES))
      -- A forced top level reads the game as it is now, so one that reads others' data would rightly change.
      if not text_of(program, i, "GAME"):find("require(", 1, true) then reload(i, { force = true }) end
    end), seed, program)
  end
end)

t.case("edits before the start, and the same edits by reloads, give the same game", function()
  for seed = FIRST, FIRST + COUNT - 1 do
    local draw, edits = generator(seed), {}
    local program = new_program(draw, PIECES)
    local reloaded = play(program, seed, false, function(frame, reload)
      for _ = 1, frame == 1 and draw(4) or 0 do
        local i, choice = draw(FILES), draw(3)
        local file, at = program[i], draw(math.max(#program[i], 1))
        local before = file[at] and ("%s %s %d"):format(file[at].name, file[at].form, file[at].number)
        if choice == 1 or not file[at] then
          table.insert(file, at, new_piece(draw, PIECES))
          edits[#edits + 1] = ("file %d: added %s"):format(i, file[at].name)
        elseif choice == 2 then
          table.remove(file, at)
          edits[#edits + 1] = ("file %d: removed %s"):format(i, before)
        else
          file[at].number = file[at].number % 5 + 1
          edits[#edits + 1] = ("file %d: changed %s"):format(i, before)
        end
        reload(i)
      end
    end)
    compare(play(program, seed, false), reloaded, seed, program, table.concat(edits, "\n"))
  end
end)
