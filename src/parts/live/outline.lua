-- The outline of a file's code: the tree of its functions, and for each its locals, and its calls and assignments as
-- text. It comes from one pass over the instructions, which keeps an expression for each register.
--
--     local door = find("door")      the local "door", set to   find("door")
--     rt.wait(door.opened)           the call                   rt.wait(door.opened)
--     door.uses = door.uses + 1      the assignment             door.uses=(door.uses ADDI 128)
--
-- The texts are only compared, and never shown.
---@type corort, corort.Tools, corort.LiveTools
local _, tools, live = ...
local _ENV = tools.require "live.standard"

---What a register holds.
---@class corort.Expression
---@field text string
---@field pc integer Where it was made.
---@field is_spent boolean? An instruction has used it, so its register is free.
---@field is_literal boolean?
---@field value any
---@field child corort.Function? The function, if it is a closure.
---@field is_table boolean? It is a constructor.
---@field items integer? For a constructor: how many list items it has.
---@field fields integer? For a constructor: how many other fields it has.
---@field label string? For a constructor: its first string or id, which tells it from its siblings.
---@field holder corort.Expression? The constructor or call that it went into, under the name `name`.
---@field name string? What it was assigned or passed to.

---@class corort.Local: corort.Item
---@field name string
---@field start integer
---@field stop integer
---@field index integer
---@field register integer
---@field owner corort.Function
---@field first corort.Expression? What its declaration sets it to.
---@field origin string The text of that or, for a parameter or a loop, of what else gives it its value.
---@field uses table<string, integer> How often each kind of instruction uses it, and each function, by its name.
---@field used_at integer? The first use of it in its own function.
---@field assigned_at integer? The first assignment to it in its own function.
---@field captured table<corort.Function, integer>? The inner functions that use it, with their upvalue for it.
---@field closable boolean?
---@field loop corort.Local? For the hidden state and the variables of a `for`: the first of those.

---Something that a function does. Only calls and assignments have an effect; the rest help to tell calls apart.
---@class corort.Event: corort.Item
---@field pc integer
---@field has_effect boolean?
---@field is_landmark boolean? It is only where a loop begins or ends.
---@field declares corort.Local?
---@field arguments string[]?
---@field pending table<integer, corort.Expression>? For a call: the registers above the locals that it leaves alone.
---@field registers integer? For a call: how many it leaves alone in all.

---@class corort.Function: corort.Item
---@field index integer Its position in the outline.
---@field address lightuserdata
---@field parent corort.Function?
---@field children corort.Function[]
---@field hash string Of its own code.
---@field deep string Of its own code and that of all functions in it.
---@field name string The last word of what it is assigned to, as "open" for Door.open.
---@field exact string Its `part` and its `deep`.
---@field shape string? What outline.shape_of returns.
---@field tally table<string, integer>? What outline.tally_of returns.
---@field gist string? What outline.gist_of returns.
---@field detail corort.Function? For an outline from a save: what outline.in_detail returns.
---@field plain corort.Function? If this is set, it is what outline.in_detail made of that.
---@field loops table<integer, integer>? What outline.loop_around returns, by position.
---@field code corort.Description This and the rest are set by outline.read.
---@field locals corort.Local[]
---@field events corort.Event[]
---@field calls table<integer, integer> The index in `events` of the call at each position.
---@field made table<integer, corort.Expression> The constructors and calls, by position.
---@field counts table<string, integer> How often it sets each name, and each name to each literal.
---@field captures corort.Local[]? The variable of each upvalue that is a local of the parent.

local LONGEST_TEXT = 80
local LOOP_STATE = "(for state)"

local outline = { TALLY_KEY_SIZE = 4 }

---@param words string
---@return table<string, true>
local function set_of(words)
  local set = {}
  for word in words:gmatch "%S+" do set[word] = true end
  return set
end

local LOADS = set_of "LOADI LOADF LOADK LOADKX LOADFALSE LFALSESKIP LOADTRUE"
local WITH_CONSTANT = set_of "ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK BORK BXORK"
local WITH_NUMBER = set_of "ADDI SHRI SHLI"
local WITH_REGISTER = set_of "ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR GETTABLE GETVARG"
local UNARY = set_of "UNM BNOT NOT LEN"
local COMPARES_REGISTERS = set_of "EQ LT LE"
local TESTS = set_of "EQK EQI LTI LEI GTI GEI TEST"
local CAN_CALL_METAMETHOD = set_of("GETTABUP GETTABLE GETI GETFIELD SELF SETTABUP SETTABLE SETI SETFIELD CLOSE "
  .. "MMBIN MMBINI MMBINK UNM BNOT LEN CONCAT EQ LT LE LTI LEI GTI GEI")
