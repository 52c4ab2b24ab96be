-- What the tiles of `softmax_over` apply to scores, on every target.
local exponential = require "exponential"
local float = require "float"

local reals = { f32, f64 }

softmax_formulas {
  -- It may pass over a NaN, which still reaches the result through its weight.
  higher = op { reals, function(score, peak) return primitive.greater(score, peak) end },

  -- e^(score - peak), which is at most 1. Where that would be subnormal, and so slow, it is 0.
  weigh = op { reals, function(score, peak)
    local _, bias = float.format(score)
    local gap = maximum(score - peak, -bias * float.constants(score).ln2)
    local r, power = exponential.reduce(gap, { rough = true })
    return exponential.exp(r) * power
  end },

  add = op { reals, function(a, b) return a + b end },
  multiply = op { reals, function(a, b) return a * b end },

  -- The weights of a row that sees nothing come to 0.
  normalize = op { reals, function(value, total) return where(eq(total, 0), 0, value / total) end },
}
