-- Reductions: one result for each row, where a row is all the elements along the chosen axes.
local folds = require "folds"

local lowest, highest = primitive.lowest, primitive.highest -- halves are carried in f32

sum = op { numbers, bool, doc = "The total of x. Integers give i64, or u64 if unsigned.",
  function(x) return fold(folds.widened(x), 0, add) end }

prod = op { numbers, bool, doc = "The product of x. Integers give i64, or u64 if unsigned.",
  function(x) return fold(folds.widened(x), 1, mul) end,
  derivative = function(grad, x)
    local is_zero = eq(x, 0)
    local zeros, others = sum(cast(is_zero, x.dtype)), prod(where(is_zero, 1, x))
    return where(gt(zeros, cast(is_zero, x.dtype)), 0, grad * (others / where(is_zero, 1, x)))
  end }

mean = op { floats, doc = "The total of x over its count.",
  function(x) return sum(x) / row_length(x.dtype) end }

var = op { floats, params = { correction = 0 },
  doc = "The squares of x about its mean, totalled, over its count less correction.",
  function(x, correction)
    local _, squares = folds.centred(x)
    return squares / maximum(row_length(x.dtype) - correction, 0)
  end }

--- The elements that equal the result share its gradient evenly.
local function among_ties(grad, x, y)
  local is_tied = eq(x, y) | isnan(x)
  return where(is_tied, grad / sum(cast(is_tied, x.dtype)), 0)
end

max = op { numbers, bool, doc = "The largest of x. NaN wins.", ulp = 0, needs_elements = true,
  function(x) return folds.extreme(fold, x, true) end,
  derivative = among_ties }

min = op { numbers, bool, doc = "The least of x. NaN wins.", ulp = 0, needs_elements = true,
  function(x) return folds.extreme(fold, x, false) end,
  derivative = among_ties }

--- The column of the first NaN, or else of the first element that no other beats.
local function locate(x, worst, ties_or_loses)
  local function holds(a, b) return ties_or_loses(b, a) | isnan(a) end
  local function choose(stays, a, at_a, b, at_b)
    return where(stays, a, b), where(stays, at_a, at_b)
  end
  local _, at = fold({ x, column() }, { worst, 0 },
    function(a, at_a, b, at_b)
      return choose(holds(a, b) & (~holds(b, a) | le(at_a, at_b)), a, at_a, b, at_b)
    end,
    function(a, at_a, b, at_b) return choose(holds(a, b), a, at_a, b, at_b) end)
  return cast(at, i64)
end

argmax = op { numbers, bool, needs_elements = true,
  doc = "The index of the first NaN in x, or else of the first of its largest elements.",
  function(x) return locate(folds.number(x), folds.bottom(x), le) end }

argmin = op { numbers, bool, needs_elements = true,
  doc = "The index of the first NaN in x, or else of the first of its least elements.",
  function(x) return locate(folds.number(x), folds.top(x), ge) end }

--- Integers whose bits are all clear just where x is zero, and which fill a vector as x does.
local function truth(x)
  if not x.dtype.is_float then return folds.number(x) end
  return bitcast(x, x.dtype == f64 and u64 or u32) << 1
end

any = op { numbers, bool, doc = "Whether some element of x is not zero.",
  function(x) return ne(fold(truth(x), 0, bitwise_or), 0) end }

all = op { numbers, bool, doc = "Whether no element of x is zero.",
  function(x)
    local bits = truth(x)
    return eq(fold(where(eq(bits, 0), constant(1, bits.dtype), 0), 0, bitwise_or), 0)
  end }

logsumexp = op { floats, doc = "log(sum(exp(x))), without overflow.",
  function(x)
    local shift = clamp(folds.peak(x), lowest, highest) -- an infinite one would leave NaN
    local total = sum(folds.exp_below(minimum(x - shift, 0)))
    return where(eq(folds.peak(x), inf) & ~isnan(total), inf, log(total) + shift)
  end,
  derivative = function(grad, x) return grad * softmax(x) end }
