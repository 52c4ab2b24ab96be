-- The reference: each op's plain definition, with every float a long double and libm for functions.
local Target = require "targets.target"
local Writer = require "emit.writer"
local portable = require "targets.portable"
local types = require "ir.types"

local reference = Target.extend(
  portable,
  { name = "reference", level = false, support = "reference.h", is_reference = true }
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
        or "wick_decide_float(state, wick_float_round($1, {format}))",
    })
  end
  for _, integer in ipairs(Target.integers) do
    local words = {
      format = format,
      c = integer.c,
      bits = integer.bits,
      signed = tostring(integer.is_signed or false),
    }
    local saturate = "({c})wick_decide(state, wick_saturate($1, {bits}, {signed}))"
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
  for op, exact in pairs {
    splat = "$1",
    add = "$1 + $2",
    sub = "$1 - $2",
    mul = "$1 * $2",
    div = "$1 / $2",
    sqrt = "sqrtl($1)",
    fma = "fmal($*)",
    mad = ("state->nudge %% 2 ? wick_step%d(state, $1 * $2) + $3 : fmal($*)"):format(t.bits),
    scale = "$1 * exp2l($2)",
    libm = ("wick_nudge(state, $nl($*), %d)"):format(t.bits),
  } do
    reference.rules[op .. "." .. t.name] = ("wick_step%d(state, %s)"):format(t.bits, exact)
  end
  for op, name in pairs { floor = "floorl", ceil = "ceill", round = "rintl", trunc = "truncl" } do
    reference.rules[op .. "." .. t.name] = ("wick_decide_float(state, %s($1))"):format(name)
  end
  for _, op in ipairs { "eq", "ne", "lt", "le" } do
    reference.rules[op .. "." .. t.name] = ("wick_decide(state, %s)"):format(
      portable.rules[op .. "." .. t.name]
    )
  end
  define(
    reference,
    t.name,
    {},
    { abs = "fabsl($1)", min = "wick_least($*)", max = "wick_greatest($*)" }
  )
end

return reference
