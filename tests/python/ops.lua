-- Ops with each shape of interface that a user's may have.

blend = op { { f32, f64 }, doc = "From a towards b.", params = { weight = 0.5 },
  function(a, b, weight) return a + (b - a) * weight end }

order = op { { f32 }, outputs = { "low", "high" },
  function(a, b) return minimum(a, b), maximum(a, b) end }

-- A name that is a keyword in Python, and a required parameter after an optional one.
shrink = op { { f32 }, params = { lambda = 1, floor = required },
  function(x, lambda, floor) return maximum(x - lambda, floor) end }

-- It shadows a built-in op.
neg = op { { f32 }, function(x) return 1 - x end }
