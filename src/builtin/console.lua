-- The Lua half of corort_console. It gathers lines until they compile, and returns a function to run as a task.
---@type corort, corort.Tools
local rt, tools = ...

-- These are kept in locals, so that a line that changes the globals cannot break the console.
local load, pcall, xpcall, tostring, rawget, select, globals = load, pcall, xpcall, tostring, rawget, select, _G
local concat, traceback = table.concat, tools.debug().traceback

---@type string?
local unfinished

---@param text string
---@return function? chunk
---@return string? problem If both results are nil, the text is incomplete.
local function compile(text)
  local expression, first = load("local rt = ...; return " .. text, "=console", "t")
  if expression then return expression end
  local statements, second = load("local rt = ...; " .. text, "=console", "t")
  if statements then return statements end
  if (first or ""):find "near <eof>$" or (second or ""):find "near <eof>$" then return nil end
  return nil, second
end

---@param err any
---@return string
local function message_of(err)
  local ok, text = pcall(tostring, err)
  return ok and text or "an error whose __tostring fails"
end

---Returns the error's message, with a traceback if there are calls between the console's line and the error.
---@param err any
---@return string
local function describe(err)
  local calls = traceback("", 2):match "^(.*)\n\t%[C%]: in [^\n]*'xpcall'" or ""
  local shown = calls:gsub("\n\t%[C%][^\n]*", ""):find "\n\t.*\n\t"
  return message_of(err) .. (shown and calls or "")
end

---@return string?
local function as_printed(...)
  local count, texts = select("#", ...), { ... }
  for place = 1, count do texts[place] = tostring(texts[place]):gsub("\0", "\\0") end
  return count > 0 and concat(texts, "\t") or nil
end

---@param chunk function
---@param reply fun(kind: string, text: string?)
---@param note_start fun()
local function run(chunk, reply, note_start)
  local task, ok, text = assert(rt.current()), true, nil
  rt.finally(function(status, err)
    if status == "failed" then -- The task was stopped from outside, which xpcall does not catch.
      reply("error", message_of(err))
      rt.service("corort.console"):spawn(pcall, rt.wait, task) -- Waiting for the task prevents a second report.
    else
      reply(not ok and "error" or text and "results" or "nothing", text)
    end
  end)
  note_start()
  local function finish(succeeded, ...)
    if succeeded then ok, text = xpcall(as_printed, describe, ...) else ok, text = false, ... end
  end
  finish(xpcall(chunk, describe, rawget(globals, "rt") or rt))
  if not ok then task:kill() end -- This ends all that the line started, as when any task fails.
end

---@param line string? Passing nil discards the unfinished text.
---@param reply fun(kind: string, text: string?)
---@param note_start fun()
---@return function?
return function(line, reply, note_start)
  local text = line and (unfinished and unfinished .. "\n" .. line or line)
  unfinished = nil
  if not text then return nil end
  local chunk, problem = compile(text)
  if chunk then return function() run(chunk, reply, note_start) end end
  if not problem then unfinished = text end
  reply(problem and "error" or "unfinished", problem)
  return nil
end
