-- layers_test.lua ROOT SCRATCH: the layers check passes a small tidy tree, and fails on each fault planted in it.
local root, scratch = ...
package.path = root .. "/tests/lua/?.lua"
local shell = require "shell"
local suite = require "suite"

local tidy = {
  ["include/corort/corort.h"] = "struct uv_loop_s;",
  ["src/base/list.h"] = '#include <stddef.h>\n/* #include "scheduler/node.h"\n uv_run */ // LUA_VERSION_NUM',
  ["src/base/platform/posix.c"] = "#include <unistd.h>",
  ["src/scheduler/node.h"] = '#include "base/list.h"',
  ["src/scheduler/node.c"] = '#include "scheduler/node.h"',
  ["src/scheduler/clock.h"] = '#include "node.h"',
  ["src/scheduler/wait.h"] = '#include "scheduler/clock.h"',
  ["src/work/uv/pool.c"] = "#include <uv.h>\nuv_loop_t loop;",
  ["src/lua/vm/version.h"] = "#include <lua.h>\n#if LUA_VERSION_NUM > 504\n#endif",
  ["src/lua/kinds/tween/tween.h"] = '#include "lua/vm/version.h"\n#include "scheduler/wait.h"',
  ["src/lua/kinds/tween/tween.c"] = '#include "lua/kinds/kinds.h"',
  ["src/lua/kinds/kinds.h"] = "",
  ["src/lua/vm/layout.h"] = "struct raw_table;",
  ["src/parts/rewind/rewind.h"] = "#if CORORT_WITH_INPUT\n#endif",
  ["src/cli/main.c"] = "#include <corort/corort.h>",
}

local function check(path, text)
  assert(os.execute("rm -rf " .. shell.quote(scratch)))
  local function append(name, lines)
    assert(os.execute("mkdir -p " .. shell.quote(scratch .. "/" .. name:match("^.*/"))))
    assert(io.open(scratch .. "/" .. name, "a")):write(lines, "\n"):close()
  end
  for name, lines in pairs(tidy) do append(name, lines) end
  append(path, text)
  return shell.capture(shell.words { arg[-1], root .. "/scripts/lib/layers.lua", scratch } .. " 2>&1")
end

local cases = { { name = "a tidy tree passes", body = function()
  local output, status = check("src/base/list.h", "")
  assert(status == 0 and output == "", output)
end } }

for _, fault in ipairs {
  { "src/base/pool.c", '#include "scheduler/node.h"',
    "src/base/pool.c:1: the include of src/scheduler/node.h points up" },
  { "src/base/pool.c", '# include "../scheduler/node.h"', "points up" },
  { "src/work/job.c", '#include "scheduler/node.h"', "points up" },
  { "src/lua/vm/vm.c", "#include <lua/kinds/tween/tween.h>", "points up" },
  { "src/cli/main.c", '#include "base/list.h"', "src/cli/main.c:2: the include of src/base/list.h points up" },
  { "src/scheduler/node.c", '#include "scheduler/wait.h"',
    "src/scheduler/clock -> src/scheduler/node -> src/scheduler/wait" },
  { "src/scheduler/node.c", "#include <lauxlib.h>", "may not include Lua's" },
  { "src/cli/main.c", "#include <uv.h>", "libuv belongs in" },
  { "src/api/call.c", 'char *a = "\\"/*"; uv_run();', "uv_run is libuv's" },
  { "src/base/list.h", "#include <pthread.h>", "src/base/list.h:4: pthread.h is not standard C" },
  { "src/api/call.c", "#if LUA_VERSION_NUM == 504", "LUA_VERSION_NUM belongs in" },
  { "src/scheduler/node.c", "int n = __builtin_ctz(4);", "belongs in src/base/compiler.h" },
  { "src/api/call.c", '#include "parts/rewind/rewind.h"', "the include of src/parts/rewind/rewind.h points up" },
  { "src/api/call.c", "#if CORORT_WITH_REWIND", "CORORT_WITH_REWIND names an optional part" },
  { "src/lua/kinds/timer.c", '#include "lua/kinds/tween/tween.h"', "src/lua/kinds/tween -> src/lua/kinds" },
  { "src/lua/kinds/kinds.h", "struct raw_table *table;", "raw_table is Lua's private layout" },
  { "src/lua/stray.c", "", "none of the rooms" },
} do
  local path, text, complaint = table.unpack(fault)
  cases[#cases + 1] = { name = path .. ": " .. text, body = function()
    local output, status = check(path, text)
    assert(status == 1 and output:find(complaint, 1, true), "it printed: " .. output)
  end }
end
os.exit(suite.run(cases, nil, tostring))
