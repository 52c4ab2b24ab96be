-- The parts of e^x, for all the functions that are made from it.
-- With x = n ln 2 + r, for a whole n and |r| <= ln 2 / 2, e^x is 2^n e^r.
local float = require "float"

local exponential = {}

--- 2^(n + shift), for the n nearest x times factor, and then n. Just below the exponent's range
--- the power is 0, and just above it infinity; further out it is nonsense.
---@param x Traced
---@param factor number
---@param shift integer?
---@return Traced, Traced
function exponential.nearest_power(x, factor, shift)
  local fraction_bits, bias = float.format(x)
  local n, exponent = float.nearest(x, factor, bias + (shift or 0))
  return bitcast(exponent << fraction_bits, x.dtype), n
end

---@class Reduction
---@field rate number? a power of two or its negative, which therefore costs nothing
---@field shift integer?
---@field rough boolean? in f32, saves a step, and costs the exponential n / 32 ULP

--- r, 2^(n + shift) and n, such that e^(rate x) = 2^n e^(rate r).
---@param x Traced
---@param how Reduction?
---@return Traced, Traced, Traced
function exponential.reduce(x, how)
  local c, rate = float.constants(x), how and how.rate or 1
  local power, n = exponential.nearest_power(x, rate * c.log2_e, how and how.shift)
  local r = float.subtract_multiple(x, n, c.ln2_pieces, 1 / rate)
  if how and how.rough and x.dtype ~= f64 then
    r = primitive.native("mad", mad(n, -c.ln2 / rate, x), r)
  end
  return r, power, n
end

--- 2^r, for |r| <= 1/2.
---@param r Traced
---@return Traced
function exponential.exp2(r) return polynomial(r, float.after(1, float.constants(r).exp2)) end

--- e^r - 1, for a reduced r. Adding 0 keeps the sign of a zero.
---@param r Traced
---@return Traced
function exponential.expm1(r)
  return mad(r, polynomial(r, float.after(0, float.constants(r).expm1)), r)
end

--- e^r, for a reduced r. Without FMA it takes expm1's longer series to stay within 2 ULP.
---@param r Traced
---@return Traced
function exponential.exp(r)
  local short = polynomial(r, float.after(1, float.constants(r).exp))
  return primitive.native("mad", short, 1 + exponential.expm1(r))
end

--- e^x - 1, for an x whose 2^n is in range.
---@param x Traced
---@param how Reduction?
---@return Traced
function exponential.minus_one(x, how)
  local r, power = exponential.reduce(x, how)
  return mad(power, exponential.expm1(r), -(1 - power))
end

--- The E for which e^(rate r) = (E + r) / (E - r), which is r coth(rate r / 2). It needs half the
--- terms that e^r does, so it suits the functions that must divide anyway.
---@param r Traced
---@param rate number
---@return Traced
function exponential.even_part(r, rate)
  local terms = {}
  for i, term in ipairs(float.after(1, float.constants(r).x_coth)) do
    terms[i] = term * (rate / 2) ^ (2 * i - 3)
  end
  return polynomial(r * r, terms)
end

--- A size of x past which e^x is 0 or infinite.
---@param x Traced
---@return number
function exponential.limit(x)
  local fraction_bits, bias = float.format(x)
  return (bias + fraction_bits + 2) * float.constants(x).ln2
end

--- e^x times 2^shift, for any x.
---@param x Traced
---@param shift integer
---@return Traced
function exponential.scaled(x, shift)
  local limit = exponential.limit(x)
  local r, _, n = exponential.reduce(clamp(x, -limit, limit))
  return primitive.scale(exponential.exp(r), shift == 0 and n or n + shift)
end

--- grad times a slope that overflows with x, though the product need not. The slope is then
--- `factor` times `power` of x, and is taken in four steps.
---@param grad Traced
---@param slope Traced
---@param factor Number
---@param power function exp or exp2
---@param x Traced
---@return Traced
function exponential.steep(grad, slope, factor, power, x)
  local quarter, bias = power(x / 4), select(2, float.format(x))
  local limit = power == exp and bias * float.constants(x).ln2 or bias
  local stepped = grad * (quarter * factor) * quarter * quarter * quarter
  return rare(gt(x, limit), where(eq(grad, 0), 0, stepped), grad * slope)
end

return exponential
