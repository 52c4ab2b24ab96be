-- Recurrences that use what the built-in ones don't.

-- Steps come first, and heads are named. It has a mask, a parameter, an input that may be left out,
-- two outputs, and three folds that each need the last.
tangled = indexed { f64, optional = { "bias", "state" }, outputs = { "y", "peak", "last" },
  params = { leak = 0.5 }, types = { reset = bool }, range = { -1, 1 },
  function(x, key, reset, bias, state, leak)
    local steps, heads, width = axes(x, "steps heads width")
    local _, _, size = axes(key, "steps heads size")
    return recur({ steps, heads, width }, state, { heads, size, width }, function(t, a, d, h)
      local function old(n) return where(reset(t), 0, h(n)) end
      local peak = max_over({ size }, function(n) return old(n) + key(t, a, n) end)
      local total = sum_over({ size }, function(n) return exp(old(n) + key(t, a, n) - peak) end)
      local gain = sigmoid(x(t, a, d) + padded(bias, 1)(d)) / total
      local function new(n) return leak * tanh(old(n)) + gain * key(t, a, n) end
      local mean = sum_over({ size }, new) / cast(size, x.dtype)
      return new, mean * x(t, a, d), peak
    end)
  end }
tangled_backward = backward(tangled)

-- It reads an input that has every axis, one that has only the row, and a scalar. Its output is a
-- fold of the state before the step.
spread = indexed { f32, f64, optional = { "state" }, outputs = { "y", "last" }, range = { -1, 1 },
  function(x, decay, scale, state)
    local batch, steps, width, size = axes(x, "... steps width size")
    return recur({ batch, steps, width }, state, { batch, width, size }, function(s, t, d, h)
      return function(n) return decay(n) * h(n) + scale() * x(s, t, d, n) end, min_over({ size }, h)
    end)
  end }
spread_backward = backward(spread)

-- A fold that must keep its order, and integers that are wider than the state.
horner = indexed { f32, f16, types = { count = i64 }, outputs = { "y", "is_large", "last" },
  range = { -2, 2 },
  function(x, count, state)
    local steps, width = axes(x, "steps width")
    local _, size = axes(state, "width size")
    return recur({ steps, width }, state, { width, size }, function(t, d, h)
      local y = fold_over({ size }, 0, function(total, term) return total / 2 + term end, h)
      local function new(n) return h(n) / 2 + x(t, d) * cast(count(t, n), x.dtype) end
      return new, y, gt(x(t, d), 0.3)
    end)
  end }
