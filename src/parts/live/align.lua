-- Pairs the items of an old sequence with those of a new one, as a diff does. It serves calls, functions, locals and
-- the elements of lists.
---@type corort, corort.Tools
local _, tools = ...
local _ENV = tools.require "live.standard"

---@class corort.Item
---@field whole any Two items with the same `whole` are alike in all that is known of them.
---@field part any Two items with the same `part` may be one item that was edited.

---@alias corort.Score fun(i: integer, j: integer): number? How well old item i fits new item j; nil if not at all.

-- Comparing each old item of a stretch with each new one fills a table of cells. With more than MANY_CELLS, the equal
-- items at both ends are paired first. If more than MOST_CELLS remain, the items are paired by position.
local MANY_CELLS, MOST_CELLS = 10000, 250000
-- Totals of scores that differ by less than this are equal.
local ROUNDING = 1e-9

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
---@field bonus number? What a pair gains for each of its two neighbours that are paired with one another.

---@return corort.Alignment
function align.new() return { to_new = {}, to_old = {}, unsure = {} } end

---@param result corort.Alignment
---@param i integer
---@param j integer
local function link(result, i, j) result.to_new[i], result.to_old[j] = j, i end

---Pairs the items that are left over and that alone have their value of a field, wherever they are.
---@param old table[]
---@param new table[]
---@param field string
---@param result corort.Alignment
function align.unique(old, new, field, result)
  local in_new = positions_of_unique(new, field, result.to_old)
  for value, i in pairs(positions_of_unique(old, field, result.to_new)) do
    local j = i and in_new[value]
    if i and j then link(result, i, j) end
  end
end

---@alias corort.Cells table<integer, table<integer, number>> By old position, and then by new position.

---Returns the best total score for each pair of prefixes, or with a `step` of -1 suffixes. Also returns the best with
---which their last items are paired. A pair that directly follows another, or the start, gains `bonus`.
---@param scores corort.Cells
---@param columns integer
---@param step integer
---@param bonus number
---@return corort.Cells
---@return corort.Cells
local function best_totals(scores, columns, step, bonus)
  local first_row, first_column = step > 0 and 1 or #scores, step > 0 and 1 or columns
  local totals, paired = { [first_row - step] = {} }, { [first_row - step] = { [first_column - step] = 0 } }
  for j = 0, columns + 1 do totals[first_row - step][j] = 0 end
  for i = first_row, #scores + 1 - first_row, step do
    local last, last_paired = totals[i - step], paired[i - step]
    totals[i], paired[i] = { [first_column - step] = 0 }, {}
    for j = first_column, columns + 1 - first_column, step do
      local score, run = scores[i][j], last_paired[j - step]
      paired[i][j] = score and score + math.max(last[j - step], run and run + bonus or 0)
      totals[i][j] = math.max(last[j], totals[i][j - step], paired[i][j] or 0)
    end
  end
  return totals, paired
end

