-- What ResNet needs beyond the built-in ops.

add_relu = op { f32, doc = "The end of a residual block.",
  function(x, shortcut) return relu(x + shortcut) end }

standardize = op { f32, doc = "A colour from 0 to 255, as the network expects it.",
  function(x, centre, spread) return (x / 255 - centre) / spread end }

-- A batch norm is folded into the convolution before it.
local function scale(gamma, variance) return gamma * rsqrt(variance + 1e-5) end

fold_weight = op { f32, doc = "A convolution's weight, with its batch norm folded in.",
  range = { variance = { 0, inf } },
  function(weight, gamma, variance) return weight * scale(gamma, variance) end }

fold_bias = op { f32, doc = "The bias that is left of a batch norm.",
  range = { variance = { 0, inf } },
  function(beta, average, gamma, variance) return beta - average * scale(gamma, variance) end }
