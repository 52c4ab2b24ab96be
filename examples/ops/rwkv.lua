-- RWKV-7's time mixing. Each head has a state of [values, keys], which decays by w along the keys,
-- moves what it holds at a to b, and takes in v at k. r, w, k, a and b are [..., steps, keys], and
-- v is [..., steps, values].

rwkv = indexed { f32, bf16, optional = { "state" }, outputs = { "y", "last" },
  doc = "S = S diag(w) + (S a) b' + v k', and y = S r.",
  range = { w = { 0, 1 }, a = { -0.25, 0.25 }, b = { -0.25, 0.25 } },
  function(r, w, k, v, a, b, state)
    local batch, steps, values = axes(v, "... steps values")
    local _, _, keys = axes(k, "... steps keys")
    return recur({ batch, steps, values }, state, { batch, values, keys }, function(s, t, i, S)
      local held = sum_over({ keys }, function(j) return S(j) * a(s, t, j) end)
      local function new(j)
        return mad(S(j), w(s, t, j), mad(held, b(s, t, j), v(s, t, i) * k(s, t, j)))
      end
      return new, sum_over({ keys }, function(j) return new(j) * r(s, t, j) end)
    end)
  end }

rwkv_backward = backward(rwkv)
