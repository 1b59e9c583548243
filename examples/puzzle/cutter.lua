-- Cuts a picture along a stamp. A piece is a 4-connected region of one exact colour in the stamp; pixels with
-- alpha 0 belong to none. Pictures are { width=, height=, pixels= } with four bytes, RGBA, to a pixel.
local rt = require "corort"

local cutter = {}

-- Flood-fills the region around (x, y) a row at a time, erasing it from `marks` so that no pixel is visited twice.
-- The stack is explicit because a region can be far deeper than any call stack.
local function take_region(marks, width, height, x, y)
  local get = marks.get
  local colour = get(marks, "u32", (y * width + x) * 4)
  local runs, stack = {}, { y * width + x }

  local function push_runs(first, last)
    local inside = false
    for index = first, last do
      local matches = get(marks, "u32", index * 4) == colour
      if matches and not inside then stack[#stack + 1] = index end
      inside = matches
    end
  end

  while #stack > 0 do
    local seed = table.remove(stack)
    if get(marks, "u32", seed * 4) == colour then
      local row = seed // width
      local row_start, first, last = row * width, seed, seed
      while first > row_start and get(marks, "u32", (first - 1) * 4) == colour do first = first - 1 end
      while last < row_start + width - 1 and get(marks, "u32", (last + 1) * 4) == colour do last = last + 1 end
      marks:fill(0, first * 4, (last - first + 1) * 4)
      runs[#runs + 1] = { x = first - row_start, y = row, length = last - first + 1 }
      if row > 0 then push_runs(first - width, last - width) end
      if row < height - 1 then push_runs(first + width, last + width) end
    end
  end
  return runs
end

-- Copies the runs into a picture cropped to their bounding box.
local function copy_piece(picture, runs)
  local left, top, right, bottom, area = math.maxinteger, math.maxinteger, 0, 0, 0
  for _, run in ipairs(runs) do
    left, right = math.min(left, run.x), math.max(right, run.x + run.length)
    top, bottom = math.min(top, run.y), math.max(bottom, run.y + 1)
    area = area + run.length
  end
  local width, height = right - left, bottom - top
  local pixels = rt.buffer(width * height * 4)
  for _, run in ipairs(runs) do
    local to, from = (run.y - top) * width + run.x - left, run.y * picture.width + run.x
    pixels:blit(to * 4, picture.pixels, from * 4, run.length * 4)
  end
  pixels:freeze() -- so that it crosses threads without a copy
  return { pixels = pixels, x = left, y = top, width = width, height = height, area = area }
end

-- For rt.work. Sends each piece { pixels=, x=, y=, width=, height=, area= } to the channel, then closes it.
function cutter.cut(picture, stamp, pieces)
  local _ <close> = pieces
  local width, height, marks = stamp.width, stamp.height, stamp.pixels:clone()
  local get, covered = marks.get, 0
  for y = 0, height - 1 do
    for x = 0, width - 1 do
      if get(marks, "u8", (y * width + x) * 4 + 3) ~= 0 then
        local piece = copy_piece(picture, take_region(marks, width, height, x, y))
        pieces:send(piece)
        covered = covered + piece.area
        -- Each is a floor for the work done: the first suits a full stamp, the second a sparse one.
        rt.progress(math.max(covered, y * width), width * height)
      end
    end
  end
  rt.progress(1, 1)
end

return cutter
