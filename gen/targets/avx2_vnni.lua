-- AVX2 with AVX-VNNI, as in Intel's desktop CPUs, which have no AVX-512.
local Target = require "targets.target"
local x86 = require "targets.x86"

return Target.extension(require "targets.avx2", "avx2_vnni", { x86.vpdpbusd })
