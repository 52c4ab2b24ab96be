-- Logarithms.
local float = require "float"
local logarithm = require "logarithm"

local function tuned_log(x) return logarithm.of(x, logarithm.natural) end

log = op { floats, doc = "The natural logarithm of x.",
  ulp = { f32 = 2.75, f64 = 2.5 },
  function(x) return libm("log", x) end,
  f32 = tuned_log, f64 = tuned_log,
  derivative = function(grad, x) return grad / x end }

local function tuned_log2(x)
  return logarithm.of(x, function(k, rest) return mad(rest, float.constants(x).log2_e, k) end)
end

log2 = op { floats, doc = "The logarithm of x to base 2.",
  ulp = { f32 = 3, f64 = 3.25 },
  function(x) return libm("log2", x) end,
  f32 = tuned_log2, f64 = tuned_log2,
  derivative = function(grad, x) return grad / x * (1 / math.log(2)) end }

local function tuned_log10(x)
  local c = float.constants(x)
  local high, low = table.unpack(c.log10_2_pieces)
  local function combine(k, rest) return mad(k, high, mad(rest, c.log10_e, k * low)) end
  return logarithm.of(x, combine, true)
end

log10 = op { floats, doc = "The logarithm of x to base 10.",
  ulp = { f32 = 3, f64 = 3.25 },
  function(x) return libm("log10", x) end,
  f32 = tuned_log10, f64 = tuned_log10,
  derivative = function(grad, x) return grad * (1 / math.log(10)) / x end }

local function tuned_log1p(x)
  local usual = bitcast(float.bits(logarithm.one_plus(x)) | float.sign(x), x.dtype) -- for -0
  return rare(le(x, -1) | gt(x, 2 ^ 100), log(x + 1), usual)
end

log1p = op { floats, doc = "log(1 + x), accurate even for small x.",
  ulp = { f32 = 1.25, f64 = 2.5 },
  function(x) return libm("log1p", x) end,
  f32 = tuned_log1p, f64 = tuned_log1p,
  derivative = function(grad, x) return grad / (1 + x) end }
