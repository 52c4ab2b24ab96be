-- AVX-512 with BF16, which sums products of pairs of bf16 in one instruction.
local Target = require "targets.target"

local avx512_bf16 = Target.extension(require "targets.avx512_vnni", "avx512_bf16", {
  {
    "vdpbf16ps",
    a = "bf16",
    b = "bf16",
    sums = "f32",
    depth = 2,
    flushes = true,
    rule = "WICK_VDPBF16PS($*)",
  },
})
avx512_bf16.support = "avx512_bf16.h"
avx512_bf16.rules["convert.f32.bf16"] = "wick_narrow_bf16($1)"

return avx512_bf16
