-- Encoding in a quantized format. One search serves them all, steered by each one's declaration.

quantize = driver {
  floats,
  doc = "Encodes x in the format of out, with the least squared error, weighted by importance.",
  planner = "quantize",
  family = "quantized",
  header = "encode/leaves.h",
  types = { importance = f32 },
  optional = { "importance" },
  quantized = { operand = "out", planner = "quantize" },
  function(x, importance) return f32 end,
  leaves = function(x)
    return { encode = { skeleton = "skeletons.encode" }, widen = { cast, x, f32 } }
  end,
  cuda = function() return { "cuda/encode.h", variants = { "blocks" } } end,
}
