-- A format as the encoders see it: the constant data of kernels/support/encoding.h.
local Writer = require "emit.writer"
local constants = require "constants"
local field = require "formats.field"

local encoding = {}

---@class BitRun
---@field field integer
---@field from integer
---@field position integer in the block
---@field width integer

--- Every run of adjacent bits of a field that lies in one word, in the block's order.
---@param f Format
---@return BitRun[]
local function find_runs(f)
  local runs = {}
  local function add(number, x)
    local run
    for i, position in ipairs(x.bits) do
      if run and position == run.position + run.width and position % 32 ~= 0 then
        run.width = run.width + 1
      else
        run = { field = number, from = i - 1, position = position, width = 1 }
        runs[#runs + 1] = run
      end
    end
  end
  for i = 0, f.block - 1 do
    add(i, f.codes[i])
  end
  for i, coefficient in ipairs { f.scale, f.bias } do
    local first = f.block + (i - 1) * constants.WICK_COEFFICIENT_FIELDS
    add(first, coefficient.reals[0].field)
    for g = 0, coefficient.factors and #coefficient.factors or -1 do
      add(first + 1 + g, coefficient.factors[g])
    end
  end
  table.sort(runs, function(a, b) return a.position < b.position end)
  return runs
end

--- The least and the greatest magnitude of a real, such that `multiple` of it is still finite.
---@param real Real
---@param multiple number
---@return number, number
local function magnitudes(real, multiple)
  local finite = 127 - math.ceil(math.log(multiple, 2))
  if real.dtype then return 0, math.min(real.dtype.highest, 2.0 ^ finite) end
  local low, high = field.range(real.field)
  return 2.0 ^ math.min(math.max(low, -126), high), 2.0 ^ math.max(math.min(high, finite), low)
end

--- A `wick_coefficient`.
---@param f Format
---@param c Coefficient?
---@param level integer the greatest magnitude of what it multiplies
---@return string
local function coefficient(f, c, level)
  if not c then return "{.factors = {1, 1, 0}}" end
  local real, low, high, offset = c.reals[0], 1, 1, 0
  if c.factors then
    low, high = field.range(c.factors[0])
    offset = c.factors[0].offset
  end
  local least, most = magnitudes(real, level * math.max(-low, high))
  local sign = 1
  if low < 0 and high > 0 or real.dtype and f.group == f.block then
    sign = 0
  elseif not real.dtype and (high <= 0) ~= (real.multiple < 0) then
    sign = -1
  end
  return ("{WICK_REAL_%s, %s, %d, %s, %s, {%d, %d, %d}, %d}"):format(
    real.dtype and real.dtype.name:upper() or "POWER",
    real.multiple < 0,
    real.field.offset,
    Writer.float(least, true),
    Writer.float(most, true),
    low,
    high,
    offset,
    sign
  )
end

--- A table's distinct levels from the least, and the first code of each.
---@param entries integer[]
---@return integer[], integer[]
local function sorted_table(entries)
  local levels, code_of, codes = {}, {}, {}
  for i, level in ipairs(entries) do
    if not code_of[level] then
      levels[#levels + 1], code_of[level] = level, i - 1
    end
  end
  table.sort(levels)
  for i, level in ipairs(levels) do
    codes[i] = code_of[level]
  end
  return levels, codes
end

--- Writes the runs, each word's on lines of their own, and returns how many each word has.
---@param out Writer
---@param f Format
---@return integer[]
local function write_runs(out, f)
  local runs, counts, at = find_runs(f), {}, 1
  for word = 1, f.words do
    local entries = {}
    while runs[at] and runs[at].position < 32 * word do
      local run, to = runs[at], runs[at].position % 32
      local mask = (1 << run.width) - 1 << to
      entries[#entries + 1] = ("{%d, %d, %d, 0x%x},"):format(run.field, run.from, to, mask)
      at = at + 1
    end
    for first = 1, #entries, 4 do
      out:line(table.concat(entries, " ", first, math.min(first + 3, #entries)))
    end
    counts[word] = #entries
  end
  return counts
end

--- Whether the search suits a format.
---@param f Format
---@return boolean
function encoding.exists(f)
  for _, c in ipairs { f.scale, f.bias } do
    local real, is_stepped = c.reals[0], c.factors and c.factors[0].step > 1
    local is_plain = math.abs(real.multiple) == 1 and not (real.dtype and real.dtype.bits == 8)
    if c.has_own_floats or c.is_zero or is_stepped or not is_plain then return false end
  end
  return #f.derived == 0 and not f.has_float_levels
end

--- Defines a format's `wick_encoding`.
---@param out Writer
---@param f Format
---@param symbol string
function encoding.define(out, f, symbol)
  out:line("static const wick_bit_run %s_runs[] = {", symbol)
  local counts = write_runs(out, f)
  out:line("};")
  out:line("static const uint8_t %s_run_counts[] = {%s};", symbol, table.concat(counts, ", "))
  out:line("static const struct wick_encoding %s = {", symbol)
  out:line(".block = %d, .group = %d, .words = %d,", f.block, f.group, #counts)
  out:line(".levels = {%d, %d, %d},", f.lowest, f.highest, f.codes[0].offset - f.zero)
  if f.table then
    local levels, codes = sorted_table(f.table)
    out:line(".table_size = %d, .table = {%s},", #levels, table.concat(levels, ", "))
    out:line(".codes = {%s},", table.concat(codes, ", "))
  end
  out:line(".scale = %s,", coefficient(f, f.scale, math.max(-f.lowest, f.highest, 1)))
  out:line(".bias = %s,", coefficient(f, f.bias, 1))
  out:line(".runs = %s_runs, .run_counts = %s_run_counts,", symbol, symbol)
  out:line("};")
end

return encoding
