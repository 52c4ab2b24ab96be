-- An epilogue is any map whose first operand is the product. In Python:
--   wick.linear(x, weight, epilogue=(ops.squared_relu_gate, up))

squared_relu_gate = op { f32, bf16, doc = "The square of relu(x), times up.",
  function(x, up) return sqr(relu(x)) * up end }
