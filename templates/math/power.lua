-- Powers and roots.
local exponential = require "exponential"
local float = require "float"

-- With |x| = 2^k m, a first guess at cbrt(m) 2^(k/3), and then Newton's method.
local function tuned_cbrt(x)
  local c, size = float.constants(x), abs(x)
  local k = primitive.exponent(size)
  local power, n = exponential.nearest_power(k, 1 / 3)
  local up, down = c.cbrt2, 1 / c.cbrt2 -- the parabola through these is exact at -1, 0 and 1
  local leftover = polynomial(mad(n, -3, k), { 1, (up - down) / 2, (up + down) / 2 - 1 })
  local root = polynomial(primitive.significand(size), c.cbrt) * (leftover * power)
  for _ = 1, float.pick(x, 1, 2) do root = mad(size / (root * root) - root, 1 / 3, root) end
  return where(lt(abs(k), inf), float.flip(root, float.sign(x)), x)
end

cbrt = op { floats, doc = "The cube root of x.", ulp = 3.5,
  function(x) return libm("cbrt", x) end,
  f32 = tuned_cbrt, f64 = tuned_cbrt }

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

--- 2^(b log2(size)), for f32. The product needs 32 good bits, so it is worked in f64.
local function positive_power(size, b)
  local m = cast(primitive.significand(size), f64)
  local c, t = float.constants(m), (m - 1) / (m + 1)
  local log2_size = mad(t, polynomial(t * t, c.short_log2), cast(primitive.exponent(size), f64))
  -- A finite b, since 1 to an infinite power is 1.
  local product = clamp(log2_size * cast(clamp(b, lowest, highest), f64), -200, 200)
  local power, n = exponential.nearest_power(product, 1)
  local result = polynomial(product - n, float.after(1, c.short_exp2)) * power
  return bitcast(cast(result, f32), size.dtype)
end

local function is_whole(x) return eq(round(x), x) end

local function f32_power(a, b)
  local size = positive_power(abs(a), b)
  local result = where(is_whole(b) & ~is_whole(b / 2), float.flip(size, float.sign(a)), size)
  result = where(lt(a, 0) & gt(a, -inf) & ~is_whole(b), nan, result)
  return where(eq(a, 1) | eq(b, 0), 1, result)
end

-- pow differs from sqrt at -0 and -inf.
local function square_root(a) return where(eq(a, -inf), inf, abs(sqrt(a))) end

-- Constant exponents that need no logarithm, and stay within pow's bound without one.
local whole_shortcuts = {
  [1] = function(a) return a end,
  [2] = function(a) return a * a end,
  [3] = function(a) return a * a * a end,
  [4] = function(a) return (a * a) * (a * a) end,
}
local float_shortcuts = {
  [-2] = function(a) return 1 / a / a end,
  [-1] = function(a) return 1 / a end,
  [-0.5] = function(a) return 1 / square_root(a) end,
  [0.5] = square_root,
  [1.5] = function(a) return abs(a) * square_root(a) end,
}

--- a ^ b, if b is one of those constants.
local function shortcut(a, b)
  local exponent = primitive.known(b)
  local formula = whole_shortcuts[exponent] or a.dtype.is_float and float_shortcuts[exponent]
  return formula and formula(a)
end

pow = op { numbers, operator = "^", ulp = 3.5,
  doc = "a to the power b. For integers, a negative power gives 0, except of 1 and -1.",
  function(a, b)
    return shortcut(a, b) or a.dtype.is_float and libm("pow", a, b) or integer_power(a, b)
  end,
  f32 = function(a, b) return shortcut(a, b) or f32_power(a, b) end }
