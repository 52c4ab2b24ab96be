-- Quotients and remainders. An integer divided by 0 gives 0, and the lowest one by -1 gives itself.
local float = require "math/float"

div = op { floats, doc = "a / b.", ulp = 0.5, operator = "/",
  function(a, b) return primitive.div(a, b) end,
  derivative = function(grad, a, b, y)
    local by_b = -(grad / b) * y
    return grad / b, rare(~isfinite(by_b), -float.wide_product({ grad, a }, { b, b }), by_b)
  end }

trunc_div = op { numbers, doc = "a / b, rounded toward zero. Pairs with fmod.",
  function(a, b) return a.dtype.is_float and trunc(a / b) or primitive.quotient(a, b) end }

--- What is left of a size after whole steps, and whether that is right. While the quotient fits the
--- significand, its floor is right or one over, and the rest is exact.
local function left_over(size, step)
  local times = floor(size / step)
  local rest = fma(-times, step, size)
  local fits = lt(times, 2.0 ^ size.dtype.compute.mantissa_bits)
  return where(lt(rest, 0), rest + step, rest), fits
end

--- The same by long division, for a quotient of up to five times as many digits.
local function left_over_at_length(size, step)
  local digits, fits = size.dtype.compute.mantissa_bits - 1, {}
  for place = 4, 0, -1 do
    local wide = step * 2.0 ^ (digits * place)
    local rest
    rest, fits[place] = left_over(size, wide)
    size = where(lt(wide, inf), rest, size)
  end
  return size, fits[4]
end

local function exact_remainder(a, b)
  local rest, fits = left_over(abs(a), abs(b))
  local far_rest, far_fits = left_over_at_length(abs(a), abs(b))
  local unusual = rare(logical_not(far_fits), libm("fmod", a, b), copysign(far_rest, a))
  return rare(~(fits & lt(abs(b), inf)), unusual, copysign(rest, a))
end

--- The gradient of b, where what is left of a is fmod(a, b) and `extra` more of b.
local function by_divisor(grad, a, b, extra)
  local times = round((a - fmod(a, b)) / b)
  return rare(isinf(times), -float.wide_product({ grad, a }, { b }), grad * (extra - times))
end

fmod = op { numbers, doc = "The remainder of trunc_div, which has a's sign.", ulp = 0,
  function(a, b)
    if a.dtype.is_float then return libm("fmod", a, b) end
    return where(eq(b, 0), 0, a - trunc_div(a, b) * b)
  end,
  f32 = exact_remainder, f64 = exact_remainder,
  derivative = function(grad, a, b) return grad, by_divisor(grad, a, b, 0) end }

-- Whether flooring a quotient takes it one below truncating it.
local function floors_lower(rest, b) return ne(rest, 0) & (lt(rest, 0) ~ lt(b, 0)) end

remainder = op { numbers, doc = "The remainder of floor_div, which has b's sign.", ulp = 0.5,
  operator = "%",
  function(a, b)
    local rest = fmod(a, b)
    if not a.dtype.is_signed then return rest end
    local moved = where(floors_lower(rest, b), rest + b, rest)
    return a.dtype.is_float and copysign(moved, b) or moved
  end,
  derivative = function(grad, a, b)
    return grad, by_divisor(grad, a, b, cast(floors_lower(fmod(a, b), b), a.dtype))
  end }

floor_div = op { numbers, doc = "a / b, rounded down. Pairs with remainder.", operator = "//",
  function(a, b)
    if not a.dtype.is_signed then return trunc_div(a, b) end
    local rest = fmod(a, b)
    local down = cast(floors_lower(rest, b), a.dtype)
    if a.dtype.is_integer then return trunc_div(a, b) - down end
    -- floor(a / b) would be one too many when the division rounds up to a whole number.
    local near = (a - rest) / b - down
    local whole = floor(near)
    whole = where(gt(near - whole, 0.5), whole + 1, whole)
    return where(eq(b, 0), a / b, copysign(whole, a / b))
  end,
  derivative = function() return 0, 0 end }
