-- Exponentials.
local exponential = require "exponential"
local float = require "float"

local function tuned_exp(x) return exponential.scaled(x, 0) end

exp = op { floats, doc = "e to the power x.",
  ulp = { f32 = 2, f64 = 1.75 },
  function(x) return libm("exp", x) end,
  f32 = tuned_exp, f64 = tuned_exp,
  derivative = function(grad, x, y) return exponential.steep(grad, y, 1, exp, x) end }

local function tuned_exp2(x)
  local limit = float.pick(x, 151, 1076)
  local held = clamp(x, -limit, limit)
  local n = float.nearest(held, 1)
  return primitive.scale(exponential.exp2(held - n), n)
end

exp2 = op { floats, doc = "2 to the power x.",
  ulp = { f32 = 2.25, f64 = 2 },
  function(x) return libm("exp2", x) end,
  f32 = tuned_exp2, f64 = tuned_exp2,
  derivative = function(grad, x, y)
    return exponential.steep(grad, y * math.log(2), math.log(2), exp2, x)
  end }

-- 2^n overflows a little before the result does, and by then the 1 is long lost.
local function tuned_expm1(x)
  return rare(gt(x, float.pick(x, 88, 709)), exp(x), exponential.minus_one(maximum(x, -40)))
end

expm1 = op { floats, doc = "exp(x) - 1, accurate even for small x.",
  ulp = { f32 = 1.75, f64 = 3 },
  function(x) return libm("expm1", x) end,
  f32 = tuned_expm1, f64 = tuned_expm1,
  derivative = function(grad, x) return exponential.steep(grad, exp(x), 1, exp, x) end }
