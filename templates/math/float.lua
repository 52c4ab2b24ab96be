-- What the tuned bodies share: a float's format and bits, rounding, and short series.
-- One body serves f32 and f64, and takes its constants from the type that x is computed in.
local coefficients = require "coefficients"

local float = {}

--- The constants that scripts/coefficients derived for x's precision.
---@param x Traced
---@return table
function float.constants(x) return coefficients[x.dtype.compute.name] end

--- The bits after the point in x's significand, and the bias of its exponent.
---@param x Traced
---@return integer, integer
function float.format(x)
  local format = x.dtype.compute
  return format.mantissa_bits, (1 << format.exponent_bits - 1) - 1
end

--- One of two things, by x's precision.
---@generic T
---@param x Traced
---@param for_f32 T
---@param for_f64 T
---@return T
function float.pick(x, for_f32, for_f64) return x.dtype == f64 and for_f64 or for_f32 end

--- x's bits, as a signed integer.
---@param x Traced
---@return Traced
function float.bits(x) return bitcast(x, float.pick(x, i32, i64)) end

local function sign_bit(x) return -1 << x.dtype.compute.bits - 1 end

--- x's sign bit alone.
---@param x Traced
---@return Traced
function float.sign(x) return float.bits(x) & sign_bit(x) end

--- -|x|, in one step.
---@param x Traced
---@return Traced
function float.negative(x) return bitcast(float.bits(x) | sign_bit(x), x.dtype) end

--- y, negated where `sign` has its top bit set. The other bits of `sign` must be clear.
---@param y Traced
---@param sign Traced
---@return Traced
function float.flip(y, sign) return bitcast(float.bits(y) ~ sign, y.dtype) end

--- The whole number n nearest x times factor, and a word whose low bits hold n + offset.
--- Adding a number whose last place is 1 makes the hardware round.
---@param x Traced
---@param factor number
---@param offset integer?
---@return Traced, Traced
function float.nearest(x, factor, offset)
  local shifter = 1.5 * 2 ^ float.format(x) + (offset or 0)
  local shifted = factor == 1 and x + shifter or mad(x, factor, shifter)
  return shifted - shifter, float.bits(shifted)
end

--- The multiple of `step`, a power of two, nearest x; and a word whose low bits count the steps.
---@param x Traced
---@param step number
---@return Traced, Traced
function float.nearest_step(x, step)
  local shifter = 1.5 * 2 ^ float.format(x) * step
  local shifted = x + shifter
  return shifted - shifter, float.bits(shifted)
end

--- x - n c factor. The constant c comes in pieces, so that little is lost when the two cancel.
---@param x Traced
---@param n Traced
---@param pieces number[]
---@param factor number
---@return Traced
function float.subtract_multiple(x, n, pieces, factor)
  for _, piece in ipairs(pieces) do x = mad(n, -piece * factor, x) end
  return x
end

--- x cut to half its digits, and the rest. The product of two such halves is exact.
local function halves(x)
  local high = bitcast(float.bits(x) & float.pick(x, -1 << 12, -1 << 27), x.dtype)
  return high, x - high
end

--- a + b as it is rounded, and what the rounding lost.
---@param a Traced
---@param b Number
---@return Traced, Traced
function float.exact_sum(a, b)
  local sum = a + b
  local b_kept = sum - a
  return sum, (a - (sum - b_kept)) + (b - b_kept)
end

--- a times b as it is rounded, and what the rounding lost.
---@param a Traced
---@param b Traced
---@return Traced, Traced
function float.exact_product(a, b)
  local product = a * b
  local a_high, a_low = halves(a)
  local b_high, b_low = halves(b)
  local by_halves = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
  return product, primitive.native("mad", mad(a, b, -product), by_halves)
end

--- x as a signed number near 1 and an exponent, which is infinite for a zero or an infinity.
---@param x Traced
---@return Traced, Traced
function float.split(x)
  return copysign(primitive.significand(abs(x)), x), primitive.exponent(abs(x))
end

--- The product of some factors and 2^power, over that of some divisors. It is slow, but only the
--- result can overflow or underflow.
---@param factors Traced[]
---@param divisors Traced[]
---@param power Traced?
---@return Traced
function float.wide_product(factors, divisors, power)
  local near, total = float.split(factors[1])
  for i = 2, #factors + #divisors do
    local own, exponent = float.split(factors[i] or divisors[i - #factors])
    near = factors[i] and near * own or near / own
    total = factors[i] and total + exponent or total - exponent
  end
  total = power and total + power or total
  local limit = 2 * select(2, float.format(near)) - 2
  return where(isnan(total), total, primitive.scale(near, clamp(total, -limit, limit)))
end

-- Too small to change a series, but it keeps the terms from being subnormal, which is slow.
local TINY = 2 ^ -80

--- x squared, as the variable of a series.
---@param x Traced
---@return Traced
function float.square(x) return mad(x, x, TINY) end

--- x + x^3 P(x^2). The second TINY also keeps the sign of a zero.
---@param x Traced
---@param terms number[]
---@return Traced
function float.odd_series(x, terms)
  local square = float.square(x)
  return mad(x, mad(square, polynomial(square, terms), TINY), x)
end

--- One of 16 polynomials, each centred on a multiple of `step`. Only for f32, and fast only where
--- lookup is native.
---@param x Traced
---@param step number
---@param terms number[][] for each power, its coefficient in every piece
---@return Traced
function float.piecewise(x, step, terms)
  local centre, piece = float.nearest_step(x, step)
  local sum = primitive.lookup(piece, x.dtype, terms[#terms])
  for i = #terms - 1, 1, -1 do
    sum = mad(sum, x - centre, primitive.lookup(piece, x.dtype, terms[i]))
  end
  return sum
end

--- c + x P(x), as the terms of one polynomial.
---@param c number
---@param terms number[]
---@return number[]
function float.after(c, terms) return { c, table.unpack(terms) } end

return float
