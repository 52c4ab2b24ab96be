-- Circular functions.

sin = op { floats, ulp = 3.5,
  function(x) return libm("sin", x) end }

cos = op { floats, ulp = 3.5,
  function(x) return libm("cos", x) end }

tan = op { floats, ulp = 3.5,
  function(x) return libm("tan", x) end }
