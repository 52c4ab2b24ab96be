-- Attention. Its loops are in kernels/drivers/attention and kernels/support/cuda/attention.h, and
-- these are the formulas that both apply to scores.
local exponential = require "../../templates/math/exponential"
local float = require "../../templates/math/float"

local reals = { f32, f64 }

local cap = op { reals, function(score, softcap) return tanh(score) * softcap end }

-- Either kind of mask becomes a bias. A score that it forbids is dropped, even if it is NaN.
local bias_of_flag = op { bool, params = { real = reals },
  function(mask, real) return where(mask, constant(0, real), -inf) end }
local add_bias = op { reals,
  function(score, bias) return where(eq(bias, -inf), bias, score + bias) end }

-- It may pass over a NaN, which still reaches the result through its weight.
local higher = op { reals, function(score, peak) return primitive.greater(score, peak) end }

-- e^(score - peak), which is at most 1. Where that would be subnormal, and so slow, it is 0.
local weigh = op { reals,
  function(score, peak)
    local _, bias = float.format(score)
    local gap = maximum(score - peak, -bias * float.constants(score).ln2)
    local r, power = exponential.reduce(gap, { rough = true })
    return exponential.exp(r) * power
  end }

-- The weights of a row that is wholly masked come to 0.
local normalize = op { reals,
  function(value, total) return where(eq(total, 0), 0, value / total) end }

attention = driver { floats, planner = "attention", family = "dense", header = "attention.h",
  doc = [[softmax(scale q k^T + mask) v, on [batch, heads, length, dim]. Several query heads may
    share a key head. A bool mask is true where attention is allowed, and a row with no such key
    gives zeros. causal aligns the last query with the last key. scale is 1 / sqrt(dim) if left out.
    A softcap above 0 turns each score s into softcap tanh(s / softcap), before the mask.
    With precision bf16, q, k, v and the softmax weights may be rounded to that.]],
  types = { k = floats, v = "k", mask = { bool, floats } },
  optional = { "mask" },
  params = { causal = false, scale = optional, softcap = 0, precision = precision },
  function(q, k, v, mask, causal, scale, softcap, precision) -- luacheck: no unused args
    return (k == q or k.compute == q) and (mask == bool or mask == q) and q or nil
  end,

  leaves = function(q, _, _, mask)
    local real = q.compute
    local function peak(along)
      return { skeleton = "skeletons.sweep", real, fold = higher, identity = -inf,
        along = along }
    end
    local function weights(along)
      return { skeleton = "skeletons.sweep", real, map = weigh, fold = add, identity = 0,
        along = along }
    end
    return {
      peak_across = peak(false), peak_along = peak(true),
      weigh_across = weights(false), weigh_along = weights(true),
      multiply = { mul, real }, cap = { cap, real }, normalize = { normalize, real },
      bias = { mask == bool and bias_of_flag or cast, mask, real }, add_bias = { add_bias, real },
    }
  end,

  cuda = function(q, k)
    local real = q.compute
    return { "cuda/attention.h", variants = { "attend", "merge" },
      query = { skeleton = "product.cuda", q }, key = { skeleton = "product.cuda", k },
      real = real, lowest = ("%a"):format(real.lowest),
      lift = q == f16 and 15 or 0, -- weights are this power of 2 greater, so that few underflow
      higher = { higher, real }, weigh = { weigh, real }, cap = { cap, real },
      bias_of_flag = { bias_of_flag, bool, real }, add_bias = { add_bias, real },
      normalize = { normalize, real },
    }
  end }