local STORES = set_of "SETTABUP SETTABLE SETI SETFIELD"
local ONLY_SETS_A = set_of "GETUPVAL GETTABUP NEWTABLE CLOSURE"
local GETS_FROM_B = set_of "MOVE GETI GETFIELD SELF"

---@param value any A literal.
---@return string
function outline.text_of(value) return type(value) == "string" and '"' .. value .. '"' or tostring(value) end

---@param text string
---@return string
local function shortened(text) return #text > LONGEST_TEXT and live.hash(text) or text end

-- Reading a function

---@class corort.Reader
---@field fn corort.Function
---@field pc integer
---@field registers table<integer, corort.Expression>
---@field active corort.Local[] The locals in scope. The register of each is its position less 1.
---@field names table<integer, string> The last local that each register has held.
---@field text string? That of the last value or event.

---@param counts table<string, integer>
---@param key string
local function count(counts, key) counts[key] = (counts[key] or 0) + 1 end

---@param reader corort.Reader
---@param register integer
---@return corort.Expression
local function get(reader, register)
  local variable = reader.active[register + 1]
  if not variable then
    local value = reader.registers[register] or { text = "?", pc = reader.pc }
    value.is_spent = true
    return value
  end
  variable.used_at = variable.used_at or reader.pc
  count(variable.uses, reader.fn.code.instructions[reader.pc].op)
  return { text = variable.name, pc = reader.pc }
end

---@param reader corort.Reader
---@param value any
---@return corort.Expression
local function literal(reader, value)
  return { text = shortened(outline.text_of(value)), pc = reader.pc, is_literal = true, value = value }
end

