-- What users write with softmax_over.

local function product(dim, term) return sum_over({ dim }, term) end

-- Attention with grouped heads, whose score is `adjust(s, h, i, j)`. The last query's i is the last
-- key's j, and `row` counts the queries from 0.
local function attend(q, k, v, adjust, options)
  local heads, queries, dim = axes(q, "heads queries dim")
  local key_heads, keys, width = axes(v, "heads keys width")
  local group, real = heads // key_heads, q.dtype.compute
  axes(k, "heads keys dim")
  return { heads, queries, width }, function(h, row, d)
    return cast(softmax_over({ keys }, function(j)
      local s = product(dim, function(c)
        return cast(q(h, row, c), real) * cast(k(h // group, j, c), real)
      end)
      return adjust(s, h, keys - queries + row, j, row), cast(v(h // group, j, d), real)
    end, options and options(h, row)), q.dtype)
  end
end

local function only(condition, s) return where(condition, s, -inf) end

-- Each kind of input that a score may have.

biased = indexed { f16, bf16, f32, f64, function(q, k, v, by_query, by_key, by_distance)
  local real = q.dtype.compute
  axes(by_query, "heads queries")
  axes(by_key, "keys")
  axes(by_distance, "heads distances")
  return attend(q, k, v, function(s, h, i, j, row)
    return s * cast(by_query(h, row), real) + cast(by_key(j), real)
      + cast(by_distance(h, abs(i - j)), real)
  end)
end }

by_head_and_key = indexed { f32, function(q, k, v, sums)
  axes(sums, "heads keys")
  return attend(q, k, v, function(s, h, i, j) return s + sums(h, maximum(i, 0)) - sums(h, j) end)
end }

by_pair = indexed { f32, types = { kinds = i32 }, function(q, k, v, kinds, biases)
  axes(kinds, "queries keys")
  axes(biases, "heads kinds")
  return attend(q, k, v, function(s, h, _, j, row) return s + biases(h, kinds(row, j)) end)
end }

masked = indexed { f32, types = { mask = bool }, function(q, k, v, mask, bias)
  axes(mask, "queries keys")
  axes(bias, "heads queries keys")
  return attend(q, k, v, function(s, h, _, j, row)
    return only(mask(row, j), s) + bias(h, row, j)
  end)
end }

-- Conditions that are bounds.

two_sided = indexed { f32, params = { before = 20, after = 7 },
  types = { before = i64, after = i64 },
  function(q, k, v, before, after)
    return attend(q, k, v, function(s, _, i, j)
      return where(lt(j, i - before) | gt(j - i, after), -inf, s)
    end)
  end }

nearby = indexed { f32, function(q, k, v)
  return attend(q, k, v, function(s, _, i, j) return only(~gt(abs(i - j), 20), s) end)
end }

prefixed = indexed { f32, function(q, k, v)
  local _, keys = axes(k, "heads keys dim")
  return attend(q, k, v, function(s, _, i, j) return s + only(le(j, i) | lt(j, keys - 10), 0) end)
end }

started = indexed { f32, types = { starts = i32 }, function(q, k, v, starts)
  axes(starts, "keys")
  return attend(q, k, v, function(s, _, i, j)
    return only(ge(j, cast(starts(i), i64)) & le(j, i), s)
  end)
end }

chunked = indexed { f32, function(q, k, v)
  return attend(q, k, v, function(s, _, i, j) return only(eq(i // 32, j // 32), s) end)
end }

-- Conditions that are tests.

documents = indexed { f32, types = { ids = { i32, i64 } }, function(q, k, v, ids)
  axes(ids, "keys")
  return attend(q, k, v, function(s, _, i, j) return only(eq(ids(i), ids(j)), s) end)
end }

dilated = indexed { f32, function(q, k, v)
  return attend(q, k, v, function(s, _, i, j) return only(eq((i - j) % 3, 0) & le(j, i), s) end)
end }

streaming = indexed { f32, function(q, k, v)
  return attend(q, k, v, function(s, _, i, j)
    return only(le(j, i) & (lt(j, 4) | lt(i - j, 30)), s)
  end)
end }

block_sparse = indexed { f32, params = { reach = 70 }, types = { blocks = bool, reach = i64 },
  function(q, k, v, blocks, reach)
    axes(blocks, "heads rows columns")
    return attend(q, k, v, function(s, h, i, j)
      return only(blocks(h, i // 64, j // 64) & lt(abs(i - j), reach), s)
    end)
  end }

with_options = indexed { f32, types = { lengths = i32 }, function(q, k, v, sinks, lengths)
  axes(sinks, "heads")
  axes(lengths, "queries")
  return attend(q, k, v, function(s) return s end,
    function(h, row) return { sink = sinks(h), length = lengths(row) } end)
end }

-- Other loops.

heads_last = indexed { f32, function(q, k, v, scales)
  local queries, heads, dim = axes(q, "queries heads dim")
  local keys, _, width = axes(v, "keys heads width")
  axes(k, "keys heads dim")
  axes(scales, "heads")
  return { queries, heads, width }, function(i, h, d)
    return (softmax_over({ keys }, function(j)
      return product(dim, function(c) return scales(h) * q(i, h, c) * k(j, h, c) end), v(j, h, d)
    end))
  end
end }

one_key_head = indexed { f32, function(q, k, v)
  local queries, heads, dim = axes(q, "queries heads dim")
  local keys, width = axes(v, "keys width")
  axes(k, "keys dim")
  return { queries, heads, width }, function(i, h, d)
    return (softmax_over({ keys }, function(j)
      local s = product(dim, function(c) return q(i, h, c) * k(j, c) * 0.5 end)
      return only(le(j, keys - queries + i), s), v(j, d)
    end))
  end
end }

pooled = indexed { f32, function(probe, x)
  local batch, keys, dim = axes(x, "... keys dim")
  axes(probe, "dim")
  return { batch, dim }, function(b, d)
    return (softmax_over({ keys }, function(j)
      return product(dim, function(c) return probe(c) * x(b, j, c) end) / 4, x(b, j, d)
    end))
  end
end }

local function over_rows(q, k, value, options)
  local queries, dim = axes(q, "queries dim")
  local keys = axes(k, "keys dim")
  return queries, function(i)
    return softmax_over({ keys }, function(j)
      return product(dim, function(c) return q(i, c) * k(j, c) end), value(j)
    end, options)
  end
end

regressed = indexed { f32, function(q, k, y)
  axes(y, "keys")
  local queries, fold = over_rows(q, k, y)
  return { queries }, function(i) return (fold(i)) end
end }

soft_argmax = indexed { f32, function(q, k)
  local queries, fold = over_rows(q, k, function(j) return cast(j, f32) end)
  return { queries }, function(i) return (fold(i)) end
end }

unsunk = indexed { f32, function(q, k)
  local queries, fold = over_rows(q, k, function() return 1 end, { sink = 6 })
  return { queries }, function(i) return (fold(i)) end
end }

log_partition = indexed { f32, function(q, k)
  local queries, fold = over_rows(q, k, function() return 0 end)
  return { queries }, function(i) return select(2, fold(i)) end
end }

-- Queries, keys and values that are worked out.

local function single(queries, keys, width, score, value)
  return { queries, width }, function(i, d)
    return (softmax_over({ keys }, function(j) return score(i, j), value(j, d) end))
  end
end

local function sizes(q, k, v)
  local queries, dim = axes(q, "queries dim")
  local keys, width = axes(v, "keys width")
  axes(k, "keys dim")
  return queries, keys, width, dim
end

rotary = indexed { f32, function(q, k, v, angles)
  local queries, keys, width, dim = sizes(q, k, v)
  local half = dim // 2
  axes(angles, "keys half")
  local function turned(x, row, place, c)
    local angle, other = angles(place, c % half), x(row, (c + half) % dim)
    return x(row, c) * cos(angle) + where(lt(c, half), -other, other) * sin(angle)
  end
  return single(queries, keys, width, function(i, j)
    local place = keys - queries + i
    return product(dim, function(c) return turned(q, i, place, c) * turned(k, j, j, c) end)
  end, v)
end }

cosine = indexed { f32, function(q, k, v)
  local queries, keys, width, dim = sizes(q, k, v)
  local function norm(x, row) return sqrt(product(dim, function(c) return x(row, c) ^ 2 end)) end
  return single(queries, keys, width, function(i, j)
    return 8 * product(dim, function(c) return q(i, c) * k(j, c) end) / (norm(q, i) * norm(k, j))
  end, v)
end }

narrow = indexed { f32, types = { k = f8e4m3, v = f8e4m3 }, function(q, k, v, scales)
  local queries, keys, width, dim = sizes(q, k, v)
  axes(scales, "keys")
  return single(queries, keys, width, function(i, j)
    return product(dim, function(c) return q(i, c) * (cast(k(j, c), f32) * scales(j)) end)
  end, function(j, d) return cast(v(j, d), f32) * scales(j) end)
end }

two_products = indexed { f32, function(q, k, v, q2, k2)
  local queries, keys, width, dim = sizes(q, k, v)
  local _, _, _, dim2 = sizes(q2, k2, v)
  return single(queries, keys, width, function(i, j)
    return product(dim, function(c) return q(i, c) * k(j, c) end)
      + product(dim2, function(c) return q2(i, c) * k2(j, c) end)
  end, v)
end }

picked = indexed { f32, types = { slots = i32 }, function(q, k, v, slots)
  local queries, _, width, dim = sizes(q, k, v)
  return single(queries, axes(slots, "keys"), width, function(i, j)
    return product(dim, function(c) return q(i, c) * k(slots(j), c) end)
  end, function(j, d) return v(slots(j), d) end)
end }

picked_by_query = indexed { f32, types = { slots = i32 }, function(q, k, v, slots)
  local queries, _, width, dim = sizes(q, k, v)
  local _, keys = axes(slots, "queries keys")
  return { queries, width }, function(i, d)
    return (softmax_over({ keys }, function(j)
      return product(dim, function(c) return q(i, c) * k(slots(i, j), c) end), v(slots(i, j), d)
    end))
  end
end }

-- Its score has no product, so it suits no tiles.
laplacian = indexed { f32, function(q, k, v)
  local queries, keys, width, dim = sizes(q, k, v)
  return single(queries, keys, width, function(i, j)
    return -sum_over({ dim }, function(c) return abs(q(i, c) - k(j, c)) end)
  end, v)
end }

-- Among other things.

gated = indexed { f32, function(q, k, v, gate)
  local shape, element = attend(q, k, v, function(s) return s end)
  axes(gate, "heads queries width")
  return shape, function(...) return element(...) * sigmoid(gate(...)) end
end }

projected = indexed { f32, quantized = { "k", "v" }, function(q, k, v, weight)
  return linear(attention(q, k, v, { causal = true }), weight)
end }

paged = indexed { f32, types = { pages = i32, lengths = i32 }, quantized = { "k", "v" },
  function(q, k, v, pages, lengths)
    return q + paged_attention(q, k, v, pages, lengths, { causal = true })
  end }
