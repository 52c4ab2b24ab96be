-- Folds of two factors that are not sums of products. They run on matmul's tiles, each with its own
-- step in place of the multiply-add.

-- An op that folds a function of each row of x with each row of y.
local function between_rows(dtype, doc, fold, term)
  return indexed { dtype, doc = doc, examples = { { x = { 2, 21, 70 }, y = { 37, 70 } } },
    function(x, y)
      local x_batch, rows, length = axes(x, "... rows length")
      local y_batch, columns, y_length = axes(y, "... rows length")
      check(eq(length, y_length), "the rows of x {} and y {} differ in length", x, y)
      return { broadcast(x_batch, y_batch), rows, columns }, function(b, i, j)
        return fold({ length }, function(k) return term(x(b, i, k), y(b, j, k)) end)
      end
    end }
end

squared_distances = between_rows(f32, "The squares of the Euclidean distances between rows.",
  sum_over, function(a, b) return sqr(a - b) end)

chebyshev_distances = between_rows(f32, "The greatest difference between each two rows.",
  max_over, function(a, b) return abs(a - b) end)

hamming_distances = between_rows(u64, "How many bits differ between each two rows.",
  sum_over, function(a, b) return cast(popcount(a ~ b), i32) end)

min_plus = indexed { f32, doc = "The shortest paths along an edge of a and then one of b.",
  examples = { { a = { 19, 45 }, b = { 45, 70 } } },
  function(a, b)
    local starts, stops = axes(a, "starts stops")
    local b_stops, ends = axes(b, "stops ends")
    check(eq(stops, b_stops), "a {} and b {} differ in their inner sizes", a, b)
    return { starts, ends }, function(i, j)
      return min_over({ stops }, function(k) return a(i, k) + b(k, j) end)
    end
  end }
