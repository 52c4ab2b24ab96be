-- Right ops of every kind, written as users write them. `wick check` must pass them all.

-- Maps
lerp = op { f16, f32, function(a, b, t) return a + t * (b - a) end }
smoothstep = op { f32, function(x)
  local t = clamp(x, 0, 1)
  return t * t * (3 - 2 * t)
end }
huber = op { f32, f64, params = { delta = 1 }, function(a, b, delta)
  local gap = abs(a - b)
  return where(le(gap, delta), 0.5 * gap * gap, delta * (gap - 0.5 * delta))
end }
swish = op { bf16, f32, params = { beta = 1.702 },
  function(x, beta) return x / (1 + exp(-beta * x)) end }
tanh_gelu = op { f32,
  function(x) return 0.5 * x * (1 + tanh(0.7978845608 * (x + 0.044715 * x ^ 3))) end }
soft_cap = op { f32, params = { cap = 30 }, function(x, cap) return cap * tanh(x / cap) end }
log_add_exp = op { f32, f64, function(a, b) return maximum(a, b) + log1p(exp(-abs(a - b))) end }
cross_entropy = op { f32, range = { 0, 1 },
  function(p, y) return -(y * log(p) + (1 - y) * log(1 - p)) end }
rotate = op { f32, f64, outputs = { "u", "v" }, function(x, y, turn, rate)
  local c, s = cos(turn * rate), sin(turn * rate)
  return x * c - y * s, x * s + y * c
end }
slope_of = op { f32, function(a, b, c, d) return (a - b) / (c - d) end }
gated = op { f32, function(a, b, c) return a * b * tanh(c) end }
tangent = op { f32, function(x, y) return tan(x * y) end }
sawtooth = op { f32, function(x, period) return x * 3.3 % period end }
sinc = op { f32, function(x) return where(eq(x, 0), 1, sin(pi * x) / (pi * x)) end }
gaussian = op { f32, function(x, mu, sigma) return exp(-sqr((x - mu) / sigma) / 2) / sigma end }
fake_quantize = op { f32, params = { step = 0.1 },
  function(x, step) return clamp(round(x / step), -128, 127) * step end }
to_byte = op { f32, function(x) return cast(255 * sigmoid(x) + 0.5, u8) end }
is_close = op { f32, function(a, b) return le(abs(a - b), 1e-8 + 1e-5 * abs(b)) end }
shrink = op { f32, ulp = 0, function(x) return where(gt(abs(x), 0.1), x, 0) end }
by_way_of_half = op { f32, function(x) return cast(cast(x * 1.1, f16), f32) - x end }

-- Tuned bodies
by_tanh = op { f32, function(x) return sigmoid(x) end,
  f32 = function(x) return 0.5 * tanh(0.5 * x) + 0.5 end }
by_sigmoid = op { f32, function(x) return tanh(x) end,
  f32 = function(x) return 2 * sigmoid(2 * x) - 1 end }
clamped = op { f32, function(x) return sigmoid(x) end,
  f32 = function(x) return 1 / (1 + exp(-clamp(x, -20, 20))) end }
thresholded = op { f32, function(x) return softplus(x) end,
  f32 = function(x) return where(gt(x, 20), x, log1p(exp(x))) end }
short_erf = op { f32, function(x, gain) return gain * erf(x) end, f32 = function(x, gain)
  local t = 1 / mad(abs(x), 0.3275911, 1)
  local terms = { 0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429 }
  return gain * copysign(1 - polynomial(t, terms) * exp(-x * x), x)
end, range = { gain = { -1e30, 1e30 } } }
leaky = op { f32, params = { slope = 0.1 }, range = { slope = { 0.01, 1 } },
  function(x, slope) return where(gt(x, 0), x, slope * x) end,
  f32 = function(x, slope) return maximum(x, slope * x) end }

-- Reductions, row ops and scans
masked_sum = op { f32, types = { keep = bool },
  function(x, keep) return sum(where(keep, x, 0)) end }
masked_dot = op { f32, types = { keep = bool },
  function(x, w, keep) return sum(where(keep, x * w, 0)) end }
masked_softmax = op { f32, types = { keep = bool }, params = { scale = 0.125 },
  function(x, keep, scale) return softmax(where(keep, x * scale, -inf)) end }
