-- AVX-512 F, BW, DQ and VL. A mask is one bit for each lane.
local Target = require "targets.target"
local types = require "ir.types"
local x86 = require "targets.x86"

local avx512 = x86.target {
  name = "avx512",
  is_cpu = true,
  support = "avx512.h",
  bytes = 64,
  registers = 32,
  streams = true,
  permuted = { [1] = 16, [2] = 64, [4] = 32, [8] = 16 },
  has_fast_lookup = true,
}
local define = Target.define

-- Sign control 3, which has no name, gives NaN below 0 and +1 for -0.
local significand = "_mm512_getmant_{p}($1, _MM_MANT_NORM_p75_1p5, (_MM_MANTISSA_SIGN_ENUM)3)"

for _, t in ipairs(Target.floats) do
  define(avx512, t.name, x86.words(avx512, t), {
    eq = "_mm512_cmp_{p}_mask($*, _CMP_EQ_OQ)",
    ne = "_mm512_cmp_{p}_mask($*, _CMP_NEQ_UQ)",
    lt = "_mm512_cmp_{p}_mask($*, _CMP_LT_OQ)",
    le = "_mm512_cmp_{p}_mask($*, _CMP_LE_OQ)",
    select = "_mm512_mask_blend_{p}($1, $3, $2)",
    scale = "_mm512_scalef_{p}($*)",
    significand = significand,
    exponent = "_mm512_sub_{p}(_mm512_getexp_{p}($1), _mm512_getexp_{p}(" .. significand .. "))",
    round = "_mm512_roundscale_{p}($1, WICK_NEAREST)",
    trunc = "_mm512_roundscale_{p}($1, WICK_TOWARD_ZERO)",
    floor = "_mm512_roundscale_{p}($1, WICK_DOWN)",
    ceil = "_mm512_roundscale_{p}($1, WICK_UP)",
  })
end

for _, t in ipairs(Target.integers) do
  local words = x86.words(avx512, t)
  define(avx512, t.name, words, {
    eq = "_mm512_cmpeq_{e}_mask($*)",
    ne = "_mm512_cmpneq_{e}_mask($*)",
    lt = "_mm512_cmplt_{e}_mask($*)",
    le = "_mm512_cmple_{e}_mask($*)",
    select = "_mm512_mask_blend_{i}($1, $3, $2)",
  })
  for _, narrower in ipairs(Target.integers) do
    if narrower.bits < t.bits then
      define(
        avx512,
        t.name .. "." .. narrower.name,
        words,
        {
          convert = x86.raise(
            avx512,
            64 * narrower.bits // t.bits,
            ("_mm512_cvt{i}_epi%d($1)"):format(narrower.bits)
          ),
        }
      )
    end
  end
  if t.bits >= 32 then
    local same, other = t.bits == 32 and "f32" or "f64", t.bits == 32 and "f64" or "f32"
    define(avx512, t.name .. "." .. same, words, { convert = "_mm512_cvt{e}_{p}($1)" })
    define(avx512, same .. "." .. t.name, words, { chop = "_mm512_cvtt{p}_{e}($1)" })
    define(
      avx512,
      t.name .. "." .. other,
      words,
      {
        convert = t.bits == 32 and "_mm512_cvt{e}_pd(_mm512_castsi512_si256($1))"
          or "_mm512_zextps256_ps512(_mm512_cvt{e}_ps($1))",
      }
    )
    define(
      avx512,
      other .. "." .. t.name,
      words,
      {
        chop = t.bits == 32 and "_mm512_castsi256_si512(_mm512_cvttpd_{e}($1))"
          or "_mm512_cvttps_{e}(_mm512_castps512_ps256($1))",
      }
    )
  end
end

avx512.rules["mul_sign.i8"] =
  "_mm512_mask_sub_epi8($1, _mm512_movepi8_mask($2), _mm512_setzero_si512(), $1)"
avx512.rules["from_pieces.u32"] = ("_mm512_inserti32x4("):rep(3)
  .. "_mm512_castsi128_si512((__m128i)$1), (__m128i)$2, 1), (__m128i)$3, 2), (__m128i)$4, 3)"
avx512.rules["even_pieces.u8"] = "_mm512_shuffle_i32x4($*, 0x88)"
avx512.rules["odd_pieces.u8"] = "_mm512_shuffle_i32x4($*, 0xdd)"

for _, bits in ipairs(types.widths) do
  local words = { lanes = 512 // bits }
  avx512.register["m" .. bits] = "__mmask" .. words.lanes
  define(avx512, "m" .. bits, words, {
    splat = "(__mmask{lanes})-$1",
    any = "wick_any_lane($1, $n)",
    ["not"] = "_knot_mask{lanes}($1)",
    ["and"] = "_kand_mask{lanes}($*)",
    ["or"] = "_kor_mask{lanes}($*)",
    xor = "_kxor_mask{lanes}($*)",
  })
  for _, from in ipairs(types.widths) do
    define(avx512, ("m%d.m%d"):format(from, bits), words, { convert = "(__mmask{lanes})$1" })
  end
end

return avx512
