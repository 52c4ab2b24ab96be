-- CUDA: portable C with the device's intrinsics. The compiler never fuses those ending in _rn.
local Target = require "targets.target"
local portable = require "targets.portable"

local cuda = Target.extend(portable, { name = "cuda", is_cpu = false, support = "cuda.h" })
local define = Target.define

cuda.table_storage = "static __device__ const"

--- A shape of PTX's `mma.sync`, whose name comes first.
---@class MatrixInstruction
---@field factors string[] the dtypes that it takes, in any pairing
---@field since integer the first architecture that has it

---@type MatrixInstruction[] the larger of two comes first
cuda.matrix_instructions = {
  { "m16n8k16", factors = { "f16" }, since = 80 },
  { "m16n8k8", factors = { "f16" }, since = 75 },
  { "m16n8k16", factors = { "bf16" }, since = 80 },
  { "m16n8k32", factors = { "i8", "u8" }, since = 80 },
  { "m16n8k16", factors = { "i8", "u8" }, since = 80 },
  { "m8n8k16", factors = { "i8", "u8" }, since = 75 },
}

--- sm_90's `wgmma` multiplies 64 rows by some columns, and 32 bytes of terms. Both of its factors
--- are of one dtype, as NVRTC mixes bytes only from 12.4.
cuda.group_instructions = { columns = { 64, 128, 256 }, factors = { "f16", "bf16", "i8", "u8" } }

for _, t in ipairs(Target.floats) do
  local single = t.bits == 32
  local words = { p = single and "f" or "d", f = single and "f" or "", c = t.c }
  define(cuda, t.name, words, {
    add = "__{p}add_rn($*)",
    sub = "__{p}sub_rn($*)",
    mul = "__{p}mul_rn($*)",
    div = "__{p}div_rn($*)",
    sqrt = "__{p}sqrt_rn($1)",
    fma = "__fma{f}_rn($*)",
    mad = "__fma{f}_rn($*)",
    -- Some of CUDA's f32 functions, such as tanf, are less accurate than Wick promises.
    libm = "({c})$n($D)",
  })
  for _, integer in ipairs(Target.integers) do
    if integer.bits >= 32 then
      words.to = (integer.is_signed and "" or "u") .. (integer.bits == 32 and "int" or "ll")
      words.integer = integer.c
      define(cuda, t.name .. "." .. integer.name, words, { chop = "({integer})__{c}2{to}_rz($1)" })
    end
    if integer.bits == t.bits then
      words.as = single and "int" or "longlong"
      define(
        cuda,
        t.name .. "." .. integer.name,
        words,
        { bitcast = "({integer})__{c}_as_{as}($1)" }
      )
      define(cuda, integer.name .. "." .. t.name, words, { bitcast = "__{as}_as_{c}($1)" })
    end
  end
end

for _, t in ipairs(Target.integers) do
  local words =
    { c = t.c, bits = t.bits, ll = t.bits == 64 and "ll" or "", spare = math.max(32 - t.bits, 0) }
  define(cuda, t.name, words, {
    popcount = "({c})__popc{ll}((uint{bits}_t)$1)",
    clz = "({c})(__clz{ll}((uint{bits}_t)$1) - {spare})",
  })
end

cuda.rules["lookup_bytes.u32"] = "wick_look_up($1, $n)"
cuda.rules["convert.f16.f32"] = "wick_widen_f16($1)"
cuda.rules["convert.f32.f16"] = "wick_narrow_f16($1)"

-- This instruction has a NaN of its own, but `cast` promises the same bits on every target.
cuda.for_casts = Target.extend(cuda, { name = "cuda", is_cpu = false })
cuda.rules["convert.f32.bf16"] = "wick_narrow_bf16($1)"

return cuda
