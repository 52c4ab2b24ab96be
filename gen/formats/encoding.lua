-- A format as the encoders see it: the constant data of kernels/support/encoding.h.
local Writer = require "emit.writer"
local constants = require "constants"
local derived = require "formats.derived"
local field = require "formats.field"
local writing = require "formats.writing"

local encoding = {}

--- The sizes of a float with few bits: a `wick_small_float`.
---@class SmallFloat
---@field mantissa_bits integer
---@field least_normal number
---@field most number

--- What a real can be.
---@class RealForm
---@field kind string
---@field has_sign boolean
---@field most number? before its multiple; a power has none
---@field small SmallFloat?

---@param x number
---@return string
local function float(x) return Writer.float(x + 0.0, true) end

---@param t Type
---@return SmallFloat
local function small_float_of(t)
  local least_normal = 2.0 ^ (2 - (1 << t.exponent_bits - 1))
  return { mantissa_bits = t.mantissa_bits, least_normal = least_normal, most = t.highest }
end

--- How many of a table's first entries count up from 0 as the bits of such a float do.
---@param numbers number[]
---@param mantissa_bits integer
---@return integer
local function count_matching(numbers, mantissa_bits)
  local due, step = 0, numbers[2]
  for i, number in ipairs(numbers) do
    if number ~= due then return i - 1 end
    if number == step * (2 << mantissa_bits) then step = 2 * step end
    due = due + step
  end
  return #numbers
end

