-- Draws speed-ups as bars in SVG, from a list of { name=, corort=, luajit= }.
local WIDTH, LEFT, RIGHT, TOP, GROUP, BAR = 720, 96, 56, 72, 52, 18
local SERIES = {
  { key = "corort", label = "corort on Lua 5.4", colour = "#1f6feb" },
  { key = "luajit", label = "the pure-Lua scheduler on LuaJIT", colour = "#9aa4b2" },
}

return function(groups)
  local parts, height, largest = {}, TOP + #groups * GROUP + 24, 1
  local function add(format, ...) parts[#parts + 1] = format:format(...) end
  for _, group in ipairs(groups) do largest = math.max(largest, group.corort, group.luajit) end
  local unit = (WIDTH - LEFT - RIGHT) / largest

  add('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">',
    WIDTH, height)
  add('<rect width="%d" height="%d" fill="white"/>', WIDTH, height)
  add('<text x="16" y="26" font-size="15" font-weight="bold">%s</text>',
    "Times as fast as a pure-Lua scheduler on Lua 5.4")
  for s, series in ipairs(SERIES) do
    local legend = LEFT + (s - 1) * 170
    add('<rect x="%d" y="42" width="12" height="12" fill="%s"/>', legend, series.colour)
    add('<text x="%d" y="53">%s</text>', legend + 18, series.label)
    for g, group in ipairs(groups) do
      local y, length = TOP + (g - 1) * GROUP + (s - 1) * (BAR + 2), group[series.key] * unit
      add('<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>', LEFT, y, length, BAR, series.colour)
      add('<text x="%.1f" y="%d">%.1fx</text>', LEFT + length + 6, y + 14, group[series.key])
    end
  end
  for g, group in ipairs(groups) do
    add('<text x="%d" y="%d" text-anchor="end">%s</text>', LEFT - 10, TOP + (g - 1) * GROUP + BAR + 5, group.name)
  end
  add('<path d="M%.1f %d V%d" stroke="black" stroke-dasharray="3 3"/>', LEFT + unit, TOP - 6, height - 30)
  add('<text x="%.1f" y="%d" text-anchor="middle">1x</text>\n</svg>\n', LEFT + unit, height - 14)
  return table.concat(parts, "\n")
end
