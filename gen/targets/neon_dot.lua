-- NEON with the dot product extension, which sums products of bytes in one instruction.
local Target = require "targets.target"
local neon = require "targets.neon"

return Target.extend(neon, { name = "neon_dot", level = 2, only_dots = true })
