-- Scans: each element's result takes in the row up to and including it.
local folds = require "folds"

cumsum = op { numbers, bool, doc = "The running total of x. Integers give i64, or u64 if unsigned.",
  function(x) return scan(folds.widened(x), 0, add) end }

cumprod = op { numbers, bool,
  doc = "The running product of x. Integers give i64, or u64 if unsigned.",
  function(x) return scan(folds.widened(x), 1, mul) end }

cummax = op { numbers, bool, doc = "The largest of x so far. NaN wins.", ulp = 0,
  function(x) return folds.extreme(scan, x, true) end }

cummin = op { numbers, bool, doc = "The least of x so far. NaN wins.", ulp = 0,
  function(x) return folds.extreme(scan, x, false) end }
