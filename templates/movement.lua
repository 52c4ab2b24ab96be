-- Ops that move elements without computing on them.

copy = op { dtypes, doc = "x, in the output's layout.", ulp = 0,
  function(x) return x end }

fill = op { dtypes, doc = "The same value in every element.", ulp = 0.5,
  params = { value = required },
  function(value) return value end }

where = op { dtypes, doc = "a where cond is true, and b elsewhere.", ulp = 0,
  types = { cond = bool },
  function(cond, a, b) return primitive.select(cond, a, b) end }
