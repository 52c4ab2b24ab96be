-- A user's op, with a parameter and two outputs.

mix = op { floats, doc = "a plus weight times b, and a minus b.", params = { weight = 2 },
  function(a, b, weight) return a + weight * b, a - b end }

below_top = op { floats, doc = "x less the largest of its row.",
  function(x) return x - max(x) end }

bytes = format { block = 32, layout = { { "d", f32 }, { "qs", i8, 32 } },
  code = function(b, i) return b.qs[i] end, scale = function(b) return b.d end }
