-- Activations. At the infinities they give their limits.
local exponential = require "math/exponential"
local float = require "math/float"
local gaussian = require "math/gaussian"

local lowest, highest = primitive.lowest, primitive.highest -- halves are carried in f32

-- Results below this size may be off by as much, which lets them go to 0 and never be subnormal.
local NEGLIGIBLE = 1e-30

--- x, with an infinity made the largest number, so that times 0 it gives 0.
local function finite(x) return clamp(x, lowest, highest) end

relu = op { numbers, doc = "x, or 0 if x is negative.", ulp = 0,
  function(x) return maximum(x, 0) end,
  derivative = function(grad, x) return where(le(x, 0), 0, grad) end }

leaky_relu = op { floats, doc = "x, or slope times x if x is negative.", params = { slope = 0.01 },
  ulp = 0.5,
  function(x, slope) return where(gt(x, 0), x, x * slope) end }

local function tuned_elu(x, alpha)
  return where(gt(x, 0), x, alpha * exponential.minus_one(maximum(x, -40), { rough = true }))
end

elu = op { floats, doc = "x, or alpha times expm1(x) if x is negative.", params = { alpha = 1 },
  ulp = { f32 = 2.75, f64 = 3 }, absolute = NEGLIGIBLE,
  function(x, alpha) return where(gt(x, 0), x, alpha * expm1(x)) end,
  f32 = tuned_elu, f64 = tuned_elu,
  derivative = function(grad, x, alpha) return where(gt(x, 0), grad, grad * (alpha * exp(x))) end }

local function tuned_hardswish(x)
  local held = maximum(x, -3)
  return held * minimum((held + 3) * (1 / 6), 1)
end

hardswish = op { floats, doc = "x times clamp(x / 6 + 1/2, 0, 1).",
  ulp = { f32 = 2.5, f64 = 3.25 }, absolute = NEGLIGIBLE,
  function(x) return maximum(x, -3) * (clamp(x + 3, 0, 6) / 6) end,
  f32 = tuned_hardswish, f64 = tuned_hardswish,
  derivative = function(grad, x)
    return where(le(x, -3), 0, where(ge(x, 3), grad, grad * mad(x, 1 / 3, 0.5)))
  end }

-- The sigmoid and its kin -------------------------------------------------------------------------

--- The x at which the nearest power of two to e^x is 2^(bias + beyond).
local function edge(x, beyond)
  return (select(2, float.format(x)) + beyond) * float.constants(x).ln2
end

--- x, or if it is lower, the point where e^-x overflows and the sigmoid is exactly 0.
local function raised(x) return maximum(x, -edge(x, 1)) end

--- The sigmoid of a raised x, plus a small `rest` if one is given. e^-x is 2^n (E + r) / (E - r).
local function logistic(x, rest)
  local r, power = exponential.reduce(minimum(x, 40), { rate = -1, rough = true })
  r = rest and r + rest or r
  local even = exponential.even_part(r, -1)
  local below = even - r
  return below / mad(power, even + r, below)
end

local function tuned_sigmoid(x) return logistic(raised(x)) end

sigmoid = op { floats, doc = "1 / (1 + exp(-x)).",
  ulp = { f32 = 3.75, f64 = 3.25 }, absolute = NEGLIGIBLE,
  function(x) return 1 / (1 + exp(-x)) end,
  f32 = tuned_sigmoid, f64 = tuned_sigmoid,
  derivative = function(grad, _, y) return grad * mad(-y, y, y) end }

local function tuned_silu(x) return raised(x) * sigmoid(x) end

local function silu_derivative(grad, x)
  local s = sigmoid(x)
  return grad * mad(finite(x), mad(-s, s, s), s)
end

silu = op { floats, doc = "x times its sigmoid.",
  ulp = { f32 = 4.5, f64 = 3.75 }, absolute = NEGLIGIBLE,
  function(x) return maximum(x, lowest) * sigmoid(x) end, -- -inf gives 0, not NaN
  f32 = tuned_silu, f64 = tuned_silu,
  derivative = silu_derivative }

-- With e = e^-|x|, log1p(e) is 2 atanh(e / (e + 2)), and that quotient is the only one needed.
local function tuned_softplus(x)
  local r, half_power = exponential.reduce(minimum(abs(x), edge(x, -1)),
    { rate = -1, shift = -1, rough = true })
  local even = exponential.even_part(r, -1)
  local above = half_power * (even + r)
  local half_log = float.odd_series(above / (above + (even - r)), float.constants(x).atanh_to_third)
  return mad(half_log, 2, primitive.greater(0, x))
end

softplus = op { floats, doc = "log(1 + exp(x)).",
  ulp = { f32 = 6, f64 = 3.75 }, absolute = NEGLIGIBLE,
  function(x) return maximum(x, 0) + log1p(exp(-abs(x))) end,
  f32 = tuned_softplus, f64 = tuned_softplus,
  derivative = function(grad, x) return grad * sigmoid(x) end }

-- With e = e^x, tanh(log(1 + e)) is e (e + 2) / (e (e + 2) + 2).
local function tuned_mish(x)
  local held = maximum(x, -edge(x, 0))
  local r, power = exponential.reduce(minimum(held, 20))
  local e = exponential.exp(r) * power
  local above = mad(e, e, e + e)
  return held * (above / (above + 2))
