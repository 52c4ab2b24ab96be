-- Layers of real models, as their authors would write them.

feed_forward = op { f32, function(x, gain, gate, up, down)
  local h = rms_norm(x, gain)
  return x + linear(swiglu(linear(h, gate), linear(h, up)), down)
end }

projections = op { f32, outputs = { "q", "k" }, function(x, for_q, for_k)
  return linear(x, for_q), linear(x, for_k)
end }

prediction = op { f32, function(x, weight) return argmax(linear(x, weight)) end }

cross_entropy = op { f32, types = { target = i64 }, function(x, weight, target)
  return -gather(log_softmax(linear(x, weight)), target, -1)
end }
cross_entropy_backward = backward(cross_entropy)

scaled = op { f32, function(a, b, scale) return tanh(matmul(a, b) * scale) end }
scaled_backward = backward(scaled)

residual_block = op { f32, function(x, first, second)
  local same = { padding = 1 }
  return x + conv2d(silu(conv2d(x, first, same)), second, same)
end }
residual_block_backward = backward(residual_block)

mixture = op { f32, types = { routes = i32 }, function(x, up, down, routes)
  return indexed_linear(gelu(indexed_linear(x, up, routes)), down, routes)
end }

weighted_mixture = indexed { f32, types = { routes = i64 }, function(x, weight, routes, shares)
  local tokens, inputs = axes(x, "tokens inputs")
  local _, outputs = axes(weight, "experts outputs inputs")
  local _, slots = axes(routes, "tokens slots")
  axes(shares, "tokens slots")
  return { tokens, outputs }, function(t, n)
    return sum_over({ slots }, function(s)
      local function term(k) return x(t, k) * weight(routes(t, s), n, k) end
      return shares(t, s) * sum_over({ inputs }, term)
    end)
  end
end }

adapters = indexed { f32, types = { routes = i64 }, function(x, down, up, routes)
  local tokens, inputs = axes(x, "tokens inputs")
  local _, ranks = axes(down, "adapters ranks inputs")
  local _, outputs = axes(up, "adapters outputs ranks")
  axes(routes, "tokens")
  return { tokens, outputs }, function(t, n)
    return sum_over({ ranks }, function(r)
      local function term(k) return x(t, k) * down(routes(t), r, k) end
      return up(routes(t), n, r) * sum_over({ inputs }, term)
    end)
  end
end }

lstm = indexed { f32, outputs = { "hidden", "cell" }, function(x, h, c, for_x, for_h, bias)
  local rows, inputs = axes(x, "rows inputs")
  local _, width = axes(h, "rows width")
  axes(c, "rows width")
  axes(for_x, "gates inputs")
  axes(for_h, "gates width")
  axes(bias, "gates")
  return { rows, width }, function(t, n)
    local function gate(number)
      local g = number * width + n
      return sum_over({ inputs }, function(k) return x(t, k) * for_x(g, k) end)
        + sum_over({ width }, function(k) return h(t, k) * for_h(g, k) end)
        + bias(g)
    end
    local cell = sigmoid(gate(1)) * c(t, n) + sigmoid(gate(0)) * tanh(gate(2))
    return sigmoid(gate(3)) * tanh(cell), cell
  end
end }

block_scaled = indexed { f32, types = { weight = i8 }, function(x, weight, scales)
  local rows, inputs = axes(x, "rows inputs")
  local outputs = axes(weight, "outputs inputs")
  axes(scales, "outputs blocks")
  return { rows, outputs }, function(t, n)
    return sum_over({ inputs / 32 }, function(block)
      local function term(k) return x(t, block * 32 + k) * cast(weight(n, block * 32 + k), f32) end
      return scales(n, block) * sum_over({ 32 }, term)
    end)
  end
end }

byte_linear = indexed { i8, types = { scale = f32 }, function(x, weight, scale)
  local rows, inputs = axes(x, "rows inputs")
  local outputs = axes(weight, "outputs inputs")
  axes(scale, "outputs")
  return { rows, outputs }, function(t, n)
    local function term(k) return cast(x(t, k), i32) * cast(weight(n, k), i32) end
    return cast(sum_over({ inputs }, term), f32) * scale(n)
  end
end }

local function reflect(i, size) return size - 1 - abs(size - 1 - abs(i)) end

reflected = indexed { f32, function(x, weight)
  local batch, channels, height, width = axes(x, "... channels height width")
  local outputs = axes(weight, "outputs channels three three")
  return { batch, outputs, height, width }, function(b, o, i, j)
    return sum_over({ channels, 3, 3 }, function(c, p, q)
      return x(b, c, reflect(i + p - 1, height), reflect(j + q - 1, width)) * weight(o, c, p, q)
    end)
  end
end }
reflected_backward = backward(reflected)

-- It changes its weight, so no format's own product serves.
any_format = indexed { f32, quantized = { "weight" }, function(x, weight)
  local rows, inputs = axes(x, "rows inputs")
  local outputs = axes(weight, "outputs inputs")
  return { rows, outputs }, function(t, n)
    return sum_over({ inputs }, function(k) return x(t, k) * abs(weight(n, k)) end)
  end
end }

-- GCC 12 once vectorised the loop that fills in this op's four row pointers wrongly.
shares = indexed { f32, function(x, peak, total)
  local rows, columns = axes(x, "rows columns")
  axes(peak, "rows")
  axes(total, "rows")
  return { rows, columns }, function(t, n) return exp(x(t, n) - peak(t)) / total(t) end
end }
