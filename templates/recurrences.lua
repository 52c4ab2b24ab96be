-- Loops over steps that carry a state. Each gives its outputs and then its last state, which the
-- next call takes as its first. A state that is left out is 0, and one beside halves is in f32.

local LOG2_E = 1 / math.log(2) -- as exp2 takes fewer steps than exp

selective_scan = indexed { floats, optional = { "state" }, outputs = { "y", "last" },
  doc = [[Mamba's scan: h = exp(delta a) h + delta b x, and y = sum(h c). x and delta are
    [..., T, D], a is [D, N], b and c are [..., T, N], and the state is [..., D, N].]],
  range = { delta = { 0, 1 }, a = { -4, 0 } },
  examples = { { x = { 9, 40 }, delta = { 9, 40 }, a = { 40, 8 }, b = { 9, 8 }, c = { 9, 8 } } },
  function(x, delta, a, b, c, state)
    local batch, steps, channels = axes(x, "... steps channels")
    local _, size = axes(a, "channels size")
    return recur({ batch, steps, channels }, state, { batch, channels, size }, function(s, t, d, h)
      local rate, push = delta(s, t, d) * LOG2_E, delta(s, t, d) * x(s, t, d)
      local function new(n) return mad(exp2(rate * a(d, n)), h(n), push * b(s, t, n)) end
      return new, sum_over({ size }, function(n) return new(n) * c(s, t, n) end)
    end)
  end }

gated_delta = indexed { floats, optional = { "state" }, outputs = { "y", "last" },
  doc = [[The gated delta rule: S = exp(gate) S, S += k (beta (v - S'k))', and y = S'q. q and k are
    [..., T, K], v is [..., T, V], gate and beta are [..., T], and the state is [..., K, V].]],
  range = { k = { -0.25, 0.25 }, gate = { -2, 0 }, beta = { 0, 1 } },
  examples = { { q = { 9, 8 }, k = { 9, 8 }, v = { 9, 40 }, gate = { 9 }, beta = { 9 } } },
  function(q, k, v, gate, beta, state)
    local batch, steps, values = axes(v, "... steps values")
    local _, _, keys = axes(k, "... steps keys")
    return recur({ batch, steps, values }, state, { batch, keys, values }, function(s, t, j, S)
      local decay = exp(gate(s, t))
      local known = decay * sum_over({ keys }, function(i) return S(i) * k(s, t, i) end)
      local change = beta(s, t) * (v(s, t, j) - known)
      local function new(i) return mad(k(s, t, i), change, decay * S(i)) end
      return new, sum_over({ keys }, function(i) return new(i) * q(s, t, i) end)
    end)
  end }

selective_scan_backward = backward(selective_scan)
gated_delta_backward = backward(gated_delta)
