-- Conversion between any two dtypes.

cast = op { dtypes, params = { dtype = dtypes }, ulp = 0.5, operator = "cast",
  doc = [[x in another dtype, rounded once to even. Floats become integers by truncating and
    saturating, with NaN to 0; integers wrap; f8e4m3 saturates; bool means "not zero".]],
  function(x, dtype) return primitive.convert(x, dtype) end }
