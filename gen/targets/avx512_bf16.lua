-- AVX-512 with BF16, which sums products of pairs of bf16 in one instruction.
local Target = require "targets.target"

return Target.extension(require "targets.avx512_vnni", "avx512_bf16", {})
