-- Lays pieces out in a grid on one picture. Slow: call it on a worker.
local rt = require "corort"

local sheet = {}

local MAX_THUMBNAIL, MARGIN = 128, 8
local BACKGROUND = string.char(206, 212, 220, 255)

-- Draws a piece in the middle of a square, shrunk if it would not fit.
local function draw_thumbnail(page, piece, left, top, side)
  local scale = math.min(1, side / math.max(piece.width, piece.height))
  local width, height = math.max(1, math.floor(piece.width * scale)), math.max(1, math.floor(piece.height * scale))
  left, top = left + (side - width) // 2, top + (side - height) // 2
  for y = 0, height - 1 do
    local source_row = y * piece.height // height * piece.width
    for x = 0, width - 1 do
      local source = (source_row + x * piece.width // width) * 4
      if piece.pixels:get("u8", source + 3) ~= 0 then
        page.pixels:blit(((top + y) * page.width + left + x) * 4, piece.pixels, source, 4)
      end
    end
  end
end

function sheet.compose(pieces)
  local side = 1
  for _, piece in ipairs(pieces) do side = math.min(MAX_THUMBNAIL, math.max(side, piece.width, piece.height)) end
  local columns = math.ceil(math.sqrt(#pieces))
  local rows, pitch = math.ceil(#pieces / columns), side + MARGIN
  local page = { width = columns * pitch + MARGIN, height = rows * pitch + MARGIN }
  page.pixels = rt.buffer(BACKGROUND:rep(page.width * page.height))
  for i, piece in ipairs(pieces) do
    draw_thumbnail(page, piece, MARGIN + (i - 1) % columns * pitch, MARGIN + (i - 1) // columns * pitch, side)
  end
  return page
end

return sheet
