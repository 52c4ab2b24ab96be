-- Hyperbolic functions and their inverses. Each works on |x|.
local exponential = require "exponential"
local float = require "float"
local logarithm = require "logarithm"

--- (e^size + sign e^-size) / 2, by the addition formulas, so that nothing divides or cancels.
local function half_sum(size, sign)
  local c, fraction_bits, bias = float.constants(size), float.format(size)
  local r, up = exponential.reduce(size, { shift = -1 })
  local down = bitcast((2 * bias - 2 << fraction_bits) - float.bits(up), size.dtype) -- 1 / (4 up)
  local same, other = up + down, up - down -- cosh and sinh of n ln 2, for cosh
  if sign < 0 then same, other = other, same end
  local square = float.square(r)
  local rest = mad(same, square * polynomial(square, c.cosh), other * float.odd_series(r, c.sinh))
  return rare(gt(size, (bias - 3) * c.ln2), exponential.scaled(size, -1), same + rest)
end

local function tuned_sinh(x) return float.flip(half_sum(abs(x), -1), float.sign(x)) end

sinh = op { floats, doc = "The hyperbolic sine of x.",
  ulp = { f32 = 2.25, f64 = 3 },
  function(x) return libm("sinh", x) end,
  f32 = tuned_sinh, f64 = tuned_sinh,
  derivative = function(grad, x) return exponential.steep(grad, cosh(x), 0.5, exp, abs(x)) end }

local function tuned_cosh(x) return half_sum(abs(x), 1) end

cosh = op { floats, doc = "The hyperbolic cosine of x.",
  ulp = { f32 = 2, f64 = 2.25 },
  function(x) return libm("cosh", x) end,
  f32 = tuned_cosh, f64 = tuned_cosh,
  derivative = function(grad, x)
    return exponential.steep(grad, sinh(x), copysign(0.5, x), exp, abs(x))
  end }

-- (e^2x - 1) / (e^2x + 1), with e^2x = 2^n (E + r) / (E - r). For n = 0 it is just r / E.
local function tuned_tanh(x)
  local size = minimum(abs(x), 20)
  local r, half_power = exponential.reduce(size, { rate = 2, shift = -1, rough = true })
  local even = exponential.even_part(r, 2)
  local gain, sum = half_power - 0.5, even + r
  return float.flip(mad(gain, sum, r) / mad(gain, sum, even), float.sign(x))
end

tanh = op { floats, doc = "The hyperbolic tangent of x.",
  ulp = { f32 = 3, f64 = 3.5 },
  function(x) return libm("tanh", x) end,
  f32 = tuned_tanh, f64 = tuned_tanh,
  derivative = function(grad, _, y) return grad * mad(-y, y, 1) end }

--- log(1 + excess); but where squaring `size` might overflow, log(2 size), which is then the same.
local function inverse(size, excess)
  return rare(gt(size, 2 ^ 60), log(size) + float.constants(size).ln2, logarithm.one_plus(excess))
end

local function tuned_asinh(x)
  local size = abs(x)
  local excess = mad(size, size / (1 + sqrt(mad(size, size, 1))), size)
  return float.flip(inverse(size, excess), float.sign(x))
end

asinh = op { floats, doc = "The number whose hyperbolic sine is x.",
  ulp = { f32 = 2, f64 = 3 },
  function(x) return libm("asinh", x) end,
  f32 = tuned_asinh, f64 = tuned_asinh,
  derivative = function(grad, x)
    return grad / where(gt(abs(x), 1e9), abs(x), sqrt(mad(x, x, 1)))
  end }

local function tuned_acosh(x)
  local gap = maximum(x - 1, -1) -- so that the root is NaN for every x below 1
  return inverse(x, gap + sqrt(mad(gap, gap, gap + gap)))
end

acosh = op { floats, doc = "The number from 0 up whose hyperbolic cosine is x.",
  ulp = { f32 = 2.25, f64 = 3 },
  function(x) return libm("acosh", x) end,
  f32 = tuned_acosh, f64 = tuned_acosh,
  derivative = function(grad, x) return grad / (sqrt(x - 1) * sqrt(x + 1)) end }

local function tuned_atanh(x)
  local size = abs(x)
  local usual = logarithm.one_plus((size + size) / (1 - size)) * 0.5
  return float.flip(where(lt(size, 1), usual, where(eq(size, 1), inf, nan)), float.sign(x))
end

atanh = op { floats, doc = "The number whose hyperbolic tangent is x.",
  ulp = { f32 = 2.25, f64 = 3.25 },
  function(x) return libm("atanh", x) end,
  f32 = tuned_atanh, f64 = tuned_atanh,
  derivative = function(grad, x) return grad / ((1 - x) * (1 + x)) end }
