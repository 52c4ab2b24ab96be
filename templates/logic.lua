-- Operations on bits, and on truth, where anything but zero is true.

bitwise_not = op { integers, bool, doc = "x with every bit flipped.", ulp = 0, operator = "unary ~",
  function(x) return primitive.bnot(x) end }

bitwise_and = op { integers, bool, doc = "The bits set in both a and b.", ulp = 0, operator = "&",
  function(a, b) return primitive.band(a, b) end }

bitwise_or = op { integers, bool, doc = "The bits set in a or b.", ulp = 0, operator = "|",
  function(a, b) return primitive.bor(a, b) end }

bitwise_xor = op { integers, bool, doc = "The bits set in just one of a and b.", ulp = 0,
  operator = "~",
  function(a, b) return primitive.bxor(a, b) end }

shift_left = op { integers, ulp = 0, operator = "<<",
  doc = "a shifted left by b bits; 0 if b is negative or at least the width.",
  function(a, b) return primitive.shl(a, b) end }

shift_right = op { integers, ulp = 0, operator = ">>",
  doc = "a shifted right by b bits, with its sign; 0 or -1 if b is negative or at least the width.",
  function(a, b) return primitive.shr(a, b) end }

popcount = op { integers, doc = "How many of x's bits are set.", ulp = 0,
  function(x) return primitive.popcount(x) end }

clz = op { integers, doc = "How many zeros lead x's bits; the width, for 0.", ulp = 0,
  function(x) return primitive.clz(x) end }

logical_not = op { numbers, bool, doc = "Whether x is zero.", ulp = 0,
  function(x) return ~cast(x, bool) end }

logical_and = op { numbers, bool, doc = "Whether neither a nor b is zero.", ulp = 0,
  function(a, b) return cast(a, bool) & cast(b, bool) end }

logical_or = op { numbers, bool, doc = "Whether a or b is not zero.", ulp = 0,
  function(a, b) return cast(a, bool) | cast(b, bool) end }

logical_xor = op { numbers, bool, doc = "Whether just one of a and b is zero.", ulp = 0,
  function(a, b) return cast(a, bool) ~ cast(b, bool) end }
