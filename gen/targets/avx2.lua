-- AVX2 with FMA and F16C. A mask is a vector whose lanes are all ones or all zeros.
local Target = require "targets.target"
local types = require "ir.types"
local x86 = require "targets.x86"

local avx2 = x86.target {
  name = "avx2",
  is_cpu = true,
  support = "avx2.h",
  bytes = 32,
  registers = 16,
  streams = true,
  permuted = { [1] = 16, [2] = 8, [4] = 8, [8] = 4 },
}
local define = Target.define

for _, t in ipairs(Target.floats) do
  local function compare(predicate)
    return "_mm256_cast{p}_si256(_mm256_cmp_{p}($1, $2, " .. predicate .. "))"
  end
  define(avx2, t.name, x86.words(avx2, t), {
    eq = compare("_CMP_EQ_OQ"),
    ne = compare("_CMP_NEQ_UQ"),
    lt = compare("_CMP_LT_OQ"),
    le = compare("_CMP_LE_OQ"),
    select = "wick_select_{name}($*)",
    round = "_mm256_round_{p}($1, WICK_NEAREST)",
    trunc = "_mm256_round_{p}($1, WICK_TOWARD_ZERO)",
    floor = "_mm256_round_{p}($1, WICK_DOWN)",
    ceil = "_mm256_round_{p}($1, WICK_UP)",
  })
end

for _, t in ipairs(Target.integers) do
  local words = x86.words(avx2, t)
  define(avx2, t.name, words, {
    eq = "_mm256_cmpeq_{i}($*)",
    lt = t.is_signed and "_mm256_cmpgt_{i}($2, $1)",
    select = "wick_select($*)",
  })
  if t.bits <= 16 then
    local right = t.is_signed and "wick_srav" or "wick_srlv"
    define(avx2, t.name, words, { shl = "wick_shlv{bits}($*)", shr = right .. "{bits}($*)" })
  end
  if t.bits == 64 then
    define(
      avx2,
      t.name,
      words,
      {
        splat = "_mm256_set1_epi64x((int64_t)$1)",
        mul = "wick_mul64($*)",
        abs = false,
        min = false,
        max = false,
      }
    )
  end
  for _, narrower in ipairs(Target.integers) do
    if narrower.bits < t.bits then
      local rule = ("wick_narrow_lanes($1, %d, %d)"):format(t.bytes, narrower.bytes)
      avx2.rules["convert." .. t.name .. "." .. narrower.name] = rule
    end
  end
end
define(avx2, "i64", {}, { shr = false, shr_by = "wick_sra64($1, $n)" })

avx2.rules["mul_sign.i8"] = "_mm256_sign_epi8($*)"
avx2.rules["from_pieces.u32"] = "_mm256_set_m128i((__m128i)$2, (__m128i)$1)"
avx2.rules["even_pieces.u8"] = "_mm256_permute2x128_si256($*, 0x20)"
avx2.rules["odd_pieces.u8"] = "_mm256_permute2x128_si256($*, 0x31)"

for _, bits in ipairs(types.widths) do
  define(avx2, "m" .. bits, { bytes = bits // 8 }, {
    splat = "_mm256_set1_epi8(-$1)",
    any = "wick_any_lane($1, $n * {bytes})",
    ["and"] = "_mm256_and_si256($*)",
    ["or"] = "_mm256_or_si256($*)",
    xor = "_mm256_xor_si256($*)",
  })
  for _, to in ipairs(types.widths) do
    avx2.rules[("convert.m%d.m%d"):format(bits, to)] =
      avx2.rules[("convert.i%d.i%d"):format(bits, to)]
  end
end

return avx2
