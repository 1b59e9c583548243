-- A CPU-bound job: arithmetic, table access, calls and a little garbage.
local function neighbours(grid, x, y)
  local above, row, below = grid[y - 1], grid[y], grid[y + 1]
  return above[x - 1] + above[x] + above[x + 1] + row[x - 1] + row[x + 1] + below[x - 1] + below[x] + below[x + 1]
end

return function()
  local size, grid = 128, {}
  for y = 1, size do
    grid[y] = {}
    for x = 1, size do grid[y][x] = (x * x + y * 7) % 5 < 2 and 1 or 0 end
  end
  for _ = 1, 150 do
    local next_grid = { grid[1], [size] = grid[size] }
    for y = 2, size - 1 do
      local row = { 0 }
      for x = 2, size - 1 do
        local around = neighbours(grid, x, y)
        row[x] = (around == 3 or around == 2 and grid[y][x] == 1) and 1 or 0
      end
      row[size] = 0
      next_grid[y] = row
    end
    grid = next_grid
  end
  return grid[2][2]
end
