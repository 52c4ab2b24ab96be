-- AVX-512 with VNNI, which sums products of bytes in one instruction.
local Target = require "targets.target"
local avx512 = require "targets.avx512"

return Target.extend(avx512, { name = "avx512_vnni", level = 3, only_dots = true })