end

mish = op { floats, doc = "x times tanh(softplus(x)).",
  ulp = { f32 = 5.75, f64 = 5.5 }, absolute = NEGLIGIBLE,
  function(x) return maximum(x, lowest) * tanh(softplus(x)) end,
  f32 = tuned_mish, f64 = tuned_mish,
  derivative = function(grad, x)
    local t = tanh(softplus(x))
    return grad * mad(finite(x) * sigmoid(x), mad(-t, t, 1), t)
  end }

-- The GELUs ---------------------------------------------------------------------------------------

-- In f32 they may be off by an absolute amount below x = -1.
local GELU_ABSOLUTE = { f32 = 2e-7, f64 = NEGLIGIBLE }

--- relu(x), but negative where it is zero, as a gelu that has underflowed is.
local function positive_part(x) return primitive.greater(-0.0, x) end

-- With Phi for the normal distribution function, gelu(x) is relu(x) - |x| Phi(-|x|).
local function f64_gelu(x)
  local size = abs(clamp(x, -38.6, 9))
  return mad(size * -0.5, gaussian.tail(size, 1 / 2), positive_part(x))
end

local function tabled_gelu(x)
  local size = minimum(abs(x), 7.5) -- the last piece is all zeros
  return mad(-size, float.piecewise(size, 1 / 2, float.constants(x).phi_pieces), positive_part(x))
end

-- Where tables are slow, log2(Phi) is a short polynomial.
local function smooth_gelu(x)
  local a = float.negative(x)
  local log2_phi = polynomial(a, float.after(-1, float.constants(x).log2_phi))
  local power, n = exponential.nearest_power(log2_phi, 1)
  local near = mad(a * exponential.exp2(log2_phi - n), power, positive_part(x))
  return where(lt(a, -6), positive_part(x), near)
end

local function f32_gelu(x) return primitive.native("lookup", tabled_gelu(x), smooth_gelu(x)) end

local function gelu_derivative(grad, x)
  local density = exp(x * x * -0.5) * (1 / math.sqrt(2 * pi))
  return grad * mad(finite(x), density, mad(erf(x * math.sqrt(0.5)), 0.5, 0.5))
end

gelu = op { floats, doc = "x times the normal distribution function of x.",
  ulp = { f32 = 6.5, f64 = 4.5 }, absolute = GELU_ABSOLUTE,
  function(x) return maximum(x, lowest) * (erfc(-x / sqrt(2)) / 2) end,
  f32 = f32_gelu, f64 = f64_gelu,
  derivative = gelu_derivative }

local function f32_gelu_tanh(x)
  local linear = math.sqrt(8 / pi)
  return maximum(x, lowest) * sigmoid(x * mad(x * x, linear * 0.044715, linear))
end

-- The sigmoid magnifies an error in its argument up to 70 times, so each step keeps what it lost.
local function f64_gelu_tanh(x)
  local linear, cubic = float.constants(x).gelu_linear, float.constants(x).gelu_cubic
  local held = clamp(x, -22, 8)
  local square, square_lost = float.exact_product(held, held)
  local term, term_lost = float.exact_product(square, constant(cubic[1], f64))
  local slope, slope_lost = float.exact_sum(term, linear[1])
  local rest = mad(square_lost, cubic[1], mad(square, cubic[2], linear[2])) + term_lost + slope_lost
  local u, u_lost = float.exact_product(held, slope)
  return maximum(x, lowest) * logistic(raised(u), mad(held, rest, u_lost))
end

-- (1 + tanh(u)) / 2 is the sigmoid of 2 u, which does not cancel.
gelu_tanh = op { floats, doc = "The tanh approximation to gelu.",
  ulp = { f32 = 3.5, f64 = 3.75 }, absolute = GELU_ABSOLUTE,
  function(x)
    local cubic = x + x * x * x * 44715 / 1000000 -- a Lua number has too few digits for these
    return maximum(x, lowest) * sigmoid(sqrt(8 / acos(-1)) * cubic)
  end,
  f32 = f32_gelu_tanh, f64 = f64_gelu_tanh,
  derivative = function(grad, x)
    local held, linear = clamp(x, -30, 30), math.sqrt(8 / pi)
    local s = sigmoid(held * mad(held * held, linear * 0.044715, linear))
    local slope = mad(held * held, linear * 3 * 0.044715, linear)
    return grad * mad(held * slope, mad(-s, s, s), s)
  end }

-- Gated forms, which carry their activation's error -----------------------------------------------

-- Their derivatives apply the gate's slope first, as grad times up alone may overflow.
swiglu = op { floats, doc = "silu(gate) times up.",
  function(gate, up) return silu(gate) * up end,
  derivative = function(grad, gate, up)
    return silu_derivative(grad, gate) * up, grad * silu(gate)
  end }

geglu = op { floats, doc = "gelu(gate) times up.",
  function(gate, up) return gelu(gate) * up end,
  derivative = function(grad, gate, up)
    return gelu_derivative(grad, gate) * up, grad * gelu(gate)
  end }
