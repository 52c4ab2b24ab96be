-- Plain C11, one lane at a time. CUDA and the reference extend it, and the others borrow from it.
local Target = require "targets.target"
local types = require "ir.types"

local portable = Target.extend(nil, { name = "portable", is_cpu = true, support = "portable.h" })
local define = Target.define

local common = {
  splat = "$1",
  select = "$1 ? $2 : $3",
  eq = "$1 == $2",
  ne = "$1 != $2",
  lt = "$1 < $2",
  le = "$1 <= $2",
  gather = "$n[$1]",
}

for name, t in pairs(types.named) do
  portable.register[name] = t.c
end

for _, t in ipairs(Target.floats) do
  local words = { f = t.bits == 32 and "f" or "" }
  define(portable, t.name, words, common)
  define(portable, t.name, words, {
    add = "$1 + $2",
    sub = "$1 - $2",
    mul = "$1 * $2",
    div = "$1 / $2",
    neg = "-($1)",
    abs = "fabs{f}($1)",
    sqrt = "sqrt{f}($1)",
    fma = "wick_fused{f}($1, $2, $3)",
    floor = "floor{f}($1)",
    ceil = "ceil{f}($1)",
    round = "rint{f}($1)",
    trunc = "trunc{f}($1)",
    libm = "$n{f}($*)",
  })
  for _, other in ipairs(Target.floats) do
    define(portable, other.name .. "." .. t.name, t, { convert = "({c})$1" })
  end
  for _, integer in ipairs(Target.integers) do
    define(portable, integer.name .. "." .. t.name, t, { convert = "({c})$1" })
    if integer.bits >= 32 then
      -- C leaves a conversion that is out of range undefined, so it must not be reached.
      local limit = ("0x1p%d%s"):format(integer.bits - (integer.is_signed and 1 or 0), words.f)
      local low = integer.is_signed and "-" .. limit or "0"
      define(
        portable,
        t.name .. "." .. integer.name,
        { c = integer.c, low = low, limit = limit },
        { chop = "({c})($1 >= {low} && $1 < {limit} ? $1 : 0)" }
      )
    end
    if integer.bits == t.bits then
      local names = { c = integer.c, u = "uint" .. t.bits .. "_t", float = t.name }
      define(
        portable,
        t.name .. "." .. integer.name,
        names,
        { bitcast = "({c})wick_{float}_bits($1)" }
      )
      define(
        portable,
        integer.name .. "." .. t.name,
        names,
        { bitcast = "wick_{float}_of(({u})$1)" }
      )
    end
  end
end

for _, t in ipairs(Target.integers) do
  -- Arithmetic is done unsigned, and in at least an int, so that it wraps.
  local words =
    { c = t.c, bits = t.bits, top = t.bits - 1, u = ("uint%d_t"):format(math.max(t.bits, 32)) }
  define(portable, t.name, words, common)
  define(portable, t.name, words, {
    add = "({c})(({u})$1 + ({u})$2)",
    sub = "({c})(({u})$1 - ({u})$2)",
    mul = "({c})(({u})$1 * ({u})$2)",
    ["and"] = "$1 & $2",
    ["or"] = "$1 | $2",
    xor = "$1 ^ $2",
    ["not"] = "({c})~$1",
    shl_by = "({c})(({u})$1 << $n)",
    shr_by = "({c})($1 >> $n)",
    shl = "({u})$2 < {bits} ? ({c})(({u})$1 << $2) : 0",
    shr = t.is_signed and "({c})($1 >> (({u})$2 < {bits} ? $2 : {top}))"
      or "$2 < {bits} ? ({c})($1 >> $2) : 0",
    quotient = t.is_signed and "$2 == 0 ? 0 : $2 == -1 ? ({c})(0 - ({u})$1) : ({c})($1 / $2)"
      or "$2 == 0 ? 0 : ({c})($1 / $2)",
  })
  portable.rules["long_quotient." .. t.name] = portable.rules["quotient." .. t.name]
  for _, from in ipairs(Target.integers) do
    define(portable, from.name .. "." .. t.name, t, { convert = "({c})$1", bitcast = "({c})$1" })
  end
  for _, stored in ipairs(Target.storage) do
    define(portable, stored.name .. "." .. t.name, t, { bitcast = "({c})$1" })
    define(portable, t.name .. "." .. stored.name, stored, { bitcast = "({c})$1" })
  end
end

-- For indices. An exact quotient that isn't whole is -1, which is out of every range.
local guarded = "$2 == 0 ? {zero} : $2 == -1 ? (int64_t)(0 - (uint64_t)$1) : "
define(portable, "i64", { zero = 0 }, {
  floor_div = guarded .. "$1 / $2 - ($1 % $2 != 0 && ($1 < 0) != ($2 < 0))",
  floor_mod = "$2 == 0 || $2 == -1 || $1 % $2 == 0 ? 0 : $1 % $2 + (($1 < 0) != ($2 < 0) ? $2 : 0)",
})
define(portable, "i64", { zero = -1 }, { exact_div = guarded .. "$1 % $2 == 0 ? $1 / $2 : -1" })

portable.rules["splat.bool"] = "$1"
for _, bits in ipairs(types.widths) do
  define(portable, "m" .. bits, {}, {
    splat = "$1",
    any = "$1",
    ["and"] = "$1 & $2",
    ["or"] = "$1 | $2",
    xor = "$1 ^ $2",
    ["not"] = "!$1",
  })
  for _, from in ipairs(types.widths) do
    portable.rules[("convert.m%d.m%d"):format(from, bits)] = "$1"
  end
end

return portable
