-- Matrix products.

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

local function leaves(x) return { factor = x } end

matmul = driver { numbers, planner = "matmul", family = "dense", header = "dense.h",
  doc = [[The matrix product of the last two axes, with NumPy's rules for vectors and batches. A
    precision of bf16 lets f32 factors be rounded to it.]],
  params = { out_dtype = numbers, epilogue = epilogue, precision = precision },
  signatures = products, leaves = leaves, cuda = "wick_product_cuda",
  function(a, b, out_dtype, epilogue, precision) return out_dtype end } -- luacheck: no unused args

linear = driver { numbers, planner = "linear", family = "dense", header = "dense.h",
  doc = [[x times the transpose of weight, plus bias. A precision of bf16 lets f32 factors be
    rounded to it. Beside a quantized weight x is rounded to 8 bits, unless there is a precision.]],
  optional = { "bias" },
  quantized = { operand = "weight", planner = "linear" },
  params = { out_dtype = numbers, epilogue = epilogue, precision = precision },
  signatures = biased, leaves = leaves, cuda = "wick_product_cuda",
  -- luacheck: no unused args
  function(x, weight, bias, out_dtype, epilogue, precision) return out_dtype end }
