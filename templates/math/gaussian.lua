-- The tail of the normal distribution, for erfc and gelu.
local exponential = require "exponential"
local float = require "float"

local gaussian = {}

--- erfc(a), where a^2 = rate size^2 and rate is a power of two. The size is from 0 to where the
--- result underflows.
---
--- erfc(a) is e^(-a^2) (1 + g) / (1 + 2 a), where g is small, and smooth in a / (a + 3).
---@param size Traced
---@param rate number
---@return Traced
function gaussian.tail(size, rate)
  local c = float.constants(size)
  local a = size * math.sqrt(rate)
  local t = a / (a + 3)
  local g = t * polynomial(t - 0.5, c.erfc)

  -- The exponential would magnify the rounding of the square, so that is kept in two parts.
  local square, lost = float.exact_product(size, size * -rate)
  local r, _, n = exponential.reduce(square)
  local p = exponential.expm1(r + lost)

  -- And what the rounding of 1 + 2 a loses goes into the small part of the numerator.
  local below = mad(a, 2, 1)
  local share = 1 / below
  local excess = mad(mad(a, -2, below - 1), share, mad(p, g, g)) + p
  return primitive.scale(mad(excess, share, share), n)
end

return gaussian
