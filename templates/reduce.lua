-- Reductions: one result for each row, where a row is all the elements along the chosen axes.
local float = require "math/float"
local folds = require "folds"

local highest = primitive.highest -- halves are carried in f32

sum = op { numbers, bool, doc = "The total of x. Integers give i64, or u64 if unsigned.",
  function(x) return fold(folds.widened(x), 0, add) end }

--- grad times the product of all but this one of some factors that are not zero, with the
--- exponents totalled apart.
local function times_the_rest(grad, factors)
  local is_infinite = isinf(factors)
  local finite = where(is_infinite, sign(factors), factors)
  local near, power = fold({ float.split(finite) }, { 1, 0 }, function(a, a_power, b, b_power)
    local product, carry = float.split(a * b)
    return product, a_power + b_power + carry
  end)
  local own = cast(is_infinite, factors.dtype)
  return float.wide_product({ grad, near }, { finite }, where(gt(sum(own), own), inf, power))
end

prod = op { numbers, bool, doc = "The product of x. Integers give i64, or u64 if unsigned.",
  function(x) return fold(folds.widened(x), 1, mul) end,
  derivative = function(grad, x)
    local is_zero = eq(x, 0)
    local factors = where(is_zero, 1, x)
    local whole = prod(factors)
    local is_odd = folds.is_vast(whole) | folds.is_vast(1 / whole)
    local usual = grad * (whole / factors)
    usual = rare(isinf(usual), float.wide_product({ grad, whole }, { factors }), usual)
    local rest = rare(is_odd, times_the_rest(grad, factors), usual)
    return where(gt(sum(cast(is_zero, x.dtype)), cast(is_zero, x.dtype)), 0, rest)
  end }

-- Where the total overflows, it is taken again of smaller terms. Rounding must not overflow either.
local function tuned_mean(x)
  if x.dtype == f16 then return folds.average(x) end
  local usual, small = folds.average(x), folds.average(x * 2 ^ -64)
  local limit = where(isfinite(small), highest, abs(small))
  return rare(~isfinite(usual), clamp(small * 2 ^ 64, -limit, limit), usual)
end

mean = op { floats, doc = "The total of x over its count.",
  folds.average, f32 = tuned_mean, f64 = tuned_mean }

--- x less its mean, and the total of the squares of that, in a unit that keeps them finite.
local function centred_in_range(x)
  local held, root = folds.rescaled(x, ~isfinite((select(2, folds.centred(x)))))
  local centred, squares = folds.centred(held)
  return centred, squares, 1 / (root * root)
end

local function freedom(x, correction) return maximum(row_length(x.dtype) - correction, 0) end

var = op { floats, params = { correction = 0 },
  doc = "The squares of x about its mean, totalled, over its count less correction.",
  function(x, correction)
    local _, squares, unit = centred_in_range(x)
    return squares / freedom(x, correction) * unit * unit
  end,
  derivative = function(grad, x, correction)
    local centred, _, unit = centred_in_range(x)
    return grad * (centred * (2 / freedom(x, correction))) * unit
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
    local shift = minimum(folds.peak(x), highest) -- an infinite one would leave NaN
    local total = sum(folds.exp_below(minimum(x - shift, 0)))
    return where(eq(folds.peak(x), inf) & ~isnan(total), inf, log(total) + shift)
  end,
  derivative = function(grad, x)
    local lifted = folds.exp_below(where(eq(x, folds.peak(x)), 0, x - folds.peak(x)))
    return grad * (lifted * folds.share(lifted))
  end }
