-- The reference: each op's plain definition, with every float a long double and libm for functions.
local Target = require "targets.target"
local Writer = require "emit.writer"
local portable = require "targets.portable"
local types = require "ir.types"

local reference = Target.extend(
  portable,
  { name = "reference", is_cpu = false, support = "reference.h", is_reference = true }
)
local define = Target.define

function reference.literal(t, value)
  return t.is_float and Writer.float(value) or Writer.literal(t, value)
end

local floats = types.matching(function(t) return t.is_float end)

for _, t in ipairs(floats) do
  local format = ("(wick_float_format){%d, %d, %s}"):format(
    t.exponent_bits,
    t.mantissa_bits,
    t.finite_only or false
  )
  reference.register[t.name] = "long double"
  for _, from in ipairs(floats) do
    define(reference, from.name .. "." .. t.name, { format = format }, {
      convert = t.bits > from.bits and not t.is_storage and "$1"
        or "wick_float_round($1, {format})",
    })
  end
  for _, integer in ipairs(Target.integers) do
    local words = {
      format = format,
      c = integer.c,
      bits = integer.bits,
      signed = tostring(integer.is_signed or false),
    }
    local saturate = "({c})wick_saturate($1, {bits}, {signed})"
    define(reference, integer.name .. "." .. t.name, words, {
      convert = "wick_float_round($1, {format})",
      bitcast = "wick_float_decode((uint64_t)$1, {format})",
    })
    define(reference, t.name .. "." .. integer.name, words, {
      convert = saturate,
      chop = saturate,
      bitcast = "({c})wick_float_encode($1, {format})",
    })
  end
end

for _, t in ipairs(Target.floats) do
  define(reference, t.name, {}, {
    splat = "(long double)$1",
    sqrt = "sqrtl($1)",
    fma = "fmal($*)",
    mad = "fmal($*)",
    scale = "$1 * exp2l($2)",
    libm = "$nl($*)",
    floor = "floorl($1)",
    ceil = "ceill($1)",
    round = "rintl($1)",
    trunc = "truncl($1)",
    abs = "fabsl($1)",
    min = "wick_least($*)",
    max = "wick_greatest($*)",
  })
end

return reference
