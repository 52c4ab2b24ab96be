-- Users' indexed ops, each of which reaches a part of the CUDA kernels that no built-in op does.

-- Two subscripts that are data, and a combination whose order shows.
splat = indexed { f32, types = { row = i32, column = i32 }, function(image, row, column, value)
  local _, _, channels = axes(image, "height width channels")
  local count = axes(row, "count")
  axes(column, "count")
  axes(value, "count channels")
  return updated(image, { count, channels }, function(i, c)
    return { row(i), column(i), c }, value(i, c)
  end, function(old, new) return old * 0.5 + new end)
end }

-- Places that are made of counters alone, and a value that is a fold.
overlap_sums = indexed { f32, params = { hop = 1 }, types = { hop = i64 },
  function(x, frames, hop)
    local batch = axes(x, "... length")
    local _, count, width, depth = axes(frames, "... count width depth")
    return updated(x, { batch, count, width }, function(b, i, k)
      return { b, i * hop + k }, sum_over({ depth }, function(d) return frames(b, i, k, d) end)
    end, add)
  end }

-- A subscript that depends on the element being updated.
advance = indexed { i32, function(states, index, symbols, moves)
  axes(states, "machines")
  axes(symbols, "count")
  axes(moves, "states symbols")
  return updated(states, { axes(index, "count") }, function(i) return { index(i) }, symbols(i) end,
    function(state, symbol) return moves(state, symbol) end)
end }

-- Every kind of division, of indices of either sign, by a divisor of any.
divided = indexed { i64, params = { by = required }, function(x, by)
  local length = axes(x, "length")
  return { length }, function(i)
    local from = (i - 20) * x(i)
    return (from // by) ~ (from % by) << 20 ~ padded(x, 0)((i - 20) / by)
  end
end }
