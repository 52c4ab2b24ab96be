-- NEON with the dot product extension, which sums products of bytes in one instruction.
local Target = require "targets.target"

return Target.extension(require "targets.neon", "neon_dot", {
  { "sdot", a = "i8", b = "i8", sums = "i32", depth = 4, rule = "$1 = vdotq_s32($*)",
    lane_rule = "$1 = vdotq_laneq_s32($*, $n)" },
  {
    "udot",
    a = "u8",
    b = "u8",
    sums = "i32",
    depth = 4,
    rule = "$1 = (int32x4_t)vdotq_u32((uint32x4_t)$*)",
  },
})
