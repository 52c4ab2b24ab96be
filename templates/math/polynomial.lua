-- Polynomials, for the math library and for users' own approximations.

-- Past this many terms, one chain of dependent steps is longer than a processor can overlap.
local LONGEST_CHAIN = 12

-- The first terms decide the rounding error, so they stay in one chain.
local LEADING = 4

--- sum x^k + c[last] x^(k - 1) + ... + c[first], taking every `stride`th coefficient.
local function horner(sum, x, c, first, last, stride)
  for i = last, first, -stride do sum = mad(sum, x, c[i]) end
  return sum
end

--- c[1] + c[2] x + c[3] x^2 + ..., by Horner's rule. A long one has its odd and even terms summed
--- side by side.
---@param x Traced
---@param c number[]
---@return Traced
function polynomial(x, c)
  local top = #c
  if top <= 1 then return constant(c[top], x.dtype) end
  if top <= LONGEST_CHAIN then return horner(c[top], x, c, 1, top - 1, 1) end
  local function alternate(last) return horner(c[last], x * x, c, LEADING + 1, last - 2, 2) end
  local even, odd = alternate(top - (top - LEADING - 1) % 2), alternate(top - (top - LEADING) % 2)
  return horner(mad(odd, x, even), x, c, 1, LEADING, 1)
end
