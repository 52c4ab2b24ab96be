-- Hyperbolic functions and their inverses.

sinh = op { floats, ulp = 3.5,
  function(x) return libm("sinh", x) end }

cosh = op { floats, ulp = 3.5,
  function(x) return libm("cosh", x) end }

tanh = op { floats, ulp = 3.5,
  function(x) return libm("tanh", x) end }

asinh = op { floats, ulp = 3.5,
  function(x) return libm("asinh", x) end }

acosh = op { floats, ulp = 3.5,
  function(x) return libm("acosh", x) end }

atanh = op { floats, ulp = 3.5,
  function(x) return libm("atanh", x) end }
