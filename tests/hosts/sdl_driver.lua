-- Plays the SDL example with real clicks, and checks the pixels that the X server shows.
local rt = require "corort"

local screen_path, puzzle_folder = ...
package.path = puzzle_folder .. "/?.lua;" .. package.path

local LAMP, BOARD = { x = 140, y = 196 }, { x = 288, y = 96, width = 552, height = 345 }
local PINK, GOLD, TEAL, UNLIT = 0xFF6B81, 0xFFC870, 0x4FD1C5, 0x0D0F18

-- Returns a function from x, y to 0xRRGGBB. The file is in XWD format: a header, a palette, then the pixels.
local function screenshot()
  local file <close> = assert(io.open(screen_path, "rb"))
  local bytes = file:read "a"
  local function header(index) return (string.unpack(">I4", bytes, index * 4 + 1)) end
  local start, row_bytes, format = header(0) + header(19) * 12, header(12), header(7) == 0 and "<I4" or ">I4"
  return function(x, y) return string.unpack(format, bytes, start + y * row_bytes + x * 4 + 1) & 0xFFFFFF end
end

local function expect(what, holds)
  local deadline = rt.clock() + 60
  while not holds(screenshot()) do
    assert(rt.clock() < deadline, "never saw " .. what)
    rt.wait(0.05)
  end
  print("saw " .. what)
end

local function xdotool(command) assert(os.execute("xdotool " .. command)) end
local function click(x, y, button) xdotool(("mousemove %d %d click %d"):format(x, y, button or 1)) end

-- The lamp is at full brightness a moment before its tween ends, so go by the marker beside "wait for a click".
local function lamp_waits_in(colour)
  return function(pixel) return pixel(LAMP.x, LAMP.y) == colour and pixel(41, 370) == colour end
end

local picture = require("sample").picture(BOARD.width, BOARD.height)

local function puzzle_is_whole(pixel)
  for y = BOARD.height - 1, 0, -1 do
    for x = 0, BOARD.width - 1 do
      local offset, bytes = (y * BOARD.width + x) * 4, picture.pixels
      local colour = bytes:get("u8", offset) << 16 | bytes:get("u8", offset + 1) << 8 | bytes:get("u8", offset + 2)
      if pixel(BOARD.x + x, BOARD.y + y) ~= colour then return false end
    end
  end
  return true
end

expect("the lamp fade in", lamp_waits_in(PINK))
click(10, 10)
click(LAMP.x, LAMP.y, 3)
expect("the pieces make up the picture, pixel for pixel", puzzle_is_whole)
rt.wait(1)
assert(lamp_waits_in(PINK)(screenshot()), "the lamp went on without a left click on it")

click(LAMP.x, LAMP.y)
expect("the lamp come back in its second colour", lamp_waits_in(GOLD))
assert(puzzle_is_whole(screenshot()), "a click on the lamp disturbed the puzzle")

click(BOARD.x + 10, BOARD.y + 10)
expect("the board cleared", function(pixel) return pixel(BOARD.x + 20, BOARD.y + BOARD.height - 20) == UNLIT end)
click(LAMP.x, LAMP.y)
expect("the lamp's third colour", lamp_waits_in(TEAL))
click(BOARD.x + 10, BOARD.y + 10) -- while the worker is still cutting
expect("the picture whole again", puzzle_is_whole)

xdotool "key Escape"
