-- Makes a picture and a jigsaw stamp, so that the examples need no image files. Slow: call it on a worker.
local rt = require "corort"

local sample = {}

local function rgba(r, g, b)
  return string.char(math.floor(r), math.floor(g), math.floor(b), 255)
end

local function mix(from, to, amount)
  amount = math.max(0, math.min(1, amount))
  local function channel(i) return from[i] + (to[i] - from[i]) * amount end
  return { channel(1), channel(2), channel(3) }
end

local function frozen(width, height, pixels)
  pixels:freeze()
  return { width = width, height = height, pixels = pixels }
end

local NIGHT, ROSE, GOLD, SUN = { 52, 48, 128 }, { 236, 104, 128 }, { 255, 200, 112 }, { 255, 246, 208 }
local RIDGES = { -- nearest first; heights are parts of the picture's, from the top
  { level = 0.86, swing = 0.04, waves = 4.1, colour = { 20, 72, 92 } },
  { level = 0.75, swing = 0.06, waves = 6.3, colour = { 44, 100, 132 } },
  { level = 0.65, swing = 0.07, waves = 8.9, colour = { 104, 92, 156 } },
  { level = 0.56, swing = 0.06, waves = 12.7, colour = { 184, 108, 148 } },
}

-- For each column, the row at which a ridge begins.
local function skyline(ridge, width, height)
  local rows = {}
  for x = 1, width do
    local angle = x / width * ridge.waves + ridge.waves
    local wave = math.sin(angle) + 0.45 * math.sin(angle * 2.3 + 1) + 0.15 * math.sin(angle * 5.9)
    rows[x] = (ridge.level + ridge.swing * wave * 0.7) * height
  end
  return rows
end

-- A sunset over hills.
function sample.picture(width, height)
  local skylines = {}
  for i, ridge in ipairs(RIDGES) do skylines[i] = skyline(ridge, width, height) end
  local sun_x, sun_y, sun_radius = width * 0.66, height * 0.4, height * 0.14
  local pixels, row, hills = rt.buffer(width * height * 4), {}, {}

  for y = 0, height - 1 do
    local depth = y / height
    local sky = depth < 0.33 and mix(NIGHT, ROSE, depth / 0.33) or mix(ROSE, GOLD, (depth - 0.33) / 0.25)
    local sky_pixel, sun_pixel = rgba(table.unpack(sky)), rgba(table.unpack(mix(SUN, GOLD, (depth - 0.3) * 2)))
    local sun_reach = sun_radius ^ 2 - (y - sun_y) ^ 2
    for i, ridge in ipairs(RIDGES) do
      hills[i] = rgba(table.unpack(mix(ridge.colour, ROSE, (depth - ridge.level) * 0.9)))
    end
    for x = 1, width do
      local pixel = (x - sun_x) * (x - sun_x) < sun_reach and sun_pixel or sky_pixel
      for i = 1, #skylines do
        if y >= skylines[i][x] then
          pixel = hills[i]
          break
        end
      end
      row[x] = pixel
    end
    pixels:blit(y * width * 4, rt.buffer(table.concat(row)), 0, width * 4)
  end
  return frozen(width, height, pixels)
end

-- A grid of interlocking pieces. Neighbours differ in colour, which is all that a stamp needs.
function sample.stamp(width, height, columns, rows)
  local pixels = rt.buffer(width * height * 4)
  local inks = {}
  for i, colour in ipairs { NIGHT, ROSE, GOLD, SUN } do inks[i] = rt.buffer(rgba(table.unpack(colour)):rep(width)) end
  local function ink_of(column, row) return inks[column % 2 + row % 2 * 2 + 1] end

  local function paint(ink, left, top, right, bottom)
    left, right = math.floor(left), math.floor(right)
    for y = math.floor(top), math.floor(bottom) - 1 do
      pixels:blit((y * width + left) * 4, ink, 0, (right - left) * 4)
    end
  end

  local cell_width, cell_height = width / columns, height / rows
  local radius = math.min(cell_width, cell_height) * 0.14

  -- A neck across the edge at (x, y), and a round head beyond it in the direction (dx, dy).
  local function paint_knob(ink, x, y, dx, dy)
    local neck = radius * 0.6
    paint(ink, x - neck, y - neck, x + neck, y + neck)
    local head_x, head_y = x + dx * radius * 1.1, y + dy * radius * 1.1
    for line = math.ceil(head_y - radius), math.floor(head_y + radius) - 1 do
      local reach = math.sqrt(radius ^ 2 - (line + 0.5 - head_y) ^ 2)
      paint(ink, head_x - reach, line, head_x + reach, line + 1)
    end
  end

  for row = 0, rows - 1 do
    for column = 0, columns - 1 do
      local left, top = width * column // columns, height * row // rows
      paint(ink_of(column, row), left, top, width * (column + 1) // columns, height * (row + 1) // rows)
      -- Each edge shared with a cell already painted gets a knob, one way or the other.
      local way = (column + row) % 2 * 2 - 1
      if column > 0 then
        paint_knob(ink_of(way > 0 and column - 1 or column, row), left, top + cell_height / 2, way, 0)
      end
      if row > 0 then
        paint_knob(ink_of(column, way < 0 and row - 1 or row), left + cell_width / 2, top, 0, -way)
      end
    end
  end
  return frozen(width, height, pixels)
end

return sample
