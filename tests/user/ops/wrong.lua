-- Ops with one planted fault each. `wick check` must fail every one.

local function between(x, low, high) return gt(x, low) & lt(x, high) end

--- An op whose tuned body gives `wrong` of the right result wherever `is_hit`.
local function planted(formula, is_hit, wrong, more)
  local declaration = more or {}
  declaration[1], declaration[2] = declaration[1] or f32, function(x) return formula(x) end
  declaration[declaration[1].compute.name] = function(x)
    return where(is_hit(x), wrong(formula(x)), formula(x))
  end
  return op(declaration)
end

local function zero(_) return 0 end
local function slightly(y) return y * 1.001 end
local function above(low) return function(x) return between(x, low, inf) end end
local function within(low, high) return function(x) return between(x, low, high) end end
local function at(value) return function(x) return eq(x, value) end end

-- On large, tiny, negative and narrow ranges
large = planted(sigmoid, above(1e5), zero)
huge = planted(atan, above(1e36), slightly)
large_in_f64 = planted(tanh, above(1e200), zero, { f64 })
large_in_f16 = planted(tanh, above(6e4), zero, { f16 })
large_wave = planted(sin, above(1e6), zero)
decaying = planted(rsqrt, above(1e12), zero)
fast_decaying = planted(function(x) return 1 / (1 + x * x) end, above(1e4), zero)
tiny = planted(tanh, within(0, 1e-6), zero)
very_tiny = planted(sin, within(1e-35, 1e-30), slightly)
subnormal = planted(log, within(0, 1e-38), slightly)
negative = planted(function(x) return x * exp(-abs(x)) end, within(-6, -5), slightly)
far_negative = planted(function(x) return elu(x) end, within(-inf, -1e4), zero)
narrow = planted(exp, within(3.14, 3.1401), slightly)
narrow_and_far = planted(log, function(x) return lt(abs(x - 7654.3), 0.01) end, slightly)
narrow_declared = planted(exp, within(-17.001, -17), slightly, { ulp = 4 })
always_small = planted(function(x) return 1e-9 * sin(x) end, within(-inf, inf), zero)
in_bf16 = planted(gelu, within(40, 41), function(y) return y * 1.02 end, { bf16 })
only_f32 = planted(exp, within(-1, 1), function(y) return cast(cast(y, f32), f64) end, { f64 })

-- At special values
at_infinity = planted(tanh, at(inf), zero)
at_minus_infinity = planted(exp, at(-inf), function(_) return nan end)
at_nan = planted(sigmoid, isnan, zero)
at_zero = planted(cos, at(0), zero)
at_one_value = planted(sqrt, at(1234.5), slightly)
overflowing = op { f32, function(x) return tanh(x) end,
  f32 = function(x) return (exp(2 * x) - 1) / (exp(2 * x) + 1) end }
overflowing_length = op { f32, function(x, y) return libm("hypot", x, y) end,
  f32 = function(x, y) return sqrt(x * x + y * y) end }
local size = planted(abs, at(-54321), zero)
at_one_integer = op { i32, function(x) return size(cast(x, f32)) end }
beside_a_large_input = op { f32, function(x, y) return tanh(x) * tanh(y) end,
  f32 = function(x, y) return where(gt(y, 1e7) & between(x, -1, 0), 0, tanh(x) * tanh(y)) end }
in_a_second_output = op { f32, function(x) return x + 1, sigmoid(x) end,
  f32 = function(x) return x + 1, where(between(x, 1e8, 1e9), 0.5, sigmoid(x)) end }

-- For other values of a parameter
local function scaled(is_hit)
  return op { f32, params = { p = 0.5, q = 1 }, function(x, p, q) return x * p + q end,
    f32 = function(x, p, q) return where(is_hit(p), x, x * p + q) end }
end
negative_param, large_param = scaled(within(-inf, 0)), scaled(above(10))
zero_param, one_param = scaled(at(0)), scaled(at(3))

-- Inside ops on rows, and indexed ones
sum_of_large = op { f32, function(x) return sum(large(x)) end }
sum_of_tiny = op { f32, function(x) return sum(tiny(x)) end }
row_of_narrow = op { f32, function(x) return narrow(x) - mean(x) end }
row_with_param = op { f32, params = { p = 0.5 },
  function(x, p) return sum(negative_param(x, p)) end }
unshifted_softmax = op { f32, function(x) return softmax(x) end,
  f32 = function(x) return exp(x) / sum(exp(x)) end }
one_pass_variance = op { f32, function(x) return var(x) end,
  f32 = function(x) return mean(x * x) - sqr(mean(x)) end }
gather_of_large = indexed { f32, function(x)
  return { axes(x, "... n") }, function(b, i) return large(x(b, i)) end
end }
large_in_a_state = indexed { f32, function(x, state)
  local steps, width = axes(x, "steps width")
  local _, row = axes(state, "width row")
  return recur({ steps, width }, state, { width, row }, function(t, d, h)
    return function() return large(x(t, d)) end, max_over({ row }, h)
  end)
end }

-- Folds that depend on their order, or on their identity
running_half = op { f32, function(x) return fold(x, 0, function(a, b) return (a + b) / 2 end) end }
squares_twice = op { f32, function(x) return fold(x, 0, function(a, b) return a + b * b end) end }
last = op { f32, function(x) return fold(x, 0, function(_, b) return b + 0 end) end }
saturating = op { i32,
  function(x) return fold(x, 0, function(a, b) return clamp(a + b, -100, 100) end) end }
not_an_identity = op { f32, function(x) return fold(x, 1, add) end }
decayed = op { f32, function(x) return scan(x, 0, function(a, b) return 0.9 * a + b end) end }
swapped = op { f32, range = { -1, 1 }, function(x, decay)
  return (select(2, scan({ decay, x }, { 1, 0 },
    function(a1, b1, a2, b2) return a1 * a2, a1 * b1 + b2 + 0 * a2 end)))
end }
wrong_step = op { f32, function(x)
  return fold(x, -inf, maximum, function(a, b) return where(gt(b, 1e4), a, maximum(a, b)) end)
end }

-- Derivatives
local function slope_of(formula, derivative)
  return backward(op { f32, function(x) return formula(x) end, derivative = derivative })
end
wrong_sign = slope_of(cos, function(grad, x) return grad * sin(x) end)
wrong_if_negative = slope_of(function(x) return x * abs(x) end, function(g, x) return 2 * g * x end)
wrong_if_large = slope_of(log, function(grad, x) return grad / minimum(x, 1000) end)
wrong_if_tiny = slope_of(sqrt, function(grad, x) return grad / (2 * sqrt(maximum(x, 1e-4))) end)
wrong_if_narrow = slope_of(exp, function(g, x, y) return where(between(x, 6, 6.01), g, g * y) end)
forgets_grad = slope_of(exp, function(_, x) return exp(x) end)
clips_grad = slope_of(sin, function(grad, x) return clamp(grad, -10, 10) * cos(x) end)
forgets_the_row = slope_of(softmax, function(grad, _, y) return grad * y * (1 - y) end)
forgets_a_param = backward(op { f32, params = { gain = 1 },
  function(x, gain) return sin(gain * x) end,
  derivative = function(grad, x, gain) return grad * cos(gain * x) end })
swaps_operands = backward(op { f32, function(a, b) return a * b end,
  derivative = function(grad, a, b) return grad * a, grad * b end })
