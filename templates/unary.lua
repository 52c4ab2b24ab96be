-- Signs, squares, roots and rounding.

neg = op { numbers, doc = "-x.", ulp = 0, operator = "unary -",
  function(x) return primitive.neg(x) end }

abs = op { numbers, doc = "The size of x. The lowest signed integer stays as it is.", ulp = 0,
  function(x) return primitive.abs(x) end }

sign = op { numbers, doc = "-1, 0 or 1, as x is negative, zero or positive; or NaN.", ulp = 0,
  function(x)
    if x.dtype.is_float then return where(gt(x, 0), 1, where(lt(x, 0), -1, abs(x))) end
    return x.dtype.is_signed and clamp(x, -1, 1) or minimum(x, 1)
  end,
  derivative = function() return 0 end }

local function merge_sign(a, b)
  local word = a.dtype == f64 and u64 or u32
  local sign_bit = 1 << word.bits - 1
  return bitcast(bitcast(abs(a), word) | bitcast(b, word) & sign_bit, a.dtype)
end

copysign = op { floats, doc = "The size of a with the sign of b.", ulp = 0,
  function(a, b)
    local is_negative = lt(bitcast(b, b.dtype == f64 and i64 or i32), 0)
    return where(is_negative, -abs(a), abs(a))
  end,
  f32 = merge_sign, f64 = merge_sign }

sqr = op { numbers, doc = "x times x.", ulp = 0.5,
  function(x) return x * x end }

sqrt = op { floats, doc = "The square root of x.", ulp = 0.5,
  function(x) return primitive.sqrt(x) end }

rsqrt = op { floats, doc = "1 over the square root of x.", ulp = 1.5,
  function(x) return 1 / sqrt(x) end,
  derivative = function(grad, x, y) return grad * (y * -0.5) / x end }

recip = op { floats, doc = "1 / x.", ulp = 0.5,
  function(x) return 1 / x end,
  derivative = function(grad, _, y) return -grad * y * y end }

floor = op { numbers, doc = "x rounded down to a whole number.", ulp = 0,
  function(x) return x.dtype.is_float and primitive.floor(x) or x end }

ceil = op { numbers, doc = "x rounded up to a whole number.", ulp = 0,
  function(x) return x.dtype.is_float and primitive.ceil(x) or x end }

round = op { numbers, doc = "The whole number nearest x; the even one in a tie.", ulp = 0,
  function(x) return x.dtype.is_float and primitive.round(x) or x end }

trunc = op { numbers, doc = "x rounded toward zero, to a whole number.", ulp = 0,
  function(x) return x.dtype.is_float and primitive.trunc(x) or x end }
