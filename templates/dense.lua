-- Matrix products. Other templates inline these, and `backward` differentiates them. A direct call
-- of matmul or linear goes straight to a planner of its own, which is quicker for tiny products.

local halves, bytes = { f16, bf16 }, { u8, i8 }

--- The dtypes of matmul's factors and result, and the same with linear's bias. A call that leaves
--- the result open takes the first that fits.
local products, biased, listed = {}, {}, {}

local function add(x, weight, result, ...)
  local key = x.name .. weight.name .. result.name
  if not listed[key] then table.insert(products, { x, weight, result }) end
  listed[key] = true
  for _, bias in ipairs { ... } do
    table.insert(biased, { x, weight, bias, result })
  end
end

for _, t in ipairs(numbers) do
  add(t, t, t, t)
end
for _, half in ipairs(halves) do
  add(half, half, f32, f32, half)
  add(f32, half, f32, f32, half)
end
for _, result in ipairs { i32, f32, f16, bf16, u8, i8 } do
  for _, x in ipairs(bytes) do
    for _, weight in ipairs(bytes) do
      add(x, weight, result, i32)
    end
  end
end

--- The dtype that two tensors' products are summed in.
local function summed_in(x, weight, result)
  if x.dtype == result and weight.dtype == result then return result end
  return x.dtype.is_float and f32 or i32
end

matmul = indexed { numbers, planner = "matmul", family = "dense",
  doc = [[The matrix product of the last two axes, with NumPy's rules for vectors and batches. A
    precision of bf16 lets f32 factors be rounded to it.]],
  params = { out_dtype = numbers, epilogue = epilogue, precision = precision },
  signatures = products,
  function(a, b, out_dtype, epilogue, precision) -- luacheck: no unused args
    local a_batch, rows, depth = axes(a, "... rows inner")
    local b_batch, inner, columns = axes(b, "... inner columns")
    local t = summed_in(a, b, out_dtype)
    check(eq(depth, inner), "a has shape {} and b has shape {}, but their inner sizes must be "
      .. "equal", a, b)
    return { broadcast(a_batch, b_batch), rows, columns }, function(n, i, j)
      local function term(k) return cast(a(n, i, k), t) * cast(b(n, k, j), t) end
      return cast(sum_over({ depth }, term), out_dtype)
    end
  end }

local function check_inputs(x, weight, inputs, depth)
  check(eq(inputs, depth), "x has shape {} and weight has shape {}, but their last sizes must be "
    .. "equal", x, weight)
end

linear = indexed { numbers, planner = "linear", family = "dense",
  doc = [[x times the transpose of weight, plus bias. A precision of bf16 lets f32 factors be
    rounded to it. Beside a quantized weight x is rounded to 8 bits, unless there is a precision.]],
  optional = { "bias" },
  quantized = { operand = "weight", planner = "linear" },
  params = { out_dtype = numbers, epilogue = epilogue, precision = precision },
  signatures = biased,
  function(x, weight, bias, out_dtype, epilogue, precision) -- luacheck: no unused args
    local batch, inputs = axes(x, "... inputs")
    local outputs, depth = axes(weight, "outputs inputs")
    local t = summed_in(x, weight, out_dtype)
    check_inputs(x, weight, inputs, depth)
    check(~given(bias) | eq(axes(bias, "outputs"), outputs), "bias has shape {}, but needs one "
      .. "element for each row of weight, which has shape {}", bias, weight)
    return { batch, outputs }, function(b, n)
      local function term(k) return cast(x(b, k), t) * cast(weight(n, k), t) end
      return cast(sum_over({ inputs }, term) + cast(padded(bias, 0)(n), t), out_dtype)
    end
  end }

local routed = {}
for _, index in ipairs { i32, u32, i64 } do
  for _, t in ipairs(floats) do
    table.insert(routed, { t, t, index, t })
  end
  for _, half in ipairs(halves) do
    table.insert(routed, { f32, half, index, f32 })
  end
end

indexed_linear = indexed { floats, i32, u32, i64, family = "dense",
  doc = [[Experts: linear, with the weight and the bias that index names for each token and slot.
    x has a row for each token, or for each of its slots too.]],
  optional = { "bias" }, params = { precision = precision }, signatures = routed,
  examples = { { x = { 5, 32 }, weight = { 4, 24, 32 }, index = { 5, 2 }, bias = { 4, 24 } } },
  function(x, weight, index, bias, precision) -- luacheck: no unused args
    local tokens, _, inputs = axes(x, "tokens ... inputs")
    local experts, outputs, depth = axes(weight, "experts outputs inputs")
    local indexed_tokens, slots = axes(index, "tokens ...")
    local biases, bias_outputs = axes(bias, "experts outputs")
    check_inputs(x, weight, inputs, depth)
    check(eq(tokens, indexed_tokens), "x has shape {} and index has shape {}, but each needs one "
      .. "entry for each token", x, index)
    check(~given(bias) | eq(biases, experts) & eq(bias_outputs, outputs), "bias has shape {}, but "
      .. "must be [experts, outputs] of weight, which has shape {}", bias, weight)
    return { tokens, slots, outputs }, function(t, s, n)
      local expert = index(t, s)
      local function term(k) return x(t, s, k) * cast(weight(expert, n, k), x.dtype) end
      return sum_over({ inputs }, term) + padded(bias, 0)(expert, n)
    end
  end }
