-- Logarithms.

log = op { floats, ulp = 3.5,
  function(x) return libm("log", x) end }

log2 = op { floats, ulp = 3.5,
  function(x) return libm("log2", x) end }

log10 = op { floats, ulp = 3.5,
  function(x) return libm("log10", x) end }

log1p = op { floats, ulp = 3.5,
  function(x) return libm("log1p", x) end }
