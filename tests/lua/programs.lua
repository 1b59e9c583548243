-- Random programs that wait in every kind of place, and random edits of them, for the tests of hot reload.
--
-- A program is a module whose `main` takes a world, or a script that takes one. All its variables hold integers, so
-- that any statement fits wherever its names are in scope. A statement is a list of texts and blocks, and a block is a
-- list of statements.
local programs = {}

local random = math.random
local HAS_VARARG_TABLES = load "return function(...args) end" ~= nil

local function pick(list) return list[random(#list)] end

-- A scope is a table of names that can be read, with a list of those that can be assigned. `depth` limits the nesting,
-- `callable` is the number of functions that may be called, and `is_own` is set in a script's own coroutine.
local function inside(scope, changes)
  local inner = { names = { table.unpack(scope.names) }, writable = { table.unpack(scope.writable) } }
  for key, value in pairs(changes or {}) do inner[key] = value end
  return setmetatable(inner, { __index = scope })
end

local function with(scope, name)
  local inner = inside(scope)
  table.insert(inner.names, name)
  if name:find "^v" then table.insert(inner.writable, name) end
  return inner
end

local function new_name() return "v" .. pick { "a", "b", "c", "d", "e", "f", "g", "h" } end

local function value(scope)
  local kind = random(6)
  if kind == 1 then return tostring(random(9)) end
  if kind == 2 then return ("(%s + %s) %% 97"):format(pick(scope.names), value(scope)) end
  if kind == 3 and scope.varargs then return pick(scope.varargs) end
  return pick(scope.names)
end

local function waiting_value(scope)
  if scope.is_own then return "(coroutine.yield(" .. value(scope) .. "))" end
  if scope.callable > 0 and random(3) == 1 then
    return ("(%s%s, %s))"):format(scope.calls[random(scope.callable)], value(scope), value(scope))
  end
  return pick { "(rt.wait(w.tick))", "(w.pause(" .. value(scope) .. "))", "(w.box:recv())", "(w.lazy(2))" }
end

local function wait(scope)
  if scope.is_own or random(3) == 1 then return waiting_value(scope):sub(2, -2) end
  return pick { "rt.wait()", "rt.wait(rt.frames(2))", "coroutine.yield()", "rt.wait(0.04)", "rt.wait(w.tick)" }
end

-- In a template, $v is a value, $w a value that takes a wait, $W a wait, and $s a string. $r is a name to read, $a one
-- to assign to, and $n one to declare. $B is a block, $F the body of a function, and $O that of a coroutine. A name in
-- brackets after one of those three is in scope in it.
local SIMPLE = {
  "$W", "$W", "$W", "$W", "w.out($s, $v)", "w.out($s, $v)", "w.out($s, $v, $w)", "$a = $v", "$a = ($a + 1) % 97",
  "local $n = $v", "local $n = 3", "local $n = $w", "$a = $w", "$a, $a = $v, $w", "w.out($v + $w, $w)",
  "w.out(table.unpack { $v, $w, $v })", "w.out(#{ x = $v, $w, y = $w, $v })", "w.out($s .. $v .. $w)",
  "w.out($v > 4 and $w or $v)", "w:tell($v, $w)", "if $v % 11 == 0 then return $w end",
  "if $v % 11 == 1 then return w.pause($v) end", "w.out(w.lazy[ $v ])", "w.out(w.lazy + $v)",
  "$a = w.lazy[ $v ]", "w.lazy[ $v ] = $v", "$a, w.lazy[1], $a = $v, $v, #w.lazy",
  "w.out($v, w.lazy < $v, { $v } and 1)", "if $v > 4 and w.lazy < $v then $W end",
  "w.out($s .. $v .. w.lazy .. $v)", "w.out(w.lazy:method($v))", "w.out(#{ $v, x = w.lazy[ $v ], w.lazy + $v })",
  "total = (total + $v) % 1000", "w.out(total)",
}
local NESTED = {
  "if $v % 2 == 0 then $B else $B end", "if $w > 2 then $B end", "do $B end",
  "for i = 1, 2 do $B[i] end", "for j = 1, 2 do $B[j] end", "for _, k in ipairs { 4, $v } do $B[k] end",
  -- Lua 5.4.4 itself may fail to close a loop's value at a `break`, so the loop that has one has no `break`.
  "for k in w.steps(3) do $B[k] if k > 1 then break end end", "for k in w.closing_steps(2) do $B[k] end",
  "do local n = 0 while n < 2 do n = n + 1 $B[n] end end", "do local n = 0 repeat n = n + 1 $B[n] until n >= 2 end",
  "do local n = 0 ::again:: n = n + 1 do $B[n] end if n < 2 then goto again end end",
  "for i = 1, 2 do if i == $v then goto continue end do $B[i] end ::continue:: end",
  "w.out(pcall(function() $F end))", "w.out(pcall(function() $F error($r, 0) end))",
  "w.out(xpcall(function() $F error($r, 0) end, function(x) return x + $r end))",
  "do local _ <close> = w.closer(function() w.out($s, $r) end) $B end",
  "do local _ <close> = w.closer(function() $F end) $B end",
  "do local function g(p) $F[p] end g($v) $B g($v) end",
  "do local function bump() $a = ($a + 1) % 97 end bump() $B bump() end",
  "w.out(setmetatable({}, { __index = function(_, p) $F[p] return p end })[ $v ])",
  "for k in function(_, p) $F[p] if p < 2 then return p + 1 end end, nil, 0 do $B[k] end",
}
local OF_TASKS = {
  "w.out(rt.wait(rt.race { function() $F end, 0.1 }))", "rt.wait(rt.all { function() $F end, function() $F end })",
  "w.out(rt.wait(rt.timeout(0.08, function() $F end)))", "rt.spawn(function() $F end)",
  "do local co = coroutine.wrap(function() $O return end) while co(1) ~= nil and w.more(co) do $B end end",
}

local block

local function statement(scope, template)
  local parts, after, label = {}, scope, tostring(random(1e6))
  local text = template:gsub("again", "%0" .. label):gsub("continue", "%0" .. label)
  local fills = { v = value, w = waiting_value, W = wait }
  function fills.r() return pick(scope.names) end
  function fills.a() return pick(scope.writable) end
  function fills.s() return "'" .. pick { "x", "y", "z" } .. random(3) .. "'" end
  function fills.n()
    local name = new_name()
    after = with(scope, name)
    return name
  end
  for before, kind, name in (text .. "$."):gmatch "([^$]*)%$(.)%[?(%l?)%]?" do
    table.insert(parts, before)
    if fills[kind] then table.insert(parts, fills[kind](scope)) end
    if kind:find "[BFO]" then
      local inner = inside(scope, { depth = scope.depth - 1 })
      if kind ~= "B" then inner.varargs, inner.is_own = false, scope.is_own or kind == "O" end
      table.insert(parts, block(name ~= "" and with(inner, name) or inner))
    end
  end
  parts.declares = after ~= scope
  return parts, after
end

local function any_statement(scope)
  local kind = scope.depth > 0 and random(10) or 10
  local template = pick(kind <= 3 and NESTED or kind == 4 and not scope.is_own and OF_TASKS or SIMPLE)
  return statement(scope, template)
end

-- `scopes` has the scope before each statement, and the one at the end.
function block(scope)
  local statements = { scopes = { scope } }
  for i = 1, random(2, 4) do statements[i], statements.scopes[i + 1] = any_statement(statements.scopes[i]) end
  return statements
end

function programs.new(is_script)
  local program, calls = { "local M, total, w = {}, 0, nil\n" }, {}
  local function add(head, varargs, tail)
    local scope = { names = { "va", "vb" }, writable = { "va", "vb" }, depth = 2, calls = calls, callable = #calls }
    scope.varargs = varargs
    table.move({ head, block(scope), tail or "return va end\n" }, 1, 3, #program + 1, program)
  end
  for i = 1, 2 do
    local kind, plain = random(HAS_VARARG_TABLES and 6 or 4), { "select('#', ...)", "(...)" }
    if kind == 1 then add("local function f" .. i .. "(va, vb)") end
    if kind == 2 then add("function M.f" .. i .. "(va, vb)") end
    if kind == 3 then add("function M:f" .. i .. "(va, vb)") end
    if kind == 4 then add("function M.f" .. i .. "(va, ...) local vb = ...", plain) end
    if kind == 5 then add("function M.f" .. i .. "(va, ...rest) local vb = ...", { "rest.n", "rest[1]", "(...)" }) end
    if kind == 6 then add("function M.f" .. i .. "(va, ...rest) local vb = #rest", { "#rest", "(...)" }) end
    calls[i] = (kind == 1 and "f" or kind == 3 and "M:f" or "M.f") .. i .. "("
  end
  if is_script then
    add("w = ... local va, vb = 1, 2 rt.wait()", false, "")
    add("while true do", false, "rt.wait() end")
  else
    add("function M.main(world) w, total = world, 0 local va, vb = 1, 2", false, "return va end return M")
  end
  return program
end

-- Returns the text of a program. With `touches`, a call of w.touch() comes before each statement that an edit has
-- changed. With `gap`, that text comes before some of the statements.
function programs.text(program, touches, gap)
  local pieces = {}
  local function add(parts)
    for _, part in ipairs(parts) do
      if type(part) == "string" then table.insert(pieces, part) end
      for _, inner in ipairs(type(part) == "table" and part or {}) do
        table.insert(pieces, (gap and random(2) == 1 and gap or "") .. "\n")
        if touches and inner.is_edited then table.insert(pieces, "w.touch() ") end
        add(inner)
        table.insert(pieces, ";\n")
      end
    end
  end
  add(program)
  return (table.concat(pieces):gsub("%f[%w]v%a%f[%W]", program.names or {}))
end

local function blocks_of(parts, found)
  for _, part in ipairs(parts) do
    if type(part) == "table" then
      table.insert(found, part)
      for _, inner in ipairs(part) do blocks_of(inner, found) end
    end
  end
  return found
end

local function insert(statements, at, new)
  table.insert(statements.scopes, at, statements.scopes[at])
  table.insert(statements, at, new)
  return new
end

-- Each edit gets a block and a position in it. One that marks no statement as edited never changes the output.
programs.edits = {
  insert = function(statements, at) insert(statements, at, (any_statement(statements.scopes[at]))).is_edited = true end,
  delete = function(statements, at)
    if not statements[at].declares then statements[at] = { is_edited = true } end
  end,
  number = function(statements, at)
    local parts = statements[at]
    for i, part in ipairs(parts) do
      if type(part) == "string" and not part:find "again" and not part:find "continue" then
        parts[i] = part:gsub("%f[%w]%d%f[%W]", function(digit) return tostring(digit % 9 + 1) end)
      end
    end
    parts.is_edited = true
  end,
  locals = function(statements, at)
    insert(statements, at, { ("local pad = 7 "):rep(random(12)) })
  end,
  constant = function(statements, at)
    local name = "c" .. random(1e6)
    local head = pick { "local %s = 41", "local function %s() return va end" }
    insert(statements, random(at, #statements), { ("w.out(w.value_of(%s))"):format(name), is_edited = true })
    insert(statements, at, { head:format(name), declares = true })
  end,
  wrap = function(statements, at)
    local inner = { statements[at], scopes = { statements.scopes[at], statements.scopes[at] } }
    if inner[1].declares then return end
    statements[at] = { pick { "if w then", "do", "if not w then else" }, inner, "end" }
  end,
  rename = function(_, _, program)
    program.names = program.names or {}
    program.names[new_name()] = "r" .. random(1e6)
  end,
}

-- These may make a program that fails or does not compile, and say nothing of when they first matter.
programs.wild_edits = {
  swap = function(statements, at, program)
    local others = pick(blocks_of(program, {}))
    local other = random(#others)
    if not blocks_of(statements[at], {})[1] and not blocks_of(others[other], {})[1] then
      statements[at], others[other] = others[other], statements[at]
    end
  end,
  nest = function(statements, at)
    local outer = statement(statements.scopes[at], pick(NESTED))
    insert(pick(blocks_of(outer, {})), 1, statements[at])
    statements[at] = outer
  end,
  unnest = function(statements, at)
    local inner = blocks_of(statements[at], {})[1]
    if inner then statements[at] = { "do", inner, "end" } end
  end,
}

function programs.edit(program, edit)
  local statements = pick(blocks_of(program, {}))
  edit(statements, random(#statements), program)
end

return programs
