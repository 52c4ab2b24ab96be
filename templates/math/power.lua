-- Powers and roots.

cbrt = op { floats, ulp = 3.5,
  function(x) return libm("cbrt", x) end }

-- base ^ bits first .. last of the exponent, by squaring.
local function power_of_bits(base, exponent, first, last)
  local product = constant(1, base.dtype)
  for bit = 0, last do
    if bit >= first then product = where(ne(exponent >> bit & 1, 0), product * base, product) end
    base = base * base
  end
  return product
end

local function integer_power(base, exponent)
  local dtype = base.dtype
  local power = power_of_bits(base, exponent, 0, 5)
  local is_large = ne(exponent >> 6, 0)
  power = rare(is_large, power * power_of_bits(base, exponent, 6, dtype.bits - 1), power)
  if not dtype.is_signed then return power end
  return where(lt(exponent, 0) & ne(abs(base), 1), 0, power)
end

pow = op { numbers, ulp = 3.5, operator = "^",
  doc = "a to the power b. For integers, a negative power gives 0, except of 1 and -1.",
  function(a, b) return a.dtype.is_float and libm("pow", a, b) or integer_power(a, b) end }
