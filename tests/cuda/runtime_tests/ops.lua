-- A user's op, with a parameter and two outputs.

mix = op { floats, doc = "a plus weight times b, and a minus b.", params = { weight = 2 },
  function(a, b, weight) return a + weight * b, a - b end }
