-- Exponentials.

exp = op { floats, ulp = 3.5,
  function(x) return libm("exp", x) end }

exp2 = op { floats, ulp = 3.5,
  function(x) return libm("exp2", x) end }

expm1 = op { floats, ulp = 3.5,
  function(x) return libm("expm1", x) end }