---@param reader corort.Reader
---@param whole string
---@param part string
---@return corort.Event
local function add_event(reader, whole, part)
  local events = reader.fn.events
  events[#events + 1] = { pc = reader.pc, whole = whole, part = part }
  reader.text = whole
  return events[#events]
end

---@param fn corort.Function
---@param name any
---@param value corort.Expression
local function count_setting(fn, name, value)
  local key = outline.text_of(name)
  count(fn.counts, key)
  if value.is_literal then count(fn.counts, key .. "=" .. outline.text_of(value.value)) end
end

---@param reader corort.Reader
---@param target string
---@param value corort.Expression
local function assign(reader, target, value)
  value.name = value.name or target
  add_event(reader, target .. "=" .. value.text, target .. "=").has_effect = true
end

---@param reader corort.Reader
---@param register integer
---@param value corort.Expression|string
local function set(reader, register, value)
  if type(value) == "string" then value = { text = shortened(value), pc = reader.pc } end
  local variable = reader.active[register + 1]
  if variable then
    variable.assigned_at = variable.assigned_at or reader.pc
    count(variable.uses, "=")
    assign(reader, variable.name, value)
  else
    reader.registers[register] = value
  end
  reader.text = value.text
end

---@param reader corort.Reader
---@param upvalue integer From 0.
---@return string
local function upvalue_name(reader, upvalue) return reader.fn.code.upvalues[upvalue + 1].name end

---@param table string
---@param key corort.Expression
---@return string
local function field_text(table, key)
  if type(key.value) ~= "string" then return table .. "[" .. key.text .. "]" end
  return table == "_ENV" and key.value or table .. "." .. key.value
end

---@param reader corort.Reader
---@param constructor corort.Expression
---@param name string
---@param value corort.Expression
local function add_to_constructor(reader, constructor, name, value)
  constructor.text, constructor.is_spent = "{" .. live.hash(constructor.text .. name .. value.text) .. "}", nil
  if name == "[]" then constructor.items = constructor.items + 1 else constructor.fields = constructor.fields + 1 end
  local is_label = type(value.value) == "string" or name == ".id" and value.is_literal
  if is_label and not constructor.label then constructor.label = value.text end
  if not value.name and value.pc < reader.pc then value.holder, value.name = constructor, name end
end

---@param reader corort.Reader
---@param instruction corort.Instruction
local function read_store(reader, instruction)
  local op, constants = instruction.op, reader.fn.code.constants
  local key = op == "SETTABLE" and get(reader, instruction.b)
    or literal(reader, op == "SETI" and instruction.b or constants[instruction.b])
  local value = instruction.k and literal(reader, constants[instruction.c]) or get(reader, instruction.c)
  local target = op ~= "SETTABUP" and get(reader, instruction.a)
  if key.is_literal then count_setting(reader.fn, key.value, value) end
  if target and target.is_table then
    add_to_constructor(reader, target, field_text("", key), value)
  else
    assign(reader, field_text(target and target.text or upvalue_name(reader, instruction.a), key), value)
  end
end

---Returns the register after the last of some values. An amount of 0 means that the last is a call or `...`.
---@param reader corort.Reader
---@param first integer
---@param amount integer
---@return integer
local function end_of_values(reader, first, amount)
  if amount > 0 then return first + amount end
  return reader.fn.code.instructions[reader.pc - 1].a + 1
end

---Marks an event as a place where the function may be waiting.
---@param reader corort.Reader
---@param event corort.Event
---@param registers integer
local function mark_call(reader, event, registers)
  event.pending, event.registers, reader.fn.calls[reader.pc] = {}, registers, #reader.fn.events
  for register = #reader.active, registers - 1 do
    event.pending[register] = reader.registers[register] or { text = "?", pc = reader.pc }
  end
end

---Adds the call of a metamethod that the instruction which was just read may make.
---@param reader corort.Reader
---@param instruction corort.Instruction
local function add_metamethod_call(reader, instruction)
  local op, registers = instruction.op, instruction.a
  if op == "SELF" then
    registers = registers + 2
  elseif op ~= "CLOSE" and op ~= "CONCAT" then
    -- An operator takes two instructions, and its result counts as made by the first.
    local first = op:find "^MMBIN" and reader.pc - 1 or reader.pc
    registers = #reader.active
    local value = reader.registers[registers]
    while value and not value.is_spent and value.pc < first do
      registers, value = registers + 1, reader.registers[registers + 1]
    end
  end
  -- Lua finishes each of these kinds in its own way, so a wait must not change from one to another.
  local kind = op:match "^MMBIN" or op:match "^[GS]ET" or op
  local text = kind .. " " .. (op == "CLOSE" and reader.names[instruction.a] or reader.text or "")
  mark_call(reader, add_event(reader, text, text), registers)
end

---@param reader corort.Reader
---@param instruction corort.Instruction
---@param callee string
---@param arguments string[]
---@return corort.Event
local function add_call(reader, instruction, callee, arguments)
  local event = add_event(reader, shortened(callee .. "(" .. table.concat(arguments, ",") .. ")"), callee .. "()")
  event.arguments = arguments
  mark_call(reader, event, instruction.callee)
  return event
end

---@param reader corort.Reader
---@param instruction corort.Instruction
local function read_call(reader, instruction)
  local a, callee = instruction.a, get(reader, instruction.a).text
  ---@type corort.Expression, string[]
  local call, arguments = { text = "", pc = reader.pc }, {}
  for register = a + 1, end_of_values(reader, a, instruction.b) - 1 do
    local argument = get(reader, register)
    arguments[#arguments + 1] = argument.text
    if not argument.name then argument.holder, argument.name = call, "(" .. callee .. ")" end
  end
  local event = add_call(reader, instruction, callee, arguments)
  call.text, event.has_effect = event.whole, true
  reader.registers[a], reader.fn.made[reader.pc] = call, call
  local results = instruction.op == "CALL" and instruction.c - 1 or 0
  call.is_spent = results == 0
  for result = 2, results do reader.registers[a + result - 1] = { text = result .. call.text, pc = call.pc } end
end

---@param reader corort.Reader
---@param instruction corort.Instruction
local function read_test(reader, instruction)
  local op, b, left = instruction.op, instruction.b, get(reader, instruction.a).text
  local right = tostring(b)
  if COMPARES_REGISTERS[op] then right = get(reader, b).text end
  if op == "EQK" then op, right = "EQ", literal(reader, reader.fn.code.constants[b]).text end
  add_event(reader, ("%s %s %s %s"):format(left, op, right, instruction.k), "if " .. left)
end

---@param reader corort.Reader
---@param instruction corort.Instruction
local function read_return(reader, instruction)
  local a, texts = instruction.a, {}
  for register = a, instruction.op == "RETURN" and a + instruction.b - 2 or a do
    local value = get(reader, register)
    value.name, texts[#texts + 1] = value.name or "return", value.text
  end
  if texts[1] then add_event(reader, "return " .. table.concat(texts, ","), "return") end
  reader.registers = {}
end

---@param reader corort.Reader
---@param instruction corort.Instruction
---@param upcoming corort.Local? The next local to be declared, which a `local function` may capture.
local function read_closure(reader, instruction, upcoming)
  local child = reader.fn.children[instruction.b + 1]
  child.captures = {}
  for i, upvalue in ipairs(outline.code_of(child).upvalues) do
    local variable = upvalue.register and (reader.active[upvalue.register + 1] or upcoming)
    if variable then
      variable.captured = variable.captured or {}
      child.captures[i], variable.captured[child] = variable, i
    end
  end
  local closure = { text = "function", pc = reader.pc, child = child }
  reader.fn.made[reader.pc] = closure
  set(reader, instruction.a, closure)
end

---Returns the text of what an instruction computes, or nil if it is not one of the plain ones that set register A.
---@param reader corort.Reader
---@param instruction corort.Instruction
---@return string?
local function computed_text(reader, instruction)
  local op, b, c, constants = instruction.op, instruction.b, instruction.c, reader.fn.code.constants
  if op == "MOVE" or op == "TESTSET" then return get(reader, b).text end
  if op == "GETUPVAL" then return upvalue_name(reader, b) end
  if op == "GETTABUP" then return field_text(upvalue_name(reader, b), literal(reader, constants[c])) end
  if op == "GETFIELD" then return field_text(get(reader, b).text, literal(reader, constants[c])) end
  if op == "GETI" then return field_text(get(reader, b).text, literal(reader, c)) end
  if op == "GETTABLE" then return field_text(get(reader, b).text, get(reader, c)) end
  if UNARY[op] then return op .. " " .. get(reader, b).text end
  local right
  if WITH_REGISTER[op] then right = get(reader, c).text end
  -- Which constants fit into an instruction depends on how many come before them, so the text must not show that.
  if WITH_CONSTANT[op] then op, right = op:sub(1, -2), tostring(constants[c]) end
  if WITH_NUMBER[op] then right = tostring(c) end
  if right then return ("(%s %s %s)"):format(get(reader, b).text, op, right) end
  if op ~= "CONCAT" then return nil end
  local texts = {}
  for i = 1, b do texts[i] = get(reader, instruction.a + i - 1).text end
  return table.concat(texts, "..")
end

---@param reader corort.Reader
---@param instruction corort.Instruction
---@param upcoming corort.Local?
local function read_instruction(reader, instruction, upcoming)
  local op, a, b, c = instruction.op, instruction.a, instruction.b, instruction.c
  local text = computed_text(reader, instruction)
  if text then
    set(reader, a, text)
  elseif LOADS[op] then
    set(reader, a, literal(reader, instruction.value))
  elseif STORES[op] then
    read_store(reader, instruction)
  elseif op == "TFORCALL" then
    add_call(reader, instruction, "for", { reader.active[a + 1] and reader.active[a + 1].part })
  elseif instruction.callee then
    read_call(reader, instruction)
  elseif op == "LOADNIL" then
    for register = a, a + b do set(reader, register, literal(reader, nil)) end
  elseif op == "NEWTABLE" then
    reader.fn.made[reader.pc] = { text = "{}", pc = reader.pc, is_table = true, items = 0, fields = 0 }
    set(reader, a, reader.fn.made[reader.pc])
  elseif op == "SETLIST" then
    for register = a + 1, end_of_values(reader, a + 1, b) - 1 do
      count_setting(reader.fn, "[]", get(reader, register))
      add_to_constructor(reader, get(reader, a), "[]", get(reader, register))
    end
  elseif op == "SELF" then
    local object = get(reader, b).text
    local method = instruction.k and reader.fn.code.constants[c] or get(reader, c).value
    set(reader, a + 1, object)
    set(reader, a, object .. ":" .. tostring(method))
  elseif op == "CLOSURE" then
    read_closure(reader, instruction, upcoming)
  elseif op == "SETUPVAL" then
    assign(reader, upvalue_name(reader, b), get(reader, a))
  elseif op == "VARARG" then
    for result = 1, math.max(c - 1, 1) do set(reader, a + result - 1, "..." .. result) end
  elseif op == "TBC" and reader.active[a + 1] then
    reader.active[a + 1].closable = true
  elseif COMPARES_REGISTERS[op] or TESTS[op] then
    read_test(reader, instruction)
  elseif op == "RETURN" or op == "RETURN1" then
    read_return(reader, instruction)
  end
end

---A `for` declares its hidden state at its first instruction, and its variables at the next.
---@param reader corort.Reader
---@param variable corort.Local
local function declare_loop_state(reader, variable)
  local prepare, locals = reader.fn.code.instructions[variable.start], reader.fn.locals
  variable.loop, variable.closable = reader.active[prepare.a + 1] or variable, true
  if variable.loop ~= variable then return end
  local named = variable.index
  while locals[named].name == LOOP_STATE do named = named + 1 end
  variable.part = prepare.op .. " " .. locals[named].name
  local texts = { prepare.op }
  for i = 0, 2 do texts[i + 2] = get(reader, prepare.a + i).text end
  variable.origin = table.concat(texts, " ")
  add_event(reader, variable.part .. " " .. variable.origin, variable.part)
end

---@param reader corort.Reader
---@param variable corort.Local
---@param first corort.Expression
local function declare_plain(reader, variable, first)
  variable.first, first.name = first, first.name or variable.name
  variable.origin = first.child and first.child.deep or first.text
  count_setting(reader.fn, "local " .. variable.name, first)
  if first.is_literal or first.child then return end
  add_event(reader, variable.name .. ":=" .. first.text, variable.name .. ":=").declares = variable
end

---@param reader corort.Reader
---@param variable corort.Local
local function declare(reader, variable)
  local code, register, previous = reader.fn.code, #reader.active, reader.active[#reader.active]
  variable.register, variable.part, variable.origin = register, variable.name, ""
  if register < code.parameters then
    variable.origin = "parameter " .. register
  elseif code.varargs ~= 0 and variable.start == 1 then
    variable.part = "..." -- Lua 5.5 has a parameter for the extra arguments, which may have any name.
  elseif variable.name == LOOP_STATE then
    declare_loop_state(reader, variable)
  elseif previous and previous.loop and previous.loop.start == variable.start - 1 then
    variable.loop = previous.loop
  elseif reader.registers[register] then
    declare_plain(reader, variable, reader.registers[register])
  end
  variable.whole = variable.part .. "=" .. variable.origin
  reader.registers[register], reader.active[register + 1], reader.names[register] = nil, variable, variable.name
end

---Where two paths meet, a register that was set since they parted may hold either path's value.
---@param reader corort.Reader
---@param parted integer
local function join_paths(reader, parted)
  for register, value in pairs(reader.registers) do
    if value.pc > parted then
      reader.registers[register] = { text = shortened("?" .. value.text), pc = value.pc, is_spent = value.is_spent }
      if not value.name then value.holder, value.name = reader.registers[register], "" end
    end
  end
end

---Returns what an expression was assigned or passed to. With `in_full`, that includes what stood beside it.
---@param value corort.Expression
---@param in_full boolean
---@return string
function outline.name_of(value, in_full)
  local holder = value.holder
  if not holder then return value.name or "" end
  local name = outline.name_of(holder, in_full) .. value.name
  if not in_full or value.name:find "^%." then return name end
  return name .. (value.label or holder.text)
end

---@param fn corort.Function
---@return corort.Description
function outline.code_of(fn)
  fn.code = fn.code or live.describe(fn.address)
  return fn.code
end

---@param fn corort.Function
local function name_children(fn)
  for _, value in pairs(fn.made) do
    local child = value.child
    if child then
      child.whole, child.part = outline.name_of(value, true), outline.name_of(value, false)
      child.exact, child.name = child.part .. child.deep, child.part:match "[%w_]*$"
      for _, variable in pairs(child.captures) do count(variable.uses, "function " .. child.name) end
    end
  end
end

---Fills in the locals and events of a function, and the names of its children, unless that has been done.
---@param fn corort.Function
---@return corort.Function
function outline.read(fn)
  if fn.events then return fn end
  local code = outline.code_of(fn)
  fn.events, fn.calls, fn.made, fn.counts, fn.locals = {}, {}, {}, {}, code.locals --[[@as corort.Local[] ]]
  for index, variable in ipairs(fn.locals) do variable.index, variable.owner, variable.uses = index, fn, {} end
  ---@type corort.Reader
  local reader = { fn = fn, pc = 0, registers = {}, active = {}, names = {} }
  local active, upcoming, parted_at, loop_ends = reader.active, 1, {}, {}
  for pc = 0, #code.instructions do
    local target = code.instructions[pc].target
    if target and target <= pc then loop_ends[target] = pc end
  end
  for pc = 0, #code.instructions do
    local instruction = code.instructions[pc]
    reader.pc = pc
    if parted_at[pc] then join_paths(reader, parted_at[pc]) end
    repeat
      while active[1] and active[#active].stop <= pc do active[#active] = nil end
      local variable = fn.locals[upcoming]
      local begins = variable and variable.start <= pc
      if begins then
        declare(reader, variable)
        upcoming = upcoming + 1
      end
    until not begins
    if instruction.target then parted_at[instruction.target] = parted_at[instruction.target] or pc end
    if loop_ends[pc] then add_event(reader, "loop", "loop").is_landmark = true end
    if loop_ends[instruction.target] == pc then add_event(reader, "end", "end").is_landmark = true end
    read_instruction(reader, instruction, fn.locals[upcoming])
    if fn.plain and CAN_CALL_METAMETHOD[instruction.op] then add_metamethod_call(reader, instruction) end
  end
  name_children(fn)
  return fn
end

---Returns another reading of a function, in which each instruction that may call a metamethod counts as a call.
---@param fn corort.Function
---@return corort.Function
function outline.in_detail(fn)
  if fn.detail then return fn.detail end
  local children = {}
  for i, child in ipairs(fn.children) do children[i] = { address = child.address, deep = child.deep } end
  local copy = { address = fn.address, children = children, plain = fn }
  return outline.read(copy --[[@as corort.Function]])
end

-- Asking about an outline

---Returns the functions of a version of a file, outer ones first.
---@param root lightuserdata
---@return corort.Function[]
function outline.of(root)
  local addresses, parents, hashes = live.tree(root)
  local functions = {}
  for i, address in ipairs(addresses) do
    local parent = functions[parents[i]]
    functions[i] = { index = i, address = address, parent = parent, children = {}, hash = hashes[i] }
    if parent then table.insert(parent.children, functions[i]) end
  end
  for i = #functions, 1, -1 do
    local parts = { hashes[i] }
    for k, child in ipairs(functions[i].children) do parts[k + 1] = child.deep end
    functions[i].deep = live.hash(table.concat(parts))
  end
  return functions
end

---Returns a hash of an inner function's name and operations, or nil if it has no name.
---@param fn corort.Function
---@return string?
function outline.shape_of(fn)
  outline.read(fn.parent) -- This names it.
  if fn.shape or fn.name == "" then return fn.shape end
  local words = { fn.name }
  for pc, instruction in ipairs(outline.code_of(fn).instructions) do words[pc + 1] = instruction.op end
  fn.shape = live.hash(table.concat(words, " "))
  return fn.shape
end

---Returns how often a function has each event, by a short hash of its text.
---@param fn corort.Function
---@return table<string, integer>
function outline.tally_of(fn)
  if fn.tally then return fn.tally end
  local tally = {}
  for _, event in ipairs(outline.read(fn).events) do
    count(tally, live.hash(event.whole):sub(1, outline.TALLY_KEY_SIZE))
  end
  fn.tally = tally
  return tally
end

---Returns the texts of a function's events as one.
---@param fn corort.Function
---@return string
function outline.gist_of(fn)
  if fn.gist then return fn.gist end
  local texts = {}
  for i, event in ipairs(outline.read(fn).events) do texts[i] = event.whole end
  fn.gist = table.concat(texts, " ")
  return fn.gist
end

---Returns the local that an upvalue of a function stands for, or nil for the file's _ENV.
---@param fn corort.Function
---@param upvalue integer
---@return corort.Local?
function outline.variable_of(fn, upvalue)
  if not fn.parent then return nil end
  local outer = outline.code_of(fn).upvalues[upvalue].upvalue
  if outer then return outline.variable_of(fn.parent, outer) end
  outline.read(fn.parent)
  return fn.captures[upvalue]
end

---Returns the locals that are in scope at an instruction. The register of each is its position less 1.
---@param fn corort.Function
---@param pc integer
---@param most integer? Leaves out any beyond this many.
---@return corort.Local[]
function outline.locals_at(fn, pc, most)
  local found = {}
  for _, variable in ipairs(outline.read(fn).locals) do
    if variable.start > pc then break end
    if pc < variable.stop and #found ~= most then found[#found + 1] = variable end
  end
  return found
end

---Returns the first instruction of the outermost loop around an instruction, or nil if it is in none.
---@param fn corort.Function
---@param pc integer
---@return integer?
function outline.loop_around(fn, pc)
  if not fn.loops then
    local instructions, loops, first = outline.code_of(fn).instructions, {}, math.maxinteger
    for at = #instructions, 0, -1 do
      local target = instructions[at].target
      if target and target <= at then first = math.min(first, target) end
      if first <= at then loops[at] = first end
    end
    fn.loops = loops
  end
  return fn.loops[pc]
end

---@param fn corort.Function
---@param pc integer
---@return integer
function outline.line_at(fn, pc)
  local instructions = outline.code_of(fn).instructions
  return instructions[math.max(0, math.min(pc, #instructions))].line
end

---Returns whether every run of a function comes to an instruction just once, unless it ends before.
---@param fn corort.Function
---@param pc integer
---@return boolean
function outline.is_certain(fn, pc)
  local instructions = outline.code_of(fn).instructions
  for at = 0, pc - 1 do
    if (instructions[at].target or 0) > pc then return false end
  end
  return not outline.loop_around(fn, pc)
end

---Returns the name in a text such as `require("name")`, or nil for any other text.
---@param text string
---@return string?
function outline.required_by(text) return text:match '^require%("([^"]*)"%)$' end

---Returns whether a local is made again in each round of a loop.
---@param variable corort.Local
---@return boolean
function outline.is_in_loop(variable)
  -- A local that is declared just before a loop comes into scope at the loop's first instruction.
  return variable.loop ~= nil or outline.loop_around(variable.owner, variable.start - 1) ~= nil
end

---Returns whether a local is one of the top level's, and is made only once.
---@param variable corort.Local
---@return boolean
function outline.is_top_level(variable) return not variable.owner.parent and not outline.is_in_loop(variable) end

---@param fn corort.Function
---@param instruction corort.Instruction
---@param register integer
---@return boolean? reads
---@return boolean? overwrites
local function use_of(fn, instruction, register)
  local op, is_a, is_b = instruction.op, instruction.a == register, instruction.b == register
  if op == "CLOSURE" then
    for _, upvalue in ipairs(outline.code_of(fn.children[instruction.b + 1]).upvalues) do
      if upvalue.register == register then return true end
    end
  end
  if LOADS[op] or ONLY_SETS_A[op] then return false, is_a end
  if op == "LOADNIL" then return false, register >= instruction.a and register <= instruction.a + instruction.b end
  if WITH_REGISTER[op] then return is_b or instruction.c == register, is_a end
  if GETS_FROM_B[op] or UNARY[op] or WITH_CONSTANT[op] or WITH_NUMBER[op] then return is_b, is_a end
  if STORES[op] then
    local is_table, is_key = is_a and op ~= "SETTABUP", is_b and op == "SETTABLE"
    return is_table or is_key or (instruction.c == register and not instruction.k)
  end
  if COMPARES_REGISTERS[op] then return is_a or is_b end
  if op == "TESTSET" then return is_b end
  if op == "RETURN" then
    return register >= instruction.a and (instruction.b == 0 or register <= instruction.a + instruction.b - 2)
  end
  return is_a and (TESTS[op] or op == "SETUPVAL" or op == "RETURN1")
end

---Returns whether the function may read a local from the instruction at `pc` on, before it sets it.
---@param variable corort.Local
---@param pc integer
---@return boolean
function outline.is_needed(variable, pc)
  local fn, seen, to_visit = variable.owner, {}, { pc }
  while to_visit[1] do
    local at = table.remove(to_visit)
    while not seen[at] and at >= variable.start and at < variable.stop do
      local instruction = fn.code.instructions[at]
      local op, reads, overwrites = instruction.op, use_of(fn, instruction, variable.register)
      if reads then return true end
      seen[at] = true
      if overwrites or op:find "^RETURN" then break end
      local may_skip = COMPARES_REGISTERS[op] or TESTS[op] or op == "TESTSET"
      to_visit[#to_visit + 1] = may_skip and at + 2 or instruction.target
      if op == "JMP" then break end
      at = at + 1
    end
  end
  return false
end

return outline
