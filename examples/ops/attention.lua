-- Attention with scores of your own. Each op runs on the same tiles as the built-in one, and never
-- stores its scores. q, k and v are [..., heads, length, dim].

-- Attention whose score is `adjust(s, b, h, i, j)`, where s is query i times key j, scaled.
local function attend(q, k, v, adjust)
  local batch, heads, queries, dim = axes(q, "... heads queries dim")
  local _, _, keys, width = axes(v, "... heads keys width")
  axes(k, "... heads keys dim")
  return { batch, heads, queries, width }, function(b, h, i, d)
    return (softmax_over({ keys }, function(j)
      local s = sum_over({ dim }, function(c) return q(b, h, i, c) * k(b, h, j, c) end)
      local place = keys - queries + i -- the last query is at the last key
      return adjust(s / sqrt(cast(dim, f32)), b, h, place, j), v(b, h, j, d)
    end))
  end
end

local Q, KV = { 2, 3, 50, 16 }, { 2, 3, 70, 16 }

alibi_attention = indexed { f32, doc = "Causal attention that favours near keys.",
  examples = { { q = Q, k = KV, v = KV, slopes = { 3 } } },
  range = { q = { -4, 4 }, k = { -4, 4 }, slopes = { 0, 1 } },
  function(q, k, v, slopes)
    axes(slopes, "heads")
    return attend(q, k, v, function(s, _, h, i, j)
      return where(le(j, i), s - slopes(h) * cast(i - j, f32), -inf)
    end)
  end }

-- T5's bucket for a distance. Half of the buckets hold one each, and the rest widen up to 128.
local function bucket(distance, count)
  local near, buckets = count // 2, {}
  for n = 0, 128 do
    local far = near + near * math.log(n / near, 2) / math.log(128 / near, 2)
    buckets[n + 1] = n < near and n or math.min(math.floor(far), count - 1)
  end
  return lookup(distance, i64, buckets) -- which gives the last for any that is further
end

t5_attention = indexed { f32, params = { causal = false },
  doc = "Attention with a learnt bias for each head and each of 32 buckets of distances.",
  examples = { { q = Q, k = KV, v = KV, biases = { 32, 3 } },
    { q = Q, k = KV, v = KV, biases = { 32, 3 }, causal = true } },
  function(q, k, v, biases, causal)
    check(eq(axes(biases, "buckets heads"), 32), "biases is {}, but must have 32 rows", biases)
    return attend(q, k, v, function(s, _, h, i, j)
      local both_ways = bucket(abs(i - j), 16) + where(gt(j, i), 16, 0)
      local bias = biases(where(causal, bucket(abs(i - j), 32), both_ways), h)
      return where(~causal | le(j, i), s + bias, -inf)
    end)
  end }

-- A tile whose queries and keys have no document in common is skipped.
document_attention = indexed { f32, types = { documents = { i32, i64 } },
  doc = "Causal attention within each of the documents that are packed into a sequence.",
  examples = { { q = KV, k = KV, v = KV, documents = { 2, 70 } } },
  range = { documents = { 0, 2 } },
  function(q, k, v, documents)
    axes(documents, "... keys")
    return attend(q, k, v, function(s, b, _, i, j)
      return where(le(j, i) & eq(documents(b, i), documents(b, j)), s, -inf)
    end)
  end }
