-- Row ops: folds along a row, and then a result for each of its elements.
local folds = require "folds"

softmax = op { floats, doc = "exp(x) over its total along the row, without overflow.",
  absolute = { f32 = 2e-38, f64 = 4e-308 },
  function(x)
    local lifted = folds.exp_below(x - folds.peak(x))
    return lifted * (1 / sum(lifted))
  end }

log_softmax = op { floats, doc = "The logarithm of softmax(x), without overflow or underflow.",
  function(x)
    local lowered = x - folds.peak(x)
    return lowered - log(sum(folds.exp_below(lowered)))
  end }

-- A norm's weights have x's dtype, or are f32 beside a half.
local weighted, with_bias = {}, {}
for _, t in ipairs(floats) do
  for _, own in ipairs(t == t.compute and { t } or { t, f32 }) do
    weighted[#weighted + 1], with_bias[#with_bias + 1] = { t, own }, { t, own, own }
  end
end

--- `normal` times weight, plus bias if there is one, rounded once to normal's dtype.
local function scaled(normal, weight, bias)
  local t = normal.dtype.compute
  local x, factor = cast(normal, t), cast(weight, t)
  return cast(bias and mad(x, factor, cast(bias, t)) or x * factor, normal.dtype)
end

rms_norm = op { floats, doc = "x over its root mean square, times weight.",
  params = { eps = 1e-5 }, signatures = weighted,
  function(x, weight, eps) return scaled(x * rsqrt(mean(x * x) + eps), weight) end }

--- x less its mean, and 1 over its deviation.
local function centre_and_scale(x, eps)
  local centred, squares = folds.centred(x)
  return centred, rsqrt(squares / row_length(x.dtype) + eps)
end

-- The mean of grad times y is taken apart, so that it needs no pass of its own.
local standardized = op { floats, params = { eps = required },
  function(x, eps) return mul(centre_and_scale(x, eps)) end,
  derivative = function(grad, x, eps, y)
    local near, _, scale = x - mean(x), centre_and_scale(x, eps)
    local along_y = (mean(grad * near) - mean(near) * mean(grad)) * scale
    return mad(-y, along_y, grad - mean(grad)) * scale
  end }

layer_norm = op { floats, doc = "x less its mean, over its deviation, times weight, plus bias.",
  params = { eps = 1e-5 }, signatures = with_bias,
  function(x, weight, bias, eps) return scaled(standardized(x, eps), weight, bias) end }

group_norm = op { floats,
  doc = "layer_norm of each group of the channels on axis 1, with a weight and a bias for each.",
  params = { groups = required, eps = 1e-5 }, types = { groups = i64 }, signatures = with_bias,
  channel_groups = "groups",
  function(x, weight, bias, groups, eps) -- luacheck: ignore groups
    return layer_norm(x, weight, bias, eps)
  end }
