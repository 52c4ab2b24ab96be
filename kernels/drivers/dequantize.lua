-- Decoding a quantized tensor. The kernels belong to its format.

dequantize = driver {
  f32,
  doc = "The values that the quantized tensor q holds.",
  planner = "dequantize",
  family = "quantized",
  header = "dequantize.h",
  quantized = { operand = "q", planner = "dequantize" },
  function(q) return q end,
  leaves = function(q) return { value = q } end,
}
