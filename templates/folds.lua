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

--- The largest or the least of x, by `fold` or by `scan`.
---@param over function
---@param x Traced
---@param is_largest boolean
---@return Traced
function folds.extreme(over, x, is_largest)
  if x.dtype == bool then return ne(folds.extreme(over, cast(x, u8), is_largest), 0) end
  if not is_largest then return over(x, folds.top(x), minimum) end
  if not x.dtype.is_float then return over(x, lowest, maximum) end
  return neg(over(-x, inf, minimum)) -- some targets take half as long over a minimum
end

--- The largest of x, or anything if it holds a NaN: quicker, for ops that meet the NaN again. They
--- use it as a shift that cancels out, so it has no gradient.
folds.peak = op { floats,
  function(x) return fold(x, -inf, primitive.greater) end,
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

--- x less its mean, and the total of the squares of that. The mean is rounded, so a second pass
--- takes out what is left of it: a row of equal values gives zeros, however large they are.
---@param x Traced
---@return Traced, Traced
function folds.centred(x)
  local near = x - mean(x)
  local rest = mean(near)
  return near - rest, maximum(mad(-rest, sum(near), sum(near * near)), 0)
end

return folds
