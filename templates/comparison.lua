-- Comparisons. NaN is unequal to everything, and false is below true.

local function number(x) return x.dtype == bool and cast(x, u8) or x end

eq = op { numbers, bool, doc = "Whether a equals b.", ulp = 0,
  function(a, b) return primitive.eq(number(a), number(b)) end }

ne = op { numbers, bool, doc = "Whether a differs from b.", ulp = 0,
  function(a, b) return primitive.ne(number(a), number(b)) end }

lt = op { numbers, bool, doc = "Whether a is less than b.", ulp = 0,
  function(a, b) return primitive.lt(number(a), number(b)) end }

le = op { numbers, bool, doc = "Whether a is at most b.", ulp = 0,
  function(a, b) return primitive.le(number(a), number(b)) end }

gt = op { numbers, bool, doc = "Whether a is greater than b.", ulp = 0,
  function(a, b) return lt(b, a) end }

ge = op { numbers, bool, doc = "Whether a is at least b.", ulp = 0,
  function(a, b) return le(b, a) end }

isnan = op { numbers, bool, doc = "Whether x is NaN.", ulp = 0,
  function(x) return ne(x, x) end }

isinf = op { numbers, bool, doc = "Whether x is infinite.", ulp = 0,
  function(x) return x.dtype.is_float and eq(abs(x), inf) or constant(0, bool) end }

isfinite = op { numbers, bool, doc = "Whether x is neither infinite nor NaN.", ulp = 0,
  function(x) return x.dtype.is_float and lt(abs(x), inf) or constant(1, bool) end }
