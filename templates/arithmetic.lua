-- Sums, products and bounds. Integers wrap.

add = op { numbers, doc = "a + b.", ulp = 0.5, operator = "+",
  function(a, b) return primitive.add(a, b) end }

sub = op { numbers, doc = "a - b.", ulp = 0.5, operator = "-",
  function(a, b) return primitive.sub(a, b) end }

mul = op { numbers, doc = "a times b.", ulp = 0.5, operator = "*",
  function(a, b) return primitive.mul(a, b) end }

-- Halves are rounded twice, first to f32.
fma = op { numbers, doc = "a times b, plus c, rounded once.",
  ulp = { f16 = 1, bf16 = 1, f32 = 0.5, f64 = 0.5 },
  function(a, b, c) return a.dtype.is_float and primitive.fma(a, b, c) or a * b + c end }

mad = op { floats, doc = "a times b, plus c: rounded once where the target has FMA.",
  function(a, b, c) return primitive.mad(a, b, c) end }

affine = op { numbers, doc = "x times scale, plus shift: rounded once where the target has FMA.",
  params = { scale = 1, shift = 0 },
  function(x, scale, shift)
    return x.dtype.is_float and mad(x, scale, shift) or fma(x, scale, shift)
  end }

minimum = op { numbers, bool, doc = "The lesser of a and b. NaN wins, and -0 is below +0.", ulp = 0,
  function(a, b) return a.dtype == bool and a & b or primitive.min(a, b) end }

maximum = op { numbers, bool, doc = "The larger of a and b. NaN wins, and +0 is above -0.", ulp = 0,
  function(a, b) return a.dtype == bool and a | b or primitive.max(a, b) end }

clamp = op { numbers, doc = "x held between lo and hi; hi if they cross. NaN wins.", ulp = 0,
  function(x, lo, hi) return minimum(maximum(x, lo), hi) end,
  derivative = function(grad, x, lo, hi)
    local is_low, is_high = lt(x, lo) & lt(lo, hi), gt(x, hi) | lt(hi, lo)
    return where(ge(x, lo) & le(x, hi), grad, 0), where(is_low, grad, 0), where(is_high, grad, 0)
  end }
