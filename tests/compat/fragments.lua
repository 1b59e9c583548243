-- Writes each C or C++ block of some Markdown pages as a file, with its loose statements inside a function.
--   lua5.4 fragments.lua FOLDER PAGE...
local folder = ...

local HEADS = {
  c = "#include <corort/corort.h>\n#include <lauxlib.h>\n#include <stdlib.h>\n"
    .. "corort *rt; lua_State *L; corort_config config; corort_spawn_options options;\n"
    .. "corort_task task, timer, tween;\n",
  cpp = "#include <corort/corort.hpp>\n#include <lua.hpp>\nnamespace rt = corortxx;\nextern rt::runtime game;\n",
}

local function write_fragment(path, language, text)
  local outside, inside, in_function = {}, {}, false
  for line in text:gmatch "[^\n]*\n" do
    in_function = in_function or line:find "^%S+ .*%) {" and not line:find "^while" and not line:find "^if"
    local is_outside = in_function or line:find "^#" or line:find "^namespace"
    table.insert(is_outside and outside or inside, line == "...\n" and "\n" or line)
    if line:find "^}" then in_function = false end
  end
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(HEADS[language], table.concat(outside), "void statements(void) {\n", table.concat(inside), "}\n"))
end

local count = 0
for _, page in ipairs { select(2, ...) } do
  local file <close> = assert(io.open(page))
  for language, text in file:read "a":gmatch "\n```(c%a*)\n(.-\n)```" do
    if HEADS[language] then
      count = count + 1
      write_fragment(("%s/%s_%d.%s"):format(folder, page:match "([^/]*)%.md$", count, language), language, text)
    end
  end
end
assert(count > 0, "the pages have no C")
