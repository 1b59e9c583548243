-- Pairs the items of an old sequence with those of a new one, as a diff does. It serves calls, functions, locals and
-- the elements of lists.

---@class corort.Item
---@field whole any Two items with the same `whole` are alike in all that is known of them.
---@field part any Two items with the same `part` may be one item that was edited.

---@alias corort.Score fun(i: integer, j: integer): number? How well old item i fits new item j; nil if not at all.

-- A stretch with more cells than this is paired along its diagonal.
local MOST_CELLS = 250000

local align = {}

---Returns the position of each value of a field that only one of the items has. Items in `taken` do not count.
---@param items table[]
---@param field string
---@param taken table<integer, integer>
---@return table<any, integer|false>
local function positions_of_unique(items, field, taken)
  local positions = {}
  for i, item in ipairs(items) do
    local value = not taken[i] and item[field]
    if value then positions[value] = positions[value] == nil and i end
  end
  return positions
end

---@class corort.Alignment
---@field to_new table<integer, integer>
---@field to_old table<integer, integer>
---@field unsure table<integer, true> The old items for which another pairing is as good.

---@return corort.Alignment
local function new_alignment() return { to_new = {}, to_old = {}, unsure = {} } end

---Pairs the items that are left over and that alone have their value of a field, wherever they are.
---@param old table[]
---@param new table[]
---@param field string
---@param result corort.Alignment
function align.unique(old, new, field, result)
  local in_new = positions_of_unique(new, field, result.to_old)
  for value, i in pairs(positions_of_unique(old, field, result.to_new)) do
    local j = i and in_new[value]
    if i and j then result.to_new[i], result.to_old[j] = j, i end
  end
end

---Returns the best total score for each pair of prefixes, or with a `step` of -1 suffixes, as rows by old position.
---@param rows integer
---@param columns integer
---@param scores table<integer, table<integer, number>>
---@param step integer
---@return table<integer, table<integer, number>>
local function best_totals(rows, columns, scores, step)
  local first_row, first_column = step > 0 and 1 or rows, step > 0 and 1 or columns
  local totals = { [first_row - step] = {} }
  for j = 0, columns + 1 do totals[first_row - step][j] = 0 end
  for i = first_row, rows + 1 - first_row, step do
    local before, row = totals[i - step], { [first_column - step] = 0 }
    for j = first_column, columns + 1 - first_column, step do
      local score = scores[i][j]
      row[j] = math.max(before[j], row[j - step], score and before[j - step] + score or 0)
    end
    totals[i] = row
  end
  return totals
end

---Pairs some items in their order, for the best total score.
---@param old integer[] The positions of the items.
---@param new integer[]
---@param score corort.Score
---@param result corort.Alignment
local function pair_in_order(old, new, score, result)
  local rows, columns = #old, #new
  if rows == 0 or columns == 0 then return end
  if rows * columns > MOST_CELLS then
    for i = 1, math.min(rows, columns) do
      if score(old[i], new[i]) then result.to_new[old[i]], result.to_old[new[i]] = new[i], old[i] end
      result.unsure[old[i]] = rows ~= columns or nil
    end
    return
  end
  local scores = {}
  for i = 1, rows do
    scores[i] = {}
    for j = 1, columns do scores[i][j] = score(old[i], new[j]) end
  end
  local before, after = best_totals(rows, columns, scores, 1), best_totals(rows, columns, scores, -1)
  local best = before[rows][columns] - 1e-9
  local first_free = 1
  for i = 1, rows do
    local ways = 0
    for j = 1, columns do
      if scores[i][j] and before[i - 1][j - 1] + scores[i][j] + after[i + 1][j + 1] >= best then ways = ways + 1 end
    end
    for j = 0, ways == 1 and columns or -1 do
      if before[i - 1][j] + after[i + 1][j + 1] >= best then ways = 2 end
    end
    result.unsure[old[i]] = ways > 1 or nil
    for j = first_free, columns do
      if scores[i][j] and scores[i][j] + after[i + 1][j + 1] >= after[i][first_free] - 1e-9 then
        result.to_new[old[i]], result.to_old[new[j]], first_free = new[j], old[i], j + 1
        break
      end
    end
  end
end

---Returns the longest run of pairs that keeps its order on both sides, as old positions.
---@param count integer
---@param to_new table<integer, integer>
---@return integer[]
local function longest_in_order(count, to_new)
  local ends, previous = {}, {}
  for i = 1, count do
    if to_new[i] then
      local low, high = 1, #ends + 1
      while low < high do
        local middle = (low + high) // 2
        if to_new[ends[middle]] < to_new[i] then low = middle + 1 else high = middle end
      end
      ends[low], previous[i] = i, ends[low - 1]
    end
  end
  for length = #ends - 1, 1, -1 do ends[length] = previous[ends[length + 1]] end
  return ends
end

---@param first integer
---@param last integer
---@param taken table<integer, integer>
---@return integer[]
local function free_between(first, last, taken)
  local positions = {}
  for i = first, last do
    if not taken[i] then positions[#positions + 1] = i end
  end
  return positions
end

---Pairs the items that lie between those of `anchors`, each stretch by itself.
---@param old_count integer
---@param new_count integer
---@param anchors integer[]
---@param score corort.Score
---@param result corort.Alignment
local function pair_between(old_count, new_count, anchors, score, result)
  local last_i, last_j = 0, 0
  for k = 1, #anchors + 1 do
    local i = anchors[k] or old_count + 1
    local j = result.to_new[i] or new_count + 1
    if i > last_i + 1 and j > last_j + 1 then
      pair_in_order(free_between(last_i + 1, i - 1, result.to_new), free_between(last_j + 1, j - 1, result.to_old),
        score, result)
    end
    last_i, last_j = i, j
  end
end

---Pairs two sequences without any crossing.
---@param old corort.Item[]
---@param new corort.Item[]
---@param score corort.Score
---@return corort.Alignment
function align.in_order(old, new, score)
  local unique, result = new_alignment(), new_alignment()
  align.unique(old, new, "whole", unique)
  local anchors = longest_in_order(#old, unique.to_new)
  for _, i in ipairs(anchors) do result.to_new[i], result.to_old[unique.to_new[i]] = unique.to_new[i], i end
  pair_between(#old, #new, anchors, score, result)
  return result
end

---Pairs two sequences whose items may also have changed places.
---@param old corort.Item[]
---@param new corort.Item[]
---@param score corort.Score
---@return corort.Alignment
function align.freely(old, new, score)
  local result = new_alignment()
  align.unique(old, new, "whole", result)
  align.unique(old, new, "part", result)
  -- Long runs of equal items would be too costly to compare with one another.
  local first, old_last, new_last = 1, #old, #new
  ---@param i integer
  ---@param j integer
  ---@return boolean
  local function take_if_equal(i, j)
    if i < first or j < first or i > old_last or j > new_last or old[i].whole ~= new[j].whole then return false end
    if not result.to_new[i] and not result.to_old[j] then result.to_new[i], result.to_old[j] = j, i end
    return true
  end
  if #old * #new > MOST_CELLS then
    while take_if_equal(first, first) do first = first + 1 end
    while take_if_equal(old_last, new_last) do old_last, new_last = old_last - 1, new_last - 1 end
  end
  pair_between(#old, #new, longest_in_order(#old, result.to_new), score, result)
  align.unique(old, new, "whole", result)
  return result
end

return align
