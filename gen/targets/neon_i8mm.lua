-- NEON with i8mm, which multiplies two rows of eight bytes by two such columns.
local Target = require "targets.target"

---@return Instruction
local function matrices(name, a, b, rule)
  return { name, a = a, b = b, sums = "i32", depth = 8, rows = 2, rule = rule }
end

return Target.extension(require "targets.neon_dot", "neon_i8mm", {
  matrices("smmla", "i8", "i8", "$1 = vmmlaq_s32($*)"),
  matrices("usmmla", "u8", "i8", "$1 = vusmmlaq_s32($*)"),
  matrices("ummla", "u8", "u8", "$1 = (int32x4_t)vmmlaq_u32((uint32x4_t)$*)"),
})
