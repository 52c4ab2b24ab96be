-- Circular functions. Each takes the nearest multiple of pi, or of half of it, from x.
local coefficients = require "coefficients"
local float = require "float"

--- x - n pi times factor. Without FMA, only short pieces of pi in f64 have exact products.
local function reduce(x, n, factor)
  local fused = float.subtract_multiple(x, n, float.constants(x).pi_pieces, factor)
  local wide =
    float.subtract_multiple(cast(x, f64), cast(n, f64), coefficients.f64.short_pi_pieces, factor)
  return primitive.native("mad", fused, bitcast(cast(wide, x.dtype.compute), x.dtype))
end

--- A word with the top bit set where a whole number is odd, given the word that holds it.
local function parity(word) return word << word.dtype.bits - 1 end

--- Leaves to libm the arguments that need more digits of pi than the pieces have.
local function unless_huge(name, x, usual)
  return rare(gt(abs(x), float.pick(x, 2 ^ 17, 2 ^ 21)), libm(name, x), usual)
end

--- sin(x - n pi), negated where `word` is odd.
local function sine(x, n, word)
  return float.flip(float.odd_series(reduce(x, n, 1), float.constants(x).sin), parity(word))
end

local function tuned_sin(x) return unless_huge("sin", x, sine(x, float.nearest(x, 1 / pi))) end

sin = op { floats, doc = "The sine of x, in radians.",
  ulp = { f32 = 2.25, f64 = 3 },
  function(x) return libm("sin", x) end,
  f32 = tuned_sin, f64 = tuned_sin,
  derivative = function(grad, x) return grad * cos(x) end }

local function tuned_cos(x)
  local n, word = float.nearest(mad(abs(x), 1 / pi, 0.5), 1)
  return unless_huge("cos", x, sine(abs(x), n - 0.5, word))
end

cos = op { floats, doc = "The cosine of x, in radians.",
  ulp = { f32 = 2.25, f64 = 3 },
  function(x) return libm("cos", x) end,
  f32 = tuned_cos, f64 = tuned_cos,
  derivative = function(grad, x) return -grad * sin(x) end }

-- r cot(r) needs half the terms of tan(r), and a quarter turn on, the quotient is just inverted.
local function tuned_tan(x)
  local n, word = float.nearest(x, 2 / pi)
  local r = reduce(x, n, 1 / 2)
  local r_cot = polynomial(r * r, float.after(1, float.constants(x).x_cot))
  local is_odd = lt(parity(word), 0)
  return unless_huge("tan", x, where(is_odd, -r_cot, r) / where(is_odd, r, r_cot))
end

tan = op { floats, doc = "The tangent of x, in radians.",
  ulp = { f32 = 3, f64 = 3.5 },
  function(x) return libm("tan", x) end,
  f32 = tuned_tan, f64 = tuned_tan,
  derivative = function(grad, _, y) return grad * mad(y, y, 1) end }
