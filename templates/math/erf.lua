-- The error function, its complement and its inverse.
local exponential = require "exponential"
local float = require "float"
local gaussian = require "gaussian"

-- log(erfc(x)) is nearly a parabola, so one formula serves small and large x alike.
local function smooth_erf(x)
  local size = minimum(abs(x), float.pick(x, 4, 6))
  local log_erfc = mad(-size, polynomial(size, float.constants(x).erf), -size)
  return copysign(exponential.minus_one(log_erfc, { rough = true }), x)
end

local function f32_erf(x)
  local size, pieces = abs(x), float.constants(x).erf_pieces
  local tabled = where(gt(size, 3.87), 1, float.piecewise(size, 1 / 4, pieces))
  return primitive.native("lookup", float.flip(tabled, float.sign(x)), smooth_erf(x))
end

erf = op { floats, doc = "The error function of x.",
  ulp = 2.75,
  function(x) return libm("erf", x) end,
  f32 = f32_erf, f64 = smooth_erf,
  derivative = function(grad, x) return grad * (exp(-x * x) * (2 / math.sqrt(pi))) end }

local function tuned_erfc(x)
  local tail = gaussian.tail(abs(clamp(x, -6, float.pick(x, 10.1, 27.3))), 1)
  return where(lt(x, 0), 2 - tail, tail)
end

erfc = op { floats, doc = "1 - erf(x), accurate even for large x.",
  ulp = { f32 = 2.75, f64 = 3.25 },
  function(x) return libm("erfc", x) end,
  f32 = tuned_erfc, f64 = tuned_erfc,
  derivative = function(grad, x) return grad * (exp(-x * x) * (-2 / math.sqrt(pi))) end }

-- Newton's method, since libm has no erfinv. Past 1/2 it works on log(erfc(y)), where it is quick.
local function newton_erfinv(x)
  local size = abs(x)
  local y = sqrt(-log1p(-size * size))
  for _ = 1, 6 do
    local miss = where(lt(size, 0.5), erf(y) - size, erfc(y) * log((1 - size) / erfc(y)))
    y = y - miss * exp(y * y) * (math.sqrt(pi) / 2)
  end
  return copysign(where(eq(size, 1), inf, y), x)
end

-- With w = -log(1 - x^2), erfinv(x) / x is nearly linear in w. Near 1, erfinv(x) is about sqrt(w).
local function tuned_erfinv(x)
  local c, size = float.constants(x), abs(x)
  local gap = 1 - size
  local w = -log(mad(gap, size, gap))
  local usual = mad(x, polynomial(float.pick(x, w, w - 3), c.erfinv), x)
  local tail = where(eq(gap, 0), inf, sqrt(w) + polynomial(sqrt(w) - 4, c.erfinv_tail))
  return rare(gt(w, 6), copysign(tail, x), copysign(usual, x))
end

erfinv = op { floats, doc = "The number whose error function is x.",
  ulp = { f32 = 2.75, f64 = 3.25 },
  newton_erfinv, f32 = tuned_erfinv, f64 = tuned_erfinv,
  derivative = function(grad, _, y)
    return where(eq(grad, 0), 0, grad * (exp(y * y) * (math.sqrt(pi) / 2)))
  end }
