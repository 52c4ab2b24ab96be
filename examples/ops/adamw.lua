-- One step of AdamW (Loshchilov and Hutter, 2019) in a single pass over memory.
-- The weights and gradients may be halves; the two moments are kept in f32.
-- Pass the same tensors as inputs and outputs to update them in place.

adamw = op { f16, bf16, f32, doc = "A step of AdamW: the new weights, and the new moments.",
  types = { m = f32, v = f32 },
  params = { step = 1, rate = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, decay = 0.01 },
  outputs = { "new_weight", "new_m", "new_v" },
  range = { v = { 0, inf } },
  function(weight, gradient, m, v, step, rate, beta1, beta2, eps, decay)
    local w, g = cast(weight, f32), cast(gradient, f32)
    m = beta1 * m + (1 - beta1) * g
    v = beta2 * v + (1 - beta2) * g * g
    -- What depends only on parameters is computed once for each call, not for each element.
    local stride = rate / (1 - beta1 ^ step)
    local unbias = rsqrt(1 - beta2 ^ step)
    w = w * (1 - rate * decay) - stride * m / (sqrt(v) * unbias + eps)
    return cast(w, weight.dtype), m, v
  end }
