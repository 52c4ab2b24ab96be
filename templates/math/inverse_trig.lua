-- Inverse circular functions, in radians.
local float = require "float"

--- Whether |x| is past 1/2; and there acos(|x|) / 2, but elsewhere asin(|x|).
--- The series converges too slowly past 1/2, where acos(a) = 2 asin(sqrt((1 - a) / 2)).
local function small_arcsine(x)
  local size = abs(x)
  local is_far, half_gap = gt(size, 0.5), mad(size, -0.5, 0.5)
  local sine = where(is_far, sqrt(half_gap), size)
  local square = primitive.lesser(half_gap, float.square(size))
  return is_far, mad(sine, square * polynomial(square, float.constants(x).asin), sine)
end

local function tuned_asin(x)
  local is_far, angle = small_arcsine(x)
  return float.flip(where(is_far, mad(angle, -2, pi / 2), angle), float.sign(x))
end

asin = op { floats, doc = "The angle from -pi/2 to pi/2 whose sine is x.",
  ulp = { f32 = 2.5, f64 = 3 },
  function(x) return libm("asin", x) end,
  f32 = tuned_asin, f64 = tuned_asin,
  derivative = function(grad, x) return grad / sqrt((1 - x) * (1 + x)) end }

local function tuned_acos(x)
  local is_far, angle = small_arcsine(x)
  local signed_angle = float.flip(angle, float.sign(x))
  return where(is_far, mad(signed_angle, 2, where(lt(x, 0), pi, 0)), pi / 2 - signed_angle)
end

acos = op { floats, doc = "The angle from 0 to pi whose cosine is x.",
  ulp = { f32 = 1.5, f64 = 2 },
  function(x) return libm("acos", x) end,
  f32 = tuned_acos, f64 = tuned_acos,
  derivative = function(grad, x) return -grad / sqrt((1 - x) * (1 + x)) end }

--- The angle of a point with no negative coordinate, from the lesser over the greater.
local function first_quadrant(rise, run)
  local slope = primitive.lesser(run, rise) / primitive.greater(rise, run) -- either may be NaN
  local angle = float.odd_series(slope, float.constants(rise).atan)
  return where(gt(rise, run), pi / 2 - angle, angle)
end

local function tuned_atan(x)
  return float.flip(first_quadrant(abs(x), constant(1, x.dtype)), float.sign(x))
end

atan = op { floats, doc = "The angle from -pi/2 to pi/2 whose tangent is x.",
  ulp = { f32 = 2.25, f64 = 3.25 },
  function(x) return libm("atan", x) end,
  f32 = tuned_atan, f64 = tuned_atan,
  derivative = function(grad, x)
    return rare(eq(mad(x, x, 1), inf), grad / x / x, grad / mad(x, x, 1))
  end }

local function tuned_atan2(a, b)
  local rise, run = abs(a), abs(b)
  -- Two zeros or two infinities have no quotient.
  local angle = where(eq(rise, run), where(eq(rise, 0), 0, pi / 4), first_quadrant(rise, run))
  return float.flip(where(lt(float.bits(b), 0), pi - angle, angle), float.sign(a))
end

--- grad times one of a and b, over the total of their squares. It is 0 at 0 and at infinity.
local function turn(grad, a, b, side)
  local squares, size = mad(a, a, b * b), maximum(abs(a), abs(b))
  local wide = float.wide_product({ grad, side }, { size, size, sqr(a / size) + sqr(b / size) })
  local is_odd = gt(squares, 2 ^ 60) | lt(squares, 2 ^ -60)
  return rare(is_odd, where(eq(size, 0) | eq(size, inf), 0, wide), grad * (side * (1 / squares)))
end

atan2 = op { floats, doc = "The angle from -pi to pi of the point with y = a and x = b.",
  ulp = 3,
  function(a, b) return libm("atan2", a, b) end,
  f32 = tuned_atan2, f64 = tuned_atan2,
  derivative = function(grad, a, b)
    return turn(grad, a, b, b), turn(-grad, a, b, a)
  end }
