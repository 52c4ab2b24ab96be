-- NEON with BF16.
local Target = require "targets.target"

return Target.extension(require "targets.neon_i8mm", "neon_bf16", {})
