-- Ops whose Lua numbers, indices and windows are easy to get wrong.

literal_casts = op { f32, function(x)
  local zero = cast(x, i64) * 0
  return zero + cast(123456789, i64), zero + cast(where(gt(x, 0), (1 << 60) + 1, 0), i64),
    zero + cast(add(16777216, 1), i64), cast(zero, u64) + cast(0xffffffffffffffff, u64),
    cast(zero, i32) + cast(2.99999999999, i32), cast(zero, f16) + cast(1 + 2 ^ -11 + 2 ^ -30, f16),
    x * bitcast(0x3fc00000, f32), where(lt(16777216, 16777217), x, 0)
end }

beside_f64 = op { f32, f16, i32, function(x)
  local one, is_positive = cast(x, f64) * 0 + 1, gt(x, 0)
  return one * cast(0.1, f64), one * where(is_positive, 0.1, 0.2), one * sqrt(2),
    one * cast(rare(is_positive, 0.1, 0.2) * 3, f64), one * libm("exp", 0.1),
    one * where(is_positive, where(gt(x, 5), 0.1, 0.3), 1e300), one * polynomial(0.5, { 0.1, 0.2 })
end }

beside_i32 = op { u8, function(x)
  local is_set = gt(x, 0)
  return cast(x, i32) + where(is_set, 300, -1), cast(where(is_set, 200, 0) + 100, i32),
    cast(x, f32) / cast(highest, f32)
end }

local times = op { f32, params = { by = 0.3 }, function(x, by) return cast(x, f64) * by end }

scaled_in_f64 = op { f32, params = { scale = 0.1 }, function(x, scale)
  return cast(x, f64) * (1 - scale), x * scale, times(x), times(x, scale)
end }

scaled_in_f64_backward = backward(scaled_in_f64)

total_in_f64 = op { f32, params = { scale = 0.1 }, function(x, scale)
  return sum(cast(x, f64) * scale), cast(sum(where(gt(x, 0), 0.1, 0)), f64)
end }

extremes = op { f16, bf16, f32, function(x)
  return clamp(x * x, lowest, highest), maximum(-x * x, -highest),
    clamp(cast(x, f16), -highest, highest)
end }

hashed = op { u64, function(x)
  return x * 0x9e3779b97f4a7c15 + -1 & ~7, minimum(x, 0xfffffffffffffff0), lt(x, 1 << 63)
end }

column_squares = op { f32, function(x)
  return x + cast(column() * column(), f32), column(), cast(row_length() - 1 - column(), f32)
end }

rare_cases = op { f32, f16, f64, i32, params = { limit = 5 }, function(x, limit)
  local inner = rare(gt(x, 20), x * x, x + limit)
  return rare(gt(x, limit), inner, x), rare(gt(limit, 3), -x, 2)
end }

rare_total = op { f32, function(x)
  local y = rare(gt(x, 5), x * x, x)
  local total = fold(y, 0, function(a, b) return rare(gt(b, 100), b + a, a + b) end)
  return rare(gt(total, 0), y / total, y), cumsum(y)
end }

rare_squares = op { f32, function(x) return rare(gt(x, 5), x * x, x) end }
rare_squares_backward = backward(rare_squares)

rare_window = indexed { f32, function(x)
  local batch, length = axes(x, "... length")
  return { batch, length }, function(b, i)
    return sum_over({ 2 }, function(k)
      local y = x(b, rare(eq(i + k, length), 0, i + k))
      return rare(gt(y, 5), y * y, y)
    end)
  end
end }

first_half = indexed { f32, function(x)
  return { axes(x, "length") / 2 + 1 }, function(i) return x(i) end
end }

every_nth = indexed { f32, params = { step = required }, types = { step = i64 }, function(x, step)
  return { axes(x, "length") }, function(i) return padded(x, 0)(i * step) end
end }

fourths = indexed { f32, types = { index = i32 }, function(x, index)
  axes(x, "length")
  return { axes(index, "count") }, function(i) return x(index(i) * 4 + 1) end
end }

shuffled = indexed { f32, function(x)
  local length = axes(x, "length")
  return { length }, function(i) return x((i * 0x7fffffffffffffff >> 7 ~ i ^ 5) % length) end
end }

-- Windows that may be far longer than x: backward, forward or still, as `step` says.
local function sliding(fold, term)
  return indexed { f32, params = { width = required, step = -1, start = 0 },
    types = { width = i64, step = i64, start = i64 },
    function(x, width, step, start)
      local batch, length = axes(x, "... length")
      return { batch, length }, function(b, i)
        return fold({ width }, function(k) return term(x, b, i + start + k * step) end)
      end
    end }
end

window_squares = sliding(sum_over, function(x, ...) return sqr(padded(x, 0)(...)) / 2 end)
window_least = sliding(min_over, function(x, ...) return padded(x, 3)(...) + 1 end)
window_total = sliding(sum_over, function(x, ...) return padded(x, 3)(...) end)
