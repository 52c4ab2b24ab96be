-- Powers and roots.
local exponential = require "exponential"
local float = require "float"

local lowest, highest = primitive.lowest, primitive.highest -- halves are carried in f32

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

cbrt = op { floats, doc = "The cube root of x.",
  ulp = { f32 = 1, f64 = 1.5 },
  function(x) return libm("cbrt", x) end,
  f32 = tuned_cbrt, f64 = tuned_cbrt,
  derivative = function(grad, _, y) return grad / (3 * y * y) end }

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

--- log(size) as a rounded part and the rest, about ten bits more than a float holds. It needs FMA.
--- With size = 2^k (1 + f) and s = 2 f / (2 + f), it is k ln 2 + s + s^3 / 12 + s^5 P(s^2).
local function long_log(size)
  local c, k, f = float.constants(size), primitive.exponent(size), primitive.significand(size) - 1
  local slope = 1 / mad(f, 0.5, 1)
  local s = f * slope
  local s_rest = mad(s * -0.5, f, f - s) * slope
  local square, square_rest = float.exact_product(s, s)
  local cube, cube_rest = float.exact_product(s, square)

  local twelfth = c.twelfth_pieces
  local sum = mad(cube, twelfth[1], s)
  local rest = mad(cube, twelfth[1], s - sum)
  rest = mad(mad(s, square_rest, cube_rest), twelfth[1], rest)
  rest = mad(s_rest, polynomial(square, { 1, 1 / 4, 1 / 16 }), rest) -- times the derivative
  rest = mad(cube, polynomial(square, float.after(twelfth[2], c.long_log)), rest)

  local total = mad(k, c.ln2_pieces[1], sum)
  rest = mad(k, c.ln2_pieces[2], rest + (mad(k, c.ln2_pieces[1], -total) + sum))
  local rounded = total + rest
  return where(lt(abs(k), inf), rounded, k), rest - (rounded - total)
end

--- e^(b log(size)). The exponential magnifies an error in its argument some hundreds of times.
local function positive_power(size, b)
  local log_size, log_rest = long_log(size)
  local finite_b = clamp(b, lowest, highest) -- since 1 to an infinite power is 1
  local product, lost = float.exact_product(log_size, finite_b)
  local limit = exponential.limit(b)
  local r, _, n = exponential.reduce(clamp(product, -limit, limit))
  r = where(lt(abs(product), limit), r + mad(log_rest, finite_b, lost), r)
  return primitive.scale(1 + exponential.expm1(r), n)
end

local function is_whole(x) return eq(round(x), x) end

local function float_power(a, b)
  local size = positive_power(abs(a), b)
  local result = where(is_whole(b) & ~is_whole(b / 2), float.flip(size, float.sign(a)), size)
  result = where(lt(a, 0) & gt(a, -inf) & ~is_whole(b), nan, result)
  result = where(eq(a, 1) | eq(b, 0), 1, result)
  return primitive.native("mad", result, libm("pow", a, b)) -- libm is faster than imitating FMA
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

local function tuned_pow(a, b) return shortcut(a, b) or float_power(a, b) end

--- The gradients of a and b, where y or a step on the way may be out of range. The fourth root of y
--- is not. Where a or b is 0 or infinite, a power that is 0 outweighs the factor beside it.
local function wide_pow_derivative(grad, a, b, y)
  local is_limit = eq(a, 0) | isinf(a) | isinf(b)
  local power = abs(a) ^ where(is_limit, b - 1, b / 4)
  local function gradient(factor, divisors, at_limit)
    local signed_root = where(isnan(y), y, copysign(power, y))
    local wide = float.wide_product({ grad, factor, signed_root, power, power, power }, divisors)
    local limit = where(eq(at_limit, 0), 0, grad * (factor * at_limit))
    return where(eq(grad, 0), 0, where(is_limit, limit, wide))
  end
  local lowered = where(is_whole(b), float.flip(power, float.sign(a) ~ float.sign(y)), power)
  return gradient(b, { a }, lowered), gradient(log(a), {}, y)
end

local function pow_derivative(grad, a, b, y)
  local exponent = primitive.known(b)
  if exponent then return exponent == 0 and 0 or grad * (b * a ^ (exponent - 1)), 0 end
  local wide_a, wide_b = wide_pow_derivative(grad, a, b, y)
  local by_a = where(eq(b, 0) | eq(a, 0) & gt(b, 1), 0, grad * (b * (y / a)))
  local by_b = where(eq(a, 0) & ge(b, 0), 0, grad * (y * log(a)))
  local underflows = lt(abs(y), 2.0 ^ (1 - select(2, float.format(y)))) & ne(a, 0)
  return rare(underflows | ~isfinite(by_a), wide_a, by_a),
    rare(~isfinite(by_b) & ge(a, 0), wide_b, by_b)
end

pow = op { numbers, operator = "^",
  doc = "a to the power b. For integers, a negative power gives 0, except of 1 and -1.",
  ulp = 2.75,
  function(a, b)
    return shortcut(a, b) or a.dtype.is_float and libm("pow", a, b) or integer_power(a, b)
  end,
  f32 = tuned_pow, f64 = tuned_pow,
  derivative = pow_derivative }
