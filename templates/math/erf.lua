-- The error function.

erf = op { floats, ulp = 3.5,
  function(x) return libm("erf", x) end }

erfc = op { floats, ulp = 3.5,
  function(x) return libm("erfc", x) end }

erfinv = op { floats,
  function(x)
    local size = abs(x)
    local y = sqrt(-log1p(-size * size))
    for _ = 1, 7 do
      local miss = where(lt(size, 0.5), erf(y) - size, (1 - size) - erfc(y))
      y = y - miss * exp(y * y) * (math.sqrt(pi) / 2)
    end
    return copysign(where(eq(size, 1), inf, y), x)
  end }
