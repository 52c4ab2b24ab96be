-- A user's op of each kind but the map, and a format.

l2_norm = op { f32, f16, function(x) return sqrt(sum(x * x)) end }

add_norm = op { f32, params = { eps = 1e-5 }, outputs = { "total", "normal" },
  examples = { { x = { 8, 96 }, residual = { 8, 96 }, weight = { 96 }, eps = 0.5 } },
  function(x, residual, weight, eps)
    local total = x + residual
    return total, total * rsqrt(mean(total * total) + eps) * weight
  end }

-- Each step is the one before it times a factor, plus an offset.
recurrence = op { f32, range = { -1, 1 },
  function(factor, offset)
    local _, steps = scan({ factor, offset }, { 1, 0 },
      function(a1, b1, a2, b2) return a1 * a2, b1 * a2 + b2 end)
    return steps
  end }

roll = indexed { f32, i32, ulp = 0, params = { shift = 1 }, types = { shift = i64 },
  function(x, shift)
    local batch, length = axes(x, "... length")
    return { batch, length }, function(n, i) return x(n, (i - shift) % length) end
  end }

causal = indexed { f32, examples = { { x = { 2, 8, 40 }, weight = { 16, 8, 3 } } },
  function(x, weight)
    local batch, channels, length = axes(x, "... channels length")
    local outputs, inputs, taps = axes(weight, "outputs channels taps")
    check(eq(channels, inputs), "x {} and weight {} differ in their channels", x, weight)
    return { batch, outputs, length }, function(n, o, i)
      return sum_over({ channels, taps }, function(c, k)
        return padded(x, 0)(n, c, i - k) * weight(o, c, k)
      end)
    end
  end }

q2 = format { block = 32, zero = 2, layout = { { "d", f16 }, { "qs", u8, 8 } },
  code = function(b, i) return bits(b.qs[i % 8], i // 8 * 2, 2) end,
  scale = function(b) return b.d end }
