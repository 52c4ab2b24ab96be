-- The parts that reductions, row ops and scans share.
local exponential = require "math/exponential"
local float = require "math/float"

local folds = {}

--- x, with bools as bytes.
---@param x Traced
---@return Traced
function folds.number(x) return x.dtype == bool and cast(x, u8) or x end

--- x in the dtype that its sums and products have.
---@param x Traced
---@return Traced
function folds.widened(x)
  if x.dtype.is_float then return x end
  return cast(x, x.dtype.is_integer and not x.dtype.is_signed and u64 or i64)
end

--- What no element of x is below.
---@param x Traced
---@return Number
function folds.bottom(x) return x.dtype.is_float and -inf or lowest end

--- What no element of x is above.
---@param x Traced
---@return Number
function folds.top(x) return x.dtype.is_float and inf or highest end

-- The lesser of a scan's total and its next element, which gets all of the gradient in a tie.
local least_so_far = op { numbers, function(total, x) return minimum(total, x) end,
  derivative = function(grad, total, x)
    local wins = le(x, total) | ne(x, x)
    return where(wins, 0, grad), where(wins, grad, 0)
  end }

--- The largest or the least of x, by `fold` or by `scan`.
---@param over function
---@param x Traced
---@param is_largest boolean
---@return Traced
function folds.extreme(over, x, is_largest)
  if x.dtype == bool then return ne(folds.extreme(over, cast(x, u8), is_largest), 0) end
  local lesser = over == scan and least_so_far or minimum
  if not is_largest then return over(x, folds.top(x), lesser) end
  if not x.dtype.is_float then return over(x, lowest, maximum) end
  return neg(over(-x, inf, lesser)) -- some targets take half as long over a minimum
end

--- The largest of x, but never -inf, and anything if x holds a NaN: quicker, for ops that meet the
--- NaN again. They use it as a shift that cancels out, so it has no gradient.
folds.peak = op { floats,
  function(x) return fold(x, primitive.lowest --[[@as Traced]], primitive.greater) end,
  derivative = function() return 0 end }

--- e^x for an x that is not positive, flushed to 0 where it would be subnormal. It is a rounded
--- difference, which already costs more accuracy than a rough reduction does.
local function tuned_exp_below(x)
  local _, bias = float.format(x)
  local held = maximum(x, -bias * float.constants(x).ln2)
  local r, power = exponential.reduce(held, { rough = true })
  return exponential.exp(r) * power
end

folds.exp_below = op { floats,
  function(x) return exp(x) end,
  f32 = tuned_exp_below, f64 = tuned_exp_below,
  derivative = function(grad, _, y) return grad * y end }

--- 1 over the total of exponentials of which the largest is 1; but 1 if all are of -inf, and so 0.
---@param lifted Traced
---@return Traced
function folds.share(lifted) return 1 / maximum(sum(lifted), 1) end

--- The mean, for callers that see to overflow themselves.
---@param x Traced
---@return Traced
function folds.average(x) return sum(x) / row_length(x.dtype) end

--- x less its mean, the total of the squares of that, and x less its rounded mean. A second pass
--- takes out the rounding, so a row of equal values gives zeros, however large they are.
---@param x Traced
---@return Traced, Traced, Traced
function folds.centred(x)
  local near = x - folds.average(x)
  local rest = folds.average(near)
  return near - rest, maximum(mad(-rest, sum(near), sum(near * near)), 0), near
end

local function tuned_gauge(x, is_odd)
  local limit = select(2, float.format(x)) // 2 - 8 -- so that a tiny eps can be scaled with x
  local power = primitive.exponent(fold(abs(x), 0, primitive.greater)) * -0.5
  return rare(is_odd, primitive.scale(constant(1, x.dtype), round(clamp(power, -limit, limit))), 1)
end

-- It cancels out of any formula that uses it, so by definition it is 1.
local gauge = op { floats, types = { is_odd = bool }, ulp = 0,
  function(x, is_odd) return constant(1, x.dtype) end, -- luacheck: ignore is_odd
  f32 = tuned_gauge, f64 = tuned_gauge }

--- x times the square of a power of two, and that power. It is 1, which costs nothing, unless the
--- row `is_odd`; it then brings the largest of x near 1. No sum of f16 values leaves f32's range.
---@param x Traced
---@param is_odd Traced one value for the row
---@return Traced, Traced
function folds.rescaled(x, is_odd)
  local root = x.dtype == f16 and constant(1, f16) or gauge(x, is_odd)
  return x * (root * root), root
end

--- Whether a total is so small that its terms may have underflowed.
---@param total Traced
---@return Traced
function folds.is_faint(total)
  return lt(abs(total), 2.0 ^ (27 - select(2, float.format(total))))
end

--- Whether a total of gradients is NaN, or so large that what is made from it may overflow.
---@param total Traced
---@return Traced
function folds.is_vast(total)
  return ~lt(abs(total), 2.0 ^ (select(2, float.format(total)) - 47))
end

return folds
