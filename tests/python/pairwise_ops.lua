-- Pairwise ops as users might write them, each with a step that the others don't have.

-- An op that folds over the last axis, for each row of x and each row of y.
local function between_rows(dtypes, fold)
  return indexed { dtypes, params = { p = 2 }, types = { p = i64 }, function(x, y, p)
    local x_batch, rows, length = axes(x, "... rows length")
    local y_batch, columns = axes(y, "... rows length")
    return { broadcast(x_batch, y_batch), rows, columns }, function(b, i, j)
      return fold({ length }, function(k) return x(b, i, k), y(b, j, k) end, p)
    end
  end }
end

local function over(fold, term)
  return function(sizes, pair, p)
    return fold(sizes, function(k)
      local a, b = pair(k)
      return term(a, b, p, sizes[1])
    end)
  end
end

squared = between_rows({ f16, f32, f64 }, over(sum_over, function(a, b) return sqr(a - b) end))
chebyshev = between_rows(f32, over(max_over, function(a, b) return abs(a - b) end))
least_sum = between_rows({ f32, i16 }, over(min_over, function(a, b) return a + b end))
greatest_difference = between_rows(f32, over(max_over, function(a, b) return a - b end))

hamming = between_rows({ u8, i16, u64 }, over(sum_over, function(a, b)
  return cast(popcount(a ~ b), i32)
end))

-- Its term is not 0 for the zeros past the depth, and needs a parameter and a size.
shifted = between_rows(f32, over(sum_over, function(a, b, p, length)
  return abs(a - 2 * b + cast(p + length, f32))
end))

-- Its total is of another kind than its factors.
count_below = between_rows(f32, over(sum_over, function(a, b) return cast(lt(a, b), i32) end))

-- Any other order gives another result.
hash = between_rows(u32, function(sizes, pair, p)
  return fold_over(sizes, cast(p, u32), function(total, term) return total * 31 + term end,
    function(k) return sub(pair(k)) end)
end)

-- One operand is both factors, and the result is not symmetric.
lead = indexed { f32, function(x)
  local rows, length = axes(x, "rows length")
  return { rows, rows }, function(i, j)
    return min_over({ length }, function(k) return x(j, k) - x(i, k) end)
  end
end }

-- The window slides backwards along the second operand.
mismatch = indexed { f32, function(patterns, x)
  local count, width = axes(patterns, "count width")
  local length = axes(x, "length")
  return { count, (length - width) // 2 + 1 }, function(n, i)
    return max_over({ width }, function(k) return patterns(n, k) - x(2 * i + width - 1 - k) end)
  end
end }

local function between_images(fold)
  return indexed { u32, function(x, y)
    local rows, height, width = axes(x, "count height width")
    local columns = axes(y, "count height width")
    return { rows, columns }, function(i, j)
      return fold({ height, width }, function(p, q) return x(i, p, q) ~ y(j, p, q) end)
    end
  end }
end

image_sum = between_images(sum_over)
image_hash = between_images(function(sizes, term)
  return fold_over(sizes, 0, function(total, next) return total * 31 + next end, term)
end)

-- Its own epilogue.
nearest = indexed { f32, params = { epilogue = epilogue },
  function(x, y, epilogue) -- luacheck: no unused args
    local rows, length = axes(x, "rows length")
    local columns = axes(y, "rows length")
    return { rows, columns }, function(i, j)
      return min_over({ length }, function(k) return abs(x(i, k) - y(j, k)) end)
    end
  end }
