-- Reading and updating elements at indices that are data. One out of range is an error.

local index_types = { index = { i32, u32, i64 }, axis = i64 }

index_select = indexed { dtypes, family = "index", ulp = 0,
  doc = "The slices of x along an axis that a list of indices names, as in an embedding lookup.",
  types = index_types, params = { axis = required },
  quantized = { operand = "x", planner = "quantized_select" },
  function(x, index, axis)
    local before, _, after = around(x, axis)
    return { before, axes(index, "count?"), after }, function(b, i, a)
      return x(b, index(i), a)
    end
  end }

-- The axes of an index that has one entry for each element that is read or written.
local function elementwise(index, axis, x, name)
  check(eq(rank(index), rank(x)), "index has shape {} and " .. name .. " has shape {}, "
    .. "but they must have the same rank", index, x)
  around(x, axis)
  return { around(index, axis) }
end

gather = indexed { dtypes, family = "index", ulp = 0,
  doc = "For each element of index, the element of x that it names along an axis.",
  types = index_types, params = { axis = required },
  function(x, index, axis)
    return elementwise(index, axis, x, "x"), function(b, i, a)
      return cropped(x)(b, index(b, i, a), a)
    end
  end }

local function scattered(x, index, src, axis, combine)
  elementwise(index, axis, x, "x")
  return updated(x, elementwise(index, axis, src, "src"), function(b, i, a)
    return { b, index(b, i, a), a }, cropped(src)(b, i, a)
  end, combine)
end

scatter = indexed { dtypes, family = "index", ulp = 0,
  doc = "x, with each element of src stored where index says along an axis. The last one stays.",
  types = index_types, params = { axis = required },
  function(x, index, src, axis) return scattered(x, index, src, axis) end }

scatter_add = indexed { numbers, family = "index",
  doc = "x, with each element of src added where index says along an axis, in order.",
  types = index_types, params = { axis = required },
  function(x, index, src, axis) return scattered(x, index, src, axis, add) end }

index_add = indexed { numbers, family = "index",
  doc = "x, with each slice of src along an axis added to the one that index names, in order.",
  types = index_types, params = { axis = required },
  function(x, index, src, axis)
    local before, _, after = around(x, axis)
    local count, _, slices = axes(index, "count?"), around(src, axis)
    check(eq(rank(src), rank(x)), "src has shape {} and x has shape {}, "
      .. "but they must have the same rank", src, x)
    check(eq(slices, count), "src has shape {}, but must have {} slices on axis {}, one for each "
      .. "index", src, count, axis)
    return updated(x, { before, count, after }, function(b, i, a)
      return { b, index(i), a }, src(b, i, a)
    end, add)
  end }

--- The gradients of rope's cosines and sines, for each pair of x.
local angle_gradients = indexed { floats, params = { interleaved = false },
  outputs = { "cos", "sin" },
  function(grad, x, interleaved)
    local batch, size = axes(x, "... size")
    axes(grad, "... size")
    return { batch, size // 2 }, function(b, pair)
      local i = where(interleaved, 2 * pair, pair)
      local j = where(interleaved, i + 1, i + size // 2)
      return grad(b, i) * x(b, i) + grad(b, j) * x(b, j),
        grad(b, j) * x(b, i) - grad(b, i) * x(b, j)
    end
  end }

rope = indexed { floats, family = "rows", in_place = "x", params = { interleaved = false },
  doc = [[Rotary position embedding: turns each pair of x's last axis by an angle. A pair is
    neighbours if interleaved, and otherwise one from each half.]],
  function(x, cos, sin, interleaved)
    local batch, size = axes(x, "... size")
    local half = size // 2
    check(eq(size % 2, 0), "x has shape {}, but its last axis must be even", x)
    local function angles(factors, name)
      local _, count = axes(factors, "... half?")
      check(eq(count, half) | eq(count, 1),
        name .. " has shape {}, but its last axis must be {}, half of that of x", factors, half)
      return function(b, pair) return factors(b, minimum(pair, count - 1)) end
    end
    local cosines, sines = angles(cos, "cos"), angles(sin, "sin")
    return { batch, size }, function(b, i)
      local is_first = where(interleaved, eq(i & 1, 0), lt(i, half))
      local partner = where(interleaved, i ~ 1, where(is_first, i + half, i - half))
      local pair = where(interleaved, i >> 1, minimum(i, partner))
      local sign = where(is_first, constant(-1, x.dtype), 1)
      return mad(x(b, partner) * sines(b, pair), sign, x(b, i) * cosines(b, pair))
    end
  end,
  derivative = function(grad, x, cos, sin, interleaved)
    return rope(grad, cos, -sin, interleaved), angle_gradients(grad, x, interleaved)
  end }
