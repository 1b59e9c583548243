-- corort --fast reloaded.lua SCRIPT
-- Runs the script while its files are reloaded in turn, each time by force and with their lines moved. It must print
-- what it prints anyway.
local rt, hot = require "corort", require "corort.hot"

local MOST_RELOADS = 100

local script, paths, reloads = arg[1], {}, 0
rawset(_G, "arg", { [0] = script })
package.path = script:gsub("[^/]*$", "?.lua;", 1) .. package.path

local function read(path)
  local file <close> = assert(io.open(path))
  return ("\n"):rep(reloads) .. file:read "a"
end

local function compile(path)
  if not paths[path] then paths[#paths + 1], paths[path] = path, true end
  return assert(load(read(path), "@" .. path))
end

hot.read_with(read)
table.insert(package.searchers, 2, function(name)
  local path = package.searchpath(name, package.path)
  if path then return compile(path), path end
end)

rt.service "reloads":spawn(function()
  while reloads < MOST_RELOADS do
    rt.wait(rt.frames(1 + reloads * reloads // 100))
    reloads = reloads + 1
    local ok, problem = hot.reload(paths[reloads % #paths + 1], { force = true })
    assert(ok and not problem, problem)
  end
end)

return compile(script)()