---Pairs some items in their order, for the best total score.
---@param old integer[] The positions of the items.
---@param new integer[]
---@param score corort.Score
---@param result corort.Alignment
local function pair_in_order(old, new, score, result)
  local scores, columns, bonus = {}, #new, result.bonus or 0
  for i = 1, #old do
    scores[i] = {}
    for j = 1, columns do scores[i][j] = score(old[i], new[j]) end
  end
  local before, paired_before = best_totals(scores, columns, 1, bonus)
  local after, paired_after = best_totals(scores, columns, -1, bonus)
  local last_pair = paired_before[#old][columns]
  local best, first_free = math.max(before[#old][columns], last_pair and last_pair + bonus or 0) - ROUNDING, 1
  for i = 1, #old do
    -- The best pairings may differ in this item by its partner, or by leaving it out.
    local ways = 0
    for j = 1, columns do
      if scores[i][j] and paired_before[i][j] + paired_after[i][j] - scores[i][j] >= best then
        ways = ways + 1
        if j >= first_free and not result.to_new[old[i]] then
          link(result, old[i], new[j])
          first_free = j + 1
        end
      end
    end
    for j = 0, ways == 1 and columns or -1 do
      if before[i - 1][j] + after[i + 1][j + 1] >= best then ways = 2 end
    end
    if ways > 1 then result.unsure[old[i]] = true end
  end
end

---@param old integer[] The positions of the items.
---@param new integer[]
---@param score corort.Score
---@param result corort.Alignment
local function pair_by_position(old, new, score, result)
  for k, i in ipairs(old) do
    if new[k] and score(i, new[k]) then link(result, i, new[k]) end
    if #old ~= #new then result.unsure[i] = true end
  end
end

---Pairs the equal items at both ends of a stretch, and returns the positions of the rest.
---@param old corort.Item[]
---@param new corort.Item[]
---@param is integer[] The positions of the old items.
---@param js integer[]
---@param result corort.Alignment
---@return integer[]
---@return integer[]
local function pair_ends(old, new, is, js, result)
  local first = 1
  while is[first] and js[first] and old[is[first]].whole == new[js[first]].whole do
    link(result, is[first], js[first])
    first = first + 1
  end
  while is[first] and js[first] and old[is[#is]].whole == new[js[#js]].whole do
    link(result, table.remove(is), table.remove(js))
  end
  return table.move(is, first, #is, 1, {}), table.move(js, first, #js, 1, {})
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
---@param old corort.Item[]
---@param new corort.Item[]
---@param anchors integer[]
---@param score corort.Score
---@param result corort.Alignment
local function pair_between(old, new, anchors, score, result)
  local last_i, last_j = 0, 0
  for k = 1, #anchors + 1 do
    local i = anchors[k] or #old + 1
    local j = result.to_new[i] or #new + 1
    if i > last_i + 1 and j > last_j + 1 then
      local is, js = free_between(last_i + 1, i - 1, result.to_new), free_between(last_j + 1, j - 1, result.to_old)
      if #is * #js > MANY_CELLS then is, js = pair_ends(old, new, is, js, result) end
      local pair = #is * #js > MOST_CELLS and pair_by_position or pair_in_order
      if is[1] and js[1] then pair(is, js, score, result) end
    end
    last_i, last_j = i, j
  end
end

---@param old corort.Item[]
---@param i integer
---@param new corort.Item[]
---@param j integer
---@return boolean
function align.have_same_neighbours(old, i, new, j)
  for side = -1, 1, 2 do
    local a, b = old[i + side], new[j + side]
    if (a and a.whole) ~= (b and b.whole) then return false end
  end
  return true
end

---Pairs two sequences without any crossing. Of two pairings that are otherwise as good, it prefers the one that
---explains the edit with fewer stretches of inserted or deleted items.
---@param old corort.Item[]
---@param new corort.Item[]
---@param score corort.Score
---@return corort.Alignment
function align.in_order(old, new, score)
  local unique, result = align.new(), align.new()
  result.bonus = 1
  align.unique(old, new, "whole", unique)
  -- An item whose neighbours have changed is a worse anchor, but a long sequence needs all that it can get.
  for i, j in pairs(#old * #new <= MOST_CELLS and unique.to_new or {}) do
    if not align.have_same_neighbours(old, i, new, j) then unique.to_new[i] = nil end
  end
  local anchors = longest_in_order(#old, unique.to_new)
  for _, i in ipairs(anchors) do link(result, i, unique.to_new[i]) end
  pair_between(old, new, anchors, score, result)
  return result
end

---Pairs two sequences whose items may also have changed places.
---@param old corort.Item[]
---@param new corort.Item[]
---@param score corort.Score
---@param field string? A further field, by which to pair the items that share their `whole`.
---@return corort.Alignment
function align.freely(old, new, score, field)
  local result = align.new()
  align.unique(old, new, "whole", result)
  if field then align.unique(old, new, field, result) end
  align.unique(old, new, "part", result)
  pair_between(old, new, longest_in_order(#old, result.to_new), score, result)
  align.unique(old, new, "whole", result)
  return result
end

return align
