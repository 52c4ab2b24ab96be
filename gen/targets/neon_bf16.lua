-- NEON with BF16. Its widening multiply-adds are as exact as those of f32, and as slow. Its matrix
-- instruction rounds to odd, and takes subnormals as zero.
local Target = require "targets.target"

local factors = "(bfloat16x8_t)$2, (bfloat16x8_t)$3"

local neon_bf16 = Target.extension(require "targets.neon_i8mm", "neon_bf16", {
  {
    "bfmlal",
    a = "bf16",
    b = "bf16",
    sums = "f32",
    depth = 2,
    cycles = 1.9, -- two, but nothing needs widening
    rule = ("$1 = vbfmlaltq_f32(vbfmlalbq_f32($1, %s), %s)"):format(factors, factors),
  },
  {
    "bfmmla",
    a = "bf16",
    b = "bf16",
    sums = "f32",
    depth = 4,
    rows = 2,
    is_coarse = true,
    rule = ("$1 = vbfmmlaq_f32($1, %s)"):format(factors),
  },
})

-- The instruction would keep a NaN's sign and payload.
neon_bf16.rules["convert.f32.bf16"] =
  "(uint16x8_t)vcvtq_low_bf16_f32(vbslq_f32(vceqq_f32($1, $1), $1, vdupq_n_f32(NAN)))"

return neon_bf16
