-- Inverse circular functions.

asin = op { floats, ulp = 3.5,
  function(x) return libm("asin", x) end }

acos = op { floats, ulp = 3.5,
  function(x) return libm("acos", x) end }

atan = op { floats, ulp = 3.5,
  function(x) return libm("atan", x) end }

atan2 = op { floats, ulp = 3.5,
  function(a, b) return libm("atan2", a, b) end }
