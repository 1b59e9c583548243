-- Draws the SDL example through the host's `gfx` module.
local rt = require "corort"
local gfx = require "gfx"

local view = {
  LAMP = { x = 40, y = 96, width = 200, height = 200 },
  BOARD = { x = 288, y = 96, width = 552, height = 345 },
}

local BACKGROUND, PANEL, WELL = 0x12141F, 0x1C2030, 0x0D0F18
local BRIGHT, DIM, ACCENT = 0xEEF0F8, 0x727A98, 0x4FD1C5
local STEPS = { "fade in", "wait for a click", "fade out", "wait 0.5 s" }
local GRAPH_FRAMES = 60

local frame_times = {}

function view.sprite(piece)
  return { texture = gfx.texture(piece.width, piece.height, piece.pixels), home = { x = piece.x, y = piece.y } }
end

local function draw_panel(area)
  gfx.rect(area.x - 16, area.y - 16, area.width + 32, 416, PANEL)
  gfx.rect(area.x, area.y, area.width, area.height, WELL)
end

local function draw_lamp(lamp)
  local area = view.LAMP
  draw_panel(area)
  gfx.rect(area.x, area.y, area.width, area.height, lamp.colour, lamp.alpha)
  for i, step in ipairs(STEPS) do
    local y, current = area.y + area.height + i * 40 - 14, step == lamp.step
    gfx.rect(area.x, y - 4, 4, 24, current and lamp.colour or WELL)
    gfx.text(step, area.x + 16, y, 2, current and BRIGHT or DIM)
  end
end

local function draw_puzzle(puzzle)
  local area = view.BOARD
  local bottom = area.y + area.height
  draw_panel(area)
  gfx.text(puzzle.status, area.x, bottom + 22, 2, BRIGHT)
  gfx.rect(area.x + 262, bottom + 25, 190, 10, WELL)
  gfx.rect(area.x + 262, bottom + 25, 190 * #puzzle.pieces / puzzle.total, 10, ACCENT)
  gfx.text(("%d / %d"):format(#puzzle.pieces, puzzle.total), area.x + 472, bottom + 22, 2, DIM)
  for _, sprite in ipairs(puzzle.pieces) do
    gfx.draw(sprite.texture, area.x + sprite.x, area.y + sprite.y, sprite.angle, sprite.alpha)
  end
end

-- One bar for each recent frame, a pixel to a millisecond.
local function draw_frame_times()
  table.insert(frame_times, rt.unscaled_dt() * 1000)
  if #frame_times > GRAPH_FRAMES then table.remove(frame_times, 1) end
  local sum = 0
  for i, milliseconds in ipairs(frame_times) do
    local height = math.min(milliseconds, 40)
    gfx.rect(674 + i * 3, 56 - height, 2, height, ACCENT)
    sum = sum + milliseconds
  end
  gfx.text(("%.1f ms"):format(sum / #frame_times), 586, 40, 2, DIM)
end

function view.draw(lamp, puzzle)
  gfx.rect(0, 0, 880, 520, BACKGROUND)
  gfx.text("corort", 24, 26, 4, BRIGHT)
  gfx.text("click either side, Esc quits", 190, 40, 2, DIM)
  draw_frame_times()
  draw_lamp(lamp)
  draw_puzzle(puzzle)
end

return view
