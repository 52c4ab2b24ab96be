-- The parts of log(x), for all the functions that are made from it.
-- With x = 2^k (1 + f), for a whole k and -1/4 <= f < 1/2, log(x) is k ln 2 + log(1 + f).
local float = require "float"

local logarithm = {}

--- log(1 + f), for a reduced f. It is 2 atanh(t) with t = f / (2 + f), and since 2 t = f - t f,
--- the leading term can be f itself, which is exact.
local function by_quotient(f)
  local t = f / (f + 2)
  local square, terms = float.square(t), {}
  for i, term in ipairs(float.constants(f).atanh) do terms[i] = 2 * term end
  return mad(t, mad(square, polynomial(square, terms), -f), f)
end

--- The same with no division, and more than twice the terms.
local function by_polynomial(f) return mad(f * f, polynomial(f, float.constants(f).log1p), f) end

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

--- combine(k, log(1 + f)), for any x. For 0 and infinity k is infinite.
function logarithm.of(x, combine)
  local k, f = primitive.exponent(x), primitive.significand(x) - 1
  local normal_k, step = exponent_of_normal(x)
  local usual = combine(normal_k, by_quotient(bitcast(float.bits(x) - step, x.dtype) - 1))
  local special = where(eq(x, 0), -inf, where(lt(x, 0), nan, x))
  local unusual = rare(gt(x, 0) & lt(x, 1), combine(k, by_quotient(f)), special)
  local series = float.pick(x, by_polynomial, by_quotient)
  return primitive.native("significand", combine(k, series(f)), rare(is_unusual(x), unusual, usual))
end

--- k ln 2 + rest.
function logarithm.natural(k, rest) return mad(k, float.constants(k).ln2, rest) end

--- log(1 + x), for x from above -1 to 2^100, and NaN. The rounded 1 + x decides only k.
function logarithm.one_plus(x)
  local k, step = exponent_of_normal(x + 1)
  local shrink = bitcast(float.bits(constant(1, x.dtype)) - step, x.dtype)
  return logarithm.natural(k, by_quotient(mad(x, shrink, shrink - 1)))
end

return logarithm
