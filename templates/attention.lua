-- Attention, on a plain cache and on pages.
-- luacheck: ignore 212/precision

local function check_shapes(holds, a, a_name, b, b_name, reason)
  check(holds, ("%s has shape {} and %s has shape {}, but %s"):format(a_name, b_name, reason), a, b)
end

--- The function that makes a score of a product, given the mask's indices.
local function scoring(q, dim, mask, scale, softcap)
  local real, is_capped = q.dtype.compute, gt(softcap, 0)
  check(isfinite(scale), "scale must be finite")
  check(eq(softcap, 0) | isfinite(softcap) & ge(softcap, 1e-20),
    "softcap must be 0, or finite and from 1e-20")
  axes(mask, "... heads? queries? keys?")
  scale = where(given(scale), scale, 1 / sqrt(cast(maximum(dim, 1), real)))
  return function(product, ...)
    local scaled = product * where(is_capped, scale / softcap, scale)
    local s = where(is_capped, softcap * tanh(scaled), scaled)
    local entry = padded(stretched(mask), 0)(...)
    if mask.dtype == bool then return where(given(mask), where(entry, s, -inf), s) end
    return where(given(mask), where(eq(entry, -inf), -inf, s + cast(entry, real)), s)
  end
end

--- The function that says whether a query sees the key that is so many places before it.
local function sight(causal, window)
  check(~given(window) | causal, "window needs causal")
  check(~given(window) | gt(window, 0), "window is {}, but must be positive", window)
  return function(back) return ~causal | ge(back, 0) & (~given(window) | lt(back, window)) end
end

--- The result, and then its log-sum-exp. The `cache` has the keys and the values, their sizes, and
--- a function that reads an element of either.
local function attend(q, cache, score, sees, sinks, lengths)
  local batch, heads, queries, dim = axes(q, "... heads? queries dim")
  local k, v, real, group = cache.k, cache.v, q.dtype.compute, heads // cache.heads
  check_shapes(eq(dim, cache.dim), q, "q", k, cache.name, "their dims must be equal")
  check_shapes(eq(heads, group * cache.heads), q, "q", k, cache.name,
    "the query heads must be a multiple of the key heads")
  axes(sinks, "... heads?")
  axes(lengths, "...")
  local function fold(b, h, i, d)
    local length = where(given(lengths), cast(padded(lengths, 0)(b), i64), cache.keys)
    return softmax_over({ cache.keys }, function(j)
      local product = sum_over({ dim }, function(c)
        return cast(q(b, h, i, c), real) * cast(cache.read(k, b, h // group, j, c), real)
      end)
      return where(sees(length - queries + i - j), score(product, b, h, i, j), -inf),
        cast(cache.read(v, b, h // group, j, d), real)
    end, { sink = padded(stretched(sinks), -inf)(b, h), length = length })
  end
  batch = broadcast(batch, cache.batch)
  return tensor({ batch, heads, queries, cache.width },
      function(b, h, i, d) return cast(fold(b, h, i, d), q.dtype) end),
    tensor({ batch, heads, queries }, function(b, h, i) return select(2, fold(b, h, i, 0)) end)
end

local function plain(k, v)
  local batch, heads, keys, dim = axes(k, "... heads? keys dim")
  local v_batch, v_heads, v_keys, width = axes(v, "... heads? keys width")
  check_shapes(eq(heads, v_heads) & eq(keys, v_keys), k, "k", v, "v",
    "their heads and lengths must be equal")
  return { k = k, v = v, name = "k", batch = broadcast(batch, v_batch), heads = heads, keys = keys,
    dim = dim, width = width, read = function(x, ...) return x(...) end }
end

local function paged(k, v, pages)
  local count, heads, size, dim = axes(k, "pages heads page_size dim")
  local v_count, v_heads, v_size, width = axes(v, "pages heads page_size width")
  local batch, used = axes(pages, "... pages")
  check_shapes(eq(count, v_count) & eq(heads, v_heads) & eq(size, v_size), k, "k_pool", v, "v_pool",
    "their pages, heads and page sizes must be equal")
  return { k = k, v = v, name = "k_pool", batch = batch, heads = heads, keys = used * size,
    dim = dim, width = width,
    read = function(x, b, h, j, c) return x(pages(b, j // size), h, j % size, c) end }
end

local function takes(q, k, mask)
  return (k.dtype == q.dtype or k.dtype.compute == q.dtype)
    and (mask.dtype == bool or mask.dtype == q.dtype)
end

local params = { causal = false, scale = optional, softcap = 0, precision = precision,
  window = optional }
local indices = { i32, i64 }

local function on_cache(outputs, doc)
  return indexed { floats, family = "dense", doc = doc, params = params, outputs = outputs,
    types = { k = floats, v = "k", mask = { bool, floats }, window = i64, lengths = indices },
    optional = { "mask" }, keywords = { "sinks", "lengths" },
    examples = { { q = { 2, 4, 19, 16 }, k = { 2, 2, 37, 16 }, v = { 2, 2, 37, 8 },
      mask = { 19, 37 }, sinks = { 4 }, lengths = { 2 }, causal = true, window = 9 } },
    function(q, k, v, mask, causal, scale, softcap, precision, window, sinks, lengths)
      if not takes(q, k, mask) then return end
      local cache = plain(k, v)
      local score, sees = scoring(q, cache.dim, mask, scale, softcap), sight(causal, window)
      return table.unpack({ attend(q, cache, score, sees, sinks, lengths) }, 1, #outputs)
    end }
end

local function on_pages(outputs, doc)
  return indexed { floats, family = "dense", doc = doc, params = params, outputs = outputs,
    types = { k_pool = floats, v_pool = "k_pool", pages = indices, lengths = "pages",
      mask = { bool, floats }, window = i64 },
    optional = { "mask" }, keywords = { "sinks" },
    examples = { { q = { 2, 4, 3, 16 }, k_pool = { 7, 2, 4, 16 }, v_pool = { 7, 2, 4, 8 },
      pages = { 2, 5 }, lengths = { 2 }, causal = true } },
    function(q, k_pool, v_pool, pages, lengths, mask, causal, scale, softcap, precision, window,
      sinks)
      if not takes(q, k_pool, mask) then return end
      local cache = paged(k_pool, v_pool, pages)
      local score, sees = scoring(q, cache.dim, mask, scale, softcap), sight(causal, window)
      return table.unpack({ attend(q, cache, score, sees, sinks, lengths) }, 1, #outputs)
    end }
end

attention = on_cache({ "out" }, [[softmax(scale q k^T + mask) v, on [batch, heads, length, dim].
  Several query heads may share a key head, and k and v may be quantized. A bool mask is true where
  attention is allowed, and a row with no such key gives zeros. lengths is each sequence's count of
  keys. causal aligns the last query with the last key, and a query then sees its last window keys.
  scale is 1 / sqrt(dim) if left out. A softcap above 0 turns each score s into softcap
  tanh(s / softcap), before the mask. sinks is a further score for each head, with a value of 0.
  With precision bf16, q, k, v and the softmax weights may be rounded to that.]])

attention_with_lse =
  on_cache({ "out", "lse" }, "attention, and the log of each query's sum of exp(score).")

paged_attention = on_pages({ "out" }, [[attention on a cache in pages. The pools are [pages, heads,
  page_size, dim]. For each sequence, pages lists its own in order, and lengths counts its keys.]])

paged_attention_with_lse =
  on_pages({ "out", "lse" }, "paged_attention, and the log of each query's sum of exp(score).")
