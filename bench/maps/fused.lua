-- A chain that has no built-in op, compiled as a user's would be.

silu_mul_add = op { { f32 }, doc = "silu(a) times b, plus c.",
  function(a, b, c) return silu(a) * b + c end }

add_relu = op { { f32 }, doc = "A residual block's epilogue.",
  function(x, residual) return relu(x + residual) end }
