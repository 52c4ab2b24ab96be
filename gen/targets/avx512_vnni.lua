-- AVX-512 with VNNI, which sums products of bytes in one instruction.
local Target = require "targets.target"
local x86 = require "targets.x86"

return Target.extension(require "targets.avx512", "avx512_vnni", { x86.vpdpbusd })
