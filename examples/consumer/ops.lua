-- This project's own op.

softcap = op { floats, doc = "x, squeezed smoothly into the range from -cap to cap.",
  params = { cap = 30.0 },
  function(x, cap) return cap * tanh(x / cap) end }
