-- Runs each ```lua block of a Markdown page as a script of its own, with `rt` already required.
-- A block must exit with 0 and print just what its `--> text` comments say, in their order; runs of blanks count
-- as one. A block after a line that starts with `<!-- not run` is only compiled; one after
-- `<!-- options: ... -->` gets those on its command line; and one after `<!-- for lua5.4 -->` is run by this
-- interpreter, if there is a module for it.
--
-- A block after `<!-- file: NAME -->` is only written to that file, for a ```console block to use. There the lines that
-- start with `$ ` are run by the shell, and must print the other lines.
local corort, page, scratch_file, module = ...
assert(scratch_file, "usage: lua5.4 run_blocks.lua CORORT PAGE SCRATCH_FILE [MODULE]")

local function read_blocks()
  local blocks, open, previous, number = {}, nil, "", 0
  for line in io.lines(page) do
    number = number + 1
    if open and line:match "^%s*```%s*$" then
      blocks[#blocks + 1], open = open, nil
    elseif open and open.is_console then
      table.insert(line:match "^%$ " and open.lines or open.expected, (line:gsub("^%$ ", "")))
    elseif open then
      table.insert(open.lines, line)
      table.insert(open.expected, line:match "%-%->(.*)" or "")
    elseif line:match "^%s*```lua%s*$" then
      open = { fence_line = number, lines = {}, expected = {}, run = not previous:match "^%s*<!%-%- not run" }
      open.stock = previous:match "^%s*<!%-%- for lua5.4"
      open.options = previous:match "^<!%-%- options: (.*) %-%->" or ""
      open.file = previous:match "^<!%-%- file: (%S+) %-%->"
    elseif line == "```console" then
      open = { fence_line = number, lines = {}, expected = {}, is_console = true }
    end
    if line:match "%S" then previous = line end
  end
  assert(not open, page .. " ends inside a code block")
  return blocks
end

local function normalize(text)
  local lines = {}
  for line in text:gmatch "%S[^\n]*" do lines[#lines + 1] = line:gsub("%s+", " "):gsub(" $", "") end
  return table.concat(lines, "\n")
end

local function quote(word)
  return "'" .. word:gsub("'", [['\'']]) .. "'"
end

local function write(path, text)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(text))
end

local function check_output(command, block)
  local process = assert(io.popen(("(%s) 2>&1"):format(command)))
  local output = process:read "a"
  local ok, how, status = process:close()
  if not ok then return ("ended with %s %d:\n%s"):format(how, status, output) end

  local expected, printed = normalize(table.concat(block.expected, "\n")), normalize(output)
  if printed ~= expected then return ("wrong output\n--- expected\n%s\n--- printed\n%s"):format(expected, printed) end
end

local folder = scratch_file .. ".d"
assert(os.execute(("rm -rf %s && mkdir %s"):format(quote(folder), quote(folder))))

local function find_problem(block)
  if block.file then return write(folder .. "/" .. block.file, table.concat(block.lines, "\n")) end
  if block.is_console then
    local setup = ('set -e; cd %s; corort() { %s "$@"; }\n'):format(quote(folder), quote(corort))
    return check_output(setup .. table.concat(block.lines, "\n") .. "\n", block)
  end

  -- The padding makes a line number in an error that of the page.
  local source = 'local rt = require "corort"' .. ("\n"):rep(block.fence_line) .. table.concat(block.lines, "\n")
  if not block.run or (block.stock and not module) then return select(2, load(source, "@" .. page)) end

  write(scratch_file, source)
  local command = ("%s --fast %s"):format(quote(corort), block.options)
  if block.stock then command = ("%s -e %s"):format(quote(arg[-1]), quote(("package.cpath = %q"):format(module))) end
  return check_output(command .. " " .. quote(scratch_file), block)
end

local blocks, failures = read_blocks(), 0
assert(#blocks > 0, page .. " has no Lua blocks")
for _, block in ipairs(blocks) do
  local problem = find_problem(block)
  if problem then
    failures = failures + 1
    print(("%s:%d: %s\n"):format(page, block.fence_line, problem))
  end
end
print(("%s: %d blocks, %d failed"):format(page, #blocks, failures))
os.exit(failures == 0)
