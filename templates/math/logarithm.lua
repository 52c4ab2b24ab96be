-- The parts of log(x), for all the functions that are made from it.
-- With x = 2^k m, for a whole k and 3/4 <= m < 3/2, log(x) is k ln 2 + log(m).
local float = require "float"

local logarithm = {}

--- log(m), given f = m - 1. It is 2 atanh(t) with t = f / (2 + f), and since 2 t = f - t f,
--- the leading term can be f itself, which is exact.
local function by_quotient(f)
  local t = f / (f + 2)
  local square, terms = float.square(t), {}
  for i, term in ipairs(float.constants(f).atanh) do terms[i] = 2 * term end
  return mad(t, mad(square, polynomial(square, terms), -f), f)
end

--- log(m), for a significand in f32, with no division: a table has a factor that takes m near 1.
local function by_table(m)
  local c, _, piece = float.constants(m), float.nearest_step(m, 1 / 16)
  local f = mad(m, primitive.lookup(piece, m.dtype, c.log_factors), -1)
  local offset = primitive.lookup(piece, m.dtype, c.log_offsets)
  return mad(f, polynomial(f, float.after(1, c.log1p)), offset)
end

--- k, and what it adds to a float's bits, for a positive normal x.
local function exponent_of_normal(x)
  local fraction_bits, bias = float.format(x)
  local excess = float.bits(x) - float.bits(constant(0.75, x.dtype))
  local step = excess & -1 << fraction_bits
  if x.dtype ~= f64 then
    return bitcast(cast(excess >> fraction_bits, f32), x.dtype), step
  end
  -- Few targets convert 64-bit integers. Or-ing one into 2^52 adds it, if it is not negative.
  local biased = bitcast(excess + (bias << fraction_bits), u64) >> fraction_bits
  return bitcast(biased | bitcast(constant(2 ^ 52, f64), u64), f64) - (2 ^ 52 + bias), step
end

--- Whether x is anything but a positive normal number, by one comparison of integers.
local function is_unusual(x)
  local least = 1 << float.format(x)
  return lt(float.bits(x) + least, 2 * least)
end

--- combine(k, log(m)), for any x. For 0 and infinity k is infinite.
---@param x Traced
---@param combine fun(k: Traced, rest: Traced): Traced
---@param is_fussy boolean? combine adds too much error to afford the table's
---@return Traced
function logarithm.of(x, combine, is_fussy)
  local k, m = primitive.exponent(x), primitive.significand(x)
  local rest = by_quotient(m - 1)
  if x.dtype ~= f64 and not is_fussy then rest = primitive.native("lookup", by_table(m), rest) end
  local general = combine(k, rest)

  -- Where splitting x takes many steps, positive normal numbers have a shorter way.
  local normal_k, step = exponent_of_normal(x)
  local usual = combine(normal_k, by_quotient(bitcast(float.bits(x) - step, x.dtype) - 1))
  local special = where(eq(x, 0), -inf, where(lt(x, 0), nan, x))
  local unusual = rare(gt(x, 0) & lt(x, 1), general, special)
  return primitive.native("significand", general, rare(is_unusual(x), unusual, usual))
end

--- k ln 2 + rest.
---@param k Traced
---@param rest Traced
---@return Traced
function logarithm.natural(k, rest) return mad(k, float.constants(k).ln2, rest) end

--- log(1 + x), for x from above -1 to 2^100, and NaN. The rounded 1 + x decides only k.
---@param x Traced
---@return Traced
function logarithm.one_plus(x)
  local k, step = exponent_of_normal(x + 1)
  local shrink = bitcast(float.bits(constant(1, x.dtype)) - step, x.dtype)
  return logarithm.natural(k, by_quotient(mad(x, shrink, shrink - 1)))
end

return logarithm
