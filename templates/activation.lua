-- Activations. At the infinities they give their limits.

relu = op { numbers, doc = "x, or 0 if x is negative.", ulp = 0,
  function(x) return maximum(x, 0) end }

leaky_relu = op { floats, doc = "x, or slope times x if x is negative.", params = { slope = 0.01 },
  function(x, slope) return where(gt(x, 0), x, x * slope) end }

elu = op { floats, doc = "x, or alpha times expm1(x) if x is negative.", params = { alpha = 1 },
  function(x, alpha) return where(gt(x, 0), x, alpha * expm1(x)) end }

hardswish = op { floats, doc = "x times clamp(x / 6 + 1/2, 0, 1).",
  function(x) return maximum(x, -3) * (clamp(x + 3, 0, 6) / 6) end }

sigmoid = op { floats, doc = "1 / (1 + exp(-x)).",
  function(x) return 1 / (1 + exp(-x)) end }

silu = op { floats, doc = "x times its sigmoid.",
  function(x) return maximum(x, lowest) * sigmoid(x) end } -- -inf gives 0, not NaN

gelu = op { floats, doc = "x times the normal distribution function of x.",
  function(x) return maximum(x, lowest) * (erfc(-x / sqrt(2)) / 2) end }

gelu_tanh = op { floats, doc = "The tanh approximation to gelu.",
  function(x) return maximum(x, lowest) * sigmoid(math.sqrt(8 / pi) * (x + 0.044715 * x * x * x)) end }

softplus = op { floats, doc = "log(1 + exp(x)).",
  function(x) return maximum(x, 0) + log1p(exp(-abs(x))) end }

mish = op { floats, doc = "x times tanh(softplus(x)).",
  function(x) return maximum(x, lowest) * tanh(softplus(x)) end }

swiglu = op { floats, doc = "silu(gate) times up.",
  function(gate, up) return silu(gate) * up end }

geglu = op { floats, doc = "gelu(gate) times up.",
  function(gate, up) return gelu(gate) * up end }
