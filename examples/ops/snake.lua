-- Snake, a periodic activation used in audio models (Ziyin, Hartwig and Ueda, 2020).
-- alpha is an operand, so it may be learnt for each channel and broadcast.

snake = op { floats, doc = "x plus the squared sine of alpha x, over alpha.",
  range = { alpha = { 0.01, 10 } },
  function(x, alpha) return x + sqr(sin(alpha * x)) / alpha end }
