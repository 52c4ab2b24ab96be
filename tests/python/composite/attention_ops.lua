-- Attention with hooks of a user's own, and the gradient of each.

local function product(dim, term) return sum_over({ dim }, term) end

-- Causal, with a window, and grouped heads.
alibi = indexed { f32, params = { window = 1000000 }, types = { window = i64 },
  function(q, k, v, slope, window)
    local batch, heads, queries, dim = axes(q, "... heads queries dim")
    local _, key_heads, keys, width = axes(v, "... heads keys width")
    local group = heads // key_heads
    axes(k, "... heads keys dim")
    axes(slope, "heads")
    return { batch, heads, queries, width }, function(b, h, i, d)
      return (softmax_over({ keys }, function(j)
        local s = product(dim, function(c) return q(b, h, i, c) * k(b, h // group, j, c) end)
        local back = keys - queries + i - j
        return where(ge(back, 0) & lt(back, window), s - slope(h) * cast(back, f32), -inf),
          v(b, h // group, j, d)
      end))
    end
  end }
alibi_backward = backward(alibi)

-- A bias for each distance, as in T5, with the heads after the queries and a scale for each.
relative = indexed { f32, function(q, k, v, scale, biases)
  local queries, heads, dim = axes(q, "queries heads dim")
  local keys, _, width = axes(v, "keys heads width")
  local buckets = axes(biases, "buckets heads")
  axes(k, "keys heads dim")
  axes(scale, "heads")
  return { queries, heads, width }, function(i, h, d)
    return (softmax_over({ keys }, function(j)
      local s = product(dim, function(c) return q(i, h, c) * scale(h) * k(j, h, c) end)
      return s + biases(minimum(abs(j - i) // 4, buckets - 1), h), v(j, h, d)
    end))
  end
end }
relative_backward = backward(relative)

-- Between two products, with one tensor for the keys and the values, and both results in use.
local attend = indexed { f32, outputs = { "mean", "lse" }, function(q, x)
  local queries, dim = axes(q, "queries dim")
  local keys = axes(x, "keys dim")
  return { queries, dim }, function(i, d)
    return softmax_over({ keys }, function(j)
      return product(dim, function(c) return q(i, c) * x(j, c) end), x(j, d)
    end)
  end
end }
block = op { f32, function(x, for_q, for_out)
  local mean, lse = attend(linear(x, for_q), x)
  return linear(mean * sigmoid(lse), for_out)
end }
block_backward = backward(block)

local paged = indexed { f32, params = { causal = false }, types = { pages = i64, lengths = i64 },
  function(q, k_pool, v_pool, pages, lengths, causal)
    return paged_attention(q, k_pool, v_pool, pages, lengths, { causal = causal })
  end }
paged_backward = backward(paged)
