-- Lua's standard library as the engine first found it. The engine's files use this as their _ENV, since a game may
-- replace functions such as `type` or `table.insert`, and a reload may undo that while the engine is at work.
local standard = {}

for name, value in next, _G do
  if type(value) == "function" then standard[name] = value end
end
for _, name in ipairs { "math", "string", "table" } do
  standard[name] = {}
  for key, value in next, _G[name] do standard[name][key] = value end
end
standard._G, standard.package = _G, package

return standard
