-- Polynomials, for the math library and for users' own approximations.

--- c[1] + c[2] x + c[3] x^2 + ..., by Horner's rule.
---@param x Traced
---@param c number[]
---@return Traced
function polynomial(x, c)
  local sum = constant(c[#c], x.dtype)
  for i = #c - 1, 1, -1 do sum = mad(sum, x, c[i]) end
  return sum
end
