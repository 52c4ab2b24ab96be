-- Pooling and upsampling, over the last one or two axes. Any axes before those are batch.

local patterns = { "... length", "... height width" }

--- The axes that a window slides along: each one's size, padding and steps, and the outputs on it.
local function sliding(x, count, kernel, stride, padding, dilation, ceil_mode)
  local sizes, before, after = { select(2, axes(x, patterns[count])) }, per_side(padding, count)
  local taps, steps = per_axis(kernel, count), per_axis(stride, count)
  local gaps, slides = dilation and per_axis(dilation, count), {}
  for i, size in ipairs(sizes) do
    local step, gap = where(given(stride), steps[i], taps[i]), gaps and gaps[i] or 1
    check(gt(taps[i], 0), "kernel is {}, but must be positive", kernel)
    check(gt(step, 0), "stride is {}, but must be positive", stride)
    if gaps then check(gt(gap, 0), "dilation is {}, but must be positive", dilation) end
    local span = (taps[i] - 1) * gap + 1
    check(ge(minimum(before[i], after[i]), 0), "padding is {}, but cannot be negative", padding)
    check(lt(maximum(before[i], after[i]), span) & le(before[i] + after[i], span),
      "padding is {}, which is too much for a window that spans {}", padding, span)
    check(gt(size, 0), "x has shape {}, but cannot be pooled along an empty axis", x)
    local room = size + before[i] + after[i] - span + where(ceil_mode, step - 1, 0)
    check(ge(room, 0), "the window spans {}, which is larger than x, of shape {}, with padding {}",
      span, x, padding)
    -- A window that would start in the padding after x is dropped.
    local outputs = minimum(room, size + before[i] - 1) // step + 1
    slides[i] = { size = size, before = before[i], after = after[i], taps = taps[i], step = step,
      gap = gap, outputs = outputs }
  end
  return slides
end

--- The shape of a pool, and a function that folds the window of one output.
local function windows(x, slides, fold, padding)
  local shape, taps = { (axes(x, patterns[#slides])) }, {}
  for i, slide in ipairs(slides) do
    local reachable = (slide.size + slide.before - 1) // slide.gap + 1 -- the rest are all padding
    shape[i + 1], taps[i] = slide.outputs, minimum(slide.taps, reachable)
  end
  return shape, function(batch, ...)
    local outputs = { ... }
    return fold(taps, function(...)
      local indices = { ... }
      for i, slide in ipairs(slides) do
        indices[i] = outputs[i] * slide.step - slide.before + indices[i] * slide.gap
      end
      return padded(x, padding)(batch, table.unpack(indices))
    end)
  end
end

local function max_pool(count)
  return indexed { numbers, family = "conv", ulp = 0,
    doc = ("The greatest element of each %d-D window. NaN wins."):format(count),
    params = { kernel = list(required), stride = list(optional), padding = list(0),
      ceil_mode = false, dilation = list(1) },
    function(x, kernel, stride, padding, ceil_mode, dilation)
      local slides = sliding(x, count, kernel, stride, padding, dilation, ceil_mode)
      return windows(x, slides, max_over, x.dtype.is_float and -inf or lowest)
    end }
end

local function avg_pool(count)
  return indexed { floats, family = "conv",
    doc = ("The mean of each %d-D window."):format(count),
    params = { kernel = list(required), stride = list(optional), padding = list(0),
      ceil_mode = false, count_include_pad = true },
    function(x, kernel, stride, padding, ceil_mode, count_include_pad)
      local slides = sliding(x, count, kernel, stride, padding, nil, ceil_mode)
      local shape, total = windows(x, slides, sum_over, 0)
      return shape, function(batch, ...)
        local divisor = constant(1, x.dtype.compute)
        for i, output in ipairs { ... } do
          local slide = slides[i]
          local first = output * slide.step - slide.before
          local low = where(count_include_pad, first, maximum(first, 0))
          local limit = slide.size + where(count_include_pad, slide.after, 0)
          divisor = divisor * cast(minimum(first + slide.taps, limit) - low, x.dtype.compute)
        end
        return cast(cast(total(batch, ...), x.dtype.compute) / divisor, x.dtype)
      end
    end }
end

max_pool1d, max_pool2d = max_pool(1), max_pool(2)
avg_pool1d, avg_pool2d = avg_pool(1), avg_pool(2)

--- The shape of x at a new size, and its sizes before and after.
local function resized(x, count, size)
  local shape, wanted = { axes(x, patterns[count]) }, per_axis(size, count)
  local sizes = { table.unpack(shape, 2) }
  for i = 1, count do
    check(gt(wanted[i], 0), "size is {}, but must be positive", size)
    check(gt(sizes[i], 0), "x has shape {}, but cannot be resized along an empty axis", x)
    shape[i + 1] = wanted[i]
  end
  return shape, sizes, wanted
end

-- The scale is rounded to f32, as PyTorch's is. That is exact enough only for modest sizes.
local function nearest(index, size, wanted)
  local function scaled(dtype)
    return primitive.chop(cast(index, dtype) * (cast(size, dtype) / cast(wanted, dtype)), i64)
  end
  local is_modest = le(maximum(size, wanted), 1 << 23)
  return minimum(where(is_modest, scaled(f32), scaled(f64)), size - 1)
end

local function upsample_nearest(count)
  return indexed { dtypes, family = "conv", ulp = 0, params = { size = list(required) },
    doc = ("x at a new %d-D size, each element from the nearest at or before it."):format(count),
    function(x, size)
      local shape, sizes, wanted = resized(x, count, size)
      return shape, function(batch, ...)
        local indices = { ... }
        for i, index in ipairs(indices) do
          indices[i] = nearest(index, sizes[i], wanted[i])
        end
        return x(batch, table.unpack(indices))
      end
    end }
end

upsample_nearest1d, upsample_nearest2d = upsample_nearest(1), upsample_nearest(2)

--- The two elements that an output lies between, and how far it is from the first.
local function between(index, size, wanted, align_corners, dtype)
  local inset = where(align_corners, constant(1, i64), 0)
  local scale = cast(size - inset, f64) / cast(maximum(wanted - inset, 1), f64)
  local centre = where(align_corners, constant(0, f64), 0.5)
  local place = primitive.greater((cast(index, f64) + centre) * scale - centre, 0)
  local low = minimum(primitive.chop(place, i64), size - 1)
  return low, minimum(low + 1, size - 1), cast(place - cast(low, f64), dtype)
end

upsample_bilinear2d = indexed { floats, family = "conv",
  doc = "x at a new 2-D size, each element interpolated between the four around it.",
  params = { size = list(required), align_corners = false },
  function(x, size, align_corners)
    local shape, sizes, wanted = resized(x, 2, size)
    local wide = x.dtype.compute
    local function blend(a, b, part) return mad(cast(a, wide), 1 - part, cast(b, wide) * part) end
    return shape, function(n, i, j)
      local top, bottom, down = between(i, sizes[1], wanted[1], align_corners, wide)
      local left, right, across = between(j, sizes[2], wanted[2], align_corners, wide)
      local function row(y) return blend(x(n, y, left), x(n, y, right), across) end
      return cast(blend(row(top), row(bottom), down), x.dtype)
    end
  end }