cosine = op { f32, function(a, b) return sum(a * b) / sqrt(sum(a * a) * sum(b * b) + 1e-8) end }
entropy = op { f32, function(x) return -sum(softmax(x) * log_softmax(x)) end }
geometric_mean = op { f32, range = { 0, inf }, function(x) return exp(mean(log(x))) end }
unit_range = op { f32, function(x) return (x - min(x)) / (max(x) - min(x)) end }
count_above = op { f32, params = { limit = 0.5 }, function(x, limit) return sum(gt(x, limit)) end }
row_bytes = op { f32, outputs = { "codes", "step" }, function(x)
  local step = max(abs(x)) / 127
  return cast(round(x / step), i8), step
end }
modulated = op { bf16, f64, function(x, residual, weight, scale, shift)
  return layer_norm(x + residual, weight, constant(0, x.dtype)) * (1 + scale) + shift
end }
-- Its detour needs a value that the usual passes don't, before it can fold, and it ends in a scan.
detoured = op { f32, outputs = { "steps", "level" }, function(x)
  local total = sum(x)
  local level = rare(gt(total, 1), sum(abs(x - total / 3)), total)
  return cumsum(x * level), level
end }
running_mean = op { f32, function(x) return cumsum(x) / cast(column() + 1, f32) end }
online = op { f32, function(x)
  local top, total = fold({ x, constant(1, f32) }, { lowest, 0 }, function(m1, s1, m2, s2)
    local m = maximum(m1, m2)
    return m, s1 * exp(m1 - m) + s2 * exp(m2 - m)
  end)
  return top + log(total)
end }
welford = op { f32, function(x)
  local one, zero = constant(1, f32), constant(0, f32)
  local n, _, squares = fold({ one, x, zero }, { 0, 0, 0 }, function(n1, m1, s1, n2, m2, s2)
    local share, gap = n2 / maximum(n1 + n2, 1), m2 - m1
    return n1 + n2, m1 + gap * share, s1 + s2 + gap * n1 * share * gap
  end)
  return squares / n
end, range = { -1e6, 1e6 } }
smoothed = op { f32, params = { keep = 0.9 }, function(x, keep)
  local _, h = scan({ keep, (1 - keep) * x }, { 1, 0 },
    function(a1, b1, a2, b2) return a1 * a2, a2 * b1 + b2 end)
  return h
end }
segmented = op { f32, types = { starts = bool }, function(x, starts)
  local _, total = scan({ cast(starts, i32), x }, { 0, 0 },
    function(s1, a, s2, b) return s1 | s2, where(ne(s2, 0), b, a + b) end)
  return total
end }
checksum = op { u32, function(x) return fold(x, 0, bitwise_xor) end }

-- Indexed ops
product = indexed { f32, function(a, b)
  local m, k = axes(a, "m k")
  local _, n = axes(b, "k n")
  return { m, n }, function(i, j)
    return sum_over({ k }, function(c) return a(i, c) * b(c, j) end)
  end
end }
distances = indexed { f32, function(a, b)
  local m, k = axes(a, "m k")
  local n = axes(b, "n k")
  return { m, n }, function(i, j)
    return sqrt(sum_over({ k }, function(c) return sqr(a(i, c) - b(j, c)) end))
  end
end }
all_pairs = indexed { f32, function(a, b)
  local m, n = axes(a, "m"), axes(b, "n")
  return { 1 }, function(_)
    return sum_over({ m, n }, function(i, j) return abs(a(i) - b(j)) end)
  end
end }
difference = indexed { f16, f32, function(x)
  local batch, length = axes(x, "... length")
  return { batch, length }, function(n, i) return x(n, i) - padded(x, 0)(n, i - 1) end
end }
bag = indexed { f32, types = { ids = i64 }, function(rows, ids)
  local _, width = axes(rows, "count width")
  local bags, size = axes(ids, "bags size")
  return { bags, width }, function(b, j)
    return sum_over({ size }, function(k) return rows(ids(b, k), j) end)
  end
end }

-- Gradients
for _, name in ipairs {
  "huber", "swish", "tanh_gelu", "soft_cap", "log_add_exp", "cross_entropy", "rotate", "slope_of",
  "gated", "gaussian", "fake_quantize", "by_way_of_half", "masked_sum", "masked_dot",
  "masked_softmax", "cosine", "entropy", "unit_range", "modulated",
} do
  _ENV[name .. "_backward"] = backward(_ENV[name])
end
for _, name in ipairs { "prod", "mean", "var", "max", "logsumexp" } do
  _ENV[name .. "_backward"] = backward(op { f32, function(x) return builtin[name](x) end })
end