--- The float whose sizes fill at least a quarter of a table. The rest may be anything.
---@param numbers number[]
---@return SmallFloat?
local function small_float_in(numbers)
  local step, most, found = numbers[2], math.max(#numbers // 4, 1), nil
  if not (step >= 2.0 ^ -64 and math.log(step, 2) % 1 == 0) then return nil end
  for bits = 0, 15 do
    local count = count_matching(numbers, bits)
    if count > most and numbers[count] <= 2.0 ^ 64 then
      most = count
      found = { mantissa_bits = bits, least_normal = step * (1 << bits), most = numbers[count] }
    end
  end
  return found
end

---@param f Format
---@param real Real
---@return RealForm? nil if the encoder cannot round to it
local function real_form(f, real)
  local t, width = real.dtype, #real.field.bits
  local index, numbers = derived.numbers_of(f, real)
  if index then
    local small = small_float_in(numbers --[[@as number[] ]])
    return small and { kind = "SMALL", has_sign = false, most = small.most, small = small }
  elseif not t then
    return real.field.step == 1 and { kind = "POWER", has_sign = false } or nil
  elseif width < t.bits - 1 then
    return nil
  end
  local small = t.bits == 8 and small_float_of(t) or nil
  local kind = small and "SMALL" or t.name:upper()
  return { kind = kind, has_sign = width == t.bits, most = t.highest, small = small }
end

--- A `wick_small_float`.
---@param small SmallFloat
---@param multiple number
---@return string
local function small_float(small, multiple)
  return ("{%d, %s}"):format(small.mantissa_bits, float(small.least_normal * multiple))
end

--- A `wick_integer_range`.
---@param x Field
---@return string
local function integer_range(x)
  local low, high = field.range(x)
  return ("{%d, %d, %d}"):format(low, high, x.offset)
end

--- The members of a `wick_coefficient` that say what its real can be. That of a power or of a small
--- float is not scaled on its way to the block, as its form takes the multiple in.
---@param real Real
---@param form RealForm
---@param multiple number
---@param widest number the greatest magnitude that the real is multiplied by
---@return string
local function real_members(real, form, multiple, widest)
  local size, sign = math.abs(multiple), multiple < 0 and -1 or 1
  local finite = 127 - math.ceil(math.log(widest, 2))
  local least, most, rest = 0, 2.0 ^ finite, ""
  if form.most then
    most = math.min(form.most * size, most)
    if form.small then
      multiple, rest = sign, (" .small = %s,"):format(small_float(form.small, size))
    end
  else
    local exponent = real.field + math.floor(math.log(size, 2) + 0.5)
    local low, high = field.range(exponent)
    least = 2.0 ^ math.min(math.max(low, -126), high)
    most = 2.0 ^ math.max(math.min(high, finite), low)
    multiple, rest = sign, (" .exponent_offset = %d,"):format(exponent.offset)
  end
  return (".kind = WICK_REAL_%s, .multiple = %s, .least = %s, .most = %s,%s"):format(
    form.kind,
    float(multiple),
    float(least),
    float(most),
    rest
  )
end

--- What a coefficient is multiplied by.
---@class Multiplied
---@field widest number the greatest magnitude
---@field unit number which it has been multiplied by, so that the real is divided
---@field is_symmetric boolean? the opposite of each is one too, so a sign adds nothing

--- A `wick_coefficient`.
---@param f Format
---@param c Coefficient
---@param by Multiplied
---@return string
local function coefficient(f, c, by)
  local real, low, high = c.reals[0], 1, 1
  if c.factors then
    low, high = field.range(c.factors[0])
  end
  local form = assert(real_form(f, real))
  local has_sign = form.has_sign and not (by.is_symmetric and not c.factors)
  local sign = 1
  if low < 0 and high > 0 or has_sign and (c.has_own_floats or f.group == f.block) then
    sign = 0
  elseif not has_sign and (high <= 0) ~= (real.multiple < 0) then
    sign = -1
  end
  return ("{%s .has_sign = %s, .factors = %s, .sign = %d}"):format(
    real_members(real, form, real.multiple / by.unit, by.widest * math.max(-low, high)),
    has_sign,
    c.factors and integer_range(c.factors[0]) or "{1, 1, 0}",
    sign
  )
end

--- A table's distinct levels from the least, and the first code of each.
---@param entries number[]
---@return number[], integer[]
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

--- Writes the members for a table, which if it is of floats is brought to the size of bytes.
---@param out Writer
---@param f Format
---@return Multiplied
local function write_table(out, f)
  local levels, codes = sorted_table(f.table --[[@as number[] ]])
  local widest, texts, is_symmetric = math.max(-f.lowest, f.highest), {}, true
  local unit = f.has_float_levels and 2.0 ^ (6 - math.floor(math.log(widest, 2))) or 1
  for i, level in ipairs(levels) do
    texts[i], is_symmetric = float(level * unit), is_symmetric and level == -levels[#levels + 1 - i]
  end
  out:line(".levels = {%s, %s, 0},", texts[1], texts[#texts])
  out:line(".table_size = %d, .table = {%s},", #levels, table.concat(texts, ", "))
  out:line(".codes = {%s}, .has_fractions = %s,", table.concat(codes, ", "), f.has_float_levels)
  return { widest = widest * unit, unit = unit, is_symmetric = is_symmetric }
end

--- Writes the members for the levels, and for the zeros if groups have their own.
---@param out Writer
---@param f Format
---@param has_digits boolean
---@return Multiplied
local function write_levels(out, f, has_digits)
  if f.table then return write_table(out, f) end
  local offset = f.codes[0].offset - f.zero
  local low, high = table.unpack(f.valid_levels or { f.lowest, f.highest })
  if has_digits then high = math.min(high, offset + 2) end
  out:line(".levels = {%s, %s, %d},", float(low), float(high), offset)
  if f.level_dtype then
    out:line(".float_levels = %s,", small_float(small_float_of(f.level_dtype), 1))
  elseif f.bias and f.bias.is_zero then
    local least, most = field.range(f.bias.factors[0])
    out:line(".zeros = %s,", integer_range(f.bias.factors[0]))
    low, high = low - most, high - least
  end
  return { widest = math.max(-low, high, 1), unit = 1, is_symmetric = low == -high }
end

--- Whether the search suits a format: it rounds each element by itself, to one of a few levels or
--- of evenly spaced ones, and the groups that share one float share them all.
---@param f Format
---@return boolean
function encoding.exists(f)
  for _, c in ipairs { f.scale, f.bias } do
    local is_stepped = c.factors and c.factors[0].step > 1
    if is_stepped or c.has_own_floats ~= f.scale.has_own_floats then return false end
    if not real_form(f, c.reals[0]) then return false end
  end
  local distinct = f.table and #sorted_table(f.table) or 2
  return distinct >= 2 and distinct <= constants.WICK_MAX_TABLE and writing.find(f) ~= nil
end

--- Defines a format's `wick_encoding`.
---@param out Writer
---@param f Format
---@param symbol string
function encoding.define(out, f, symbol)
  local found = assert(writing.find(f))
  local tables, bias = writing.define(out, f, found, symbol), f.bias
  if bias and bias.is_zero then bias = nil end
  out:line("static const struct wick_encoding %s = {", symbol)
  out:line(".block = %d, .group = %d, .words = %d,", f.block, f.group, f.words)
  out:line(".section = %d,", f.scale.has_own_floats and f.group or f.block)
  local levels = write_levels(out, f, #found.digits > 0)
  levels.is_symmetric = levels.is_symmetric and not bias
  out:line(".scale = %s,", coefficient(f, f.scale, levels))
  out:line(
    ".bias = %s,",
    bias and coefficient(f, bias, { widest = 1, unit = 1 }) or "{.factors = {1, 1, 0}}"
  )
  if f.sums then
    local kind = f.sums.dtype.is_float and f.sums.dtype.name:upper() or "NONE"
    out:line(".sum_count = %d, .sum_kind = WICK_REAL_%s,", f.sums.count or 1, kind)
  end
  out:line(tables)
  out:line("};")
end

return encoding
