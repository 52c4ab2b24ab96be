-- A reduction, and a row op with two outputs. Both get `axis` from Wick.

l2_norm = op { f32, bf16, doc = "The length of a row.",
  function(x) return sqrt(sum(x * x)) end }

-- What a transformer does between two layers, in one read of x and of the residual.
add_rms_norm = op { f32, bf16, doc = "x plus residual, and the RMS norm of that.",
  params = { eps = 1e-5 }, outputs = { "total", "normed" },
  examples = { { x = { 512, 768 }, residual = { 512, 768 }, weight = { 768 } } },
  function(x, residual, weight, eps)
    local total = x + residual
    return total, rms_norm(total, weight, eps)
  end }

add_rms_norm_backward = backward(add_rms_norm)
