-- Decoding a quantized tensor. The kernels belong to its format.

dequantize = driver {
  f32,
  doc = "The values that the quantized tensor q holds, in f32 unless dtype says otherwise.",
  params = { dtype = floats },
  signatures = { { f32, f32 }, { f32, f16 }, { f32, bf16 }, { f32, f64 } },
  planner = "dequantize",
  family = "quantized",
  header = "dequantize.h",
  quantized = { operand = "q", planner = "dequantize" },
  function(q, dtype) return dtype end, -- luacheck: no unused args
  leaves = function(q, dtype) return { convert = dtype == q and "0" or { cast, q, dtype } } end,
}
