-- lua5.4 scripts/packaging/amalgamate.lua FOLDER [ROOT [DEPFILE]]: writes the library as FOLDER/corort.c, with its
-- public headers in FOLDER/corort. DEPFILE gets a rule in make's syntax, which tells a build when to run this again.
--
-- Private names are changed so that they clash with nothing. The functions, variables and tags that files share get
-- the prefix corort__, and what one file keeps to itself gets that file's name as a suffix.
local here = arg[0]:match("^(.*)/") or "."
package.path = here .. "/../lib/?.lua;" .. package.path
local c_macros = require "c_macros"
local c_names = require "c_names"
local c_source = require "c_source"

local output = assert(arg[1], "usage: lua5.4 amalgamate.lua FOLDER [ROOT [DEPFILE]]")
local root = arg[2] or here .. "/../.."
local all_files, by_path = c_source.load(root)

-- The macros that choose what system headers declare.
local FEATURE = "_[%u_]+_SOURCE"

---@param file c_source.File
---@return boolean
local function is_public(file) return file.path:find("^include/") ~= nil end

---@param file c_source.File
---@return boolean
local function is_source(file) return file.path:find("%.c$") ~= nil end

-- The files that include system headers go last, where those headers' macros can reach no other.
---@param file c_source.File
---@return boolean
local function is_late(file) return (file.path:find("/platform/") or file.path:find("/uv/")) ~= nil end

-- Such a header is written once, at the top. Any other is written wherever it is included.
---@param file c_source.File
---@return boolean
local function is_hoisted(file)
  return not is_source(file) and not is_late(file) and not is_public(file) and file.tokens[1].directive == "ifndef"
end

