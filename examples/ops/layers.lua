-- Layers of a network, each as one op. Wick cuts them at their sums, which run on matmul's tiles.

-- The sizes of x times the transpose of weight.
local function sizes(x, weight)
  local batch, inputs = axes(x, "... inputs")
  local outputs, depth = axes(weight, "outputs inputs")
  check(eq(inputs, depth), "x {} and weight {} differ in their inputs", x, weight)
  return batch, outputs, inputs
end

-- Written with indices: anything may come before or after a sum, and there may be several.

scaled_linear = indexed { f32, params = { scale = 2 }, doc = "A linear layer, times a number.",
  examples = { { x = { 9, 40 }, weight = { 35, 40 } } },
  function(x, weight, scale)
    local batch, outputs, inputs = sizes(x, weight)
    return { batch, outputs }, function(b, n)
      return scale * sum_over({ inputs }, function(k) return x(b, k) * weight(n, k) end)
    end
  end }

gated_linear = indexed { f32, doc = "SwiGLU of two linear layers.",
  examples = { { x = { 9, 40 }, gate = { 35, 40 }, up = { 35, 40 } } },
  function(x, gate, up)
    local batch, outputs, inputs = sizes(x, gate)
    local _, up_outputs = sizes(x, up)
    check(eq(outputs, up_outputs), "gate {} and up {} differ in their outputs", gate, up)
    return { batch, outputs }, function(b, n)
      local function times(weight)
        return sum_over({ inputs }, function(k) return x(b, k) * weight(n, k) end)
      end
      return swiglu(times(gate), times(up))
    end
  end }

-- Written by calling other ops.

adapted_linear = op { f32, params = { scale = 2 }, doc = "A linear layer with a low-rank adapter.",
  examples = { { x = { 9, 40 }, weight = { 35, 40 }, down = { 4, 40 }, up = { 35, 4 } } },
  function(x, weight, down, up, scale)
    return linear(x, weight) + scale * linear(linear(x, down), up)
  end }

normed_gated_linear = op { f32, doc = "The first half of a Llama's feed-forward block.",
  examples = { { x = { 9, 40 }, weight = { 40 }, gate = { 35, 40 }, up = { 35, 40 } } },
  function(x, weight, gate, up)
    local h = rms_norm(x, weight)
    return swiglu(linear(h, gate), linear(h, up))
  end }

softmax_linear = op { f32, doc = "A classifier's probabilities.",
  examples = { { x = { 9, 40 }, weight = { 35, 40 } } },
  function(x, weight) return softmax(linear(x, weight)) end }
