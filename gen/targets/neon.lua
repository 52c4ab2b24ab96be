-- NEON on 64-bit Arm. A mask is an unsigned vector whose lanes are all ones or all zeros, and a
-- type narrower than a kernel's widest fills the low part of a register.
local Target = require "targets.target"
local types = require "ir.types"

local neon = Target.extend(nil, {
  name = "neon",
  is_cpu = true,
  support = "neon.h",
  bytes = 16,
  registers = 32,
  permuted = { [1] = 64, [2] = 32, [4] = 16, [8] = 8 },
})
local define = Target.define

---@param t Type
---@return string the suffix of its intrinsics
local function suffix(t)
  if t.is_storage or not t.is_signed then return "u" .. t.bits end
  return (t.is_float and "f" or "s") .. t.bits
end

local suffix_of = {}
for name, t in pairs(types.named) do
  local stem = ({ u = "uint", s = "int", f = "float" })[suffix(t):sub(1, 1)]
  neon.register[name] = ("%s%dx%d_t"):format(stem, t.bits, 128 // t.bits)
  suffix_of[neon.register[name]] = suffix(t)
end
Target.define_bitcasts(
  neon,
  function(from, to) return ("vreinterpretq_%s_%s($1)"):format(suffix_of[to], suffix_of[from]) end,
  neon.register.u8
)
Target.define_lookups(neon)

local common = {
  splat = "vdupq_n_{s}($1)",
  add = "vaddq_{s}($*)",
  sub = "vsubq_{s}($*)",
  mul = "vmulq_{s}($*)",
  min = "vminq_{s}($*)",
  max = "vmaxq_{s}($*)",
  abs = "vabsq_{s}($1)",
  select = "vbslq_{s}($*)",
  eq = "vceqq_{s}($*)",
  lt = "vcltq_{s}($*)",
  le = "vcleq_{s}($*)",
}
local logic = { ["and"] = "vandq_{s}($*)", ["or"] = "vorrq_{s}($*)", xor = "veorq_{s}($*)" }

for _, t in ipairs(Target.floats) do
  local words = { s = suffix(t) }
  define(neon, t.name, words, common)
  define(neon, t.name, words, {
    div = "vdivq_{s}($*)",
    sqrt = "vsqrtq_{s}($1)",
    neg = "vnegq_{s}($1)",
    fma = "vfmaq_{s}($3, $1, $2)",
    mad = "vfmaq_{s}($3, $1, $2)",
    floor = "vrndmq_{s}($1)",
    ceil = "vrndpq_{s}($1)",
    round = "vrndnq_{s}($1)",
    trunc = "vrndq_{s}($1)",
  })
  for _, signed in ipairs { false, true } do
    local integer = types.integer(t.bits, signed)
    words.i = suffix(integer)
    define(neon, integer.name .. "." .. t.name, words, { convert = "vcvtq_{s}_{i}($1)" })
    define(
      neon,
      t.name .. "." .. integer.name,
      words,
      { convert = "vcvtq_{i}_{s}($1)", chop = "vcvtq_{i}_{s}($1)" }
    ) -- these saturate
  end
end

for pair, rule in pairs {
  ["f32.f64"] = "vcvt_f64_f32(vget_low_f32($1))",
  ["f64.f32"] = "vcombine_f32(vcvt_f32_f64($1), vdup_n_f32(0))",
  ["f16.f32"] = "vcvt_f32_f16(vreinterpret_f16_u16(vget_low_u16($1)))",
  ["f32.f16"] = "vcombine_u16(vreinterpret_u16_f16(vcvt_f16_f32($1)), vdup_n_u16(0))",
  ["i32.f64"] = "vcvtq_f64_s64(vmovl_s32(vget_low_s32($1)))",
  ["u32.f64"] = "vcvtq_f64_u64(vmovl_u32(vget_low_u32($1)))",
} do
  neon.rules["convert." .. pair] = rule
end
neon.rules["chop.f64.i32"] = "vcombine_s32(vmovn_s64(vcvtq_s64_f64($1)), vdup_n_s32(0))"
neon.rules["mul_halves.u64"] = "vmull_u32(vmovn_u64($1), vmovn_u64($2))"
neon.rules["splat.bool"] = "vdupq_n_u8($1)"
neon.rules["add_halves.i32"] = "vpaddlq_s16((int16x8_t)$1)"
define(neon, "u32", { table = "((uint8x16_t)(int32x4_t){$n})" }, {
  lookup_bytes = "(uint32x4_t)vqtbl1q_u8({table}, (uint8x16_t)$1)",
  pick_bytes = "(uint32x4_t)vqtbl1q_u8((uint8x16_t)$1, {table})",
  from_pieces = "(uint32x4_t)$1",
  shl_all = "$1 << $n", -- as the intrinsics take only constants
  shr_all = "$1 >> $n",
})

neon.instructions[1] = { -- the even bytes' products, and then the odd ones'
  "smlal", a = "i8", b = "i8", sums = "i16", depth = 2, saturates = true,
  rule = "$1 = vmlal_s8(vmlal_s8($1, vmovn_s16((int16x8_t)$2), vmovn_s16((int16x8_t)$3)), "
    .. "vshrn_n_s16((int16x8_t)$2, 8), vshrn_n_s16((int16x8_t)$3, 8))",
}

for _, t in ipairs(Target.integers) do
  local words = {
    s = suffix(t),
    bits = t.bits,
    count = Target.fill(neon.rules["bitcast." .. t.name .. ".u" .. t.bits], { "$2" }),
  }
  words.bytes = neon.rules["to_plain." .. t.name]
  define(neon, t.name, words, common)
  define(neon, t.name, words, logic)
  define(neon, t.name, words, {
    shl_by = "vshlq_n_{s}($1, $n)",
    shr_by = "vshrq_n_{s}($1, $n)",
    shl = "vshlq_{s}($1, wick_count{bits}({count}))",
    shr = "vshlq_{s}($1, vnegq_s{bits}(wick_count{bits}({count})))",
    popcount = Target.fill(
      neon.rules["bitcast.u" .. t.bits .. "." .. t.name],
      { "wick_popcount{bits}({bytes})" }
    ),
    clz = t.bits < 64 and "vclzq_{s}($1)",
    ["not"] = t.bits < 64 and "vmvnq_{s}($1)",
    zip_low = "vzip1q_{s}($*)",
    zip_high = "vzip2q_{s}($*)",
  })
  if t.bits == 64 then define(neon, t.name, words, { mul = false, min = false, max = false }) end
  for _, to in ipairs(Target.integers) do
    local like = types.integer(to.bits, t.is_signed)
    words.to = suffix(like)
    local resized = to.bits == t.bits * 2 and "vmovl_{s}(vget_low_{s}($1))"
      or to.bits * 2 == t.bits and "vcombine_{to}(vmovn_{s}($1), vdup_n_{to}(0))"
    define(
      neon,
      t.name .. "." .. to.name,
      words,
      {
        convert = resized
          and Target.fill(neon.rules["bitcast." .. like.name .. "." .. to.name], { resized }),
      }
    )
  end
end

for _, bits in ipairs(types.widths) do
  local mask, words = "m" .. bits, { s = "u" .. bits, bits = bits, bytes = bits // 8 }
  define(neon, mask, words, logic)
  define(
    neon,
    mask,
    words,
    {
      splat = "vdupq_n_{s}((uint{bits}_t)-$1)",
      any = "wick_any_lane(" .. neon.rules["to_plain.u" .. bits] .. ", $n * {bytes})",
    }
  )
  for _, to in ipairs(types.widths) do
    define(
      neon,
      mask .. ".m" .. to,
      words,
      {
        convert = Target.fill(
          neon.rules["from_plain.u" .. to],
          {
            ("wick_resize_mask(%s, {bytes}, %d)"):format(neon.rules["to_plain.u" .. bits], to // 8),
          }
        ),
      }
    )
  end
end

return neon
