-- Row ops: folds along a row, and then a result for each of its elements.
local folds = require "folds"

softmax = op { floats, doc = "exp(x) over its total along the row, without overflow.",
  absolute = { f32 = 2e-38, f64 = 4e-308 },
  function(x)
    local lifted = folds.exp_below(x - folds.peak(x))
    return lifted * (1 / sum(lifted))
  end,
  derivative = function(grad, x)
    local lifted = folds.exp_below(x - folds.peak(x))
    local held, root = folds.rescaled(grad, folds.is_vast(sum(grad * lifted)))
    local share = folds.share(lifted)
    return (held - sum(held * lifted) * share) * (lifted * share) * (1 / (root * root))
  end }

log_softmax = op { floats, doc = "The logarithm of softmax(x), without overflow or underflow.",
  function(x)
    local lowered = x - folds.peak(x)
    return lowered - log(sum(folds.exp_below(lowered)))
  end,
  derivative = function(grad, x)
    local lifted = folds.exp_below(x - folds.peak(x))
    local held, root = folds.rescaled(grad, folds.is_vast(sum(grad)))
    return mad(lifted, -sum(held) * folds.share(lifted), held) * (1 / (root * root))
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

--- x, or if it `centres` x less its mean; the total of the squares of that; and nearly the same
--- values, which are known a pass sooner.
local function deviations(x, centres)
  if centres then return folds.centred(x) end
  return x, sum(x * x), x
end

--- Both kinds of deviation, of x times the square of a root that keeps them in range; the factor
--- that normalises them; and that root.
local function norm_parts(x, eps, centres)
  local count = row_length(x.dtype)
  local first = select(2, deviations(x, centres)) / count + eps
  local held, root = folds.rescaled(x, folds.is_faint(first) | ~isfinite(first))
  local centred, squares, near = deviations(held, centres)
  root = where(eq(squares, 0), 1, root) -- zeros are the same at any scale, but eps might vanish
  return centred, near, rsqrt(squares / count + eps * (root * root) * (root * root)), root
end

--- The mean of grad times the deviations, taken apart so that it needs no pass of its own.
local function slant(grad, near, centres)
  local whole = folds.average(grad * near)
  return centres and whole - folds.average(near) * folds.average(grad) or whole
end

--- The op that divides deviations by the root of eps plus their mean square.
local function normalizer(centres)
  return op { floats, params = { eps = required },
    function(x, eps)
      local centred, _, scale = norm_parts(x, eps, centres)
      return centred * scale
    end,
    derivative = function(grad, x, eps, y)
      local _, near, scale, root = norm_parts(x, eps, centres)
      local first = slant(grad, near, centres)
      local is_odd = folds.is_vast(first * scale) | folds.is_faint(first) & gt(scale, 1024)
      local held, own_root =
        folds.rescaled(grad, centres and is_odd | folds.is_vast(sum(grad)) or is_odd)
      local level, ratio = centres and held - folds.average(held) or held, root / own_root
      return mad(-y, slant(held, near, centres) * scale, level) * scale * ratio * ratio
    end }
end

local over_rms, standardized = normalizer(false), normalizer(true)

rms_norm = op { floats, doc = "x over its root mean square, times weight.",
  params = { eps = 1e-5 }, signatures = weighted,
  function(x, weight, eps) return scaled(over_rms(x, eps), weight) end }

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
