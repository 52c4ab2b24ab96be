-- Convolutions. Each is a sum of products with affine indices, which is what puts it on tiles.

local IMAGE_AXES = { "length", "height width" }

--- The dtypes of x, the weight and the bias.
local signatures = {}
for _, t in ipairs(floats) do
  table.insert(signatures, { t, t, t })
end
for _, half in ipairs { f16, bf16 } do
  table.insert(signatures, { f32, half, f32 })
  table.insert(signatures, { f32, half, half })
end
for _, x in ipairs { u8, i8 } do
  table.insert(signatures, { x, u8, i32 })
  table.insert(signatures, { x, i8, i32 })
end

--- What a convolution knows of each axis of its image.
local function windows(rank, sizes, weight, taps, stride, padding, dilation)
  local strides, dilations = per_axis(stride, rank), per_axis(dilation, rank)
  local before, after = per_side(padding, rank)
  local list = {}
  for i = 1, rank do
    check(gt(strides[i], 0), "stride is {}, but must be positive", stride)
    check(gt(dilations[i], 0), "dilation is {}, but must be positive", dilation)
    check(ge(minimum(before[i], after[i]), 0), "padding is {}, but cannot be negative", padding)
    check(gt(taps[i], 0), "weight has shape {}, with no taps", weight)
    list[i] = { size = sizes[i], stride = strides[i], dilation = dilations[i], before = before[i],
      padding = before[i] + after[i], reach = dilations[i] * (taps[i] - 1) + 1 }
  end
  return list
end

local function split(first, second, ...) return first, second, { ... } end

--- With an `output_padding` it is transposed: each input then feeds the outputs that would read it.
local function convolve(rank, x, weight, bias, stride, padding, dilation, groups, output_padding)
  local batch, channels, sizes = split(axes(x, "... channels " .. IMAGE_AXES[rank]))
  local first, second, taps = split(axes(weight, "filters channels " .. IMAGE_AXES[rank]))
  local image = windows(rank, sizes, weight, taps, stride, padding, dilation)
  check(gt(groups, 0), "groups is {}, but must be positive", groups)
  check(eq(first % groups, 0), "groups is {}, which does not divide the first axis of weight, {}",
    groups, weight)
  local inputs, outputs = second, first // groups -- of a group
  if output_padding then inputs, outputs = outputs, inputs end
  check(eq(channels, inputs * groups), "x has shape {}, but weight {} needs {} channels", x, weight,
    inputs * groups)
  check(~given(bias) | eq(axes(bias, "outputs"), outputs * groups),
    "bias has shape {}, but weight {} gives {} channels", bias, weight, outputs * groups)

  local shape = { batch, outputs * groups }
  local extras = output_padding and per_axis(output_padding, rank)
  for i, w in ipairs(image) do
    if extras then
      check(ge(extras[i], 0) & lt(extras[i], maximum(w.stride, w.dilation)),
        "output_padding is {}, but must be from 0 to below the stride or the dilation",
        output_padding)
      shape[i + 2] = (w.size - 1) * w.stride + w.reach + extras[i] - w.padding
      check(gt(shape[i + 2], 0), "padding {} leaves nothing of x {} and weight {}",
        padding, x, weight)
    else
      check(le(w.reach, w.size + w.padding),
        "weight {} with dilation {} is larger than x {} with padding {}",
        weight, dilation, x, padding)
      shape[i + 2] = (w.size + w.padding - w.reach) // w.stride + 1
    end
  end

  local result = bias.dtype == i32 and i32 or x.dtype
  return shape, function(n, o, ...)
    local at = { ... }
    local sum = sum_over({ inputs, table.unpack(taps) }, function(c, ...)
      local channel, from = o // outputs * inputs + c, {}
      for i, tap in ipairs { ... } do
        local w = image[i]
        from[i] = extras and (at[i] + w.before - tap * w.dilation) / w.stride
          or at[i] * w.stride + tap * w.dilation - w.before
      end
      local factor = extras and weight(channel, o % outputs, ...) or weight(o, c, ...)
      return cast(padded(x, 0)(n, channel, table.unpack(from)), result) * cast(factor, result)
    end)
    return sum + cast(padded(bias, 0)(o), result)
  end
end

--- Declares one. The planner reads `winograd`, `epilogue` and `precision` for itself.
local function convolution(doc, params, definition)
  params.stride, params.padding, params.dilation = list(1), list(0), list(1)
  params.groups, params.epilogue, params.precision = 1, epilogue, precision
  return indexed { floats, u8, i8, family = "conv", doc = doc, params = params,
    optional = { "bias" }, types = { groups = i64, winograd = params.winograd and i64 },
    signatures = signatures, definition }
end

-- luacheck: no unused args
conv1d = convolution("Slides filters [outputs, channels / groups, taps] along x.", {},
  function(x, weight, bias, stride, padding, dilation, groups, epilogue, precision)
    return convolve(1, x, weight, bias, stride, padding, dilation, groups)
  end)

conv2d = convolution("Slides filters [outputs, channels / groups, height, width] over x.",
  { winograd = 1 },
  function(x, weight, bias, stride, padding, dilation, groups, winograd, epilogue, precision)
    return convolve(2, x, weight, bias, stride, padding, dilation, groups)
  end)

conv_transpose1d = convolution(
  "The transpose of conv1d, with filters [channels, outputs / groups, taps].",
  { output_padding = list(0) },
  function(x, weight, bias, stride, padding, dilation, groups, output_padding, epilogue, precision)
    return convolve(1, x, weight, bias, stride, padding, dilation, groups, output_padding)
  end)

conv_transpose2d = convolution(
  "The transpose of conv2d, with filters [channels, outputs / groups, height, width].",
  { output_padding = list(0), winograd = 1 },
  function(x, weight, bias, stride, padding, dilation, groups, output_padding, winograd, epilogue,
    precision)
    return convolve(2, x, weight, bias, stride, padding, dilation, groups, output_padding)
  end)
