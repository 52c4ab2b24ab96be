-- Matrix products.

local halves, bytes = { f16, bf16 }, { u8, i8 }

--- The dtypes of the two factors and of the result.
local products = {}
for _, t in ipairs(numbers) do
  table.insert(products, { t, t, t })
end
for _, half in ipairs(halves) do
  table.insert(products, { half, half, f32 })
  table.insert(products, { f32, half, f32 })
end
for _, byte in ipairs(bytes) do
  table.insert(products, { byte, byte, i32 })
end

--- The same with a bias, which is like the result or like a weight of halves.
local biased = {}
for _, product in ipairs(products) do
  local x, weight, result = table.unpack(product)
  table.insert(biased, { x, weight, result, result })
  if result == f32 and weight ~= f32 then table.insert(biased, { x, weight, weight, result }) end
end

local function leaves(x) return { factor = x } end

matmul = driver { numbers, planner = "matmul", family = "dense", header = "dense.h",
  doc = "The matrix product of the last two axes, with NumPy's rules for vectors and batches.",
  params = { out_dtype = numbers, epilogue = epilogue }, signatures = products, leaves = leaves,
  cuda = "wick_product_cuda",
  function(a, b, out_dtype, epilogue) return out_dtype end } -- luacheck: no unused args

linear = driver { numbers, planner = "linear", family = "dense", header = "dense.h",
  doc = [[x times the transpose of weight, plus bias. Beside a quantized weight x is rounded to 8
    bits, unless precision is a dtype such as f32.]],
  optional = { "bias" },
  quantized = { operand = "weight", planner = "linear" },
  params = { out_dtype = numbers, epilogue = epilogue, precision = precision },
  signatures = biased, leaves = leaves, cuda = "wick_product_cuda",
  -- luacheck: no unused args
  function(x, weight, bias, out_dtype, epilogue, precision) return out_dtype end }
