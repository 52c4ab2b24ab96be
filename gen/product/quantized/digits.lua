-- A short table of floats, as the integer multipliers can take it. Its levels become whole
-- numbers of up to 15 bits, and each digit of those is looked up and multiplied separately.
local MOST = 1 << 14
local TOLERANCE = 2.0 ^ -11 -- of each level; none is off by over 2^-15 of the greatest

--- A table of small integers, and what its products are multiplied by.
---@alias Digit { entries: integer[], weight: integer }

local digits = {}

---@type table<Format, number|false>
local multipliers = {}

--- What takes the levels nearest to whole numbers.
---@param levels number[]
---@param greatest number of their sizes
---@return number?
local function search(levels, greatest)
  local best, least = nil, 2.0 ^ -15
  for top = MOST, MOST // 2, -1 do
    local worst = 0
    for _, level in ipairs(levels) do
      local exact = level * top / greatest
      local off = math.abs(exact - math.floor(exact + 0.5))
      worst = math.max(worst, off <= math.abs(exact) * TOLERANCE and off / top or 1)
      if worst > least then break end
    end
    if worst <= least then
      best, least = top / greatest, worst
    end
  end
  return best
end

--- That multiplier, unless the format's levels must be multiplied as floats.
---@param format Format
---@return number|false
function digits.multiplier(format)
  if multipliers[format] == nil then
    local is_short = format.table and #format.table <= 16 and not format.scale.factors
    local greatest = math.max(-format.lowest, format.highest)
    multipliers[format] = is_short and search(format.table, greatest) or false
  end
  return multipliers[format]
end

--- The digits in a base, from the lowest. None is further from 0 than half of the base.
---@param format Format
---@param base integer
---@return Digit[]
function digits.of(format, base)
  local list, count = {}, math.ceil(math.log(2 * MOST, 2) / math.log(base, 2))
  for n = 1, count do
    list[n] = { entries = {}, weight = n == 1 and 1 or list[n - 1].weight * base }
  end
  for i, level in ipairs(format.table) do
    local rest = math.floor(level * digits.multiplier(format) + 0.5)
    for n, digit in ipairs(list) do
      digit.entries[i] = n == count and rest or (rest + base // 2) % base - base // 2
      rest = (rest - digit.entries[i]) // base
    end
  end
  return list
end

return digits