-- Adds all that a file includes to `list`, each after what it includes itself, and then the file.
---@param file c_source.File
---@param list c_source.File[]
---@param seen table<c_source.File, true>
---@return c_source.File[]
local function gather(file, list, seen)
  if seen[file] then return list end
  seen[file] = true
  for _, token in ipairs(file.tokens) do
    local included = token.header and c_source.resolve(by_path, file, token.header)
    if included then gather(included, list, seen) end
  end
  list[#list + 1] = file
  return list
end

local files, gathered = {}, {} ---@type c_source.File[], table<c_source.File, true>
for _, late in ipairs { false, true } do
  for _, file in ipairs(all_files) do
    local in_library = not file.path:find("^src/cli/") and not file.path:find("^src/module/")
    if in_library and is_source(file) and is_late(file) == late then gather(file, files, gathered) end
  end
end

local declared = {} ---@type table<c_source.File, table<string, c_names.Class>>
local macros_in = {} ---@type table<c_source.File, table<string, c_macros.Macro>>
local in_headers = {} ---@type table<string, true>
for _, file in ipairs(files) do
  macros_in[file] = {}
  for _, other in ipairs(gather(file, {}, {})) do c_macros.find(other.tokens, macros_in[file]) end
  declared[file] = c_names.declared(file, macros_in[file])
  for i in ipairs(is_source(file) and {} or file.tokens) do in_headers[c_names.key_at(file.tokens, i)] = true end
end

---@class amalgamate.Name
---@field text string
---@field class c_names.Class

local member_names = {} ---@type table<string, true>
for _, file in ipairs(files) do
  for token in pairs(c_names.members(file.tokens)) do member_names[token.text] = true end
end

-- What any file may mention: the tags that headers define, and all that the linker sees. The latter is renamed by
-- #define, which also reaches names that macros make, unless that would rename a struct's member too.
local shared = {} ---@type table<string, amalgamate.Name>
local renamed_by_macro = {} ---@type table<string, true>
for _, file in ipairs(files) do
  for key, class in pairs(declared[file]) do
    local text = key:gsub("^struct ", "")
    local is_shared = class == "linked" or class == "tag" and not is_source(file)
    if is_shared and not is_public(file) and not text:find("^corort") then
      if class == "linked" and not member_names[key] then
        renamed_by_macro[key] = true
      else
        shared[key] = { text = "corort__" .. text, class = class }
      end
    end
  end
end

local own_names = {} ---@type table<c_source.File, table<string, amalgamate.Name>>
local taken, stem_counts = {}, {} ---@type table<string, true>, table<string, integer>

-- The names that a file sees: its own, and those of all that it includes.
---@param file c_source.File
---@return table<string, amalgamate.Name>
local function names_in(file)
  local names = setmetatable({}, { __index = shared })
  for _, other in ipairs(gather(file, {}, {})) do
    for key, name in pairs(own_names[other] or {}) do names[key] = name end
  end
  return names
end

-- True if a header that the file includes mentions the key, as one does a struct that the file completes.
---@param file c_source.File
---@param key string
---@return boolean
local function inherits(file, key)
  for _, other in ipairs(in_headers[key] and gather(file, {}, {}) or {}) do
    for i in ipairs(other == file and {} or other.tokens) do
      if c_names.key_at(other.tokens, i) == key then return true end
    end
  end
  return false
end

for _, file in ipairs(files) do
  local stem = file.path:match("([%w_]+)%.%a+$")
  stem_counts[stem] = (stem_counts[stem] or 0) + 1
  local suffix = "__" .. stem .. (stem_counts[stem] > 1 and stem_counts[stem] or "")
  local visible, own = names_in(file), {}
  for key, class in pairs(declared[file]) do
    local text = key:gsub("^struct ", "")
    local clashes = taken[key] or renamed_by_macro[key]
    if is_source(file) then clashes = class ~= "macro" or in_headers[key] end
    if is_public(file) then
      own[key] = { text = text, class = class }
    elseif class == "linked" then
      own[key] = shared[key]
    elseif class == "tag" and not is_source(file) and not taken[key] then
      own[key], taken[key] = shared[key], true
    elseif not rawget(visible, key) then
      local keeps = not clashes or class == "tag" and inherits(file, key)
      own[key] = { text = keeps and text or text .. suffix, class = class }
    end
    if own[key] and own[key].text == text and not (is_source(file) and class == "macro") then taken[key] = true end
  end
  own_names[file] = own
end

local builtin = {} ---@type table<string, string>
for _, path in ipairs(c_source.paths(root)) do
  local name = path:match("^src/builtin/(.*)%.lua$") or path:match("^src/parts/%a+/(.*)%.lua$")
  if name then builtin["embedded_" .. name:gsub("/", "_") .. ".inc"] = path end
end

---@param path string
---@return string
local function bytes_of(path)
  local gzip = assert(io.popen("gzip -9n <" .. c_source.shell_quote(root .. "/" .. path)))
  local numbers = gzip:read("a"):gsub(".", function(byte) return byte:byte() .. "," end)
  assert(gzip:close())
  return (numbers:gsub(("%d+,"):rep(24), "%0\n"))
end

---@param names table<string, true>
---@param template string in which %0 is the name
---@return string
local function lines_for(names, template)
  local lines = {}
  for name in pairs(names) do lines[#lines + 1] = name:gsub(".+", template) end
  table.sort(lines)
  return table.concat(lines)
end

local pieces = {} ---@type string[]

-- Where a macro quotes or pastes a name, the preprocessor has to do the renaming, afterwards. Returns the directives
-- that go before and after the macro's use.
---@param use c_macros.Use
---@param names table<string, amalgamate.Name>
---@return string, string
local function rename_afterwards(use, names)
  local keys, before, after = { table.unpack(use.pasted) }, "", ""
  for token, role in pairs(use.roles) do
    if role.spelled and not role.member then keys[#keys + 1] = (role.tag and "struct " or "") .. token.text end
  end
  table.sort(keys)
  for i, key in ipairs(keys) do
    local text = key:gsub("^struct ", "")
    if names[key] and names[key].text ~= text and key ~= keys[i - 1] then
      before = ("%s\n#define %s %s\n"):format(before, text, names[key].text)
      after = ("%s\n#undef %s\n"):format(after, text)
    end
  end
  return before, after
end

---@param file c_source.File
---@param names table<string, amalgamate.Name>
local function write(file, names)
  local tokens, members = file.tokens, c_names.members(file.tokens)
  local after, roles = {}, {} ---@type table<integer, string>, table<c_source.Token, c_macros.Roles>
  local moved = false
  pieces[#pieces + 1] = ("\n/* ======== %s ======== */\n"):format(file.path)
  for i, token in ipairs(tokens) do
    local text, before = token.text, ""
    local included = token.header and c_source.resolve(by_path, file, token.header)
    local role = roles[token] or {}
    local key = role.tag and "struct " .. text or c_names.key_at(tokens, i)
    local name = not (role.spelled or role.member or token.parameter) and names[key]
    if token.opens or token.directive ~= "define" then
      moved = token.directive == "define" and tokens[i + 2].text:find("^" .. FEATURE .. "$") ~= nil
    end
    local use = c_macros.use_at(tokens, i, macros_in[file])
    if use then
      before, after[use.close] = rename_afterwards(use, names)
      for argument, its_role in pairs(use.roles) do roles[argument] = its_role end
    end

    if included or moved then
      text = ""
    elseif builtin[token.header] then
      text = bytes_of(builtin[token.header])
    elseif name and not (members[token] and (name.class == "linked" or name.class == "static")) then
      text = name.text
    end
    pieces[#pieces + 1] = token.space .. before .. text .. (after[i] or "")
    if included and not is_hoisted(included) and not is_public(included) then write(included, names) end
  end
end

pieces[1] = [[
/* corort as one file, generated by scripts/packaging/amalgamate.lua. Compile it as C11, with Lua's headers.
 * docs/building.md says what to link. */

#ifdef __clang__
#pragma clang diagnostic ignored "-Wunused-function" /* a header's inline functions are no longer in a header */
#endif

/* Tweens must give the same bits everywhere, whatever flags this file is compiled with. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#ifdef __i386__
#pragma GCC target("sse2", "fpmath=sse")
#endif
#elif defined(_MSC_VER)
#pragma fp_contract(off)
#endif

/* These count only before the first system header. */
]]
local features = { _POSIX_C_SOURCE = "200809L" }
local feature_names = { "_POSIX_C_SOURCE" }
for _, file in ipairs(files) do
  for name, value in c_source.read(root .. "/" .. file.path):gmatch("#define (" .. FEATURE .. ") *(%w*)") do
    if not features[name] then features[name], feature_names[#feature_names + 1] = value, name end
  end
end
for _, name in ipairs(feature_names) do
  pieces[#pieces + 1] = ("#if !defined(%s) && !defined(_WIN32)\n"):format(name)
  pieces[#pieces + 1] = ("#define %s %s\n#endif\n"):format(name, features[name])
end

for _, file in ipairs(files) do
  if is_public(file) then pieces[#pieces + 1] = ('\n#include "%s"\n'):format(file.path:match("^include/(.*)")) end
end
pieces[#pieces + 1] = "\n" .. lines_for(renamed_by_macro, "#define %0 corort__%0\n")
for _, file in ipairs(files) do
  if is_hoisted(file) then write(file, names_in(file)) end
end
for _, file in ipairs(files) do
  if is_source(file) then
    local part = file.path:match("^src/parts/(%a+)/") or file.path:match("^src/lua/vm/(live)/")
    if part then pieces[#pieces + 1] = ("\n#if CORORT_WITH_%s"):format(part:upper()) end
    write(file, names_in(file))
    local macros = {}
    for key, name in pairs(own_names[file]) do
      if name.class == "macro" and not features[key] then macros[name.text] = true end
    end
    pieces[#pieces + 1] = lines_for(macros, "#undef %0\n") .. (part and "#endif\n" or "")
  end
end

local folder = c_source.shell_quote(output)
assert(os.execute(("mkdir -p %s && cp -R %s/include/corort %s"):format(folder, c_source.shell_quote(root), folder)))
assert(assert(io.open(output .. "/corort.c", "wb")):write((table.concat(pieces):gsub("\n\n\n+", "\n\n"))):close())

if arg[3] then
  -- The folders are inputs too, because adding or removing a file changes only its folder's time.
  local inputs = {} ---@type table<string, true>
  local function escape(path) return (path:gsub("[ #]", "\\%0"):gsub("%$", "$$")) end
  for _, path in ipairs(c_source.paths(root)) do
    for stop in (path .. "/"):gmatch("()/") do inputs[escape(root .. "/" .. path:sub(1, stop - 1))] = true end
  end
  for _, name in ipairs { "c_macros", "c_names", "c_source" } do
    inputs[escape(assert(package.searchpath(name, package.path)))] = true
  end
  local rule = escape(output .. "/corort.c") .. ":" .. lines_for(inputs, " %0") .. "\n"
  assert(assert(io.open(arg[3], "wb")):write(rule):close())
end
