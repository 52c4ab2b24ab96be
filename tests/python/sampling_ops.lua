-- Indexed ops whose vectors are shuffled, gathered, or run along a window.

local function reflect(i, n) return n - 1 - abs(n - 1 - abs(i)) end

reflect_pad = indexed { u8, f16, f32, f64, params = { pad = 1 }, types = { pad = i64 },
  function(x, pad)
    local batch, height, width = axes(x, "... height width")
    check(ge(pad, 0) & lt(pad, height) & lt(pad, width), "pad {} is too large for {}", pad, x)
    return { batch, height + 2 * pad, width + 2 * pad }, function(b, i, j)
      return x(b, reflect(i - pad, height), reflect(j - pad, width))
    end
  end }

-- Each vector of a row is the last one moved on, for some ratios. A negative one runs backwards.
resample = indexed { u8, f16, f32, f64, params = { times = 1, over = 2 },
  types = { times = i64, over = i64 },
  function(x, gains, times, over)
    local rows, length = axes(x, "rows length")
    local _, count = axes(gains, "rows count")
    check(eq(axes(gains, "rows count"), rows), "x {} and gains {} differ", x, gains)
    check(gt(length, 0) & gt(over, 0), "x {} is empty, or over {} isn't positive", x, over)
    return { rows, count }, function(r, i) return x(r, i * times // over % length) * gains(r, i) end
  end }

-- A separable window, whose padding is no identity.
erode = indexed { u8, f16, f32, i64, params = { tall = 3, wide = 3 },
  types = { tall = i64, wide = i64 },
  function(x, tall, wide)
    local batch, height, width = axes(x, "... height width")
    return { batch, height, width }, function(b, i, j)
      return min_over({ tall, wide }, function(p, q)
        return padded(x, 40)(b, i + p - 1, j + q - 1)
      end)
    end
  end }

-- Neighbours along the last axis, which one gather may take together.
grid_sample = indexed { f16, f32, f64, range = { grid = { -1.2, 1.2 } },
  examples = { { x = { 2, 11, 6, 9 }, grid = { 2, 5, 7, 2 } } },
  function(x, grid)
    local images, channels, height, width = axes(x, "images channels height width")
    local count, rows, columns, two = axes(grid, "images rows columns two")
    check(eq(two, 2) & eq(count, images), "grid {} is not [images, rows, columns, 2]", grid)
    local wide = x.dtype.compute
    local function place(coordinate, size)
      local at = ((cast(coordinate, wide) + 1) * cast(size, wide) - 1) / 2
      return cast(floor(at), i64), at - floor(at)
    end
    return { images, channels, rows, columns }, function(n, c, i, j)
      local left, across = place(grid(n, i, j, 0), width)
      local top, down = place(grid(n, i, j, 1), height)
      local function line(y)
        local function at(column) return cast(padded(x, 0)(n, c, y, column), wide) end
        return at(left) * (1 - across) + at(left + 1) * across
      end
      return cast(line(top) * (1 - down) + line(top + 1) * down, x.dtype)
    end
  end }

-- Two elements that are neighbours only for some data, and that must be in range.
difference = indexed { i8, i16, i32, types = { first = i32, second = i32 },
  function(x, first, second)
    local rows = axes(x, "rows length")
    local count = axes(first, "count")
    check(eq(axes(second, "count"), count), "first {} and second {} differ", first, second)
    return { rows, count }, function(r, i) return x(r, first(i)) - x(r, second(i)) end
  end }

-- A window that starts where data says, and may be longer than its axis.
span_max = indexed { f32, params = { width = 3 }, types = { starts = i64, width = i64 },
  function(x, starts, width)
    local rows = axes(x, "rows length")
    local _, count = axes(starts, "rows count")
    return { rows, count }, function(r, i)
      return max_over({ width }, function(k) return padded(x, -9)(r, starts(r, i) + k) end)
    end
  end }

-- Folds along adjacent elements: of each kind, in a window of two loops.
summary = indexed { i8, i16, f16, f32, i64, f64, params = { skip = 0 }, types = { skip = i64 },
  function(x, skip)
    local batch, height, width = axes(x, "... height width")
    return { batch, 3 }, function(b, which)
      local function of(fold)
        return fold({ height, width }, function(i, j) return x(b, i, j + skip) end)
      end
      return where(eq(which, 0), of(sum_over), where(eq(which, 1), of(max_over), of(min_over)))
    end
  end }

-- A term that needs its tap's number, and an element that is the same for every tap.
first_above = indexed { f32, function(x, limits)
  local rows, length = axes(x, "rows length")
  check(eq(axes(limits, "rows"), rows), "x {} and limits {} differ", x, limits)
  return { rows }, function(r)
    return min_over({ length }, function(k) return where(gt(x(r, k), limits(r)), k, length) end)
  end
end }
