-- The portable target with the C compiler's own vectors, for skeletons in which it finds none by
-- itself. A mask is a signed vector whose lanes are all ones or all zeros.
local Target = require "targets.target"
local types = require "ir.types"

local generic = Target.extend(nil, {
  name = "portable",
  support = "generic.h",
  bytes = 16,
  registers = 16,
  instructions = {
    { "i16 multiply-add", a = "i16", b = "i16", sums = "i16", depth = 1, rule = "$1 += $2 * $3" },
  },
})
local define, register = Target.define, generic.register

for name, t in pairs(types.named) do
  local like = t.is_mask and "i" .. t.bits or t.is_storage and "u" .. t.bits or name
  register[name] = ("wick_%ss"):format(like)
end
Target.define_bitcasts(generic, function(_, to) return ("(%s)$1"):format(to) end, "wick_u8s")

for _, t in ipairs(Target.floats) do
  define(generic, t.name, { c = t.c, v = register[t.name] }, {
    splat = "(({c})$1 - ({v}){0})",
    neg = "-$1",
    add = "($1 + $2)",
    sub = "($1 - $2)",
    mul = "($1 * $2)",
  })
end
generic.rules["convert.i32.f32"] = "__builtin_convertvector($1, wick_f32s)"
generic.rules["chop.f32.i32"] = "__builtin_convertvector($1, wick_i32s)"
generic.rules["from_pieces.u32"] = "(wick_u32s)$1"
generic.rules["gather.u32"] = "wick_gather_words($n, $1)"
generic.rules["lookup_bytes.u32"] =
  "__extension__({ static const int32_t table[] = {$n}; wick_look_up($1, table); })"

--- A rule that picks lanes of two vectors of one type, which are numbered in turn.
---@param t Type
---@param a string
---@param b string
---@param pick fun(lane: integer, lanes: integer): integer
---@return string
local function shuffle(t, a, b, pick)
  local order, v = {}, register["u" .. t.bits]
  for lane = 0, 16 // t.bytes - 1 do
    order[lane + 1] = pick(lane, 16 // t.bytes)
  end
  return ("WICK_SHUFFLE(%s, %s, %s, %s)"):format(v, a, b, table.concat(order, ", "))
end

local function low(lane, lanes) return lane // 2 + lane % 2 * lanes end
local function high(lane, lanes) return low(lane, lanes) + lanes // 2 end
local function even(lane) return 2 * lane end

for _, t in ipairs(Target.integers) do
  local words = { c = t.c, bits = t.bits, v = register[t.name], u = register["u" .. t.bits] }
  define(generic, t.name, words, { -- arithmetic is unsigned, so that it wraps
    splat = "(({c})$1 + ({v}){0})",
    add = "({v})(({u})$1 + ({u})$2)",
    sub = "({v})(({u})$1 - ({u})$2)",
    mul = "({v})(({u})$1 * ({u})$2)",
    ["and"] = "$1 & $2",
    ["or"] = "$1 | $2",
    xor = "$1 ^ $2",
    shl_by = "({v})(({u})$1 << $n)",
    shr_by = "$1 >> $n",
    lt = "(wick_i{bits}s)($1 < $2)",
    select = "(({v})$1 & $2) | (~({v})$1 & $3)",
    zip_low = "({v})" .. shuffle(t, "$1", "$2", low),
    zip_high = "({v})" .. shuffle(t, "$1", "$2", high),
  })
  for _, to in ipairs(Target.integers) do
    local widened = t.is_signed and shuffle(t, "$1", "$1", low) or shuffle(t, "$1", "({v}){0}", low)
    if t.is_signed then widened = ("((wick_i%ds)%s >> {bits})"):format(to.bits, widened) end
    local resized = to.bits == 2 * t.bits and widened
      or 2 * to.bits == t.bits and shuffle(to, "$1", "$1", even)
    local rule = resized and ("(%s)%s"):format(register[to.name], resized)
    define(generic, t.name .. "." .. to.name, words, { convert = rule })
  end
end

return generic
