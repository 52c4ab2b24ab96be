-- Convolutions that Wick doesn't have. They run on the same tiles as those that it does.

causal_conv = indexed { floats, params = { dilation = 1, epilogue = epilogue },
  types = { dilation = i64 }, doc = "A convolution in which no output reads a later input.",
  function(x, weight, dilation, epilogue) -- luacheck: no unused args
    local batch, channels, length = axes(x, "... channels length")
    local outputs, inputs, taps = axes(weight, "outputs channels taps")
    check(eq(channels, inputs), "x {} and weight {} differ in their channels", x, weight)
    return { batch, outputs, length }, function(n, o, i)
      return sum_over({ channels, taps }, function(c, k)
        return padded(x, 0)(n, c, i - k * dilation) * weight(o, c, k)
      end)
    end
  end }

causal_depthwise = indexed { floats, doc = "Each channel of [..., time, channels] by its own taps.",
  function(x, weight, bias)
    local batch, length, channels = axes(x, "... length channels")
    local filters, taps = axes(weight, "channels taps")
    check(eq(channels, filters) & eq(channels, axes(bias, "channels")),
      "x {}, weight {} and bias {} differ in their channels", x, weight, bias)
    return { batch, length, channels }, function(n, i, c)
      return bias(c) + sum_over({ taps }, function(k)
        return padded(x, 0)(n, i + k - (taps - 1), c) * weight(c, k)
      end)
    end
  end }

conv3d = indexed { floats, params = { stride = 1 }, types = { stride = i64 },
  doc = "A convolution over three axes, padded by half the kernel.",
  function(x, weight, stride)
    local batch, channels, depth, height, width = axes(x, "... channels depth height width")
    local outputs, inputs, d, h, w = axes(weight, "outputs channels depth height width")
    check(eq(channels, inputs), "x {} and weight {} differ in their channels", x, weight)
    check(gt(stride, 0), "stride is {}, but must be positive", stride)
    local function size(of) return (of + stride - 1) // stride end
    local function place(at, tap, taps) return at * stride + tap - taps // 2 end
    return { batch, outputs, size(depth), size(height), size(width) }, function(n, o, i, j, k)
      return sum_over({ inputs, d, h, w }, function(c, p, q, r)
        return padded(x, 0)(n, c, place(i, p, d), place(j, q, h), place(k, r, w))
          * weight(o, c, p, q, r)
      end)
    end
  end }
