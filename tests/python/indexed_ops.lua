-- Indexed ops as users might write them, each of which reaches a part that no built-in op does.

-- A subscript that mixes two loops, and a mask made of indices.
skew = indexed { f32, function(x)
  local batch, rows, columns = axes(x, "... rows columns")
  return { batch, rows, columns }, function(b, i, j)
    return where(le(j, i), x(b, i, (i + j) % columns), -inf)
  end
end }

-- Two folds over one window, and a library function with a rare case.
local_angle = indexed { f32, f16, params = { width = 3 }, types = { width = i64 },
  function(x, width)
    local batch, length = axes(x, "... length")
    check(ge(length, width), "x has shape {}, but must have {} columns", x, width)
    return { batch, length - width + 1 }, function(b, i)
      local function at(k) return x(b, i + k) end
      return sin(max_over({ width }, at) - min_over({ width }, at))
    end
  end }

-- Indices from data inside a window, where those out of range are skipped; an optional input.
bag = indexed { f32, types = { index = i32 }, optional = { "weight" },
  function(x, index, weight)
    local _, columns = axes(x, "rows columns")
    local bags, count = axes(index, "... count")
    axes(weight, "count")
    return { bags, columns }, function(b, j)
      return sum_over({ count }, function(k)
        return padded(x, 0)(index(b, k), j) * padded(weight, 1)(k)
      end)
    end
  end }

-- Groups that broadcast together, and a fold of the user's own.
distance = indexed { f64, function(a, b)
  local some, size = axes(a, "... size")
  local others = axes(b, "... size")
  return { broadcast(some, others) }, function(n)
    return fold_over({ size }, 0, maximum, function(k) return abs(a(n, k) - b(n, k)) end)
  end
end }

-- An update whose places are made of its loops alone, and overlap.
overlap_add = indexed { f32, params = { hop = 1 }, types = { hop = i64 },
  function(x, frames, hop)
    local batch = axes(x, "... length")
    local _, count, width = axes(frames, "... count width")
    return updated(x, { batch, count, width }, function(b, i, k)
      return { b, i * hop + k }, frames(b, i, k)
    end, add)
  end }

-- An update with a constant value, and no parallel axis.
histogram = indexed { i32, types = { samples = u8 }, function(counts, samples)
  axes(counts, "bins")
  return updated(counts, { axes(samples, "...") }, function(n) return { samples(n) }, 1 end, add)
end }

reverse = indexed { i16, in_place = "x", function(x)
  local batch, length = axes(x, "... length")
  return { batch, length }, function(b, i) return x(b, length - 1 - i) end
end }
